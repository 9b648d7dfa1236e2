"""The variables and parameters that take the date of a run."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

from napkin_core.project.entries import Table
from napkin_core.project.project import Project

_DATE = re.compile(r"(?:19|20)\d\d(?:-[01]\d(?:-[0-3]\d)?|[01]\d[0-3]\d)(?!\d)")
_FORMATS = {7: "%Y-%m", 8: "%Y%m%d", 10: "%Y-%m-%d"}
_PARTS = {
    **dict.fromkeys(["year", "yyyy", "y"], "%Y"),
    **dict.fromkeys(["month", "mm", "m"], "%m"),
    **dict.fromkeys(["day", "dd", "d"], "%d"),
}
# They differ in year, month, day and weekday.
_SAMPLE_DAYS = (date(2001, 10, 13), date(2012, 11, 21))


def date_variables(project: Project, table: Table) -> dict[str, Any]:
    """The table's variables that hold a date, or a part of one."""
    variables = project.scripts.variables(table).items()
    return {name: value for name, value in variables if _spelt_like(name, value, date.max)}


def given_to_this_run(project: Project) -> frozenset[str]:
    """The names of the variables that may have another value in the next run."""
    return frozenset({"run_date", *project.spec.arguments})


def sample_values(variables: dict[str, Any], sample: int = 0) -> dict[str, Any]:
    """The same variables, with one fixed day in place of the date that each holds."""
    return {n: _spelt_like(n, value, _SAMPLE_DAYS[sample]) for n, value in variables.items()}


def moving_parameters(table: Table, variables: Collection[str]) -> set[str]:
    """The @parameters that take a run's date. A `date_parameter` follows the window instead."""
    dated = set(table.schedule.date_parameters)
    names = {"run_date", *variables}
    if parameter := table.create_action.date_parameter:
        return {f"@{name.lower()}" for name in names - dated} - {f"@{parameter.lower()}"}
    return {f"@{name.lower()}" for name in names | dated}


def _spelt_like(name: str, value: Any, day: date) -> str | int | None:
    """A day in the format of a variable's value, or None if that value is no date."""
    if not isinstance(value, str | int | date):
        return None
    text, part = str(value), _PARTS.get(name.lower().rpartition("_")[2])
    if found := _DATE.match(text):
        text = day.strftime(_FORMATS[found.end()]) + text[found.end() :]
    elif part and text.isdigit():
        text = day.strftime(part)
    else:
        return None
    return int(text) if isinstance(value, int) else text


def day_offset(table: Table) -> int:
    """The days from a run's date to the day that the table makes in that run."""
    return table.schedule.date_partition_offset


def dated_parameters(project: Project, table: Table, day: date) -> dict[str, date]:
    """The values of the schedule's `date_parameters`, as in the run that makes this day."""
    offsets, arguments = table.schedule.date_parameters, project.spec.arguments
    with suppress(ValueError, OverflowError):
        if offsets and table.create_action.date_parameter:
            run_date = day - timedelta(day_offset(table))
        else:
            run_date = date.fromisoformat(str(arguments.get("run_date")))
        return {k: run_date + timedelta(days) for k, days in offsets.items() if k not in arguments}
    return {}
