"""What the prompt of `napkin repl` offers."""

import argparse
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

from napkin_core.checks.watch import WatchSession
from napkin_core.cli.databases import connected
from napkin_core.cli.options import one_table, request_of
from napkin_core.cli.validate import print_programs, report
from napkin_core.common.errors import InputError
from napkin_core.common.files import absolute
from napkin_core.common.flags import GivenFlag
from napkin_core.common.graph import Graph
from napkin_core.common.names import Name, Part
from napkin_core.common.results import counted
from napkin_core.common.text_table import as_table
from napkin_core.common.yaml.document import Map, placed
from napkin_core.diagnostics import COMMAND_LINE, Place
from napkin_core.project.actions.base import Action
from napkin_core.project.actions.full import LoadFile
from napkin_core.project.entries import Entry, Table
from napkin_core.project.project import Project
from napkin_core.run.ad_hoc import result_of
from napkin_core.run.context import RunContext
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sandbox.execution import test_cases
from napkin_core.sandbox.execution.database import RunError, TestDatabase
from napkin_core.sandbox.execution.fidelity import first_about
from napkin_core.sandbox.execution.unit_tests import UnitTestRun
from napkin_core.sql.types.sql_type import distinct_names

ROWS_SHOWN = 40

Given = Mapping[str, Sequence[Mapping[str, Any]] | str | PathLike[str]]


class Rows(list[dict[str, Any]]):
    """A list of dicts, which the prompt shows as a table."""

    def __init__(self, names: Sequence[str], values: Iterable[Sequence[Any]]) -> None:
        self.names = distinct_names(list(names))
        super().__init__(dict(zip(self.names, row, strict=True)) for row in values)

    def __repr__(self) -> str:
        table = as_table(self.names, ([*row.values()] for row in self[:ROWS_SHOWN]))
        cut = f", of which {ROWS_SHOWN} are shown" * (len(self) > ROWS_SHOWN)
        return f"{table}\n({counted(len(self), 'row')}{cut})"


class _WholeTableRun(UnitTestRun):
    """Builds every table above, from the files that the spec loads where nothing is given."""

    @property
    def to_build(self) -> list[Table]:
        cut = Graph({e: [] if e in self._given else above for e, above in self._above.items()})
        found = cut.ordered([self._case.table])
        return [
            e for e in found if isinstance(e, Table) and e.is_made_by_sql and e not in self._given
        ]

    def _load(self, entry: Entry, rows: test_cases.Rows | None) -> None:
        if rows is None and isinstance(entry, Table) and isinstance(entry.create_action, LoadFile):
            place = entry.create_action.at(Action.source)
            rows = entry.create_action.data_file(self._project.spec), place
        elif rows is None:
            note = f"{entry.name} has no rows here; give it some, or use db()"
            print(self._project.masker(note), file=sys.stderr)
        super()._load(entry, rows)


class Workbench:
    """Its methods are the functions of the prompt. Each sees the files as they are now."""

    def __init__(self, options: argparse.Namespace, query_file: Path) -> None:
        self._options = options
        self._file = query_file
        self._session = WatchSession(request_of(options), options.redactor, None, options.uri)

    @property
    def project(self) -> Project:
        """The spec, its tables and their graph."""
        return self._session.refresh().project

    def sql(self, query: str, given: Given | None = None) -> Rows:
        """Runs a query in the sandbox, on seed files and `given` rows.

        `given` has, by a table's or source's name, a list of dicts or the path of a data file.
        """
        with self._as_table(query) as (project, table):
            dry_runs, place = DryRuns(project), Place(COMMAND_LINE)
            self._require_sound(dry_runs, [table] * (not project.sql(table).is_readable))
            case = test_cases.UnitTest(table, "", table.place, Map(place))
            for name, rows in (given or {}).items():
                is_path = isinstance(rows, str | PathLike)
                source = absolute(str(rows), Path.cwd()) if is_path else placed(rows, place)
                case.given[name] = (source, place), place
            test_run = _WholeTableRun(dry_runs, case, TestDatabase(project.dialect))
            self._require_sound(dry_runs, test_run.to_build)
            try:
                built = test_run.run()
            except RunError as error:
                raise InputError(test_run.explain(error)) from None
            if fidelity_gap := first_about(built.fidelity_gaps, built.shape.names):
                print(project.masker(f"partial: {fidelity_gap.message}"), file=sys.stderr)
            return Rows(built.shape.names, built.rows)

    def db(self, query: str, limit: int | None = 10_000) -> Rows:
        """Runs a query on the database, and writes nothing."""
        with (
            self._as_table(query) as (project, table),
            connected(project, self._options, is_writing=False) as warehouse,
            result_of(RunContext(project, warehouse, False), table) as found,
        ):
            rows = Rows(found.names, islice(found.values, limit))
            if next(found.values, None) is not None:
                print("there are more rows; limit=None fetches all", file=sys.stderr)
            return rows

    def columns(self, query: str) -> Rows:
        """The names and types that a query gives, from a dry run."""
        with self._as_table(query) as (project, table):
            dry_runs = DryRuns(project)
            self._require_sound(dry_runs, [table])
            for gap in dry_runs.of(table).diagnostics:
                print(project.masker(f"partial: {gap.message}"), file=sys.stderr)
            types = [(c.name, c.type) for c in dry_runs.of(table).shape.columns]
            spelt = [(n, t.sql(project.dialect) if t.is_known else None) for n, t in types]
            return Rows(["name", "type"], spelt)

    def tables(self) -> Rows:
        """Every table and source, with its name in the database."""
        project = self.project
        kinds = [(t, project.target(t)) for t in project.tables.values()]
        every = [*kinds, *((source, "source") for source in project.sources)]
        return Rows(
            ["name", "kind", "db_name"], [(str(e.name), k, str(e.db_name)) for e, k in every]
        )

    def describe(self, table: str) -> None:
        """Prints the SQL that builds a table."""
        dry_runs = self._session.refresh().dry_runs
        with self._session.noting():
            print_programs(dry_runs, one_table(dry_runs.project, table))

    def validate(self, selector: str | None = None) -> bool:
        """Prints the checks' verdicts. True if none failed."""
        suite = self._session.refresh()
        with self._session.noting():
            checks = suite.selected_by([GivenFlag("only", selector)] if selector else [])
            return report(suite, checks, argparse.Namespace(format="text", strict=False)) == 0

    @contextmanager
    def _as_table(self, query: str) -> Iterator[tuple[Project, Table]]:
        """For a moment the project has one table more. A name alone stands for all its rows."""
        project, place = self.project, Place(self._file)
        text = query if len(query.split()) > 1 else f"SELECT * FROM {query}"
        self._file.write_text(text, encoding="utf-8")
        name = Name((Part("napkin_query"),), project.dialect.tables)
        settings = placed({"ignore": ["duplicate-column"]}, place)
        project.tables[name] = table = Table(name, place, settings, file=self._file)
        project.forget([])
        try:
            with self._session.noting():
                yield project, table
        finally:
            del project.tables[name]
            project.forget([table])

    def _require_sound(self, dry_runs: DryRuns, tables: Iterable[Table]) -> None:
        for table in tables:
            causes = dry_runs.of(table).blocked_by or [table]
            if errors := [d for t in causes for d in dry_runs.of(t).diagnostics if d.is_error]:
                raise InputError(*errors)
