"""One value of a data file or a unit test, read by its declared type."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import duckdb
import pytest

from napkin_core.common.yaml.document import Number
from napkin_core.project.data_files.values import as_duckdb_sql, typed_value
from napkin_core.sql.dialects.bigquery import BIGQUERY
from napkin_core.sql.duckdb_dialect import DUCKDB
from napkin_core.sql.types.sql_type import UNKNOWN, parse_type
from sql_types import type_of


@pytest.fixture(scope="module")
def database():
    with duckdb.connect() as connection:
        yield connection.execute("SET TimeZone = 'Asia/Tokyo'")


FITTING = [
    ("bigint", "9007199254740993", 9007199254740993),
    ("hugeint", str(-(2**127)), -(2**127)),
    ("int", " +2.0 ", 2),
    ("int", Number("1e3"), 1000),
    ("decimal(20,2)", Number("12345678901234567.89"), Decimal("12345678901234567.89")),
    ("decimal(4,2)", 0.1, Decimal("0.10")),
    ("decimal", "-0.123456789012345", Decimal("-0.123456789012345")),
    ("double", "-Infinity", float("-inf")),
    ("float", "0.1", 0.10000000149011612),
    ("boolean", "TRUE", True),
    ("text", "00420", "00420"),
    ("text", Number("1.10"), "1.10"),
    ("text", "it's C:\\new \0 $1 ?", "it's C:\\new \0 $1 ?"),
    ("date", "2024-03-04 00:00:00", date(2024, 3, 4)),
    ("timestamp", "0001-01-01 00:00:00", datetime(1, 1, 1)),
    ("timestamp", "2025-03-01T20:00:00+09", datetime(2025, 3, 1, 11)),
    ("timestamptz", "2025-03-01 20:00:00.5", datetime(2025, 3, 1, 20, 0, 0, 500000, UTC)),
    ("time", "9:30", time(9, 30)),
    ("interval", "-1 day -02:30:00", -timedelta(days=1, hours=2, minutes=30)),
    ("interval", "P1DT0.5S", timedelta(days=1, milliseconds=500)),
    ("uuid", "0" * 31 + "A", UUID(int=10)),
    ("blob", "\\x00ff27", b"\0\xff'"),
    ("json", {"a": [Number("1.10"), None]}, '{"a":[1.10,null]}'),
    ("int[]", "[1, null]", [1, None]),
    ("text[]", [], []),
    ("struct(w int, h int)", {"H": 2, "w": "1"}, {"w": 1, "h": 2}),
    ('struct("it\'s" date, h int)[]', [{"h": 1}], [{"it's": None, "h": 1}]),
    ("map(int, text)", {"1": "a"}, {1: "a"}),
    ("date", None, None),
]


@pytest.mark.parametrize(("type_name", "raw", "expected"), FITTING)
def test_a_value_is_exact_and_survives_as_a_literal(database, type_name, raw, expected):
    sql_type = type_of(type_name)
    value = typed_value(raw, sql_type, DUCKDB)
    assert repr(value) == repr(expected)
    assert typed_value(value, sql_type, DUCKDB) == value
    assert database.sql(f"SELECT {as_duckdb_sql(value, sql_type, DUCKDB)}").fetchall() == [(value,)]


@pytest.mark.parametrize(
    "raw", [-5, 0.1, Decimal("1E+3"), True, "x", date(2024, 1, 2), [1, None], {"a": {"b": "c"}}]
)
def test_a_value_of_unknown_type_keeps_its_own(database, raw):
    literal = as_duckdb_sql(typed_value(raw, UNKNOWN, DUCKDB), UNKNOWN, DUCKDB)
    (fetched,) = database.execute(f"SELECT {literal}").fetchone()
    assert (fetched, type(fetched)) == (raw, type(raw))


def test_nan_is_a_float_and_bytes_are_base64_in_bigquery(database):
    double = parse_type("double", DUCKDB)
    literal = as_duckdb_sql(typed_value("NaN", double, DUCKDB), double, DUCKDB)
    assert database.execute(f"SELECT isnan({literal})").fetchone() == (True,)
    assert typed_value("aGk=", parse_type("bytes", BIGQUERY), BIGQUERY) == b"hi"


@pytest.mark.parametrize(
    ("type_name", "raw", "reason"),
    [
        ("int", "2.6", "fraction"),
        ("int", 2**31, "out of range"),
        ("int", "1e999999999", "out of range"),
        ("int", "12_34", "thousands separator"),
        ("int", True, "not a number"),
        ("double", "1e999", "out of range"),
        ("float", 1e39, "out of range"),
        ("decimal(4,2)", "1.005", "more than 2 decimals"),
        ("decimal(4,2)", 100, "out of range"),
        ("varchar(3)", "abcdef", "6 characters"),
        ("text", ["a"], "not text"),
        ("date", datetime(2024, 1, 1, 9), "time of day"),
        ("date", "03/04/2024", "order of day and month"),
        ("date", "2023-02-29", "day"),
        ("timestamp", "2024-01-01 00:00:00.0000001", "finer"),
        ("time", "09:00:00+02", "time zone"),
        ("interval", "1 month", "no fixed length"),
        ("boolean", 2, "true or false"),
        ("json", "{a: 1}", "not JSON"),
        ("int[]", [1, 2.5], "at item 2, it has a fraction"),
        ("struct(w int, h int)", {"w": 1, "hh": 2}, 'no field "hh"'),
    ],
)
def test_a_value_that_would_lose_something_is_refused(type_name, raw, reason):
    with pytest.raises(ValueError, match=reason):
        typed_value(raw, type_of(type_name), DUCKDB)
