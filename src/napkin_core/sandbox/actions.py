"""The dry run of each kind of action."""

from collections.abc import Callable, Iterator
from functools import partial

from napkin_core.common.errors import InputError
from napkin_core.common.files import is_file, missing_file
from napkin_core.diagnostics import Diagnostic, Place, Severity, did_you_mean, hints, listing
from napkin_core.project.entries import Source, Table
from napkin_core.project.project import Project
from napkin_core.sandbox.queries import Bound
from napkin_core.sandbox.stored_columns import seen_by_an_update
from napkin_core.sql.analyzer.coercion import common_supertype
from napkin_core.sql.dialect import Dialect, Family
from napkin_core.sql.parser.script import Script
from napkin_core.sql.parser.statements import StatementKind
from napkin_core.sql.types.columns import UNKNOWN_SHAPE, Column, Shape
from napkin_core.sql.types.comparison import differences
from napkin_core.sql.types.lineage import combined
from napkin_core.sql.types.sql_type import SqlType

RunScript = Callable[[Script, Shape, bool], Bound]
"""Takes the columns that the table has when it reads itself, and whether it is a hook."""

_MOMENTS = (Family.DATE, Family.INSTANT, Family.OTHER)


def run_action(project: Project, table: Table, run_script: RunScript) -> Bound:
    sql = project.sql(table)
    check_settings(project, table)

    def run(script: Script, own: Shape) -> Bound:
        return run_script(script, own, False)

    parts = [_first_build(project, table, script, run) for script in sql.first]
    diagnostics = [diagnostic for part in parts for diagnostic in part.diagnostics]
    if any(d.is_error and not project.is_ignored(d, table) for d in diagnostics):
        return Bound(UNKNOWN_SHAPE, diagnostics)
    if table.action == "multipart":
        shape = _joined(table, [part.shape for part in parts], sql.first, project.dialect)
    else:
        shape = parts[0].shape if table.is_made_by_sql else table.contract or UNKNOWN_SHAPE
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
    return Bound(shape, [*diagnostics, *_check_columns(table, shape, project.dialect)], lineage)


def writes_to_sources(project: Project, script: Script) -> Iterator[Diagnostic]:
    for statement in script.statements:
        name = statement.subject.name if statement.subject else None
        is_lasting = (
            statement.kind is not StatementKind.FUNCTION and name not in script.temporary_tables
        )
        if name and is_lasting and isinstance(project.catalog.named(name), Source):
            yield Diagnostic(
                "bad-script", f"{name} is a source, which napkin never changes", statement.place
            )


def _first_build(
    project: Project, table: Table, script: Script, run: Callable[[Script, Shape], Bound]
) -> Bound:
    reads = project.sql(table).reads
    own = next((r for r in reads if r.text is script.text and table in r.match.entries), None)
    if own is None:
        return run(script, UNKNOWN_SHAPE)
    is_declared = table.contract is not None and table.contract.is_complete
    shape = table.contract if is_declared else None
    bound = run(script, shape or run(script, UNKNOWN_SHAPE).shape)
    message = f"{table.name} reads itself, which a first build cannot do"
    hint = "put the read inside {% if not is_init() %} in an incremental table"
    severity = (
        Severity.ERROR if bound.shape.is_open or project.sql(table).update else Severity.WARNING
    )
    problem = Diagnostic("reads-itself", message, own.place, hint, severity)
    return bound._replace(diagnostics=[problem, *bound.diagnostics])


