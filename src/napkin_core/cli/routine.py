"""The routine commands: create, info, validate, publish and rename."""

import argparse
import json
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from napkin_core.authoring import new_routines
from napkin_core.authoring.routine_renames import Renaming
from napkin_core.authoring.routine_usages import (
    fact_lines,
    facts_of,
    matching_names,
    matching_routines,
    usages_of,
)
from napkin_core.checks import routines as routine_checks
from napkin_core.checks.model import Check
from napkin_core.checks.suite import Suite
from napkin_core.cli.databases import add_database_flags, connected, print_failure
from napkin_core.cli.options import add_tree_flags, load_project, request_of
from napkin_core.cli.validate import add_verdict_flags, report
from napkin_core.common import remote_files
from napkin_core.common.errors import InputError, UsageError
from napkin_core.common.files import shown
from napkin_core.common.names import Name
from napkin_core.common.results import counted
from napkin_core.common.text_table import visible
from napkin_core.diagnostics import Diagnostic, Place
from napkin_core.plan.routines import definition, follow_ups, to_publish
from napkin_core.project.project import Project
from napkin_core.project.routines import RoutineFile
from napkin_core.project.spec.model import load_spec
from napkin_core.run import routines as publishing
from napkin_core.run.context import RunContext
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sandbox.translator import Translator
from napkin_core.sql.parser.routines import Routine

_PATTERN = "the end of a name, where * matches within one part"


def add_routine(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(metavar="COMMAND", title="commands", required=True)

    def command(
        run: Callable[[argparse.Namespace], int | None], about: str
    ) -> argparse.ArgumentParser:
        added = commands.add_parser(run.__name__, help=about, description=about)
        added.set_defaults(run=run)
        add_tree_flags(added)
        if run in (info, validate, publish):
            added.add_argument("name", metavar="NAME", nargs="?", help=f"{_PATTERN} (default: all)")
        return added

    new = command(create, "write a new routine, with a test")
    new.add_argument("name", metavar="NAME", help="its name, such as lib.half")
    kind = new.add_mutually_exclusive_group()
    kind.add_argument("--udf", action="store_true", help="a function (the default)")
    kind.add_argument("--stored-procedure", action="store_true", help="a procedure")

    add = command(info, "show the signatures of routines, and who calls them").add_argument
    add("--usages", action="store_true", help="list each call, by file and line")
    add("--format", choices=("text", "json"), default="text", help="text (default) or json")

    checked = command(validate, "check routines and run their tests, with no database")
    checked.add_argument(
        "--docs-only", action="store_true", help="only check that each has a description"
    )
    add_verdict_flags(checked)

    published = command(publish, "create routines in the database, with those that they call")
    published.add_argument("-r", "--dry-run", action="store_true", help="print the SQL, and stop")
    add = published.add_argument
    add("--dependency-dir", metavar="DIR", type=Path, help="first upload this folder's .js files")
    add("--gcs-bucket", metavar="NAME", help="the bucket that takes them")
    add("--gcs-path", metavar="PREFIX", default="", help="their folder in that bucket")
    add_database_flags(published)

    add = command(rename, "rename routines, their files and every call").add_argument
    add("name", metavar="NAME", help=_PATTERN)
    add("new_name", metavar="NEW_NAME", help="each * stands for what the old one matched")
    add("-r", "--dry-run", action="store_true", help="print the changes, and stop")


def create(options: argparse.Namespace) -> None:
    spec, load = load_spec(request_of(options), options.redactor), partial(load_project, options)
    for path in new_routines.create(spec, options.name, options.stored_procedure, load):
        print(f"wrote {shown(path)}")


def info(options: argparse.Namespace) -> None:
    project = load_project(options)
    routines = matching_routines(project, options.name)
    usages = usages_of(project, routines) if options.usages else None
    facts = [project.masker.data(facts_of(project, routine, usages)) for routine in routines]
    if options.format == "json":
        print(json.dumps(facts, indent=2))
    else:
        print("\n\n".join("\n".join(fact_lines(each)) for each in facts))


def validate(options: argparse.Namespace) -> int:
    project = load_project(options)
    paths = {("routines", str(name)) for name in matching_names(project, options.name)}
    suite = Suite(project, [routine_checks])
    checks = _docs_checks(project) if options.docs_only else suite.checks.values()
    return report(suite, [check for check in checks if check.path[:2] in paths], options)


def _docs_checks(project: Project) -> Iterator[Check]:
    def problems(file: RoutineFile, name: Name) -> Iterator[Diagnostic]:
        yield from file.problems
        for routine in (each for each in file.routines if each.name == name):
            if not facts_of(project, routine, None)["description"]:
                hint = "write a comment above it, or a description in its folder's metadata.yaml"
                yield Diagnostic("undescribed", f"{name} has no description", routine.place, hint)

    for file in project.library.files:
        for name in dict.fromkeys(routine.name for routine in file.routines) or [file.name]:
            path = ("routines", str(name), "docs")
            yield Check(path, Place(file.path), partial(problems, file, name), "docs")


def _libraries(options: argparse.Namespace) -> dict[Path, Path]:
    """The JavaScript files that routines import, and where each goes."""
    folder, bucket = options.dependency_dir, options.gcs_bucket
    if not (folder or bucket or options.gcs_path):
        return {}
    if not (folder and bucket):
        raise UsageError("an upload needs both --dependency-dir and --gcs-bucket")
    if not (files := sorted(folder.rglob("*.js"))):
        raise UsageError(f"{folder} holds no .js file")
    root = remote_files.as_path(bucket if "://" in bucket else f"gs://{bucket}")
    return {f: root / options.gcs_path.strip("/") / f.relative_to(folder) for f in files}


def publish(options: argparse.Namespace) -> int:
    project = load_project(options)
    libraries = _libraries(options)
    try:
        routines = to_publish(project, matching_routines(project, options.name))
        if options.dry_run:
            for file, target in libraries.items():
                print(visible(f"-- upload {shown(file)} to {shown(target)}"))
            _print_definitions(project, routines)
            return 0
        with (
            connected(project, options, True) as warehouse,
            closing(warehouse.session()) as session,
        ):
            for file, target in libraries.items():
                remote_files.upload(file, target)
                print(f"uploaded {shown(target)}")
            run = RunContext(project, warehouse)
            for routine in routines:
                if routine.name not in run.published:
                    publishing.publish(run, session, [routine])
                    print(project.masker(f"published {project.stand_in(routine).db_name}"))
    except InputError as error:
        print_failure(project, error)
        return 1
    return 0


def _print_definitions(project: Project, routines: list[Routine]) -> None:
    translate = Translator(DryRuns(project))
    for routine in routines:
        for text in (definition(project, routine, translate), *follow_ups(project, routine)):
            print(project.masker(f"{text.value};\n"))


def rename(options: argparse.Namespace) -> None:
    renaming = Renaming(load_project(options), options.name, options.new_name)
    edited = dict.fromkeys(usage.place.file for usage in renaming.usages)
    if not options.dry_run:
        renaming.apply(partial(load_project, options))
    lines = [f"{was} -> {now}" for was, now in renaming.names.items()]
    lines += [f"  edit {shown(path)}" for path in edited]
    lines += [f"  move {shown(old)} to {shown(new)}" for old, new in renaming.moves.items()]
    done = f"Renamed {counted(len(renaming.names), 'routine')}. The database is as it was."
    print(
        "\n".join(
            [*lines, "This was a dry run, and nothing was changed." if options.dry_run else done]
        )
    )
