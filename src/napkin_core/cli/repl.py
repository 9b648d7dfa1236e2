"""`napkin repl`: a Python prompt with the project loaded."""

import argparse
import ast
import builtins
import code
import inspect
import rlcompleter
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from napkin_core.cli.databases import add_database_flags
from napkin_core.cli.options import add_spec_flags
from napkin_core.cli.workbench import Workbench
from napkin_core.common.errors import InputError, UsageError, is_ctrl_c
from napkin_core.common.files import shown
from napkin_core.common.redaction import Redactor
from napkin_core.common.results import all_in_full, as_message, counted
from napkin_core.project.project import Project

FUNCTIONS = ("sql", "db", "columns", "tables", "describe", "validate")


def add_repl(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-c", "--command", dest="code", metavar="PYTHON", help="run this at the prompt, and leave"
    )
    add_database_flags(parser)
    add_spec_flags(parser)
    parser.set_defaults(run=repl, uses_cache=True)


class _Console(code.InteractiveConsole):
    def __init__(self, workbench: Workbench, redactor: Redactor, query_file: Path) -> None:
        self.names: dict[str, Any] = {name: getattr(workbench, name) for name in FUNCTIONS}
        self.names |= {"project": workbench.project, "__name__": "__console__"}
        super().__init__(self.names)
        self.has_failed = False
        self._workbench, self._redactor, self._query_file = workbench, redactor, query_file

    def runcode(self, code: Any) -> None:
        """A project that cannot be loaded any more must not stop plain Python."""
        if "project" in code.co_names and isinstance(self.names.get("project"), Project):
            with suppress(InputError, UsageError):
                self.names["project"] = self._workbench.project
        super().runcode(code)

    def show(self, value: object) -> None:
        if value is not None:
            vars(builtins)["_"] = value
            print(self._redactor(repr(value)))

    def showtraceback(self) -> None:
        error = sys.exception()
        assert error is not None
        self.has_failed = True
        if isinstance(error, InputError):
            text = all_in_full(as_message(found, self._redactor) for found in error.diagnostics)
        elif isinstance(error, UsageError):
            text = str(error)
        elif isinstance(error, KeyboardInterrupt) or is_ctrl_c(error):
            text = "\nKeyboardInterrupt"
        else:
            frames = error.__traceback__ and error.__traceback__.tb_next
            text = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
        print(self._redactor(text.replace(shown(self._query_file), "<query>")), file=sys.stderr)

    def showsyntaxerror(self, *_: Any, **__: Any) -> None:
        self.has_failed = True
        lines = traceback.format_exception_only(sys.exception())
        print(self._redactor("".join(lines)), end="", file=sys.stderr)

    def play(self, text: str) -> int:
        """As if it were typed, up to the first mistake."""
        try:
            for statement in ast.parse(text, "<console>").body:
                self.runcode(compile(ast.Interactive([statement]), "<console>", "single"))
                if self.has_failed:
                    break
        except SyntaxError:
            self.showsyntaxerror()
        return int(self.has_failed)

    def converse(self) -> int:
        # Windows has none. No history is saved, since queries may hold secrets.
        with suppress(ImportError):
            import readline

            readline.set_completer(rlcompleter.Completer(self.names).complete)
            is_libedit = "libedit" in (readline.__doc__ or "")
            readline.parse_and_bind("bind ^I rl_complete" if is_libedit else "tab: complete")
        self.interact(self._banner(), exitmsg="")
        return 0

    def _banner(self) -> str:
        project = self.names["project"]
        size = counted(len(project.tables), "table")
        lines = [f"{project.spec.name}: {size}, in {project.dialect.title} SQL. Ctrl-D leaves."]
        for name in FUNCTIONS:
            parameters = ", ".join(list(inspect.signature(self.names[name]).parameters)[:1])
            summary = self.names[name].__doc__.partition("\n")[0]
            lines.append(f"  {f'{name}({parameters})':<19}{summary}")
        return self._redactor("\n".join([*lines, f"  {'project':<19}{Workbench.project.__doc__}"]))


def repl(options: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory(prefix="napkin-") as temporary:
        query_file = Path(temporary, "query.sql")
        console = _Console(Workbench(options, query_file), options.redactor, query_file)
        usual, sys.displayhook = sys.displayhook, console.show
        try:
            if options.code is None and sys.stdin.isatty():
                return console.converse()
            return console.play(sys.stdin.read() if options.code is None else options.code)
        finally:
            sys.displayhook = usual
