"""Tables, their graph, and facts about each query, derived lazily and once."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from napkin_core.common.flags import DEFAULT_SPEC, Request
from napkin_core.common.graph import Graph
from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.common.redaction import Redactor
from napkin_core.common.yaml.document import Map
from napkin_core.common.yaml.setting import Setting
from napkin_core.diagnostics import Diagnostic, InputError, Place, UsageError, internal_error
from napkin_core.project import preprocessors
from napkin_core.project.actions.full import SqlFile
from napkin_core.project.backends import backend_for, backend_of, backend_of_url, dialect_of
from napkin_core.project.catalog import Catalog, Match, parsed_name
from napkin_core.project.code_settings import CodeSettings
from napkin_core.project.entries import Entry, Source, Table
from napkin_core.project.loaders import collector
from napkin_core.project.loaders.base import Loader
from napkin_core.project.routines import Library
from napkin_core.project.scripts import HOOK_KEYS, Scripts
from napkin_core.project.spec.model import Spec, load_spec
from napkin_core.sql.parser.parsing import too_deep
from napkin_core.sql.parser.routines import Routine, tables_read
from napkin_core.sql.parser.script import Script
from napkin_core.sql.types.sql_type import SqlType, declared_type

MOST_TEXT_WITH_TREES = 3_000_000


class Read(NamedTuple):
    """One place where a table's SQL names an input."""

    match: Match
    text: Text
    start: int
    end: int

    @property
    def place(self) -> Place:
        return self.text.place(self.start, self.end)


@dataclass
class TableSql:
    """The rendered SQL of one table, with the tables that it reads and the routines it calls."""

    first: list[Script] = field(default_factory=list)
    update: list[Script] = field(default_factory=list)
    """The scripts of an update. Empty where those are the same as the first build's."""
    hooks: list[Script] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    called: list[Routine] = field(default_factory=list)
    routines: list[Routine] = field(default_factory=list)
    """The routines that it calls, directly or through others."""
    problems: list[Diagnostic] = field(default_factory=list)
    is_readable: bool = True

    @property
    def inputs(self) -> list[Entry]:
        return list(dict.fromkeys(entry for read in self.reads for entry in read.match.entries))


