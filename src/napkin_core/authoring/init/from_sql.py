"""Writes a spec for SQL files that exist already."""

import glob
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from napkin_core.common.files import absolute, relative, shown
from napkin_core.common.flags import DEFAULT_SPEC
from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name, spelt
from napkin_core.common.yaml.writer import as_inline
from napkin_core.diagnostics import InputError, Place, UsageError
from napkin_core.project.backends import BACKENDS
from napkin_core.project.catalog import parsed_name
from napkin_core.project.dialects import dialect_named
from napkin_core.project.loaders.discovery import path_name
from napkin_core.project.schema_files import definitions_in, without_psql_commands
from napkin_core.project.schema_files.create_table import is_pg_dump, unread_statements
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.parser.script import Script
from napkin_core.sql.parser.statements import StatementKind

_TAGS = re.compile(r"\{%.*?%\}|\{#.*?#\}|\{\{[#^/!].*?\}\}", re.S)
_VARIABLE = re.compile(r"\{\{[-{&]?\s*([^\W\d]\w*)\s*(?:\|[^}]*)?-?\}\}")
_ANY_CASE = "**/*.[sS][qQ][lL]"
_GIVEN = ("this", "cutoff", "until")


class _File(NamedTuple):
    path: Path
    role: str
    name: Name
    names_itself: bool = False
    reads: tuple[Name, ...] = ()
    defines: tuple[Name, ...] = ()
    variables: tuple[str, ...] = ()


def spec_for(folder: Path, dialect_name: str, project: Path, name: str) -> dict[str, str]:
    dialect = dialect_named(dialect_name)
    root = absolute(folder, Path.cwd())
    if not root.is_dir():
        raise UsageError(f"--from-sql takes a folder, and {shown(root)} is not one")
    paths = [root / match for match in glob.glob(_ANY_CASE, root_dir=root, recursive=True)]
    files = [_read(path, root, dialect) for path in sorted(paths) if path.is_file()]
    if not any(file.role == "tables" for file in files):
        raise UsageError(f"no .sql file under {shown(root)} holds a query")
    files = [f._replace(role="tables") if _is_bad_schema(f, dialect) else f for f in files]
    start = relative(root, (project / DEFAULT_SPEC).parent).as_posix()
    lines = [f"app_name: {as_inline(name)}", *_lines(files, root, start, dialect)]
    return {DEFAULT_SPEC: "\n".join(lines) + "\n"}


def _is_bad_schema(file: _File, dialect: Dialect) -> bool:
    """A schema file is not rendered, and one that cannot be read stops the whole spec."""
    try:
        if file.role == "sources" and not file.defines:
            definitions_in(file.path, dialect)
    except InputError:
        return True
    return False


def _read(path: Path, root: Path, dialect: Dialect) -> _File:
    """A file that cannot be read becomes a table, so that its check says why."""
    name = parsed_name(".".join(path_name(path, root)), dialect, Place(path))
    try:
        text = Text.read(path)
        variables = tuple(v for v in _VARIABLE.findall(text.value) if v not in _GIVEN)
        plain = re.sub(r"\{\{.*?\}\}", "__template__", _TAGS.sub(" ", text.value))
        script = Script(without_psql_commands(Text(plain, text.locate)), dialect)
    except InputError:
        return _File(path, "tables", name)
    statements, header = script.statements, script.header
    tables = [s for s in statements if s.kind is StatementKind.TABLE and not s.query]
    defines = tuple(s.subject.name for s in tables if s.subject)
    if is_pg_dump(script):
        return _File(path, "sources", name, defines=defines)
    routines = [s for s in statements if s.kind is StatementKind.FUNCTION and not s.is_temporary]
    starts_with_routine = bool(routines) and routines[0] is statements[0]
    if routines and len(routines) == len(statements):
        return _File(path, "routines", name)
    has_query = header.query if header else any(s.kind is StatementKind.QUERY for s in statements)
    if has_query:
        if starts_with_routine and not dialect.is_duckdb:
            return _File(path, "sources" if header else "routines", name)
        if header and header.subject and not name.ends_with(header.subject.name):
            name = header.subject.name
        reads = tuple(r.name for r in script.references if "__template__" not in str(r.name))
        return _File(path, "tables", name, header is not None, reads, variables=variables)
    # Among the sources, `validate` reports each statement that nothing checks.
    is_source = header is not None or any(unread_statements(script))
    return _File(path, "sources" if is_source else "other", name, defines=defines)


