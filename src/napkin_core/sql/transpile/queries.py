"""Translates a whole tree, children before parents, and keeps a way back to the user's text."""

import re
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import ErrorLevel

from napkin_core.diagnostics import Diagnostic
from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.duckdb_types import WRAPPERS, operands_of
from napkin_core.sql.analyzer.scopes import Member, Output, Projection, Selected, Use, VisibleColumn
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.known_dialects import DUCKDB
from napkin_core.sql.parser.parsing import span
from napkin_core.sql.transpile.calls import (
    OPERATIONS,
    check_operation,
    translate_cast,
    translate_series,
)
from napkin_core.sql.transpile.emulation import emulate, rewrite_if_known
from napkin_core.sql.transpile.emulation.clauses import (
    align_query,
    put_nan_first,
    settle_bare_columns,
    spell_out_grouping,
)
from napkin_core.sql.transpile.emulation.guards import bind_arguments, bind_subject
from napkin_core.sql.transpile.emulation.hoisting import hoist_summaries
from napkin_core.sql.transpile.emulation.operations import stop
from napkin_core.sql.transpile.emulation.ordering import (
    MARKS,
    if_of_outer_values,
    put_in_order,
    survey,
)
from napkin_core.sql.transpile.portable import clauses as portable
from napkin_core.sql.transpile.portable import make_portable
from napkin_core.sql.transpile.relations import translate_join, translate_relation
from napkin_core.sql.transpile.transpiler import (
    ForRows,
    OpenChoice,
    TableName,
    Transpiler,
    call,
    derived,
    named,
    quoted,
    raw,
    select,
)
from napkin_core.sql.transpile.values import (
    constructed,
    converted,
    struct,
    subscripted,
    used,
    with_members,
)
from napkin_core.sql.types.sql_type import NULL, UNKNOWN

_MARK = re.compile(r"/\* (\d+)-(\d+) \*/")
_SAY_NOTHING_OF_COLUMNS = (
    *("kind", "hint", "locks", "into", "cluster", "distribute", "sort", "connect", "match"),
    *("sample", "pivots", "operation_modifiers", "settings", "format", "options"),
)


class Translation(NamedTuple):
    sql: str
    diagnostics: list[Diagnostic]

    def origin(self, offset: int) -> tuple[int, int] | None:
        """The span of the user's column that stands at, or just after, an offset."""
        mark = _MARK.search(self.sql, offset)
        return (int(mark[1]), int(mark[2])) if mark else None


def translate(analysis: Analysis, table_name: TableName) -> Translation:
    """For a dry run. Uses the analysis's tree up."""
    t = rewritten(analysis, table_name, None)
    generator = DUCKDB.sqlglot.generator(unsupported_level=ErrorLevel.IGNORE)
    return Translation(generator.generate(analysis.tree, copy=False), t.diagnostics)


def printed(tree: exp.Expr, target: Dialect, is_pretty: bool = False) -> str:
    """Uses the tree up. Raises UnsupportedError for a clause that an engine but DuckDB lacks."""
    level = ErrorLevel.IGNORE if target.is_duckdb else ErrorLevel.RAISE
    generator = target.sqlglot.generator(unsupported_level=level, comments=False, pretty=is_pretty)
    return generator.generate(tree, copy=False)


def rewritten(analysis: Analysis, table_name: TableName, rows: ForRows | None) -> Transpiler:
    """Rewrites the analysis's tree in place."""
    t = Transpiler(analysis, table_name, rows)
    nodes = list(analysis.tree.dfs())
    analysis.kept_alive += nodes
    t.positions = {id(node): position for position, node in enumerate(nodes)} if rows else {}
    if rows:
        survey(t, nodes)
    elif t.hides_structs:
        _detach_outer_values(analysis, nodes)
    for node in reversed(nodes):
        _translate_node(t, node)
    return t


def _detach_outer_values(analysis: Analysis, nodes: list[exp.Expr]) -> None:
    """In BigQuery an aggregate belongs to the query that it stands in, whatever it reads."""
    for node in nodes:
        if isinstance(node, exp.AggFunc) and if_of_outer_values(analysis, node):
            for part in node.walk():
                part.meta["is_detached"] = id(part) in analysis.types


