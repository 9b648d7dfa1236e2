"""Writes to an entry's `columns` map, which several spec files may each have a part of."""

from typing import Any

from napkin_core.columns.model import Column
from napkin_core.dialects.model import Dialect
from napkin_core.names import Part
from napkin_core.schemas.model import DeclarationChange
from napkin_core.schemas.places import SpecLocation
from napkin_core.schemas.types import spelling
from napkin_core.spec.editing import Edits, Inline


class SpecMaps:
    def __init__(self, edits: Edits, spots: list[SpecLocation], dialect: Dialect) -> None:
        self._edits = edits
        self._dialect = dialect
        given = {spot.at("columns"): edits.get(*spot.at("columns")) for spot in spots}
        self._maps: dict[SpecLocation, dict[str, Any]] = {}
        for spot, columns in given.items():
            if isinstance(columns, str):
                self._maps = {}
            elif columns:
                self._maps[spot] = columns
        self._home = next(iter(self._maps or given))
        self._names: dict[str, list[tuple[SpecLocation, str]]] = {}
        for spot, columns in self._maps.items():
            for text in columns:
                for key in _column_of(text).keys(dialect.columns):
                    self._names.setdefault(key, []).append((spot, text))

    def states(self, column: Column, key: str) -> bool:
        return any(key in _settings(self._maps[spot][text]) for spot, text in self._found(column))

    def has(self, column: Column) -> bool:
        return bool(self._found(column))

    def remove(self, column: Column) -> None:
        for spot, text in self._found(column):
            del self._maps[spot][text]

    def change(
        self, change: DeclarationChange, after: Column | None, keys: tuple[str, ...]
    ) -> None:
        """Writes those of the settings that `keys` names. A new column follows `after`."""
        field = change.field
        given = {
            "type": field.type and (spelling(field.type, self._dialect) or True),
            "nullable": field.nullable,
            "references": field.references,
            "description": field.description,
        }
        wanted = {key: given[key] for key in keys if given[key] is not None}
        if not self.has(change.column) and (wanted or (change.old is None and "type" in keys)):
            self._add(change.column, after)
        for key, value in wanted.items():
            # True is the default of `nullable`, and stands for a type that cannot be stated.
            self.set(change.column, key, None if value is True else value)

    def set(self, column: Column, key: str, value: Any) -> None:
        """In the last file that has the column, since that one wins. None removes it from all."""
        found = self._found(column)
        stating = [(s, text) for s, text in found if key in _settings(self._maps[s][text])]
        are_merged = all(isinstance(self._maps[s][text], dict) for s, text in found)
        for spot, text in stating if value is None else ((are_merged and stating) or found)[-1:]:
            old = self._maps[spot][text]
            settings = Inline(_settings(old))
            if value is None:
                del settings[key]
            elif key == "type":
                settings = Inline({key: value} | settings | {key: value})
            else:
                settings[key] = value
            is_short = not (isinstance(old, dict) and old) and settings.keys() == {"type"}
            self._maps[spot][text] = settings["type"] if is_short else settings

    def save(self) -> None:
        for spot, columns in self._maps.items():
            if columns:
                self._edits.set(*spot, columns)
            else:
                self._edits.delete(*spot)

    def _add(self, column: Column, after: Column | None) -> None:
        case, columns = self._dialect.columns, self._maps.setdefault(self._home, {})
        is_folded = column.exact and case.key(column.name, True) != case.key(*Part.of(column.name))
        text = f'"{column.name}"' if is_folded or _column_of(column.name).exact else column.name
        pairs = list(columns.items())
        before = [name for spot, name in self._found(after) if spot == self._home] if after else []
        position = list(columns).index(before[0]) + 1 if before else len(pairs) * bool(after)
        self._maps[self._home] = dict([*pairs[:position], (text, {}), *pairs[position:]])
        self._names.setdefault(column.keys(case)[0], []).append((self._home, text))

    def _found(self, column: Column) -> list[tuple[SpecLocation, str]]:
        listed = (self._names.get(key, []) for key in column.keys(self._dialect.columns))
        return [(s, text) for s, text in next(filter(None, listed), []) if text in self._maps[s]]


def _column_of(text: str) -> Column:
    is_quoted = len(text) > 2 and text[0] == text[-1] == '"'
    return Column(text[1:-1] if is_quoted else text, exact=is_quoted)


def _settings(value: Any) -> dict[str, Any]:
    return {"type": value} if isinstance(value, str) else value or {}