def check_settings(project: Project, table: Table) -> None:
    options, settings = table.options, table.settings
    where = settings.map("create_action").key_at(table.action)
    project.scripts.first_window(table)
    if not table.is_made_by_sql and table.contract is None:
        raise InputError.at(where, "bad-value", f'{table.action} needs the table\'s "columns"')
    if table.action == "incremental_by_pk" and not table.key:
        raise InputError.at(where, "bad-value", 'incremental_by_pk needs the table\'s "key"')
    if (table.is_incremental or not table.is_made_by_sql) and project.target(table) != "table":
        raise InputError.at(settings.at("target"), "bad-value", f"{table.action} needs a table")
    if "date_parameter" in options and "start_date" not in options:
        raise InputError.at(where, "bad-value", 'date_parameter needs a "start_date"')
    longest = project.backend.dialect.syntax.longest_name
    if longest and any(len(part.text.encode()) > longest for part in table.db_name.parts):
        message = f"{table.db_name} is over the {longest} bytes that {project.backend.name} keeps"
        raise InputError.at(table.place, "too-large", message, "shorten it, or its prefix")
    for script in project.sql(table).first if project.target(table) != "table" else ():
        if fleeting := next((s for s in script.statements if s.is_temporary), None):
            message = "a view outlives its script, and so can use nothing temporary"
            raise InputError.at(
                fleeting.place, "bad-script", message, "use a CTE, or build a table"
            )
    if table.action == "load_file":
        path = project.spec.path(options["source"], options.at("source"))
        if not is_file(path):
            raise missing_file(path, options.at("source"))
    hooks = [hook for key in ("pre_hooks", "post_hooks") for hook, _ in settings.each(key)]
    for holder in [options, *hooks]:
        name = holder.get("function") if isinstance(holder, dict) else None
        if name and project.spec.plugins.function(name) is None:
            message = f'no plugin defines a function "{name}"'
            hint = 'list the file that defines it under "plugins"'
            raise InputError.at(holder.at("function"), "unknown-function", message, hint)


def _check_columns(table: Table, shape: Shape, dialect: Dialect) -> Iterator[Diagnostic]:
    """The columns that an update relies on."""
    options = table.options
    named = options.each("timestamp_column")
    named += table.settings.each("key") if table.action == "incremental_by_pk" else []
    for name, place in named:
        column = shape.find(name, dialect.columns)
        if column is None and not shape.is_open:
            yield missing_column(name, place, "the query", shape)
        elif (
            column and table.action == "incremental_by_time" and column.type.family not in _MOMENTS
        ):
            if not (dialect.dynamic_types and column.type.family is Family.TEXT):
                message = f'"{name}" is {column.type.sql(dialect)}, not a date or a timestamp'
                yield Diagnostic("type-mismatch", message, place)


def missing_column(name: str, place: Place, owner: object, shape: Shape) -> Diagnostic:
    hint = hints(did_you_mean(name, shape.names), f"it has {listing(shape.names)}")
    return Diagnostic("unknown-column", f'{owner} has no column "{name}"', place, hint)


def _branch_differences(
    update: Shape, script: Script, dialect: Dialect, first: Shape
) -> list[Diagnostic]:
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
    return (
        value.family is column.family
        and not value.fields
        and common_supertype(column, value).kind == column.kind
    )


def _joined(table: Table, parts: list[Shape], scripts: list[Script], dialect: Dialect) -> Shape:
    case = dialect.columns
    keys: dict[str, Column] = {}
    rest: list[Column] = []
    for part, script in zip(parts, scripts, strict=True):
        place, used = script.result.place, []
        for name in table.options.texts("using"):
            column = part.find(name, case)
            if column is None and not part.is_open:
                raise InputError(missing_column(name, place, "this part", part))
            used.append(column := column or Column(name, exact=False))
            common = common_supertype(keys.setdefault(name, column).type, column.type)
            if not common.is_known and column.type.is_known and keys[name].type.is_known:
                types = f"{column.type.sql(dialect)} here, and {keys[name].type.sql(dialect)}"
                raise InputError.at(
                    place, "type-mismatch", f'"{name}" is {types} in an earlier part'
                )
            keys[name] = keys[name]._replace(type=common)
        for column in (column for column in part.columns if column not in used):
            if Shape(tuple(rest)).find(column, case):
                message = f'an earlier part has a column "{column.name}" too'
                raise InputError.at(place, "duplicate-column", message)
            rest.append(column)
    return Shape((*keys.values(), *rest), any(part.is_open for part in parts))
