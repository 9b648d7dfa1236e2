"""A DAG as a Python file for Airflow 3. All of the user's text goes in as string literals."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any

from napkin_core.common.files import absolute, read_text, relative, shown
from napkin_core.common.names import spelt
from napkin_core.common.yaml.editing import Edits
from napkin_core.diagnostics import Diagnostic, InputError, UsageError, listing
from napkin_core.plan.schedules import (
    ONCE,
    WAIT_PREFIX,
    Interval,
    Schedules,
    interval_of,
    later_in_the_day,
    span_of,
    task_name,
)
from napkin_core.project import backends
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.project.spec.sections import Dag, Schedule, TaskSettings
from napkin_core.sandbox.dry_runs import DryRuns

_EPOCH = datetime.fromtimestamp(0, UTC)
_LONGEST_ID = 250


class _Code(str):
    """Text that is written as Python code, and not as a string literal."""


def launch_of(project: Project, folder: Path, command: str, project_dir: str | None) -> list[str]:
    """Writes the constants by which a task reads the spec as this project was read."""
    request, here = project.spec.request, Path.cwd()
    words = [f"--{s.flag}={s.value}" if s.value else f"--{s.flag}" for s in request.steps]
    words += [f"--{name}={value}" for name, value in request.options.items()]
    for word in [*words, f"--napkin-command={command}"]:
        if project.masker.has_whole_secret(word):
            raise UsageError(
                f"{word.partition('=')[0]} has a secret, which would be written into the DAG; "
                "use --arg-file, or ${NAME} in a URL"
            )
    way_back = str(relative(here.resolve(), folder.resolve()))
    nearby = way_back if folder.is_relative_to(here) else str(here)
    start, where = "Path(__file__).resolve().parent", _python(project_dir or nearby)
    return [
        f'NAPKIN = shlex.split(os.environ.get("NAPKIN_COMMAND", {_python(command)}))',
        f'PROJECT = {start} / os.environ.get("NAPKIN_PROJECT", {where})',
        f"SPEC = {_python(request.spec_files[0])}",
        f"ARGUMENTS = {_python(words)}",
    ]


def blocking_problems(
    schedules: Schedules, names: list[str], tables: list[Table]
) -> Iterator[Diagnostic]:
    """Finds whatever would give a file that does not load, or one that lacks an edge."""
    project = schedules.project
    involved = dict.fromkeys([*tables, *(other for t in tables for other in schedules.above(t))])
    for table in involved:
        if table.schedule:
            yield from schedules.problems_of_task(table)
        if cycle := project.graph.cycle_through(table):
            yield DryRuns(project).explain_cycle(cycle)
    for table in tables:
        if not project.sql(table).is_readable:
            yield from project.sql(table).problems
    for name in dict.fromkeys([*names, *(table.schedule.dag for table in involved)]):
        if name in schedules.dags:
            yield from schedules.problems_of_dag(name)


def unwatched_inputs(schedules: Schedules, tables: list[Table]) -> Iterator[str]:
    """Describes the inputs for which the tasks of these tables cannot wait."""
    unbuilt: dict[Table, None] = {}
    for table in tables:
        for other in schedules.above(table):
            dag = other.schedule.dag
            if not other.schedule:
                unbuilt[other] = None
            elif dag != table.schedule.dag and not _has_interval(schedules, dag):
                yield f"{dag} has no schedule_interval, so no other dag waits for it"
    if unbuilt:
        yield f"tasks read tables that no dag builds: {listing(table.name for table in unbuilt)}"


def dag_source(schedules: Schedules, name: str, launch: list[str]) -> str:
    writer = _Writer(schedules, name)
    sections = [
        "\n".join([*writer.imports(), "", *launch, *writer.constants()]),
        _part("tasks"),
        *([_part("waits")] if writer.waits else []),
        "\n".join(writer.body()),
    ]
    return "\n\n\n".join(sections) + "\n"


def _part(name: str) -> str:
    return (files("napkin_core.artifacts") / f"airflow_{name}.txt").read_text("utf-8").strip()


class _Writer:
    def __init__(self, schedules: Schedules, name: str) -> None:
        self._schedules = schedules
        self._name = name
        self._dag = schedules.dags[name]
        self._interval = _interval(self._dag)
        self._parents = {
            table: [other for other in schedules.above(table) if self._can_follow(other)]
            for table in schedules.tasks(name)
        }
        above = (other for others in self._parents.values() for other in others)
        outside = dict.fromkeys(other for other in above if other not in self._parents)
        self.waits = {table: _wait_name(table, number) for number, table in enumerate(outside)}

    def _can_follow(self, table: Table) -> bool:
        dag = table.schedule.dag
        return dag == self._name or _has_interval(self._schedules, dag)

    def imports(self) -> Iterator[str]:
        yield from ("import os", "import shlex")
        yield "from datetime import datetime, timedelta, timezone"
        yield from ("from pathlib import Path", "")
        yield "from airflow.providers.standard.hooks.subprocess import SubprocessHook"
        if self.waits:
            yield "from airflow.providers.standard.sensors.external_task import ExternalTaskSensor"
        yield "from airflow.sdk import DAG, BaseOperator"
        if self._timetable:
            yield f"from airflow.timetables.interval import {self._timetable}"
        if self.waits:
            yield "from croniter import croniter"

    @property
    def _timetable(self) -> str | None:
        """Names the timetable, since Airflow's settings decide what a bare cron line means."""
        if self._interval in (None, ONCE):
            return None
        return f"{'Cron' if isinstance(self._interval, str) else 'Delta'}DataIntervalTimetable"

    def constants(self) -> Iterator[str]:
        # Airflow runs on Python 3.10, which has no datetime.UTC.
        yield "UTC = timezone.utc"
        if self.waits:
            yield f"INTERVAL = {_python(self._interval)}"
            yield "TICK = timedelta(seconds=1)"

    def body(self) -> Iterator[str]:
        yield f"with {_call('DAG', self._dag_settings(), '')} as dag:"
        yield "    tasks = {}"
        for table, name in self.waits.items():
            yield self._task("ExternalTaskSensor", name, self._wait_settings(table))
        for table in self._parents:
            yield self._task("Napkin", task_name(table), _task_settings(table))
        if any(self._parents.values()):
            yield ""
        for table, parents in self._parents.items():
            for name in (self.waits.get(parent) or task_name(parent) for parent in parents):
                yield f"    tasks[{_python(name)}] >> tasks[{_python(task_name(table))}]"

    def _task(self, kind: str, name: str, settings: dict[str, Any]) -> str:
        return f"    tasks[{_python(name)}] = {_call(kind, {'task_id': name} | settings, '    ')}"

    def _dag_settings(self) -> dict[str, Any]:
        dag, interval = self._dag, self._interval
        zone = ', "UTC"' if isinstance(interval, str) else ""
        timetable = self._timetable and _Code(f"{self._timetable}({_python(interval)}{zone})")
        defaults = {
            "owner": dag.owner,
            "email": dag.email or None,
            "email_on_failure": dag.given(Dag.email_on_failure),
            "email_on_retry": dag.given(Dag.email_on_retry),
            "retries": dag.retries,
            "retry_delay": span_of(dag.retry_delay),
            "depends_on_past": dag.given(TaskSettings.depends_on_past),
        }
        is_one_file = self._schedules.project.backend in (backends.DUCKDB, backends.SQLITE)
        return {
            "dag_id": self._name,
            "description": dag.description,
            "schedule": "@once" if interval == ONCE else timetable or _Code("None"),
            "start_date": _start(dag, interval),
            "end_date": _end(dag),
            "catchup": dag.catchup,
            "max_active_runs": dag.max_active_runs,
            "max_active_tasks": 1 if is_one_file else None,
            "tags": dag.tags or None,
            "default_args": _Code(_call("dict", defaults, "    ")),
        }

    def _wait_settings(self, table: Table) -> dict[str, Any]:
        own = table.schedule
        dag = self._schedules.dags[own.dag]
        interval = _interval(dag)
        starts = (_start(each, interval) for each in (dag, own) if each.start_date)
        latest = max(filter(None, starts), default=None)
        start = _start(dag, interval) if interval == ONCE else latest
        times = ", ".join(map(_python, (interval, start, _end(dag))))
        timeout = span_of(self._dag.wait_timeout)
        timeout += later_in_the_day(interval, than=self._interval)
        return {
            "external_dag_id": own.dag,
            "external_task_id": task_name(table),
            "execution_date_fn": _Code(f"run_of({times})"),
            "failed_states": ["failed", "upstream_failed"],
            "mode": "reschedule",
            "timeout": int(timeout.total_seconds()),
            "depends_on_past": False,
        }


