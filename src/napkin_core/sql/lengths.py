"""Measures a statement's nesting and its chains, on which Python and DuckDB run out of stack."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot.tokenizer_core import Token

from napkin_core.diagnostics import Diagnostic, Severity
from napkin_core.sql.tokens import CLOSING, MOST_NESTING, OPENING, word
from napkin_core.text import Text

DEEP = 20
LONG = 50
"""Nesting and chains below these sizes cannot be the cause."""
_ABSURD = 10_000
"""A longer chain is an error, and no gap."""

_OPERATORS = "operators"
_CONDITIONS = "conditions"
_MOST_FOR_DUCKDB = dict.fromkeys(["CTEs", "set operations", "joins", _OPERATORS], 1000)
"""A few times as many end the process. It keeps AND, OR and UNION ALL as flat lists."""
_LINKS = {
    **dict.fromkeys("+ - * / % || & | ^ :: -> ->> [".split(), _OPERATORS),
    **dict.fromkeys(["AND", "OR"], _CONDITIONS),
    **dict.fromkeys(["UNION", "INTERSECT", "EXCEPT"], "set operations"),
    "JOIN": "joins",
    "|>": "pipe operators",
}


class Chain(NamedTuple):
    length: int
    noun: str
    first: Token


@dataclass
class _Level:
    """What stands between one pair of brackets, or between CASE and END."""

    chains: dict[str, Chain] = field(default_factory=dict)

    def lengthened(self, noun: str, token: Token) -> Chain:
        before = self.chains.get(noun, Chain(0, noun, token))
        self.chains[noun] = before._replace(length=before.length + 1)
        return self.chains[noun]


def too_much_in(tokens: list[Token], text: Text) -> Diagnostic | None:
    """None if it is neither deep nor long."""
    depth, chain = 0, Chain(0, "", tokens[0])
    for level, link in _measured(tokens):
        depth = max(depth, level)
        chain = link if link and link.length > chain.length else chain
    if depth >= DEEP and depth * LONG >= chain.length * DEEP:
        message = "the query is nested too deeply to check"
        hint = f"up to {MOST_NESTING} levels of brackets are checked; CTEs flatten a query"
        return Diagnostic("too-large", message, text.locate(tokens[0].start), hint)
    return _too_long(chain, text) if chain.length >= LONG else None


def too_long_for_duckdb(tokens: list[Token], text: Text) -> Diagnostic | None:
    if len(tokens) < min(_MOST_FOR_DUCKDB.values()):
        return None
    links = (link for _, link in _measured(tokens) if link and link.noun in _MOST_FOR_DUCKDB)
    past = [link for link in links if link.length > _MOST_FOR_DUCKDB[link.noun]]
    return _too_long(max(past, key=lambda link: link.length), text) if past else None


def _too_long(chain: Chain, text: Text) -> Diagnostic:
    message = f"this chain of {chain.length:,} {chain.noun} is too long to check"
    hint = "split it among several tables, or put brackets round parts of an expression"
    place = text.locate(chain.first.start)
    if chain.length > _ABSURD:
        return Diagnostic("too-large", message, place, hint)
    return Diagnostic("unchecked-construct", message, place, hint, Severity.UNCHECKED)


def _measured(tokens: list[Token]) -> Iterator[tuple[int, Chain | None]]:
    """For each token, its depth and the chain that it lengthens."""
    levels, words = [_Level()], ["", *map(word, tokens), ""]
    for token, before, own, after in zip(tokens, words, words[1:], words[2:], strict=False):
        noun = "CTEs" if own == "(" and before in ("AS", "MATERIALIZED") else _LINKS.get(own)
        if (own, after) == ("UNION", "ALL"):
            noun = "UNION ALLs"
        yield len(levels), levels[-1].lengthened(noun, token) if noun else None
        if token.token_type in OPENING or own == "CASE":
            levels.append(_Level())
        elif len(levels) > 1 and (token.token_type in CLOSING or own == "END"):
            levels.pop()
        elif own in (",", "WHEN", "SELECT", "AND", "OR"):
            levels[-1].chains.pop(_OPERATORS, None)
