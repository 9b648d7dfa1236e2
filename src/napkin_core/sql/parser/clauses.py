"""Finds a query's select items, conditions and uses of the current time among its tokens."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from sqlglot.tokenizer_core import Token, TokenType

from napkin_core.sql.parser.tokens import closing, is_word, outermost, word

MAY_READ_CLOCK = re.compile(
    r"(?i)current_|\b(now|today|yesterday|tomorrow|age)\b|localtime|sysdate|systime"
    r"|(date|time|stamp|epoch|julianday)\s*\(\s*\)"
)
"""A quick test, which spares most SQL from being split into tokens."""
_CLOCK_KEYWORDS = frozenset(
    "CURRENT_DATE CURRENT_TIMESTAMP CURRENT_DATETIME LOCALTIMESTAMP SYSDATE SYSTIMESTAMP".split()
)
_CLOCK_FUNCTIONS = frozenset(
    "NOW TODAY GETDATE GETUTCDATE SYSDATETIME CURDATE UTC_DATE UTC_TIMESTAMP CLOCK_TIMESTAMP "
    "STATEMENT_TIMESTAMP TRANSACTION_TIMESTAMP GET_CURRENT_TIMESTAMP CURRENT_LOCALTIMESTAMP "
    "UNIX_TIMESTAMP UNIXEPOCH DATE DATETIME JULIANDAY".split()
)
_CLOCK_LITERALS = frozenset({"now", "today", "yesterday", "tomorrow"})
_BESIDE_A_TIME = frozenset(
    "CAST DATE DATETIME TIMESTAMP TIMESTAMPTZ JULIANDAY UNIXEPOCH STRFTIME :: < <= > >= "
    "BETWEEN".split()
)

_CONDITIONS = frozenset({"WHERE", "ON", "HAVING", "QUALIFY"})
_JOINS = frozenset("JOIN LEFT RIGHT FULL INNER CROSS NATURAL ASOF".split())
_SET_OPERATORS = frozenset({"UNION", "INTERSECT", "EXCEPT"})
_ORDERINGS = frozenset({"GROUP BY", "ORDER BY", "WINDOW"})
_BEFORE_A_CTE = frozenset({"AS", "NOT", "MATERIALIZED"})
_CLAUSES = {"SELECT", "FROM", "LIMIT", *_CONDITIONS, *_JOINS, *_SET_OPERATORS, *_ORDERINGS}


class ClauseRole(Enum):
    """The part that a `Piece` plays in its query."""

    SELECT_ITEM = auto()
    CONDITION = auto()
    """An operand of AND in WHERE, HAVING, QUALIFY or an ON that filters rows."""
    ARGUMENTS = auto()
    """The arguments of a table function, or the rows of VALUES."""
    OTHER = auto()
    """Table names, LIMIT and the like."""


class Piece(NamedTuple):
    """A run of tokens with one role, such as a select item."""

    role: ClauseRole
    tokens: list[Token]
    column: str | None = None
    """The name that a select item gives, in lower case."""


def pieces(
    tokens: list[Token], column_list: Sequence[str | None] = (), is_deep: bool = True
) -> Iterator[Piece]:
    """Splits a query into pieces, and with `is_deep` its CTEs and derived tables too.

    Other subqueries stay whole. `column_list` renames the query's columns.
    """
    first_names = list(column_list)
    is_outer_join, alias = False, ""
    # An outer join's ON filters no rows, unless a later condition reads the joined table.
    outer_joins: dict[str, list[Piece]] = {}
    for keyword, body in _clauses(tokens):
        if keyword == "JOIN" and body:
            alias = body[-1].text.lower()
        if keyword in _JOINS - {"JOIN"} or keyword == "FROM":
            is_outer_join = keyword in ("LEFT", "RIGHT", "FULL")
        if keyword == "SELECT":
            items = _split(body, ",")
            names = [i[-1].text.lower() if _is_column_name(i[-1]) else None for i in items]
            if len(first_names) == len(items):
                # The first branch of a UNION names the columns.
                names = first_names
            first_names = names
            yield from map(Piece, [ClauseRole.SELECT_ITEM] * len(items), items, names)
        elif keyword in _CONDITIONS:
            condition, *later_tables = _split(body, ",") or [[]]
            conditions = [Piece(ClauseRole.CONDITION, each) for each in _conjuncts(condition)]
            if keyword == "ON" and is_outer_join:
                outer_joins[alias] = conditions
            else:
                yield from conditions
                for token in condition:
                    yield from outer_joins.pop(token.text.lower(), ())
            is_outer_join = False
            for table in later_tables if is_deep else ():
                yield from _from_items(table)
        elif is_deep and keyword not in _ORDERINGS:
            yield from _from_items(body)


def result_columns(tokens: list[Token]) -> set[str] | None:
    """The query's column names in lower case, or None if it has a star or no SELECT."""
    items = [p for p in pieces(tokens, is_deep=False) if p.role is ClauseRole.SELECT_ITEM]
    for item in items:
        if item.column is None and any(word(item.tokens[n]) == "*" for n in outermost(item.tokens)):
            return None
    return {item.column for item in items if item.column} or None


