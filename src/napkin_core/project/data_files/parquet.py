"""Parquet, decoded by DuckDB and then typed like any other file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
from duckdb.sqltypes import DuckDBPyType

from napkin_core.diagnostics import Place
from napkin_core.project.data_files.tables import DataTable, Names, Row, bad_cell, bad_file
from napkin_core.project.data_files.values import text_literal, typed_value
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.duckdb_dialect import DUCKDB
from napkin_core.sql.types.columns import Column

BATCH = 2048
_SETTINGS: dict[str, Any] = {"threads": 1, "autoinstall_known_extensions": False}


class ParquetColumn(NamedTuple):
    """A column as it is declared, and its name and type in the file."""

    column: Column
    name: str
    type: DuckDBPyType


def path_literal(path: Path) -> str:
    """DuckDB takes every path for a pattern."""
    return text_literal(re.sub(r"[*?[]", r"[\g<0>]", path.absolute().as_posix()))


def scan(path: Path) -> str:
    return f"read_parquet({path_literal(path)}, hive_partitioning = false)"


def read_parquet(path: Path, names: Names) -> DataTable:
    stored = stored_columns(path, names)
    return DataTable([each.column for each in stored], _rows(path, stored, names.dialect))


def stored_columns(path: Path, names: Names) -> list[ParquetColumn]:
    with _connection(path) as connection:
        relation = connection.sql(f"FROM {scan(path)}")
        found, types = relation.columns, relation.types
    place = Place(path)
    positions = names.positions([(name, place) for name in found], place)
    placed = ((column, positions[column.name]) for column in names.named(place))
    return [ParquetColumn(column, found[n], types[n]) for column, n in placed]


@contextmanager
def _connection(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    try:
        with duckdb.connect(config=_SETTINGS) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_external_file_cache = false")
            yield connection
    except duckdb.Error as error:
        reason = str(error).partition("\n")[0].partition("Error: ")[2]
        raise bad_file(Place(path), f"the file cannot be read as Parquet: {reason}") from None


def _rows(path: Path, stored: list[ParquetColumn], dialect: Dialect) -> Iterator[Row]:
    fetched = [f"CAST({DUCKDB.quote(s.name)} AS {_fetched_as(s.type, s.column)})" for s in stored]
    with _connection(path) as connection:
        connection.execute(f"SELECT {', '.join(fetched) or 'NULL'} FROM {scan(path)}")
        rows = (row for batch in iter(lambda: connection.fetchmany(BATCH), []) for row in batch)
        for number, row in enumerate(rows, 1):
            values = []
            for raw, (column, _, _) in zip(row, stored, strict=False):
                try:
                    values.append(typed_value(raw, column.type, dialect))
                except ValueError as error:
                    where = f"in row {number}, "
                    raise bad_cell(error, raw, column, dialect, Place(path), where) from None
            yield tuple(values)


def _fetched_as(stored: DuckDBPyType, column: Column) -> str:
    """Moments come as text, since DuckDB's Python values cut nanoseconds, months and infinity."""
    if stored.id in ("list", "struct", "map"):
        children: list[tuple[str, Any]] = stored.children
        inner = [(name, _fetched_as(child, column)) for name, child in children]
        if stored.id == "list":
            return f"{inner[0][1]}[]"
        named = [f"{DUCKDB.quote(n)} {t}" if stored.id == "struct" else t for n, t in inner]
        return f"{stored.id}({', '.join(named)})"
    is_moment = stored.id.startswith(("date", "time", "interval"))
    is_natural = not column.type.is_known and stored.id in ("date", "time", "timestamp")
    return "VARCHAR" if is_moment and not is_natural else str(stored)
