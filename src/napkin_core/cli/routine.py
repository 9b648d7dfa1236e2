"""`napkin routine`: create, info, validate, publish and rename."""

from pathlib import Path

from napkin_core.authoring import routine_usages as usages
from napkin_core.authoring.new_entries import create_routine
from napkin_core.authoring.routine_renames import Renaming
from napkin_core.checks import routines as routine_checks
from napkin_core.checks.suite import Suite
from napkin_core.cli.options import Command, Options, Parser
from napkin_core.cli.output import DRY_RUN_NOTE
from napkin_core.cli.validate import report
from napkin_core.common import remote_files
from napkin_core.common.files import shown
from napkin_core.common.results import counted
from napkin_core.common.text_table import visible
from napkin_core.diagnostics import InputError
from napkin_core.plan.routines import definition, follow_ups, to_publish
from napkin_core.project.spec.model import load_spec
from napkin_core.run import user_statements
from napkin_core.run.context import RunContext
from napkin_core.run.user_statements import library_uploads
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sandbox.translator import Translator

_PATTERN = "the end of a name, where * matches within one part"


def add_routine(parser: Parser) -> None:
    def add(run: Command, about: str) -> Parser:
        command = parser.command(run.__name__, about, run)
        command.add_shared("tree")
        if run in (info, validate, publish):
            command.add("[NAME]", f"{_PATTERN} (default: all)")
        return command

    command = add(create, "write a new routine, with a test")
    command.add("NAME", "its name, such as lib.half")
    kind = command.add_mutually_exclusive_group()
    command.add("--udf", "a function (the default)", kind)
    command.add("--stored-procedure", "a procedure", kind)

    command = add(info, "show the signatures of routines, and who calls them")
    command.add("--usages", "list each call, by file and line")
    command.add_shared("format")

    command = add(validate, "check routines and run their tests, with no database")
    command.add("--docs-only", "only check that each has a description")
    command.add_shared("verdict")

    command = add(publish, "create routines in the database, with those that they call")
    command.add("-r --dry-run", "print the SQL, and stop")
    command.add("--dependency-dir DIR", "first upload this folder's .js files", type=Path)
    command.add("--gcs-bucket NAME", "the bucket that takes them")
    command.add("--gcs-path PREFIX", "their folder in that bucket", default="")
    command.add_shared("database")

    command = add(rename, "rename routines, their files and every call")
    command.add("NAME", _PATTERN)
    command.add("NEW_NAME", "each * stands for what the old one matched")
    command.add("-r --dry-run", "print the changes, and stop")


def create(options: Options) -> None:
    spec, load = load_spec(options.request(), options.redactor), options.load_project
    for path in create_routine(spec, options.name, options.stored_procedure, load):
        print(f"wrote {shown(path)}")


def info(options: Options) -> None:
    project = options.load_project()
    routines = usages.matching_routines(project, options.name)
    calls = usages.usages_of(project, routines) if options.usages else None
    facts = [usages.facts_of(project, routine, calls) for routine in routines]
    options.print_result(
        facts, lambda found: "\n\n".join("\n".join(usages.fact_lines(f)) for f in found)
    )


def validate(options: Options) -> int:
    project = options.load_project()
    paths = {("routines", str(name)) for name in usages.matching_names(project, options.name)}
    suite = Suite(project, [routine_checks])
    checks = usages.description_checks(project) if options.docs_only else suite.checks.values()
    return report(suite, [check for check in checks if check.path[:2] in paths], options)


def publish(options: Options) -> int:
    project = options.load_project()
    libraries = library_uploads(options.dependency_dir, options.gcs_bucket, options.gcs_path)
    try:
        routines = to_publish(project, usages.matching_routines(project, options.name))
        if options.dry_run:
            for file, target in libraries.items():
                print(visible(f"-- upload {shown(file)} to {shown(target)}"))
            translate = Translator(DryRuns(project))
            for each in routines:
                for text in (
                    definition(project, each, translate.macro),
                    *follow_ups(project, each),
                ):
                    print(project.masker(f"{text.value};\n"))
            return 0
        with options.session(project, is_writing=True) as (warehouse, session):
            for file, target in libraries.items():
                remote_files.upload(file, target)
                print(f"uploaded {shown(target)}")
            run = RunContext(project, warehouse)
            for routine in routines:
                if routine.name not in run.published:
                    user_statements.publish(run, session, [routine])
                    print(project.masker(f"published {project.stand_in(routine).db_name}"))
    except InputError as error:
        options.print_diagnostics(error.diagnostics)
        return 1
    return 0


def rename(options: Options) -> None:
    renaming = Renaming(options.load_project(), options.name, options.new_name)
    edited = dict.fromkeys(usage.place.file for usage in renaming.usages)
    if not options.dry_run:
        renaming.apply(options.load_project)
    lines = [f"{was} -> {now}" for was, now in renaming.names.items()]
    lines += [f"  edit {shown(path)}" for path in edited]
    lines += [f"  move {shown(old)} to {shown(new)}" for old, new in renaming.moves.items()]
    done = f"Renamed {counted(len(renaming.names), 'routine')}. The database is as it was."
    print(*lines, DRY_RUN_NOTE if options.dry_run else done, sep="\n")
