"""Where a table's SQL uses a moving date: the clock, or a date that each run is given.

A query that chooses its rows by one may give less than the window that an update replaces.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

from sqlglot.tokenizer_core import Token, TokenType

from napkin_core.diagnostics import Place
from napkin_core.errors import InputError
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.project.scripts import Window
from napkin_core.sql.clauses import Piece, Role, is_name, pieces
from napkin_core.sql.script import Script
from napkin_core.sql.statements import Kind, Statement
from napkin_core.sql.tokens import outermost, word
from napkin_core.text import Edit

_CLOCK_WORDS = frozenset(
    "CURRENT_DATE CURRENT_TIMESTAMP CURRENT_DATETIME LOCALTIMESTAMP SYSDATE SYSTIMESTAMP".split()
)
_CLOCK_WITH_NO_ARGUMENTS = frozenset(
    "NOW TODAY GETDATE GETUTCDATE SYSDATETIME CURDATE UTC_DATE UTC_TIMESTAMP CLOCK_TIMESTAMP "
    "STATEMENT_TIMESTAMP TRANSACTION_TIMESTAMP GET_CURRENT_TIMESTAMP CURRENT_LOCALTIMESTAMP "
    "UNIX_TIMESTAMP UNIXEPOCH DATE DATETIME JULIANDAY".split()
)
_CLOCK_TEXTS = frozenset({"now", "today", "yesterday", "tomorrow"})
_BESIDE_A_TIME = frozenset(
    "DATE DATETIME TIMESTAMP TIMESTAMPTZ JULIANDAY UNIXEPOCH STRFTIME :: < <= > >= BETWEEN".split()
)
_MAY_READ_CLOCK = re.compile(
    r"(?i)current_|now|today|yesterday|tomorrow|localtime|sysdate|systime|\bage\b|\(\s*\)"
)
_DAY = re.compile(r"(?:19|20)\d\d(-?)[01]\d\1[0-3]\d(?!\d)")
# They differ in year, month, day and weekday.
_SAMPLE_DAYS = (date(2001, 2, 3), date(2012, 11, 21))


class Condition(NamedTuple):
    start: int
    end: int
    place: Place
    is_upper_bound: bool
    """It only holds back the latest rows."""


@dataclass
class MovingDates:
    """What the moving dates of one script decide."""

    script: Script
    conditions: list[Condition] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    """Of the columns, variables and functions whose values move, in lower case."""
    makes_days: Place | None = None
    """Where one may give the rows their time, as in a snapshot or a calendar."""
    untraced: Place | None = None
    """Where one does what napkin cannot follow, such as naming the table that is read."""

    @property
    def filter(self) -> Place | None:
        """The first place where one may keep earlier rows out."""
        places = (each.place for each in self.conditions if not each.is_upper_bound)
        return self.untraced or next(places, None)

    @property
    def choose_rows(self) -> bool:
        return bool(self.conditions or self.makes_days or self.untraced)

    def without_conditions(self) -> Script:
        if not self.conditions:
            return self.script
        edits = [Edit(each.start, each.end, " 1 = 1 ") for each in self.conditions]
        text = self.script.text
        return Script(text.edited(edits, 0, len(text.value)), self.script.dialect)


def moving_variables(project: Project, table: Table) -> dict[str, Any]:
    """`run_date`, and the dates that the command line gives, with their values."""
    variables = project.scripts.variables(table)
    names = ["run_date", *project.spec.arguments]
    return {name: variables[name] for name in names if _DAY.match(str(variables.get(name)))}


def sample_arguments(project: Project, table: Table, sample: int = 0) -> dict[str, Any]:
    """A fixed day for each moving variable, spelt as its value is."""
    day, found = _SAMPLE_DAYS[sample], {}
    for name, value in moving_variables(project, table).items():
        text = _DAY.sub(lambda old: day.strftime(old[1].join(["%Y", "%m", "%d"])), str(value), 1)
        found[name] = int(text) if isinstance(value, int) else text
    return found


def moving_parameters(project: Project, table: Table) -> set[str]:
    """Those of a table that makes a day at a time follow its window, and so do not move."""
    dated = set(table.settings.map("schedule").map("date_parameters"))
    names = {"run_date", *moving_variables(project, table)}
    if parameter := table.options.get("date_parameter"):
        return {f"@{name.lower()}" for name in names - dated} - {f"@{parameter.lower()}"}
    return {f"@{name.lower()}" for name in names | dated}


def find_moving_dates(
    project: Project, table: Table, script: Script, is_init: bool, window: Window | None = None
) -> MovingDates:
    """`script` is one that was rendered for `is_init` and `window`."""
    found = MovingDates(script)
    given = _rendered_from_variables(project, table, found, is_init, window)
    routines = [r for r in project.sql(table).routines if r.statement]
    if given or routines or "@" in script.text.value or _MAY_READ_CLOCK.search(script.text.value):
        if any(any(_clock_tokens(r.statement.tokens)) for r in routines if r.statement):
            found.names |= {routine.name.last.text.lower() for routine in routines}
        parameters = moving_parameters(project, table)
        tokens = (token for statement in script.statements for token in statement.tokens)
        given |= {token.start for token in tokens if token.text.lower() in parameters}
        _Tracer(found, given, table.options.get("timestamp_column", "").lower()).trace()
    return found


class MovingInputs:
    """The views and rebuilt tables that hold only the rows of some moving date."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._found: dict[Table, list[MovingDates]] = {}

    def feed(self, table: Table) -> bool:
        """Whether one is above the table, with no incremental table between them."""
        time_column, readers = table.options["timestamp_column"].lower(), [table]
        seen = set(readers)
        for reader in readers:
            for entry in self._project.sql(reader).inputs:
                if isinstance(entry, Table) and not entry.is_incremental and entry not in seen:
                    if any(m.filter or time_column in m.names for m in self._of(entry)):
                        return True
                    seen.add(entry)
                    readers.append(entry)
        return False

    def _of(self, table: Table) -> list[MovingDates]:
        if table not in self._found:
            sql, found = self._project.sql(table), []
            # What is wrong with its SQL is for its own build to tell.
            with suppress(InputError):
                found = [find_moving_dates(self._project, table, s, True) for s in sql.first]
            self._found[table] = found
        return self._found[table]


