"""An in-memory DuckDB that can reach no file, no network and no Python object."""

import json
import re
from functools import cache, cached_property
from typing import Any, NamedTuple, cast

import duckdb
from duckdb.sqltypes import DuckDBPyType

from napkin_core.common.names import Name
from napkin_core.sql.analyzer.duckdb_types import DuckDBTypes
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.duckdb_dialect import DUCKDB
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.sql_type import (
    NULL,
    SqlType,
    array_of,
    distinct_names,
    in_duckdb,
    parse_type,
)

MEMORY_LIMIT = "1GB"
SECONDS_LIMIT = 10
MOST_COLUMN_TEXT = 1_000_000

_SEALED: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "memory_limit": MEMORY_LIMIT,
    "max_execution_time": SECONDS_LIMIT * 1000,
    "max_expression_depth": 10_000,
    "errors_as_json": True,
    "lambda_syntax": "ENABLE_SINGLE_ARROW",
    # With no threads of DuckDB's own, the process can still be forked.
    "threads": 1,
    "async_threads": 0,
}

_OPTIMIZERS = {
    *("expression_rewriter", "filter_pullup", "filter_pushdown", "cte_filter_pusher", "in_clause"),
    *("join_order", "build_side_probe_side", "deliminator", "unnest_rewriter", "unused_columns"),
    *("limit_pushdown", "top_n", "materialized_cte", "cte_inlining"),
}
"""On so few rows the others cost more than they save, and statistics_propagation can drop a LIMIT
above an outer join that matches nothing."""

DUCKDB_ERRORS = (duckdb.Error, UnicodeDecodeError)
"""DuckDB may cut a message in mid-character, and its driver then fails to decode it."""


class BindError(NamedTuple):
    """Why DuckDB would not take some SQL."""

    kind: str
    message: str
    offset: int | None = None
    candidates: tuple[str, ...] = ()

    @classmethod
    def of(cls, error: Exception, sql: str, skipped: int = 0) -> "BindError":
        said = str(error)
        if isinstance(error, UnicodeDecodeError):
            said = error.object.decode(errors="ignore")
        kind, _, text = said.partition(" Error: ")
        try:
            details = json.loads(text[text.index("{") :])
        except ValueError:
            return cls(kind, text or kind)
        offset = None
        if str(details.get("position")).isdecimal():
            before = sql.encode()[: max(int(details["position"]) - skipped, 0)]
            offset = len(before.decode(errors="ignore"))
        candidates = tuple(filter(None, details.get("candidates", "").split(",")))
        return cls(details["exception_type"], details["exception_message"], offset, candidates)


def open_sealed() -> duckdb.DuckDBPyConnection:
    """Opens a DuckDB that cannot reach outside itself, and whose settings are locked."""
    connection = duckdb.connect(":memory:", config=_SEALED)
    known = {name for (name,) in connection.execute("FROM duckdb_optimizers()").fetchall()}
    connection.execute(f"SET GLOBAL disabled_optimizers = '{','.join(known - _OPTIMIZERS)}'")
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET lock_configuration = true")
    return connection


