"""The routines that `discover.routines` finds, who calls them, and the built-in `assert.*` ones."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from napkin_core.common.graph import Graph
from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Case, Name
from napkin_core.diagnostics import Diagnostic, InputError, Place
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.parser import routines as parser
from napkin_core.sql.parser.routines import Routine, RoutineCall, RoutineParameter
from napkin_core.sql.parser.script import Script
from napkin_core.sql.parser.statements import Statement, StatementKind
from napkin_core.sql.parser.tokens import word
from napkin_core.sql.types.sql_type import BOOLEAN

_SAME = "$expected IS NOT DISTINCT FROM $actual"
_SAME_SORTED = "list_sort($expected) IS NOT DISTINCT FROM list_sort($actual)"
_OF_TWO = {
    **dict.fromkeys(["equals", "array_equals", "struct_equals"], _SAME),
    **dict.fromkeys(["array_equals_any_order", "map_equals"], _SAME_SORTED),
    "json_equals": "to_json($expected) IS NOT DISTINCT FROM to_json($actual)",
}
_OF_ONE = {
    "true": ("$actual", "true"),
    "false": ("NOT $actual", "false"),
    "null": ("$actual IS NULL", "NULL"),
    "not_null": ("$actual IS NOT NULL", "a value"),
    "array_empty": ("len($actual) = 0", "an empty array"),
}

_XFAIL = re.compile(r"(?m)^[^\S\n]*(?:--\s*)?#\s*xfail\b")


def _shown(name: str) -> str:
    return f"coalesce(CAST(${name} AS TEXT), 'NULL')"


def _helper(name: str, parameters: list[str], test: str, wanted: str) -> Routine:
    complaint = f"'napkin: expected ' || {wanted} || ', but got ' || {_shown('actual')}"
    full_name = Name.parse(f"assert.{name}", Case.IGNORED)
    declared = list(map(RoutineParameter, parameters))
    native = f"CASE WHEN {test} THEN true ELSE error({complaint}) END"
    return Routine(full_name, Place(Path(__file__)), declared, BOOLEAN, native=native)


_PAIR, _EXPECTED = ["expected", "actual"], _shown("expected")
_CLOSE = "abs($expected - $actual) <= $tolerance"
ASSERT_HELPERS = [
    *(_helper(name, _PAIR, test, _EXPECTED) for name, test in _OF_TWO.items()),
    *(_helper(name, ["actual"], test, f"'{words}'") for name, (test, words) in _OF_ONE.items()),
    _helper("approx_equals", [*_PAIR, "tolerance"], _CLOSE, f"'about ' || {_EXPECTED}"),
]
_HELPERS = frozenset(routine.name.last.text for routine in ASSERT_HELPERS)


@dataclass(eq=False)
class RoutineTest:
    """A statement that follows a routine's definition, and tests it."""

    statement: Statement
    is_inverted: bool
    """The test is marked `#xfail`, and passes only if it raises an error."""


@dataclass(eq=False)
class RoutineFile:
    """SQL that defines routines and their tests: a whole file, unless a loader gives the text."""

    path: Path
    name: Name
    """The name of its first routine, or else the one that its loader gave it."""
    is_external: bool = False
    text: Text | None = None
    script: Script | None = None
    routines: list[Routine] = field(default_factory=list)
    helpers: dict[str, Routine] = field(default_factory=dict)
    tests: dict[Routine, list[RoutineTest]] = field(default_factory=dict)
    problems: list[Diagnostic] = field(default_factory=list)


