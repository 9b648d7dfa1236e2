"""Values as PostgreSQL's type rules see them, and the reports that those rules share."""

from collections.abc import Sequence

from sqlglot import exp

from napkin_core.columns.types import NULL, UNKNOWN, SqlType
from napkin_core.sql.referees.postgres.catalogue import LITERAL, name_of, sql_type
from napkin_core.sql.referees.postgres.literals import is_readable
from napkin_core.sql.referees.postgres.overloads import Fit, common_type
from napkin_core.sql.resolve.analysis import Analysis
from napkin_core.sql.resolve.meetings import TypedNode

_STRINGS = (exp.RawString, exp.ByteString, exp.UnicodeString, exp.Heredoc)


def operand(a: Analysis, node: exp.Expr) -> TypedNode:
    while isinstance(node, exp.Order | exp.Distinct | exp.Ordered):
        node = node.expressions[0] if isinstance(node, exp.Distinct) else node.this
    return TypedNode(node, a.types.get(id(node), UNKNOWN))


def _bare(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Paren | exp.Collate):
        node = node.this
    return node


def given(value: TypedNode) -> str | None:
    node = _bare(value.node)
    is_literal = node.is_string or isinstance(node, (*_STRINGS, exp.Null))
    return LITERAL if is_literal else name_of(value.type)


def described(a: Analysis, value: TypedNode) -> str:
    is_literal = given(value) == LITERAL
    return a.spelling(value.node) + ("" if is_literal else f" ({value.type.sql(a.dialect)})")


def refuse(
    a: Analysis, node: exp.Expr, code: str, message: str, hint: str | None = None
) -> SqlType:
    """Says nothing where a mistake within the node, or the same one, has been told."""
    told = {diagnostic.place[:3] for diagnostic in a.diagnostics if diagnostic.is_error}
    if not told or all(a.place(inner)[:3] not in told for inner in node.walk()):
        a.report(node, code, message, hint)
    return UNKNOWN


def read_as(a: Analysis, value: TypedNode, name: str) -> None:
    node = _bare(value.node)
    if node.is_string and not is_readable(node.name, name):
        message = f"{a.spelling(node)} is not a valid {sql_type(name).sql(a.dialect)}"
        refuse(a, node, "type-mismatch", message)


def settled(
    a: Analysis, node: exp.Expr, values: Sequence[TypedNode], fits: list[Fit]
) -> str | None:
    """The result on which the fits agree, if they do."""
    if all(given(value) or value.type == NULL for value in values):
        a.verified.add(id(node))
    if len(fits) == 1:
        for value, name in zip(values, fits[0].takes, strict=True):
            read_as(a, value, name)
    results = {fit.gives for fit in fits}
    is_open = any(not given(v) for v in values) and any(f.form.gives[:3] == "any" for f in fits)
    return results.pop() if len(results) == 1 and not is_open else None


def in_common(a: Analysis, node: exp.Expr, values: Sequence[TypedNode]) -> str | None:
    """The one type that the values become, with a report if there is none."""
    known = [(value, name) for value in values if (name := given(value))]
    common = common_type([name for _, name in known])
    if common is None:
        typed = [(value, name) for value, name in known if name != LITERAL]
        first, other = next(
            ((v, w) for v, one in typed for w, two in typed if not common_type([one, two])),
            (typed[0][0], typed[-1][0]),
        )
        message = f"{described(a, first)} and {described(a, other)} have no type in common"
        refuse(a, node, "type-mismatch", message, "cast one of them")
    if common is None or len(known) < len(values):
        return None
    for value in values:
        read_as(a, value, common)
    return common


def keeping_size(found: SqlType, name: str | None) -> SqlType:
    """The resolver's type is kept where it says the same, with a length or with fields."""
    return found if name is None or name_of(found) == name else sql_type(name)
