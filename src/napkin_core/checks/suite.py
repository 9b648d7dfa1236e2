"""Collects the checks of a project, and runs them. `validate` is the way in from Python."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike, fspath
from types import ModuleType
from typing import Any, Self

from napkin_core.checks import contract, dry_run, format, routines, schedules, spec, unit_tests
from napkin_core.checks.baseline import Baseline
from napkin_core.checks.diff import check as diff
from napkin_core.checks.lineage import check as lineage
from napkin_core.checks.lineage.changes import ColumnChange, changes_since
from napkin_core.checks.model import Blocked, Check
from napkin_core.checks.probes import check as probes
from napkin_core.checks.unknown_inputs import UnknownInputs
from napkin_core.common.flags import DEFAULT_SPEC, GivenFlag, Request
from napkin_core.common.parallel import WorkQueue, cores
from napkin_core.common.results import Message, Outcome, Result, as_message, outcome_of
from napkin_core.diagnostics import (
    DatabaseError,
    Diagnostic,
    InputError,
    Severity,
    UsageError,
    internal_errors_in,
    listing,
)
from napkin_core.plan.selection import chosen, parse_selection, select
from napkin_core.project.project import Project
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sandbox.errors import explained, statements_behind
from napkin_core.sandbox.parallel import Backlog

_BUILT_IN = (
    spec,
    dry_run,
    contract,
    lineage,
    probes,
    unit_tests,
    diff,
    schedules,
    routines,
    format,
)
_SECTIONS = ("spec", "tables", "routines", "selectors", "lineage_rules", "dags")
_SLOW_CHECKS_TO_FORK = 8
_SLOW_CHECKS_TO_SPAWN = 60

_SharedResult = tuple[Result, dict[str, Any]]
"""A result from any process, with what its check has put in the cache."""
_Ids = Collection[str] | None
"""The ids of the selected checks. None stands for all."""


@dataclass(frozen=True)
class ValidationResult:
    """What `validate` found, as `napkin validate --format json` prints it. Secrets are redacted."""

    ok: bool
    """No check failed and, in strict mode, none is partial or blocked."""
    checks: list[Result]
    changes: list[ColumnChange] | None = None
    """The columns that were removed or retyped, if a revision was given."""

    @classmethod
    def of(cls, checks: Iterable[Result], strict: bool, changes: list[ColumnChange] | None) -> Self:
        checks = list(checks)
        refused = {Outcome.FAILED, Outcome.PARTIAL, Outcome.BLOCKED} if strict else {Outcome.FAILED}
        return cls(not any(check["outcome"] in refused for check in checks), checks, changes)


def validate(
    project: Project | str | PathLike[str] = DEFAULT_SPEC,
    select: str | Collection[GivenFlag] = "",
    *,
    variables: Mapping[str, object] | None = None,
    strict: bool = False,
    since: str | None = None,
) -> ValidationResult:
    """Runs the checks of a project, or of the spec at a path, as `napkin validate` does.

    `select` is one selector, or flags as in "--from shop.orders --skip tag:slow". `since` is a git
    revision. A spec that cannot be read raises InputError, and a wrong selector UsageError.
    """
    if variables or not isinstance(project, Project):
        project = _loaded(project, variables or {})
    steps = parse_selection(select) if isinstance(select, str) else select
    if not all(isinstance(step, GivenFlag) for step in steps):
        raise UsageError('select takes one text, such as "--only a --only b"')
    suite = Suite(project, steps=steps)
    result = suite.validate(suite.selected_by(steps), strict, since)
    project.cache.save(project.masker)
    return result


class Suite:
    """All the checks of a project, in the spec's order. Each is run once, when it is asked for."""

    def __init__(
        self,
        project: Project,
        modules: Sequence[ModuleType] = _BUILT_IN,
        *,
        steps: Collection[GivenFlag] | None = None,
        traces: bool = False,
        dry_runs: DryRuns | None = None,
        queue: WorkQueue | None = None,
        obeys_fail_on: bool = True,
    ) -> None:
        """With `steps`, it starts on the tables that they select. `traces` asks for lineage."""
        self.project = project
        self._obeys_fail_on = obeys_fail_on
        self.dry_runs = dry_runs or DryRuns(project)
        self.dry_runs.queue = queue or self.dry_runs.queue
        self.dry_runs.traces = traces or bool(project.spec.lineage_rules)
        self._backlog = Backlog(self.dry_runs)
        if dry_runs is None:
            self._backlog.parse(steps)
        self._results: dict[Check, Result] = {}
        self._prepared: dict[Check, Exception | None] = {}
        """The checks whose `prepare` has been called, and what it raised."""
        self._queue_of: dict[Check, WorkQueue] = {}
        """For each check that a helper may have taken on."""
        self._from_plugins: set[Check] = set()
        self._internal_errors: list[Diagnostic] = []
        self._unknown_inputs = UnknownInputs(self.dry_runs)
        self._errors_behind: dict[Check, list[Message]] = {}
        self.checks = {check.id: check for check in self._collect(modules)}

    def __reduce__(self) -> tuple[object, ...]:
        """A spawned helper collects the checks for itself."""
        return _suite_of, (self.dry_runs,)

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline(self.project.spec.file)

    def _collect(self, modules: Sequence[ModuleType]) -> list[Check]:
        project, plugins = self.project, self.project.spec.plugins
        for module in modules:
            plugins.add_built_in(module)
        answers = plugins.collect("napkin_checks", Check, project=project, dry_runs=self.dry_runs)
        found: dict[str, Check] = {}
        for check, place in answers:
            if found.setdefault(check.id, check) is not check:
                raise InputError.at(place, "plugin-error", f"two checks have the id {check.id}")
            if not plugins.is_built_in(place):
                self._from_plugins.add(check)
        sections = list(dict.fromkeys([*_SECTIONS, *(check.path[0] for check in found.values())]))
        tables = {table: number for number, table in enumerate(project.tables.values())}

        def in_spec_order(check: Check) -> tuple[int, int]:
            return sections.index(check.path[0]), tables[check.table] if check.table else -1

        return sorted(found.values(), key=in_spec_order)

    def inherit(self, earlier: "Suite", still_holds: Callable[[Check], bool]) -> None:
        """Takes over results from before an edit, but no plugin's: their inputs are not known."""
        for check, result in earlier._results.items():
            own = self.checks.get(result["id"])
            # The cause of a gap may lie in any table above.
            has_cause = any("cause" in message for message in result["diagnostics"])
            if own and own not in self._from_plugins and not has_cause and still_holds(check):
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

    def validate(
        self, checks: Sequence[Check], strict: bool, since: str | None = None
    ) -> ValidationResult:
        changes = changes_since(self.dry_runs, since) if since else None
        return ValidationResult.of(self.run(checks), strict, changes)

    def run(self, checks: Sequence[Check]) -> list[Result]:
        """Returns the verdict of each check. The slow ones are shared among the cores."""
        self.baseline  # noqa: B018 A damaged one stops the run before any work is done.
        self.run_ahead(checks)
        selected = {check.id for check in checks}
        return [self.verdict(check, selected) for check in checks]

    def run_ahead(self, checks: Sequence[Check]) -> None:
        """Shares the slow ones of these checks among the cores, if there are enough of them."""
        self.dry_run_ahead([check for check in checks if check.is_slow])
        slow = [check for check in checks if self._is_shareable(check)]
        forks, spawns = self._helpers_for(slow)
        if forks:
            job = partial(self._run_shared, [check.id for check in slow], forks + 1)
            # Forks come later, when they can inherit what the checks have prepared.
            with self.dry_runs.queue.helpers(job, forks=0, spawns=spawns):
                job()

    def start_helpers(self, checks: Iterable[Check], cleanups: ExitStack) -> None:
        """Forks processes that work through napkin's own slow checks, from the last one back.

        This process goes on, and runs each check that it is asked for and that none has begun.
        """
        own = (check for check in checks if check not in self._from_plugins)
        slow = [check for check in own if self._is_shareable(check)]
        if forks := self._helpers_for(slow)[0]:
            queue = WorkQueue()
            self._queue_of = dict.fromkeys(slow, queue)
            tasks = {check.id: partial(self._evaluate_for_others, check) for check in slow[::-1]}
            self.project.cache.take_fresh()
            cleanups.enter_context(queue.helpers(partial(queue.share, tasks), forks))

    def dry_run_ahead(self, checks: Collection[Check]) -> None:
        """Shares among the cores the dry runs that these checks will need, if there are many."""
        self._backlog.dry_run([check.table for check in checks if check.table])

    def prepare(self, check: Check, selected: _Ids) -> None:
        """Does the work that a check shares with other selected ones, unless that is done."""
        if check.prepare is None or check in self._prepared:
            return
        alike = [
            each
            for each in self.checks.values()
            if each.prepare == check.prepare and each not in self._prepared
            if each is check or selected is None or each.id in selected
        ]
        self._prepared |= dict.fromkeys(alike)
        self.dry_run_ahead(alike)
        forks = 0 if self.dry_runs.queue.folder else self._helpers_for(alike)[0]
        try:
            check.prepare([each.table for each in alike if each.table], forks + 1)
        except Exception as error:
            # Each of the checks fails with it, whichever of them came first.
            self._prepared |= dict.fromkeys(alike, error)

    def result(self, check: Check, selected: _Ids = None) -> Result:
        """Returns a check's result. Only a failure blocks it; any other cause makes it partial."""
        result = self._own_result(check, selected)
        if result["outcome"] != Outcome.BLOCKED:
            return result
        causes = self._failed_causes(result, selected)
        if not causes:
            needed = listing(result["blocked_by"])
            message = f"this check is not run, since {needed} did not go through"
            hint = "mend what is ignored or partial there"
            gap = Diagnostic.gap("unchecked-rule", message, check.place, hint)
            return self._result_of(check, [gap])
        result = result | {"blocked_by": list(causes)}
        # It fails in the place of a cause that was deselected, or else the run would be green.
        unseen = [c for id, c in causes.items() if selected is not None and id not in selected]
        errors = [m for cause in unseen for m in cause["diagnostics"] if m["severity"] == "error"]
        if errors:
            result |= {"outcome": Outcome.FAILED.value, "diagnostics": errors}
        return result

    def verdict(self, check: Check, selected: _Ids = None) -> Result:
        """Returns a check's result in the light of the baseline, which `result` disregards."""
        result = self.result(check, selected)
        if "blocked_by" not in result:
            result = self._with_baseline(check, result, is_selected=True)
            is_spec = check.path == ("spec",)
            return self.baseline.with_removed_checks(result, self.checks) if is_spec else result
        new, unseen = [], []
        for id in result["blocked_by"]:
            cause, is_selected = self.checks[id], selected is None or id in selected
            found = self._with_baseline(cause, self._own_result(cause, selected), is_selected)
            errors = [m for m in found["diagnostics"] if m["severity"] == "error"]
            errors = [message for message in errors if "known" not in message]
            new += errors
            unseen += [] if is_selected else errors
        outcome = Outcome.FAILED if unseen else Outcome.BLOCKED
        result = result | {"outcome": outcome.value, "diagnostics": unseen}
        return result if new else self.baseline.applied_to_blocked(result)

    def _with_baseline(self, check: Check, result: Result, is_selected: bool) -> Result:
        if not self.baseline.covers(check.id):
            return result
        if check.table and check.kind == "dry_run" and result["outcome"] == Outcome.FAILED:
            # A known error that stops the dry run early would hide every new one after it.
            if check not in self._errors_behind:
                behind = self._result_of(check, self.dry_runs.errors_behind(check.table))
                self._errors_behind[check] = behind["diagnostics"]
            result = result | {"diagnostics": result["diagnostics"] + self._errors_behind[check]}
        return self.baseline.applied_to(result, is_selected)

    def internal_errors(self) -> list[Diagnostic]:
        """Lists the internal errors of the dry runs, and of the checks that have been run."""
        in_dry_runs = (d for each in self.dry_runs.internal_errors.values() for d in each)
        if found := [*in_dry_runs, *self._internal_errors]:
            return found
        # Of a check that another process ran, there is only the message.
        messages = ((c, m) for c, result in self._results.items() for m in result["diagnostics"])
        crashes = ((check, m) for check, m in messages if m["code"] == "internal-error")
        return [Diagnostic(m["code"], m["message"], check.place, m["hint"]) for check, m in crashes]

    def _own_result(self, check: Check, selected: _Ids) -> Result:
        if check not in self._results:
            self.prepare(check, selected)
            if queue := self._queue_of.get(check):
                (shared,) = queue.map({check.id: partial(self._evaluate_for_others, check)})
                self._take([(check.id, shared)])
            else:
                self._results[check] = self._evaluate(check)
        return self._results[check]

    def _failed_causes(self, blocked: Result, selected: _Ids) -> dict[str, Result]:
        """Finds the failed checks that block a result, looking through those that are blocked."""
        failed: dict[str, Result] = {}
        ids = list(blocked["blocked_by"])
        for id in ids:
            if id in self.checks:
                cause = self._own_result(self.checks[id], selected)
                if cause["outcome"] == Outcome.FAILED:
                    failed[id] = cause
                ids += [further for further in cause.get("blocked_by", ()) if further not in ids]
        return failed

    def _result_of(self, check: Check, diagnostics: list[Diagnostic]) -> Result:
        messages = []
        for diagnostic in diagnostics:
            # Only the result changes, so the tables below are checked as they would be without it.
            if self._obeys_fail_on and self.project.code_settings.fails_on(diagnostic, check.table):
                diagnostic = replace(diagnostic, severity=Severity.ERROR)
            messages.append(message := as_message(diagnostic, self.project.masker))
            if check.table and (cause := self._unknown_inputs.cause_of(diagnostic, check.table)):
                message["cause"] = self.project.masker.data(cause)
        notes = [message for message in messages if message["severity"] == Severity.NOTE]
        result = Result(
            id=check.id,
            table=str(check.table.name) if check.table else None,
            check=check.kind,
            outcome=outcome_of(messages).value,
            diagnostics=[message for message in messages if message["severity"] != Severity.NOTE],
        )
        return result | {"notes": notes} if notes else result

    def _is_shareable(self, check: Check) -> bool:
        if not check.is_slow or check in self._results:
            return False
        # The check itself meets any error again, and reports it.
        with suppress(Exception):
            return not (check.is_quick and check.is_quick())
        return True

    def _helpers_for(self, slow: Collection[Check]) -> tuple[int, int]:
        """Returns how many forked, and how many spawned, processes these checks would repay."""
        forks = min(cores(), len(slow)) - 1 if len(slow) >= _SLOW_CHECKS_TO_FORK else 0
        return forks, min(forks, len(slow) // _SLOW_CHECKS_TO_SPAWN)

    def _run_shared(self, ids: Sequence[str], processes: int = 1) -> None:
        checks, selected = [self.checks[id] for id in ids], set(ids)
        for check in checks:
            self.prepare(check, selected)
        self.project.cache.take_fresh()
        tasks = {check.id: partial(self._evaluate_for_others, check) for check in checks}
        self._take(zip(ids, self.dry_runs.queue.map(tasks, processes), strict=True))

    def _evaluate_for_others(self, check: Check) -> _SharedResult:
        return self._evaluate(check), self.project.cache.take_fresh()

    def _take(self, shared: Iterable[tuple[str, _SharedResult]]) -> None:
        for id, (result, entries) in shared:
            self._results[self.checks[id]] = result
            self.project.cache.add(entries)

    def _evaluate(self, check: Check) -> Result:
        project = self.project
        diagnostics: list[Diagnostic] = []
        raised: list[Diagnostic] = []
        measured = None
        is_plugins = check in self._from_plugins
        try:
            with project.spec.plugins.blame(check.place, Blocked) if is_plugins else nullcontext():
                if failure := self._prepared.get(check):
                    raise failure
                diagnostics.extend(map(_as_diagnostic, check.run() or ()))
                measured = check.measure() if check.measure else None
        except Blocked as blocked:
            result = self._result_of(check, [])
            return result | {"outcome": Outcome.BLOCKED.value, "blocked_by": blocked.causes}
        except (UsageError, DatabaseError):
            # These stop the command.
            raise
        except Exception as error:
            raised = explained(error, check.place, statements_behind(project, check.table))
            diagnostics += raised
        self._internal_errors += internal_errors_in(diagnostics)
        kept = [d for d in dict.fromkeys(diagnostics) if not project.is_ignored(d, check.table)]
        if raised and set(kept).isdisjoint(raised) and raised[0].is_error:
            message = f"the ignored {raised[0].code} keeps this check from being run"
            kept.append(Diagnostic.gap("unchecked-rule", message, raised[0].place))
        result = self._result_of(check, kept)
        return result | {"coverage": measured} if measured else result


def _loaded(project: Project | str | PathLike[str], variables: Mapping[str, object]) -> Project:
    given = GivenFlag("arg-json", json.dumps(variables, default=str))
    if not isinstance(project, Project):
        return Project.load(Request((GivenFlag("spec-file", fspath(project)), given)))
    request = replace(project.spec.request, steps=(*project.spec.request.steps, given))
    return Project.load(request, project.masker, project.url)


def _suite_of(dry_runs: DryRuns) -> Suite:
    return Suite(dry_runs.project, traces=dry_runs.traces, dry_runs=dry_runs)


def _may_select_nothing(steps: Collection[GivenFlag]) -> bool:
    """An empty selection is no mistake if nothing has changed, or if it is a named selector."""
    may_be_empty = any(s.flag == "selection" or s.value.startswith("changed:") for s in steps)
    return may_be_empty or all(step.flag == "skip-all" for step in steps)


def _as_diagnostic(item: object) -> Diagnostic:
    if not isinstance(item, Diagnostic):
        raise TypeError(f"a check must give Diagnostic objects, not {type(item).__name__}")
    return item
