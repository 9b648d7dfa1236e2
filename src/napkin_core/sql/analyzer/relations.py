"""Resolves one item of a FROM: a table, a CTE, a subquery, an UNNEST or a table function."""

import re
from itertools import chain, repeat

from sqlglot import exp

from napkin_core.common.errors import InputError
from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.calls import called_name, own_call, routines_called
from napkin_core.sql.analyzer.expressions import type_of
from napkin_core.sql.analyzer.scopes import Field, FromItem, Output, Scope
from napkin_core.sql.known_dialects import DUCKDB
from napkin_core.sql.parser.parsing import span
from napkin_core.sql.parser.references import defining_cte, is_array_path, is_named, table_name
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.sql_type import (
    BIGINT,
    UNKNOWN,
    SqlType,
    array_of,
    from_sqlglot,
    parse_type,
)

_COLUMNS_COMMENT = re.compile(r"napkin:\s*columns\((.*)\)")
_SERIES = (exp.ExplodingGenerateSeries, exp.GenerateSeries)


def resolve_relation(a: Analysis, node: exp.Expr, outer: Scope | None, left: Scope) -> FromItem:
    """`left` sees the items before this one, and `outer` does not."""
    if isinstance(node, exp.Table) and is_array_path(node, a.dialect):
        node = a.swap(node, _as_unnest(node))
    inner = node.this if isinstance(node, exp.Lateral | exp.Table | exp.TableFromRows) else node
    if node.args.get("pivots"):
        relation = _opaque(a, node, "a PIVOT whose columns depend on the rows")
    elif isinstance(node, exp.Table) and is_named(node) and not _is_file(a, node):
        relation = _named(a, node)
    elif isinstance(inner, exp.Query | exp.Values):
        is_lateral = isinstance(node, exp.Lateral) or a.dialect.implicit_lateral
        output = a.query(a, inner, left if is_lateral else outer)
        relation = FromItem(node, "the subquery", output)
    elif arrays := arrays_of(a, inner):
        relation = _unnested(a, node, inner, arrays, left)
    else:
        relation = _table_function(a, node, inner, left)
    if relation.output.is_value and not relation.value:
        relation.value = relation.output.fields[0]
    _apply_alias(a, relation)
    a.relations[id(node)] = relation
    return relation


def cte_output(a: Analysis, cte: exp.CTE) -> Output:
    """Resolved on demand, since under RECURSIVE a CTE may read a later one."""
    if id(cte) not in a.outputs:
        a.outputs[id(cte)] = Output([], is_open=True)
        output = a.query(a, cte.this, a.cte_scopes.get(id(cte)))
        a.outputs[id(cte)] = renamed(a, output, cte.args["alias"])
    return a.outputs[id(cte)]


def _is_file(a: Analysis, node: exp.Table) -> bool:
    start = node.this.meta_get("start")
    return start is not None and a.text.value[start] == "'" and not a.dialect.quoted_strings


def _named(a: Analysis, node: exp.Table) -> FromItem:
    if cte := defining_cte(node, a.dialect):
        a.used_ctes.add(id(cte))
        return FromItem(node, node.name, cte_output(a, cte), (a.key(node.this),), cte=cte)
    written = table_name(node, a.dialect)
    name, shape, *_ = a.context.find_table(written)
    case = a.dialect.columns
    fields = [Field(c.name, c.keys(case), c.type, stored=(name, c)) for c in shape.columns]
    output = Output(fields, shape.is_open, (name,) if shape.is_open else ())
    path = tuple(case.key(*part) for part in (*name.parts[: -len(written.parts)], *written.parts))
    return FromItem(node, str(name), output, path, table=(name, shape))


def _as_unnest(node: exp.Table) -> exp.Unnest:
    first, *members = (part.copy() for part in node.parts)
    path = exp.Dot.build([exp.Column(this=members[0], table=first), *members[1:], exp.Null()]).this
    name = node.args["alias"].this if node.args.get("alias") else node.parts[-1]
    alias = exp.TableAlias(columns=[name.copy()])
    return exp.Unnest(expressions=[path], alias=alias, joins=node.args.get("joins"))


def arrays_of(a: Analysis, call: exp.Expr) -> list[exp.Expr]:
    """What gives the rows of a FROM item that has one for each element."""
    if isinstance(call, exp.Unnest):
        return list(call.expressions) if not a.dialect.paths_in_from else []
    if isinstance(call, exp.Explode) and not isinstance(call.this, exp.Kwarg):
        return [call.this] if a.dialect.name != "snowflake" else []
    return [call] if isinstance(call, _SERIES) and not a.dialect.is_duckdb else []


