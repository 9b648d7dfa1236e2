"""Changes some columns of a dataset's rows, to values that a blocked step may want."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from itertools import chain, cycle, islice, pairwise, product
from random import Random
from typing import Any

from napkin_core.checks.probes.datasets import Dataset, Root, Row
from napkin_core.checks.probes.hint_reader import Hint, PredicateKind
from napkin_core.checks.probes.predicate_hints import ColumnPath
from napkin_core.checks.probes.slices import Slice
from napkin_core.checks.probes.targets import ProbeTarget
from napkin_core.checks.probes.value_domains import (
    MOMENTS,
    GenerationProfile,
    ValueDomain,
    plain_moment,
)
from napkin_core.sql.types.columns import Declaration
from napkin_core.sql.types.lineage import Path
from napkin_core.sql.types.sql_type import SqlType

_PLAIN = GenerationProfile(0)
_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
_DATE_PARTS = (r"(?i)(^|_)(year|yr)$", r"(?i)(^|_)(month|mo|mon)$", r"(?i)(^|_)(day|da|dd)$")
_LONGEST_SPLIT = 12
_MOST_VALUES = 12
_MOST_TESTS = 8
_SHARES = ((0, 0), (0.4, 0), (0.8, 0.1), (1, 0.1), (0.8, 0.3), (0.5, 0.5), (0.5, 0.3))
"""How many of a slice's `columns`, and of its `filter_columns`, a variant changes."""
_FEW = 4
"""A variant that would change no column changes one of the first so many."""


