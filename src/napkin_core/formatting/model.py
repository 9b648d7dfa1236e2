"""Tokens, with what lies between them, and the choices that a project can make."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

KEYWORD_CASES = ("upper", "lower", "keep")


class FormatStyle(NamedTuple):
    line_length: int = 100
    indent: int = 2
    keyword_case: str = "upper"


class Unformattable(Exception):
    def __init__(self, offset: int, reason: str, is_mistake: bool = False) -> None:
        """`is_mistake` says that the text is not SQL, whatever its templates give."""
        super().__init__(reason)
        self.offset = offset
        self.is_mistake = is_mistake


class TokenKind(Enum):
    WORD = auto()
    NUMBER = auto()
    TEXT = auto()
    QUOTED = auto()
    SIGN = auto()
    OPEN = auto()
    CLOSE = auto()
    MARK = auto()
    END = auto()
    """Stands after the last token, to hold the last comments."""


class TokenRole(Enum):
    CLAUSE = auto()
    JOIN = auto()
    CONDITION = auto()
    """The ON or USING of a join."""
    SET_OPERATOR = auto()
    OR = auto()
    AND = auto()
    COMPARISON = auto()
    SUM = auto()
    PRODUCT = auto()
    PREFIX = auto()
    """A sign before its operand."""
    CALL = auto()
    """A keyword whose bracket follows with no space."""
    BLOCK = auto()
    """A word of a script that opens or closes a list of statements."""


class CommentKind(Enum):
    COMMENT = auto()
    COMMAND = auto()
    """A line for the client, such as psql's \\copy."""
    TAG = auto()
    OPENING_TAG = auto()
    MIDDLE_TAG = auto()
    CLOSING_TAG = auto()


class Comment(NamedTuple):
    """A comment, or a template tag that gives no value."""

    text: str
    kind: CommentKind
    space: str
    start: int

    @property
    def is_tag(self) -> bool:
        return self.kind not in (CommentKind.COMMENT, CommentKind.COMMAND)


@dataclass(slots=True)
class Token:
    text: str
    kind: TokenKind
    key: str
    """A word in capitals, a sign as it is, and one character for each other kind."""
    start: int
    space: str
    """Just before it: nothing, a blank, a line break, or two."""
    notes: tuple[Comment, ...] = ()
    is_keyword: bool = False
    role: TokenRole | None = None
    phrase: int = 1
    """How many keywords belong together, from this one on."""
    partner: int = 0
    """For a bracket or a CASE, the index of what closes it."""
    is_held: bool = False
    """No line may start here that did not."""
    keeps_case: bool = False
    kept_gap: str | None = None
    """All between it and the token before, where that must stay as it is."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def starts_with_tag(self) -> bool:
        return self.text.startswith(("{{", "{%"))

    @property
    def ends_with_tag(self) -> bool:
        return self.text.endswith(("}}", "%}"))


def outermost(tokens: list[Token], start: int, end: int) -> Iterator[int]:
    """Each index in a range, passing over what brackets and CASEs hold, and their ends."""
    while start < end:
        yield start
        start = (tokens[start].partner or start) + 1
