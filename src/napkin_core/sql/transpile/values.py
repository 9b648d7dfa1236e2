"""Translates columns, struct fields and subscripts."""

from collections.abc import Iterable

from sqlglot import exp

from napkin_core.sql.analyzer.scopes import (
    FromItem,
    Local,
    Member,
    Projection,
    Slot,
    Use,
    VisibleColumn,
)
from napkin_core.sql.dialect import Family
from napkin_core.sql.transpile.nodes import function_call, is_null, quoted, raw
from napkin_core.sql.transpile.transpiler import CastColumn, Transpiler
from napkin_core.sql.types.sql_type import NULL, TEXT, SqlType, distinct_names


def used(transpiler: Transpiler, use: Use, node: exp.Expr | None = None) -> exp.Expr:
    target = use.target
    if node and not transpiler.target.is_duckdb and (use.members or isinstance(target, FromItem)):
        transpiler.note_gap(node, f"{transpiler.target.title} has no rule for a row or its fields")
    if node and node.meta_get("is_detached"):
        return transpiler.null(transpiler.types[id(node)])
    if (
        transpiler.hides_structs
        and use.members
        and node
        and _is_free_of_grouping(transpiler, target, node)
    ):
        return transpiler.null(transpiler.types[id(node)])
    if isinstance(target, VisibleColumn):
        slots = [slot_value(transpiler, slot) for slot in target.slots]
        value = slots[0] if len(slots) == 1 else function_call("coalesce", *slots)
    elif isinstance(target, Projection):
        value = exp.Placeholder(this=transpiler.name_for(target, "alias"))
        transpiler.aliases[value.name] = target
    elif isinstance(target, FromItem):
        fields = target.output.fields
        pairs = [(field.name, slot_value(transpiler, Slot(target, field))) for field in fields]
        value = transpiler.null(NULL) if target.output.is_open else struct(transpiler, pairs)
    elif isinstance(target, Local):
        value = quoted(target.name)
    elif target.name.startswith('"'):
        value = exp.Literal.string(target.name[1:])
    elif transpiler.execution and target.name.lower() == "_table_suffix":
        value = raw("_table_suffix")
    elif (
        transpiler.execution
        and target.candidates is None
        and (sql := transpiler.execution.variable(target.name.lower()))
    ):
        value = raw(sql)
    else:
        value = transpiler.null(target.type)
        transpiler.note_gap(node or transpiler.analysis.tree, f"{target.name} has no value here")
    return with_members(transpiler, value, use.members)


def _is_free_of_grouping(transpiler: Transpiler, target: object, node: exp.Expr) -> bool:
    is_aggregated = isinstance(node.parent, exp.AggFunc) and not isinstance(
        node.parent.parent, exp.Window
    )
    return isinstance(target, VisibleColumn) and (
        is_aggregated or target.slots[0].relation not in transpiler.grouped
    )


def slot_value(transpiler: Transpiler, slot: Slot) -> exp.Expr:
    relation, field = slot
    if field.member_of is not None:
        holder = slot_value(transpiler, Slot(relation, field.member_of))
        position = 0 if field.name else relation.output.fields.index(field) + 1
        return with_members(
            transpiler, holder, [Member(field.member_of.type, field.name, position)]
        )
    name = transpiler.columns_of(relation)[field]
    column = exp.Column(this=quoted(name), table=quoted(transpiler.name_for(relation, "r")))
    if not (field.stored and isinstance(field.stored[1], CastColumn)):
        return column
    return transpiler.cast(column, field.type)


def with_members(transpiler: Transpiler, value: exp.Expr, members: Iterable[Member]) -> exp.Expr:
    for holder, name, position in members:
        if holder.kind == "STRUCT" and transpiler.hides_structs and (member := holder.field(name)):
            value = transpiler.stand_in([value, exp.Literal.string(member[0])], member[1])
        elif holder.kind == "STRUCT" and position and not name:
            value = function_call("struct_extract_at", value, exp.Literal.number(position))
        elif holder.kind == "STRUCT" and holder.field(name):
            value = function_call(
                "struct_extract", value, exp.Literal.string(holder.name_in_duckdb(name))
            )
        elif holder.family is Family.JSON or holder.kind in ("VARIANT", "SUPER"):
            path = '$."{}"'.format(name.replace('"', '\\"'))
            value = function_call("json_extract", value, exp.Literal.string(path))
        elif holder.kind == "MAP":
            value = function_call("map_extract_value", value, exp.Literal.string(name))
        elif holder.kind == "ARRAY" and transpiler.dialect.fields_of_arrays:
            inner = with_members(transpiler, quoted("_element"), [Member(holder.element, name)])
            picking = exp.Lambda(this=inner, expressions=[quoted("_element")], colon=True)
            value = function_call("list_transform", value, picking)
        else:
            value = transpiler.null(NULL)
    return value


