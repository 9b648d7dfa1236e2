"""PostgreSQL's rules for operators, CASE, casts, arrays and other forms that are no calls."""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.coercion import TypedNode
from napkin_core.sql.analyzer.scopes import Field, VisibleColumn
from napkin_core.sql.dialect import Family
from napkin_core.sql.dialects.postgres.validator import operands, overloads
from napkin_core.sql.dialects.postgres.validator.operands import described, given, operand, refuse
from napkin_core.sql.dialects.postgres.validator.overloads import LITERAL, name_of, sql_type
from napkin_core.sql.parser.parsing import span
from napkin_core.sql.types.sql_type import BOOLEAN, DOUBLE, NULL, TEXT, UNKNOWN, SqlType, array_of
from napkin_core.sql.validators.calls import verified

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
_FIXED_TYPES: dict[type[exp.Expr], str] = {
    **{exp.IntDiv: "numeric", exp.Grouping: "int4", exp.JSONObject: "json", exp.XMLElement: "xml"},
    **{exp.CurrentDate: "date", exp.CurrentTime: "timetz", exp.CurrentTimestamp: "timestamptz"},
    **{exp.Localtime: "time", exp.Localtimestamp: "timestamp"},
    **dict.fromkeys([exp.BitString, exp.HexString], "bit"),
    **dict.fromkeys([exp.CurrentUser, exp.SessionUser], "name"),
    **dict.fromkeys([exp.CurrentCatalog, exp.CurrentSchema], "name"),
}
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE)
_SPELLED = {"~~": "LIKE", "~~*": "ILIKE"}
_MEMBER_HINT = "write (value).field for a field of a record, and value ->> 'key' for JSON"


def _apply(analysis: Analysis, node: exp.Expr, sign: str, *values: TypedNode) -> str | None:
    """Checks an operator against the catalog, and returns PostgreSQL's name for its result."""
    if len(values) == 2 and (pairs := _paired_cells(analysis, *values)) is not None:
        for pair in pairs:
            _apply(analysis, node, sign, *pair)
        return "bool"
    types = tuple(map(given, values))
    fits = overloads.best_fits(analysis.dialect.function_catalog, sign, types)
    if len(fits) == 1 or (fits and None in types):
        return operands.agreed_result(analysis, node, values, fits)
    if any(given(value) is None and value.type != NULL for value in values):
        return None
    *left, right = (described(analysis, value) for value in values)
    shown = " ".join([*left, _SPELLED.get(sign, sign), right])
    complaint = "cannot tell which operator is meant by" if fits else "has no operator for"
    refuse(analysis, node, "type-mismatch", f"PostgreSQL {complaint} {shown}", "cast one of them")
    return None


def _paired_cells(analysis: Analysis, *rows: TypedNode) -> list[tuple[TypedNode, TypedNode]] | None:
    """Pairs the cells of two rows that are written out, as PostgreSQL compares them one by one."""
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
        _apply(analysis, node, "<=>", left, operand(analysis, right))
        return DOUBLE
    has_comparison = isinstance(node.this, _COMPARISONS) or isinstance(right, _COMPARISONS)
    if isinstance(node, _COMPARISONS) and has_comparison:
        message = "comparisons cannot be chained"
        refuse(analysis, node, "syntax-error", message, "join them with AND")
    if isinstance(right, exp.Any | exp.All):
        _compare_with_members(analysis, node, sign, left, right.this)
        return BOOLEAN
    if isinstance(node, exp.NullSafeEQ | exp.NullSafeNEQ) and exp.Null() in (left.node, right):
        return BOOLEAN
    if isinstance(right, exp.JSONPath):
        key = right.expressions[-1].this
        literal = exp.Literal(this=str(key), is_string=isinstance(key, str))
        other = TypedNode(literal, SqlType("INT"))
    else:
        other = operand(analysis, right)
    result = _apply(analysis, node, sign, left, other)
    is_nested = any(inner.kind == "STRUCT" for inner in found.walk())
    return found if result is None or is_nested else sql_type(result)


def _is_a_distance(analysis: Analysis, node: exp.Expr) -> bool:
    """Says whether the node was written `<=>`, which sqlglot reads as MySQL does."""
    left, right = span(node.this), span(node.expression)
    return bool(left and right and "<=>" in analysis.text.value[left[1] : right[0]])


