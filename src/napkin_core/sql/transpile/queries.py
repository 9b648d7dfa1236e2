"""Translates a whole tree, children before parents, and keeps a way back to the user's text."""

import re
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import ErrorLevel

from napkin_core.diagnostics import Diagnostic
from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.duckdb_types import WRAPPERS, operands_of
from napkin_core.sql.analyzer.scopes import (
    AnalyzedSelect,
    Member,
    Output,
    Projection,
    Use,
    VisibleColumn,
)
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.duckdb_dialect import DUCKDB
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
from napkin_core.sql.transpile.emulation.operations import stop
from napkin_core.sql.transpile.emulation.ordering import (
    MARKS,
    find_ordering,
    if_of_outer_values,
    put_in_order,
)
from napkin_core.sql.transpile.emulation.subqueries import (
    bind_arguments,
    bind_subject,
    hoist_summaries,
)
from napkin_core.sql.transpile.nodes import derived, function_call, named, quoted, raw, select
from napkin_core.sql.transpile.portable import clauses as portable
from napkin_core.sql.transpile.portable import make_portable
from napkin_core.sql.transpile.relations import translate_join, translate_relation
from napkin_core.sql.transpile.transpiler import ExecutionContext, OpenChoice, TableName, Transpiler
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


class DryRunSql(NamedTuple):
    sql: str
    diagnostics: list[Diagnostic]

    def origin(self, offset: int) -> tuple[int, int] | None:
        """The span of the user's column that stands at, or just after, an offset."""
        mark = _MARK.search(self.sql, offset)
        return (int(mark[1]), int(mark[2])) if mark else None


def transpile_for_dry_run(analysis: Analysis, table_name: TableName) -> DryRunSql:
    """For a dry run. Uses the analysis's tree up."""
    transpiler = transpile(analysis, table_name, None)
    generator = DUCKDB.sqlglot.generator(unsupported_level=ErrorLevel.IGNORE)
    return DryRunSql(generator.generate(analysis.tree, copy=False), transpiler.diagnostics)


def generate_sql(tree: exp.Expr, target: Dialect, is_pretty: bool = False) -> str:
    """Uses the tree up. Raises UnsupportedError for a clause that an engine but DuckDB lacks."""
    level = ErrorLevel.IGNORE if target.is_duckdb else ErrorLevel.RAISE
    generator = target.sqlglot.generator(unsupported_level=level, comments=False, pretty=is_pretty)
    return generator.generate(tree, copy=False)


def transpile(
    analysis: Analysis, table_name: TableName, rows: ExecutionContext | None
) -> Transpiler:
    """Rewrites the analysis's tree in place."""
    transpiler = Transpiler(analysis, table_name, rows)
    nodes = list(analysis.tree.dfs())
    analysis.kept_alive += nodes
    transpiler.positions = (
        {id(node): position for position, node in enumerate(nodes)} if rows else {}
    )
    if rows:
        find_ordering(transpiler, nodes)
    elif transpiler.hides_structs:
        _detach_outer_values(analysis, nodes)
    for node in reversed(nodes):
        _translate_node(transpiler, node)
    return transpiler


def _detach_outer_values(analysis: Analysis, nodes: list[exp.Expr]) -> None:
    """In BigQuery an aggregate belongs to the query that it stands in, whatever it reads."""
    for node in nodes:
        if isinstance(node, exp.AggFunc) and if_of_outer_values(analysis, node):
            for part in node.walk():
                part.meta["is_detached"] = id(part) in analysis.types


def _translate_node(transpiler: Transpiler, node: exp.Expr) -> None:
    analysis, key = transpiler.analysis, id(node)
    if key in analysis.selects:
        _translate_clauses(transpiler, node, analysis.selects[key])
    if (
        key in analysis.outputs
        and not isinstance(node, exp.CTE)
        and not transpiler.target.is_duckdb
    ):
        _make_query_portable(transpiler, node, analysis.outputs[key])
    elif key in analysis.outputs and not isinstance(node, exp.CTE):
        if transpiler.execution and not analysis.dialect.is_duckdb:
            align_query(transpiler, node, analysis.outputs[key])
        _translate_query(transpiler, node, analysis.outputs[key])
    if key in analysis.uses:
        where = span(node)
        value = transpiler.replace(node, lambda: used(transpiler, analysis.uses[key], node))
        value.meta.update({k: v for k in MARKS if (v := node.meta_get(k))})
        _mark(value, where)
    elif key in analysis.types and key not in analysis.outputs:
        transpiler.note_type(node, analysis.types[key])
        earlier = len(transpiler.fidelity_gaps)
        _translate_value(transpiler, node)
        if transpiler.execution and transpiler.execution.stops:
            _stop_at(transpiler, transpiler.current(node), earlier)
    elif isinstance(node, exp.Join):
        translate_join(transpiler, node)
    elif isinstance(node, exp.Ordered) and not transpiler.target.is_duckdb:
        portable.settle_sort_key(transpiler, node, node.this)
    elif isinstance(node, exp.Ordered) and transpiler.execution and analysis.dialect.value_tables:
        put_nan_first(transpiler, node)
    elif isinstance(node, exp.CTE):
        node.set("alias", exp.TableAlias(this=quoted(transpiler.name_for(node, "cte"))))
    if key in analysis.coercions:
        _coerce(transpiler, transpiler.current(node), key)
    if key in analysis.relations:
        current = transpiler.current(node)
        transpiler.replace(
            current, lambda: translate_relation(transpiler, current, analysis.relations[key])
        )


