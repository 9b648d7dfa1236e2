"""The commands that look after the database: list, delete and cleanup."""

import argparse
import json
from contextlib import closing

from napkin_core.cli.databases import (
    add_database_flags,
    add_yes_flag,
    confirm,
    connected,
    print_failure,
)
from napkin_core.cli.options import add_selector_flags, add_spec_flags, load_project
from napkin_core.common.errors import InputError
from napkin_core.common.text_table import as_table
from napkin_core.diagnostics import listing
from napkin_core.plan.selection import chosen, select
from napkin_core.project.entries import Entry, Table
from napkin_core.run import ownership
from napkin_core.run.context import RunContext
from napkin_core.run.marks import written_at
from napkin_core.run.plans import make_plan
from napkin_core.warehouses.model import Relation


def add_list(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format", choices=("text", "json"), default="text", help="text (default) or json"
    )
    add_database_flags(parser)
    add_spec_flags(parser)
    parser.set_defaults(run=list_tables)


def list_tables(options: argparse.Namespace) -> None:
    project = load_project(options)
    with connected(project, options, False) as warehouse, closing(warehouse.session()) as session:
        entries = {session.key(entry.db_name): entry for entry in project.graph.parents}
        rows = [_listed(r, entries.get(session.key(r.name))) for r in session.relations()]
    if options.format == "json":
        print(json.dumps(project.masker.data(rows), indent=2))
        return
    for row in rows:
        row["built_at"] = (row["built_at"] or "")[:19].replace("T", " ")
    titles = ("name", "kind", "in the spec", "as a", "built (UTC)")
    cells = [[cell or "" for cell in row.values()] for row in rows]
    print(project.masker(as_table(titles, cells)) if rows else "the database has no tables")


def _listed(relation: Relation, entry: Entry | None) -> dict[str, str | None]:
    role = "table" if isinstance(entry, Table) else "source"
    return {
        "name": str(relation.name),
        "kind": relation.kind.lower(),
        "spec_name": str(entry.name) if entry else None,
        "role": role if entry else None,
        "built_at": written_at(relation.mark),
    }


def add_delete(parser: argparse.ArgumentParser) -> None:
    add_yes_flag(parser)
    parser.add_argument("-r", "--dry-run", action="store_true", help="list the tables, and stop")
    parser.add_argument(
        "--adopt", action="store_true", help="also drop tables that this project did not create"
    )
    add_database_flags(parser)
    add_spec_flags(parser)
    add_selector_flags(parser)
    parser.set_defaults(run=delete)


def delete(options: argparse.Namespace) -> int:
    project = load_project(options)
    selection = select(project, options.selector_steps)
    names = listing(table.db_name for table in chosen(selection))
    if not options.dry_run and not confirm(f"Drop {names}?", options):
        return 1
    with connected(project, options, is_writing=not options.dry_run) as warehouse:
        run = RunContext(project, warehouse, options.adopt)
        plan = make_plan(run, selection, {}, rebuilds=True)
        tables = plan.tables_to_build[::-1]
        try:
            if not options.dry_run:
                ownership.delete(run, tables)
        except InputError as error:
            print_failure(project, error)
            print("nothing was dropped")
            return 1
    verb = "would drop" if options.dry_run else "dropped"
    lines = [f"{verb} {table.db_name}" for table in tables if plan.existing[table]]
    print(project.masker("\n".join(lines)) or "there is nothing to drop")
    return 0


def add_cleanup(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-r", "--dry-run", action="store_true", help="list the leftovers, and stop")
    add_database_flags(parser)
    add_spec_flags(parser)
    parser.set_defaults(run=cleanup)


def cleanup(options: argparse.Namespace) -> None:
    project = load_project(options)
    with connected(project, options, is_writing=not options.dry_run) as warehouse:
        run = RunContext(project, warehouse)
        found = ownership.leftovers(run)
        if options.dry_run:
            lines = [f"would drop {relation.name}" for relation in found]
        else:
            lines = [
                f"dropped {each.name}" if is_gone else f"kept {each.name}, which a run is filling"
                for each, is_gone in ownership.clean_up(run, found)
            ]
    print(project.masker("\n".join(lines)) or "there is nothing to clean up")
