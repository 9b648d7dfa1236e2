"""Google's reference implementation of BigQuery's language, behind the methods of a connection."""

import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from types import SimpleNamespace

from zetasql.api import CatalogBuilder
from zetasql.core import ServerError, ZetaSqlLocalService
from zetasql.types import (
    AnalyzerOptions,
    LanguageFeature,
    LanguageOptions,
    ProductMode,
    ZetaSQLBuiltinFunctionOptions,
)
from zetasql.wasi._pb2.zetasql.local_service.local_service_pb2 import (
    EvaluateQueryRequest,
    EvaluateQueryResponse,
)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Error(Exception):
    """The query is valid, and stopped on a value."""


class Connection:
    """It stores nothing, so each table goes before each query, as a CTE."""

    def __init__(self):
        language = LanguageOptions.maximum_features()
        language.product_mode = ProductMode.PRODUCT_EXTERNAL
        language.enabled_language_features.remove(LanguageFeature.FEATURE_TIMESTAMP_NANOS)
        functions = ZetaSQLBuiltinFunctionOptions(language_options=language)
        catalog = CatalogBuilder("catalog").with_builtin_functions(functions).build()
        self._service = ZetaSqlLocalService.get_instance()
        self._catalog = self._service.register_catalog(simple_catalog=catalog).registered_id
        self._options = AnalyzerOptions(language_options=language, default_timezone="UTC")
        self._columns, self._tables = {}, []

    def execute(self, sql):
        if found := re.fullmatch(r"CREATE TABLE (\w+) \((.*)\)", sql):
            self._columns[found[1]] = found[2]
            return None
        if found := re.fullmatch(r"(?s)INSERT INTO (\w+) VALUES(.*)", sql):
            rows = f"ARRAY<STRUCT<{self._columns[found[1]]}>>[{found[2]}]"
            self._tables.append(f"{found[1]} AS (SELECT * FROM UNNEST({rows}))")
            return None
        read = [table for table in self._tables if re.search(rf"\b{table.split()[0]}\b", sql)]
        whole = f"WITH RECURSIVE {', '.join(read)} SELECT * FROM ({sql}\n)" if read else sql
        answer = self._evaluate(whole)
        columns = answer.prepared.columns
        rows = [
            [_value(cell, column.type) for cell, column in zip(row.cell, columns, strict=True)]
            for row in answer.content.table_data.row
        ]
        return SimpleNamespace(description=[[c.name] for c in columns], fetchall=lambda: rows)

    def _evaluate(self, sql):
        request = EvaluateQueryRequest(
            sql=sql, options=self._options.to_proto(), registered_catalog_id=self._catalog
        )
        try:
            return self._service.wasm_client.call_grpc_func(
                "ZetaSqlLocalService_EvaluateQuery", request, EvaluateQueryResponse
            )
        except ServerError as error:
            if "OUT_OF_RANGE" in str(error):
                raise Error(str(error)) from None
            raise


def _value(cell, kind):
    field = cell.WhichOneof("value")
    value = field and getattr(cell, field)
    match field:
        case "array_value":
            return [_value(item, kind.array_type.element_type) for item in value.element]
        case "struct_value":
            pairs = enumerate(zip(value.field, kind.struct_type.field, strict=True), 1)
            return {f.field_name or f"_{n}": _value(item, f.field_type) for n, (item, f) in pairs}
        case "numeric_value" | "bignumeric_value":
            scale = 9 if field == "numeric_value" else 38
            return Decimal(f"{int.from_bytes(value, 'little', signed=True)}e-{scale}")
        case "date_value":
            return _EPOCH.date() + timedelta(value)
        case "timestamp_value":
            return _EPOCH + timedelta(seconds=value.seconds, microseconds=value.nanos // 1000)
        case "datetime_value":
            bits = value.bit_field_datetime_seconds
            day = date(bits >> 26, bits >> 22 & 15, bits >> 17 & 31)
            return datetime.combine(day, _clock(bits, value.nanos))
        case "time_value":
            return _clock(value >> 30, value & (1 << 30) - 1)
    return value


def _clock(bits, nanoseconds):
    return time(bits >> 12 & 31, bits >> 6 & 63, bits & 63, nanoseconds // 1000)
