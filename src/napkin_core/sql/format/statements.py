"""Where the lines of statements and clauses start."""

from itertools import pairwise

from napkin_core.sql.format.expressions import Expressions
from napkin_core.sql.format.tokens import FormatStyle, Token, TokenRole, outermost
from napkin_core.sql.format.writer import LineWriter

_STARTS_A_LINE = (TokenRole.CLAUSE, TokenRole.JOIN, TokenRole.SET_OPERATOR)
_CONDITIONS = ("WHERE", "HAVING", "QUALIFY")
_ONE_TO_A_LINE = ("SELECT", "SET", "VALUES", "WINDOW")
_KEPT_WITH_TARGET = ("INSERT", "UPDATE", "DELETE", "MERGE", "ON")
_QUERY_STARTS = ("SELECT", "WITH", "FROM", "VALUES")


def lay_out(tokens: list[Token], style: FormatStyle, newline: str) -> str:
    page = LineWriter(tokens, style, newline, _tall(tokens))
    _Statements(tokens, page).write()
    return page.text()


def _tall(tokens: list[Token]) -> set[int]:
    """What reads badly on one line, however short: a join, a second WHEN, a query in FROM."""
    found = set()
    for index, token in enumerate(tokens):
        if token.role in (TokenRole.JOIN, TokenRole.SET_OPERATOR):
            found.add(index)
        elif token.key == "CASE" and token.partner:
            inside = outermost(tokens, index + 1, token.partner)
            found.update([i for i in inside if tokens[i].key == "WHEN"][1:])
        elif token.role is TokenRole.CLAUSE and token.key in _QUERY_STARTS and index > 1:
            is_table = tokens[index - 2].key in ("FROM", "JOIN", "AS", "MATERIALIZED", "LATERAL")
            if token.key == "WITH" or (tokens[index - 1].key == "(" and is_table):
                found.add(index)
    return found


