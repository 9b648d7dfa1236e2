"""Makes a dataset that shows a violation as small and as plain as it will go."""

from collections.abc import Callable, Iterator

from napkin_core.checks.probes.datasets import (
    Dataset,
    children_first,
    columns_of,
    is_valid,
    repaired,
    size_of,
    with_values,
)
from napkin_core.checks.probes.roots import Root
from napkin_core.sql.dialect import Family

Shows = Callable[[Dataset], bool]
Extremes = Callable[[Root, int], list[object]]


def shrunk(dataset: Dataset, shows: Shows) -> Dataset:
    """Takes out runs of rows, halving their length, until no single row can go."""
    while True:
        before = size_of(dataset)
        for root in children_first(dataset):
            dataset = _fewer_rows(dataset, root, shows)
        if size_of(dataset) == before:
            return dataset


def _fewer_rows(dataset: Dataset, root: Root, shows: Shows) -> Dataset:
    length = len(dataset[root])
    while length:
        start = 0
        while start < len(dataset[root]):
            rows = dataset[root]
            smaller = repaired(dataset | {root: rows[:start] + rows[start + length :]})
            if shows(smaller):
                dataset = smaller
            else:
                start += length
        length = min(length, len(dataset[root]) + 1) // 2
    return dataset


def simplest(dataset: Dataset, shows: Shows, extremes: Extremes) -> Dataset:
    """Rows that come to share their values, or to lack them, need fewer parents and partners."""
    while True:
        before = size_of(dataset)
        dataset = shrunk(_alike(sparse(dataset, shows), shows), shows)
        dataset = next(filter(shows, _bolder(dataset, extremes)), dataset)
        if size_of(dataset) == before:
            return dataset


def sparse(dataset: Dataset, shows: Shows) -> Dataset:
    """With NULL in each column that may hold it and that plays no part."""
    for root, position in columns_of(dataset):
        if root.is_nullable(position) and any(row[position] is not None for row in dataset[root]):
            simpler = with_values(dataset, root, {position: None})
            dataset = simpler if is_valid(simpler) and shows(simpler) else dataset
    return dataset


def _alike(dataset: Dataset, shows: Shows) -> Dataset:
    for root in dataset:
        singles = [(position,) for position in range(len(root.shape.columns))]
        for columns in [*(link.columns for link in root.links if link.columns[1:]), *singles]:
            dataset = next(filter(shows, _uniform(dataset, root, columns)), dataset)
    return dataset


def _uniform(dataset: Dataset, root: Root, columns: tuple[int, ...]) -> Iterator[Dataset]:
    for row in dataset[root][:1] + dataset[root][1:][-1:]:
        other = with_values(dataset, root, {n: row[n] for n in columns})
        if other != dataset and is_valid(other):
            yield other


def _bolder(dataset: Dataset, extremes: Extremes) -> Iterator[Dataset]:
    """One large or small number may do the work of a sum."""
    for root, n in columns_of(dataset):
        is_number = root.shape.columns[n].type.family is Family.NUMBER and root.is_free(n)
        if is_number and any(row[n] is not None for row in dataset[root][1:]):
            fewer = repaired(dataset | {root: dataset[root][:-1]})
            yield from (with_values(fewer, root, {n: value}) for value in extremes(root, n)[:3])
