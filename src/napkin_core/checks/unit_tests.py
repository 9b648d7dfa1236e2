"""One check for each unit test."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

from napkin_core.checks.cache import FindingsCache
from napkin_core.checks.model import Blocked, Check
from napkin_core.common import remote_files
from napkin_core.common.files import shown
from napkin_core.common.results import Measurement
from napkin_core.diagnostics import Diagnostic, InputError
from napkin_core.hooks import hookimpl
from napkin_core.project.contents import version_of
from napkin_core.project.entries import Entry, Table
from napkin_core.project.project import Project
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sandbox.execution.test_cases import UnitTest, read_unit_test, unit_tests_of

if TYPE_CHECKING:
    from napkin_core.sandbox.execution.database import TestDatabase
    from napkin_core.sandbox.execution.unit_tests import UnitTestRun

GetDatabase = Callable[[], "TestDatabase"]


def database_on_demand(project: Project) -> GetDatabase:
    """Opens the test database at its first use, so a project with no tests never imports it."""

    @cache
    def database() -> "TestDatabase":
        from napkin_core.sandbox.execution.database import TestDatabase

        return TestDatabase(project.dialect)

    return database


@hookimpl
def napkin_checks(project: Project, dry_runs: DryRuns) -> Iterator[Check]:
    database, findings = database_on_demand(project), FindingsCache(dry_runs)
    for table in project.tables.values():
        cases: dict[str, list[UnitTest]] = {}
        for case in unit_tests_of(project, table):
            cases.setdefault(f"test_{case.name.removeprefix('test_')}", []).append(case)
        for name, alike in cases.items():
            test = _UnitTestCheck(dry_runs, alike, database, findings)
            yield Check(
                ("tables", str(table.name), name),
                alike[0].place,
                test.run,
                "test",
                table,
                is_slow=True,
                measure=test.measure,
                is_quick=test.is_cached,
            )


def prepared(dry_runs: DryRuns, case: UnitTest, database: "TestDatabase") -> "UnitTestRun":
    """Raises Blocked where a table that the test needs has no columns, or cannot be built."""
    from napkin_core.sandbox.execution.unit_tests import UnitTestRun, UnknownInputs

    table = case.table
    if not dry_runs.project.sql(table).is_readable:
        raise Blocked([table])
    try:
        test_run = UnitTestRun(dry_runs, read_unit_test(dry_runs.project, case), database)
    except UnknownInputs as unknown:
        raise Blocked(unknown.tables) from None
    runs = {built: dry_runs.of(built) for built in test_run.to_build}
    causes: list[Table] = []
    for built, run in runs.items():
        causes += [built] if run.has_failed else run.blocked_by
    if causes:
        raise Blocked(dict.fromkeys(causes))
    for overlong in filter(None, map(dry_runs.overlong, runs)):
        raise InputError(overlong)
    return test_run


@dataclass
class _UnitTestCheck:
    """The check of the unit tests that have one name, of which there should be one."""

    dry_runs: DryRuns
    alike: list[UnitTest]
    database: GetDatabase
    findings: FindingsCache
    _passed: "UnitTestRun | None" = None
    """A run whose coverage is to be measured."""

    @cached_property
    def _key(self) -> str | None:
        """None if the test has to be run in any case."""
        project, case = self.dry_runs.project, self.alike[0]
        if project.spec.request.measures_coverage or len(self.alike) > 1:
            return None
        try:
            case, contents = read_unit_test(project, case), self.findings.contents
            if any(remote_files.address_of(file) for file in case.files):
                return None
            entries: list[Entry] = [case.table]
            texts = []
            if self._renders:
                texts.append(contents.templates_above(case.table))
                for script in project.scripts.build(case.table, case.is_init, None, case.arguments):
                    matches = (project.find(each.name, case.table) for each in script.references)
                    entries += [entry for match in matches if match for entry in match.entries]
                    texts.append(script.digest)
        except InputError:
            return None
        files = [(str(file), version_of(file)) for file in case.files]
        schemas = list(case.schemas.values())
        return self.findings.key(entries, case.name, case.settings, files, schemas, texts)

    @property
    def _renders(self) -> bool:
        case = self.alike[0]
        return bool(case.arguments) or not case.is_init

    def is_cached(self) -> bool:
        return self._key is not None and self.findings.has(self._key)

    def run(self) -> list[Diagnostic]:
        case, *others = self.alike
        if others:
            message = f"{shown(others[0].place.file)} has a test called {case.name} too"
            raise InputError.at(case.place, "duplicate-name", message)
        if self._key is None or self._has_failure_above:
            return self._verdict()
        return self.findings.findings(self._key, case.table, self._verdict, self._renders)

    @property
    def _has_failure_above(self) -> bool:
        """Whether that blocks the test depends on what it is given."""
        above = self.dry_runs.flow.ordered([self.alike[0].table])
        return any(self.dry_runs.of(each).has_failed for each in above if isinstance(each, Table))

    def _verdict(self) -> list[Diagnostic]:
        test_run = prepared(self.dry_runs, self.alike[0], self.database())
        if test_run.case.expect is None:
            from napkin_core.checks.probes.pasted_rows import faults_on_given_rows

            if faults := faults_on_given_rows(test_run):
                return faults
        found = test_run.verdict()
        if not found and self.dry_runs.project.spec.request.measures_coverage:
            self._passed = test_run
        return found

    def measure(self) -> Measurement | None:
        passed, self._passed = self._passed, None
        if passed is None:
            return None
        from napkin_core.checks.coverage.measuring import measure

        return measure(passed)
