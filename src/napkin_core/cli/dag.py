"""The dag commands: create, info, remove and generate."""

import argparse
import json
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from napkin_core.artifacts.airflow import DagFiles, Launch, dag_source
from napkin_core.authoring.spec_locations import Places
from napkin_core.cli.databases import add_yes_flag, confirm, print_failure
from napkin_core.cli.logs import log
from napkin_core.cli.options import add_tree_flags, day, load_project, whole_number
from napkin_core.common.errors import InputError, UsageError
from napkin_core.common.files import absolute, relative, shown
from napkin_core.common.flags import DEFAULT_SPEC, GivenFlag
from napkin_core.common.results import counted
from napkin_core.common.text_table import visible
from napkin_core.common.yaml.document import placed
from napkin_core.common.yaml.editing import Edits
from napkin_core.common.yaml.writer import plain
from napkin_core.diagnostics import COMMAND_LINE, Diagnostic, Place, listing
from napkin_core.plan.schedules import (
    RETRIES,
    RETRY_DELAY,
    Schedules,
    dag_named,
    dag_problems,
    schedule_of,
    task_name,
)
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.sandbox.dry_runs import DryRuns


def dags_matching(schedules: Schedules, pattern: str | None) -> list[str]:
    found = [name for name in schedules.dags if fnmatchcase(name, pattern or "*")]
    if pattern and not found:
        dag_named(schedules.dags, pattern)
    return found


def dag_files(project: Project, options: argparse.Namespace) -> DagFiles:
    return DagFiles(_folder(project, options), project.spec, project.masker)


def _folder(project: Project, options: argparse.Namespace) -> Path:
    return absolute(options.output_dir or project.spec.file.parent / "../dags", Path.cwd())


def generate(options: argparse.Namespace) -> int:
    project = load_project(options)
    schedules = Schedules(project)
    names = dags_matching(schedules, options.name)
    tables = [t for name in names for t in schedules.tasks(name)]
    tables = tables if options.name else schedules.scheduled
    if problems := list(dict.fromkeys(_problems(schedules, names, tables))):
        print_failure(project, InputError(*problems))
        return 1
    for warning in dict.fromkeys(_warnings(schedules, tables)):
        log.warning("%s", warning)
    launch, files = _launch(project, options), dag_files(project, options)
    sources = {name: dag_source(schedules, name, launch) for name in names if schedules.tasks(name)}
    changed = files.write(sources, options.force)
    for name in names:
        path, tasks = files.path(name), counted(len(schedules.tasks(name)), "task")
        done = f"{'wrote' if path in changed else 'kept'} {shown(path)}: {tasks}"
        print(done if name in sources else f"{name} has no tables, and so no file")
    for path in files.own():
        if path.stem not in sources and (path.stem in names or not options.name):
            path.unlink()
            print(f"removed {shown(path)}")
    if not names:
        print("the spec has no dags; `napkin dag create` adds one")
    return 0


def _problems(schedules: Schedules, names: list[str], tables: list[Table]) -> Iterator[Diagnostic]:
    """Whatever would give a file that does not load, or one that lacks an edge."""
    project = schedules.project
    involved = dict.fromkeys([*tables, *(other for t in tables for other in schedules.above(t))])
    for table in involved:
        if schedule_of(table):
            yield from schedules.problems_of_task(table)
        if cycle := project.graph.cycle_through(table):
            yield DryRuns(project).explain_cycle(cycle)
    for table in tables:
        if not project.sql(table).is_readable:
            yield from project.sql(table).problems
    for name in dict.fromkeys([*names, *(schedule_of(table).get("dag", "") for table in involved)]):
        if name in schedules.dags:
            yield from schedules.problems_of_dag(name)


def _warnings(schedules: Schedules, tables: list[Table]) -> Iterator[str]:
    unbuilt: dict[Table, None] = {}
    for table in tables:
        for other in schedules.above(table):
            dag = schedule_of(other).get("dag")
            if dag is None:
                unbuilt[other] = None
            elif dag != schedule_of(table)["dag"]:
                if "schedule_interval" not in schedules.dags.map(dag):
                    yield f"{dag} has no schedule_interval, so no other dag waits for it"
    if unbuilt:
        yield f"tasks read tables that no dag builds: {listing(table.name for table in unbuilt)}"


def _launch(project: Project, options: argparse.Namespace) -> Launch:
    """Tasks read the spec as this command did, from the same folder."""
    request, here, folder = project.spec.request, Path.cwd(), _folder(project, options)
    words = [f"--{s.flag}={s.value}" if s.value else f"--{s.flag}" for s in request.steps]
    words += [f"--{name}={value}" for name, value in request.options.items()]
    for word in [*words, f"--napkin-command={options.napkin_command}"]:
        if project.masker.has_whole_secret(word):
            raise UsageError(
                f"{word.partition('=')[0]} has a secret, which would be written into the DAG; "
                "use --arg-file, or ${NAME} in a URL"
            )
    way_back = str(relative(here.resolve(), folder.resolve()))
    nearby = way_back if folder.is_relative_to(here) else str(here)
    spec = request.spec_files[0]
    return Launch(options.napkin_command, options.project_dir or nearby, spec, tuple(words))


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
    for problem in dag_problems(name, placed(said, place), place):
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
    dag_named(schedules.dags, name)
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
