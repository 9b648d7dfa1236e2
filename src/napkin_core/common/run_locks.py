"""Tells a live run from a killed one.

A run holds a lock on an empty file, which the system releases however the process ends. Unlike a
pid, it is never reused and no zombie keeps it. SQLite takes the lock, in the same way on every
system. Where the file is out of sight, as on another host, the heartbeat decides.
"""

import sqlite3
import tempfile
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from napkin_core.diagnostics import UsageError

HEARTBEAT_SECONDS = 10.0
STALE_AFTER = timedelta(seconds=60)


class RunLock:
    """The file lock that a run holds for as long as its process lives."""

    def __init__(self, run_id: str, folder: str | None = None) -> None:
        self.folder = folder or tempfile.gettempdir()
        self._file = Path(self.folder, f"napkin-run-{run_id}.lock").absolute()
        self._holder: sqlite3.Connection | None = None

    def take(self) -> None:
        try:
            self._holder = sqlite3.connect(self._file, check_same_thread=False)
            self._holder.execute("PRAGMA journal_mode = OFF")
            self._holder.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            raise UsageError(f"cannot lock {self._file}: {error}") from None

    def release(self) -> None:
        """The file stays, to show that its process has ended."""
        if self._holder:
            self._holder.close()

    def remove(self) -> None:
        self.release()
        with suppress(OSError):
            self._file.unlink()

    def is_held(self) -> bool | None:
        """Says whether a process holds the lock, or gives None where this host cannot tell."""
        try:
            uri = f"{self._file.as_uri()}?mode=ro"
            with closing(sqlite3.connect(uri, timeout=0, uri=True)) as reader:
                reader.execute("PRAGMA schema_version")
        except sqlite3.Error as error:
            return True if error.sqlite_errorcode == sqlite3.SQLITE_BUSY else None
        return False

    def is_alive(self, heartbeat_at: datetime) -> bool:
        is_held = self.is_held()
        return datetime.now(UTC) - heartbeat_at < STALE_AFTER if is_held is None else is_held
