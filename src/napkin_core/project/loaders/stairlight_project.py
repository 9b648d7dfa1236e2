"""A StairLight folder as a project, with its undefined variables left blank."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

from napkin_core.common.errors import InputError
from napkin_core.common.files import line_at
from napkin_core.common.flags import Request
from napkin_core.common.mapped_text import Edit, Text
from napkin_core.common.names import Name
from napkin_core.common.redaction import Redactor
from napkin_core.common.remote_files import address_of
from napkin_core.common.yaml.document import Map, placed
from napkin_core.diagnostics import COMMAND_LINE, Diagnostic, Place, Severity
from napkin_core.project.catalog import Match, parsed_name
from napkin_core.project.entries import Table
from napkin_core.project.loaders import stairlight
from napkin_core.project.loaders.base import Loader
from napkin_core.project.loaders.stairlight import Config, MappedTable, Template
from napkin_core.project.plugins import Plugins
from napkin_core.project.project import Project, Read, TableSql
from napkin_core.project.spec.model import Spec
from napkin_core.sql.parser.script import Script

BLANK = "napkin_undefined"

_PATH = re.compile(r"""[^\W\d]\w*(?:\.\w+\b(?!\s*\()|\[\s*(?:'\w+'|"\w+")\s*\])*""")


class _Blank(str):
    """Prints as one word, is false and empty, and gives itself for any attribute or call."""

    def __getattr__(self, name: str) -> Self:
        # Jinja asks for these to learn how to call a value.
        if name.startswith(("_", "jinja_")):
            raise AttributeError(name)
        return self

    def __call__(self, *arguments: object, **named: object) -> Self:
        return self

    def __bool__(self) -> bool:
        return False

    def __iter__(self) -> Iterator[str]:
        return iter(())


class BlankRendering(NamedTuple):
    text: Text | None
    undefined: dict[str, Diagnostic]
    """By dotted name, such as `params.day`."""
    errors: tuple[Diagnostic, ...] = ()


def render_with_blanks(
    render: Callable[[Mapping[str, Any]], Text], variables: Mapping[str, Any]
) -> BlankRendering:
    undefined: dict[str, Diagnostic] = {}
    while True:
        try:
            return BlankRendering(render(variables), undefined)
        except InputError as error:
            problem = error.diagnostics[0]
            name = problem.code == "undefined-variable" and _name_at(problem.place)
            if not name or name in undefined:
                return BlankRendering(None, undefined, error.diagnostics)
            undefined[name] = replace(problem, message=f'"{name}" is not defined')
            variables = with_value(variables, name, _Blank(BLANK))


def with_value(variables: Mapping[str, Any], name: str, value: object) -> dict[str, Any]:
    """A copy, with a value at a dotted name."""
    first, _, rest = name.partition(".")
    inner = variables.get(first)
    if rest:
        value = with_value(inner if isinstance(inner, Mapping) else {}, rest, value)
    return {**variables, first: value}


def _name_at(place: Place) -> str | None:
    paths = _PATH.finditer(line_at(place) or "")
    path = next((p[0] for p in paths if p.start() < place.column <= p.end()), None)
    return path and ".".join(re.findall(r"\w+", path))


_FULL_NAME = 3
_DOLLAR = re.compile(r"\$(?:\{(\w+)\}|([^\W\d]\w*))")
_BEFORE_A_TABLE = re.compile(r"\b(?:from|join)\s+`?$", re.I)


class MappedProject(Project):
    """Unlike a spec, it lets several files feed one table, and a variable stay undefined."""

    def __init__(self, config: Config, dialect: str, redactor: Redactor) -> None:
        place = Place(config.file)
        document = Map(place)
        document.put("parser_dialect", dialect, Place(COMMAND_LINE))
        document.put("app_name", config.file.parent.name, place)
        document.put("sql_folder", _common_folder(config), place)
        # Nothing beside the config is a schema.
        document.put("schema_folder", config.file.name, place)
        document.put("stairlight", placed({"config": config}, place), place)
        super().__init__(Spec(config.file, document, {}, Plugins(place), Request()), redactor)
        self.config = config
        self._builds = config.builds(self.dialect)
        self._warnings: dict[Table, list[Diagnostic]] = {}

    def _loaders(self) -> dict[str, type[Loader]]:
        """The tables of installed plugins belong to specs, so their loaders are left out."""
        self.spec.plugins.add_built_in(stairlight)
        return {"stairlight": super()._loaders()["stairlight"]}

    def warnings(self, table: Table) -> list[Diagnostic]:
        self.sql(table)
        return [replace(d, severity=Severity.WARNING) for d in self._warnings[table]]

    def rendering(self, template: Template, target: MappedTable | None) -> BlankRendering:
        try:
            source = Text.read(template.path)
        except InputError as error:
            return BlankRendering(None, {}, error.diagnostics)
        variables: dict[str, Any] = {"params": {}, **(target.variables if target else {})}
        renderer = self.scripts.renderer
        text, undefined, errors = render_with_blanks(
            lambda values: renderer.render(source, values, "auto"), variables
        )
        if text and self.config.is_later_format:
            edits = list(_substitutions(text, variables, undefined))
            text = text.edited(edits, 0, len(text.value))
        ignored = target.ignored if target else ()
        wanted = {
            name: replace(problem, hint="give it a value in the mapping")
            for name, problem in undefined.items()
            if not any(re.match(rf"{re.escape(name)}\b", each) for each in ignored)
        }
        return BlankRendering(text, wanted, errors)

    def find(self, name: Name, table: Table, place: Place | None = None) -> Match | None:
        return None if BLANK in str(name) else super().find(name, table, place)

    def _read_sql(self, table: Table, sql: TableSql) -> None:
        warnings = self._warnings[table] = []
        for template, target in self._builds[table.name]:
            text, undefined, errors = self.rendering(template, target)
            warnings += [*undefined.values(), *errors]
            try:
                sql.first += [self._script(text, template)] if text else []
            except InputError as error:
                warnings += error.diagnostics
        if not sql.first:
            raise InputError(warnings.pop())
        for script in sql.first:
            for reference in script.references:
                if match := self.find(reference.name, table):
                    sql.reads.append(Read(match, script.text, reference.start, reference.end))

    def _script(self, text: Text, template: Template) -> Script:
        """With the prefix written into each short name, since it differs from file to file."""
        script = Script(text, self.dialect)
        if template.prefix is None:
            return script
        prefix = parsed_name(template.prefix[0], self.dialect, template.prefix[1])
        edits = []
        for reference in script.references:
            name, missing = reference.name, _FULL_NAME - len(reference.name.parts)
            if missing > 0 and name not in self.tables:
                full = Name(prefix.parts[:missing] + name.parts, name.case)
                edits.append(Edit(reference.start, reference.end, self.dialect.sql(full)))
        return Script(text.edited(edits, 0, len(text.value)), self.dialect) if edits else script


def _common_folder(config: Config) -> str:
    """Where includes are looked for: the nearest folder that holds every template."""
    local = {path.parent for path in config.templates if address_of(path) is None}
    folders = local or {path.parent for path in config.templates}
    first = min(folders, default=config.file.parent)
    shared = (f for f in (first, *first.parents) if all(o.is_relative_to(f) for o in folders))
    return str(next(shared))


def _substitutions(
    text: Text, variables: Mapping[str, Any], undefined: dict[str, Diagnostic]
) -> Iterator[Edit]:
    """`$name` with no value is plain SQL, unless it stands where a table should."""
    for found in _DOLLAR.finditer(text.value):
        name, start = found[1] or found[2], found.start()
        if name in variables:
            yield Edit(*found.span(), str(variables[name]))
        elif found[1] or _BEFORE_A_TABLE.search(text.value, max(start - 200, 0), start):
            message = f'"{name}" is not defined'
            place = text.place(*found.span())
            undefined.setdefault(name, Diagnostic("undefined-variable", message, place))
            yield Edit(*found.span(), BLANK)
