"""The history of runs: records a run as it happens, and answers questions about earlier ones."""

import logging
import statistics
import threading
import time
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

import sqlalchemy as sa

from napkin_core.common import run_locks
from napkin_core.common.redaction import Redactor
from napkin_core.common.run_locks import RunLock
from napkin_core.common.text_table import visible
from napkin_core.diagnostics import UsageError, listing
from napkin_core.project.backends import Url
from napkin_core.run.history_database import Database, attempts, key_of, runs, storable, targets
from napkin_core.run.results import Status

WAITING = "waiting"
RUNNING = "running"
INTERRUPTED = Status.INTERRUPTED.value
SUCCESSES_TIMED = 5
_MOST_RUNS = 2**31 - 1

_ONCE_OVER = {RUNNING: INTERRUPTED, WAITING: Status.SKIPPED.value}
_ATTEMPT = attempts.update().where(
    attempts.c.run == sa.bindparam("of_run"), attempts.c.position == sa.bindparam("at")
)
_RUN = runs.update().where(runs.c.number == sa.bindparam("of_run"))


class Planned(NamedTuple):
    """A table that a run is about to build."""

    name: str
    db_name: str
    parents: tuple[str, ...] = ()
    """The db names of the planned tables that it waits for."""


class Past(NamedTuple):
    """A summary of the earlier builds of one table."""

    status: str
    """The status of the latest attempt that started and is over."""
    seconds: float | None
    """The median time of the last few successes."""
    rows: int | None = None
    """The number of rows that the last success wrote."""


class RunRecord(NamedTuple):
    """One run, as the history holds it."""

    id: str
    app_name: str
    database: str
    command: str
    status: str
    started_at: datetime
    finished_at: datetime | None
    """For a run that was killed, the last time that it wrote to the history."""
    tables: int

    @property
    def seconds(self) -> float | None:
        return (self.finished_at - self.started_at).total_seconds() if self.finished_at else None


class Attempt(NamedTuple):
    """What one run did with one table."""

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


class History:
    """The record of all runs. Nothing is created or changed until a run starts."""

    def __init__(self, url: Url, redactor: Redactor) -> None:
        """Refuses a file or a format that is not the history's."""
        self._database, self._redactor = Database(url, redactor), redactor
        self._recorders: list[Recorder] = []
        try:
            self._database.exists()
        except BaseException:
            self._database.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for recorder in self._recorders:
            recorder.close(Status.INTERRUPTED)
        self._database.close()

    def start(
        self, app_name: str, database: str, command: str, tables: Sequence[Planned]
    ) -> "Recorder":
        self._database.create()
        id, now = str(uuid.uuid4()), datetime.now(UTC)
        lock = RunLock(id)
        texts = {"app_name": app_name, "database": database, "command": command}
        run = runs.insert().values(
            **{column: storable(text, self._redactor) for column, text in texts.items()},
            id=id,
            app_key=key_of(app_name, self._redactor),
            status=RUNNING,
            started_at=now,
            heartbeat_at=now,
            lock_folder=lock.folder,
            tables=len(tables),
        )
        self._close_killed_runs()
        try:
            lock.take()
            with self._database.exclusive_transaction() as connection:
                connection.execute(run)
                number = connection.scalars(sa.select(runs.c.number).where(runs.c.id == id)).one()
                if tables:
                    self._add_attempts(connection, number, database, tables)
        except BaseException:
            lock.remove()
            raise
        positions = {table.db_name: position for position, table in enumerate(tables)}
        recorder = Recorder(id, number, positions, lock, self._database, self._redactor)
        self._recorders.append(recorder)
        return recorder

    def past(self, database: str) -> dict[str, Past]:
        """Gives each table's past by db name. The cost does not grow with the number of runs."""
        found = _ByName(self._redactor)
        if not self._database.exists():
            return found
        live = self._unclosed_numbers(is_alive=True)
        is_over = sa.or_(attempts.c.status != RUNNING, attempts.c.run.not_in(live))
        succeeded = attempts.c.status == Status.SUCCEEDED.value
        query = sa.select(
            targets.c.name_key,
            _latest(attempts.c.status, is_over),
            _latest(attempts.c.rows, succeeded),
            *(_latest(attempts.c.seconds, succeeded, back) for back in range(SUCCESSES_TIMED)),
        ).where(targets.c.database_key == key_of(database, self._redactor))
        for key, status, rows, *timings in self._fetch(query):
            if status:
                known = [seconds for seconds in timings if seconds is not None]
                median = statistics.median(known) if known else None
                found[key] = Past(_ONCE_OVER.get(status, status), median, rows)
        return found

    def runs(self, app_name: str | None, limit: int, prefix: str = "") -> list[RunRecord]:
        """Gives the runs of one app, or of all, whose id starts with `prefix`, newest first."""
        if not self._database.exists():
            return []
        # Asked first, so that a run which ends in between is not taken for a killed one.
        killed = self._unclosed_numbers(is_alive=False)
        query = runs.select().order_by(runs.c.number.desc()).limit(min(limit, _MOST_RUNS))
        if app_name is not None:
            query = query.where(runs.c.app_key == key_of(app_name, self._redactor))
        if prefix:
            query = query.where(runs.c.id.startswith(prefix, autoescape=True))
        found = []
        for row in self._fetch(query):
            run = RunRecord(*(getattr(row, field) for field in RunRecord._fields))
            if run.status == RUNNING and row.number in killed:
                run = run._replace(status=INTERRUPTED, finished_at=self._last_activity(row))
            found.append(run)
        return found

    def find_run(self, app_name: str, prefix: str) -> RunRecord:
        """Gives the app's one run whose id starts with `prefix`, or its latest if that is empty."""
        prefix = visible(prefix).strip().lower()
        found = self.runs(app_name, _MOST_RUNS if prefix else 1, prefix)
        if not found and prefix:
            others = self.runs(None, 1, prefix)
            hint = f'; it is of "{others[0].app_name}", which -a names' if others else ""
            raise UsageError(visible(f'"{app_name}" has no run {prefix}{hint}'))
        if not found:
            raise UsageError(self.why_no_runs(app_name))
        if len(found) > 1:
            ids = listing(run.id for run in found)
            raise UsageError(f"more than one run starts with {prefix}: {ids}")
        return found[0]

    def why_no_runs(self, app_name: str) -> str:
        others = self.runs(None, 1)
        hint = f'; the latest run is of "{others[0].app_name}", which -a names' if others else ""
        return visible(f'the history has no run of "{app_name}"{hint}')

    def attempts(self, run: RunRecord) -> list[Attempt]:
        """Gives the run's attempts in the order of its plan."""
        query = sa.select(*(attempts.c[field] for field in Attempt._fields)).join(runs)
        renamed = {} if run.status == RUNNING else _ONCE_OVER
        rows = self._fetch(query.where(runs.c.id == run.id).order_by(attempts.c.position))
        found = [Attempt(*row)._replace(parents=tuple(row.parents)) for row in rows]
        return [each._replace(status=renamed.get(each.status, each.status)) for each in found]

    def _fetch(self, query: sa.Executable) -> Sequence[Any]:
        with self._database.connected() as connection:
            return connection.execute(query).all()

    def _unclosed(self) -> Sequence[Any]:
        return self._fetch(runs.select().where(runs.c.status == RUNNING))

    def _unclosed_numbers(self, is_alive: bool) -> list[int]:
        locks = ((run, RunLock(run.id, run.lock_folder)) for run in self._unclosed())
        return [run.number for run, lock in locks if lock.is_alive(run.heartbeat_at) is is_alive]

    def _last_activity(self, run: Any) -> datetime:
        latest = sa.select(sa.func.max(attempts.c.started_at), sa.func.max(attempts.c.finished_at))
        (times,) = self._fetch(latest.where(attempts.c.run == run.number))
        last: datetime = max(time for time in (run.heartbeat_at, *times) if time)
        return last

    def _close_killed_runs(self) -> None:
        """Closes only runs that are surely dead: a silent one on another host may come back."""
        for run in self._unclosed():
            lock = RunLock(run.id, run.lock_folder)
            if lock.is_held() is False:
                update = runs.update().where(runs.c.id == run.id, runs.c.status == RUNNING)
                ending = {"status": INTERRUPTED, "finished_at": self._last_activity(run)}
                with self._database.connected() as connection:
                    connection.execute(update, ending)
                lock.remove()

    def _add_attempts(
        self, connection: sa.Connection, run: int, database: str, tables: Sequence[Planned]
    ) -> None:
        keys = [key_of(table.db_name, self._redactor) for table in tables]
        numbers = _target_numbers(connection, key_of(database, self._redactor), keys)
        positions = {table.db_name: position for position, table in enumerate(tables)}
        rows = [
            {
                "run": run,
                "position": position,
                "target": numbers[keys[position]],
                "name": storable(table.name, self._redactor),
                "db_name": storable(table.db_name, self._redactor),
                "parents": [positions[name] for name in table.parents if name in positions],
                "status": WAITING,
            }
            for position, table in enumerate(tables)
        ]
        connection.execute(attempts.insert(), rows)


