"""Coercion of values to a common type: in comparisons, the arms of a CASE, the parts of a UNION."""

import re
from collections.abc import Sequence
from datetime import date
from enum import Enum, auto
from typing import NamedTuple

from sqlglot import exp

from napkin_core.diagnostics import Severity
from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.dialect import Dialect, Family
from napkin_core.sql.types.sql_type import NULL, NUMBERS, TEXT, UNKNOWN, SqlType, in_duckdb


class Coercion(Enum):
    COMPARISON = auto()
    UNION = auto()
    CHOICE = auto()


class TypedNode(NamedTuple):
    node: exp.Expr
    type: SqlType


_MOMENTS = ("DATE", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP", "TIMESTAMP_NS", "TIMESTAMPTZ")
_RANKS = {kind: rank for kinds in (NUMBERS, _MOMENTS) for rank, kind in enumerate(kinds)}
_EASILY_MISTAKEN = (
    frozenset({Family.DATE, Family.INSTANT}),
    *(frozenset({Family.TEXT, other}) for other in (Family.JSON, Family.UUID, Family.BINARY)),
)
_NAMED_MOMENTS = re.compile(r"now|today|tomorrow|yesterday|epoch|[-+]?infinity|allballs", re.I)
_BOOLEANS = re.compile(r"t(rue)?|f(alse)?|y(es)?|no?|on|off|[01]", re.I)


def unify(analysis: Analysis, operands: Sequence[TypedNode], meeting: Coercion) -> SqlType:
    """The type that the operands have in common, with a report if they have none."""
    typed = [operand for operand in operands if operand.type.kind != "NULL"]
    firm = [operand for operand in typed if not is_text_literal(operand.node)]
    if not firm:
        return TEXT if typed else NULL
    known = [operand for operand in firm if operand.type.is_known]
    if len(known) < len(firm) > 1:
        unknown = next(operand.node for operand in firm if not operand.type.is_known)
        (
            analysis.untyped_arguments if meeting is Coercion.CHOICE else analysis.untyped_operands
        ).append(unknown)
    if not known:
        return UNKNOWN
    known.sort(key=lambda operand: operand.node.is_number)
    first, common = known[0], known[0].type
    for operand in known[1:]:
        if operand.type != common:
            _check_pair(analysis, first, operand, meeting)
            common = _wider_beside(common, operand)
    is_loose = any(o.type == NULL and isinstance(o.node, exp.Column) for o in operands)
    if is_loose and common.kind == "STRUCT" and not all(name for name, _ in common.fields):
        # A parameter of any type may bring the names of the fields.
        return NULL
    if len(firm) < len(typed):
        common = common._replace(size=())
        for operand in typed:
            if is_text_literal(operand.node):
                _check_literal(analysis, first, operand, meeting)
    return common if len(known) == len(firm) else UNKNOWN


def _wider_beside(common: SqlType, operand: TypedNode) -> SqlType:
    if operand.node.is_number and "DECIMAL" in common.kind:
        return common._replace(size=())
    return common_supertype(common, operand.type)


def common_supertype(left: SqlType, right: SqlType) -> SqlType:
    if left == right or right.kind == "NULL":
        return left
    if left.kind == "NULL":
        return right
    if not left.is_known or not right.is_known:
        return UNKNOWN
    if left.kind == right.kind and left.fields and len(left.fields) == len(right.fields):
        pairs = zip(left.fields, right.fields, strict=True)
        return left._replace(
            fields=tuple((n or m, common_supertype(s, t)) for (n, s), (m, t) in pairs)
        )
    for document, other in ((left, right), (right, left)):
        if document.kind in ("VARIANT", "SUPER"):
            return other.roughly()
    if left.fields or right.fields:
        return left if left.fields else right
    is_rough = left.approximate or right.approximate
    families = {left.family, right.family}
    if len(families) == 1 or families == {Family.DATE, Family.INSTANT}:
        kind = max(left.kind, right.kind, key=lambda kind: _RANKS.get(kind, kind == "TEXT"))
        return SqlType(kind, approximate=is_rough)
    return UNKNOWN


def is_text_literal(node: exp.Expr) -> bool:
    while isinstance(node, exp.Paren):
        node = node.this
    is_escaped = isinstance(node, exp.ByteString) and not node.args.get("is_bytes")
    return node.is_string or is_escaped or isinstance(node, exp.RawString)


def clash(left: SqlType, right: SqlType, dialect: Dialect) -> frozenset[Family] | None:
    """The two families that do not go together, at any depth."""
    pair = frozenset({left.family, right.family})
    if Family.OTHER in pair:
        return None
    if len(pair) == 2:
        is_uncertain = (left.approximate or right.approximate) and pair in _EASILY_MISTAKEN
        is_fine = pair in dialect.accepts and pair not in dialect.refuses
        return None if is_uncertain or is_fine else pair
    inner = [(s, t) for (_, s), (_, t) in zip(left.fields, right.fields, strict=False)]
    if left.kind == "STRUCT" and dialect.is_duckdb:
        inner = [(s, match[1]) for name, s in left.fields if name and (match := right.field(name))]
    return next(filter(None, (clash(s, t, dialect) for s, t in inner)), None)


def _check_pair(analysis: Analysis, first: TypedNode, other: TypedNode, meeting: Coercion) -> None:
    pair = clash(first.type, other.type, analysis.dialect)
    if analysis.dialect.value_tables and (counts := _field_counts(first.type, other.type)):
        other_sql = analysis.spelling(first.node)
        message = f"a struct of {counts[1]} fields meets {other_sql}, which has {counts[0]}"
        analysis.report(other.node, "type-mismatch", message, "structs go together by position")
        return
    if pair is None or (_holds_literals(first.node) | _holds_literals(other.node)):
        return
    _report(analysis, first, other, meeting, pair)
    if meeting is not Coercion.UNION:
        loose, firm = (first, other) if first.type.family is Family.TEXT else (other, first)
        analysis.coercions[id(loose.node)] = firm.type


def _field_counts(left: SqlType, right: SqlType) -> tuple[int, int] | None:
    """Of the first two structs, at any depth, that differ in length."""
    if left.kind != right.kind or not (left.fields and right.fields) or left == right:
        return None
    if len(left.fields) != len(right.fields):
        return len(left.fields), len(right.fields)
    pairs = zip(left.fields, right.fields, strict=True)
    return next(filter(None, (_field_counts(s, t) for (_, s), (_, t) in pairs)), None)


def _holds_literals(node: exp.Expr) -> bool:
    """Text literals in a list or a row take their type from what they meet."""
    is_nested = isinstance(node, exp.Array | exp.Struct | exp.Tuple)
    return is_nested and any(literal.is_string for literal in node.find_all(exp.Literal))


def _check_literal(
    analysis: Analysis, firm: TypedNode, literal: TypedNode, meeting: Coercion
) -> None:
    family, dialect = firm.type.family, analysis.dialect
    pair = frozenset({Family.TEXT, family})
    if family in (Family.TEXT, Family.OTHER) or (pair in dialect.accepts - dialect.refuses):
        return
    if family not in dialect.text_literals_become:
        if not (firm.type.approximate and pair in _EASILY_MISTAKEN):
            _report(analysis, firm, literal, meeting, pair)
    elif not is_valid_literal(analysis, literal.node.unnest().name, firm.type):
        message = f"{analysis.spelling(literal.node)} is not a valid {firm.type.sql(dialect)}"
        hint = f"it meets {analysis.spelling(firm.node)}, and so is read as one"
        severity = Severity.ERROR if pair in dialect.refuses else Severity.WARNING
        analysis.report(literal.node, "type-mismatch", message, hint, severity)


def _report(
    analysis: Analysis,
    first: TypedNode,
    other: TypedNode,
    meeting: Coercion,
    pair: frozenset[Family],
) -> None:
    dialect = analysis.dialect
    if meeting is Coercion.CHOICE and dialect.is_duckdb:
        return
    sides = [(analysis.spelling(o.node), o.type) for o in (first, other)]
    hint = "check that these are the values you mean, then cast one of them"
    while not dialect.is_duckdb and (inner := _clashing_fields(sides, dialect)):
        sides, hint = inner, "structs go together by position"
    one, two = (f"{name} ({kind.sql(dialect)})" for name, kind in sides)
    message = {
        Coercion.COMPARISON: f"{one} is compared with {two}",
        Coercion.UNION: f"{two} goes into the same column as {one}",
        Coercion.CHOICE: f"{one} and {two} have no type in common",
    }[meeting]
    is_refused = pair in dialect.refuses
    if other.node.is_number and first.type.family in (Family.TEXT, Family.DATE, Family.INSTANT):
        example = other.node.name if first.type.family is Family.TEXT else "2024-01-31"
        hint = f"write the value in quotes, such as '{example}'"
    is_placed = meeting is not Coercion.COMPARISON or not first.node.find(exp.Identifier)
    node = other.node if is_placed else first.node
    analysis.report(
        node, "type-mismatch", message, hint, Severity("error" if is_refused else "warning")
    )


def _clashing_fields(
    sides: list[tuple[str, SqlType]], dialect: Dialect
) -> list[tuple[str, SqlType]] | None:
    """The first two named fields that do not go together, since a wide struct hides them."""
    (one, left), (two, right) = sides
    if left.kind == right.kind == "STRUCT":
        for (name, s), (other, t) in zip(left.fields, right.fields, strict=False):
            if name and other and clash(s, t, dialect):
                return [(f"{one}.{name}", s), (f"{two}.{other}", t)]
    return None


def is_valid_literal(analysis: Analysis, text: str, target: SqlType) -> bool:
    """Outside DuckDB, false only for what no engine would read."""
    family, text = target.family, text.strip()
    if family not in (Family.NUMBER, Family.DATE, Family.INSTANT, Family.BOOLEAN, Family.UUID):
        return True
    if analysis.dialect.is_duckdb:
        return analysis.context.duckdb_types.engine.can_cast(
            text, in_duckdb(target, analysis.dialect)
        )
    if family is Family.NUMBER:
        return bool(re.fullmatch(r"[-+]?(nan|inf(inity)?|\.?\d[\w.+-]*)", text, re.I))
    if family is Family.BOOLEAN:
        return bool(_BOOLEANS.fullmatch(text))
    if family is Family.UUID:
        return len(re.findall("[0-9a-f]", text, re.I)) == 32
    if found := re.match(r"(\d{4})-(\d\d?)-(\d\d?)\b", text):
        try:
            date(max(int(found[1]), 1), int(found[2]), int(found[3]))
        except ValueError:
            return False
    return bool(re.search(r"\d", text) or _NAMED_MOMENTS.match(text))
