"""Reads declared columns in any form: the spec's map of columns, a field list, or CREATE TABLE."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from napkin_core.common import regexes
from napkin_core.common.cache import Cache, digest
from napkin_core.common.files import read_text, shown
from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.common.yaml.document import Map
from napkin_core.diagnostics import Diagnostic, InputError, Place, listing
from napkin_core.project.schema_files import unread_statements
from napkin_core.project.schema_files.definitions import Definition, read_definitions
from napkin_core.project.schema_files.field_lists import (
    SchemaIncludes,
    field_list_data,
    field_list_from,
    read_field_list,
)
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.parser.script import Script
from napkin_core.sql.parser.statements import Statement
from napkin_core.sql.types.columns import Column, Declaration, Shape
from napkin_core.sql.types.sql_type import declared_type

SUFFIXES = (".yaml", ".yml", ".json", ".sql")

_PSQL_COMMAND = re.compile(r"^\\[a-z].*", re.M)
_PLACEHOLDERS: tuple[object, ...] = ({}, {"fields": []})
_FIELDS = {key: key for key in ("nullable", "values", "pattern", "references", "description")}
_FIELDS |= {"min": "minimum", "max": "maximum"}
"""The field of `Declaration` that each key of a column sets."""


@dataclass
class FolderSchema:
    """The schema.yaml in a table's folder. A tree has thousands, so each is read when needed."""

    path: Path
    dialect: Dialect
    includes: SchemaIncludes
    cache: Cache

    @cached_property
    def _read(self) -> tuple[Shape | None, list[Diagnostic]]:
        try:
            text = read_text(self.path)
            key = digest("schema", self.dialect.cache_key, text)
            if stored := self.cache.get(key):
                return field_list_from(stored, self.path), []
            document = self.includes.read(self.path)
            if document in _PLACEHOLDERS:
                return None, []
            shape = read_field_list(document, Place(self.path), self.dialect)
        except InputError as error:
            return None, list(error.diagnostics)
        if "!include" not in text:
            self.cache.put(key, field_list_data(shape))
        return shape, []

    @property
    def shape(self) -> Shape | None:
        return self._read[0]

    @property
    def problems(self) -> list[Diagnostic]:
        return self._read[1]


def is_ddl(path: Path) -> bool:
    return path.suffix.lower() in (".sql", ".ddl")


def definitions_in(path: Path, dialect: Dialect) -> list[Definition]:
    return read_definitions(_script(path, dialect))


def unread_in(path: Path, dialect: Dialect) -> list[Statement]:
    return list(unread_statements.unread_statements(_script(path, dialect)))


def _script(path: Path, dialect: Dialect, wanted_at: Place | None = None) -> Script:
    return Script(without_psql_commands(Text.read(path, wanted_at)), dialect)


def without_psql_commands(text: Text) -> Text:
    """pg_dump writes these, and with no semicolon each would swallow the next statement."""
    return Text(_PSQL_COMMAND.sub(lambda line: " " * len(line[0]), text.value), text.locate)


def read_schema_file(path: Path, name: Name, dialect: Dialect, wanted_at: Place) -> Shape:
    if not is_ddl(path):
        return read_field_list(SchemaIncludes().read(path, wanted_at), Place(path), dialect)
    found = read_definitions(_script(path, dialect, wanted_at))
    if len(closest := closest_to(name, found)) == 1:
        return closest[0].shape
    hint = f"it creates {listing(d.name for d in found)}" if found else None
    raise InputError.at(wanted_at, "bad-schema-file", f"{shown(path)} does not create {name}", hint)


def closest_to(name: Name, definitions: list[Definition]) -> list[Definition]:
    """The definitions of this very name, or else of a longer or shorter one, or else all."""
    exact = [d for d in definitions if d.name == name]
    close = [d for d in definitions if name.ends_with(d.name) or d.name.ends_with(name)]
    return exact or close or definitions


def column_named(text: str) -> Column:
    """The column that a key of a `columns` map means. Quotes keep its letter case."""
    is_quoted = len(text) > 2 and text[0] == text[-1] == '"'
    return Column(text[1:-1] if is_quoted else text, exact=is_quoted)


def declare_columns(entries: Map, dialect: Dialect, base: Shape | None = None) -> Shape:
    """Reads a map of columns. Each adds to the column of `base` that it names, or follows them."""
    columns = list(base.columns) if base else []
    positions = {key: i for i, c in enumerate(columns) for key in c.keys(dialect.columns)}
    seen: set[int] = set()
    for name in entries:
        fresh = column_named(name)
        position = positions.setdefault(fresh.keys(dialect.columns)[0], len(columns))
        if position in seen:
            message = f'"{name}" and "{columns[position].name}" are one column in {dialect.title}'
            raise InputError.at(entries.key_at(name), "duplicate-key", message)
        seen.add(position)
        if position == len(columns):
            columns.append(fresh)
        columns[position] = _apply(entries, name, columns[position], dialect)
    return (base or Shape())._replace(columns=tuple(columns), is_open=False)


def _apply(entries: Map, name: str, column: Column, dialect: Dialect) -> Column:
    settings = entries.map(name)
    if isinstance(entries[name], str):
        settings.put("type", entries[name], entries.at(name))
    if "type" in settings:
        column = column._replace(type=declared_type(settings["type"], dialect, settings.at("type")))
    changes: dict[str, Any] = {_FIELDS[k]: v for k, v in settings.items() if k in _FIELDS}
    if "values" in changes:
        changes["values"] = tuple(changes["values"])
    if "pattern" in changes:
        regexes.require_valid(changes["pattern"], settings.at("pattern"))
    if "tags" in settings:
        changes["tags"] = settings.texts("tags")
    low, high = settings.get("min"), settings.get("max")
    if isinstance(low, int | float) and isinstance(high, int | float) and low > high:
        raise InputError.at(settings.at("min"), "bad-value", f'"min" is above "max" ({high})')
    place = entries.key_at(name)
    declaration = replace(column.declaration or Declaration(place), place=place, **changes)
    return column._replace(declaration=declaration)
