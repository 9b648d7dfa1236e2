"""Where routines are named in the project's files, in every branch of a template."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from napkin_core.diagnostics import Place
from napkin_core.errors import InputError
from napkin_core.names import Name
from napkin_core.project.assertions import QUERIES
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.spec.document import Map
from napkin_core.sql.routines import Routine, RoutineCall, calls_in, quoted_code
from napkin_core.sql.script import Script
from napkin_core.sql.statements import Statement, StatementKind
from napkin_core.sql.tokens import read_name, word
from napkin_core.templates.renderer import language_of
from napkin_core.text import Text

_TAGS = re.compile(r"\{#.*?#\}|\{%.*?%\}|\{\{.*?\}\}", re.S)


class Usage(NamedTuple):
    routine: Routine
    written: Name
    text: Text
    start: int
    end: int
    owner: Name | None
    """The table or routine whose SQL it is in."""
    is_definition: bool

    @property
    def place(self) -> Place:
        return self.text.place(self.start, self.end)


def usages_of(project: Project, routines: list[Routine]) -> list[Usage]:
    """Raises InputError for a text that may name one, but cannot be read."""
    names = {routine.name for routine in routines}
    words = {name.last.text.lower() for name in names}
    found: dict[Place, Usage] = {}
    for text, owner, defines in _texts(project):
        if any(each in text.value.lower() for each in words):
            for usage in _usages_in(project, text, owner, defines):
                if usage.routine.name in names:
                    found.setdefault(usage.place, usage)
    return [found[place] for place in sorted(found)]


def _texts(project: Project) -> Iterator[tuple[Text, Name | None, list[Routine]]]:
    for file in project.library.files:
        yield Text.read(file.path), file.name, file.routines
    for table in project.tables.values():
        with suppress(InputError):
            yield from ((text, table.name, []) for text in _texts_of(project, table))
    for path in sorted(project.scripts.renderer.included_files):
        yield Text.read(path), None, []


def _texts_of(project: Project, table: Table) -> Iterator[Text]:
    for assertion, _ in table.settings.each("assertions"):
        assert isinstance(assertion, Map)
        for key in assertion.keys() & {*QUERIES, "expression", "where"}:
            yield Text.in_yaml(assertion[key], assertion.at(key))
    for text in [*project.scripts.hook_texts(table), *project.scripts.sources(table)]:
        yield text
        # Rendering finds the files that it includes.
        for is_init in (True, False):
            with suppress(InputError):
                project.scripts.render(table, text, is_init)


def _usages_in(
    project: Project, text: Text, owner: Name | None, defines: list[Routine]
) -> Iterator[Usage]:
    is_template = language_of(text.value) != "none"
    plain = _TAGS.sub(lambda tag: " " * len(tag[0]), text.value) if is_template else text.value
    statements = Script(Text(plain, text.locate), project.dialect).statements
    subjects = [s.subject for s in statements if s.kind is StatementKind.FUNCTION and s.subject]
    own = {s.name for s in subjects if not any(r.name.ends_with(s.name) for r in defines)}
    for subject in subjects:
        for routine in [r for r in defines if r.name.ends_with(subject.name)][:1]:
            yield Usage(routine, subject.name, text, subject.start, subject.end, owner, True)
    quoted = [found[1] for found in map(quoted_code, statements) if found]
    for statement in [*statements, *quoted]:
        for name, start, end in [*calls_in(statement), *_bare_mentions(statement)]:
            for routine in [] if name in own else project.library.find(name, owner)[:1]:
                yield Usage(routine, name, statement.text, start, end, owner, False)


def _bare_mentions(statement: Statement) -> Iterator[RoutineCall]:
    """As in `GRANT EXECUTE ON FUNCTION lib.half TO reader`."""
    tokens = statement.tokens
    if word(tokens[0]) not in ("COMMENT", "GRANT", "REVOKE", "ALTER", "DROP"):
        return
    for index, token in enumerate(tokens[:5], 1):
        if word(token) in ("FUNCTION", "MACRO", "PROCEDURE", "ROUTINE"):
            index += 2 * (index < len(tokens) and word(tokens[index]) == "IF")
            if found := read_name(tokens, index, statement.dialect):
                yield RoutineCall(found[0], tokens[index].start, tokens[found[1] - 1].end + 1)
