"""The stored format. A change to these tables needs a new FORMAT, and a way up from the old."""

import hashlib
from datetime import UTC, datetime

import sqlalchemy as sa

from napkin_core.masking import Redactor

FORMAT = 1


class Instant(sa.TypeDecorator[datetime]):
    """Kept in UTC with no zone, since SQLite has none."""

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
    """PostgreSQL takes no NUL, and neither driver takes half of a surrogate pair."""
    return redactor(text).replace("\0", "\\x00").encode(errors="backslashreplace").decode()


def key_of(text: str, redactor: Redactor) -> str:
    """Names that differ only in a secret look alike once masked, and must stay apart.

    A name that only shares a piece with a secret keeps its key, and so its history.
    """
    if not redactor.has_whole_secret(text) and storable(text, Redactor()) == text:
        return text
    return f"sha256:{hashlib.sha256(text.encode(errors='backslashreplace')).hexdigest()}"
