"""What commands print, with secrets redacted: results, diagnostics, questions and log lines."""

import argparse
import json
import logging
import sys
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

from napkin_core.common.errors import UsageError
from napkin_core.common.redaction import Redactor
from napkin_core.diagnostics import Diagnostic

DRY_RUN_NOTE = "This was a dry run, and nothing was changed."
LOG_LEVELS = {
    **{"Debug": 10, "Info": 20, "Notice": 25, "Warning": 30},
    **{"Error": 40, "Critical": 50, "Alert": 60, "Emergency": 70},
}
LOG_FORMATS = ("Simple", "Server", "Json")

log = logging.getLogger("napkin")


def print_result(options: argparse.Namespace, data: Any, as_text: Callable[[Any], str]) -> None:
    """Redacts the data, then prints it as JSON or as text, according to --format."""
    data = options.redactor.data(data)
    if options.format == "json":
        print_json(data)
    elif text := as_text(data):
        print(text)


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2, default=lambda time: time.isoformat("T", "microseconds")))


def print_diagnostics(diagnostics: Iterable[Diagnostic], redactor: Redactor) -> None:
    from napkin_core.common.results import all_in_full, as_message

    if text := all_in_full(as_message(diagnostic, redactor) for diagnostic in diagnostics):
        print(text, file=sys.stderr)


def one_line(value: object) -> str:
    return ", ".join(value) if isinstance(value, list) else " ".join(str(value).split())


def confirm(question: str, options: argparse.Namespace) -> bool:
    if options.yes:
        return True
    if not sys.stdin.isatty():
        raise UsageError("there is no terminal to ask at; give --yes to go ahead")
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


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
