"""Turns a violation into the smallest dataset that shows it, written as a unit test."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from napkin_core.checks.probes.boundary_values import plain_moment
from napkin_core.checks.probes.datasets import (
    Dataset,
    Root,
    columns_of,
    reversed_rows,
    size_of,
    with_values,
    without_orphans,
)
from napkin_core.checks.probes.shrinker import Predicate, shrunk, simplest, sparse
from napkin_core.checks.probes.targets import ProbeTarget
from napkin_core.checks.probes.violations import Violation
from napkin_core.common.graph import Graph
from napkin_core.common.text_table import as_table
from napkin_core.common.yaml.writer import Notation
from napkin_core.diagnostics import Diagnostic, Severity, hints
from napkin_core.project.entries import Entry
from napkin_core.sandbox.execution.database import RunError
from napkin_core.sandbox.execution.values import as_data
from napkin_core.sandbox.script_transpiler import gap_at
from napkin_core.sql.dialect import Family

ATTEMPTS = 6
FEW_ROWS = 3
"""If a root keeps this many rows after shrinking, other datasets are shrunk for comparison."""
MOST_CONSTANT_ROWS = 12


class Property(ABC):
    """Something that must not happen to a table, and the search for a minimal example of it."""

    def __init__(self, target: ProbeTarget) -> None:
        self.target = target
        self.runner = target.runner
        self.table = target.table

    @abstractmethod
    def occurs(self, dataset: Dataset) -> bool: ...

    @abstractmethod
    def is_genuine(self, dataset: Dataset) -> bool:
        """Whether a failure just seen on this dataset is the SQL's, and not the probe's doing."""

    def shows(self, dataset: Dataset) -> bool:
        with suppress(RunError):
            return self.occurs(dataset)
        return False

    def smallest(self, datasets: list[Dataset]) -> Dataset | None:
        found: list[Dataset] = []
        for dataset in self._shrunk_examples(datasets):
            found.append(dataset)
            if max(map(len, dataset.values()), default=0) < FEW_ROWS or len(found) > 2:
                break
        return min(found, key=size_of, default=None)

    def _shrunk_examples(self, datasets: list[Dataset]) -> Iterator[Dataset]:
        own = ({root: dataset[root] for root in self.target.roots} for dataset in datasets)
        queue = sorted(own, key=size_of)[:ATTEMPTS]
        for dataset in filter(self.shows, queue):
            small = shrunk(dataset, self.shows)
            if self._holds(small):
                plain = simplest(small, self.shows, lambda *at: self.target.domain(*at).extremes())
                yield plain if self._holds(plain) else sparse(small, self._holds)
            elif len(queue) < ATTEMPTS and size_of(small):
                # Other rows of the same dataset may show it fairly.
                queue.append(
                    without_orphans(
                        {r: [x for x in dataset[r] if x not in small[r]] for r in dataset}
                    )
                )

    def _holds(self, dataset: Dataset) -> bool:
        """Whether it fails for any order of ties, time and seed, and with no made-up zero."""
        with suppress(RunError):
            return (
                self.occurs(dataset)
                and self.is_genuine(dataset)
                and self.occurs(reversed_rows(dataset))
                and all(self.survives(other) for other in _without_zeros(dataset))
                and (not self.target.is_unsteady or self._holds_at_any_time(dataset))
                and self._is_possible(dataset)
            )
        return False

    def _is_possible(self, dataset: Dataset) -> bool:
        self.target.run(dataset)
        others = [table for table in self.target.tables if table is not self.table]
        return self.target.constraints.is_possible(dataset, others)

    def survives(self, dataset: Dataset) -> bool:
        """Whether a changed dataset still fails, or else keeps every row from the table."""
        return self.occurs(dataset) or not self.target.run(dataset)

    def _holds_at_any_time(self, dataset: Dataset) -> bool:
        now = self.runner.now
        latest = min(max([now, *_times_in(dataset)]), datetime.max - timedelta(3))
        for moment, seed in ((latest + timedelta(2.3), 0.37), (now, -0.81), (now, 0.59)):
            with self.runner.with_clock(moment, seed):
                if not self.survives(dataset):
                    return False
        return True


def _times_in(dataset: Dataset) -> Iterator[datetime]:
    cells = (cell for rows in dataset.values() for row in rows for cell in row)
    return filter(None, map(plain_moment, cells))


def _without_zeros(dataset: Dataset) -> Iterator[Dataset]:
    for root, n in columns_of(dataset):
        is_measure = root.shape.columns[n].type.family is Family.NUMBER and not root.has_range(n)
        if is_measure and any(row[n] == 0 for row in dataset[root]):
            rows = [
                (*row[:n], 7 if row[n] == 0 else row[n], *row[n + 1 :]) for row in dataset[root]
            ]
            yield dataset | {root: rows}


def with_constants(target: ProbeTarget, dataset: Dataset, shows: Predicate) -> Dataset:
    """Adds the rows of tables that read no root, which a unit test would not build."""
    runner = target.runner
    graph = Graph[Entry]({table: runner.graph.parents[table] for table in target.tables})
    fed = graph.downstream(root.entry for root in dataset) | {target.table}
    read = {parent for entry in fed for parent in graph.parents.get(entry, ())}
    for table in (table for table in target.tables if table in read - fed):
        target.run(dataset)
        own = runner.as_root(table)
        if size_of(own) > MOST_CONSTANT_ROWS:
            own = shrunk(own, lambda fewer, rest=dataset: shows(rest | fewer))  # type: ignore[misc]
        dataset = dataset | own
    return dataset


def as_test(
    target: ProbeTarget,
    dataset: Dataset,
    relevant_nulls: Collection[tuple[Root, int]] = (),
    **more: Any,
) -> str:
    """Writes a unit test. An omitted column is NULL, so only relevant NULLs are spelt out."""
    given = {}
    for root, rows in dataset.items():
        columns = root.shape.columns
        shown = [
            n
            for n in range(len(columns))
            if (root, n) in relevant_nulls or any(row[n] is not None for row in rows)
        ]
        cells = [tuple(row[n] for n in shown) for row in rows]
        dialect = target.runner.project.dialect
        given[str(root.entry.name)] = as_data([columns[n] for n in shown], cells, dialect)
    return "\n".join(
        ["", *Notation().block({"given": given, **_clock_and_arguments(target), **more})]
    )


def _clock_and_arguments(target: ProbeTarget) -> dict[str, Any]:
    """The time and the parameters that napkin chose."""
    builder = target.runner.builder
    found: dict[str, Any] = {"now": str(target.runner.now)} if target.is_unsteady else {}
    scripts = ((table, script) for table in target.tables for script in builder.scripts(table))
    names = sorted({name for each in scripts for name in builder.parameters.made_up(*each)})
    arguments = {name.removeprefix("@"): str(builder.days[-1]) for name in names}
    return found | ({"args": arguments} if arguments else {})


class ViolationProperty(Property):
    """The property that a table does not have one given violation."""

    def __init__(self, target: ProbeTarget, violation: Violation) -> None:
        super().__init__(target)
        self._violation = violation
        self._inspector = target.runner.inspector(target.table)

    def occurs(self, dataset: Dataset) -> bool:
        self.target.run(dataset)
        return self._inspector.has(self._violation)

    def is_genuine(self, dataset: Dataset) -> bool:
        """A value that stands in for a division by zero violates no rule of the user's."""
        return not (self._violation.condition and self._inspector.divides_by_zero())

    def counterexample(self, datasets: list[Dataset]) -> Diagnostic | None:
        """Reports the smallest of these datasets that confirms the violation, if any does."""
        dataset, violation = self.smallest(datasets), self._violation
        if dataset is None:
            return self._why_stopped(datasets) if violation in self._inspector.rules else None
        if self._comes_of_made_up_text(dataset):
            return None
        nulls = self._relevant_nulls(dataset)
        dataset = with_constants(self.target, dataset, self.shows)
        result = self._offenders(dataset) if violation.condition else []
        lead = "it happens with these rows, which can be pasted into a test:"
        hint = hints(violation.advice, *result, lead, as_test(self.target, dataset, nulls))
        if violation.severity is Severity.UNCHECKED:
            message = f"only a run can test this rule: on generated rows, {violation.message}"
            return Diagnostic("unchecked-rule", message, violation.place, hint, violation.severity)
        return Diagnostic(
            violation.code, violation.message, violation.place, hint, violation.severity
        )

    def _why_stopped(self, datasets: list[Dataset]) -> Diagnostic | None:
        """The error of a rule whose test can be run on none of the datasets."""
        stopped = None
        for dataset in datasets:
            try:
                self.occurs({root: dataset[root] for root in self.target.roots})
            except RunError as error:
                stopped = gap_at(
                    self._violation.place, f"this rule stops on generated rows: {error}"
                )
            else:
                return None
        return stopped

    def _comes_of_made_up_text(self, dataset: Dataset) -> bool:
        self.target.run(dataset)
        return any(self.runner.inspector(table).misreads_text() for table in self.target.tables)

    def _offenders(self, dataset: Dataset) -> list[str]:
        self.target.run(dataset)
        return [
            f"{self.table.name} then has",
            as_table(*self._inspector.offending_rows(self._violation)),
        ]

    def _relevant_nulls(self, dataset: Dataset) -> list[tuple[Root, int]]:
        """The all-NULL columns without which the violation would not occur."""
        return [
            (root, position)
            for root, position in columns_of(dataset)
            if dataset[root] and all(row[position] is None for row in dataset[root])
            for value in self.target.domain(root, position).plain(1)[:1]
            if not self.shows(with_values(dataset, root, {position: value}))
        ]
