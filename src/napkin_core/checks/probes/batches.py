"""Tries many small datasets in one run, by giving each its own values in every key."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cache
from uuid import UUID

from napkin_core.checks.probes.datasets import Dataset, Root, Row
from napkin_core.checks.probes.predicate_hints import ColumnPath
from napkin_core.checks.probes.slices import Slicer
from napkin_core.checks.probes.targets import ProbeTarget
from napkin_core.sql.dialect import Family

_KEYS_APART = 200


class Batcher:
    """Puts datasets together so that their rows neither join nor share a group.

    A run costs about the same for a thousand rows as for ten.
    """

    def __init__(self, target: ProbeTarget, slicer: Slicer) -> None:
        self._target, self._slicer = target, slicer
        self.keys = {root: self._key_positions(root) for root in target.roots}
        """The positions of the columns by which rows are told apart, joined or grouped."""
        self._shifted = cache(self._shift)

    def _key_positions(self, root: Root) -> set[int]:
        hints, grouping = self._target.constraints.hints, self._slicer.grouping_columns
        paths = (ColumnPath(root.entry, name) for name in root.shape.names)
        return {
            position
            for position, path in enumerate(paths)
            if not root.is_free(position) or hints.is_equated(path) or path in grouping
        }

    def asked_for(self, root: Root, position: int) -> set[str]:
        """The literals that the SQL wants a column to equal, or one that it is joined to."""
        path = ColumnPath(root.entry, root.shape.names[position])
        columns = [path, *self._target.constraints.hints.partners(path)]
        return {text for column in columns for text in self._slicer.equal_literals.get(column, ())}

    def batch(self, datasets: Sequence[Dataset]) -> Dataset:
        """A dataset that obeys every constraint. The first of those given keeps its values."""
        found = Dataset()
        for root in datasets[0]:
            parts = enumerate(dataset[root] for dataset in datasets)
            rows = [self._row(root, row, number) for number, part in parts for row in part]
            found[root] = self._target.constraints.within_checks(root, root.distinct(rows))
        return found.without_orphans()

    def narrowed(
        self, datasets: Sequence[Dataset], is_enough: Callable[[Dataset], bool]
    ) -> Dataset:
        """Halves a batch that is enough, most often down to one of its datasets."""
        while (middle := len(datasets) // 2) > 0:
            halves = (datasets[:middle], datasets[middle:])
            half = next((each for each in halves if is_enough(self.batch(each))), None)
            if half is None:
                break
            datasets = half
        return self.batch(datasets)

    def _row(self, root: Root, row: Row, number: int) -> Row:
        cells = list(row)
        for position in self.keys[root] if number else ():
            if type(row[position]) in (int, str, UUID, Decimal):
                cells[position] = self._shifted(root, position, row[position], number)
        return tuple(cells)

    def _shift(
        self, root: Root, position: int, value: int | str | UUID | Decimal, number: int
    ) -> object:
        """Equal values stay equal, and one that the SQL asks for stays as it is."""
        domain, gap = self._target.domain(root, position), number * _KEYS_APART
        if str(value) in self.asked_for(root, position):
            return value
        shifted: object = value
        if isinstance(value, UUID):
            shifted = UUID(int=(value.int + gap) % 2**128)
        elif not isinstance(value, str):
            shifted = value + gap
        elif domain.kind.family is Family.TEXT and not domain.is_read_otherwise:
            shifted = f"{value}{gap}"
        return next(domain.admitted([shifted]), value)
