"""The flags of the backfill commands, and those commands that change no table."""

import argparse
import json
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from napkin_core.checks import backfills as backfill_checks
from napkin_core.checks.suite import Suite
from napkin_core.cli.backfill_runs import complete, days_of, entries_named, initiate, run
from napkin_core.cli.databases import add_database_flags, connected
from napkin_core.cli.logs import log
from napkin_core.cli.options import (
    add_tree_flags,
    day,
    load_project,
    one_table,
    tables_named,
    whole_number,
)
from napkin_core.cli.validate import add_verdict_flags, report
from napkin_core.common.days import today
from napkin_core.common.errors import InputError, UsageError
from napkin_core.common.files import FORCE_HELP, shown, write_output
from napkin_core.common.results import counted
from napkin_core.common.text_table import as_table
from napkin_core.common.yaml.document import parse_document
from napkin_core.common.yaml.editing import Edits
from napkin_core.common.yaml.writer import Bare
from napkin_core.plan import backfills
from napkin_core.plan.backfills import COMPLETE, INITIATE, STATUSES, BackfillEntry
from napkin_core.project.project import Project
from napkin_core.run.backfills import reviewed
from napkin_core.run.context import RunContext
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.warehouses.model import Session

Command = Callable[[argparse.Namespace], int | None]


def add_backfill(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(metavar="COMMAND", title="commands", required=True)

    def command(action: Command, about: str) -> argparse.ArgumentParser:
        added = commands.add_parser(action.__name__, help=about, description=about)
        added.set_defaults(run=action, command=f"backfill {action.__name__}")
        if action in (run, create):
            added.add_argument("name", metavar="NAME", help="a table of the spec, or its SQL file")
            _add_day_flags(added, needs_end=action is run)
        else:
            added.add_argument("name", metavar="NAME", nargs="?", help="a selector (default: all)")
        if action in (run, initiate):
            _add_filling_flags(added)
        if action in (run, initiate, complete):
            _add_writing_flags(added)
        if action in (info, scheduled):
            formats = ("text", "json")
            added.add_argument(
                "--format", choices=formats, default="text", help="text (default) or json"
            )
        add_tree_flags(added)
        return added

    add = command(run, "replace some days of a table").add_argument
    add("--destination-table", metavar="NAME", help="write to this db name, and not to the table")
    add("--max-rows", type=whole_number(0), metavar="N", help="print this many of the new rows")
    add(
        "--scheduling-parameters-override",
        action="append",
        default=[],
        metavar="NAME:TYPE:VALUE",
        help="give a parameter a value and, unless TYPE is empty, a type; repeatable",
    )

    add = command(create, "add an entry to a table's backfill.yaml").add_argument
    add("--watcher", action="append", help="who follows it; repeatable (default: the owners)")
    add("--reason", metavar="TEXT", help="why the days are made again")
    add("--entry-date", type=day, metavar="DAY", help="the entry's key (default: today)")

    add_verdict_flags(command(validate, "check backfill.yaml files, with no database"))

    add = command(info, "list the entries of backfill.yaml files").add_argument
    add("--status", type=str.capitalize, choices=STATUSES, help="only those with this status")

    waiting = command(scheduled, "list the entries that wait for initiate, or for complete")
    waiting.add_argument(
        "--status",
        type=str.capitalize,
        choices=(INITIATE, COMPLETE),
        default=INITIATE,
        help=f"which of the two (default: {INITIATE})",
    )
    waiting.add_argument("--json-path", type=Path, metavar="FILE", help="also write them as JSON")
    waiting.add_argument("-f", "--force", action="store_true", help=FORCE_HELP)
    add_database_flags(waiting)

    command(initiate, f"fill the staging table of an entry whose status is {INITIATE}")
    command(complete, f"back a table up, and swap in the days of an entry that is {COMPLETE}")


def _add_day_flags(parser: argparse.ArgumentParser, needs_end: bool) -> None:
    add, ending = parser.add_argument, "" if needs_end else " (default: today)"
    add("--start-date", type=day, metavar="DAY", required=True, help="the first day")
    add("--end-date", type=day, metavar="DAY", required=needs_end, help=f"the last day{ending}")
    add(
        "--exclude",
        type=day,
        metavar="DAY",
        action="append",
        default=[],
        help="a day to leave as it is; repeatable",
    )


def _add_filling_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--parallelism",
        type=whole_number(1),
        metavar="N",
        help="how many days are queried at once (default: concurrent_queries)",
    )
    parser.add_argument(
        "-p", "--show-progress", action="store_true", help="show progress, as a terminal does"
    )
    add = parser.add_mutually_exclusive_group().add_argument
    keep = "keep the days of an unfinished backfill, even if they may be out of date"
    add("--resume", dest="resumes", action="store_const", const=True, help=keep)
    add("--restart", dest="resumes", action="store_const", const=False, help="do every day again")


