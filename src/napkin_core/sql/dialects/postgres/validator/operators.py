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


def apply(a: Analysis, node: exp.Expr, sign: str, *values: TypedNode) -> str | None:
    if len(values) == 2 and (pairs := _paired_cells(a, *values)) is not None:
        for pair in pairs:
            apply(a, node, sign, *pair)
        return "bool"
    types = tuple(map(given, values))
    fits = best_fits("operator", sign, types)
    if len(fits) == 1 or (fits and None in types):
        return settled(a, node, values, fits)
    if any(
        found is None and value.type != NULL for found, value in zip(types, values, strict=True)
    ):
        return None
    *left, right = (described(a, value) for value in values)
    shown = " ".join([*left, _SPELLED.get(sign, sign), right])
    complaint = "cannot tell which operator is meant by" if fits else "has no operator for"
    refuse(a, node, "type-mismatch", f"PostgreSQL {complaint} {shown}", "cast one of them")
    return None


def _paired_cells(a: Analysis, *rows: TypedNode) -> list[tuple[TypedNode, TypedNode]] | None:
    """Two rows that are written out are compared cell by cell."""
    if not all(_is_written_row(row.node) for row in rows):
        return None
    left, right = ([operand(a, cell) for cell in row.node.expressions] for row in rows)
    if len(left) != len(right):
        message = f"this row has {len(right)} values, and the other {len(left)}"
        refuse(a, rows[1].node, "column-count", message)
    return list(zip(left, right, strict=False))


def _is_written_row(node: exp.Expr) -> bool:
    is_call = isinstance(node, exp.Anonymous) and node.name.lower() == "row"
    return (is_call or isinstance(node, exp.Tuple)) and not any(e.is_star for e in node.expressions)


def _infix(a: Analysis, node: exp.Expr, found: SqlType) -> SqlType:
    left, right, sign = operand(a, node.this), node.expression, _INFIX[type(node)]
    if isinstance(node, exp.NullSafeEQ) and _is_a_distance(a, node):
        apply(a, node, "<=>", left, operand(a, right))
        return DOUBLE
    if isinstance(node, _COMPARISONS) and any(
        isinstance(n, _COMPARISONS) for n in (node.this, right)
    ):
        refuse(a, node, "syntax-error", "comparisons cannot be chained", "join them with AND")
    if isinstance(right, exp.Any | exp.All):
        _compare_with_members(a, node, sign, left, right.this)
        return BOOLEAN
    if isinstance(node, exp.NullSafeEQ | exp.NullSafeNEQ) and exp.Null() in (left.node, right):
        return BOOLEAN
    if isinstance(right, exp.JSONPath):
        key = right.expressions[-1].this
        other = TypedNode(
            exp.Literal(this=str(key), is_string=isinstance(key, str)), SqlType("INT")
        )
    else:
        other = operand(a, right)
    result = apply(a, node, sign, left, other)
    is_nested = any(inner.kind == "STRUCT" for inner in found.walk())
    return found if result is None or is_nested else sql_type(result)


def _is_a_distance(a: Analysis, node: exp.Expr) -> bool:
    """sqlglot reads `<=>` as MySQL does."""
    left, right = span(node.this), span(node.expression)
    return bool(left and right and "<=>" in a.text.value[left[1] : right[0]])


def _compare_with_members(
    a: Analysis, node: exp.Expr, sign: str, left: TypedNode, members: exp.Expr
) -> None:
    if output := a.outputs.get(id(members)):
        cells = [operand(a, cell) for cell in left.node.expressions if _is_written_row(left.node)]
        for cell, field in zip(cells or [left], output.fields, strict=False):
            if not output.is_open and len(output.fields) == len(cells or [left]):
                apply(a, node, sign, cell, column_of(field))
        return
    array = operand(a, members)
    name = given(array)
    if name == LITERAL:
        apply(a, node, sign, left, TypedNode(exp.Null(), NULL))
        read_as(a, array, f"{given(left)}".removesuffix("[]") + "[]")
    elif name and not name.endswith(("[]", "int2vector", "oidvector")):
        refuse(a, members, "type-mismatch", f"{described(a, array)} is no array")
    elif name and name.endswith("[]"):
        apply(a, node, sign, left, TypedNode(members, sql_type(name[:-2])))


def column_of(field: Field) -> TypedNode:
    return TypedNode(exp.column(field.name), field.type)


def _prefix(a: Analysis, node: exp.Expr, found: SqlType) -> SqlType:
    if node.is_number:
        return SqlType("INT") if node.this.name == str(2**31) else found
    result = apply(a, node, _PREFIX[type(node)], operand(a, node.this))
    return found if result is None else sql_type(result)


def _matches(a: Analysis, node: exp.MatchAgainst, found: SqlType) -> SqlType:
    apply(a, node, "@@", operand(a, node.expressions[0]), operand(a, node.this))
    return BOOLEAN


def _in(a: Analysis, node: exp.In, found: SqlType) -> SqlType:
    left, items = operand(a, node.this), [operand(a, item) for item in node.expressions]
    if query := node.args.get("query"):
        _compare_with_members(a, node, "=", left, query)
    # Several constants are first brought to one type, if they have one.
    is_mixed = len({given(value) for value in [left, *items]} - {LITERAL}) > 1
    for item in items:
        if not (is_mixed and given(item) == LITERAL):
            apply(a, node, "=", left, item)
    return BOOLEAN


def _between(a: Analysis, node: exp.Between, found: SqlType) -> SqlType:
    for sign, key in ((">=", "low"), ("<=", "high")):
        apply(a, node, sign, operand(a, node.this), operand(a, node.args[key]))
    return BOOLEAN


def _overlaps(a: Analysis, node: exp.Overlaps, found: SqlType) -> SqlType:
    ends = [operand(a, end) for row in node.iter_expressions() for end in row.expressions]
    fits = best_fits("function", "overlaps", tuple(map(given, ends)))
    if fits:
        settled(a, node, ends, fits)
    else:
        refuse(a, node, "type-mismatch", "OVERLAPS takes two periods, each as (start, end)")
    return BOOLEAN


def _is(a: Analysis, node: exp.Is, found: SqlType) -> SqlType:
    if isinstance(node.expression, exp.Boolean):
        expect(a, node.this, "bool", "what IS TRUE or IS FALSE tests")
    a.verified.add(id(node))
    return BOOLEAN


def expect(a: Analysis, node: exp.Expr, name: str, subject: str) -> None:
    value = operand(a, node)
    read_as(a, value, name)
    if (found := given(value)) and cast_context(found, name) not in ("i", "a"):
        wanted = "boolean" if name == "bool" else "a number"
        refuse(a, node, "type-mismatch", f"{subject} must be {wanted}, not {described(a, value)}")


OPERATORS: dict[type[exp.Expr], Rule] = {
    **dict.fromkeys(_INFIX, _infix),
    **dict.fromkeys(_PREFIX, _prefix),
    **{exp.In: _in, exp.Between: _between, exp.Is: _is, exp.MatchAgainst: _matches},
    exp.Overlaps: _overlaps,
}
