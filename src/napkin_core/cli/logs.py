"""Log lines, which go to stderr with secrets masked."""

import argparse
import json
import logging
from datetime import UTC, datetime

from napkin_core.common.redaction import Redactor

LEVELS = {
    **{"Debug": 10, "Info": 20, "Notice": 25, "Warning": 30},
    **{"Error": 40, "Critical": 50, "Alert": 60, "Emergency": 70},
}
FORMATS = ("Simple", "Server", "Json")

log = logging.getLogger("napkin")


def add_log_flags(parser: argparse.ArgumentParser) -> None:
    """With no defaults, so that a flag counts both before and after the command."""
    group = parser.add_argument_group("logging")
    unset = argparse.SUPPRESS
    group.add_argument(
        *("-v", "--verbose"),
        dest="log_level",
        action="store_const",
        const="Debug",
        default=unset,
        help="the same as --log-level Debug",
    )
    group.add_argument(
        *("-l", "--log-level"),
        type=str.capitalize,
        choices=LEVELS,
        metavar="LEVEL",
        default=unset,
        help=f"the least severe lines to show: {', '.join(LEVELS)} (default: Info)",
    )
    group.add_argument(
        "--log-format",
        type=str.capitalize,
        choices=FORMATS,
        metavar="FORMAT",
        default=unset,
        help="Simple (default), Server with the time and process, or Json",
    )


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
    log.setLevel(LEVELS[getattr(options, "log_level", "Info")])