def _make_query_portable(transpiler: Transpiler, node: exp.Expr, output: Output) -> None:
    transpiler.operation = node
    portable.align_query(transpiler, node, output)
    if id(node) in transpiler.types:
        portable.only_row(transpiler, node, output)
    if not isinstance(node, exp.Select):
        portable.sort_outside(transpiler, node, output)


def _stop_at(transpiler: Transpiler, node: exp.Expr, earlier: int) -> None:
    """Trades the fidelity gaps of a value for an error where it is worked out."""
    firm = [
        d for d in transpiler.fidelity_gaps[earlier:] if not isinstance(d.diagnostic, OpenChoice)
    ]
    if firm and all(gap.position is not None for gap in firm):
        transpiler.fidelity_gaps[earlier:] = [
            gap for gap in transpiler.fidelity_gaps[earlier:] if gap not in firm
        ]
        error = stop("a doubtful value is needed")
        transpiler.replace(node, lambda: function_call("if", raw(error), node, raw(error)))


def _mark(node: exp.Expr, where: tuple[int, int] | None) -> None:
    if where:
        node.comments = [f"{where[0]}-{where[1]}"]
        node.meta.update(start=where[0], end=where[1] - 1)


def _coerce(transpiler: Transpiler, node: exp.Expr, key: int) -> None:
    source, target = transpiler.types.get(key, UNKNOWN), transpiler.analysis.coercions[key]
    if source.fields:
        transpiler.note_type(
            transpiler.replace(node, lambda: converted(transpiler, node, source, target)), target
        )
    elif key in transpiler.types:
        transpiler.note_gap(
            node, f"{transpiler.target.title} does not mix these types as the engine does"
        )
        transpiler.note_type(
            transpiler.replace(node, lambda: transpiler.cast(node, target, safely=True)), target
        )


def _translate_value(transpiler: Transpiler, node: exp.Expr) -> None:
    if not transpiler.target.is_duckdb:
        make_portable(transpiler, node)
        return
    if node.meta_get("is_beyond_duckdb"):
        transpiler.note_gap(node, "DuckDB cannot give the rows of this call", is_about_rows=True)
        arguments = operands_of(node, transpiler.types)
        transpiler.replace(
            node, lambda: transpiler.stand_in(arguments, transpiler.full_types[id(node)])
        )
        return
    if transpiler.execution and not transpiler.dialect.is_duckdb and emulate(transpiler, node):
        return
    if isinstance(node, exp.Div | exp.Mod):
        # sqlglot would add NULLIF, which DuckDB binds twice at each level of nesting.
        node.args.pop("safe", None)
    match node:
        case exp.Struct() if transpiler.full_types[id(node)].kind == "OBJECT":
            transpiler.note_gap(node, "DuckDB has no type like OBJECT")
            arguments = operands_of(node, transpiler.types)
            transpiler.replace(
                node, lambda: transpiler.stand_in(arguments, transpiler.full_types[id(node)])
            )
        case exp.Placeholder() | exp.Parameter():
            transpiler.note_gap(node, "this parameter has no value")
            transpiler.replace(node, lambda: transpiler.null(NULL))
        case exp.Dot() if isinstance(node.expression, exp.Identifier):
            member = Member(transpiler.full_types.get(id(node.this), UNKNOWN), node.name)
            transpiler.replace(node, lambda: with_members(transpiler, node.this, [member]))
        case exp.Struct() if not isinstance(node.parent, exp.ToMap):
            transpiler.replace(
                node, lambda: constructed(transpiler, node, transpiler.full_types[id(node)])
            )
        case exp.Bracket():
            transpiler.replace(node, lambda: subscripted(transpiler, node))
        case exp.Cast():
            transpiler.replace(node, lambda: translate_cast(transpiler, node))
        case exp.ExplodingGenerateSeries():
            transpiler.replace(node, lambda: translate_series(transpiler, node))
        case exp.In() if node.args.get("unnest"):
            rows = select([function_call("unnest", node.args["unnest"].expressions[0])])
            node.set("unnest", None)
            node.set("query", exp.Subquery(this=rows))
        case exp.Rand() | exp.Uuid() if (
            transpiler.execution is None and not transpiler.dialect.is_duckdb
        ):
            # DuckDB alone refuses to order a window by chance.
            transpiler.replace(node, lambda: transpiler.null(transpiler.types[id(node)]))
        case exp.Connector() | exp.Grouping() | exp.GroupingId():
            pass
        case _ if isinstance(node, OPERATIONS):
            check_operation(transpiler, node, None if transpiler.execution else rewrite_if_known)
    if transpiler.execution is None and transpiler.current(node) is node:
        bind_subject(transpiler, node)
    if routine := transpiler.analysis.routine_calls.get(id(node)):
        bind_arguments(transpiler, transpiler.current(node), routine)
    if isinstance(node, WRAPPERS) and isinstance(node.this, exp.Cast):
        transpiler.replace(node, lambda: node.this)


