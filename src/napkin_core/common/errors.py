"""The exceptions by which napkin refuses to go on, and the report of one that it did not expect."""

import logging
import os
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from napkin_core.diagnostics import Diagnostic, Place

INTERNAL_ERROR = "internal-error"
CRASH_LOG = "NAPKIN_CRASH_LOG"
"""The environment variable that names a file, to which every process adds its tracebacks."""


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


class Crash(Diagnostic):
    """The report of an exception that nobody expected. It fails a check, and cannot be ignored."""


def is_ctrl_c(error: BaseException) -> bool:
    """Recognizes the error by which DuckDB reports a Ctrl-C during a query."""
    return type(error) is RuntimeError and str(error) == "Query interrupted"


def internal_error(error: BaseException, place: Place) -> Diagnostic:
    """Reports a bug. The exception's text may hold a secret, so only the redacted log gets it."""
    logging.getLogger("napkin").debug("%s", "".join(traceback.format_exception(error)))
    kind = type(error).__name__
    if line := _line_in_a_dialect_plugin(error):
        return Crash("plugin-error", f"{kind}: {error}", line)
    if file := os.environ.get(CRASH_LOG):
        with Path(file).open("a", encoding="utf-8") as log:
            log.write("".join([*traceback.format_tb(error.__traceback__), f"{kind}\n\n"]))
    message = f"napkin itself failed here, with {kind}"
    hint = "that is a bug in napkin; the `napkin` command shows where with -v"
    return Crash(INTERNAL_ERROR, message, place, hint)


def _line_in_a_dialect_plugin(error: BaseException) -> Place | None:
    """Finds the last such line that an error passed. A dialect's code runs long after its hook."""
    found = None
    for frame, line in traceback.walk_tb(error.__traceback__):
        if "napkin_dialects" in frame.f_globals:
            found = Place(Path(frame.f_code.co_filename), line)
    return found


def internal_errors_in(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return [diagnostic for diagnostic in diagnostics if isinstance(diagnostic, Crash)]
