"""Shares the parsing and the dry runs of a large project among the machine's cores.

Each process does its share of a step, and then all trade what they have put in the cache. Whatever
is missing from it, because a process died or because it is a failure, the first one does itself.
An internal error is sent to the first process, since it might not happen there again.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from napkin_core.common.errors import internal_errors_in
from napkin_core.common.parallel import cores, forked, received
from napkin_core.project.entries import Entry, Table
from napkin_core.sandbox.dry_runs import DryRuns

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_MISSES_TO_START = 10
_TABLES_PER_PROCESS = 40
_NARROWEST_WAVE = 4

Step = tuple[Callable[[Table], object], Sequence[Table]]


def work_ahead(dry_runs: DryRuns, wanted: Callable[[], Sequence[Table]]) -> None:
    """`wanted` gives the tables whose dry runs are needed, once the graph is known."""
    project, tables = dry_runs.project, list(dry_runs.project.tables.values())
    start = project.cache.misses
    while tables and project.cache.misses < start + _MISSES_TO_START:
        project.sql(tables.pop())

    def read(table: Table) -> None:
        if errors := internal_errors_in(project.sql(table).problems):
            dry_runs.fail(table, errors)

    def steps() -> Iterator[Step]:
        yield read, tables
        for wave in _waves(dry_runs, wanted()):
            # Each process does a narrow one for itself, which is quicker than waiting.
            yield from [(dry_runs.of, wave)] * (len(wave) >= _NARROWEST_WAVE)

    if (count := min(cores(), len(tables) // _TABLES_PER_PROCESS)) > 1:
        _in_processes(count, dry_runs, steps)


def _waves(dry_runs: DryRuns, tables: Sequence[Table]) -> Iterator[list[Table]]:
    depths: dict[Entry, int] = {}
    for entry in dry_runs.edge.ordered(tables):
        depths[entry] = max(
            (depths[p] + 1 for p in dry_runs.edge.parents.get(entry, ()) if p in depths), default=0
        )
    for _, wave in groupby(sorted(depths, key=depths.__getitem__), depths.__getitem__):
        yield [entry for entry in wave if isinstance(entry, Table)]


def _in_processes(count: int, dry_runs: DryRuns, steps: Callable[[], Iterator[Step]]) -> None:
    def follow(rank: int, leader: "Connection") -> None:
        _follow(leader, dry_runs, _shares(steps(), rank, count))

    dry_runs.project.cache.take_fresh()
    with forked(count, follow) as others:
        _lead(others, dry_runs, _shares(steps(), 0, count))


def _shares(steps: Iterator[Step], rank: int, count: int) -> Iterator[None]:
    """Pauses after its share of each step. A table stays with the process that has its tree."""
    owners: dict[Table, int] = {}
    for work, tables in steps:
        for table in tables:
            if owners.setdefault(table, len(owners) % count) == rank:
                work(table)
        yield


def _lead(others: list["Connection"], dry_runs: DryRuns, shares: Iterator[None]) -> None:
    cache, tables = dry_runs.project.cache, dry_runs.project.tables
    for _ in shares:
        parts = [cache.take_fresh()]
        for fresh, internal_errors in map(received, others):
            parts.append(fresh)
            for name, errors in internal_errors:
                dry_runs.fail(tables[name], errors)
        for rank, connection in enumerate(others, 1):
            connection.send(parts[:rank] + parts[rank + 1 :])
            cache.add(parts[rank])


def _follow(leader: "Connection", dry_runs: DryRuns, shares: Iterator[None]) -> None:
    cache = dry_runs.project.cache
    for _ in shares:
        errors = [(table.name, each) for table, each in dry_runs.internal_errors.items()]
        leader.send((cache.take_fresh(), errors))
        for part in leader.recv():
            cache.add(part)
