"""Writes to a schema file that is a field list, in the words that the file already uses."""

from pathlib import Path
from typing import Any

from napkin_core.authoring.schemas.model import ColumnEdit, conflicts, spelling
from napkin_core.common.yaml.document import placed
from napkin_core.common.yaml.editing import Edits
from napkin_core.diagnostics import Place
from napkin_core.project.schema_files.field_lists import field_type, is_skipprd_list
from napkin_core.sql.dialect import Dialect, Family
from napkin_core.sql.types.columns import Column
from napkin_core.sql.types.sql_type import SqlType

Record = dict[str, Any]

ALIASES = {
    **{"bigint": "long", "integer": "int", "smallint": "short", "tinyint": "byte"},
    **{"numeric": "decimal", "struct": "record"},
}
_WORDS_BY_KIND = {
    **{"TINYINT": "byte", "UTINYINT": "short", "SMALLINT": "short", "USMALLINT": "int"},
    **{"MEDIUMINT": "int", "INT": "int", "UINT": "long", "BIGINT": "long", "FLOAT": "float"},
    **{"DOUBLE": "double", "MONEY": "decimal", "DATE": "date", "TIMESTAMP_MS": "timestamp_milli"},
    **{"UNKNOWN": "null", "NULL": "null", "VARIANT": "json", "SUPER": "json"},
}
_WORDS_BY_FAMILY = {
    **{Family.NUMBER: "decimal", Family.DATE: "timestamp", Family.INSTANT: "timestamp"},
    **{Family.BOOLEAN: "boolean", Family.TIME: "time", Family.BINARY: "binary"},
    **{Family.UUID: "uuid", Family.JSON: "json", Family.STRUCT: "record"},
    **{Family.MAP: "map", Family.ARRAY: "array"},
}
_IN_BIGQUERY = {
    **dict.fromkeys(["byte", "short", "int", "long"], "INTEGER"),
    **{"float": "FLOAT", "double": "FLOAT", "decimal": "NUMERIC", "boolean": "BOOLEAN"},
    **{"date": "DATE", "time": "TIME", "timestamp": "DATETIME", "timestamp_milli": "DATETIME"},
    **{"binary": "BYTES", "json": "JSON", "record": "RECORD", "string": "STRING", "uuid": "STRING"},
}
_OWN_KINDS = {"BIGDECIMAL": "BIGNUMERIC", "GEOGRAPHY": "GEOGRAPHY", "INTERVAL": "INTERVAL"}
_OF_TYPE = ("sql_type", "precision", "scale", "fields")


class FieldFile:
    """An editor of a field list. A new .json file is skipprd's, and a new .yaml file bqetl's."""

    def __init__(self, edits: Edits, file: Path, dialect: Dialect) -> None:
        self._edits, self._file, self._dialect = edits, file, dialect
        document = edits.get(file)
        is_wrapped = isinstance(document, dict) and isinstance(document.get("schema"), dict)
        self._path: tuple[str, ...] = ()
        if not isinstance(document, list):
            self._path = ("schema", "fields") if is_wrapped else ("fields",)
        fields: list[Record] = edits.get(file, self._path) or []
        self._is_skipprd = is_skipprd_list(fields, dialect) if fields else file.suffix == ".json"
        uses_alias = fields and not any("field_type" in field for field in fields)
        self._type_key = "field_type" if self._is_skipprd and not uses_alias else "type"
        self._by_name = {str(field["name"]): field for field in fields}

    def words(self) -> dict[str, str]:
        """The skipprd type that the file states for each column, if it is such a list."""
        fields = self._by_name.items() if self._is_skipprd else ()
        stated = {name: field.get("field_type", field.get("type")) for name, field in fields}
        return {name: ALIASES.get(word) or word for name, word in stated.items() if word}

    def has(self, column: Column) -> bool:
        return column.name in self._by_name

    def apply(self, changes: list[ColumnEdit], removed: list[Column]) -> None:
        gone = {column.name for column in removed}
        names = [name for name in self._by_name if name not in gone]
        position = 0
        for old, field in changes:
            name = old.name if old else field.name
            if old is None:
                names.insert(position, name)
                self._by_name[name] = {"name": name}
            position = names.index(name) + 1
            record = self._by_name[name]
            if field.type is not None:
                self._set_type(record, field.type, field.word)
            if field.nullable is not None or old is None:
                self._set_nullable(record, field.nullable is not False)
            if field.description:
                record["description"] = field.description
        self._edits.set(self._file, self._path, [self._by_name[name] for name in names])

    def _set_nullable(self, record: Record, is_nullable: bool) -> None:
        is_repeated = _mode(record) == "REPEATED"
        if self._is_skipprd or "nullable" in record or (is_repeated and not is_nullable):
            record["nullable"] = is_nullable
        if not is_repeated and ("mode" in record or not self._is_skipprd):
            record["mode"] = "NULLABLE" if is_nullable else "REQUIRED"

    def _set_type(self, record: Record, wanted: SqlType, word: str | None = None) -> None:
        nested = record.get("fields")
        for key in _OF_TYPE:
            record.pop(key, None)
        if self._is_skipprd:
            key = next((key for key in ("field_type", "type") if key in record), self._type_key)
            record[key] = word or skipprd_word(wanted)
        else:
            self._set_bigquery_type(record, wanted, nested if isinstance(nested, list) else [])
        if not record.keys() & {"type", "field_type"} or not self._states(record, wanted):
            record["sql_type"] = spelling(wanted, self._dialect)

    def _set_bigquery_type(self, record: Record, wanted: SqlType, nested: list[Record]) -> None:
        inner = wanted.element if wanted.kind == "ARRAY" else wanted
        text = "TIMESTAMP" if inner.family is Family.INSTANT else _OWN_KINDS.get(inner.kind)
        text = text or _IN_BIGQUERY.get(skipprd_word(inner))
        if text is None:
            record.pop("type", None)
        elif (record.get("type"), text) != ("STRUCT", "RECORD"):
            record["type"] = text
        if wanted.kind == "ARRAY" or _mode(record) == "REPEATED":
            record["mode"] = "REPEATED" if wanted.kind == "ARRAY" else "NULLABLE"
        if "DECIMAL" in inner.kind and inner.size:
            record["precision"], record["scale"] = inner.size
        if inner.kind == "STRUCT" and inner.fields and all(name for name, _ in inner.fields):
            before = {str(field["name"]).lower(): field for field in nested}
            record["fields"] = [self._nested(before.get(n.lower()), n, t) for n, t in inner.fields]

    def _nested(self, record: Record | None, name: str, wanted: SqlType) -> Record:
        if record is None:
            record = {"name": name}
            self._set_type(record, wanted)
            self._set_nullable(record, True)
        elif not self._states(record, wanted):
            self._set_type(record, wanted)
        return record

    def _states(self, record: Record, wanted: SqlType) -> bool:
        read = field_type(placed(record, Place(self._file)), self._dialect, self._is_skipprd)
        is_as_full = [t.is_known for t in read.walk()] == [t.is_known for t in wanted.walk()]
        pairs = [(read, wanted), (wanted, read)]
        return is_as_full and not any(conflicts(*pair, self._dialect) for pair in pairs)


def skipprd_word(found: SqlType) -> str:
    return _WORDS_BY_KIND.get(found.kind) or _WORDS_BY_FAMILY.get(found.family, "string")


def _mode(record: Record) -> str:
    return str(record.get("mode")).upper()
