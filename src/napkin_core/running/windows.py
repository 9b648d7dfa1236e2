"""The days that a run of an `incremental_by_time` table replaces."""

from datetime import date, datetime

from napkin_core.errors import InputError
from napkin_core.names import Name
from napkin_core.planning.days import moved, today
from napkin_core.planning.programs import Program
from napkin_core.planning.run_dates import day_offset
from napkin_core.project.entries import Table
from napkin_core.project.scripts import Window
from napkin_core.running.comparisons import day_of
from napkin_core.running.context import BuildContext
from napkin_core.sandbox.actions import missing_column
from napkin_core.warehouses.model import Mark


def windows(work: BuildContext, latest: date | None) -> list[Window | None]:
    """One, but for a query that makes a day at a time, which runs up to the run's day."""
    table = work.table
    if table.action != "incremental_by_time":
        return [None]
    last = moved(work.run.day or today(), day_offset(table))
    cutoff = cutoff_after(work, min(latest, last) if latest else None)
    if "date_parameter" not in table.options:
        return [Window(cutoff)]
    return [*_each_day(Window(cutoff, moved(max(last, cutoff), 1)))]


def earlier_windows(work: BuildContext, mark: Mark) -> list[Window]:
    """The days that no run has made, since `start_date` has been moved back."""
    start = work.project.scripts.first_window(work.table).cutoff
    days = Window(start, date.fromisoformat(mark.get("start", str(start))))
    if days.until <= days.cutoff:
        return []
    return _each_day(days) if "date_parameter" in work.table.options else [days]


def _each_day(days: Window) -> list[Window]:
    starts = (moved(days.cutoff, n) for n in range((days.until - days.cutoff).days))
    return [Window(day, moved(day, 1)) for day in starts]


def cutoff_after(work: BuildContext, latest: date | None) -> date:
    start = work.project.scripts.first_window(work.table).cutoff
    return max(start, moved(latest, -lookback(work.table))) if latest else start


def lookback(table: Table) -> int:
    return int(table.options.get("lookback_days", 0))


def horizon(work: BuildContext) -> date:
    """The last day that this run can reach. A later row says nothing of what has been loaded."""
    offset = day_offset(work.table)
    return min(moved(work.run.day or today(), offset), moved(today(), max(offset, 0)))


def reached_day(work: BuildContext, mark: Mark | None) -> date | None:
    """The latest day that runs have loaded into the table, which exists. None if they have not."""
    if mark and "reached" in mark:
        return date.fromisoformat(mark["reached"]) if mark["reached"] else None
    # It is adopted, or another action or an earlier release has built it.
    built = datetime.fromisoformat(mark["at"]).date() if mark and "at" in mark else today()
    until = moved(built, max(day_offset(work.table), 0) + 1)
    return latest_day(work, work.table.db_name, Window(until=until))


def latest_loaded_day(work: BuildContext, reached: date | None) -> date | None:
    """Later rows are dated ahead, or a backfill has put them there."""
    if reached is None:
        return None
    return latest_day(work, work.table.db_name, Window(until=moved(reached, 1)))


def latest_day(work: BuildContext, relation: Name, within: Window) -> date | None:
    """Of the table, or of a stage that has its columns."""
    program = _about(work, relation)
    latest = program.syntax.as_text.format(f"max({program.time})")
    text = work.session.value(f"SELECT {latest} FROM {_rows(work, program, relation, [within])}")
    return day_of(text) if text else None


def has_rows_in(work: BuildContext, relation: Name, stretches: list[Window]) -> bool:
    rows = _rows(work, _about(work, relation), relation, stretches)
    return bool(work.session.fetch(f"SELECT 1 FROM {rows} LIMIT 1"))


def past_query(work: BuildContext, program: Program) -> str:
    """The table's rows before the program's window."""
    name, cutoff = work.table.db_name, program.days.cutoff
    rows = _rows(work, _about(work, name), name, [Window(until=cutoff)])
    return f"SELECT * FROM {rows} AND 1 = 0" if cutoff == date.min else f"SELECT * FROM {rows}"


def _about(work: BuildContext, relation: Name) -> Program:
    table, program = work.table, work.run.program(work.table)
    column, place = table.options["timestamp_column"], table.options.at("timestamp_column")
    program.shape = work.session.columns(relation)
    if program.shape.find(column, program.dialect.columns) is None:
        raise InputError(missing_column(column, place, table.db_name, program.shape))
    return program


def _rows(work: BuildContext, program: Program, relation: Name, stretches: list[Window]) -> str:
    every_row = work.session.every_row(relation)
    return f"{program.dialect.sql(relation)} WHERE {program.within(stretches)} AND {every_row}"
