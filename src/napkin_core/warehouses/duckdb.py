"""The adapter for DuckDB."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb

from napkin_core.common.files import shown
from napkin_core.common.names import Name, Part
from napkin_core.diagnostics import DatabaseError, UsageError
from napkin_core.project.backends import Url
from napkin_core.project.data_files.values import as_duckdb_sql, text_literal
from napkin_core.sandbox.connection import DUCKDB_ERRORS, BindError, from_duckdb
from napkin_core.sql.duckdb_dialect import DUCKDB
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.sql_type import INTEGERS, distinct_names
from napkin_core.warehouses import model
from napkin_core.warehouses.create_table import CreateTable, indexed_columns, read_create_table
from napkin_core.warehouses.file_engines import FileSession, Views, index_attachment
from napkin_core.warehouses.model import Attachment, Need, Redefine, Relation, Rows, StoredTable

ALIAS = "napkin_warehouse"
ROWS_AT_ONCE = 1000

_READ_FROM_TEXT = frozenset(
    [*INTEGERS, "DECIMAL", "DOUBLE", "BOOLEAN", "TEXT", "DATE", "TIMESTAMP", "TIMESTAMPTZ"]
)
_SETTINGS: dict[str, Any] = {
    "errors_as_json": True,
    "default_transaction_invalidation_policy": "SYNTACTIC_ERRORS_DO_NOT_INVALIDATE",
    "lambda_syntax": "ENABLE_SINGLE_ARROW",
    "python_enable_replacements": False,
}
_RELATIONS = """
    SELECT database_name, schema_name, table_name, 'TABLE', comment, '' FROM duckdb_tables()
    WHERE NOT internal AND NOT temporary AND {tables}
    UNION ALL
    SELECT database_name, schema_name, view_name, 'VIEW', comment, sql FROM duckdb_views()
    WHERE NOT internal AND NOT temporary AND {views}
    ORDER BY 1, 2, 3
"""
_KEYS = "constraint_type, constraint_column_names, referenced_table, referenced_column_names"
_WITH_ATTACHMENTS = """
    SELECT 'clause', lower(table_name) FROM duckdb_tables()
    WHERE regexp_matches(sql, ' (NOT|PRIMARY|UNIQUE|CHECK|FOREIGN|DEFAULT|GENERATED|USING|COLLATE)')
    UNION SELECT 'index', lower(table_name) FROM duckdb_indexes()
    UNION SELECT 'trigger', lower(table_name) FROM duckdb_triggers()
    UNION SELECT 'comment', lower(table_name) FROM duckdb_columns()
    WHERE comment IS NOT NULL AND NOT internal
"""
_ATTACHES = re.compile(
    r"(?i)\b(?:(?P<comment>comment\s+on\s+column)"
    r"|(?P<index>create\s+(?:unique\s+)?index)"
    r"|(?P<trigger>create\s+(?:or\s+replace\s+)?trigger)"
    r"|(?P<clause>alter\s+table|table\s+(?:if\s+not\s+exists\s+)?[^\s(]+\s*\())"
)


class _AttachmentCache:
    """Which tables may have which kinds of attachment, since the catalog is slow to list."""

    def __init__(self) -> None:
        self.at_start: set[tuple[str, str]] | None = None
        """Each kind with a table's name, in lower case."""
        self._statements: list[tuple[str | None, str]] = []

    def note(self, sql: str) -> None:
        """Records a statement of this run that may attach something to the tables it names."""
        self._statements += [(found.lastgroup, sql.lower()) for found in _ATTACHES.finditer(sql)]

    def may_have(self, kind: str, name: Name) -> bool:
        last = name.last.text.lower()
        if (kind, last) in (self.at_start or ()):
            return True
        return any(each == kind and last in sql for each, sql in self._statements)