def _translate_node(t: Transpiler, node: exp.Expr) -> None:
    analysis, key = t.analysis, id(node)
    if key in analysis.selects:
        _translate_clauses(t, node, analysis.selects[key])
    if key in analysis.outputs and not isinstance(node, exp.CTE) and not t.target.is_duckdb:
        _make_query_portable(t, node, analysis.outputs[key])
    elif key in analysis.outputs and not isinstance(node, exp.CTE):
        if t.rows and not analysis.dialect.is_duckdb:
            align_query(t, node, analysis.outputs[key])
        _translate_query(t, node, analysis.outputs[key])
    if key in analysis.uses:
        where = span(node)
        value = t.put(node, lambda: used(t, analysis.uses[key], node))
        value.meta.update({k: v for k in MARKS if (v := node.meta_get(k))})
        _mark(value, where)
    elif key in analysis.types and key not in analysis.outputs:
        t.note_type(node, analysis.types[key])
        earlier = len(t.doubts)
        _translate_value(t, node)
        if t.rows and t.rows.stops:
            _stop_at(t, t.current(node), earlier)
    elif isinstance(node, exp.Join):
        translate_join(t, node)
    elif isinstance(node, exp.Ordered) and not t.target.is_duckdb:
        portable.settle_sort_key(t, node, node.this)
    elif isinstance(node, exp.Ordered) and t.rows and analysis.dialect.value_tables:
        put_nan_first(t, node)
    elif isinstance(node, exp.CTE):
        node.set("alias", exp.TableAlias(this=quoted(t.name_for(node, "cte"))))
    if key in analysis.coercions:
        _coerce(t, t.current(node), key)
    if key in analysis.relations:
        current = t.current(node)
        t.put(current, lambda: translate_relation(t, current, analysis.relations[key]))


def _make_query_portable(t: Transpiler, node: exp.Expr, output: Output) -> None:
    t.operation = node
    portable.align_query(t, node, output)
    if id(node) in t.analysis.types:
        portable.only_row(t, node, output)
    if not isinstance(node, exp.Select):
        portable.sort_outside(t, node, output)


def _stop_at(t: Transpiler, node: exp.Expr, earlier: int) -> None:
    """Trades the doubts about a value for an error where it is worked out."""
    firm = [d for d in t.doubts[earlier:] if not isinstance(d.diagnostic, OpenChoice)]
    if firm and all(doubt.position is not None for doubt in firm):
        t.doubts[earlier:] = [doubt for doubt in t.doubts[earlier:] if doubt not in firm]
        error = stop("a doubtful value is needed")
        t.put(node, lambda: call("if", raw(error), node, raw(error)))


def _mark(node: exp.Expr, where: tuple[int, int] | None) -> None:
    if where:
        node.comments = [f"{where[0]}-{where[1]}"]
        node.meta.update(start=where[0], end=where[1] - 1)


def _coerce(t: Transpiler, node: exp.Expr, key: int) -> None:
    source, target = t.analysis.types.get(key, UNKNOWN), t.analysis.coercions[key]
    if source.fields:
        t.note_type(t.put(node, lambda: converted(t, node, source, target)), target)
    elif key in t.analysis.types:
        t.doubt(node, f"{t.target.title} does not mix these types as the engine does")
        t.note_type(t.put(node, lambda: t.cast(node, target, safely=True)), target)


def _translate_value(t: Transpiler, node: exp.Expr) -> None:
    if not t.target.is_duckdb:
        make_portable(t, node)
        return
    if node.meta_get("is_beyond_duckdb"):
        t.doubt(node, "DuckDB cannot give the rows of this call", is_about_rows=True)
        arguments = operands_of(node, t.analysis.types)
        t.put(node, lambda: t.stand_in(arguments, t.full_types[id(node)]))
        return
    if t.rows and not t.analysis.dialect.is_duckdb and emulate(t, node):
        return
    if isinstance(node, exp.Div | exp.Mod):
        # sqlglot would add NULLIF, which DuckDB binds twice at each level of nesting.
        node.args.pop("safe", None)
    match node:
        case exp.Struct() if t.full_types[id(node)].kind == "OBJECT":
            t.doubt(node, "DuckDB has no type like OBJECT")
            arguments = operands_of(node, t.analysis.types)
            t.put(node, lambda: t.stand_in(arguments, t.full_types[id(node)]))
        case exp.Placeholder() | exp.Parameter():
            t.doubt(node, "this parameter has no value")
            t.put(node, lambda: t.null(NULL))
        case exp.Dot() if isinstance(node.expression, exp.Identifier):
            member = Member(t.full_types.get(id(node.this), UNKNOWN), node.name)
            t.put(node, lambda: with_members(t, node.this, [member]))
        case exp.Struct() if not isinstance(node.parent, exp.ToMap):
            t.put(node, lambda: constructed(t, node, t.full_types[id(node)]))
        case exp.Bracket():
            t.put(node, lambda: subscripted(t, node))
        case exp.Cast():
            t.put(node, lambda: translate_cast(t, node))
        case exp.ExplodingGenerateSeries():
            t.put(node, lambda: translate_series(t, node))
        case exp.In() if node.args.get("unnest"):
            rows = select([call("unnest", node.args["unnest"].expressions[0])])
            node.set("unnest", None)
            node.set("query", exp.Subquery(this=rows))
        case exp.Rand() | exp.Uuid() if t.rows is None and not t.analysis.dialect.is_duckdb:
            # DuckDB alone refuses to order a window by chance.
            t.put(node, lambda: t.null(t.analysis.types[id(node)]))
        case exp.Connector() | exp.Grouping() | exp.GroupingId():
            pass
        case _ if isinstance(node, OPERATIONS):
            check_operation(t, node, None if t.rows else rewrite_if_known)
    if t.rows is None and t.current(node) is node:
        bind_subject(t, node)
    if routine := t.analysis.own_calls.get(id(node)):
        bind_arguments(t, t.current(node), routine)
    if isinstance(node, WRAPPERS) and isinstance(node.this, exp.Cast):
        t.put(node, lambda: node.this)


