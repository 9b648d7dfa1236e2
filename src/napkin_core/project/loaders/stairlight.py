"""Reads a folder with StairLight's stairlight.yaml and mapping.yaml, in either of their formats."""

import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from napkin_core.common import remote_files
from napkin_core.common.files import absolute, located, missing_file, shown
from napkin_core.common.flags import Request
from napkin_core.common.mapped_text import Edit, Text
from napkin_core.common.names import Name
from napkin_core.common.redaction import Redactor
from napkin_core.common.yaml.document import Map, placed, read_document
from napkin_core.diagnostics import (
    COMMAND_LINE,
    Diagnostic,
    InputError,
    Place,
    Severity,
    UsageError,
    did_you_mean,
)
from napkin_core.hooks import hookimpl
from napkin_core.project.catalog import Match, parsed_name
from napkin_core.project.entries import Table
from napkin_core.project.loaders.base import Loader
from napkin_core.project.loaders.discovery import files_matching
from napkin_core.project.plugins import Plugins
from napkin_core.project.project import Project, Read, TableSql
from napkin_core.project.spec.model import Spec
from napkin_core.project.templates.context import Variables
from napkin_core.project.templates.renderer import BLANK, BlankRendering, render_with_blanks
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.parser.script import Script

_SYNONYMS = {
    "templatesourcetype": "type",
    "filesystempath": "path",
    "bucketname": "bucket",
    "tablename": "table",
    "parameters": "params",
}
_KINDS = {"fs": "fs", "file": "fs", "gcs": "gcs"}
_OTHER_KINDS = ("dbt", "redash", "s3")

_FULL_NAME = 3
_DOLLAR = re.compile(r"\$(?:\{(\w+)\}|([^\W\d]\w*))")
_BEFORE_A_TABLE = re.compile(r"\b(?:from|join)\s+`?$", re.I)


@hookimpl
def napkin_loaders() -> Mapping[str, type[Loader]]:
    return {"stairlight": StairLightLoader}


class StairLightLoader(Loader):
    """Loads the tables of a config, each at the first place where the mapping names it."""

    def tables(self) -> Iterator[Table]:
        for name, builds in self.settings["config"].builds(self.dialect).items():
            template, target = builds[0]
            yield self.table(name, target.place, template.path)


class MappedTable(NamedTuple):
    """One table that a template builds."""

    name: str
    place: Place
    variables: dict[str, Any]
    ignored: tuple[str, ...]


@dataclass
class Template:
    """A SQL file that the config includes, and the tables that the mapping builds from it."""

    path: Path
    prefix: tuple[str, Place] | None
    targets: list[MappedTable] = field(default_factory=list)


class _Section:
    """A map whose keys may be spelt `file_suffix` or `FileSuffix`."""

    def __init__(self, value: object, place: Place, what: str) -> None:
        if not isinstance(value, Map | None):
            raise InputError.at(place, "bad-value", f"{what} must be a map")
        self.map = value or Map(place)
        plain = {key: key.lower().replace("_", "") for key in self.map}
        self._keys = {_SYNONYMS.get(word, word): key for key, word in plain.items()}

    def key(self, name: str) -> str:
        return self._keys.get(name.replace("_", ""), name)

    def at(self, name: str) -> Place:
        return self.map.at(self.key(name))

    def text(self, name: str, is_required: bool = False) -> str | None:
        value = self.map.get(self.key(name))
        if isinstance(value, dict | list):
            raise InputError.at(self.at(name), "bad-value", f"{name} must be a text")
        if value in (None, "") and is_required:
            raise InputError.at(self.at(name), "bad-value", f"this entry has no {name}")
        return None if value in (None, "") else str(value)

    def section(self, name: str) -> "_Section":
        return _Section(self.map.get(self.key(name)), self.at(name), name)

    def sections(self, name: str) -> list["_Section"]:
        items = self.map.each(self.key(name))
        return [_Section(item, place, f"each entry of {name}") for item, place in items]

    def regex(self, default: str) -> re.Pattern[str]:
        return _compiled(self.text("regex") or default, self.at("regex"))

    @property
    def kind(self) -> str | None:
        """The kind of source, or None for one that napkin does not read."""
        text = (self.text("type") or ("gcs" if self.text("bucket") else "fs")).lower()
        if text not in (*_KINDS, *_OTHER_KINDS):
            hint = did_you_mean(text, _KINDS) or "the types are fs and gcs"
            raise InputError.at(self.at("type"), "bad-value", f'there is no type "{text}"', hint)
        return _KINDS.get(text)


