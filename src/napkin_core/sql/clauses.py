"""The select items, conditions and FROM items of a query, found among its tokens.

A syntax tree does not say where an expression starts and ends, which an edit by position needs.
"""

from collections.abc import Iterator
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from sqlglot.tokenizer_core import Token, TokenType

from napkin_core.sql.tokens import closing, is_word, outermost, word

_CONDITIONS = frozenset({"WHERE", "ON", "HAVING", "QUALIFY"})
_JOINS = frozenset("JOIN LEFT RIGHT FULL INNER CROSS NATURAL ASOF".split())
_SET_OPERATORS = frozenset({"UNION", "INTERSECT", "EXCEPT"})
_ORDERINGS = frozenset({"GROUP BY", "ORDER BY", "WINDOW"})
_CLAUSES = {"SELECT", "FROM", "LIMIT", *_CONDITIONS, *_JOINS, *_SET_OPERATORS, *_ORDERINGS}


class Role(Enum):
    SELECT_ITEM = auto()
    CONDITION = auto()
    """One of those that AND joins in WHERE, HAVING, QUALIFY or the ON of an inner join."""
    ARGUMENTS = auto()
    """Of a table function, or the rows of VALUES."""
    OTHER = auto()
    """Table names, LIMIT and the like."""


class Piece(NamedTuple):
    role: Role
    tokens: list[Token]
    column: str | None = None
    """The name that a select item gives, in lower case."""


def pieces(tokens: list[Token]) -> Iterator[Piece]:
    """Those of its CTEs and of its subqueries in FROM too. Other subqueries stay whole."""
    first_names: list[str | None] | None = None
    is_outer_join = False
    for keyword, body in _clauses(tokens):
        if keyword in _JOINS - {"JOIN"} or keyword == "FROM":
            is_outer_join = keyword in ("LEFT", "RIGHT", "FULL")
        if keyword == "SELECT":
            items = _split(body, ",")
            names = [_name_of(item) for item in items]
            if first_names is not None and len(first_names) == len(items):
                # The first branch of a UNION names the columns.
                names = first_names
            first_names = names
            yield from map(Piece, [Role.SELECT_ITEM] * len(items), items, names)
        elif keyword in _CONDITIONS:
            condition, *later_tables = _split(body, ",") or [[]]
            if not (keyword == "ON" and is_outer_join):
                yield from (Piece(Role.CONDITION, each) for each in _conjuncts(condition))
            is_outer_join = False
            for table in later_tables:
                yield from _from_items(table)
        elif keyword not in _ORDERINGS:
            yield from _from_items(body)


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
    """At the separators that no bracket, CASE or BETWEEN encloses."""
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


def _name_of(item: list[Token]) -> str | None:
    last = item[-1]
    is_keyword = word(last) == "END" or last.token_type.name.startswith("CURRENT_")
    return last.text.lower() if is_name(last) and not is_keyword else None


def _from_items(tokens: list[Token]) -> Iterator[Piece]:
    outside = list(outermost(tokens))
    yield Piece(Role.OTHER, [tokens[index] for index in outside])
    for opening, end in pairwise(outside):
        if inside := tokens[opening + 1 : end]:
            yield from pieces(inside) if _is_query(inside) else [Piece(Role.ARGUMENTS, inside)]


def _is_query(tokens: list[Token]) -> bool:
    words = [word(tokens[index]) for index in outermost(tokens)]
    return words[:1] == ["FROM"] or not {"SELECT", "JOIN", *_SET_OPERATORS}.isdisjoint(words)
