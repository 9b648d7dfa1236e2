"""The datasets to try: those that all tables share, and those made for one table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from napkin_core.checks.probes.constraints import Constraints
from napkin_core.checks.probes.datasets import Dataset, is_valid, repaired, with_values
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
from napkin_core.sandbox.emulation import gap_at
from napkin_core.sandbox.execution.database import RunError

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
"""Profiles by their seeds. The datasets of one round can be tried at once."""


class Observation(NamedTuple):
    """What one dataset showed of one table, as data that another process can be sent."""

    rows: int = 0
    violations: tuple[Violation, ...] = ()
    stopped: Diagnostic | None = None
    is_runaway: bool = False
    failed_upstream: tuple[int, ...] = ()
    """The tables above it that broke their own contracts, by their places in the sample."""


@dataclass
class SharedSample:
    constraints: Constraints
    profile: GenerationProfile
    seed: str
    wanted: list[Table]

    @cached_property
    def tables(self) -> list[Table]:
        """Those that are not wanted are only built for the sake of the others."""
        return self.constraints.runner.tables_for(self.wanted)

    @cached_property
    def dataset(self) -> Dataset:
        return Generator(self.constraints, self.profile, self.seed).dataset(
            self.constraints.roots_above(self.wanted)
        )

    def run(self, runaways: dict[Table, Diagnostic]) -> list[Observation]:
        """One for each table that is wanted. A query that has run away is not run again."""
        runner, wanted = self.constraints.runner, set(self.wanted)
        runner.load(self.dataset)
        seen: dict[Entry, Observation] = {}
        failed_at_or_above: dict[Entry, tuple[int, ...]] = {}
        for number, table in enumerate(self.tables):
            parents = [parent for parent in runner.graph.parents[table] if parent in seen]
            failed_upstream = tuple(
                dict.fromkeys(n for parent in parents for n in failed_at_or_above[parent])
            )
            reasons = [runaways.get(table), *(seen[parent].stopped for parent in parents)]
            if reason := next(filter(None, reasons), None):
                observation = Observation(stopped=reason)
            else:
                profile = self.profile if table in wanted and not failed_upstream else None
                observation = observe(runner, table, profile, partial(runner.build, table))
            if observation.is_runaway and observation.stopped:
                runaways[table] = observation.stopped
            seen[table] = observation._replace(failed_upstream=failed_upstream)
            failed_at_or_above[table] = failed_upstream
            if any(f.condition and f.severity is Severity.ERROR for f in observation.violations):
                failed_at_or_above[table] += (number,)
        return [seen[table] for table in self.wanted]


def observe(
    runner: ProbeRunner, table: Table, profile: GenerationProfile | None, build: Callable[[], int]
) -> Observation:
    """With no profile, the table is built and not looked at."""
    try:
        rows = build()
        if profile is None:
            return Observation()
        inspector = runner.inspector(table)
        violations = inspector.violations(with_divisions=not profile.makes_up_zeros)
        return Observation(
            rows, tuple(violation for violation in violations if violation in inspector.suspects)
        )
    except RunError as error:
        hint = 'narrow the rows with "values", "min" and "max" on the sources\' columns'
        message = f"the query stops on generated rows: {error}"
        stopped = gap_at(error.place or table.place, message, hint)
        return Observation(stopped=stopped, is_runaway=error.is_slow)
    except Exception as error:
        first = runner.explained(error, table)[0]
        if first.code == INTERNAL_ERROR:
            return Observation(stopped=first)
        return Observation(stopped=gap_at(first.place, first.message, first.hint))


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


def has_composed_key(constraints: Constraints, table: Table) -> bool:
    names = [*table.key, *(name for unique in asserted_unique(table) for name in unique)]
    return any(constraints.hints.origins(ColumnPath(table, name))[1:] for name in names)


class Explorer:
    def __init__(self, target: ProbeTarget, look: Look) -> None:
        self._target = target
        self._look = look
        self._suspects = target.runner.inspector(target.table).suspects

    def explore(self) -> None:
        dataset, count = self._reaching()
        if not self._suspects:
            return
        self._look(self._target.dataset(WILD), WILD)
        if any(root.links for root in self._target.roots):
            self._look(self._target.dataset(STEPPED), STEPPED)
        if has_composed_key(self._target.constraints, self._target.table):
            for seed in "abc":
                self._look(self._target.dataset(REPETITIVE, seed), REPETITIVE)
        if 0 < count < MANY_ROWS:
            dataset = self._bred(dataset)
        for flat in filter(is_valid, self._flattened(dataset)) if count else ():
            self._look(flat, FOCUSED)

    def _reaching(self) -> tuple[Dataset, int]:
        crowded = [CROWDED] if len(self._target.roots) <= FEW_ROOTS else []
        for profile in (FOCUSED, SCALED, *TINY, *crowded):
            dataset = self._target.dataset(profile)
            if count := self._look(dataset, profile):
                break
        return dataset, count

    def _bred(self, dataset: Dataset) -> Dataset:
        """Finds a few rows that get through, and then tries many like them.

        On the way, groups get down to one row.
        """
        witness = self._target.thinned(dataset, lambda smaller: self._look(smaller, FOCUSED) > 0)
        datasets = [self._target.dataset(profile, model=witness) for profile in LIKE_A_WITNESS]
        counts = list(map(self._look, datasets, LIKE_A_WITNESS))
        return datasets[0] if counts[0] else dataset

    def _flattened(self, dataset: Dataset) -> Iterator[Dataset]:
        """Each with one value throughout a column, as it takes to make a sum zero or NULL."""
        choices: dict[tuple[Root, int], list[object]] = {}
        for violation in self._suspects:
            for root, position in self._columns_behind(violation):
                choices.setdefault((root, position), []).extend(
                    self._values(violation, root, position, dataset)
                )
        tried = [(column, values) for column, values in choices.items() if values][:MOST_FLATTENED]
        for (root, position), values in tried:
            for value in dict.fromkeys(values):
                yield with_values(dataset, root, {position: value})
        for violation in (violation for violation in self._suspects if violation.is_null):
            yield from self._all_null(dataset, violation)
        if len(dataset) > 1 and any(violation.is_null for violation in self._suspects):
            yield from (repaired(dataset | {root: rows[:1]}) for root, rows in dataset.items())

    def _values(
        self, violation: Violation, root: Root, position: int, dataset: Dataset
    ) -> list[object]:
        nulls: list[object] = [None] * root.is_nullable(position)
        if violation.is_null:
            return nulls
        if root.is_free(position):
            return nulls + self._target.domain(root, position).extremes()[:4]
        return nulls + [row[position] for row in dataset[root] if row[position] is not None][:1]

    def _all_null(self, dataset: Dataset, violation: Violation) -> Iterator[Dataset]:
        nullable = [(root, n) for root, n in self._columns_behind(violation) if root.is_nullable(n)]
        for root, position in nullable:
            dataset = with_values(dataset, root, {position: None})
        yield from [dataset] if len(nullable) > 1 else []

    def _columns_behind(self, violation: Violation) -> list[tuple[Root, int]]:
        constraints, table = self._target.constraints, self._target.table
        spots = constraints.hints.divisors[table] if violation.is_division else []
        if violation.code in ("broken-contract", "broken-assertion"):
            spots = [
                spot
                for name in violation.all_columns
                for spot in constraints.hints.bearing_on(table, name)
            ]
        roots = {root.entry: root for root in self._target.roots}
        known = (s for s in spots if s.entry in roots and s.column in roots[s.entry].shape.names)
        return [(roots[spot.entry], roots[spot.entry].position(spot.column)) for spot in known]