class DuckDBWarehouse(model.Warehouse):
    """A DuckDB file, attached to one connection whose cursors are the sessions."""

    most_sessions = 4
    is_exclusive = True

    def __init__(self, url: Url, is_writing: bool, names: Collection[Name]) -> None:
        is_in_memory = url.text.partition(":")[2].strip("/") in ("", ":memory:")
        self.identity = "duckdb::memory:" if is_in_memory else f"duckdb:{url.path.resolve()}"
        # A file named like one of its schemas would make every two-part name ambiguous.
        stem = url.path.name.partition(".")[0]
        taken = {name.key[0].lower() for name in names if len(name.parts) == 2}
        is_free = stem and stem.lower() not in {*taken, "main", "temp", "system", "memory"}
        self.catalog = stem if is_free and not is_in_memory else ALIAS
        is_absent = is_in_memory or not (is_writing or url.path.exists())
        self.views = Views()
        self.attachment_cache = _AttachmentCache()
        self.connection = duckdb.connect(":memory:", config=_SETTINGS)
        self._attach(None if is_absent else url.path, is_writing)

    def _attach(self, path: Path | None, is_writing: bool) -> None:
        mode = "" if is_writing or path is None else ", READ_ONLY"
        source = f"{DUCKDB.literal(str(path or ':memory:'))} AS {DUCKDB.quote(self.catalog)}"
        try:
            if path and is_writing:
                path.parent.mkdir(parents=True, exist_ok=True)
            self.connection.execute(f"ATTACH {source} (TYPE duckdb{mode})")
            self.connection.execute("SET GLOBAL TimeZone = 'UTC'")
        except (duckdb.Error, OSError) as error:
            self.connection.close()
            raise UsageError(f"cannot open {shown(path or Path())}: {_reason(error)}") from None

    def _connect(self) -> "DuckDBSession":
        return DuckDBSession(self)

    def close(self) -> None:
        self.connection.close()


