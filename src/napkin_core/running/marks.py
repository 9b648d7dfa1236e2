"""What a build notes in its table's mark. docs/running.md lists the keys."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cached_property

from napkin_core.names import Name
from napkin_core.planning.days import moved
from napkin_core.planning.programs import Program
from napkin_core.project.scripts import Window
from napkin_core.running import earlier_sql
from napkin_core.running.context import Work
from napkin_core.running.fingerprints import fingerprint
from napkin_core.running.freshness import inputs_digest
from napkin_core.running.ownership import app_name, other_app
from napkin_core.running.released_marks import upgraded
from napkin_core.running.windows import cutoff_after, has_rows_in, horizon, latest_day, reached_day
from napkin_core.warehouses.model import Mark, Relation


def now() -> str:
    return datetime.now(UTC).isoformat()


@dataclass
class NextMark:
    """The mark of a run's build. Make it before the build reads anything."""

    work: Work
    old: Relation | None
    notes: Mark = field(default_factory=dict)

    def __post_init__(self) -> None:
        run, table = self.work.run, self.work.table
        mark = self.old.mark if self.old else None
        is_own = not other_app(run.project, mark)
        self.before = (is_own and upgraded(run, table, mark)) or {}
        # Taken now, so that a file or an input which changes during the build counts as changed.
        self.fingerprint = fingerprint(run, table)
        self._inputs = inputs_digest(run, table)
        self._keeps_rows = False

    @cached_property
    def reached(self) -> date | None:
        """Before this build, which keeps rows of the table."""
        is_by_time = self.work.table.action == "incremental_by_time"
        return reached_day(self.work, self.before) if is_by_time else None

    def describe_rows(self, programs: Sequence[Program], rows_at: Name) -> None:
        """`rows_at` has all the rows that the table will have."""
        work, table = self.work, self.work.table
        self._keeps_rows = not programs[0].is_init
        if not table.is_incremental:
            return
        digest = earlier_sql.sql_digest(work.project, table)
        versions = self.before.get("sql") if self._keeps_rows else None
        versions = versions or earlier_sql.all_by(digest)
        if table.action != "incremental_by_time":
            self.notes["sql"] = earlier_sql.after_update(versions, digest)
            return
        replaced = [days for program in programs for days in program.stretches_made]
        kept = [days for program in programs for days in program.kept]
        self.notes["sql"] = earlier_sql.after_replacing(
            versions, digest, replaced, kept, lambda days: has_rows_in(work, rows_at, [days])
        )
        reached = self._reached_after(replaced[0].cutoff, rows_at)
        self.notes["reached"] = reached and str(reached)

    def _reached_after(self, cutoff: date, rows_at: Name) -> date | None:
        work, before = self.work, self.reached if self._keeps_rows else None
        if before is None or cutoff < cutoff_after(work, before):
            self.notes["rewritten_at"] = now()
        if before and horizon(work) < before:
            # A run for an old date has not read what is new in its inputs.
            self._inputs = self.before.get("inputs", self._inputs)
        latest = latest_day(work, rows_at, Window(cutoff, moved(horizon(work), 1)))
        return max(filter(None, (before, latest)), default=None)

    def finished(self) -> Mark:
        work = self.work
        mark: Mark = {"run": work.run.id, **self._about_the_run(), "action": work.table.action}
        if app := app_name(work.project):
            mark["app"] = app
        if self._keeps_rows:
            mark |= {k: self.before[k] for k in ("backfill", "rewritten_at") if k in self.before}
            if not self.before or "adopted" in self.before:
                mark["adopted"] = True
        return mark | self.notes

    def unfinished(self) -> Mark:
        """While its hooks are still to run, it counts as changed and as older than its inputs."""
        return self.finished() | {"fingerprint": None, "inputs": None}

    def _about_the_run(self) -> Mark:
        return {"at": now(), "fingerprint": self.fingerprint, "inputs": self._inputs}
