"""The merged, validated input."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from napkin_core import stores
from napkin_core.cache import Cache, digest
from napkin_core.diagnostics import COMMAND_LINE, Place, nearest
from napkin_core.errors import InputError, UsageError
from napkin_core.files import absolute, located, missing_file, read_text, shown
from napkin_core.flags import DEFAULT_SPEC, SELECTOR_FLAGS, SPEC_FLAGS, GivenFlag, Request
from napkin_core.hooks import Option
from napkin_core.masking import Redactor
from napkin_core.plugins import Plugins
from napkin_core.spec import secrets
from napkin_core.spec.document import Map, Number, placed, read_document
from napkin_core.spec.merge import Strategy, merge, override


@dataclass(frozen=True)
class Spec:
    file: Path
    document: Map
    arguments: dict[str, Any]
    plugins: Plugins
    request: Request
    cache: Cache = field(default_factory=Cache)
    _folders: dict[str, Path] = field(default_factory=dict, init=False)

    @property
    def variables(self) -> dict[str, Any]:
        return self.document.map("vars") | self.arguments

    @property
    def name(self) -> str:
        return str(self.document.get("app_name") or self.file.parent.parent.name)

    def base_of(self, place: Place) -> Path:
        """Where a relative path starts: beside the file that gave it, or at the command line."""
        return self.request.folder if place.file == COMMAND_LINE else place.file.parent

    def path(self, text: str, place: Place) -> Path:
        return absolute(text, self.base_of(place))

    def folder(self, key: str, default: str) -> Path:
        if key not in self._folders:
            place = self.document.at(key) if key in self.document else Place(self.file)
            self._folders[key] = self.path(self.document.get(key, default), place)
        return self._folders[key]

    @property
    def sql_folder(self) -> Path:
        text = self.document.get("sql_folder", "../sql")
        return located(text, self.base_of(self.document.at("sql_folder")))

    def options(self) -> list[Option]:
        answers = self.plugins.collect("napkin_options", Option)
        return [option for option, _ in answers]


def load_spec(request: Request, redactor: Redactor, cache: Cache | None = None) -> Spec:
    """Tells `redactor` each secret as soon as it is known, so that even errors are masked."""
    stores.forget()
    files = [absolute(file, request.folder) for file in request.spec_files]
    arguments = _arguments(request)
    cache = cache or (Cache.of_spec(files[0]) if request.uses_cache else Cache())
    try:
        layers = [_read_layer(file) for file in files]
        document = _merged(layers, request)
        layers.append(document)
        names = {name for layer in layers for name in layer.texts("secrets")}
        redactor.add(arguments.get(name) for name in names)
        redactor.add(value for layer in layers for value in secrets.values_in(layer, names))
        _validate(document, cache)
    except InputError:
        redactor.add(secrets.values_in_broken(files, arguments))
        raise

    spec = Spec(files[0], document, arguments, Plugins(Place(files[0])), request, cache)
    for reference, place in document.each("plugins"):
        spec.plugins.load(reference, spec.base_of(place), place)
    _add_plugin_options(spec)
    redactor.add(arguments.get(name) for name in names)
    redactor.spare_words_of(secrets.public_texts(document, spec.sql_folder))
    _add_plugin_tables(spec)
    redactor.add(secrets.values_in(document, names))
    return spec


def _validate(document: Map, cache: Cache) -> None:
    key = digest(json.dumps(document, default=repr))
    if not cache.get(key):
        # Its import alone takes as long as checking a dozen tables.
        from napkin_core.spec.validation import validate

        validate(document)
        cache.put(key, True)


def _merged(layers: list[Map], request: Request) -> Map:
    document = layers[0]
    for layer, strategy in zip(layers[1:], _strategies(request.steps), strict=True):
        document = merge(document, layer, strategy)
    for assignment in request.values("override"):
        document = override(document, assignment)
    return document


def _read_layer(file: Path) -> Map:
    if not file.exists():
        hint = missing_file(file, Place(file)).diagnostics[0].hint or "`napkin init` writes one"
        raise UsageError(f"there is no spec at {shown(file)}; {hint}")
    if file.is_dir():
        raise UsageError(f"{shown(file)} is a folder; name the spec's file, as in {DEFAULT_SPEC}")
    document = read_document(file)
    if document is None:
        return Map(Place(file))
    if not isinstance(document, Map):
        raise InputError.at(Place(file), "bad-value", "a spec is a map, with keys such as tables")
    return document


def _strategies(steps: tuple[GivenFlag, ...]) -> list[Strategy]:
    """One for each spec after the first. A `-y` after the last spec serves all that have none."""
    chosen: list[Strategy | None] = []
    current = None
    unused = Strategy.Replace
    for step in steps:
        if step.flag == "yaml-merge":
            current = unused = Strategy.named(step.value)
        elif step.flag == "spec-file":
            chosen.append(current)
            unused = Strategy.Replace
    return [strategy or unused for strategy in chosen[1:]]


def _arguments(request: Request) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for flag, value in request.steps:
        if flag == "arg":
            name, equals, text = value.partition("=")
            if not name or not equals:
                raise UsageError("--arg takes NAME=TEXT")
            arguments[name] = text
        elif flag == "arg-json":
            arguments |= _json_object(value, COMMAND_LINE)
        elif flag == "arg-file":
            path = absolute(value, request.folder)
            arguments |= _json_object(read_text(path, Place(COMMAND_LINE)), path)
    return arguments


def _json_object(text: str, file: Path) -> dict[str, Any]:
    """A mistake is told without its line's text, since arguments are where secrets live."""
    subject = "--arg-json" if file == COMMAND_LINE else shown(file)
    try:
        value = json.loads(text, parse_float=Number)
    except json.JSONDecodeError as error:
        raise UsageError(f"{subject}:{error.lineno}:{error.colno}: bad JSON: {error.msg}") from None
    if not isinstance(value, dict):
        raise UsageError(f'{subject} must hold a JSON object, such as {{"country": "FR"}}')
    return value


def _add_plugin_options(spec: Spec) -> None:
    options, typed = spec.options(), spec.request.options
    known = [option.name for option in options]
    for name in typed:
        if name not in known:
            close = nearest(name, [*known, *(flag.name for flag in SPEC_FLAGS + SELECTOR_FLAGS)])
            hint = f"did you mean --{close}?" if close else "no plugin of the spec adds it"
            raise UsageError(f"there is no option --{name}; {hint}")
    for option in options:
        if option.name in typed:
            spec.arguments[option.variable] = typed[option.name]
        elif option.default is not None and option.variable not in spec.variables:
            spec.arguments[option.variable] = option.default


def _add_plugin_tables(spec: Spec) -> None:
    """What the spec says of such a table is laid over what the plugin says."""
    for tables, place in spec.plugins.call("napkin_tables", variables=spec.variables):
        made = placed({"tables": tables}, place)
        _validate(made, spec.cache)
        spec.document["tables"] = merge(made.map("tables"), spec.document.map("tables"))