def _translate_query(t: Transpiler, node: exp.Expr, output: Output) -> None:
    if isinstance(node, exp.SetOperation):
        is_by_name = bool(node.args.get("by_name")) or _has_open_arm(t, node)
        if is_by_name and (node.args.get("on") or not isinstance(node, exp.Union)):
            t.doubt(node, "DuckDB cannot match these columns by name", is_about_rows=True)
        for key in ("side", "kind", "on"):
            node.set(key, None)
        node.set("by_name", is_by_name and isinstance(node, exp.Union))
        if is_by_name:
            t.put(node, lambda: _picked(node, output))
    if not t.rows and (
        ctes := [cte for cte in t.analysis.unused_ctes if cte.parent is node.args.get("with_")]
    ):
        current = t.current(node)
        t.put(current, lambda: _reading(t, current, node.args["with_"], ctes))
    is_row = isinstance(node.parent, exp.In) and isinstance(node.parent.this, exp.Tuple)
    is_value = id(node) in t.analysis.types or isinstance(node.parent, exp.Array | exp.In)
    if output.is_struct and is_value and not is_row:
        current = t.current(node)
        t.put(current, lambda: _as_structs(t, current, output))


def _has_open_arm(t: Transpiler, node: exp.SetOperation) -> bool:
    return t.analysis.outputs[id(node)].is_open or any(
        t.analysis.outputs.get(id(arm), Output([])).is_open for arm in (node.this, node.expression)
    )


def _picked(node: exp.Expr, output: Output) -> exp.Expr:
    columns: list[exp.Expr] = [exp.Column(this=quoted(name)) for name in output.names_in_duckdb]
    return select(columns or [exp.Star()], exp.Subquery(this=node))


def _reading(t: Transpiler, query: exp.Expr, holder: exp.With, ctes: list[exp.CTE]) -> exp.Expr:
    """DuckDB binds a CTE only if something reads it."""
    holder.pop()
    reads = [select([exp.Star()], exp.Table(this=quoted(t.name_for(cte, "cte")))) for cte in ctes]
    tests = [exp.Exists(this=read) for read in reads]
    whole = select([exp.Star()], exp.Subquery(this=query)).where(
        exp.or_(exp.true(), *tests, copy=False), copy=False
    )
    whole.set("with_", holder)
    return whole


def _as_structs(t: Transpiler, query: exp.Expr, output: Output) -> exp.Expr:
    names = output.names_in_duckdb
    row = struct(t, [(name, exp.Column(this=quoted(name), table=quoted("_row"))) for name in names])
    rows = select([exp.Null() if output.is_open else row], derived(query, "_row", names))
    return exp.Subquery(this=rows) if isinstance(query, exp.Subquery) else rows


