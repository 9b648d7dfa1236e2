"""`dag generate`."""

import argparse
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from napkin_core.artifacts.airflow import Launch, dag_source
from napkin_core.artifacts.dag_files import DagFiles
from napkin_core.cli.databases import print_failure
from napkin_core.cli.logs import log
from napkin_core.cli.projects import load_project
from napkin_core.diagnostics import Diagnostic, listing
from napkin_core.errors import InputError, UsageError
from napkin_core.files import absolute, relative, shown
from napkin_core.messages import counted
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.scheduling.dags import Schedules, dag_named, schedule_of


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
