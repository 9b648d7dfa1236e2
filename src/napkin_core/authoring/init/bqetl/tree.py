"""The folders of a bqetl tree, the SQL in each, and what a spec cannot say of them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from napkin_core.common.files import absolute, shown
from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name, Part
from napkin_core.common.yaml.document import Map, read_document
from napkin_core.diagnostics import InputError, Place, UsageError
from napkin_core.project.loaders.discovery import QUERY_FILES, ROUTINE_FILES
from napkin_core.project.plugins import Plugins
from napkin_core.project.templates.renderer import Renderer
from napkin_core.sql.dialects.bigquery import BIGQUERY
from napkin_core.sql.parser.script import Script
from napkin_core.sql.parser.tokens import parameters

_BLANK = "napkin_has_no_value"
_UNDEFINED = re.compile(r'"(\w+)" is not defined')


@dataclass
class Query:
    """Facts about a table's SQL. There are none for SQL that cannot be read."""

    reads: dict[Name, None] = field(default_factory=dict)
    first_reads: set[Name] = field(default_factory=set)
    parameters: set[str] = field(default_factory=set)
    blanks: list[str] = field(default_factory=list)
    """Variables with no value, which stand only in comments."""
    creates: Name | None = None
    has_branches: bool = False
    obstacle: str | None = None
    """The reason for which it cannot be a table of the spec."""


@dataclass(eq=False)
class Folder:
    """The folder of one table, view or routine in a bqetl tree."""

    path: Path
    name: Name
    files: list[str]
    metadata: Map
    main: str | None = None
    """The file that builds it, or the first of its parts."""
    query: Query = field(default_factory=Query)
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def parts(self) -> list[str]:
        return [name for name in self.files if re.fullmatch(r"part.*\.sql", name)]

    @property
    def is_view(self) -> bool:
        return self.main in ("view.sql", "materialized_view.sql")

    @property
    def is_routine(self) -> bool:
        return any(file in ROUTINE_FILES for file in self.files)

    @property
    def is_table(self) -> bool:
        return self.main is not None and self.query.obstacle is None


class Tree:
    """A checkout in the layout of bigquery-etl, and what the spec does not carry over from it."""

    def __init__(self, given: Path) -> None:
        self.root = absolute(given, Path.cwd())
        self.omissions: dict[str, list[str]] = defaultdict(list)
        if not self.root.is_dir():
            raise UsageError(f"--from-bqetl takes a folder, and {shown(self.root)} is not one")
        if self.root.name == "sql" and not (self.root / "sql").is_dir():
            self.root = self.root.parent
        self.defaults = self.document(self.root / "bqetl_project.yaml").map("default")
        self.sql = absolute(str(self.defaults.get("sql_dir") or "sql"), self.root)
        self._renderer = Renderer(BIGQUERY, self.root, Plugins(Place(self.root)), False)

    def omit(self, reason: str, item: object) -> None:
        self.omissions[reason].append(str(item))

    def omissions_report(self, most: int | None = None) -> str:
        lines = []
        for reason, items in sorted(self.omissions.items()):
            lines += [f"{reason} ({len(items):,}):", *(f"  {item}" for item in items[:most])]
            if most and len(items) > most:
                lines.append(f"  and {len(items) - most:,} more")
        return "".join(f"{line}\n" for line in lines)

    def relative(self, path: Path) -> str:
        return shown(path, self.root)

    def document(self, path: Path) -> Map:
        try:
            found = read_document(path) if path.is_file() else None
        except InputError as error:
            self.note_unreadable(error)
            found = None
        if found is not None and not isinstance(found, Map):
            self.omit("Files that cannot be read", f"{self.relative(path)}: not a map")
        return found if isinstance(found, Map) else Map(Place(path))

    def note_unreadable(self, error: InputError) -> None:
        problem = error.diagnostics[0]
        where = f"{self.relative(problem.place.file)}:{problem.place.line}"
        self.omit("Files that cannot be read", f"{where}: {problem.message}")

    def folders(self) -> Iterator[Folder]:
        for path in sorted(filter(Path.is_dir, self.sql.glob("[!._]*/[!.]*/[!.]*"))):
            files = sorted(file.name for file in path.glob("[!.]*") if file.is_file())
            name = Name(tuple(map(Part.of, path.parts[-3:])), BIGQUERY.tables)
            folder = Folder(path, name, files, self.document(path / "metadata.yaml"))
            choices = (*QUERY_FILES, *folder.parts, "script.sql")
            folder.main = next((file for file in choices if file in files), None)
            if folder.main:
                self._read_query(folder)
            yield folder

    def _read_query(self, folder: Folder) -> None:
        names = folder.parts if folder.main in folder.parts else [str(folder.main)]
        try:
            for text in (Text.read(folder.path / name) for name in names):
                first, update = (self._render(text, folder.query, flag) for flag in (True, False))
                folder.query.has_branches |= first.value != update.value
                self._read_script(folder, Script(first, BIGQUERY))
                folder.query.first_reads.update(folder.query.reads)
                if first.value != update.value:
                    self._read_script(folder, Script(update, BIGQUERY))
        except InputError as error:
            if error.diagnostics[0].code == "undefined-variable":
                folder.query.obstacle = "Templates that need values which only bqetl has"
            elif folder.main == "script.sql":
                folder.query.obstacle = "Scripts that do not end in a query for their table"
            else:
                self.note_unreadable(error)
        except RecursionError:
            self.omit("Files that cannot be read", f"{folder.name}: nested too deeply")

    def _render(self, text: Text, query: Query, is_init: bool) -> Text:
        """bqetl writes nothing for a variable that has no value, and comments rely on that."""
        while True:
            variables = {"is_init": lambda: is_init, **dict.fromkeys(query.blanks, _BLANK)}
            try:
                return self._renderer.render(text, variables, "auto")
            except InputError as error:
                problem = error.diagnostics[0]
                missing = _UNDEFINED.fullmatch(problem.message)
                if missing and missing[1] not in query.blanks:
                    query.blanks.append(missing[1])
                elif query.blanks:
                    raise _needs_values(problem.place) from None
                else:
                    raise

    def _read_script(self, folder: Folder, script: Script) -> None:
        query = folder.query
        tokens = [token for statement in script.statements for token in statement.tokens]
        if query.blanks and any(_BLANK in token.text for token in tokens):
            raise _needs_values(script.text.locate(0))
        created = script.header.subject if script.header else None
        query.creates = created.name if created else None
        if folder.main == "script.sql" and script.result is not script.statements[-1]:
            raise InputError.at(script.result.place, "bad-script", "more follows the query")
        query.parameters |= {token.text[1:].lower() for token in parameters(tokens, script.text)}
        query.reads |= dict.fromkeys(reference.name for reference in script.references)


def _needs_values(place: Place) -> InputError:
    return InputError.at(place, "undefined-variable", "the template needs values")
