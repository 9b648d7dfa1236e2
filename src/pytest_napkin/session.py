"""The project and its checks, in one pytest process: a serial run, a worker or the controller."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from napkin_core.checks.model import Check
from napkin_core.common.errors import InputError, UsageError
from napkin_core.common.flags import GivenFlag, Request
from napkin_core.common.parallel import WorkQueue, cores
from napkin_core.common.redaction import Redactor
from napkin_core.common.results import Result, unreadable_spec
from napkin_core.diagnostics import Place
from napkin_core.project.project import Project

if TYPE_CHECKING:
    from napkin_core.checks.suite import Suite


_Dump = tuple[dict[str, bytes], dict[str, object]]
"""The files and the summary."""


class CheckSession:
    """Loads what each role needs, when it needs it.

    A spec that cannot be read is one failed item. Wrong usage stops pytest.
    """

    def __init__(self, request: Request, selectors: Sequence[GivenFlag]) -> None:
        self.runs_all_selected = False
        """If pytest will not narrow the selection, the dry runs start along with the parsing."""
        # Spawning is what `-n` is for.
        self.queue = WorkQueue(may_spawn=False)
        self._dump_queue = self.queue
        self._request = request
        self._selectors = selectors
        self._redactor = Redactor()
        self._failure: Result | None = None

    def update(self, table_names: Collection[str] | None) -> list[Path]:
        """Writes contracts and expectations for the selected tables, or for those named."""
        from napkin_core.authoring.schemas.updating import update_project

        with self._reporting_mistakes():
            return list(update_project(self._request, self._redactor, self._selectors, table_names))
        return []

    def load(self, is_controller: bool) -> None:
        """The controller loads only enough to refuse wrong usage before any worker starts."""
        if self._project and (self._selectors or not is_controller):
            self.selected  # noqa: B018

    @cached_property
    def _project(self) -> Project | None:
        with self._reporting_mistakes():
            return None if self._failure else Project.load(self._request, self._redactor)
        return None

    @cached_property
    def _suite(self) -> "Suite | None":
        from napkin_core.checks.suite import Suite

        steps = self._selectors if self.runs_all_selected else None
        with self._reporting_mistakes():
            if self._project:
                return Suite(self._project, steps=steps, traces=True, queue=self.queue)
        return None

    @cached_property
    def selected(self) -> set[Check]:
        """The checks that napkin's own selector flags leave."""
        with self._reporting_mistakes():
            if self._suite:
                return set(self._suite.selected_by(self._selectors))
        spec = Place(self._request.folder / self._request.spec_files[0])
        return {Check(("spec",), spec, list, "spec")}

    @property
    def checks(self) -> list[Check]:
        selected = self.selected
        return list(self._suite.checks.values() if self._suite and not self._failure else selected)

    def dry_run_ahead(self, checks: Collection[Check]) -> None:
        if self._suite and not self._failure:
            self._suite.dry_run_ahead(checks)

    def prepare(self, check: Check, selected: Collection[str]) -> None:
        if self._suite:
            self._suite.prepare(check, selected)

    def result(self, check: Check, selected: Collection[str]) -> Result:
        if self._failure:
            return self._failure
        assert self._suite is not None
        return self._suite.result(check, selected)

    def changes(self, revision: str) -> list[str]:
        from napkin_core.checks.lineage.changes import change_lines, changes_since

        if self._suite is None:
            return []
        try:
            return list(change_lines(changes_since(self._suite.dry_runs, revision), revision))
        except UsageError as error:
            raise pytest.UsageError(self._redactor(f"napkin: {error}")) from None

    def start_dump(self, table_names: Collection[str], cleanups: ExitStack) -> None:
        """Makes the dump in a forked process, in the hope that all the selected checks will run."""
        if self.queue.folder is None:
            self._dump_queue = WorkQueue()
            job = partial(self.dump, table_names)
            cleanups.enter_context(self._dump_queue.helpers(job, forks=min(cores() - 1, 1)))

    def dump(self, table_names: Collection[str]) -> _Dump | None:
        """Returns the dump of these tables, which another process may have made already."""
        task = partial(self._make_dump, set(table_names))
        return self._dump_queue.map({repr(("dump", sorted(table_names))): task})[0]

    def _make_dump(self, table_names: Collection[str]) -> _Dump | None:
        from napkin_core.artifacts.dump import Dumper

        if self._suite is None or self._failure:
            return None
        tables = [t for t in self._suite.project.tables.values() if str(t.name) in table_names]
        dump = Dumper().dump(self._suite.dry_runs, tables)
        return dump.files, dump.summary

    def save_cache(self) -> None:
        if vars(self).get("_suite") and self._project:
            self._project.cache.save(self._redactor)

    @contextmanager
    def _reporting_mistakes(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._failure = unreadable_spec(error, self._redactor)
        except UsageError as error:
            message = re.sub(r"(?<!\S)--(?=[a-z])", "--napkin-", str(error))
            raise pytest.UsageError(self._redactor(f"napkin: {message}")) from None
