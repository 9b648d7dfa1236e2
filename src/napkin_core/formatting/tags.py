"""Finds Jinja's and Mustache's tags, which may stand anywhere, even inside a string."""

import re
from typing import NamedTuple

from napkin_core.formatting.model import CommentKind, Unformattable

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_STATEMENT = rf"(?:[^'\"%]++|{_QUOTED}|%(?!\}}))*+%\}}"
_BRACES = rf"\{{(?:[^'\"{{}}]++|{_QUOTED}|\{{[^{{}}]*\}})*+\}}"
# What these blocks hold need not be SQL, so each counts as one tag.
_WHOLE_BLOCK = r"""\{%[-+]?\s*(?P<block>raw|macro|filter|call|set(?=\s+\w+\s*(?:\||[-+]?%\})))\b
    .*?\{%[-+]?\s*end(?P=block)\s*[-+]?%\}"""
_TAG = re.compile(
    rf"""{_WHOLE_BLOCK}
      | \{{%[-+]?\s*(?P<word>[a-z]+){_STATEMENT}
      | \{{\{{(?P<sigil>[!#^/=]).*?\}}\}}
      | \{{\{{(?:[^'"{{}}]++|{_QUOTED}|{_BRACES})*+\}}\}}
      | (?P<comment>\{{\#.*?\#\}})""",
    re.X | re.S,
)
_OPENING = ("if", "for", "with", "block", "#", "^")
_GIVE_TEXT = ("include", "raw", "filter", "call", None)


class Tag(NamedTuple):
    start: int
    end: int
    kind: CommentKind | None
    """None for one that gives text."""


def find_tags(text: str) -> list[Tag]:
    return [Tag(*match.span(), _kind(match)) for match in _TAG.finditer(text)]


def _kind(match: re.Match[str]) -> CommentKind | None:
    word = match["block"] or match["word"] or match["sigil"] or match["comment"]
    if word == "=":
        raise Unformattable(match.start(), "the template changes its delimiters")
    if word in _GIVE_TEXT:
        return None
    if word in _OPENING:
        return CommentKind.OPENING_TAG
    if word in ("else", "elif"):
        return CommentKind.MIDDLE_TAG
    return CommentKind.CLOSING_TAG if word.startswith(("end", "/")) else CommentKind.TAG