def _add_writing_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-r", "--dry-run", action="store_true", help="say what would be done, and stop")
    add(
        "--checks",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="test the contract and the assertions, as by default",
    )
    add("--adopt", action="store_true", help="take over a table that napkin did not create")
    history = "the history, in place of metadata_url"
    add("-Q", "--metadata-connection-string", metavar="URL", help=history)
    add_database_flags(parser)


def create(options: argparse.Namespace) -> None:
    project = load_project(options)
    table = one_table(project, options.name)
    days, key = days_of(table, options), Bare(options.entry_date or today())
    path, edits = backfills.path_of(project, table), Edits(project.masker)
    earlier = backfills.entries_of(project, table)
    if place := next((entry.place for entry in earlier if str(entry.date) == key), None):
        hint = "edit that one, or give another --entry-date"
        raise InputError.at(place, "bad-backfill", f"there is an entry of {key} already", hint)
    said: dict[str, Any] = {"start_date": Bare(days.start), "end_date": Bare(days.end)}
    said |= {"excluded_dates": sorted(map(Bare, days.excluded))} if days.excluded else {}
    said["reason"] = options.reason or f"Make {counted(len(days), 'day')} again"
    said["watchers"] = options.watcher or list(table.settings.texts("owners"))
    edits.set(path, [], {key: said | {"status": INITIATE}} | (edits.get(path) or {}))
    try:
        backfills.entries_in(parse_document(edits.text(path).lstrip("\ufeff"), path), table, path)
    except InputError as error:
        # The new entry has no place in the file yet, so the one in its way is shown.
        other = next(entry for entry in earlier if entry.status == INITIATE)
        clash = error.diagnostics[0]
        raise InputError.at(other.place, clash.code, clash.message, clash.hint) from None
    edits.save()
    print(f"added the entry {key} to {shown(path)}")


def validate(options: argparse.Namespace) -> int:
    project = load_project(options)
    tables = set(tables_named(project, options.name))
    # With dry runs of its own, the suite parses no SQL ahead.
    suite = Suite(project, [backfill_checks], dry_runs=DryRuns(project))
    if options.name is None:
        _warn_of_strays(project)
    checks = [check for check in suite.checks.values() if check.table in tables]
    if not checks and options.name:
        path = shown(backfills.path_of(project, tables.pop()))
        raise UsageError(f"{options.name} has no backfill to check: there is no {path}")
    if not checks and options.format == "text":
        print(f"no table has a {backfills.FILE}")
        return 0
    return report(suite, checks, options)


def _warn_of_strays(project: Project) -> None:
    known = {backfills.path_of(project, table) for table in project.tables.values()}
    for path in sorted(set(project.scripts.sql_folder.rglob(backfills.FILE)) - known):
        log.warning("%s is not in the folder of any table, and is not read", shown(path))


def info(options: argparse.Namespace) -> None:
    project = load_project(options)
    found = entries_named(project, options.name)
    chosen = [entry for entry in found if options.status in (None, entry.status)]
    _print(project, [entry.facts() for entry in chosen], options.format, "there is no such entry")


def scheduled(options: argparse.Namespace) -> None:
    project = load_project(options)
    found = [e for e in entries_named(project, options.name) if e.status == options.status]
    facts = []
    if found:
        with (
            connected(project, options, False) as warehouse,
            closing(warehouse.session()) as session,
        ):
            this = RunContext(project, warehouse)
            this.look(session)
            found = [entry for entry in found if reviewed.needs_work(this, session, entry)]
            facts = [entry.facts() | _tables_of(session, entry) for entry in found]
    if options.json_path:
        text = json.dumps(project.masker.data(facts), indent=2) + "\n"
        write_output(options.json_path, text, _lists_entries, options.force)
    _print(project, facts, options.format, f"no entry waits for {options.status.lower()}")


def _lists_entries(text: str) -> bool:
    with suppress(ValueError):
        found = json.loads(text)
        is_list = isinstance(found, list)
        return is_list and all(isinstance(e, dict) and "staging_table" in e for e in found)
    return False


def _tables_of(session: Session, entry: BackfillEntry) -> dict[str, str]:
    return {
        "qualified_table_name": str(entry.table.db_name),
        "staging_table": str(reviewed.staging_name(session, entry)),
        "backup_table": str(reviewed.backup_name(session, entry)),
    }


def _print(project: Project, facts: list[dict[str, Any]], form: str, when_empty: str) -> None:
    facts = project.masker.data(facts)
    if form == "json":
        print(json.dumps(facts, indent=2))
        return
    keys = "table entry_date status start_date end_date excluded_dates watchers reason".split()
    rows = [[_cell(each[key]) for key in keys] for each in facts]
    print(as_table([key.partition("_")[0] for key in keys], rows) if rows else when_empty)


def _cell(value: str | list[str]) -> str:
    return ", ".join(value) if isinstance(value, list) else " ".join(value.split())
