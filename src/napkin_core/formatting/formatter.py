"""Formats a text, or refuses to."""

import re
from collections import Counter

from napkin_core.formatting.holding import hold
from napkin_core.formatting.lexicons import Lexicon, lexicons_of
from napkin_core.formatting.lexing import Lexer
from napkin_core.formatting.marking import Marker
from napkin_core.formatting.model import FormatStyle, Token, Unformattable
from napkin_core.formatting.statements import lay_out

BOM = "\ufeff"
_MOST_PASSES = 4
_NEWLINE = re.compile(r"\r\n?|\n")


def format_sql(text: str, dialect: str | None, style: FormatStyle) -> str:
    """Raises Unformattable, with an offset that does not count a BOM.

    With no dialect, the result must hold under each way in which the text can be read.
    """
    bom, text = BOM * text.startswith(BOM), text.removeprefix(BOM)
    readings, failures = _readings(text, dialect), []
    for lexicon, tokens in readings.items():
        try:
            result = _settled(text, tokens, lexicon, style)
            for reader in readings if result != text else ():
                _verify(text, result, reader, is_guess=len(readings) > 1)
        except Unformattable as failure:
            failures.append(failure)
        else:
            return bom + result
    raise failures[0]


def _readings(text: str, dialect: str | None) -> dict[Lexicon, list[Token]]:
    readings, failures = {}, []
    for lexicon in lexicons_of(dialect):
        try:
            readings[lexicon] = _read(text, lexicon)
        except Unformattable as failure:
            failures.append(failure)
    if not readings:
        raise max(failures, key=lambda failure: failure.offset)
    return readings


def _read(text: str, lexicon: Lexicon) -> list[Token]:
    tokens = Lexer(text, lexicon).tokens()
    Marker(tokens).mark()
    hold(tokens, text, lexicon)
    return tokens


def _settled(text: str, tokens: list[Token], lexicon: Lexicon, style: FormatStyle) -> str:
    """A line break that is put beside a tag or a comment binds the next pass, so one may not do."""
    [(newline, _)] = Counter(_NEWLINE.findall(text) or ["\n"]).most_common(1)
    for _ in range(_MOST_PASSES):
        result = lay_out(tokens, style, newline)
        if result == text:
            return result
        try:
            text, tokens = result, _read(result, lexicon)
        except Unformattable:
            break
    raise Unformattable(0, "its layout does not settle")


def _verify(text: str, result: str, lexicon: Lexicon, is_guess: bool) -> None:
    from napkin_core.formatting.guard import first_difference

    offset = first_difference(text, result, lexicon.dialect)
    if offset is not None and is_guess:
        raise Unformattable(offset, "dialects read this differently; name one with --dialect")
    if offset is not None:
        raise Unformattable(offset, "napkin cannot show that this would keep its meaning")
