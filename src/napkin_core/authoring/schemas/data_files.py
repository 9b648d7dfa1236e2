"""Infers columns from a data file. Every row is read, and a type must hold every value exactly."""

import re
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice
from pathlib import Path

import duckdb

from napkin_core.diagnostics import InputError, Place, listing
from napkin_core.project.data_files import csv
from napkin_core.project.data_files.parquet import path_literal, stored_columns
from napkin_core.project.data_files.reader import read_rows, reader_of
from napkin_core.project.data_files.tables import Names
from napkin_core.project.data_files.values import typed_value
from napkin_core.sandbox.connection import from_duckdb
from napkin_core.sql.duckdb_dialect import DUCKDB
from napkin_core.sql.types.columns import UNKNOWN_SHAPE, Column, Shape
from napkin_core.sql.types.sql_type import BIGINT, BOOLEAN, DOUBLE, TEXT, UNKNOWN, SqlType, array_of
from napkin_core.warehouses.model import StoredTable

_WHOLE = re.compile(r"0|-?[1-9]\d*", re.A)
_FRACTION = re.compile(r"-?(0|[1-9]\d*)?([.,])\d+", re.A)
_SCIENTIFIC = re.compile(r"-?\d(\.\d+[eE][-+]?|[eE][-+])\d+", re.A)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d[\d:.]* ?(Z|UTC|[-+][\d:]+)?)?", re.A)
_TIME = re.compile(r"\d\d:\d\d:\d\d(\.\d+)?", re.A)
_NUMBERS = {"BIGINT", "DECIMAL", "DOUBLE"}
_MOST_DIGITS = 38


@dataclass
class _Seen:
    """A summary of the values of one column or field, from which its type follows."""

    kinds: set[str] = field(default_factory=set)
    digits: int = 0
    scale: int = 0
    has_comma: bool = False
    inner: dict[str | None, "_Seen"] = field(default_factory=dict)
    """The summaries of its fields. That of a list's items is under None."""

    def add(self, value: object, is_csv: bool) -> None:
        if isinstance(value, dict | list):
            self.kinds.add("STRUCT" if isinstance(value, dict) else "ARRAY")
            items = value.items() if isinstance(value, dict) else [(None, v) for v in value]
            for name, item in items:
                self.inner.setdefault(name, _Seen()).add(item, is_csv)
        elif isinstance(value, bool):
            self.kinds.add("BOOLEAN")
        elif isinstance(value, str) and "TEXT" not in self.kinds:
            text = value.strip()
            self.kinds.add((is_csv and self._number(text)) or _kind_of(text, is_csv))
        elif isinstance(value, int | float | Decimal):
            self.kinds.add(self._number(str(value)) or "DOUBLE")

    def _number(self, text: str) -> str | None:
        """A leading zero or plus sign marks a code, which a number would lose."""
        if _SCIENTIFIC.fullmatch(text):
            return "DOUBLE"
        if not (_WHOLE.fullmatch(text) or _FRACTION.fullmatch(text)):
            return None
        self.has_comma |= "," in text
        whole, _, fraction = text.replace(",", ".").lstrip("-").partition(".")
        self.digits, self.scale = max(self.digits, len(whole)), max(self.scale, len(fraction))
        return "DECIMAL" if fraction or len(whole) > 19 or int(whole) >= 2**63 else "BIGINT"

    def type(self) -> SqlType:
        kinds = self.kinds
        if kinds == {"ARRAY"}:
            return array_of(self.inner[None].type() if self.inner else TEXT)
        names = {str(name).lower() for name in self.inner if name}
        if kinds == {"STRUCT"} and len(names) == len(self.inner):
            fields = tuple((str(name), seen.type()) for name, seen in self.inner.items())
            return SqlType("STRUCT", fields=fields) if fields else SqlType("JSON")
        if kinds & {"ARRAY", "STRUCT"}:
            return SqlType("JSON")
        if kinds and kinds <= _NUMBERS:
            return self._numeric()
        if kinds and kinds <= {"DATE", "TIMESTAMP", "TIMESTAMPTZ"}:
            return SqlType(max(kinds, key=len))
        if kinds == {"TIME"}:
            return SqlType("TIME")
        return BOOLEAN if kinds == {"BOOLEAN"} else TEXT

    def _numeric(self) -> SqlType:
        if self.kinds == {"BIGINT"}:
            return BIGINT
        if "DOUBLE" in self.kinds or (self.scale > 9 and self.digits + self.scale <= 20):
            return DOUBLE
        digits = self.digits + self.scale
        size = (18 if digits <= 18 else _MOST_DIGITS, self.scale)
        return SqlType("DECIMAL", size) if digits <= _MOST_DIGITS else TEXT


def _kind_of(text: str, is_csv: bool) -> str:
    if is_csv and text.lower() in ("true", "false"):
        return "BOOLEAN"
    moment = _MOMENT.fullmatch(text)
    kind = "TIME" if _TIME.fullmatch(text) else "TEXT"
    if moment:
        kind = "TIMESTAMPTZ" if moment[2] else "TIMESTAMP" if moment[1] else "DATE"
    try:
        typed_value(text, SqlType(kind), DUCKDB)
    except ValueError:
        return "TEXT"
    return kind


