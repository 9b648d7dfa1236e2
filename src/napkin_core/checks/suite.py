"""All the checks of a project, in the spec's order, and their results."""

from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from types import ModuleType

from napkin_core.checks import (
    backfills,
    contract,
    dry_run,
    format,
    routines,
    schedules,
    selectors,
    spec,
    unit_tests,
)
from napkin_core.checks.lineage import check as lineage
from napkin_core.checks.model import Blocked, Check
from napkin_core.checks.probes import check as probes
from napkin_core.common.errors import DatabaseError, InputError, UsageError, internal_errors_in
from napkin_core.common.flags import GivenFlag
from napkin_core.common.parallel import in_parallel
from napkin_core.common.results import Outcome, Result, as_message, outcome_of, with_causes
from napkin_core.diagnostics import Diagnostic, Severity, listing
from napkin_core.plan.selection import chosen, select
from napkin_core.project.project import Project
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sandbox.errors import explained, statements_behind
from napkin_core.sandbox.parallel import work_ahead

_BUILT_IN = (
    spec,
    dry_run,
    contract,
    lineage,
    probes,
    unit_tests,
    backfills,
    schedules,
    routines,
    selectors,
    format,
)
_SECTIONS = ("spec", "tables", "routines", "selectors", "lineage_rules", "dags")
_ON_ROWS = ("probe", "incremental", "test")
_WORTH_SHARING = 8


