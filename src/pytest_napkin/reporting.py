"""The terminal's statuses and summary, and the dump."""

import gc
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from napkin_core.common.errors import UsageError
from napkin_core.common.files import absolute, shown
from napkin_core.common.results import Outcome, Result, all_in_full
from pytest_napkin.collection import CheckItem

if TYPE_CHECKING:
    from pytest_napkin.engine import Engine

MOST_PARTIAL_SHOWN = 10
MANY_CHECKS = 200


class Reporting:
    def __init__(self, config: pytest.Config, engine: "Engine | None") -> None:
        self._config = config
        self._engine = engine
        self._results: dict[str, Result] = {}
        self._partial: dict[str, Result] = {}
        self._last_line = ""
        self._has_other_tests = False
        self._is_refused = False
        since = config.option.napkin_since
        self._changes = engine.changes(since) if engine and since else []

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(
        self, report: pytest.TestReport
    ) -> tuple[str, str, tuple[str, dict[str, bool]]] | None:
        result = vars(report).get("napkin")
        if result and report.skipped and result["outcome"] == Outcome.PARTIAL:
            return "partial", "p", ("PARTIAL", {"yellow": True})
        return None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if result := vars(report).get("napkin"):
            self._results[result["id"]] = result
            if report.skipped and result["outcome"] == Outcome.PARTIAL:
                self._partial[report.nodeid] = result
        elif report.when == "call":
            self._has_other_tests = True

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        ids = {item.check_id for item in session.items if isinstance(item, CheckItem)}
        is_worth_it = len(ids) == len(session.items) >= MANY_CHECKS
        if self._engine and is_worth_it and not self._config.option.collectonly:
            self._config.add_cleanup((cleanups := ExitStack()).close)
            self._engine.start_dump(ids, cleanups)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._engine and self._results:
            self._dump(self._engine, session)
        is_blocked = any(r["outcome"] == Outcome.BLOCKED for r in self._results.values())
        if is_blocked and self._config.option.napkin_strict and not session.exitstatus:
            # The failed check that blocks it was skipped or expected to fail, by a mark.
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
            self._is_refused = True
        if len(self._results) >= MANY_CHECKS and not self._has_other_tests:
            # pytest walks the whole heap ten times more, for errors that tests left in destructors.
            gc.freeze()

    def _dump(self, engine: "Engine", session: pytest.Session) -> None:
        given = self._config.option.napkin_dump
        start = self._config.invocation_params.dir
        folder = absolute(given, start) if given else self._own_folder()
        try:
            if engine.dump(folder, self._results, is_own_folder=not given):
                self._last_line = f"napkin: the SQL is in {shown(folder)}"
        except UsageError as error:
            self._last_line = f"napkin: error: {error}"
            session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR

    def _own_folder(self) -> Path:
        cache: pytest.Cache | None = getattr(self._config, "cache", None)
        try:
            if cache is not None:
                return cache.mkdir("napkin") / "dump"
        except OSError:
            pass
        return Path(tempfile.mkdtemp(prefix="napkin-dump-"))

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._partial:
            terminalreporter.section("checked in part", yellow=True)
            limit = None if self._config.get_verbosity() > 0 else MOST_PARTIAL_SHOWN
            for nodeid, result in sorted(self._partial.items())[:limit]:
                gaps = (m for m in result["diagnostics"] if m["severity"] == "unchecked")
                terminalreporter.line(f"PARTIAL {nodeid}", yellow=True)
                terminalreporter.line(f"{all_in_full(gaps)}\n")
            if limit and len(self._partial) > limit:
                terminalreporter.line(f"and {len(self._partial) - limit} more, which -v shows")
        if self._changes:
            terminalreporter.section("changed columns")
            terminalreporter.line("\n".join(self._changes))
        blocked = [r for r in self._results.values() if r["outcome"] == Outcome.BLOCKED]
        for cause in sorted({cause for result in blocked for cause in result["blocked_by"]}):
            count = sum(cause in result["blocked_by"] for result in blocked)
            terminalreporter.line(f"napkin: {count} skipped, blocked by {cause}", yellow=True)
        if self._is_refused:
            terminalreporter.line("napkin: --napkin-strict allows no blocked check", red=True)
        if self._last_line:
            terminalreporter.line(self._last_line)
