"""The `napkin` program, and its `version` and `completion`. Other commands are imported on use."""

import argparse
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from napkin_core.cli.options import Command, Options, Parser
from napkin_core.cli.output import start_logging
from napkin_core.common.redaction import Redactor
from napkin_core.diagnostics import (
    COMMAND_LINE,
    InputError,
    Place,
    UsageError,
    did_you_mean,
    internal_error,
    is_ctrl_c,
)

COMMANDS = {
    "init": "write a new project, or a spec for SQL that exists",
    "yaml-schema": "print the JSON Schema of the spec, for editors",
    "docs": "open the manual, with no network",
    "completion": "print a script by which a shell completes commands and flags",
    "version": "print the version",
    "validate": "run every check, with no database",
    "diff": "show what a change does to the rows, with no data",
    "lsp": "serve an editor, by the Language Server Protocol",
    "dump": "write the SQL of each table, and the graph, to a folder",
    "describe": "print the SQL of one table",
    "format": "lay out SQL, changing only white space and the case of keywords",
    "optimize": "find, and remove, columns and CTEs that nothing reads",
    "repl": "open a Python prompt on the project, to try SQL",
    "tags": "list the tags, and the tables that have each",
    "run": "build the tables in the database",
    "redo": "rebuild tables from nothing, incremental ones too",
    "delete": "drop tables of the spec",
    "cleanup": "drop what interrupted runs left behind",
    "list": "list the tables and views in the database",
    "aeda": "profile the columns of a table or view",
    "auth": "sign in to BigQuery, and keep the credentials",
    "history": "look at earlier runs",
    "lineage": "show where tables and columns come from, and where they go",
    "metadata": "show and set columns as JSON field lists",
    "schema": "pull, update, validate and deploy the columns of tables",
    "routine": "create, look at, check, publish and rename routines",
    "backfill": "replace past days of a table, at once or after a review",
    "dag": "edit schedules, and write them out for Airflow",
    "query": "work with one table's query",
}
_SHARED_MODULES = {
    "yaml-schema": "init",
    "completion": "main",
    "version": "main",
    "tags": "list",
    "redo": "run",
    "cleanup": "delete",
}
"""Every other command is in the module of its own name."""

SHELLS = ("bash", "zsh", "fish")


def build_parser(wanted: Sequence[str]) -> Parser:
    """Sets up the wanted commands: `add_NAME` declares arguments, and `NAME_command` runs."""
    parser = Parser(prog="napkin", description="check and run a pipeline of SQL tables")
    parser.set_defaults(run=None)
    for name, help in COMMANDS.items():
        command = parser.command(name, help)
        if name in wanted:
            module = importlib.import_module(f"napkin_core.cli.{_SHARED_MODULES.get(name, name)}")
            word = name.replace("-", "_")
            if run := getattr(module, f"{word}_command", None):
                command.set_defaults(run=run)
            if add_arguments := getattr(module, f"add_{word}", None):
                add_arguments(command)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    _print_any_character()
    words = list(sys.argv[1:] if arguments is None else arguments)
    words = ["version"] if words == ["--version"] else words
    parser = build_parser([word for word in words if word in COMMANDS][:1])
    if words and not words[0].startswith("-") and words[0] not in COMMANDS:
        hint = did_you_mean(words[0], COMMANDS) or "see napkin --help"
        parser.error(f'there is no command "{words[0]}"; {hint}')
    options, extra = parser.parse_known_args(words, Options())
    if options.run is None:
        parser.print_help(sys.stderr)
        return 2
    if extra and "spec_steps" not in options:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    options.extra, options.redactor = extra, Redactor()
    start_logging(options, options.redactor)
    return reporting_mistakes(options.run, options)


def _print_any_character() -> None:
    """Windows gives a pipe or a file a code page that lacks most characters, so they get UTF-8."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def program() -> NoReturn:
    """Runs the installed command, which has its process to itself."""
    # Checks make many syntax trees that last, and the collector would walk them over and over.
    gc.set_threshold(3_000_000, 10, 100)
    status = main()
    # Spares Python a last walk over all that it is about to drop.
    gc.freeze()
    sys.exit(status)


def reporting_mistakes(run: Command, options: Options) -> int:
    """Runs a command, and turns whatever it raises into a message and an exit status."""
    try:
        status = run(options) or 0
        sys.stdout.flush()
        if options.loaded:
            options.loaded.cache.save(options.redactor)
    except UsageError as error:
        print(options.redactor(f"napkin: error: {error}"), file=sys.stderr)
        return 2
    except InputError as error:
        options.print_diagnostics(error.diagnostics)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        print(options.redactor(f"napkin: error: {error}"), file=sys.stderr)
        return 1
    except Exception as error:  # Python's own traceback would not be masked.
        if is_ctrl_c(error):
            return 130
        options.print_diagnostics([internal_error(error, Place(COMMAND_LINE))])
        return 1
    return status


def add_completion(parser: Parser) -> None:
    parser.add("SHELL", ", ".join(SHELLS), choices=SHELLS)


def completion_command(options: Options) -> None:
    import shtab

    parsers: list[argparse.ArgumentParser] = [build_parser(list(COMMANDS))]
    paths = dict.fromkeys(("FILE", "PATH", "OUTPUT", "TEMPLATE"), shtab.FILE)
    paths["DIR"] = shtab.DIRECTORY
    for action in (action for parser in parsers for action in parser._actions):
        if isinstance(action, argparse._SubParsersAction):
            parsers += action.choices.values()
        elif action.metavar in paths:
            vars(action)["complete"] = paths[action.metavar]
    print(shtab.complete(parsers[0], options.shell))


def version_command(options: Options) -> None:
    from importlib import metadata

    print(f"napkin {metadata.version('pytest-napkin')}")
    print(", ".join(f"{name} {metadata.version(name)}" for name in ("duckdb", "sqlglot", "pytest")))
