"""Parses tokens into a tree, locates syntax errors, and limits a query's depth and length."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError
from sqlglot.tokenizer_core import Token, TokenType

from napkin_core.common.mapped_text import Text
from napkin_core.diagnostics import Diagnostic, InputError, Place, nearest
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.parser.rewriting import Unreadable
from napkin_core.sql.parser.slips import Refusal, doubled_keyword, misplaced_clause
from napkin_core.sql.parser.tokens import (
    CLOSING,
    MOST_NESTING,
    OPENING,
    opening,
    outermost,
    tokenize,
    word,
)
from napkin_core.sql.parser.workarounds import outside_test_mode, prepared, restored

_DEEP, _LONG = 20, 50
"""Less nesting and shorter chains than these cannot be what exhausted the stack."""
_LONGEST_CHAIN = 10_000
"""A longer chain is reported as an error, and not as an unchecked construct."""

_OPERATORS = "operators"
_CONDITIONS = "conditions"
_MOST_FOR_DUCKDB = dict.fromkeys(["CTEs", "set operations", "joins", _OPERATORS], 1000)
"""Chains a few times as long crash DuckDB. It keeps AND, OR and UNION ALL as flat lists."""
_LINKS = {
    **dict.fromkeys("+ - * / % || & | ^ :: -> ->> [".split(), _OPERATORS),
    **dict.fromkeys(["AND", "OR"], _CONDITIONS),
    **dict.fromkeys(["UNION", "INTERSECT", "EXCEPT"], "set operations"),
    "JOIN": "joins",
    "|>": "pipe operators",
}


_CLAUSE_WORDS = (
    *("select", "from", "where", "group", "order", "having", "limit", "join", "left", "right"),
    *("inner", "union", "with", "when", "then", "else", "partition", "distinct", "qualify"),
)
_BAD_CALL = ("The number of provided arg", "Required keyword")
_STANDARD_FUNCTIONS = frozenset(
    "abs avg cast ceil coalesce exp floor ifnull iif ln lower max min mod nullif nvl power replace "
    "round sqrt substring sum upper".split()
)
_READ_WHERE_VALID = {
    "`": "quote the name in this engine's way",
    "WITH NO SCHEMA BINDING": "remove it, since only Redshift has it",
}
"""The advice for syntax at which the parser stops only in a dialect that lacks it."""
_AFTER_A_LIST = {
    *(TokenType.FROM, TokenType.WHERE, TokenType.GROUP_BY, TokenType.ORDER_BY),
    *(TokenType.HAVING, TokenType.LIMIT, TokenType.UNION, TokenType.R_PAREN),
}


class _Stop(NamedTuple):
    """The index of the token at which sqlglot gave up, and its reason."""

    at: int
    reason: str = ""
    is_lack: bool = False
    """The syntax there is known to be valid, and to be beyond napkin."""


def parse(tokens: list[Token], text: Text, dialect: Dialect) -> exp.Expr:
    """Parses one statement, working round sqlglot's known mistakes.

    Raises InputError: with an error if the engine surely refuses it too, and otherwise with a gap.
    """
    try:
        found = _read(tokens, text.value, dialect)
        if isinstance(found, _Stop):
            raise InputError(_refusal(found, tokens, text, dialect))
    except RecursionError:
        if cause := size_error(tokens, text):
            raise InputError(cause) from None
        raise
    return found


def _read(tokens: list[Token], sql: str, dialect: Dialect) -> exp.Expr | _Stop:
    # Databricks' parser reads Spark's `v:path` too.
    reader = (
        sqlglot.Dialect.get_or_raise("databricks") if dialect.fields_of_arrays else dialect.sqlglot
    )
    parser = reader.parser()
    try:
        simple = prepared(tokens, sql, dialect)
    except Unreadable as error:
        return _Stop(_index_at(tokens, error.token.start), is_lack=True)
    try:
        with outside_test_mode():
            trees = parser.parse(simple.tokens, sql)
    except ParseError as error:
        details = error.errors[0] if error.errors else {}
        position = (details.get("line"), details.get("col"))
        found = (index for index, t in enumerate(tokens) if (t.line, t.col) == position)
        return _Stop(next(found, len(tokens) - 1), str(details.get("description")))
    except RecursionError:
        raise
    except Exception:  # sqlglot's builders assume that a call has the arguments that it should.
        return _Stop(_index_at(tokens, parser._prev.start if parser._prev else 0), _BAD_CALL[0])
    return restored(trees[0], simple, dialect) if trees and trees[0] else _Stop(0)


def _index_at(tokens: list[Token], offset: int) -> int:
    return max(bisect_right(tokens, offset, key=lambda token: token.start) - 1, 0)


def too_deep(place: Place) -> InputError:
    """The error for a RecursionError where the tokens are not at hand for `size_error`."""
    return InputError.at(place, "too-large", "the query has too long a chain, or too many levels")


def unparsable_gap(place: Place, is_valid: bool = True) -> Diagnostic:
    """The diagnostic for SQL that sqlglot cannot parse, and that the engine accepts or may."""
    validity = "though it is valid" if is_valid else "which may be valid"
    message = f"napkin's parser cannot read this, {validity}, so the query is not checked"
    hint = "declare the table's columns, so that the tables after it are checked in full"
    return Diagnostic.gap("unchecked-construct", message, place, hint)


def overlooked_slip(tokens: list[Token], text: Text, dialect: Dialect) -> Diagnostic | None:
    """Reports what the engine refuses in a query that sqlglot has parsed."""
    return _stray_comma(tokens, text, dialect) or _misplaced_keyword(tokens, text, dialect)


def _stray_comma(tokens: list[Token], text: Text, dialect: Dialect) -> Diagnostic | None:
    for index, token in enumerate(tokens):
        if token.token_type is not TokenType.COMMA:
            continue
        before = tokens[index - 1].token_type
        after = tokens[index + 1].token_type if index + 1 < len(tokens) else TokenType.FROM
        if before in (TokenType.COMMA, TokenType.SELECT, TokenType.L_PAREN):
            message = "nothing comes before this comma"
        elif after in _AFTER_A_LIST and not dialect.trailing_commas:
            message = f"{dialect.title} allows no comma at the end of a list"
        else:
            continue
        return Diagnostic("syntax-error", message, text.locate(token.start), "remove the comma")
    return None


def unbalanced(tokens: list[Token], text: Text) -> Diagnostic | None:
    opened: list[Token] = []
    for token in tokens:
        if token.token_type in OPENING:
            opened.append(token)
        elif token.token_type in CLOSING:
            if not opened:
                message = f'this "{token.text}" closes nothing'
                return Diagnostic("syntax-error", message, text.locate(token.start))
            opened.pop()
    if not opened:
        return None
    message = f'this "{opened[-1].text}" is never closed'
    return Diagnostic("syntax-error", message, text.locate(opened[-1].start))


def syntax_error(tokens: list[Token], index: int, text: Text) -> Diagnostic:
    """A misspelt keyword passes for an alias, so a parser stops a token or two after it."""
    for token in reversed(tokens[max(index - 2, 0) : index + 1]):
        keyword = token.token_type is TokenType.VAR and nearest(token.text, _CLAUSE_WORDS, 0.74)
        if keyword and keyword != token.text.lower():
            hint = f'did you mean "{keyword.upper()}"?'
            break
    else:
        token, hint = tokens[index], None
        if index and word(token) in ("FROM", "SELECT") and tokens[index - 1].text == ",":
            hint = "remove the comma before it"
    shown = text.value[token.start : token.end + 1].partition("\n")[0][:40]
    place = text.place(token.start, token.end + 1)
    return Diagnostic("syntax-error", f'unexpected "{shown}"', place, hint)


def _refusal(stop: _Stop, tokens: list[Token], text: Text, dialect: Dialect) -> Diagnostic:
    """Says why a statement is not parsed. It is an error only if the user has surely slipped."""
    if found := unbalanced(tokens, text) or _misplaced_keyword(tokens, text, dialect):
        return found
    error = _error_at(stop, tokens, text)
    if stop.is_lack:
        return unparsable_gap(error.place, is_valid=False)
    if dialect.is_duckdb:
        return error  # DuckDB's own parser has the last word.
    if foreign := _foreign_syntax(tokens, stop.at, text, dialect):
        return foreign
    if _is_about_a_call(stop, tokens) and _is_miscounted(tokens, stop.at, dialect):
        return error
    refusal = Refusal(tokens, text.value, stop.at, dialect)
    repair = refusal.repair(lambda sql: _stop_in(sql, text, dialect))
    if repair is None:
        return unparsable_gap(error.place, is_valid=False)
    if repair.is_respelling:
        message = f'unexpected "{tokens[repair.at].text}"'
        place = text.place(repair.start, repair.end)
        return Diagnostic("syntax-error", message, place, f'did you mean "{repair.text}"?')
    return error


def _stop_in(sql: str, origin: Text, dialect: Dialect) -> int | None:
    try:
        tokens = tokenize(Text.made_at(sql, origin.locate(0)), dialect)
    except InputError:
        return 0
    found = _read(tokens, sql, dialect) if tokens else _Stop(0)
    if isinstance(found, _Stop):
        return tokens[found.at].start if tokens else 0
    return 0 if isinstance(found, exp.Command) else None


def _error_at(stop: _Stop, tokens: list[Token], text: Text) -> Diagnostic:
    if _is_about_a_call(stop, tokens):
        place = text.place(tokens[stop.at].start, tokens[stop.at].end + 1)
        return Diagnostic("syntax-error", "something is missing or left over before this", place)
    found = syntax_error(tokens, stop.at, text)
    expected = re.fullmatch(r"Expect(?:ed|ing) ([^<]{1,40}?)(?: but got.*|\.)?", stop.reason, re.S)
    if expected and not found.hint:
        return Diagnostic(found.code, found.message, found.place, f"expected {expected[1]}")
    return found


def _is_about_a_call(stop: _Stop, tokens: list[Token]) -> bool:
    return word(tokens[stop.at]) == ")" and stop.reason.startswith(_BAD_CALL)


def _is_miscounted(tokens: list[Token], end: int, dialect: Dialect) -> bool:
    """Tells whether the call that ends at a token has a number of arguments that it never takes."""
    start = opening(tokens, end)
    name, inside = word(tokens[start - 1]).lower(), tokens[start + 1 : end]
    count = sum(word(inside[index]) == "," for index in outermost(inside)) + bool(inside)
    if name in dialect.function_catalog:
        return not any(each.accepts(count) for each in dialect.function_catalog.signatures(name))
    return name in _STANDARD_FUNCTIONS or bool(dialect.validator and dialect.validator.lacks(name))


def _foreign_syntax(
    tokens: list[Token], stop: int, text: Text, dialect: Dialect
) -> Diagnostic | None:
    """Reports what the engine is known to lack, if that is where the parser has stopped."""
    advice = {
        **_READ_WHERE_VALID,
        **(dialect.validator.foreign_syntax if dialect.validator else {}),
    }
    words = list(map(word, tokens))
    for index in range(max(stop - 3, 0), min(stop + 2, len(tokens))):
        for phrase, hint in advice.items():
            run = phrase.split()
            after = words[index + len(run) : index + len(run) + 1]
            if words[index : index + len(run)] == run and after not in (["SELECT"], ["WITH"]):
                message = f"{dialect.title} has no {phrase.removesuffix(' (')}"
                return Diagnostic("syntax-error", message, text.locate(tokens[index].start), hint)
        if re.search("[\u2018\u2019\u201c\u201d]", words[index]):
            message = "these are not the quotes of SQL"
            place = text.locate(tokens[index].start)
            return Diagnostic("syntax-error", message, place, "write straight quotes")
    return None


def _misplaced_keyword(tokens: list[Token], text: Text, dialect: Dialect) -> Diagnostic | None:
    if dialect.is_duckdb:
        return None
    if doubled := doubled_keyword(tokens, dialect):
        place = text.place(doubled.start, doubled.end + 1)
        return Diagnostic("syntax-error", f'unexpected "{doubled.text}"', place, "write it once")
    found = misplaced_clause(tokens)
    if found is None:
        return None
    token, other = found
    place = text.place(token.start, token.end + 1)
    if word(token) == other:
        return Diagnostic("syntax-error", f"the query has a second {other}", place, "merge the two")
    return Diagnostic("syntax-error", f"{word(token)} must come before {other}", place)


@contextmanager
def freed_afterwards(tree: exp.Expr) -> Iterator[None]:
    """Takes a tree apart when the block ends, with the nodes that the block has cut out of it.

    Nodes refer to their parents, and to find such cycles costs the collector a tenth of a run.
    """
    nodes = list(tree.walk())
    yield
    for node in (*nodes, *tree.walk()):
        node.parent = None


def span(node: exp.Expr) -> tuple[int, int] | None:
    """The offsets of a node's text, or else its parent's. Keywords and operators have none."""
    current: exp.Expr | None = node
    while current is not None:
        placed = [n for n in current.walk() if n.meta_get("start") is not None]
        placed = [n for n in placed if n.meta_get("end") is not None]
        if placed:
            # A size that the parser gave to a bare DECIMAL has its offsets in some other text.
            written = [n for n in placed if not isinstance(n.parent, exp.DataTypeParam)] or placed
            return min(n.meta["start"] for n in written), max(n.meta["end"] for n in placed) + 1
        current = current.parent
    return None


class _Chain(NamedTuple):
    """A run of operators, joins or the like, which parses into a tree as deep as it is long."""

    length: int
    noun: str
    first: Token


def size_error(tokens: list[Token], text: Text) -> Diagnostic | None:
    """Explains a RecursionError by the query's nesting or its longest chain, if either is large."""
    depth, chain = 0, _Chain(0, "", tokens[0])
    for level, link in _depths_and_chains(tokens):
        depth = max(depth, level)
        chain = link if link and link.length > chain.length else chain
    if depth >= _DEEP and depth * _LONG >= chain.length * _DEEP:
        message = "the query is nested too deeply to check"
        hint = f"up to {MOST_NESTING} levels of brackets are checked; CTEs flatten a query"
        return Diagnostic("too-large", message, text.locate(tokens[0].start), hint)
    return _too_long(chain, text) if chain.length >= _LONG else None


