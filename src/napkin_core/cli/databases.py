"""The flags and the steps that the commands on a real database share."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

from napkin_core.cli.options import add_database_flags as add_database_flags
from napkin_core.common.errors import DatabaseError, InputError, UsageError
from napkin_core.common.results import all_in_full, as_message
from napkin_core.diagnostics import did_you_mean
from napkin_core.project.backends import url_of
from napkin_core.project.project import Project
from napkin_core.warehouses.model import Relation, Session, Warehouse
from napkin_core.warehouses.opening import open_warehouse


def add_yes_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="do not ask first")


@contextmanager
def connected(
    project: Project, options: argparse.Namespace, is_writing: bool
) -> Iterator[Warehouse]:
    url = url_of(project.spec, "db_url", options.uri, project.masker)
    if credentials := options.credentials_file:
        if not credentials.is_file():
            raise UsageError(f"-C: {credentials} does not exist")
    url = url._replace(
        options=project.spec.document.map("backend_options"),
        credentials=credentials,
        credentials_folder=options.credentials_db,
        redactor=project.masker,
    )
    try:
        with closing(open_warehouse(project, url, is_writing)) as warehouse:
            yield warehouse
    except DatabaseError as error:
        raise UsageError(f"the database says: {' '.join(str(error).split())}") from None


def existing_relation(project: Project, session: Session, text: str) -> Relation:
    """By its name in the spec, or else in the database."""
    try:
        name = project.dialect.name_of(text.removeprefix("spec:").removeprefix("db:"))
    except ValueError as error:
        raise UsageError(str(error)) from None
    entry = None if text.startswith("db:") else project.catalog.named(name)
    if found := session.relation(entry.db_name if entry else name):
        return found
    if entry:
        advice = "; `napkin run` builds it" if entry.name in project.tables else ""
        raise UsageError(f"{entry.db_name} is not in the database{advice}")
    names = [str(relation.name) for relation in session.relations()]
    hint = did_you_mean(text, [name.removeprefix(f"{session.default_schema}.") for name in names])
    raise UsageError(f"{text} is not in the database" + (f"; {hint}" if hint else ""))


def print_failure(project: Project, error: InputError) -> None:
    messages = (as_message(diagnostic, project.masker) for diagnostic in error.diagnostics)
    print(all_in_full(messages), file=sys.stderr)


def confirm(question: str, options: argparse.Namespace) -> bool:
    if options.yes:
        return True
    if not sys.stdin.isatty():
        raise UsageError("there is no terminal to ask at; give --yes to go ahead")
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
