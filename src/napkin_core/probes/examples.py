"""Writes a counterexample as the YAML of a unit test."""

from collections.abc import Collection
from typing import Any

from napkin_core.graph import Graph
from napkin_core.probes.casts import ProbeTarget
from napkin_core.probes.roots import Root
from napkin_core.probes.shrinking import Shows, shrunk
from napkin_core.probes.worlds import Dataset, size_of
from napkin_core.project.entries import Entry
from napkin_core.spec.notation import Notation
from napkin_core.trials.writing import as_data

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
