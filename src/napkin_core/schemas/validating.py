"""Compares each table's query, its contract and what is deployed."""

from collections.abc import Iterable
from typing import TypedDict

from napkin_core.checks.suite import Suite
from napkin_core.diagnostics import Diagnostic, Severity
from napkin_core.project.entries import Entry
from napkin_core.results import Message, Outcome, as_message, outcome_of
from napkin_core.schemas.deployed import drifts, explained
from napkin_core.warehouses.model import Session


class SchemaVerdict(TypedDict):
    table: str
    outcome: str
    has_contract: bool
    is_deployed: bool
    diagnostics: list[Message]


def verdicts(suite: Suite, session: Session, entries: Iterable[Entry]) -> list[SchemaVerdict]:
    project, found = suite.project, []
    present = {session.key(relation.name): relation for relation in session.relations()}
    for entry in entries:
        messages = offline_problems(suite, entry)
        relation, wanted = present.get(session.key(entry.db_name)), suite.dry_runs.shape_of(entry)
        if relation:
            dialects = project.dialect, session.dialect
            differing = drifts(wanted, session.columns(relation.name), *dialects)
            problems = [explained(drift, entry, *dialects) for drift in differing]
            if not wanted.is_complete:
                message = f"not all columns and types of {entry.name} are known, to compare them"
                gap = Diagnostic(
                    "unchecked-columns", message, entry.place, None, Severity.UNCHECKED
                )
                problems.append(gap)
            messages += [as_message(problem, project.masker) for problem in problems]
        found.append(
            SchemaVerdict(
                table=str(entry.name),
                outcome=outcome_of(messages).value,
                has_contract=entry.declared is not None,
                is_deployed=relation is not None,
                diagnostics=messages,
            )
        )
    return found


def offline_problems(suite: Suite, entry: Entry) -> list[Message]:
    """What its dry run and its contract say or, if they are blocked, what blocks them."""
    ids = [f"tables::{entry.name}::{kind}" for kind in ("dry_run", "contract")]
    messages: list[Message] = []
    for check in filter(None, map(suite.checks.get, ids)):
        result = suite.result(check, ())
        messages += [message for message in result["diagnostics"] if message not in messages]
        if result["outcome"] == Outcome.FAILED:
            break
    return messages
