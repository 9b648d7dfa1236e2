"""One table, with the roots and the tables that it takes to build it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from napkin_core.checks.probes.constraints import Constraints
from napkin_core.checks.probes.datasets import Dataset, children_first, repaired
from napkin_core.checks.probes.generator import Generator
from napkin_core.checks.probes.predicate_hints import ColumnPath
from napkin_core.checks.probes.roots import Root
from napkin_core.checks.probes.value_domains import GenerationProfile, ValueDomain
from napkin_core.project.entries import Entry, Table
from napkin_core.sandbox.execution.database import RunError


class ProbeTarget:
    def __init__(self, laws: Constraints, table: Table, others: Sequence[Entry] = ()) -> None:
        """`others` are to be there too, for a rule that looks at them."""
        self.laws = laws
        self.stage = laws.stage
        self.table = table
        self.roots = laws.roots_above([*others, table])
        self.tables = self.stage.tables_for([*others, table])
        self.label = self.stage.builder.label(table)

    def world(
        self, style: GenerationProfile, seed: str = "", model: Dataset | None = None
    ) -> Dataset:
        """Made for this table: only the literals at and above it count."""
        generator = Generator(self.laws, style, style.seed + seed, set(self.tables), model or {})
        return generator.world(self.roots)

    def pool(self, root: Root, position: int) -> ValueDomain:
        column, said = root.shape.columns[position], root.declaration(position)
        return self.laws.pool(ColumnPath(root.entry, column.name), column.type, said, self.tables)

    def play(self, world: Dataset) -> int:
        """Gives the number of the table's rows."""
        return self.stage.play(world, self.tables)

    def is_reached_in(self, world: Dataset) -> bool:
        with suppress(RunError):
            return self.play(world) > 0
        return False

    @property
    def is_unsteady(self) -> bool:
        return self.stage.builder.is_unsteady(self.tables)

    def thinned(self, world: Dataset, is_enough: Callable[[Dataset], bool]) -> Dataset:
        """Halves each root for as long as a half is enough. No root is emptied."""
        for root in children_first(world):
            while smaller := next(filter(is_enough, _halves(world, root)), None):
                world = smaller
        return world


def _halves(world: Dataset, root: Root) -> Iterator[Dataset]:
    rows = world[root]
    for half in (rows[: len(rows) // 2], rows[len(rows) // 2 :]) if len(rows) > 1 else ():
        smaller = repaired(world | {root: half})
        if all(smaller[each] or not world[each] for each in world):
            yield smaller
