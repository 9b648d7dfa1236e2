"""PostgreSQL, through psycopg."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from napkin_core.columns.model import Column, Shape
from napkin_core.columns.types import NamedEnum, SqlType, parse_type
from napkin_core.dialects.known import POSTGRES
from napkin_core.dialects.model import Family
from napkin_core.errors import UsageError
from napkin_core.names import Name
from napkin_core.project.urls import Url
from napkin_core.warehouses import postgres_attachments as attachments
from napkin_core.warehouses.model import (
    DatabaseError,
    Redefine,
    Relation,
    Rows,
    Session,
    Warehouse,
)
from napkin_core.warehouses.postgres_routines import replace_overloads

_DEFAULTS: dict[str, Any] = {"connect_timeout": 10, "application_name": "napkin"}
_CONFLICT = re.compile(r'deadlock|could not serialize|concurrently (upd|del)|constraint "pg_')

_RELATIONS = f"""
    SELECT n.nspname, c.relname, {attachments.KIND}, obj_description(c.oid, 'pg_class')
    FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND n.nspname !~ '^pg_|^information_schema$'
"""
_ENUMS = "SELECT format_type(oid, NULL) FROM pg_type WHERE typtype = 'e'"
_COLUMNS = """
    SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = {}::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""


def connect(url: Url, title: str, **defaults: Any) -> psycopg.Connection[Any]:
    try:
        written = conninfo_to_dict(re.sub(r"^[\w+]+:", "postgresql:", url.text))
        settings: dict[str, Any] = _DEFAULTS | defaults | written | {"client_encoding": "utf8"}
        if url.credentials:
            settings["passfile"] = str(url.credentials.resolve())
        return psycopg.connect(autocommit=True, prepare_threshold=None, **settings)
    except psycopg.Error as error:
        raise UsageError(f"cannot connect to {title}: {str(error).splitlines()[0]}") from None


class PostgresWarehouse(Warehouse):
    most_sessions = 4

    def __init__(self, url: Url, is_writing: bool, names: Collection[Name]) -> None:
        self._url = url
        with closing(self._connect()) as session:
            info, schema = session.connection.info, session.default_schema
            self.identity = f"postgresql://{info.host}:{info.port}/{info.dbname}"
        # With another default schema, the same names are other tables.
        self.identity += "" if schema == "public" else f"?schema={schema}"

    def _connect(self) -> "PostgresSession":
        return PostgresSession(connect(self._url, "PostgreSQL"))

    def close(self) -> None:
        """Each session has closed its own connection."""


