"""Brings a mark that version 0.1.0 wrote into today's form, by redoing its fingerprint."""

import copy
import inspect
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.common.yaml.document import Map
from napkin_core.diagnostics import DatabaseError, InputError
from napkin_core.plan.dates import date_variables, given_to_this_run
from napkin_core.project.actions.full import PythonAction
from napkin_core.project.actions.incremental import IncrementalByTime
from napkin_core.project.entries import Table
from napkin_core.run import fingerprints
from napkin_core.run.context import BuildContext, RunContext
from napkin_core.run.fingerprints import OTHER_SQL, all_by, code_digest, fingerprint, sql_digest
from napkin_core.run.ownership import app_name
from napkin_core.sql.analyzer.analysis import InputTable
from napkin_core.sql.analyzer.queries import analyze
from napkin_core.sql.dialect import Dialect, Family
from napkin_core.sql.parser.parsing import parse
from napkin_core.sql.parser.tokens import tokenize
from napkin_core.sql.types.columns import UNKNOWN_SHAPE, Shape
from napkin_core.sql.types.sql_type import from_sqlglot, in_duckdb, to_sqlglot
from napkin_core.warehouses.model import Mark, Session, comment_with

MOST_NESTED_DIVISIONS = 12
"""Each doubles the text, and that version did not get through many more."""


def translated(run: RunContext, table: Table, text: Text, earlier: Iterable[Text]) -> Text:
    source, target = run.project.dialect, run.project.backend.dialect
    if source is target:
        return text
    tree = parse(tokenize(text, source), text, source)
    with run.translator.lock:
        _annotate(run, table, tree, text)
    for node in reversed(list(tree.dfs())):
        _rewrite(node, source, target)
    try:
        sql = tree.sql(target.sqlglot, pretty=True, unsupported_level=ErrorLevel.RAISE)
    except (SqlglotError, AttributeError, LookupError, TypeError, ValueError):
        # That version refused it too, so no mark has its fingerprint.
        return text
    return Text.made_at(sql, text.locate(0))


def _annotate(run: RunContext, table: Table, tree: exp.Expr, text: Text) -> None:
    dry_runs, entries = run.dry_runs, run.dry_runs.by_db_name

    def find_table(name: Name) -> InputTable:
        shape = dry_runs.shape_of(entries[name]) if name in entries else UNKNOWN_SHAPE
        return InputTable(name, shape)

    query = tree if isinstance(tree, exp.Query) else tree.expression
    if isinstance(query, exp.Query):
        pairs = list(zip(query.walk(), query.copy().walk(), strict=True))
        context = dry_runs.binder(table, lambda: UNKNOWN_SHAPE).context
        types = analyze(pairs[0][1], text, replace(context, find_table=find_table)).types
        for node, twin in pairs:
            if id(twin) in types and not isinstance(node.parent, exp.Bracket):
                node.type = to_sqlglot(types[id(twin)].shallow)


def _rewrite(node: exp.Expr, source: Dialect, target: Dialect) -> None:
    if isinstance(node, exp.Cast) and target.is_duckdb:
        found = from_sqlglot(node.to, source)
        if found.kind in ("DECIMAL", "BIGDECIMAL", "BIGINT", "DOUBLE"):
            node.set("to", exp.DataType.build(in_duckdb(found, source), "duckdb"))
    elif isinstance(node, exp.Div) and source.strict_arguments and target.is_duckdb:
        _rewrite_division(node)
    elif isinstance(node, exp.Like) and source.dynamic_types:
        node.replace(exp.ILike(**node.args))
    elif isinstance(node, exp.Like) and target.dynamic_types and source.plain_text:
        pattern = re.sub(r"[*?[]", r"[\g<0>]", node.expression.name)
        literal = exp.Literal.string(pattern.replace("%", "*").replace("_", "?"))
        glob = exp.Glob(this=node.this, expression=literal)
        node.replace(exp.Paren(this=exp.Not(this=glob)) if node.args.get("negate") else glob)
    elif isinstance(node, exp.DateAdd | exp.DateSub | exp.DateTrunc) and not target.dynamic_types:
        if node.is_type("date"):
            node.replace(cast := exp.Cast(to=exp.DataType.build("date")))
            cast.set("this", node)


def _rewrite_division(division: exp.Div) -> None:
    divisor = division.expression
    is_guarded = isinstance(divisor, exp.Nullif) and divisor.expression.name == "0"
    is_huge = len(list(division.find_all(exp.Div))) > 2**MOST_NESTED_DIVISIONS
    if is_guarded or is_huge or (divisor.is_number and divisor.to_py()):
        return
    error = exp.Anonymous(this="error", expressions=[exp.Literal.string("division by zero")])
    is_zero = exp.and_(divisor.eq(0), exp.Paren(this=division.this.copy()).is_(exp.null()).not_())
    checked = exp.Case(ifs=[exp.If(this=is_zero, true=error)], default=divisor)
    checked.type = divisor.type
    division.set("expression", checked)


