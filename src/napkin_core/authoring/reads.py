"""Writes each table's direct inputs into the spec, as `reads`."""

from collections.abc import Iterable
from pathlib import Path

from napkin_core.authoring.spec_locations import spelt
from napkin_core.common.errors import UsageError
from napkin_core.common.yaml.editing import Edits
from napkin_core.diagnostics import COMMAND_LINE
from napkin_core.project.entries import Table
from napkin_core.project.project import Project


def record(project: Project, tables: Iterable[Table]) -> list[Table]:
    """Gives the tables whose `reads` changed."""
    declared = project.spec.tables
    keys = {project.catalog.named(project.dialect.name_of(key)): key for key in declared}
    edits, changed = Edits(project.masker), []
    for table in tables:
        inputs = {entry for entry in project.sql(table).inputs if entry is not table}
        pinned = {entry for entry, _ in project.listed(table, Table.reads)} - {table}
        if table.has(Table.reads) and pinned == inputs:
            continue
        names = sorted(spelt(entry.name) for entry in inputs)
        if any(map(project.masker.secrets_in, names)):
            raise UsageError(f"nothing was written, since {table.name} reads a name with a secret")
        key = keys.get(table) or spelt(table.name)
        edits.set(_file_of(project, table), ["tables", key, "reads"], names)
        changed.append(table)
    edits.save()
    return changed


def _file_of(project: Project, table: Table) -> Path:
    """The layer that has its `reads`, else the one that declares it, else the first."""
    file = (table.key_at(Table.reads) if table.has(Table.reads) else table.place).file
    is_spec = file != COMMAND_LINE and file.suffix.lower() in (".yaml", ".yml", ".json")
    return file if is_spec else project.spec.file
