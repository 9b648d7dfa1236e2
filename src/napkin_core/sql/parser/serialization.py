"""Converts references, shapes and column lineage to and from JSON data, for the cache."""

import json
from functools import lru_cache
from typing import Any

from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Case, Name, Part
from napkin_core.sql.parser.references import Reference
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.lineage import LineageEdge, LineageRole, Mention, QueryLineage
from napkin_core.sql.types.sql_type import SqlType


def name_from(parts: list[list[Any]], case: Case) -> Name:
    return Name(tuple(Part(*part) for part in parts), case)


def reference_data(found: Reference) -> list[Any]:
    parts = found.name.parts
    return [parts, found.start, found.end, found.takes_alias, found.alias, found.qualifiers]


def reference_from(data: list[Any], case: Case) -> Reference:
    parts, start, end, takes_alias, alias, qualifiers = data
    spans = [(first, last) for first, last in qualifiers]
    return Reference(name_from(parts, case), start, end, takes_alias, alias and Part(*alias), spans)


@lru_cache(maxsize=4096)
def _type_text(found: SqlType) -> str:
    is_plain = found == SqlType(found.kind) and found.kind.isalnum()
    return found.kind if is_plain else json.dumps(found, separators=(",", ":"))


@lru_cache(maxsize=4096)
def _type_from_text(text: str) -> SqlType:
    return SqlType(text) if text.isalnum() else _type(json.loads(text))


def _type(data: list[Any]) -> SqlType:
    kind, size, fields, is_approximate = data
    return SqlType(kind, tuple(size), tuple((name, _type(t)) for name, t in fields), is_approximate)


def shape_data(shape: Shape) -> list[Any]:
    """Keeps what a query can tell of a table, and leaves out the declarations."""
    columns = shape.columns
    inexact = [position for position, column in enumerate(columns) if not column.exact]
    rules = ((c.refuses_null, c.has_default, c.is_generated, c.default) for c in columns)
    ruled = [[position, *each] for position, each in enumerate(rules) if any(each)]
    types = [_type_text(c.type) for c in columns]
    return [shape.names, types, inexact, shape.is_open, shape.key, ruled]


def shape_from(data: list[Any]) -> Shape:
    names, types, inexact, is_open, key, ruled = data
    columns = list(map(Column, names, map(_type_from_text, types)))
    for position in inexact:
        columns[position] = Column(names[position], columns[position].type, False)
    for n, refuses_null, has_default, is_generated, default in ruled:
        columns[n] = columns[n]._replace(
            refuses_null=refuses_null,
            has_default=has_default,
            is_generated=is_generated,
            default=default,
        )
    return Shape(tuple(columns), is_open, tuple(key))


def lineage_text(lineage: QueryLineage | None, text: Text) -> str | None:
    """Gives None if an edge is mentioned in another text, whose offsets would not keep."""
    if lineage is None:
        return "null"
    edges = [edge for each in lineage.values() for edge in each]
    if any(edge.mention.text is not text for edge in edges):
        return None
    tables = {name: number for number, name in enumerate(dict.fromkeys(e.table for e in edges))}

    def row(edge: LineageEdge) -> tuple[object, ...]:
        table, column, mention, role, through, *rest, _ = edge
        return tables[table], column, *mention[1:], role, sorted(through), *rest

    columns = [(column, list(map(row, each))) for column, each in lineage.items()]
    return json.dumps([[name.parts for name in tables], columns], separators=(",", ":"))


def lineage_from(stored: str, text: Text, case: Case) -> QueryLineage | None:
    data = json.loads(stored)
    if data is None:
        return None
    tables = [name_from(parts, case) for parts in data[0]]
    roles = {role.value: role for role in LineageRole}

    def edge(row: list[Any]) -> LineageEdge:
        table, column, start, end, role, through, certain, intact, source, target = row
        head = (tables[table], column, Mention(text, start, end), roles[role], frozenset(through))
        return LineageEdge(*head, certain, intact, tuple(source), tuple(target))

    return {column: list(map(edge, rows)) for column, rows in data[1]}
