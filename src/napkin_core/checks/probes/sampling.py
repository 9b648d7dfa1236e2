"""The datasets to try: those that all tables share, and those made for one table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from napkin_core.checks.probes.constraints import Constraints
from napkin_core.checks.probes.datasets import Dataset, is_lawful, repaired, with_values
from napkin_core.checks.probes.generator import Generator
from napkin_core.checks.probes.predicate_hints import ColumnPath
from napkin_core.checks.probes.roots import Root, asserted_unique
from napkin_core.checks.probes.runner import ProbeRunner
from napkin_core.checks.probes.targets import ProbeTarget
from napkin_core.checks.probes.value_domains import GenerationProfile
from napkin_core.checks.probes.violations import Violation
from napkin_core.common.errors import INTERNAL_ERROR
from napkin_core.diagnostics import Diagnostic, Severity
from napkin_core.project.entries import Entry, Table
from napkin_core.sandbox.execution.database import RunError
from napkin_core.sandbox.execution.scripts import doubt_at

USUAL = GenerationProfile(120, nulls=0.04, focus=0.75)
_BROAD = GenerationProfile(1500, nulls=0, focus=0.8, is_broad=True)
ROUNDS = (
    {
        "0": USUAL,
        "1": GenerationProfile(48),
        "3": GenerationProfile(5, nulls=0.2),
        "2": GenerationProfile(60, is_wild=True),
    },
    {"4": _BROAD, "5": _BROAD},
)
"""Styles by their seeds. The worlds of one round can be tried at once."""


class Observation(NamedTuple):
    """What one world showed of one table, as data that another process can be sent."""

    rows: int = 0
    faults: tuple[Violation, ...] = ()
    stopped: Diagnostic | None = None
    is_runaway: bool = False
    spoilers: tuple[int, ...] = ()
    """The tables above it that broke their own contracts, by their places in the survey."""


@dataclass
class SharedSample:
    laws: Constraints
    style: GenerationProfile
    seed: str
    wanted: list[Table]

    @cached_property
    def tables(self) -> list[Table]:
        """Those that are not wanted are only built for the sake of the others."""
        return self.laws.stage.tables_for(self.wanted)

    @cached_property
    def world(self) -> Dataset:
        return Generator(self.laws, self.style, self.seed).world(self.laws.roots_above(self.wanted))

    def run(self, runaways: dict[Table, Diagnostic]) -> list[Observation]:
        """One for each table that is wanted. A query that has run away is not run again."""
        stage, wanted = self.laws.stage, set(self.wanted)
        stage.load(self.world)
        seen: dict[Entry, Observation] = {}
        spoilt: dict[Entry, tuple[int, ...]] = {}
        for number, table in enumerate(self.tables):
            parents = [parent for parent in stage.graph.parents[table] if parent in seen]
            spoilers = tuple(dict.fromkeys(n for parent in parents for n in spoilt[parent]))
            reasons = [runaways.get(table), *(seen[parent].stopped for parent in parents)]
            if reason := next(filter(None, reasons), None):
                sighting = Observation(stopped=reason)
            else:
                style = self.style if table in wanted and not spoilers else None
                sighting = sighted(stage, table, style, partial(stage.build, table))
            if sighting.is_runaway and sighting.stopped:
                runaways[table] = sighting.stopped
            seen[table] = sighting._replace(spoilers=spoilers)
            spoilt[table] = spoilers
            if any(f.condition and f.severity is Severity.ERROR for f in sighting.faults):
                spoilt[table] += (number,)
        return [seen[table] for table in self.wanted]


def sighted(
    stage: ProbeRunner, table: Table, style: GenerationProfile | None, build: Callable[[], int]
) -> Observation:
    """With no style, the table is built and not looked at."""
    try:
        rows = build()
        if style is None:
            return Observation()
        inspector = stage.inspector(table)
        faults = inspector.faults(with_divisions=not style.makes_up_zeros)
        return Observation(rows, tuple(fault for fault in faults if fault in inspector.suspects))
    except RunError as error:
        hint = 'narrow the rows with "values", "min" and "max" on the sources\' columns'
        message = f"the query stops on generated rows: {error}"
        stopped = doubt_at(error.place or table.place, message, hint)
        return Observation(stopped=stopped, is_runaway=error.is_slow)
    except Exception as error:
        first = stage.explained(error, table)[0]
        if first.code == INTERNAL_ERROR:
            return Observation(stopped=first)
        return Observation(stopped=doubt_at(first.place, first.message, first.hint))


Look = Callable[[Dataset, GenerationProfile], int]
"""Builds and inspects the table. Gives the number of its rows."""

FOCUSED = GenerationProfile(150, nulls=0.02, focus=0.9)
WILD = GenerationProfile(100, nulls=0.35, focus=0.7, is_wild=True)
SCALED = GenerationProfile(100, nulls=0.02, focus=0.8, is_scaled=True)
CROWDED = GenerationProfile(2000, nulls=0, focus=1)
"""For a query with many filters."""
FEW_ROOTS = 6
TINY = [GenerationProfile(size, nulls=0, focus=0.95) for size in (1, 2, 3, 4)]
"""For a query that stops on most rows."""
REPETITIVE = GenerationProfile(9, nulls=0, focus=0, is_repetitive=True)
STEPPED = GenerationProfile(50, nulls=0.02, focus=0.8, is_stepped=True)
LIKE_A_WITNESS = (GenerationProfile(60, nulls=0.5), GenerationProfile(24, nulls=0.3, is_wild=True))
MANY_ROWS = 30
MOST_FLATTENED = 10


def has_composed_key(laws: Constraints, table: Table) -> bool:
    names = [*table.key, *(name for unique in asserted_unique(table) for name in unique)]
    return any(laws.clues.origins(ColumnPath(table, name))[1:] for name in names)


class Explorer:
    def __init__(self, cast: ProbeTarget, look: Look) -> None:
        self._cast = cast
        self._look = look
        self._suspects = cast.stage.inspector(cast.table).suspects

    def explore(self) -> None:
        world, count = self._reaching()
        if not self._suspects:
            return
        self._look(self._cast.world(WILD), WILD)
        if any(root.links for root in self._cast.roots):
            self._look(self._cast.world(STEPPED), STEPPED)
        if has_composed_key(self._cast.laws, self._cast.table):
            for seed in "abc":
                self._look(self._cast.world(REPETITIVE, seed), REPETITIVE)
        if 0 < count < MANY_ROWS:
            world = self._bred(world)
        for flat in filter(is_lawful, self._flattened(world)) if count else ():
            self._look(flat, FOCUSED)

    def _reaching(self) -> tuple[Dataset, int]:
        crowded = [CROWDED] if len(self._cast.roots) <= FEW_ROOTS else []
        for style in (FOCUSED, SCALED, *TINY, *crowded):
            world = self._cast.world(style)
            if count := self._look(world, style):
                break
        return world, count

    def _bred(self, world: Dataset) -> Dataset:
        """Finds a few rows that get through, and then tries many like them.

        On the way, groups get down to one row.
        """
        witness = self._cast.thinned(world, lambda smaller: self._look(smaller, FOCUSED) > 0)
        worlds = [self._cast.world(style, model=witness) for style in LIKE_A_WITNESS]
        counts = list(map(self._look, worlds, LIKE_A_WITNESS))
        return worlds[0] if counts[0] else world

    def _flattened(self, world: Dataset) -> Iterator[Dataset]:
        """Each with one value throughout a column, as it takes to make a sum zero or NULL."""
        choices: dict[tuple[Root, int], list[object]] = {}
        for fault in self._suspects:
            for root, position in self._columns_behind(fault):
                choices.setdefault((root, position), []).extend(
                    self._values(fault, root, position, world)
                )
        tried = [(column, values) for column, values in choices.items() if values][:MOST_FLATTENED]
        for (root, position), values in tried:
            for value in dict.fromkeys(values):
                yield with_values(world, root, {position: value})
        for fault in (fault for fault in self._suspects if fault.is_null):
            yield from self._all_null(world, fault)
        if len(world) > 1 and any(fault.is_null for fault in self._suspects):
            yield from (repaired(world | {root: rows[:1]}) for root, rows in world.items())

    def _values(self, fault: Violation, root: Root, position: int, world: Dataset) -> list[object]:
        nulls: list[object] = [None] * root.is_nullable(position)
        if fault.is_null:
            return nulls
        if root.is_free(position):
            return nulls + self._cast.pool(root, position).extremes()[:4]
        return nulls + [row[position] for row in world[root] if row[position] is not None][:1]

    def _all_null(self, world: Dataset, fault: Violation) -> Iterator[Dataset]:
        nullable = [(root, n) for root, n in self._columns_behind(fault) if root.is_nullable(n)]
        for root, position in nullable:
            world = with_values(world, root, {position: None})
        yield from [world] if len(nullable) > 1 else []

    def _columns_behind(self, fault: Violation) -> list[tuple[Root, int]]:
        laws, table = self._cast.laws, self._cast.table
        spots = laws.clues.divisors[table] if fault.is_division else []
        if fault.code in ("broken-contract", "broken-assertion"):
            spots = [
                spot for name in fault.all_columns for spot in laws.clues.bearing_on(table, name)
            ]
        roots = {root.entry: root for root in self._cast.roots}
        known = (s for s in spots if s.entry in roots and s.column in roots[s.entry].shape.names)
        return [(roots[spot.entry], roots[spot.entry].position(spot.column)) for spot in known]
