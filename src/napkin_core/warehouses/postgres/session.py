"""Runs statements on PostgreSQL, where a table is built and tested in one transaction."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from functools import partial
from typing import IO, Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from napkin_core.common.names import Name, Part
from napkin_core.diagnostics import DatabaseError, InputError, UsageError
from napkin_core.project.backends import Url
from napkin_core.sql.dialect import Dialect, Family
from napkin_core.sql.dialects.postgres import POSTGRES
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.sql_type import NamedEnum, SqlType, array_of, parse_type
from napkin_core.warehouses import model
from napkin_core.warehouses.attachments import keep
from napkin_core.warehouses.model import Attachment, Redefine, Relation, Rows, Session, StoredTable
from napkin_core.warehouses.postgres import catalog, refills
from napkin_core.warehouses.postgres.catalog import about
from napkin_core.warehouses.postgres.views import lock, restrict_like, views_set_aside

_DEFAULTS: dict[str, Any] = {"connect_timeout": 10, "application_name": "napkin"}
_STALE_FRACTION = 0.1
"""Of a table's rows, as for autovacuum."""
_CONFLICT = re.compile(r'deadlock|could not serialize|concurrently (upd|del)|constraint "pg_')


def connect(url: Url, title: str, **defaults: Any) -> psycopg.Connection[Any]:
    try:
        written = conninfo_to_dict(re.sub(r"^[\w+]+:", "postgresql:", url.text))
        settings: dict[str, Any] = _DEFAULTS | defaults | written | {"client_encoding": "utf8"}
        if url.credentials:
            settings["passfile"] = str(url.credentials.resolve())
        return psycopg.connect(autocommit=True, prepare_threshold=None, **settings)
    except psycopg.Error as error:
        raise UsageError(f"cannot connect to {title}: {str(error).splitlines()[0]}") from None


def identity_of(session: Session, scheme: str) -> str:
    """Names a database for the history. In another default schema, names mean other tables."""
    info, schema = session.connection.info, session.default_schema
    database = f"{scheme}://{info.host}:{info.port}/{info.dbname}"
    return database if schema == "public" else f"{database}?schema={schema}"


class PostgresWarehouse(model.Warehouse):
    """A PostgreSQL database, to which each session opens a connection of its own."""

    most_sessions = 4

    def __init__(self, url: Url, is_writing: bool, names: Collection[Name]) -> None:
        self._url = url
        with closing(self._connect()) as session:
            self.identity = identity_of(session, "postgresql")

    def _connect(self) -> "PostgresSession":
        return PostgresSession(connect(self._url, "PostgreSQL"))

    def close(self) -> None:
        """Each session has closed its own connection."""


