"""`query info`: what the spec, and the database, say of tables."""

import argparse
import json
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from napkin_core.cli.databases import add_database_flags, connected
from napkin_core.cli.logs import log
from napkin_core.cli.options import add_tree_flags, load_project, tables_named
from napkin_core.common.errors import InputError, UsageError
from napkin_core.common.files import shown
from napkin_core.common.text_table import visible
from napkin_core.common.yaml.editing import flow_text
from napkin_core.project import backends
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.run.ad_hoc import bytes_processed
from napkin_core.run.context import RunContext
from napkin_core.run.earlier_sql import earlier_sql_note
from napkin_core.run.marks import written_at
from napkin_core.run.released_marks import upgraded

Facts = dict[str, Any]


def add_info_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", nargs="?", help="a selector, or a SQL file (default: all)")
    add(
        "--last-updated",
        action=argparse.BooleanOptionalAction,
        help="ask the database when each was last built (default: only DuckDB and SQLite)",
    )
    add("--cost", action="store_true", help="ask BigQuery how many bytes a run would process")
    add("--format", choices=("text", "json"), default="text", help="text (default) or json")
    add_database_flags(parser)
    add_tree_flags(parser)
    parser.set_defaults(run=info)


def info(options: argparse.Namespace) -> None:
    project = load_project(options)
    facts = {table: _facts(project, table) for table in tables_named(project, options.name)}
    if options.last_updated:
        _add_last_updates(project, options, facts)
    elif options.last_updated is None and project.backend in (backends.DUCKDB, backends.SQLITE):
        try:
            _add_last_updates(project, options, facts)
        except UsageError as error:
            log.warning("the last updates are not known: %s", error)
    if options.cost:
        _add_costs(project, options, facts)
    masked = project.masker.data(list(facts.values()))
    if options.format == "json":
        print(json.dumps(masked, indent=2))
    else:
        print("\n\n".join("\n".join(map(visible, _lines(each))) for each in masked))


def _facts(project: Project, table: Table) -> Facts:
    schedule = dict(table.settings.map("schedule"))
    dag = project.spec.document.map("dags").map(schedule.get("dag", ""))
    if "schedule_interval" in dag:
        schedule["schedule_interval"] = dag["schedule_interval"]
    return {
        "name": str(table.name),
        "db_name": str(table.db_name),
        "description": table.settings.get("description"),
        "file": shown(project.file_of(table)),
        "target": project.target(table),
        "action": table.action,
        "owners": list(table.settings.texts("owners") or dag.texts("owner")),
        "tags": list(table.tags),
        "schedule": schedule or None,
        "inputs": [str(entry.name) for entry in project.graph.parents[table]],
    }


def _add_last_updates(
    project: Project, options: argparse.Namespace, facts: dict[Table, Facts]
) -> None:
    with connected(project, options, False) as warehouse, closing(warehouse.session()) as session:
        run = RunContext(project, warehouse)
        marks = {
            session.key(relation.name): relation.mark
            for relation in session.relations_near([table.db_name for table in facts])
        }
        for table, each in facts.items():
            mark = marks.get(session.key(table.db_name))
            each["last_updated"] = written_at(mark)
            if table.is_incremental:
                each["earlier_sql"] = earlier_sql_note(project, table, upgraded(run, table, mark))


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else flow_text(value)


def _add_costs(project: Project, options: argparse.Namespace, facts: dict[Table, Facts]) -> None:
    if project.backend is not backends.BIGQUERY:
        raise UsageError(f"--cost is for BigQuery, and the backend is {project.backend.name}")
    with connected(project, options, False) as warehouse:
        run = RunContext(project, warehouse)
        for table, each in facts.items():
            try:
                each["bytes_processed"] = bytes_processed(run, table)
            except InputError as error:
                each["bytes_processed"] = None
                log.warning(
                    "the cost of %s is not known: %s", table.name, error.diagnostics[0].message
                )


def _lines(facts: Facts) -> Iterator[str]:
    yield facts["name"]
    for key, value in facts.items():
        if key == "last_updated":
            value = f"{value[:19].replace('T', ' ')} UTC" if value else "never, by napkin"
        elif key == "bytes_processed":
            value = "not known" if value is None else f"{value:,} ({value / 2**30:,.2f} GiB)"
        elif key == "earlier_sql":
            key = "note"
        elif key == "schedule":
            value = [f"{k}: {_as_text(item)}" for k, item in (value or {}).items()] or "none"
        if value not in (None, []) and not (key.endswith("name") and value == facts["name"]):
            text = ", ".join(value) if isinstance(value, list) else " ".join(str(value).split())
            yield f"  {key.replace('_', ' ')}: {text}"
