"""The spec's DAGs and tasks, and what is wrong with them."""

import re
from collections.abc import Callable, Iterator
from datetime import date
from functools import cached_property
from typing import Any

from napkin_core.diagnostics import Diagnostic, Place, did_you_mean, listing
from napkin_core.errors import UsageError
from napkin_core.project.assertions import waits_for
from napkin_core.project.entries import Entry, Table
from napkin_core.project.project import Project
from napkin_core.scheduling.intervals import ONCE, interval_of, span_of
from napkin_core.spec.document import Map

RETRIES, RETRY_DELAY = 2, "30m"
WAIT_PREFIX, WAIT_TIMEOUT = "wait_for__", "6h"

# Airflow's rule for ids, less the names that would be hidden files or too long for one.
_ID = re.compile(r"\w[\w.-]{0,199}")
_ID_RULE = "up to 200 letters, digits, dots, dashes and underscores"
_LONGEST_TAG = 100


def schedule_of(table: Table) -> Map:
    return table.settings.map("schedule")


def task_name(table: Table) -> str:
    usual = re.sub(r"[^\w-]|^-", "_", "__".join(part.text for part in table.name.parts))
    return str(schedule_of(table).get("task_name", usual))


def dag_named(dags: Map, name: str) -> Map:
    if name not in dags:
        raise UsageError(f'there is no dag "{name}"; {_hint(dags, name)}')
    return dags.map(name)


def _hint(dags: Map, name: str) -> str:
    others = f"the spec has {listing(dags)}, and " if dags else ""
    return did_you_mean(name, dags) or f"{others}`napkin dag create` adds one"


def dag_problems(name: str, said: Map, place: Place) -> Iterator[Diagnostic]:
    if not _ID.fullmatch(name):
        yield _problem(f'"{name}" cannot be the name of a dag, which is {_ID_RULE}', place)
    unreadable = list(_unreadable(said))
    yield from unreadable
    for tag, at in said.each("tags"):
        if len(tag) > _LONGEST_TAG:
            yield _problem(f"Airflow takes no tag of over {_LONGEST_TAG} characters", at)
    if unreadable:
        return
    if "start_date" not in said:
        if said.get("catchup") or interval_of(said.get("schedule_interval", "daily")) == ONCE:
            yield _problem('a dag that catches up, or runs once, needs a "start_date"', place)
    elif said.get("end_date", "9") < said["start_date"]:
        message = f"the end, {said['end_date']}, is before the start, {said['start_date']}"
        yield _problem(message, said.at("end_date"))


def _unreadable(said: Map) -> Iterator[Diagnostic]:
    readers: dict[str, Callable[[str], Any]] = {
        "schedule_interval": interval_of,
        "retry_delay": span_of,
        "wait_timeout": span_of,
        "start_date": _day_of,
        "end_date": _day_of,
    }
    for key in (key for key in said if key in readers):
        try:
            readers[key](said[key])
        except ValueError as error:
            yield _problem(str(error), said.at(key))


def _day_of(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text} is not a date") from None


def _problem(message: str, place: Place, hint: str | None = None) -> Diagnostic:
    return Diagnostic("bad-schedule", message, place, hint)


class Schedules:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.dags = project.spec.document.map("dags")
        self.scheduled = [table for table in project.tables.values() if schedule_of(table)]

    def tasks(self, dag: str) -> list[Table]:
        return [table for table in self.scheduled if schedule_of(table)["dag"] == dag]

    def problems_of_dag(self, name: str) -> Iterator[Diagnostic]:
        return dag_problems(name, self.dags.map(name), self.dags.key_at(name))

    def problems_of_task(self, table: Table) -> Iterator[Diagnostic]:
        said, name = schedule_of(table), task_name(table)
        dag, named_at = said["dag"], said.at("task_name")
        if dag not in self.dags:
            yield _problem(f'there is no dag "{dag}"', said.at("dag"), _hint(self.dags, dag))
        yield from _unreadable(said)
        hint = 'give it another "task_name"'
        if not _ID.fullmatch(name) or name.startswith(WAIT_PREFIX):
            rule = f"{_ID_RULE}, and does not start with {WAIT_PREFIX}"
            yield _problem(
                f'"{name}" cannot be the name of a task, which is {rule}', named_at, hint
            )
        elif others := [other.name for other in self._by_task[dag, name] if other is not table]:
            yield _problem(f'{listing(others)} is the task "{name}" of {dag} too', named_at, hint)

    @cached_property
    def _by_task(self) -> dict[tuple[str, str], list[Table]]:
        found: dict[tuple[str, str], list[Table]] = {}
        for table in self.scheduled:
            found.setdefault((schedule_of(table)["dag"], task_name(table)), []).append(table)
        return found

    @cached_property
    def _waits(self) -> dict[Entry, list[Entry]]:
        return waits_for(self.project, self.scheduled)

    def above(self, table: Table) -> list[Table]:
        """The nearest scheduled tables that it needs, and those with no schedule on the way."""
        found: dict[Entry, None] = {table: None}
        readers: list[Entry] = [table]
        for reader in readers:
            parents = [e for e in self._waits[reader] if e not in found]
            found |= dict.fromkeys(parents)
            readers += [e for e in parents if isinstance(e, Table) and not schedule_of(e)]
        return [entry for entry in found if isinstance(entry, Table) and entry is not table]

    def waiting_for(self, dag: str) -> list[str]:
        tasks = set(self.tasks(dag))
        readers = (t for t in self.scheduled if t not in tasks and tasks & set(self.above(t)))
        return list(dict.fromkeys(schedule_of(table)["dag"] for table in readers))
