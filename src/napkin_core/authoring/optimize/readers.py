"""Finds the spans of a query's CTEs and select items, their readers, and their side effects."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from napkin_core.authoring.optimize.drafts import Listing, Span
from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.scopes import Variable
from napkin_core.sql.parser.references import defining_cte
from napkin_core.sql.parser.tokens import closing, outermost, word

_ENDS_A_LIST = {
    *(TokenType.FROM, TokenType.WHERE, TokenType.GROUP_BY, TokenType.HAVING),
    *(TokenType.QUALIFY, TokenType.ORDER_BY, TokenType.LIMIT, TokenType.INTO),
}
_READS_BY_TEXT = re.compile(r"(?i)\bquery(?:_table)?\s*\(|\bidentifier\s*\(")
_UNSTEADY = re.compile(
    r"(?i)\b(?:rand\w*|\w*uuid\w*|nextval|setval|setseed|clock_timestamp|timeofday|shuffle|error|"
    r"raise\w*|assert\w*|\w*sleep\w*|monotonically_increasing_id|seq\d)\s*\(|\b(?:table)?sample\b"
)


def name_of(cte: exp.CTE) -> exp.Expr:
    name: exp.Expr = cte.args["alias"].this
    return name


def place_of(identifier: exp.Expr) -> Span:
    return identifier.meta["start"], identifier.meta["end"] + 1


def _span(tokens: list[Token], first: int, last: int | None = None) -> Span:
    return tokens[first].start, tokens[first if last is None else last].end + 1


def _extent(tokens: list[Token], cte: exp.CTE) -> tuple[int, int, int] | None:
    """The indexes of its name, and of the brackets round its query."""
    name = bisect_left(tokens, name_of(cte).meta["start"], key=lambda token: token.start)
    for index in outermost(tokens, name):
        if word(tokens[index]) == "(" and word(tokens[index - 1]) in ("AS", "MATERIALIZED"):
            return name, index, closing(tokens, index)
        if word(tokens[index]) in (",", "SELECT"):
            break
    return None


def _separators(body: list[Token], start: int) -> Iterator[int]:
    """Yields the index of each comma of the list, and then of its end."""
    open_types = 0
    for index in outermost(body, start):
        token, before = body[index], word(body[index - 1])
        if word(token) == "<" and before in ("STRUCT", "ARRAY"):
            open_types += 1
        elif open_types:
            open_types -= word(token).count(">")
        elif token.token_type is TokenType.COMMA:
            yield index
        elif token.token_type in _ENDS_A_LIST and before not in ("DISTINCT", ".", "AS"):
            yield index
            return
    yield len(body)


class Ctes:
    """The CTEs of an analyzed query, with the spans of each and the nodes that read it."""

    def __init__(self, analysis: Analysis, pinned: frozenset[str]) -> None:
        """`pinned` are the lower-case names of CTEs that something outside the query reads."""
        self.analysis = analysis
        self.all = [
            cte
            for cte in analysis.tree.find_all(exp.CTE, bfs=False)
            if isinstance(cte.this, exp.Query | exp.Values) and "start" in name_of(cte).meta
        ]
        self._tables: dict[int, list[exp.Expr]] = defaultdict(list)
        for relation in analysis.relations.values():
            if relation.cte:
                self._tables[id(relation.cte)].append(relation.node)
        self._tests: dict[int, list[exp.Expr]] = defaultdict(list)
        for test in analysis.tree.find_all(exp.In):
            if cte := cte_tested(analysis, test.args.get("field")):
                self._tests[id(cte)].append(test.args["field"])
        self._obscure = self._unexplained() | pinned

    def _unexplained(self) -> set[str]:
        analysis = self.analysis
        if _READS_BY_TEXT.search(analysis.text.value):
            return {name_of(cte).name.lower() for cte in self.all}
        names = filter(self._is_explained, analysis.tree.find_all(exp.Identifier))
        nodes = [*names, *analysis.tree.find_all(exp.Func, exp.Literal)]
        explained = {node.meta_get("start") for node in nodes}
        return {t.text.lower() for t in analysis.tokens if t.start not in explained}

    def _is_explained(self, name: exp.Expr) -> bool:
        analysis, parent = self.analysis, name.parent
        if isinstance(parent, exp.Table):
            relation = analysis.relations.get(id(parent))
            return bool(relation and (relation.cte or relation.table))
        if isinstance(parent, exp.Column) and name.arg_key == "this" and not parent.table:
            use = analysis.uses.get(id(parent))
            is_column = use is not None and not isinstance(use.target, Variable)
            return bool(cte_tested(analysis, parent)) or is_column
        return True

    def is_obscure(self, cte: exp.CTE) -> bool:
        """Says that a CTE may have readers that are not known."""
        return name_of(cte).name.lower() in self._obscure

    def readers_of(self, cte: exp.CTE) -> list[exp.Expr]:
        return self._tables[id(cte)] + self._tests[id(cte)]

    def is_read_by_position(self, cte: exp.CTE) -> bool:
        aliases = (node.args.get("alias") for node in [cte, *self._tables[id(cte)]])
        return bool(self._tests[id(cte)]) or any(each and each.columns for each in aliases)

    def body_of(self, cte: exp.CTE) -> list[Token]:
        extent = _extent(self.analysis.tokens, cte)
        return self.analysis.tokens[extent[1] + 1 : extent[2]] if extent else []

    def listing_of(self, clause: exp.Expr) -> Listing | None:
        """Gives the spans of a WITH, or None if it holds more than plain CTEs."""
        tokens = self.analysis.tokens
        extents = [extent for cte in clause.expressions if (extent := _extent(tokens, cte))]
        if len(extents) < len(clause.expressions) or clause.args.get("search"):
            return None
        start, *later = (name for name, _, _ in extents)
        first = start - 2 if word(tokens[start - 1]) == "RECURSIVE" else start - 1
        commas = [end + 1 for _, _, end in extents if word(tokens[end + 1]) == ","]
        if word(tokens[first]) != "WITH" or [comma + 1 for comma in commas[: len(later)]] != later:
            return None
        return Listing(
            tuple(_span(tokens, name, end) for name, _, end in extents),
            tuple(_span(tokens, comma) for comma in commas),
            tuple(_span(tokens, index) for index in range(first, start)),
        )

    def columns_of(self, cte: exp.CTE) -> Listing | None:
        """Gives the spans of a CTE's select list, or None unless the tokens agree with the tree."""
        body = self.body_of(cte)
        select = next((i for i in outermost(body) if body[i].token_type is TokenType.SELECT), None)
        if select is None or word(body[select + 1]) == "TOP" or cte.this.args.get("hint"):
            return None
        start = select + 2 if body[select + 1].token_type is TokenType.ALL else select + 1
        *commas, end = _separators(body, start)
        starts, ends = [start, *(comma + 1 for comma in commas)], [*commas, end]
        items = [_span(body, a, b - 1) for a, b in zip(starts, ends, strict=True) if a < b]
        if len(items) != len(cte.this.expressions):
            return None
        for (first, last), node in zip(items, cte.this.expressions, strict=True):
            places = (name.meta_get("start") for name in node.find_all(exp.Identifier))
            if not all(place is None or first <= place < last for place in places):
                return None
        return Listing(tuple(items), tuple(_span(body, comma) for comma in commas))


def cte_tested(analysis: Analysis, node: exp.Expr | None) -> exp.CTE | None:
    """Finds the CTE that is named in SQLite's `x IN name`."""
    if not isinstance(node, exp.Column) or node.arg_key != "field" or node.table:
        return None
    use = analysis.uses.get(id(node))
    if use and not isinstance(use.target, Variable):
        return None
    table = exp.Table(this=node.this.copy())
    table.parent = node.parent
    return defining_cte(table, analysis.dialect)


def is_steady(node: exp.Expr, text: str) -> bool:
    """Says that running an expression once less, or once more, changes nothing."""
    return not _UNSTEADY.search(text) and not node.find(exp.Anonymous, exp.AnonymousAggFunc)