def _rendered_from_variables(
    project: Project, table: Table, found: MovingDates, is_init: bool, window: Window | None
) -> set[int]:
    """Where the tokens start that the template gives otherwise for another day."""
    arguments = sample_arguments(project, table)
    if not arguments:
        return set()
    script, starts = found.script, set()
    for sample in (arguments, sample_arguments(project, table, 1)):
        others = project.scripts.build(table, is_init, window, sample)
        if any(other.text.value == script.text.value for other in others):
            continue
        others = others[project.sql(table).first.index(script) :] if len(others) > 1 else others
        own, other = (
            [t for s in each.statements for t in s.tokens] for each in (script, others[0])
        )
        differing = [a for a, b in zip(own, other, strict=False) if a.text != b.text]
        if len(own) != len(other):
            found.untraced = script.text.locate((differing or own[-1:])[0].start)
            return set()
        starts |= {token.start for token in differing}
    return starts


def _clock_tokens(tokens: list[Token]) -> Iterator[Token]:
    words = [*[""] * 4, *map(word, tokens), *[""] * 5]
    for index, token in enumerate(tokens):
        if _is_clock(token, words[index : index + 4], words[index + 5 : index + 10]):
            yield token


def _is_clock(token: Token, before: list[str], after: list[str]) -> bool:
    if token.token_type is TokenType.STRING and token.text.lower() in _CLOCK_TEXTS:
        # As in date('now'), strftime('%s', 'now') and 'today'::date.
        callee = {"(": before[-2], ",": before[0]}.get(before[-1], before[-1])
        return callee == "CAST" or not _BESIDE_A_TIME.isdisjoint([callee, after[0]])
    name = word(token)
    if name == "AGE":
        return after[0] == "(" and "," not in after
    if name in _CLOCK_WITH_NO_ARGUMENTS:
        return after[:2] == ["(", ")"]
    return name in _CLOCK_WORDS and before[-1] not in (".", "AS")


