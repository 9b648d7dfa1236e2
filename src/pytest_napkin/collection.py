"""One pytest item for each check, nested as the spec is."""

import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import Any

import pytest

from napkin_core.checks.model import Check
from napkin_core.checks.summary import stale_line
from napkin_core.common.files import relative
from napkin_core.common.results import Outcome, Result, all_in_full, headline, in_full, why_blocked
from napkin_core.diagnostics import Place
from pytest_napkin.session import CheckSession

_MANY_CHECKS = 200
_COLLECTION = pytest.StashKey["Collection"]()


class NapkinWarning(UserWarning):
    """Something in the SQL that its engine allows, and that is likely a mistake."""


class CheckFailed(Exception):
    """Fails an item. Its report shows the diagnostics, and no traceback."""


class Collection:
    """The plugin that makes and runs the items, in a serial run or on a worker."""

    def __init__(self, spec: Path, session: CheckSession) -> None:
        self.session = session
        self._spec = spec
        self._selected: dict[str, Check] = {}
        self._has_started = False

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.File | None:
        if file_path != self._spec:
            return None
        root = parent.config.rootpath
        start = root if root in file_path.parents else parent.config.invocation_params.dir
        nodeid = relative(file_path, start).as_posix()
        parent.config.stash[_COLLECTION] = self
        return SpecFile.from_parent(parent, path=file_path, nodeid=nodeid)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        def is_left_out(item: pytest.Item) -> bool:
            return isinstance(item, CheckItem) and item.check in self.session.left_out

        if left_out := list(filter(is_left_out, items)):
            items[:] = [item for item in items if not is_left_out(item)]
            left_out[0].config.hook.pytest_deselected(items=left_out)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        checks = (item.check for item in session.items if isinstance(item, CheckItem))
        self._selected = {check.id: check for check in checks}

    def set_up(self, item: "CheckItem") -> None:
        """Does the work that several items share, as a fixture with a wide scope would."""
        if (suite := self.session.suite) is None:
            return
        # With -x, the run may end long before it needs all the dry runs.
        if not self._has_started and not item.config.option.maxfail:
            self._has_started = True
            suite.dry_run_ahead(self._selected.values())
            item.config.add_cleanup((cleanups := ExitStack()).close)
            if len(item.session.items) == len(self._selected) >= _MANY_CHECKS:
                self.session.start_dump(self._table_names(), cleanups)
            # A worker of xdist has its share already, and --durations must time each check itself.
            if not hasattr(item.config, "workerinput") and item.config.option.durations is None:
                suite.start_helpers(self._selected.values(), cleanups)
        suite.prepare(item.check, self._selected)

    def result(self, item: "CheckItem") -> Result | None:
        if (suite := self.session.suite) is None:
            return self.session.failure
        # With --runxfail, pytest asks for what would happen if no failure were expected.
        if item.config.getoption("runxfail", False):
            return suite.result(item.check, self._selected)
        return suite.verdict(item.check, self._selected)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._has_started and self.session.queue.folder and not session.shouldstop:
            # The first worker to finish has it all in memory, which the controller has not.
            self.session.dump(self._table_names())

    def _table_names(self) -> set[str]:
        return {str(check.table.name) for check in self._selected.values() if check.table}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CheckItem) and item.result and call.when == "call":
            # Plain data on the report reaches the controller, even if the worker then dies.
            vars(report)["napkin"] = item.result
            if report.skipped and isinstance(report.longrepr, tuple):
                place = item.check.place
                report.longrepr = (str(place.file), place.line, report.longrepr[2])
        return report


class SpecFile(pytest.File):
    """The spec, as the root of all items."""

    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        suite = self.config.stash[_COLLECTION].session.suite
        stand_in = Check(("spec",), Place(self.path), list, "spec")
        return _children(self, list(suite.checks.values()) if suite else [stand_in], 0)


class Group(pytest.Collector):
    """The checks whose ids start alike, such as those of one table."""

    def __init__(self, *, checks: list[Check], depth: int, **settings: Any) -> None:
        super().__init__(**settings)
        self._contents = (checks, depth)

    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        return _children(self, *self._contents)


def _children(parent: pytest.Collector, checks: list[Check], depth: int) -> Iterator[Any]:
    for name, group in groupby(checks, key=lambda check: check.path[depth]):
        members = list(group)
        # pytest could not take these back as part of an id.
        name = name.replace("::", "__").replace("[", "(").replace("]", ")")
        if len(members[0].path) == depth + 1:
            yield CheckItem.from_parent(parent, name=name, check=members[0])
        else:
            yield Group.from_parent(parent, name=name, checks=members, depth=depth + 1)


class CheckItem(pytest.Item):
    """One check, which is run by whichever process pytest gives the item to."""

    def __init__(self, *, check: Check, **settings: Any) -> None:
        super().__init__(**settings)
        self.check = check
        self.result: Result | None = None
        table = str(check.table.name) if check.table else None
        tags: Iterable[str | None] = check.table.tags if check.table else ()
        for tag in tags or [None]:
            self.add_marker(pytest.mark.napkin(check=check.kind, table=table, tag=tag))

    def setup(self) -> None:
        self.config.stash[_COLLECTION].set_up(self)

    def runtest(self) -> None:
        self.result = result = self.config.stash[_COLLECTION].result(self)
        assert result is not None
        outcome, messages = result["outcome"], result["diagnostics"]
        for entry in result.get("stale", ()):
            self.user_properties.append(("napkin-no-longer-occurs", stale_line(entry)))
        is_refused = outcome == Outcome.PARTIAL and self.config.option.napkin_strict
        if outcome == Outcome.FAILED or is_refused:
            raise CheckFailed
        for message in messages:
            if message["severity"] == "warning" and "known" not in message:
                # JUnit has no other place for the warning of a test that passes.
                self.user_properties.append(("napkin-warning", headline(message)))
                # Given a real file's name, Python would print its line, with no secret redacted.
                line = "{file}:{line}".format(**message)
                text = in_full(message).partition(": ")[2].replace("warning: ", "", 1)
                warnings.warn_explicit(text, NapkinWarning, line, message["column"])
        if outcome == Outcome.KNOWN:
            reasons = [why_blocked(result)] if "blocked_by" in result else []
            pytest.xfail("\n".join(reasons or map(headline, messages)))
        if outcome == Outcome.BLOCKED:
            pytest.skip(why_blocked(result))
        if outcome == Outcome.PARTIAL:
            gaps = [message for message in messages if message["severity"] == "unchecked"]
            reasons = ["; ".join(filter(None, [headline(gap), gap["hint"]])) for gap in gaps]
            pytest.skip("partial: " + "\n".join(reasons))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if self.result is None or not excinfo.errisinstance((CheckFailed, NapkinWarning)):
            return super().repr_failure(excinfo, style)
        messages = self.result["diagnostics"]
        if self.config.get_verbosity() <= 0:
            messages = [message for message in messages if "known" not in message] or messages
        errors_first = sorted(messages, key=lambda m: m["severity"] != "error")
        text = all_in_full(errors_first)
        if "blocked_by" in self.result:
            return f"{text}\n\nThis check is {why_blocked(self.result)}, which was not selected."
        if self.result["outcome"] == Outcome.PARTIAL:
            return f"{text}\n\nThis check is partial, which --napkin-strict does not allow."
        return text

    def reportinfo(self) -> tuple[Path, int, str]:
        place = self.check.place
        # Were the title the end of the id, -v would print each dot of a name as "::".
        title = f"[napkin] {self.check.id}"
        return self.path, place.line - 1 if place.file == self.path else 0, title
