"""Settles the promises that need no rows: those that are proved, and those about a root's rows."""

from dataclasses import dataclass, field
from decimal import Decimal
from math import inf

from napkin_core.checks.probes.inspector import Inspector
from napkin_core.checks.probes.pass_through import PassThrough
from napkin_core.checks.probes.violations import Violation
from napkin_core.diagnostics import Diagnostic
from napkin_core.project.assumptions import Assumption
from napkin_core.project.entries import Table
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sql.dialect import Family
from napkin_core.sql.facts.tables import TableFacts
from napkin_core.sql.facts.values import ValueFacts
from napkin_core.sql.types.columns import Column


@dataclass
class Proofs:
    """One table's candidate violations, sorted by what the facts of its query say of each."""

    proved: list[Violation] = field(default_factory=list)
    assumed: dict[Violation, Assumption] = field(default_factory=dict)
    open: list[Violation] = field(default_factory=list)
    """Those that have to be searched for. Some of them rest on an assumption too."""
    unbounded: set[Violation] = field(default_factory=set)
    """The open ones about values that the SQL takes as they come, and does not choose."""

    @property
    def is_complete(self) -> bool:
        """Whether it has promises, and none of them has to be searched for."""
        return not self.open and bool(self.proved or self.assumed)

    def notes(self) -> list[Diagnostic]:
        notes = [Diagnostic.note("proved", each.promise, each.place) for each in self.proved]
        for violation, assumption in self.assumed.items():
            message = f"{violation.promise}, given {assumption.as_yaml()}"
            notes.append(Diagnostic.note("assumed", message, violation.place))
        return notes


class Prover:
    """Compares the promises of one table with the facts of its first build."""

    def __init__(self, dry_runs: DryRuns, table: Table, inspector: Inspector) -> None:
        self._dry_runs = dry_runs
        self._table = table
        self._inspector = inspector
        found = dry_runs.of(table).facts
        self._facts = found.result if found else TableFacts()
        self._columns = {column.name: column for column in dry_runs.shape_of(table).columns}

    def proofs(self) -> Proofs:
        proofs, passing = Proofs(), PassThrough(self._dry_runs, self._table, self._facts)
        for violation in self._inspector.candidates:
            rule = self._inspector.rules.get(violation)
            if violation.columns and self._is_proved(violation):
                proofs.proved.append(violation)
            elif assumption := passing.assumption(violation, rule):
                proofs.assumed[violation] = assumption
            else:
                proofs.open.append(violation)
                if not (rule and rule.rows) and (condition := passing.condition(violation)):
                    proofs.assumed[violation] = condition
                if self._is_unbounded(violation):
                    proofs.unbounded.add(violation)
        return proofs

    def _is_unbounded(self, violation: Violation) -> bool:
        if not violation.columns:
            return bool(violation.other_columns)
        facts = self._facts.column(violation.columns[0])
        if violation.setting == "values":
            return facts.labels is None and (facts.low, facts.high) == (-inf, inf)
        if violation.setting in ("minimum", "above"):
            return facts.low == -inf
        return violation.setting in ("maximum", "below") and facts.high == inf

    def _is_proved(self, violation: Violation) -> bool:
        """A rule about some of the rows is proved by proving it of all."""
        if violation.is_repetition:
            return self._facts.is_unique(violation.columns, violation.counts_nulls)
        name = violation.columns[0]
        facts = self._facts.column(name)
        if violation.setting == "references":
            wanted = self._dry_runs.facts_of(self._table).column(name).references
            return wanted is not None and wanted in (facts.origin, facts.references)
        if violation.setting:
            return _is_within(self._columns[name], violation.setting, facts)
        return violation.is_null and not facts.can_be_null


def _is_within(column: Column, setting: str, facts: ValueFacts) -> bool:
    promised = getattr(column.declaration, setting)
    if setting == "values":
        if column.type.family is Family.TEXT:
            return facts.labels is not None and facts.labels <= set(promised)
        is_narrow = column.type.category == "int" and 0 <= facts.high - facts.low <= len(promised)
        return is_narrow and set(range(int(facts.low), int(facts.high) + 1)) <= set(promised)
    if column.type.family is not Family.NUMBER or not isinstance(promised, int | float | Decimal):
        return False
    bound = float(promised)
    excludes_bound = bound == 0 and facts.is_nonzero
    return {
        "minimum": facts.low >= bound,
        "maximum": facts.high <= bound,
        "above": facts.low > bound or (facts.low == bound and excludes_bound),
        "below": facts.high < bound or (facts.high == bound and excludes_bound),
    }[setting]
