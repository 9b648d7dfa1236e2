"""Column lineage in the shape of the table map."""

from collections.abc import Iterable

from napkin_core.lineage.columns import ColumnLineage, ColumnNode, Edge
from napkin_core.lineage.table_map import Linker, Map
from napkin_core.project.entries import Table
from napkin_core.sql.flows import ANY_COLUMN, LineageRole

Steps = dict[ColumnNode, dict[ColumnNode, list[Edge]]]
"""The edges from each column that a search reaches to each of its neighbours."""

_ROLES = list(LineageRole)


def is_telling(edge: Edge) -> bool:
    """That an update looks at its own table to choose new rows says nothing of where data goes."""
    return edge.role is LineageRole.VALUE or edge.source.entry is not edge.target.entry


def steps_from(
    lineage: ColumnLineage, start: ColumnNode, is_upward: bool, is_recursive: bool
) -> Steps:
    neighbours = lineage.above if is_upward else lineage.below
    found = lineage.walk(start, is_upward) if is_recursive else neighbours(start)
    allowed = set(filter(is_telling, found))
    steps: Steps = {start: {}}
    queue = [start]
    for node in queue:
        for edge in filter(allowed.__contains__, neighbours(node)):
            far = edge.source if is_upward else edge.target
            far = (
                far if is_upward or edge.role is LineageRole.VALUE else ColumnNode(far.entry, None)
            )
            steps[node].setdefault(far, []).append(edge)
            if is_recursive and edge.role is LineageRole.VALUE and far not in steps:
                steps[far] = {}
                queue.append(far)
    return steps


def listed(steps: Steps, is_upward: bool, with_indirect: bool) -> dict[ColumnNode, list[Edge]]:
    """Downstream, a table that gets no value but whose rows depend on one is named as a whole."""
    values: dict[ColumnNode, list[Edge]] = {}
    others: dict[ColumnNode, list[Edge]] = {}
    for near in steps.values():
        for node, edges in near.items():
            for edge in edges:
                (values if edge.role is LineageRole.VALUE else others).setdefault(node, []).append(
                    edge
                )
    fed = {node.entry for node in values}
    if not with_indirect:
        others = {n: e for n, e in others.items() if not is_upward and n.entry not in fed}
    return {node: values.get(node, []) + others.get(node, []) for node in values | others}


def as_map(steps: Steps, link: Linker) -> Map:
    def described(edges: list[Edge]) -> dict[str, object]:
        first = min(edges, key=lambda edge: (_ROLES.index(edge.role), not edge.is_certain))
        roles = sorted({edge.role for edge in edges}, key=_ROLES.index)
        facts = {"role": first.role.value, "roles": [role.value for role in roles]}
        return link(first.place) | facts | {"certain": first.is_certain}

    return {
        str(node): {str(far): described(edges) for far, edges in near.items()}
        for node, near in steps.items()
    }


def in_brief(lineage: ColumnLineage, tables: Iterable[Table]) -> dict[str, object]:
    """Names alone, by table, role and column, since working out places costs more than the rest."""
    return {str(table.name): _brief(lineage.into(table)) for table in tables}


def _brief(edges: list[Edge]) -> dict[str, dict[str, list[str]]]:
    found: dict[str, dict[str, list[str]]] = {}
    for edge in edges:
        role = edge.role.value if edge.is_certain else f"{edge.role.value}?"
        sources = found.setdefault(role, {}).setdefault(edge.target.column or ANY_COLUMN, [])
        if (source := str(edge.source)) not in sources:
            sources.append(source)
    return found
