"""The types that Spark's arrays, maps, structs and lambdas give."""

from functools import reduce

from sqlglot import exp

from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.call_site import CallSite
from napkin_core.sql.analyzer.coercion import TypedNode, common_supertype
from napkin_core.sql.types.columns import Column
from napkin_core.sql.types.sql_type import (
    BIGINT,
    NULL,
    TEXT,
    UNKNOWN,
    SqlType,
    array_of,
    parse_type,
)

INT = SqlType("INT")
_VARIANT_ROW = {"pos": INT, "key": TEXT, "value": SqlType("VARIANT")}


def _map(key: SqlType, value: SqlType) -> SqlType:
    return SqlType("MAP", fields=(("", key), ("", value)))


def _key(holder: SqlType) -> SqlType:
    return holder.fields[0][1] if holder.fields else UNKNOWN


def _common(types: list[SqlType]) -> SqlType:
    return reduce(common_supertype, types, NULL)


def lambda_types(name: str, given: list[SqlType], is_last: bool) -> list[SqlType]:
    """`given` are the types of the arguments before the lambda."""
    first, second = [*given, UNKNOWN, UNKNOWN][:2]
    if name in ("aggregate", "reduce"):
        return [second] if is_last and len(given) > 2 else [second, first.element]
    if name == "map_zip_with":
        return [_key(first), first.element, second.element]
    if first.kind == "MAP":
        return [_key(first), first.element]
    partner = {"zip_with": second.element, "array_sort": first.element}
    return [first.element, partner.get(name, INT if first.is_known else UNKNOWN)]


def built_type(analysis: Analysis, node: exp.Expr, call: CallSite) -> SqlType | None:
    types = [argument.type for argument in call.arguments]
    lambdas = [child for child in node.iter_expressions() if isinstance(child, exp.Lambda)]
    body = analysis.types.get(id(lambdas[-1].this), UNKNOWN) if lambdas else UNKNOWN
    match call.name:
        case "transform" | "zip_with":
            return array_of(body)
        case "aggregate" | "reduce":
            return body if len(lambdas) > 1 else types[1]
        case "transform_keys":
            return _map(body, types[0].element)
        case "transform_values" | "map_zip_with":
            return _map(_key(types[0]), body)
        case "map" if isinstance(node, exp.VarMap):
            return _map(*(analysis.types[id(node.args[key])].element for key in ("keys", "values")))
        case "map_from_arrays":
            return _map(types[0].element, types[1].element)
        case "map_from_entries":
            return _map(_key(types[0].element), (types[0].element.fields or [("", UNKNOWN)])[-1][1])
        case "map_keys" | "map_values":
            return array_of(_key(types[0]) if call.name == "map_keys" else types[0].element)
        case "map_entries":
            pair = (("key", _key(types[0])), ("value", types[0].element))
            return array_of(SqlType("STRUCT", fields=pair))
        case "arrays_zip":
            return array_of(
                SqlType("STRUCT", fields=tuple(map(_zipped, enumerate(call.arguments))))
            )
        case "concat":
            is_kept = {found.kind for found in types} - {"NULL"} in ({"ARRAY"}, {"BINARY"})
            return _common(types) if is_kept or all(t == UNKNOWN for t in types) else TEXT
        case "from_json" | "from_csv" | "from_xml":
            return _stated(analysis, call.arguments[1])
        case "variant_get" | "try_variant_get" if len(types) == 3:
            return _stated(analysis, call.arguments[2])
    return None


def _zipped(numbered: tuple[int, TypedNode]) -> tuple[str, SqlType]:
    position, (node, found) = numbered
    return node.name if isinstance(node, exp.Column | exp.Dot) else str(position), found.element


def _stated(analysis: Analysis, schema: TypedNode) -> SqlType:
    """A schema is a type, or a list of columns."""
    if not schema.node.is_string:
        return UNKNOWN
    text = schema.node.name
    return (
        parse_type(text, analysis.dialect)
        or parse_type(f"STRUCT<{text}>", analysis.dialect)
        or UNKNOWN
    )


def generated_columns(name: str, types: list[SqlType], first: exp.Expr) -> list[Column] | None:
    """Of a function that gives rows."""
    name, holder = name.removesuffix("_outer"), types[0]
    if name in ("explode", "posexplode") and holder.kind in ("ARRAY", "MAP"):
        cells = [Column("col", holder.element)]
        if holder.kind == "MAP":
            cells = [Column("key", _key(holder)), Column("value", holder.element)]
        return [Column("pos", INT), *cells] if name == "posexplode" else cells
    if name == "inline" and holder.element.fields:
        return [Column(*field) for field in holder.element.fields]
    if name == "stack" and first.is_int and (rows := int(first.name)) > 0:
        width = -(-len(types[1:]) // rows)
        return [Column(f"col{n}", _common(types[1 + n :: width])) for n in range(width)]
    return {
        "json_tuple": [Column(f"c{n}", TEXT) for n in range(len(types) - 1)],
        "variant_explode": [Column(*pair) for pair in _VARIANT_ROW.items()],
        "range": [Column("id", BIGINT)],
    }.get(name)