def _compare_with_members(
    analysis: Analysis, node: exp.Expr, sign: str, left: TypedNode, members: exp.Expr
) -> None:
    if output := analysis.outputs.get(id(members)):
        written = left.node.expressions if _is_written_row(left.node) else []
        cells = [operand(analysis, cell) for cell in written] or [left]
        if not output.is_open and len(output.fields) == len(cells):
            for cell, field in zip(cells, output.fields, strict=True):
                _apply(analysis, node, sign, cell, TypedNode(exp.column(field.name), field.type))
        return
    array = operand(analysis, members)
    name = given(array)
    if name == LITERAL:
        _apply(analysis, node, sign, left, TypedNode(exp.Null(), NULL))
        operands.read_as(analysis, array, f"{given(left)}".removesuffix("[]") + "[]")
    elif name and not name.endswith(("[]", "int2vector", "oidvector")):
        refuse(analysis, members, "type-mismatch", f"{described(analysis, array)} is no array")
    elif name and name.endswith("[]"):
        _apply(analysis, node, sign, left, TypedNode(members, sql_type(name[:-2])))


def _prefix(analysis: Analysis, node: exp.Expr, found: SqlType) -> SqlType:
    if node.is_number:
        return SqlType("INT") if node.this.name == str(2**31) else found
    result = _apply(analysis, node, _PREFIX[type(node)], operand(analysis, node.this))
    return found if result is None else sql_type(result)


def _matches(analysis: Analysis, node: exp.MatchAgainst, found: SqlType) -> SqlType:
    document, query = operand(analysis, node.expressions[0]), operand(analysis, node.this)
    _apply(analysis, node, "@@", document, query)
    return BOOLEAN


def _in(analysis: Analysis, node: exp.In, found: SqlType) -> SqlType:
    left = operand(analysis, node.this)
    items = [operand(analysis, item) for item in node.expressions]
    if query := node.args.get("query"):
        _compare_with_members(analysis, node, "=", left, query)
    # Several constants are first brought to one type, if they have one.
    is_mixed = len({given(value) for value in [left, *items]} - {LITERAL}) > 1
    for item in items:
        if not (is_mixed and given(item) == LITERAL):
            _apply(analysis, node, "=", left, item)
    return BOOLEAN


def _between(analysis: Analysis, node: exp.Between, found: SqlType) -> SqlType:
    value = operand(analysis, node.this)
    _apply(analysis, node, ">=", value, operand(analysis, node.args["low"]))
    _apply(analysis, node, "<=", value, operand(analysis, node.args["high"]))
    return BOOLEAN


def _overlaps(analysis: Analysis, node: exp.Overlaps, found: SqlType) -> SqlType:
    ends = [operand(analysis, end) for row in node.iter_expressions() for end in row.expressions]
    catalog = analysis.dialect.function_catalog
    fits = overloads.best_fits(catalog, "overlaps", tuple(map(given, ends)))
    if fits:
        operands.agreed_result(analysis, node, ends, fits)
    else:
        refuse(analysis, node, "type-mismatch", "OVERLAPS takes two periods, each as (start, end)")
    return BOOLEAN


def _is(analysis: Analysis, node: exp.Is, found: SqlType) -> SqlType:
    if isinstance(node.expression, exp.Boolean):
        expect(analysis, node.this, "bool", "what IS TRUE or IS FALSE tests")
    return verified(analysis, node, BOOLEAN)


def expect(analysis: Analysis, node: exp.Expr, name: str, subject: str) -> None:
    """Reports a value that PostgreSQL would not convert to the type `name`."""
    value = operand(analysis, node)
    operands.read_as(analysis, value, name)
    found = given(value)
    if found and overloads.cast_context(found, name) not in ("implicit", "assignment"):
        wanted = "boolean" if name == "bool" else "a number"
        message = f"{subject} must be {wanted}, not {described(analysis, value)}"
        refuse(analysis, node, "type-mismatch", message)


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
        message = f"{described(analysis, holder)} has no fields"
        refuse(analysis, node, "unknown-field", message, _MEMBER_HINT)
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
            _apply(analysis, branch.this, "=", subject, operand(analysis, branch.this))
        else:
            expect(analysis, branch.this, "bool", "a condition")
    arms = [node.args.get("default"), *(branch.args["true"] for branch in node.args["ifs"])]
    return _chosen(analysis, node, [arm for arm in arms if arm], found)


def _chosen(analysis: Analysis, node: exp.Expr, arms: list[exp.Expr], found: SqlType) -> SqlType:
    if common := operands.unified_type(analysis, node, [operand(analysis, arm) for arm in arms]):
        return verified(analysis, node, _keeping_size(found, common))
    return found


def _keeping_size(found: SqlType, name: str) -> SqlType:
    """Returns the named type, or the analyzer's if that is the same with a length or fields."""
    return found if name_of(found) == name else sql_type(name)


