"""Runs the loaders, and lays what the spec says of each table and source over what they give."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from napkin_core.common.files import is_file, shown
from napkin_core.common.yaml.document import Map, placed
from napkin_core.diagnostics import InputError, Place, UsageError
from napkin_core.hooks import hookimpl
from napkin_core.project import schema_files
from napkin_core.project.actions import actions_of
from napkin_core.project.actions.full import Multipart
from napkin_core.project.catalog import Catalog, parsed_name
from napkin_core.project.entries import Entry, Source, Table
from napkin_core.project.loaders.base import Loader, Render
from napkin_core.project.loaders.discovery import Discovery, path_name
from napkin_core.project.plugins import place_of_class
from napkin_core.project.routines import RoutineFile
from napkin_core.project.schema_files import FolderSchema, declare_columns, is_ddl, read_schema_file
from napkin_core.project.schema_files.field_lists import SchemaIncludes
from napkin_core.project.spec.merge import merge
from napkin_core.project.spec.model import Spec
from napkin_core.project.spec.schema import CODE_KEYS

if TYPE_CHECKING:
    from napkin_core.project.project import Project

_Entry = TypeVar("_Entry", Table, Source)
_Given = TypeVar("_Given", Table, Source, RoutineFile)


@hookimpl
def napkin_loaders() -> Mapping[str, type[Loader]]:
    return {"discover": Discovery, "napkin_tables": PluginTables, "spec": SpecEntries}


class SpecEntries(Loader):
    """Loads the spec's own `tables` and `sources`."""

    is_overlay = True

    def tables(self) -> Iterator[Table]:
        return self._entries(Table, self.spec.tables)

    def sources(self) -> Iterator[Source]:
        return self._entries(Source, self.spec.sources)

    def _entries(self, kind: type[_Entry], named: Map) -> Iterator[_Entry]:
        for text in named:
            place = named.key_at(text)
            yield kind(parsed_name(text, self.dialect, place), place, named.map(text))


class PluginTables(SpecEntries):
    """Loads the tables that the hook `napkin_tables` gives. An earlier plugin beats a later one."""

    def tables(self) -> Iterator[Table]:
        tables = Map(Place(self.spec.file))
        for answer, place in self.spec.plugins.call("napkin_tables", variables=self.spec.variables):
            fragment = placed({"tables": answer}, place)
            self.spec.accept(fragment)
            tables = merge(fragment.map("tables"), tables)
        return self._entries(Table, tables)

    def sources(self) -> Iterator[Source]:
        return iter(())


