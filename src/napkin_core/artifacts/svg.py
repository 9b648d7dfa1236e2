"""The graph of tables as a picture, laid out from left to right and drawn with no other program."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import accumulate, pairwise
from statistics import fmean

from napkin_core.artifacts.graphs import Drawing
from napkin_core.common.text_table import visible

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


_HEIGHT, _PITCH, _GAP, _MARGIN = 30, 46, 70, 36
_LETTER, _PADDING = 7.9, 12
_STYLE = """
text { font: 13px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; fill: #1c2430;
  text-anchor: middle; }
.arrow { fill: none; stroke: #8793a3; stroke-width: 1.2; marker-end: url(#head); }
.table rect { fill: #dbe9f6; stroke: #33618f; }
.view rect { fill: #e3f1df; stroke: #3f7a35; }
.routine rect { fill: #fbf0d9; stroke: #9a7420; }
.source rect { fill: #fff; stroke: #57606a; stroke-dasharray: 4 3; }
"""
_HEAD = (
    '<marker id="head" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" '
    'orient="auto"><path d="M0 0 8 4 0 8z" fill="#8793a3"/></marker>'
)


def is_own(text: str) -> bool:
    return text.startswith("<svg") and _HEAD in text


def as_svg(drawing: Drawing) -> str:
    slots, routes = arranged(len(drawing.boxes), drawing.arrows, _PITCH)
    labels = [visible(box.name) for box in drawing.boxes]
    widths = [0] * (max((slot.column for slot in slots), default=0) + 1)
    for slot, label in zip(slots, labels, strict=True):
        widths[slot.column] = max(widths[slot.column], _width(label))
    lefts = [0, *accumulate(width + _GAP for width in widths)]
    lowest = max((slot.y for route in (slots, *routes) for slot in route), default=0)
    width, height = lefts[-1] - _GAP + 2 * _MARGIN, round(lowest + _PITCH / 2) + 2 * _MARGIN
    size = f'width="{width}" height="{height}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {height}">',
        f'<style>{_STYLE}</style>{_HEAD}<rect {size} fill="#fff"/>',
        f'<g transform="translate({_MARGIN} {_MARGIN})">',
        *(f'<path class="arrow" d="{_path(route, lefts)}"/>' for route in routes),
    ]
    for box, slot, label in zip(drawing.boxes, slots, labels, strict=True):
        x, wide, corner = lefts[slot.column], widths[slot.column], 15 if box.kind == "view" else 5
        lines.append(
            f'<g class="{box.kind}" transform="translate({x} {slot.y - _HEIGHT / 2:.0f})">'
            f'<rect width="{wide}" height="{_HEIGHT}" rx="{corner}"/>'
            f'<text x="{wide / 2}" y="19.5">{escape(label)}</text></g>'
        )
    return "\n".join([*lines, "</g></svg>\n"])


def _width(label: str) -> int:
    letters = len(label) + sum(unicodedata.east_asian_width(c) in "WF" for c in label)
    return round(letters * _LETTER) + 2 * _PADDING


def _path(route: list[LayoutSlot], lefts: list[int]) -> str:
    first, last = route[0], route[-1]
    x, y = lefts[first.column + 1] - _GAP, round(first.y)
    steps = [f"M{x} {y}"]
    if last.column <= first.column:
        end, low = lefts[last.column], round(max(first.y, last.y) + _PITCH * 0.7)
        return f"{steps[0]}C{x + 30} {y} {x + 30} {low} {x} {low}H{end}" + (
            f"C{end - 30} {low} {end - 30} {last.y:.0f} {end} {last.y:.0f}"
        )
    for slot in route[1:]:
        middle, next_y = (x + lefts[slot.column]) // 2, round(slot.y)
        steps.append(f"C{middle} {y} {middle} {next_y} {lefts[slot.column]} {next_y}")
        x, y = lefts[slot.column + 1] - _GAP, next_y
        steps += [] if slot is last else [f"H{x}"]
    return "".join(steps)
