"""What can be found, and the edits that remove it and leave the rest as its author laid it out."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

from napkin_core.common.mapped_text import Edit

Span = tuple[int, int]


class Feature(StrEnum):
    """In the order in which they are tried: a CTE's columns matter only if it stays."""

    CTES = "unused-ctes"
    DUPLICATES = "duplicated-queries"
    COLUMNS = "unused-columns"
    TABLE_COLUMNS = "unread-table-columns"


class Listing(NamedTuple):
    """Where the members of a select list or of a WITH stand."""

    items: tuple[Span, ...]
    commas: tuple[Span, ...]
    """The one after each item. The last may have none."""
    opening: tuple[Span, ...] = ()
    """The words that go with the last member."""


class Waste(NamedTuple):
    """One member of a list that can go."""

    code: str
    message: str
    name: Span
    listing: Listing
    position: int
    renames: tuple[Edit, ...] = ()
    """What else must change with it."""


_BLANKS = re.compile(r"[ \t]*")


def edits_for(wastes: Iterable[Waste], text: str) -> list[Edit]:
    removed: dict[Listing, set[int]] = defaultdict(set)
    renames: list[Edit] = []
    for waste in wastes:
        removed[waste.listing].add(waste.position)
        renames += waste.renames
    cuts = _joined([s for each in removed.items() for s in _spans(*each, text)], text)
    outside = [e for e in renames if not any(start <= e.start < end for start, end in cuts)]
    return sorted([*(_with_blanks(cut, text) for cut in cuts), *outside])


def _spans(listing: Listing, removed: set[int], text: str) -> Iterator[Span]:
    """Between members that stay, one comma does: the last to start a line, or else the first."""
    items, commas, opening = listing
    kept = [index for index in range(len(items)) if index not in removed]
    staying = {
        max((n for n in range(earlier, later) if _starts_line(commas[n][0], text)), default=earlier)
        for earlier, later in pairwise(kept)
    }
    if kept and len(commas) == len(items):
        staying.add(kept[-1])
    yield from (items[index] for index in removed)
    yield from (comma for index, comma in enumerate(commas) if index not in staying)
    yield from () if kept else opening


def _starts_line(offset: int, text: str) -> bool:
    return not text[text.rfind("\n", 0, offset) + 1 : offset].strip()


def _joined(spans: list[Span], text: str) -> list[Span]:
    """Those inside another, or with only white space between them, become one."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and not text[joined[-1][1] : start].strip():
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def _with_blanks(cut: Span, text: str) -> Edit:
    start, end = cut
    left = len(text[:start].rstrip(" \t"))
    right = blanks.end() if (blanks := _BLANKS.match(text, end)) else end
    before, after = text[left - 1 : left], text[right : right + 1]
    if after in ("\n", "") and before in ("\n", ""):
        is_first = left < 2 or text[left - 2] in "\n("
        return Edit(left, right + len(after) + (is_first and text[right:].startswith("\n\n")), "")
    if after == "\n" and text[:left].upper().endswith(("WITH", "RECURSIVE")) and left < start:
        return Edit(start, len(text) - len(text[right:].lstrip()), "")
    if after in "\n)," and before not in ("\n", ""):
        return Edit(left, right, "")
    if left < start or before in "\n(":
        return Edit(start, right, "")
    return Edit(start, end, "" if end < right else " ")
