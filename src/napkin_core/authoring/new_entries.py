"""Writes a new table or routine, where the spec will find it."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from napkin_core.common.files import relative, shown
from napkin_core.common.names import PLAIN_WORD, Name
from napkin_core.common.yaml.editing import Edits
from napkin_core.diagnostics import InputError, Place, UsageError
from napkin_core.project.backends import backend_of, dialect_of
from napkin_core.project.loaders import discovery
from napkin_core.project.project import Project
from napkin_core.project.spec.model import Spec
from napkin_core.sql.dialect import Dialect

Reload = Callable[[], Project]

_QUERY = "-- Say here what one row is, and write the query.\nSELECT 1 AS id\n"
_TEST = "\n-- Each statement below is a test.\nSELECT assert.equals(2, {name}(1));\n"


def create_table(project: Project, text: str, settings: dict[str, Any], load: Reload) -> list[Path]:
    """Gives the files that it wrote."""
    if not re.fullmatch(r"(\w[\w-]*\.){0,2}\w+", text):
        raise UsageError(f'"{text}" is no name for a table: write one such as shop.orders')
    name, path = _table_file(project, project.dialect.name_of(text))
    if entry := project.catalog.named(name):
        raise UsageError(f"{entry.name} exists, in {shown(entry.place.file)}")
    edits = Edits(project.masker)
    if not path.exists():
        edits.write(path, _QUERY)
    edits.set(project.spec.file, ["tables", str(name)], settings)
    written = edits.save()
    try:
        if len(load().tables) != len(project.tables) + 1:
            raise UsageError(f"discover.tables would give {shown(path)} another name than {name}")
    except (InputError, UsageError):
        edits.undo()
        raise
    return written


def _table_file(project: Project, name: Name) -> tuple[Name, Path]:
    """Puts the file where a `discover` glob would give it that name, or else in the SQL folder."""
    spec, parts = project.spec, [part.text for part in name.parts]
    prefix = list(filter(None, (spec.default_prefix or "").split(".")))
    spellings = ([*prefix, *parts][-3:], parts, [".".join(parts)], parts[1:], parts[-1:])
    for rule in spec.discover.tables:
        root, pattern = discovery.split_glob(spec, rule)
        for below in _matching_paths(pattern, spellings, "query.sql"):
            found = discovery.name_by_rule(rule, root / below, root, project.dialect)
            if found.ends_with(name):
                return found, root / below
    return name, project.scripts.sql_folder / f"{'/'.join(parts)}.sql"


def create_routine(spec: Spec, text: str, is_procedure: bool, load: Reload) -> list[Path]:
    """Gives the files that it wrote."""
    dialect = dialect_of(spec, backend_of(spec))
    if not re.fullmatch(rf"([\w-]+\.)*{PLAIN_WORD.pattern}", text):
        raise UsageError(f'"{text}" is no name for a routine: write one such as lib.half')
    name, edits = dialect.name_of(text), Edits()
    path = _routine_file(spec, name, "stored_procedure.sql" if is_procedure else "udf.sql", edits)
    if path.exists():
        raise UsageError(f"{shown(path)} exists")
    edits.write(path, _template(dialect, is_procedure).format(name=dialect.sql(name)))
    written = edits.save()
    try:
        _verify(load(), path)
    except (InputError, UsageError):
        edits.undo()
        raise
    return written


def _template(dialect: Dialect, is_procedure: bool) -> str:
    template = dialect.procedure_template if is_procedure else dialect.function_template
    if template is None:
        kind = "procedure" if is_procedure else "SQL function"
        raise UsageError(f"napkin writes no {kind} for {dialect.title}")
    return "-- Say here what it does.\n" + template + ("" if is_procedure else _TEST)


def _routine_file(spec: Spec, name: Name, file: str, edits: Edits) -> Path:
    """Adds a glob to the spec where none would find the file."""
    own = [rule for rule in spec.discover.routines if not rule.external]
    globs = [discovery.split_glob(spec, rule) for rule in own]
    parts = [part.text for part in name.parts]
    prefix = filter(None, (spec.default_prefix or "").split("."))
    spellings = (parts, [*prefix, *parts], [".".join(parts)], parts[1:])
    for root, pattern in globs:
        if below := next(_matching_paths(pattern, spellings, file), None):
            return root / below
    root, pattern = spec.path("../routines", Place(spec.file)), "**/*.sql"
    if globs and Path(globs[0][1]).name in discovery.ROUTINE_FILES:
        root, pattern = globs[0][0], Path(globs[0][1]).with_name(file).as_posix()
    below = next(_matching_paths(pattern, spellings, file), None)
    if below is None:
        raise UsageError(f"{name} has too few or too many parts for {shown(root)}/{pattern}")
    rule = {"files": f"{relative(root, spec.file.parent).as_posix()}/{pattern}"}
    rules = edits.get(spec.file, ["discover", "routines"]) or []
    edits.set(spec.file, ["discover", "routines"], [*rules, rule])
    return root / below


def _matching_paths(pattern: str, spellings: Iterable[list[str]], file: str) -> Iterator[str]:
    paths = ("/".join(each) + end for each in spellings if each for end in (".sql", f"/{file}"))
    return filter(discovery.glob_regex(pattern).fullmatch, paths)


def _verify(project: Project, path: Path) -> None:
    own = next((file for file in project.library.files if file.path == path), None)
    if own is None:
        raise UsageError(f"discover.routines leaves out {shown(path)}")
    for routine in project.library.routines:
        if routine.name == own.name and routine not in own.routines:
            raise UsageError(f"{own.name} exists, in {shown(routine.place.file)}")