def _translate_query(transpiler: Transpiler, node: exp.Expr, output: Output) -> None:
    if isinstance(node, exp.SetOperation):
        is_by_name = bool(node.args.get("by_name")) or _has_open_arm(transpiler, node)
        if is_by_name and (node.args.get("on") or not isinstance(node, exp.Union)):
            transpiler.note_gap(
                node, "DuckDB cannot match these columns by name", is_about_rows=True
            )
        for key in ("side", "kind", "on"):
            node.set(key, None)
        node.set("by_name", is_by_name and isinstance(node, exp.Union))
        if is_by_name:
            transpiler.replace(node, lambda: _picked(node, output))
    if not transpiler.execution and (
        ctes := [
            cte for cte in transpiler.analysis.unused_ctes if cte.parent is node.args.get("with_")
        ]
    ):
        current = transpiler.current(node)
        transpiler.replace(current, lambda: _reading(transpiler, current, node.args["with_"], ctes))
    is_row = isinstance(node.parent, exp.In) and isinstance(node.parent.this, exp.Tuple)
    is_value = id(node) in transpiler.types or isinstance(node.parent, exp.Array | exp.In)
    if output.is_struct and is_value and not is_row:
        current = transpiler.current(node)
        transpiler.replace(current, lambda: _as_structs(transpiler, current, output))


def _has_open_arm(transpiler: Transpiler, node: exp.SetOperation) -> bool:
    return transpiler.analysis.outputs[id(node)].is_open or any(
        transpiler.analysis.outputs.get(id(arm), Output([])).is_open
        for arm in (node.this, node.expression)
    )


def _picked(node: exp.Expr, output: Output) -> exp.Expr:
    columns: list[exp.Expr] = [exp.Column(this=quoted(name)) for name in output.names_in_duckdb]
    return select(columns or [exp.Star()], exp.Subquery(this=node))


def _reading(
    transpiler: Transpiler, query: exp.Expr, holder: exp.With, ctes: list[exp.CTE]
) -> exp.Expr:
    """DuckDB binds a CTE only if something reads it."""
    holder.pop()
    reads = [
        select([exp.Star()], exp.Table(this=quoted(transpiler.name_for(cte, "cte"))))
        for cte in ctes
    ]
    tests = [exp.Exists(this=read) for read in reads]
    whole = select([exp.Star()], exp.Subquery(this=query)).where(
        exp.or_(exp.true(), *tests, copy=False), copy=False
    )
    whole.set("with_", holder)
    return whole


def _as_structs(transpiler: Transpiler, query: exp.Expr, output: Output) -> exp.Expr:
    names = output.names_in_duckdb
    row = struct(
        transpiler, [(name, exp.Column(this=quoted(name), table=quoted("_row"))) for name in names]
    )
    rows = select([exp.Null() if output.is_open else row], derived(query, "_row", names))
    return exp.Subquery(this=rows) if isinstance(query, exp.Subquery) else rows


