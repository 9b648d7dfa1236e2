"""What a build notes in its table's mark, and whether that shows the table to be up to date."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cached_property

from napkin_core.common.days import Window, moved
from napkin_core.common.names import Name
from napkin_core.plan.dates import date_variables, given_to_this_run
from napkin_core.plan.programs import Program
from napkin_core.project.actions.incremental import IncrementalByTime
from napkin_core.project.entries import Table
from napkin_core.run import fingerprints
from napkin_core.run.context import BuildContext, RunContext
from napkin_core.run.fingerprints import fingerprint
from napkin_core.run.ownership import app_name, other_app
from napkin_core.run.preconditions import matched_by
from napkin_core.run.released_marks import upgraded
from napkin_core.run.windows import has_rows_in, last_reachable_day, latest_day, reached_day
from napkin_core.warehouses.model import Mark, Relation

MOST_REWRITES = 4
VARIES = "*"


def now() -> str:
    return datetime.now(UTC).isoformat()


def with_rewrite(rewrites: list[list[str]], days: Window, is_same_run: bool) -> list[list[str]]:
    """Adds a time and a window to the rewrites. To keep them few, one may stand for several."""
    found = [*rewrites, [now(), str(days.cutoff), str(days.until)]]
    if len(found) > (1 if is_same_run else MOST_REWRITES):
        at = len(found) - 2 if is_same_run else 0
        earlier, later = found[at : at + 2]
        found[at : at + 2] = [[later[0], min(earlier[1], later[1]), max(earlier[2], later[2])]]
    return found


@dataclass
class NextMark:
    """The mark that a build will write. Make it before the build reads anything."""

    context: BuildContext
    old: Relation | None
    notes: Mark = field(default_factory=dict)
    sql: str | None = None
    """The digest of the SQL that makes the rows, if that is not today's."""

    def __post_init__(self) -> None:
        run, table = self.context.run, self.context.table
        mark = self.old.mark if self.old else None
        is_own = not other_app(run.project, mark)
        self.before = (is_own and upgraded(run, table, mark)) or {}
        # Taken now, so that a file or an input which changes during the build counts as changed.
        self.fingerprint = fingerprint(run, table)
        self._inputs = inputs_digest(run, table)
        self._keeps_rows = False
        self.reached: date | None = None
        """The latest day that runs had loaded, if this build keeps rows of the table."""

    def find_reached(self) -> None:
        """Finds the latest day that runs have loaded. Call it before any row is written."""
        if isinstance(self.context.table.create_action, IncrementalByTime):
            self.reached = reached_day(self.context, self.before)

    def describe_rows(self, programs: Sequence[Program], rows_at: Name) -> None:
        """Notes which SQL made which days. `rows_at` has all the rows that the table will have."""
        context, table = self.context, self.context.table
        self._keeps_rows = not programs[0].is_init
        if not table.is_incremental:
            return
        digest = self.sql or fingerprints.sql_digest(context.project, table)
        versions = self.before.get("sql") if self._keeps_rows else None
        versions = versions or fingerprints.all_by(digest)
        if columns := matched_by(table):
            self.notes["by"] = columns
        if not isinstance(table.create_action, IncrementalByTime):
            self.notes["sql"] = fingerprints.after_update(versions, digest)
            return
        replaced = [days for program in programs for days in program.windows_made]
        kept = [days for program in programs for days in program.kept]
        self.notes["sql"] = fingerprints.after_replacing(
            versions, digest, replaced, kept, lambda days: has_rows_in(context, rows_at, [days])
        )
        span = Window(replaced[0].cutoff, replaced[-1].until)
        reached = self._reached_after(span.cutoff, rows_at)
        self.notes["reached"] = reached and str(reached)
        if self._is_rewrite(span.cutoff):
            earlier = self.before.get("rewrites", []) if self._keeps_rows else []
            is_same_run = self.before.get("run") == context.run.id
            self.notes["rewrites"] = with_rewrite(earlier, span, is_same_run)
        optional = {"start": self._start_after(), "dates": self._dates}
        self.notes |= {key: value for key, value in optional.items() if value}

    @cached_property
    def _dates(self) -> dict[str, str]:
        """A digest of each date that a variable holds, or VARIES once it has been seen to."""
        found, before = {}, self.before.get("dates", {})
        for name, value in date_variables(self.context.project, self.context.table).items():
            digest = hashlib.sha256(str(value).encode()).hexdigest()[:4]
            found[name] = digest if before.get(name, digest) == digest else VARIES
        found.pop("run_date", None)
        return found

    @property
    def moving_variables(self) -> frozenset[str]:
        varying = (name for name, digest in self._dates.items() if digest == VARIES)
        return given_to_this_run(self.context.project).union(varying)

    def _is_rewrite(self, cutoff: date) -> bool:
        """Whether it writes days from before the usual window."""
        action = IncrementalByTime(self.context.table)
        return self.reached is None or cutoff < action.cutoff_after(self.reached)

    def _start_after(self) -> str | None:
        start = IncrementalByTime(self.context.table).start_date
        before = self.before.get("start") if self._keeps_rows else start
        return min(start, before) if start and before else start

    def _reached_after(self, cutoff: date, rows_at: Name) -> date | None:
        context, before = self.context, self.reached
        if before and last_reachable_day(context) < before:
            # A run for an old date has not read what is new in its inputs.
            self._inputs = self.before.get("inputs", self._inputs)
        latest = latest_day(context, rows_at, Window(cutoff, moved(last_reachable_day(context), 1)))
        return max(filter(None, (before, latest)), default=None)

    def finished(self) -> Mark:
        context = self.context
        mark: Mark = {"run": context.run.id, **self._about_the_run()}
        mark["action"] = context.table.action
        if app := app_name(context.project):
            mark["app"] = app
        if self._keeps_rows:
            mark |= {k: self.before[k] for k in ("backfill", "rewrites") if k in self.before}
            if not self.before or "adopted" in self.before:
                mark["adopted"] = True
        return mark | self.notes

    def unfinished(self) -> Mark:
        """The mark while hooks are still to run, by which the table counts as out of date."""
        return self.finished() | {"fingerprint": None, "inputs": None}

    def _about_the_run(self) -> Mark:
        return {"at": now(), "fingerprint": self.fingerprint, "inputs": self._inputs}


