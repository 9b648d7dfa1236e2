"""What napkin tells the user about one place in their files."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Self

COMMAND_LINE = Path("<command line>")
MOST_LISTED = 30


class Place(NamedTuple):
    """A span in a file. Lines and columns count from 1."""

    file: Path
    line: int = 1
    column: int = 1
    length: int = 1

    @classmethod
    def in_text(cls, file: Path, text: str, offset: int, length: int = 1) -> Self:
        line_start = text.rfind("\n", 0, offset) + 1
        return cls(file, text.count("\n", 0, offset) + 1, offset - line_start + 1, length)


class Severity(StrEnum):
    """An error fails a check, a warning does not, and what is unchecked makes it partial."""

    ERROR = "error"
    WARNING = "warning"
    UNCHECKED = "unchecked"


@dataclass(frozen=True)
class Diagnostic:
    """One error, warning or gap, at a place in the user's files."""

    code: str
    message: str
    place: Place
    hint: str | None = None
    severity: Severity = Severity.ERROR

    @classmethod
    def warning(cls, code: str, message: str, place: Place, hint: str | None = None) -> Self:
        return cls(code, message, place, hint, Severity.WARNING)

    @classmethod
    def gap(cls, code: str, message: str, place: Place, hint: str | None = None) -> Self:
        """Something that could not be checked, which makes the check partial."""
        return cls(code, message, place, hint, Severity.UNCHECKED)

    @property
    def is_error(self) -> bool:
        return self.severity is Severity.ERROR


def nearest(word: str, candidates: Iterable[str], cutoff: float = 0.66) -> str | None:
    """The candidate that `word` is most likely a slip for."""
    by_lower = {candidate.lower(): candidate for candidate in candidates}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=cutoff)
    if close:
        return by_lower[close[0]]
    holding = [c for lower, c in by_lower.items() if word.lower() in lower.split("_")]
    return holding[0] if len(holding) == 1 else None


def did_you_mean(word: str, candidates: Iterable[str]) -> str | None:
    match = nearest(word, candidates)
    return f'did you mean "{match}"?' if match else None


def listing(items: Iterable[object]) -> str:
    texts = [str(item) for item in items]
    more = len(texts) - MOST_LISTED
    return ", ".join(texts[:MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def hints(*lines: str | None) -> str | None:
    return "\n".join(filter(None, lines)) or None
