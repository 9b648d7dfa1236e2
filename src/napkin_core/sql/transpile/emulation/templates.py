"""DuckDB's SQL with numbered holes, `$0` and so on, which are filled with parts of the tree."""

import re
from collections import Counter
from collections.abc import Callable

from sqlglot import exp

from napkin_core.sql.transpile.nodes import is_summary, named, own_parts, select, size_of
from napkin_core.sql.transpile.transpiler import Transpiler

_MOST_REPEATED = 200
_HOLE = re.compile(r"\$(\d+)")
_TAKES_ONLY_VALUES = re.compile(r"\b(lambda |try\()")
"""Aggregates, windows and subqueries may not stand inside these."""


def spliced(*parts: str | exp.Expr) -> exp.Expr:
    """Whens is the node that sqlglot prints as its children and nothing else."""
    nodes = [exp.Var(this=part) if isinstance(part, str) else part for part in parts if part != ""]
    return exp.Whens(expressions=nodes)


def filled(template: str, take: Callable[[int], exp.Expr]) -> exp.Expr:
    """An operand that is needed twice is bound once, so that nested calls do not multiply."""
    counts = Counter(map(int, _HOLE.findall(template)))
    nodes = {number: take(number) for number in counts}
    if _HOLE.fullmatch(template):
        return _bracketed(*nodes.values())
    is_repeated = any(n > 1 and not is_cheap(nodes[number]) for number, n in counts.items())
    is_bound = is_repeated or _TAKES_ONLY_VALUES.search(template)
    bound = [n for n, node in nodes.items() if is_bound and not is_literal(node)]
    body: list[str | exp.Expr] = []
    for position, piece in enumerate(_HOLE.split(template)):
        if position % 2 == 0:
            body.append(piece)
        elif (number := int(piece)) in bound:
            body.append(f"_a{bound.index(number)}")
        else:
            body.append(_bracketed(nodes[number].copy() if counts[number] > 1 else nodes[number]))
    if not bound:
        return exp.Paren(this=spliced(*body))
    names = ", ".join(f"_a{position}" for position in range(len(bound)))
    arguments = [spliced(f"lambda {names}:", *body), *(_bracketed(nodes[n]) for n in bound)]
    return exp.Anonymous(this="invoke", expressions=arguments)


def filled_by_copies(
    template: str, take: Callable[[int], exp.Expr], transpiler: Transpiler
) -> exp.Expr:
    """For an engine with no lambdas. On SQLite a subquery binds an operand that has grown large."""
    counts = Counter(map(int, _HOLE.findall(template)))
    nodes = {number: take(number) for number in counts}
    if _HOLE.fullmatch(template):
        return _bracketed(*nodes.values())
    large = [n for n in nodes if counts[n] > 1 and size_of(nodes[n]) > _MOST_REPEATED]
    has_summary = any(is_summary(part) for node in nodes.values() for part in own_parts(node))
    bound = large if transpiler.target.dynamic_types and not has_summary else []
    body: list[str | exp.Expr] = []
    for position, piece in enumerate(_HOLE.split(template)):
        if position % 2 == 0:
            body.append(piece)
        elif (number := int(piece)) in bound:
            body.append(f"_a{number}")
        else:
            body.append(
                _bracketed(transpiler.copy(nodes[number]) if counts[number] > 1 else nodes[number])
            )
    if not bound:
        return exp.Paren(this=spliced(*body))
    # With an OFFSET, SQLite does not paste the subquery's columns into the query.
    row = spliced(select([named(nodes[n], f"_a{n}") for n in bound]), "LIMIT 1 OFFSET 0")
    return exp.Paren(this=spliced("SELECT", *body, "FROM", exp.Paren(this=row)))


def bound_once(values: list[exp.Expr], body: Callable[[list[exp.Expr]], exp.Expr]) -> exp.Expr:
    """`body` gets a name for each value. It may hold no aggregate, window or subquery."""
    names = [f"_b{number}" for number in range(len(values))]
    function = spliced(f"lambda {', '.join(names)}:", body([exp.var(name) for name in names]))
    return exp.Anonymous(this="invoke", expressions=[function, *map(_bracketed, values)])


def holes_in(template: str) -> set[int]:
    return set(map(int, _HOLE.findall(template)))


def pasted(template: str, nodes: list[exp.Expr]) -> exp.Expr:
    """With a copy in each hole, for a template that holds aggregates."""
    pieces = enumerate(_HOLE.split(template))
    return spliced(*(nodes[int(piece)].copy() if n % 2 else piece for n, piece in pieces))


def is_literal(node: exp.Expr) -> bool:
    while isinstance(node, exp.Paren | exp.Neg):
        node = node.this
    return isinstance(node, exp.Literal | exp.RawString | exp.Null | exp.Boolean)


def is_cheap(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column | exp.Var) or is_literal(node)


def _bracketed(node: exp.Expr) -> exp.Expr:
    is_whole = isinstance(node, exp.Column | exp.Literal | exp.Paren | exp.Anonymous | exp.Var)
    return node if is_whole else exp.Paren(this=node)