NEVER = datetime.min.replace(tzinfo=UTC)


def input_tables(run: RunContext, table: Table) -> list[Table]:
    """The tables that a table reads, directly or through views."""
    inputs = list(run.project.graph.parents.get(table, ()))
    for entry in inputs:
        if isinstance(entry, Table) and run.project.target(entry) == "view":
            inputs += [above for above in run.project.graph.parents[entry] if above not in inputs]
    return [entry for entry in inputs if isinstance(entry, Table)]


def inputs_digest(run: RunContext, table: Table) -> str:
    """A digest of the last write to each input. Take it before the inputs are read."""
    marks = (run.marks.get(entry) or {} for entry in input_tables(run, table))
    writes = sorted(str([mark.get("at"), rewritten_at(mark)]) for mark in marks)
    return hashlib.sha256("".join(writes).encode()).hexdigest()[:8]


def built_at(mark: Mark | None) -> datetime:
    """When a run last built the table. A backfill does not count."""
    return datetime.fromisoformat(mark["at"]) if mark and mark.get("at") else NEVER


def rewritten_at(mark: Mark | None) -> str | None:
    """When days from before the usual window were last written, as by a backfill."""
    return mark["rewrites"][-1][0] if mark and mark.get("rewrites") else None


def written_at(mark: Mark | None) -> str | None:
    """When a run or a backfill last wrote to the table."""
    times = (mark and mark.get("at"), rewritten_at(mark))
    return max(map(str, filter(None, times)), key=datetime.fromisoformat, default=None)
