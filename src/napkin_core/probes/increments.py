"""The `incremental` check: which worlds it tries, and what it reports."""

from dataclasses import dataclass
from itertools import cycle

from napkin_core.diagnostics import Diagnostic, hints, listing
from napkin_core.probes.casts import ProbeTarget
from napkin_core.probes.examples import as_test, with_constants
from napkin_core.probes.exploring import FOCUSED, SCALED
from napkin_core.probes.pools import GenerationProfile
from napkin_core.probes.steps import Steps
from napkin_core.probes.worlds import Dataset, distinct, repaired
from napkin_core.trials.bench import Row, RunError
from napkin_core.trials.comparing import difference_lines, differing
from napkin_core.trials.compiling import doubt_at
from napkin_core.trials.doubts import Doubts, first_about
from napkin_core.trials.writing import as_data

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
