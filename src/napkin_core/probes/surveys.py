"""The worlds that all tables share. Each table is built once in each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from napkin_core.diagnostics import Diagnostic, Severity
from napkin_core.internal_errors import INTERNAL_ERROR
from napkin_core.probes.faults import Violation
from napkin_core.probes.generating import Generator
from napkin_core.probes.laws import Constraints
from napkin_core.probes.pools import GenerationProfile
from napkin_core.probes.stage import ProbeRunner
from napkin_core.probes.worlds import Dataset
from napkin_core.project.entries import Entry, Table
from napkin_core.trials.bench import RunError
from napkin_core.trials.compiling import doubt_at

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
