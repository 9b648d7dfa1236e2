"""Lays out a graph in columns from left to right. lineage_layout.js does the same in the page."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

_SWEEPS = 4
_MOST_WAYPOINTS = 20_000
_WAYPOINT_HEIGHT = 10


@dataclass(eq=False)
class LayoutSlot:
    """The place of a box, or a gap that lets long arrows through a column."""

    column: int
    height: float
    y: float = 0
    before: list["LayoutSlot"] = field(default_factory=list)
    after: list["LayoutSlot"] = field(default_factory=list)


def arranged(
    count: int, arrows: Sequence[tuple[int, int]], height: float
) -> tuple[list[LayoutSlot], list[list[LayoutSlot]]]:
    """A slot for each box, and each arrow's route. Boxes must be numbered inputs first."""
    boxes = [LayoutSlot(column, height) for column in _columns(count, arrows)]
    waypoints: dict[tuple[int, int], LayoutSlot] = {}
    routes = []
    for start, end in arrows:
        has_room = len(waypoints) < _MOST_WAYPOINTS
        crossed = range(boxes[start].column + 1, boxes[end].column) if has_room else ()
        between = [
            waypoints.setdefault((start, c), LayoutSlot(c, _WAYPOINT_HEIGHT)) for c in crossed
        ]
        routes.append([boxes[start], *between, boxes[end]])
        for left, right in pairwise(routes[-1]) if start < end else ():
            left.after.append(right)
            right.before.append(left)
    columns: dict[int, list[LayoutSlot]] = {}
    for slot in [*boxes, *waypoints.values()]:
        columns.setdefault(slot.column, []).append(slot)
    _untangle([columns[number] for number in sorted(columns)])
    return boxes, routes


def _columns(count: int, arrows: Sequence[tuple[int, int]]) -> list[int]:
    """As far left as its inputs allow. What has no input stands just before its first reader."""
    forward = sorted((end, start) for start, end in arrows if start < end)
    columns = [0] * count
    for end, start in forward:
        columns[end] = max(columns[end], columns[start] + 1)
    first_reader: dict[int, int] = {}
    for end, start in forward:
        first_reader[start] = min(first_reader.get(start, count), columns[end])
    return [column or first_reader.get(box, 1) - 1 for box, column in enumerate(columns)]


def _untangle(columns: list[list[LayoutSlot]]) -> None:
    for column in columns:
        _stack(column)
    for sweep in range(2 * _SWEEPS + 1):
        is_back = sweep % 2
        for column in reversed(columns) if is_back else columns:
            for slot in column:
                if near := slot.after if is_back else slot.before:
                    slot.y = fmean(other.y for other in near)
            column.sort(key=lambda slot: slot.y)
            _stack(column)
    top = min((slot.y - slot.height / 2 for column in columns for slot in column), default=0)
    for column in columns:
        for slot in column:
            slot.y -= top


def _stack(column: list[LayoutSlot]) -> None:
    """Moves slots as little as will keep them in order and apart (isotonic regression)."""
    offsets, bottom = [], 0.0
    runs: list[tuple[float, int]] = []
    for slot in column:
        offsets.append(bottom + slot.height / 2)
        bottom += slot.height
        total, size = slot.y - offsets[-1], 1
        while runs and runs[-1][0] / runs[-1][1] > total / size:
            earlier = runs.pop()
            total, size = total + earlier[0], size + earlier[1]
        runs.append((total, size))
    shifts = (total / size for total, size in runs for _ in range(size))
    for slot, offset, shift in zip(column, offsets, shifts, strict=True):
        slot.y = offset + shift
