"""The days that an update of an `incremental_by_time` table replaces."""

from datetime import date

from napkin_core.project.entries import Table
from napkin_core.project.scripts import Window
from napkin_core.sandbox.connection import quote


def after(table: Table, first: list[Window], latest: date | None) -> list[Window]:
    """`first` are those of a first build, and `latest` is the last day that the table holds."""
    looked_back = (latest or date.min).toordinal() - table.options.get("lookback_days", 0)
    cutoff = date.fromordinal(max(looked_back, first[0].cutoff.toordinal()))
    if "date_parameter" in table.options:
        return [window for window in first if window.cutoff >= cutoff] or first[-1:]
    return [Window(cutoff)]


def day_of(table: Table) -> str:
    return f"CAST({quote(table.options['timestamp_column'])} AS DATE)"


def inside(table: Table, window: Window) -> str:
    test = f"{day_of(table)} >= DATE '{window.cutoff}'"
    if window.until < date.max:
        test += f" AND {day_of(table)} < DATE '{window.until}'"
    return test
