"""The target of a probe, which the search and the shrinker run on one dataset after another."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from napkin_core.checks.probes.constraints import Constraints
from napkin_core.checks.probes.datasets import Dataset, Root
from napkin_core.checks.probes.generator import Generator
from napkin_core.checks.probes.value_domains import GenerationProfile, ValueDomain
from napkin_core.project.entries import Entry, Table
from napkin_core.sandbox.execution.database import RunError


class ProbeTarget:
    """One table, with the roots and the upstream tables that it takes to build it."""

    def __init__(
        self, constraints: Constraints, table: Table, others: Sequence[Entry] = ()
    ) -> None:
        """`others` are built too, for a rule that reads them."""
        self.constraints = constraints
        self.runner = constraints.runner
        self.table = table
        self.roots = constraints.roots_above([*others, table])
        self.tables = self.runner.tables_for([*others, table])
        self.label = self.runner.builder.label(table)

    def dataset(
        self, profile: GenerationProfile, seed: str = "", model: Dataset | None = None
    ) -> Dataset:
        """Generates a dataset from the hints of this table and of those upstream."""
        seed, tables = profile.seed + seed, set(self.tables)
        return Generator(self.constraints, profile, seed, tables, model or {}).dataset(self.roots)

    def domain(self, root: Root, position: int) -> ValueDomain:
        return self.constraints.column_domain(root, position, self.tables)

    def run(self, dataset: Dataset) -> int:
        """Builds the table on a dataset, and gives the number of its rows."""
        return self.runner.run(dataset, self.tables)

    def is_reached_in(self, dataset: Dataset) -> bool:
        with suppress(RunError):
            return self.run(dataset) > 0
        return False

    def is_possible(self, dataset: Dataset) -> bool:
        """Whether a real run on this dataset would publish every table upstream."""
        self.run(dataset)
        others = [table for table in self.tables if table is not self.table]
        return self.constraints.is_possible(dataset, others)

    @property
    def is_unsteady(self) -> bool:
        return self.runner.builder.is_unsteady(self.tables)

    def halved(self, dataset: Dataset, is_enough: Callable[[Dataset], bool]) -> Dataset:
        """Halves each root for as long as a half is enough. No root is emptied."""
        for root in dataset.children_first():
            while smaller := next(filter(is_enough, _halves(dataset, root)), None):
                dataset = smaller
        return dataset


def _halves(dataset: Dataset, root: Root) -> Iterator[Dataset]:
    rows = dataset[root]
    for half in (rows[: len(rows) // 2], rows[len(rows) // 2 :]) if len(rows) > 1 else ():
        smaller = dataset.keeping(root, half)
        if all(smaller[each] or not dataset[each] for each in dataset):
            yield smaller
