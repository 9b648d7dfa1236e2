"""The types of literals, operators, comparisons and conditional expressions."""

from sqlglot import exp

from napkin_core.sql.analyzer import dispatch
from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.calls import call_type
from napkin_core.sql.analyzer.coercion import Coercion, TypedNode, common_supertype, unify
from napkin_core.sql.analyzer.dispatch import TypeRule, expect_boolean, operand_of, record_type
from napkin_core.sql.analyzer.scopes import Output, Scope
from napkin_core.sql.dialect import Dialect, Family
from napkin_core.sql.types import sql_type
from napkin_core.sql.types.sql_type import BIGINT, BOOLEAN, DOUBLE, INTEGERS, NULL, TEXT, SqlType

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod)
_CHAINS = (*_ARITHMETIC, exp.DPipe, exp.And, exp.Or)
_TEMPORAL = (Family.DATE, Family.INSTANT)
_NO_ARITHMETIC = (Family.TEXT, Family.BOOLEAN, Family.BINARY, Family.UUID)


def _chain(analysis: Analysis, node: exp.Expr, scope: Scope) -> SqlType:
    """Walks down the left side in a loop, since a sum of a thousand terms is that deep."""
    spine = [node]
    while isinstance(spine[-1].this, _CHAINS):
        spine.append(spine[-1].this)
    left = operand_of(analysis, spine[-1].this, scope)
    for link in reversed(spine):
        right = operand_of(analysis, link.expression, scope)
        found = _link_type(analysis, link, left, right)
        left = TypedNode(link, record_type(analysis, link, found, scope))
    return left.type


def _link_type(analysis: Analysis, link: exp.Expr, left: TypedNode, right: TypedNode) -> SqlType:
    if isinstance(link, exp.Connector):
        expect_boolean(analysis, left)
        expect_boolean(analysis, right)
        return BOOLEAN
    if not isinstance(link, exp.DPipe):
        return _arithmetic_type(analysis, link, left, right) or call_type(analysis, link)
    for found in (left.type, right.type):
        if found.family in (Family.ARRAY, Family.BINARY) or found.kind in ("JSONB", "UNKNOWN"):
            return found if TEXT not in (left.type, right.type) or found.is_known else TEXT
    return TEXT


def _comparison(analysis: Analysis, node: exp.Expr, scope: Scope) -> SqlType:
    left, right = operand_of(analysis, node.this, scope), node.expression
    if isinstance(right, exp.Any | exp.All):
        _compare(analysis, left, [_member_of(analysis, right.this, scope)])
    else:
        _compare(analysis, left, [operand_of(analysis, right, scope)])
    return BOOLEAN


def _compare(analysis: Analysis, left: TypedNode, others: list[TypedNode]) -> None:
    reported = len(analysis.diagnostics)
    for other in others:
        if left.type != other.type or not left.type.is_known:
            unify(analysis, [left, other], Coercion.COMPARISON)
    del analysis.diagnostics[reported + 1 :]


def _member_of(analysis: Analysis, node: exp.Expr, scope: Scope) -> TypedNode:
    """One value out of the query or the array that IN, ANY or ALL looks through."""
    if isinstance(node.unnest(), exp.Query):
        return row_of(node, analysis.query(analysis, node, scope))
    array = node.expressions[0] if isinstance(node, exp.Unnest) else node
    found = dispatch.type_of(analysis, array, scope)
    while found.element.kind == "ARRAY" and analysis.dialect.multidimensional_arrays:
        found = found.element
    is_untyped = found.kind in ("NULL", "TEXT") or array.unnest().find(exp.Literal) is not None
    return TypedNode(array, NULL if is_untyped else found.element)


def row_of(node: exp.Expr, output: Output) -> TypedNode:
    """The value that a subquery gives: its only column, or else a struct of all."""
    if output.is_open:
        return TypedNode(node, sql_type.UNKNOWN)
    if output.is_struct or len(output.fields) != 1:
        return TypedNode(node, output.row_type)
    source = output.fields[0].inputs[0] if output.fields[0].inputs else None
    return TypedNode(source if isinstance(source, exp.Expr) else node, output.fields[0].type)


def _in(analysis: Analysis, node: exp.In, scope: Scope) -> SqlType:
    left = operand_of(analysis, node.this, scope)
    others = [operand_of(analysis, item, scope) for item in node.expressions]
    if collection := node.args.get("query") or node.args.get("unnest") or node.args.get("field"):
        others.append(_member_of(analysis, collection, scope))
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
            dispatch.analyze_condition(analysis, branch.this, scope)
        results.append(operand_of(analysis, branch.args["true"], scope))
    if otherwise := node.args.get("default" if is_case else "false"):
        results.append(operand_of(analysis, otherwise, scope))
    return unify(analysis, results, Coercion.CHOICE)


def _choice(analysis: Analysis, node: exp.Expr, scope: Scope) -> SqlType:
    operands = [operand_of(analysis, value, scope) for value in [node.this, *node.expressions]]
    return unify(analysis, operands, Coercion.CHOICE)


def _nullif(analysis: Analysis, node: exp.Nullif, scope: Scope) -> SqlType:
    left, right = (operand_of(analysis, value, scope) for value in (node.this, node.expression))
    _compare(analysis, left, [right])
    return common_supertype(left.type, right.type) if analysis.dialect.value_tables else left.type


