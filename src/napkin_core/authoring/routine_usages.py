"""Finds routines by a pattern, and their usages in every branch of the project's templates."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from napkin_core.checks.model import Check
from napkin_core.common.files import shown
from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.common.yaml.document import Map, read_document
from napkin_core.diagnostics import Diagnostic, InputError, Place, UsageError, did_you_mean
from napkin_core.project.catalog import typed_name
from napkin_core.project.entries import Table
from napkin_core.project.loaders.discovery import FOLDER_FILES
from napkin_core.project.project import Project
from napkin_core.project.routines import RoutineFile
from napkin_core.project.templates.renderer import language_of
from napkin_core.sql.parser.routines import Routine, RoutineCall, calls_in, quoted_code
from napkin_core.sql.parser.script import Script
from napkin_core.sql.parser.statements import Statement, StatementKind
from napkin_core.sql.parser.tokens import read_name, word

_TAGS = re.compile(r"\{#.*?#\}|\{%.*?%\}|\{\{.*?\}\}", re.S)
_COMMENTS = re.compile(r"((?:^[ \t]*--.*\n)+|/\*(?s:(?!/\*).)*?\*/)\s*\Z", re.M)


def captures(pattern: Name, name: Name) -> tuple[str, ...] | None:
    """Gives the text that each `*` stands for, if the pattern matches the end of the name."""
    regex = "([^.]*)".join(map(re.escape, str(pattern).split("*")))
    end = ".".join(part.text for part in name.parts[-len(pattern.parts) :])
    found = re.fullmatch(regex, end, re.I)
    return found.groups() if found else None


def matching_names(project: Project, text: str | None) -> list[Name]:
    """A file that cannot be read counts, under its path's name."""
    files = project.library.files
    if not files:
        raise UsageError("the spec has no routines; `napkin routine create` writes one")
    every = [name for file in files for name in [r.name for r in file.routines] or [file.name]]
    pattern = typed_name(text or "*", project.dialect)
    found = [name for name in dict.fromkeys(every) if captures(pattern, name) is not None]
    if not found:
        ends = (".".join(p.text for p in name.parts[-len(pattern.parts) :]) for name in every)
        hint = did_you_mean(str(pattern), ends) or "`napkin routine info` lists them"
        raise UsageError(f"no routine matches {text}; {hint}")
    return found


def matching_routines(project: Project, text: str | None) -> list[Routine]:
    names = set(matching_names(project, text))
    if problems := [d for f in project.library.files if f.name in names for d in f.problems]:
        raise InputError(*problems)
    return [routine for routine in project.library.routines if routine.name in names]


class Usage(NamedTuple):
    """One place where SQL calls, defines or mentions a routine."""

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
        yield file.text or Text.read(file.path), file.name, file.routines
    for table in project.tables.values():
        with suppress(InputError):
            yield from ((text, table.name, []) for text in _texts_of(project, table))
    for path in sorted(project.scripts.renderer.included_files):
        yield Text.read(path), None, []


def _texts_of(project: Project, table: Table) -> Iterator[Text]:
    for assertion in table.assertions:
        yield from assertion.texts.values()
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
    """Finds names that are not calls, as in `GRANT EXECUTE ON FUNCTION lib.half TO reader`."""
    tokens = statement.tokens
    if word(tokens[0]) not in ("COMMENT", "GRANT", "REVOKE", "ALTER", "DROP"):
        return
    for index, token in enumerate(tokens[:5], 1):
        if word(token) in ("FUNCTION", "MACRO", "PROCEDURE", "ROUTINE"):
            if index < len(tokens) and word(tokens[index]) == "IF":
                index += 2
            if found := read_name(tokens, index, statement.dialect):
                yield RoutineCall(found[0], tokens[index].start, tokens[found[1] - 1].end + 1)


def facts_of(project: Project, routine: Routine, usages: list[Usage] | None) -> dict[str, Any]:
    file = next(file for file in project.library.files if routine in file.routines)
    kind = "table function" if routine.columns else "function"
    facts = {
        "name": str(routine.name),
        "kind": "procedure" if "PROCEDURE" in routine.traits else kind,
        "signature": routine.signature(project.dialect),
        "returns": routine.returns.sql(project.dialect) if routine.returns else None,
        "description": _description(file, routine),
        "file": shown(file.path),
        "calls": list(dict.fromkeys(str(r.name) for r in project.library.callees(routine))),
        "tests": len(file.tests[routine]),
    }
    if usages is None:
        return facts
    calls = (u for u in usages if u.routine.name == routine.name and not u.is_definition)
    return facts | {"usages": [_usage(u) for u in calls if not _is_in_tests(u, file)]}


def _is_in_tests(usage: Usage, file: RoutineFile) -> bool:
    tests = (test.statement for each in file.tests.values() for test in each)
    ends = ((s.text.locate(s.extent[0]), s.text.locate(s.extent[1] - 1)) for s in tests)
    place = usage.place
    return place.file == file.path and any(first <= place <= last for first, last in ends)


def _usage(usage: Usage) -> dict[str, Any]:
    file, line = usage.place[:2]
    return {"file": shown(file), "line": line, "by": usage.owner and str(usage.owner)}


def _description(file: RoutineFile, routine: Routine) -> str | None:
    """Reads the metadata.yaml in the routine's own folder, or else the comment above it."""
    metadata = file.path.with_name("metadata.yaml")
    with suppress(InputError):
        written = read_document(metadata) if file.path.name in FOLDER_FILES else None
        if isinstance(written, Map) and written.get("description"):
            return " ".join(str(written["description"]).split())
    assert routine.statement is not None
    comment = _COMMENTS.search(routine.statement.text.value[: routine.statement.extent[0]])
    return " ".join(re.sub(r"(?m)^\s*--|/\*|\*/", "", comment[1]).split()) if comment else None


def fact_lines(facts: dict[str, Any]) -> Iterator[str]:
    yield facts["signature"] + (f" -> {facts['returns']}" if facts["returns"] else "")
    for key in ("description", "kind", "file", "calls", "tests"):
        if value := ", ".join(facts[key]) if key == "calls" else facts[key]:
            yield f"  {key}: {value}"
    if "usages" in facts:
        yield "  usages:" if facts["usages"] else "  usages: none"
        yield from (f"    {usage['file']}:{usage['line']}" for usage in facts["usages"])


def description_checks(project: Project) -> Iterator[Check]:
    """Gives a check for each routine, which fails unless the routine is described."""

    def problems(file: RoutineFile, name: Name) -> Iterator[Diagnostic]:
        yield from file.problems
        for routine in (each for each in file.routines if each.name == name):
            if not facts_of(project, routine, None)["description"]:
                hint = "write a comment above it, or a description in its folder's metadata.yaml"
                yield Diagnostic("undescribed", f"{name} has no description", routine.place, hint)

    for file in project.library.files:
        for name in dict.fromkeys(routine.name for routine in file.routines) or [file.name]:
            path = ("routines", str(name), "docs")
            yield Check(path, Place(file.path), partial(problems, file, name), "docs")