def _unnested(
    a: Analysis, node: exp.Expr, call: exp.Expr, arrays: list[exp.Expr], left: Scope
) -> FromItem:
    types = [_array_type(a, array, left) for array in arrays]
    if a.context.validator and isinstance(call, exp.Explode):
        a.context.validator.columns_of(a, call)
    if types[0].kind == "MAP":
        fields = [
            _field(a, n, t, arrays[0])
            for n, (_, t) in zip(("key", "value"), types[0].fields, strict=False)
        ]
        fields[:0] = [_field(a, "pos", SqlType("INT"))] * isinstance(call, exp.Posexplode)
        return FromItem(node, "UNNEST", Output(fields), is_opaque=True)
    alias = node.args.get("alias")
    name = "generate_series" if isinstance(call, _SERIES) else "unnest"
    name = "col" if isinstance(call, exp.Explode) else name
    if alias and a.dialect.value_tables:
        name = (alias.columns or [alias.this])[0].name
    elif alias and a.dialect.unnest_named_by_alias and len(arrays) == 1:
        name = alias.name
    elements = [_field(a, name, t.element, array) for t, array in zip(types, arrays, strict=True)]
    position = call.args.get("offset") or node.args.get("ordinality")
    extra = []
    if position or isinstance(call, exp.Posexplode):
        label = position.name if isinstance(position, exp.Expr) else "ordinality"
        counter = ("pos", SqlType("INT")) if isinstance(call, exp.Posexplode) else (label, BIGINT)
        extra = [_field(a, *counter)]
    relation = FromItem(node, "UNNEST", Output(elements + extra), elements=elements + extra)
    if isinstance(call, exp.Posexplode):
        relation.output = Output(extra + elements)
    if a.dialect.value_tables:
        _make_value_table(a, relation, extra, is_named=bool(alias))
    return relation


def _array_type(a: Analysis, node: exp.Expr, scope: Scope) -> SqlType:
    found = type_of(a, node, scope)
    if isinstance(node, exp.ExplodingGenerateSeries):
        return array_of(found)
    if a.dialect.strict_arguments and found.kind not in ("ARRAY", "UNKNOWN", "NULL", "TSVECTOR"):
        message = f"UNNEST takes an array, but {a.spelling(node)} is {found.sql(a.dialect)}"
        if not found.approximate and not node.is_string:
            a.report(node, "type-mismatch", message)
    return array_of(found) if found.kind == "NULL" else found


def _make_value_table(a: Analysis, relation: FromItem, extra: list[Field], is_named: bool) -> None:
    value = relation.value = relation.elements[0]
    relation.path = value.keys if is_named else ()
    relation.label = value.name if is_named else "UNNEST"
    if not is_named:
        value.name, value.keys = "", ()
    if value.type.kind in ("STRUCT", "UNKNOWN", "NULL"):
        members = [_field(a, name, inner, value) for name, inner in value.type.fields]
        for member in members:
            member.member_of, member.member = value, member.name
        relation.output = Output(members + extra, is_open=not members)


def _table_function(a: Analysis, node: exp.Expr, call: exp.Expr, left: Scope) -> FromItem:
    for argument in list(call.iter_expressions()) if isinstance(call, exp.Func) else ():
        type_of(a, argument, left)
    name = (call.name if isinstance(call, exp.Anonymous) else call.key).lower()
    start, end = call.meta_get("start"), call.meta_get("end")
    name = a.text.value[start : end + 1] if start is not None else name
    if (shape := _declared_columns(a, node, call)) and not shape.is_open:
        fields = [Field(c.name, c.keys(a.dialect.columns), c.type, (call,)) for c in shape.columns]
        relation = FromItem(
            node, name, Output(fields), (a.dialect.columns.key(name),), is_opaque=True
        )
        relation.value = fields[0] if len(fields) == 1 and a.dialect.unnest_named_by_alias else None
        return relation
    columns = a.context.oracle.columns_of(call, a.types) if a.dialect.is_duckdb else None
    if columns is not None:
        if node.args.get("ordinality"):
            columns += (Column("ordinality", BIGINT),)
        fields = [_field(a, column.name, column.type, call) for column in columns]
        return FromItem(node, name, Output(fields), (name.lower(),))
    alias = node.args.get("alias")
    if a.context.validator and (columns := a.context.validator.columns_of(a, call)) is not None:
        return _engines_own(a, node, call, name, columns)
    if alias and alias.columns and all(isinstance(c, exp.ColumnDef) for c in alias.columns):
        types = [from_sqlglot(column.args.get("kind"), a.dialect) for column in alias.columns]
        fields = [_field(a, c.name, t, call) for c, t in zip(alias.columns, types, strict=True)]
        return FromItem(node, name, Output(fields), is_opaque=True)
    relation = _opaque(a, node, name if isinstance(call, exp.Func) else "this")
    relation.path = (a.dialect.columns.key(name),)
    return relation


