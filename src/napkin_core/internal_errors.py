"""Reports an exception that napkin did not expect. Whatever was being checked then fails."""

import logging
import os
import traceback
from collections.abc import Iterable
from pathlib import Path

from napkin_core.diagnostics import Diagnostic, Place

INTERNAL_ERROR = "internal-error"
CRASH_LOG = "NAPKIN_CRASH_LOG"
"""The environment variable that names a file, to which every process adds its tracebacks."""


def internal_error(error: BaseException, place: Place) -> Diagnostic:
    """The exception's own text may hold a secret, so it goes only to the log, which is masked."""
    logging.getLogger("napkin").debug("%s", "".join(traceback.format_exception(error)))
    kind = type(error).__name__
    if file := os.environ.get(CRASH_LOG):
        with Path(file).open("a", encoding="utf-8") as log:
            log.write("".join([*traceback.format_tb(error.__traceback__), f"{kind}\n\n"]))
    message = f"napkin itself failed here, with {kind}"
    hint = "that is a bug in napkin; the `napkin` command shows where with -v"
    return Diagnostic(INTERNAL_ERROR, message, place, hint)


def internal_errors_in(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return [diagnostic for diagnostic in diagnostics if diagnostic.code == INTERNAL_ERROR]
