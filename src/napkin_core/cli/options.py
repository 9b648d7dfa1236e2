"""The flags by which a command names a project, its tables and a database."""

import argparse
import json
from collections.abc import Callable
from datetime import date
from pathlib import Path

from napkin_core.cli.logs import log
from napkin_core.common.errors import UsageError
from napkin_core.common.files import absolute, shown
from napkin_core.common.flags import SELECTOR_FLAGS, SPEC_FLAGS, GivenFlag, Request, add_flags
from napkin_core.diagnostics import listing
from napkin_core.plan.selection import matching
from napkin_core.project.entries import Table
from napkin_core.project.project import Project


def add_spec_flags(parser: argparse.ArgumentParser) -> None:
    add_flags(parser.add_argument_group("spec").add_argument, SPEC_FLAGS, "spec_steps", "")


def add_selector_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "selectors",
        "Applied in order. A SELECTOR is spec:NAME, db:NAME, tag:TAG or changed:GIT_REF.",
    )
    add_flags(group.add_argument, SELECTOR_FLAGS, "selector_steps", "")


def add_tree_flags(parser: argparse.ArgumentParser) -> None:
    """The spec's flags, and bqetl's names for two overrides."""
    add_spec_flags(parser)
    add = parser.add_argument
    add("--sql-dir", metavar="DIR", help="in place of the spec's sql_folder")
    add("--project-id", metavar="NAME", help="in place of the spec's default_prefix")


def whole_number(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"give a whole number of at least {least}")
        return int(text)

    return number


def day(text: str) -> date:
    """The type of a flag."""
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f'"{text}" is no day, such as 2024-01-31') from None


def load_project(options: argparse.Namespace) -> Project:
    project = Project.load(request_of(options), options.redactor, getattr(options, "uri", None))
    counts = len(project.tables), len(project.catalog.sources)
    log.debug("read %s: %d tables, %d sources", shown(project.spec.file), *counts)
    return project


def request_of(options: argparse.Namespace) -> Request:
    steps = options.spec_steps + getattr(options, "later_spec_steps", ())
    if run_date := getattr(options, "run_date", None):
        steps = (GivenFlag("arg", f"run_date={run_date}"), *steps)
    for flag, key in (("sql_dir", "sql_folder"), ("project_id", "default_prefix")):
        if value := getattr(options, flag, None):
            steps += (GivenFlag("override", f"/{key}={json.dumps(value)}"),)
    return Request(
        steps,
        options=_plugin_options(options.extra),
        uses_cache=getattr(options, "uses_cache", False),
    )


def _plugin_options(words: list[str]) -> dict[str, str]:
    """Which of these exist is known only once the spec has named its plugins."""
    options, words = {}, list(words)
    while words:
        word, equals, value = words.pop(0).partition("=")
        if not word.startswith("--") or not (equals or (words and not words[0].startswith("--"))):
            raise UsageError(f"unrecognized argument: {word}")
        options[word[2:]] = value if equals else words.pop(0)
    return options


def one_table(project: Project, selector: str) -> Table:
    found = tables_named(project, selector)
    if len(found) > 1:
        raise UsageError(f"{selector} matches more than one table: {listing(found)}")
    return found[0]


def tables_named(project: Project, text: str | None) -> list[Table]:
    """By a selector, or by the path of a SQL file or of its folder. With no text, all."""
    tables = list(project.tables.values())
    if text is None:
        return tables
    path = absolute(text, Path.cwd())
    if ("/" in text or text.endswith(".sql")) and path.exists():
        if found := [table for table in tables if project.file_of(table).is_relative_to(path)]:
            return found
        raise UsageError(f"{text} builds no table of the spec")
    return [e for e in matching(project, text, list(tables), text) if isinstance(e, Table)]


def add_database_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("database")
    group.add_argument("-u", "--uri", metavar="URL", help="the database, in place of db_url")
    group.add_argument(
        "-C",
        "--credentials-file",
        metavar="FILE",
        type=Path,
        help="a password file for PostgreSQL or Redshift, Google's JSON, or a Spark token",
    )
    group.add_argument(
        "--credentials-db", metavar="FOLDER", type=Path, help="where `napkin auth` keeps its file"
    )
