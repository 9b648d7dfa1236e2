"""The checks of when tables are run: their backfill files, their schedules, and the DAGs."""

from collections.abc import Iterator
from functools import partial

from napkin_core.checks.model import Check
from napkin_core.diagnostics import Diagnostic
from napkin_core.hooks import hookimpl
from napkin_core.plan.backfills import entries_of, has_file
from napkin_core.plan.schedules import Schedules
from napkin_core.project.entries import Table
from napkin_core.project.project import Project


@hookimpl
def napkin_checks(project: Project) -> Iterator[Check]:
    for table in project.tables.values():
        if has_file(project, table):
            yield Check.on_table(table, "backfill", partial(_backfill_problems, project, table))
    schedules = Schedules(project)
    for table in schedules.scheduled:
        yield Check.on_table(table, "schedule", partial(schedules.problems_of_task, table))
    for name in schedules.dags:
        run = partial(schedules.problems_of_dag, name)
        yield Check(("dags", name), schedules.dags[name].place, run, "dag")


def _backfill_problems(project: Project, table: Table) -> list[Diagnostic]:
    """Reading the file raises its mistakes."""
    entries_of(project, table)
    return []
