"""The order in which the rows of an incremental table's sources arrive."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

from napkin_core.probes.casts import ProbeTarget
from napkin_core.probes.clues import ColumnPath
from napkin_core.probes.nearby import plain_moment
from napkin_core.probes.pools import MOMENTS
from napkin_core.probes.roots import Root
from napkin_core.probes.worlds import Dataset
from napkin_core.trials.bench import Row

BATCHES = 4


@dataclass
class Arrival:
    columns: dict[Root, list[int]]
    """Those behind the table's timestamp_column. With none, every row is always there."""
    is_by_day: bool = False

    @classmethod
    def of(cls, cast: ProbeTarget) -> "Arrival":
        table, case = cast.table, cast.stage.project.dialect.columns
        name = table.options.get("timestamp_column", "")
        target = cast.stage.builder.shape(table).find(name, case)
        if target is None:
            return cls({})
        found = []
        for spot in cast.laws.clues.origins(ColumnPath(table, target.name)):
            root = cast.laws.root(spot.entry)
            source = root.shape.find(spot.column, case) if root else None
            if root and source and not source.type.fields:
                found.append((root, root.position(source.name), source.type.family))
        families = [family for *_, family in found]
        wanted = MOMENTS if set(families) & set(MOMENTS) else families[:1]
        columns: dict[Root, list[int]] = {}
        for root, position, _ in (each for each in found if each[2] in wanted):
            columns.setdefault(root, []).append(position)
        return cls(columns, target.type.kind == "DATE")

    def time(self, root: Root, row: Row) -> Any:
        times = [self._comparable(row[n]) for n in self.columns[root] if row[n] is not None]
        return max(times, default=None)

    def _comparable(self, value: Any) -> Any:
        moment = plain_moment(value)
        if moment and self.is_by_day:
            return datetime(moment.year, moment.month, moment.day)
        return moment or value

    def times(self, world: Dataset) -> list[Any]:
        found = {self.time(root, row) for root in self.columns for row in world[root]}
        return sorted(found - {None})

    def between(self, world: Dataset, start: Any = None, end: Any = None) -> Dataset:
        """Other roots stay whole. A row with no time never arrives."""

        def is_inside(at: Any) -> bool:
            return at is not None and (start is None or at >= start) and (end is None or at < end)

        return world | {
            root: [row for row in world[root] if is_inside(self.time(root, row))]
            for root in self.columns
        }

    def cuts(self, world: Dataset) -> list[Any]:
        """Spread evenly, then before the last rows, and between those that lie closest."""
        times = self.times(world)
        found = [times[len(times) * n // BATCHES] for n in range(1, BATCHES)] if times else []
        if times and isinstance(times[0], datetime):
            gaps = sorted(pairwise(times), key=lambda pair: pair[1] - pair[0])
            found += [late for early, late in gaps if early.date() == late.date()][:2]
            found += [late for early, late in gaps if early.date() != late.date()][:1]
        return sorted({*found, *times[-1:]} - set(times[:1]))
