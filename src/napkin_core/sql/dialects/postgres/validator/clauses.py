"""PostgreSQL's rules for whole clauses, where DuckDB is more lenient."""

from collections.abc import Iterable
from typing import Any

from sqlglot import exp

from napkin_core.diagnostics import Severity
from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.coercion import TypedNode
from napkin_core.sql.analyzer.duckdb_types import WRAPPERS
from napkin_core.sql.analyzer.scopes import AnalyzedSelect, Field, VisibleColumn
from napkin_core.sql.dialects.postgres.validator import operands, overloads
from napkin_core.sql.dialects.postgres.validator.calls import gives_rows
from napkin_core.sql.dialects.postgres.validator.expressions import expect
from napkin_core.sql.dialects.postgres.validator.operands import described, given, operand, refuse
from napkin_core.sql.dialects.postgres.validator.overloads import LITERAL
from napkin_core.sql.types.sql_type import INTERVAL, TEXT, SqlType
from napkin_core.sql.validators import standard
from napkin_core.sql.validators.standard import identity_of

_WITHOUT_EQUALITY = frozenset("json xml jsonpath point line lseg box path polygon circle".split())
_TAKE_NO_ROWS: dict[type[exp.Expr], str] = {
    **{exp.Where: "WHERE", exp.Having: "HAVING", exp.Case: "CASE", exp.Coalesce: "COALESCE"},
    **{exp.Limit: "LIMIT", exp.Offset: "OFFSET", exp.Values: "VALUES", exp.Join: "ON"},
    **{exp.And: "AND", exp.Or: "OR", exp.Not: "NOT", exp.In: "IN", exp.Between: "BETWEEN"},
}


def check_clauses(analysis: Analysis) -> None:
    for node in analysis.tree.walk():
        if selected := analysis.selects.get(id(node)):
            _check_select(analysis, selected)
        if isinstance(node, exp.SetOperation):
            _check_set_operation(analysis, node)
        elif isinstance(node, exp.Window):
            _check_window(analysis, node)
        elif isinstance(node, exp.Join) and node.args.get("on"):
            _check_join(analysis, node)
        elif isinstance(node, exp.Where | exp.Having):
            expect(analysis, node.this, "bool", "a condition")
        elif isinstance(node, exp.Limit | exp.Offset) and node.expression:
            expect(analysis, node.expression, "int8", node.key.upper())
        elif isinstance(node, exp.Fetch) and node.args.get("count"):
            expect(analysis, node.args["count"], "int8", "FETCH")
        elif isinstance(node, exp.Grouping):
            _check_grouping(analysis, node)
        elif id(node) in analysis.aggregates:
            _check_aggregate(analysis, node)
        elif gives_rows(analysis, node):
            _check_place_of_rows(analysis, node)


def _keys(order: exp.Expr | None) -> list[exp.Expr]:
    items = order.expressions if order else []
    return [item.this if isinstance(item, exp.Ordered) else item for item in items]


def _check_select(analysis: Analysis, selected: AnalyzedSelect) -> None:
    node = selected.node
    standard.check_recursion(analysis, selected)
    if node is analysis.tree and isinstance(node, exp.Select):
        _check_result(analysis, node)
    order, distinct = _keys(node.args.get("order")), node.args.get("distinct")
    on = _keys(distinct.args.get("on")) if isinstance(distinct, exp.Distinct) else []
    for key in [*order, *on, *_keys(node.args.get("group"))]:
        if (isinstance(key, exp.Literal) and not key.is_int) or isinstance(key, exp.Null):
            message = "PostgreSQL does not group or order by a constant"
            refuse(analysis, key, "invalid-query", message, "name a column, without single quotes")
        use = analysis.uses.get(id(key))
        field = getattr(use.target, "field", None) if use and not use.members else None
        _need_equality(analysis, key, field.type if field else operand(analysis, key).type)
    if selected.output.is_open or analysis.has_undecided_names:
        return
    for key in order:
        _check_order_key(analysis, key, selected)
    if on:
        _check_distinct_on(analysis, on, order)
    elif isinstance(distinct, exp.Distinct):
        for projection in selected.projections:
            _need_equality(analysis, _cell(projection.field, node).node, projection.field.type)
        message = "with DISTINCT, ORDER BY takes only what is selected"
        _need_in(analysis, order, selected.projections, message)


def _check_result(analysis: Analysis, select: exp.Select) -> None:
    if not select.expressions:
        analysis.report(select, "invalid-query", "SELECT has no columns", severity=Severity.WARNING)
    is_routine = "$1" in analysis.context.variables
    for row in (item.unalias() for item in select.expressions if not is_routine):
        if isinstance(row, exp.Tuple):
            message = "brackets make one record of these values, which a table cannot hold"
            refuse(analysis, row, "invalid-query", message, "remove the brackets")


