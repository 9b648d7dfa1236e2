"""Reads the `columns` map of a spec."""

from dataclasses import replace
from typing import Any

from napkin_core.common.errors import InputError
from napkin_core.common.yaml.document import Map
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.types.columns import Column, Declaration, Shape
from napkin_core.sql.types.sql_type import declared_type

_SETTINGS = {
    "nullable": "nullable",
    "values": "values",
    "min": "minimum",
    "max": "maximum",
    "references": "references",
    "description": "description",
}


def declare_columns(entries: Map, dialect: Dialect, base: Shape | None = None) -> Shape:
    """Entries add to the columns of `base` that they name, and follow the rest."""
    columns = list(base.columns) if base else []
    positions = {key: i for i, c in enumerate(columns) for key in c.keys(dialect.columns)}
    seen: set[int] = set()
    for name in entries:
        quoted = len(name) > 2 and name[0] == name[-1] == '"'
        fresh = Column(name[1:-1] if quoted else name, exact=quoted)
        position = positions.setdefault(fresh.keys(dialect.columns)[0], len(columns))
        if position in seen:
            message = f'"{name}" and "{columns[position].name}" are one column in {dialect.title}'
            raise InputError.at(entries.key_at(name), "duplicate-key", message)
        seen.add(position)
        if position == len(columns):
            columns.append(fresh)
        columns[position] = _apply(entries, name, columns[position], dialect)
    return (base or Shape())._replace(columns=tuple(columns), is_open=False)


def _apply(entries: Map, name: str, column: Column, dialect: Dialect) -> Column:
    settings = entries.map(name)
    if isinstance(entries[name], str):
        settings.put("type", entries[name], entries.at(name))
    if "type" in settings:
        column = column._replace(type=declared_type(settings["type"], dialect, settings.at("type")))
    changes: dict[str, Any] = {_SETTINGS[k]: v for k, v in settings.items() if k in _SETTINGS}
    if "values" in changes:
        changes["values"] = tuple(changes["values"])
    if "tags" in settings:
        changes["tags"] = settings.texts("tags")
    low, high = settings.get("min"), settings.get("max")
    if isinstance(low, int | float) and isinstance(high, int | float) and low > high:
        raise InputError.at(settings.at("min"), "bad-value", f'"min" is above "max" ({high})')
    place = entries.key_at(name)
    declaration = replace(column.declaration or Declaration(place), place=place, **changes)
    return column._replace(declaration=declaration)
