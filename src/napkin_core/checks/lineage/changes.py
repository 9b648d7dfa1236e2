"""The columns that were removed or retyped since a git revision, and all that used them."""

from collections.abc import Iterator
from typing import TypedDict

from napkin_core.checks.lineage.columns import ColumnLineage, ColumnNode
from napkin_core.project.entries import Entry, Table
from napkin_core.project.revisions import project_at
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.lineage import LineageRole


class Affected(TypedDict):
    """A downstream table that used a changed column, and how."""

    table: str
    columns: list[str]
    roles: list[str]


class ColumnChange(TypedDict):
    """A removed or retyped column, as the JSON report has it."""

    table: str
    column: str
    change: str
    before: str
    after: str | None
    affected: list[Affected]


def changes_since(dry_runs: DryRuns, revision: str) -> list[ColumnChange]:
    """Finds the changes. Uses come from the old SQL, since the new may fail without the column."""
    project = dry_runs.project
    with project_at(project, revision) as old:
        if old is None:
            return []
        lineage = ColumnLineage(DryRuns(old))
        found = []
        for entry in old.graph.ordered(old.graph.parents):
            for column, after in _differences(lineage.dry_runs, entry, dry_runs):
                change = ColumnChange(
                    table=str(entry.name),
                    column=column.name,
                    change="retyped" if after else "removed",
                    before=column.type.sql(old.dialect),
                    after=after and after.type.sql(project.dialect),
                    affected=_affected(lineage, ColumnNode(entry, column.name)),
                )
                found.append(change)
    return list(project.masker.data(found))


def _given(dry_runs: DryRuns, entry: Entry) -> Shape:
    """What the query gives, where that is known, for a contract may not have followed it."""
    run = dry_runs.of(entry) if isinstance(entry, Table) else None
    is_whole = run is not None and not (run.has_failed or run.blocked_by or run.shape.is_open)
    return run.shape if run and is_whole else dry_runs.shape_of(entry)


def _differences(
    old: DryRuns, entry: Entry, new: DryRuns
) -> Iterator[tuple[Column, Column | None]]:
    project = new.project
    match = project.catalog.find(entry.name, entry.place)
    is_gone = match is None or (isinstance(entry, Table) and not project.catalog.named(entry.name))
    now = Shape() if match is None or is_gone else _given(new, match.entries[0])
    for column in _given(old, entry).columns:
        after = now.find(column, project.dialect.columns)
        if after is None and not now.is_open:
            yield column, None
        elif after and column.type.is_known and after.type.is_known:
            if column.type.sql(project.dialect).lower() != after.type.sql(project.dialect).lower():
                yield column, after


def _affected(lineage: ColumnLineage, node: ColumnNode) -> list[Affected]:
    found: dict[Entry, Affected] = {}
    for edge in lineage.walk(node, is_upward=False):
        if edge.target.entry is not node.entry:
            blank = Affected(table=str(edge.target.entry.name), columns=[], roles=[])
            affected = found.setdefault(edge.target.entry, blank)
            if edge.target.column and edge.target.column not in affected["columns"]:
                affected["columns"].append(edge.target.column)
            if edge.role not in affected["roles"]:
                affected["roles"].append(edge.role.value)
    return list(found.values())


def change_lines(changes: list[ColumnChange], revision: str) -> Iterator[str]:
    if not changes:
        yield f"Since {revision}, no column is removed or retyped."
    for change in changes:
        retyped = f"is retyped from {change['before']} to {change['after']}"
        what = retyped if change["after"] else "is removed"
        yield f"{change['table']}.{change['column']} {what} since {revision}"
        for affected in change["affected"]:
            yield from (f"  affects {affected['table']}.{column}" for column in affected["columns"])
            if roles := [role for role in affected["roles"] if role != LineageRole.VALUE]:
                yield f"  affects {affected['table']}, which uses it to {' and '.join(roles)}"
        if not change["affected"]:
            yield "  no table of the spec used it"
