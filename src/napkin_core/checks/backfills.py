"""The `backfill` check of each table that has a backfill.yaml."""

from collections.abc import Iterator
from functools import partial

from napkin_core.checks.model import Check
from napkin_core.diagnostics import Diagnostic
from napkin_core.hooks import hookimpl
from napkin_core.plan.backfills import entries_of, has_file
from napkin_core.project.entries import Table
from napkin_core.project.project import Project


@hookimpl
def napkin_checks(project: Project) -> Iterator[Check]:
    for table in project.tables.values():
        if has_file(project, table):
            yield Check.on_table(table, "backfill", partial(_problems, project, table))


def _problems(project: Project, table: Table) -> list[Diagnostic]:
    """Reading the file raises them."""
    entries_of(project, table)
    return []
