"""One transaction of a backfill: a day, or the swap of all of them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date

from napkin_core.backfills.programs import DaysProgram, SwapProgram
from napkin_core.names import Name
from napkin_core.planning.days import stretches
from napkin_core.planning.programs import Program
from napkin_core.running.builds import Build
from napkin_core.running.context import BuildContext
from napkin_core.running.marks import NextMark
from napkin_core.running.windows import cutoff_after, horizon
from napkin_core.warehouses.model import Mark, Relation


@dataclass(kw_only=True)
class DaysMark(NextMark):
    """What the last run noted stays, since a backfill is no run."""

    done: Collection[date]
    """The days that the backfill has made, with this build's."""
    progress: Mark
    """It goes into the mark once all of the build is done."""

    def _is_rewrite(self, cutoff: date) -> bool:
        return True

    def _start_after(self) -> str | None:
        return self.before.get("start") if self._keeps_rows else super()._start_after()

    def _reached_after(self, cutoff: date, rows_at: Name) -> date | None:
        """It moves on only if the days that the next run would make have been made."""
        reached = self.reached
        start = cutoff_after(self.work, reached)
        for days in stretches(sorted(self.done)):
            if days.cutoff <= start < days.until:
                last = min(max(day for day in self.done if day < days.until), horizon(self.work))
                return max(last, reached or last)
        return reached

    def finished(self) -> Mark:
        return super().finished() | self.progress

    def unfinished(self) -> Mark:
        return super().finished()

    def _about_the_run(self) -> Mark:
        before = self.before if self._keeps_rows else {}
        return {"fingerprint": None} | {
            key: before[key] for key in ("at", "fingerprint", "inputs") if key in before
        }


class DaysBuild(Build):
    """Of a table that has been claimed already."""

    is_backfill = True

    def __init__(
        self,
        work: BuildContext,
        program: DaysProgram,
        audit: Callable[[Name], None],
        done: Collection[date],
        progress: Mark,
        sql: str | None = None,
    ) -> None:
        """`sql` is the digest of what made the rows, if that was not this build."""
        super().__init__(work, is_redo=False)
        self._program = program
        self._audit_rows = audit
        self._done = done
        self._progress = progress
        self._sql = sql

    def _claim(self) -> Relation | None:
        return self._session.relation(self._table.db_name)

    def _next_mark(self) -> NextMark:
        return DaysMark(
            self._work, self._old, sql=self._sql, done=self._done, progress=self._progress
        )

    def _programs(self, is_init: bool) -> list[Program]:
        # Indexes are made again by the next run, and not for every day.
        self._work.is_redefined = False
        self._program.is_init = is_init
        return [self._program]

    def _show_past(self, program: Program) -> None:
        """The backfill has chosen what the table's SQL sees of it."""

    def _check_batch(self, program: Program, batch: Name) -> None:
        if not isinstance(program, SwapProgram):
            super()._check_batch(program, batch)

    def _test(self, program: Program, rows_at: Name) -> None:
        self._audit_rows(rows_at)
