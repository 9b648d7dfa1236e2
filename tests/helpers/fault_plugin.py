"""A napkin plugin that strikes at the statement whose number is in the file `fault`."""

import itertools
import os
import signal
import threading
import time
from pathlib import Path

from napkin_core.diagnostics import DatabaseError

numbers = itertools.count()


def napkin_connect(session):
    for name in ("_execute", "fetch", "stream", "insert"):
        setattr(session, name, _guarded(session, getattr(session, name)))


def double(row):
    yield from [row, row | {"id": row["id"] + 100}]


def _guarded(session, method):
    def guarded(*arguments):
        _strike(session, arguments[0])
        result = method(*arguments)
        if arguments[0] == "COMMIT":
            _strike(session, "after COMMIT")
        return result

    return guarded


def _strike(session, statement):
    fault = Path("fault")
    is_building = threading.current_thread() is not threading.main_thread()
    if not is_building or statement == "ROLLBACK" or not fault.exists():
        return
    kind, number = fault.read_text().split()
    if (kind == "error" and statement == "after COMMIT") or next(numbers) != int(number):
        return
    fault.unlink()
    Path("struck").write_text(str(statement))
    if kind == "error":
        raise DatabaseError("the disk is full", None, is_about_rows=True)
    os.kill(os.getpid(), signal.Signals[kind])
    while not session.is_stopped:
        time.sleep(0.001)
