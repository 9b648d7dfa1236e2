"""Builds an incremental table in steps, and compares it with one full build."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from itertools import pairwise
from typing import Any

from napkin_core.columns.model import Column
from napkin_core.probes.arguments import Property
from napkin_core.probes.arrival import Arrival
from napkin_core.probes.casts import ProbeTarget
from napkin_core.probes.worlds import Dataset, backwards
from napkin_core.trials.bench import Row
from napkin_core.trials.comparing import unmatched


class Steps(Property):
    def __init__(self, cast: ProbeTarget) -> None:
        super().__init__(cast)
        self.arrival = Arrival.of(cast)
        self.cuts: list[Any] = []
        """A run takes place before each. With none, the steps are a build and one more run."""
        self.columns: list[Column] = []
        """Those that are compared."""

    def full(self, world: Dataset, names: list[str] | None = None) -> list[Row]:
        self.cast.play(world)
        return self.stage.bench.rows(self.cast.label, names)

    def steady_columns(self, world: Dataset) -> list[Column] | None:
        """Those that do not hang on ties, the clock or luck. None if the rows themselves do."""
        stage, one = self.stage, self.full(world)
        columns = stage.bench.shape(self.cast.label).columns
        with stage.otherwise(stage.now + timedelta(seconds=1.5)):
            two = self.full(backwards(world))

        def agree(positions: list[int]) -> bool:
            ones, twos = ([tuple(row[n] for n in positions) for row in rows] for rows in (one, two))
            return not any(unmatched(ones, twos, [columns[n] for n in positions]))

        doubts, keys = stage.builder.doubts.get(self.table, {}), [*map(str.lower, self.table.key)]
        kept = [n for n, column in enumerate(columns) if column.name.lower() not in doubts]
        if not agree(kept):
            key = [n for n, column in enumerate(columns) if column.name.lower() in keys]
            key = key if agree(key) else []
            kept = [n for n in kept if agree([*key, n])]
        return [columns[n] for n in kept] if agree(kept) else None

    def starts(self, world: Dataset) -> list[Any]:
        """The time of the first row of each batch after the first."""
        times = self.arrival.times(world)
        firsts = (next((at for at in times if at >= cut), None) for cut in self.cuts)
        return [at for at in dict.fromkeys(firsts) if at is not None and at > times[0]]

    def stepwise(self, world: Dataset, delay: timedelta | None = None) -> Iterator[None]:
        """Pauses after each run. With a delay, the clock follows the latest row by that much."""
        stage = self.stage
        for number, end in enumerate([*self.starts(world), None] if self.cuts else [None, None]):
            arrived = self.arrival.between(world, None, end)
            latest = self.arrival.times(arrived)[-1] if self.cuts else None
            now = latest + delay if latest and delay else None
            with stage.otherwise(now, number / 100, self._days_up_to(latest if end else None)):
                stage.play(arrived, self.cast.tables[:-1])
                (stage.update if number else stage.build)(self.table)
            yield

    def _days_up_to(self, latest: object) -> list[date] | None:
        """A table that makes a day at a time gets no further than its rows."""
        if not isinstance(latest, datetime) or "date_parameter" not in self.table.options:
            return None
        days = self.stage.builder.days
        return [day for day in days if day <= latest.date()] or days[:1]

    def differences(
        self, world: Dataset, delay: timedelta | None = None
    ) -> tuple[list[Row], list[Row]]:
        """The rows that the steps lack, and those that only they have."""
        names = [column.name for column in self.columns]
        wanted = self.full(world, names)
        list(self.stepwise(world, delay))
        return unmatched(wanted, self.stage.bench.rows(self.cast.label, names), self.columns)

    def occurs(self, world: Dataset) -> bool:
        if self.cuts and not self.starts(world):
            return False
        return any(self.differences(world)) and self._is_in_order(world)

    def _is_in_order(self, world: Dataset) -> bool:
        """By the table's own column, which may round or shift the source's: no tie is split."""
        spans = []
        for start, end in pairwise([None, *self.starts(world), None]) if self.cuts else ():
            batch = self.arrival.between(world, start, end)
            rows = self.full(batch, [self.table.options["timestamp_column"]])
            times = [at for (at,) in rows if at is not None]
            spans += [(min(times), max(times))] if times else []
        return all(earlier[1] < later[0] for earlier, later in pairwise(spans))

    def is_fair(self, world: Dataset) -> bool:
        steady = self.steady_columns(world)
        if steady is None or any(column not in steady for column in self.columns):
            return False
        self.cast.play(world)
        if world != self.arrival.between(world) or any(self.stage.inspector(self.table).faults()):
            return False
        return not self.cast.is_unsteady or self._happens_on_any_schedule(world)

    def _happens_on_any_schedule(self, world: Dataset) -> bool:
        """An update that reads the clock may count on being run often enough."""
        times = self.arrival.times(world)
        if not self.cuts or not isinstance(times[0], datetime):
            return True
        with self.stage.otherwise(times[0]):
            if not self.survives(world):
                return False
        delays = (timedelta(seconds=1), timedelta(1))
        return times[-1].year < 9999 and all(any(self.differences(world, d)) for d in delays)
