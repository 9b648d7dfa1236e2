"""The `lineage` check of a table that pins its inputs, and the check of each lineage rule."""

from collections.abc import Iterator
from functools import partial

from napkin_core.checks.lineage.columns import ColumnLineage
from napkin_core.checks.lineage.rules import entries, forbidden_flows, forbidden_reads
from napkin_core.checks.model import Blocked, Check
from napkin_core.common.errors import InputError
from napkin_core.common.yaml.document import Map
from napkin_core.diagnostics import Diagnostic, Place
from napkin_core.hooks import hookimpl
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.sandbox.dry_runs import DryRuns


@hookimpl
def napkin_checks(project: Project, dry_runs: DryRuns) -> Iterator[Check]:
    for table in project.tables.values():
        if "reads" in table.settings:
            yield Check.on_table(table, "lineage", partial(_pinned_inputs, project, table))
    lineage = ColumnLineage(dry_runs)
    rules = project.spec.document.map("lineage_rules")
    for name in rules:
        run = partial(_breaches, lineage, rules.map(name), rules.key_at(name))
        yield Check(("lineage_rules", name), rules.key_at(name), run, "lineage_rule")


def _breaches(lineage: ColumnLineage, rule: Map, place: Place) -> Iterator[Diagnostic]:
    dry_runs, project = lineage.dry_runs, lineage.dry_runs.project
    keys = {key for key in rule if rule[key]} - {"description", "except_through"}
    if keys not in ({"columns", "never_reach"}, {"tables", "never_read_by"}):
        message = "a rule has columns and never_reach, or tables and never_read_by"
        raise InputError.at(place, "bad-value", message)
    key = "never_reach" if "columns" in keys else "never_read_by"
    targets = entries(project, rule, key, list(project.tables.values()))
    if key == "never_read_by":
        found = list(forbidden_reads(project, rule))
        broken = [t for t in targets if isinstance(t, Table) and not _is_read_in_full(project, t)]
    else:
        found = list(forbidden_flows(lineage, rule, targets))
        above = [t for t in project.graph.ordered(targets) if isinstance(t, Table)]
        broken = [table for table in above if dry_runs.of(table).has_failed]
    if broken and not any(diagnostic.is_error for diagnostic in found):
        raise Blocked(broken)
    yield from found


def _is_read_in_full(project: Project, table: Table) -> bool:
    sql = project.sql(table)
    statements = [s for script in sql.first + sql.update for s in script.statements if s.query]
    return not sql.problems and not any(s.syntax_error and not s.references for s in statements)


def _pinned_inputs(project: Project, table: Table) -> Iterator[Diagnostic]:
    sql = project.sql(table)
    if not _is_read_in_full(project, table):
        raise Blocked([table])
    listed = project.listed(table, "reads")
    for entry, place in listed:
        if isinstance(entry, Diagnostic):
            yield entry
        elif entry not in sql.inputs:
            hint = 'take it out of "reads" if that is as it should be'
            yield Diagnostic(
                "reads-differ", f"{table.name} does not read {entry.name}", place, hint
            )
    known = {table, *(entry for entry, _ in listed)}
    for read in sql.reads:
        for entry in set(read.match.entries) - known:
            known.add(entry)
            message = f'{table.name} reads {entry.name}, which is not under "reads"'
            yield Diagnostic(
                "reads-differ", message, read.place, "add it if that is as it should be"
            )
