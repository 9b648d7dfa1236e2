"""Writes down a run as it happens."""

import logging
import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from napkin_core.errors import UsageError
from napkin_core.history import liveness
from napkin_core.history.database import Database
from napkin_core.history.layout import attempts, runs, storable
from napkin_core.history.model import RUNNING, Planned
from napkin_core.masking import Redactor

_ATTEMPT = attempts.update().where(
    attempts.c.run == sa.bindparam("of_run"), attempts.c.position == sa.bindparam("at")
)
_RUN = runs.update().where(runs.c.number == sa.bindparam("of_run"))


class Recorder:
    """Safe to call from any thread, and never raises: a run matters more than its record."""

    def __init__(
        self,
        id: str,
        number: int,
        tables: Sequence[Planned],
        lock: liveness.RunLock,
        database: Database,
        redactor: Redactor,
    ) -> None:
        self.id = id
        self._number = number
        self._positions = {table.db_name: position for position, table in enumerate(tables)}
        self._run_lock = lock
        self._database = database
        self._redactor = redactor
        self._clocks: dict[str, float] = {}
        self._unsaved: list[tuple[sa.Update, dict[str, Any]]] = []
        self._has_failed = False
        self._writing = threading.RLock()
        self._closed = threading.Event()
        threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()

    def started(self, db_name: str) -> None:
        self._clocks[db_name] = time.perf_counter()
        self._write(
            _ATTEMPT, at=self._positions[db_name], status=RUNNING, started_at=datetime.now(UTC)
        )

    def finished(
        self, db_name: str, status: str, rows: int | None = None, error: str | None = None
    ) -> None:
        clock = self._clocks.get(db_name)
        self._write(
            _ATTEMPT,
            at=self._positions[db_name],
            status=status,
            finished_at=None if clock is None else datetime.now(UTC),
            seconds=None if clock is None else round(time.perf_counter() - clock, 6),
            rows=rows,
            error=error and storable(error, self._redactor),
        )

    def close(self, status: str) -> None:
        """Only the first call counts."""
        with self._writing:
            if self._closed.is_set():
                return
            self._write(_RUN, status=status, finished_at=datetime.now(UTC))
            self._closed.set()
            self._save()
            self._run_lock.remove()

    def _beat(self) -> None:
        while not self._closed.wait(liveness.HEARTBEAT_SECONDS):
            self._write(_RUN, heartbeat_at=datetime.now(UTC))

    def _write(self, statement: sa.Update, **values: Any) -> None:
        """After a failure, entries wait for the end, so that no table waits for a timeout."""
        with self._writing:
            if not self._closed.is_set():
                self._unsaved.append((statement, values | {"of_run": self._number}))
                if not self._has_failed:
                    self._save()

    def _save(self) -> None:
        try:
            for statement, values in self._unsaved:
                with self._database.connected() as connection:
                    connection.execute(statement, values)
            self._unsaved.clear()
        except UsageError as error:
            if not self._has_failed:
                logging.getLogger("napkin").warning("%s; the run goes on", error)
            self._has_failed = True
