"""The dag commands that read and edit the spec: create, info and remove."""

import argparse
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from napkin_core.cli.dag_generate import dag_files, dags_matching, generate
from napkin_core.cli.databases import add_yes_flag, confirm
from napkin_core.cli.logs import log
from napkin_core.cli.projects import add_tree_flags, day, load_project, whole_number
from napkin_core.diagnostics import COMMAND_LINE, Place, listing
from napkin_core.errors import UsageError
from napkin_core.files import absolute, shown
from napkin_core.flags import DEFAULT_SPEC, GivenFlag
from napkin_core.layout import visible
from napkin_core.messages import counted
from napkin_core.scheduling import dags
from napkin_core.scheduling.dags import RETRIES, RETRY_DELAY, Schedules, task_name
from napkin_core.schemas.places import Places
from napkin_core.spec.document import placed
from napkin_core.spec.editing import Edits
from napkin_core.spec.notation import plain

Command = Callable[[argparse.Namespace], int | None]

_SETTINGS = "schedule_interval start_date owner description tags email retries retry_delay".split()


def add_dag(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(metavar="COMMAND", title="commands", required=True)

    def command(action: Command, about: str) -> argparse.ArgumentParser:
        added = commands.add_parser(action.__name__, help=about, description=about)
        added.set_defaults(run=lambda options: action(_with_dags_config(options)))
        add = added.add_argument
        if action in (info, generate):
            add("name", metavar="NAME", nargs="?", help="where * matches anything (default: all)")
        else:
            add("name", metavar="NAME", help="the dag's name")
        if action in (generate, remove):
            folder = "the folder of the DAG files (default: ../dags, from the spec)"
            add("-o", "--output-dir", type=Path, metavar="DIR", help=folder)
        add("--dags-config", metavar="FILE", help="a further spec, which holds the dags")
        add_tree_flags(added)
        return added

    add = command(create, "add a dag to the spec").add_argument
    when = "a cron line, a span such as 3h, or once, hourly, daily, weekly, monthly or yearly"
    add("--schedule-interval", metavar="WHEN", required=True, help=when)
    add("--start-date", type=day, metavar="DAY", help="the first day that it runs for")
    add("--owner", help="who answers for it")
    add("--description", metavar="TEXT", help="what it is for")
    add("--tag", dest="tags", metavar="TAG", action="append", help="a label; repeatable")
    add("--email", action="append", help="where Airflow sends alerts; repeatable")
    retries = f"how often a failed task is tried again (default: {RETRIES})"
    add("--retries", type=whole_number(0), metavar="N", help=retries)
    add("--retry-delay", metavar="SPAN", help=f"the wait before that (default: {RETRY_DELAY})")

    add = command(info, "show dags and their settings").add_argument
    add("--with-tasks", action="store_true", help="also list the tables of each")
    add("--format", choices=("text", "json"), default="text", help="text (default) or json")

    add = command(generate, "write an Airflow 3 file for each dag").add_argument
    add("-f", "--force", action="store_true", help="overwrite files that napkin did not write")
    add("--project-dir", metavar="DIR", help="where the working directory is on Airflow's workers")
    start = "how a worker starts napkin (default: napkin)"
    add("--napkin-command", metavar="COMMAND", default="napkin", help=start)

    add_yes_flag(command(remove, "remove a dag, its tables' schedules and its generated file"))


def _with_dags_config(options: argparse.Namespace) -> argparse.Namespace:
    """`dag create` makes the file if it is missing."""
    file = options.dags_config
    if file and ("schedule_interval" not in options or Path(file).exists()):
        is_named = any(step.flag == "spec-file" for step in options.spec_steps)
        files = [file] if is_named else [DEFAULT_SPEC, file]
        options.spec_steps += tuple(GivenFlag("spec-file", each) for each in files)
    return options


def create(options: argparse.Namespace) -> None:
    project, name = load_project(options), options.name
    known = project.spec.document.map("dags")
    if name in known:
        raise UsageError(f"the dag {name} exists, in {shown(known.key_at(name).file)}")
    said = plain({k: getattr(options, k) for k in _SETTINGS if getattr(options, k) is not None})
    place = Place(COMMAND_LINE)
    for problem in dags.dag_problems(name, placed(said, place), place):
        raise UsageError(problem.message.replace('"start_date"', "--start-date"))
    file = known.key_at(list(known)[-1]).file if known else project.spec.file
    file = project.spec.file if file == COMMAND_LINE else file
    file = absolute(options.dags_config or file, Path.cwd())
    edits = Edits(project.masker)
    edits.set(file, ["dags", name], said)
    edits.save()
    print(f"added the dag {name} to {shown(file)}; `napkin query schedule` gives it tables")


def info(options: argparse.Namespace) -> None:
    project = load_project(options)
    schedules, facts = Schedules(project), []
    for name in dags_matching(schedules, options.name):
        tasks = [{"task": task_name(t), "table": str(t.name)} for t in schedules.tasks(name)]
        each = {"name": name, **plain(schedules.dags.map(name)), "tables": len(tasks)}
        facts.append(project.masker.data(each | ({"tasks": tasks} if options.with_tasks else {})))
    if options.format == "json":
        print(json.dumps(facts, indent=2))
    else:
        texts = ("\n".join(map(visible, _lines(each))) for each in facts)
        print("\n\n".join(texts) or "the spec has no dags; `napkin dag create` adds one")


def _lines(facts: dict[str, Any]) -> Iterator[str]:
    yield facts["name"]
    for key, value in facts.items():
        if key not in ("name", "tasks"):
            text = ", ".join(value) if isinstance(value, list) else " ".join(str(value).split())
            yield f"  {key.replace('_', ' ')}: {text}"
    yield from (f"    {task['table']}, as {task['task']}" for task in facts.get("tasks", ()))


def remove(options: argparse.Namespace) -> int:
    project, name = load_project(options), options.name
    schedules, places, edits = Schedules(project), Places(project), Edits()
    dags.dag_named(schedules.dags, name)
    tables = schedules.tasks(name)
    holders = [file for file in places.files if name in (edits.get(file, ["dags"]) or {})]
    if not holders:
        raise UsageError(f"the dag {name} is in no file of the spec")
    also = f", and the schedule of {listing(t.name for t in tables)}" if tables else ""
    if not confirm(f"Remove the dag {name}{also}?", options):
        return 1
    for file in holders:
        edits.delete(file, ["dags", name] if len(edits.get(file, ["dags"])) > 1 else ["dags"])
    for spot in (spot.at("schedule") for table in tables for spot in places.of(table)):
        edits.delete(*spot)
    edits.save()
    print(f"removed the dag {name}, and the schedule of {counted(len(tables), 'table')}")
    files = dag_files(project, options)
    if files.is_own(path := files.path(name)):
        path.unlink()
        print(f"removed {shown(path)}")
    elif path.exists():
        log.warning("%s is left, since it is not as napkin wrote it", shown(path))
    if waiting := schedules.waiting_for(name):
        log.warning("generate %s again, or it goes on waiting for %s", listing(waiting), name)
    return 0
