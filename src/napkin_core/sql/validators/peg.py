"""Matches a query against an engine's own grammar, since sqlglot reads every dialect's syntax.

A grammar is a list of rules, each `name = pattern`, with further lines indented. In a pattern,
`WORD` and `'sign'` match themselves, `<kind>` matches a lexeme of that kind, and `name` a rule.
`a | b` takes the first that matches, `!a` matches where `a` does not, and `a?`, `a*` and `a+` are
as in regular expressions. `a%` is one or more with commas between. Where a rule whose name starts
with `_` matches, that is noted.
"""

import re
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot.tokenizer_core import Token, TokenType

from napkin_core.common.mapped_text import Text
from napkin_core.sql.parser.tokens import MOST_NESTING, word

_NOTATION = re.compile(r"'[^' ]+'|<\w+>|\w+|\S")
_FAILED = -1
_RECURSION_LIMIT_LOCK = threading.Lock()
_CALLS_PER_BRACKET = 30


class Lexeme(NamedTuple):
    key: str
    """A word in capitals, or a sign. Empty for what is quoted."""
    kinds: frozenset[str]
    text: str
    start: int
    end: int


class GrammarNote(NamedTuple):
    rule: str
    start: int
    end: int
    """Positions among the lexemes."""


@dataclass
class Reading:
    lexemes: list[Lexeme]
    notes: list[GrammarNote] = field(default_factory=list)
    furthest: int = 0
    """Where the grammar got stuck, if it did."""
    is_whole: bool = False
    remembered: dict[tuple[str, int], tuple[int, list[GrammarNote]]] = field(default_factory=dict)

    def noted(self, rule: str) -> list[list[Lexeme]]:
        return [self.lexemes[note.start : note.end] for note in self.notes if note.rule == rule]


Matcher = Callable[[Reading, int], int]
_END = Lexeme("", frozenset({"end"}), "", 0, 0)
_QUOTED, _STRING = frozenset({"name", "label", "quoted"}), frozenset({"string"})


def lexemes_of(
    tokens: list[Token],
    text: Text,
    pattern: re.Pattern[str],
    kinds: Callable[[str], frozenset[str]],
) -> Iterator[Lexeme]:
    """Quotes and comments are as sqlglot found them. The pattern cuts up all else."""
    start = end = 0
    for token in [*tokens, None]:
        if token and token.token_type is TokenType.HINT:
            continue
        is_plain = token and (word(token) or text.value[token.start].isdigit())
        if not (token and is_plain and token.start <= end):
            for found in pattern.finditer(text.value, start, end):
                key = found[0].upper()
                yield Lexeme(key, kinds(key), found[0], *found.span())
            start = end = token.start if token else 0
        if token and is_plain:
            end = token.end + 1
        elif token:
            quoting = _QUOTED if token.token_type is TokenType.IDENTIFIER else _STRING
            yield Lexeme("", quoting, token.text, token.start, token.end + 1)


class Grammar:
    def __init__(self, source: str) -> None:
        self._patterns = dict(re.findall(r"(?m)^(\w+) = (.*(?:\n .*)*)", source))
        self._rules: dict[str, Matcher] = {}

    def read(self, lexemes: list[Lexeme]) -> Reading:
        reading = Reading([*lexemes, _END])
        # Two threads at once could leave the limit raised.
        with _RECURSION_LIMIT_LOCK:
            limit = sys.getrecursionlimit()
            sys.setrecursionlimit(limit + MOST_NESTING * _CALLS_PER_BRACKET)
            try:
                reading.is_whole = self._rule("statement")(reading, 0) != _FAILED
            finally:
                sys.setrecursionlimit(limit)
        return reading

    def _rule(self, name: str) -> Matcher:
        rules, is_noted = self._rules, name.startswith("_")

        def match(reading: Reading, at: int) -> int:
            if name not in rules:
                rules[name] = self._choice(_NOTATION.findall(self._patterns[name])[::-1])
            if reading.lexemes[at].key != "(":
                end = rules[name](reading, at)
            elif (name, at) in reading.remembered:
                end, notes = reading.remembered[name, at]
                reading.notes += notes
            else:
                # A bracket may open a query or a value, and to try both afresh is exponential.
                count = len(reading.notes)
                end = rules[name](reading, at)
                reading.remembered[name, at] = end, reading.notes[count:]
            if is_noted and end != _FAILED:
                reading.notes.append(GrammarNote(name[1:], at, end))
            return end

        return match

    def _choice(self, rest: list[str]) -> Matcher:
        """`rest` is the notation still to be read, last first."""
        options: list[list[Matcher]] = [[]]
        while rest and (sign := rest.pop()) != ")":
            if sign == "|":
                options.append([])
            else:
                options[-1].append(self._item(sign, rest))
        return options[0][0] if len(options) == len(options[0]) == 1 else _first_of(options)

    def _item(self, sign: str, rest: list[str]) -> Matcher:
        if sign == "!":
            return _absent(self._item(rest.pop(), rest))
        if sign == "(":
            item = self._choice(rest)
        else:
            item = self._rule(sign) if sign.islower() and sign[0] != "<" else _terminal(sign)
        while rest and rest[-1] in "?*+%":
            item = _repeated(item, rest.pop())
        return item


def _terminal(sign: str) -> Matcher:
    key, kind = (None, sign[1:-1]) if sign[0] == "<" else (sign.strip("'"), None)

    def match(reading: Reading, at: int) -> int:
        lexeme = reading.lexemes[at]
        if lexeme.key == key or kind in lexeme.kinds:
            return at + 1
        if at > reading.furthest:
            reading.furthest = at
        return _FAILED

    return match


def _first_of(options: list[list[Matcher]]) -> Matcher:
    def match(reading: Reading, at: int) -> int:
        count = len(reading.notes)
        for option in options:
            end = at
            for item in option:
                if (end := item(reading, end)) == _FAILED:
                    break
            else:
                return end
            del reading.notes[count:]
        return _FAILED

    return match


def _absent(item: Matcher) -> Matcher:
    def match(reading: Reading, at: int) -> int:
        furthest, count = reading.furthest, len(reading.notes)
        is_there = item(reading, at) != _FAILED
        reading.furthest = max(furthest, at)
        del reading.notes[count:]
        return _FAILED if is_there else at

    return match


def _repeated(item: Matcher, sign: str) -> Matcher:
    further = _first_of([[_terminal("','"), item]]) if sign == "%" else item

    def match(reading: Reading, at: int) -> int:
        end = item(reading, at)
        if end == _FAILED:
            return at if sign in "?*" else _FAILED
        while sign != "?" and (beyond := further(reading, end)) != _FAILED:
            end = beyond
        return end

    return match