class Mutator:
    """Makes variants of datasets, in which the columns of a slice have other values."""

    def __init__(
        self, target: ProbeTarget, grouping: Collection[ColumnPath], supply: Dataset, rng: Random
    ) -> None:
        """`supply` holds other valid rows, from which values are taken too."""
        self._target = target
        self._hints = target.constraints.hints
        self._grouping = grouping
        self._supply = supply
        self._rng = rng
        self._roots = {root.entry: root for root in target.roots}

    def variants(
        self,
        dataset: Dataset,
        tested: Slice,
        sides: Sequence[Row],
        copies: Sequence[int],
        profile: GenerationProfile,
    ) -> list[Dataset]:
        """One variant for each number of `copies`, or as many as fit into one dataset.

        A variant adds so many changed copies of each root's rows, or with none changes the rows
        themselves. It may still break a CHECK or a foreign key. `sides` holds the values that a
        failing test compares, in each row that comes to it.
        """
        known = [c for c in (*tested.columns, *tested.filter_columns) if c.entry in self._roots]
        known = [c for c in known if c.column in self._roots[c.entry].shape.names]
        seen = {column: self._cells(dataset, column) for column in known}
        choices = {
            column: self._choices(dataset, column, tested, sides, seen, profile) for column in known
        }
        found, room = list[Dataset](), self._target.largest_size
        for count in copies:
            # Rows that pass a filter stop passing if all its columns change, and others need that.
            own_share, filter_share = self._rng.choice(_SHARES)
            shares = {c: own_share if c in tested.columns else filter_share for c in known}
            changed = [c for c in known if self._rng.random() < shares[c]]
            changed = changed or self._rng.sample(known[:_FEW], min(len(known), 1))
            variant = Dataset(dataset)
            for root in dataset:
                has_part = any(column.entry is root.entry for column in known)
                if has_part or (count and not known) or not dataset[root]:
                    own = {c: choices[c] for c in changed if c.entry is root.entry}
                    variant[root] = root.distinct(self._rows(root, dataset, own, count))
            room -= max(map(len, variant.values()), default=0)
            if found and room < 0:
                break
            found.append(variant)
        return found

    def _cells(self, dataset: Dataset, column: ColumnPath) -> list[object]:
        root = self._roots.get(column.entry)
        if root is None or column.column not in root.shape.names:
            return []
        cells = (row[root.position(column.column)] for row in dataset[root][:_MOST_VALUES])
        return [leaf for cell in cells for leaf in _leaves(cell, column.path)]

    def _rows(
        self, root: Root, dataset: Dataset, choices: dict[ColumnPath, list[list[Any]]], copies: int
    ) -> list[Row]:
        rng, rows = self._rng, dataset[root] or self._supply[root][:2]
        copies = min(copies, self._target.largest_size)
        models = islice(cycle(rng.sample(rows, len(rows))), copies) if copies else rows
        made = [list(row) for row in models]
        for columns in root.unique if copies else ():
            # Of a key with several columns, the one that joins nothing is the one to vary.
            paths = {n: ColumnPath(root.entry, root.shape.names[n]) for n in columns}
            position = min(columns[::-1], key=lambda n: self._hints.is_equated(paths[n]))
            used = {repr(row[position]) for row in rows}
            unused = self._target.domain(root, position).plain(len(rows) + copies)
            for row, value in zip(made, (v for v in unused if repr(v) not in used), strict=False):
                row[position] = value
        for column, groups in choices.items():
            position, is_uniform = root.position(column.column), rng.random() < 0.4
            kind = root.shape.columns[position].type
            value = rng.choice(rng.choice(groups)) if groups else None
            for row in made:
                if not is_uniform and groups:
                    value = rng.choice(rng.choice(groups))
                if not groups or (column.path and rng.random() < 0.2):
                    row[position] = rng.choice(self._supply[root] or [tuple(row)])[position]
                else:
                    row[position] = _replaced(row[position], kind, column.path, value)
        return [*(rows if copies else ()), *map(tuple, made)]

    def _choices(
        self,
        dataset: Dataset,
        column: ColumnPath,
        tested: Slice,
        sides: Sequence[Row],
        seen: dict[ColumnPath, list[object]],
        profile: GenerationProfile,
    ) -> list[list[Any]]:
        """Groups of values to draw from, each group as often as any other."""
        root = self._roots[column.entry]
        position = root.position(column.column)
        kind = _type_at(root.shape.columns[position].type, column.path)
        if kind is None or column._replace(path=()) in self._hints.parts_read:
            return []
        declared = Declaration(root.entry.place) if column.path else root.declaration(position)
        domain = self._target.constraints.domain(column, kind, declared)
        others = [cell for cells in seen.values() for cell in cells]
        if kind.family in MOMENTS:
            others = [cell for cell in others if isinstance(cell, date)]
        texts = _texts([*chain(*sides), *others])
        partners = self._hints.partners(column)
        joined = _texts([cell for each in partners for cell in self._cells(dataset, each)])
        near_tests = [
            domain.near_hints((hint for hint in domain.hints if hint.text in literals), _PLAIN)
            for literals in tested.literals.get(column._replace(path=()), ())[:_MOST_TESTS]
        ]
        groups = [
            *near_tests,
            *near_tests[:2] * 2,
            *[list(domain.admitted(joined))] * 3,
            *[list(domain.admitted(_closing_gaps(seen[column], sides)))] * 3,
            list(domain.admitted(_moments_apart(others, domain))),
            domain.near_hints((Hint(PredicateKind.EQUAL, text) for text in texts), _PLAIN),
            domain.near_hints((Hint(PredicateKind.NEAR, text) for text in texts), _PLAIN),
            domain.near_hints(domain.hints, _PLAIN),
            [*domain.plain(4), *domain.magnitudes()[::9]],
            *[domain.edge_cases(profile) if profile.is_wild else []] * 2,
            *[domain.plain(9)[4:] if column in self._grouping else []] * 3,
            [None] if profile.nulls and (column.path or root.may_draw_null(position)) else [],
        ]
        if kind.kind == "TEXT" and not domain.is_read_otherwise:
            pieces = chain(*map(_pieces, [*texts, *(hint.text for hint in domain.hints)]))
            longer = (f"{text}1" for text in chain(*near_tests[:1]))
            groups += [list(domain.admitted(pieces)), list(domain.admitted(longer))]
        if parts := list(_date_parts(column, domain)):
            groups += [parts] * 8
        return [group for group in groups if group]


