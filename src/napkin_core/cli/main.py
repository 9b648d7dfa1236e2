"""The `napkin` command. Each command's module is imported only when it is called."""

import argparse
import gc
import importlib
import io
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from napkin_core.cli.logs import add_log_flags, start_logging
from napkin_core.common.errors import InputError, UsageError, internal_error, is_ctrl_c
from napkin_core.common.parallel import collect_garbage_rarely
from napkin_core.common.redaction import Redactor
from napkin_core.diagnostics import COMMAND_LINE, Diagnostic, Place, did_you_mean


class Command(NamedTuple):
    module: str
    help: str


COMMANDS = {
    "init": Command("init", "write a new project, or a spec for SQL that exists"),
    "yaml-schema": Command("init", "print the JSON Schema of the spec, for editors"),
    "docs": Command("init", "open the manual, with no network"),
    "completion": Command("init", "print a script by which a shell completes commands and flags"),
    "version": Command("init", "print the version"),
    "validate": Command("validate", "run every check, with no database"),
    "dump": Command("validate", "write the SQL of each table, and the graph, to a folder"),
    "describe": Command("validate", "print the SQL of one table"),
    "format": Command("format", "lay out SQL, changing only white space and the case of keywords"),
    "optimize": Command("optimize", "find, and remove, columns and CTEs that nothing reads"),
    "repl": Command("repl", "open a Python prompt on the project, to try SQL"),
    "tags": Command("validate", "list the tags, and the tables that have each"),
    "run": Command("run", "build the tables in the database"),
    "redo": Command("run", "rebuild tables from nothing, incremental ones too"),
    "delete": Command("tables", "drop tables of the spec"),
    "cleanup": Command("tables", "drop what interrupted runs left behind"),
    "list": Command("tables", "list the tables and views in the database"),
    "aeda": Command("aeda", "profile the columns of a table or view"),
    "auth": Command("auth", "sign in to BigQuery, and keep the credentials"),
    "history": Command("history", "look at earlier runs"),
    "lineage": Command("lineage", "show where tables and columns come from, and where they go"),
    "metadata": Command("metadata", "show and set columns as JSON field lists"),
    "schema": Command("schema", "pull, update, validate and deploy the columns of tables"),
    "routine": Command("routine", "create, look at, check, publish and rename routines"),
    "backfill": Command("backfill", "replace past days of a table, at once or after a review"),
    "dag": Command("dag", "edit schedules, and write them out for Airflow"),
    "query": Command("query", "work with one table's query"),
}


class Parser(argparse.ArgumentParser):
    """Of every command. Its description is given as its line in the list of commands."""

    def __init__(self, *, description: str, **settings: Any) -> None:
        sentence = f"{description[0].upper()}{description[1:]}."
        super().__init__(allow_abbrev=False, description=sentence, **settings)
        add_log_flags(self)

    def error(self, message: str) -> NoReturn:
        """It may quote the command line, and so a URL with its password."""
        super().error(Redactor()(message))


def build_parser(wanted: Sequence[str]) -> Parser:
    """Only the commands that are wanted get their flags."""
    parser = Parser(prog="napkin", description="check and run a pipeline of SQL tables")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    for name, command in COMMANDS.items():
        subparser = commands.add_parser(name, help=command.help, description=command.help)
        if name in wanted:
            module = importlib.import_module(f"napkin_core.cli.{command.module}")
            getattr(module, f"add_{name.replace('-', '_')}")(subparser)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    _print_any_character()
    words = list(sys.argv[1:] if arguments is None else arguments)
    words = ["version"] if words == ["--version"] else words
    parser = build_parser([word for word in words if word in COMMANDS][:1])
    if words and not words[0].startswith("-") and words[0] not in COMMANDS:
        hint = did_you_mean(words[0], COMMANDS) or "see napkin --help"
        parser.error(f'there is no command "{words[0]}"; {hint}')
    options, extra = parser.parse_known_args(words)
    if "run" not in options:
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
    """The installed command, which has its process to itself."""
    collect_garbage_rarely()
    status = main()
    # Spares Python a last walk over all that it is about to drop.
    gc.freeze()
    sys.exit(status)


def reporting_mistakes(
    run: Callable[[argparse.Namespace], int | None], options: argparse.Namespace
) -> int:
    try:
        status = run(options) or 0
        sys.stdout.flush()
    except UsageError as error:
        print(options.redactor(f"napkin: error: {error}"), file=sys.stderr)
        return 2
    except InputError as error:
        _print_failure(error.diagnostics, options.redactor)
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
        _print_failure([internal_error(error, Place(COMMAND_LINE))], options.redactor)
        return 1
    return status


def _print_failure(diagnostics: Sequence[Diagnostic], redactor: Redactor) -> None:
    from napkin_core.common.results import all_in_full, as_message

    print(all_in_full(as_message(d, redactor) for d in diagnostics), file=sys.stderr)
