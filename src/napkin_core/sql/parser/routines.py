"""Reads CREATE FUNCTION, MACRO and PROCEDURE by token, since each engine has its own clauses."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.diagnostics import InputError, Place
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.parser.parsing import parse
from napkin_core.sql.parser.references import Reference
from napkin_core.sql.parser.statements import Statement, StatementKind
from napkin_core.sql.parser.tokens import (
    closing,
    name_extent,
    outermost,
    read_name,
    split_statements,
    tokenize,
    word,
)
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.sql_type import NULL, UNKNOWN, SqlType, declared_type, parse_type

_AFTER_THE_TYPE = frozenset(
    "AS LANGUAGE OPTIONS DETERMINISTIC NOT IMMUTABLE STABLE VOLATILE STRICT RETURN RETURNS BEGIN "
    "REMOTE CALLED PARALLEL SECURITY COST ROWS SET COMMENT LEAKPROOF MEMOIZABLE".split()
)
_ANY_TYPE = re.compile(r"(?i)any\s+type|any\w*|record|void|trigger")
_MODES = ("IN", "OUT", "INOUT", "VARIADIC")


class RoutineParameter(NamedTuple):
    """A parameter as its routine declares it."""

    name: str
    type: SqlType = NULL
    """NULL stands for any type."""
    is_optional: bool = False
    default: list[Token] | None = None


@dataclass(eq=False)
class Routine:
    """A user-defined function, macro or procedure."""

    name: Name
    place: Place
    parameters: list[RoutineParameter] = field(default_factory=list)
    returns: SqlType | None = None
    columns: Shape | None = None
    """The columns of a table function. The shape is open where only the body tells them."""
    statement: Statement | None = None
    body: Statement | None = None
    """The body, unless it is in another language than SQL."""
    native: str | None = None
    """DuckDB's own SQL, for a routine that napkin brings."""
    traits: frozenset[str] = frozenset()
    """AGGREGATE, PROCEDURE, STRICT and VARIADIC."""
    helpers: dict[str, "Routine"] = field(default_factory=dict)
    """The temporary functions of its file."""
    follow_ups: list[Statement] = field(default_factory=list)
    """The COMMENT, GRANT, REVOKE and ALTER statements after it."""
    is_external: bool = False

    def query(self) -> exp.Expr:
        """Parses the body into a new tree, as a query."""
        assert self.body is not None
        tree = parse(self.body.tokens, self.body.text, self.body.dialect)
        clauses = {key for key, value in tree.args.items() if value}
        if self.columns is not None or (type(tree) is exp.Select and clauses == {"expressions"}):
            return tree
        is_query = isinstance(tree, exp.Select | exp.SetOperation)
        return exp.Select(expressions=[exp.Subquery(this=tree) if is_query else tree])

    def takes(self, count: int) -> bool:
        least = sum(not parameter.is_optional for parameter in self.parameters)
        return least <= count and (count <= len(self.parameters) or "VARIADIC" in self.traits)

    def bound_to(self, arguments: tuple[SqlType, ...]) -> dict[str, SqlType]:
        given = [*arguments, *[NULL] * len(self.parameters)]
        pairs = zip(self.parameters, given, strict=False)
        return {p.name: argument if p.type == NULL else p.type for p, argument in pairs}

    def signature(self, dialect: Dialect) -> str:
        listed = (
            p.name if p.type == NULL else f"{p.name} {p.type.sql(dialect)}" for p in self.parameters
        )
        return f"{self.name}({', '.join(listed)})"


class RoutineCall(NamedTuple):
    """The name of a called function, with its offsets in the statement's text."""

    name: Name
    start: int
    end: int


