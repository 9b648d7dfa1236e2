"""Makes a world that shows a fault as small and as plain as it will go."""

from collections.abc import Callable, Iterator

from napkin_core.checks.probes.datasets import (
    Dataset,
    children_first,
    columns_of,
    is_lawful,
    repaired,
    size_of,
    with_values,
)
from napkin_core.checks.probes.roots import Root
from napkin_core.sql.dialect import Family

Shows = Callable[[Dataset], bool]
Extremes = Callable[[Root, int], list[object]]


def shrunk(world: Dataset, shows: Shows) -> Dataset:
    """Takes out runs of rows, halving their length, until no single row can go."""
    while True:
        before = size_of(world)
        for root in children_first(world):
            world = _fewer_rows(world, root, shows)
        if size_of(world) == before:
            return world


def _fewer_rows(world: Dataset, root: Root, shows: Shows) -> Dataset:
    length = len(world[root])
    while length:
        start = 0
        while start < len(world[root]):
            rows = world[root]
            smaller = repaired(world | {root: rows[:start] + rows[start + length :]})
            if shows(smaller):
                world = smaller
            else:
                start += length
        length = min(length, len(world[root]) + 1) // 2
    return world


def simplest(world: Dataset, shows: Shows, extremes: Extremes) -> Dataset:
    """Rows that come to share their values, or to lack them, need fewer parents and partners."""
    while True:
        before = size_of(world)
        world = shrunk(_alike(sparse(world, shows), shows), shows)
        world = next(filter(shows, _bolder(world, extremes)), world)
        if size_of(world) == before:
            return world


def sparse(world: Dataset, shows: Shows) -> Dataset:
    """With NULL in each column that may hold it and that plays no part."""
    for root, position in columns_of(world):
        if root.is_nullable(position) and any(row[position] is not None for row in world[root]):
            simpler = with_values(world, root, {position: None})
            world = simpler if is_lawful(simpler) and shows(simpler) else world
    return world


def _alike(world: Dataset, shows: Shows) -> Dataset:
    for root in world:
        singles = [(position,) for position in range(len(root.shape.columns))]
        for columns in [*(link.columns for link in root.links if link.columns[1:]), *singles]:
            world = next(filter(shows, _uniform(world, root, columns)), world)
    return world


def _uniform(world: Dataset, root: Root, columns: tuple[int, ...]) -> Iterator[Dataset]:
    for row in world[root][:1] + world[root][1:][-1:]:
        other = with_values(world, root, {n: row[n] for n in columns})
        if other != world and is_lawful(other):
            yield other


def _bolder(world: Dataset, extremes: Extremes) -> Iterator[Dataset]:
    """One large or small number may do the work of a sum."""
    for root, n in columns_of(world):
        is_number = root.shape.columns[n].type.family is Family.NUMBER and root.is_free(n)
        if is_number and any(row[n] is not None for row in world[root][1:]):
            fewer = repaired(world | {root: world[root][:-1]})
            yield from (with_values(fewer, root, {n: value}) for value in extremes(root, n)[:3])
