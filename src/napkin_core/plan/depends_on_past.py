"""Tables that read their own rows, and how their SQL does so."""

from napkin_core.project.entries import Table
from napkin_core.project.project import Project, Read


def own_reads(project: Project, table: Table) -> list[Read]:
    """Where its query or script names it. Its hooks do not count."""
    sql = project.sql(table)
    reads = (read for read in sql.reads if not any(read.text is hook.text for hook in sql.hooks))
    return [read for read in reads if table in read.match.entries]


def view_onto_itself(project: Project, table: Table) -> Table | None:
    """A view by which the table reads its own rows."""
    readers = [table]
    for reader in readers:
        inputs = project.sql(reader).inputs
        if reader is not table and table in inputs:
            return reader
        tables = (entry for entry in inputs if isinstance(entry, Table) and entry not in readers)
        readers += [entry for entry in tables if project.target(entry) == "view"]
    return None
