"""Loads a generated dataset into the test database, and builds a probe's target on it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, datetime
from itertools import count
from typing import NamedTuple

from napkin_core.checks.probes.datasets import Dataset
from napkin_core.checks.probes.inspector import Inspector
from napkin_core.checks.probes.roots import Root, is_root
from napkin_core.common.graph import Graph
from napkin_core.diagnostics import Diagnostic
from napkin_core.project.entries import Entry, Table
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sandbox.errors import explained, statements_behind
from napkin_core.sandbox.execution.builder import Builder
from napkin_core.sandbox.execution.database import TestDatabase


class _Standing(NamedTuple):
    """What is in the test database under an entry's name."""

    source: object
    version: int
    rows: int


class ProbeRunner:
    """A table is built again only when something that it depends on has changed."""

    def __init__(self, dry_runs: DryRuns, graph: Graph[Entry]) -> None:
        self.dry_runs = dry_runs
        self.project = dry_runs.project
        self.graph = graph
        self.database = TestDatabase(self.project.dialect)
        self.builder = Builder(dry_runs, self.database)
        self._inspectors: dict[Table, Inspector] = {}
        self._standing: dict[Entry, _Standing] = {}
        self._versions = count()

    def inspector(self, table: Table) -> Inspector:
        if table not in self._inspectors:
            self._inspectors[table] = Inspector(self.builder, table)
        return self._inspectors[table]

    def explained(self, error: Exception, table: Table) -> list[Diagnostic]:
        return explained(error, table.place, statements_behind(self.project, table))

    def tables_for(self, tables: Iterable[Entry]) -> list[Table]:
        """These, and all that must be built before them."""
        return [e for e in self.graph.ordered(tables) if isinstance(e, Table) and not is_root(e)]

    def load(self, dataset: Dataset) -> None:
        for root, rows in dataset.items():
            if not self._stands(root.entry, rows):
                self.database.fill(self.builder.label(root.entry), root.shape, rows, is_plain=True)
                self._standing[root.entry] = _Standing(rows, next(self._versions), len(rows))

    def build(self, table: Table) -> int:
        """From the inputs that stand in the test database. Gives the number of rows."""
        if not self._stands(table, self._inputs(table)):
            rows = self.inspector(table).build()
            self._standing[table] = _Standing(self._inputs(table), next(self._versions), rows)
        return self._standing[table].rows

    def update(self, table: Table) -> None:
        self._standing.pop(table, None)
        self.builder.update(table, self.inspector(table).safely)

    def run(self, dataset: Dataset, tables: list[Table]) -> int:
        """Gives the number of rows in the last table. One that the dataset holds is not built."""
        self.load(dataset)
        given = {root.entry for root in dataset}
        return [0, *(self.build(table) for table in tables if table not in given)][-1]

    def as_root(self, table: Table) -> Dataset:
        """A built table's rows, to stand for it in a dataset."""
        label = self.builder.label(table)
        return {Root(table, self.builder.shape(table), [()]): self.database.rows(label)}

    def _stands(self, entry: Entry, source: object) -> bool:
        if entry in self._standing and self._standing[entry].source != source:
            del self._standing[entry]
        return entry in self._standing

    def _inputs(self, table: Table) -> object:
        versions = [self._standing[parent].version for parent in self.graph.parents[table]]
        clock = (
            (self.database.now, self.database.seed) if self.builder.is_unsteady([table]) else None
        )
        return versions, clock, self.builder.days if "date_parameter" in table.options else None

    @contextmanager
    def otherwise(
        self, now: datetime | None = None, seed: float = 0.37, days: list[date] | None = None
    ) -> Iterator[None]:
        """At another time, and with other random numbers."""
        database, builder = self.database, self.builder
        before = database.now, database.seed, builder.days
        database.now = now.replace(tzinfo=database.now.tzinfo) if now else database.now
        database.seed, builder.days = seed, days or builder.days
        try:
            yield
        finally:
            database.now, database.seed, builder.days = before

    @property
    def now(self) -> datetime:
        return self.database.now.replace(tzinfo=None)