def _choice(analysis: Analysis, node: exp.Expr, found: SqlType) -> SqlType:
    return _chosen(analysis, node, [node.this, *node.expressions], found)


def _nullif(analysis: Analysis, node: exp.Nullif, found: SqlType) -> SqlType:
    values = operand(analysis, node.this), operand(analysis, node.expression)
    _apply(analysis, node, "=", *values)
    fits = overloads.best_fits(analysis.dialect.function_catalog, "=", tuple(map(given, values)))
    return _keeping_size(found, fits[0].takes[0]) if len(fits) == 1 else found


def _array(analysis: Analysis, node: exp.Array, found: SqlType) -> SqlType:
    outermost = node
    while isinstance(outermost.parent, exp.Array | exp.Paren):
        outermost = outermost.parent  # type: ignore[assignment]
    if isinstance(outermost.parent, exp.Cast) or node.meta_get("start") is not None:
        return verified(analysis, node, found)
    if not node.expressions:
        return refuse(analysis, node, "type-mismatch", "an empty ARRAY has no type", "cast it")
    return array_of(_chosen(analysis, node, node.expressions, found.element))


def _cast(analysis: Analysis, node: exp.Cast, found: SqlType) -> SqlType:
    if found.kind == "DOUBLE" and node.to.expressions and node.to.expressions[0].name.isdecimal():
        found = SqlType("FLOAT") if int(node.to.expressions[0].name) <= 24 else found
    value, target = operand(analysis, node.this), name_of(found)
    source = given(value)
    if source and target and overloads.cast_context(source, target) is None:
        shown = found.sql(analysis.dialect)
        message = f"PostgreSQL cannot cast {described(analysis, value)} to {shown}"
        refuse(analysis, node, "type-mismatch", message)
    operands.read_as(analysis, value, target or "text")
    return found


def _typed_literal(analysis: Analysis, node: exp.Expr, found: SqlType) -> SqlType:
    name, unit = "interval" if isinstance(node, exp.Interval) else "json", node.args.get("unit")
    # sqlglot takes the word after INTERVAL '1' for its unit, even in a window's frame.
    if node.this and node.this.is_string and node.text("unit") not in ("PRECEDING", "FOLLOWING"):
        text = f"{node.this.name} {unit.name.lower()}" if isinstance(unit, exp.Var) else node.name
        literal = exp.Literal.string(text)
        literal.parent = node
        operands.read_as(analysis, TypedNode(literal, TEXT), name)
    return verified(analysis, node, sql_type(name))


def _subscript(analysis: Analysis, node: exp.Bracket, found: SqlType) -> SqlType:
    holder = operand(analysis, node.this)
    name = given(holder)
    known = overloads.type_named(name) if name else None
    if known and not known.has_subscripts:
        message = f"{described(analysis, holder)} takes no subscript"
        return refuse(analysis, node, "type-mismatch", message)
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
    if name and overloads.category(name.removesuffix("[]")) != "S":
        message = f"only text has a collation, not {found.sql(analysis.dialect)}"
        refuse(analysis, node, "type-mismatch", message)
    return verified(analysis, node, found)


def _as_its_operand(analysis: Analysis, node: exp.Expr, found: SqlType) -> SqlType:
    return analysis.types.get(id(node.this), UNKNOWN)


def _fixed(analysis: Analysis, node: exp.Expr, found: SqlType) -> SqlType:
    return verified(analysis, node, sql_type(_FIXED_TYPES[type(node)]))


RULES: dict[type[exp.Expr], Callable[[Analysis, Any, SqlType], SqlType]] = {
    **dict.fromkeys(_INFIX, _infix),
    **dict.fromkeys(_PREFIX, _prefix),
    **{exp.In: _in, exp.Between: _between, exp.Is: _is, exp.MatchAgainst: _matches},
    **{exp.Column: _column, exp.Dot: _member, exp.Overlaps: _overlaps},
    **dict.fromkeys([exp.And, exp.Or, exp.Not], _connector),
    **dict.fromkeys([exp.Coalesce, exp.Greatest, exp.Least], _choice),
    **dict.fromkeys([exp.Interval, exp.ParseJSON], _typed_literal),
    **{exp.Case: _case, exp.Nullif: _nullif, exp.Array: _array, exp.Cast: _cast},
    **{exp.Bracket: _subscript, exp.Collate: _collate},
    **dict.fromkeys([exp.Escape, exp.Variadic], _as_its_operand),
    **dict.fromkeys(_FIXED_TYPES, _fixed),
}
