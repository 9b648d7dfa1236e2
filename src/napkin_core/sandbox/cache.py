"""The dry run of a script, taken from the cache where all that it saw is as it was."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from napkin_core.common.cache import digest
from napkin_core.common.files import read_text
from napkin_core.common.names import Name
from napkin_core.diagnostics import CompiledPlace, Diagnostic, InputError, Place, Severity
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.sandbox.binder import Binder, BindResult
from napkin_core.sandbox.scripts.dry_run import ScriptRun
from napkin_core.sql.analyzer.analysis import Context, InputTable
from napkin_core.sql.facts.tables import QueryFacts
from napkin_core.sql.parser.routines import tables_read
from napkin_core.sql.parser.script import Script
from napkin_core.sql.parser.serialization import lineage_from, lineage_text, shape_data, shape_from
from napkin_core.sql.parser.tokens import called_words
from napkin_core.sql.types.columns import Shape

_BLAMES_THE_MACHINE = re.compile("(?i)out of (memory|time)|interrupt|timeout|time limit|limits are")

_Inputs = dict[Name, InputTable]


class DryRunCache:
    """Dry runs of scripts, by a digest of all that they see. A failure is never kept.

    Facts and lineage have entries of their own, since not every command asks for them. So do
    findings, since tables with the same SQL have them at other places.
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        self._cache = project.cache
        self.untraced: set[Table] = set()
        """The tables whose latest results may lack their lineage."""
        self._files: dict[Path, str | None] = {}
        self._shapes: dict[int, tuple[object, str]] = {}

    def run(
        self, table: Table, script: Script, binder: Binder, is_hook: bool, needs_lineage: bool
    ) -> BindResult:
        """Unless it `needs_lineage`, a result with none will do, and the table is `untraced`."""
        inputs = self._inputs(table, script, binder.context)
        key = self._key(table, script, binder.context, inputs, (script.text.source_digest, is_hook))
        facts_key = None
        if binder.infers:
            facts_key = digest(key, [t.facts and t.facts().digest for t in inputs.values()])
        if found := self._load(table, key, facts_key, script, needs_lineage):
            self.untraced.update(() if needs_lineage else [table])
            return found
        self.untraced.update(() if binder.traces else [table])
        watched, saw_more = self._watched(binder.context, inputs)
        result = None if is_hook else script.result
        bound = ScriptRun(script, replace(binder, context=watched)).run(result)
        if not saw_more():
            self._store(table, key, facts_key, script, bound, binder.traces)
        return bound

    def derived(
        self,
        table: Table,
        script: Script,
        context: Context,
        topic: object,
        derive: Callable[[Context], Any],
    ) -> Any:
        """JSON data that follows from the analysis of a script. `topic` says which, in full."""
        inputs = self._inputs(table, script, context)
        key = self._key(table, script, context, inputs, topic)
        if (found := self._cache.get(key)) is None:
            watched, saw_more = self._watched(context, inputs)
            found = derive(watched)
            if not saw_more():
                self._cache.put(key, found)
        return found

    def _inputs(self, table: Table, script: Script, context: Context) -> _Inputs:
        routines = self._project.sql(table).routines
        names = [reference.name for reference in script.references]
        names += [reference.name for routine in routines for reference in tables_read(routine)]
        return {name: context.find_table(name) for name in names}

    def _key(
        self, table: Table, script: Script, context: Context, inputs: _Inputs, topic: object
    ) -> str:
        called = self._routines(table) if (table.library or self._project.library).files else None
        scope = context.variables, dict(context.user_types)
        seen = [*map(self._seen_as, inputs.values())]
        bodies = (each.body for each in self._project.sql(table).routines)
        words = script.called_words + [w for b in bodies if b for w in called_words(b.tokens)]
        return digest(script.digest, topic, scope, seen, called, self._named_like_calls(words))

    def _named_like_calls(self, words: list[str]) -> object:
        """A source may give the columns of the table function that it is named after."""
        entries = self._project.catalog.ending_in(words)
        return [(str(e.name), e.declared and shape_data(e.declared)) for e in entries]

    def _watched(self, context: Context, inputs: _Inputs) -> tuple[Context, Callable[[], bool]]:
        """The same context, and what says whether it was asked for more than a key holds."""
        unforeseen: list[Name] = []

        def find_table(name: Name) -> InputTable:
            if name not in inputs:
                unforeseen.append(name)
            return context.find_table(name)

        return replace(context, find_table=find_table), lambda: bool(unforeseen)

    def _seen_as(self, found: InputTable) -> object:
        columns = found.shape.columns
        if id(columns) not in self._shapes:
            self._shapes[id(columns)] = columns, digest(shape_data(Shape(columns)))
        shape = self._shapes[id(columns)][1], found.shape.is_open, found.shape.key
        return tuple(map(tuple, found.name.parts)), shape, found.is_source

    def _routines(self, table: Table) -> object:
        called = self._project.sql(table).routines
        texts = [(str(r.name), r.statement and r.statement.text.value) for r in called]
        return self._routine_names, table.name.parts, texts

    @cached_property
    def _routine_names(self) -> str:
        project = self._project
        names = [str(routine.name) for routine in project.library.routines]
        return digest(names, project.spec.default_prefix)

    def _places_key(self, table: Table, key: str, script: Script) -> str:
        """That of a script's findings, whose lines depend on the template that gave its text."""
        if script.text.source_digest:
            return f"{key} findings"
        start = script.text.locate(0)
        return digest(
            key, self.file_digest(start.file), start[1:], self._project.scripts.variables(table)
        )

    def file_digest(self, file: Path) -> str | None:
        """None for a file that cannot be read."""
        if file not in self._files:
            try:
                self._files[file] = digest(read_text(file))
            except InputError:
                self._files[file] = None
        return self._files[file]

    def _load(
        self, table: Table, key: str, facts_key: str | None, script: Script, traces: bool
    ) -> BindResult | None:
        inferred = self._cache.get(facts_key) if facts_key else [None]
        entry = self._cache.get(key) if inferred else None
        stored = self._cache.get(f"{key} flows") if entry and traces else "null"
        if entry is None or stored is None:
            return None
        said = self._cache.get(self._places_key(table, key, script)) if entry[1] else []
        if said is None:
            return None
        diagnostics = []
        for code, message, at, hint, severity in said:
            place = place_from(script.text.locate(0).file, *at)
            diagnostics.append(Diagnostic(code, message, place, hint, Severity(severity)))
        lineage = lineage_from(stored, script.text, script.dialect.tables) if traces else None
        facts = inferred[0] and QueryFacts.from_data(inferred[0])
        return BindResult(shape_from(entry[0]), diagnostics, lineage, facts)

    def _store(
        self,
        table: Table,
        key: str,
        facts_key: str | None,
        script: Script,
        bound: BindResult,
        traces: bool,
    ) -> None:
        said: list[Any] = []
        for found in bound.diagnostics:
            is_in_script = found.place.file == script.text.locate(0).file
            if found.is_error or blames_the_machine(found) or not is_in_script:
                return
            if not (script.text.source_digest or self.file_digest(found.place.file)):
                return
            at = place_data(found.place)
            said.append([found.code, found.message, at, found.hint, found.severity])
        self._cache.put(key, [shape_data(bound.shape), bool(said)])
        if said:
            self._cache.put(self._places_key(table, key, script), said)
        if facts_key:
            self._cache.put(facts_key, [bound.facts and bound.facts.as_data()])
        if traces and (stored := lineage_text(bound.lineage, script.text)):
            self._cache.put(f"{key} flows", stored)


def blames_the_machine(found: Diagnostic) -> bool:
    """Such a finding may not be made a second time."""
    return bool(_BLAMES_THE_MACHINE.search(f"{found.message} {found.hint}"))


def place_data(place: Place) -> list[Any]:
    """All of a place but its file, for JSON."""
    return [*place[1:], getattr(place, "compiled", None)]


def place_from(file: Path, line: int, column: int, length: int, compiled: str | None) -> Place:
    place = Place(file, line, column, length)
    return place if compiled is None else CompiledPlace.of(place, compiled)
