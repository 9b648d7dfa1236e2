"""Transpiles references to columns, struct fields and subscripts, and builds structs."""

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
from napkin_core.sql.transpile.nodes import column_ref, function_call, quoted, raw_sql
from napkin_core.sql.transpile.transpiler import CastColumn, Transpiler
from napkin_core.sql.types.sql_type import NULL, TEXT, SqlType, distinct_names


def transpile_use(transpiler: Transpiler, use: Use, node: exp.Expr | None = None) -> exp.Expr:
    """The SQL for what a name refers to. `node` is the name, where the query has one."""
    target = use.target
    if node and not transpiler.target.is_duckdb and (use.members or isinstance(target, FromItem)):
        transpiler.note_gap(node, f"{transpiler.target.title} has no rule for a row or its fields")
    if node and (node.meta_get("is_detached") or _is_hidden_field(transpiler, use, node)):
        return transpiler.null(transpiler.types[id(node)])
    execution = transpiler.execution
    if isinstance(target, VisibleColumn):
        slots = [_slot_value(transpiler, slot) for slot in target.slots]
        value = slots[0] if len(slots) == 1 else function_call("coalesce", *slots)
    elif isinstance(target, Projection):
        value = exp.Placeholder(this=transpiler.name_for(target, "alias"))
        transpiler.aliases[value.name] = target
    elif isinstance(target, FromItem):
        fields = target.output.fields
        pairs = [(field.name, _slot_value(transpiler, Slot(target, field))) for field in fields]
        value = transpiler.null(NULL) if target.output.is_open else build_struct(transpiler, pairs)
    elif isinstance(target, Local):
        value = quoted(target.name)
    elif target.name.startswith('"'):
        value = exp.Literal.string(target.name[1:])
    elif execution and target.name.lower() == "_table_suffix":
        value = raw_sql("_table_suffix")
    elif (
        execution and target.candidates is None and (sql := execution.variable(target.name.lower()))
    ):
        value = raw_sql(sql)
    else:
        value = transpiler.null(target.type)
        transpiler.note_gap(node or transpiler.analysis.tree, f"{target.name} has no value here")
    return with_members(transpiler, value, use.members)


def _is_hidden_field(transpiler: Transpiler, use: Use, node: exp.Expr) -> bool:
    """A dry run need not read a struct for one of its fields, unless grouping depends on it."""
    if not (transpiler.hides_structs and use.members and isinstance(use.target, VisibleColumn)):
        return False
    call = node.parent
    is_aggregated = isinstance(call, exp.AggFunc) and not isinstance(call.parent, exp.Window)
    return is_aggregated or use.target.slots[0].relation not in transpiler.grouped


def _slot_value(transpiler: Transpiler, slot: Slot) -> exp.Expr:
    relation, field = slot
    if field.member_of is not None:
        holder = _slot_value(transpiler, Slot(relation, field.member_of))
        position = 0 if field.name else relation.output.fields.index(field) + 1
        member = Member(field.member_of.type, field.name, position)
        return with_members(transpiler, holder, [member])
    column = column_ref(transpiler.columns_of(relation)[field], transpiler.name_for(relation, "r"))
    is_cast = field.stored and isinstance(field.stored[1], CastColumn)
    return transpiler.cast(column, field.type) if is_cast else column


def with_members(transpiler: Transpiler, value: exp.Expr, members: Iterable[Member]) -> exp.Expr:
    for holder, name, position in members:
        if holder.kind == "STRUCT" and transpiler.hides_structs and (member := holder.field(name)):
            value = transpiler.stand_in([value, exp.Literal.string(member[0])], member[1])
        elif holder.kind == "STRUCT" and position and not name:
            value = function_call("struct_extract_at", value, exp.Literal.number(position))
        elif holder.kind == "STRUCT" and holder.field(name):
            key = exp.Literal.string(holder.name_in_duckdb(name))
            value = function_call("struct_extract", value, key)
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


def build_struct(transpiler: Transpiler, pairs: list[tuple[str, exp.Expr]]) -> exp.Expr:
    if transpiler.hides_structs:
        return transpiler.stand_in([v for _, v in pairs if not v.meta_get("is_null")], NULL)
    names = distinct_names([name for name, _ in pairs])
    fields = zip(map(quoted, names), pairs, strict=True)
    arguments = (exp.PropertyEQ(this=name, expression=value) for name, (_, value) in fields)
    return function_call("struct_pack", *arguments)


def transpile_struct(transpiler: Transpiler, node: exp.Struct) -> exp.Expr:
    found = transpiler.full_types[id(node)]
    if not found.fields:
        return transpiler.null(NULL)
    pairs = zip(found.fields, node.expressions, strict=True)
    return build_struct(transpiler, [(name, _field_value(item)) for (name, _), item in pairs])


def _field_value(item: exp.Expr) -> exp.Expr:
    return item.expression if isinstance(item, exp.PropertyEQ) else item.unalias()


def transpile_subscript(transpiler: Transpiler, node: exp.Bracket) -> exp.Expr:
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
    name = "map_extract_value" if holder.kind == "MAP" else "json_extract"
    return function_call(name, node.this, index)


def _plus(index: exp.Expr, amount: int) -> exp.Expr:
    if not amount:
        return index
    return exp.Add(this=exp.Paren(this=index), expression=exp.Literal.number(amount))


def cast_by_position(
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
        body = cast_by_position(transpiler, name.copy(), source.element, target.element)
        function = exp.Lambda(this=body, expressions=[name], colon=True)
        return function_call("list_transform", value, function)
    is_built = isinstance(value, exp.Tuple) or value.name == "struct_pack"
    if is_built:
        cells = [c.expression if isinstance(c, exp.PropertyEQ) else c for c in value.expressions]
    else:
        numbers = (exp.Literal.number(n + 1) for n in range(len(source.fields)))
        cells = [function_call("struct_extract_at", transpiler.copy(value), n) for n in numbers]
    fields = []
    for cell, (_, old), (label, new) in zip(cells, source.fields, target.fields, strict=True):
        fields.append((label, cast_by_position(transpiler, cell, old, new)))
    packed = build_struct(transpiler, fields)
    present = exp.Not(this=exp.Is(this=exp.Paren(this=value), expression=exp.Null()))
    return packed if is_built else exp.Case(ifs=[exp.If(this=present, true=packed)])


def _is_renamed(source: SqlType, target: SqlType) -> bool:
    is_alike = source.kind == target.kind and len(source.fields) == len(target.fields)
    if not is_alike or source.kind == "MAP":
        return False
    pairs = zip(source.fields, target.fields, strict=True)
    is_struct = source.kind == "STRUCT"
    return any(
        (is_struct and (not old or old.lower() != new.lower())) or _is_renamed(one, two)
        for (old, one), (new, two) in pairs
    )