def literal_type(node: exp.Literal, dialect: Dialect) -> SqlType:
    if node.is_string:
        return TEXT
    if not node.name.isdecimal():
        is_scientific = "e" in node.name.lower() and not dialect.exact_arithmetic
        return DOUBLE if is_scientific else SqlType(dialect.fraction_type)
    if len(node.name) > 19 or int(node.name) >= 2**63:
        return SqlType("DECIMAL")
    return sql_type.named_type("INT" if int(node.name) < 2**31 else "BIGINT", dialect)


def _arithmetic_type(
    analysis: Analysis, node: exp.Expr, left: TypedNode, right: TypedNode
) -> SqlType | None:
    """Gives None where no rule here applies."""
    if analysis.dialect.strict_arguments:
        _refuse_non_numbers(analysis, left, right)
    if isinstance(node, exp.Add | exp.Sub) and _may_be_a_date(left) and right.type.kind in INTEGERS:
        return NULL
    if analysis.dialect.dynamic_types:
        left, right = _as_sqlite_number(left), _as_sqlite_number(right)
    one, two = _type_beside(left, right), _type_beside(right, left)
    found: SqlType | None
    if one.family is two.family is Family.NUMBER:
        found = _number_type(node, one, two, analysis.dialect)
    elif isinstance(node, exp.Add | exp.Sub):
        found = _temporal_type(node, one, two, analysis.dialect)
    else:
        found = (
            sql_type.INTERVAL
            if {one.family, two.family} == {Family.INTERVAL, Family.NUMBER}
            else None
        )
    if found is None or analysis.dialect.exact_arithmetic:
        return found
    return found if found == one == two and found.kind != "DECIMAL" else found.roughly()


def _as_sqlite_number(operand: TypedNode) -> TypedNode:
    """A fraction is a float even beside a NUMERIC, and text is read as a number."""
    if operand.type == DOUBLE:
        return operand._replace(node=exp.Paren(this=exp.Null()))
    kinds = {"BOOLEAN": BIGINT, "TEXT": BIGINT.roughly()}
    return operand._replace(type=kinds.get(operand.type.kind, operand.type))


def _may_be_a_date(operand: TypedNode) -> bool:
    """A parameter with no declared type may be one, and the literal NULL may not."""
    return operand.type == NULL and not isinstance(operand.node, exp.Null)


def _type_beside(operand: TypedNode, other: TypedNode) -> SqlType:
    """NULL and literals take the type of the number that they stand beside."""
    if other.type.family is not Family.NUMBER:
        return operand.type
    is_untyped = operand.type.kind == "NULL" or operand.node.is_string
    is_fraction = operand.node.is_number and "DECIMAL" in other.type.kind
    return other.type if is_untyped or is_fraction else operand.type


def _number_type(node: exp.Expr, left: SqlType, right: SqlType, dialect: Dialect) -> SqlType:
    common = common_supertype(left, right)._replace(size=())
    if dialect.is_duckdb and common.kind == "FLOAT":
        return common
    if dialect.is_duckdb and isinstance(node, exp.Div):
        return DOUBLE
    if isinstance(node, exp.Div) and common.kind in INTEGERS and not dialect.integer_division:
        return DOUBLE
    return DOUBLE if common.kind == "FLOAT" and left.kind != right.kind else common


def _temporal_type(
    node: exp.Expr, left: SqlType, right: SqlType, dialect: Dialect
) -> SqlType | None:
    if isinstance(node, exp.Add) and right.family in (*_TEMPORAL, Family.TIME):
        left, right = (left, right) if left.family in _TEMPORAL else (right, left)
    if left.kind == "DATE" and right.kind in INTEGERS:
        return left
    if right.family is Family.INTERVAL and left.family in (*_TEMPORAL, Family.TIME, right.family):
        return SqlType("TIMESTAMP") if left.kind == "DATE" else left
    if isinstance(node, exp.Sub) and left.family in _TEMPORAL and right.family in _TEMPORAL:
        if left.kind == right.kind == "DATE" and not dialect.value_tables:
            return SqlType("INT") if dialect.exact_arithmetic else BIGINT
        return sql_type.INTERVAL
    return (
        sql_type.INTERVAL
        if isinstance(node, exp.Sub) and left.kind == right.kind == "TIME"
        else None
    )


def _refuse_non_numbers(analysis: Analysis, *operands: TypedNode) -> None:
    if any(operand.type.family in (Family.JSON, Family.OTHER) for operand in operands):
        return
    for node, found in operands:
        is_adaptable = node.is_string and Family.NUMBER in analysis.dialect.text_literals_become
        if found.family in _NO_ARITHMETIC and not is_adaptable and not found.approximate:
            message = f"{analysis.describe(node, found)}, which allows no arithmetic"
            other_way = ", or join text with ||" if found.kind == "TEXT" else ""
            analysis.report(node, "type-mismatch", message, f"cast it to a number{other_way}")


OPERATOR_RULES: dict[type[exp.Expr], TypeRule] = {
    exp.In: _in,
    exp.Between: _between,
    exp.Nullif: _nullif,
    **dict.fromkeys(_CHAINS, _chain),
    **dict.fromkeys(_COMPARISONS, _comparison),
    **dict.fromkeys([exp.Case, exp.If], _case),
    **dict.fromkeys([exp.Coalesce, exp.Greatest, exp.Least], _choice),
}
