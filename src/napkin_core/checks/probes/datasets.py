"""A dataset is the rows of each root. These functions measure one, or give a changed copy."""

from collections.abc import Iterator, Mapping

from napkin_core.checks.probes.roots import Root
from napkin_core.sandbox.execution.database import Row

Dataset = dict[Root, list[Row]]


def size_of(dataset: Dataset) -> int:
    return sum(map(len, dataset.values()))


def columns_of(dataset: Dataset) -> Iterator[tuple[Root, int]]:
    return ((root, position) for root in dataset for position in range(len(root.shape.columns)))


def children_first(dataset: Dataset) -> list[Root]:
    return sorted(dataset, key=lambda root: -len(root.links))


def reversed_rows(dataset: Dataset) -> Dataset:
    """The same rows in reverse, so that every tie falls the other way."""
    return {root: rows[::-1] for root, rows in dataset.items()}


def with_values(dataset: Dataset, root: Root, values: Mapping[int, object]) -> Dataset:
    """Puts the same values in every row of some columns. The result may not be valid."""
    rows = [tuple(values.get(n, value) for n, value in enumerate(row)) for row in dataset[root]]
    return dataset | {root: rows}


def with_one_row_in_each(dataset: Dataset) -> Iterator[Dataset]:
    """For each root in turn, the dataset with only the first row of that root."""
    return (without_orphans(dataset | {root: rows[:1]}) for root, rows in dataset.items())


def is_valid(dataset: Dataset) -> bool:
    """Whether the dataset obeys its keys and foreign keys."""
    is_distinct = all(len(distinct(root, rows)) == len(rows) for root, rows in dataset.items())
    return is_distinct and size_of(without_orphans(dataset)) == size_of(dataset)


def distinct(root: Root, rows: list[Row]) -> list[Row]:
    """Drops the rows that repeat a unique value, or that lack a required one."""
    required = [n for n in range(len(root.shape.columns)) if not root.is_nullable(n)]
    taken: set[object] = set()
    kept = []
    for row in rows:
        values = ((columns, [row[n] for n in columns]) for columns in root.unique)
        keys = [(columns, *map(_hashable, each)) for columns, each in values if None not in each]
        if taken.isdisjoint(keys) and all(row[n] is not None for n in required):
            taken.update(keys)
            kept.append(row)
    return kept


def _hashable(value: object) -> object:
    return repr(value) if isinstance(value, list | dict) else value


def without_orphans(dataset: Dataset) -> Dataset:
    """Drops the rows whose parent rows are missing."""
    result, by_entry = dict(dataset), {root.entry: root for root in dataset}
    links = [(root, link) for root in dataset for link in root.links if link.parent in by_entry]
    while True:
        before = size_of(result)
        for root, link in links:
            parent = by_entry[link.parent]
            keys = set(parent.keys_for(link, result[parent]))
            result[root] = [
                row
                for row in result[root]
                if None in (key := tuple(row[n] for n in link.columns)) or key in keys
            ]
        if size_of(result) == before:
            return result
