"""The spec's DAGs and tasks, when each runs, and what is wrong with them."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, timedelta
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from napkin_core.diagnostics import Diagnostic, Place, UsageError, did_you_mean, listing
from napkin_core.project.assertions import waits_for
from napkin_core.project.entries import Entry, Table
from napkin_core.project.project import Project
from napkin_core.project.spec.sections import Dag, Schedule, TaskSettings

ONCE = "once"

Interval = str | timedelta
"""A cron line, ONCE, or a span."""

_WORDS = {
    "hourly": "0 * * * *",
    "daily": "0 0 * * *",
    "weekly": "0 0 * * 0",
    "monthly": "0 0 1 * *",
    "quarterly": "0 0 1 */3 *",
    "yearly": "0 0 1 1 *",
    ONCE: ONCE,
}
_SPAN = re.compile(r"(?=.)(?:(\d{1,4})d)?(?:(\d{1,5})h)?(?:(\d{1,6})m)?(?:(\d{1,7})s)?")
_FIELDS = ("minute", "hour", "day of the month", "month", "day of the week")


def span_of(text: str) -> timedelta:
    """Reads a span such as 1d12h. Raises ValueError with a message for the user."""
    found = _SPAN.fullmatch(text)
    if found is None:
        raise ValueError(f'"{text}" is no span of time, such as 30m, 3h or 1d12h')
    days, hours, minutes, seconds = (int(number or 0) for number in found.groups())
    return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)


def interval_of(text: str) -> Interval:
    """Reads a DAG's schedule_interval. Raises ValueError with a message for the user."""
    fields = text.split()
    word = text.strip().lower().removeprefix("@")
    if word in _WORDS:
        return _WORDS[word]
    if _SPAN.fullmatch(word) and span_of(word) >= timedelta(minutes=1):
        return span_of(word)
    if len(fields) < 2:
        kinds = f"a cron line, a span from 1m up, or one of {', '.join(_WORDS)}"
        raise ValueError(f'"{text}" is not {kinds}')
    if len(fields) != len(_FIELDS):
        raise ValueError(f'a cron line has five fields, and "{text}" has {len(fields)}')
    return _cron_line(fields)


def later_in_the_day(interval: Interval | None, than: Interval | None) -> timedelta:
    """The most by which one DAG is due after another, if neither runs more often than daily."""
    times, others = _times_of_day(interval), _times_of_day(than)
    if not times or not others:
        return timedelta()
    return max(max(times) - min(others), timedelta())


def _times_of_day(interval: Interval | None) -> list[timedelta]:
    """A DAG's earliest and latest time of day, or none if it runs more often than daily."""
    from croniter import croniter

    midnight, day = timedelta(), timedelta(days=1)
    if interval is None or interval == ONCE:
        return []
    if isinstance(interval, timedelta):
        if interval < day:
            return []
        return [midnight, day] if interval % day else [midnight]
    minutes, hours = croniter.expand(interval)[0][:2]
    if len(minutes) > 1 or len(hours) > 1 or "*" in (*minutes, *hours):
        return []
    return [timedelta(hours=hours[0], minutes=minutes[0])]


def _cron_line(fields: list[str]) -> str:
    """Checks a cron line with croniter, as Airflow does."""
    from croniter import CroniterBadDateError, croniter

    line = " ".join(fields)
    for position, (name, field) in enumerate(zip(_FIELDS, fields, strict=True)):
        alone = " ".join(field if n == position else "*" for n in range(len(fields)))
        # R is a new random number each time that the line is read.
        if not croniter.is_valid(alone) or field.lower().startswith("r"):
            raise ValueError(f'in the cron line "{line}", "{field}" is no {name}')
    try:
        croniter(line, datetime(2000, 1, 1, tzinfo=UTC)).get_next()
    except (CroniterBadDateError, ValueError):
        raise ValueError(f'the cron line "{line}" names a day that never comes') from None
    return line


WAIT_PREFIX = "wait_for__"

# Airflow's rule for ids, less the names that would be hidden files or too long for one.
_ID = re.compile(r"\w[\w.-]{0,199}")
_ID_RULE = "up to 200 letters, digits, dots, dashes and underscores"
_LONGEST_TAG = 100


def task_name(table: Table) -> str:
    usual = re.sub(r"[^\w-]|^-", "_", "__".join(part.text for part in table.name.parts))
    return usual if table.schedule.task_name is None else table.schedule.task_name