class Library:
    """The routines of a project, and the calls between them."""

    def __init__(self, dialect: Dialect, prefix: Name | None) -> None:
        self.dialect = dialect
        self.files: list[RoutineFile] = []
        self._prefix = prefix
        self._by_last: dict[str, list[Routine]] = {}
        self._callees: dict[Routine, list[Routine]] = {}

    @property
    def routines(self) -> list[Routine]:
        return [routine for file in self.files for routine in file.routines]

    def add(self, file: RoutineFile, render: Callable[[Text, Name], Text]) -> None:
        """A file that cannot be read fails its own check, and stops nothing else."""
        self.files.append(file)
        try:
            text = render(file.text or Text.read(file.path), file.name)
            # Only BigQuery reads # as a comment.
            plain = _XFAIL.sub(lambda mark: " " * len(mark[0]), text.value)
            file.script = Script(Text(plain, text.locate), self.dialect)
            self._read(file, file.script, text.value)
        except InputError as error:
            file.problems += error.diagnostics
        if not file.routines and not file.problems:
            place = file.text.locate(0) if file.text else Place(file.path)
            message = "the file defines no function or procedure"
            file.problems.append(Diagnostic("bad-script", message, place))
        for routine in file.routines:
            routine.is_external = file.is_external
            self._by_last.setdefault(routine.name.last.text.lower(), []).append(routine)

    def _read(self, file: RoutineFile, script: Script, marked: str) -> None:
        end, tests = 0, list[RoutineTest]()
        statements = list(_whole_blocks(script.statements))
        functions = (each for each in statements if each.kind is StatementKind.FUNCTION)
        has_lasting = not all(each.is_temporary for each in functions)
        for statement in statements:
            if statement.kind is StatementKind.FUNCTION:
                routine = parser.read_routine(statement)
                routine.helpers = file.helpers
                if statement.is_temporary and has_lasting:
                    file.helpers[str(routine.name).lower()] = routine
                else:
                    routine.name = file.name if file.name.ends_with(routine.name) else routine.name
                    file.routines.append(routine)
                    tests = file.tests[routine] = []
            elif word(statement.tokens[0]) not in ("COMMENT", "GRANT", "REVOKE", "ALTER", "DROP"):
                is_inverted = bool(_XFAIL.search(marked, end, statement.extent[1]))
                tests.append(RoutineTest(statement, is_inverted))
            elif file.routines and word(statement.tokens[0]) != "DROP":
                file.routines[-1].follow_ups.append(statement)
            end = statement.extent[1]
        file.name = file.routines[0].name if file.routines else file.name

    def find(
        self, name: Name, near: Name | None = None, with_helpers: bool = False
    ) -> list[Routine]:
        """The overloads that a name means. A short one is looked for beside the caller first."""
        key = _lower(name)
        alike = self._by_last.get(key[-1], [])
        schema = self.dialect.default_schema
        homes = [_lower(home)[:count] for home in (near, self._prefix) if home for count in (1, 2)]
        homes += [(schema,)] if schema else []
        # In BigQuery, a name with no dataset is one of the engine's own functions.
        for home in [()] if self.dialect.value_tables and len(key) == 1 else [(), *homes]:
            if found := [routine for routine in alike if _lower(routine.name) == (*home, *key)]:
                return found
        ends = [key[start:] for start in range(1, len(key))]
        shorter = [r for r in alike if _lower(r.name) in ends]
        is_home = self._prefix is None or key[: len(self._prefix.parts)] == _lower(self._prefix)
        longer = [r for r in alike if len(key) > 1 and _lower(r.name)[-len(key) :] == key]
        at_home = [r for r in shorter if is_home and (len(r.name.parts) > 1 or key[0] == schema)]
        found = at_home or longer
        if found or not with_helpers:
            return found
        return [helper for helper in ASSERT_HELPERS if _lower(helper.name) == key[-2:]]

    def neighbours(self, name: Name) -> list[Routine]:
        """Lists the routines of a name's dataset. If it has any, it is taken to have no others."""
        home = _lower(name)[:-1]
        return [r for r in self.routines if home and _lower(r.name)[:-1][-len(home) :] == home]

    def calls(
        self, statement: Statement, near: Name | None, with_helpers: bool = False
    ) -> Iterator[tuple[RoutineCall, list[Routine]]]:
        names = self._by_last.keys() | _HELPERS if with_helpers else self._by_last
        for call in parser.calls_in(statement, names) if self._by_last else ():
            if found := self.find(call.name, near, with_helpers):
                yield call, found

    def may_be_called_by(self, script: Script) -> bool:
        """A script for which this is False need not even be split into tokens."""
        return not self._by_last.keys().isdisjoint(script.called_words)

    def called_by(
        self, statements: Iterable[Statement], near: Name, with_helpers: bool = False
    ) -> list[Routine]:
        calls = (call for each in statements for call in self.calls(each, near, with_helpers))
        return list(dict.fromkeys(routine for _, found in calls for routine in found))

    def callees(self, routine: Routine) -> list[Routine]:
        if routine not in self._callees:
            own = [routine, *routine.helpers.values()]
            statements = [s for each in own if (s := each.body or _code_of(each))]
            called = self.called_by(statements, routine.name, with_helpers=True)
            self._callees[routine] = [other for other in called if other is not routine]
        return self._callees[routine]

    def cycle_through(self, routine: Routine) -> list[Routine] | None:
        """Finds a cycle of calls, unless the dialect allows recursion, as PostgreSQL does."""
        calls = Graph({each: self.callees(each) for each in self.needed_by([routine])})
        return None if self.dialect.user_types else calls.cycle_through(routine)

    def needed_by(self, routines: Iterable[Routine]) -> list[Routine]:
        """Lists these routines and all that they call, callees first."""
        found = list(dict.fromkeys(routines))
        starts = list(found)
        for routine in found:
            found += [other for other in self.callees(routine) if other not in found]
        return Graph({routine: self.callees(routine) for routine in found}).ordered(starts)


def _code_of(routine: Routine) -> Statement | None:
    with suppress(InputError):
        if quoted := routine.statement and parser.quoted_code(routine.statement):
            return quoted[1]
    return routine.statement


def _lower(name: Name) -> tuple[str, ...]:
    return tuple(part.text.lower() for part in name.parts)


def _whole_blocks(statements: list[Statement]) -> Iterator[Statement]:
    """Puts together what the semicolons between a BEGIN and its END have split."""
    opened: Statement | None = None
    depth = 0
    for statement in statements:
        words = [word(token) for token in statement.tokens]
        depth += sum(text == "BEGIN" and after != "TRANSACTION" for text, after in pairwise(words))
        if words == ["END"]:
            depth -= 1
        if opened:
            opened.tokens = [*opened.tokens, *statement.tokens]
        opened = opened or statement
        if depth <= 0:
            yield opened
            opened, depth = None, 0
    yield from [opened] if opened else []