def _task_settings(table: Table) -> dict[str, Any]:
    schedule, delay = table.schedule, table.schedule.given(Schedule.retry_delay)
    return {
        "table": spelt(table.name),
        "owner": ", ".join(table.owners) or None,
        "start_date": _start(schedule, None),
        "depends_on_past": schedule.given(TaskSettings.depends_on_past),
        "retries": schedule.given(Schedule.retries),
        "retry_delay": span_of(delay) if delay else None,
    }


def _wait_name(table: Table, number: int) -> str:
    name = f"{WAIT_PREFIX}{table.schedule.dag}.{task_name(table)}"
    return name if len(name) <= _LONGEST_ID else f"{name[: _LONGEST_ID - 10]}.{number}"


def _has_interval(schedules: Schedules, name: str) -> bool:
    return name in schedules.dags and schedules.dags[name].has(Dag.schedule_interval)


def _interval(dag: Dag) -> Interval | None:
    return None if dag.schedule_interval is None else interval_of(dag.schedule_interval)


def _start(section: TaskSettings, interval: Interval | None) -> datetime | None:
    """Aligns the start, since Airflow counts spans sometimes from it and sometimes from 1970."""
    if section.start_date is None:
        return None
    start = datetime.fromisoformat(section.start_date).replace(tzinfo=UTC)
    return start + (_EPOCH - start) % interval if isinstance(interval, timedelta) else start


