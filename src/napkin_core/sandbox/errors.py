"""Turns an exception into diagnostics: the user's mistake, a gap, or napkin's own fault."""

import re
from collections.abc import Iterable, Iterator

import duckdb

from napkin_core.diagnostics import (
    Diagnostic,
    InputError,
    Place,
    did_you_mean,
    internal_error,
    is_ctrl_c,
)
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.sandbox.connection import BindError
from napkin_core.sql.parser.parsing import size_error
from napkin_core.sql.parser.statements import Statement

_UNGROUPED = re.compile(r"must appear in the GROUP BY|must be part of an aggregate")
_WRONG_IN_EVERY_ENGINE = {
    r"(WHERE|GROUP BY|JOIN|LIMIT)[\w ]* cannot contain agg": "{0} cannot hold an aggregate",
    r"(WHERE|GROUP BY|JOIN|HAVING)[\w ]* cannot contain window": "{0} cannot hold a window",
    r"aggregate function calls cannot be nested": "one aggregate cannot hold another",
    r"aggregate function calls cannot contain window": "an aggregate cannot hold a window",
    r"window function calls cannot be nested": "one window function cannot hold another",
    r"window functions are not allowed in window def": "one window function cannot hold another",
    r"aggregate functions are not allowed in FILTER": "FILTER cannot hold an aggregate",
    r"Subquery returns (\d+) columns - expected (\d+)": "the subquery has {0} columns, not {1}",
    r'window "(.*)" does not exist': 'there is no window "{0}"',
}
_CODES = {
    r"Max expression depth": "too-large",
    r"Function with name .* does not exist": "unknown-function",
    r"Type with name .* does not exist": "unknown-type",
    r"Table with name .* does not exist": "unknown-table",
    r"No function matches|Could not choose a best candidate|Macro .* does not support": "bad-call",
    r"Ambiguous reference": "ambiguous-column",
    r"Referenced (column|table)|not have a column|not found in FROM|not exist on": "unknown-column",
    r"Could not find key": "unknown-field",
    r"Cannot (compare|mix|combine|create a list)": "type-mismatch",
    r"same number of result columns": "column-count",
}
_OUT_OF_REACH = re.compile(
    r"exists in the \w+ extension|disabled (by|through) configuration|extension"
)


def in_every_engine(error: BindError, place: Place, spelling: str) -> Diagnostic | None:
    """The user's mistake, if every engine would refuse the query too. `spelling` is their text."""
    if _UNGROUPED.search(error.message):
        named = re.search(r'column "?([^"]+?)"? must', error.message, re.I)
        is_own = spelling and not re.match(r"([\w.]+\.)?\*", spelling)
        subject = spelling if is_own else named[1] if named else "a column"
        message = f'"{subject}" is neither in GROUP BY nor inside an aggregate'
        hint = "add it to GROUP BY, or put it inside an aggregate such as MAX"
        return Diagnostic("not-grouped", message, place, hint)
    for pattern, message in _WRONG_IN_EVERY_ENGINE.items():
        if found := re.search(pattern, error.message):
            code = "column-count" if "Subquery" in pattern else "invalid-query"
            return Diagnostic(code, message.format(*found.groups()), place)
    return None


def in_duckdb_itself(error: BindError, place: Place, spelling: str) -> Diagnostic:
    """Explains an error in DuckDB's own dialect, which is final unless the sandbox causes it."""
    first_line = error.message.partition("\n")[0].removesuffix("!")
    if error.kind == "Permission" or _OUT_OF_REACH.search(first_line):
        message = "checks read no file and load no extension, so this query is not bound"
        hint = "read files in a load_file table, or declare this table's columns"
        return Diagnostic.gap("unchecked-construct", message, place, hint)
    if error.kind in ("Out of Memory", "INTERRUPT", "Interrupt", "INTERNAL"):
        return as_gap(error, place)
    if sure := in_every_engine(error, place, spelling):
        return sure
    general = "syntax-error" if error.kind == "Parser" else "invalid-query"
    codes = (code for pattern, code in _CODES.items() if re.search(pattern, first_line))
    code = next(codes, general)
    if code == "unknown-function":
        close = did_you_mean(spelling, error.candidates)
        return Diagnostic(code, f"DuckDB has no function {spelling}", place, close)
    message = first_line.partition(". You might need")[0].partition(". In order to")[0]
    candidates = re.search(r"(?s)Candidate (?:functions|bindings):(.*)", error.message)
    lines = [line.strip() for line in candidates[1].strip().split("\n")] if candidates else []
    return Diagnostic(code, message, place, "it takes " + "; ".join(lines[:4]) if lines else None)


def as_gap(error: BindError, place: Place) -> Diagnostic:
    """The gap for an error that may come from DuckDB's standing in for another engine."""
    reason = error.message.partition("\n")[0].partition(". ")[0]
    message = f"DuckDB cannot stand in for this, so only names and types are checked: {reason}"
    hint = "declare the table's columns, so that the tables after it are checked in full"
    return Diagnostic.gap("unchecked-construct", message, place, hint)


def explained(error: Exception, place: Place, statements: Iterable[Statement]) -> list[Diagnostic]:
    """The diagnostics for any exception. One that the SQL does not explain is an internal error."""
    if is_ctrl_c(error):
        raise KeyboardInterrupt from None
    if isinstance(error, RecursionError):
        for statement in statements:
            if cause := size_error(statement.tokens, statement.text):
                return [cause]
    if isinstance(error, InputError):
        return list(error.diagnostics)
    # DuckDB's exception may have been wrapped in one of napkin's.
    limits = duckdb.OutOfMemoryException, duckdb.InterruptException
    if isinstance(error, limits) or isinstance(error.__context__, limits):
        message = "DuckDB ran out of time or memory here, so this is not checked"
        return [Diagnostic.gap("unchecked-construct", message, place)]
    return [internal_error(error, place)]


def statements_behind(project: Project, table: Table | None) -> Iterator[Statement]:
    """The statements of a table, the tables above it and their routines, or of all routines."""
    above = reversed(project.graph.ordered([table])) if table else ()
    for entry in above:
        if isinstance(entry, Table):
            sql = project.sql(entry)
            for script in (*sql.first, *sql.update, *sql.hooks):
                yield from script.statements
            yield from (routine.body for routine in sql.routines if routine.body)
    for file in () if table else project.library.files:
        yield from file.script.statements if file.script else ()
