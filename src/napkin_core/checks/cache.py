"""The findings of costly checks, taken from the cache where all that they rest on is as it was."""

from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from napkin_core.common.cache import digest
from napkin_core.diagnostics import Crash, Diagnostic, Severity, UnknownInput
from napkin_core.project.entries import Entry, Table
from napkin_core.sandbox.cache import blames_the_machine, place_data, place_from
from napkin_core.sandbox.dry_runs import DryRuns


class FindingsCache:
    """Findings, by the contents of some entries and a topic.

    The contents leave out where things stand in files. So findings are kept with the digest of each
    file that they point into, and of each whose comment has ignored one.
    """

    def __init__(self, dry_runs: DryRuns) -> None:
        self._project = dry_runs.project
        self.contents = dry_runs.contents
        self._digest = dry_runs.cache.file_digest

    def key(self, entries: Iterable[Entry], *topic: object) -> str:
        return digest(self.contents.of(entries), self._folder, topic)

    @cached_property
    def _folder(self) -> str:
        """Hints name files by their way from it."""
        return str(Path.cwd())

    def has(self, key: str) -> bool:
        kept = self._project.cache.get(key)
        return kept is not None and all(
            self._digest(_path(file)) == was for file, was in kept[0].items()
        )

    def findings(
        self,
        key: str,
        table: Table | None,
        find: Callable[[], list[Diagnostic]],
        renders: bool = False,
    ) -> list[Diagnostic]:
        """`renders` says that `find` renders templates again, which may include other files."""
        project = self._project
        if self.has(key):
            return [_diagnostic(*data) for data in project.cache.get(key)[1]]
        found = find()
        if all(map(self._may_keep, found)):
            files = {each.place.file for each in found}
            files |= project.code_settings.commented[table] if table else set()
            files |= project.scripts.renderer.included_files if renders else set()
            digests = {str(file): self._digest(file) for file in files}
            project.cache.put(key, [digests, list(map(_data, found))])
        return found

    def _may_keep(self, found: Diagnostic) -> bool:
        text = f"{found.message}\n{found.hint}"
        has_secret = self._project.masker.fragments(text) != text
        return not (isinstance(found, Crash) or blames_the_machine(found) or has_secret)


def _data(found: Diagnostic) -> list[Any]:
    place = [str(found.place.file), *place_data(found.place)]
    is_about_input = isinstance(found, UnknownInput)
    return [found.code, found.message, place, found.hint, found.severity, is_about_input]


def _diagnostic(
    code: str, message: str, at: list[Any], hint: str | None, severity: str, is_about_input: bool
) -> Diagnostic:
    kind = UnknownInput if is_about_input else Diagnostic
    return kind(code, message, place_from(_path(at[0]), *at[1:]), hint, Severity(severity))


_path = lru_cache(maxsize=256)(Path)
