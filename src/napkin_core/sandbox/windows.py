"""What can be told, with no rows, of how an update covers its window."""

import re
from typing import NamedTuple

from napkin_core.common.days import SAMPLE_WINDOW
from napkin_core.diagnostics import Diagnostic, Place
from napkin_core.plan.moving_dates import MovingDateFinder
from napkin_core.plan.user_sql import own_reads
from napkin_core.project.entries import Entry, Table
from napkin_core.project.project import Project
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sql.types.lineage import ANY_COLUMN, LineageRole

FILTER_BY_WINDOW = "choose its rows by {{ cutoff }} and {{ until }}, or by a date_parameter"

_LIMIT = re.compile(r"(?i)\b(limit|top|fetch\s+first)\s+(?!1\b)\d")


def is_only_filtered_by_itself(dry_runs: DryRuns, table: Table) -> bool:
    """Whether the table reads its own rows only to choose the new ones, as a watermark does."""
    project = dry_runs.project
    reads = own_reads(project, table)
    # With a LIMIT, each run would give the same first rows of the window, and get no further.
    if not reads or _LIMIT.search(reads[-1].text.value):
        return False
    edges = (edge for column, each in dry_runs.flows_of(table).items() if column for edge in each)
    matches = (project.find(edge.table, table) for edge in edges if edge.role is LineageRole.VALUE)
    return not any(match and table in match.entries for match in matches)


def follows_window(project: Project, table: Table) -> bool:
    """Whether the table's update is another query for another window."""
    if table.create_action.date_parameter:
        return True
    sql = project.sql(table)
    (other,) = project.scripts.build(table, False, SAMPLE_WINDOW)
    return other.text.value != (sql.update or sql.first)[0].text.value


class FilteredInput(NamedTuple):
    """A view or a rebuilt table above a table, which holds only the rows of some moving date."""

    entry: Entry
    time_column: str | None
    """The one from which the table's times come, if they come from it."""


def filtered_input(
    dry_runs: DryRuns, finder: MovingDateFinder, table: Table
) -> FilteredInput | None:
    """The input that may cut days off the table's window, if it has one."""
    project = dry_runs.project
    above = [table]
    for reader in above if finder.filtered else ():
        inputs = (entry for entry in project.sql(reader).inputs if isinstance(entry, Table))
        above += [entry for entry in inputs if not entry.is_incremental and entry not in above]
    filtered = [entry for entry in above if entry in finder.filtered]
    if not filtered:
        return None
    walked: list[tuple[Entry, str]] = [(table, table.create_action.timestamp_column.lower())]
    for entry, column in walked:
        if entry in filtered:
            return FilteredInput(entry, None if column == ANY_COLUMN else column)
        if isinstance(entry, Table) and entry in above:
            origins = dict.fromkeys(_origins(dry_runs, entry, column))
            walked += [origin for origin in origins if origin not in walked]
    return None if follows_window(project, table) else FilteredInput(filtered[0], None)


def _origins(dry_runs: DryRuns, table: Table, column: str) -> list[tuple[Entry, str]]:
    found = []
    for name, edges in dry_runs.flows_of(table).items():
        if name and (column in (name.lower(), ANY_COLUMN) or name == ANY_COLUMN):
            for edge in edges:
                match = dry_runs.project.find(edge.table, table)
                if match and edge.role is LineageRole.VALUE:
                    found += [(entry, edge.column.lower()) for entry in match.entries]
    return found


def window_warnings(dry_runs: DryRuns, finder: MovingDateFinder, table: Table) -> list[Diagnostic]:
    """Warns of an `incremental_by_time` table whose update may not give its whole window."""
    project = dry_runs.project
    moving, reads = finder.in_update(table), own_reads(project, table)
    by_date = "the clock or the run's date"
    keeps = "a run keeps the days that it does not give, and is refused if it would lose rows"
    if moving.filter:
        return [_warning(moving.filter, by_date, keeps)]
    above = filtered_input(dry_runs, finder, table)
    if not (moving.makes_days or reads or above) or follows_window(project, table):
        return []
    if above and not reads:
        first = (read for read in project.sql(table).reads if above.entry in read.match.entries)
        place = next((read.place for read in first), moving.script.result.place)
        cause = f"{above.entry.name}, which holds only the rows of some dates"
        return [_warning(place, cause, "a run replaces only the days that it gives")]
    if moving.makes_days:
        return [_warning(moving.makes_days, by_date, "a run replaces only the days that it gives")]
    if is_only_filtered_by_itself(dry_runs, table):
        keeps = "a run shows it only the rows before cutoff, and is refused if it would lose rows"
    return [_warning(reads[-1].place, "the table's own rows", keeps)]


def _warning(place: Place, cause: str, effect: str) -> Diagnostic:
    message = f"this goes by {cause}, so an update may not give all the rows from cutoff on"
    hint = f"{effect}\n{FILTER_BY_WINDOW}"
    return Diagnostic.warning("uncovered-window", message, place, hint)
