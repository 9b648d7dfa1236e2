"""The checks of each routine: its dry run, and the tests in its file."""

from collections.abc import Iterator
from functools import partial

from napkin_core.checks.cache import FindingsCache
from napkin_core.checks.model import Blocked, Check
from napkin_core.checks.unit_tests import GetDatabase, database_on_demand
from napkin_core.common.days import today
from napkin_core.diagnostics import Diagnostic, Place
from napkin_core.hooks import hookimpl
from napkin_core.project.project import Project
from napkin_core.project.routines import RoutineFile, RoutineTest
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sandbox.errors import explained, statements_behind
from napkin_core.sql.parser.routines import Routine, tables_read

Definition = tuple[RoutineFile, Routine | None]


@hookimpl
def napkin_checks(project: Project, dry_runs: DryRuns) -> Iterator[Check]:
    database, cache = database_on_demand(project), FindingsCache(dry_runs)
    overloads: dict[str, list[Definition]] = {}
    for file in project.library.files:
        for routine in file.routines:
            overloads.setdefault(str(routine.name), []).append((file, routine))
        if not file.routines:
            overloads.setdefault(str(file.name), []).append((file, None))
    for name, alike in overloads.items():
        file, first = alike[0]
        place = first.place if first else Place(file.path)
        dry_run = partial(_dry_run, dry_runs, alike)
        yield Check(("routines", name, "dry_run"), place, dry_run, "dry_run")
        tests = [(each, test) for file, each in alike if each for test in file.tests[each]]
        for number, (routine, test) in enumerate(tests, 1):
            run = partial(_test, dry_runs, routine, test, database, cache)
            path = ("routines", name, f"test_{number}")
            yield Check(path, test.statement.place, run, "test", is_slow=True)


def _dry_run(dry_runs: DryRuns, alike: list[Definition]) -> Iterator[Diagnostic]:
    project, seen = dry_runs.project, dict[object, Routine]()
    for file, routine in alike:
        yield from file.problems
        if routine is None:
            continue
        # Only some dialects tell overloads apart by their types.
        types = tuple(p.type for p in routine.parameters) if project.dialect.user_types else ()
        if seen.setdefault(types, routine) is not routine:
            yield Diagnostic("duplicate-name", f"{routine.name} is defined twice", routine.place)
        if routine.body is None:
            is_procedure = "PROCEDURE" in routine.traits
            kind = "is a procedure" if is_procedure else "is not one SQL expression"
            message = f"{routine.name} {kind}, so only its signature is checked"
            yield Diagnostic.gap("unchecked-function", message, routine.place)
        yield from mistakes_in(dry_runs, routine)


def mistakes_in(dry_runs: DryRuns, routine: Routine) -> list[Diagnostic]:
    project = dry_runs.project
    if circle := project.library.cycle_through(routine):
        path = " -> ".join(str(each.name) for each in circle)
        return [Diagnostic("cycle", f"the routines call each other: {path}", routine.place)]
    try:
        found = [
            project.catalog.unknown(r.name, routine.body.text.place(r.start, r.end))
            for r in tables_read(routine)
            if routine.body and project.catalog.find(r.name, routine.place) is None
        ]
        binder = dry_runs.binder_for(routine)
        bodies = [*routine.helpers.values(), routine]
        return found or [d for each in bodies for d in binder.body(each)]
    except Exception as error:
        return explained(error, routine.place, statements_behind(project, None))


def _test(
    dry_runs: DryRuns,
    routine: Routine,
    test: RoutineTest,
    database: GetDatabase,
    cache: FindingsCache,
) -> list[Diagnostic]:
    project = dry_runs.project
    called = [r for _, found in project.library.calls(test.statement, routine.name) for r in found]
    broken = [
        each
        for each in project.library.needed_by(called)
        if any(d.is_error and not project.is_ignored(d) for d in mistakes_in(dry_runs, each))
    ]
    if broken:
        raise Blocked([], causes=[f"routines::{each.name}::dry_run" for each in broken])

    def run() -> list[Diagnostic]:
        from napkin_core.sandbox.execution.routine_tests import verdict

        return verdict(dry_runs.binder_for(routine), project.library, test, database())

    needed = project.library.needed_by([routine, *called])
    files = [each.statement and each.statement.text.value for each in needed]
    own = test.statement.text.value, test.statement.extent, test.statement.place, test.is_inverted
    # Any of them may read the clock.
    key = cache.key([], "routine test", str(routine.name), files, own, today())
    return cache.findings(key, None, run)