def duckdb_size_error(tokens: list[Token], text: Text) -> Diagnostic | None:
    """Reports a chain that is too long to hand to DuckDB."""
    if len(tokens) < min(_MOST_FOR_DUCKDB.values()):
        return None
    links = (link for _, link in _depths_and_chains(tokens) if link)
    past = [link for link in links if link.length > _MOST_FOR_DUCKDB.get(link.noun, len(tokens))]
    return _too_long(max(past, key=lambda link: link.length), text) if past else None


def _too_long(chain: _Chain, text: Text) -> Diagnostic:
    message = f"this chain of {chain.length:,} {chain.noun} is too long to check"
    hint = "split it among several tables, or put brackets round parts of an expression"
    place = text.locate(chain.first.start)
    if chain.length > _LONGEST_CHAIN:
        return Diagnostic("too-large", message, place, hint)
    return Diagnostic.gap("unchecked-construct", message, place, hint)


def _depths_and_chains(tokens: list[Token]) -> Iterator[tuple[int, _Chain | None]]:
    """For each token, its depth and the chain that it lengthens."""
    levels: list[dict[str, _Chain]] = [{}]  # The chains in each open bracket or CASE.
    words = ["", *map(word, tokens), ""]
    for token, before, own, after in zip(tokens, words, words[1:], words[2:], strict=False):
        noun = "CTEs" if own == "(" and before in ("AS", "MATERIALIZED") else _LINKS.get(own)
        if (own, after) == ("UNION", "ALL"):
            noun = "UNION ALLs"
        if noun:
            chain = levels[-1].get(noun, _Chain(0, noun, token))
            levels[-1][noun] = chain._replace(length=chain.length + 1)
        yield len(levels), levels[-1][noun] if noun else None
        if token.token_type in OPENING or own == "CASE":
            levels.append({})
        elif len(levels) > 1 and (token.token_type in CLOSING or own == "END"):
            levels.pop()
        elif own in (",", "WHEN", "SELECT", "AND", "OR"):
            levels[-1].pop(_OPERATORS, None)
