"""The tokenizer, and helpers that read words, brackets and names from a list of tokens."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import sqlglot
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name, Part
from napkin_core.common.redaction import hide_own_log_records
from napkin_core.diagnostics import InputError
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.parser.hive_ddl import with_standard_quotes

hide_own_log_records("sqlglot")

OPENING = frozenset({TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE})
CLOSING = frozenset({TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE})
MOST_NESTING = 200

_QUOTED = frozenset({TokenType.IDENTIFIER, *(t for t in TokenType if "STRING" in t.name)})
_JOINS_NAME_PARTS = frozenset({TokenType.DASH, TokenType.NUMBER})
_BLANK = re.compile(r"(?:\s+|--[^\n]*|/\*.*?\*/)*", re.S)
_WORD = re.compile(r"#{0,2}[\w$]+( \w+)*")
_GO = re.compile(
    r"'[^']*'|\"[^\"]*\"|\[[^\]]*\]|--[^\n]*|/\*.*?\*/"
    r"|(?P<go>^[ \t]*GO([ \t]+\d+)?(?=[ \t;]*(--[^\n]*)?\r?$))",
    re.I | re.M | re.S,
)
_DELIMITER = re.compile(
    r"(?P<command>^[ \t]*DELIMITER[ \t]+(?P<mark>[^\s\w]+)(?=[ \t]*\r?$))"
    r"(?P<rest>.*?)(?=^[ \t]*DELIMITER[ \t]+[^\s\w]|\Z)",
    re.I | re.M | re.S,
)


def tokenize(
    text: Text, dialect: Dialect, keeps_commands: bool = True, part: tuple[int, int] | None = None
) -> list[Token]:
    """Splits SQL into tokens without comments. A `@parameter` becomes one identifier.

    With `keeps_commands`, all that follows a word such as CALL is one token, as the parser wants.
    With `part`, only that span is read, and the offsets are still those of the whole text.
    """
    if part:
        tokens = tokenize(text.slice(*part), dialect, keeps_commands)
        for token in tokens:
            token.start, token.end = token.start + part[0], token.end + part[0]
        return tokens
    tokenizer, sql = dialect.sqlglot.tokenizer(), text.value
    if not keeps_commands:
        tokenizer = _without_commands(dialect.sqlglot_name)(dialect.sqlglot)
    if dialect.hive_ddl:
        # sqlglot's own tokenizer for Athena reads a whole script as its first statement is read.
        tokenizer, sql = (
            sqlglot.Dialect.get_or_raise("trino").tokenizer(),
            with_standard_quotes(sql),
        )
    if dialect.has_delimiter_command:
        sql = _without_delimiters(sql)
    try:
        tokens = tokenizer.tokenize(_without_go(sql) if dialect.has_batches else sql)
        if "@" in text.value and any(map(_is_false_stage, tokens, tokens[1:])):
            tokens = _without_false_stages(tokens, text.value, dialect)
    except TokenError:
        raise _token_error(tokenizer.tokens, text) from None
    if "--" in text.value or "/*" in text.value or "#" in text.value:
        # sqlglot obeys directives in comments, and would copy comments into transpiled SQL.
        for token in tokens:
            token.comments = []
    if dialect.hash_temporaries and "#" in text.value:
        tokens = _with_temporary_names(tokens)
    if dialect.omitted_schema and ".." in text.value:
        tokens = _with_omitted_schemas(tokens, dialect.omitted_schema)
    return _with_parameters(tokens) if "@" in text.value else tokens


@cache
def _without_commands(name: str) -> type[sqlglot.Tokenizer]:
    kind = sqlglot.Dialect.get_or_raise(name).tokenizer_class
    return type(kind.__name__, (kind,), {"COMMANDS": set()})


def _with_omitted_schemas(tokens: list[Token], schema: str) -> list[Token]:
    """Puts the schema between the dots of `database..table`."""
    kept = tokens[:2]
    for name, before, token in zip(tokens, tokens[1:], tokens[2:], strict=False):
        is_name = is_word(name) or name.token_type is TokenType.IDENTIFIER
        if is_name and before.token_type is token.token_type is TokenType.DOT:
            kept.append(Token(TokenType.VAR, schema, token.line, token.col, token.start, token.end))
        kept.append(token)
    return kept


def _without_go(sql: str) -> str:
    """Puts a semicolon in the place of each GO, and keeps every offset."""
    return _GO.sub(lambda found: ";".ljust(len(found[0])) if found["go"] else found[0], sql)


def _without_delimiters(sql: str) -> str:
    """Puts a semicolon in the place of each mark that a DELIMITER sets, and keeps every offset."""

    def plain(found: re.Match[str]) -> str:
        mark = re.compile(rf"{re.escape(found['mark'])}(?=[ \t]*(--.*)?\r?$)", re.M)
        rest = mark.sub(";".ljust(len(found["mark"])), found["rest"])
        return " " * len(found["command"]) + rest

    return _DELIMITER.sub(plain, sql)


def _with_temporary_names(tokens: list[Token]) -> list[Token]:
    """Makes each `#name` one token. Some tokenizers take the sign for an operator."""
    kept: list[Token] = []
    for token in tokens:
        sign = kept[-1] if kept else None
        is_glued = sign and word(sign) in ("#", "##") and sign.end + 1 == token.start
        if sign and is_glued and (is_word(token) or word(token) == "#"):
            position = (token.line, token.col, sign.start, token.end)
            kept[-1] = Token(TokenType.VAR, sign.text + token.text, *position)
        else:
            kept.append(token)
    return kept


def _is_false_stage(before: Token, token: Token) -> bool:
    """Snowflake's `@x` names a stage of files, but where a value stands it is a parameter."""
    is_named = token.token_type is TokenType.STAGE_PATH and re.match(r"@\w", token.text)
    return bool(is_named) and word(before) not in ("FROM", "JOIN", "INTO")