def _check_order_key(analysis: Analysis, key: exp.Expr, selected: AnalyzedSelect) -> None:
    if isinstance(key, exp.Column) and not key.table:
        named = [p for p in selected.projections if analysis.key(key.this) in p.field.keys]
        if len(named) > 1 and len({identity_of(analysis, projection) for projection in named}) > 1:
            message = f'two columns of the result are called "{key.name}"'
            refuse(analysis, key, "ambiguous-column", message)
    elif isinstance(selected.node, exp.SetOperation) and not key.unnest().is_int:
        if not isinstance(key.unnest(), exp.Column):
            operator = selected.node.key.upper()
            message = f"after {operator}, ORDER BY takes only columns of the result"
            hint = "put the whole in a subquery, and order that"
            refuse(analysis, key, "invalid-query", message, hint)


def _check_distinct_on(analysis: Analysis, on: list[exp.Expr], order: list[exp.Expr]) -> None:
    wanted, found = ({identity_of(analysis, key): key for key in keys} for keys in (on, order))
    for position, (key, node) in enumerate(found.items()):
        if key not in wanted and position < len(wanted):
            message = "ORDER BY must start with the values of DISTINCT ON"
            refuse(analysis, node, "invalid-query", message)
            return


def _need_in(analysis: Analysis, keys: list[exp.Expr], among: Iterable[Any], message: str) -> None:
    known = {identity_of(analysis, item) for item in among} if keys else set()
    for key in keys:
        if identity_of(analysis, key) not in known:
            refuse(analysis, key, "invalid-query", message)


def _need_equality(analysis: Analysis, node: exp.Expr, found: SqlType) -> None:
    if (name := overloads.name_of(found)) and name.removesuffix("[]") in _WITHOUT_EQUALITY:
        shown = found.sql(analysis.dialect)
        message = f"PostgreSQL cannot group, sort or tell apart values of {shown}"
        refuse(analysis, node, "type-mismatch", message, "cast it, to jsonb or to text")


def _cell(field: Field, query: exp.Expr) -> TypedNode:
    source = field.inputs[0] if len(field.inputs) == 1 else None
    written = source if isinstance(source, exp.Expr) and not field.member else query
    return TypedNode(written, field.type)


def _check_set_operation(analysis: Analysis, node: exp.SetOperation) -> None:
    """Unifies two operands at a time, so two NULLs are text by the time they meet a third."""
    arms = [node.this, node.expression]
    left, right = (analysis.outputs.get(id(arm)) for arm in arms)
    if not left or not right or left.is_open or right.is_open:
        return
    for position, fields in enumerate(zip(left.fields, right.fields, strict=False)):
        cells = [_arm_cell(analysis, *pair, position) for pair in zip(arms, fields, strict=True)]
        common = operands.unified_type(analysis, cells[1].node, cells)
        if common and _is_recursive(analysis, node):
            _check_growth(analysis, cells[0], cells[1], common)
        if node.args.get("distinct") or not isinstance(node, exp.Union):
            _need_equality(analysis, cells[1].node, cells[1].type)


def _is_recursive(analysis: Analysis, node: exp.SetOperation) -> bool:
    relations = (analysis.relations.get(id(table)) for table in node.expression.find_all(exp.Table))
    return isinstance(node.parent, exp.CTE) and any(r and r.cte is node.parent for r in relations)


def _check_growth(analysis: Analysis, first: TypedNode, later: TypedNode, common: str) -> None:
    name = "text" if given(first) == LITERAL else given(first)
    outgrows = first.type.size and isinstance(later.node, exp.DPipe | exp.Add | exp.Sub | exp.Mul)
    if name != common or outgrows:
        message = f"the recursion starts with {described(analysis, first)}, but goes on with "
        hint = f"cast the first to {overloads.sql_type(common).sql(analysis.dialect)}"
        refuse(analysis, later.node, "type-mismatch", message + described(analysis, later), hint)


def _check_grouping(analysis: Analysis, node: exp.Grouping) -> None:
    select = node.find_ancestor(exp.Select)
    group = select.args.get("group") if select else None
    if select is analysis.tree or group:
        parts = group.walk() if group else ()
        grouped = [p for p in parts if id(p) in analysis.uses or id(p) in analysis.types]
        _need_in(analysis, node.expressions, grouped, "GROUPING takes only what is in GROUP BY")


def _arm_cell(analysis: Analysis, arm: exp.Expr, field: Field, position: int) -> TypedNode:
    if not isinstance(arm.unnest(), exp.SetOperation):
        cell = _cell(field, arm)
        is_settled = given(cell) == LITERAL and arm.unnest().args.get("distinct")
        return TypedNode(exp.cast(cell.node, "text"), TEXT) if is_settled else cell
    inner = arm.unnest()
    parts = [analysis.outputs.get(id(part)) for part in (inner.this, inner.expression)]
    cells = [_cell(p.fields[position], arm) for p in parts if p and position < len(p.fields)]
    if len(cells) == 2 and all(given(cell) == LITERAL for cell in cells):
        return TypedNode(exp.cast(exp.Null(), "text"), TEXT)
    return TypedNode(exp.column(field.name), field.type)


