"""A digest of all that an entry's rows and promises depend on, for the cache of checks on rows."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from napkin_core.common.cache import digest
from napkin_core.common.days import today
from napkin_core.common.files import MOST_BYTES, stamp_of
from napkin_core.common.graph import Graph
from napkin_core.diagnostics import InputError
from napkin_core.project.actions.full import LoadFile
from napkin_core.project.entries import Entry, Table
from napkin_core.project.project import Project
from napkin_core.sql.types.columns import Shape

_MAY_READ_THE_CLOCK = re.compile(
    r"current|now|sys|today|local|clock|unix|age\s*\(|get(utc)?date|cur(date|time)|utc_|timeofday"
    r"|date_parameter|run_date"
)
_NO_BEARING = ("tests", "description", "owners", "tags", "schedule")
_WORD = re.compile(r"\w+")


class Contents:
    """An entry's digest covers it, those above it, and those that their rules may read."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._digests: dict[Entry, str] = {}
        self._linked: dict[Entry, frozenset[Entry]] = {}
        """The entries that the rules at or above each may read."""
        self._seen: set[Entry] = set()

    def of(self, entries: Iterable[Entry]) -> str:
        found = list(entries)
        for entry in found:
            self._add(entry)
            if linked := self._linked[entry]:
                found += sorted(linked.difference(found), key=repr)
        return digest(self._of_spec, [self._digests[entry] for entry in found])

    def templates_above(self, table: Table) -> str:
        """For a check that renders the SQL again, with other days or arguments."""
        scripts = self._project.scripts
        tables = (entry for entry in self._graph.ordered([table]) if isinstance(entry, Table))
        return digest([text.value for each in tables for text in scripts.sources(each)])

    @cached_property
    def _graph(self) -> Graph[Entry]:
        project = self._project
        return Graph({table: project.sql(table).inputs for table in project.stages.values()})

    @cached_property
    def _of_spec(self) -> str:
        project, spec = self._project, self._project.spec
        shared = {k: v for k, v in spec.settings.items() if k not in ("tables", "sources")}
        groups = [(str(name), each.settings) for name, each in project.code_settings.groups.items()]
        names = [str(routine.name) for routine in project.library.routines]
        engines = project.dialect.cache_key, project.backend.name
        return digest(shared, groups, spec.arguments, names, engines, spec.plugins.whole_digest())

    def _add(self, start: Entry) -> None:
        graph = self._graph
        if start in self._digests:
            return
        for entry in graph.ordered([start], self._seen):
            parents = [parent for parent in graph.parents.get(entry, ()) if parent is not entry]
            # A parent that has no digest yet is in a cycle with the entry.
            later = frozenset(parent for parent in parents if parent not in self._digests)
            above = [self._digests.get(parent) for parent in parents]
            self._digests[entry] = digest(self._own(entry), above)
            sets = [self._linked[parent] for parent in parents if self._linked.get(parent)]
            self._linked[entry] = later.union(self._named_by_rules(entry), *sets)

    def _own(self, entry: Entry) -> str:
        settings = {key: value for key, value in entry.settings.items() if key not in _NO_BEARING}
        parts: list[object] = [str(entry.name), str(entry.db_name), entry.relation, settings]
        parts.append(entry.declared and _without_places(entry.declared))
        if entry.stage:
            parts += [entry.stage.variables, dict(entry.stage.user_types)]
        if isinstance(entry, Table):
            sql = self._project.sql(entry)
            parts += [[s.text.value for s in each] for each in (sql.first, sql.update, sql.hooks)]
            parts.append([each.statement and each.statement.text.value for each in sql.routines])
            parts += [entry.caveat, entry.existing_shape, self._data_stamp(entry)]
        text = repr(parts)
        return f"{today()} {text}" if _MAY_READ_THE_CLOCK.search(text.lower()) else text

    def _data_stamp(self, table: Table) -> object:
        action = table.create_action
        if isinstance(action, LoadFile):
            with suppress(InputError):
                return version_of(action.data_file(self._project.spec))
        return None

    def _named_by_rules(self, entry: Entry) -> list[Entry]:
        """Any entry counts whose name ends in a word of a rule, which spares parsing the rule."""
        shape = entry.declared or Shape()
        texts = [each.declaration.references for each in shape.columns if each.declaration]
        texts += [constraint.parent for constraint in shape.constraints]
        if isinstance(entry, Table):
            scripts = self._project.sql(entry).first
            # A source may give the columns of a table function.
            texts += [word for each in scripts for word in each.called_words]
        if rules := entry.settings.get(Entry.assertions.key):
            spec = self._project.spec
            variables = spec.vars, spec.arguments, entry.settings.get(Table.vars.key)
            texts += [*_texts_in(rules), *_texts_in(variables)]
        words = set(_WORD.findall(" ".join(filter(None, texts)).lower()))
        return self._project.catalog.ending_in(words)


def version_of(file: Path) -> object:
    """Stands for the content of a file of rows. One that is large is not read."""
    with suppress(OSError):
        if file.stat().st_size <= MOST_BYTES:
            return hashlib.sha256(file.read_bytes()).hexdigest()
    return stamp_of(file)


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(inner)


def _without_places(shape: Shape) -> object:
    """So that a line which is added to a YAML file does not count for all that stands below it."""
    columns = [
        (c._replace(declaration=None), c.declaration and _fields_after_place(c.declaration))
        for c in shape.columns
    ]
    constraints = [constraint[1:] for constraint in shape.constraints]
    return columns, constraints, shape.is_open, shape.key


def _fields_after_place(declaration: object) -> object:
    return list(vars(declaration).values())[1:]
