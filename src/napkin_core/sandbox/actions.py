"""The dry run of one table: its first build, its update and its hooks."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter

from napkin_core.common.errors import InputError
from napkin_core.diagnostics import Diagnostic, Severity
from napkin_core.project.entries import Source, Table
from napkin_core.project.project import Project
from napkin_core.sandbox.queries import BindResult
from napkin_core.sandbox.stored_columns import seen_by_an_update
from napkin_core.sql.analyzer.coercion import common_supertype
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.parser.script import Script
from napkin_core.sql.parser.statements import StatementKind
from napkin_core.sql.types.columns import UNKNOWN_SHAPE, Shape, missing_column
from napkin_core.sql.types.comparison import differences
from napkin_core.sql.types.lineage import combined
from napkin_core.sql.types.sql_type import SqlType

RunScript = Callable[[Script, Shape, bool], BindResult]
"""Takes a script, the columns that the table has if it reads itself, and whether it is a hook."""


def run_action(project: Project, table: Table, run_script: RunScript) -> BindResult:
    sql = project.sql(table)
    check_settings(project, table)

    def run(script: Script, own: Shape) -> BindResult:
        return run_script(script, own, False)

    parts = [_first_build(project, table, script, run) for script in sql.first]
    diagnostics = [diagnostic for part in parts for diagnostic in part.diagnostics]
    if any(d.is_error and not project.is_ignored(d, table) for d in diagnostics):
        return BindResult(UNKNOWN_SHAPE, diagnostics)
    action, dialect = table.create_action, project.dialect
    places = (partial(attrgetter("result.place"), script) for script in sql.first)
    queries = [(part.shape, place) for part, place in zip(parts, places, strict=True)]
    wrong_types = action.wrong_types(queries, dialect)
    shape = action.shape(queries, dialect)
    for script in sql.update:
        stored = seen_by_an_update(project, table, shape)
        parts.append(update := run(script, stored))
        diagnostics += update.diagnostics
        if not any(diagnostic.is_error for diagnostic in update.diagnostics):
            # Where it suits only one of the two, the fault is the contract's.
            compare = partial(_branch_differences, update.shape, script, project.dialect)
            diagnostics += compare(shape) and compare(stored)
    for script in sql.hooks:
        diagnostics += writes_to_sources(project, script)
        diagnostics += run_script(script, shape, True).diagnostics
    traced = [part.lineage for part in parts if part.lineage is not None]
    lineage = combined(*traced) if table.is_made_by_sql and len(traced) == len(parts) else None
    for name, place in action.named_columns:
        if not shape.is_open and not shape.find(name, dialect.columns):
            diagnostics.append(missing_column(name, place, "the query", shape))
    return BindResult(shape, diagnostics + wrong_types, lineage)


def writes_to_sources(project: Project, script: Script) -> Iterator[Diagnostic]:
    for statement in script.statements:
        name = statement.subject.name if statement.subject else None
        if not name or name in script.temporary_tables or statement.kind is StatementKind.FUNCTION:
            continue
        if isinstance(project.catalog.named(name), Source):
            message = f"{name} is a source, which napkin never changes"
            yield Diagnostic("bad-script", message, statement.place)


def _first_build(
    project: Project, table: Table, script: Script, run: Callable[[Script, Shape], BindResult]
) -> BindResult:
    reads = project.sql(table).reads
    own = next((r for r in reads if r.text is script.text and table in r.match.entries), None)
    if own is None:
        return run(script, UNKNOWN_SHAPE)
    is_declared = table.contract is not None and table.contract.is_complete
    shape = table.contract if is_declared else None
    bound = run(script, shape or run(script, UNKNOWN_SHAPE).shape)
    message = f"{table.name} reads itself, which a first build cannot do"
    hint = "put the read inside {% if not is_init() %} in an incremental table"
    is_sure = bound.shape.is_open or project.sql(table).update
    severity = Severity.ERROR if is_sure else Severity.WARNING
    problem = Diagnostic("reads-itself", message, own.place, hint, severity)
    return bound._replace(diagnostics=[problem, *bound.diagnostics])


def check_settings(project: Project, table: Table) -> None:
    """Raises InputError for settings with which the table cannot be built."""
    table.create_action.check(project)
    longest = project.backend.dialect.syntax.longest_name
    if longest and any(len(part.text.encode()) > longest for part in table.db_name.parts):
        message = f"{table.db_name} is over the {longest} bytes that {project.backend.name} keeps"
        raise InputError.at(table.place, "too-large", message, "shorten it, or its prefix")
    for script in project.sql(table).first if project.target(table) != "table" else ():
        if temporary := next((s for s in script.statements if s.is_temporary), None):
            message = "a view outlives its script, and so can use nothing temporary"
            hint = "use a CTE, or build a table"
            raise InputError.at(temporary.place, "bad-script", message, hint)
    for name, place in project.scripts.hook_functions(table):
        project.spec.plugins.require_function(name, place)


def _branch_differences(
    update: Shape, script: Script, dialect: Dialect, first: Shape
) -> list[Diagnostic]:
    """How the columns of an update differ from those of a first build."""
    if first.is_open or update.is_open:
        return []
    case, problems = dialect.columns, []
    for column in first.columns:
        other = update.find(column, case)
        if other is None:
            problems.append(f'"{column.name}" is missing')
        elif column.type.kind != "NULL" and not _fits(other.type, column.type):
            found = differences(f'"{column.name}"', column.type, other.type, dialect)
            problems += [f"{d.path} {d.text}" for d in found if d.is_certain]
    problems += [f'"{c.name}" is new' for c in update.columns if not first.find(c, case)]
    message = f"an update gives other columns than a first build: {'; '.join(problems)}"
    hint = "make both branches of is_init() give the same columns"
    return [Diagnostic("branches-differ", message, script.result.place, hint)] if problems else []


def _fits(value: SqlType, column: SqlType) -> bool:
    is_alike = value.family is column.family and not value.fields
    return is_alike and common_supertype(column, value).kind == column.kind
