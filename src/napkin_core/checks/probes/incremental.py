"""The `incremental` check: builds a table as its rows arrive, and compares with one full build."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import cycle, pairwise
from typing import Any

from napkin_core.checks.probes.boundary_values import plain_moment
from napkin_core.checks.probes.counterexamples import Property, as_test, with_constants
from napkin_core.checks.probes.datasets import Dataset, backwards, distinct, repaired
from napkin_core.checks.probes.predicate_hints import ColumnPath
from napkin_core.checks.probes.roots import Root
from napkin_core.checks.probes.sampling import FOCUSED, SCALED
from napkin_core.checks.probes.targets import ProbeTarget
from napkin_core.checks.probes.value_domains import MOMENTS, GenerationProfile
from napkin_core.diagnostics import Diagnostic, hints, listing
from napkin_core.sandbox.execution.database import Row, RunError
from napkin_core.sandbox.execution.fidelity import Doubts, first_about
from napkin_core.sandbox.execution.row_comparison import difference_lines, differing, unmatched
from napkin_core.sandbox.execution.scripts import doubt_at
from napkin_core.sandbox.execution.values import as_data
from napkin_core.sql.types.columns import Column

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


STYLES = (
    GenerationProfile(30, nulls=0.1),
    GenerationProfile(60, nulls=0.03, focus=0.7, has_ties=False),
    GenerationProfile(40, nulls=0.03, is_stepped=True),
)
LIKE_A_WITNESS = GenerationProfile(60, nulls=0.1, has_ties=False)
ENOUGH_ROWS = 20


@dataclass
class Increments:
    cast: ProbeTarget

    def __post_init__(self) -> None:
        self._steps = Steps(self.cast)
        self._table, self._stage = self.cast.table, self.cast.stage
        self._rows = 0
        self._is_batched = False
        self._stopped: Diagnostic | None = None

    def verdict(self) -> Diagnostic | None:
        for style in STYLES:
            if failure := self._attempt(self.cast.world(style)):
                return failure
        if self._rows < ENOUGH_ROWS and (world := self._dense_world()):
            return self._attempt(world) or self._gap()
        return self._gap()

    def _dense_world(self) -> Dataset | None:
        """Many rows like a few that get through, at all sorts of times."""
        cast, timed = self.cast, self._steps.arrival.columns
        world = next(filter(cast.is_reached_in, map(cast.world, (FOCUSED, SCALED))), None)
        if world is None:
            return None
        witness = cast.thinned(world, cast.is_reached_in)
        dense = cast.world(LIKE_A_WITNESS, model=witness)
        for root, positions in timed.items():
            pairs = zip(dense[root], cycle(world[root]))
            rows = [tuple((b if n in positions else a)[n] for n in range(len(a))) for a, b in pairs]
            dense[root] = cast.laws.within_checks(root, distinct(root, rows))
        dense = repaired(dense)
        return dense if cast.is_reached_in(dense) else world

    def _attempt(self, world: Dataset) -> Diagnostic | None:
        try:
            return self._compare(repaired(self._steps.arrival.between(world)))
        except RunError as error:
            message = f"the query stops on generated rows: {error}"
            self._stopped = doubt_at(error.place or self._table.place, message)
            return None

    def _compare(self, world: Dataset) -> Diagnostic | None:
        steps, table = self._steps, self._table
        count, columns = self.cast.play(world), steps.steady_columns(world)
        deciding = [*table.options.texts("timestamp_column"), *table.key]
        if not count or columns is None or first_about(self._doubts, deciding):
            return None
        steps.columns, cuts = columns, steps.arrival.cuts(world)
        for each in [[], cuts] if cuts else [cuts]:
            steps.cuts = each
            if any(steps.differences(world)) and (small := self._smallest(world)):
                return self._failure(small)
        self._rows += count
        self._is_batched |= bool(cuts)
        return None

    def _smallest(self, world: Dataset) -> Dataset | None:
        """One cut is easier to follow than many, of which some may also split a tie."""
        steps = self._steps
        singles = [[cut] for cut in reversed(steps.cuts)] if len(steps.cuts) > 1 else []
        for cuts in [*singles, steps.cuts]:
            steps.cuts = cuts
            if steps.shows(world):
                return steps.smallest([world])
        return None

    @property
    def _doubts(self) -> Doubts:
        return self._stage.builder.doubts.get(self._table, {})

    def _gap(self) -> Diagnostic | None:
        table, options = self._table, self._table.options
        if self._doubts:
            return next(iter(self._doubts.values()))
        if not self._rows:
            message = f"no generated row reached {table.name} in a way that can be compared"
            hint = "give it a unit test with existing rows"
            return self._stopped or doubt_at(table.place, message, hint)
        if self._is_batched or "timestamp_column" not in options or "date_parameter" in options:
            return None
        message = "no source column orders these rows, so only a second run is checked"
        return doubt_at(options.at("timestamp_column"), message)

    def _failure(self, world: Dataset) -> Diagnostic:
        steps, table = self._steps, self._table
        world = with_constants(self.cast, world, steps.shows)
        missing, extra = steps.differences(world)
        titles = ("one full build", "in steps") if steps.cuts else ("after one run", "after two")
        lines = list(difference_lines(missing, extra, steps.columns, titles))
        if steps.cuts:
            lines.append(f"a run takes place before {listing(steps.starts(world))}")
        hint = hints(*lines, "this unit test shows it:", self._example(world))
        place = table.settings.map("create_action").key_at(table.action)
        return Diagnostic("incremental-differs", self._message(missing, extra), place, hint)

    def _message(self, missing: list[Row], extra: list[Row]) -> str:
        columns = self._steps.columns
        if not self._steps.cuts:
            return "a second run with no new rows changes the table"
        cells = differing(missing[0], extra[0], columns) if missing and extra else []
        what = listing(f'"{columns[n].name}"' for n in cells)
        what = what or f"{'missing' if missing else 'extra'} rows"
        return f"building in steps differs from one full build: {what}"

    def _example(self, world: Dataset) -> str:
        steps, bench, label = self._steps, self._stage.bench, self.cast.label
        *_, existing, _ = (bench.rows(label) for _ in steps.stepwise(world))
        expected = steps.full(world, [column.name for column in steps.columns])
        return as_test(
            self.cast,
            world,
            existing=as_data(bench.shape(label).columns, existing, bench.dialect),
            expect=as_data(steps.columns, expected, bench.dialect),
        )
