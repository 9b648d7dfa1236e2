"""The lineage rules that stand against building a table."""

from collections.abc import Iterator
from dataclasses import replace

from napkin_core.diagnostics import Diagnostic, Severity
from napkin_core.errors import InputError
from napkin_core.lineage.columns import ColumnLineage
from napkin_core.lineage.rules import forbidden_flows, forbidden_reads, guarded_tables
from napkin_core.project.entries import Entry, Table
from napkin_core.running.context import BuildContext


def refuse_lineage_breaches(work: BuildContext) -> None:
    """What cannot be traced is a warning, as it is partial in the rule's check."""
    if work.project.spec.document.get("lineage_rules"):
        with work.run.translator.lock:
            found = list(_breaches(work, work.spec_table))
        if errors := [diagnostic for diagnostic in found if diagnostic.is_error]:
            raise InputError(*errors)
        work.warnings += [replace(diagnostic, severity=Severity.WARNING) for diagnostic in found]


def _breaches(work: BuildContext, table: Table) -> Iterator[Diagnostic]:
    project, dry_runs = work.project, work.run.dry_runs
    rules = project.spec.document.map("lineage_rules")
    for name in rules:
        rule = rules.map(name)
        guarded = guarded_tables(project, rule, rules.key_at(name))
        if rule.get("never_read_by"):
            yield from forbidden_reads(project, rule, [table]) if table in guarded else ()
            continue
        targets = [entry for entry in _showing_its_rows(work, table) if entry in guarded]
        if not targets:
            continue
        found = list(forbidden_flows(ColumnLineage(dry_runs), rule, targets, by_way_of=table))
        yield from found
        above = (entry for entry in project.graph.ordered([table]) if isinstance(entry, Table))
        if found and (failed := next((t for t in above if dry_runs.of(t).has_failed), None)):
            message = (
                f'the rule "{name}" cannot be tested, since the dry run of {failed.name} fails'
            )
            hint = f"`napkin validate --only {failed.name}` shows why"
            yield Diagnostic("lineage-breach", message, rules.key_at(name), hint)


def _showing_its_rows(work: BuildContext, table: Table) -> list[Entry]:
    """The table, and the views on it that the database has, which need no build to show them."""
    project, found = work.project, list[Entry]([table])
    for entry in found:
        for reader in project.graph.children.get(entry, ()):
            is_view = isinstance(reader, Table) and project.target(reader) == "view"
            if is_view and reader not in found:
                if work.session.key(reader.db_name) in work.run.present:
                    found.append(reader)
    return found
