"""A call as the user wrote it. sqlglot renames functions, and moves and wraps their arguments."""

from bisect import bisect_left
from typing import NamedTuple

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.coercion import TypedNode
from napkin_core.sql.analyzer.operators import literal_type
from napkin_core.sql.parser.tokens import closing, outermost, word
from napkin_core.sql.types.sql_type import BOOLEAN, INTERVAL, NULL, TEXT, UNKNOWN

_ENDS_AN_ARGUMENT = ("ORDER BY", "LIMIT", "HAVING", "IGNORE", "RESPECT")
_NO_CALLS = (exp.Cast, exp.Case, exp.If, exp.Array, exp.Struct, exp.Exists, exp.Binary)
_MOST_SIBLINGS = 3
_ADDED_BY_SQLGLOT = (
    exp.TsOrDsToDate,
    exp.TsOrDsToTimestamp,
    exp.TsOrDsToDatetime,
    exp.TsOrDsToTime,
)


class CallSite(NamedTuple):
    name: str
    """In lower case, without what qualifies it."""
    token: Token
    arguments: list[TypedNode]
    """One that cannot be matched to a node, such as `*` or a date part, has an unknown type."""
    spellings: list[list[str]]
    """The words of each argument."""


def call_site_of(
    analysis: Analysis, node: exp.Expr, others: tuple[type[exp.Expr], ...] = ()
) -> CallSite | None:
    """None for an operator, and for a call with a syntax of its own, such as CAST or EXTRACT."""
    start, tokens = node.meta_get("start"), analysis.tokens
    index = (
        bisect_left(tokens, start, key=lambda token: token.start)
        if start is not None
        else len(tokens)
    )
    is_call = isinstance(node, (exp.Func, exp.Mod, *others))
    if not is_call or index + 1 >= len(tokens) or word(tokens[index + 1]) != "(":
        return None
    parts = split_arguments(tokens[index + 2 : closing(tokens, index + 1)])
    typed = [
        n
        for n in node.walk(prune=lambda n: n is not node and _is_own(analysis, n))
        if n is not node and _is_own(analysis, n)
    ]
    starts = [(_first_position(inner), inner) for inner in typed]
    arguments = _with_unplaced(
        analysis, [_operand(analysis, part, starts, node) for part in parts], starts, node
    )
    return CallSite(
        tokens[index].text.lower(), tokens[index], arguments, [list(map(word, p)) for p in parts]
    )


def place_call(analysis: Analysis, node: exp.Expr, synonyms: tuple[str, ...] = ()) -> None:
    """sqlglot gives no position to a call that it has a parser of its own for."""
    if not isinstance(node, exp.Func) or isinstance(node, _NO_CALLS) or "start" in node.meta:
        return
    names = {name.replace("_", "") for name in (*node.sql_names(), *synonyms)}
    names |= {"STRINGAGG", "LISTAGG"} if isinstance(node, exp.GroupConcat) else set()
    inside = _first_position(node)
    before = [
        n
        for name in names
        for n in analysis.call_tokens.get(name, ())
        if analysis.tokens[n].start < inside
    ]
    for index in sorted(before, reverse=True)[:_MOST_SIBLINGS]:
        if analysis.tokens[closing(analysis.tokens, index + 1)].start > inside:
            node.update_positions(analysis.tokens[index])
            return


def _with_unplaced(
    analysis: Analysis,
    arguments: list[TypedNode],
    starts: list[tuple[int, exp.Expr]],
    call: exp.Expr,
) -> list[TypedNode]:
    """A value of keywords alone has no position. If just one is left, it is the one missing."""
    spare = [
        node
        for start, node in starts
        if start < 0
        and isinstance(node, exp.Binary | exp.Unary | exp.Cast | exp.Array | exp.Extract)
        and all(node is not argument.node for argument in arguments)
    ]
    if len(spare) != 1 or sum(argument.node is call for argument in arguments) != 1:
        return arguments
    return [
        TypedNode(spare[0], analysis.types[id(spare[0])]) if o.node is call else o
        for o in arguments
    ]