def calls_in(statement: Statement, wanted: Container[str] | None = None) -> Iterator[RoutineCall]:
    """Every name that a bracket follows. `wanted` holds last parts, in lower case."""
    tokens, dialect, subject = statement.tokens, statement.dialect, statement.subject
    for index, token in enumerate(tokens[1:]):
        if token.token_type is not TokenType.L_PAREN:
            continue
        if wanted is not None and tokens[index].text.rpartition(".")[2].lower() not in wanted:
            continue
        first = name_extent(tokens, index, dialect)[0]
        name, after = read_name(tokens, first, dialect) or (None, 0)
        if name and after == index + 1 and not (subject and subject.start == tokens[first].start):
            yield RoutineCall(name, tokens[first].start, tokens[index].end + 1)


def quoted_code(statement: Statement) -> tuple[Token, Statement] | None:
    """The SQL or PL/pgSQL that a definition holds in a string, as one statement."""
    tokens, dialect = statement.tokens, statement.dialect
    if statement.kind is not StatementKind.FUNCTION or dialect.is_duckdb or dialect.value_tables:
        return None
    after = {word(tokens[i]): tokens[i + 1] for i in outermost(tokens) if tokens[i + 1 :]}
    language = after["LANGUAGE"].text.lower() if "LANGUAGE" in after else "sql"
    string = after.get("AS")
    if not string or "STRING" not in string.token_type.name or language not in ("sql", "plpgsql"):
        return None
    text = _string_contents(string, statement.text)
    return string, Statement(text, dialect, tokenize(text, dialect))


def read_routine(statement: Statement) -> Routine:
    """Reads a statement of the kind FUNCTION."""
    subject, tokens = statement.subject, statement.tokens
    assert subject is not None
    place = statement.text.place(subject.start, subject.end)
    routine = Routine(subject.name, place, statement=statement)
    opening = next((n for n, token in enumerate(tokens) if token.start >= subject.end), len(tokens))
    if opening == len(tokens) or word(tokens[opening]) != "(":
        raise InputError.at(place, "syntax-error", "its parameters, in brackets, must follow")
    end = closing(tokens, opening)
    outputs = []
    for number, part in enumerate(_split_parameters(tokens[opening + 1 : end]), 1):
        mode = word(part[0]) if word(part[0]) in _MODES and part[1:] else ""
        parameter = _parameter(part[1:] if mode else part, number, statement)
        routine.traits |= {mode} & {"VARIADIC"}
        if mode in ("OUT", "INOUT"):
            outputs.append(Column(parameter.name, parameter.type))
        if mode != "OUT" or "PROCEDURE" in statement.modifiers:
            routine.parameters.append(parameter)
    routine.traits |= statement.modifiers & {"AGGREGATE", "PROCEDURE"}
    if "TABLE" in statement.modifiers or (outputs and "PROCEDURE" not in routine.traits):
        routine.columns = Shape(tuple(outputs), is_open=not outputs)
    _read_clauses(routine, tokens[end + 1 :], statement)
    return routine


def _split_parameters(tokens: list[Token]) -> Iterator[list[Token]]:
    start, angles = 0, 0
    for index in outermost(tokens):
        text = word(tokens[index])
        angles += {"<": 1, ">": -1}.get(text, 0)
        if text == "," and angles <= 0:
            yield tokens[start:index]
            start = index + 1
    if tokens[start:]:
        yield tokens[start:]


def _parameter(tokens: list[Token], number: int, statement: Statement) -> RoutineParameter:
    words = list(map(word, tokens))
    ends = (n for n, text in enumerate(words) if text in ("DEFAULT", ":=", "=", "NOT"))
    end = next(ends, len(tokens))
    default = tokens[end + 1 :] if words[end:] and words[end] != "NOT" else None
    is_unnamed = statement.dialect.user_types and (
        end == 1 or words[1] in ("(", "[", "PRECISION", "VARYING", "WITH", "WITHOUT")
    )
    name = f"${number}" if is_unnamed else tokens[0].text.lower()
    type_tokens = tokens[:end] if is_unnamed else tokens[1:end]
    declared = _type(type_tokens, statement) if type_tokens else NULL
    return RoutineParameter(name, declared, default is not None, default)


