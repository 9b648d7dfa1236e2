"""Gathers the tables and sources: discovered files first, then what the spec says of them."""

import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from napkin_core.common.errors import InputError
from napkin_core.common.files import absolute, is_file, shown
from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.common.yaml.document import Map
from napkin_core.diagnostics import Place
from napkin_core.project.catalog import Catalog
from napkin_core.project.declarations import declare_columns
from napkin_core.project.entries import Entry, Source, Table
from napkin_core.project.loaders.discovery import (
    QUERY_FILES,
    Found,
    discover,
    parsed_name,
    path_name,
)
from napkin_core.project.schema_files import (
    SUFFIXES,
    FolderSchema,
    definitions_in,
    is_ddl,
    read_schema_file,
    unread_in,
)
from napkin_core.project.schema_files.field_lists import SchemaIncludes
from napkin_core.project.spec.model import Spec
from napkin_core.sql.parser.script import Script

Kind = TypeVar("Kind", Table, Source)
Render = Callable[[Text, Name], Text]

_CREATE = re.compile(r"\bcreate\b", re.I)
_QUERY = re.compile(r"\bselect\b", re.I)
_MACRO = re.compile(r"\{%[-+]?\s*macro\b.*?\bendmacro\s*[-+]?%\}", re.S)
_NOT_SQL = re.compile(r"\{#.*?#\}|\{%.*?%\}|--[^\n]*|/\*.*?\*/|\s+", re.S)


