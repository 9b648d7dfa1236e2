"""Finds the table or source that a name in SQL means."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from napkin_core.common.files import shown
from napkin_core.common.names import Name, Part, nearest_name
from napkin_core.common.yaml.document import Map
from napkin_core.diagnostics import Diagnostic, InputError, Place, UsageError
from napkin_core.project.entries import Entry, Source, Table
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.types.columns import system_shape


class Match(NamedTuple):
    """The entries that a name means. Only a wildcard can mean several."""

    name: Name
    entries: tuple[Entry, ...]

    @property
    def db_name(self) -> Name:
        first = self.entries[0]
        return first.db_name if self.name == first.name else first.renamed(self.name)


class Catalog:
    """The tables and sources of a project, by name."""

    def __init__(self, dialect: Dialect, prefix: Name | None) -> None:
        self.dialect = dialect
        self.tables: dict[Name, Table] = {}
        self.sources: dict[Name, Source] = {}
        self.hidden: dict[Name, Table] = {}
        """The earlier stages of the tables that scripts make, and their temporary tables."""
        self.on_implied: Callable[[Source], None] = lambda source: None
        self.implies_sources = False
        """Whether an undeclared name is a source even though others are declared."""
        self._relations: dict[Name, Entry] = {}
        self._prefix = prefix
        self._implied: dict[Name, Source] = {}
        self._wildcards: list[Source] = []
        self._matching: dict[Name, tuple[int, list[Entry]]] = {}
        """For each wildcard: how many entries there were, and which of them it matched."""
        self._system = re.compile(dialect.system_tables, re.I)

    @property
    def entries(self) -> list[Entry]:
        return [*self.tables.values(), *self.sources.values()]

    def add(self, entry: Table | Source) -> None:
        if other := self.tables.get(entry.name) or self.sources.get(entry.name):
            what = "defined twice" if type(other) is type(entry) else "both a table and a source"
            hint = f"the other is at {shown(other.place.file)}:{other.place.line}"
            raise InputError.at(entry.place, "duplicate-name", f"{entry.name} is {what}", hint)
        if entry.relation:
            self._relations[entry.relation] = entry
        if isinstance(entry, Table):
            self.tables[entry.name] = entry
        else:
            self.sources[entry.name] = entry
            if entry.name.is_wildcard:
                self._wildcards.append(entry)

    def get(self, name: Name) -> Entry:
        return self.tables.get(name) or self.sources.get(name) or self._implied[name]

    def named(self, name: Name) -> Entry | None:
        """The entry with this very name, give or take the default prefix or schema."""
        if name in self._relations:
            return self._relations[name]
        found = (self.tables.get(n) or self.sources.get(n) for n in self.spellings(name))
        return next(filter(None, found), None)

    def ending_in(self, words: Iterable[str]) -> list[Entry]:
        """The declared entries whose name has the same last word as one of these, in lower case."""
        return [entry for word in words for entry in self._by_last_word.get(_last_word(word), ())]

    @cached_property
    def _by_last_word(self) -> dict[str, list[Entry]]:
        found: dict[str, list[Entry]] = {}
        for entry in self.entries:
            names = filter(None, (entry.name, entry.db_name, entry.relation))
            for word in {_last_word(name.last.text.lower()) for name in names}:
                found.setdefault(word, []).append(entry)
        return found

    def declares(self, name: Name) -> bool:
        """False for a name that is a source only because the spec declares none."""
        return self.named(name) is not None or any(
            entry.name.matches(spelling) or spelling.matches(entry.name)
            for spelling in self.spellings(name)
            for entry in self.entries
        )

    def find(self, name: Name, place: Place) -> Match | None:
        if not name.is_wildcard and (entry := self.named(name)):
            return Match(entry.name, (entry,))
        for spelling in self.spellings(name):
            if match := self._by_wildcard(spelling):
                return match
        if self._system.fullmatch(str(name)):
            source = Source(name, place, Map(place), system_shape(name, self.dialect))
            return self._imply(source, is_renamed=False)
        if self.sources and not self.implies_sources:
            return None
        return self._imply(Source(self._in_full(name), place, Map(place)))

    def implied(self, name: Name, place: Place) -> Entry:
        """A source of unknown columns, for a name that nothing declares."""
        return self._imply(Source(name, place, Map(place))).entries[0]

    def completed(self, name: Name, home: Name) -> Name:
        """Completes a name with as many of the first parts of `home` as it lacks."""
        missing = 0 if self._system.fullmatch(str(name)) else len(home.parts) + 1 - len(name.parts)
        return Name(home.parts[: max(missing, 0)] + name.parts, name.case)

    def unknown(self, name: Name, place: Place) -> Diagnostic:
        close = nearest_name(name, (entry.name for entry in self.entries))
        hint = f'did you mean "{close}"?' if close else 'declare it under "sources"'
        return Diagnostic("unknown-table", f"{name} is neither a table nor a source", place, hint)

    def _by_wildcard(self, name: Name) -> Match | None:
        if name.is_wildcard and (matching := self._matched_by(name)):
            # The last gives the columns, so a source that is this very wildcard goes there.
            return Match(name, tuple(sorted(matching, key=lambda entry: entry.name == name)))
        patterns = [source for source in self._wildcards if name.matches(source.name)]
        if not patterns:
            return None
        best = max(patterns, key=lambda source: len(str(source.name)))
        source = Source(name, best.place, best.settings, best.declaration, best.schema_file)
        return self._imply(source)

    def _matched_by(self, wildcard: Name) -> list[Entry]:
        count = len(self.tables) + len(self.sources)
        if self._matching.get(wildcard, (None,))[0] != count:
            self._matching[wildcard] = count, [e for e in self.entries if e.name.matches(wildcard)]
        return self._matching[wildcard][1]

    def _imply(self, source: Source, is_renamed: bool = True) -> Match:
        if source.name not in self._implied:
            self._implied[source.name] = source
            if is_renamed:
                self.on_implied(source)
        known = self._implied[source.name]
        # Tables are read in another order in each process, and all must name the same place.
        known.place = min(known.place, source.place)
        return Match(source.name, (known,))

    def spellings(self, name: Name) -> Iterator[Name]:
        """The name, then with the default prefix or schema put on or taken off."""
        yield name
        prefixes = [self._prefix.parts] if self._prefix else []
        if self.dialect.default_schema:
            prefixes.append((Part(self.dialect.default_schema),))
        for prefix in prefixes:
            for count in range(len(prefix), 0, -1):
                yield Name(prefix[:count] + name.parts, name.case)
                start = Name(prefix[:count], name.case).key
                if len(name.key) > count and name.key[:count] == start:
                    yield Name(name.parts[count:], name.case)

    def _in_full(self, name: Name) -> Name:
        if self._prefix is None:
            return name
        lengths = [len(self._prefix.parts) + 1, *(len(table.parts) for table in self.tables)]
        missing = (3 if self.dialect.value_tables else max(lengths)) - len(name.parts)
        return Name(self._prefix.parts[: max(missing, 0)] + name.parts, name.case)


def _last_word(text: str) -> str:
    return text if text.isalnum() else re.split(r"\W", text)[-1]


def typed_name(text: str, dialect: Dialect) -> Name:
    """Parses a name that was given on the command line."""
    try:
        return dialect.name_of(text)
    except ValueError as error:
        raise UsageError(str(error)) from None


def parsed_name(text: str, dialect: Dialect, place: Place) -> Name:
    try:
        return dialect.name_of(text)
    except ValueError as error:
        raise InputError.at(place, "bad-value", str(error)) from None
