"""`napkin query`: create, schedule, info, run and initialize, each about one table's query."""

import argparse
import io
import json
import sys
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any

from napkin_core.authoring.new_entries import create_table
from napkin_core.authoring.schedules import DEFAULT_DAGS, dag_for_new_table, schedule_tables
from napkin_core.cli.options import Options, Parser
from napkin_core.cli.output import log, one_line
from napkin_core.cli.run import add_running_flags, build_tables
from napkin_core.common.files import shown
from napkin_core.common.text_table import as_cell, as_table, kept_as_text, visible
from napkin_core.common.yaml.writer import Inline, as_inline
from napkin_core.diagnostics import InputError, UsageError
from napkin_core.plan.selection import Choice, tables_named
from napkin_core.project import backends
from napkin_core.run.ad_hoc import result_of, store, stored_as, table_or_file
from napkin_core.run.context import RunContext
from napkin_core.run.table_info import add_costs, add_last_updates, spec_facts
from napkin_core.sql.types.sql_type import distinct_names
from napkin_core.warehouses.model import Rows

ROWS_SHOWN = 100


def add_query(parser: Parser) -> None:
    about = "write a new table: its SQL file, and its entry in the spec"
    command = parser.command("create", about, create)
    command.add("NAME", "its name, such as shop.orders")
    command.add("--owner OWNER...", "who answers for it; repeatable")
    either, dags = command.add_mutually_exclusive_group(), " or ".join(DEFAULT_DAGS)
    command.add("--dag DAG", f"the dag that builds it (default: one called {dags})", either)
    command.add("--no-schedule", "put it in no dag", either)
    command.add_shared("tree")

    command = parser.command("schedule", "put tables in a dag", schedule)
    command.add("NAME", "a selector, or a SQL file")
    command.add("--dag DAG", "the dag that builds them (default: the one that they are in)")
    about = "a run waits until the one before has succeeded"
    command.add("--depends-on-past", about, action=argparse.BooleanOptionalAction)
    command.add("--task-name NAME", "the task's id (default: from the table's name)")
    command.add_shared("tree")

    about = "show the owners, tags, schedule, inputs and last update of tables"
    command = parser.command("info", about, info)
    command.add("[NAME]", "a selector, or a SQL file (default: all)")
    about = "ask the database when each was last built (default: only DuckDB and SQLite)"
    command.add("--last-updated", about, action=argparse.BooleanOptionalAction)
    command.add("--cost", "ask BigQuery how many bytes a run would process")
    command.add_shared("format", "database", "tree")

    command = parser.command("run", "print a table's result or a SQL file's, or store it", run)
    command.add("NAME", "a table of the spec, or a SQL file")
    command.add("--destination-table NAME", "store the result under this db name")
    command.add("--adopt", "replace a destination that napkin did not create")
    formats = ("text", "csv", "json")
    command.add("--format", "text (default), csv or json", choices=formats, default="text")
    about = "print exact values, with no ' before CSV text that a spreadsheet takes for a formula"
    command.add("--raw", about)
    about = f"the most rows to print (default: {ROWS_SHOWN} as text, else all)"
    command.add("--limit N", about, type=int)
    command.add_shared("database", "tree")

    command = parser.command("initialize", "build a table for the first time", initialize)
    command.add("NAME", "a table of the spec, or its SQL file")
    command.add("--skip-existing", "do nothing if it exists")
    command.add("--force", "rebuild it even if it has rows")
    add_running_flags(command)
    command.add_shared("tree")


def create(options: Options) -> None:
    project = options.load_project()
    settings: dict[str, Any] = {"owners": options.owner} if options.owner else {}
    dag = None if options.no_schedule else dag_for_new_table(project, options.dag)
    if dag:
        settings["schedule"] = Inline(dag=dag)
    for path in create_table(project, options.name, settings, options.load_project):
        print(f"wrote {shown(path)}")
    if not dag and not options.no_schedule:
        log.info("it is in no dag; `napkin query schedule` puts it in one")


def schedule(options: Options) -> None:
    project, keys = options.load_project(), ("dag", "task_name", "depends_on_past")
    settings = {key: value for key in keys if (value := getattr(options, key)) is not None}
    tables = tables_named(project, options.name)
    for table in schedule_tables(project, tables, settings, options.load_project):
        print(f"{table.name} is built by {table.schedule.dag}")


def info(options: Options) -> None:
    project = options.load_project()
    facts = {table: spec_facts(project, table) for table in tables_named(project, options.name)}
    is_local = project.backend in (backends.DUCKDB, backends.SQLITE)
    if options.last_updated or (options.last_updated is None and is_local):
        try:
            with options.session(project) as (warehouse, session):
                add_last_updates(RunContext(project, warehouse), session, facts)
        except UsageError as error:
            if options.last_updated:
                raise
            log.warning("the last updates are not known: %s", error)
    if options.cost:
        if project.backend is not backends.BIGQUERY:
            raise UsageError(f"--cost is for BigQuery, and the backend is {project.backend.name}")
        with options.database(project) as warehouse:
            add_costs(RunContext(project, warehouse), facts)
    options.print_result(list(facts.values()), lambda each: "\n\n".join(map(_info_text, each)))


def _info_text(facts: dict[str, Any]) -> str:
    lines = [facts["name"]]
    for key, value in facts.items():
        if key == "last_updated":
            value = f"{value[:19].replace('T', ' ')} UTC" if value else "never, by napkin"
        elif key == "bytes_processed":
            value = "not known" if value is None else f"{value:,} ({value / 2**30:,.2f} GiB)"
        elif key == "earlier_sql":
            key = "note"
        elif key == "schedule":
            texts = {k: v if isinstance(v, str) else as_inline(v) for k, v in (value or {}).items()}
            value = [f"{name}: {text}" for name, text in texts.items()] or "none"
        if value not in (None, []) and not (key.endswith("name") and value == facts["name"]):
            lines.append(f"  {key.replace('_', ' ')}: {one_line(value)}")
    return "\n".join(map(visible, lines))


def run(options: Options) -> int:
    project = options.load_project()
    table = table_or_file(project, options.name)
    if not table.is_made_by_sql:
        raise UsageError(f"{table.name} is made by {table.action}, not by a query")
    destination = options.destination_table and stored_as(project, table, options.destination_table)
    with options.database(project, is_writing=bool(destination)) as warehouse:
        context = RunContext(project, warehouse, options.adopt)
        try:
            if destination:
                count = store(context, destination) or 0
                print(project.masker(f"stored {count:,} rows in {destination.db_name}"))
            else:
                with result_of(context, table) as rows:
                    _print_rows(rows, options)
        except InputError as error:
            options.print_diagnostics(error.diagnostics)
            return 1
    return 0


def _print_rows(rows: Rows, options: Options) -> None:
    form, limit, redactor = options.format, options.limit, options.redactor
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


def initialize(options: Options) -> int:
    project = options.load_project()
    table = table_or_file(project, options.name)
    if project.tables.get(table.name) is not table:
        raise UsageError(f"{options.name} builds no table of the spec")
    with options.session(project) as (_, session):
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
    return build_tables(project, selection, options, "query initialize", is_redo=options.force)
