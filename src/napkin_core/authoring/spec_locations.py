"""Which spec file holds an entry's settings, and under what keys."""

from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from napkin_core.common.files import absolute
from napkin_core.common.names import Name, Part
from napkin_core.common.yaml.document import Map, read_document
from napkin_core.common.yaml.setting import Setting
from napkin_core.project.entries import Entry, Table
from napkin_core.project.project import Project


class SpecLocation(NamedTuple):
    file: Path
    path: tuple[str, ...]

    def at(self, *keys: str) -> "SpecLocation":
        return SpecLocation(self.file, (*self.path, *keys))


class Places:
    def __init__(self, project: Project) -> None:
        self._project = project
        request = project.spec.request
        self.files = [absolute(file, request.folder) for file in request.spec_files]

    def of(self, entry: Entry) -> list[SpecLocation]:
        """In the order of merging. An entry that no file lists belongs in the first."""
        section = "tables" if isinstance(entry, Table) else "sources"
        spots = self._listed.get(entry)
        return spots or [SpecLocation(self.files[0], (section, spelt(entry.name)))]

    def setting(self, entry: Entry, setting: Setting[Any]) -> SpecLocation:
        """In the last file that gives the setting, or else in the first that has the entry."""
        given = entry.key_at(setting).file if entry.has(setting) else None
        spots = self.of(entry)
        return next((spot for spot in spots if spot.file == given), spots[0]).at(setting.key)

    @cached_property
    def _listed(self) -> dict[Entry | None, list[SpecLocation]]:
        found: dict[Entry | None, list[SpecLocation]] = {}
        for file in self.files:
            document = read_document(file)
            for section in ("tables", "sources") if isinstance(document, Map) else ():
                for text in document.map(section):
                    entry = self._project.catalog.named(self._project.dialect.name_of(text))
                    found.setdefault(entry, []).append(SpecLocation(file, (section, text)))
        return found


def spelt(name: Name) -> str:
    """As a spec writes it, in quotes only where it would otherwise mean another name."""

    def text(part: Part) -> str:
        is_folded = name.case.key(*Part.of(part.text)) != name.case.key(*part)
        needs_quotes = is_folded or "." in part.text or '"' in part.text
        return '"' + part.text.replace('"', '""') + '"' if needs_quotes else part.text

    return ".".join(map(text, name.parts))
