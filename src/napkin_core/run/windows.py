"""The days that an update replaces, and how a table's rows compare with a batch on each day."""

import math
from collections.abc import Sequence
from datetime import date, datetime
from functools import partial
from typing import NamedTuple

from napkin_core.common.days import Window, moved, today
from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.plan.dates import day_offset
from napkin_core.plan.programs import Program
from napkin_core.project.actions.base import Action
from napkin_core.project.actions.incremental import IncrementalByTime
from napkin_core.run.context import BuildContext
from napkin_core.sql.dialect import Family
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.sql_type import DOUBLE
from napkin_core.warehouses.model import Mark

MOST_COLUMNS = 1000
"""PostgreSQL selects no more than 1,664."""
_is_close = partial(math.isclose, rel_tol=1e-9, abs_tol=1e-9)
"""A sum of floats depends on the order of its rows."""

_GROUPABLE = {Family.NUMBER, Family.TEXT, Family.BOOLEAN, Family.DATE, Family.INSTANT, Family.UUID}


class DayTotals(NamedTuple):
    """The count, the earliest time and the sums of one day's rows."""

    rows: int
    earliest: str
    sums: dict[str, float]
    """By column."""

    def below(self, other: "DayTotals") -> set[str]:
        """The columns whose sums are smaller here."""
        smaller = (name for name, total in self.sums.items() if total < other.sums[name])
        return {name for name in smaller if not _is_close(self.sums[name], other.sums[name])}

    def differing(self, other: "DayTotals") -> set[str]:
        return self.below(other) | other.below(self)

    def is_like(self, other: "DayTotals") -> bool:
        return self.rows == other.rows and not self.differing(other)


def shared_columns(program: Program, one: Shape, other: Shape) -> list[Column]:
    """The columns that both shapes have, in a type by which every engine can group."""
    found = []
    for column in one.columns:
        twin, family = other.find(column, program.dialect.columns), column.type.family
        is_groupable = family in _GROUPABLE or program.dialect.dynamic_types
        if twin and twin.type.family is family and is_groupable:
            found.append(column)
    return found[:MOST_COLUMNS]


def stored_rows(context: BuildContext, program: Program) -> str:
    """The table's rows, in a form that can follow FROM."""
    every_row = context.session.every_row(program.table.db_name)
    if every_row == "TRUE":
        return program.name
    return f"(SELECT * FROM {program.name} WHERE {every_row})"


def totals_by_day(
    context: BuildContext, program: Program, relation: str | Text, numbers: Sequence[str]
) -> dict[date, DayTotals]:
    """The totals of each day of the program's window. `relation` is SQL that can follow FROM."""
    day, double = program.syntax.day_of.format(program.time), context.session.type_text_of(DOUBLE)
    totals = [f"sum(CAST({program.dialect.quote(name)} AS {double}))" for name in numbers]
    texts = map(program.syntax.as_text.format, (day, f"min({program.time})"))
    values = ", ".join([*texts, "count(*)", *totals])
    ending = f" AS side WHERE {program.within()} GROUP BY {day}"
    query = program.text(f"SELECT {values} FROM ", relation, ending)
    with context.blaming(query):
        rows = context.session.fetch(query.value)
    found = {}
    for text, first, count, *sums in rows:
        if text is not None:
            by_column = {name: total or 0 for name, total in zip(numbers, sums, strict=True)}
            found[day_of(text)] = DayTotals(count, first, by_column)
    return found


def days_with_rows_lacking(
    context: BuildContext, program: Program, relation: str, other: str, columns: Sequence[str]
) -> set[date]:
    """The days on which `relation` has a row, by those columns, that `other` lacks."""
    labels = ["the_day", *(f"c{n}" for n in range(len(columns)))]
    values = [program.syntax.day_of.format(program.time), *columns]
    cells = ", ".join(f"{value} AS {label}" for value, label in zip(values, labels, strict=True))
    sides = "\nUNION ALL ".join(
        f"SELECT {cells}, {sign} AS n FROM {name} AS side WHERE {program.within()}"
        for name, sign in ((relation, 1), (other, -1))
    )
    grouping = f"GROUP BY {', '.join(labels)} HAVING sum(n) > 0"
    lacking = f"SELECT the_day FROM (\n{sides}\n) AS sides {grouping}"
    day = program.syntax.as_text.format("the_day")
    query = program.text(f"SELECT DISTINCT {day} FROM ({lacking}) AS lacking")
    with context.blaming(query):
        return {day_of(text) for (text,) in context.session.fetch(query.value) if text is not None}