def _without_false_stages(tokens: list[Token], sql: str, dialect: Dialect) -> list[Token]:
    """A stage's path runs on over signs, so the text is read again with a letter for each @."""
    starts: set[int] = set()
    while found := {t.start for before, t in pairwise(tokens) if _is_false_stage(before, t)}:
        starts |= found
        sql = "".join("_" if at in found else letter for at, letter in enumerate(sql))
        tokens = dialect.sqlglot.tokenizer().tokenize(sql)
    for token in tokens:
        if token.start in starts:
            token.token_type, token.text = TokenType.IDENTIFIER, f"@{token.text[1:]}"
    return tokens


def _token_error(tokens: list[Token], text: Text) -> InputError:
    blank = _BLANK.match(text.value, tokens[-1].end + 1 if tokens else 0)
    offset = min(blank.end() if blank else 0, len(text.value) - 1)
    opening = re.compile(r"\w{0,2}(['\"`]+)|(/\*|\$\w*\$)").match(text.value, offset)
    message = f"this {opening[1] or opening[2]} is never closed" if opening else "this is not SQL"
    return InputError.at(text.locate(offset), "syntax-error", message)


def _with_parameters(tokens: list[Token]) -> list[Token]:
    """Makes each `@name` one identifier, which every dialect parses and gives a position."""
    kept: list[Token] = []
    for token in tokens:
        sign = kept[-1] if kept else None
        if sign and word(sign) == "@" and sign.end + 1 == token.start and is_word(token):
            before = word(kept[-2]) if len(kept) > 1 else ""
            if before != "@":
                name, position = f"@{token.text}", (token.line, token.col, sign.start, token.end)
                kept[-1] = Token(TokenType.IDENTIFIER, name, *position)
                continue
        kept.append(token)
    return kept


def parameters(tokens: list[Token], text: Text) -> list[Token]:
    """The tokens that are `@parameters`."""
    if "@" not in text.value:
        return []
    identifiers = (token for token in tokens if token.token_type is TokenType.IDENTIFIER)
    return [token for token in identifiers if text.value[token.start] == "@"]


def word(token: Token) -> str:
    """The keyword, name or operator in upper case, or "" for quoted text."""
    return "" if token.token_type in _QUOTED else token.text.upper()


def called_words(tokens: list[Token]) -> list[str]:
    """The last part of each name that a bracket follows, in lower case."""
    names = {name.text for name, after in pairwise(tokens) if after.token_type is TokenType.L_PAREN}
    return sorted({name.rpartition(".")[2].lower() for name in names})


def is_word(token: Token) -> bool:
    return bool(_WORD.fullmatch(word(token)))


def split_statements(tokens: list[Token]) -> Iterator[list[Token]]:
    start, semicolon = 0, TokenType.SEMICOLON
    for index, token in enumerate(tokens):
        if token.token_type is semicolon:
            if start < index:
                yield tokens[start:index]
            start = index + 1
    if start < len(tokens):
        yield tokens[start:]


def outermost(tokens: list[Token], start: int = 0) -> Iterator[int]:
    """The index of each token that no bracket encloses, the outer brackets included."""
    depth = 0
    for index in range(start, len(tokens)):
        kind = tokens[index].token_type
        depth -= kind in CLOSING
        if depth <= 0:
            yield index
        depth += kind in OPENING


def closing(tokens: list[Token], opening: int) -> int:
    """The index of a bracket's partner, or the end where it has none."""
    return next((index for index in outermost(tokens, opening) if index > opening), len(tokens))


def opening(tokens: list[Token], closing: int) -> int:
    """The index of a closing bracket's partner, or 0 where it has none."""
    depth = 0
    for index in range(closing, 0, -1):
        depth += (tokens[index].token_type in CLOSING) - (tokens[index].token_type in OPENING)
        if depth == 0:
            return index
    return 0


def name_extent(tokens: list[Token], index: int, dialect: Dialect) -> tuple[int, int]:
    """The first and last token of the dotted name that holds a token."""
    first = last = index
    while first > 0 and _continues(tokens[first - 1], tokens[first], dialect):
        first -= 1
    while last + 1 < len(tokens) and _continues(tokens[last], tokens[last + 1], dialect):
        last += 1
    return first, last


def _continues(left: Token, right: Token, dialect: Dialect) -> bool:
    kinds = {left.token_type, right.token_type}
    if TokenType.DOT in kinds:
        return True
    if not dialect.value_tables or left.end + 1 != right.start:
        return False
    # BigQuery allows my-project-1.shop.visits_* with no quotes.
    is_glued = bool(kinds & _JOINS_NAME_PARTS) or right.token_type is TokenType.STAR
    return is_glued and not kinds & (OPENING | CLOSING | {TokenType.COMMA})


def read_name(tokens: list[Token], index: int, dialect: Dialect) -> tuple[Name, int] | None:
    """The name that starts at a token, and the index after it."""
    if index >= len(tokens):
        return None
    if not is_word(tokens[index]) and tokens[index].token_type is not TokenType.IDENTIFIER:
        return None
    _, last = name_extent(tokens, index, dialect)
    pieces = tokens[index : last + 1]
    if dialect.value_tables:
        parts = [Part.of(text) for text in "".join(token.text for token in pieces).split(".")]
    else:
        parts = [Part(t.text, not word(t)) for t in pieces if t.token_type is not TokenType.DOT]
    return Name(tuple(parts), dialect.tables), last + 1