class DuckDBSession(FileSession):
    """One cursor on a DuckDB database."""

    dialect = DUCKDB

    def __init__(self, warehouse: DuckDBWarehouse) -> None:
        super().__init__(warehouse.views)
        self._warehouse = warehouse
        self.connection = warehouse.connection.cursor()
        self._execute(f"USE {DUCKDB.quote(warehouse.catalog)}")

    @contextmanager
    def _errors(self, sql: str) -> Iterator[None]:
        try:
            yield
        except DUCKDB_ERRORS as error:
            refusal = BindError.of(error, sql)
            self.has_met_conflict |= "conflict" in refusal.message.lower()
            is_about_rows = refusal.kind not in ("Binder", "Catalog", "Parser", "Not implemented")
            found = DatabaseError(refusal.message, refusal.offset, is_about_rows)
            found.is_violation = refusal.kind == "Constraint"
            raise found from None

    def attempt_on_rows(self, sql: str) -> DatabaseError | None:
        """A violation ends DuckDB's transaction, so it is raised."""
        return self.attempt(sql)

    def _execute(self, sql: str) -> int | None:
        if not sql.startswith("INSERT INTO"):
            self._warehouse.attachment_cache.note(sql)
        with self._errors(sql):
            result = self.connection.execute(sql)
            is_count = [column[0] for column in result.description or ()] == ["Count"]
            row = result.fetchone() if is_count else None
        return row[0] if row else None

    def _interrupt(self) -> None:
        with suppress(duckdb.Error):
            self.connection.interrupt()

    def close(self) -> None:
        self.connection.close()

    def stream(self, sql: str) -> Rows:
        with self._errors(sql):
            result = self.connection.execute(sql)

        def values() -> Iterator[Sequence[Any]]:
            with self._errors(sql):
                while chunk := result.fetchmany(ROWS_AT_ONCE):
                    yield from chunk

        return Rows([column[0] for column in result.description or ()], values())

    def insert(self, name: Name, columns: Sequence[Column], rows: Iterable[Sequence[Any]]) -> None:
        """Sends the rows as exact text, which DuckDB takes far faster than parameters."""
        names = ", ".join(DUCKDB.quote(column.name) for column in columns)
        is_plain = all(column.type.kind in _READ_FROM_TEXT for column in columns)
        as_query = _from_json if is_plain else _from_literals
        remaining = iter(rows)
        while chunk := list(islice(remaining, ROWS_AT_ONCE)):
            self.execute(f"INSERT INTO {DUCKDB.sql(name)} ({names}) {as_query(chunk, columns)}")

    def current_home(self) -> tuple[str, str]:
        ((database, schema),) = self.fetch("SELECT current_database(), current_schema()")
        return database, schema

    def _name(self, catalog: str, *parts: str) -> Name:
        texts = parts if catalog == self.home[0] else (catalog, *parts)
        return Name(tuple(map(Part.of, texts)), DUCKDB.tables)

    def _described(self, tables: str = "true", views: str = "true") -> list[tuple[Relation, str]]:
        rows = self.fetch(_RELATIONS.format(tables=tables, views=views))
        return [(Relation(self._name(*row[:3]), row[3], row[4] or ""), row[5]) for row in rows]

    def relations(self) -> list[Relation]:
        return [relation for relation, _ in self._described()]

    def relation(self, name: Name) -> Relation | None:
        last = f"lower({DUCKDB.literal(name.last.text)})"
        alike = self._described(f"lower(table_name) = {last}", f"lower(view_name) = {last}")
        return next((r for r, _ in alike if self.key(r.name) == self.key(name)), None)

    def type_text(self, name: Name, column: Column) -> str:
        """DuckDB's own spelling, which also has the members of an ENUM."""
        query = f"SELECT {DUCKDB.quote(column.name)} FROM {DUCKDB.sql(name)}"
        return str(self.fetch(f"DESCRIBE {query}")[0][1])

    def columns(self, name: Name) -> Shape:
        return self.query_columns(f"SELECT * FROM {DUCKDB.sql(name)}")

    def query_columns(self, sql: str) -> Shape:
        try:
            relation = self.connection.sql(sql)
        except duckdb.Error:
            self._execute(sql)
            raise
        names = distinct_names(relation.columns)
        return Shape(tuple(map(Column, names, map(from_duckdb, relation.types))))

    def stored_table(self, name: Name) -> StoredTable:
        stored = super().stored_table(name)
        columns = "column_name, is_nullable, comment"
        stored.annotate(self._catalog_rows("duckdb_columns", columns, name))
        for kind, own, table, theirs in self._catalog_rows("duckdb_constraints", _KEYS, name):
            if kind == "PRIMARY KEY":
                stored.key = tuple(own)
            elif kind == "FOREIGN KEY" and len(own) == 1:
                stored.foreign_keys[own[0]] = name.with_last(table), theirs[0]
        return stored

    def _views(self) -> list[tuple[Relation, str]]:
        return self._described(tables="false")

    def _catalog_rows(self, function: str, columns: str, name: Name) -> list[Sequence[Any]]:
        """What one of the catalog's functions lists for a table."""
        select = f"SELECT database_name, schema_name, table_name, {columns} FROM {function}()"
        wanted = DUCKDB.literal(name.last.text)
        rows = self.fetch(f"{select} WHERE lower(table_name) = lower({wanted})")
        return [row[3:] for row in rows if self.key(self._name(*row[:3])) == self.key(name)]

    def indexes(self, name: Name) -> dict[str, str]:
        found = (index for (index,) in self._catalog_rows("duckdb_indexes", "index_name", name))
        return {index.lower(): DUCKDB.sql(name.with_last(index)) for index in found}

    def _may_have(self, kind: str, name: Name) -> bool:
        cache = self._warehouse.attachment_cache
        if cache.at_start is None:
            cache.at_start = {(found, table) for found, table in self.fetch(_WITH_ATTACHMENTS)}
        return cache.may_have(kind, name)

    def _is_plain(self, name: Name) -> bool:
        return not any(self._may_have(kind, name) for kind in _ATTACHES.groupindex)

    def _create_table(self, name: Name) -> CreateTable | None:
        rows = self._catalog_rows("duckdb_tables", "sql", name)
        return read_create_table(rows[0][0], DUCKDB) if rows else None

    def _separate_attachments(self, name: Name, columns: Sequence[str]) -> list[Attachment]:
        table, found = DUCKDB.sql(name), []
        indexes = self._catalog_rows("duckdb_indexes", "index_name, sql, is_unique, comment", name)
        for index, sql, is_unique, comment in indexes:
            subject = f"INDEX {DUCKDB.sql(name.with_last(index))}"
            used = indexed_columns(sql, columns, DUCKDB)
            found.append(index_attachment(index, sql, f"DROP {subject}", is_unique, used))
            if comment:
                found.append(_comment(subject, f"the index {index}", comment, used))
        if self._may_have("trigger", name):
            for trigger, sql in self._catalog_rows("duckdb_triggers", "trigger_name, sql", name):
                removal = f"DROP TRIGGER {DUCKDB.quote(trigger)} ON {table}"
                found.append(Attachment("trigger", trigger, sql, removal))
        if self._may_have("comment", name):
            comments = self._catalog_rows("duckdb_columns", "column_name, comment", name)
            for column, comment in (row for row in comments if row[1]):
                subject = f"COLUMN {table}.{DUCKDB.quote(column)}"
                found.append(_comment(subject, column.lower(), comment, (column,)))
        return found

    def _restore_early(self, name: Name, wanted: list[Attachment]) -> list[Attachment]:
        """Restores nothing yet: hooks cannot alter an indexed table, and no attempt may fail."""
        return wanted

    def retype(self, old: Relation, types: Mapping[str, str], redefine: Redefine) -> None:
        """DuckDB changes no type under an index or most constraints, so such a table is copied."""
        if self._is_plain(old.name):
            super().retype(old, types, redefine)
            return
        table = DUCKDB.sql(old.name)
        casts = ", ".join(f"CAST({name} AS {text}) AS {name}" for name, text in types.items())
        with self.replacing(old, redefine):
            query = f"SELECT * REPLACE ({casts}) FROM {table}"
            self.execute(f"CREATE OR REPLACE TABLE {table} AS {query}")


