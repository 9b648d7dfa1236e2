"""Reads a schema file in any form: a map of columns, a field list, or CREATE TABLE."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from napkin_core.common.errors import InputError
from napkin_core.common.files import read_text, shown
from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.diagnostics import Diagnostic, Place, listing
from napkin_core.project.schema_files.create_table import (
    Definition,
    read_definitions,
    unread_statements,
)
from napkin_core.project.schema_files.field_lists import SchemaIncludes, read_field_list
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.parser.script import Script
from napkin_core.sql.parser.statements import Statement
from napkin_core.sql.types.columns import Shape

SUFFIXES = (".yaml", ".yml", ".json", ".sql")

_PSQL_COMMAND = re.compile(r"^\\[a-z].*", re.M)
_RULE_WORDS = ("required", "nullable:", "!include")
_PLACEHOLDERS: tuple[object, ...] = ({}, {"fields": []})


@dataclass
class FolderSchema:
    """The schema.yaml in a table's folder. A tree has thousands, so each is read when needed."""

    path: Path
    dialect: Dialect
    includes: SchemaIncludes

    @cached_property
    def _read(self) -> tuple[Shape | None, list[Diagnostic]]:
        try:
            document = self.includes.read(self.path)
            if document in _PLACEHOLDERS:
                return None, []
            return read_field_list(document, Place(self.path), self.dialect), []
        except InputError as error:
            return None, list(error.diagnostics)

    @property
    def shape(self) -> Shape | None:
        return self._read[0]

    @property
    def problems(self) -> list[Diagnostic]:
        return self._read[1]

    @property
    def may_forbid_null(self) -> bool:
        """Told without parsing it."""
        try:
            text = read_text(self.path).lower()
        except InputError:
            return False
        return any(word in text for word in _RULE_WORDS)


def is_ddl(path: Path) -> bool:
    return path.suffix.lower() in (".sql", ".ddl")


def definitions_in(
    path: Path, dialect: Dialect, wanted_at: Place | None = None
) -> list[Definition]:
    return read_definitions(_script(path, dialect, wanted_at))


def unread_in(path: Path, dialect: Dialect) -> list[Statement]:
    return list(unread_statements(_script(path, dialect)))


def _script(path: Path, dialect: Dialect, wanted_at: Place | None = None) -> Script:
    return Script(without_psql_commands(Text.read(path, wanted_at)), dialect)


def without_psql_commands(text: Text) -> Text:
    """pg_dump writes these, and with no semicolon each would swallow the next statement."""
    return Text(_PSQL_COMMAND.sub(lambda line: " " * len(line[0]), text.value), text.locate)


def read_schema_file(path: Path, name: Name, dialect: Dialect, wanted_at: Place) -> Shape:
    if not is_ddl(path):
        return read_field_list(SchemaIncludes().read(path, wanted_at), Place(path), dialect)
    found = definitions_in(path, dialect, wanted_at)
    exact = [d for d in found if d.name == name]
    close = exact or [d for d in found if name.ends_with(d.name) or d.name.ends_with(name)]
    if len(close or found) == 1:
        return (close or found)[0].shape
    hint = f"it creates {listing(d.name for d in found)}" if found else None
    raise InputError.at(wanted_at, "bad-schema-file", f"{shown(path)} does not create {name}", hint)
