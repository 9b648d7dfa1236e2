"""Reads tokens once, to pair their brackets and to tell keywords from names."""

from dataclasses import dataclass

from napkin_core.formatting.model import Token, TokenKind, TokenRole, Unformattable
from napkin_core.formatting.phrases import PHRASES, UNIT, Phrase, Where

_MOST_NESTING = 100
_LONGEST_PHRASE = 10
_PARTNERS = {"(": ")", "[": "]", "{": "}", "<": ">", "CASE": "END"}
_SIGNS = {
    **dict.fromkeys(["=", "==", "<>", "!=", "<", ">", "<=", ">=", "<=>"], TokenRole.COMPARISON),
    **dict.fromkeys(["+", "-", "||"], TokenRole.SUM),
    **dict.fromkeys(["*", "/", "%", "//"], TokenRole.PRODUCT),
}
_MAY_FOLLOW_AS = frozenset("SELECT WITH VALUES FROM CASE NOT MATERIALIZED CAST BEGIN".split())
_ONLY_AS_WRITTEN = (".", ":", ":=", "=>")
_BEFORE_A_PATH = frozenset("FROM JOIN TABLE VIEW INTO UPDATE EXISTS MERGE USING LIKE".split())
_DEFINITIONS = ("CREATE", "ALTER")


@dataclass
class _Level:
    """A statement, a bracket or a CASE."""

    opener: int
    clause: str = "$START"
    has_query: bool = False
    in_between: bool = False
    in_interval: bool = False


