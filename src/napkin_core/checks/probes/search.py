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
    observe,
)
from napkin_core.checks.probes.targets import ProbeTarget
from napkin_core.checks.probes.value_domains import GenerationProfile
from napkin_core.checks.probes.violations import Violation
from napkin_core.common.errors import InputError, internal_errors_in
from napkin_core.common.parallel import in_parallel
from napkin_core.diagnostics import Diagnostic
from napkin_core.project.entries import Table
from napkin_core.sandbox.emulation import gap_at
from napkin_core.sandbox.execution.fidelity import first_about

MOST_ABOVE = 25
"""Only a table with so few above it gets datasets of its own, which keeps the cost linear."""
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
    """Why some dataset could not be tried."""
    failed_upstream: dict[Table, None] = field(default_factory=dict)
    """The tables above it that broke their own contracts."""
    internal_errors: list[Diagnostic] = field(default_factory=list)
    """Met in building it, or a table above it."""

    def add(self, observation: Observation) -> None:
        self.rows += observation.rows
        if observation.stopped:
            self.stopped = self.stopped or observation.stopped
            self.internal_errors += internal_errors_in([observation.stopped])


class Search:
    def __init__(self, constraints: Constraints) -> None:
        self._constraints = constraints
        self._runner = constraints.runner
        self._is_small = len(constraints.runner.project.tables) <= SMALL_PROJECT
        self._findings: dict[Table, ProbeFinding] = {}
        self._runaways: dict[Table, Diagnostic] = {}
        self._verdicts: dict[Table, list[Diagnostic]] = {}

    def prepare(self, tables: list[Table], processes: int = 1) -> None:
        built = self._runner.tables_for(table for table in tables if table not in self._findings)
        findings = {table: ProbeFinding() for table in built}
        for table in built:
            findings[table].internal_errors += self._constraints.internal_errors.get(table, [])
            try:
                self._runner.builder.find_fidelity_gaps(table, self._runner.inspector(table).safely)
            except Exception as error:
                # A mistake in the SQL is met again when the table is built.
                findings[table].internal_errors += internal_errors_in(
                    self._runner.explained(error, table)
                )
        for profiles in ROUNDS:
            samples = [
                SharedSample(
                    self._constraints,
                    profile,
                    seed,
                    [t for t in built if self._wants(t, findings[t], profile)],
                )
                for seed, profile in profiles.items()
            ]
            seen = in_parallel(lambda sample: sample.run(self._runaways), samples, processes)
            for sample, observations in zip(samples, seen, strict=True):
                for table, observation in zip(sample.wanted, observations, strict=True):
                    self._note(findings[table], observation, sample)
                    if observation.is_runaway and observation.stopped:
                        self._runaways[table] = observation.stopped
        self._findings = findings | self._findings

    def _wants(self, table: Table, finding: ProbeFinding, profile: GenerationProfile) -> bool:
        """One row is enough for a table with nothing to break."""
        if (
            profile.is_broad
            and self._is_small
            and self._runner.graph.has_few_above(table, MOST_ABOVE)
        ):
            return False
        if not self._runner.inspector(table).suspects:
            return not finding.rows and (profile is USUAL or profile.is_broad)
        return not profile.is_broad or finding.rows < FEW_ROWS

    def _note(self, finding: ProbeFinding, observation: Observation, sample: SharedSample) -> None:
        finding.add(observation)
        finding.stopped = observation.stopped or finding.stopped
        finding.failed_upstream |= {
            sample.tables[number]: None for number in observation.failed_upstream
        }
        for violation in observation.violations:
            finding.suspicions[violation].append(sample.dataset)

    def verdict(self, table: Table) -> list[Diagnostic]:
        if table not in self._verdicts:
            if table not in self._findings:
                self.prepare([table])
            self._verdicts[table] = self._judge(table, self._findings[table])
        return self._verdicts[table]

    def failed_upstream(self, table: Table) -> list[Table]:
        """The tables above whose probes fail, and so kept some datasets from being tried on it."""
        above = self._findings[table].failed_upstream
        return [other for other in above if any(d.is_error for d in self.verdict(other))]

    def _judge(self, table: Table, finding: ProbeFinding) -> list[Diagnostic]:
        proven: dict[Violation, Diagnostic] = {}
        self._prove(table, finding, proven)
        if not _errors_in(proven) and self._is_worth_exploring(table, finding):
            finding.suspicions.clear()
            target = ProbeTarget(self._constraints, table)
            Explorer(target, partial(self._look, target, finding)).explore()
            self._prove(table, finding, proven)
        if failures := finding.internal_errors[:1] + _errors_in(proven):
            return failures
        gaps = islice(self._gaps(table, finding), 1)
        return [*proven.values(), *self._across_tables(table), *gaps]

    def _is_worth_exploring(self, table: Table, finding: ProbeFinding) -> bool:
        suspects = self._runner.inspector(table).suspects
        is_needed = finding.rows < FEW_ROWS or any(f.code != "broken-key" for f in suspects)
        is_wanted = is_needed or self._is_small or has_composed_key(self._constraints, table)
        return (
            (is_wanted if suspects else not finding.rows)
            and table not in self._runaways
            and self._runner.graph.has_few_above(table, MOST_ABOVE)
            and not self.failed_upstream(table)
        )

    def _look(
        self,
        target: ProbeTarget,
        finding: ProbeFinding,
        dataset: Dataset,
        profile: GenerationProfile,
    ) -> int:
        if target.table in self._runaways:
            return 0
        observation = observe(self._runner, target.table, profile, partial(target.play, dataset))
        finding.add(observation)
        for violation in observation.violations:
            finding.suspicions[violation].append(dataset)
        if observation.is_runaway and observation.stopped:
            self._runaways[target.table] = observation.stopped
        return observation.rows

    def _fidelity_gap_about(self, table: Table, violation: Violation) -> Diagnostic | None:
        if untried := self._runner.inspector(table).untried.get(violation):
            return untried
        fidelity_gaps = self._runner.builder.fidelity_gaps.get(table, {})
        return first_about(
            fidelity_gaps, violation.all_columns or [name for name in fidelity_gaps if name]
        )

    def _prove(
        self, table: Table, finding: ProbeFinding, proven: dict[Violation, Diagnostic]
    ) -> None:
        for violation in self._runner.inspector(table).suspects:
            is_open = violation in finding.suspicions and violation not in proven
            if is_open and not self._fidelity_gap_about(table, violation):
                if found := _attempt(
                    ProbeTarget(self._constraints, table), violation, finding.suspicions[violation]
                ):
                    proven[violation] = found
            if len(_errors_in(proven)) == MOST_REPORTED:
                return

    def _across_tables(self, table: Table) -> Iterator[Diagnostic]:
        """Tries the rules that look at other tables, in datasets that hold those too."""
        inspector = self._runner.inspector(table)
        for violation, rule in inspector.rules.items():
            if (
                not rule.others
                or violation not in inspector.suspects
                or self._fidelity_gap_about(table, violation)
            ):
                continue
            if lacking := [
                other for other in rule.others if not self._constraints.has_rows_for(other)
            ]:
                message = f"this rule is not tried, since {lacking[0].name} gets no generated rows"
                yield gap_at(violation.place, message, 'its sources need a "key" and known columns')
            elif table not in self._runaways:
                target = ProbeTarget(self._constraints, table, rule.others)
                datasets = [target.dataset(FOCUSED), target.dataset(WILD)]
                # With one row in a root, ids that count from 1 stop matching by chance.
                datasets += [
                    repaired(datasets[0] | {r: rows[:1]}) for r, rows in datasets[0].items()
                ]
                if found := _attempt(target, violation, datasets[:ATTEMPTS]):
                    yield found

    def _gaps(self, table: Table, finding: ProbeFinding) -> Iterator[Diagnostic]:
        runner = self._runner
        yield from filter(
            None, (self._fidelity_gap_about(table, f) for f in runner.inspector(table).suspects)
        )
        if not finding.rows:
            place = runner.project.sql(table).first[0].result.place
            hint = "give it a unit test, or narrow the sources' columns with values, min and max"
            unreached = gap_at(place, f"no generated row reached {table.name}", hint)
            yield (
                runner.builder.fidelity_gaps.get(table, {}).get(None)
                or finding.stopped
                or unreached
            )


def _attempt(
    target: ProbeTarget, violation: Violation, datasets: list[Dataset]
) -> Diagnostic | None:
    try:
        return ViolationProperty(target, violation).attempt(datasets)
    except InputError as error:
        return error.diagnostics[0]


def _errors_in(proven: dict[Violation, Diagnostic]) -> list[Diagnostic]:
    return [diagnostic for diagnostic in proven.values() if diagnostic.is_error]
