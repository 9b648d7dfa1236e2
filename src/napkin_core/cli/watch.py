"""Runs a command again whenever a file of the project changes."""

import argparse
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from napkin_core.cli.main import reporting_mistakes
from napkin_core.cli.projects import request_of
from napkin_core.diagnostics import listing
from napkin_core.errors import UsageError
from napkin_core.files import shown

if TYPE_CHECKING:
    from napkin_core.watching.session import WatchSession

_CLEAR = "\x1b[H\x1b[2J\x1b[3J"


def add_watch_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-i", "--interactive", action="store_true", help="stay, and do it again after each edit"
    )
    parser.add_argument(
        "-r", "--rolling", action="store_true", help="with -i, do not clear the screen"
    )


def is_watching(options: argparse.Namespace) -> bool:
    if options.rolling and not options.interactive:
        raise UsageError("--rolling goes with --interactive")
    return bool(options.interactive)


def clears_screen(options: argparse.Namespace) -> bool:
    return not options.rolling and sys.stdout.isatty()


def clear_screen(options: argparse.Namespace) -> None:
    if clears_screen(options):
        print(_CLEAR, end="", flush=True)


def watch(options: argparse.Namespace, once: Callable[["WatchSession"], int]) -> int:
    """Until Ctrl-C. Gives the status of the last round."""
    from napkin_core.watching.session import Superseded, WatchSession

    url = getattr(options, "uri", None)
    session = WatchSession(request_of(options), options.redactor, options.selector_steps, url)
    while True:
        start = time.perf_counter()
        clear_screen(options)
        try:
            status = reporting_mistakes(lambda _: once(session), options)
        except Superseded:
            continue
        seconds = time.perf_counter() - start
        if session.readings.is_empty or status in (130, 141):
            return status
        cause = f" after {listing(map(shown, session.changed))}" if session.changed else ""
        line = f"[{time.strftime('%H:%M:%S')}] {seconds:.2f} s{cause}; watching, Ctrl-C stops"
        try:
            print(options.redactor(line), end="\n\n", file=sys.stderr, flush=True)
            if session.edit is None:
                session.cache.save(options.redactor)
            session.readings.wait()
        except KeyboardInterrupt:
            session.cache.save(options.redactor)
            return status