def _translate_clauses(transpiler: Transpiler, node: exp.Expr, selected: AnalyzedSelect) -> None:
    positions = {transpiler.name_for(p, "alias"): n for n, p in enumerate(selected.projections, 1)}
    if not isinstance(node, exp.Select):
        _use_positions(node, positions)
        for column in (
            list(node.args["order"].find_all(exp.Column)) if node.args.get("order") else ()
        ):
            column.set("table", None)
        return
    pairs = zip(selected.projections, transpiler.names_of(selected.output), strict=True)
    starred: set[int] = set()
    aliased = [
        named(_projected(transpiler, projection, starred), name) for projection, name in pairs
    ]
    if selected.scope.is_aggregated or selected.scope.has_groups:
        _mark_starred(node, selected, aliased)
    node.set("expressions", aliased or [named(exp.Null(), "_")])
    for key in ("connect", "match", "sample", "pivots"):
        if node.args.get(key):
            transpiler.note_gap(
                node,
                f"{transpiler.target.title} cannot give the rows of this {key.upper()}",
                is_about_rows=True,
            )
    for key in _SAY_NOTHING_OF_COLUMNS:
        node.set(key, None)
    for lateral in node.args.get("laterals") or ():
        join = exp.Join(this=lateral)
        translate_join(transpiler, join)
        node.append("joins", join)
    node.set("laterals", None)
    _free_columns(transpiler, node, selected)
    if positions.keys() & transpiler.aliases.keys():
        _use_positions(node, positions)
        _inline_aliases(transpiler, node, positions)
    if transpiler.dialect is not transpiler.target:
        spell_out_grouping(transpiler, node)
    if not transpiler.target.is_duckdb:
        portable.lower_select(transpiler, node)
        return
    put_in_order(transpiler, node, selected)
    if transpiler.execution and transpiler.dialect.dynamic_types:
        settle_bare_columns(transpiler, node, selected)
    hoist_summaries(transpiler, node, selected)


def _mark_starred(node: exp.Select, selected: AnalyzedSelect, aliased: list[exp.Alias]) -> None:
    """So that an ungrouped column is blamed on the star that gives it."""
    star = next(filter(None, (e.find(exp.Star) for e in node.expressions if e.is_star)), None)
    start = star.meta_get("start") if star else None
    for projection, item in zip(selected.projections, aliased, strict=True):
        if start is not None and isinstance(projection.source, Use):
            _mark(item.this, (start, start + 1))


def _projected(transpiler: Transpiler, projection: Projection, starred: set[int]) -> exp.Expr:
    """A dry run binds the struct before a star once, and not again for each of its fields."""
    source = projection.source
    if transpiler.hides_structs and projection.members and not isinstance(source, Use):
        if id(source) in starred:
            return transpiler.null(projection.field.type)
        starred.add(id(source))
    if isinstance(source, Use):
        return with_members(transpiler, used(transpiler, source), projection.members)
    value = transpiler.current(source)
    return (
        with_members(transpiler, value.copy(), projection.members) if projection.members else value
    )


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


def _inline_aliases(transpiler: Transpiler, node: exp.Select, positions: dict[str, int]) -> None:
    """The select list comes first, since one alias may use an earlier one."""
    for part in [*node.expressions, node]:
        for placeholder in list(part.find_all(exp.Placeholder)):
            if placeholder.name in positions:
                value = transpiler.copy(node.expressions[positions[placeholder.name] - 1].this)
                is_constant = isinstance(value, exp.Literal)
                placeholder.replace(
                    function_call("coalesce", value) if is_constant else exp.Paren(this=value)
                )


def _free_columns(transpiler: Transpiler, node: exp.Select, selected: AnalyzedSelect) -> None:
    """Groups by the columns that the user's engine lets a query select without it."""
    scope, group = selected.scope, node.args.get("group")
    if not (group or scope.is_aggregated) or (group and group.args.get("all")):
        return
    free = [entry for entry in dict.fromkeys(scope.loose) if _is_free(transpiler, entry, selected)]
    # For rows, DuckDB's refusal is the right answer: more groups would be a wrong one.
    if free and not (transpiler.execution and transpiler.dialect.free_grouping):
        node.group_by(*(used(transpiler, Use(entry)) for entry in free), copy=False)


def _is_free(transpiler: Transpiler, entry: VisibleColumn, selected: AnalyzedSelect) -> bool:
    dialect, relation = transpiler.dialect, entry.slots[0].relation
    if dialect.free_grouping or not dialect.grouping_by_key or relation.table is None:
        return dialect.free_grouping
    name, shape = relation.table
    grouped = {f.stored[1] for r, f in selected.scope.grouped if r is relation and f.stored}
    is_keyed = bool(shape.key) and transpiler.analysis.context.find_table(name).is_source
    return is_keyed and all(shape.find(column, dialect.columns) in grouped for column in shape.key)
