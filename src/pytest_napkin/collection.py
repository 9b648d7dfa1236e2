"""One pytest item for each check, nested as the spec is."""

import warnings
from collections.abc import Generator, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import pytest

from napkin_core.common.files import relative
from napkin_core.common.results import (
    Message,
    Outcome,
    Result,
    all_in_full,
    headline,
    in_full,
    why_blocked,
)
from pytest_napkin.outline import Outline, Results


class NapkinWarning(UserWarning):
    """Something in the SQL that its engine allows, and that is likely a mistake."""


class CheckFailed(Exception):
    pass


class Collection:
    def __init__(self, spec: Path, results: Results) -> None:
        self.results = results
        self.selected: set[str] = set()
        self._spec = spec

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> "SpecFile | None":
        if file_path != self._spec:
            return None
        root = parent.config.rootpath
        start = root if root in file_path.parents else parent.config.invocation_params.dir
        nodeid = relative(file_path, start).as_posix()
        file: SpecFile = SpecFile.from_parent(
            parent, path=file_path, nodeid=nodeid, collection=self
        )
        return file

    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        if left_out := list(filter(_is_left_out, items)):
            items[:] = [item for item in items if not _is_left_out(item)]
            config.hook.pytest_deselected(items=left_out)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.selected = {item.check_id for item in session.items if isinstance(item, CheckItem)}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CheckItem) and item.result and call.when == "call":
            # Plain data on the report reaches the controller, even if the worker then dies.
            vars(report)["napkin"] = item.result
            if report.skipped and isinstance(report.longrepr, tuple):
                report.longrepr = (item.outline["file"], item.outline["line"], report.longrepr[2])
        return report


def _is_left_out(item: pytest.Item) -> bool:
    return isinstance(item, CheckItem) and not item.outline["is_selected"]


class SpecFile(pytest.File):
    def __init__(self, *, collection: Collection, **settings: Any) -> None:
        super().__init__(**settings)
        self.collection = collection

    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        return _children(self, self.collection, self.collection.results.outlines(), 0)


class Group(pytest.Collector):
    def __init__(
        self, *, collection: Collection, outlines: list[Outline], depth: int, **settings: Any
    ) -> None:
        super().__init__(**settings)
        self._contents = (collection, outlines, depth)

    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        return _children(self, *self._contents)


def _children(
    parent: pytest.Collector, collection: Collection, outlines: list[Outline], depth: int
) -> Iterator[pytest.Item | pytest.Collector]:
    for name, group in groupby(outlines, key=lambda outline: outline["path"][depth]):
        members = list(group)
        # pytest could not take these back as part of an id.
        name = name.replace("::", "__").replace("[", "(").replace("]", ")")
        if len(members[0]["path"]) == depth + 1:
            yield CheckItem.from_parent(
                parent, name=name, collection=collection, outline=members[0]
            )
        else:
            yield Group.from_parent(
                parent, name=name, collection=collection, outlines=members, depth=depth + 1
            )


def _warn(message: Message) -> None:
    """Given a real file's name, Python would print its line, with no secret masked."""
    line = "{file}:{line}".format(**message)
    text = in_full(message).partition(": ")[2].replace("warning: ", "", 1)
    warnings.warn_explicit(text, NapkinWarning, line, message["column"])


class CheckItem(pytest.Item):
    def __init__(self, *, collection: Collection, outline: Outline, **settings: Any) -> None:
        super().__init__(**settings)
        self.outline = outline
        self.check_id = "::".join(outline["path"])
        self.result: Result | None = None
        self._collection = collection
        labels = {"check": outline["kind"], "table": outline["table"]}
        for tag in outline["tags"] or [None]:  # type: ignore[list-item]
            self.add_marker(pytest.mark.napkin(**labels, tag=tag))

    def runtest(self) -> None:
        collection = self._collection
        self.result = result = collection.results.result(self.check_id, collection.selected)
        outcome, messages = result["outcome"], result["diagnostics"]
        is_refused = outcome == Outcome.PARTIAL and self.config.option.napkin_strict
        if outcome == Outcome.FAILED or is_refused:
            raise CheckFailed
        for message in messages:
            if message["severity"] == "warning":
                _warn(message)
        if outcome == Outcome.BLOCKED:
            pytest.skip(why_blocked(result))
        if outcome == Outcome.PARTIAL:
            gaps = [message for message in messages if message["severity"] == "unchecked"]
            reasons = ["; ".join(filter(None, [headline(gap), gap["hint"]])) for gap in gaps]
            pytest.skip("partial: " + "\n".join(reasons))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if self.result is None or not excinfo.errisinstance((CheckFailed, NapkinWarning)):
            return super().repr_failure(excinfo, style)
        errors_first = sorted(self.result["diagnostics"], key=lambda m: m["severity"] != "error")
        text = all_in_full(errors_first)
        if "blocked_by" in self.result:
            return f"{text}\n\nThis check is {why_blocked(self.result)}, which was not selected."
        if self.result["outcome"] == Outcome.PARTIAL:
            return f"{text}\n\nThis check is partial, which --napkin-strict does not allow."
        return text

    def reportinfo(self) -> tuple[Path, int, str]:
        is_in_spec = self.outline["file"] == str(self.path)
        # Were the title the end of the id, -v would print each dot of a name as "::".
        title = f"[napkin] {self.check_id}"
        return self.path, self.outline["line"] - 1 if is_in_spec else 0, title