@dataclass(eq=False)
class Recorder:
    """The writer of one run's record. It is thread-safe, and a failure to write is only logged."""

    id: str
    _number: int
    _positions: dict[str, int]
    _run_lock: RunLock
    _database: Database
    _redactor: Redactor

    def __post_init__(self) -> None:
        self._clocks: dict[str, float] = {}
        self._unsaved: list[tuple[sa.Update, dict[str, Any]]] = []
        self._has_failed = False
        self._writing = threading.RLock()
        self._closed = threading.Event()
        threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()

    def started(self, db_name: str) -> None:
        self._clocks[db_name] = time.perf_counter()
        position = self._positions[db_name]
        self._write(_ATTEMPT, at=position, status=RUNNING, started_at=datetime.now(UTC))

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
        """Records how the run ended. Only the first call counts."""
        with self._writing:
            if self._closed.is_set():
                return
            self._write(_RUN, status=status, finished_at=datetime.now(UTC))
            self._closed.set()
            self._save()
            self._run_lock.remove()

    def _beat(self) -> None:
        while not self._closed.wait(run_locks.HEARTBEAT_SECONDS):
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


class _ByName(dict[str, Past]):
    """A lookup that also finds a name which holds a secret, and so is stored as a digest."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor

    def get(self, name: str, default: Any = None, /) -> Any:
        return super().get(key_of(name, self._redactor), default)


def _latest(column: sa.Column[Any], condition: Any, back: int = 0) -> sa.ScalarSelect[Any]:
    started = attempts.c.started_at
    query = sa.select(column).where(attempts.c.target == targets.c.number, started.is_not(None))
    return query.where(condition).order_by(started.desc()).limit(1).offset(back).scalar_subquery()


def _target_numbers(
    connection: sa.Connection, database_key: str, keys: Iterable[str]
) -> dict[str, int]:
    query = sa.select(targets.c.name_key, targets.c.number)
    query = query.where(targets.c.database_key == database_key)
    if new := sorted(set(keys) - set(connection.scalars(query))):
        rows = [{"database_key": database_key, "name_key": key} for key in new]
        connection.execute(targets.insert(), rows)
    return {row.name_key: row.number for row in connection.execute(query)}
