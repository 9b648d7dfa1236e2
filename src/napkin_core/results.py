"""What a check found, as plain data that is masked and can be sent as JSON."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import NotRequired, TypedDict

from napkin_core.diagnostics import Diagnostic
from napkin_core.errors import InputError
from napkin_core.files import line_at, shown
from napkin_core.masking import Redactor


class Outcome(StrEnum):
    PASSED = auto()
    FAILED = auto()
    PARTIAL = auto()
    BLOCKED = auto()


class Message(TypedDict):
    code: str
    severity: str
    file: str
    line: int
    column: int
    length: int
    message: str
    hint: str | None
    source: str | None
    """The text of the line, or of a long line the part round the column."""
    source_column: int
    """The column in that text, which differs where a secret before it is masked."""


class Result(TypedDict):
    id: str
    table: str | None
    check: str
    outcome: str
    diagnostics: list[Message]
    blocked_by: NotRequired[list[str]]


def as_message(diagnostic: Diagnostic, redactor: Redactor) -> Message:
    place, line = diagnostic.place, line_at(diagnostic.place)
    start = place.column - 1
    source, start = redactor.excerpt(line, start) if line else (line, start)
    return Message(
        code=diagnostic.code,
        severity=diagnostic.severity.value,
        file=shown(place.file),
        line=place.line,
        column=place.column,
        length=place.length,
        message=redactor.fragments(diagnostic.message),
        hint=diagnostic.hint and redactor.fragments(diagnostic.hint),
        source=source,
        source_column=start + 1,
    )


def outcome_of(messages: list[Message]) -> Outcome:
    severities = {message["severity"] for message in messages}
    if "error" in severities:
        return Outcome.FAILED
    return Outcome.PARTIAL if "unchecked" in severities else Outcome.PASSED


def with_causes(result: Result, unseen: Iterable[Result]) -> Result:
    """A blocked check fails in the place of a cause that was deselected, lest the run be green."""
    errors = [m for cause in unseen for m in cause["diagnostics"] if m["severity"] == "error"]
    return result | {"outcome": Outcome.FAILED.value, "diagnostics": errors} if errors else result


def unreadable_spec(error: InputError, redactor: Redactor) -> Result:
    messages = [as_message(diagnostic, redactor) for diagnostic in error.diagnostics]
    return Result(id="spec", table=None, check="spec", outcome="failed", diagnostics=messages)
