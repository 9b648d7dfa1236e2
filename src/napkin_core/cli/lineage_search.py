"""`napkin lineage up` and `down`, and the names that `-t` takes."""

import argparse
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from napkin_core.checks.lineage import columns
from napkin_core.checks.lineage.columns import ColumnLineage, ColumnNode
from napkin_core.checks.lineage.table_map import Linker, Map, names_in, nested, reached, turned
from napkin_core.cli.lineage_source import LineageSource
from napkin_core.common.errors import UsageError
from napkin_core.common.names import Case, Name, nearest_name
from napkin_core.diagnostics import Diagnostic, did_you_mean, listing
from napkin_core.project.entries import Entry, Table
from napkin_core.sql.types.lineage import ANY_COLUMN


class Focus(NamedTuple):
    names: set[str] | None
    """The tables to keep, where not all are."""
    start: tuple[str, str | None] | None
    """The table and column at which a page opens."""


class _Finder:
    def __init__(self, subject: LineageSource) -> None:
        self._subject = subject
        self._project = subject.project

    @cached_property
    def columns(self) -> ColumnLineage:
        return ColumnLineage(self._subject.dry_runs)

    @cached_property
    def _entries(self) -> dict[Name, Entry]:
        entries = self._project.graph.parents if self._project else ()
        return {e.db_name: e for e in entries} | {e.name: e for e in entries}

    def find(self, text: str) -> str | ColumnNode:
        """A table's name in the map, or a column."""
        if entry := self._entry(text):
            return self.name_of(entry)
        table, _, column = text.rpartition(".")
        if entry := self._entry(table):
            return self._column(entry, column.strip('"`'))
        names = names_in(self._subject.links)
        if text in names:
            return text
        if self._project is None and table in names:
            raise UsageError(f"{text} is not in the map, and a saved map has no columns")
        raise UsageError(f"there is no table {text}; {_hint(text, names + self._declared)}")

    @property
    def _declared(self) -> list[str]:
        return [self.name_of(entry) for entry in self._entries.values()]

    def name_of(self, item: Entry | ColumnNode) -> str:
        assert self._project is not None
        return self._project.masker(str(item if isinstance(item, ColumnNode) else item.name))

    def _entry(self, text: str) -> Entry | None:
        with suppress(ValueError):
            if self._project:
                names = list(self._project.catalog.spellings(self._project.dialect.name_of(text)))
                return next(filter(None, map(self._entries.get, names)), None)
        return None

    def _column(self, entry: Entry, column: str) -> ColumnNode:
        node = (
            ColumnNode(entry, column) if column == ANY_COLUMN else self.columns.node(entry, column)
        )
        if node is None or not column:
            known = self.columns.columns_of(entry)
            hint = did_you_mean(column, known) or f"its columns are {listing(known)}"
            raise UsageError(f'{entry.name} has no column "{column}"; {hint}')
        return node

    def failures(self, tables: Iterable[Entry]) -> Iterator[Diagnostic]:
        """The mistakes that keep these tables' columns from being traced."""
        dry_runs = self._subject.dry_runs
        for table in tables:
            if isinstance(table, Table):
                for cause in (table, *dry_runs.of(table).blocked_by):
                    yield from (d for d in dry_runs.of(cause).diagnostics if d.is_error)


def _hint(text: str, known: list[str]) -> str:
    names = []
    for name in known:
        with suppress(ValueError):
            names.append(Name.parse(name, Case.KEPT))
    table, dot, column = text.rpartition(".")
    close = []
    for wanted, rest in ((text, ""), (table, dot + column)):
        with suppress(ValueError):
            found = nearest_name(Name.parse(wanted, Case.KEPT), names)
            close += [f"{found}{rest}"] if found else []
    fallback = f'did you mean "{close[0]}"?' if close else "`napkin lineage map` lists them all"
    return did_you_mean(text, close) or fallback


def search(options: argparse.Namespace) -> int:
    subject = LineageSource(options)
    finder = _Finder(subject)
    starts = list(dict.fromkeys(map(finder.find, options.table)))
    tables = [start for start in starts if isinstance(start, str)]
    answer = _Answer(options)
    if tables:
        links = subject.links if options.is_upward else turned(subject.links)
        answer.add_tables(reached(links, tables, options.recursive), tables)
    for start in starts:
        if isinstance(start, ColumnNode):
            answer.add_column(finder, start)
    print(json.dumps(answer.tree if options.verbose else sorted(answer.items), indent=2))
    # Any table whose SQL cannot be read may be downstream.
    everything = [] if options.is_upward else map(finder.name_of, subject.tables)
    crossed = [*answer.crossed, *map(finder.name_of, answer.traced), *everything]
    failures = list(finder.failures(answer.traced)) if answer.traced else []
    return subject.report_gaps(dict.fromkeys(crossed), failures)


class _Answer:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self.items: set[str] = set()
        self.tree: dict[str, Any] = {}
        self.crossed: list[str] = []
        self.traced: dict[Entry, None] = {}

    def add_tables(self, links: Map, starts: Sequence[str]) -> None:
        self.crossed += links
        self._nest(links, starts)
        for near in links.values():
            is_files = self._options.output == "file"
            self.items.update((link["uri"] for link in near.values()) if is_files else near)

    def add_column(self, finder: _Finder, start: ColumnNode) -> None:
        options, project = self._options, finder.columns.dry_runs.project
        steps = columns.steps_from(finder.columns, start, options.is_upward, options.recursive)
        readers = [] if options.is_upward else [far for near in steps.values() for far in near]
        self.traced |= dict.fromkeys(node.entry for node in (*steps, *readers))
        link = Linker(project)
        if options.verbose:
            links = project.masker.data(columns.as_map(steps, link))
            self._nest(links, [finder.name_of(start)])
            return
        found = columns.listed(steps, options.is_upward, options.indirect)
        if options.output == "file":
            self.items.update(link(e.place)["uri"] for edges in found.values() for e in edges)
        else:
            self.items.update(map(finder.name_of, found))

    def _nest(self, links: Map, starts: Sequence[str]) -> None:
        options = self._options
        if options.verbose:
            key = "upstream" if options.is_upward else "downstream"
            self.tree |= nested(links, starts, key, options.recursive)


def focus_of(subject: LineageSource, texts: Sequence[str]) -> Focus:
    finder, names = _Finder(subject), set[str]()
    starts = [finder.find(text) for text in texts]
    for start in starts:
        if isinstance(start, str):
            for links in (subject.links, turned(subject.links)):
                names.update(reached(links, [start], is_recursive=True))
            continue
        names.add(finder.name_of(start.entry))
        for edge in finder.columns.walk(start, True) + finder.columns.walk(start, False):
            names.update(finder.name_of(node.entry) for node in (edge.source, edge.target))
    if len(starts) != 1:
        return Focus(names or None, None)
    only = starts[0]
    start_at = (only, None) if isinstance(only, str) else (finder.name_of(only.entry), only.column)
    return Focus(names, start_at)
