"""The log lines of the command, with secrets redacted, and small helpers for its output."""

import argparse
import json
import logging
from datetime import UTC, datetime
from typing import Any

from napkin_core.common.redaction import Redactor

DRY_RUN_NOTE = "This was a dry run, and nothing was changed."
LOG_LEVELS = {
    **{"Debug": 10, "Info": 20, "Notice": 25, "Warning": 30},
    **{"Error": 40, "Critical": 50, "Alert": 60, "Emergency": 70},
}
LOG_FORMATS = ("Simple", "Server", "Json")

log = logging.getLogger("napkin")


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2, default=lambda time: time.isoformat("T", "microseconds")))


def one_line(value: object) -> str:
    return ", ".join(value) if isinstance(value, list) else " ".join(str(value).split())


class _Formatter(logging.Formatter):
    def __init__(self, form: str, redactor: Redactor) -> None:
        super().__init__()
        self._form = form
        self._redactor = redactor

    def format(self, record: logging.LogRecord) -> str:
        message = self._redactor(record.getMessage())
        level = record.levelname.capitalize()
        time = datetime.fromtimestamp(record.created, UTC)
        if self._form == "Json":
            return json.dumps({"time": time.isoformat(), "level": level, "message": message})
        if self._form == "Server":
            stamp = time.isoformat(timespec="milliseconds")
            return f"[{stamp}][{level}][{record.process}][{record.threadName}] {message}"
        return f"[{time.astimezone():%Y-%m-%d %H:%M:%S}][{level}] {message}"


def start_logging(options: argparse.Namespace, redactor: Redactor) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(getattr(options, "log_format", "Simple"), redactor))
    log.handlers, log.propagate = [handler], False
    log.setLevel(LOG_LEVELS[getattr(options, "log_level", "Info")])
