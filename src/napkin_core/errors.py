"""The ways in which napkin refuses to go on."""

from typing import Self

from napkin_core.diagnostics import Diagnostic, Place


class UsageError(Exception):
    """The command line asks for something impossible."""


class InputError(Exception):
    """A file cannot be used. Whoever catches this decides how much else it stops."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(diagnostics[0].message)
        self.diagnostics = diagnostics

    @classmethod
    def at(cls, place: Place, code: str, message: str, hint: str | None = None) -> Self:
        return cls(Diagnostic(code, message, place, hint))


class DatabaseError(Exception):
    """The database refused something. `offset` is into the SQL that it was sent."""

    is_violation = False
    """Rows break a constraint."""

    def __init__(self, message: str, offset: int | None = None, is_about_rows: bool = False):
        super().__init__(message)
        self.offset = offset
        self.is_about_rows = is_about_rows


def is_ctrl_c(error: BaseException) -> bool:
    """As DuckDB reports one that comes during a query."""
    return type(error) is RuntimeError and str(error) == "Query interrupted"
