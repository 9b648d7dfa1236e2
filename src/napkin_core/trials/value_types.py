"""The type of a column that nothing declares, as its values tell it."""

import re
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import reduce
from uuid import UUID

from napkin_core.columns.types import NULL, TEXT, SqlType, array_of
from napkin_core.sql.resolve.meetings import common_supertype

_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?( ?(Z|UTC|[-+][\d:]+))?)?")
_KINDS = {
    **{bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE", Decimal: "DOUBLE", str: "TEXT"},
    **{bytes: "BINARY", date: "DATE", time: "TIME", timedelta: "INTERVAL", UUID: "UUID"},
}


def type_of_values(values: Iterable[object], reads_text: bool = False) -> SqlType:
    """With `reads_text`, text that is a date or a time is one, as in a load into BigQuery."""
    return reduce(_either, (type_of_value(value, reads_text) for value in values), NULL)


def type_of_value(value: object, reads_text: bool = False) -> SqlType:
    if isinstance(value, list):
        return array_of(type_of_values(value, reads_text))
    if isinstance(value, dict):
        return SqlType(
            "STRUCT", fields=tuple((str(k), type_of_value(v, reads_text)) for k, v in value.items())
        )
    if reads_text and isinstance(value, str) and (found := _MOMENT.fullmatch(value)):
        return SqlType("TIMESTAMPTZ" if found[1] else "DATE")
    if isinstance(value, datetime):
        return SqlType("TIMESTAMPTZ" if value.tzinfo or reads_text else "TIMESTAMP")
    return next((SqlType(kind) for base, kind in _KINDS.items() if isinstance(value, base)), NULL)


def _either(left: SqlType, right: SqlType) -> SqlType:
    if left.kind == right.kind == "STRUCT":
        ones, twos = dict(left.fields), dict(right.fields)
        fields = (
            (name, _either(ones.get(name, NULL), twos.get(name, NULL))) for name in ones | twos
        )
        return SqlType("STRUCT", fields=tuple(fields))
    if left.kind == right.kind == "ARRAY":
        return array_of(_either(left.element, right.element))
    found = common_supertype(left, right)
    return found if found.is_known else TEXT