def inferred(path: Path, key: tuple[str, ...], declared: Shape, wanted_at: Place) -> StoredTable:
    """Rows prove no promise, so only Parquet's own marks and a given key make a column required.

    A declared type stays if it holds every value.
    """
    reader_of(path, wanted_at)
    is_parquet = path.suffix.lower() == ".parquet"
    stored = _parquet(path) if is_parquet else StoredTable(_from_rows(path, declared, wanted_at))
    if not stored.columns:
        raise InputError.at(Place(path), "bad-data-file", "the file names no column")
    if key:
        stored.key = _checked_key(path, Shape(tuple(stored.columns)), key, wanted_at)
    return stored


def _parquet(path: Path) -> StoredTable:
    found = stored_columns(path, Names(UNKNOWN_SHAPE, DUCKDB, is_sparse=True))
    query = f"SELECT name, repetition_type, num_children FROM parquet_schema({path_literal(path)})"
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        rows = connection.execute(query).fetchall()
    required, below = set(), 0
    for name, repetition, children in rows[1:]:
        required |= {name} if not below and repetition == "REQUIRED" else set()
        below = max(below - 1, 0) + (children or 0)
    columns = [each.column._replace(type=from_duckdb(each.type)) for each in found]
    return StoredTable(columns, required=required)


def _from_rows(path: Path, declared: Shape, wanted_at: Place) -> list[Column]:
    is_csv = path.suffix.lower() in (".csv", ".tsv")
    shape = _csv_header(path) if is_csv else UNKNOWN_SHAPE
    table = read_rows(path, shape, DUCKDB, wanted_at, is_sparse=True)
    seen = [_Seen() for _ in table.columns]
    for row in table.rows:
        for each, value in zip(seen, row, strict=True):
            each.add(value, is_csv)
    columns = [c._replace(type=each.type()) for c, each in zip(table.columns, seen, strict=True)]
    # Only the reader knows whether a comma in a number is its decimal mark.
    ambiguous = [c for c, each in zip(columns, seen, strict=True) if each.has_comma]
    as_text = {c.name for c in ambiguous if not _holds(path, columns, [c], wanted_at)}
    pairs = [(column, declared.find(column, DUCKDB.columns)) for column in columns]
    stated = [c._replace(type=old.type) for c, old in pairs if old and old.type.is_known]
    if stated and not _holds(path, columns, stated, wanted_at):
        stated = [column for column in stated if _holds(path, columns, [column], wanted_at)]
    types = dict.fromkeys(as_text, TEXT) | {column.name: column.type for column in stated}
    return [column._replace(type=types.get(column.name, column.type)) for column in columns]


def _holds(path: Path, columns: list[Column], tried: list[Column], wanted_at: Place) -> bool:
    types = {column.name: column.type for column in tried}
    shape = Shape(tuple(c._replace(type=types.get(c.name, UNKNOWN)) for c in columns))
    try:
        deque(read_rows(path, shape, DUCKDB, wanted_at, is_sparse=True).rows, maxlen=0)
    except InputError:
        return False
    return True


def _csv_header(path: Path) -> Shape:
    """The first row of several cells, which passes over a title, by the most even separator."""
    best: tuple[tuple[bool, int, int], list[str]] = ((False, 0, 0), [])
    for separator in csv.separators_of(path):
        rows: list[csv.Record] = []
        with suppress(InputError):
            filled = (row for row in csv.records(path, separator) if not row.is_blank)
            rows.extend(islice(filled, csv.MOST_ABOVE_HEADER))
        if not rows:
            continue
        widths = Counter(len(row.cells) for row in rows)
        width = max(widths, key=lambda width: (widths[width], width))
        names = [[cell.strip() for cell in row.cells if cell and cell.strip()] for row in rows]
        names = [cells for cells in names if cells[:1] != ["sep="]] or names
        least = min(2, max(map(len, names)))
        header = next((n for n in names if len(n) >= least), names[0])
        fitness = (len(header) > 1, widths[width] if width >= len(header) else 0, len(header))
        best = max(best, (fitness, header), key=lambda each: each[0])
    shape = Shape(tuple(Column(name, exact=False) for name in dict.fromkeys(best[1])))
    return Shape(tuple(csv.layout_of(path, Names(shape, DUCKDB, is_sparse=True)).columns))


def _checked_key(path: Path, shape: Shape, key: tuple[str, ...], at: Place) -> tuple[str, ...]:
    columns = [shape.find(name, DUCKDB.columns) for name in key]
    for name, column in zip(key, columns, strict=True):
        if column is None:
            hint = f"it has {listing(shape.names)}"
            raise InputError.at(at, "unknown-column", f'the file has no column "{name}"', hint)
    positions = [shape.columns.index(column) for column in columns]
    values: set[str] = set()
    for number, row in enumerate(read_rows(path, shape, DUCKDB, at, is_sparse=True).rows, 1):
        cells = [row[position] for position in positions]
        values.add(repr(cells))
        if None in cells or len(values) < number:
            message = f"{listing(key)} is no key: it is NULL or repeated in row {number}"
            raise InputError.at(Place(path), "broken-key", message)
    return tuple(shape.names[position] for position in positions)
