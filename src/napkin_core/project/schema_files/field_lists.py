"""Schema files that are field lists (BigQuery's, bqetl's and skipprd's), and bqetl's includes."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from napkin_core.common.files import is_file, read_text
from napkin_core.common.yaml.document import Map, Seq, parse_document
from napkin_core.diagnostics import Diagnostic, InputError, Place, did_you_mean, listing
from napkin_core.sql.dialect import Dialect, Family
from napkin_core.sql.dialects.bigquery import BIGQUERY
from napkin_core.sql.parser.serialization import shape_data, shape_from
from napkin_core.sql.types import sql_type
from napkin_core.sql.types.columns import Column, Declaration, Shape
from napkin_core.sql.types.sql_type import UNKNOWN, SqlType, array_of, declared_type, parse_type

_NEW_KEYS = ("name", "type", "mode", "description", "fields")

SKIPPRD_TYPES = {
    **{"string": "TEXT", "long": "BIGINT", "bigint": "BIGINT", "int": "INT", "integer": "INT"},
    **{"short": "SMALLINT", "smallint": "SMALLINT", "byte": "TINYINT", "tinyint": "TINYINT"},
    **{"double": "DOUBLE", "float": "FLOAT", "decimal": "DECIMAL", "numeric": "DECIMAL"},
    **{"boolean": "BOOLEAN", "date": "DATE", "time": "TIME", "timestamp": "TIMESTAMP"},
    **{"timestamp_milli": "TIMESTAMP", "binary": "BINARY", "uuid": "UUID", "fixed": "BINARY"},
    **{"json": "JSON", "record": "STRUCT", "struct": "STRUCT", "map": "MAP", "array": "ARRAY"},
    "null": "NULL",
}
_ONLY_SKIPPRD = {"long", "short", "byte", "timestamp_milli", "fixed", "map", "array", "null"}
_MODES = ("NULLABLE", "REQUIRED", "REPEATED")
_MOMENTS = {Family.DATE, Family.INSTANT}


class SchemaIncludes:
    """Reads each included file once."""

    def __init__(self) -> None:
        self._included: dict[Path, Any] = {}
        self._open: list[Path] = []

    def read(self, path: Path, wanted_at: Place | None = None) -> Any:
        if path in self._open:
            raise _bad(wanted_at or Place(path), "the schema files include one another")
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
            raise _bad(tag.place, 'the included file has no "fields"')
        for name in str(tag[key]).split(".") if key in tag else ():
            found = _child(found, name, tag.at(key))
        return found

    def _field(self, tag: Map) -> Map:
        if "field" not in tag:
            raise _bad(tag.place, 'this tag needs a "field"')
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
        raise _bad(tag.place, f'{name} takes a map with a "file" or a "table"')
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
        raise _bad(place, f'the included schema has no field "{name}"', did_you_mean(name, fields))
    return fields[name]


def _flattened(lists: Map | Seq) -> Seq:
    if not isinstance(lists, Seq):
        raise _bad(lists.place, "!flatten-lists takes a list")
    entries = []
    for item, at in lists.entries():
        entries += item.entries() if isinstance(item, Seq) else [(item, at)]
    return Seq(lists.place, entries)


def _joined(*texts: object) -> str | None:
    return "\n".join(str(text).strip() for text in texts if text) or None


def _unknown(place: Place, reason: str) -> InputError:
    message = f"the columns are not known: {reason}"
    return InputError(Diagnostic.gap("unchecked-columns", message, place, "write the fields out"))


def read_field_list(document: Any, place: Place, dialect: Dialect) -> Shape:
    if isinstance(document, Map) and isinstance(document.get("schema"), Map):
        document = document["schema"]
    fields = document.get("fields") if isinstance(document, Map) else document
    if not isinstance(fields, Seq) or not fields:
        hint = 'for example, [{"name": "id", "type": "INTEGER", "mode": "REQUIRED"}]'
        raise _bad(place, 'a schema file holds a list of fields, bare or under "fields"', hint)
    entries = [field for field in fields if isinstance(field, Map)]
    return Shape(_columns(fields, dialect, is_skipprd_list(entries, dialect)))


def field_list_data(shape: Shape) -> list[Any]:
    """For the cache, what `read_field_list` has found in a file that includes no other."""
    declarations = (column.declaration for column in shape.columns)
    rows = [(d.place[1:], d.nullable, d.description, d.tags) for d in declarations if d]
    return [shape_data(shape), rows]


def field_list_from(data: list[Any], file: Path) -> Shape:
    declarations = (
        Declaration(Place(file, *at), nullable, description=text, tags=tuple(tags))
        for at, nullable, text, tags in data[1]
    )
    pairs = zip(shape_from(data[0]).columns, declarations, strict=True)
    return Shape(tuple(Column(c.name, c.type, False, declared) for c, declared in pairs))


def is_skipprd_list(fields: Sequence[Mapping[str, Any]], dialect: Dialect) -> bool:
    """`type` is BigQuery's key and skipprd's alias, and they disagree on float and timestamp."""
    if any("field_type" in field for field in fields):
        return True
    types = {str(field["type"]) for field in fields if "type" in field}
    if types - SKIPPRD_TYPES.keys() or any("mode" in f or "fields" in f for f in fields):
        return False
    has_its_marks = bool(types & _ONLY_SKIPPRD) or any("nullable" in field for field in fields)
    return has_its_marks or (bool(types) and not dialect.bigquery_schema_files)


def _columns(fields: Seq, dialect: Dialect, is_skipprd: bool) -> tuple[Column, ...]:
    columns: dict[str, Column] = {}
    for field, place in fields.entries():
        if not isinstance(field, Map) or field.get("name") in (None, ""):
            raise _bad(place, 'each field is a map with a "name"')
        name = str(field["name"])
        if dialect.columns.key(name) in columns:
            raise InputError.at(field.at("name"), "duplicate-key", f'"{name}" is given twice')
        found = field_type(field, dialect, is_skipprd)
        nullable = field.get("nullable") is not False and _mode(field) != "REQUIRED"
        text, tags = field.get("description"), field.texts("tags")
        declaration = Declaration(field.at("name"), nullable=nullable, description=text, tags=tags)
        columns[dialect.columns.key(name)] = Column(name, found, False, declaration)
    return tuple(columns.values())


def field_type(field: Map, dialect: Dialect, is_skipprd: bool) -> SqlType:
    read = _skipprd_type if is_skipprd else _bigquery_type
    if "sql_type" not in field:
        return read(field, dialect)
    rough = read(field, dialect) if field.keys() & {"type", "field_type"} else UNKNOWN
    if field["sql_type"] is None:
        return UNKNOWN
    exact = declared_type(str(field["sql_type"]), dialect, field.at("sql_type"))
    families = {rough.family, exact.family}
    stands_in = rough.family is Family.TEXT and exact.family in (Family.INTERVAL, Family.UUID)
    are_alike = len(families) == 1 or families == _MOMENTS or Family.OTHER in families
    if not are_alike and not stands_in:
        raise _bad(field.at("sql_type"), f'the two types of "{field["name"]}" disagree')
    return exact


def skipprd_type(word: str, dialect: Dialect) -> SqlType:
    if word == "array":
        return array_of(UNKNOWN)
    return sql_type.named_type(SKIPPRD_TYPES[word], dialect)


def _skipprd_type(field: Map, dialect: Dialect) -> SqlType:
    key = "field_type" if "field_type" in field else "type"
    if key not in field:
        raise _bad(field.place, f"field '{field['name']}' must have \"field_type\"")
    text = "null" if field[key] is None else str(field[key])
    if text not in SKIPPRD_TYPES:
        hint = did_you_mean(text, SKIPPRD_TYPES) or f"the types are {listing(SKIPPRD_TYPES)}"
        message = f"unknown field type '{text}' for field '{field['name']}'"
        raise InputError.at(field.at(key), "unknown-type", message, hint)
    return skipprd_type(text, dialect)


def _bigquery_type(field: Map, dialect: Dialect) -> SqlType:
    if "type" not in field:
        raise _bad(field.place, f'field "{field["name"]}" has no "type"')
    text = str(field["type"])
    if text.upper() in ("RECORD", "STRUCT"):
        inner = field.get("fields")
        columns = _columns(inner, dialect, False) if isinstance(inner, Seq) else ()
        found = SqlType("STRUCT", fields=tuple((column.name, column.type) for column in columns))
    else:
        found = parse_type(text, BIGQUERY) or declared_type(text, dialect, field.at("type"))
        size = [str(field.get(key) or 0) for key in ("precision", "scale")]
        if "DECIMAL" in found.kind and all(map(str.isdecimal, size)) and int(size[0]):
            found = found._replace(size=tuple(map(int, size)))
    return array_of(found) if _mode(field) == "REPEATED" else found


def _mode(field: Map) -> str:
    mode = str(field.get("mode") or "NULLABLE").upper()
    if mode not in _MODES:
        raise _bad(field.at("mode"), f'"mode" must be one of {listing(_MODES)}')
    return mode


def _bad(place: Place, message: str, hint: str | None = None) -> InputError:
    return InputError.at(place, "bad-schema-file", message, hint)
