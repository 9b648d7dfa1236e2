"""The statements that replace some days of a table, from its query or from rows made earlier."""

from dataclasses import dataclass, field
from typing import Self

from napkin_core.columns.model import UNKNOWN_SHAPE
from napkin_core.names import Name
from napkin_core.planning.programs import Program, Step
from napkin_core.project.entries import Table
from napkin_core.project.scripts import Window
from napkin_core.running.context import RunContext
from napkin_core.text import Text


@dataclass
class DaysProgram(Program):
    stretches: list[Window] = field(default_factory=list)
    rows_at: Name | None = None
    """Where the query's rows already are."""

    @classmethod
    def of(cls, run: RunContext, table: Table, stretches: list[Window]) -> Self:
        span = Window(stretches[0].cutoff, stretches[-1].until)
        program = cls(run.project, table, UNKNOWN_SHAPE, run.translator, False, span)
        program.run_id, program.has_stored_names = run.id[:8], True
        # A copy's first day creates it, and yet is not the table's first.
        program.stretches, program.is_first = stretches, False
        return program

    @property
    def stretches_made(self) -> list[Window]:
        return self.stretches

    def in_window(self) -> str:
        return self.within(self.stretches)

    def prelude(self) -> list[Step]:
        return [] if self.rows_at else super().prelude()

    def own_queries(self) -> list[Text]:
        if self.rows_at:
            return [self.text(f"SELECT * FROM {self.dialect.sql(self.rows_at)}")]
        return super().own_queries()


class SwapProgram(DaysProgram):
    """The whole of the table's script has run on the staging table."""

    def epilogue(self) -> list[Step]:
        return []