class _Statements:
    def __init__(self, tokens: list[Token], page: LineWriter) -> None:
        self._tokens = tokens
        self._page = page
        self._parts = Expressions(tokens, page, self._body)

    def write(self) -> None:
        tokens, page, level = self._tokens, self._page, 0
        last = len(tokens) - 1
        for index in outermost(tokens, 0, last):
            token = tokens[index]
            if token.key == ";":
                self._statement(index, level)
                page.write(index + 1, level)
            elif token.role is TokenRole.BLOCK:
                level = self._block_word(index, level)
        self._statement(last, level)
        page.new_line(0)
        page.write(last + 1, 0)

    def _block_word(self, index: int, level: int) -> int:
        """Gives the level of the statements after it."""
        page, token = self._page, self._tokens[index]
        first = self._tokens[page.position].key
        if first in ("END", "ELSE", "ELSEIF", "EXCEPTION"):
            level = max(level - 1, 0)
        self._statement(index, level)
        if token.key not in ("THEN", "DO"):
            page.new_line(level)
        page.write(index + token.phrase, level)
        return level + (token.key != "END")

    def _statement(self, end: int, level: int) -> None:
        page, tokens = self._page, self._tokens
        if page.position >= end:
            return
        page.new_line(level)
        clauses = [i for i in outermost(tokens, page.position, end) if self._starts_query(i)]
        self._head([*clauses, end][0], level)
        if clauses:
            page.new_line(level)
            self._body(end, level)

    def _starts_query(self, index: int) -> bool:
        token = self._tokens[index]
        is_option = token.key in ("PARTITION", "CLUSTER")
        if self._tokens[self._page.position].key in ("GRANT", "REVOKE"):
            return False
        return token.role in _STARTS_A_LINE and not is_option

    def _head(self, end: int, level: int) -> None:
        """What is no query keeps its author's lines, since dialects differ most there."""
        page, tokens = self._page, self._tokens
        first = tokens[page.position]
        inner = level + (first.key != "CREATE" and first.is_keyword)
        indexes = list(outermost(tokens, page.position, end))
        starts = [
            index
            for before, index in pairwise(indexes)
            if "\n" in tokens[index].space and not self._goes_on(before, index)
        ]
        if starts and starts == indexes[-1:] and tokens[starts[0]].key == "AS":
            starts = []
        columns = self._column_list(indexes) if first.key == "CREATE" else None
        for stop in [*starts, end]:
            if page.position in starts:
                page.new_line(inner)
            if columns is not None and page.position <= columns < stop:
                page.write(columns, inner)
                self._parts.bracket(inner)
            self._parts.sequence(stop, inner)

    def _goes_on(self, before: int, index: int) -> bool:
        left, token = self._tokens[before], self._tokens[index]
        if token.notes or left.ends_with_tag:
            return False
        start = self._page.position
        is_named_next = left.key == "BY" or index == start + self._tokens[start].phrase
        return (left.is_keyword and is_named_next) or token.key in ("(", ",", ".")

    def _column_list(self, indexes: list[int]) -> int | None:
        tokens = self._tokens
        words = [tokens[i].key for i in indexes[: tokens[indexes[0]].phrase]]
        bracket = next((i for i in indexes if tokens[i].partner or tokens[i].key == "AS"), None)
        if bracket is None or "TABLE" not in words or "FUNCTION" in words:
            return None
        is_plain = not any(tokens[i].is_keyword for i in indexes[len(words) :] if i <= bracket)
        return bracket if is_plain else None

    def _body(self, end: int, level: int) -> None:
        """Of a statement or a bracket: perhaps a list, then clauses."""
        page, tokens = self._page, self._tokens
        indexes = outermost(tokens, page.position, end)
        starts = [index for index in indexes if tokens[index].role in _STARTS_A_LINE]
        is_apart = False
        if page.position < [*starts, end][0]:
            self._arguments([*starts, end][0], level, is_whole=not starts)
        for start, stop in pairwise([*starts, end]):
            page.new_line(level, is_apart)
            self._clause(stop, level)
            is_apart = tokens[start].key == "WITH"

    def _arguments(self, end: int, level: int, is_whole: bool) -> None:
        if self._parts.commas(end):
            self._parts.items(end, level)
        elif is_whole and self._parts.find(end, TokenRole.AND, TokenRole.OR):
            self._parts.each_condition(end, level)
        else:
            self._parts.expression(end, level)

    def _clause(self, end: int, level: int) -> None:
        page, parts = self._page, self._parts
        token = self._tokens[page.position]
        page.write(page.position + token.phrase, level)
        if token.key == "SELECT" and self._tokens[page.position - 1].key == "ON":
            parts.sequence(min(self._tokens[page.position].partner + 1, end), level)
        if page.position >= end:
            return
        if token.role is TokenRole.SET_OPERATOR:
            page.new_line(level)
            parts.expression(end, level)
        elif token.key == "WITH":
            if page.has_break(page.position):
                page.new_line(level)
            parts.items(end, level, parts.sequence, apart=True)
        elif token.role is TokenRole.JOIN or token.key == "USING":
            self._join(end, level)
        elif token.key in _CONDITIONS and parts.find(end, TokenRole.AND, TokenRole.OR):
            page.new_line(level + 1)
            parts.each_condition(end, level + 1)
        elif token.key in _KEPT_WITH_TARGET:
            parts.sequence(end, level + 1)
        elif token.key == "WHEN":
            self._merge_action(end, level)
        else:
            self._list(token, end, level)

    def _list(self, keyword: Token, end: int, level: int) -> None:
        page, parts = self._page, self._parts
        is_list = bool(parts.commas(end))
        is_flat = page.fits(end) and not page.has_break(page.position)
        if is_flat and not (is_list and keyword.key in _ONE_TO_A_LINE):
            page.write(end, level + 1)
            return
        is_hugged = keyword.key in ("FROM", "WINDOW", *_CONDITIONS) and not is_list
        if not is_hugged or page.has_break(page.position):
            page.new_line(level + 1)
        parts.items(end, level + 1)

    def _join(self, end: int, level: int) -> None:
        page, parts = self._page, self._parts
        condition = next(iter(parts.find(end, TokenRole.CONDITION)), None)
        if page.position < end and page.has_break(page.position):
            page.new_line(level + 1)
        if condition is None:
            parts.items(end, level + 1)
            return
        is_simple = not parts.find(end, TokenRole.AND, TokenRole.OR)
        parts.sequence(condition, level + 1)
        if not (is_simple and page.fits(end)) or page.has_break(condition):
            page.new_line(level + 1)
        parts.each_condition([*parts.commas(end), end][0], level + 1)
        parts.items(end, level + 1)

    def _merge_action(self, end: int, level: int) -> None:
        page, tokens = self._page, self._tokens
        indexes = list(outermost(tokens, page.position, end))
        then = next((i for i in indexes if tokens[i].key == "THEN"), end - 1)
        self._parts.expression(then + 1, level + 1)
        if page.position < end:
            page.new_line(level + 1)
            action = tokens[page.position]
            page.write(page.position + action.phrase, level + 1)
            if action.key == "UPDATE" and page.position < end:
                self._list(tokens[page.position - 1], end, level + 1)
            values = next((i for i in indexes if tokens[i].key == "VALUES"), end)
            self._parts.sequence(values, level + 1)
            if values < end:
                page.new_line(level + 1)
                self._parts.sequence(end, level + 1)