class Sandbox:
    """The DuckDB of dry runs. It holds an empty table for each input, and binds queries on them."""

    def __init__(self, dialect: Dialect, parent: "Sandbox | None" = None) -> None:
        self.dialect = dialect
        self.duckdb_types = DuckDBTypes(self, dialect)
        self._parent = parent
        self._tables: dict[tuple[Name, str], str] = parent._tables if parent else {}
        self._taken: set[str] = parent._taken if parent else set()
        self._column_text = 0
        self._macros: dict[str, BindError | None] = {}
        self._lacking: set[str] = set()
        self._casts: dict[tuple[str, str], bool] = {}

    @cached_property
    def connection(self) -> duckdb.DuckDBPyConnection:
        return self._parent.connection.cursor() if self._parent else open_sealed()

    def session(self) -> "Sandbox":
        """The same tables, with temporary functions that no other script sees."""
        return Sandbox(self.dialect, self)

    def table(self, name: Name, shape: Shape) -> str:
        """An empty table with these columns, under the user's own name where that is free."""
        pairs = zip(distinct_names(shape.names), shape.columns, strict=True)
        columns = ", ".join(f"{quote(n)} {in_duckdb(c.type, self.dialect)}" for n, c in pairs)
        if (name, columns) not in self._tables:
            label = str(name)
            while label.lower() in self._taken:
                label += " "
            self.connection.execute(f"CREATE TABLE {quote(label)} ({columns or '_ INT'})")
            (self._parent or self)._column_text += len(columns)
            self._taken.add(label.lower())
            self._tables[name, columns] = label
        return self._tables[name, columns]

    def make_room(self) -> None:
        """Drops the empty tables when they take too much memory. Call it between queries."""
        if self._column_text > MOST_COLUMN_TEXT:
            self._column_text = 0
            for label in self._tables.values():
                self.connection.execute(f"DROP TABLE {quote(label)}")
            for known in (self._tables, self._taken, self._macros):
                known.clear()

    def define_macro(self, definition: str) -> BindError | None:
        if definition not in self._macros:
            self._macros[definition] = self.try_execute(definition, "CREATE OR REPLACE MACRO ")
        return self._macros[definition]

    def bind(self, sql: str) -> tuple[Column, ...] | BindError:
        """The columns of a query, which is not run."""
        try:
            relation = self.connection.sql(sql)
            pairs = zip(relation.columns, relation.types, strict=True)
            return tuple(Column(name, from_duckdb(kind)) for name, kind in pairs)
        except DUCKDB_ERRORS as error:
            # Only this route tells where the mistake is.
            return self.try_execute(sql, "DESCRIBE ") or BindError.of(error, sql)

    def syntax_error(self, sql: str) -> BindError | None:
        """Parses a statement, and neither binds nor runs it."""
        try:
            self.connection.extract_statements(sql)
        except DUCKDB_ERRORS as error:
            return BindError.of(error, sql)
        return None

    def try_execute(self, sql: str, opening: str = "") -> BindError | None:
        """Gives a statement's error, if any. Its offset is in `sql`, which follows `opening`."""
        if "MACRO" in opening:
            self._lacking.clear()
        try:
            self.connection.execute(opening + sql)
        except DUCKDB_ERRORS as error:
            return BindError.of(error, sql, len(opening))
        return None

    def columns_of(self, sql: str) -> tuple[Column, ...] | None:
        found = self.bind(sql)
        return None if isinstance(found, BindError) else found

    def can_cast(self, text: str, duckdb_type: str) -> bool:
        if (text, duckdb_type) not in self._casts:
            sql = f"SELECT CAST({DUCKDB.literal(text)} AS {duckdb_type})"
            self._casts[text, duckdb_type] = self.try_execute(sql) is None
        return self._casts[text, duckdb_type]

    def lacks_function(self, name: str) -> bool:
        """To fail is slow, since DuckDB looks for a similar name, so that answer is kept."""
        if name not in self._lacking:
            error = self.try_execute(f"SELECT {quote(name)}()", "DESCRIBE ")
            if error and re.search("name .* does not exist", error.message):
                self._lacking.add(name)
        return name in self._lacking


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def from_duckdb(kind: DuckDBPyType) -> SqlType:
    if kind.id in ("list", "array"):
        return array_of(from_duckdb(cast(DuckDBPyType, kind.children[0][1])))
    if kind.id in ("struct", "tuple", "map"):
        fields = [(name, from_duckdb(cast(DuckDBPyType, inner))) for name, inner in kind.children]
        if kind.id != "struct":
            fields = [("", inner) for _, inner in fields]
        return SqlType("MAP" if kind.id == "map" else "STRUCT", fields=tuple(fields))
    return _plain_type(str(kind))


@cache
def _plain_type(text: str) -> SqlType:
    if text == '"NULL"':
        return NULL
    return parse_type(text, DUCKDB) or SqlType(text.partition("(")[0])
