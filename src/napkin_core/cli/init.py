"""The commands that start a project: init, yaml-schema, docs, completion and version."""

import argparse
import json
import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from napkin_core.cli.logs import log
from napkin_core.common.errors import UsageError
from napkin_core.common.files import FORCE_HELP, shown, write_output
from napkin_core.diagnostics import did_you_mean, listing

DEFAULT_NAME = "napkin-project"
SHELLS = ("bash", "zsh", "fish")


def add_init(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-n",
        "--project-name",
        metavar="NAME",
        help=f"the project's name and folder (default: {DEFAULT_NAME})",
    )
    parser.add_argument(
        "-c", "--current-dir", action="store_true", help="write into this folder, not a new one"
    )
    parser.add_argument("-f", "--force", action="store_true", help="write over files that exist")
    origin = parser.add_mutually_exclusive_group()
    origin.add_argument(
        "-t",
        "--template",
        metavar="TEMPLATE",
        default=":basic",
        help=":basic (default), a folder, a .hsfiles file, a git URL, or [SERVICE:]USER/REPO/NAME",
    )
    origin.add_argument(
        "--from-bqetl",
        metavar="DIR",
        type=Path,
        help="write specs/spec.yaml for a bigquery-etl tree",
    )
    origin.add_argument(
        "--from-sql",
        metavar="DIR",
        type=Path,
        help="write specs/spec.yaml for the SQL files in a folder",
    )
    parser.add_argument(
        "--dialect", metavar="NAME", help="the dialect of those files (default: duckdb)"
    )
    parser.add_argument(
        "-p",
        "--parameter",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        help="a value for the template; NAME alone takes it from the environment",
    )
    parser.set_defaults(run=init)


def init(options: argparse.Namespace) -> None:
    from napkin_core.authoring.init.templates import write_new

    if options.dialect and not options.from_sql:
        raise UsageError("--dialect goes with --from-sql")
    existing = options.from_sql or options.from_bqetl
    if options.parameter and existing:
        raise UsageError("-p goes with a template")
    is_here = options.current_dir or (existing and not options.project_name)
    folder = Path.cwd() / ("" if is_here else options.project_name or DEFAULT_NAME)
    name = Path(options.project_name).name if options.project_name else folder.name
    files: Mapping[str, str | bytes]
    summary = ""
    if options.from_bqetl:
        from napkin_core.authoring.init.bqetl.spec import bqetl_spec

        files, summary = bqetl_spec(options.from_bqetl, folder, name)
    elif options.from_sql:
        from napkin_core.authoring.init.from_sql import spec_for

        files = spec_for(options.from_sql, options.dialect or "duckdb", folder, name)
    else:
        files, summary = _from_template(options.template, options.parameter, name)
    written = write_new(folder, files, options.force)
    for path in (folder / name for name in files):
        print(f"wrote {shown(path)}" if path in written else f"kept {shown(path)} as it was")
    start = "" if is_here else f"cd {shlex.quote(shown(folder))} && "
    print(f"{summary}\nNow check it: {start}pytest --napkin-spec specs/spec.yaml")


def _from_template(
    reference: str, assignments: list[str], name: str
) -> tuple[dict[str, bytes], str]:
    """Someone else's template sees only those variables of the environment that -p names."""
    from napkin_core.authoring.init.templates import (
        Filler,
        built_in_parameters,
        is_remote,
        template_files,
    )

    given = {}
    for key, equals, value in (assignment.partition("=") for assignment in assignments):
        if not key or not (equals or key in os.environ):
            raise UsageError(f"-p {key} has no value; give -p NAME=VALUE")
        given[key] = value if equals else os.environ[key]
    own = built_in_parameters(name) | given
    filler = Filler(own if is_remote(reference) else {**os.environ, **own})
    files, notes = filler.files(template_files(reference)), []
    if unused := sorted(given.keys() - filler.used):
        log.warning("the template has no use for -p %s", listing(unused))
    if inherited := sorted((filler.used - own.keys()) & filler.parameters.keys()):
        notes.append(f"Taken from the environment: {listing(inherited)}.")
    if "napkin_requirement" in filler.used and "file://" in own["napkin_requirement"]:
        notes.append("CI installs napkin from a folder of this machine: give it a URL instead.")
    if code := [file for file in files if file.endswith(".py")]:
        notes.append(f"Checking the project can run its Python. Read first: {listing(code)}.")
    return files, "".join(f"\n{note}" for note in notes)


