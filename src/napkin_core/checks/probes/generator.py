"""Generates rows for the roots, obeying every declaration."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import cycle
from random import Random
from typing import Any

from napkin_core.checks.probes.constraints import Constraints, Tables
from napkin_core.checks.probes.datasets import Dataset, distinct, repaired
from napkin_core.checks.probes.predicate_hints import ColumnPath
from napkin_core.checks.probes.roots import Link, Root
from napkin_core.checks.probes.value_domains import MOMENTS, GenerationProfile, ValueDomain
from napkin_core.sandbox.execution.database import Row
from napkin_core.sql.dialect import Family
from napkin_core.sql.types.columns import Declaration
from napkin_core.sql.types.sql_type import INTEGERS, SqlType

Draw = Callable[[], Any]

MOST_HINTS = 12
LIKENESS = 0.8
RUN = 3


@dataclass
class Generator:
    constraints: Constraints
    profile: GenerationProfile
    seed: str
    tables: Tables = None
    """Only their literals count."""
    model: Dataset = field(default_factory=dict)
    """Most values are copied from these rows."""

    def __post_init__(self) -> None:
        self._made: Dataset = {}

    def dataset(self, roots: Collection[Root]) -> Dataset:
        """A root's rows depend on the seed and on its parents, and not on who else is asked for."""
        for root in roots:
            self._rows(root)
        whole = repaired(self._made)
        return {root: whole[root] for root in roots}

    def _rows(self, root: Root) -> list[Row]:
        if root not in self._made:
            rng, profile = Random(f"{self.seed} {root.entry.name}"), self.profile
            is_full = (
                root.links or self.tables is not None or profile.is_broad or rng.random() < 0.5
            )
            size = profile.size if is_full else profile.size // 3 + 1
            size *= 2 ** self._generation(root) if profile.is_stepped else 1
            columns = [self._column(root, n, size, rng) for n in range(len(root.shape.columns))]
            # Set before the links are, so that tables which refer to one another find keys.
            rows = self._made[root] = list(zip(*columns, strict=True))
            for link in (link for link in root.links if not link.is_implied):
                rows = self._connected(root, rows, link, rng)
            rows = distinct(root, rows)
            # Where a key has few values, one is left out, so that a join can miss it.
            rows = rows[1:] if 1 < len(rows) < size // 3 and self.tables is None else rows
            self._made[root] = self.constraints.within_checks(root, rows)
        return self._made[root]

    def _generation(self, root: Root, most: int = 3) -> int:
        parents = (self.constraints.root(link.parent) for link in root.links) if most else ()
        above = (self._generation(p, most - 1) for p in parents if p and p is not root)
        return 1 + max(above, default=-1)

    def _column(self, root: Root, position: int, size: int, rng: Random) -> list[Any]:
        column = root.shape.columns[position]
        spot, said = ColumnPath(root.entry, column.name), root.declaration(position)
        copied = [row[position] for row in self.model.get(root, ())]
        is_unique = (position,) in root.unique
        draw = self._drawer(spot, column.type, said, size, rng, is_unique)
        nulls = self.profile.nulls if root.is_nullable(position) else 0
        values = [None if rng.random() < nulls else draw() for _ in range(size)]
        if is_unique:
            return [*copied, *values][:size]
        return [rng.choice(copied) if copied and rng.random() < LIKENESS else v for v in values]

    def _drawer(
        self,
        spot: ColumnPath,
        kind: SqlType,
        said: Declaration,
        size: int,
        rng: Random,
        is_unique: bool,
    ) -> Draw:
        if kind.kind in ("STRUCT", "ARRAY", "MAP"):
            return self._nested(spot, kind, Declaration(said.place), size, rng)
        profile, domain = self.profile, self.constraints.domain(spot, kind, said, self.tables)
        hinted = domain.hinted(
            rng.sample(domain.hints, min(len(domain.hints), MOST_HINTS)), profile
        )
        awkward = domain.awkward(profile)
        is_ordered = kind.family in MOMENTS or (kind.family is Family.NUMBER and not hinted)
        if is_unique or (is_ordered and domain.listed is None and not profile.has_ties):
            plain = domain.plain(size, profile.is_repetitive)
            series = list(dict.fromkeys([*hinted[: size // 2 + 1], *awkward, *plain]))[:size]
            rng.shuffle(series)
            values = iter(series) if is_unique else cycle(series)
            return lambda: next(values, None)
        if profile.is_broad and (runs := _in_runs(domain, hinted, size, rng)):
            return cycle(runs).__next__
        varieties = [size // 3 + 2] if profile.is_stepped else [2, 3, 6, size // 3 + 2, size + 2]
        plain = domain.plain(rng.choice(varieties), profile.is_repetitive)

        def draw() -> Any:
            chance = rng.random()
            choices = hinted if chance < profile.focus else awkward if chance > 0.88 else plain
            return rng.choice(choices or plain or hinted or [None])

        return draw

    def _nested(
        self, spot: ColumnPath, kind: SqlType, said: Declaration, size: int, rng: Random
    ) -> Draw:
        """No NULL goes inside, since nothing here says which fields may hold one."""
        names, draws = [name for name, _ in kind.fields], []
        for name, inner in kind.fields:
            path = (*spot.path, name.lower()) if name else spot.path
            draws.append(self._drawer(spot._replace(path=path), inner, said, size, rng, False))
        if kind.kind == "STRUCT":
            return lambda: {name: draw() for name, draw in zip(names, draws, strict=True)}
        most = 4 if draws else 1
        if kind.kind == "MAP":
            return lambda: {draws[0](): draws[1]() for _ in range(rng.randrange(most))}
        return lambda: [draws[0]() for _ in range(rng.randrange(most))]

    def _connected(self, root: Root, rows: list[Row], link: Link, rng: Random) -> list[Row]:
        """Some parents get no child, and a few get many."""
        parent = self.constraints.root(link.parent)
        if parent is None:
            return rows
        if parent is root:
            # Each refers to an earlier one, since a cycle would never let a recursive query end.
            keys = root.keys_for(link, rows)
            return [
                _pointing(row, link, rng.choice(keys[:n]) if n else _top(root, link, keys[0]))
                for n, row in enumerate(rows)
            ]
        keys = self._fitting(root, link, parent.keys_for(link, self._rows(parent)))
        if self.profile.is_stepped and keys:
            steps = (key for count, key in enumerate(keys, 1) for _ in range(count))
            return [_pointing(row, link, key) for row, key in zip(rows, cycle(steps))]
        keys = rng.sample(keys, max(len(keys) * 2 // 3, min(len(keys), 1)))
        if not keys:
            return [_pointing(row, link, (None,) * len(link.columns)) for row in rows]
        return [_pointing(row, link, _chosen(row, link, keys, rng)) for row in rows]

    def _fitting(self, root: Root, link: Link, keys: list[Row]) -> list[Row]:
        columns = [(root.shape.columns[n], root.declaration(n)) for n in link.columns]
        domains = [
            self.constraints.domain(ColumnPath(root.entry, c.name), c.type, said)
            for c, said in columns
        ]
        return [key for key in keys if all(map(ValueDomain.holds, domains, key))]


def _in_runs(domain: ValueDomain, hinted: list[Any], size: int, rng: Random) -> list[Any]:
    """The rows of a run share their numbers, so that each run is a small dataset of its own."""
    if domain.kind.family is not Family.NUMBER or domain.listed is not None:
        return []
    if domain.kind.kind in INTEGERS:
        values = [] if hinted else domain.plain(size // RUN)
    else:
        choices = domain.magnitudes() + hinted[:MOST_HINTS]
        values = rng.choices(choices, k=size // RUN) if choices else []
    return [value for value in values for _ in range(RUN)]


def _top(root: Root, link: Link, own_key: Row) -> Row:
    return (None,) * len(own_key) if any(map(root.is_nullable, link.columns)) else own_key


def _chosen(row: Row, link: Link, keys: list[Row], rng: Random) -> Row:
    drawn, chance = tuple(row[n] for n in link.columns), rng.random()
    if chance > 0.7 and drawn in keys:
        return drawn
    return rng.choice(keys[:3] if chance < 0.3 else keys)


def _pointing(row: Row, link: Link, key: Row) -> Row:
    values = dict(zip(link.columns, key, strict=True))
    return tuple(None if value is None else values.get(n, value) for n, value in enumerate(row))
