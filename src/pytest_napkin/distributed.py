"""Under xdist the controller runs the checks once, on a core for each worker. Workers report."""

import json
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pytest

from napkin_core.common.results import Result, with_causes
from pytest_napkin.outline import Outline

if TYPE_CHECKING:
    from pytest_napkin.engine import Engine


class Controller:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[object]) -> None:
        """Before xdist starts its threads, which a fork would not keep."""
        self._engine.share_out(len(specs))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["napkin"] = self._payload

    @cached_property
    def _payload(self) -> str:
        outlines = self._engine.outlines()
        ids = ["::".join(outline["path"]) for outline in outlines if outline["is_selected"]]
        results = {id: self._engine.result(id, None) for id in ids}
        causes = {id for result in results.values() for id in result.get("blocked_by", ())}
        results |= {id: self._engine.result(id, None) for id in causes}
        return json.dumps({"outlines": outlines, "results": results})


class SentResults:
    def __init__(self, payload: str) -> None:
        sent = json.loads(payload)
        self._outlines: list[Outline] = sent["outlines"]
        self._results: dict[str, Result] = sent["results"]

    def outlines(self) -> list[Outline]:
        return self._outlines

    def result(self, id: str, selected: Collection[str]) -> Result:
        result = self._results[id]
        unseen = [cause for cause in result.get("blocked_by", ()) if cause not in selected]
        return with_causes(result, (self._results[cause] for cause in unseen))
