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
from napkin_core.sql.transpile.transpiler import CastColumn, Transpiler, call, is_null, quoted, raw
from napkin_core.sql.types.sql_type import NULL, TEXT, SqlType, distinct_names


def used(t: Transpiler, use: Use, node: exp.Expr | None = None) -> exp.Expr:
    target = use.target
    if node and not t.target.is_duckdb and (use.members or isinstance(target, FromItem)):
        t.doubt(node, f"{t.target.title} has no rule for a row or its fields")
    if node and node.meta_get("is_detached"):
        return t.null(t.analysis.types[id(node)])
    if t.hides_structs and use.members and node and _is_free_of_grouping(t, target, node):
        return t.null(t.analysis.types[id(node)])
    if isinstance(target, VisibleColumn):
        slots = [slot_value(t, slot) for slot in target.slots]
        value = slots[0] if len(slots) == 1 else call("coalesce", *slots)
    elif isinstance(target, Projection):
        value = exp.Placeholder(this=t.name_for(target, "alias"))
        t.aliases[value.name] = target
    elif isinstance(target, FromItem):
        fields = target.output.fields
        pairs = [(field.name, slot_value(t, Slot(target, field))) for field in fields]
        value = t.null(NULL) if target.output.is_open else struct(t, pairs)
    elif isinstance(target, Local):
        value = quoted(target.name)
    elif target.name.startswith('"'):
        value = exp.Literal.string(target.name[1:])
    elif t.rows and target.name.lower() == "_table_suffix":
        value = raw("_table_suffix")
    elif t.rows and target.candidates is None and (sql := t.rows.variable(target.name.lower())):
        value = raw(sql)
    else:
        value = t.null(target.type)
        t.doubt(node or t.analysis.tree, f"{target.name} has no value here")
    return with_members(t, value, use.members)


def _is_free_of_grouping(t: Transpiler, target: object, node: exp.Expr) -> bool:
    is_aggregated = isinstance(node.parent, exp.AggFunc) and not isinstance(
        node.parent.parent, exp.Window
    )
    return isinstance(target, VisibleColumn) and (
        is_aggregated or target.slots[0].relation not in t.grouped
    )


def slot_value(t: Transpiler, slot: Slot) -> exp.Expr:
    relation, field = slot
    if field.member_of is not None:
        holder = slot_value(t, Slot(relation, field.member_of))
        position = 0 if field.name else relation.output.fields.index(field) + 1
        return with_members(t, holder, [Member(field.member_of.type, field.name, position)])
    name = t.columns_of(relation)[field]
    column = exp.Column(this=quoted(name), table=quoted(t.name_for(relation, "r")))
    if not (field.stored and isinstance(field.stored[1], CastColumn)):
        return column
    return t.cast(column, field.type)


def with_members(t: Transpiler, value: exp.Expr, members: Iterable[Member]) -> exp.Expr:
    for holder, name, position in members:
        if holder.kind == "STRUCT" and t.hides_structs and (member := holder.field(name)):
            value = t.stand_in([value, exp.Literal.string(member[0])], member[1])
        elif holder.kind == "STRUCT" and position and not name:
            value = call("struct_extract_at", value, exp.Literal.number(position))
        elif holder.kind == "STRUCT" and holder.field(name):
            value = call("struct_extract", value, exp.Literal.string(holder.name_in_duckdb(name)))
        elif holder.family is Family.JSON or holder.kind in ("VARIANT", "SUPER"):
            path = '$."{}"'.format(name.replace('"', '\\"'))
            value = call("json_extract", value, exp.Literal.string(path))
        elif holder.kind == "MAP":
            value = call("map_extract_value", value, exp.Literal.string(name))
        elif holder.kind == "ARRAY" and t.analysis.dialect.fields_of_arrays:
            inner = with_members(t, quoted("_element"), [Member(holder.element, name)])
            picking = exp.Lambda(this=inner, expressions=[quoted("_element")], colon=True)
            value = call("list_transform", value, picking)
        else:
            value = t.null(NULL)
    return value