def struct(transpiler: Transpiler, pairs: list[tuple[str, exp.Expr]]) -> exp.Expr:
    if transpiler.hides_structs:
        return transpiler.stand_in([value for _, value in pairs if not is_null(value)], NULL)
    names = distinct_names([name for name, _ in pairs])
    fields = zip(names, pairs, strict=True)
    return function_call(
        "struct_pack", *(exp.PropertyEQ(this=quoted(n), expression=v) for n, (_, v) in fields)
    )


def constructed(transpiler: Transpiler, node: exp.Struct, found: SqlType) -> exp.Expr:
    if not found.fields:
        return transpiler.null(NULL)
    values = [
        i.expression if isinstance(i, exp.PropertyEQ) else i.unalias() for i in node.expressions
    ]
    pairs = zip(found.fields, values, strict=True)
    return struct(transpiler, [(name, value) for (name, _), value in pairs])


def subscripted(transpiler: Transpiler, node: exp.Bracket) -> exp.Expr:
    types = transpiler.types
    holder = types.get(id(node.this), NULL)
    if len(node.expressions) != 1 or holder.kind in ("NULL", "UNKNOWN"):
        return transpiler.null(types[id(node)])
    if holder.kind == "STRUCT" and transpiler.hides_structs:
        return transpiler.stand_in([node.this, *node.expressions], types[id(node)])
    index, base = node.expressions[0], node.args["offset"]
    if isinstance(index, exp.Slice):
        ends = [index.this or exp.Literal.number(1), index.expression or exp.Literal.number(-1)]
        return function_call("array_slice", node.this, *ends)
    if holder.kind == "STRUCT" and isinstance(index, exp.Literal) and holder.fields:
        position = (index.to_py() - base) % len(holder.fields) if index.is_int else None
        if position is None:
            return with_members(transpiler, node.this, [Member(holder, index.name)])
        return function_call("struct_extract_at", node.this, exp.Literal.number(position + 1))
    if types.get(id(index), NULL).kind == "DECIMAL" and holder.kind != "MAP":
        index = transpiler.cast(index, SqlType("BIGINT"))
        transpiler.note_type(index, SqlType("BIGINT"))
        transpiler.analysis.kept_alive.append(index)
    if holder.kind == "ARRAY" or holder == TEXT:
        return function_call("array_extract", node.this, _plus(index, 1 - base))
    if types.get(id(index), NULL).family is Family.NUMBER:
        index = _plus(index, transpiler.dialect.sqlglot.INDEX_OFFSET - base)
        if transpiler.execution and transpiler.dialect.value_tables:
            # As a pointer, since DuckDB would count a negative position from the end.
            index = function_call("printf", exp.Literal.string("/%d"), index)
    return function_call(
        "map_extract_value" if holder.kind == "MAP" else "json_extract", node.this, index
    )


def _plus(index: exp.Expr, amount: int) -> exp.Expr:
    if not amount:
        return index
    return exp.Add(this=exp.Paren(this=index), expression=exp.Literal.number(amount))


def converted(
    transpiler: Transpiler, value: exp.Expr, source: SqlType, target: SqlType
) -> exp.Expr:
    """Casts a struct by position, where DuckDB would go by name."""
    if transpiler.hides_structs:
        return transpiler.stand_in([value], target)
    if not _is_renamed(source, target):
        return transpiler.cast(value, target)
    if source.kind == "ARRAY":
        name = quoted(transpiler.name_for(value, "element"))
        transpiler.analysis.kept_alive.append(value)
        body = converted(transpiler, name.copy(), source.element, target.element)
        return function_call(
            "list_transform", value, exp.Lambda(this=body, expressions=[name], colon=True)
        )
    is_built = isinstance(value, exp.Tuple) or value.name == "struct_pack"
    if is_built:
        cells = [
            cell.expression if isinstance(cell, exp.PropertyEQ) else cell
            for cell in value.expressions
        ]
    else:
        numbers = (exp.Literal.number(n + 1) for n in range(len(source.fields)))
        cells = [
            function_call("struct_extract_at", transpiler.copy(value), number) for number in numbers
        ]
    triples = zip(cells, source.fields, target.fields, strict=True)
    packed = struct(
        transpiler,
        [(name, converted(transpiler, cell, old, new)) for cell, (_, old), (name, new) in triples],
    )
    present = exp.Not(this=exp.Is(this=exp.Paren(this=value), expression=exp.Null()))
    return packed if is_built else exp.Case(ifs=[exp.If(this=present, true=packed)])


def _is_renamed(source: SqlType, target: SqlType) -> bool:
    if (
        source.kind != target.kind
        or source.kind == "MAP"
        or len(source.fields) != len(target.fields)
    ):
        return False
    pairs = zip(source.fields, target.fields, strict=True)
    is_struct = source.kind == "STRUCT"
    return any(
        (is_struct and (not old or old.lower() != new.lower())) or _is_renamed(one, two)
        for (old, one), (new, two) in pairs
    )