class _Tracer:
    """Follows moving values by name alone, and so may take too many for moving."""

    def __init__(self, found: MovingDates, given: set[int], time_column: str) -> None:
        self._found = found
        self._given = given
        self._time_column = time_column
        self._statements = found.script.statements
        self._clock = {t.start for s in self._statements for t in _clock_tokens(s.tokens)}

    def trace(self) -> None:
        found = self._found
        if not (self._given or self._clock or found.names):
            return
        last = self._statements.index(found.script.result)
        every = [piece for s in self._statements[: last + 1] for piece in _pieces_of(s)]
        named = [piece for piece in every if piece.column]
        while fresh := {p.column for p in named if p.column and self._moving(p)} - found.names:
            found.names |= fresh
        for piece in every:
            if moving := self._moving(piece):
                self._note(piece, moving)

    def _moving(self, piece: Piece) -> list[Token]:
        # In FROM, a name is a table's and not a column's.
        names = set() if piece.role is Role.OTHER else self._found.names
        return [
            token
            for token in piece.tokens
            if token.start in self._given
            or token.start in self._clock
            or token.text.lower() in names
        ]

    def _note(self, piece: Piece, moving: list[Token]) -> None:
        found = self._found
        place = found.script.text.place(moving[0].start, moving[0].end + 1)
        if piece.role is Role.OTHER:
            found.untraced = found.untraced or place
        elif piece.role is Role.CONDITION:
            is_upper_bound = self._is_upper_bound(piece.tokens, moving)
            # The clock never goes back, so what it has let through once stays let through.
            if not (is_upper_bound and all(token.start in self._clock for token in moving)):
                start, end = piece.tokens[0].start, piece.tokens[-1].end + 1
                found.conditions.append(Condition(start, end, place, is_upper_bound))
        elif piece.column in (None, self._time_column):
            found.makes_days = found.makes_days or place

    def _is_upper_bound(self, tokens: list[Token], moving: list[Token]) -> bool:
        words = {index: word(tokens[index]) for index in outermost(tokens)}
        signs = [index for index, sign in words.items() if sign in ("<", "<=", ">", ">=", "AND")]
        if len(signs) != 1 or {"NOT", "OR", "CASE"} & set(words.values()):
            return False
        lesser, greater = tokens[: signs[0]], tokens[signs[0] + 1 :]
        if words[signs[0]].startswith(">"):
            lesser, greater = greater, lesser
        if any(t.text.lower() in (self._time_column, "select") for t in greater):
            return False
        starts = {token.start for token in greater}
        return any(map(is_name, lesser)) and all(token.start in starts for token in moving)


def _pieces_of(statement: Statement) -> Iterator[Piece]:
    """A function or a variable is taken for a select item that has its name."""
    tokens = statement.tokens
    if statement.kind is Kind.FUNCTION and statement.subject:
        yield Piece(Role.SELECT_ITEM, tokens, statement.subject.name.last.text.lower())
    elif word(tokens[0]) in ("DECLARE", "SET"):
        names = (token for token in tokens[1:] if is_name(token) and word(token) != "VARIABLE")
        yield Piece(Role.SELECT_ITEM, tokens, next((t.text.lower() for t in names), None))
    elif statement.query or word(tokens[0]) == "INSERT":
        yield from pieces(statement.query or tokens)
    elif statement.kind is Kind.WRITE:
        yield Piece(Role.OTHER, tokens)