USUAL_LOOKBACKS = (0, 1, 2, 3, 4, 5, 7, 10, 14, 28, 30)


def is_released_form(mark: Mark | None) -> bool:
    return mark is not None and "fingerprint" in mark and "action" not in mark


def upgraded(run: RunContext, table: Table, mark: Mark | None) -> Mark | None:
    """The mark in today's form. It gains an action only if the table's definition is the same."""
    if mark is None or not is_released_form(mark):
        return mark
    with suppress(InputError):
        if mark["fingerprint"] and mark["fingerprint"] == _released_fingerprint(run, table):
            mark = mark | {"fingerprint": fingerprint(run, table), "action": table.action}
            if table.is_incremental:
                mark["sql"] = all_by(sql_digest(run.project, table))
            if start := IncrementalByTime(table).start_date:
                mark["start"] = start
        elif table.is_incremental and _has_other_sql(run, table, mark):
            return {"sql": all_by(OTHER_SQL)} | mark
    return mark


def _has_other_sql(run: RunContext, table: Table, mark: Mark) -> bool:
    if date_variables(run.project, table).keys() & given_to_this_run(run.project):
        # With a run's date in its SQL, the fingerprint was another each day.
        return False
    lookbacks = _lookbacks({}) if isinstance(table.create_action, IncrementalByTime) else ()
    return not any(_was_built_with(run, table, mark, table.action, each) for each in lookbacks)


def store_upgraded_marks(run: RunContext, tables: Iterable[Table]) -> None:
    """Upgrades the marks of tables that a run leaves alone, so that a later change is seen."""
    for table in tables:
        matters = table.is_incremental or app_name(run.project) or code_digest(run, table)
        if matters and is_released_form(run.marks[table]):
            mark = upgraded(run, table, run.marks[table])
            if mark and "action" in mark:
                # The table is up to date whether or not this role may comment on it.
                with suppress(DatabaseError), closing(run.warehouse.session()) as session:
                    _store(run, session, table, mark)


def _store(run: RunContext, session: Session, table: Table, mark: Mark) -> None:
    relation = session.relation(table.db_name) if session.try_lock(table.db_name) else None
    if relation and relation.mark == run.marks[table]:
        app = app_name(run.project)
        comment = comment_with(relation.comment, mark | {"app": app} if app else mark)
        with session.transaction():
            session.set_comment(relation, comment)


def was_incremental(context: BuildContext, mark: Mark) -> bool:
    """Whether updates built the table, by the history or by its SQL under another action."""
    run, table, session = context.run, context.table, context.session
    if mark.keys() & {"adopted", "backfill"}:
        return True
    last = run.last_rows.get(table)
    if last is not None and not table.post_hooks:
        rows = f"{session.dialect.sql(table.db_name)} WHERE {session.every_row(table.db_name)}"
        if session.value(f"SELECT count(*) FROM {rows}") > last:
            return True
    actions = _incremental_actions(session.columns(table.db_name), session.dialect)
    return any(_was_built_with(run, table, mark, *each) for each in actions)


def _incremental_actions(stored: Shape, engine: Dialect) -> Iterator[tuple[str, dict[str, object]]]:
    yield "incremental_append", {}
    yield "incremental_by_pk", {}
    for column in stored.columns:
        if column.type.family in (Family.DATE, Family.INSTANT) or engine.dynamic_types:
            for options in _lookbacks({"timestamp_column": column.name}):
                yield "incremental_by_time", options


def _lookbacks(options: dict[str, object]) -> list[dict[str, object]]:
    return [options | {"lookback_days": days} for days in (None, *USUAL_LOOKBACKS)]


def _was_built_with(
    run: RunContext, table: Table, mark: Mark, action: str, changes: dict[str, object]
) -> bool:
    """Whether the mark fits this action and these options. In `changes`, None removes one."""
    options = table.options.duplicate()
    for key, value in changes.items():
        options.put(key, value, table.place)
        if value is None:
            del options[key]
    other = copy.copy(table)
    other.settings = table.settings.duplicate()
    other.settings["create_action"] = Map(table.place)
    other.settings["create_action"][action] = options
    return bool(_released_fingerprint(run, other) == mark["fingerprint"])


def _released_fingerprint(run: RunContext, table: Table) -> str | None:
    outside = fingerprints.data_file_digest(run, table)
    if function := run.project.spec.plugins.function(PythonAction(table).function):
        with suppress(OSError, TypeError):
            outside = inspect.getsource(function).encode()
    return fingerprints.fingerprint_of(run, table, partial(translated, run), outside)
