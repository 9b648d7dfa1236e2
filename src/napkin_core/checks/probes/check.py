"""The `probe` and `incremental` checks, and which tables can have them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING

from napkin_core.checks.cache import FindingsCache
from napkin_core.checks.model import Blocked, Check
from napkin_core.checks.probes.datasets import inputs_of, is_root
from napkin_core.common.graph import Graph
from napkin_core.diagnostics import Diagnostic, Severity, UnknownInput
from napkin_core.hooks import hookimpl
from napkin_core.project.assumptions import Assumption
from napkin_core.project.entries import Entry, Source, Table
from napkin_core.project.project import Project
from napkin_core.project.spec.sections import Assertion
from napkin_core.sandbox.dry_runs import DryRuns

if TYPE_CHECKING:
    from napkin_core.checks.probes.proofs import Proofs
    from napkin_core.checks.probes.runner import ProbeRunner
    from napkin_core.checks.probes.search import Verdict

MOST_NAMED = 5


@hookimpl
def napkin_checks(project: Project, dry_runs: DryRuns) -> Iterator[Check]:
    probes = Probes(dry_runs)
    for table in project.tables.values():
        if is_root(table):
            continue
        if probes.is_probed(table):
            run, is_quick = partial(probes.probe, table), partial(probes.is_quick, table)
            yield Check.on_table(table, "probe", run, is_slow=True, is_quick=is_quick)
        if table.is_incremental:
            run = partial(probes.incremental, table)
            is_cached = partial(probes.is_cached, table, "incremental")
            yield Check.on_table(table, "incremental", run, is_slow=True, is_quick=is_cached)


def _has_rules_about_rows(table: Table) -> bool:
    """Whether the table declares anything that its rows could violate."""
    if any(each.has(Assertion.unique) or each.has(Assertion.not_null) for each in table.assertions):
        return True
    columns = table.contract.columns if table.contract else ()
    declared = [column.declaration for column in columns if column.declaration]
    bounds = (b for d in declared for b in (d.values, d.minimum, d.maximum, d.above, d.below))
    is_bounded = any(bound is not None for bound in bounds)
    return bool(table.key) or is_bounded or not all(d.nullable for d in declared)


def _has_conditions(table: Table) -> bool:
    columns = table.contract.columns if table.contract else ()
    if any(column.declaration and column.declaration.references for column in columns):
        return True
    return any(each.has(Assertion.expression) for each in table.assertions)


class _Upstream:
    """For each entry, the first few entries at or upstream of it that pass a test."""

    def __init__(self, graph: Graph[Entry], is_found: Callable[[Entry], object]) -> None:
        self._graph = graph
        self.is_found = is_found
        self._found: dict[Entry, list[Entry]] = {}
        self._seen: set[Entry] = set()

    def __getitem__(self, start: Entry) -> list[Entry]:
        for entry in self._graph.ordered([start], self._seen):
            parents = self._graph.parents.get(entry, ())
            above = [other for parent in parents for other in self._found.get(parent, ())]
            own = [entry] if self.is_found(entry) else []
            self._found[entry] = list(dict.fromkeys(above + own))[:MOST_NAMED]
        return self._found[start]


@dataclass
class Probes:
    """The probes of one project. They share one test database."""

    dry_runs: DryRuns
    _proofs: dict[Table, "Proofs"] = field(default_factory=dict)
    _verdicts: dict[Table, "Verdict"] = field(default_factory=dict)
    _keys: dict[tuple[Table, str], str] = field(default_factory=dict)

    @cached_property
    def _cache(self) -> FindingsCache:
        return FindingsCache(self.dry_runs)

    def _key(self, table: Table, topic: str) -> str:
        if (table, topic) not in self._keys:
            templates = table.is_incremental and self._cache.contents.templates_above(table)
            self._keys[table, topic] = self._cache.key([table], topic, templates)
        return self._keys[table, topic]

    def is_cached(self, table: Table, kind: str) -> bool:
        return self._cache.has(self._key(table, kind))

    def is_quick(self, table: Table) -> bool:
        """Whether its probe needs no rows."""
        if self.is_cached(table, "probe") or self._failed[table]:
            return True
        return self._proofs_of(table).is_complete

    def _cached(
        self, table: Table, topic: str, find: Callable[[Table], list[Diagnostic]]
    ) -> list[Diagnostic]:
        key = self._key(table, topic)
        return self._cache.findings(key, table, partial(find, table), table.is_incremental)

    @cached_property
    def _graph(self) -> Graph[Entry]:
        project = self.dry_runs.project
        return Graph({table: inputs_of(project, table) for table in project.stages.values()})

    @cached_property
    def _keyless(self) -> _Upstream:
        return _Upstream(self._graph, lambda entry: is_root(entry) and not entry.key)

    @cached_property
    def _bare(self) -> _Upstream:
        return _Upstream(self._graph, lambda entry: isinstance(entry, Source) and not entry.key)

    @cached_property
    def _roots(self) -> _Upstream:
        return _Upstream(self._graph, is_root)

    def is_probed(self, table: Table) -> bool:
        """Whether it has something to break, or else has roots upstream that all have keys."""
        if table.is_incremental or _has_rules_about_rows(table):
            return True
        # Another tool's sources seldom have keys, and its tests must not go untried for that.
        if self.dry_runs.project.loader.builder_of(table) and _has_conditions(table):
            return True
        return not self._keyless[table] and bool(self._roots[table])

    def gets_rows(self, table: Table) -> bool:
        return self.is_probed(table) and self.obstacle(table) is None

    def obstacle(self, table: Table) -> Diagnostic | None:
        """Why no rows can be generated, if so."""
        for root in filter(None, map(self._unknown_root, self._unknown[table])):
            message = f"no rows are generated, since the columns of {root.name} are not all known"
            hint = "declare each that the SQL reads, with its type"
            return UnknownInput.gap("unchecked-rows", message, root.place, hint)
        for above in self._unrendered[table]:
            message = f"no rows are generated, since the SQL of {above.name} is not known for sure"
            return _gap(table, message, None)
        for above in self._overlong[table]:
            if isinstance(above, Table):
                return self.dry_runs.overlong(above)
        if self._circular[table]:
            message = "no rows are generated, since a first build here reads rows of an earlier one"
            return _gap(table, message, None)
        return None

    def _require_dry_runs(self, table: Table) -> None:
        if causes := self._failed[table]:
            raise Blocked(cause for cause in causes if isinstance(cause, Table))

    @cached_property
    def _failed(self) -> _Upstream:
        return _Upstream(
            self._graph, lambda e: isinstance(e, Table) and self.dry_runs.of(e).has_failed
        )

    @cached_property
    def _unrendered(self) -> _Upstream:
        def is_unrendered(entry: Entry) -> bool:
            if not isinstance(entry, Table) or is_root(entry):
                return False
            is_doubted = entry.caveat is not None and not entry.caveat.is_about_update
            return is_doubted or not self.dry_runs.project.sql(entry).is_readable

        return _Upstream(self._graph, is_unrendered)

    @cached_property
    def _unknown(self) -> _Upstream:
        return _Upstream(self._graph, self._unknown_root)

    def _unknown_root(self, entry: Entry) -> Entry | None:
        """A root of which a table reads a column that is not declared with a type."""
        for root in filter(is_root, self._graph.parents.get(entry, ())):
            shape, project = self.dry_runs.shape_of(root), self.dry_runs.project
            known = {column.name.lower() for column in shape.columns if column.type.is_known}
            if not known:
                return root
            if isinstance(entry, Table) and not shape.is_complete:
                edges = chain(*self.dry_runs.flows_of(entry).values())
                for name in {edge.table for edge in edges if edge.column.lower() not in known}:
                    match = project.find(name, entry)
                    if match and root in match.entries:
                        return root
        return None

    @cached_property
    def _overlong(self) -> _Upstream:
        return _Upstream(self._graph, lambda e: isinstance(e, Table) and self.dry_runs.overlong(e))

    @cached_property
    def _circular(self) -> _Upstream:
        return _Upstream(
            self._graph, lambda e: self._graph.cycle_through(e) or self._reads_itself(e)
        )

    def _reads_itself(self, entry: Entry) -> bool:
        if not isinstance(entry, Table):
            return False
        if entry.existing_shape is not None:
            scripts = self.dry_runs.project.sql(entry).first
            return any(each.name == entry.relation for s in scripts for each in s.references)
        return any(each.code == "reads-itself" for each in self.dry_runs.of(entry).diagnostics)

    @cached_property
    def runner(self) -> "ProbeRunner":
        from napkin_core.checks.probes.runner import ProbeRunner

        return ProbeRunner(self.dry_runs, self._graph)

    def _proofs_of(self, table: Table) -> "Proofs":
        from napkin_core.checks.probes.proofs import Prover

        if table not in self._proofs:
            inspector = self.runner.inspector(table)
            self._proofs[table] = Prover(self.dry_runs, table, inspector).proofs()
        return self._proofs[table]

    @property
    def _obstacles(self) -> tuple[_Upstream, ...]:
        return self._failed, self._unrendered, self._unknown, self._overlong, self._circular

    def assumed_for(self, entries: list[Entry]) -> list[Assumption] | None:
        """What the promises at or above some entries assume, or None if these get no rows."""
        if any(found[entry] for found in self._obstacles for entry in entries):
            return None
        if not all(self.dry_runs.shape_of(each).is_complete for each in entries if is_root(each)):
            return None
        proofs = map(self._proofs_of, self.runner.tables_for(entries))
        return [assumption for each in proofs for assumption in each.assumed.values()]

    def _verdict(self, table: Table) -> "Verdict":
        from napkin_core.checks.probes.search import Search, Verdict

        if table not in self._verdicts:
            proofs = self._proofs_of(table)
            if proofs.is_complete:
                self._verdicts[table] = Verdict()
            else:
                of_data = proofs.unbounded if self._bare[table] else set()
                search = Search(self.runner, table, proofs.open, self.assumed_for, of_data)
                gap = self.obstacle(table)
                is_own = any(each.is_found(table) for each in self._obstacles)
                self._verdicts[table] = Verdict([gap]) if gap and is_own else search.verdict(gap)
        return self._verdicts[table]

    def probe(self, table: Table) -> list[Diagnostic]:
        self._require_dry_runs(table)
        # The notes point into the spec, and a line that moves there must not repeat the search.
        found = self._cached(table, "probe", self._searched)
        return found + self._cached(table, "proofs", lambda _: self._proofs_of(table).notes())

    def _searched(self, table: Table) -> list[Diagnostic]:
        if self._proofs_of(table).is_complete:
            return []
        verdict = self._verdict(table)
        if not _has_errors(verdict.diagnostics):
            above = dict.fromkeys(verdict.refused)
            if failed := [each for each in above if _has_errors(self._verdict(each).diagnostics)]:
                raise Blocked(failed, "probe")
        return verdict.diagnostics

    def missing_declarations(self, table: Table) -> list[Assumption]:
        """What the table's sources would have to declare for its promises to be settled."""
        is_probed = not is_root(table) and self._keyless[table] and _has_rules_about_rows(table)
        return self._verdict(table).wanted if is_probed and not self._failed[table] else []

    def incremental(self, table: Table) -> list[Diagnostic]:
        self._require_dry_runs(table)
        return self._cached(table, "incremental", self._updated)

    def _updated(self, table: Table) -> list[Diagnostic]:
        from napkin_core.checks.probes.incremental import IncrementalSearch
        from napkin_core.checks.probes.missing_declarations import MissingDeclarations
        from napkin_core.checks.probes.targets import ProbeTarget

        if reason := table.create_action.obstacle:
            return [_gap(table, f"an update is not tried, since {reason}", None)]
        if gap := self.obstacle(table):
            return [gap]
        assumed = self.assumed_for([table]) or []
        target = ProbeTarget(self.runner, table, assumed)
        if missing := MissingDeclarations(target).likely:
            target = ProbeTarget(self.runner, table, assumed + missing)
        found = IncrementalSearch(target).verdict()
        has_one_form = not self.dry_runs.project.sql(table).update
        if table.create_action.only_appends and self._keyless[table] and has_one_form:
            # Its sources may be landing tables, which hold only the new rows at each run.
            return [replace(d, severity=Severity.WARNING) if d.is_error else d for d in found]
        return found


def _has_errors(diagnostics: list[Diagnostic]) -> bool:
    return any(diagnostic.is_error for diagnostic in diagnostics)


def _gap(entry: Entry, message: str, hint: str | None) -> Diagnostic:
    return Diagnostic.gap("unchecked-rows", message, entry.place, hint)
