"""The parts that every format shares: matching names to columns, and reporting a bad cell."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from napkin_core.diagnostics import InputError, Place, did_you_mean, listing
from napkin_core.project.data_files.values import UnknownFieldError
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.types.columns import Column, Shape

Row = tuple[object, ...]
LONGEST_SHOWN = 60
_NULL_WORDS = frozenset({"null", "na", "n/a", "#n/a", "none", "\\n", "-"})


class DataTable(NamedTuple):
    """The columns and rows of a data file."""

    columns: list[Column]
    rows: Iterator[Row]
    """Read as they are asked for, so an InputError may come at any row."""
    places: Callable[[], Iterator[Place]] | None = None
    """Reads the file again, for where each row starts. None for a file that has no lines."""


class Names:
    """The names that a file uses, and the columns that they mean."""

    def __init__(self, shape: Shape, dialect: Dialect, is_sparse: bool) -> None:
        self.shape, self.dialect, self.is_sparse = shape, dialect, is_sparse
        self.meanings: dict[str, str | None] = {}
        """Maps a name in the file to its column's name, or to None where it is ignored."""
        self._columns = list(shape.columns)
        self._exact = {column.name: column for column in shape.columns}
        self._by_key = shape.by_key(dialect.columns)
        self._loose: dict[str, list[Column]] = {}
        for column in shape.columns:
            self._loose.setdefault(_loose(column.name), []).append(column)

    def is_declared(self, name: str) -> bool:
        return _loose(name) in self._loose

    def meaning(self, name: str, place: Place) -> str | None:
        if name not in self.meanings:
            column = self._find(name, place) or self._undeclared(name, place)
            self.meanings[name] = column.name if column else None
        return self.meanings[name]

    def positions(self, header: Iterable[tuple[str, Place]], place: Place) -> dict[str, int]:
        """Finds the position of each column in a header. An empty name means no column."""
        found: dict[str, int] = {}
        for position, (name, at) in enumerate(header):
            if name.strip() and (meant := self.meaning(name, at)) is not None:
                if found.setdefault(meant, position) != position:
                    raise given_twice(meant, at)
        return {column.name: found[column.name] for column in self.named(place)}

    @property
    def are_all_seen(self) -> bool:
        may_grow = self.is_sparse and self.shape.is_open
        return not may_grow and self._exact.keys() <= set(self.meanings.values())

    def named(self, place: Place) -> list[Column]:
        seen = set(self.meanings.values())
        missing = [f'"{column.name}"' for column in self._columns if column.name not in seen]
        if missing and not self.is_sparse:
            hint = f"it has {listing(filter(None, self.meanings)) or 'none'}"
            raise bad_file(place, f"the file has no column {listing(missing)}", hint)
        return [column for column in self._columns if column.name in seen]

    def _find(self, name: str, place: Place) -> Column | None:
        keys = Column(name, exact=False).keys(self.dialect.columns)
        same = (self._by_key[key] for key in keys if key in self._by_key)
        if column := self._exact.get(name) or next(same, None):
            return column
        alike = self._loose.get(_loose(name), [])
        if len(alike) > 1:
            message = f'"{name}" could mean any of {listing(column.name for column in alike)}'
            raise bad_file(place, message, "spell it as it is declared")
        return alike[0] if alike else None

    def _undeclared(self, name: str, place: Place) -> Column | None:
        if not self.shape.is_open:
            names = self.shape.names
            hint = did_you_mean(name.strip(), names) or f"the columns are {listing(names)}"
            raise InputError.at(place, "unknown-column", f"there is no column {brief(name)}", hint)
        if not self.is_sparse:
            return None
        column = Column(name.strip(), exact=False)
        self._columns.append(column)
        self._loose[_loose(name)] = [column]
        return column


def _loose(name: str) -> str:
    return name.strip().lower()


def bad_file(place: Place, message: str, hint: str | None = None) -> InputError:
    return InputError.at(place, "bad-data-file", message, hint)


def given_twice(name: str, place: Place) -> InputError:
    return bad_file(place, f'the column "{name}" is given twice')


def brief(raw: object) -> str:
    text = str(raw)
    cut = text if len(text) <= LONGEST_SHOWN else f"{text[:LONGEST_SHOWN]}..."
    visible = "".join(char if char.isprintable() else repr(char)[1:-1] for char in cut)
    return f'"{visible}"' if isinstance(raw, str) else visible


def bad_cell(
    error: ValueError, raw: object, column: Column, dialect: Dialect, place: Place, row: str = ""
) -> InputError:
    if isinstance(error, UnknownFieldError):
        return InputError.at(place, "unknown-field", f'{row}{error} in "{column.name}"', error.hint)
    kind = column.type.shallow.sql(dialect)
    message = f'{row}{brief(raw)} does not fit the column "{column.name}" ({kind}): {error}'
    means_null = isinstance(raw, str) and _loose(raw) in _NULL_WORDS
    hint = "NULL is an empty cell in CSV, and null without quotes elsewhere" if means_null else None
    return InputError.at(place, "bad-cell", message, hint)


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    """Line endings stay as they are, since a quoted value may hold one."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError:
        with path.open(encoding="utf-8", errors="replace") as file:
            line = next((n for n, text in enumerate(file, 1) if "\ufffd" in text), 1)
        raise not_utf8(Place(path, line)) from None


def not_utf8(place: Place) -> InputError:
    message = "the file is not UTF-8; it may be UTF-16, Latin-1 or a workbook"
    return InputError.at(place, "unreadable-file", message, 'save it as UTF-8 ("CSV UTF-8")')
