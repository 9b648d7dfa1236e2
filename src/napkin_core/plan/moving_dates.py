"""Where a table's SQL uses a moving date: the clock, or a date that each run is given.

A query that chooses its rows by one may give less than the window that an update replaces.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from sqlglot.tokenizer_core import Token

from napkin_core.common.days import Window
from napkin_core.common.mapped_text import Edit, Text
from napkin_core.diagnostics import InputError, Place
from napkin_core.plan.dates import date_variables, moving_parameters, sample_values
from napkin_core.project.entries import Entry, Table
from napkin_core.project.project import Project
from napkin_core.sql.parser import clauses
from napkin_core.sql.parser.clauses import ClauseRole, Piece, is_name, pieces
from napkin_core.sql.parser.script import Script
from napkin_core.sql.parser.statements import Statement, StatementKind
from napkin_core.sql.parser.tokens import outermost, word

_COMPARISONS = ("<", "<=", ">", ">=", "<>", "!=")

_Source = Text | int
"""A script's template, or its number among those of the table's query."""


class DateCondition(NamedTuple):
    """A condition of a query in which a moving date has a part."""

    start: int
    end: int
    place: Place
    is_upper_bound: bool
    """It only holds back the latest rows."""


@dataclass
class MovingDates:
    """What the moving dates of one script decide."""

    script: Script
    conditions: list[DateCondition] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    """Of the columns, variables and functions whose values move, in lower case."""
    makes_days: Place | None = None
    """Where one gives the rows their time, as in a snapshot or a calendar."""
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


class MovingDateFinder:
    """Finds the moving dates of tables' scripts, and follows them through views and inputs."""

    def __init__(self, project: Project, variables: frozenset[str]) -> None:
        """`variables` are those that move, if they hold dates."""
        self._project = project
        self.variables = variables
        self._seen: set[Entry] = set()
        self._columns: dict[Entry, set[str]] = {}
        self.filtered: set[Entry] = set()
        """The views and rebuilt tables seen so far that hold only the rows of some moving date."""

    def in_update(self, table: Table) -> MovingDates:
        sql = self._project.sql(table)
        return self.in_script(table, (sql.update or sql.first)[0].as_written, is_init=False)

    def in_script(
        self, table: Table, script: Script, is_init: bool, window: Window | None = None
    ) -> MovingDates:
        """For an `incremental_by_time` table, whose script was rendered for that window."""
        for entry in self._project.graph.ordered(self._project.sql(table).inputs, self._seen):
            if isinstance(entry, Table) and not entry.is_incremental:
                # What is wrong with its SQL is for its own build to tell.
                with suppress(InputError):
                    self._look_at_input(entry)
        scripts, names = self._project.scripts, self._written_afterwards(table)
        for text in scripts.hook_texts(table, ["pre_hooks"]):
            hook = scripts.script(table, text, is_init, window)
            names |= self._find(table, MovingDates(hook), text, is_init, window).names
        return self._find(table, MovingDates(script, names=names), 0, is_init, window)

    def _look_at_input(self, table: Table) -> None:
        columns = self._columns.setdefault(table, set())
        for number, script in enumerate(each.as_written for each in self._project.sql(table).first):
            found = self._find(table, MovingDates(script), number, True, None)
            if found.filter:
                self.filtered.add(table)
            if found.names:
                named = clauses.result_columns(script.result.query)
                columns |= found.names if named is None else found.names & named

    def _written_afterwards(self, table: Table) -> set[str]:
        """The tables that post_hooks write. One that notes the last load moves as a date does."""
        hooks = self._project.scripts.hooks(table, "post_hooks")
        statements = [s for hook in hooks if isinstance(hook, Script) for s in hook.statements]
        written = {s.subject.name for s in statements if s.subject} - {table.name, table.db_name}
        return {name.last.text.lower() for name in written}

    def _find(
        self, table: Table, found: MovingDates, source: _Source, is_init: bool, days: Window | None
    ) -> MovingDates:
        project, script, sql = self._project, found.script, self._project.sql(table)
        found.names.update(*(self._columns.get(entry, ()) for entry in sql.inputs))
        if any(any(clauses.clock_tokens(r.statement.tokens)) for r in sql.routines if r.statement):
            found.names |= {routine.name.last.text.lower() for routine in sql.routines}
        variables = date_variables(project, table)
        variables = {name: variables[name] for name in variables.keys() & self.variables}
        given: set[int] = set()
        for sample in (0, 1) if variables else ():
            source = project.scripts.sources(table)[source] if isinstance(source, int) else source
            values = sample_values(variables, sample)
            other_day = project.scripts.render(table, source, is_init, days, values)
            given |= _differing_tokens(found, other_day)
        text = script.text.value
        if given or found.names or "@" in text or clauses.MAY_READ_CLOCK.search(text):
            parameters = moving_parameters(table, variables)
            given |= {t.start for t in _tokens(script) if t.text.lower() in parameters}
            time_column = table.create_action.timestamp_column.lower()
            _Tracer(found, given, self._settled_tokens(table, script), time_column).trace()
        return found

    def _settled_tokens(self, table: Table, script: Script) -> set[int]:
        """The offsets of the columns that are qualified by a table in which they do not move."""
        tokens = _tokens(script)
        ends = {token.end + 1: index for index, token in enumerate(tokens)}
        aliases: dict[str, list[Entry]] = {}
        for reference in script.references:
            match = self._project.find(reference.name, table)
            if match and reference.end in ends:
                last, *after = tokens[ends[reference.end] : ends[reference.end] + 3]
                if after and word(after[0]) == "AS":
                    del after[0]
                for token in (last, *after[:1]):
                    aliases.setdefault(token.text.lower(), []).append(match.entries[-1])
        # A CTE or a subquery may have the same alias.
        named = Counter(a.text.lower() for a, b in pairwise([*tokens, tokens[0]]) if b.text != ".")
        return {
            column.start
            for alias, dot, column in zip(tokens, tokens[1:], tokens[2:], strict=False)
            if dot.text == "."
            and len(entries := aliases.get(alias.text.lower(), ())) == named[alias.text.lower()] > 0
            and not any(column.text.lower() in self._columns.get(entry, ()) for entry in entries)
        }