def dag_named(dags: dict[str, Dag], name: str) -> Dag:
    if name not in dags:
        raise UsageError(f'there is no dag "{name}"; {_hint(dags, name)}')
    return dags[name]


def _hint(dags: dict[str, Dag], name: str) -> str:
    others = f"the spec has {listing(dags)}, and " if dags else ""
    return did_you_mean(name, dags) or f"{others}`napkin dag create` adds one"


def dag_problems(name: str, dag: Dag) -> Iterator[Diagnostic]:
    if not _ID.fullmatch(name):
        yield _problem(f'"{name}" cannot be the name of a dag, which is {_ID_RULE}', dag.place)
    unreadable = list(_unreadable(dag))
    yield from unreadable
    for tag, at in dag.each(Dag.tags):
        if len(tag) > _LONGEST_TAG:
            yield _problem(f"Airflow takes no tag of over {_LONGEST_TAG} characters", at)
    if unreadable:
        return
    if dag.start_date is None:
        if dag.catchup or interval_of(dag.schedule_interval or "daily") == ONCE:
            yield _problem('a dag that catches up, or runs once, needs a "start_date"', dag.place)
    elif dag.end_date and dag.end_date < dag.start_date:
        message = f"the end, {dag.end_date}, is before the start, {dag.start_date}"
        yield _problem(message, dag.at(Dag.end_date))


def _unreadable(section: TaskSettings) -> Iterator[Diagnostic]:
    readers: dict[str, Callable[[str], Any]] = {
        Dag.schedule_interval.key: interval_of,
        Dag.retry_delay.key: span_of,
        Dag.wait_timeout.key: span_of,
        Dag.start_date.key: _day_of,
        Dag.end_date.key: _day_of,
    }
    for key, text in section.settings.items():
        try:
            readers.get(key, str)(text)
        except ValueError as error:
            yield _problem(str(error), section.settings.at(key))


def _day_of(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text} is not a date") from None


def _problem(message: str, place: Place, hint: str | None = None) -> Diagnostic:
    return Diagnostic("bad-schedule", message, place, hint)


class Schedules:
    """The DAGs of a project, and the task that each scheduled table is in one."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.dags = project.spec.dags
        self.scheduled = [table for table in project.tables.values() if table.schedule]

    def matching(self, pattern: str | None) -> list[str]:
        """Gives the dags whose names match a glob. Raises UsageError if there is none."""
        found = [name for name in self.dags if fnmatchcase(name, pattern or "*")]
        if pattern and not found:
            dag_named(self.dags, pattern)
        return found

    def tasks(self, dag: str) -> list[Table]:
        return [table for table in self.scheduled if table.schedule.dag == dag]

    def problems_of_dag(self, name: str) -> Iterator[Diagnostic]:
        return dag_problems(name, self.dags[name])

    def problems_of_task(self, table: Table) -> Iterator[Diagnostic]:
        schedule, name = table.schedule, task_name(table)
        dag, named_at = schedule.dag, schedule.at(Schedule.task_name)
        if dag not in self.dags:
            place = schedule.at(Schedule.dag)
            yield _problem(f'there is no dag "{dag}"', place, _hint(self.dags, dag))
        yield from _unreadable(schedule)
        hint = 'give it another "task_name"'
        if not _ID.fullmatch(name) or name.startswith(WAIT_PREFIX):
            rule = f"{_ID_RULE}, and does not start with {WAIT_PREFIX}"
            message = f'"{name}" cannot be the name of a task, which is {rule}'
            yield _problem(message, named_at, hint)
        elif others := [other.name for other in self._by_task[dag, name] if other is not table]:
            yield _problem(f'{listing(others)} is the task "{name}" of {dag} too', named_at, hint)

    @cached_property
    def _by_task(self) -> dict[tuple[str, str], list[Table]]:
        found: dict[tuple[str, str], list[Table]] = {}
        for table in self.scheduled:
            found.setdefault((table.schedule.dag, task_name(table)), []).append(table)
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
            readers += [e for e in parents if isinstance(e, Table) and not e.schedule]
        return [entry for entry in found if isinstance(entry, Table) and entry is not table]

    def waiting_for(self, dag: str) -> list[str]:
        tasks = set(self.tasks(dag))
        readers = (t for t in self.scheduled if t not in tasks and tasks & set(self.above(t)))
        return list(dict.fromkeys(table.schedule.dag for table in readers))
