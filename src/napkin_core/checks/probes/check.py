"""The `probe` and `incremental` checks, and which tables can have them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

from napkin_core.checks.model import Blocked, Check
from napkin_core.checks.probes.datasets import inputs_of, is_root
from napkin_core.common.graph import Graph
from napkin_core.diagnostics import Diagnostic, internal_errors_in, listing
from napkin_core.hooks import hookimpl
from napkin_core.project.entries import Entry, Table
from napkin_core.project.project import Project
from napkin_core.project.schema_files import FolderSchema
from napkin_core.project.spec.sections import Assertion
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sandbox.errors import explained, statements_behind

if TYPE_CHECKING:
    from napkin_core.checks.probes.constraints import Constraints
    from napkin_core.checks.probes.search import Search

MOST_NAMED = 5


@hookimpl
def napkin_checks(project: Project, dry_runs: DryRuns) -> Iterator[Check]:
    probes = Probes(dry_runs)
    for table in project.tables.values():
        if is_root(table):
            continue
        if probes.gets_rows(table) or table.is_incremental or _has_rules_about_rows(table):
            path, run = ("tables", str(table.name), "probe"), partial(probes.probe, table)
            yield Check(path, table.place, run, "probe", table, probes.prepare, is_slow=True)
        if table.is_incremental:
            run = partial(probes.incremental, table)
            yield Check.on_table(table, "incremental", run, is_slow=True)


def _has_rules_about_rows(table: Table) -> bool:
    """Whether the table declares anything that its rows could violate."""
    if any(each.has(Assertion.unique) or each.has(Assertion.not_null) for each in table.assertions):
        return True
    if isinstance(table.declaration, FolderSchema) and not table.declaration.may_forbid_null:
        return bool(table.key)
    columns = table.contract.columns if table.contract else ()
    declared = [column.declaration for column in columns if column.declaration]
    bounds = (b for d in declared for b in (d.values, d.minimum, d.maximum, d.above, d.below))
    is_bounded = any(bound is not None for bound in bounds)
    return bool(table.key) or is_bounded or not all(d.nullable for d in declared)


@dataclass
class Probes:
    """The probes of one project. They share one test database and one search."""

    dry_runs: DryRuns
    _internal_errors: dict[Table, list[Diagnostic]] = field(default_factory=dict)

    @cached_property
    def _graph(self) -> Graph[Entry]:
        project = self.dry_runs.project
        return Graph({table: inputs_of(project, table) for table in project.tables.values()})

    def _upstream(self, is_found: Callable[[Entry], object]) -> dict[Entry, list[Entry]]:
        """For each entry, the first few entries at or upstream of it that pass a test."""
        found: dict[Entry, list[Entry]] = {}
        for entry in self._graph.ordered(self._graph.parents):
            parents = self._graph.parents[entry]
            above = [other for parent in parents for other in found.get(parent, ())]
            own = [entry] if is_found(entry) else []
            found[entry] = list(dict.fromkeys(above + own))[:MOST_NAMED]
        return found

    @cached_property
    def _keyless(self) -> dict[Entry, list[Entry]]:
        return self._upstream(lambda entry: is_root(entry) and not entry.key)

    @cached_property
    def _roots(self) -> dict[Entry, list[Entry]]:
        return self._upstream(is_root)

    def gets_rows(self, table: Table) -> bool:
        """Whether the table has roots upstream, each with the key that generating rows needs."""
        return not self._keyless[table] and bool(self._roots[table])

    def _obstacle(self, table: Table) -> Diagnostic | None:
        """Why no rows can be generated, if so. Raises Blocked for a failed dry run upstream."""
        if causes := self._failed[table]:
            raise Blocked(cause for cause in causes if isinstance(cause, Table))
        if roots := self._keyless[table]:
            message = f"no rows are generated, for want of a key on {listing(roots)}"
            hint = 'give it a "key": the columns that are unique and never NULL'
            return _gap(roots[0], message, hint)
        if roots := self._unknown[table]:
            name = roots[0].name
            message = f"no rows are generated, since the columns of {name} are not all known"
            return _gap(roots[0], message, "declare each, with its type")
        for above in self._overlong[table]:
            if isinstance(above, Table):
                return self.dry_runs.overlong(above)
        if self._graph.cycle_through(table) or self._circular[table]:
            message = "no rows are generated for tables that read one another's earlier rows"
            return _gap(table, message, None)
        return None

    @cached_property
    def _failed(self) -> dict[Entry, list[Entry]]:
        keyless = self._keyless

        def has_failed(entry: Entry) -> bool:
            if not isinstance(entry, Table) or (keyless[entry] and not entry.is_made_by_sql):
                return False
            return self.dry_runs.of(entry).has_failed

        return self._upstream(has_failed)

    @cached_property
    def _unknown(self) -> dict[Entry, list[Entry]]:
        return self._upstream(lambda e: is_root(e) and not self.dry_runs.shape_of(e).is_complete)

    @cached_property
    def _overlong(self) -> dict[Entry, list[Entry]]:
        return self._upstream(
            lambda e: isinstance(e, Table) and not self._keyless[e] and self.dry_runs.overlong(e)
        )

    @cached_property
    def _circular(self) -> dict[Entry, list[Entry]]:
        return self._upstream(self._graph.cycle_through)

    def _can_probe(self, table: Table) -> bool:
        lists = (self._failed, self._keyless, self._unknown, self._circular, self._overlong)
        return not is_root(table) and not any(found[table] for found in lists)

    @cached_property
    def _constraints(self) -> "Constraints":
        """Read from every table, so that the rows do not depend on which checks are selected."""
        from napkin_core.checks.probes.constraints import Constraints
        from napkin_core.checks.probes.runner import ProbeRunner

        tables = filter(self._can_probe, self.dry_runs.project.tables.values())
        return Constraints(ProbeRunner(self.dry_runs, self._graph), tables)

    @cached_property
    def _search(self) -> "Search":
        from napkin_core.checks.probes.search import Search

        return Search(self._constraints)

    def prepare(self, tables: list[Table], processes: int) -> None:
        """Runs the shared samples for the selected tables at once, ahead of their checks."""
        try:
            if tables := list(filter(self._can_probe, tables)):
                self._search.prepare(tables, processes)
        except Exception as error:
            # Each table is then tried by itself. The first reports this, in case none meets it.
            project = self.dry_runs.project
            statements = (s for table in tables for s in statements_behind(project, table))
            found = explained(error, tables[0].place, statements)
            self._internal_errors[tables[0]] = internal_errors_in(found)

    def probe(self, table: Table) -> list[Diagnostic]:
        if errors := self._internal_errors.get(table):
            return errors
        if gap := self._obstacle(table):
            return [gap]
        found, failed_upstream = self._search.verdict(table), self._search.failed_upstream(table)
        if failed_upstream and not any(diagnostic.is_error for diagnostic in found):
            raise Blocked(failed_upstream, "probe")
        return found

    def incremental(self, table: Table) -> list[Diagnostic]:
        from napkin_core.checks.probes.incremental import IncrementalSearch
        from napkin_core.checks.probes.targets import ProbeTarget

        if gap := self._obstacle(table):
            return [gap]
        found = IncrementalSearch(ProbeTarget(self._constraints, table)).verdict()
        return [found] if found else []


def _gap(entry: Entry, message: str, hint: str | None) -> Diagnostic:
    return Diagnostic.gap("unchecked-rows", message, entry.place, hint)