class _Mapping(NamedTuple):
    wanted: str
    """The end of a file's path, or its URL."""
    place: Place
    targets: list[MappedTable]

    def among(self, paths: list[Path]) -> list[Path]:
        """`a.sql` means `data.sql` only where no file has that very name."""
        if "://" in self.wanted:
            url = remote_files.as_path(self.wanted).as_posix().replace("/gcs:/", "/gs:/", 1)
            return [path for path in paths if path == Path(url)]
        ending = re.sub(r"^(\.{0,2}/)+", "", self.wanted)
        found = [path for path in paths if path.as_posix().endswith(ending)]
        return [path for path in found if path.as_posix().endswith(f"/{ending}")] or found


def config_in(folder: Path) -> Path | None:
    return folder if folder.is_file() else _yaml_named(folder, "stairlight")


class StairLightConfig:
    """The contents of a stairlight.yaml and of its mapping files."""

    def __init__(self, folder: Path) -> None:
        file = config_in(folder)
        if file is None:
            raise UsageError(f"there is no stairlight.yaml in {shown(folder)}")
        remote_files.forget()
        self.file = file
        self.notes: list[Diagnostic] = []
        self._top = _Section(read_document(file), Place(file), "the file")
        self.is_later_format = "Include" in self._top.map
        self._mappings = [m for path in self._mapping_files() for m in self._read_mappings(path)]
        self.templates = self._templates()
        self._attach_targets()

    @property
    def mapping_prefix(self) -> str:
        return self._top.section("settings").text("mapping_prefix") or "mapping"

    def builds(self, dialect: Dialect) -> dict[Name, list[tuple[Template, MappedTable]]]:
        """The templates that feed each table."""
        found: dict[Name, list[tuple[Template, MappedTable]]] = {}
        for template in self.templates.values():
            for target in template.targets:
                name = parsed_name(target.name, dialect, target.place)
                found.setdefault(name, []).append((template, target))
        return found

    def _mapping_files(self) -> list[Path]:
        settings, folder = self._top.section("settings"), self.file.parent
        patterns = settings.map.each(settings.key("mapping_files_regex"))
        if not patterns:
            return list(filter(None, [_yaml_named(folder, self.mapping_prefix)]))
        tests = [_compiled(str(text), place).fullmatch for text, place in patterns]
        paths = files_matching(folder, "**/*.y*ml", Place(self.file))
        return [p for p in paths if any(fits(str(p)) or fits(shown(p)) for fits in tests)]

    def _read_mappings(self, path: Path) -> Iterator[_Mapping]:
        top = _Section(read_document(path), Place(path), "the file")
        if top.map and not {top.key(name) for name in ("mapping", "global")} & set(top.map):
            raise InputError.at(Place(path), "bad-value", 'the file has no key "mapping"')
        shared = _variables(top.section("global"))
        for entry in top.sections("mapping"):
            if entry.kind:
                key = "uri" if entry.text("uri") else "file_suffix"
                tables = [table for table in entry.sections("tables") if table.text("table")]
                targets = [_target(table, shared) for table in tables]
                yield _Mapping(str(entry.text(key, is_required=True)), entry.at(key), targets)

    def _templates(self) -> dict[Path, Template]:
        includes = self._top.sections("include")
        if not includes:
            hint = "as in include: [{type: fs, path: sql}]"
            raise InputError.at(self._top.at("include"), "bad-value", "nothing is included", hint)
        templates: dict[Path, Template] = {}
        for include in includes:
            text = include.text("default_table_prefix")
            prefix = (text, include.at("default_table_prefix")) if text else None
            for path in self._included(include):
                templates.setdefault(path, Template(path, prefix))
        return templates

    def _included(self, include: _Section) -> list[Path]:
        if include.kind is None:
            message = f"sources of type {include.text('type')} are not read"
            self._note("bad-value", message, include.at("type"))
            return []
        paths = self._in_bucket(include) if include.kind == "gcs" else self._on_disk(include)
        if not paths:
            self._note("missing-file", "no file matches this entry", include.map.place)
        return paths

    def _in_bucket(self, include: _Section) -> list[Path]:
        bucket = str(include.text("bucket", is_required=True)).removeprefix("gs://")
        root = remote_files.as_path(f"gs://{bucket}")
        paths = self._matching(include, root, Path(), include.at("bucket"))
        remote_files.fetch(paths, include.at("bucket"))
        return paths

    def _on_disk(self, include: _Section) -> list[Path]:
        """Starts at the working directory, as StairLight does, or at the config if that fits."""
        text, place = str(include.text("path", is_required=True)), include.at("path")
        roots = [located(text, start) for start in (Path.cwd(), self.file.parent)]
        if not any(root.is_dir() for root in roots):
            raise missing_file(roots[0], place)
        roots = list(dict.fromkeys(roots))
        choices = [self._matching(include, root, Path(text), place) for root in roots]
        wanted = {Path(mapping.wanted).name for mapping in self._mappings}
        return max(choices, key=lambda paths: (len(wanted & {p.name for p in paths}), bool(paths)))

    def _matching(self, include: _Section, root: Path, written: Path, place: Place) -> list[Path]:
        wanted = include.regex(r"(?i).*\.sql")
        excludes = [e for e in self._top.sections("exclude") if e.text("regex")]
        unwanted = [e.regex("") for e in excludes if not e.text("type") or e.kind == include.kind]
        found = []
        for path in files_matching(root, "**/*", place):
            below = path.relative_to(root)
            key = (written / below).as_posix()
            is_wanted = any(map(wanted.fullmatch, (key, f"./{key}", below.as_posix())))
            if is_wanted and not any(regex.search(key) for regex in unwanted):
                found.append(path)
        return found

    def _attach_targets(self) -> None:
        by_name: dict[str, list[Path]] = {}
        for path in self.templates:
            by_name.setdefault(path.name, []).append(path)
        for mapping in self._mappings:
            namesakes = by_name.get(mapping.wanted.rpartition("/")[2], [])
            paths = mapping.among(namesakes) or mapping.among(list(self.templates))
            for path in paths:
                self.templates[path].targets += mapping.targets
            if not paths:
                hint = did_you_mean(Path(mapping.wanted).name, by_name)
                message = f"no included file matches {mapping.wanted}"
                self._note("missing-file", message, mapping.place, hint)

    def _note(self, code: str, message: str, place: Place, hint: str | None = None) -> None:
        self.notes.append(Diagnostic.warning(code, message, place, hint))


