"""What a column's `references` points at."""

from typing import NamedTuple

from napkin_core.columns.model import Column
from napkin_core.diagnostics import did_you_mean
from napkin_core.errors import InputError
from napkin_core.names import Name
from napkin_core.project.discovery import parsed_name
from napkin_core.project.entries import Entry, Table
from napkin_core.project.project import Project


class ReferencedColumn(NamedTuple):
    entry: Entry
    column: str


def referenced_by(project: Project, owner: Entry, column: Column) -> ReferencedColumn | None:
    """A foreign key in a schema file may point outside the project, and then says nothing."""
    declaration = column.declaration
    if declaration is None or declaration.references is None:
        return None
    place = declaration.place
    path = parsed_name(declaration.references, project.dialect, place)
    whole = _near(project, owner, path)
    if whole is not None and len(whole.key) == 1:
        return ReferencedColumn(whole, whole.key[0])
    name = Name(path.parts[:-1], path.case)
    entry = _near(project, owner, name) if name.parts else None
    if entry is None:
        if place.file == owner.schema_file:
            return None
        if match := (project.catalog.find(name, place) if name.parts else None):
            return ReferencedColumn(match.entries[0], path.last.text)
        raise InputError(project.catalog.unknown(name if name.parts else path, place))
    shape = entry.contract if isinstance(entry, Table) else entry.declared
    if shape and not shape.is_open and not shape.find(path.last.text, project.dialect.columns):
        message = f'{entry.name} has no column "{path.last.text}"'
        raise InputError.at(
            place, "unknown-column", message, did_you_mean(path.last.text, shape.names)
        )
    return ReferencedColumn(entry, path.last.text)


def _near(project: Project, owner: Entry, name: Name) -> Entry | None:
    beside = Name(owner.name.parts[: -len(name.parts)] + name.parts, name.case)
    return project.catalog.named(name) or project.catalog.named(beside)