class Project:
    """A loaded spec: its tables, sources and routines, and the graph of what reads what."""

    def __init__(self, spec: Spec, masker: Redactor, url: str | None = None) -> None:
        """`url` stands in for the spec's db_url. With another engine's, the SQL is translated."""
        self.spec = spec
        self.masker = masker
        self.url = url
        self.cache = spec.cache
        self.backend = backend_of(spec)
        self.dialect = dialect_of(spec, self.backend)
        if spec.has(Spec.dbt) and not (spec.backend or spec.db_url):
            self.backend = backend_for(self.dialect)
        self.backend = (url and backend_of_url(url)) or self.backend
        prefix, place = spec.default_prefix, spec.at(Spec.default_prefix)
        prefix_name = parsed_name(prefix, self.dialect, place) if prefix else None
        self.catalog = Catalog(self.dialect, prefix_name)
        self.scripts = Scripts(spec, self.catalog)
        self._sql: dict[Table, TableSql] = {}
        self._text_parsed = 0

        self.parameters: dict[str, SqlType] = {
            f"@{name.lower()}": declared_type(text, self.dialect, spec.params.at(name))
            for name, text in spec.params.items()
        }
        loaders = self._loaders()
        self.loader = collector.EntryCollector(spec, self.catalog, loaders, self._render_unnamed)
        self.loader.load()
        self.code_settings = CodeSettings(spec, self.catalog)
        self.library = Library(self.dialect, prefix_name)
        for file in self.loader.routines():
            self.library.add(file, self._render_unnamed)
        spec.plugins.add_built_in(preprocessors)
        renamer = preprocessors.Renamer(spec, self.dialect, self.backend)
        renamer.rename_all(self.catalog.entries)
        self.catalog.on_implied = renamer.rename
        self._routine_renamer = preprocessors.Renamer(spec, self.dialect, self.backend)
        self._stand_ins: dict[Name, Table] = {}
        self.loader.complete(self)

    @classmethod
    def load(
        cls,
        request: Request | str | PathLike[str] = DEFAULT_SPEC,
        masker: Redactor | None = None,
        url: str | None = None,
    ) -> "Project":
        """Loads the spec at a path, or what a request asks for. `url` stands in for its db_url."""
        if not isinstance(request, Request):
            request = Request.for_spec(request)
        masker = masker or Redactor()
        return cls(load_spec(request, masker), masker, url)

    @property
    def tables(self) -> dict[Name, Table]:
        return self.catalog.tables

    @property
    def stages(self) -> dict[Name, Table]:
        """The tables, with the hidden stages of those that scripts make."""
        return self.catalog.hidden | self.tables if self.catalog.hidden else self.tables

    def _loaders(self) -> dict[str, type[Loader]]:
        self.spec.plugins.add_built_in(collector)
        loaders = self.spec.plugins.by_name("napkin_loaders", Loader)
        if self.spec.has(Spec.dbt):
            # It infers columns in the sandbox, which few commands should have to import.
            loaders["dbt"] = resolve_name("napkin_core.dbt.loader:DbtLoader")
        if self.spec.discover.scripts:
            loaders["scripts"] = resolve_name(
                "napkin_core.project.script_files.loader:ScriptLoader"
            )
        return loaders

    def _render_unnamed(
        self, text: Text, name: Name, variables: Mapping[str, Any] | None = None
    ) -> Text:
        place = text.locate(0)
        return self.scripts.render(Table(name, place, Map(place)), text, args=variables)

    def stand_in(self, routine: Routine) -> Table:
        """Gives a table that stands for a routine, so that preprocessors rename both alike."""
        if routine.name not in self._stand_ins:
            table = Table(routine.name, routine.place, Map(routine.place))
            if not routine.is_external:
                self._routine_renamer.rename(table)
            self._stand_ins[routine.name] = table
        return self._stand_ins[routine.name]

    def find(self, name: Name, table: Table, place: Place | None = None) -> Match | None:
        """Finds what a name means in a table's SQL, where `this` is the table's own db name."""
        if table.stage and name in table.stage.inputs:
            return Match(name, (table.stage.inputs[name],))
        if table.stage and name in table.stage.missing:
            return None
        if name == table.relation or (name == table.db_name and self.catalog.named(name) is None):
            return Match(table.name, (table,))
        if prefix := table.default_prefix:
            home = parsed_name(prefix, self.dialect, table.at(Table.default_prefix))
            name = self.catalog.completed(name, home)
        return self.catalog.find(name, place or table.place)

    def listed(
        self, table: Table, key: Setting[tuple[str, ...]] | str
    ) -> list[tuple[Entry | Diagnostic, Place]]:
        """The entries that a list of names in the spec means, such as `Table.deps` or "deps"."""
        found: list[tuple[Entry | Diagnostic, Place]] = []
        for text, place in table.settings.each(key if isinstance(key, str) else key.key):
            try:
                name = parsed_name(str(text), self.dialect, place)
                match = self.catalog.find(name, place)
            except InputError as error:
                found.append((error.diagnostics[0], place))
                continue
            items = match.entries if match else [self.catalog.unknown(name, place)]
            found += [(item, place) for item in items]
        return found

    def sql(self, table: Table) -> TableSql:
        if table not in self._sql:
            self._sql[table] = sql = TableSql()
            try:
                self._read_sql(table, sql)
                if (table.library or self.library).files:
                    self._read_routines(table, sql)
            except InputError as error:
                sql.problems += error.diagnostics
                sql.is_readable = False
            except RecursionError:
                sql.problems += too_deep(table.place).diagnostics
                sql.is_readable = False
            except UsageError:
                raise
            except Exception as error:
                sql.problems.append(internal_error(error, table.place))
                sql.is_readable = False
            self._text_parsed += sum(len(s.text.value) for s in sql.first if s.is_split)
            self.spare_memory(table)
        return self._sql[table]

    def forget(self, tables: Iterable[Table]) -> None:
        """Drops the cached SQL of these tables, so that it is read again."""
        for table in tables:
            self._sql.pop(table, None)
        vars(self).pop("graph", None)

    def spare_memory(self, table: Table) -> None:
        """Drops a table's syntax trees if the project is very large. They are parsed again."""
        sql = self.sql(table)
        for script in (*sql.first, *sql.update) if self._text_parsed > MOST_TEXT_WITH_TREES else ():
            script.shrink()

    def _read_sql(self, table: Table, sql: TableSql) -> None:
        sql.problems += table.stage.problems if table.stage else []
        sql.first = self.scripts.for_checks(table)
        if table.is_incremental and (update := self.scripts.for_checks(table, is_init=False)):
            sql.update = update if update[0].text.value != sql.first[0].text.value else []
        for key in HOOK_KEYS:
            sql.hooks += [h for h in self.scripts.hooks(table, key) if isinstance(h, Script)]
        for script in (*sql.first, *sql.update, *sql.hooks):
            for reference in script.references:
                span = (reference.start, reference.end)
                if match := self.find(reference.name, table):
                    sql.reads.append(Read(match, script.text, *span))
                elif not script.has_syntax_error:
                    problem = self.catalog.unknown(reference.name, script.text.place(*span))
                    if table.stage and (why := table.stage.missing.get(reference.name)):
                        problem = replace(problem, message=f"{reference.name} {why}")
                    sql.problems += [] if problem in sql.problems else [problem]

    def _read_routines(self, table: Table, sql: TableSql) -> None:
        """Adds the routines that a table calls, and counts their inputs as the table's."""
        library = table.library or self.library
        scripts = filter(library.may_be_called_by, (*sql.first, *sql.update, *sql.hooks))
        statements = (statement for script in scripts for statement in script.statements)
        sql.called = library.called_by(statements, table.name)
        sql.routines = library.needed_by(sql.called) if sql.called else []
        for routine in sql.routines:
            for reference in tables_read(routine):
                if routine.body and (match := self.find(reference.name, table)):
                    sql.reads.append(Read(match, routine.body.text, reference.start, reference.end))

    def target(self, table: Table) -> str:
        """Says what is built: table, view or materialized_view."""
        if table.target:
            return table.target
        first = self.sql(table).first if isinstance(table.create_action, SqlFile) else []
        words = first[0].header_words if first else None
        if words and "VIEW" in words:
            return "materialized_view" if "MATERIALIZED" in words else "view"
        return "view" if words is None and table.file and table.file.name == "view.sql" else "table"

    def file_of(self, entry: Entry) -> Path:
        """The file that gives an entry its columns."""
        first = self.sql(entry).first if isinstance(entry, Table) else []
        return first[0].text.locate(0).file if first else entry.schema_file or entry.place.file

    @cached_property
    def graph(self) -> Graph[Entry]:
        """A table that reads its own earlier rows is not its own parent, but a view is."""
        parents: dict[Entry, list[Entry]] = {}
        for table in self.tables.values():
            cut = {entry for entry, _ in self.listed(table, Table.ignore_deps)}
            deps = [dep for dep, _ in self.listed(table, Table.deps) if isinstance(dep, Entry)]
            inputs = self._final_inputs(table)
            if table in inputs and not self._view_reads_itself(table):
                cut.add(table)
            parents[table] = [entry for entry in inputs if entry not in cut] + deps
        graph = Graph(parents | {source: [] for source in self.catalog.sources.values()})
        # A reader of another table's earlier stage has that parent too, if no cycle results.
        return graph.with_edges(self._reads_of_stages()) if self.catalog.hidden else graph

    def own_stages(self, table: Table) -> list[Table]:
        """A table's hidden stages and the temporary tables that they read, and then itself."""
        parents: dict[Table, list[Table]] = {table: []}
        waiting = [table] if table.stage else []
        while waiting:
            stage = waiting.pop()
            hidden = (e for e in self.sql(stage).inputs if isinstance(e, Table) and e.is_hidden)
            parents[stage] = [e for e in hidden if e.shown_as in (e, table) and e is not stage]
            waiting += [parent for parent in parents[stage] if parent not in parents]
        return Graph(parents).ordered([table]) if len(parents) > 1 else [table]

    def whole_sql(self, table: Table) -> TableSql:
        """As `sql`, but of all the table's own stages, and with no hidden one among its inputs."""
        if table.stage is None:
            return self.sql(table)
        whole = TableSql()
        for sql in map(self.sql, self.own_stages(table)):
            for key in ("first", "update", "hooks", "called", "routines", "problems"):
                getattr(whole, key).extend(getattr(sql, key))
            whole.is_readable &= sql.is_readable
            for read in sql.reads:
                shown = read.match.entries[0].shown_as
                match = Match(shown.name, (shown,)) if shown.stage else read.match
                if shown is not table and not shown.is_hidden:
                    whole.reads.append(read._replace(match=match))
        return whole

    def _final_inputs(self, table: Table) -> list[Entry]:
        """What it reads after the scripts are done with it."""
        if table.stage is None:
            return self.sql(table).inputs
        inputs = (entry for stage in self.own_stages(table) for entry in self.sql(stage).inputs)
        return [entry for entry in dict.fromkeys(inputs) if not entry.is_hidden]

    def _reads_of_stages(self) -> Iterator[tuple[Entry, Entry]]:
        for table in (each for each in self.tables.values() if each.stage):
            yield from ((table, entry) for entry in self.whole_sql(table).inputs)

    def _view_reads_itself(self, table: Table) -> bool:
        sql = self.sql(table)
        own = (read for read in sql.reads if read.text is sql.first[0].text)
        return self.target(table) != "table" and any(table in read.match.entries for read in own)

    @property
    def sources(self) -> list[Source]:
        """The declared sources, and those that only the SQL names."""
        return [entry for entry in self.graph.parents if isinstance(entry, Source)]

    def is_ignored(self, diagnostic: Diagnostic, table: Table | None = None) -> bool:
        shown = table and table.shown_as
        return self.code_settings.is_ignored(
            diagnostic, shown if isinstance(shown, Table) else table
        )