def _lines(files: list[_File], root: Path, start: str, dialect: Dialect) -> Iterator[str]:
    def glob_of(file: _File) -> str:
        return as_inline(glob.escape(f"{start}/{file.path.relative_to(root).as_posix()}"))

    backend = next((b.name for b in BACKENDS if b.dialect is dialect), None)
    yield f"backend: {backend}" if backend else f"parser_dialect: {dialect.name}"
    yield f"sql_folder: {as_inline(start)}"
    tables = [file for file in files if file.role == "tables"]
    if variables := sorted({variable for file in tables for variable in file.variables}):
        yield "\n# The templates use these. Give each a value."
        yield "# vars:"
        yield from (f"#   {variable}:" for variable in variables)
    pattern, names = _naming(tables, dialect)
    yield "\ndiscover:\n  tables:"
    matching = "**/*.sql" if all(file.path.suffix == ".sql" for file in files) else _ANY_CASE
    yield f"    - files: {as_inline(f'{glob.escape(start)}/{matching}')}"
    yield f"      name: {as_inline(pattern)}"
    if others := [file for file in files if file.role != "tables"]:
        yield "      exclude:  # these build no table from one query"
        yield from (f"        - {glob_of(file)}" for file in others)
    if schemas := [file for file in files if file.role == "sources"]:
        yield "  sources:"
        yield from (f"    - files: {glob_of(file)}" for file in schemas)
    if routines := [file for file in files if file.role == "routines"]:
        yield "  routines:  # take out `external` to have a run publish them"
        yield from (f"    - files: {glob_of(file)}\n      external: true" for file in routines)

    known = {*names, *(defined for file in schemas for defined in file.defines)}
    unbuilt = {read for file in tables for read in file.reads} - known
    missing = [name for name in unbuilt if not re.fullmatch(dialect.system_tables, str(name), re.I)]
    if missing:
        yield "\n# No file builds these. Declare their columns, to have their readers checked:"
        yield "#   raw.orders: {columns: {id: int, status: text}}"
        yield "#   raw.orders: {columns: ../ddl/orders.sql}"
        yield "sources:"
        yield from (f"  {as_inline(spelt(name))}: {{}}" for name in sorted(missing, key=str))


def _naming(tables: list[_File], dialect: Dialect) -> tuple[str, list[Name]]:
    """The pattern under which the files find one another most often."""
    reads = Counter(read for file in tables for read in file.reads)
    stems = {dialect.tables.key(file.name.last.text) for file in tables}
    prefixes = {
        ".".join(p.text for p in read.parts[:n])
        for read in reads
        if read.key[-1] in stems
        for n in range(1, len(read.parts))
    }
    patterns = ["{path}", "{stem}", "{parent}.{stem}"]
    patterns += [f"{prefix}.{end}" for prefix in sorted(prefixes) for end in patterns]

    def names(pattern: str) -> list[Name]:
        return [_named(file, pattern, dialect) for file in tables]

    def merit(pattern: str) -> tuple[bool, int]:
        found = names(pattern)
        own_reads = sum(file.reads.count(name) for name, file in zip(found, tables, strict=True))
        return len(set(found)) == len(found), sum(reads[name] for name in found) - own_reads

    best = max(patterns, key=merit)
    return best, names(best)


def _named(file: _File, pattern: str, dialect: Dialect) -> Name:
    if file.names_itself:
        return file.name
    own = file.path.parent if file.path.name in ("query.sql", "view.sql") else file.path
    values = {"path": str(file.name), "stem": own.name.partition(".")[0], "parent": own.parent.name}
    text = re.sub(r"\{(\w+)\}", lambda field: values[field[1]], pattern)
    return parsed_name(text, dialect, Place(file.path))
