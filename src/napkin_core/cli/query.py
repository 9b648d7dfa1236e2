"""The `query` commands, each about one table."""

import argparse
import io
import json
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from decimal import Decimal
from functools import partial
from itertools import islice
from pathlib import Path

from napkin_core.cli.databases import add_database_flags, connected, print_failure
from napkin_core.cli.options import add_tree_flags, load_project, one_table
from napkin_core.cli.query_edits import add_create_flags, add_schedule_flags
from napkin_core.cli.query_info import add_info_flags
from napkin_core.cli.run import add_running_flags, build_tables
from napkin_core.common.errors import InputError, UsageError
from napkin_core.common.files import absolute
from napkin_core.common.redaction import Redactor
from napkin_core.common.text_table import as_cell, as_table, kept_as_text
from napkin_core.plan.selection import Choice
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.run.ad_hoc import result_of, stored_as, table_for_file
from napkin_core.run.builds import Build
from napkin_core.run.context import BuildContext, RunContext
from napkin_core.sql.types.sql_type import distinct_names
from napkin_core.warehouses.model import Rows

ROWS_SHOWN = 100


def add_query(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(metavar="COMMAND", title="commands", required=True)
    about = "write a new table: its SQL file, and its entry in the spec"
    add_create_flags(commands.add_parser("create", help=about, description=about))

    about = "put tables in a dag"
    add_schedule_flags(commands.add_parser("schedule", help=about, description=about))

    about = "show the owners, tags, schedule, inputs and last update of tables"
    add_info_flags(commands.add_parser("info", help=about, description=about))

    about = "print a table's result or a SQL file's, or store it"
    run = commands.add_parser("run", help=about, description=about)
    run.add_argument("name", metavar="NAME", help="a table of the spec, or a SQL file")
    run.add_argument(
        "--destination-table", metavar="NAME", help="store the result under this db name"
    )
    run.add_argument(
        "--adopt", action="store_true", help="replace a destination that napkin did not create"
    )
    run.add_argument(
        "--format",
        choices=("text", "csv", "json"),
        default="text",
        help="text (default), csv or json",
    )
    run.add_argument(
        "--raw",
        action="store_true",
        help="print exact values, with no ' before CSV text that a spreadsheet takes for a formula",
    )
    run.add_argument(
        "--limit",
        type=int,
        metavar="N",
        help=f"the most rows to print (default: {ROWS_SHOWN} as text, else all)",
    )
    add_database_flags(run)
    add_tree_flags(run)
    run.set_defaults(run=run_query)

    about = "build a table for the first time"
    first = commands.add_parser("initialize", help=about, description=about)
    first.add_argument("name", metavar="NAME", help="a table of the spec, or its SQL file")
    first.add_argument("--skip-existing", action="store_true", help="do nothing if it exists")
    first.add_argument("--force", action="store_true", help="rebuild it even if it has rows")
    add_running_flags(first)
    add_tree_flags(first)
    first.set_defaults(run=initialize)


def _named(project: Project, text: str) -> Table:
    path = absolute(text, Path.cwd())
    is_file = text.endswith(".sql") and (path.is_file() or "/" in text)
    return table_for_file(project, path) if is_file else one_table(project, text)


def run_query(options: argparse.Namespace) -> int:
    project = load_project(options)
    table = _named(project, options.name)
    if not table.is_made_by_sql:
        raise UsageError(f"{table.name} is made by {table.action}, not by a query")
    destination = options.destination_table and stored_as(project, table, options.destination_table)
    with connected(project, options, is_writing=bool(destination)) as warehouse:
        run = RunContext(project, warehouse, options.adopt)
        try:
            if destination:
                _store(run, destination)
            else:
                with result_of(run, table) as rows:
                    _print(rows, options, project.masker)
        except InputError as error:
            print_failure(project, error)
            return 1
    return 0


def _store(run: RunContext, table: Table) -> None:
    with closing(run.warehouse.session()) as session:
        run.look(session)
        session.create_namespace(table.db_name)
        rows = Build(BuildContext(run, table, session), is_redo=False).run()
    print(run.project.masker(f"stored {rows or 0:,} rows in {table.db_name}"))


def _print(rows: Rows, options: argparse.Namespace, redactor: Redactor) -> None:
    form, limit = options.format, options.limit
    limit = ROWS_SHOWN if limit is None and form == "text" else limit
    values = islice(rows.values, None if limit is None else max(limit, 0))
    mask = redactor.known if options.raw else redactor

    def line_of(row: Sequence[object], written: Callable[[Sequence[object]], str]) -> str:
        """Masking the line itself could take a quote or a comma from it."""
        line = written(row)
        return line if mask(line) == line else written([_masked(cell, mask) for cell in row])

    names = [mask(name) for name in rows.names]
    if form == "text":
        print(as_table(names, ([_masked(cell, mask) for cell in row] for row in values)))
        if next(rows.values, None) is not None:
            print("there are more rows; --limit or --format csv shows them", file=sys.stderr)
    elif form == "csv":
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Windows would change the line breaks inside values.
            sys.stdout.reconfigure(newline="\n")
        as_line = partial(_as_csv_line, is_raw=options.raw)
        print(as_line(names))
        sys.stdout.writelines(line_of(row, as_line) + "\n" for row in values)
    else:
        keys, opening = distinct_names(names), "["
        for row in values:
            text = line_of(row, lambda cells: _as_json(dict(zip(keys, cells, strict=True))))
            print(f"{opening}\n  {text}", end="")
            opening = ","
        print("[]" if opening == "[" else "\n]")


def _masked(value: object, mask: Callable[[str], str]) -> object:
    if isinstance(value, dict):
        return {mask(str(key)): _masked(item, mask) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item, mask) for item in value]
    if value is None:
        return None
    text = value if isinstance(value, str) else as_cell(value)
    masked = mask(text)
    return value if masked == text else masked