def _tokens(script: Script) -> list[Token]:
    return [token for statement in script.statements for token in statement.tokens]


def _differing_tokens(found: MovingDates, other_text: Text) -> set[int]:
    """The offsets of the tokens that differ when the template is rendered for another day."""
    script = found.script
    if other_text.value == script.text.value:
        return set()
    own, other = _tokens(script), _tokens(Script(other_text, script.dialect))
    differing = [a for a, b in zip(own, other, strict=False) if a.text != b.text]
    if len(own) == len(other):
        return {token.start for token in differing}
    found.untraced = script.text.locate(differing[0].start if differing else 0)
    return set()


class _Tracer:
    """Follows moving values by name alone, and so may take too many for moving."""

    def __init__(
        self, found: MovingDates, given: set[int], settled: set[int], time_column: str
    ) -> None:
        self._found = found
        self._clock = {token.start for token in clauses.clock_tokens(_tokens(found.script))}
        self._dates = given | self._clock
        self._settled = settled
        self._time_column = time_column
        queries = (s for s in reversed(found.script.statements) if s.kind is StatementKind.QUERY)
        self._result = found.script.header or next(queries, None)
        """A hook may have none."""

    def trace(self) -> None:
        found, statements = self._found, self._found.script.statements
        if self._result:
            statements = statements[: statements.index(self._result) + 1]
        every = [piece for statement in statements for piece in _pieces_of(statement)]
        named = [piece for piece in every if piece.column and not self._caps_the_time(piece)]
        while fresh := {p.column for p in named if p.column and self._moving(p)} - found.names:
            found.names |= fresh
        for piece in every:
            if moving := self._moving(piece):
                self._note(piece, moving)
        is_named = any(piece.column == self._time_column for piece in every)
        if self._result and self._time_column in found.names and not is_named:
            # A star passes on an input's column.
            found.makes_days = found.makes_days or self._result.place

    def _caps_the_time(self, piece: Piece) -> bool:
        """Whether it is like `least(ts, now()) AS ts`, which leaves each row its own time."""
        is_time = piece.column == self._time_column and piece.role is ClauseRole.SELECT_ITEM
        return is_time and any(t.text.lower() == piece.column for t in piece.tokens[:-1])

    def _moving(self, piece: Piece) -> list[Token]:
        # In FROM, a name is a table's and not a column's.
        names = set() if piece.role is ClauseRole.OTHER else self._found.names
        named = {t.start for t in piece.tokens if t.text.lower() in names} - self._settled
        return [t for t in piece.tokens if t.start in self._dates or t.start in named]

    def _note(self, piece: Piece, moving: list[Token]) -> None:
        found = self._found
        place = found.script.text.place(moving[0].start, moving[0].end + 1)
        if piece.role is ClauseRole.OTHER:
            found.untraced = found.untraced or place
        elif piece.role is ClauseRole.CONDITION:
            is_upper_bound = self._is_upper_bound(piece.tokens, moving)
            # The clock never goes back, so what it has let through once stays let through.
            if not (is_upper_bound and all(token.start in self._clock for token in moving)):
                start, end = piece.tokens[0].start, piece.tokens[-1].end + 1
                found.conditions.append(DateCondition(start, end, place, is_upper_bound))
        elif self._gives_the_time(piece):
            found.makes_days = found.makes_days or place

    def _gives_the_time(self, piece: Piece) -> bool:
        if piece.column is None:
            return piece.role is ClauseRole.ARGUMENTS
        if piece.column != self._time_column or piece.column not in self._found.names:
            return False
        # A parameter may be called like the time column, while the rows have their own.
        last = pieces(self._result.query if self._result else [], is_deep=False)
        items = [item for item in last if item.column == self._time_column]
        return not items or any(map(self._moving, items))

    def _is_upper_bound(self, tokens: list[Token], moving: list[Token]) -> bool:
        words = {index: word(tokens[index]) for index in outermost(tokens)}
        signs = [n for n, sign in words.items() if sign in (*_COMPARISONS, "AND")]
        if len(signs) != 1 or {"NOT", "OR", "CASE"} & set(words.values()):
            return False
        if words[signs[0]] in ("<>", "!="):
            return len(moving) == 1
        lesser, greater = tokens[: signs[0]], tokens[signs[0] + 1 :]
        if words[signs[0]].startswith(">"):
            lesser, greater = greater, lesser
        # `now() - ts > x` says `now() > ts + x`.
        minus = next((n for n in outermost(greater) if word(greater[n]) == "-"), len(greater))
        lesser, greater = [*lesser, *greater[minus:]], greater[:minus]
        if any(t.text.lower() in (self._time_column, "select") for t in greater):
            return False
        starts = {token.start for token in greater}
        return any(map(is_name, lesser)) and all(token.start in starts for token in moving)


def _pieces_of(statement: Statement) -> Iterator[Piece]:
    """A function or a variable is taken for a select item that has its name."""
    tokens = statement.tokens
    if statement.kind is StatementKind.FUNCTION and statement.subject:
        yield Piece(ClauseRole.SELECT_ITEM, tokens, statement.subject.name.last.text.lower())
    elif word(tokens[0]) in ("DECLARE", "SET"):
        names = (token for token in tokens[1:] if is_name(token) and word(token) != "VARIABLE")
        yield Piece(ClauseRole.SELECT_ITEM, tokens, next((t.text.lower() for t in names), None))
    elif statement.query or word(tokens[0]) == "INSERT":
        yield from pieces(statement.query or tokens)
    elif statement.kind is StatementKind.WRITE:
        yield Piece(ClauseRole.OTHER, tokens)