class PostgresSession(Session):
    dialect = POSTGRES

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection
        self._execute("SET TimeZone = 'UTC'; SET DateStyle = ISO")
        if connection.info.server_version >= 140000:
            # A killed run then frees its locks at once, and not when its statement ends.
            self.attempt("SET client_connection_check_interval = 200")

    def current_home(self) -> tuple[str, str]:
        return self.connection.info.dbname, self.value("SELECT current_schema()") or ""

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            found = error.diag
            lines = [found.message_primary or str(error), found.message_detail, found.message_hint]
            offset = int(found.statement_position) - 1 if found.statement_position else None
            self.has_met_conflict |= bool(_CONFLICT.search(str(error)))
            is_about_rows = (error.sqlstate or "")[:2] not in ("42", "0A", "2B", "22")
            raise DatabaseError("\n".join(filter(None, lines)), offset, is_about_rows) from None

    def _execute(self, sql: str) -> int | None:
        with self._errors():
            count = self.connection.execute(sql.encode()).rowcount
        return None if count < 0 else count

    def _interrupt(self) -> None:
        with suppress(psycopg.Error):
            self.connection.cancel()

    def close(self) -> None:
        self.connection.close()

    def attempt(self, sql: str) -> DatabaseError | None:
        if self.connection.info.transaction_status == TransactionStatus.IDLE:
            return super().attempt(sql)
        self.execute("SAVEPOINT napkin")
        error = super().attempt(sql)
        self.execute("ROLLBACK TO napkin; RELEASE napkin" if error else "RELEASE napkin")
        return error

    def fetch(self, sql: str) -> list[Sequence[Any]]:
        with self._errors():
            return list(self.connection.execute(sql.encode()).fetchall())

    def stream(self, sql: str) -> Rows:
        names = self.query_columns(sql).names

        def values() -> Iterator[Sequence[Any]]:
            with self._errors():
                yield from self.connection.cursor().stream(sql.encode())

        return Rows(names, values())

    def insert(self, name: Name, columns: Sequence[Column], rows: Iterable[Sequence[Any]]) -> None:
        names = ", ".join(POSTGRES.quote(column.name) for column in columns)
        sql = f"COPY {POSTGRES.sql(name)} ({names}) FROM STDIN"
        with self._errors(), self.connection.cursor().copy(sql.encode()) as copy:
            for row in self._until_stopped(rows):
                copy.write_row(row)

    def try_lock(self, name: Name) -> bool:
        digest = hashlib.sha256(repr(("napkin", self.key(name))).encode()).digest()
        number = int.from_bytes(digest[:8], signed=True)
        # A short wait lets the server notice that the lock's holder has been killed.
        waiting = f"SET LOCAL lock_timeout = '1s'; SELECT pg_advisory_lock({number})"
        try:
            self.execute(waiting)
        except DatabaseError:
            if self.connection.closed or self.is_stopped:
                raise
            return False
        return True

    def relations(self) -> list[Relation]:
        return self._relations("ORDER BY 1, 2")

    def relation(self, name: Name) -> Relation | None:
        schema, table = map(POSTGRES.literal, self.key(name)[-2:])
        found = self._relations(f"AND n.nspname = {schema} AND c.relname = {table}")
        return found[0] if found else None

    def _relations(self, ending: str) -> list[Relation]:
        return [attachments.relation_of(*row) for row in self.fetch(f"{_RELATIONS} {ending}")]

    def _column_texts(self, name: Name) -> list[Sequence[Any]]:
        return self.fetch(_COLUMNS.format(POSTGRES.literal(POSTGRES.sql(name))))

    def columns(self, name: Name) -> Shape:
        found = [Column(column, _type(text)) for column, text in self._column_texts(name)]
        if any(column.type.family is Family.OTHER for column in found):
            enums = {text.upper() for (text,) in self.fetch(_ENUMS)}
            found = [
                c._replace(type=NamedEnum(*c.type)) if c.type.kind in enums else c for c in found
            ]
        return Shape(tuple(found))

    def type_text(self, name: Name, column: Column) -> str:
        return str(next(text for found, text in self._column_texts(name) if found == column.name))

    def query_columns(self, sql: str) -> Shape:
        opening = "SELECT * FROM (\n"
        try:
            with self._errors():
                cursor = self.connection.execute(f"{opening}{sql}\n) AS query LIMIT 0".encode())
        except DatabaseError as error:
            error.offset = error.offset and error.offset - len(opening)
            raise
        return Shape(tuple(Column(c.name, _type(c.type_display)) for c in cursor.description or ()))

    def create_namespace(self, name: Name) -> None:
        """IF NOT EXISTS needs the right to create, and does not stand two runs at once."""
        schema = POSTGRES.literal(self.key(name)[-2])
        exists = f"SELECT 1 FROM pg_namespace WHERE nspname = {schema}"
        try:
            if not self.fetch(exists):
                super().create_namespace(name)
        except DatabaseError:
            if not self.fetch(exists):
                raise

    def publish_routine(self, name: Name, definitions: Sequence[Callable[[], None]]) -> None:
        replace_overloads(self, name, definitions)

    def refill(self, old: Relation, stage: Name, redefine: Redefine, is_final: bool) -> bool:
        was, now = self._column_texts(old.name), self._column_texts(stage)
        if old.kind != "TABLE" or now[: len(was)] != was or not attachments.has_any(self, old):
            return False
        table, names = POSTGRES.sql(old.name), ", ".join(POSTGRES.quote(name) for name, _ in now)
        for name, text in now[len(was) :]:
            self.execute(f"ALTER TABLE {table} ADD COLUMN {POSTGRES.quote(name)} {text}")
        if self.attempt(f"TRUNCATE {table}"):
            self.execute(f"DELETE FROM {table}")
        self.execute(f"INSERT INTO {table} ({names}) SELECT {names} FROM {POSTGRES.sql(stage)}")
        self.execute(f"DROP TABLE {POSTGRES.sql(stage)}")
        return True

    @contextmanager
    def replacing(self, old: Relation, redefine: Redefine) -> Iterator[None]:
        with attachments.views_set_aside(self, old, redefine):
            statements = attachments.statements_for(self, old)
            yield
            attachments.restore(self, old, statements)

    def retype(self, old: Relation, types: Mapping[str, str], redefine: Redefine) -> None:
        with attachments.views_set_aside(self, old, redefine):
            super().retype(old, types, redefine)

    def drop_repeated_indexes(self, name: Name) -> None:
        attachments.drop_repeated_indexes(self, name)

    def indexes(self, name: Name) -> dict[str, str]:
        return attachments.indexes(self, name)

    def cascades_from(self, name: Name) -> list[str]:
        return attachments.cascades_from(self, name)


def _type(text: str) -> SqlType:
    return parse_type(text, POSTGRES) or SqlType(text.upper())