def _as_csv_line(row: Sequence[object], is_raw: bool) -> str:
    return ",".join([_as_csv(value, is_raw) for value in row])


def _as_csv(value: object, is_raw: bool) -> str:
    """NULL is an empty cell and empty text is "", as load_file reads them."""
    if value is None:
        return ""
    as_text = _as_json if isinstance(value, list | dict) else as_cell
    text = value if isinstance(value, str) else as_text(value)
    if not is_raw and not isinstance(value, int | float | Decimal):
        text = kept_as_text(text)
    return '"' + text.replace('"', '""') + '"' if not text or set(text) & set(',"\r\n') else text


def _as_json(value: object) -> str:
    """A decimal keeps every digit, which json.dumps would not."""
    if isinstance(value, dict):
        pairs = (f"{json.dumps(str(key))}: {_as_json(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_as_json, value)) + "]"
    if isinstance(value, Decimal | float):
        return as_cell(value) if Decimal(value).is_finite() else json.dumps(str(value))
    return json.dumps(value, default=as_cell)


def initialize(options: argparse.Namespace) -> int:
    project = load_project(options)
    table = _named(project, options.name)
    if project.tables.get(table.name) is not table:
        raise UsageError(f"{options.name} builds no table of the spec")
    with connected(project, options, False) as warehouse, closing(warehouse.session()) as session:
        old = session.relation(table.db_name)
        has_rows = old is not None and old.kind != "VIEW" and session.has_rows(old.name)
    if old and options.skip_existing:
        print(project.masker(f"{table.db_name} exists, and is left alone"))
        return 0
    if has_rows and not options.force:
        message = f"napkin: {table.db_name} has rows already; --force rebuilds it from nothing"
        print(project.masker(message), file=sys.stderr)
        return 1
    selection = dict.fromkeys(project.tables.values(), Choice.SKIPPED) | {table: Choice.FORCED}
    options.yes, options.command = True, "query initialize"
    return build_tables(project, selection, options, is_redo=options.force)
