"""Turns an exception into diagnostics, so that it fails one check and stops no other."""

import re

import duckdb

from napkin_core.diagnostics import Diagnostic, Place, Severity
from napkin_core.errors import InputError, is_ctrl_c
from napkin_core.internal_errors import internal_error
from napkin_core.sql.parsing import too_deep


def explained(error: Exception, place: Place) -> list[Diagnostic]:
    if is_ctrl_c(error):
        raise KeyboardInterrupt from None
    error = too_deep(place) if isinstance(error, RecursionError) else error
    if isinstance(error, InputError):
        return list(error.diagnostics)
    if _is_past_a_limit(error):
        message = "DuckDB ran out of time or memory here, so this is not checked"
        return [Diagnostic("unchecked-construct", message, place, None, Severity.UNCHECKED)]
    return [internal_error(error, place)]


def _is_past_a_limit(error: Exception) -> bool:
    """DuckDB's exception may have been wrapped in one of napkin's."""
    limits = duckdb.OutOfMemoryException, duckdb.InterruptException
    return isinstance(error, limits) or isinstance(error.__context__, limits)


def is_accident(diagnostic: Diagnostic) -> bool:
    """It may come of the machine, such as a lack of memory or time."""
    return bool(
        re.search("(?i)out of (memory|time)|interrupt|timeout|time limit", diagnostic.message)
    )
