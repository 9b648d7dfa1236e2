"""Locks for engines that have none: an empty table beside the real one, which only one can create.

The holder renews it. It is free once it has lapsed, or as soon as its process is seen to be dead.
"""

import logging
import threading
import uuid
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from napkin_core.common.names import Name
from napkin_core.common.run_locks import RunLock
from napkin_core.diagnostics import DatabaseError, UsageError
from napkin_core.warehouses.model import Mark, Relation, comment_with, side_name, side_table

if TYPE_CHECKING:
    from napkin_core.warehouses.staged import StagedSession

LEASE_DURATION = timedelta(minutes=10)
RENEWED_AFTER_SECONDS = 120.0
"""BigQuery allows a table 1,500 changes a day."""


class Leases:
    """The table locks of one run, with a thread that renews them."""

    def __init__(self, connect: Callable[[], "StagedSession"]) -> None:
        self.holder = uuid.uuid4().hex
        self._connect = connect
        self._run_lock = RunLock(self.holder)
        self._held: dict[Name, Name] = {}
        """Each lock's table, with the table that it guards."""
        self._guard = threading.Lock()
        self._closed = threading.Event()
        self._renewer: threading.Thread | None = None

    def is_free(self, session: "StagedSession", name: Name) -> bool:
        found = session.relation(side_table(session, name, "lock"))
        return found is None or _is_abandoned(found)

    def take(self, session: "StagedSession", name: Name) -> bool:
        with self._guard:
            if self._renewer is None:
                self._run_lock.take()
                self._renewer = threading.Thread(target=self._renew, daemon=True)
                self._renewer.start()
        lock, former = _lock_name(session, name), side_table(session, name, "lock")
        if former != lock:
            # A run of napkin 0.1 holds it, or was killed while it did.
            if not self._create(session, former, name):
                return False
            session.remove(Relation(former, "TABLE"))
        is_taken = self._create(session, lock, name)
        if is_taken:
            self._held[lock] = name
        return is_taken

    def require(self, session: "StagedSession", name: Name) -> None:
        """Checks the lock just before a write, since a process may have slept past its lease."""
        if not self._is_own(session.relation(side_table(session, name, "lock"))):
            raise DatabaseError(f"this run no longer holds the lock on {name}")

    def release(self, session: "StagedSession", name: Name) -> None:
        lock = _lock_name(session, name)
        with self._guard:
            if self._is_own(found := session.relation(lock)) and found:
                session.remove(found)
            del self._held[lock]

    def close(self) -> None:
        self._closed.set()
        if self._held:
            self._run_lock.release()
        else:
            self._run_lock.remove()

    def _create(self, session: "StagedSession", lock: Name, name: Name) -> bool:
        if session.create_marker(lock, self._comment(session, name)):
            return True
        found = session.relation(lock)
        if found is None:
            return session.create_marker(lock, self._comment(session, name))
        if self._is_own(found):
            # A request that was sent twice meets what it made the first time.
            return lock not in self._held
        if not _is_abandoned(found):
            return False
        # Two runs may see the same dead holder. Only one of them gets the right to replace it.
        dead = _mark_of(found)["holder"]
        right = side_name(session.dialect, name, f"lock_{dead[:12]}")
        if not self._create(session, right, name):
            return False
        try:
            if _mark_of(session.relation(lock)).get("holder") != dead:
                return False
            session.clear_up_after(dead, name)
            session.remove(found)
            return session.create_marker(lock, self._comment(session, name))
        finally:
            session.remove(Relation(right, "TABLE"))

    def _comment(self, session: "StagedSession", name: Name) -> str:
        until = (datetime.now(UTC) + LEASE_DURATION).isoformat(timespec="seconds")
        holder = {"holder": self.holder, "folder": self._run_lock.folder, "until": until}
        return comment_with("", {"lock_on": session.dialect.sql(name), **holder})

    def _is_own(self, lock: Relation | None) -> bool:
        return _mark_of(lock).get("holder") == self.holder

    def _renew(self) -> None:
        while not self._closed.wait(RENEWED_AFTER_SECONDS):
            try:
                with closing(self._connect()) as session, self._guard:
                    for lock, name in list(self._held.items()):
                        if self._is_own(found := session.relation(lock)) and found:
                            session.set_comment(found, self._comment(session, name))
            except (DatabaseError, UsageError) as error:
                logging.getLogger("napkin").warning("the locks were not renewed: %s", error)


def _lock_name(session: "StagedSession", name: Name) -> Name:
    return side_name(session.dialect, name, "lock")


def _mark_of(lock: Relation | None) -> Mark:
    return (lock and lock.mark) or {}


def _is_abandoned(lock: Relation) -> bool:
    mark = _mark_of(lock)
    if "holder" not in mark:
        return False
    is_held = RunLock(mark["holder"], mark["folder"]).is_held()
    has_lapsed = datetime.fromisoformat(mark["until"]) < datetime.now(UTC)
    return has_lapsed if is_held is None else not is_held
