"""Where SQL of any dialect reads the clock."""

import re
from collections.abc import Iterator

from sqlglot.tokenizer_core import Token, TokenType

from napkin_core.sql.tokens import word

MAY_READ_CLOCK = re.compile(
    r"(?i)current_|\b(now|today|yesterday|tomorrow|age)\b|localtime|sysdate|systime"
    r"|(date|time|stamp|epoch|julianday)\s*\(\s*\)"
)
"""A quick test, which spares most SQL from being split into tokens."""

_KEYWORDS = frozenset(
    "CURRENT_DATE CURRENT_TIMESTAMP CURRENT_DATETIME LOCALTIMESTAMP SYSDATE SYSTIMESTAMP".split()
)
_WITH_NO_ARGUMENTS = frozenset(
    "NOW TODAY GETDATE GETUTCDATE SYSDATETIME CURDATE UTC_DATE UTC_TIMESTAMP CLOCK_TIMESTAMP "
    "STATEMENT_TIMESTAMP TRANSACTION_TIMESTAMP GET_CURRENT_TIMESTAMP CURRENT_LOCALTIMESTAMP "
    "UNIX_TIMESTAMP UNIXEPOCH DATE DATETIME JULIANDAY".split()
)
_TEXTS = frozenset({"now", "today", "yesterday", "tomorrow"})
_BESIDE_A_TIME = frozenset(
    "CAST DATE DATETIME TIMESTAMP TIMESTAMPTZ JULIANDAY UNIXEPOCH STRFTIME :: < <= > >= "
    "BETWEEN".split()
)


def clock_tokens(tokens: list[Token]) -> Iterator[Token]:
    words = [*[""] * 4, *map(word, tokens), *[""] * 5]
    for index, token in enumerate(tokens):
        if _is_clock(token, words[index : index + 4], words[index + 5 : index + 10]):
            yield token


def _is_clock(token: Token, before: list[str], after: list[str]) -> bool:
    if token.token_type is TokenType.STRING and token.text.lower() in _TEXTS:
        # As in date('now'), strftime('%s', 'now') and 'today'::date.
        callee = {"(": before[-2], ",": before[0]}.get(before[-1], before[-1])
        return not _BESIDE_A_TIME.isdisjoint([callee, after[0]])
    name = word(token)
    if name == "AGE":
        return after[0] == "(" and "," not in after
    if name in _WITH_NO_ARGUMENTS:
        return after[:2] == ["(", ")"]
    return name in _KEYWORDS and before[-1] not in (".", "AS")
