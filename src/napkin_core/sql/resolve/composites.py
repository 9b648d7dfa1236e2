"""The types of arrays, structs, subqueries and lambdas."""

from sqlglot import exp

from napkin_core.columns.types import (
    NULL,
    TEXT,
    UNKNOWN,
    SqlType,
    array_of,
)
from napkin_core.dialects.model import Family
from napkin_core.sql.resolve.analysis import Analysis
from napkin_core.sql.resolve.comparisons import row_of
from napkin_core.sql.resolve.dispatch import Rule, condition, operand_of, resolve_parts, type_of
from napkin_core.sql.resolve.lookup import member_type
from napkin_core.sql.resolve.meetings import Coercion, common_supertype, unify
from napkin_core.sql.resolve.model import Local, Scope


def _bracket(a: Analysis, node: exp.Bracket, scope: Scope) -> SqlType:
    index = node.expressions[0] if node.expressions else exp.Null()
    if node.args.get("offset") is None:
        # sqlglot has already moved the subscripts that it could see are integers.
        was_moved = index.is_type(*exp.DataType.INTEGER_TYPES)
        node.set("offset", 0 if was_moved else a.dialect.sqlglot.INDEX_OFFSET)
    resolve_parts(a, node, scope)
    holder = a.types.get(id(node.this), UNKNOWN)
    if isinstance(index, exp.Slice) or holder.family in (Family.TEXT, Family.JSON):
        return holder
    if holder.kind == "STRUCT" and index.is_string:
        return member_type(a, holder, index)
    if holder.kind == "STRUCT" and index.is_int and holder.fields:
        position: int = index.to_py() - node.args["offset"]
        return holder.fields[position % len(holder.fields)][1]
    if a.dialect.strict_arguments and holder.family in (Family.NUMBER, Family.DATE):
        message = f"{a.spelling(node.this)} is {holder.sql(a.dialect)}, not an array"
        a.report(node.this, "type-mismatch", message)
    return holder if holder.kind in ("VARIANT", "SUPER") else holder.element


def _subquery(a: Analysis, node: exp.Expr, scope: Scope) -> SqlType:
    return row_of(node, a.query(a, node, scope)).type


def _array(a: Analysis, node: exp.Array, scope: Scope) -> SqlType:
    items = node.expressions
    if len(items) == 1 and isinstance(items[0], exp.Query):
        if not node.args.get("value_constructor"):
            return array_of(row_of(node, a.query(a, items[0], scope)).type)
    if len(items) == 1 and isinstance(items[0], exp.Comprehension):
        return array_of(_comprehension(a, items[0], scope))
    operands = [operand_of(a, item, scope) for item in items]
    return array_of(UNKNOWN if a.dialect.mixed_arrays else unify(a, operands, Coercion.CHOICE))


def _comprehension(a: Analysis, node: exp.Comprehension, scope: Scope) -> SqlType:
    element = type_of(a, node.args["iterator"], scope).element
    names = [name for key in ("expression", "position") if (name := node.args.get(key))]
    outer, scope.locals = (
        scope.locals,
        scope.locals | _locals(a, names, [element] * (len(names) == 1)),
    )
    if node.args.get("condition"):
        condition(a, node.args["condition"], scope)
    found = type_of(a, node.this, scope)
    scope.locals = outer
    return found


def _lambda(a: Analysis, node: exp.Lambda, scope: Scope) -> None:
    assert node.parent is not None
    siblings = (a.types.get(id(other), UNKNOWN) for other in node.parent.iter_expressions())
    elements = [found.element for found in siblings if found.kind == "ARRAY"]
    known = elements[:1] if len(node.expressions) == 1 else []
    known = (a.context.validator and a.context.validator.lambda_parameters(a, node)) or known
    outer, scope.locals = scope.locals, scope.locals | _locals(a, node.expressions, known)
    type_of(a, node.this, scope)
    scope.locals = outer


def _locals(a: Analysis, names: list[exp.Expr], known: list[SqlType]) -> dict[str, Local]:
    """What follows the element, such as its position, fits any type."""
    return {a.key(n): Local(n.name, t) for n, t in zip(names, known + [NULL] * 9, strict=False)}


def _struct(a: Analysis, node: exp.Struct | exp.Tuple, scope: Scope) -> SqlType:
    fields = []
    for item in list(node.expressions):
        is_named = isinstance(item, exp.PropertyEQ | exp.Alias)
        value = item.expression if isinstance(item, exp.PropertyEQ) else item.unalias()
        name = (item.alias or item.this.name) if is_named else ""
        if not is_named and isinstance(node, exp.Struct) and isinstance(item, exp.Column | exp.Dot):
            name = item.name if isinstance(item.args.get("expression", item), exp.Expr) else ""
        fields.append((name, type_of(a, value, scope)))
    is_starred = any(item.is_star for item in node.expressions)
    return SqlType("STRUCT", fields=() if is_starred else tuple(fields))


def _element(a: Analysis, node: exp.Expr, scope: Scope) -> SqlType:
    """A function in the select list that gives one row for each element."""
    resolve_parts(a, node, scope)
    if isinstance(node, exp.GenerateSeries):
        start, end = (a.types.get(id(node.args.get(key)), NULL) for key in ("start", "end"))
        found = common_supertype(*(NULL if t == TEXT else t for t in (start, end)))
        return SqlType("TIMESTAMPTZ").roughly() if found.kind in ("DATE", "NULL") else found
    return a.types.get(id(node.this), UNKNOWN).element


COMPOSITE_RULES: dict[type[exp.Expr], Rule] = {
    exp.Bracket: _bracket,
    exp.Array: _array,
    exp.Lambda: _lambda,
    **dict.fromkeys([exp.Subquery, exp.Select, exp.SetOperation], _subquery),
    **dict.fromkeys([exp.Struct, exp.Tuple], _struct),
    **dict.fromkeys([exp.Explode, exp.ExplodingGenerateSeries], _element),
}
