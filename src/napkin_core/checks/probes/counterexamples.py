"""Turns a violation into the smallest dataset that shows it, written as a unit test."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from napkin_core.checks.probes.boundary_values import plain_moment
from napkin_core.checks.probes.datasets import (
    Dataset,
    backwards,
    columns_of,
    repaired,
    size_of,
    with_values,
)
from napkin_core.checks.probes.roots import Root
from napkin_core.checks.probes.shrinker import Shows, shrunk, simplest, sparse
from napkin_core.checks.probes.targets import ProbeTarget
from napkin_core.checks.probes.violations import Violation
from napkin_core.common.graph import Graph
from napkin_core.common.text_table import as_table
from napkin_core.common.yaml.writer import Notation
from napkin_core.diagnostics import Diagnostic, Severity, hints
from napkin_core.project.entries import Entry
from napkin_core.sandbox.execution.database import RunError
from napkin_core.sandbox.execution.scripts import doubt_at
from napkin_core.sandbox.execution.values import as_data
from napkin_core.sql.dialect import Family

ATTEMPTS = 6
FEW_ROWS = 3
"""A world with more in one root is compared with what other worlds shrink to."""


class Property(ABC):
    """The steps that every kind of fault goes through."""

    def __init__(self, cast: ProbeTarget) -> None:
        self.cast = cast
        self.stage = cast.stage
        self.table = cast.table

    @abstractmethod
    def occurs(self, world: Dataset) -> bool: ...

    @abstractmethod
    def is_fair(self, world: Dataset) -> bool:
        """It has just been seen to occur in this world."""

    def shows(self, world: Dataset) -> bool:
        with suppress(RunError):
            return self.occurs(world)
        return False

    def smallest(self, worlds: list[Dataset]) -> Dataset | None:
        found: list[Dataset] = []
        for world in self._proofs(worlds):
            found.append(world)
            if max(map(len, world.values()), default=0) < FEW_ROWS or len(found) > 2:
                break
        return min(found, key=size_of, default=None)

    def _proofs(self, worlds: list[Dataset]) -> Iterator[Dataset]:
        own = ({root: world[root] for root in self.cast.roots} for world in worlds)
        queue = sorted(own, key=size_of)[:ATTEMPTS]
        for world in filter(self.shows, queue):
            small = shrunk(world, self.shows)
            if self._holds(small):
                plain = simplest(small, self.shows, lambda *at: self.cast.pool(*at).extremes())
                yield plain if self._holds(plain) else sparse(small, self._holds)
            elif len(queue) < ATTEMPTS and size_of(small):
                # Other rows of the same world may show it fairly.
                queue.append(
                    repaired({r: [x for x in world[r] if x not in small[r]] for r in world})
                )

    def _holds(self, world: Dataset) -> bool:
        """Whatever the order of ties, the time and the luck, and with no zero of our making."""
        with suppress(RunError):
            return (
                self.occurs(world)
                and self.is_fair(world)
                and self.occurs(backwards(world))
                and all(self.survives(other) for other in _without_zeros(world))
                and (not self.cast.is_unsteady or self._holds_at_any_time(world))
                and self._is_possible(world)
            )
        return False

    def _is_possible(self, world: Dataset) -> bool:
        self.cast.play(world)
        others = [table for table in self.cast.tables if table is not self.table]
        return self.cast.laws.is_possible(world, others)

    def survives(self, world: Dataset) -> bool:
        """A change that keeps every row from the table tells nothing against it."""
        return self.occurs(world) or not self.cast.play(world)

    def _holds_at_any_time(self, world: Dataset) -> bool:
        now = self.stage.now
        latest = min(max([now, *moments_in(world)]), datetime.max - timedelta(3))
        for moment, seed in ((latest + timedelta(2.3), 0.37), (now, -0.81), (now, 0.59)):
            with self.stage.otherwise(moment, seed):
                if not self.survives(world):
                    return False
        return True


def moments_in(world: Dataset) -> Iterator[datetime]:
    cells = (cell for rows in world.values() for row in rows for cell in row)
    return filter(None, map(plain_moment, cells))


def _without_zeros(world: Dataset) -> Iterator[Dataset]:
    for root, n in columns_of(world):
        is_measure = root.shape.columns[n].type.family is Family.NUMBER and not root.has_range(n)
        if is_measure and any(row[n] == 0 for row in world[root]):
            rows = [(*row[:n], 7 if row[n] == 0 else row[n], *row[n + 1 :]) for row in world[root]]
            yield world | {root: rows}


MOST_CONSTANT_ROWS = 12


def with_constants(cast: ProbeTarget, world: Dataset, shows: Shows) -> Dataset:
    """A test builds only the tables below what it is given, so it needs the rows of the others."""
    stage = cast.stage
    graph = Graph[Entry]({table: stage.graph.parents[table] for table in cast.tables})
    fed = graph.downstream(root.entry for root in world) | {cast.table}
    read = {parent for entry in fed for parent in graph.parents.get(entry, ())}
    for table in (table for table in cast.tables if table in read - fed):
        cast.play(world)
        own = stage.as_root(table)
        if size_of(own) > MOST_CONSTANT_ROWS:
            own = shrunk(own, lambda fewer, rest=world: shows(rest | fewer))  # type: ignore[misc]
        world = world | own
    return world


def as_test(
    cast: ProbeTarget, world: Dataset, telling_nulls: Collection[tuple[Root, int]] = (), **more: Any
) -> str:
    """A column that is left out is NULL, so only the NULLs that matter are spelt out."""
    given = {}
    for root, rows in world.items():
        columns = root.shape.columns
        shown = [
            n
            for n in range(len(columns))
            if (root, n) in telling_nulls or any(row[n] is not None for row in rows)
        ]
        cells = [tuple(row[n] for n in shown) for row in rows]
        dialect = cast.stage.project.dialect
        given[str(root.entry.name)] = as_data([columns[n] for n in shown], cells, dialect)
    return "\n".join(["", *Notation().block({"given": given, **_circumstances(cast), **more})])


def _circumstances(cast: ProbeTarget) -> dict[str, Any]:
    """The time and the parameters that napkin chose."""
    builder = cast.stage.builder
    found: dict[str, Any] = {"now": str(cast.stage.now)} if cast.is_unsteady else {}
    scripts = ((table, script) for table in cast.tables for script in builder.scripts(table))
    names = sorted({name for each in scripts for name in builder.parameters.made_up(*each)})
    arguments = {name.removeprefix("@"): str(builder.days[-1]) for name in names}
    return found | ({"args": arguments} if arguments else {})


class ViolationProperty(Property):
    def __init__(self, cast: ProbeTarget, fault: Violation) -> None:
        super().__init__(cast)
        self._fault = fault
        self._inspector = cast.stage.inspector(cast.table)

    def occurs(self, world: Dataset) -> bool:
        self.cast.play(world)
        return self._inspector.has(self._fault)

    def is_fair(self, world: Dataset) -> bool:
        """A value that stands in for a division by zero breaks no promise of the user's."""
        return not (self._fault.condition and self._inspector.divides_by_zero())

    def attempt(self, worlds: list[Dataset]) -> Diagnostic | None:
        world, fault = self.smallest(worlds), self._fault
        if world is None:
            return self._why_stopped(worlds) if fault in self._inspector.rules else None
        if self._comes_of_made_up_text(world):
            return None
        nulls = self._telling_nulls(world)
        world = with_constants(self.cast, world, self.shows)
        result = self._offenders(world) if fault.condition else []
        lead = "it happens with these rows, which can be pasted into a test:"
        hint = hints(fault.advice, *result, lead, as_test(self.cast, world, nulls))
        if fault.severity is Severity.UNCHECKED:
            message = f"only a run can test this rule: on generated rows, {fault.message}"
            return Diagnostic("unchecked-rule", message, fault.place, hint, fault.severity)
        return Diagnostic(fault.code, fault.message, fault.place, hint, fault.severity)

    def _why_stopped(self, worlds: list[Dataset]) -> Diagnostic | None:
        """Where the rule's test can be run in none of the worlds."""
        stopped = None
        for world in worlds:
            try:
                self.occurs({root: world[root] for root in self.cast.roots})
            except RunError as error:
                stopped = doubt_at(self._fault.place, f"this rule stops on generated rows: {error}")
            else:
                return None
        return stopped

    def _comes_of_made_up_text(self, world: Dataset) -> bool:
        self.cast.play(world)
        return any(self.stage.inspector(table).misreads_text() for table in self.cast.tables)

    def _offenders(self, world: Dataset) -> list[str]:
        self.cast.play(world)
        return [
            f"{self.table.name} then has",
            as_table(*self._inspector.offending_rows(self._fault)),
        ]

    def _telling_nulls(self, world: Dataset) -> list[tuple[Root, int]]:
        """The columns of NULLs without which it would not occur."""
        return [
            (root, position)
            for root, position in columns_of(world)
            if world[root] and all(row[position] is None for row in world[root])
            for value in self.cast.pool(root, position).plain(1)[:1]
            if not self.shows(with_values(world, root, {position: value}))
        ]
