"""The `query` commands that edit the spec: create and schedule."""

import argparse
from functools import partial
from typing import Any

from napkin_core.authoring.new_tables import create_table
from napkin_core.authoring.spec_locations import Places
from napkin_core.cli.logs import log
from napkin_core.cli.options import add_tree_flags, load_project, tables_named
from napkin_core.common.errors import UsageError
from napkin_core.common.files import shown
from napkin_core.common.yaml.editing import Edits, Inline
from napkin_core.plan.schedules import Schedules, dag_named, schedule_of

DEFAULT_DAGS = ("default", "bqetl_default")


def add_create_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="its name, such as shop.orders")
    parser.add_argument("--owner", action="append", help="who answers for it; repeatable")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--dag", help=f"the dag that builds it (default: one called {' or '.join(DEFAULT_DAGS)})")
    add("--no-schedule", action="store_true", help="put it in no dag")
    add_tree_flags(parser)
    parser.set_defaults(run=create)


def add_schedule_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", help="a selector, or a SQL file")
    add("--dag", help="the dag that builds them (default: the one that they are in)")
    add(
        "--depends-on-past",
        action=argparse.BooleanOptionalAction,
        help="a run waits until the one before has succeeded",
    )
    add("--task-name", metavar="NAME", help="the task's id (default: from the table's name)")
    add_tree_flags(parser)
    parser.set_defaults(run=schedule)


def create(options: argparse.Namespace) -> None:
    project = load_project(options)
    dags = project.spec.document.map("dags")
    dag = options.dag or next((name for name in DEFAULT_DAGS if name in dags), None)
    settings: dict[str, Any] = {"owners": options.owner} if options.owner else {}
    if dag and not options.no_schedule:
        dag_named(dags, dag)
        settings["schedule"] = Inline(dag=dag)
    for path in create_table(project, options.name, settings, partial(load_project, options)):
        print(f"wrote {shown(path)}")
    if not dag and not options.no_schedule:
        log.info("it is in no dag; `napkin query schedule` puts it in one")


def schedule(options: argparse.Namespace) -> None:
    project = load_project(options)
    tables, places, edits = (
        tables_named(project, options.name),
        Places(project),
        Edits(project.masker),
    )
    if options.dag:
        dag_named(project.spec.document.map("dags"), options.dag)
    given = {key: getattr(options, key) for key in ("dag", "task_name", "depends_on_past")}
    given = {key: value for key, value in given.items() if value is not None}
    for table in tables:
        if not options.dag and not schedule_of(table):
            raise UsageError(f"{table.name} is in no dag yet; name one with --dag")
        for key, value in given.items():
            spots = [spot.at("schedule") for spot in places.of(table)]
            spot = next((s for s in spots[::-1] if edits.get(*s)), spots[0])
            edits.set(*spot, Inline((edits.get(*spot) or {}) | {key: value}))
    edits.save()
    schedules = Schedules(load_project(options))
    now = [schedules.project.tables[table.name] for table in tables]
    if problem := next((p for table in now for p in schedules.problems_of_task(table)), None):
        edits.undo()
        raise UsageError(f"{problem.message}; {problem.hint}" if problem.hint else problem.message)
    for table in now:
        print(f"{table.name} is built by {schedule_of(table)['dag']}")
