"""Checks CASE, casts, arrays and the other forms that have a syntax of their own."""

from sqlglot import exp

from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.coercion import TypedNode
from napkin_core.sql.analyzer.scopes import Field, VisibleColumn
from napkin_core.sql.dialect import Family
from napkin_core.sql.dialects.postgres.validator.catalogue import (
    LITERAL,
    best_fits,
    cast_context,
    category,
    name_of,
    sql_type,
    type_named,
)
from napkin_core.sql.dialects.postgres.validator.operands import (
    described,
    given,
    in_common,
    keeping_size,
    operand,
    read_as,
    refuse,
)
from napkin_core.sql.dialects.postgres.validator.operators import OPERATORS, Rule, apply, expect
from napkin_core.sql.types.sql_type import DOUBLE, NULL, TEXT, UNKNOWN, SqlType, array_of

_MEMBER_HINT = "write (value).field for a field of a record, and value ->> 'key' for JSON"


def _column(analysis: Analysis, node: exp.Column, found: SqlType) -> SqlType:
    use = analysis.uses.get(id(node))
    if use is None or not isinstance(use.target, VisibleColumn):
        return found
    if use.members:
        message = f'no table is called "{use.target.field.name}" here'
        return refuse(analysis, node, "unknown-column", message, _MEMBER_HINT)
    source: object = use.target.field
    while found == NULL and isinstance(source, Field) and len(source.inputs) == 1:
        source = source.inputs[0]
    # A subquery settles its NULL as text.
    return TEXT if isinstance(source, exp.Null) else found


def _member(analysis: Analysis, node: exp.Dot, found: SqlType) -> SqlType:
    holder = operand(analysis, node.this)
    if holder.type.family is Family.JSON:
        refuse(
            analysis,
            node,
            "unknown-field",
            f"{described(analysis, holder)} has no fields",
            _MEMBER_HINT,
        )
    return found


def _connector(analysis: Analysis, node: exp.Expr, found: SqlType) -> SqlType:
    for part in node.iter_expressions():
        expect(analysis, part, "bool", "a condition")
    return found


def _case(analysis: Analysis, node: exp.Case, found: SqlType) -> SqlType:
    subject = operand(analysis, node.this) if node.this else None
    if subject and given(subject) == LITERAL:
        subject = TypedNode(exp.cast(subject.node, "text"), TEXT)
    for branch in node.args["ifs"]:
        if subject:
            apply(analysis, branch.this, "=", subject, operand(analysis, branch.this))
        else:
            expect(analysis, branch.this, "bool", "a condition")
    arms = [node.args.get("default"), *(branch.args["true"] for branch in node.args["ifs"])]
    return _chosen(analysis, node, [arm for arm in arms if arm], found)


def _chosen(analysis: Analysis, node: exp.Expr, arms: list[exp.Expr], found: SqlType) -> SqlType:
    values = [operand(analysis, arm) for arm in arms]
    common = in_common(analysis, node, values)
    analysis.verified.update([id(node)] * bool(common))
    return keeping_size(found, common)


def _choice(analysis: Analysis, node: exp.Expr, found: SqlType) -> SqlType:
    return _chosen(analysis, node, [node.this, *node.expressions], found)


def _nullif(analysis: Analysis, node: exp.Nullif, found: SqlType) -> SqlType:
    values = operand(analysis, node.this), operand(analysis, node.expression)
    apply(analysis, node, "=", *values)
    fits = best_fits(analysis.dialect.function_catalog, "=", tuple(map(given, values)))
    return keeping_size(found, fits[0].takes[0]) if len(fits) == 1 else found


def _array(analysis: Analysis, node: exp.Array, found: SqlType) -> SqlType:
    outermost = node
    while isinstance(outermost.parent, exp.Array | exp.Paren):
        outermost = outermost.parent  # type: ignore[assignment]
    if isinstance(outermost.parent, exp.Cast) or node.meta_get("start") is not None:
        analysis.verified.add(id(node))
        return found
    if not node.expressions:
        return refuse(analysis, node, "type-mismatch", "an empty ARRAY has no type", "cast it")
    return array_of(_chosen(analysis, node, node.expressions, found.element))


