"""Which rows of an incremental table were made by other SQL than today's.

The mark's `sql` maps the first day of each stretch to a digest of the SQL that made its rows.
A table that has no days has one stretch.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from datetime import date
from itertools import pairwise

from napkin_core.common.days import ONE_DAY, Window
from napkin_core.common.errors import InputError
from napkin_core.plan.dates import date_variables, moving_parameters, sample_values
from napkin_core.project.actions.incremental import (
    IncrementalByTime,
)
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.sql.parser.tokens import word
from napkin_core.warehouses.model import Mark

MOST_STRETCHES = 12
OTHER_SQL = "other"
"""In place of a digest: SQL that is not known, or more than one."""

Versions = dict[str, str]

_SAMPLE_WINDOW = Window(date(2003, 4, 5), date(2003, 4, 6))


def sql_digest(project: Project, table: Table) -> str:
    """Layout, comments, hooks, the window and variables that hold dates do not change it."""
    dates = date_variables(project, table)
    arguments, moving = sample_values(dates), moving_parameters(table, dates)
    moving.add(f"@{table.create_action.date_parameter}".lower())
    variables = project.scripts.variables(table).items()
    values = {name: v for n, v in variables if (name := f"@{n.lower()}") not in moving}
    statements = [routine.statement for routine in project.sql(table).routines]
    for is_init in (True, False):
        scripts = project.scripts.build(table, is_init, _SAMPLE_WINDOW, arguments)
        statements += [statement for script in scripts for statement in script.statements]
    tokens = (token for statement in filter(None, statements) for token in statement.tokens)
    words = [word(token) or [token.text, values.get(token.text.lower())] for token in tokens]
    return hashlib.sha256(json.dumps(words, default=str).encode()).hexdigest()[:8]


def all_by(digest: str) -> Versions:
    return {str(date.min): digest}


def after_update(versions: Versions, digest: str) -> Versions:
    """Of a table that has no days."""
    return versions if versions == all_by(digest) else all_by(OTHER_SQL)


def after_replacing(
    versions: Versions,
    digest: str,
    replaced: Sequence[Window],
    kept: Sequence[Window],
    has_rows: Callable[[Window], bool],
) -> Versions:
    """Days that have no rows count as made by today's SQL."""
    if versions == all_by(digest):
        return versions
    old = _stretches(versions)
    starts = sorted({day for days in (*old, *replaced, *kept) for day in days} - {date.max})
    new: Versions = {}
    for day in starts:
        is_new = _holds(replaced, day) and not _holds(kept, day)
        new[str(day)] = digest if is_new else next(v for d, v in old.items() if _holds([d], day))
    for days, version in _stretches(_joined(new)).items():
        if version != digest and not has_rows(days):
            new |= {str(day): digest for day in starts if _holds([days], day)}
    new = _joined(new)
    if len(new) > MOST_STRETCHES:
        # A mark must fit in a comment.
        earlier = [day for day, version in new.items() if version != digest]
        new = _joined(new | {day: OTHER_SQL for day in new if earlier[0] <= day <= earlier[-1]})
    return new


def earlier_sql_note(project: Project, table: Table, mark: Mark | None) -> str | None:
    """For the plan and `query info`. None if today's SQL made all its rows."""
    if not (table.is_incremental and mark and "sql" in mark):
        return None
    try:
        digest = sql_digest(project, table)
    except InputError:
        return None
    earlier = _joined({day: str(version != digest) for day, version in mark["sql"].items()})
    spans = [
        _in_words(days) for days, is_earlier in _stretches(earlier).items() if is_earlier == "True"
    ]
    if not spans:
        return None
    redo = f"`napkin redo --one {table.name}`"
    if not isinstance(table.create_action, IncrementalByTime):
        return f"earlier SQL made rows that updates keep; {redo} makes them again"
    return f"earlier SQL made its rows{' and'.join(spans)}; {redo} or a backfill makes them again"


def _in_words(days: Window) -> str:
    if days.cutoff == date.min:
        return "" if days.until == date.max else f" before {days.until}"
    if days.until == date.max:
        return f" from {days.cutoff} on"
    last = days.until - ONE_DAY
    return f" of {last}" if last == days.cutoff else f" of {days.cutoff} to {last}"


def _stretches(versions: Versions) -> dict[Window, str]:
    days = [*map(date.fromisoformat, versions), date.max]
    return dict(zip(map(Window._make, pairwise(days)), versions.values(), strict=True))


def _joined(versions: Versions) -> Versions:
    before = [None, *versions.values()]
    return {day: v for (day, v), last in zip(versions.items(), before, strict=False) if v != last}


def _holds(stretches: Sequence[Window], day: date) -> bool:
    return any(days.cutoff <= day < days.until for days in stretches)
