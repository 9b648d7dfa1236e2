"""The `schema` commands: pull, update, validate and deploy."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from napkin_core.authoring.schemas.declaring import Declarer
from napkin_core.authoring.schemas.deploying import Deployment, DeploymentStep
from napkin_core.authoring.schemas.drift import SchemaVerdict, verdicts
from napkin_core.authoring.schemas.pulling import Puller
from napkin_core.authoring.schemas.updating import SchemaUpdate, update_contracts
from napkin_core.checks.suite import Suite
from napkin_core.cli.databases import add_database_flags, connected
from napkin_core.cli.options import add_tree_flags, load_project
from napkin_core.common.errors import InputError, UsageError
from napkin_core.common.files import absolute, shown
from napkin_core.common.flags import SELECTOR_FLAGS, add_flags
from napkin_core.common.names import Name
from napkin_core.common.results import all_in_full, as_message
from napkin_core.diagnostics import listing
from napkin_core.plan.selection import chosen, matching, select
from napkin_core.project.actions.full import LoadFile
from napkin_core.project.data_files.reader import READERS
from napkin_core.project.entries import Entry, Table
from napkin_core.project.project import Project
from napkin_core.run.ad_hoc import stored_as
from napkin_core.run.context import RunContext

_TABLES = "tables, by name, selector or SQL file (default: all)"


def add_schema(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(metavar="COMMAND", title="commands", required=True)

    def add(
        name: str, about: str, names: str, run: Callable[[argparse.Namespace], int]
    ) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=about, description=about)
        command.add_argument("names", nargs="*", metavar="NAME", help=names)
        command.set_defaults(run=run)
        return command

    about = "declare sources from the database or from a data file"
    pulls = add(
        "pull", about, "sources, patterns such as raw.*, or data files (default: all)", pull
    )
    pulls.add_argument("--from-file", metavar="FILE", help="read CSV, JSON, NDJSON or Parquet")
    pulls.add_argument("--key", metavar="COLUMNS", help="the file's key, with commas between")

    updates = add("update", "write contracts from the dry run", _TABLES, update)
    updates.add_argument(
        "--update-downstream", action="store_true", help="also every table that reads them"
    )

    about = "compare query, contract and deployed table"
    validates = add("validate", about, f"{_TABLES}, or sources", validate)
    validates.add_argument(
        "--format", choices=("text", "json"), default="text", help="text (default) or json"
    )

    deploys = add("deploy", "create empty tables, and add columns to the rest", _TABLES, deploy)
    for flags, about in {
        "--force": "deploy a contract that the query does not meet",
        "--skip-existing": "only create tables",
        "--adopt": "also change tables that napkin did not create",
        "-r --dry-run": "say what would be done, and stop",
    }.items():
        deploys.add_argument(*flags.split(), action="store_true", help=about)
    deploys.add_argument(
        "--destination-table", metavar="NAME", help="deploy one table under this db name"
    )

    for command in (pulls, updates, validates, deploys):
        if command is not updates:
            add_database_flags(command)
        add_tree_flags(command)
        # Here --force is deploy's own.
        others = [flag for flag in SELECTOR_FLAGS if flag.name != "force"]
        add_flags(
            command.add_argument_group("selectors").add_argument, others, "selector_steps", ""
        )


def pull(options: argparse.Namespace) -> int:
    project = load_project(options)
    declarer = Declarer(project)
    puller, names = Puller(declarer), []
    if options.from_file and len(options.names) > 1:
        raise UsageError("--from-file declares one source, so give one name")
    for text in options.names or [options.from_file] * bool(options.from_file):
        entry, file = _entry_and_file(project, puller, text, options.from_file)
        if file:
            key = tuple(name.strip() for name in options.key.split(",")) if options.key else ()
            puller.from_file(entry, file, key)
        elif options.key:
            raise UsageError("--key is for a data file; a database gives its own keys")
        else:
            names.append(entry.name)
    if names or not (options.names or options.from_file):
        with connected(project, options, False) as house, closing(house.session()) as session:
            sources = [entry for name in names for entry in puller.named(session, name)]
            if not names:
                sources = puller.read_by(chosen(select(project, options.selector_steps)))
                sources += [] if options.selector_steps else project.catalog.sources.values()
            puller.from_database(session, dict.fromkeys(sources))
    return _finish(declarer, puller.outcome)


def _entry_and_file(
    project: Project, puller: Puller, text: str, file: str | None
) -> tuple[Entry, Path | None]:
    """A data file that is given no name takes its own, and a load_file table has its own file."""
    if Path(text).suffix.lower() in READERS and (
        Path(text).is_file() or text == file or "/" in text
    ):
        text, file = Path(text).stem, file or text
    entry = puller.entry(_name(project, text.removeprefix("spec:")))
    if isinstance(entry, Table) and entry.is_made_by_sql:
        raise UsageError(f"{entry.name} is a table; `napkin schema update` writes its contract")
    if isinstance(entry, Table) and isinstance(entry.create_action, LoadFile) and not file:
        return entry, entry.create_action.data_file(project.spec)
    return entry, absolute(file, Path.cwd()) if file else None


def _name(project: Project, text: str) -> Name:
    try:
        return project.dialect.name_of(text)
    except ValueError as error:
        raise UsageError(str(error)) from None


def update(options: argparse.Namespace) -> int:
    project = load_project(options)
    entries = _selected(project, options, takes_sources=options.update_downstream)
    if options.update_downstream:
        below = project.graph.downstream(entries)
        entries = [table for table in project.tables.values() if table in below]
    declarer = Declarer(project)
    tables = [entry for entry in entries if isinstance(entry, Table)]
    return _finish(declarer, update_contracts(declarer, tables))


def _selected(project: Project, options: argparse.Namespace, takes_sources: bool) -> list[Entry]:
    """Selector flags narrow the names, and with no names they choose among all tables."""
    selected: list[Entry] = [*chosen(select(project, options.selector_steps))]
    tables: list[Entry] = [*project.tables.values()]
    named: list[Entry] = []
    for text in options.names:
        path = absolute(text, Path.cwd())
        is_path = ("/" in text or text.endswith(".sql")) and path.exists()
        found = [t for t in tables if is_path and project.file_of(t).is_relative_to(path)]
        named += found or matching(project, text, [*tables, *project.sources * takes_sources], text)
    kept = [entry for entry in dict.fromkeys(named) if entry in selected or entry not in tables]
    return kept if options.names else selected


def _finish(declarer: Declarer, outcome: SchemaUpdate) -> int:
    redactor = declarer.project.masker
    lines = []
    for entry, changes in outcome.changes.items():
        lines += [str(entry.name), *(f"  {change}" for change in changes)]
    lines += [f"wrote {shown(file)}" for file in declarer.save()]
    print(redactor("\n".join(lines)) or "nothing changed")
    if outcome.problems:
        print(all_in_full(as_message(d, redactor) for d in outcome.problems), file=sys.stderr)
    for entry, reason in outcome.left.items():
        print(redactor(f"{entry.name} is left as it is: {reason}"), file=sys.stderr)
    return int(bool(outcome.left))


def validate(options: argparse.Namespace) -> int:
    project = load_project(options)
    entries = _selected(project, options, takes_sources=True)
    with connected(project, options, False) as warehouse, closing(warehouse.session()) as session:
        found = verdicts(Suite(project), session, entries)
    is_ok = all(verdict["outcome"] != "failed" for verdict in found)
    if options.format == "json":
        print(json.dumps(project.masker.data({"ok": is_ok, "tables": found}), indent=2))
    else:
        print(project.masker("\n".join(line for each in found for line in _told(each))))
    return int(not is_ok)


def _told(verdict: SchemaVerdict) -> Iterator[str]:
    lacks = ["no contract"] * (not verdict["has_contract"])
    lacks += ["not deployed"] * (not verdict["is_deployed"])
    yield f"{verdict['table']}: {verdict['outcome']}" + f" ({listing(lacks)})" * bool(lacks)
    if verdict["diagnostics"]:
        yield f"{all_in_full(verdict['diagnostics'])}\n"


def deploy(options: argparse.Namespace) -> int:
    project = load_project(options)
    tables = [e for e in _selected(project, options, takes_sources=False) if isinstance(e, Table)]
    suite = Suite(project)
    if options.destination_table:
        if len(tables) != 1:
            raise UsageError("--destination-table takes the columns of one table, so name one")
        # First, while {{ this }} in its SQL still leads to it.
        suite.dry_runs.of(tables[0])
        tables[0].db_name = stored_as(project, tables[0], options.destination_table).db_name
    with (
        connected(project, options, not options.dry_run) as house,
        closing(house.session()) as session,
    ):
        deployment = Deployment(suite, RunContext(project, house, options.adopt), session)
        for table in tables:
            deployment.plan(table, options.force, options.skip_existing)
        try:
            if not (deployment.refusals or options.dry_run):
                deployment.carry_out()
        except InputError as error:
            deployment.refusals += [as_message(d, project.masker) for d in error.diagnostics]
    if deployment.refusals:
        print(all_in_full(deployment.refusals), file=sys.stderr)
        print("nothing was deployed")
        return 1
    print(project.masker("\n".join(_done(step, options.dry_run) for step in deployment.steps)))
    return 0


def _done(step: DeploymentStep, is_planned: bool) -> str:
    verbs = (
        ("would create", "would add", "would widen")
        if is_planned
        else ("created", "added", "widened")
    )
    if step.left:
        return f"{step.table.db_name}: skipped, since {step.left}"
    if step.old is None:
        return f"{step.table.db_name}: {verbs[0]}"
    pairs = zip(verbs[1:], (step.added, step.widened), strict=True)
    work = [f"{verb} {listing(c.name for c in columns)}" for verb, columns in pairs if columns]
    return f"{step.table.db_name}: {'; '.join(work) or 'up to date'}"
