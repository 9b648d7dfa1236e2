"""Parses and prints the CREATE TABLE statement that DuckDB or SQLite stores for a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from sqlglot.tokenizer_core import Token, TokenType

from napkin_core.common.mapped_text import Text
from napkin_core.diagnostics import COMMAND_LINE, Place
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.parser.tokens import closing, outermost, tokenize, word
from napkin_core.warehouses.model import Attachment, Need

_TABLE_CLAUSES = {
    "PRIMARY": "primary key",
    "UNIQUE": "unique constraint",
    "CHECK": "check constraint",
    "FOREIGN": "foreign key",
}
_COLUMN_CLAUSES = {
    **_TABLE_CLAUSES,
    "REFERENCES": "foreign key",
    "GENERATED": "generated column",
    "AS": "generated column",
    "NOT": "NOT NULL on",
    "DEFAULT": "default of",
    "COLLATE": "collation of",
    "USING": "compression of",
}
_NEEDS = {
    "NOT NULL on": Need.COLUMN,
    "default of": Need.COLUMN,
    "collation of": Need.OPTIONAL,
    "compression of": Need.OPTIONAL,
}


@dataclass(frozen=True)
class TableClause:
    """A constraint, default or option, in the words of the CREATE TABLE."""

    attachment: Attachment
    text: str
    column: str | None = None
    """The column in whose definition it stands."""


@dataclass
class CreateTable:
    """A table's definition: the types of its columns, and its constraints and options."""

    types: dict[str, str] = field(default_factory=dict)
    """The declared type of each column, in order. In SQLite it may be empty."""
    clauses: list[TableClause] = field(default_factory=list)

    def sql(self, table: str, dialect: Dialect) -> str:
        items = []
        for name, declared in self.types.items():
            key = dialect.columns.key(name, True)
            own = [c.text for c in self.clauses if c.column == key]
            items.append(" ".join(filter(None, [dialect.quote(name), declared, *own])))
        rest = [clause for clause in self.clauses if clause.column is None]
        items += [clause.text for clause in rest if clause.attachment.kind != "option"]
        options = [clause.text for clause in rest if clause.attachment.kind == "option"]
        return f"CREATE TABLE {table} ({', '.join(items)}) {', '.join(options)}".strip()


def read_create_table(sql: str, dialect: Dialect) -> CreateTable:
    tokens, found = _tokens(sql, dialect), CreateTable()
    if word(tokens[1]) == "VIRTUAL":
        # No plain table can be given this clause, so a rebuild is refused.
        return CreateTable(clauses=[TableClause(Attachment("option", "VIRTUAL"), "VIRTUAL")])
    start = next(n for n, token in enumerate(tokens) if token.token_type is TokenType.L_PAREN)
    end = closing(tokens, start)
    items = split_at_commas(tokens[start + 1 : end])
    for item in items:
        if _first_word(item[0]) in ("CONSTRAINT", *_TABLE_CLAUSES):
            for piece in _pieces(item, _clause_starts(item, _TABLE_CLAUSES)):
                found.clauses.append(_table_clause(sql, piece, found.types, dialect))
            continue
        name, rest = item[0].text, item[1:]
        starts = _clause_starts(rest, _COLUMN_CLAUSES)
        found.types[name] = _text(sql, rest[: starts[0]] if starts else rest)
        for piece in _pieces(rest, starts):
            found.clauses.append(_column_clause(sql, piece, name, dialect))
    options = [token for token in tokens[end + 1 :] if token.token_type is not TokenType.SEMICOLON]
    for option in split_at_commas(options):
        text = _text(sql, option).upper()
        found.clauses.append(TableClause(Attachment("option", text), text))
    return found


def indexed_columns(sql: str, columns: Iterable[str], dialect: Dialect) -> tuple[str, ...]:
    """The columns that a CREATE INDEX names."""
    return _named_in_brackets(_tokens(sql, dialect), columns)


def _table_clause(
    sql: str, tokens: list[Token], columns: Iterable[str], dialect: Dialect
) -> TableClause:
    kind = _TABLE_CLAUSES[_keyword(tokens)]
    # What follows REFERENCES are the other table's columns.
    end = next((n for n, token in enumerate(tokens) if word(token) == "REFERENCES"), len(tokens))
    used = _named_in_brackets(tokens[:end], columns)
    name = _text(sql, tokens)
    if kind in ("primary key", "unique constraint") and len(used) == 1 and dialect.is_duckdb:
        # ALTER TABLE and CREATE TABLE give one constraint two spellings.
        name = f"on {dialect.columns.key(used[0], True)}"
    return TableClause(Attachment(kind, name, columns=used), _text(sql, tokens))


def _column_clause(sql: str, tokens: list[Token], column: str, dialect: Dialect) -> TableClause:
    kind, key = _COLUMN_CLAUSES[_keyword(tokens)], dialect.columns.key(column, True)
    name = key
    if kind in ("primary key", "unique constraint"):
        name = f"on {key}"
    elif kind in ("check constraint", "foreign key"):
        name = f"{_text(sql, tokens)} on {key}"
    attachment = Attachment(kind, name, need=_NEEDS.get(kind, Need.REQUIRED), columns=(column,))
    return TableClause(attachment, _text(sql, tokens), key)


def _clause_starts(tokens: list[Token], keywords: Iterable[str]) -> list[int]:
    starts: list[int] = []
    for n in outermost(tokens):
        this = _first_word(tokens[n])
        before = word(tokens[n - 1]) if n else ""
        after = word(tokens[n + 1]) if n + 1 < len(tokens) else ""
        is_inside_clause = (
            (this == "NOT" and after != "NULL")
            or (before, this) in (("SET", "DEFAULT"), ("ALWAYS", "AS"))
            or (bool(starts) and word(tokens[starts[-1]]) == "CONSTRAINT" and n <= starts[-1] + 2)
        )
        if this in ("CONSTRAINT", *keywords) and not is_inside_clause:
            starts.append(n)
    return starts


def _keyword(clause: list[Token]) -> str:
    """A clause's first word after any name. SQLite allows a name with no constraint after it."""
    words = [_first_word(token) for token in clause]
    if words[0] != "CONSTRAINT":
        return words[0]
    return next((each for each in words[2:3] if each in _COLUMN_CLAUSES), "CHECK")


def _named_in_brackets(tokens: list[Token], columns: Iterable[str]) -> tuple[str, ...]:
    start = next((n for n, t in enumerate(tokens) if t.token_type is TokenType.L_PAREN), 0)
    named = {
        token.text.lower()
        for token, after in pairwise([*tokens[start:], tokens[-1]])
        if "STRING" not in token.token_type.name and after.token_type is not TokenType.L_PAREN
    }
    return tuple(column for column in columns if column.lower() in named)


def _tokens(sql: str, dialect: Dialect) -> list[Token]:
    return tokenize(Text.made_at(sql, Place(COMMAND_LINE)), dialect)


def _first_word(token: Token) -> str:
    return word(token).partition(" ")[0]


def _text(sql: str, tokens: Sequence[Token]) -> str:
    return sql[tokens[0].start : tokens[-1].end + 1] if tokens else ""


def split_at_commas(tokens: list[Token]) -> list[list[Token]]:
    commas = [n for n in outermost(tokens) if tokens[n].token_type is TokenType.COMMA]
    items = (tokens[start + 1 : end] for start, end in pairwise([-1, *commas, len(tokens)]))
    return [item for item in items if item]


def _pieces(tokens: list[Token], starts: list[int]) -> list[list[Token]]:
    return [tokens[start:end] for start, end in pairwise([*starts, len(tokens)])]