def is_name(token: Token) -> bool:
    is_plain = is_word(token) and token.token_type is not TokenType.NUMBER
    return is_plain or token.token_type is TokenType.IDENTIFIER


def _clauses(tokens: list[Token]) -> Iterator[tuple[str, list[Token]]]:
    keyword, start = "", 0
    for index in outermost(tokens):
        if _starts_clause(tokens, index):
            yield keyword, tokens[start:index]
            keyword, start = word(tokens[index]), index + 1
    yield keyword, tokens[start:]


def _starts_clause(tokens: list[Token], index: int) -> bool:
    keyword = word(tokens[index])
    if keyword not in _CLAUSES:
        return False
    before = word(tokens[index - 1]) if index else ""
    after = word(tokens[index + 1]) if index + 1 < len(tokens) else ""
    if before == "." or (before == "AS" and keyword != "SELECT"):
        return False
    if keyword in ("FROM", "ON"):
        return before != "DISTINCT"
    if keyword == "EXCEPT":
        return before != "*"
    return keyword not in ("LEFT", "RIGHT") or after != "("


def _split(tokens: list[Token], separator: str) -> list[list[Token]]:
    """Splits at the separators that no bracket, CASE or BETWEEN encloses."""
    cuts, open_cases, is_in_between = [-1], 0, False
    for index in outermost(tokens):
        found = word(tokens[index])
        if found == "CASE":
            open_cases += 1
        elif open_cases:
            open_cases -= found == "END"
        elif found == "BETWEEN" or (found == "AND" and is_in_between):
            is_in_between = not is_in_between
        elif found == separator:
            cuts.append(index)
    return [tokens[a + 1 : b] for a, b in pairwise([*cuts, len(tokens)]) if a + 1 < b]


def _conjuncts(tokens: list[Token]) -> Iterator[list[Token]]:
    if len(_split(tokens, "OR")) > 1:
        yield tokens
        return
    for part in _split(tokens, "AND"):
        is_bracketed = word(part[0]) == "(" and closing(part, 0) == len(part) - 1
        if is_bracketed and not _is_query(part[1:-1]):
            yield from _conjuncts(part[1:-1])
        else:
            yield part


def _is_column_name(token: Token) -> bool:
    is_keyword = word(token) == "END" or token.token_type.name.startswith("CURRENT_")
    return is_name(token) and not is_keyword and not token.text.startswith("@")


def _from_items(tokens: list[Token]) -> Iterator[Piece]:
    outside = list(outermost(tokens))
    yield Piece(ClauseRole.OTHER, [tokens[index] for index in outside])
    groups = [(start, end) for start, end in pairwise(outside) if start + 1 < end]
    for number, (start, end) in enumerate(groups):
        inside, names = tokens[start + 1 : end], _column_list(tokens, groups, number)
        if _is_query(inside):
            yield from pieces(inside, names)
        elif not all(word(token) == "," or _is_column_name(token) for token in inside):
            after = [token for token in tokens[end + 1 : end + 3] if word(token) != "AS"]
            alias = after[0].text.lower() if after and is_name(after[0]) else None
            yield from (Piece(ClauseRole.ARGUMENTS, inside, name) for name in names or [alias])


def _column_list(
    tokens: list[Token], groups: list[tuple[int, int]], number: int
) -> list[str | None]:
    """The column names in `name (a, b) AS (...)` or `(...) AS name (a, b)`."""
    start, end = groups[number]
    for left, right in groups[max(number - 1, 0) : number + 2]:
        between = [word(t) for t in tokens[right + 1 : start] or tokens[end + 1 : left]]
        is_before = right < start and between[:1] == ["AS"] and set(between) <= _BEFORE_A_CTE
        alias = [each for each in between if each != "AS"]
        is_after = end < left and len(alias) == 1 and alias[0] not in (",", "USING", "SELECT")
        if is_before or is_after:
            return [item[0].text.lower() for item in _split(tokens[left + 1 : right], ",")]
    return []


def _is_query(tokens: list[Token]) -> bool:
    words = [word(tokens[index]) for index in outermost(tokens)]
    return words[:1] == ["FROM"] or not {"SELECT", "JOIN", *_SET_OPERATORS}.isdisjoint(words)


def clock_tokens(tokens: list[Token]) -> Iterator[Token]:
    """The tokens by which a query reads the current date or time."""
    words = [*[""] * 4, *map(word, tokens), *[""] * 5]
    for index, token in enumerate(tokens):
        if _is_clock(token, words[index : index + 4], words[index + 5 : index + 10]):
            yield token


def _is_clock(token: Token, before: list[str], after: list[str]) -> bool:
    if token.token_type is TokenType.STRING and token.text.lower() in _CLOCK_LITERALS:
        # As in date('now'), strftime('%s', 'now') and 'today'::date.
        callee = {"(": before[-2], ",": before[0]}.get(before[-1], before[-1])
        return not _BESIDE_A_TIME.isdisjoint([callee, after[0]])
    name = word(token)
    if name == "AGE":
        return after[0] == "(" and "," not in after
    if name in _CLOCK_FUNCTIONS:
        return after[:2] == ["(", ")"]
    return name in _CLOCK_KEYWORDS and before[-1] not in (".", "AS")
