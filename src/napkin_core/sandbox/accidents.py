"""Turns an exception into diagnostics, so that it fails one check and stops no other."""

import re
from collections.abc import Iterable, Iterator

import duckdb

from napkin_core.diagnostics import Diagnostic, Place, Severity
from napkin_core.errors import InputError, is_ctrl_c
from napkin_core.internal_errors import internal_error
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.sql.lengths import too_much_in
from napkin_core.sql.statements import Statement


def explained(error: Exception, place: Place, statements: Iterable[Statement]) -> list[Diagnostic]:
    """Too deep a recursion is napkin's own failure, unless a statement accounts for it."""
    if is_ctrl_c(error):
        raise KeyboardInterrupt from None
    if isinstance(error, RecursionError):
        for statement in statements:
            if cause := too_much_in(statement.tokens, statement.text):
                return [cause]
    if isinstance(error, InputError):
        return list(error.diagnostics)
    if _is_past_a_limit(error):
        message = "DuckDB ran out of time or memory here, so this is not checked"
        return [Diagnostic("unchecked-construct", message, place, None, Severity.UNCHECKED)]
    return [internal_error(error, place)]


def statements_behind(project: Project, table: Table | None) -> Iterator[Statement]:
    """Those of a table, the tables above it and their routines. With no table, all routines'."""
    above = reversed(project.graph.ordered([table])) if table else ()
    for entry in above:
        if isinstance(entry, Table):
            sql = project.sql(entry)
            yield from (
                s for script in (*sql.first, *sql.update, *sql.hooks) for s in script.statements
            )
            yield from (routine.body for routine in sql.routines if routine.body)
    for file in () if table else project.library.files:
        yield from file.script.statements if file.script else ()


def _is_past_a_limit(error: Exception) -> bool:
    """DuckDB's exception may have been wrapped in one of napkin's."""
    limits = duckdb.OutOfMemoryException, duckdb.InterruptException
    return isinstance(error, limits) or isinstance(error.__context__, limits)


def is_accident(diagnostic: Diagnostic) -> bool:
    """It may come of the machine, such as a lack of memory or time."""
    return bool(
        re.search("(?i)out of (memory|time)|interrupt|timeout|time limit", diagnostic.message)
    )