class PostgresSession(Session):
    """One connection to PostgreSQL. Redshift's adapter also uses it for the wire protocol."""

    dialect: Dialect = POSTGRES

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection
        self._unforced: list[Name] = []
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
            refusal = DatabaseError("\n".join(filter(None, lines)), offset, is_about_rows)
            # The second is a table in the wrong state, as one with no replica identity is.
            refusal.is_violation = (error.sqlstate or "").startswith(("23", "55000"))
            raise refusal from None

    def _execute(self, sql: str) -> int | None:
        with self._errors():
            count = self.connection.execute(sql.encode()).rowcount
        return None if count < 0 else count

    def _interrupt(self) -> None:
        with suppress(psycopg.Error):
            self.connection.cancel()

    def close(self) -> None:
        self.connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._unforced.clear()
        with super().transaction():
            yield

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """If the database refuses a statement, the block is undone and the transaction goes on."""
        self.execute("SAVEPOINT napkin")
        earlier = len(self.before_commit)
        try:
            yield
        except DatabaseError:
            del self.before_commit[earlier:]
            if not self.connection.closed:
                self.execute("ROLLBACK TO napkin; RELEASE napkin")
            raise
        self.execute("RELEASE napkin")

    def _isolated(self) -> AbstractContextManager[None]:
        is_idle = self.connection.info.transaction_status == TransactionStatus.IDLE
        return nullcontext() if is_idle else self.savepoint()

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

    def copy_to_file(self, sql: str, file: IO[bytes]) -> None:
        with self._errors(), self.connection.cursor().copy(sql.encode()) as copy:
            file.writelines(copy)

    def copy_from_file(self, sql: str, file: IO[bytes]) -> None:
        with self._errors(), self.connection.cursor().copy(sql.encode()) as copy:
            while block := file.read(1 << 16):
                copy.write(block)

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
        return [catalog.relation_of(*row) for row in self.fetch(f"{catalog.RELATIONS} {ending}")]

    def _column_texts(self, name: Name) -> list[Sequence[Any]]:
        return self.fetch(about(catalog.COLUMNS, name))

    def columns(self, name: Name) -> Shape:
        found = [Column(column, _type(text)) for column, text in self._column_texts(name)]
        if any(column.type.family is Family.OTHER for column in found):
            enums = {text.upper() for (text,) in self.fetch(catalog.ENUMS)}
            found = [
                c._replace(type=NamedEnum(*c.type)) if c.type.kind in enums else c for c in found
            ]
        return Shape(tuple(found))

    def column_names(self, name: Name) -> list[str]:
        """Reads the catalog, so this works for a view that cannot be queried."""
        return [column for column, _ in self._column_texts(name)]

    def exact_columns(self, name: Name) -> Shape:
        pairs = zip(self.columns(name).columns, self._column_texts(name), strict=True)
        return Shape(tuple(c._replace(type=_exact(c.type, text)) for c, (_, text) in pairs))

    def stored_table(self, name: Name) -> StoredTable:
        stored = super().stored_table(name)
        stored.annotate(self.fetch(about(catalog.NULLS_AND_COMMENTS, name)))
        stored.key = tuple(row[0] for row in self.fetch(about(catalog.PRIMARY_KEY, name)))
        for own, schema, table, column in self.fetch(about(catalog.FOREIGN_KEYS, name)):
            parts = Part(schema, True), Part(table, True)
            stored.foreign_keys[own] = Name(parts, name.case), column
        return stored

    def type_text(self, name: Name, column: Column) -> str:
        return str(next(text for found, text in self._column_texts(name) if found == column.name))

    def query_columns(self, sql: str) -> Shape:
        opening = "SELECT * FROM (\n"
        with model.shifting_offset(-len(opening)), self._errors():
            cursor = self.connection.execute(f"{opening}{sql}\n) AS query LIMIT 0".encode())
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

    def publish_routine(self, name: Name, definitions: Sequence[Callable[[], object]]) -> None:
        """Replacing keeps grants and views, so only what cannot be replaced is dropped."""
        literal = POSTGRES.literal
        query = catalog.OVERLOADS.format(*map(literal, self.key(name)[-2:]))
        self.fetch(f"SELECT pg_advisory_xact_lock(hashtext({literal(f'napkin routine {name}')}))")
        before = set(self.fetch(query))

        def drop_earlier() -> None:
            for signature, _, comment in before.intersection(self.fetch(query)):
                if Relation(name, "ROUTINE", comment).mark:
                    self.execute(f"DROP ROUTINE {signature}")

        for define in definitions:
            self.execute("SAVEPOINT napkin_routine")
            try:
                define()
            except InputError as error:
                if not error.diagnostics[0].message.startswith(("cannot change", "cannot remove")):
                    raise
                self.execute("ROLLBACK TO napkin_routine")
                drop_earlier()
                define()
        drop_earlier()
        for signature, _, comment in set(self.fetch(query)) - before:
            self.execute(
                f"COMMENT ON ROUTINE {signature} IS {literal(model.comment_with(comment, {}))}"
            )

    def has_rows(self, name: Name) -> bool:
        if super().has_rows(name):
            return True
        # No query shows hidden rows, but they take space.
        return self.hides_rows(name) and bool(self.value(about(catalog.TAKES_SPACE, name)))

    def hides_rows(self, name: Name) -> bool:
        """False only if it is certain that this role sees, and may delete, every row."""
        return bool(self.value(about(catalog.HIDES_ROWS, name)))

    def lift_row_security(self, name: Name) -> None:
        """No other session can see the change, which is undone before the commit."""
        if self.value(about("SELECT row_security_active(to_regclass({}))", name)):
            self.execute(f"ALTER TABLE {POSTGRES.sql(name)} NO FORCE ROW LEVEL SECURITY")
            self._unforced.append(name)
            self.before_commit.append(self.restore_row_security)

    def restore_row_security(self) -> None:
        while self._unforced:
            table = POSTGRES.sql(self._unforced.pop())
            self.execute(f"ALTER TABLE {table} FORCE ROW LEVEL SECURITY")

    def restrict_like(self, copy: Name, table: Name) -> None:
        restrict_like(self, copy, table)

    def analyze(self, name: Name, changed_rows: int | None = None) -> None:
        if changed_rows is not None:
            known_rows = self.value(about(catalog.KNOWN_ROWS, name))
            if changed_rows <= known_rows * _STALE_FRACTION:
                return
        self.execute(f"ANALYZE {POSTGRES.sql(name)}")

    def vacuum_statement(self, name: Name) -> str | None:
        return f"VACUUM (SKIP_LOCKED) {POSTGRES.sql(name)}"

    def attachments(self, name: Name) -> list[Attachment]:
        return catalog.attachments(self, name)

    def has_triggers(self, name: Name) -> bool:
        return bool(self.value(about(f"SELECT {refills.HAS_TRIGGERS}", name)))

    def has_publications(self) -> bool:
        return bool(self.value("SELECT EXISTS (SELECT FROM pg_publication)"))

    def truncate_if_published(self, name: Name) -> None:
        if self.fetch(catalog.IS_PUBLISHED.format(*map(POSTGRES.literal, self.key(name)[-2:]))):
            # What forbids this forbids the DROP too, which gives the better message.
            self.attempt(f"TRUNCATE ONLY {POSTGRES.sql(name)}")

    def rebuild_in_place(
        self, old: Relation, stage: Name, redefine: Redefine, is_final: bool
    ) -> bool:
        if old.kind != "TABLE":
            return False
        refill = refills.Refill(self, old.name, stage)
        if refill.is_possible:
            refill.run(redefine, is_final)
        else:
            refill.prepare_swap()
        return refill.is_possible

    @contextmanager
    def replacing(self, old: Relation, redefine: Redefine) -> Iterator[None]:
        with views_set_aside(self, old.name, redefine):
            lock(self, old.name)
            before = self.attachments(old.name)
            yield
            # Default privileges have just been applied, as to any new relation.
            restrict_like(self, old.name, None)
            # It would rejoin the publication after its rows are written, so they would not be sent.
            published = catalog.PUBLICATION
            before = [a._replace(statement="") if a.kind == published else a for a in before]
            keep(self, old.name, before)

    def change_view(self, name: Name, statement: str) -> bool:
        """The statement resets every option that it does not name, such as security_barrier."""
        query = about(catalog.OPTIONS, name)
        before = self.fetch(query)
        is_changed = super().change_view(name, statement)
        if is_changed and before:
            named = {option for option, _ in self.fetch(query)}
            for option, value in (row for row in before if row[0] not in named):
                setting = f"{option} = {POSTGRES.literal(value)}"
                self.execute(f"ALTER VIEW {POSTGRES.sql(name)} SET ({setting})")
        return is_changed

    def retype(self, old: Relation, types: Mapping[str, str], redefine: Redefine) -> None:
        stored = refills.stored_columns(self, old.name)
        columns = {POSTGRES.quote(name): column for name, column in stored.items()}
        names = [columns[name].name for name in types]
        actions = [f"ALTER {n} TYPE {t}{columns[n].collation or ''}" for n, t in types.items()]
        with views_set_aside(self, old.name, redefine, names):
            refills.alter(self, old.name, actions, names)

    def drop_repeated_indexes(self, name: Name) -> None:
        """Waits for the commit, since a later hook may name the new index."""
        self.before_commit.append(partial(catalog.drop_repeated_indexes, self, name))

    def indexes(self, name: Name) -> dict[str, str]:
        return {row[0]: row[1] for row in self.fetch(about(catalog.INDEXES, name))}

    def cascades_from(self, name: Name) -> list[str]:
        return [table for (table,) in self.fetch(about(catalog.CASCADES, name))]


def _type(text: str) -> SqlType:
    return parse_type(text, POSTGRES) or SqlType(text.upper())


def _exact(found: SqlType, text: str) -> SqlType:
    """`text` is the server's own spelling of the type."""
    if text.endswith("[]"):
        element = text.removesuffix("[]")
        return array_of(_exact(_type(element), element))
    size = re.search(r"\((\d+)\)", text)
    if text.startswith("bit varying"):
        return SqlType("VARBIT", (int(size[1]),) if size else ())
    if re.fullmatch(r"(time|timestamp|interval)(\(\d\))?( with(out)? time zone)?", text):
        # Six digits are the most, and what a type with no precision keeps.
        return found._replace(size=(int(size[1]),)) if size and size[1] != "6" else found
    if text.startswith("interval ") or ("(" in text and not found.size):
        # Such as bit(3) or `interval day`, which hold the values of no other type.
        return SqlType(text.upper())
    return found