class Marker:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens
        self._keys = [token.key or "$END" for token in tokens]
        self._levels = [_Level(-1)]
        self._after_operand = False

    def mark(self) -> None:
        index = 0
        while index < len(self._tokens):
            token = self._tokens[index]
            index += self._word(index) if token.kind is TokenKind.WORD else self._other(index)

    def _word(self, index: int) -> int:
        """Gives the number of tokens that it took."""
        token, level = self._tokens[index], self._levels[-1]
        is_free = (token.key in PHRASES or level.in_interval) and not self._is_name(index)
        if token.key == "END" and self._in_case() and self._after_operand:
            token.is_keyword = True
            return self._close(index)
        if is_free and level.in_interval and self._after_operand and UNIT.match(f"{token.key} "):
            token.is_keyword, level.in_interval = True, False
            return 1
        if is_free and (found := self._phrase(index)):
            return self._keywords(index, *found)
        if level.clause == "$START" and token.starts_with_tag and len(self._levels) == 1:
            return 1
        self._operand()
        return self._path(index)

    def _operand(self) -> None:
        level = self._levels[-1]
        level.clause = "" if level.clause == "$START" else level.clause
        self._after_operand = True

    def _path(self, index: int) -> int:
        """A table's name may hold dashes, slashes and stars."""
        tokens, end = self._tokens, index + 1
        if tokens[index - 1].is_keyword and tokens[index - 1].key in _BEFORE_A_PATH:
            while not tokens[end].space and not tokens[end].notes and _is_in_path(tokens[end]):
                tokens[end].kept_gap = ""
                end += 1
        return end - index if self._keys[end - 1] != "." else max(end - index - 1, 1)

    def _in_case(self) -> bool:
        return len(self._levels) > 1 and self._keys[self._levels[-1].opener] == "CASE"

    def _is_name(self, index: int) -> bool:
        before, after = self._keys[index - 1], self._tokens[index + 1]
        is_touched = after.key in _ONLY_AS_WRITTEN and (not after.space or after.key == ":=")
        if before == "." or is_touched or (before == ":" and not self._tokens[index].space):
            return True
        if before != "AS" or not self._tokens[index - 1].is_keyword:
            return False
        is_body = self._levels[-1].clause in ("CREATE", "WITH", "PARTITION", "CLUSTER")
        return not is_body or self._keys[index] not in _MAY_FOLLOW_AS

    def _phrase(self, index: int) -> tuple[Phrase, int] | None:
        level = self._levels[-1]
        is_start = level.clause == "$START" and len(self._levels) == 1
        side = Where.AFTER_OPERAND if self._after_operand else Where.BEFORE_OPERAND
        ahead = " ".join(self._keys[index : index + _LONGEST_PHRASE]) + " "
        for phrase in PHRASES.get(self._keys[index], ()):
            if phrase.where is Where.STATEMENT_START:
                is_placed = is_start
            else:
                is_placed = phrase.where is side or phrase.where is Where.ANYWHERE
            if is_placed and (not phrase.within or level.clause in phrase.within):
                match = phrase.pattern.match(ahead)
                count = match[0].count(" ") if match else 0
                if count and (count == 1 or not self._is_qualifier(index + count - 1)):
                    return phrase, count
        return None

    def _is_qualifier(self, index: int) -> bool:
        return self._keys[index + 1] == "." and not self._tokens[index + 1].space

    def _keywords(self, index: int, phrase: Phrase, count: int) -> int:
        token, level = self._tokens[index], self._levels[-1]
        for each in self._tokens[index : index + count]:
            each.is_keyword = True
        token.role, token.phrase = self._role(token, phrase.role), count
        is_start = phrase.where is Where.STATEMENT_START
        if token.role is TokenRole.BLOCK:
            level.clause, level.has_query = "$START", False
        elif token.role is TokenRole.SET_OPERATOR:
            level.clause = "UNION"
        elif token.role is TokenRole.JOIN:
            level.clause = "FROM"
        elif token.role is TokenRole.CLAUSE or is_start:
            level.clause = token.key
            level.has_query |= token.key in ("SELECT", "UPDATE", "WITH")
        elif level.clause == "$START":
            level.clause = ""
        level.in_between |= self._keys[index + count - 1] == "BETWEEN"
        level.in_interval = token.key == "INTERVAL"
        self._after_operand = phrase.is_operand
        if token.key == "CASE":
            self._open(index, "CASE")
        return count

    def _role(self, token: Token, role: TokenRole | None) -> TokenRole | None:
        level = self._levels[-1]
        if role is TokenRole.AND and level.in_between:
            level.in_between = False
            return None
        if token.key == "FROM" and not level.has_query and level.clause != "$START":
            return None
        return role

    def _other(self, index: int) -> int:
        token = self._tokens[index]
        if token.kind is TokenKind.CLOSE:
            return self._close(index)
        if token.kind is TokenKind.OPEN:
            self._open(index, self._clause_inside(index))
        elif token.kind is TokenKind.END or (token.key == ";" and len(self._levels) == 1):
            self._end_statement()
        elif token.kind is TokenKind.SIGN:
            self._sign(index)
        elif token.kind is TokenKind.MARK:
            self._after_operand = False
            self._levels[-1].in_interval = False
        else:
            self._operand()
            return self._path(index)
        return 1

    def _clause_inside(self, index: int) -> str:
        before, clause = self._tokens[index - 1], self._levels[-1].clause
        if before.key == "OVER" or clause == "WINDOW":
            return "OVER"
        if before.kind is TokenKind.WORD and not before.is_keyword and clause not in _DEFINITIONS:
            return "$START" if self._keys[index + 1] == "FROM" and before.space else ""
        return clause if clause in _DEFINITIONS and before.key != "AS" else "$START"

    def _sign(self, index: int) -> None:
        token = self._tokens[index]
        if self._after_operand:
            token.role = _SIGNS.get(token.key)
        elif token.key in ("-", "+", "~"):
            token.role = TokenRole.PREFIX
        self._after_operand = token.key == "?" or (token.key == "*" and not self._after_operand)

    def _open(self, index: int, clause: str) -> None:
        if len(self._levels) > _MOST_NESTING:
            reason = f"brackets are nested over {_MOST_NESTING} deep"
            raise Unformattable(self._tokens[index].start, reason)
        self._operand()
        self._levels.append(_Level(index, clause))
        self._after_operand = False

    def _close(self, index: int) -> int:
        token = self._tokens[index]
        if len(self._levels) == 1:
            raise self._unbalanced(token, "closes nothing")
        opener = self._tokens[self._levels.pop().opener]
        if _PARTNERS[opener.key] != token.key:
            raise self._unbalanced(opener, "is never closed")
        opener.partner = index
        self._after_operand = True
        return 1

    def _end_statement(self) -> None:
        if len(self._levels) > 1:
            raise self._unbalanced(self._tokens[self._levels[-1].opener], "is never closed")
        self._levels, self._after_operand = [_Level(-1)], False

    def _unbalanced(self, token: Token, fault: str) -> Unformattable:
        has_tags = any(
            "{{" in t.text or t.starts_with_tag or any(note.is_tag for note in t.notes)
            for t in self._tokens
        )
        is_bracket = token.key in "()[]{}"
        reason = f'this "{token.text}" {fault}' + " outside the template's tags" * has_tags
        return Unformattable(token.start, reason, is_bracket and not has_tags)


def _is_in_path(token: Token) -> bool:
    is_plain = (
        token.kind in (TokenKind.WORD, TokenKind.NUMBER, TokenKind.QUOTED)
        and token.key not in PHRASES
    )
    return is_plain or token.key in (".", "-", "*", "/", ":", "//")
