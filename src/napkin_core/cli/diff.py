"""`napkin diff`."""

import logging

from napkin_core.checks.diff.differ import Differ
from napkin_core.checks.diff.markdown_summary import diff_summary, failure_summary
from napkin_core.checks.diff.model import Outcome, TableDiff
from napkin_core.checks.diff.report import as_json, text_lines
from napkin_core.cli.options import Options, Parser
from napkin_core.cli.output import log, print_json
from napkin_core.diagnostics import InputError, UsageError
from napkin_core.plan.selection import chosen, select
from napkin_core.project.revisions import project_at
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sandbox.parallel import Backlog


def add_diff(parser: Parser) -> None:
    parser.add("revision", "the branch, tag or commit to compare with", metavar="GIT_REF")
    about = "text (default), json, or markdown for a pull request"
    parser.add("--format", about, choices=("text", "json", "markdown"), default="text")
    parser.add_shared("spec", "selectors")


def diff_command(options: Options) -> int:
    redactor = options.redactor
    try:
        diffs = _diffs(options)
    except (InputError, UsageError) as error:
        if options.format == "markdown":
            print(failure_summary(redactor.fragments(str(error)), redactor))
        raise
    if options.format == "json":
        print_json(redactor.data({"tables": list(map(as_json, diffs))}))
    elif options.format == "markdown":
        print(diff_summary(diffs, options.revision, redactor))
    else:
        lines = text_lines(diffs, options.revision, log.isEnabledFor(logging.DEBUG))
        print(redactor("\n".join(lines)))
    return int(any(diff.outcome is Outcome.DIFFERS for diff in diffs))


def _diffs(options: Options) -> list[TableDiff]:
    project, steps = options.load_project(), options.selector_steps
    dry_runs = DryRuns(project)
    Backlog(dry_runs).parse(None)
    tables = chosen(select(project, steps))
    with project_at(project, options.revision) as old:
        if old is None:
            diffs = [TableDiff(str(table.name), Outcome.ADDED, True) for table in tables]
        else:
            diffs = Differ(dry_runs, old).of_all(tables, is_named=bool(steps))
    return diffs
