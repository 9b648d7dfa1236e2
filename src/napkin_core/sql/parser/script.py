"""The statements of one SQL text, and which of them gives the table's rows."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple, cast

from sqlglot import exp

from napkin_core.common.cache import Cache, digest
from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.diagnostics import InputError, Place
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.parser.parsing import parse
from napkin_core.sql.parser.references import Reference
from napkin_core.sql.parser.serialization import reference_data, reference_from
from napkin_core.sql.parser.statements import (
    Remark,
    Statement,
    StatementKind,
    read_statement,
    without_semicolons,
)
from napkin_core.sql.parser.tokens import called_words, split_statements, tokenize, word
from napkin_core.sql.types.sql_type import SqlType, from_sqlglot

MOST_CHARACTERS = 2_000_000
_CHANGING = (StatementKind.TABLE, StatementKind.WRITE)
_MAY_WRITE_LATER = re.compile(r"(?is)\A[^;]*+;.*?\b(insert|update|delete|merge|truncate|alter)\b")
_ONE_ROW = exp.From(this=exp.Subquery(this=exp.Select(expressions=[exp.Null()])))


class Script:
    """The statements of one SQL text.

    Its outline (references, header words and whether it parses) is cached, so that finding a
    table's inputs needs no parsing. With an outline, it is split only when statements are wanted.
    """

    def __init__(self, text: Text, dialect: Dialect, cache: Cache | None = None) -> None:
        self.text = text
        self.dialect = dialect
        self.as_written = self
        """The script without a closing query that `stepwise` has added."""
        self._cache = cache
        self._outline = cache.get(self.digest) if cache else None
        self._statements = None if self._outline else self._split()

    @cached_property
    def digest(self) -> str:
        return digest(self.dialect.cache_key, self.text.value)

    @property
    def statements(self) -> list[Statement]:
        if self._statements is None:
            self._statements = self._split()
            pairs = zip(self._statements, self._cached_references, strict=True)
            for statement, references in pairs:
                statement.references = references
        return self._statements

    def _split(self) -> list[Statement]:
        if len(self.text.value) > MOST_CHARACTERS:
            message = f"the SQL is over {MOST_CHARACTERS:,} characters long"
            hint = "load rows from a file with load_file, or split the query into tables"
            raise InputError.at(self.text.locate(0), "too-large", message, hint)
        parts = split_statements(tokenize(self.text, self.dialect))
        if self.dialect.has_batches:
            parts = chain.from_iterable(map(without_semicolons, parts))
        return [read_statement(tokens, self.text, self.dialect) for tokens in parts]

    @cached_property
    def _cached_references(self) -> list[list[Reference]]:
        assert self._outline is not None
        case = self.dialect.tables
        return [[reference_from(data, case) for data in each] for each in self._outline[0]]

    @property
    def is_split(self) -> bool:
        return self._statements is not None

    def shrink(self) -> None:
        """Frees the tokens and trees, which are made again if they are wanted."""
        self._outline = self._cache.get(self.digest) if self._cache else None
        if self._outline:
            self._statements = None
            for name in ("header", "result"):
                vars(self).pop(name, None)

    @property
    def header_words(self) -> Collection[str] | None:
        """The header's modifiers, such as MATERIALIZED and VIEW."""
        if self._outline:
            return cast(list[str] | None, self._outline[2])
        return sorted(self.header.modifiers) if self.header else None

    @property
    def is_empty(self) -> bool:
        return not (self._outline[0] if self._outline else self.statements)

    @property
    def has_syntax_error(self) -> bool:
        """Whether the parser refuses one of its queries."""
        if self._outline:
            return cast(bool, self._outline[3])
        return any(statement.syntax_error for statement in self.statements if statement.query)

    @cached_property
    def header(self) -> Statement | None:
        """The CREATE TABLE or VIEW by which a file names itself."""
        if self.is_stepwise:
            return None
        tables = (s for s in self.statements if s.kind is StatementKind.TABLE)
        lasting = [statement for statement in tables if not statement.is_temporary]
        dropped_later = {
            id(created)
            for created in lasting
            for later in self.statements[self.statements.index(created) :]
            if later.kind is StatementKind.DROP and later.subject_name == created.subject_name
        }
        return next((s for s in reversed(lasting) if id(s) not in dropped_later), None)

    @property
    def is_stepwise(self) -> bool:
        """Whether several statements build its table, and a query that napkin adds reads that."""
        return Remark.CLOSING in self.text.value

    @cached_property
    def built(self) -> Name | None:
        """The table that a stepwise script builds, and which is its own until it ends."""
        closing = self.statements[-1].references if self.is_stepwise else []
        return closing[0].name if closing else None

    def stepwise(self) -> "Script":
        """The same script with a closing query, if it changes its table after creating it."""
        if self.is_stepwise or not _MAY_WRITE_LATER.search(self.text.value) or not self.header:
            return self
        subject = self.header.subject
        assert subject is not None
        later = self.statements[self.statements.index(self.header) :]
        if not any(s.kind is StatementKind.WRITE and s.subject_name == subject.name for s in later):
            return self
        closing = closing_query(self.text.value[subject.start : subject.end], self.header.place)
        whole = Script(Text.join([self.text, closing]), self.dialect, self._cache)
        whole.as_written = self
        return whole

    @cached_property
    def result(self) -> Statement:
        """The statement that gives the rows. Raises InputError if another table is changed."""
        queries = [s for s in self.statements if s.kind is StatementKind.QUERY]
        result = self.header or (queries[-1] if queries else None)
        if result is None or not (result.query or self._is_filled(result)):
            where = result or next(iter(self.statements), None)
            place = where.place if where else self.text.locate(0)
            hint = "end the file with a SELECT, or with CREATE TABLE name AS SELECT"
            raise InputError.at(place, "bad-script", "no query gives the table's rows", hint)
        for statement in self.statements:
            if statement is not result:
                self._refuse_lasting_change(statement, result)
        return result

    def _is_filled(self, created: Statement) -> bool:
        own = (s for s in self.statements if s.subject_name == created.subject_name)
        return created.copied_table is not None or any(s.verb in ("INSERT", "MERGE") for s in own)

    def _refuse_lasting_change(self, statement: Statement, result: Statement) -> None:
        name, kind = statement.subject_name, statement.kind
        if name is None or kind is StatementKind.FUNCTION or name in self.temporary_tables:
            return
        if kind is StatementKind.DROP and (self.header is None or name == result.subject_name):
            if self.statements.index(statement) < self.statements.index(result):
                return
        if kind is StatementKind.WRITE and name == result.subject_name:
            return
        verb = {StatementKind.TABLE: "creates", StatementKind.DROP: "drops"}.get(kind, "writes to")
        message = f"the script also {verb} {name}, but a file may build only its own table"
        hint = "make it a TEMP table, give it a file of its own, or move the statement to a hook"
        raise InputError.at(statement.place, "bad-script", message, hint)

    @cached_property
    def temporary_tables(self) -> set[Name | None]:
        return set(self._made_at)

    @cached_property
    def _made_at(self) -> dict[Name | None, int]:
        """For each table that is the script's own, where the statement that makes it so starts."""
        made: dict[Name | None, int] = {}
        for each in self.statements:
            is_built = each.subject_name == self.built and each.kind in _CHANGING
            if (each.kind is StatementKind.TABLE and each.is_temporary) or (
                self.built and is_built
            ):
                made.setdefault(each.subject_name, each.extent[0])
        return made

    def reads(self, statement: Statement) -> Iterator[Reference]:
        """A statement's references, less those to temporary tables that the script has made."""
        start, subject = statement.extent[0], statement.subject
        named = statement.references
        if subject and subject.name == self.built and statement.kind is StatementKind.WRITE:
            named = [subject, *named]  # The first write starts from the table's earlier rows.
        return (each for each in named if self._made_at.get(each.name, start) >= start)

    @cached_property
    def references(self) -> list[Reference]:
        if self._outline:
            return [reference_from(data, self.dialect.tables) for data in self._outline[1]]
        found = [reference for s in self.statements for reference in self.reads(s)]
        if self._cache:
            every = [list(map(reference_data, s.references)) for s in self.statements]
            read = list(map(reference_data, found))
            self._cache.put(self.digest, [every, read, self.header_words, self.has_syntax_error])
        return found

    @cached_property
    def called_words(self) -> list[str]:
        """Those of all its statements. They are cached, so that it need not be split for them."""
        key = f"{self.digest} calls"
        if self._cache and (cached := self._cache.get(key)) is not None:
            return cast(list[str], cached)
        found = called_words([token for each in self.statements for token in each.tokens])
        if self._cache:
            self._cache.put(key, found)
        return found

    def names_in(self, statement: Statement) -> list[Reference]:
        """Every place where a statement names a table that outlasts the script."""
        others = statement.mentions
        if statement.kind in (StatementKind.WRITE, StatementKind.TABLE) and statement.subject:
            others.append(statement.subject)
        return [*self.reads(statement), *(r for r in others if r.name not in self.temporary_tables)]


