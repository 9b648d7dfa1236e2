"""What goes between two tokens: nothing, a blank, or a line break that must stay."""

from napkin_core.formatting.model import Token, TokenKind, TokenRole

_SPACED = (TokenRole.COMPARISON, TokenRole.SUM, TokenRole.PRODUCT)
_VALUES = (TokenKind.WORD, TokenKind.QUOTED, TokenKind.TEXT, TokenKind.NUMBER, TokenKind.CLOSE)


def space_between(before: Token, token: Token, after: Token) -> str:
    """Where no rule is sure, tokens touch if they did."""
    as_written = token.space and " "
    if "\n" in token.space and _keeps_line_break(before, token, after):
        return "\n"
    if before.ends_with_tag or token.starts_with_tag:
        if token.key not in (",", ")", ";") and before.key not in ("(", ","):
            return as_written
    if token.key in (",", ";") or token.kind is TokenKind.CLOSE or before.kind is TokenKind.OPEN:
        # Braces that came to touch would make a tag.
        return as_written if before.key == "{" or token.key == "}" else ""
    if before.key == ",":
        return " "
    if token.key == "." or before.key == ".":
        is_path = TokenKind.NUMBER not in (before.kind, token.kind) and not before.is_keyword
        return "" if is_path else as_written
    if before.kind is TokenKind.SIGN or token.kind is TokenKind.SIGN:
        return _at_sign(before, token, after, as_written)
    if token.kind is TokenKind.OPEN:
        if token.key == "<" or before.role is TokenRole.CALL:
            return ""
        return " " if before.is_keyword else as_written
    if TokenKind.MARK in (before.kind, token.kind):
        return as_written
    is_parted = before.is_keyword or token.is_keyword or before.key == ")"
    return " " if is_parted else as_written


def _keeps_line_break(before: Token, token: Token, after: Token) -> bool:
    """A tag's text may end in a comment, and PostgreSQL joins two strings only across lines."""
    is_alone = token.starts_with_tag and token.ends_with_tag and "\n" in after.space
    is_alone &= before.kind is not TokenKind.SIGN and not before.is_keyword
    return is_alone or before.ends_with_tag or before.kind is token.kind is TokenKind.TEXT


def _at_sign(before: Token, token: Token, after: Token, as_written: str) -> str:
    if "::" in (before.key, token.key):
        return ""
    if before.role is TokenRole.PREFIX:
        return "" if token.kind is not TokenKind.SIGN else as_written
    if token.role in _SPACED and token.kind is TokenKind.SIGN:
        is_stuck = after.starts_with_tag and not after.space
        return as_written if is_stuck or _may_be_no_operator(token, after) else " "
    if before.role in _SPACED and before.kind is TokenKind.SIGN:
        return as_written if _may_be_no_operator(before, token) else " "
    return " " if before.is_keyword or token.is_keyword else as_written


def _may_be_no_operator(sign: Token, after: Token) -> bool:
    """As in the table `visits_*` and the parameter `%s`."""
    if sign.key == "*":
        return not sign.space and bool(after.space or after.kind not in (*_VALUES, TokenKind.OPEN))
    return sign.key == "%" and after.text == "s"
