"""`napkin describe`: prints the SQL of one table."""

import argparse

from napkin_core.artifacts.dump import script_of
from napkin_core.cli.options import Parser, load_project
from napkin_core.cli.output import print_diagnostics
from napkin_core.common.errors import InputError
from napkin_core.plan.selection import one_table
from napkin_core.sandbox.dry_runs import DryRuns


def add_describe(parser: Parser) -> None:
    parser.add("TABLE", "its name, or a selector that matches it alone")
    parser.add_shared("spec")
    parser.set_defaults(run=describe)


def describe(options: argparse.Namespace) -> int:
    project = load_project(options)
    table = one_table(project, options.table)
    try:
        print(script_of(DryRuns(project), table))
    except InputError as error:
        print_diagnostics(dict.fromkeys(error.diagnostics), options.redactor)
        return 1
    return 0
