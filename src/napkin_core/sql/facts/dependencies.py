"""Functional dependencies: rows that agree in some values also agree in others.

A set of values is an integer with one bit for each. The lowest bit, `ROW`, stands for the row
itself, so a set that decides it is a key. Two NULLs count as agreeing, as in GROUP BY.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

ROW = 1
EVERYTHING = -1

_MOST_STEPS = 200
_MOST_KEPT = 60
_MOST_WORK = 40_000


class Dependency(NamedTuple):
    """Two rows that agree in all of `left` agree in all of `right`."""

    left: int
    right: int
    unless_null: int = 0
    """It says nothing of rows with a NULL in one of these, as a UNIQUE constraint does not."""
    is_presumed: bool = False
    """It is likely, and not proved."""

    def mapped(self, convert: Callable[[int], int]) -> "Dependency":
        left, right, unless_null = map(convert, self[:3])
        return Dependency(left, right, unless_null, self.is_presumed)


def bits(mask: int) -> Iterator[int]:
    """The members of a set, each as a set of one."""
    while mask:
        lowest = mask & -mask
        yield lowest
        mask ^= lowest


def union(masks: Iterable[int]) -> int:
    result = 0
    for mask in masks:
        result |= mask
    return result


def decided_by(
    start: int, dependencies: Sequence[Dependency], not_null: int = 0, presumes: bool = False
) -> int:
    """All that some values decide, among the rows that have no NULL in `not_null`."""
    waiting = [
        each
        for each in dependencies
        if not each.unless_null & ~not_null and (presumes or not each.is_presumed)
    ]
    while not start & ROW:
        unused = []
        for each in waiting:
            if each.left & ~start:
                unused.append(each)
            else:
                start |= each.right
        if len(unused) == len(waiting):
            return start
        waiting = unused
    return EVERYTHING


class _Index:
    """Dependencies by the highest value on their left, since a wide table has thousands."""

    def __init__(self, dependencies: Iterable[Dependency]) -> None:
        self._by_highest: dict[int, list[Dependency]] = {}
        self._lefts = 0
        for each in dependencies:
            self.add(each)

    def add(self, dependency: Dependency) -> None:
        self._by_highest.setdefault(dependency.left.bit_length(), []).append(dependency)
        self._lefts |= dependency.left

    def leading_from(self, start: int) -> list[Dependency]:
        """All that `decided_by` could use for these values, and perhaps more."""
        found = list(self._by_highest.get(0, ()))
        seen, pending = 0, start | union(each.right for each in found)
        while pending := pending & self._lefts & ~seen:
            highest = pending.bit_length()
            seen |= 1 << (highest - 1)
            for each in self._by_highest.get(highest, ()):
                found.append(each)
                pending |= each.right
        return found


def projected(
    dependencies: Sequence[Dependency],
    starts: Iterable[int],
    kept: int,
    not_null: Callable[[int], int],
) -> list[Dependency]:
    """The dependencies among the `kept` values, as far as they lead from the sets in `starts`.

    `not_null` gives all the values that are not NULL in a row where some are not. To lose a
    dependency is safe, so the search is cut short.
    """

    @cache
    def deciding(value: int) -> list[int]:
        return [each.left for each in dependencies if each.right & value]

    lefts: set[int] = set()
    for start in dict.fromkeys(starts):
        # Each costs a pass over all dependencies, of which a wide table has thousands.
        if len(lefts) * len(dependencies) < _MOST_WORK:
            lefts.update(_in_terms_of(start, kept, deciding))
    found: list[Dependency] = []
    given, told = _Index(dependencies), _Index([])
    for left in sorted(lefts, key=lambda mask: (mask.bit_count(), mask)):
        near = given.leading_from(left)
        for unless_null, presumes in ((0, False), (left, False), (0, True)):
            filled = EVERYTHING if presumes else not_null(unless_null)
            right = decided_by(left, near, filled, presumes)
            filled = EVERYTHING if presumes else unless_null
            known = decided_by(left, told.leading_from(left), filled, presumes)
            if right & (kept | ROW) & ~known:
                right = ROW if right & ROW else right & kept & ~left
                found.append(Dependency(left, right, unless_null, presumes))
                told.add(found[-1])
    return sorted(found, key=lambda each: each.right != ROW)[:_MOST_KEPT]


def _in_terms_of(start: int, kept: int, deciding: Callable[[int], list[int]]) -> Iterator[int]:
    """Sets of kept values that may decide all of `start`. `ROW` itself is never among them.

    `deciding` gives the sets that decide one value.
    """
    pending, seen = [(start, 0)], {start}
    for _ in range(_MOST_STEPS):
        if not pending:
            return
        current, replaced = pending.pop()
        hidden = current & ~kept
        hidden &= -hidden
        if not hidden:
            yield current
            continue
        for left in deciding(hidden):
            other = current & ~hidden | left
            if not other & (replaced | hidden) and other not in seen:
                seen.add(other)
                pending.append((other, replaced | hidden))
