"""BigQuery's types as napkin's, and napkin's values as BigQuery loads them."""

import base64
import json
import math
from collections.abc import Iterable, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

from google.cloud.bigquery import SchemaField

from napkin_core.sql.dialect import Family
from napkin_core.sql.dialects.bigquery import BIGQUERY
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.sql_type import SqlType, array_of, parse_type


def shape_of(fields: Iterable[SchemaField]) -> Shape:
    return Shape(tuple(Column(field.name, _type_of(field)) for field in fields))


def _type_of(field: SchemaField) -> SqlType:
    if field.fields:
        found = SqlType("STRUCT", fields=tuple((f.name, _type_of(f)) for f in field.fields))
    elif field.range_element_type:
        inner = parse_type(field.range_element_type.element_type, BIGQUERY)
        found = SqlType("RANGE", fields=(("", inner),) if inner else ())
    else:
        found = parse_type(field.field_type, BIGQUERY) or SqlType(field.field_type)
    return array_of(found) if field.mode == "REPEATED" else found


def with_size(found: SqlType, field: SchemaField | None) -> SqlType:
    """A query's schema leaves out the limits of the table's, beyond which a NUMERIC is rounded."""
    if field is None or found.fields:
        return found
    if field.precision and (field.precision, field.scale) != (38, 9):
        return found._replace(size=(field.precision, field.scale or 0))
    is_text = found.family is Family.TEXT
    return found._replace(size=(field.max_length,)) if field.max_length and is_text else found


def without_sizes(found: SqlType) -> SqlType:
    return SqlType(found.kind, fields=tuple((n, without_sizes(t)) for n, t in found.fields))


def json_line(columns: Sequence[Column], row: Sequence[Any]) -> str:
    record = SqlType("STRUCT", fields=tuple((column.name, column.type) for column in columns))
    return _as_json(dict(zip((column.name for column in columns), row, strict=True)), record) + "\n"


def _as_json(value: Any, found: SqlType) -> str:
    """Numbers go as text, which keeps every digit."""
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if found.family is Family.JSON:
        return " ".join(str(value).splitlines())
    if isinstance(value, list):
        return f"[{','.join(_as_json(item, found.element) for item in value)}]"
    if isinstance(value, dict):
        pairs = zip(value.items(), found.fields, strict=False)
        cells = (f"{json.dumps(name)}:{_as_json(item, t)}" for (name, item), (_, t) in pairs)
        return "{" + ",".join(cells) + "}"
    if isinstance(value, float) and math.isfinite(value):
        return repr(value)
    return json.dumps(_as_text(value))


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, timedelta):
        span = abs(value)
        time = str(timedelta(seconds=span.seconds, microseconds=span.microseconds))
        sign = "-" if value < span else ""
        return f"0-0 {sign}{span.days} {sign}{time}"
    return f"{value:f}" if isinstance(value, Decimal) else str(value)