def _translate_clauses(t: Transpiler, node: exp.Expr, selected: Selected) -> None:
    positions = {t.name_for(p, "alias"): n for n, p in enumerate(selected.projections, 1)}
    if not isinstance(node, exp.Select):
        _use_positions(node, positions)
        for column in (
            list(node.args["order"].find_all(exp.Column)) if node.args.get("order") else ()
        ):
            column.set("table", None)
        return
    pairs = zip(selected.projections, t.names_of(selected.output), strict=True)
    starred: set[int] = set()
    aliased = [named(_projected(t, projection, starred), name) for projection, name in pairs]
    if selected.scope.is_aggregated or selected.scope.has_groups:
        _mark_starred(node, selected, aliased)
    node.set("expressions", aliased or [named(exp.Null(), "_")])
    for key in ("connect", "match", "sample", "pivots"):
        if node.args.get(key):
            t.doubt(
                node,
                f"{t.target.title} cannot give the rows of this {key.upper()}",
                is_about_rows=True,
            )
    for key in _SAY_NOTHING_OF_COLUMNS:
        node.set(key, None)
    for lateral in node.args.get("laterals") or ():
        join = exp.Join(this=lateral)
        translate_join(t, join)
        node.append("joins", join)
    node.set("laterals", None)
    _free_columns(t, node, selected)
    if positions.keys() & t.aliases.keys():
        _use_positions(node, positions)
        _inline_aliases(t, node, positions)
    if t.analysis.dialect is not t.target:
        spell_out_grouping(t, node)
    if not t.target.is_duckdb:
        portable.lower_select(t, node)
        return
    put_in_order(t, node, selected)
    if t.rows and t.analysis.dialect.name == "sqlite":
        settle_bare_columns(t, node, selected)
    hoist_summaries(t, node, selected)


def _mark_starred(node: exp.Select, selected: Selected, aliased: list[exp.Alias]) -> None:
    """So that an ungrouped column is blamed on the star that gives it."""
    star = next(filter(None, (e.find(exp.Star) for e in node.expressions if e.is_star)), None)
    start = star.meta_get("start") if star else None
    for projection, item in zip(selected.projections, aliased, strict=True):
        if start is not None and isinstance(projection.source, Use):
            _mark(item.this, (start, start + 1))


def _projected(t: Transpiler, projection: Projection, starred: set[int]) -> exp.Expr:
    """A dry run binds the struct before a star once, and not again for each of its fields."""
    source = projection.source
    if t.hides_structs and projection.members and not isinstance(source, Use):
        if id(source) in starred:
            return t.null(projection.field.type)
        starred.add(id(source))
    if isinstance(source, Use):
        return with_members(t, used(t, source), projection.members)
    value = t.current(source)
    return with_members(t, value.copy(), projection.members) if projection.members else value


def _use_positions(node: exp.Expr, positions: dict[str, int]) -> None:
    group, order, distinct = (node.args.get(key) for key in ("group", "order", "distinct"))
    items = [
        *(group.expressions if group else ()),
        *(o.this for o in (order.expressions if order else ())),
    ]
    if isinstance(distinct, exp.Distinct) and distinct.args.get("on"):
        items += distinct.args["on"].expressions
    for item in items:
        if isinstance(item, exp.Placeholder) and item.name in positions:
            item.replace(exp.Literal.number(positions[item.name]))


def _inline_aliases(t: Transpiler, node: exp.Select, positions: dict[str, int]) -> None:
    """The select list comes first, since one alias may use an earlier one."""
    for part in [*node.expressions, node]:
        for placeholder in list(part.find_all(exp.Placeholder)):
            if placeholder.name in positions:
                value = t.copy(node.expressions[positions[placeholder.name] - 1].this)
                is_constant = isinstance(value, exp.Literal)
                placeholder.replace(
                    call("coalesce", value) if is_constant else exp.Paren(this=value)
                )


def _free_columns(t: Transpiler, node: exp.Select, selected: Selected) -> None:
    """Groups by the columns that the user's engine lets a query select without it."""
    scope, group = selected.scope, node.args.get("group")
    if not (group or scope.is_aggregated) or (group and group.args.get("all")):
        return
    free = [entry for entry in dict.fromkeys(scope.loose) if _is_free(t, entry, selected)]
    # For rows, DuckDB's refusal is the right answer: more groups would be a wrong one.
    if free and not (t.rows and t.analysis.dialect.free_grouping):
        node.group_by(*(used(t, Use(entry)) for entry in free), copy=False)


def _is_free(t: Transpiler, entry: VisibleColumn, selected: Selected) -> bool:
    dialect, relation = t.analysis.dialect, entry.slots[0].relation
    if dialect.free_grouping or not dialect.grouping_by_key or relation.table is None:
        return dialect.free_grouping
    name, shape = relation.table
    grouped = {f.stored[1] for r, f in selected.scope.grouped if r is relation and f.stored}
    is_keyed = bool(shape.key) and t.analysis.context.find_table(name).is_source
    return is_keyed and all(shape.find(column, dialect.columns) in grouped for column in shape.key)
