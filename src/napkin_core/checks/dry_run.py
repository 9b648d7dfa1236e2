"""The `dry_run` check of every table, which also tells of results that are probably wrong."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from napkin_core.checks.cache import FindingsCache
from napkin_core.checks.model import Blocked, Check
from napkin_core.checks.probes.check import Probes
from napkin_core.common.cache import digest
from napkin_core.diagnostics import Diagnostic, Place, hints
from napkin_core.hooks import hookimpl
from napkin_core.plan.dates import given_to_this_run
from napkin_core.plan.moving_dates import MovingDateFinder
from napkin_core.project.actions.incremental import IncrementalByTime
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sandbox.windows import window_warnings
from napkin_core.sql.types.columns import Shape


@hookimpl
def napkin_checks(project: Project, dry_runs: DryRuns) -> Iterator[Check]:
    finder = MovingDateFinder(project, given_to_this_run(project))
    checks = DryRunChecks(dry_runs, finder, Probes(dry_runs), FindingsCache(dry_runs))
    hidden: dict[tuple[str, ...], list[Table]] = defaultdict(list)
    for stage in project.catalog.hidden.values():
        hidden[stage.stage.check_path if stage.stage else ()].append(stage)
    for table in project.tables.values():
        stages = [*hidden.pop(("tables", str(table.name), "dry_run"), ()), table]
        yield Check.on_table(table, "dry_run", partial(checks.of_stages, stages))
    for path, stages in hidden.items():
        yield Check(path, Place(stages[0].place.file), partial(checks.of_stages, stages), "dry_run")


@dataclass
class DryRunChecks:
    """What the `dry_run` checks of one project share."""

    dry_runs: DryRuns
    finder: MovingDateFinder
    probes: Probes
    cache: FindingsCache

    def of_stages(self, stages: list[Table]) -> list[Diagnostic]:
        """A table that scripts make may have several stages. Any other is its only stage."""
        found = [each for stage in stages for each in self._diagnostics(stage)]
        causes = [cause for stage in stages for cause in self.dry_runs.of(stage).blocked_by]
        if causes and not any(each.is_error for each in found):
            raise Blocked(dict.fromkeys(causes))
        return list(dict.fromkeys(found))

    def _diagnostics(self, table: Table) -> list[Diagnostic]:
        project, run = self.dry_runs.project, self.dry_runs.of(table)
        if run.blocked_by:
            return []
        if run.has_failed or not project.sql(table).is_readable:
            return run.diagnostics
        warnings = [each for each in run.warnings if self._is_told(each, table)]
        if warnings and run.may_have_examples:
            warnings = self._with_examples(table, warnings)
        found = run.diagnostics + warnings
        if isinstance(table.create_action, IncrementalByTime):
            found += self._window_warnings(table)
        return found

    def _window_warnings(self, table: Table) -> list[Diagnostic]:
        cache, finder = self.cache, self.finder
        templates = cache.contents.templates_above(table)
        key = cache.key([table], "window", templates, sorted(finder.variables))
        find = partial(window_warnings, self.dry_runs, finder, table)
        return cache.findings(key, table, find, renders=True)

    def _is_told(self, warning: Diagnostic, table: Table) -> bool:
        """Where there is a probe, it is for that to settle whether a divisor can be zero."""
        is_probed = warning.code == "division-by-zero" and self.probes.gets_rows(table)
        return not is_probed and not self.dry_runs.project.is_ignored(warning, table)

    def _with_examples(self, table: Table, warnings: list[Diagnostic]) -> list[Diagnostic]:
        project, sql = self.dry_runs.project, self.dry_runs.project.sql(table)
        inputs = [entry for entry in sql.inputs if entry is not table]
        shapes = list(map(self.dry_runs.shape_of, inputs))
        if (
            sql.routines
            or sql.first[0].is_stepwise
            or not all(shape.is_complete for shape in shapes)
        ):
            return warnings
        seen = [(str(e.name), e.settings, self.dry_runs.facts_of(e).digest) for e in inputs]
        told = [(each.code, each.message) for each in warnings]
        key = digest("examples", sql.first[0].digest, table.settings, told, seen, shapes)
        if (examples := project.cache.get(key)) is None:
            from napkin_core.checks.probes.warning_examples import WarningExamples

            examples = WarningExamples(self.probes.runner, table).hints(warnings)
            project.cache.put(key, examples)
        pairs = zip(warnings, examples, strict=True)
        return [replace(each, hint=hints(each.hint, example)) for each, example in pairs]


def columns_of(dry_runs: DryRuns, table: Table) -> Shape:
    """Returns the columns of a table's query, and raises Blocked if its dry run failed."""
    run = dry_runs.of(table)
    if run.blocked_by or run.has_failed:
        raise Blocked(run.blocked_by or [table])
    return run.shape
