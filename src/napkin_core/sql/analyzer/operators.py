"""The types of literals and of arithmetic."""

from sqlglot import exp

from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.coercion import TypedNode, common_supertype
from napkin_core.sql.dialect import Dialect, Family
from napkin_core.sql.types.sql_type import (
    BIGINT,
    DOUBLE,
    INTEGERS,
    INTERVAL,
    NULL,
    TEXT,
    SqlType,
    named_type,
)

_MOMENTS = (Family.DATE, Family.INSTANT)
_NO_ARITHMETIC = (Family.TEXT, Family.BOOLEAN, Family.BINARY, Family.UUID)


def literal_type(node: exp.Literal, dialect: Dialect) -> SqlType:
    if node.is_string:
        return TEXT
    if not node.name.isdecimal():
        is_scientific = "e" in node.name.lower() and not dialect.exact_arithmetic
        return DOUBLE if is_scientific else SqlType(dialect.fraction_type)
    if len(node.name) > 19 or int(node.name) >= 2**63:
        return SqlType("DECIMAL")
    return named_type("INT" if int(node.name) < 2**31 else "BIGINT", dialect)


def arithmetic_type(
    analysis: Analysis, node: exp.Expr, left: TypedNode, right: TypedNode
) -> SqlType | None:
    """None where no rule here applies."""
    if analysis.dialect.strict_arguments:
        _refuse_non_numbers(analysis, left, right)
    if isinstance(node, exp.Add | exp.Sub) and _may_be_a_date(left) and right.type.kind in INTEGERS:
        return NULL
    if analysis.dialect.name == "sqlite":
        left, right = _as_sqlite_number(left), _as_sqlite_number(right)
    one, two = _adopting(left, right), _adopting(right, left)
    found: SqlType | None
    if one.family is two.family is Family.NUMBER:
        found = _number_type(node, one, two, analysis.dialect)
    elif isinstance(node, exp.Add | exp.Sub):
        found = _moment_type(node, one, two, analysis.dialect)
    else:
        found = INTERVAL if {one.family, two.family} == {Family.INTERVAL, Family.NUMBER} else None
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
    """A parameter with no declared type, which is not the literal NULL."""
    return operand.type == NULL and not isinstance(operand.node, exp.Null)


def _adopting(operand: TypedNode, other: TypedNode) -> SqlType:
    """NULL and literals take the type of the number that they stand beside."""
    if other.type.family is not Family.NUMBER:
        return operand.type
    is_loose = operand.type.kind == "NULL" or operand.node.is_string
    is_fraction = operand.node.is_number and "DECIMAL" in other.type.kind
    return other.type if is_loose or is_fraction else operand.type


def _number_type(node: exp.Expr, left: SqlType, right: SqlType, dialect: Dialect) -> SqlType:
    common = common_supertype(left, right)._replace(size=())
    if dialect.is_duckdb and common.kind == "FLOAT":
        return common
    if dialect.is_duckdb and isinstance(node, exp.Div):
        return DOUBLE
    if isinstance(node, exp.Div) and common.kind in INTEGERS and not dialect.integer_division:
        return DOUBLE
    return DOUBLE if common.kind == "FLOAT" and left.kind != right.kind else common


def _moment_type(node: exp.Expr, left: SqlType, right: SqlType, dialect: Dialect) -> SqlType | None:
    if isinstance(node, exp.Add) and right.family in (*_MOMENTS, Family.TIME):
        left, right = (left, right) if left.family in _MOMENTS else (right, left)
    if left.kind == "DATE" and right.kind in INTEGERS:
        return left
    if right.family is Family.INTERVAL and left.family in (*_MOMENTS, Family.TIME, right.family):
        return SqlType("TIMESTAMP") if left.kind == "DATE" else left
    if isinstance(node, exp.Sub) and left.family in _MOMENTS and right.family in _MOMENTS:
        if left.kind == right.kind == "DATE" and not dialect.value_tables:
            return SqlType("INT") if dialect.exact_arithmetic else BIGINT
        return INTERVAL
    return INTERVAL if isinstance(node, exp.Sub) and left.kind == right.kind == "TIME" else None


def _refuse_non_numbers(analysis: Analysis, *operands: TypedNode) -> None:
    if any(operand.type.family in (Family.JSON, Family.OTHER) for operand in operands):
        return
    for node, found in operands:
        is_adaptable = node.is_string and Family.NUMBER in analysis.dialect.text_literals_become
        if found.family in _NO_ARITHMETIC and not is_adaptable and not found.approximate:
            type_name = found.sql(analysis.dialect)
            message = f"{analysis.spelling(node)} is {type_name}, which allows no arithmetic"
            hint = "cast it to a number" + (", or join text with ||" * (found.kind == "TEXT"))
            analysis.report(node, "type-mismatch", message, hint)