def _engines_own(
    a: Analysis, node: exp.Expr, call: exp.Expr, name: str, columns: tuple[Column, ...]
) -> FromItem:
    alias = node.args.get("alias")
    key = a.key(alias.this) if alias and alias.this else a.dialect.columns.key(name)
    fields = [_field(a, column.name or key, column.type, call) for column in columns]
    extra = [_field(a, "ordinality", BIGINT)] if node.args.get("ordinality") else []
    value = fields[0] if len(fields + extra) == 1 else None
    return FromItem(node, name, Output(fields + extra), (key,), value=value, is_opaque=True)


def _declared_columns(a: Analysis, node: exp.Expr, call: exp.Expr) -> Shape | None:
    """By a comment on the call's line, a routine, or a source of the function's name."""
    start = call.meta_get("start") or (span(call) or (0,))[0]
    line = a.text.value[start:].partition("\n")[0]
    if comment := _COLUMNS_COMMENT.search(line):
        text = f"STRUCT<{comment[1]}>" if a.dialect.value_tables else f"STRUCT({comment[1]})"
        row = parse_type(text, a.dialect) or parse_type(text, DUCKDB)
        if row is None or not row.fields:
            raise InputError.at(
                a.place(call), "unknown-type", "columns(...) takes names, each with a type"
            )
        return Shape(tuple(Column(name, found, exact=False) for name, found in row.fields))
    qualifiers = [part.name for key in ("catalog", "db") if (part := node.args.get(key))]
    name = called_name(a, call, qualifiers)
    if routines := routines_called(a, name):
        found = own_call(a, call, routines)
        return found.columns or Shape((Column(routines[0].name.last.text, found.type),))
    return a.context.declared_columns(name) if name else None


def _opaque(a: Analysis, node: exp.Expr, subject: str) -> FromItem:
    message = f"napkin cannot tell the columns of {subject}, so what reads them is not checked"
    hint = "say them on its line, as in -- napkin: columns(id INT, name TEXT)"
    a.gap(node, "unchecked-construct", message, hint)
    return FromItem(node, subject, Output([], is_open=True), is_opaque=True)


def _field(a: Analysis, name: str, found: SqlType, *inputs: exp.Expr | Field) -> Field:
    return Field(name, (a.dialect.columns.key(name, True),), found, inputs)


def _apply_alias(a: Analysis, relation: FromItem) -> None:
    node = relation.node
    pivots = node.args.get("pivots")
    alias = (pivots[-1] if pivots else node).args.get("alias")
    alias = alias or (node.this.args.get("alias") if isinstance(node, exp.Lateral) else None)
    if alias is None or (relation.elements and a.dialect.value_tables):
        return
    if alias.this:
        relation.path = (a.key(alias.this),)
        relation.label = relation.label if relation.table or relation.cte else alias.name
    fields = relation.output.fields
    is_call = not (relation.table or relation.cte or isinstance(node.this, exp.Query | exp.Values))
    if a.dialect.is_duckdb and is_call and len(fields) == 1 and not isinstance(node, exp.Values):
        fields[0].name, fields[0].keys = alias.name, (*relation.path, *fields[0].keys)
    if alias.columns:
        before = relation.output.fields
        relation.output = renamed(a, relation.output, alias)
        new = dict(zip(before, relation.output.fields, strict=False))
        relation.elements = [new[element] for element in relation.elements]
        relation.value = relation.value and new.get(relation.value, relation.value)


def renamed(a: Analysis, output: Output, alias: exp.Expr) -> Output:
    """Applies the list in `name(a, b)`."""
    names = [c.this if isinstance(c, exp.ColumnDef) else c for c in alias.args.get("columns") or ()]
    if not names:
        return output
    if len(names) > len(output.fields) and not output.is_open and not a.dialect.is_duckdb:
        message = f"{len(names)} columns are named, but there are {len(output.fields)}"
        a.report(names[len(output.fields)], "column-count", message)
    # Among unknown columns, any one may stand at a position.
    old = [] if output.is_open else output.fields
    anyone = Field("", (), UNKNOWN, (output, *output.fields))
    fields = []
    for name, source in zip(names, chain(old, repeat(anyone)), strict=False):
        stored = a.dialect.columns.stored(name.name, bool(name.args.get("quoted")))
        fields.append(Field(stored, (a.key(name),), source.type, (source,)))
    return Output(fields + old[len(names) :], output.is_open, output.open_tables, output.is_opaque)