def _target(table: _Section, shared: dict[str, Any]) -> MappedTable:
    ignored = table.map.texts(table.key("ignore_parameters"))
    variables = _merged(shared, _variables(table))
    return MappedTable(str(table.text("table")), table.at("table"), variables, ignored)


def _variables(section: _Section) -> dict[str, Any]:
    """The first format's `params` are seen as `params.x` too."""
    given = _filled_in(section.section("params").map)
    return given | {"params": given} if section.key("params") == "params" else given


def _filled_in(values: dict[str, Any]) -> dict[str, Any]:
    given = ((key, value) for key, value in values.items() if value is not None)
    return {key: _filled_in(value) if isinstance(value, dict) else value for key, value in given}


def _merged(base: Any, top: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(top, dict)):
        return top
    return base | {key: _merged(base.get(key), value) for key, value in top.items()}


def _yaml_named(folder: Path, stem: str) -> Path | None:
    paths = (absolute(f"{stem}{suffix}", folder) for suffix in (".yaml", ".yml"))
    return next(filter(Path.is_file, paths), None)


def _compiled(pattern: str, place: Place) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        message = f"this is not a regular expression: {error}"
        raise InputError.at(place, "bad-value", message) from None


class StairLightProject(Project):
    """A StairLight folder, where several files may feed a table and a variable be undefined."""

    def __init__(self, config: StairLightConfig, dialect: str, redactor: Redactor) -> None:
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
        self.spec.plugins.add_built_in(sys.modules[__name__])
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
        render = partial(self.scripts.renderer.render, source, language="auto")
        text, undefined, errors = render_with_blanks(render, variables)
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
        """Writes the template's prefix into each short name, since each file has its own."""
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


def _common_folder(config: StairLightConfig) -> str:
    """Finds the nearest folder that holds every template, where includes are looked for."""
    local = {path.parent for path in config.templates if remote_files.address_of(path) is None}
    folders = local or {path.parent for path in config.templates}
    first = min(folders, default=config.file.parent)
    shared = (f for f in (first, *first.parents) if all(o.is_relative_to(f) for o in folders))
    return str(next(shared))


def _substitutions(text: Text, given: Variables, unset: dict[str, Diagnostic]) -> Iterator[Edit]:
    """`$name` with no value is plain SQL, unless it stands where a table should."""
    for found in _DOLLAR.finditer(text.value):
        name, start = found[1] or found[2], found.start()
        if name in given:
            yield Edit(*found.span(), str(given[name]))
        elif found[1] or _BEFORE_A_TABLE.search(text.value, max(start - 200, 0), start):
            message = f'"{name}" is not defined'
            place = text.place(*found.span())
            unset.setdefault(name, Diagnostic("undefined-variable", message, place))
            yield Edit(*found.span(), BLANK)
