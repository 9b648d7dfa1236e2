"""The history's stored format, and the one connection to it, in SQLite or PostgreSQL."""

import hashlib
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from napkin_core.common.files import shown
from napkin_core.common.redaction import Redactor
from napkin_core.diagnostics import UsageError
from napkin_core.project.backends import Url

FORMAT = 1
TIMEOUT_SECONDS = 10.0
_ADVISORY_LOCK = int.from_bytes(b"napkinH")


class Instant(sa.TypeDecorator[datetime]):
    """A timestamp that is stored in UTC with no zone, since SQLite has no zones."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


metadata = sa.MetaData()

formats = sa.Table(
    "napkin_history_format", metadata, sa.Column("version", sa.Integer, nullable=False)
)

runs = sa.Table(
    "napkin_history_runs",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("app_name", sa.Text, nullable=False),
    sa.Column("app_key", sa.Text, nullable=False),
    sa.Column("database", sa.Text, nullable=False),
    sa.Column("command", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("started_at", Instant, nullable=False),
    sa.Column("finished_at", Instant),
    sa.Column("heartbeat_at", Instant, nullable=False),
    sa.Column("lock_folder", sa.Text, nullable=False),
    sa.Column("tables", sa.Integer, nullable=False),
    sa.Index("napkin_history_runs_by_app", "app_key", "number"),
    sa.Index("napkin_history_runs_by_status", "status"),
)

targets = sa.Table(
    "napkin_history_targets",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("database_key", sa.Text, nullable=False),
    sa.Column("name_key", sa.Text, nullable=False),
    sa.UniqueConstraint("database_key", "name_key"),
)

attempts = sa.Table(
    "napkin_history_attempts",
    metadata,
    sa.Column("run", sa.ForeignKey(runs.c.number), primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("target", sa.ForeignKey(targets.c.number), nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("db_name", sa.Text, nullable=False),
    sa.Column("parents", sa.JSON, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("started_at", Instant),
    sa.Column("finished_at", Instant),
    sa.Column("seconds", sa.Double),
    sa.Column("rows", sa.BigInteger),
    sa.Column("error", sa.Text),
    sa.Index("napkin_history_attempts_by_target", "target", "started_at"),
)


def storable(text: str, redactor: Redactor) -> str:
    """Redacts a text, and escapes NUL and lone surrogates, which the drivers refuse."""
    return redactor(text).replace("\0", "\\x00").encode(errors="backslashreplace").decode()


def key_of(text: str, redactor: Redactor) -> str:
    """Gives the key under which a name is stored: the name, or a digest if it holds a secret.

    Names that differ only in a secret look alike once redacted, and must stay apart.
    A name that only shares a piece with a secret keeps its key, and so its history.
    """
    if not redactor.has_whole_secret(text) and storable(text, Redactor()) == text:
        return text
    return f"sha256:{hashlib.sha256(text.encode(errors='backslashreplace')).hexdigest()}"


class Database:
    """The connection to the history, opened on first use. Any failure is a one-line UsageError."""

    def __init__(self, url: Url, redactor: Redactor) -> None:
        if url.scheme not in ("sqlite", "postgres", "postgresql"):
            message = f"the history needs a URL like sqlite:FILE or postgresql://, not {url.text}"
            raise UsageError(redactor(message))
        self._url = url
        self._redactor = redactor
        self._file = url.path if url.scheme == "sqlite" else None
        self._connection: sa.Connection | None = None
        self._lock = threading.RLock()

    @contextmanager
    def connected(self) -> Iterator[sa.Connection]:
        """Gives the connection, on which each statement commits by itself."""
        with self._lock:
            try:
                self._connection = self._connection or self._connect()
                yield self._connection
            except (SQLAlchemyError, OSError, ValueError) as error:
                self.close()
                raise self._refusal(str(getattr(error, "orig", None) or error)) from None

    @contextmanager
    def exclusive_transaction(self) -> Iterator[sa.Connection]:
        """Opens a transaction that waits for any other exclusive one."""
        with self.connected() as connection:
            try:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if self._file else "BEGIN")
                if not self._file:
                    connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{TIMEOUT_SECONDS}s'")
                    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
                yield connection
                connection.exec_driver_sql("COMMIT")
            except BaseException:
                self.close()
                raise

    def exists(self) -> bool:
        """Tells whether a run has made the tables. Refuses a foreign file or another format."""
        if self._file and not self._file.exists():
            return False
        with self.connected() as connection:
            names = sa.inspect(connection).get_table_names()
            if formats.name not in names:
                if names and self._file:
                    raise self._refusal("it is not a napkin history; name another file with -Q")
                return False
            version = connection.scalar(sa.select(formats.c.version))
        if version != FORMAT:
            reason = f"it has format {version}, and this napkin reads format {FORMAT}"
            raise self._refusal(f"{reason}; upgrade pytest-napkin")
        return True

    def create(self) -> None:
        if self.exists():
            return
        if self._file:
            self._create_file()
        with self.exclusive_transaction() as connection:
            if not self.exists():
                metadata.create_all(connection, checkfirst=False)
                connection.execute(formats.insert().values(version=FORMAT))

    def close(self) -> None:
        with self._lock, suppress(SQLAlchemyError):
            connection, self._connection = self._connection, None
            if connection:
                connection.close()

    def _create_file(self) -> None:
        try:
            self._url.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise self._refusal(f"its folder cannot be made: {error.strerror}") from None
        # SQLite does not wait for the lock that this one statement needs.
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            try:
                with self.connected() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL").all()
                return
            except UsageError as error:
                if not str(error).endswith("is locked") or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def _connect(self) -> sa.Connection:
        try:
            engine = sa.create_engine(
                "sqlite://" if self._file else "postgresql+psycopg://",
                creator=self._to_sqlite if self._file else self._to_postgres,
                poolclass=sa.NullPool,
                isolation_level="AUTOCOMMIT",
            )
        except ImportError:
            install = "pip install 'pytest-napkin[postgres]'"
            raise self._refusal(f"the driver for PostgreSQL is missing; {install}") from None
        return engine.connect()

    def _to_sqlite(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._url.path, timeout=TIMEOUT_SECONDS, check_same_thread=False
        )
        connection.execute("PRAGMA synchronous = NORMAL")
        return connection

    def _to_postgres(self) -> Any:
        import psycopg

        # libpq reads the URL, so that it means what it means to psql.
        url = f"postgresql:{self._url.text.partition(':')[2]}"
        written = psycopg.conninfo.conninfo_to_dict(url)
        timeout = int(TIMEOUT_SECONDS)
        defaults = {"connect_timeout": timeout, "tcp_user_timeout": timeout * 1000}
        settings: dict[str, Any] = {**defaults, "client_encoding": "utf8", **written}
        return psycopg.connect(**settings)

    def _refusal(self, reason: str) -> UsageError:
        where = shown(self._file) if self._file else self._url.text
        first_line = reason.strip().partition("\n")[0]
        return UsageError(self._redactor(f"cannot use the history at {where}: {first_line}"))