def day_of(text: str) -> date:
    """An infinite time, or one outside the years 1 to 9999, is the first or the last day."""
    if text.startswith("-") or "BC" in text:
        return date.min
    return date.fromisoformat(text[:10]) if text[4:5] == "-" else date.max


def windows(context: BuildContext, latest: date | None) -> Sequence[Window | None]:
    """The batches of this run. A table that has no days has one, with no window."""
    action = context.table.create_action
    if not isinstance(action, IncrementalByTime):
        return [None]
    return action.windows(latest, moved(context.run.day or today(), day_offset(context.table)))


def earlier_windows(context: BuildContext, mark: Mark) -> list[Window]:
    """The days that no run has made, since `start_date` has been moved back."""
    action = IncrementalByTime(context.table)
    start = action.first_window.cutoff
    days = Window(start, date.fromisoformat(mark.get("start", str(start))))
    return action.batches(days) if days.cutoff < days.until else []


def last_reachable_day(context: BuildContext) -> date:
    """The last day that this run can reach. A later row says nothing of what has been loaded."""
    offset = day_offset(context.table)
    return min(moved(context.run.day or today(), offset), moved(today(), max(offset, 0)))


def reached_day(context: BuildContext, mark: Mark | None) -> date | None:
    """The latest day that runs have loaded into an existing table, or None if they have not."""
    if mark and "reached" in mark:
        return date.fromisoformat(mark["reached"]) if mark["reached"] else None
    # It is adopted, or another action or an earlier release has built it.
    built = datetime.fromisoformat(mark["at"]).date() if mark and "at" in mark else today()
    until = moved(built, max(day_offset(context.table), 0) + 1)
    return latest_day(context, context.table.db_name, Window(until=until))


def latest_loaded_day(context: BuildContext, reached: date | None) -> date | None:
    """The table's last day up to `reached`. Later rows are dated ahead, or come from a backfill."""
    if reached is None:
        return None
    return latest_day(context, context.table.db_name, Window(until=moved(reached, 1)))


def latest_day(context: BuildContext, relation: Name, within: Window) -> date | None:
    """The last day on which the table, or a stage with its columns, has rows within a window."""
    program, rows = _rows(context, relation, [within])
    latest = program.syntax.as_text.format(f"max({program.time})")
    text = context.session.value(f"SELECT {latest} FROM {rows}")
    return day_of(text) if text else None


def has_rows_in(context: BuildContext, relation: Name, days: list[Window]) -> bool:
    _, rows = _rows(context, relation, days)
    return bool(context.session.fetch(f"SELECT 1 FROM {rows} LIMIT 1"))


def past_query(context: BuildContext, program: Program) -> str:
    """The table's rows before the program's window."""
    name, cutoff = context.table.db_name, program.days.cutoff
    _, rows = _rows(context, name, [Window(until=cutoff)])
    return f"SELECT * FROM {rows} AND 1 = 0" if cutoff == date.min else f"SELECT * FROM {rows}"


def _rows(context: BuildContext, relation: Name, days: list[Window]) -> tuple[Program, str]:
    """A program with the relation's columns, and what follows FROM for its rows of those days."""
    program = context.run.program(context.table)
    program.shape = context.session.columns(relation)
    program.require_columns(program.action.each(Action.timestamp_column), context.table.db_name)
    every_row = context.session.every_row(relation)
    return program, f"{program.dialect.sql(relation)} WHERE {program.within(days)} AND {every_row}"
