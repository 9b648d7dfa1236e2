"""The check of each DAG, and the `schedule` check of each table that has one."""

from collections.abc import Iterator
from functools import partial

from napkin_core.checks.model import Check
from napkin_core.hooks import hookimpl
from napkin_core.plan.schedules import Schedules
from napkin_core.project.project import Project


@hookimpl
def napkin_checks(project: Project) -> Iterator[Check]:
    schedules = Schedules(project)
    for table in schedules.scheduled:
        yield Check.on_table(table, "schedule", partial(schedules.problems_of_task, table))
    for name in schedules.dags:
        run = partial(schedules.problems_of_dag, name)
        yield Check(("dags", name), schedules.dags[name].place, run, "dag")
