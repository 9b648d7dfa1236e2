"""Spark's types and values as napkin's, and the other way round."""

from datetime import UTC, datetime, time
from typing import Any
from uuid import UUID

from pyspark.sql import types

from napkin_core.sql.dialects.spark import SPARK
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.sql_type import NULL, SqlType, array_of, parse_type


def shape_of(schema: types.StructType) -> Shape:
    return Shape(tuple(Column(field.name, _type_of(field.dataType)) for field in schema))


def _type_of(found: types.DataType) -> SqlType:
    match found:
        case types.StructType():
            return SqlType("STRUCT", fields=tuple((f.name, _type_of(f.dataType)) for f in found))
        case types.ArrayType():
            return array_of(_type_of(found.elementType))
        case types.MapType():
            inner = map(_type_of, (found.keyType, found.valueType))
            return SqlType("MAP", fields=tuple(("", each) for each in inner))
        case types.NullType():
            return NULL
    return parse_type(found.simpleString(), SPARK) or SqlType(found.simpleString().upper())


def column_type(found: types.DataType) -> str:
    """Spells a type for a table, with STRING for a bare NULL and NULLs allowed at any depth."""
    match found:
        case types.StructType():
            fields = (f"{SPARK.quote(f.name)}: {column_type(f.dataType)}" for f in found)
            return f"STRUCT<{', '.join(fields)}>"
        case types.ArrayType():
            return f"ARRAY<{column_type(found.elementType)}>"
        case types.MapType():
            return f"MAP<{column_type(found.keyType)}, {column_type(found.valueType)}>"
    return "STRING" if isinstance(found, types.NullType) else found.simpleString()


def from_spark(value: Any, found: types.DataType) -> Any:
    """The client gives an instant as this machine's time, with no zone."""
    if value is None:
        return None
    match found:
        case types.TimestampType() if isinstance(value, datetime):
            return value.astimezone(UTC)
        case types.StructType():
            pairs = zip(found, value, strict=True)
            return {field.name: from_spark(item, field.dataType) for field, item in pairs}
        case types.ArrayType():
            return [from_spark(item, found.elementType) for item in value]
        case types.MapType():
            return {key: from_spark(item, found.valueType) for key, item in value.items()}
    return bytes(value) if isinstance(value, bytearray) else value


def to_spark(value: Any) -> Any:
    return str(value) if isinstance(value, UUID | time) else value
