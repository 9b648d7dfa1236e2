"""Looks for rows on which a table breaks its promises."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from napkin_core.checks.probes.constraints import Constraints
from napkin_core.checks.probes.counterexamples import ATTEMPTS, ViolationProperty
from napkin_core.checks.probes.datasets import Dataset, repaired
from napkin_core.checks.probes.sampling import (
    FOCUSED,
    ROUNDS,
    USUAL,
    WILD,
    Explorer,
    Observation,
    SharedSample,
    has_composed_key,
    sighted,
)
from napkin_core.checks.probes.targets import ProbeTarget
from napkin_core.checks.probes.value_domains import GenerationProfile
from napkin_core.checks.probes.violations import Violation
from napkin_core.common.errors import InputError, internal_errors_in
from napkin_core.common.parallel import in_parallel
from napkin_core.diagnostics import Diagnostic
from napkin_core.project.entries import Table
from napkin_core.sandbox.execution.fidelity import first_about
from napkin_core.sandbox.execution.scripts import doubt_at

MOST_ABOVE = 25
"""Only a table with so few above it gets worlds of its own, which keeps the cost linear."""
SMALL_PROJECT = 50
"""In a larger one, a table that many shared rows reach gets no more for the sake of its key."""
FEW_ROWS = 10
MOST_REPORTED = 3


@dataclass
class ProbeFinding:
    rows: int = 0
    """How many reached it, in all."""
    suspicions: dict[Violation, list[Dataset]] = field(default_factory=lambda: defaultdict(list))
    stopped: Diagnostic | None = None
    """Why some world could not be tried."""
    spoilers: dict[Table, None] = field(default_factory=dict)
    """The tables above it that broke their own contracts."""
    internal_errors: list[Diagnostic] = field(default_factory=list)
    """Met in building it, or a table above it."""

    def add(self, sighting: Observation) -> None:
        self.rows += sighting.rows
        if sighting.stopped:
            self.stopped = self.stopped or sighting.stopped
            self.internal_errors += internal_errors_in([sighting.stopped])


class Search:
    def __init__(self, laws: Constraints) -> None:
        self._laws = laws
        self._stage = laws.stage
        self._is_small = len(laws.stage.project.tables) <= SMALL_PROJECT
        self._findings: dict[Table, ProbeFinding] = {}
        self._runaways: dict[Table, Diagnostic] = {}
        self._verdicts: dict[Table, list[Diagnostic]] = {}

    def prepare(self, tables: list[Table], processes: int = 1) -> None:
        built = self._stage.tables_for(table for table in tables if table not in self._findings)
        findings = {table: ProbeFinding() for table in built}
        for table in built:
            findings[table].internal_errors += self._laws.internal_errors.get(table, [])
            try:
                self._stage.builder.rehearse(table, self._stage.inspector(table).safely)
            except Exception as error:
                # A mistake in the SQL is met again when the table is built.
                findings[table].internal_errors += internal_errors_in(
                    self._stage.explained(error, table)
                )
        for styles in ROUNDS:
            surveys = [
                SharedSample(
                    self._laws,
                    style,
                    seed,
                    [t for t in built if self._wants(t, findings[t], style)],
                )
                for seed, style in styles.items()
            ]
            seen = in_parallel(lambda survey: survey.run(self._runaways), surveys, processes)
            for survey, sightings in zip(surveys, seen, strict=True):
                for table, sighting in zip(survey.wanted, sightings, strict=True):
                    self._note(findings[table], sighting, survey)
                    if sighting.is_runaway and sighting.stopped:
                        self._runaways[table] = sighting.stopped
        self._findings = findings | self._findings

    def _wants(self, table: Table, finding: ProbeFinding, style: GenerationProfile) -> bool:
        """One row is enough for a table with nothing to break."""
        if style.is_broad and self._is_small and self._stage.graph.has_few_above(table, MOST_ABOVE):
            return False
        if not self._stage.inspector(table).suspects:
            return not finding.rows and (style is USUAL or style.is_broad)
        return not style.is_broad or finding.rows < FEW_ROWS

    def _note(self, finding: ProbeFinding, sighting: Observation, survey: SharedSample) -> None:
        finding.add(sighting)
        finding.stopped = sighting.stopped or finding.stopped
        finding.spoilers |= {survey.tables[number]: None for number in sighting.spoilers}
        for fault in sighting.faults:
            finding.suspicions[fault].append(survey.world)

    def verdict(self, table: Table) -> list[Diagnostic]:
        if table not in self._verdicts:
            if table not in self._findings:
                self.prepare([table])
            self._verdicts[table] = self._judge(table, self._findings[table])
        return self._verdicts[table]

    def spoilers(self, table: Table) -> list[Table]:
        """The tables above whose probes fail, and so kept some worlds from being tried on it."""
        above = self._findings[table].spoilers
        return [other for other in above if any(d.is_error for d in self.verdict(other))]

    def _judge(self, table: Table, finding: ProbeFinding) -> list[Diagnostic]:
        proven: dict[Violation, Diagnostic] = {}
        self._prove(table, finding, proven)
        if not _errors_in(proven) and self._is_worth_exploring(table, finding):
            finding.suspicions.clear()
            cast = ProbeTarget(self._laws, table)
            Explorer(cast, partial(self._look, cast, finding)).explore()
            self._prove(table, finding, proven)
        if failures := finding.internal_errors[:1] + _errors_in(proven):
            return failures
        gaps = islice(self._gaps(table, finding), 1)
        return [*proven.values(), *self._across_tables(table), *gaps]

    def _is_worth_exploring(self, table: Table, finding: ProbeFinding) -> bool:
        suspects = self._stage.inspector(table).suspects
        is_needed = finding.rows < FEW_ROWS or any(f.code != "broken-key" for f in suspects)
        is_wanted = is_needed or self._is_small or has_composed_key(self._laws, table)
        return (
            (is_wanted if suspects else not finding.rows)
            and table not in self._runaways
            and self._stage.graph.has_few_above(table, MOST_ABOVE)
            and not self.spoilers(table)
        )

    def _look(
        self, cast: ProbeTarget, finding: ProbeFinding, world: Dataset, style: GenerationProfile
    ) -> int:
        if cast.table in self._runaways:
            return 0
        sighting = sighted(self._stage, cast.table, style, partial(cast.play, world))
        finding.add(sighting)
        for fault in sighting.faults:
            finding.suspicions[fault].append(world)
        if sighting.is_runaway and sighting.stopped:
            self._runaways[cast.table] = sighting.stopped
        return sighting.rows

    def _doubt_about(self, table: Table, fault: Violation) -> Diagnostic | None:
        if untried := self._stage.inspector(table).untried.get(fault):
            return untried
        doubts = self._stage.builder.doubts.get(table, {})
        return first_about(doubts, fault.all_columns or [name for name in doubts if name])

    def _prove(
        self, table: Table, finding: ProbeFinding, proven: dict[Violation, Diagnostic]
    ) -> None:
        for fault in self._stage.inspector(table).suspects:
            is_open = fault in finding.suspicions and fault not in proven
            if is_open and not self._doubt_about(table, fault):
                if found := _attempt(
                    ProbeTarget(self._laws, table), fault, finding.suspicions[fault]
                ):
                    proven[fault] = found
            if len(_errors_in(proven)) == MOST_REPORTED:
                return

    def _across_tables(self, table: Table) -> Iterator[Diagnostic]:
        """Tries the rules that look at other tables, in worlds that hold those too."""
        inspector = self._stage.inspector(table)
        for fault, rule in inspector.rules.items():
            if (
                not rule.others
                or fault not in inspector.suspects
                or self._doubt_about(table, fault)
            ):
                continue
            if lacking := [other for other in rule.others if not self._laws.has_rows_for(other)]:
                message = f"this rule is not tried, since {lacking[0].name} gets no generated rows"
                yield doubt_at(fault.place, message, 'its sources need a "key" and known columns')
            elif table not in self._runaways:
                cast = ProbeTarget(self._laws, table, rule.others)
                worlds = [cast.world(FOCUSED), cast.world(WILD)]
                # With one row in a root, ids that count from 1 stop matching by chance.
                worlds += [repaired(worlds[0] | {r: rows[:1]}) for r, rows in worlds[0].items()]
                if found := _attempt(cast, fault, worlds[:ATTEMPTS]):
                    yield found

    def _gaps(self, table: Table, finding: ProbeFinding) -> Iterator[Diagnostic]:
        stage = self._stage
        yield from filter(
            None, (self._doubt_about(table, f) for f in stage.inspector(table).suspects)
        )
        if not finding.rows:
            place = stage.project.sql(table).first[0].result.place
            hint = "give it a unit test, or narrow the sources' columns with values, min and max"
            unreached = doubt_at(place, f"no generated row reached {table.name}", hint)
            yield stage.builder.doubts.get(table, {}).get(None) or finding.stopped or unreached


def _attempt(cast: ProbeTarget, fault: Violation, worlds: list[Dataset]) -> Diagnostic | None:
    try:
        return ViolationProperty(cast, fault).attempt(worlds)
    except InputError as error:
        return error.diagnostics[0]


def _errors_in(proven: dict[Violation, Diagnostic]) -> list[Diagnostic]:
    return [diagnostic for diagnostic in proven.values() if diagnostic.is_error]
