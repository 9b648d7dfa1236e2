"""Gives each operator the type that PostgreSQL's catalogue has for it."""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.coercion import TypedNode
from napkin_core.sql.analyzer.scopes import Field
from napkin_core.sql.dialects.postgres.validator.catalogue import (
    LITERAL,
    best_fits,
    cast_context,
    sql_type,
)
from napkin_core.sql.dialects.postgres.validator.operands import (
    described,
    given,
    operand,
    read_as,
    refuse,
    settled,
)
from napkin_core.sql.parser.parsing import span
from napkin_core.sql.types.sql_type import BOOLEAN, DOUBLE, NULL, SqlType

Rule = Callable[[Analysis, Any, SqlType], SqlType]

_INFIX: dict[type[exp.Expr], str] = {
    **{exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%", exp.Pow: "^"},
    **{exp.EQ: "=", exp.NEQ: "<>", exp.GT: ">", exp.GTE: ">=", exp.LT: "<", exp.LTE: "<="},
    **{exp.NullSafeEQ: "=", exp.NullSafeNEQ: "=", exp.DPipe: "||", exp.StartsWith: "^@"},
    **{exp.Like: "~~", exp.ILike: "~~*", exp.RegexpLike: "~", exp.RegexpILike: "~*"},
    **{exp.SimilarTo: "~", exp.BitwiseAnd: "&", exp.BitwiseOr: "|", exp.BitwiseXor: "#"},
    **{exp.BitwiseLeftShift: "<<", exp.BitwiseRightShift: ">>", exp.Distance: "<->"},
    **{exp.JSONExtract: "->", exp.JSONExtractScalar: "->>", exp.JSONBExtract: "#>"},
    **{exp.JSONBExtractScalar: "#>>", exp.JSONBDeleteAtPath: "#-", exp.JSONBPathExists: "@?"},
    **{exp.JSONBContainsTopKey: "?", exp.JSONBContainsAnyTopKeys: "?|"},
    **{exp.JSONBContainsAllTopKeys: "?&", exp.ArrayContainsAll: "@>", exp.ArrayContainedBy: "<@"},
    **{exp.ArrayOverlaps: "&&", exp.Adjacent: "-|-", exp.ExtendsLeft: "&<", exp.ExtendsRight: "&>"},
}
_PREFIX: dict[type[exp.Expr], str] = {
    **{exp.Neg: "-", exp.BitwiseNot: "~", exp.Abs: "@", exp.Sqrt: "|/", exp.Cbrt: "||/"}
}
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE)
_SPELLED = {"~~": "LIKE", "~~*": "ILIKE"}


def apply(analysis: Analysis, node: exp.Expr, sign: str, *values: TypedNode) -> str | None:
    if len(values) == 2 and (pairs := _paired_cells(analysis, *values)) is not None:
        for pair in pairs:
            apply(analysis, node, sign, *pair)
        return "bool"
    types = tuple(map(given, values))
    fits = best_fits(analysis.dialect.function_catalog, sign, types)
    if len(fits) == 1 or (fits and None in types):
        return settled(analysis, node, values, fits)
    if any(
        found is None and value.type != NULL for found, value in zip(types, values, strict=True)
    ):
        return None
    *left, right = (described(analysis, value) for value in values)
    shown = " ".join([*left, _SPELLED.get(sign, sign), right])
    complaint = "cannot tell which operator is meant by" if fits else "has no operator for"
    refuse(analysis, node, "type-mismatch", f"PostgreSQL {complaint} {shown}", "cast one of them")
    return None


def _paired_cells(analysis: Analysis, *rows: TypedNode) -> list[tuple[TypedNode, TypedNode]] | None:
    """Two rows that are written out are compared cell by cell."""
    if not all(_is_written_row(row.node) for row in rows):
        return None
    left, right = ([operand(analysis, cell) for cell in row.node.expressions] for row in rows)
    if len(left) != len(right):
        message = f"this row has {len(right)} values, and the other {len(left)}"
        refuse(analysis, rows[1].node, "column-count", message)
    return list(zip(left, right, strict=False))


def _is_written_row(node: exp.Expr) -> bool:
    is_call = isinstance(node, exp.Anonymous) and node.name.lower() == "row"
    return (is_call or isinstance(node, exp.Tuple)) and not any(e.is_star for e in node.expressions)


def _infix(analysis: Analysis, node: exp.Expr, found: SqlType) -> SqlType:
    left, right, sign = operand(analysis, node.this), node.expression, _INFIX[type(node)]
    if isinstance(node, exp.NullSafeEQ) and _is_a_distance(analysis, node):
        apply(analysis, node, "<=>", left, operand(analysis, right))
        return DOUBLE
    if isinstance(node, _COMPARISONS) and any(
        isinstance(n, _COMPARISONS) for n in (node.this, right)
    ):
        refuse(
            analysis, node, "syntax-error", "comparisons cannot be chained", "join them with AND"
        )
    if isinstance(right, exp.Any | exp.All):
        _compare_with_members(analysis, node, sign, left, right.this)
        return BOOLEAN
    if isinstance(node, exp.NullSafeEQ | exp.NullSafeNEQ) and exp.Null() in (left.node, right):
        return BOOLEAN
    if isinstance(right, exp.JSONPath):
        key = right.expressions[-1].this
        other = TypedNode(
            exp.Literal(this=str(key), is_string=isinstance(key, str)), SqlType("INT")
        )
    else:
        other = operand(analysis, right)
    result = apply(analysis, node, sign, left, other)
    is_nested = any(inner.kind == "STRUCT" for inner in found.walk())
    return found if result is None or is_nested else sql_type(result)


