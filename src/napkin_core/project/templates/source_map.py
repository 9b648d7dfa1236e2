"""Finds where rendered text came from, by rendering the template again with marks in it.

The verdict always rests on the plain rendering, so marks can never change the SQL.
"""

import re
from bisect import bisect_right
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from napkin_core.common.mapped_text import Text
from napkin_core.diagnostics import Place

_MARK = re.compile("\ue000(\\d*)\ue001")
_END_OF_TAG = "\ue000\ue001"
_LINE_START = re.compile(r"(?m)^[^\S\n]*(?=\S)")
_WORD = re.compile(r"\w+")


class _Origin(NamedTuple):
    source: Text
    start: int
    end: int | None = None
    """The end of a tag, or None for plain text."""


class Marks:
    """Puts numbered marks in a template, and remembers where each one stands."""

    def __init__(self) -> None:
        self.origins: list[_Origin] = []

    def text(self, source: Text, start: int, end: int) -> str:
        """Marks go after each line's indent, where they do not get in the way of trimming."""
        return _LINE_START.sub(
            lambda indent: indent[0] + self._mark(_Origin(source, start + indent.end())),
            source.value[start:end],
        )

    def tag(self, source: Text, start: int, end: int) -> str:
        return self._mark(_Origin(source, start, end)) + source.value[start:end] + _END_OF_TAG

    def _mark(self, origin: _Origin) -> str:
        self.origins.append(origin)
        return f"\ue000{len(self.origins) - 1}\ue001"


class _Segment(NamedTuple):
    start: int
    origin: _Origin | None
    tags: tuple[_Origin, ...]
    """The tags whose output this is, outermost first."""


class SourceMap:
    """Maps an offset in rendered text to its place in the template."""

    def __init__(self, source: Text, rendered: str, render: Callable[[Marks], str]) -> None:
        self._source = source
        self._rendered = rendered
        self._render = render

    def __call__(self, offset: int) -> Place:
        plain, runs = self._runs
        if plain != self._rendered:
            offset = _same_line(self._rendered, offset, plain)
        run = runs[bisect_right(runs, offset, key=lambda run: run.start) - 1]
        if run.origin is None:
            return self._source.locate(0)
        if run.origin.end is None:
            return run.origin.source.locate(run.origin.start + offset - run.start)
        return _within_tags(run.tags or (run.origin,), plain, offset)

    @cached_property
    def _runs(self) -> tuple[str, list[_Segment]]:
        marks = Marks()
        try:
            pieces = _MARK.split(self._render(marks))
        except Exception:  # A filter may choke on a mark; lines are then matched by number.
            pieces = _MARK.split(marks.text(self._source, 0, len(self._source.value)))
        runs, length = [_Segment(0, None, ())], len(pieces[0])
        tags: tuple[_Origin, ...] = ()
        for number, piece in zip(pieces[1::2], pieces[2::2], strict=True):
            if number and int(number) < len(marks.origins):
                origin = marks.origins[int(number)]
                tags += (origin,) if origin.end else ()
                runs.append(_Segment(length, origin, tags))
            elif tags:
                runs.append(_Segment(length, tags[-1], tags))
                tags = tags[:-1]
            length += len(piece)
        return "".join(pieces[::2]), runs


def _within_tags(tags: tuple[_Origin, ...], plain: str, offset: int) -> Place:
    """A word that was passed to a macro belongs to the call that spells it."""
    line_start = plain.rfind("\n", 0, offset) + 1
    word = next((w for w in _WORD.finditer(plain, line_start) if w.end() > offset), None)
    if word and word.start() <= offset:
        spelt = re.compile(rf"(?<!\w){re.escape(word[0])}(?!\w)")
        for source, start, end in reversed(tags):
            if found := spelt.search(source.value, start, end or start):
                return source.locate(found.start() + offset - word.start())
    source, start, end = tags[-1]
    return source.place(start, end)


def _same_line(text: str, offset: int, other: str) -> int:
    lines = other.split("\n")
    line = min(text.count("\n", 0, offset), len(lines) - 1)
    column = min(offset - text.rfind("\n", 0, offset) - 1, len(lines[line]))
    return sum(len(earlier) + 1 for earlier in lines[:line]) + column
