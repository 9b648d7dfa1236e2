"""How one column of an input reaches a query's result."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import NamedTuple

from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.diagnostics import Place

ANY_COLUMN = "*"
MOST_DEPTH = 8

Path = tuple[str, ...]
"""Into a struct, in lower case."""


class LineageRole(StrEnum):
    VALUE = auto()
    FILTER = auto()
    JOIN = auto()
    GROUP = auto()
    ORDER = auto()


class Mention(NamedTuple):
    text: Text
    start: int
    end: int

    @property
    def place(self) -> Place:
        return self.text.place(self.start, self.end)


class Flow(NamedTuple):
    table: Name
    column: str
    mention: Mention
    role: LineageRole = LineageRole.VALUE
    through: frozenset[str] = frozenset()
    """The functions that the value passes."""
    is_certain: bool = True
    is_intact: bool = True
    """A struct arrives with its fields where they were."""
    source_path: Path = ()
    target_path: Path = ()

    def member(self, name: str) -> "Flow | None":
        """What is left of it when one field of the result is taken."""
        if self.target_path:
            is_there = self.target_path[0] == name.lower()
            return self._replace(target_path=self.target_path[1:]) if is_there else None
        if self.is_intact and len(self.source_path) < MOST_DEPTH:
            return self._replace(source_path=(*self.source_path, name.lower()))
        return self

    def back_from(self, path: Path) -> Path | None:
        """The part of the source behind a part of the result, if any is."""
        return _carried(path, self.target_path, self.source_path, self.is_intact)

    def on_from(self, path: Path) -> Path | None:
        return _carried(path, self.source_path, self.target_path, self.is_intact)


Flows = dict[str | None, list[Flow]]
"""By column of the result. Under None are those that choose its rows."""


def _carried(path: Path, near: Path, far: Path, is_intact: bool) -> Path | None:
    shared = min(len(path), len(near))
    if path[:shared] != near[:shared]:
        return None
    return (far + path[shared:] if is_intact else far)[:MOST_DEPTH]


def distinct(flows: Iterable[Flow]) -> list[Flow]:
    """Of two that differ only in their functions, the one with fewer says all."""
    kept: dict[object, list[Flow]] = {}
    for flow in flows:
        alike = kept.setdefault((flow.table, flow.column, flow.role, flow[5:]), [])
        if not any(other.through <= flow.through for other in alike):
            alike[:] = [other for other in alike if not flow.through < other.through] + [flow]
    return [flow for alike in kept.values() for flow in alike]


def combined(*parts: Flows) -> Flows:
    if len(parts) == 1:
        return parts[0]
    columns = dict.fromkeys(column for part in parts for column in part)
    return {c: distinct(flow for part in parts for flow in part.get(c, ())) for c in columns}


def anything_from(inputs: Iterable[tuple[Name, Mention]]) -> list[Flow]:
    """For a column of which only the tables behind it are known."""
    flows = (Flow(name, ANY_COLUMN, at, is_certain=False, is_intact=False) for name, at in inputs)
    return distinct(flows)


def through_table(flows: Flows, name: Name, inner: Flows) -> Flows:
    """Replaces what comes from a temporary table by what went into it."""

    def behind(flow: Flow) -> Iterable[Flow]:
        if flow.table != name:
            return [flow]
        is_named = flow.column in inner and flow.column != ANY_COLUMN
        earlier = [
            f for c, each in inner.items() if c and (c == flow.column or not is_named) for f in each
        ]
        return filter(None, (_joined(first, flow) for first in earlier))

    result = {
        column: distinct(f for flow in each for f in behind(flow)) for column, each in flows.items()
    }
    is_read = any(flow.table == name for each in flows.values() for flow in each)
    return combined(result, {None: inner.get(None, [])}) if is_read else flows


def _joined(first: Flow, second: Flow) -> Flow | None:
    source_path = first.back_from(second.source_path)
    target_path = second.on_from(first.target_path)
    if source_path is None or target_path is None:
        return None
    return Flow(
        first.table,
        first.column,
        second.mention,
        first.role if second.role is LineageRole.VALUE else second.role,
        first.through | second.through,
        first.is_certain and second.is_certain,
        first.is_intact and second.is_intact,
        source_path,
        target_path,
    )