def _comment(subject: str, name: str, comment: str, columns: tuple[str, ...]) -> Attachment:
    statement = f"COMMENT ON {subject} IS {DUCKDB.literal(comment)}"
    return Attachment("comment on", name, statement, need=Need.COLUMN, columns=columns)


def _from_json(rows: list[Sequence[Any]], columns: Sequence[Column]) -> str:
    """One literal for all the rows, since binding a cell costs more than reading it."""
    texts = [[None if value is None else _as_text(value) for value in row] for row in rows]
    parsed = f"""from_json({text_literal(json.dumps(texts))}, '[["VARCHAR"]]')"""
    cells = ", ".join(f"cells[{n}]" for n, _ in enumerate(columns, 1))
    return f"SELECT {cells} FROM unnest({parsed}) AS chunk (cells)"


def _as_text(value: object) -> str:
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def _from_literals(rows: list[Sequence[Any]], columns: Sequence[Column]) -> str:
    def cells(row: Sequence[Any]) -> Iterator[str]:
        return (as_duckdb_sql(v, c.type, DUCKDB) for v, c in zip(row, columns, strict=True))

    return "VALUES " + ", ".join(f"({', '.join(cells(row))})" for row in rows)


def _reason(error: duckdb.Error | OSError) -> str:
    text = BindError.of(error, "").message if isinstance(error, duckdb.Error) else str(error)
    if not re.search("set lock|Conflicting lock|already attached|already open", text):
        return text.splitlines()[0]
    holder = re.search(r" \(PID \d+\)", text)
    return f"it is locked by another process{holder[0] if holder else ''}"