def closing_query(table: str | None, place: Place) -> Text:
    """The end of a stepwise script. `table` is the SQL for its table's name, if it builds one."""
    query = f"SELECT * FROM {table}" if table else "SELECT 1 AS done"
    return Text.made_at(f"\n;\n{Remark.CLOSING}{query}", place)


class Assignment(NamedTuple):
    """A DECLARE (`is_new`) or a SET of some variables, with its value as a query."""

    names: list[str]
    declared: SqlType | None
    value: exp.Select | None
    is_new: bool


def read_assignments(statement: Statement) -> list[Assignment] | None:
    tree = None if statement.syntax_error else statement.take_tree()
    found = []
    for item in tree.expressions if isinstance(tree, exp.Declare | exp.Set) else ():
        kind = item.args.get("kind")
        if isinstance(tree, exp.Declare):
            names, value = item.this, item.args.get("default")
        elif isinstance(item.this, exp.EQ) and item.this.this.name:
            names, value = [item.this.this], item.this.expression
        elif isinstance(item.this, exp.EQ) and isinstance(item.this.this, exp.Tuple):
            for position, name in enumerate(item.this.this.expressions):
                index = [exp.Literal.number(position)]
                cell = exp.Bracket(this=item.this.expression.copy(), expressions=index, offset=0)
                found.append(Assignment([name.name.lower()], None, _query_of(cell), False))
            continue
        else:
            return None
        declared = from_sqlglot(kind, statement.dialect) if isinstance(kind, exp.Expr) else None
        query, is_new = _query_of(value) if value else None, isinstance(tree, exp.Declare)
        found.append(Assignment([name.name.lower() for name in names], declared, query, is_new))
    return found or None


def _query_of(value: exp.Expr) -> exp.Select:
    return exp.Select(expressions=[value])


def read_assertion(statement: Statement) -> exp.Expr | None:
    """Turns `ASSERT condition AS 'why'` into a query with that condition."""
    tokens = statement.tokens
    if word(tokens[0]) != "ASSERT" or len(tokens) < 2:
        return None
    end = -2 if len(tokens) > 3 and word(tokens[-2]) == "AS" else len(tokens)
    where = exp.Where(this=parse(tokens[1:end], statement.text, statement.dialect))
    return exp.Select(expressions=[exp.Null()], from_=_ONE_ROW.copy(), where=where)
