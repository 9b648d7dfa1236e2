"""Operators, casts and choices, where the engine converts text and documents by itself."""

from functools import reduce

from sqlglot import exp

from napkin_core.columns.types import INTEGERS, NULL, UNKNOWN, SqlType
from napkin_core.dialects.model import Family
from napkin_core.sql.resolve.analysis import Analysis
from napkin_core.sql.resolve.meetings import (
    Coercion,
    TypedNode,
    common_supertype,
    is_text_literal,
    unify,
)

DOCUMENTS = ("VARIANT", "SUPER")
MOMENTS = (Family.DATE, Family.INSTANT)
COLLECTIONS = (Family.ARRAY, Family.STRUCT, Family.MAP)
ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.IntDiv)
_WHOLE_DAYS = ("DAY", "WEEK", "MONTH", "QUARTER", "YEAR")


def operand(a: Analysis, node: exp.Expr | None) -> TypedNode:
    return TypedNode(node, a.types.get(id(node), UNKNOWN)) if node else TypedNode(exp.Null(), NULL)


def refuse(a: Analysis, subject: str, given: TypedNode, hint: str | None = None) -> SqlType:
    value = f"{a.spelling(given.node)}, which is {given.type.shallow.sql(a.dialect)}"
    a.report(given.node, "type-mismatch", f"{subject} cannot take {value}", hint)
    return UNKNOWN


def is_loose(found: SqlType) -> bool:
    """It takes its meaning from where it stands."""
    return found.family is Family.TEXT or found.kind in (*DOCUMENTS, "NULL")


def arithmetic_misfit(node: exp.Expr, left: TypedNode, right: TypedNode) -> TypedNode | None:
    """What no engine here computes."""
    for side in (left, right):
        if side.type.family in COLLECTIONS or side.type.kind == "OBJECT":
            return side
        if side.type.family in MOMENTS and not isinstance(node, exp.Add | exp.Sub):
            return side
    one, two = left.type.family, right.type.family
    if isinstance(node, exp.Add) and one in MOMENTS and two in MOMENTS:
        return right
    return right if isinstance(node, exp.Sub) and one is Family.NUMBER and two in MOMENTS else None


def moved_by_days(left: TypedNode, right: TypedNode) -> bool:
    """A date, and an interval with no hours in it."""
    date, step = (left, right) if left.type.kind == "DATE" else (right, left)
    unit = step.node.unnest().args.get("unit") if step.type.kind == "INTERVAL" else None
    return date.type.kind == "DATE" and bool(unit and unit.name.upper().rstrip("S") in _WHOLE_DAYS)


def loose_arithmetic(left: SqlType, right: SqlType, fraction: SqlType) -> SqlType:
    """Where the resolver has no rule, since one side is text, a document or a parameter."""
    firm = [side for side in (left, right) if not is_loose(side)]
    if not all(side.is_known for side in firm):
        return UNKNOWN
    if all(side.family is Family.NUMBER for side in firm):
        return NULL if left == right == NULL else fraction.roughly()
    if len(firm) == 1 and firm[0].family is Family.INTERVAL:
        return NULL if NULL in (left, right) else SqlType("TIMESTAMP").roughly()
    moments = [side for side in firm if side.family in MOMENTS]
    return moments[0].roughly() if len(moments) == 1 and len(firm) == 2 else NULL


def conditions(node: exp.Expr) -> list[exp.Expr]:
    if isinstance(node, exp.Case):
        return [] if node.this else [branch.this for branch in node.args["ifs"]]
    if isinstance(node, exp.Connector):
        return [node.this, node.expression]
    if isinstance(node, exp.Filter):
        return [node.expression.this]
    return [node.this] if isinstance(node, exp.If | exp.Not) else []


def branches(node: exp.Expr) -> list[exp.Expr]:
    """The values that a choice may give."""
    if isinstance(node, exp.Case):
        found = [*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default")]
    elif isinstance(node, exp.If | exp.Nvl2):
        found = [node.args.get("true"), node.args.get("false")]
    elif isinstance(node, exp.DecodeCase):
        found = node.expressions[2::2] + node.expressions[-1:] * (len(node.expressions) % 2 == 0)
    elif isinstance(node, exp.Coalesce | exp.Greatest | exp.Least):
        found = [node.this, *node.expressions]
    else:
        found = []
    return [branch for branch in found if branch]


def chosen_type(a: Analysis, node: exp.Expr, found: SqlType) -> SqlType:
    operands = [operand(a, branch) for branch in branches(node)]
    if isinstance(node, exp.Nvl2 | exp.DecodeCase):
        found = unify(a, operands, Coercion.CHOICE)
    if found.kind in DOCUMENTS and any(is_text_literal(o.node) for o in operands):
        return found.roughly()
    if found.family is not Family.TEXT and any(is_text_literal(o.node) for o in operands):
        return found.roughly() if found.family is Family.NUMBER else found
    if found.is_known or not all(o.type.is_known for o in operands):
        return found
    firm = [o.type for o in operands if not is_loose(o.type)]
    return reduce(common_supertype, firm, NULL).roughly() if firm else found


def is_whole(found: SqlType) -> bool:
    return found.kind in INTEGERS or (found.kind == "DECIMAL" and found.size[1:] == (0,))