def _type(tokens: list[Token], statement: Statement) -> SqlType:
    start, end = tokens[0].start, tokens[-1].end + 1
    text = " ".join(re.sub(r"(--|#).*", "", statement.text.value[start:end]).split())
    if _ANY_TYPE.fullmatch(text) or "%" in text:
        return NULL
    return declared_type(text, statement.dialect, statement.text.place(start, end))


def _read_clauses(routine: Routine, tokens: list[Token], statement: Statement) -> None:
    outer, dialect = list(outermost(tokens)), statement.dialect
    words = {index: word(tokens[index]) for index in outer}
    languages = (tokens[i + 1].text.lower() for i in outer[:-1] if words[i] == "LANGUAGE")
    body_at = next((i for i in outer[:-1] if words[i] in ("AS", "RETURN", "BEGIN")), len(tokens))
    if "STRICT" in words.values() or "RETURNS NULL" in " ".join(words.values()):
        routine.traits |= {"STRICT"}
    returns = [i + 1 for i in outer[:-1] if words[i] == "RETURNS" and word(tokens[i + 1]) != "NULL"]
    if returns:
        ends = (i for i in outer if i > returns[0] and words[i] in _AFTER_THE_TYPE)
        _read_result(routine, tokens[returns[0] : next(ends, len(tokens))], statement)
    if next(languages, "sql") != "sql" or body_at == len(tokens) or "PROCEDURE" in routine.traits:
        return
    body, text = tokens[body_at + 1 :], statement.text
    if dialect.is_duckdb and word(body[0]) == "TABLE":
        routine.columns, body = Shape(is_open=True), body[1:]
    elif words[body_at] == "BEGIN":
        return
    elif "STRING" in body[0].token_type.name and words[body_at] == "AS" and not dialect.is_duckdb:
        text = _string_contents(body[0], text)
        parts = list(split_statements(tokenize(text, dialect)))
        body = parts[0] if len(parts) == 1 else []
    elif (
        word(body[0]) == "("
        and word(tokens[min(closing(tokens, body_at + 1) + 1, len(tokens) - 1)]) == "OPTIONS"
    ):
        body = body[: closing(body, 0) + 1]
    if body and word(body[0]) not in ("INSERT", "UPDATE", "DELETE"):
        routine.body = Statement(text, dialect, body, StatementKind.QUERY, query=body)


def _string_contents(token: Token, text: Text) -> Text:
    start = text.value.find(token.text, token.start, token.end + 1)
    if start < 0:
        return Text(token.text, lambda offset: text.locate(token.start + 1 + offset))
    return text.slice(start, start + len(token.text))


def _read_result(routine: Routine, tokens: list[Token], statement: Statement) -> None:
    first = word(tokens[0])
    if first == "TABLE" and len(tokens) > 2:
        parts = (_parameter(part, 0, statement) for part in _split_parameters(tokens[2:-1]))
        routine.columns = Shape(tuple(Column(part.name, part.type, exact=False) for part in parts))
    elif first == "SETOF":
        text = statement.text.value[tokens[1].start : tokens[-1].end + 1]
        found = parse_type(text, statement.dialect) or UNKNOWN
        is_plain = found.kind in exp.DType.__members__
        routine.returns = found if is_plain else None
        columns = (Column(routine.name.last.text, found),) if is_plain else ()
        routine.columns = routine.columns or Shape(columns, is_open=not is_plain)
    elif (found := _type(tokens, statement)) != NULL:
        routine.returns = found


def tables_read(routine: Routine) -> list[Reference]:
    body = routine.body
    if body is None or not any(word(token) == "FROM" for token in body.tokens):
        return []
    parameters = {parameter.name for parameter in routine.parameters}
    return [r for r in body.references if r.name.key[0].lower() not in parameters]