def _is_a_distance(analysis: Analysis, node: exp.Expr) -> bool:
    """sqlglot reads `<=>` as MySQL does."""
    left, right = span(node.this), span(node.expression)
    return bool(left and right and "<=>" in analysis.text.value[left[1] : right[0]])


def _compare_with_members(
    analysis: Analysis, node: exp.Expr, sign: str, left: TypedNode, members: exp.Expr
) -> None:
    if output := analysis.outputs.get(id(members)):
        cells = [
            operand(analysis, cell) for cell in left.node.expressions if _is_written_row(left.node)
        ]
        for cell, field in zip(cells or [left], output.fields, strict=False):
            if not output.is_open and len(output.fields) == len(cells or [left]):
                apply(analysis, node, sign, cell, column_of(field))
        return
    array = operand(analysis, members)
    name = given(array)
    if name == LITERAL:
        apply(analysis, node, sign, left, TypedNode(exp.Null(), NULL))
        read_as(analysis, array, f"{given(left)}".removesuffix("[]") + "[]")
    elif name and not name.endswith(("[]", "int2vector", "oidvector")):
        refuse(analysis, members, "type-mismatch", f"{described(analysis, array)} is no array")
    elif name and name.endswith("[]"):
        apply(analysis, node, sign, left, TypedNode(members, sql_type(name[:-2])))


def column_of(field: Field) -> TypedNode:
    return TypedNode(exp.column(field.name), field.type)


def _prefix(analysis: Analysis, node: exp.Expr, found: SqlType) -> SqlType:
    if node.is_number:
        return SqlType("INT") if node.this.name == str(2**31) else found
    result = apply(analysis, node, _PREFIX[type(node)], operand(analysis, node.this))
    return found if result is None else sql_type(result)


def _matches(analysis: Analysis, node: exp.MatchAgainst, found: SqlType) -> SqlType:
    apply(
        analysis, node, "@@", operand(analysis, node.expressions[0]), operand(analysis, node.this)
    )
    return BOOLEAN


def _in(analysis: Analysis, node: exp.In, found: SqlType) -> SqlType:
    left, items = (
        operand(analysis, node.this),
        [operand(analysis, item) for item in node.expressions],
    )
    if query := node.args.get("query"):
        _compare_with_members(analysis, node, "=", left, query)
    # Several constants are first brought to one type, if they have one.
    is_mixed = len({given(value) for value in [left, *items]} - {LITERAL}) > 1
    for item in items:
        if not (is_mixed and given(item) == LITERAL):
            apply(analysis, node, "=", left, item)
    return BOOLEAN


def _between(analysis: Analysis, node: exp.Between, found: SqlType) -> SqlType:
    for sign, key in ((">=", "low"), ("<=", "high")):
        apply(analysis, node, sign, operand(analysis, node.this), operand(analysis, node.args[key]))
    return BOOLEAN


def _overlaps(analysis: Analysis, node: exp.Overlaps, found: SqlType) -> SqlType:
    ends = [operand(analysis, end) for row in node.iter_expressions() for end in row.expressions]
    fits = best_fits(analysis.dialect.function_catalog, "overlaps", tuple(map(given, ends)))
    if fits:
        settled(analysis, node, ends, fits)
    else:
        refuse(analysis, node, "type-mismatch", "OVERLAPS takes two periods, each as (start, end)")
    return BOOLEAN


def _is(analysis: Analysis, node: exp.Is, found: SqlType) -> SqlType:
    if isinstance(node.expression, exp.Boolean):
        expect(analysis, node.this, "bool", "what IS TRUE or IS FALSE tests")
    analysis.verified.add(id(node))
    return BOOLEAN


def expect(analysis: Analysis, node: exp.Expr, name: str, subject: str) -> None:
    value = operand(analysis, node)
    read_as(analysis, value, name)
    if (found := given(value)) and cast_context(found, name) not in ("implicit", "assignment"):
        wanted = "boolean" if name == "bool" else "a number"
        refuse(
            analysis,
            node,
            "type-mismatch",
            f"{subject} must be {wanted}, not {described(analysis, value)}",
        )


OPERATORS: dict[type[exp.Expr], Rule] = {
    **dict.fromkeys(_INFIX, _infix),
    **dict.fromkeys(_PREFIX, _prefix),
    **{exp.In: _in, exp.Between: _between, exp.Is: _is, exp.MatchAgainst: _matches},
    exp.Overlaps: _overlaps,
}
