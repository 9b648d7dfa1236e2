"""Turns a suspicion into the smallest world that shows it, unless it is not the user's fault."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from napkin_core.dialects.model import Family
from napkin_core.probes.casts import ProbeTarget
from napkin_core.probes.nearby import plain_moment
from napkin_core.probes.shrinking import shrunk, simplest, sparse
from napkin_core.probes.worlds import Dataset, backwards, columns_of, repaired, size_of
from napkin_core.trials.bench import RunError

ATTEMPTS = 6
FEW_ROWS = 3
"""A world with more in one root is compared with what other worlds shrink to."""


class Property(ABC):
    """The steps that every kind of fault goes through."""

    def __init__(self, cast: ProbeTarget) -> None:
        self.cast = cast
        self.stage = cast.stage
        self.table = cast.table

    @abstractmethod
    def occurs(self, world: Dataset) -> bool: ...

    @abstractmethod
    def is_fair(self, world: Dataset) -> bool:
        """It has just been seen to occur in this world."""

    def shows(self, world: Dataset) -> bool:
        with suppress(RunError):
            return self.occurs(world)
        return False

    def smallest(self, worlds: list[Dataset]) -> Dataset | None:
        found: list[Dataset] = []
        for world in self._proofs(worlds):
            found.append(world)
            if max(map(len, world.values()), default=0) < FEW_ROWS or len(found) > 2:
                break
        return min(found, key=size_of, default=None)

    def _proofs(self, worlds: list[Dataset]) -> Iterator[Dataset]:
        own = ({root: world[root] for root in self.cast.roots} for world in worlds)
        queue = sorted(own, key=size_of)[:ATTEMPTS]
        for world in filter(self.shows, queue):
            small = shrunk(world, self.shows)
            if self._holds(small):
                plain = simplest(small, self.shows, lambda *at: self.cast.pool(*at).extremes())
                yield plain if self._holds(plain) else sparse(small, self._holds)
            elif len(queue) < ATTEMPTS and size_of(small):
                # Other rows of the same world may show it fairly.
                queue.append(
                    repaired({r: [x for x in world[r] if x not in small[r]] for r in world})
                )

    def _holds(self, world: Dataset) -> bool:
        """Whatever the order of ties, the time and the luck, and with no zero of our making."""
        with suppress(RunError):
            return (
                self.occurs(world)
                and self.is_fair(world)
                and self.occurs(backwards(world))
                and all(self.survives(other) for other in _without_zeros(world))
                and (not self.cast.is_unsteady or self._holds_at_any_time(world))
                and self._is_possible(world)
            )
        return False

    def _is_possible(self, world: Dataset) -> bool:
        self.cast.play(world)
        others = [table for table in self.cast.tables if table is not self.table]
        return self.cast.laws.is_possible(world, others)

    def survives(self, world: Dataset) -> bool:
        """A change that keeps every row from the table tells nothing against it."""
        return self.occurs(world) or not self.cast.play(world)

    def _holds_at_any_time(self, world: Dataset) -> bool:
        now = self.stage.now
        latest = min(max([now, *moments_in(world)]), datetime.max - timedelta(3))
        for moment, seed in ((latest + timedelta(2.3), 0.37), (now, -0.81), (now, 0.59)):
            with self.stage.otherwise(moment, seed):
                if not self.survives(world):
                    return False
        return True


def moments_in(world: Dataset) -> Iterator[datetime]:
    cells = (cell for rows in world.values() for row in rows for cell in row)
    return filter(None, map(plain_moment, cells))


def _without_zeros(world: Dataset) -> Iterator[Dataset]:
    for root, n in columns_of(world):
        is_measure = root.shape.columns[n].type.family is Family.NUMBER and not root.has_range(n)
        if is_measure and any(row[n] == 0 for row in world[root]):
            rows = [(*row[:n], 7 if row[n] == 0 else row[n], *row[n + 1 :]) for row in world[root]]
            yield world | {root: rows}
