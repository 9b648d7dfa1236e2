"""Shares the parsing and the dry runs of a large project among processes.

A task is a batch of tables, and its answer has what they put in the cache. Whatever the cache still
lacks, because it is a failure or because a process died, is done again by the check that needs it.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, TypeVar
from zlib import crc32

from napkin_core.common.cache import digest
from napkin_core.common.flags import GivenFlag
from napkin_core.common.names import Name
from napkin_core.common.parallel import cores
from napkin_core.diagnostics import Diagnostic, internal_errors_in
from napkin_core.plan.selection import chosen, select
from napkin_core.project.entries import Entry, Table
from napkin_core.sandbox.dry_runs import DryRuns

_MISSES_TO_START = 10
_TABLES_PER_FORK = 40
_TABLES_PER_SPAWN = 250
_FEWEST_TO_SHARE = 2 * _TABLES_PER_FORK
_NARROWEST_WAVE = 4
_BATCHES = 16

Answer = TypeVar("Answer")
_BatchAnswer = tuple[dict[str, Any], dict[Name, list[Diagnostic]], dict[Name, Any]]
"""The new entries of the cache, the internal errors, which might not recur, and the answers."""


class Backlog:
    """The tables that the cache does not seem to know, and that are worth doing ahead."""

    def __init__(self, dry_runs: DryRuns) -> None:
        self._dry_runs = dry_runs
        self._tables: set[Entry] = set()
        self._all_done = digest("all dry runs", dry_runs.infers, dry_runs.traces)
        """A key that the cache lacks if only commands that need less than this one filled it."""

    def parse(self, steps: Collection[GivenFlag] | None) -> None:
        """Reads all SQL. With `steps`, it also dry-runs the tables that they select."""
        project = self._dry_runs.project
        unread, start = list(project.tables.values()), project.cache.misses
        while unread and project.cache.misses < start + _MISSES_TO_START:
            project.sql(unread.pop())
        self._tables = set(unread if project.cache.get(self._all_done) else project.tables.values())
        _share(self._dry_runs, partial(_parse, self._dry_runs, steps), len(unread))
        if steps is not None and self._tables:
            tables = chosen(select(project, steps))
            if len(unread) >= _FEWEST_TO_SHARE:
                self._take(tables)
            else:
                self.dry_run(tables)

    def dry_run(self, tables: Sequence[Table]) -> None:
        if self._tables:
            job = partial(_dry_run, self._dry_runs, [table.name for table in tables])
            _share(self._dry_runs, job, self._take(tables))

    def _take(self, tables: Sequence[Table]) -> int:
        """Removes these tables and all that they read, and returns how many that were."""
        before = len(self._tables)
        self._tables.difference_update(self._dry_runs.flow.ordered(tables))
        if not self._tables:
            self._dry_runs.project.cache.put(self._all_done, True)
        return before - len(self._tables)


def dry_run_ahead(dry_runs: DryRuns, tables: Sequence[Table]) -> None:
    """Fills the cache with the dry runs of these tables, in all the cores, if they are many."""
    if tables:
        backlog = Backlog(dry_runs)
        is_all = len(tables) == len(dry_runs.project.tables)
        # The processes that parse can go straight on, where they need not be told which tables.
        backlog.parse(() if is_all else None)
        backlog.dry_run(tables)


def work_ahead(
    dry_runs: DryRuns, steps: Collection[GivenFlag], work: Callable[[DryRuns, Table], Answer]
) -> dict[Table, Answer]:
    """Dry-runs the selected tables of a large project and calls `work` on each, in all the cores.

    What it gives no answer for is left to the caller. `work` and its answers go by pickle.
    """
    job = partial(_work, dry_runs, steps, work)
    return _share(dry_runs, job, len(dry_runs.project.tables)) or {}


def _share(dry_runs: DryRuns, job: Callable[[], Answer], size: int) -> Answer | None:
    """Runs the job in several processes, or not at all if so few tables would not repay them."""
    if size < _FEWEST_TO_SHARE:
        return None
    forks, spawns = (min(cores(), size // n) - 1 for n in (_TABLES_PER_FORK, _TABLES_PER_SPAWN))
    dry_runs.project.cache.take_fresh()
    with dry_runs.queue.helpers(job, forks, spawns):
        return job() if dry_runs.queue.folder else None


def _work(
    dry_runs: DryRuns, steps: Collection[GivenFlag], work: Callable[[DryRuns, Table], Answer]
) -> dict[Table, Answer]:
    _parse(dry_runs, steps)
    tables = chosen(select(dry_runs.project, steps))
    return _in_batches(dry_runs, "work", partial(work, dry_runs), tables)


def _parse(dry_runs: DryRuns, steps: Collection[GivenFlag] | None) -> None:
    project = dry_runs.project

    def read(table: Table) -> None:
        table.declared  # noqa: B018 A schema file is read when it is first asked for.
        if errors := internal_errors_in(project.sql(table).problems):
            dry_runs.fail(table, errors)

    _in_batches(dry_runs, "parse", read, list(project.stages.values()))
    if steps is not None:
        _dry_run(dry_runs, [table.name for table in chosen(select(project, steps))])


def _dry_run(dry_runs: DryRuns, names: Sequence[Name]) -> None:
    def run(table: Table) -> None:
        dry_runs.of(table)

    for wave in _waves(dry_runs, [dry_runs.project.tables[name] for name in names]):
        # Each process does a narrow wave for itself, which is quicker than waiting.
        if len(wave) >= _NARROWEST_WAVE:
            _in_batches(dry_runs, "dry run", run, wave)


def _waves(dry_runs: DryRuns, tables: Sequence[Table]) -> Iterator[list[Table]]:
    """Groups the tables and all that they read by depth, so that a wave needs only earlier ones."""
    depths: dict[Entry, int] = {}
    for entry in dry_runs.flow.ordered(tables):
        parents = dry_runs.flow.parents.get(entry, ())
        depths[entry] = max((depths[p] + 1 for p in parents if p in depths), default=0)
    for _, wave in groupby(sorted(depths, key=depths.__getitem__), depths.__getitem__):
        yield [entry for entry in wave if isinstance(entry, Table)]


def _in_batches(
    dry_runs: DryRuns, verb: str, work: Callable[[Table], Answer], tables: Sequence[Table]
) -> dict[Table, Answer]:
    project = dry_runs.project

    def do(batch: list[Table]) -> _BatchAnswer:
        answers = {table.name: work(table) for table in batch}
        errors = {table.name: each for table, each in dry_runs.internal_errors.items()}
        return project.cache.take_fresh(), errors, answers

    def lacks_trees(batch: list[Table]) -> bool:
        return verb != "parse" and not any(s.is_split for s in project.sql(batch[0]).first)

    # A table is in the same batch at each step, so a process can start on those that it has parsed.
    batches: dict[int, list[Table]] = {}
    for table in tables:
        batches.setdefault(crc32(repr(str(table.name)).encode()) % _BATCHES, []).append(table)
    tasks = {
        repr((verb, [str(table.name) for table in batch])): partial(do, batch)
        for batch in sorted(batches.values(), key=lacks_trees)
    }
    stages, by_table = project.stages, dict[Table, Answer]()
    for entries, errors, answers in dry_runs.queue.share(tasks).values():
        project.cache.add(entries)
        for name, found in errors.items():
            dry_runs.fail(stages[name], found)
        by_table |= {stages[name]: answer for name, answer in answers.items()}
    return by_table