class Suite:
    def __init__(
        self,
        project: Project,
        modules: Sequence[ModuleType] = _BUILT_IN,
        *,
        steps: Collection[GivenFlag] | None = None,
        traces: bool = False,
        dry_runs: DryRuns | None = None,
    ) -> None:
        """With `steps`, it starts on the tables that they select. `traces` asks for lineage."""
        self.project = project
        self._modules = modules
        self.dry_runs = dry_runs or DryRuns(project)
        is_keyed = any(source.key for source in project.catalog.sources.values())
        self.dry_runs.traces = traces or is_keyed or bool(project.spec.lineage_rules)
        if dry_runs is None:
            work_ahead(
                self.dry_runs, lambda: [] if steps is None else chosen(select(project, steps))
            )
        self._results: dict[Check, Result] = {}
        self._prepared: set[Check] = set()
        self._from_plugins: set[Check] = set()
        self._internal_errors: list[Diagnostic] = []
        self.checks = {check.id: check for check in self._collect()}

    def _collect(self) -> list[Check]:
        project, plugins = self.project, self.project.spec.plugins
        for module in self._modules:
            plugins.add_built_in(module)
        answers = plugins.collect("napkin_checks", Check, project=project, dry_runs=self.dry_runs)
        found: dict[str, Check] = {}
        for check, place in answers:
            if found.setdefault(check.id, check) is not check:
                raise InputError.at(place, "plugin-error", f"two checks have the id {check.id}")
            if not plugins.is_built_in(place):
                self._from_plugins.add(check)
        return self._in_spec_order(list(found.values()))

    def _in_spec_order(self, checks: list[Check]) -> list[Check]:
        sections = list(dict.fromkeys([*_SECTIONS, *(check.path[0] for check in checks)]))
        tables = {table: number for number, table in enumerate(self.project.tables.values())}
        return sorted(
            checks, key=lambda c: (sections.index(c.path[0]), tables[c.table] if c.table else -1)
        )

    def inherit(self, earlier: "Suite", still_holds: Callable[[Check], bool]) -> None:
        """Takes over results from before an edit. Nothing is known of what a plugin's rest on."""
        for check, result in earlier._results.items():
            own = self.checks.get(result["id"])
            if own and own not in self._from_plugins and still_holds(check):
                self._results[own] = result

    def selected_by(self, steps: Collection[GivenFlag]) -> list[Check]:
        """Selector flags pick tables, so with any of them only the spec and tables are checked."""
        if not steps:
            return list(self.checks.values())
        tables = set(chosen(select(self.project, steps)))
        if not tables and not _may_select_nothing(steps):
            flags = " ".join(map(str, steps))
            raise UsageError(f"{flags} leaves no table to check; --skip-all checks only the spec")
        return [c for c in self.checks.values() if c.table in tables or c.kind == "spec"]

    def share_out(self, checks: Collection[Check], processes: int) -> None:
        """Runs those that work on rows now, in so many processes."""
        slow = [c for c in checks if c.kind in _ON_ROWS and c not in self._from_plugins]
        slow = [check for check in slow if check not in self._results]
        if len(slow) >= _WORTH_SHARING:
            selected = {check.id for check in slow}
            for check in slow:
                self._prepare(check, selected, processes)
            self._results |= zip(slow, in_parallel(self._evaluate, slow, processes), strict=True)

    def result(self, check: Check, selected: Collection[str] | None = None) -> Result:
        """A check is blocked only by checks that have failed. With none, it is partial."""
        result = self._own_result(check, selected)
        if result["outcome"] != Outcome.BLOCKED:
            return result
        causes = self._failed_causes(result, selected)
        if not causes:
            return self._not_run(check, result["blocked_by"])
        seen = causes if selected is None else selected
        unseen = [cause for id, cause in causes.items() if id not in seen]
        return with_causes(result | {"blocked_by": list(causes)}, unseen)

    def internal_errors(self) -> list[Diagnostic]:
        """Those met so far by the dry runs, and by the checks that this process has run."""
        in_dry_runs = (d for each in self.dry_runs.internal_errors.values() for d in each)
        return [*in_dry_runs, *self._internal_errors]

    def _own_result(self, check: Check, selected: Collection[str] | None) -> Result:
        if check not in self._results:
            self._prepare(check, selected)
            self._results[check] = self._evaluate(check)
        return self._results[check]

    def _failed_causes(
        self, blocked: Result, selected: Collection[str] | None
    ) -> dict[str, Result]:
        """Where a cause is blocked too, its own causes take its place."""
        failed: dict[str, Result] = {}
        ids = list(blocked["blocked_by"])
        for id in ids:
            if id in self.checks:
                cause = self._own_result(self.checks[id], selected)
                if cause["outcome"] == Outcome.FAILED:
                    failed[id] = cause
                ids += [further for further in cause.get("blocked_by", ()) if further not in ids]
        return failed

    def _not_run(self, check: Check, needed: list[str]) -> Result:
        message = f"this check is not run, since {listing(needed)} did not go through"
        hint = "mend what is ignored or partial there"
        gap = Diagnostic("unchecked-rule", message, check.place, hint, Severity.UNCHECKED)
        return self._result_of(check, [gap])

    def _result_of(self, check: Check, diagnostics: list[Diagnostic]) -> Result:
        messages = [as_message(diagnostic, self.project.masker) for diagnostic in diagnostics]
        return Result(
            id=check.id,
            table=str(check.table.name) if check.table else None,
            check=check.kind,
            outcome=outcome_of(messages).value,
            diagnostics=messages,
        )

    def _prepare(self, check: Check, selected: Collection[str] | None, processes: int = 1) -> None:
        if check.prepare is None or check in self._prepared:
            return
        alike = [
            c
            for c in self.checks.values()
            if c.prepare == check.prepare and c not in self._prepared
        ]
        wanted = [c for c in alike if c is check or selected is None or c.id in selected]
        self._prepared.update(wanted)
        check.prepare([c.table for c in wanted if c.table], processes)

    def _evaluate(self, check: Check) -> Result:
        project = self.project
        diagnostics: list[Diagnostic] = []
        stoppers: list[Diagnostic] = []
        is_foreign = check in self._from_plugins
        try:
            with project.spec.plugins.blame(check.place, Blocked) if is_foreign else nullcontext():
                diagnostics.extend(map(_as_diagnostic, check.run() or ()))
        except Blocked as blocked:
            result = self._result_of(check, [])
            return result | {"outcome": Outcome.BLOCKED.value, "blocked_by": blocked.causes}
        except (UsageError, DatabaseError):
            # These stop the command.
            raise
        except Exception as error:
            stoppers = explained(error, check.place, statements_behind(project, check.table))
            diagnostics += stoppers
        self._internal_errors += internal_errors_in(diagnostics)
        kept = [d for d in dict.fromkeys(diagnostics) if not project.is_ignored(d, check.table)]
        if stoppers and set(kept).isdisjoint(stoppers) and stoppers[0].is_error:
            message = f"the ignored {stoppers[0].code} keeps this check from being run"
            place = stoppers[0].place
            kept.append(Diagnostic("unchecked-rule", message, place, None, Severity.UNCHECKED))
        return self._result_of(check, kept)


def _may_select_nothing(steps: Collection[GivenFlag]) -> bool:
    """Nothing may have changed, and a named selector has a check of its own."""
    return all(step.flag == "skip-all" for step in steps) or any(
        step.flag == "selection" or step.value.startswith("changed:") for step in steps
    )


def _as_diagnostic(item: object) -> Diagnostic:
    if not isinstance(item, Diagnostic):
        raise TypeError(f"a check must give Diagnostic objects, not {type(item).__name__}")
    return item
