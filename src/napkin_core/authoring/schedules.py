"""Edits what says when tables are built: the spec's dags and schedules, and backfill.yaml."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

from napkin_core.authoring.spec_edits import SpecLocations
from napkin_core.common.files import absolute, shown
from napkin_core.common.results import counted
from napkin_core.common.yaml.document import parse_document, placed
from napkin_core.common.yaml.editing import Edits
from napkin_core.common.yaml.writer import Bare, Inline, plain
from napkin_core.diagnostics import COMMAND_LINE, InputError, Place, UsageError
from napkin_core.plan import backfills
from napkin_core.plan.backfills import INITIATE, Days
from napkin_core.plan.schedules import Schedules, dag_named, dag_problems
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.project.spec.sections import Dag

DEFAULT_DAGS = ("default", "bqetl_default")


def add_dag(project: Project, name: str, settings: dict[str, Any], file: str | None) -> Path:
    """Writes a dag to `file`, or else beside the last dag. Gives the file that it wrote."""
    known = project.spec.dags
    if name in known:
        raise UsageError(f"the dag {name} exists, in {shown(known[name].place.file)}")
    settings, place = plain(settings), Place(COMMAND_LINE)
    for problem in dag_problems(name, Dag(placed(settings, place))):
        raise UsageError(problem.message.replace('"start_date"', "--start-date"))
    usual = list(known.values())[-1].place.file if known else COMMAND_LINE
    path = absolute(file or (project.spec.file if usual == COMMAND_LINE else usual), Path.cwd())
    edits = Edits(project.masker)
    edits.set(path, ["dags", name], settings)
    edits.save()
    return path


def dag_removal(schedules: Schedules, name: str) -> Edits:
    """Gives the edits, not yet saved, that remove a dag and the schedules of its tables."""
    places, edits = SpecLocations(schedules.project), Edits()
    dag_named(schedules.dags, name)
    holders = [file for file in places.files if name in (edits.get(file, ["dags"]) or {})]
    if not holders:
        raise UsageError(f"the dag {name} is in no file of the spec")
    for file in holders:
        edits.delete(file, ["dags", name] if len(edits.get(file, ["dags"])) > 1 else ["dags"])
    for table in schedules.tasks(name):
        for location in places.of(table):
            edits.delete(*location.at("schedule"))
    return edits


def dag_for_new_table(project: Project, wanted: str | None) -> str | None:
    dags = project.spec.dags
    if wanted:
        dag_named(dags, wanted)
    return wanted or next((name for name in DEFAULT_DAGS if name in dags), None)


def schedule_tables(
    project: Project, tables: list[Table], settings: dict[str, Any], load: Callable[[], Project]
) -> list[Table]:
    """Sets keys of each table's schedule, and gives the tables as the edited spec has them."""
    places, edits = SpecLocations(project), Edits(project.masker)
    if dag := settings.get("dag"):
        dag_named(project.spec.dags, dag)
    for table in tables:
        if not dag and not table.schedule:
            raise UsageError(f"{table.name} is in no dag yet; name one with --dag")
        if settings:
            locations = [location.at("schedule") for location in places.of(table)]
            location = next((each for each in locations[::-1] if edits.get(*each)), locations[0])
            edits.set(*location, Inline((edits.get(*location) or {}) | settings))
    edits.save()
    schedules = Schedules(load())
    now = [schedules.project.tables[table.name] for table in tables]
    if problem := next((p for table in now for p in schedules.problems_of_task(table)), None):
        edits.undo()
        raise UsageError(f"{problem.message}; {problem.hint}" if problem.hint else problem.message)
    return now


def add_backfill_entry(
    project: Project, table: Table, day: date, days: Days, reason: str | None, watchers: list[str]
) -> Path:
    """Adds an entry, whose key is `day`, at the top of the table's backfill.yaml."""
    key = Bare(day)
    path, edits = backfills.path_of(project, table), Edits(project.masker)
    earlier = backfills.entries_of(project, table)
    if place := next((each.place for each in earlier if str(each.date) == key), None):
        hint = "edit that one, or give another --entry-date"
        raise InputError.at(place, "bad-backfill", f"there is an entry of {key} already", hint)
    entry: dict[str, Any] = {"start_date": Bare(days.start), "end_date": Bare(days.end)}
    if days.excluded:
        entry["excluded_dates"] = sorted(map(Bare, days.excluded))
    entry["reason"] = reason or f"Make {counted(len(days), 'day')} again"
    entry["watchers"] = watchers or list(table.owners)
    edits.set(path, [], {key: entry | {"status": INITIATE}} | (edits.get(path) or {}))
    try:
        backfills.entries_in(parse_document(edits.text(path).lstrip("\ufeff"), path), table, path)
    except InputError as error:
        # The new entry has no place in the file yet, so the one in its way is shown.
        other = next(each for each in earlier if each.status == INITIATE)
        clash = error.diagnostics[0]
        raise InputError.at(other.place, clash.code, clash.message, clash.hint) from None
    edits.save()
    return path