class EntryCollector:
    """Fills a project's catalog from its loaders, and declares the columns of each entry."""

    def __init__(
        self, spec: Spec, catalog: Catalog, kinds: Mapping[str, type[Loader]], render: Render
    ) -> None:
        self._spec = spec
        self._catalog = catalog
        self._dialect = catalog.dialect
        self._includes = SchemaIncludes()
        self._loaders: list[Loader] = []
        for name, own in napkin_loaders().items():
            if kinds.get(name, own) is not own:
                message = f'"{name}" is the name of napkin\'s own loader'
                raise InputError.at(place_of_class(kinds[name]), "plugin-error", message)
        # Overlays come last, and the spec last of all.
        for name in sorted(kinds, key=lambda name: (kinds[name].is_overlay, name == "spec")):
            if kinds[name].schema is None or name in spec.settings:
                with self._blaming(kinds[name]):
                    self._loaders.append(kinds[name](name, spec, self._dialect, render))
        catalog.implies_sources = not all(each.knows_all_sources for each in self._loaders)
        self._first_given_by: dict[Entry, Loader] = {}
        self._last_given_by: dict[Entry, Loader] = {}

    def load(self) -> None:
        tables = self._ask(Table, lambda loader: loader.tables())
        actions = actions_of(self._spec.plugins)
        for loader, table in tables:
            table.actions = {**actions, **loader.actions} if loader.actions else actions
        folders = self._multipart_folders(table for _, table in tables)
        for loader, table in tables:
            if table.name.is_wildcard and loader.is_overlay:
                _require_group(table, is_in_spec=type(loader) is SpecEntries)
            elif not (
                table.file and table.file.parent in folders and table.file.match("part*.sql")
            ):
                self._add(loader, table)
        for loader, source in self._ask(Source, lambda loader: loader.sources()):
            other = self._catalog.named(source.name)
            if isinstance(other, Table) and (earlier := self._first_given_by[other].earlier(other)):
                source.name = source.db_name = earlier
                self._add(loader, source)
            elif loader.is_overlay or not isinstance(other, Table):
                self._add(loader, source)
        self._read_schema_folder()
        for entry in self._catalog.entries:
            self._declare(entry)

    def complete(self, project: "Project") -> None:
        for loader in self._loaders:
            with self._blaming(type(loader)):
                loader.complete(project)

    def loader_of(self, table: Table) -> Loader | None:
        return self._first_given_by.get(table)

    def builder_of(self, entry: Entry) -> str | None:
        """The other tool whose project has this table or source, if napkin only checks it."""
        loader = self._first_given_by.get(entry)
        return loader.builder if loader else None

    def how_to_declare(self, source: Source) -> str | None:
        """How the users of a source's loader declare its columns, if in a way of their own."""
        loader = self._first_given_by.get(source)
        return loader.how_to_declare if loader else None

    def reference_to(self, entry: Entry) -> str:
        return self._first_given_by.get(entry, self._loaders[0]).reference_to(entry)

    def require_own_tables(self) -> None:
        for builder in filter(None, map(self.builder_of, self._catalog.tables.values())):
            message = f"{builder} builds these tables, and napkin only checks them"
            raise UsageError(f"{message}; run {builder}, or napkin validate")

    def routines(self) -> list[RoutineFile]:
        return [file for _, file in self._ask(RoutineFile, lambda loader: loader.routines())]

    @property
    def files(self) -> set[Path]:
        """The files that loaders depend on, besides the SQL and schema files that they name."""
        return {file for loader in self._loaders for file in loader.files}

    @property
    def ddl_files(self) -> list[Path]:
        """The schema files that are SQL, less those that a table is also built from."""
        discoveries = [loader for loader in self._loaders if isinstance(loader, Discovery)]
        files = [found.path for discovery in discoveries for found in discovery.schema_files]
        files += [entry.schema_file for entry in self._catalog.entries if entry.schema_file]
        built = {table.file for table in self._catalog.tables.values()}
        return [file for file in dict.fromkeys(files) if is_ddl(file) and file not in built]

    def still_gives(self, table: Table) -> bool:
        """Says that an edit of a table's file changed only its SQL."""
        return self._first_given_by[table].still_gives(table)

    def _blaming(self, kind: type[Loader]) -> AbstractContextManager[None]:
        if kind.__module__.startswith("napkin_core."):
            return nullcontext()
        return self._spec.plugins.blame(place_of_class(kind), UsageError)

    def _ask(
        self, kind: type[_Given], question: Callable[[Loader], Iterable[_Given]]
    ) -> list[tuple[Loader, _Given]]:
        answers: list[tuple[Loader, _Given]] = []
        for loader in self._loaders:
            with self._blaming(type(loader)):
                for given in question(loader):
                    if not isinstance(given, kind):
                        raise TypeError(f"a loader gave {given!r} in place of a {kind.__name__}")
                    answers.append((loader, given))
        return answers

    def _multipart_folders(self, tables: Iterable[Table]) -> set[Path]:
        """The parts in these folders are not tables of their own."""
        actions = (table.create_action for table in tables if table.settings)
        return {a.folder(self._spec.sql_folder) for a in actions if isinstance(a, Multipart)}

    def _add(self, loader: Loader, entry: Table | Source) -> None:
        below = self._catalog.named(entry.name) if loader.is_overlay else None
        if below and type(below) is type(entry) and self._last_given_by[below] is not loader:
            if below.settings:
                below.settings = merge(below.settings, entry.settings)
            else:
                below.place, below.settings = entry.place, entry.settings
            self._last_given_by[below] = loader
            return
        self._catalog.add(entry)
        self._first_given_by[entry] = self._last_given_by[entry] = loader
        if not loader.is_overlay and entry.written_columns:
            # The spec then adds to a column, as it does to one in a schema file.
            entry.declared = declare_columns(entry.written_columns, self._dialect)

    def _read_schema_folder(self) -> None:
        folder = self._spec.schema_folder
        used = {entry.schema_file for entry in self._catalog.entries}
        used |= {self._named_file(entry) for entry in self._catalog.entries}
        for path in sorted(folder.rglob("*")):
            is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
            if path.suffix.lower() not in schema_files.SUFFIXES or path in used or is_hidden:
                continue
            name = parsed_name(".".join(path_name(path, folder)), self._dialect, Place(path))
            entry = self._catalog.named(name)
            if entry is None and not is_ddl(path):
                self._catalog.add(Source(name, Place(path), Map(Place(path)), schema_file=path))
            elif entry is not None and entry.schema_file is None:
                # The user's schema file replaces the columns that a loader gave.
                entry.schema_file, entry.declared = path, None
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
            entry.declaration = FolderSchema(file, self._dialect, self._includes, self._spec.cache)
        elif file and entry.declared is None:
            wanted_at = entry.at(Entry.written_columns)
            entry.declared = read_schema_file(file, entry.name, self._dialect, wanted_at)
        if entry.written_columns:
            entry.declared = declare_columns(entry.written_columns, self._dialect, entry.declared)


def _require_group(table: Table, is_in_spec: bool) -> None:
    """A name with * builds nothing. It only lists codes for the tables that it matches."""
    if not (is_in_spec and table.settings and table.settings.keys() <= CODE_KEYS.keys()):
        message = f"{table.name} is not one table's name"
        hint = 'find tables by their files with "discover"; a * takes only ignore and fail_on'
        raise InputError.at(table.place, "bad-value", message, hint)
