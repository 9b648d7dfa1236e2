"""A dataset is a set of rows for the roots. Generates and changes one, within every constraint."""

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


def backwards(dataset: Dataset) -> Dataset:
    """The same rows, with every tie the other way round."""
    return {root: rows[::-1] for root, rows in dataset.items()}


def with_values(dataset: Dataset, root: Root, values: Mapping[int, object]) -> Dataset:
    """The same values in every row of some columns. It may not be valid."""
    rows = [tuple(values.get(n, value) for n, value in enumerate(row)) for row in dataset[root]]
    return dataset | {root: rows}


def with_one_row_in_each(dataset: Dataset) -> Iterator[Dataset]:
    """For each root in turn, the dataset with only the first row of that root."""
    return (repaired(dataset | {root: rows[:1]}) for root, rows in dataset.items())


def is_valid(dataset: Dataset) -> bool:
    """As far as keys and references go."""
    is_distinct = all(len(distinct(root, rows)) == len(rows) for root, rows in dataset.items())
    return is_distinct and size_of(repaired(dataset)) == size_of(dataset)


def distinct(root: Root, rows: list[Row]) -> list[Row]:
    """Without the rows that repeat a unique value, or that lack a required one."""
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


def repaired(dataset: Dataset) -> Dataset:
    """Without the rows whose parents are not there."""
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
