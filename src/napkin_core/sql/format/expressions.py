"""Lays out lists and expressions. What fits on a line stays on one."""

from collections.abc import Callable
from itertools import pairwise

from napkin_core.sql.format.tokens import Token, TokenKind, TokenRole, outermost
from napkin_core.sql.format.writer import LineWriter

_ARITHMETIC = (TokenRole.SUM, TokenRole.PRODUCT)
_CASE_PARTS = ("WHEN", "ELSE")
_CASTS = ("CAST", "TRY_CAST", "SAFE_CAST")
_FEWEST_PACKED = 6

Write = Callable[[int, int], None]
"""A function that writes takes the index to stop before, and the level of indentation."""


class Expressions:
    """This class lays out the lists, operators, brackets and CASEs inside a clause."""

    def __init__(self, tokens: list[Token], writer: LineWriter, write_body: Write) -> None:
        """`write_body` lays out what a bracket holds, which may be a query."""
        self._tokens = tokens
        self._writer = writer
        self._write_body = write_body
        self._leading_commas = _has_leading_commas(tokens)

    def find(self, end: int, *roles: TokenRole) -> list[int]:
        """Finds the coming tokens with these roles, outside brackets and after the first."""
        tokens, start = self._tokens, self._writer.position
        return [i for i in outermost(tokens, start, end) if tokens[i].role in roles and i > start]

    def commas(self, end: int) -> list[int]:
        tokens = self._tokens
        return [i for i in outermost(tokens, self._writer.position, end) if tokens[i].key == ","]

    def items(self, end: int, level: int, write: Write | None = None, apart: bool = False) -> None:
        """Writes the items of a list, one to a line."""
        writer, commas = self._writer, self.commas(end)
        is_packed = write is None and len(commas) >= _FEWEST_PACKED - 1
        is_packed = is_packed and all(map(_is_packable, self._tokens[writer.position : end]))
        for stop, following in pairwise([*commas, end]):
            (write or self.expression)(stop, level)
            is_joinable = is_packed and not (writer.has_break(stop) or writer.has_break(stop + 1))
            if is_joinable and writer.fits(following):
                writer.write(stop + 1, level)
            else:
                self._comma(stop, end, level, apart)
        (write or self.expression)(end, level)

    def _comma(self, index: int, end: int, level: int, is_apart: bool) -> None:
        """Writes a comma. It cannot pass a comment or a tag, so one beside it decides its line."""
        writer, comma, after = self._writer, self._tokens[index], self._tokens[index + 1]
        is_last = index + 1 == end
        is_free = not (comma.notes or after.notes or writer.has_break(index + 1) or is_last)
        if writer.has_break(index) or (self._leading_commas and is_free):
            writer.new_line(level, is_apart)
            writer.write(index + 1, level)
            if writer.has_break(index + 1):
                writer.new_line(level)
            elif not is_apart:
                writer.level += 1
        else:
            writer.write(index + 1, level)
            writer.new_line(level, is_apart)

    def expression(self, end: int, level: int) -> None:
        if self._writer.position >= end or self._writer.fits(end):
            self._writer.write(end, level)
        elif self.find(end, TokenRole.OR, TokenRole.AND):
            self.each_condition(end, level)
        else:
            self._operations(end, level)

    def each_condition(self, end: int, level: int) -> None:
        """Writes conditions with each outermost AND or OR at the start of a line."""
        if stops := self.find(end, TokenRole.OR):
            self._one_to_a_line(stops, end, level, self._alternative)
        else:
            self._one_to_a_line(self.find(end, TokenRole.AND), end, level, self._operations)

    def _alternative(self, end: int, level: int) -> None:
        """Writes one operand of an OR, with each AND indented on its own line unless all fit."""
        if self._writer.fits(end):
            self._writer.write(end, level)
        else:
            self._one_to_a_line(self.find(end, TokenRole.AND), end, level + 1, self._operations)

    def _one_to_a_line(self, stops: list[int], end: int, level: int, write: Write) -> None:
        for stop in stops:
            write(stop, level)
            self._writer.new_line(level)
        write(end, level)

    def _operations(self, end: int, level: int, roles: int = 0) -> None:
        """Breaks before the loosest operators if that helps, and else inside brackets."""
        writer, order = self._writer, (TokenRole.COMPARISON, *_ARITHMETIC)
        if writer.fits(end):
            writer.write(end, level)
            return
        if roles == len(order):
            self.sequence(end, level)
            return
        stops = self.find(end, order[roles])
        all_fit = bool(stops) and writer.fits(stops[0])
        all_fit &= all(writer.fits_at(level + 1, *pair) for pair in pairwise([*stops, end]))
        if roles == 0 and not all_fit and (bound := self._upper_bound(end)):
            level = max(level, writer.level + 1)
            self._operations(bound, level)
            writer.new_line(level)
            self._operations(end, level, 1)
            return
        has_case = any(self._tokens[stop + 1].key == "CASE" for stop in stops)
        is_long = roles > 0 and (len(stops) > 1 or has_case)
        is_parted = all_fit or is_long or any(map(writer.has_break, stops))
        is_enclosed = self._tokens[writer.position - 1].kind is TokenKind.OPEN
        is_enclosed &= self._tokens[end].key != ","
        for stop in stops:
            self._operations(stop, level, roles + 1)
            if is_parted:
                if stop == stops[0] and (roles == 0 or not is_enclosed):
                    level = max(level, writer.level + 1)
                writer.new_line(level)
        self._operations(end, level, roles + 1)

    def _upper_bound(self, end: int) -> int | None:
        """Finds the AND of a BETWEEN, which is the only one that has no role."""
        tokens, start = self._tokens, self._writer.position
        words = [i for i in outermost(tokens, start, end) if tokens[i].is_keyword and i > start]
        return next((i for i in words if tokens[i].key == "AND" and not tokens[i].role), None)

    def sequence(self, end: int, level: int) -> None:
        """Writes tokens in a row, and spreads a bracket over lines where there is no room."""
        writer, tokens = self._writer, self._tokens
        openers = [i for i in outermost(tokens, writer.position, end) if tokens[i].partner]
        for opener, following in zip(openers, [*openers[1:], end - 1], strict=False):
            writer.write(opener, level)
            closer = tokens[opener].partner
            stop = next((i for i in range(closer + 1, following + 1) if writer.has_break(i)), None)
            is_small = closer - opener <= 2 and not any(map(writer.has_break, (opener + 1, closer)))
            is_small &= len(tokens[closer - 1].text) < 20
            if is_small or writer.fits(stop or max(following, closer) + 1):
                writer.write(closer + 1, level)
            elif tokens[opener].key == "CASE":
                self._case(closer, level)
            else:
                self.bracket(level)
        writer.write(end, level)

    def bracket(self, level: int) -> None:
        """Writes the next bracket with its contents on lines of their own."""
        writer = self._writer
        closer = self._tokens[writer.position].partner
        writer.write(writer.position + 1, level)
        level = writer.level
        if writer.position < closer or writer.has_break(closer):
            writer.new_line(level + 1)
            if target := self._cast_target(closer):
                self.expression(target, level + 1)
                writer.new_line(level + 1)
            self._write_body(closer, level + 1)
            writer.new_line(level, notes_level=level + 1)
        writer.write(closer + 1, level)

    def _cast_target(self, closer: int) -> int | None:
        """Finds the AS of a long cast of a sum, which would seem to go with only its last term."""
        writer, tokens = self._writer, self._tokens
        if tokens[writer.position - 2].key not in _CASTS or writer.fits(closer):
            return None
        inside = outermost(tokens, writer.position, closer)
        target = next((i for i in inside if tokens[i].key == "AS"), None)
        return target if target and self.find(target, *_ARITHMETIC) else None

    def _case(self, closer: int, level: int) -> None:
        writer, tokens = self._writer, self._tokens
        writer.write(writer.position + 1, level)
        level = writer.level
        inside = [i for i in outermost(tokens, writer.position, closer) if tokens[i].is_keyword]
        starts = [i for i in inside if tokens[i].key in _CASE_PARTS]
        self.expression([*starts, closer][0], level + 1)
        thens = [i for i in inside if tokens[i].key == "THEN"]
        for start, end in pairwise([*starts, closer]):
            writer.new_line(level + 1)
            self._branch(next((i for i in thens if start < i < end), None), end, level + 1)
        writer.new_line(level, notes_level=level + 1)
        writer.write(closer + 1, level)

    def _branch(self, then: int | None, end: int, level: int) -> None:
        writer = self._writer
        if then is not None and not writer.fits(end):
            writer.write(writer.position + 1, level)
            self.expression(then, level + 1)
            writer.new_line(level + 1)
            level += 1
        self.expression(end, level + 1)


def _is_packable(token: Token) -> bool:
    is_short = token.key in (",", "0", "-") or (token.key in "'\"" and len(token.text) < 13)
    return is_short and not token.notes


def _has_leading_commas(tokens: list[Token]) -> bool:
    """Says whether most of the commas that could stand at either end of a line start one."""
    leading = trailing = 0
    for before, comma, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if comma.key != "," or comma.notes or after.notes or before.ends_with_tag:
            continue
        if after.kind is not TokenKind.CLOSE and after.role is not TokenRole.CLAUSE:
            leading += 1 if "\n" in comma.space else 0
            trailing += 1 if "\n" in after.space else 0
    return leading > trailing