def _end(dag: Dag) -> datetime | None:
    return datetime.fromisoformat(f"{dag.end_date}T23:59Z") if dag.end_date else None


def _call(function: str, settings: dict[str, Any], indent: str) -> str:
    """Leaves out the settings that are None."""
    lines = (f"{indent}    {k}={_python(v)},\n" for k, v in settings.items() if v is not None)
    return f"{function}(\n{''.join(lines)}{indent})"


def _python(value: Any) -> str:
    match value:
        case _Code():
            return value
        case str() if value.isprintable():
            return json.dumps(value, ensure_ascii=False)
        case list() | tuple():
            return f"[{', '.join(map(_python, value))}]"
        case datetime():
            numbers = value.timetuple()[: 6 if value.timestamp() % 86400 else 3]
            return f"datetime({', '.join(map(str, numbers))}, tzinfo=UTC)"
        case timedelta():
            minutes, rest = divmod(int(value.total_seconds()), 60)
            return f"timedelta(minutes={minutes}{f', seconds={rest}' if rest else ''})"
    return repr(value)


class DagFiles:
    """The folder of generated DAG files, in which only this spec's unedited files are touched."""

    def __init__(self, project: Project, folder: Path | None) -> None:
        spec = project.spec
        self.folder = absolute(folder or spec.file.parent / "../dags", Path.cwd())
        self._redactor = project.masker
        self._owner = [spec.name, spec.file.name]

    def path(self, dag: str) -> Path:
        return self.folder / f"{dag}.py"

    def write(self, sources: dict[str, str], force: bool) -> list[Path]:
        """Writes all of the files or none, and gives those that changed."""
        edits = Edits(self._redactor)
        for dag, source in sources.items():
            path = self.path(dag)
            if path.exists() and not force and not self.is_own(path):
                raise UsageError(
                    f"{shown(path)} was not written for this spec, or has been edited; "
                    "move it, or overwrite it with `napkin dag generate -f`"
                )
            edits.write(path, f"{self._heading(source)}\n{source}")
        return edits.save()

    def is_own(self, path: Path) -> bool:
        """Tells whether napkin wrote the file for this spec, and nobody has edited it."""
        try:
            heading, _, source = read_text(path).partition("\n")
        except InputError:
            return False
        return heading == self._heading(source)

    def dags(self) -> list[str]:
        return [path.stem for path in sorted(self.folder.glob("*.py"))]

    def remove_own(self, dags: Iterable[str]) -> list[Path]:
        paths = list(filter(self.is_own, map(self.path, dags)))
        for path in paths:
            path.unlink()
        return paths

    def _heading(self, source: str) -> str:
        """Holds no text from the user, which Python might take for the file's encoding."""
        digest = hashlib.sha256(json.dumps([self._owner, source]).encode()).hexdigest()[:16]
        return f"# Written by `napkin dag generate`. Change the spec, not this file. [{digest}]"
