"""What can be told, with no rows, of how an update covers its window."""

from datetime import date

from napkin_core.diagnostics import Diagnostic, Place, Severity
from napkin_core.planning.moving_dates import MovingDates, find_moving_dates
from napkin_core.planning.own_rows import own_reads
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.project.scripts import Window
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sql.flows import Role

FILTER_BY_WINDOW = "choose its rows by {{ cutoff }} and {{ until }}, or by a date_parameter"

_SAMPLE_WINDOW = Window(date(2003, 4, 5), date(2003, 4, 6))


def is_only_filtered_by_itself(dry_runs: DryRuns, table: Table) -> bool:
    """It reads its own rows only to choose the new ones, as a watermark does."""
    project = dry_runs.project
    if not own_reads(project, table):
        return False
    flows = (flow for column, each in dry_runs.flows_of(table).items() if column for flow in each)
    matches = (project.find(flow.table, table) for flow in flows if flow.role is Role.VALUE)
    return not any(match and table in match.entries for match in matches)


def follows_window(project: Project, table: Table) -> bool:
    """Its update is another query for another window."""
    if "date_parameter" in table.options:
        return True
    sql = project.sql(table)
    (other,) = project.scripts.build(table, False, _SAMPLE_WINDOW)
    return other.text.value != (sql.update or sql.first)[0].text.value


def moving_dates_of_update(project: Project, table: Table) -> MovingDates:
    sql = project.sql(table)
    return find_moving_dates(project, table, (sql.update or sql.first)[0], is_init=False)


def window_warnings(dry_runs: DryRuns, table: Table) -> list[Diagnostic]:
    """For an `incremental_by_time` table whose dry run has gone through."""
    project = dry_runs.project
    moving, reads = moving_dates_of_update(project, table), own_reads(project, table)
    by_date = "the clock or the run's date"
    keeps = "a run keeps the days that it does not give, and is refused if it would lose rows"
    if moving.filter:
        return [_warning(moving.filter, by_date, keeps)]
    if not (moving.makes_days or reads) or follows_window(project, table):
        return []
    if moving.makes_days:
        return [_warning(moving.makes_days, by_date, "a run replaces only the days that it gives")]
    if is_only_filtered_by_itself(dry_runs, table):
        keeps = "a run shows it only the rows before cutoff, and is refused if it would lose rows"
    return [_warning(reads[-1].place, "the table's own rows", keeps)]


def _warning(place: Place, cause: str, effect: str) -> Diagnostic:
    message = f"this goes by {cause}, so an update may not give all the rows from cutoff on"
    hint = f"{effect}\n{FILTER_BY_WINDOW}"
    return Diagnostic("uncovered-window", message, place, hint, Severity.WARNING)