def qualifiers(analysis: Analysis, call: CallSite) -> list[str]:
    """What stands before the call's name, with dots between, in lower case."""
    index = bisect_left(analysis.tokens, call.token.start, key=lambda token: token.start)
    found: list[str] = []
    while index > 1 and word(analysis.tokens[index - 1]) == ".":
        index -= 2
        found.insert(0, analysis.tokens[index].text.lower())
    return found


def split_arguments(inside: list[Token]) -> list[list[Token]]:
    parts, start, angles = [], int(bool(inside) and word(inside[0]) in ("DISTINCT", "ALL")), 0
    for index in outermost(inside):
        text = word(inside[index])
        angles += text == "<" and word(inside[index - 1]) in ("STRUCT", "ARRAY", "MAP", "RANGE")
        angles -= text == ">" and angles > 0
        if (text == "," and not angles) or (text in _ENDS_AN_ARGUMENT and index > start):
            parts.append(inside[start:index])
            start = index + 1
            if text != ",":
                return parts
    return [*parts, inside[start:]] if inside[start:] else parts


def _is_own(analysis: Analysis, node: exp.Expr) -> bool:
    is_added = isinstance(node, _ADDED_BY_SQLGLOT) and node.meta_get("start") is None
    return id(node) in analysis.types and not is_added


def _first_position(node: exp.Expr) -> int:
    return next((start for n in node.dfs() if (start := n.meta_get("start")) is not None), -1)


def _operand(
    analysis: Analysis, part: list[Token], starts: list[tuple[int, exp.Expr]], call: exp.Expr
) -> TypedNode:
    if not part:
        return TypedNode(call, UNKNOWN)
    part = part[2:] if len(part) > 2 and word(part[1]) in ("=>", ":=") else part
    first = part[0]
    if len(part) == 1 and first.token_type in (
        TokenType.STRING,
        TokenType.RAW_STRING,
        TokenType.NUMBER,
    ):
        literal = exp.Literal(this=first.text, is_string=first.token_type is not TokenType.NUMBER)
        return TypedNode(
            literal.update_positions(first),
            TEXT if literal.is_string else literal_type(literal, analysis.dialect),
        )
    if len(part) == 1 and word(first) in ("NULL", "TRUE", "FALSE"):
        node = exp.Null() if word(first) == "NULL" else exp.Boolean(this=word(first) == "TRUE")
        return TypedNode(node.update_positions(first), NULL if word(first) == "NULL" else BOOLEAN)
    if word(first) == "INTERVAL" and len(part) > 1 and word(part[1]) not in ("+", "-", "*", "::"):
        inside = [node for start, node in starts if first.start <= start <= part[-1].end]
        is_whole = len(inside) == 1 and isinstance(inside[0], exp.Interval | exp.Binary)
        is_sum = analysis.dialect.user_types and any(
            word(part[i]) in ("+", "-") for i in outermost(part, 2)
        )
        if (not is_whole or word(part[-1]).isalpha()) and not is_sum:
            return TypedNode(exp.Var(this="the interval").update_positions(first), INTERVAL)
    # CURRENT_DATE and its kind have no position.
    bare = word(first).replace("_", "").lower() if len(part) in (1, 3) else ""
    found = [node for start, node in starts if first.start <= start <= part[-1].end]
    found = found or [node for start, node in starts if start < 0 and node.key == bare][:1]
    is_wrapped = len(found) == 1 and isinstance(found[0], exp.Cast) and not _may_be_a_cast(part)
    if is_wrapped and id(found[0].this) in analysis.types and found[0].meta_get("start") is None:
        found = [found[0].this]
    return (
        TypedNode(found[0], analysis.types[id(found[0])])
        if len(found) == 1
        else TypedNode(call, UNKNOWN)
    )


def _may_be_a_cast(part: list[Token]) -> bool:
    words = [word(part[index]) for index in outermost(part)]
    is_typed = len(part) > 1 and (part[1].token_type is TokenType.STRING or words[1:2] == ["<"])
    return (
        is_typed
        or "::" in words
        or words[0] in ("CAST", "SAFE_CAST", "TRY_CAST")
        or words[-1] == ""
    )
