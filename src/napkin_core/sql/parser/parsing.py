"""Tokens to a tree, with syntax errors at the token that is to blame, and limits on its depth."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError
from sqlglot.tokenizer_core import Token, TokenType

from napkin_core.common.errors import InputError
from napkin_core.common.mapped_text import Text
from napkin_core.diagnostics import Diagnostic, Place, Severity, nearest
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.parser.tokens import CLOSING, MOST_NESTING, OPENING, closing, word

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


def size_error(tokens: list[Token], text: Text) -> Diagnostic | None:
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


def duckdb_size_error(tokens: list[Token], text: Text) -> Diagnostic | None:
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


_CLAUSE_WORDS = (
    *("select", "from", "where", "group", "order", "having", "limit", "join", "left", "right"),
    *("inner", "union", "with", "when", "then", "else", "partition", "distinct", "qualify"),
)
_BITWISE_SIGNS = frozenset({TokenType.PIPE, TokenType.CARET, TokenType.AMP})
_BITWISE_RANKS: dict[type[exp.Expr], int] = {
    **{exp.BitwiseOr: 1, exp.BitwiseXor: 2, exp.BitwiseAnd: 3},
    **{exp.BitwiseLeftShift: 4, exp.BitwiseRightShift: 4},
}
_STARTS_A_CLAUSE = "SELECT,FROM,JOIN,ON,WHERE,GROUP BY,HAVING,QUALIFY,ORDER BY".split(",")
_AFTER_A_LIST = frozenset(
    {
        *(TokenType.FROM, TokenType.WHERE, TokenType.GROUP_BY, TokenType.ORDER_BY),
        *(TokenType.HAVING, TokenType.LIMIT, TokenType.UNION, TokenType.R_PAREN),
    }
)


def parse(tokens: list[Token], text: Text, dialect: Dialect) -> exp.Expr:
    if dialect.value_tables:
        tokens = _without_safe_namespaces(tokens)
    if dialect.paths_in_from and "[" in text.value:
        tokens = _without_subscripts_in_from(tokens)
    parser = dialect.sqlglot.parser()
    if dialect.fields_of_arrays:
        # Databricks' parser reads Spark's `v:path` too.
        tokens, parser = _plain_spark(tokens), sqlglot.Dialect.get_or_raise("databricks").parser()
    prepared = _without_lambdas(tokens, dialect)
    try:
        trees = parser.parse(prepared, text.value)
    except ParseError as error:
        raise InputError(_explain(error, tokens, text)) from None
    except RecursionError:
        if cause := size_error(tokens, text):
            raise InputError(cause) from None
        raise
    except Exception:  # sqlglot's builders assume that a call has the arguments that it should.
        trees = []
    if not trees or trees[0] is None:
        raise InputError(unbalanced(tokens, text) or syntax_error(tokens, 0, text))
    if not dialect.has_lambdas and re.search(r"(?i)->|(all|some)\s*\(", text.value):
        _mend(trees[0])
    if dialect.trailing_commas and re.search(r",\s*[)#/-]", text.value):
        _mend_subqueries(trees[0])
    if dialect.value_tables and not _BITWISE_SIGNS.isdisjoint(t.token_type for t in tokens):
        return _with_bitwise_ranks(trees[0])
    return trees[0]


def _mend(tree: exp.Expr) -> None:
    """Takes out the signs that were put in. sqlglot also takes ALL(array) for a call."""
    for node in list(tree.find_all(exp.Pos, exp.Anonymous)):
        if isinstance(node, exp.Pos) and isinstance(node.parent, exp.JSONExtract):
            node.replace(node.this)
        elif node.name.lower() in ("all", "some") and len(node.expressions) == 1:
            quantifier = exp.All if node.name.lower() == "all" else exp.Any
            node.replace(quantifier(this=exp.Paren(this=node.expressions[0])))


def _mend_subqueries(tree: exp.Expr) -> None:
    """sqlglot takes `(SELECT a,)` for a row of one value."""
    for row in list(tree.find_all(exp.Tuple)):
        if len(row.expressions) == 1 and isinstance(row.expressions[0], exp.Select | exp.Union):
            row.replace(exp.Subquery(this=row.expressions[0]))


def _with_bitwise_ranks(tree: exp.Expr) -> exp.Expr:
    """sqlglot takes them from left to right, so `a | b << 1` would shift both."""
    for node in reversed(list(tree.find_all(*_BITWISE_RANKS))):
        while _BITWISE_RANKS.get(type(left := node.this), 9) < _BITWISE_RANKS[type(node)]:
            tree = left if node is tree else tree
            node.replace(left)
            inner = left.expression
            node.set("this", inner.this if inner.meta_get("is_added") else inner)
            left.set("expression", exp.Paren(this=node))
            left.expression.meta["is_added"] = True
    return tree


def _without_lambdas(tokens: list[Token], dialect: Dialect) -> list[Token]:
    """sqlglot takes `f(j -> 'key')` for a lambda in every dialect, unless a sign comes first."""
    if dialect.has_lambdas:
        return tokens
    kept: list[Token] = []
    for token in tokens:
        if token.token_type is TokenType.ARROW and kept:
            start = len(kept) - (3 if kept[-1].token_type is TokenType.R_PAREN else 1)
            if start > 0 and word(kept[start - 1]) in ("(", ",") and kept[start].text != ")":
                kept.insert(start, Token(TokenType.PLUS, "+", token.line, token.col))
        kept.append(token)
    return kept


def _without_subscripts_in_from(tokens: list[Token]) -> list[Token]:
    """sqlglot cannot read `FROM c.orders[0].lines`. A part of a SUPER is a SUPER."""
    kept: list[Token] = []
    clauses, skipped = [""], 0
    for index, token in enumerate(tokens):
        if word(token) == "[" and clauses[-1] in ("FROM", "JOIN"):
            skipped = max(skipped, closing(tokens, index) + 1)
        if index < skipped:
            continue
        kept.append(token)
        if token.token_type in OPENING:
            clauses.append("")
        elif token.token_type in CLOSING:
            del clauses[max(len(clauses) - 1, 1) :]
        elif word(token) in _STARTS_A_CLAUSE and word(tokens[index - 1]) != "DISTINCT":
            clauses[-1] = word(token) if clauses[-1] or word(token) != "FROM" else ""
    return kept


def _plain_spark(tokens: list[Token]) -> list[Token]:
    """sqlglot takes WINDOW for no function or column, and wants the AS of a LATERAL VIEW."""
    for token, after in pairwise(tokens):
        if token.token_type is TokenType.WINDOW and word(after) in ("(", ".", ",", ")"):
            token.token_type = TokenType.VAR
    words, tokens = list(map(word, tokens)), list(tokens)
    for index in reversed(range(len(words))):
        if words[index : index + 2] == ["LATERAL", "VIEW"] and "(" in words[index:]:
            at = closing(tokens, words.index("(", index)) + 2
            if (
                at < len(tokens)
                and tokens[at].token_type is TokenType.VAR
                and words[at - 1] != "AS"
            ):
                near = tokens[at]
                tokens.insert(at, Token(TokenType.ALIAS, "AS", near.line, near.col, near.start))
    return tokens


def _without_safe_namespaces(tokens: list[Token]) -> list[Token]:
    """sqlglot cannot read SAFE.NET.HOST(url)."""
    starts = [
        index
        for index, token in enumerate(tokens[:-5])
        if token.text.upper() == "SAFE"
        and list(map(word, tokens[index + 1 : index + 6 : 2])) == [".", ".", "("]
    ]
    dropped = {index + step for index in starts for step in (0, 1)}
    return (
        [token for index, token in enumerate(tokens) if index not in dropped] if starts else tokens
    )


def too_deep(place: Place) -> InputError:
    """For where the statement is not at hand. `too_much_in` names the cause."""
    return InputError.at(place, "too-large", "the query has too long a chain, or too many levels")


def unparsable_gap(place: Place) -> Diagnostic:
    message = "napkin's parser cannot read this, though it is valid, so the query is not checked"
    hint = "declare the table's columns, so that the tables after it are checked in full"
    return Diagnostic("unchecked-construct", message, place, hint, Severity.UNCHECKED)


def stray_comma(tokens: list[Token], text: Text, dialect: Dialect) -> Diagnostic | None:
    """sqlglot reads past these."""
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


def _explain(error: ParseError, tokens: list[Token], text: Text) -> Diagnostic:
    if found := unbalanced(tokens, text):
        return found
    details = error.errors[0] if error.errors else {}
    position = (details.get("line"), details.get("col"))
    index = next((i for i, t in enumerate(tokens) if (t.line, t.col) == position), len(tokens) - 1)
    description = str(details.get("description"))
    place = text.place(tokens[index].start, tokens[index].end + 1)
    is_call = tokens[index].token_type is TokenType.R_PAREN
    if is_call and re.match("The number of provided arg|Required keyword", description):
        return Diagnostic("syntax-error", "something is missing or left over before this", place)
    found = syntax_error(tokens, index, text)
    expected = re.fullmatch(r"Expect(?:ed|ing) ([^<]{1,40}?)(?: but got.*|\.)?", description, re.S)
    if expected and not found.hint:
        return Diagnostic(found.code, found.message, found.place, f"expected {expected[1]}")
    return found


def span(node: exp.Expr) -> tuple[int, int] | None:
    """From a node's first placed token to its last. Signs and keywords have no place."""
    current: exp.Expr | None = node
    while current is not None:
        placed = [n for n in current.walk() if None not in map(n.meta_get, ("start", "end"))]
        if placed:
            return min(n.meta["start"] for n in placed), max(n.meta["end"] for n in placed) + 1
        current = current.parent
    return None