def _cast(analysis: Analysis, node: exp.Cast, found: SqlType) -> SqlType:
    if found.kind == "DOUBLE" and node.to.expressions and node.to.expressions[0].name.isdecimal():
        found = SqlType("FLOAT") if int(node.to.expressions[0].name) <= 24 else found
    value, target = operand(analysis, node.this), name_of(found)
    source = given(value)
    if source and target and cast_context(source, target) is None:
        message = (
            f"PostgreSQL cannot cast {described(analysis, value)} to {found.sql(analysis.dialect)}"
        )
        refuse(analysis, node, "type-mismatch", message)
    read_as(analysis, value, target or "text")
    return found


def _typed_literal(
    analysis: Analysis, node: exp.Interval | exp.ParseJSON, found: SqlType
) -> SqlType:
    name, unit = "interval" if isinstance(node, exp.Interval) else "json", node.args.get("unit")
    # sqlglot takes the word after INTERVAL '1' for its unit, even in a window's frame.
    if node.this and node.this.is_string and node.text("unit") not in ("PRECEDING", "FOLLOWING"):
        text = f"{node.this.name} {unit.name.lower()}" if isinstance(unit, exp.Var) else node.name
        literal = exp.Literal.string(text)
        literal.parent = node
        read_as(analysis, TypedNode(literal, TEXT), name)
    analysis.verified.add(id(node))
    return sql_type(name)


def _subscript(analysis: Analysis, node: exp.Bracket, found: SqlType) -> SqlType:
    holder = operand(analysis, node.this)
    name = given(holder)
    known = type_named(name) if name else None
    if known and not known.has_subscripts:
        return refuse(
            analysis, node, "type-mismatch", f"{described(analysis, holder)} takes no subscript"
        )
    if holder.type.kind != "ARRAY":
        return {"point": DOUBLE, "hstore": TEXT}.get(str(name), found)
    for index in node.expressions:
        for part in index.iter_expressions() if isinstance(index, exp.Slice) else [index]:
            expect(analysis, part, "int4", "a subscript")
    # An array's type does not say how many dimensions it has.
    has_more = isinstance(node.parent, exp.Bracket) and node.arg_key == "this"
    return holder.type if has_more and found.kind != "ARRAY" else found


def _collate(analysis: Analysis, node: exp.Collate, found: SqlType) -> SqlType:
    name = name_of(found)
    if name and category(name.removesuffix("[]")) != "S":
        refuse(
            analysis,
            node,
            "type-mismatch",
            f"only text has a collation, not {found.sql(analysis.dialect)}",
        )
    analysis.verified.add(id(node))
    return found


def _known_to_give(name: str) -> Rule:
    def rule(analysis: Analysis, node: exp.Expr, found: SqlType) -> SqlType:
        analysis.verified.add(id(node))
        return sql_type(name)

    return rule


RULES: dict[type[exp.Expr], Rule] = {
    **OPERATORS,
    **{exp.Column: _column, exp.Dot: _member},
    **dict.fromkeys([exp.And, exp.Or, exp.Not], _connector),
    **dict.fromkeys([exp.Coalesce, exp.Greatest, exp.Least], _choice),
    **dict.fromkeys([exp.Interval, exp.ParseJSON], _typed_literal),
    **{exp.Case: _case, exp.Nullif: _nullif, exp.Array: _array, exp.Cast: _cast},
    **{exp.Bracket: _subscript, exp.Collate: _collate},
    exp.Escape: lambda a, node, found: a.types.get(id(node.this), UNKNOWN),
    exp.Variadic: lambda a, node, found: a.types.get(id(node.this), UNKNOWN),
    exp.IntDiv: _known_to_give("numeric"),
    exp.Grouping: _known_to_give("int4"),
    exp.CurrentDate: _known_to_give("date"),
    exp.CurrentTime: _known_to_give("timetz"),
    exp.CurrentTimestamp: _known_to_give("timestamptz"),
    exp.Localtime: _known_to_give("time"),
    exp.Localtimestamp: _known_to_give("timestamp"),
    exp.JSONObject: _known_to_give("json"),
    exp.XMLElement: _known_to_give("xml"),
    **dict.fromkeys([exp.BitString, exp.HexString], _known_to_give("bit")),
    **dict.fromkeys([exp.CurrentUser, exp.SessionUser], _known_to_give("name")),
    **dict.fromkeys([exp.CurrentCatalog, exp.CurrentSchema], _known_to_give("name")),
}