def _texts(values: Sequence[object]) -> list[str]:
    plain = (str(value) for value in values if not isinstance(value, list | dict | None))
    return list(dict.fromkeys(plain))[:_MOST_VALUES]


def _closing_gaps(cells: Sequence[Any], sides: Sequence[Row]) -> Iterator[object]:
    """A column's values, moved by as much as two sides differ, which suits any sum of columns."""
    pairs = [pair for row in sides[:3] for pair in pairwise(row)][:_MOST_VALUES]
    for cell, (one, two) in product(list(dict.fromkeys(map(_number_or_time, cells)))[:3], pairs):
        with suppress(TypeError, ArithmeticError):
            gap = _number_or_time(one) - _number_or_time(two)
            yield from (str(moved) for moved in (cell + gap, cell - gap) if gap)


def _number_or_time(value: object) -> Any:
    """In a form that can be subtracted from every other of its kind. None for any other value."""
    is_number = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
    return Decimal(str(value)) if is_number else plain_moment(value)


def _moments_apart(values: Sequence[object], domain: ValueDomain) -> Iterator[object]:
    """Times that lie as far from the given ones as the SQL's intervals are long."""
    lengths = [int(hint.text) for hint in domain.hints if hint.kind is PredicateKind.SECONDS]
    moments = list(dict.fromkeys(filter(None, map(plain_moment, values))))
    for moment, length, factor in product(moments[:4], lengths[:6], (1, -1, 0.5, -0.5)):
        with suppress(OverflowError):
            found = moment + timedelta(seconds=length * factor)
            yield found.date() if domain.kind.kind == "DATE" else found


def _pieces(text: str) -> Iterator[str]:
    """The starts and the ends of a short text, for a column that SQL joins to a literal."""
    for cut in range(1, len(text)) if len(text) <= _LONGEST_SPLIT else ():
        yield from (text[:cut], text[cut:])


def _date_parts(column: ColumnPath, domain: ValueDomain) -> Iterator[object]:
    """For a column such as `year`: that part of the dates which SQL compares it with."""
    dates = [found for hint in domain.hints if (found := _DATE.match(hint.text))]
    for number, name in enumerate(_DATE_PARTS, 1):
        if re.search(name, column.column):
            usual = (domain.now.year - 1, 1, 1)[number - 1]
            asked = [hint.text for hint in domain.hints if hint.text.isdecimal()]
            yield from domain.admitted([found[number] for found in dates] or asked or [str(usual)])


def _type_at(kind: SqlType, path: Path) -> SqlType | None:
    """The type of the plain values at a path, through any arrays on the way."""
    while kind.kind == "ARRAY":
        kind = kind.element
    if path and (field := kind.field(path[0])):
        return _type_at(field[1], path[1:])
    return None if path or kind.fields or not kind.is_known else kind


def _leaves(cell: object, path: Path) -> Iterator[object]:
    if isinstance(cell, list):
        yield from (leaf for element in cell for leaf in _leaves(element, path))
    elif isinstance(cell, dict):
        inner = (value for name, value in cell.items() if path and str(name).lower() == path[0])
        yield from (leaf for value in inner for leaf in _leaves(value, path[1:]))
    else:
        yield cell


def _replaced(cell: Any, kind: SqlType, path: Path, value: object) -> Any:
    """A copy of a cell with another value at a path. In an array, the first element changes."""
    if kind.kind == "ARRAY":
        if not cell:
            return cell if path else [value] if value is not None else []
        return [_replaced(cell[0], kind.element, path, value), *cell[1:]]
    if path and cell is not None and (field := kind.field(path[0])):
        return cell | {field[0]: _replaced(cell[field[0]], field[1], path[1:], value)}
    return cell if path else value
