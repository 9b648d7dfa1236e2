"""The statements and the transaction of a backfill: for one day, or for the swap of all of them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Self

from napkin_core.common.days import Window, as_windows
from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.plan.programs import Program, Step
from napkin_core.project.actions.incremental import IncrementalByTime
from napkin_core.project.entries import Table
from napkin_core.run.builds import Build
from napkin_core.run.context import BuildContext, RunContext
from napkin_core.run.marks import NextMark
from napkin_core.run.windows import last_reachable_day
from napkin_core.sql.types.columns import UNKNOWN_SHAPE
from napkin_core.warehouses.model import Mark, Relation


@dataclass
class DaysProgram(Program):
    """The statements that replace some days of a table."""

    windows: list[Window] = field(default_factory=list)
    rows_at: Name | None = None
    """The table that already holds the query's rows, if there is one."""

    @classmethod
    def of(cls, run: RunContext, table: Table, windows: list[Window]) -> Self:
        span = Window(windows[0].cutoff, windows[-1].until)
        program = cls(run.project, table, UNKNOWN_SHAPE, run.translator, False, span)
        program.run_id, program.has_stored_names = run.id[:8], True
        # A copy's first day creates it, and yet is not the table's first.
        program.windows, program.is_first = windows, False
        return program

    @property
    def windows_made(self) -> list[Window]:
        return self.windows

    def prelude(self) -> list[Step]:
        return [] if self.rows_at else super().prelude()

    def own_queries(self) -> list[Text]:
        if self.rows_at:
            return [self.text(f"SELECT * FROM {self.dialect.sql(self.rows_at)}")]
        return super().own_queries()


class SwapProgram(DaysProgram):
    """The statements that copy staged days in. The table's script has run already."""

    def epilogue(self) -> list[Step]:
        return []


@dataclass(kw_only=True)
class DaysMark(NextMark):
    """The mark that a backfill leaves, which keeps what the last run noted."""

    done: Collection[date]
    """The days that the backfill has made, with this build's."""
    progress: Mark
    """The progress to add to the mark, once all of the build is done."""

    def _is_rewrite(self, cutoff: date) -> bool:
        return True

    def _start_after(self) -> str | None:
        return self.before.get("start") if self._keeps_rows else super()._start_after()

    def _reached_after(self, cutoff: date, rows_at: Name) -> date | None:
        """The day reached moves on only if the days that the next run would make have been made."""
        reached = self.reached
        start = IncrementalByTime(self.context.table).cutoff_after(reached)
        for days in as_windows(sorted(self.done)):
            if days.cutoff <= start < days.until:
                made = max(day for day in self.done if day < days.until)
                last = min(made, last_reachable_day(self.context))
                return max(last, reached or last)
        return reached

    def finished(self) -> Mark:
        return super().finished() | self.progress

    def unfinished(self) -> Mark:
        return super().finished()

    def _about_the_run(self) -> Mark:
        before = self.before if self._keeps_rows else {}
        kept = {key: before[key] for key in ("at", "fingerprint", "inputs") if key in before}
        return {"fingerprint": None} | kept


class DaysBuild(Build):
    """A build of some days of a table that the backfill has claimed already."""

    is_backfill = True

    def __init__(
        self,
        context: BuildContext,
        program: DaysProgram,
        audit: Callable[[Name], None],
        done: Collection[date],
        progress: Mark,
        sql: str | None = None,
    ) -> None:
        """`sql` is the digest of what made the rows, if that was not this build."""
        super().__init__(context, is_redo=False)
        self._program = program
        self._audit_rows = audit
        self._mark_for = partial(DaysMark, context, sql=sql, done=done, progress=progress)

    def _claim(self) -> Relation | None:
        return self._session.relation(self._table.db_name)

    def _next_mark(self) -> NextMark:
        return self._mark_for(self._old)

    def _programs(self, is_init: bool) -> list[Program]:
        # Indexes are made again by the next run, and not for every day.
        self._context.is_redefined = False
        self._program.is_init = is_init
        return [self._program]

    def _show_past(self, program: Program) -> None:
        """The backfill has chosen what the table's SQL sees of it."""

    def _check_batch(self, program: Program, batch: Name) -> None:
        if not isinstance(program, SwapProgram):
            super()._check_batch(program, batch)

    def _test(self, program: Program, rows_at: Name) -> None:
        self._audit_rows(rows_at)