class EntryCollector:
    def __init__(self, spec: Spec, catalog: Catalog, render: Render) -> None:
        self._spec = spec
        self._catalog = catalog
        self._dialect = catalog.dialect
        self._render = render
        self._includes = SchemaIncludes()
        self._found: dict[Table, tuple[Found, bool]] = {}
        self._source_scripts: list[Path] = []

    def load(self) -> None:
        spec, catalog = self._spec, self._catalog
        routines = {found.path for found in discover(spec, spec.discover.routines, self._dialect)}
        schemas = list(discover(spec, spec.discover.sources, self._dialect))
        described = {found.path for found in schemas}
        for found in discover(spec, spec.discover.tables, self._dialect):
            if found.path not in routines and not self._is_part(found.path):
                self._discover_table(found, found.path in described)
        self._add_declared(spec.tables, Table)
        self._discover_sources(schemas)
        self._add_declared(spec.sources, Source)
        self._read_schema_folder()
        for entry in catalog.entries:
            self._declare(entry)

    @property
    def ddl_files(self) -> list[Path]:
        """The schema files that are SQL, less those that a table is also built from."""
        named = (entry.schema_file for entry in self._catalog.entries)
        files = [*self._source_scripts, *(file for file in named if file and is_ddl(file))]
        built = {table.file for table in self._found}
        return [file for file in dict.fromkeys(files) if file not in built]

    def _is_part(self, path: Path) -> bool:
        return path.match("part*.sql") and path.parent in self._multipart_folders

    @cached_property
    def _multipart_folders(self) -> set[Path]:
        tables, root = self._spec.tables, self._spec.sql_folder
        actions = {name: tables.map(name).map("create_action") for name in tables}
        return {
            absolute(action["multipart"].get("source", name.replace(".", "/")), root)
            for name, action in actions.items()
            if "multipart" in action
        }

    def still_names(self, table: Table) -> bool:
        """Whether the file that a table was found in would give the same table as it is now."""
        name = self._name_in(*self._found[table])
        return name is not None and name.parts == table.name.parts

    def _name_in(self, found: Found, is_schema_too: bool) -> Name | None:
        """A file that cannot be read keeps its path's name, and fails its own check."""
        try:
            text = Text.read(found.path)
        except InputError:
            text = Text.made_at("", Place(found.path))
        if holds_only_macros(text.value) or (is_schema_too and not _QUERY.search(text.value)):
            return None
        own = self._own_name(found, text)
        return found.name if own is None or found.name.ends_with(own) else own

    def _discover_table(self, found: Found, is_schema_too: bool) -> None:
        name = self._name_in(found, is_schema_too)
        if name is None:
            return
        table = Table(name, Place(found.path), Map(Place(found.path)), file=found.path)
        self._found[table] = found, is_schema_too
        contract = found.path.with_name("schema.yaml")
        if found.path.name in QUERY_FILES and is_file(contract):
            table.schema_file = contract
        self._catalog.add(table)

    def _own_name(self, found: Found, text: Text) -> Name | None:
        count, first = len(_CREATE.findall(text.value)), _first_created(text, self._catalog)
        if count == 0 or (count == 1 and first and found.name.ends_with(first)):
            return None
        for render in (self._render, lambda text, _: text):
            try:
                header = Script(render(text, found.name), self._dialect).header
            except InputError:
                continue
            return header.subject.name if header and header.subject else None
        return first

    def _discover_sources(self, schemas: list[Found]) -> None:
        """One file must define a table, unless there is a statement for `spec` to report."""
        scripts = [found for found in schemas if is_ddl(found.path)]
        defined = {found: definitions_in(found.path, self._dialect) for found in scripts}
        self._source_scripts = [found.path for found in scripts]
        unread = (each for found in scripts for each in unread_in(found.path, self._dialect))
        if scripts and not any(defined.values()) and all(each.query for each in unread):
            message = "the file has no CREATE TABLE that napkin can read"
            hint = f"schema files are read as {self._dialect.title} SQL"
            raise InputError.at(Place(scripts[0].path), "bad-schema-file", message, hint)
        for found in schemas:
            if found not in defined and not _is_contract(found.path):
                self._add_source(found.name, Place(found.path), found.path)
            for definition in defined.get(found, ()):
                name = found.name if found.name.ends_with(definition.name) else definition.name
                if source := self._add_source(name, definition.place, found.path):
                    source.declared = definition.shape

    def _add_source(self, name: Name, place: Place, file: Path) -> Source | None:
        """A schema that describes a table of the spec is no source."""
        if isinstance(self._catalog.named(name), Table):
            return None
        source = Source(name, place, Map(place), schema_file=file)
        self._catalog.add(source)
        return source

    def _add_declared(self, entries: Map, kind: type[Kind]) -> None:
        described: set[Entry] = set()
        for text in entries:
            place = entries.key_at(text)
            name = parsed_name(text, self._dialect, place)
            if kind is Table and name.is_wildcard:
                hint = 'find tables by their files with "discover"; only a source may hold a *'
                raise InputError.at(place, "bad-value", f"{name} is not one table's name", hint)
            entry = self._catalog.named(name)
            if not isinstance(entry, kind) or entry in described:
                entry = kind(name, place, entries.map(text))
                self._catalog.add(entry)
            entry.place, entry.settings = place, entries.map(text)
            described.add(entry)

    def _read_schema_folder(self) -> None:
        folder = self._spec.schema_folder
        used = {entry.schema_file for entry in self._catalog.entries}
        used |= {self._named_file(entry) for entry in self._catalog.entries}
        for path in sorted(folder.rglob("*")):
            is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
            if path.suffix.lower() not in SUFFIXES or path in used or is_hidden:
                continue
            name = parsed_name(".".join(path_name(path, folder)), self._dialect, Place(path))
            entry = self._catalog.named(name)
            if entry is None and not is_ddl(path):
                self._add_source(name, Place(path), path)
            elif entry is not None and entry.schema_file is None:
                entry.schema_file = path
            elif entry is not None and entry.schema_file and folder in entry.schema_file.parents:
                message = f"{shown(entry.schema_file)} declares the columns of {name} too"
                raise InputError.at(Place(path), "duplicate-name", message)

    def _named_file(self, entry: Entry) -> Path | None:
        text = entry.columns_path
        return None if text is None else self._spec.path(text, entry.at(Entry.written_columns))

    def _declare(self, entry: Entry) -> None:
        if path := self._named_file(entry):
            entry.schema_file, entry.declared = path, None
        file = entry.schema_file
        if file and file.name == "schema.yaml" and not entry.written_columns and is_file(file):
            entry.declaration = FolderSchema(file, self._dialect, self._includes)
        elif entry.schema_file and entry.declared is None:
            wanted_at = entry.at(Entry.written_columns)
            entry.declared = read_schema_file(
                entry.schema_file, entry.name, self._dialect, wanted_at
            )
        if entry.written_columns:
            entry.declared = declare_columns(entry.written_columns, self._dialect, entry.declared)


def _is_contract(path: Path) -> bool:
    queries = (path.with_name(name) for name in QUERY_FILES)
    return path.name == "schema.yaml" and any(map(is_file, queries))


def holds_only_macros(text: str) -> bool:
    rest, count = _MACRO.subn("", text)
    return count > 0 and not _NOT_SQL.sub("", rest) and "include" not in rest


def _first_created(text: Text, catalog: Catalog) -> Name | None:
    """Without tokens, which take time, and which a file with an open quote does not have."""
    found = re.search(
        r"(?is)\bcreate\s+(?:or\s+replace\s+)?(?:table|view)\s+([\w.`\"-]+)\s+as", text.value
    )
    try:
        return catalog.dialect.name_of(found[1]) if found else None
    except ValueError:
        return None
