"""`napkin history`: list, show and gantt. They read the spec, and none of its SQL."""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from napkin_core.cli.logs import log
from napkin_core.cli.options import request_of
from napkin_core.common.errors import UsageError
from napkin_core.common.files import shown
from napkin_core.common.flags import SPEC_FLAGS, add_flags
from napkin_core.common.text_table import as_table, visible
from napkin_core.diagnostics import listing
from napkin_core.project.backends import url_of
from napkin_core.project.spec.model import load_spec
from napkin_core.run.history.model import Attempt, RunRecord, duration
from napkin_core.run.history.store import History

_MOST_RUNS = 2**31 - 1


def add_history(parser: argparse.ArgumentParser) -> None:
    _add_history_flags(parser, "spec_steps")
    parser.set_defaults(run=_ask_for_a_command, metadata_connection_string=None, app_name=None)
    commands = parser.add_subparsers(metavar="COMMAND", title="commands")

    def add(name: str, run: object, help: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=help, description=help)
        command.set_defaults(run=run)
        return command

    lister = add("list", list_runs, "list the latest runs, newest first")
    shower = add("show", show_run, "show what one run did to each table")
    drawer = add("gantt", draw_run, "write one run as a Gantt chart, in one HTML file")
    lister.add_argument(
        "limit", metavar="LIMIT", nargs="?", type=_limit, default=10, help="how many (default: 10)"
    )
    for command in (shower, drawer):
        command.add_argument(
            "id", metavar="GUID", nargs="?", help="a run's id, or its start (default: the latest)"
        )
    for command in (lister, shower):
        command.add_argument(
            "--format", choices=("text", "json"), default="text", help="text (default) or json"
        )
    drawer.add_argument(
        *("-o", "--output-dir"),
        metavar="DIR",
        type=Path,
        default=Path(),
        help="where to write (default: the working directory)",
    )
    for command in (lister, shower, drawer):
        # argparse would let a subcommand's steps replace those that came before it.
        _add_history_flags(command, "later_spec_steps")


def _add_history_flags(parser: argparse.ArgumentParser, steps: str) -> None:
    parser.add_argument(
        *("-Q", "--metadata-connection-string"),
        metavar="URL",
        default=argparse.SUPPRESS,
        help="where the history is, in place of metadata_url",
    )
    parser.add_argument(
        *("-a", "--app-name"),
        metavar="NAME",
        default=argparse.SUPPRESS,
        help="whose runs to read, in place of app_name",
    )
    add_flags(parser.add_argument_group("spec").add_argument, SPEC_FLAGS, steps, "")


def _limit(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return min(int(text), _MOST_RUNS)


def _ask_for_a_command(options: argparse.Namespace) -> None:
    raise UsageError("history needs a command: list, show or gantt")


@contextmanager
def _opened(options: argparse.Namespace) -> Iterator[tuple[History, str]]:
    """The history, and the name of the app."""
    spec = load_spec(request_of(options), options.redactor)
    url = url_of(spec, "metadata_url", options.metadata_connection_string, options.redactor)
    with History.open(url, options.redactor) as history:
        yield history, options.app_name or spec.name


def _no_runs(history: History, app_name: str) -> str:
    others = history.runs(None, 1)
    hint = f'; the latest run is of "{others[0].app_name}", which -a names' if others else ""
    return visible(f'the history has no run of "{app_name}"{hint}')


def _one_run(options: argparse.Namespace) -> tuple[RunRecord, list[Attempt]]:
    with _opened(options) as (history, app_name):
        prefix = visible(options.id or "").strip().lower()
        runs = history.runs(app_name, _MOST_RUNS if prefix else 1, prefix)
        if not runs and prefix:
            others = history.runs(None, 1, prefix)
            hint = f'; it is of "{others[0].app_name}", which -a names' if others else ""
            raise UsageError(visible(f'"{app_name}" has no run {prefix}{hint}'))
        if not runs:
            raise UsageError(_no_runs(history, app_name))
        if len(runs) > 1:
            raise UsageError(
                f"more than one run starts with {prefix}: {listing(r.id for r in runs)}"
            )
        return runs[0], history.attempts(runs[0])


def list_runs(options: argparse.Namespace) -> None:
    with _opened(options) as (history, app_name):
        runs = history.runs(app_name, options.limit)
        if not runs:
            log.info("%s", _no_runs(history, app_name))
    if options.format == "json":
        _print_json([run._asdict() for run in runs])
    elif runs:
        names = ["run", "started (UTC)", "took", "status", "tables", "command", "database"]
        rows = [
            (r.id, _time(r.started_at), _took(r.seconds), r.status, r.tables, r.command, r.database)
            for r in runs
        ]
        print(as_table(names, rows))


def show_run(options: argparse.Namespace) -> None:
    run, attempts = _one_run(options)
    if options.format == "json":
        tables = [{k: v for k, v in a._asdict().items() if k != "parents"} for a in attempts]
        _print_json(run._asdict() | {"tables": tables})
        return
    counts = Counter(attempt.status for attempt in attempts)
    facts = {
        "run": run.id,
        "command": run.command,
        "database": run.database,
        "started": f"{_time(run.started_at)} UTC",
        "status": run.status + ("" if run.seconds is None else f" after {_took(run.seconds)}"),
        "tables": ", ".join(f"{count} {status}" for status, count in counts.items()) or "none",
    }
    print(*(f"{label:10}{visible(text)}" for label, text in facts.items()), sep="\n")
    if attempts:
        print(f"\n{_as_text(attempts)}")
    for attempt in attempts:
        if attempt.error:
            lines = attempt.error.expandtabs(4).splitlines()
            print(f"\n{visible(attempt.name)} {attempt.status}:", *map(visible, lines), sep="\n  ")


def _as_text(attempts: list[Attempt]) -> str:
    columns: dict[str, list[object]] = {
        "table": [a.name for a in attempts],
        "db name": [a.db_name for a in attempts],
        "status": [a.status for a in attempts],
        "started (UTC)": [_time(a.started_at) for a in attempts],
        "took": [_took(a.seconds) for a in attempts],
        "rows": ["" if a.rows is None else a.rows for a in attempts],
    }
    if columns["db name"] == columns["table"]:
        del columns["db name"]
    return as_table(list(columns), zip(*columns.values(), strict=True))


def draw_run(options: argparse.Namespace) -> None:
    from napkin_core.artifacts.gantt import write_gantt

    print(shown(write_gantt(*_one_run(options), options.output_dir)))


def _print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=lambda time: time.isoformat("T", "microseconds")))


def _time(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}" if time else ""


def _took(seconds: float | None) -> str:
    return "" if seconds is None else duration(seconds)
