"""The types of operators, comparisons and choices, where several values meet."""

from sqlglot import exp

from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.calls import call_type
from napkin_core.sql.analyzer.coercion import Coercion, TypedNode, common_supertype, unify
from napkin_core.sql.analyzer.dispatch import (
    Rule,
    condition,
    expect_boolean,
    operand_of,
    settled,
    type_of,
)
from napkin_core.sql.analyzer.operators import arithmetic_type
from napkin_core.sql.analyzer.scopes import Output, Scope
from napkin_core.sql.dialect import Family
from napkin_core.sql.types.sql_type import BOOLEAN, NULL, TEXT, UNKNOWN, SqlType

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod)
_CHAINS = (*_ARITHMETIC, exp.DPipe, exp.And, exp.Or)


def _chain(analysis: Analysis, node: exp.Expr, scope: Scope) -> SqlType:
    """Walks down the left side in a loop, since a sum of a thousand terms is that deep."""
    spine = [node]
    while isinstance(spine[-1].this, _CHAINS):
        spine.append(spine[-1].this)
    left = operand_of(analysis, spine[-1].this, scope)
    for link in reversed(spine):
        right = operand_of(analysis, link.expression, scope)
        left = TypedNode(
            link, settled(analysis, link, _link_type(analysis, link, left, right), scope)
        )
    return left.type


def _link_type(analysis: Analysis, link: exp.Expr, left: TypedNode, right: TypedNode) -> SqlType:
    if isinstance(link, exp.Connector):
        expect_boolean(analysis, left)
        expect_boolean(analysis, right)
        return BOOLEAN
    if not isinstance(link, exp.DPipe):
        return arithmetic_type(analysis, link, left, right) or call_type(analysis, link)
    for found in (left.type, right.type):
        if found.family in (Family.ARRAY, Family.BINARY) or found.kind in ("JSONB", "UNKNOWN"):
            return found if TEXT not in (left.type, right.type) or found.is_known else TEXT
    return TEXT


def _comparison(analysis: Analysis, node: exp.Expr, scope: Scope) -> SqlType:
    left, right = operand_of(analysis, node.this, scope), node.expression
    if isinstance(right, exp.Any | exp.All):
        _compare(analysis, left, [_members(analysis, right.this, scope)])
    else:
        _compare(analysis, left, [operand_of(analysis, right, scope)])
    return BOOLEAN


def _compare(analysis: Analysis, left: TypedNode, others: list[TypedNode]) -> None:
    said = len(analysis.diagnostics)
    for other in others:
        if left.type != other.type or not left.type.is_known:
            unify(analysis, [left, other], Coercion.COMPARISON)
    del analysis.diagnostics[said + 1 :]


def _members(analysis: Analysis, node: exp.Expr, scope: Scope) -> TypedNode:
    """One value out of the query or the array that IN, ANY or ALL looks through."""
    if isinstance(node.unnest(), exp.Query):
        return row_of(node, analysis.query(analysis, node, scope))
    array = node.expressions[0] if isinstance(node, exp.Unnest) else node
    found = type_of(analysis, array, scope)
    while found.element.kind == "ARRAY" and analysis.dialect.name == "postgres":
        found = found.element
    is_loose = found.kind in ("NULL", "TEXT") or array.unnest().find(exp.Literal) is not None
    return TypedNode(array, NULL if is_loose else found.element)


def row_of(node: exp.Expr, output: Output) -> TypedNode:
    if output.is_open:
        return TypedNode(node, UNKNOWN)
    if output.is_struct or len(output.fields) != 1:
        return TypedNode(node, output.row_type)
    source = output.fields[0].inputs[0] if output.fields[0].inputs else None
    return TypedNode(source if isinstance(source, exp.Expr) else node, output.fields[0].type)


def _in(analysis: Analysis, node: exp.In, scope: Scope) -> SqlType:
    left = operand_of(analysis, node.this, scope)
    others = [operand_of(analysis, item, scope) for item in node.expressions]
    if collection := node.args.get("query") or node.args.get("unnest") or node.args.get("field"):
        others.append(_members(analysis, collection, scope))
        rows = analysis.outputs.get(id(collection))
        if rows and len(rows.fields) > 1 and left.type.family not in (Family.STRUCT, Family.OTHER):
            message = f"the subquery has {len(rows.fields)} columns, and IN takes one"
            analysis.report(collection, "column-count", message)
            return BOOLEAN
    _compare(analysis, left, others)
    return BOOLEAN


def _between(analysis: Analysis, node: exp.Between, scope: Scope) -> SqlType:
    left, *bounds = (operand_of(analysis, node.args[key], scope) for key in ("this", "low", "high"))
    _compare(analysis, left, bounds)
    return BOOLEAN


def _case(analysis: Analysis, node: exp.Case | exp.If, scope: Scope) -> SqlType:
    is_case = isinstance(node, exp.Case)
    subject = operand_of(analysis, node.this, scope) if is_case and node.this else None
    results = []
    for branch in node.args["ifs"] if is_case else [node]:
        if subject:
            _compare(analysis, subject, [operand_of(analysis, branch.this, scope)])
        else:
            condition(analysis, branch.this, scope)
        results.append(operand_of(analysis, branch.args["true"], scope))
    if otherwise := node.args.get("default" if is_case else "false"):
        results.append(operand_of(analysis, otherwise, scope))
    return unify(analysis, results, Coercion.CHOICE)


def _choice(analysis: Analysis, node: exp.Expr, scope: Scope) -> SqlType:
    return unify(
        analysis,
        [operand_of(analysis, n, scope) for n in [node.this, *node.expressions]],
        Coercion.CHOICE,
    )


def _nullif(analysis: Analysis, node: exp.Nullif, scope: Scope) -> SqlType:
    left, right = (
        operand_of(analysis, node.this, scope),
        operand_of(analysis, node.expression, scope),
    )
    _compare(analysis, left, [right])
    return common_supertype(left.type, right.type) if analysis.dialect.value_tables else left.type


COMPARISON_RULES: dict[type[exp.Expr], Rule] = {
    exp.In: _in,
    exp.Between: _between,
    exp.Nullif: _nullif,
    **dict.fromkeys(_CHAINS, _chain),
    **dict.fromkeys(_COMPARISONS, _comparison),
    **dict.fromkeys([exp.Case, exp.If], _case),
    **dict.fromkeys([exp.Coalesce, exp.Greatest, exp.Least], _choice),
}