def add_yaml_schema(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "output", metavar="OUTPUT", nargs="?", type=Path, help="a file to write (default: print it)"
    )
    parser.add_argument("-f", "--force", action="store_true", help=FORCE_HELP)
    parser.set_defaults(run=yaml_schema)


def yaml_schema(options: argparse.Namespace) -> None:
    from napkin_core.project.spec.schema import SPEC_SCHEMA

    text = json.dumps(SPEC_SCHEMA, indent=2)
    if options.output is None:
        print(text)
        return
    write_output(options.output, f"{text}\n", _is_spec_schema, options.force)
    print(f"wrote {options.output}")


def _is_spec_schema(text: str) -> bool:
    from napkin_core.project.spec.schema import SPEC_SCHEMA

    with suppress(ValueError):
        found = json.loads(text)
        return isinstance(found, dict) and found.get("title") == SPEC_SCHEMA["title"]
    return False


def add_docs(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("page", metavar="PAGE", nargs="?", help="such as spec, running or cli")
    which.add_argument("--api", action="store_true", help="open the reference for Python")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--text", action="store_true", help="print the page, as Markdown")
    where.add_argument(
        "-o", "--output-dir", metavar="DIR", type=Path, help="write the pages there, and open none"
    )
    parser.add_argument("-f", "--force", action="store_true", help="write over files in DIR")
    parser.set_defaults(run=docs)


def docs(options: argparse.Namespace) -> None:
    import webbrowser

    from napkin_core.artifacts.manual.site import API, HOME, read_pages, site_of
    from napkin_core.authoring.init.templates import write_new
    from napkin_core.common.cache import cache_folder

    pages = read_pages()
    name = API if options.api else (options.page or HOME).lower().removesuffix(".md")
    if name not in pages:
        hint = did_you_mean(name, pages) or f"it has {', '.join(pages)}"
        raise UsageError(f'the manual has no page "{name}"; {hint}')
    if options.text:
        print(pages[name].text, end="")
        return
    folder = (options.output_dir or cache_folder() / "manual").absolute()
    write_new(folder, site_of(pages), options.force or not options.output_dir)
    address = (folder / f"{name}.html").as_uri()
    print(address, flush=True)
    if not options.output_dir and not webbrowser.open(address):
        log.info("there is no browser to open it in; --text prints a page")


def add_completion(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", metavar="SHELL", choices=SHELLS, help=", ".join(SHELLS))
    parser.set_defaults(run=completion)


def completion(options: argparse.Namespace) -> None:
    import shtab

    from napkin_core.cli.main import COMMANDS, build_parser

    parsers: list[argparse.ArgumentParser] = [build_parser(list(COMMANDS))]
    paths = dict.fromkeys(("FILE", "PATH", "OUTPUT", "TEMPLATE"), shtab.FILE)
    paths["DIR"] = shtab.DIRECTORY
    for action in (action for parser in parsers for action in parser._actions):
        if isinstance(action, argparse._SubParsersAction):
            parsers += action.choices.values()
        elif action.metavar in paths:
            vars(action)["complete"] = paths[action.metavar]
    print(shtab.complete(parsers[0], options.shell))


def add_version(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=version)


def version(options: argparse.Namespace) -> None:
    from importlib import metadata

    print(f"napkin {metadata.version('pytest-napkin')}")
    print(", ".join(f"{name} {metadata.version(name)}" for name in ("duckdb", "sqlglot", "pytest")))
