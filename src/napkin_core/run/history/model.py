"""Runs, and their attempts at tables."""

from datetime import datetime
from typing import NamedTuple

WAITING = "waiting"
RUNNING = "running"
SUCCEEDED = "succeeded"
FAILED = "failed"
SKIPPED = "skipped"
INTERRUPTED = "interrupted"


class Planned(NamedTuple):
    name: str
    db_name: str
    parents: tuple[str, ...] = ()
    """By db name."""


class Past(NamedTuple):
    status: str
    """Of the latest attempt that started the table, and that is over."""
    seconds: float | None
    """The median of the last few successes."""
    rows: int | None = None
    """How many the last success wrote."""


class RunRecord(NamedTuple):
    id: str
    app_name: str
    database: str
    command: str
    status: str
    started_at: datetime
    finished_at: datetime | None
    """For a run that was killed, its last sign of life."""
    tables: int

    @property
    def seconds(self) -> float | None:
        return (self.finished_at - self.started_at).total_seconds() if self.finished_at else None


class Attempt(NamedTuple):
    name: str
    db_name: str
    status: str
    started_at: datetime | None
    finished_at: datetime | None
    seconds: float | None
    rows: int | None
    error: str | None
    parents: tuple[int, ...]
    """Positions among the attempts of the same run."""


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