def struct(t: Transpiler, pairs: list[tuple[str, exp.Expr]]) -> exp.Expr:
    if t.hides_structs:
        return t.stand_in([value for _, value in pairs if not is_null(value)], NULL)
    names = distinct_names([name for name, _ in pairs])
    fields = zip(names, pairs, strict=True)
    return call(
        "struct_pack", *(exp.PropertyEQ(this=quoted(n), expression=v) for n, (_, v) in fields)
    )


def constructed(t: Transpiler, node: exp.Struct, found: SqlType) -> exp.Expr:
    if not found.fields:
        return t.null(NULL)
    values = [
        i.expression if isinstance(i, exp.PropertyEQ) else i.unalias() for i in node.expressions
    ]
    pairs = zip(found.fields, values, strict=True)
    return struct(t, [(name, value) for (name, _), value in pairs])


def subscripted(t: Transpiler, node: exp.Bracket) -> exp.Expr:
    types = t.analysis.types
    holder = types.get(id(node.this), NULL)
    if len(node.expressions) != 1 or holder.kind in ("NULL", "UNKNOWN"):
        return t.null(types[id(node)])
    if holder.kind == "STRUCT" and t.hides_structs:
        return t.stand_in([node.this, *node.expressions], types[id(node)])
    index, base = node.expressions[0], node.args["offset"]
    if isinstance(index, exp.Slice):
        ends = [index.this or exp.Literal.number(1), index.expression or exp.Literal.number(-1)]
        return call("array_slice", node.this, *ends)
    if holder.kind == "STRUCT" and isinstance(index, exp.Literal) and holder.fields:
        position = (index.to_py() - base) % len(holder.fields) if index.is_int else None
        if position is None:
            return with_members(t, node.this, [Member(holder, index.name)])
        return call("struct_extract_at", node.this, exp.Literal.number(position + 1))
    if types.get(id(index), NULL).kind == "DECIMAL" and holder.kind != "MAP":
        index = t.cast(index, SqlType("BIGINT"))
        t.note_type(index, SqlType("BIGINT"))
        t.analysis.kept_alive.append(index)
    if holder.kind == "ARRAY" or holder == TEXT:
        return call("array_extract", node.this, _plus(index, 1 - base))
    if types.get(id(index), NULL).family is Family.NUMBER:
        index = _plus(index, t.analysis.dialect.sqlglot.INDEX_OFFSET - base)
        if t.rows and t.analysis.dialect.value_tables:
            # As a pointer, since DuckDB would count a negative position from the end.
            index = call("printf", exp.Literal.string("/%d"), index)
    return call("map_extract_value" if holder.kind == "MAP" else "json_extract", node.this, index)


def _plus(index: exp.Expr, amount: int) -> exp.Expr:
    if not amount:
        return index
    return exp.Add(this=exp.Paren(this=index), expression=exp.Literal.number(amount))


def converted(t: Transpiler, value: exp.Expr, source: SqlType, target: SqlType) -> exp.Expr:
    """Casts a struct by position, where DuckDB would go by name."""
    if t.hides_structs:
        return t.stand_in([value], target)
    if not _is_renamed(source, target):
        return t.cast(value, target)
    if source.kind == "ARRAY":
        name = quoted(t.name_for(value, "element"))
        t.analysis.kept_alive.append(value)
        body = converted(t, name.copy(), source.element, target.element)
        return call("list_transform", value, exp.Lambda(this=body, expressions=[name], colon=True))
    is_built = isinstance(value, exp.Tuple) or value.name == "struct_pack"
    if is_built:
        cells = [
            cell.expression if isinstance(cell, exp.PropertyEQ) else cell
            for cell in value.expressions
        ]
    else:
        numbers = (exp.Literal.number(n + 1) for n in range(len(source.fields)))
        cells = [call("struct_extract_at", t.copy(value), number) for number in numbers]
    triples = zip(cells, source.fields, target.fields, strict=True)
    packed = struct(
        t, [(name, converted(t, cell, old, new)) for cell, (_, old), (name, new) in triples]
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
