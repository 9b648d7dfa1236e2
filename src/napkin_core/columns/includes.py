"""The YAML tags by which a bqetl schema file takes fields from another."""

from functools import partial
from pathlib import Path
from typing import Any

from napkin_core.diagnostics import Diagnostic, Place, Severity, did_you_mean
from napkin_core.errors import InputError
from napkin_core.files import is_file, read_text
from napkin_core.spec.document import Map, Seq, parse_document

_NEW_KEYS = ("name", "type", "mode", "description", "fields")


class SchemaIncludes:
    """Reads each included file once."""

    def __init__(self) -> None:
        self._included: dict[Path, Any] = {}
        self._open: list[Path] = []

    def read(self, path: Path, wanted_at: Place | None = None) -> Any:
        if path in self._open:
            raise _bad_include(wanted_at or Place(path), "the schema files include one another")
        readers = {
            "!include": self._whole,
            "!include-field": self._field,
            "!include-fields": self._fields,
            "!include-field-description": self._description,
        }
        tags = {tag: partial(_with_settings, tag, read) for tag, read in readers.items()}
        self._open.append(path)
        try:
            text = read_text(path, wanted_at)
            return parse_document(text, path, {**tags, "!flatten-lists": _flattened})
        finally:
            self._open.pop()

    def _whole(self, tag: Map) -> Any:
        if "jmespath" in tag:
            raise _unknown(tag.key_at("jmespath"), "napkin does not follow a jmespath")
        path = _named_file(tag)
        if path not in self._included:
            self._included[path] = self.read(path, tag.place)
        return self._included[path]

    def _at(self, tag: Map, key: str) -> Map:
        """The field that a dotted name leads to, or with no name the whole schema."""
        found = self._whole(tag)
        if not isinstance(found, Map):
            raise _bad_include(tag.place, 'the included file has no "fields"')
        for name in str(tag[key]).split(".") if key in tag else ():
            found = _child(found, name, tag.at(key))
        return found

    def _field(self, tag: Map) -> Map:
        if "field" not in tag:
            raise _bad_include(tag.place, 'this tag needs a "field"')
        field = self._at(tag, "field").duplicate()
        for key in _NEW_KEYS:
            if f"new_{key}" in tag:
                field.put(key, tag[f"new_{key}"], tag.at(f"new_{key}"))
        inner = [*tag.each("prepend_fields"), *field.each("fields"), *tag.each("append_fields")]
        field["fields"] = Seq(tag.place, inner)
        texts = tag.get("prepend_description"), field.get("description")
        field["description"] = _joined(*texts, tag.get("append_description"))
        return field

    def _fields(self, tag: Map) -> Seq:
        parent = self._at(tag, "parent_field")
        named = [_child(parent, name, place) for name, place in tag.each("field_names")]
        others = {f.get("name"): f for f, _ in tag.each("field_replacements") if isinstance(f, Map)}
        kept = [
            others.get(field.get("name"), field)
            for field in named or _children(parent)
            if field.get("name") not in tag.texts("exclude_field_names")
        ]
        return Seq(tag.place, [(field, field.place) for field in kept])

    def _description(self, tag: Map) -> str | None:
        """No check depends on a description, so one that cannot be found is left out."""
        try:
            text = self._at(tag, "field").get("description")
        except InputError:
            text = None
        return _joined(tag.get("prepend"), text, tag.get("append"))


def _with_settings(name: str, read: Any, tag: Map | Seq) -> Any:
    if not isinstance(tag, Map) or not tag.keys() & {"file", "table"}:
        raise _bad_include(tag.place, f'{name} takes a map with a "file" or a "table"')
    return read(tag)


def _named_file(tag: Map) -> Path:
    """A file is named from the root of the tree, and a table from the folder of projects."""
    key = "file" if "file" in tag else "table"
    text = str(tag[key])
    below = text.lstrip("/") if key == "file" else f"{text.replace('.', '/')}/schema.yaml"
    found = next(filter(is_file, (folder / below for folder in tag.place.file.parents)), None)
    if found is None:
        raise _unknown(tag.at(key), f"the tree holds no schema for {text}")
    return found


def _children(parent: Map) -> list[Map]:
    return [field for field, _ in parent.each("fields") if isinstance(field, Map)]


def _child(parent: Map, name: str, place: Place) -> Map:
    fields = {str(field.get("name")): field for field in _children(parent)}
    if name not in fields:
        message = f'the included schema has no field "{name}"'
        raise InputError.at(place, "bad-schema-file", message, did_you_mean(name, fields))
    return fields[name]


def _flattened(lists: Map | Seq) -> Seq:
    if not isinstance(lists, Seq):
        raise _bad_include(lists.place, "!flatten-lists takes a list")
    groups = (
        item.entries() if isinstance(item, Seq) else [(item, at)] for item, at in lists.entries()
    )
    return Seq(lists.place, [entry for group in groups for entry in group])


def _joined(*texts: object) -> str | None:
    return "\n".join(str(text).strip() for text in texts if text) or None


def _bad_include(place: Place, message: str) -> InputError:
    return InputError.at(place, "bad-schema-file", message)


def _unknown(place: Place, reason: str) -> InputError:
    message = f"the columns are not known: {reason}"
    hint = "write the fields out"
    return InputError(Diagnostic("unchecked-columns", message, place, hint, Severity.UNCHECKED))