def _check_window(analysis: Analysis, window: exp.Window) -> None:
    standard.check_window(analysis, window)
    for key in [*window.args.get("partition_by", ()), *_keys(window.args.get("order"))]:
        _need_equality(analysis, key, operand(analysis, key).type)
    keys, kind = standard.ordering(window), standard.frame_kind(window)
    if kind == "GROUPS" and not keys:
        refuse(analysis, window, "invalid-query", "a frame of GROUPS needs an ORDER BY")
    for offset in standard.offsets(window):
        if isinstance(getattr(analysis.uses.get(id(offset)), "target", None), VisibleColumn):
            refuse(analysis, offset, "invalid-query", "the offset of a frame cannot be a column")
        if kind != "RANGE":
            expect(analysis, offset, "int8", "the offset of a frame")
        elif keys:
            _check_range(analysis, operand(analysis, keys[0]), operand(analysis, offset))


def _check_range(analysis: Analysis, key: TypedNode, offset: TypedNode) -> None:
    ordered, step = given(key), given(offset)
    wanted = {"N": "N", "D": "T", "T": "T"}.get(overloads.category(ordered or ""))
    is_misfit = step != LITERAL and overloads.category(step or "") != wanted
    if ordered and step and (not wanted or is_misfit):
        message = f"a RANGE over {described(analysis, key)} cannot go by "
        refuse(analysis, offset.node, "type-mismatch", message + described(analysis, offset))
    elif wanted:
        operands.read_as(analysis, offset, "interval" if wanted == "T" else "numeric")
        if step == LITERAL and wanted == "T":
            analysis.coercions[id(offset.node)] = INTERVAL


def _check_join(analysis: Analysis, join: exp.Join) -> None:
    on = join.args["on"].unnest()
    expect(analysis, on, "bool", "a condition")
    # A WHERE may turn it into another kind of join, which takes any condition.
    is_filtered = analysis.tree.args.get("where") or analysis.tree.args.get("having")
    is_plain = join.parent is analysis.tree and not is_filtered
    is_last = is_plain and join is analysis.tree.args["joins"][-1]
    if join.side == "FULL" and is_last and on.find(exp.Column) and not on.find(exp.In, exp.Not):
        equalities = {identity_of(analysis, each) for each in on.find_all(exp.EQ)}
        is_either = isinstance(on, exp.Or) and len(equalities) > 1
        if not on.find(exp.EQ) or (is_either and not on.find(exp.And)):
            message = "PostgreSQL needs an equality, joined to the rest by AND, for a FULL JOIN"
            refuse(analysis, on, "invalid-query", message)


def _check_aggregate(analysis: Analysis, node: exp.Expr) -> None:
    inner = [n for n in node.iter_expressions() if isinstance(n, exp.Order | exp.Distinct)]
    order = next((n for n in inner if isinstance(n, exp.Order)), None)
    holders = [*inner, order and order.this]
    distinct = next((n for n in holders if isinstance(n, exp.Distinct)), None)
    within = node.parent.expression if isinstance(node.parent, exp.WithinGroup) else None
    holder = node.find_ancestor(exp.Select, exp.Table, exp.Lateral, exp.Unnest, exp.Filter)
    if holder and id(holder) in analysis.relations and holder.parent_select is analysis.tree:
        refuse(analysis, node, "invalid-query", "FROM cannot hold an aggregate")
    for key in [*_keys(order), *_keys(distinct), *_keys(within)]:
        _need_equality(analysis, key, operand(analysis, key).type)
    if distinct and order and not analysis.has_undecided_names:
        arguments = [*distinct.expressions, *(n for n in node.iter_expressions() if n is not order)]
        message = "with DISTINCT, an aggregate can be ordered only by its arguments"
        _need_in(analysis, _keys(order), arguments, message)


def _check_place_of_rows(analysis: Analysis, call: exp.Expr) -> None:
    node = call
    while node.parent and not isinstance(node, exp.Query) and id(node) not in analysis.relations:
        is_window = isinstance(node.parent, exp.Window) and node.arg_key == "this"
        node = node.parent
        holder = _TAKE_NO_ROWS.get(type(node))
        if id(node) in analysis.aggregates or is_window or isinstance(node, WRAPPERS):
            holder = "an aggregate or a window function"
        if holder:
            message = f"{holder} cannot hold {analysis.spelling(call)}, which gives several rows"
            refuse(analysis, call, "invalid-query", message, "move it to FROM, with LATERAL")
            return
