"""The one process that loads the project and runs its checks."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from napkin_core.artifacts import owned_folder
from napkin_core.artifacts.dump import Dump, DumpOptions, Made, dump_of
from napkin_core.checks.lineage.changes import change_lines, changes_since
from napkin_core.checks.suite import Suite
from napkin_core.common.errors import InputError, UsageError
from napkin_core.common.flags import GivenFlag, Request
from napkin_core.common.parallel import ahead
from napkin_core.common.redaction import Redactor
from napkin_core.common.results import Result, unreadable_spec
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from pytest_napkin.outline import Outline


class Engine:
    """A spec that cannot be read is one failed item. Wrong usage stops pytest."""

    def __init__(
        self,
        request: Request,
        selectors: Sequence[GivenFlag],
        updates: bool = False,
        within: Collection[str] | None = None,
    ) -> None:
        """With `updates`, it first writes to the selected tables, or to those of them `within`."""
        self.written: list[Path] = []
        self._request = request
        self._dumps: dict[tuple[Table, ...], Callable[[], Dump]] = {}
        self._suite: Suite | None = None
        redactor = Redactor()
        try:
            if updates:
                from napkin_core.authoring.schemas.updating import update_project

                self.written += update_project(request, redactor, selectors, within)
            self._suite = Suite(
                Project.load(request, redactor),
                steps=selectors if within is None else None,
                traces=True,
            )
            self._selected = set(self._suite.selected_by(selectors))
        except InputError as error:
            self._suite, self._failure = None, unreadable_spec(error, redactor)
        except UsageError as error:
            raise pytest.UsageError(redactor(f"napkin: {_in_pytest_flags(error)}")) from None

    def outlines(self) -> list[Outline]:
        if self._suite is None:
            file = str(self._request.folder / self._request.spec_files[0])
            return [
                Outline(
                    path=["spec"],
                    file=file,
                    line=1,
                    kind="spec",
                    table=None,
                    tags=[],
                    is_selected=True,
                )
            ]
        return [
            Outline(
                path=list(check.path),
                file=str(check.place.file),
                line=check.place.line,
                kind=check.kind,
                table=str(check.table.name) if check.table else None,
                tags=list(check.table.tags) if check.table else [],
                is_selected=check in self._selected,
            )
            for check in self._suite.checks.values()
        ]

    def share_out(self, processes: int) -> None:
        if self._suite:
            checks = [c for c in self._suite.checks.values() if c in self._selected]
            self._suite.share_out(checks, processes)

    def result(self, id: str, selected: Collection[str] | None) -> Result:
        if self._suite is None:
            return self._failure
        return self._suite.result(self._suite.checks[id], selected)

    def changes(self, revision: str) -> list[str]:
        if self._suite is None:
            return []
        try:
            return list(change_lines(changes_since(self._suite.dry_runs, revision), revision))
        except UsageError as error:
            raise pytest.UsageError(self._suite.project.masker(f"napkin: {error}")) from None

    def start_dump(self, ids: Collection[str], cleanups: ExitStack) -> None:
        """Works it out on another core, in the hope that all these checks will run."""
        if self._suite:
            tables = _tables_of(self._suite, ids)
            self._dumps[tables] = cleanups.enter_context(ahead(_dumping(self._suite, tables)))

    def dump(self, folder: Path, ids: Collection[str], is_own_folder: bool) -> bool:
        """Of the tables whose checks ran. False if there is no project to dump."""
        if self._suite is None:
            return False
        tables = _tables_of(self._suite, ids)
        dump = self._dumps.pop(tables, _dumping(self._suite, tables))()
        owned_folder.rewrite(folder, dump.files, dump.summary, is_own_folder)
        self._suite.project.cache.save(self._suite.project.masker)
        return True


def _tables_of(suite: Suite, ids: Collection[str]) -> tuple[Table, ...]:
    return tuple(dict.fromkeys(c.table for id, c in suite.checks.items() if c.table and id in ids))


def _dumping(suite: Suite, tables: Sequence[Table]) -> Callable[[], Dump]:
    return partial(dump_of, suite.dry_runs, tables, DumpOptions(), Made())


def _in_pytest_flags(error: UsageError) -> str:
    return re.sub(r"(?<!\S)--(?=[a-z])", "--napkin-", str(error))
