import random
import sqlite3
from collections import Counter
from contextlib import closing

import duckdb
import pytest

ENGINES = ["duckdb", "sqlite", pytest.param("postgres", marks=pytest.mark.postgres)]


class Database:
    def __init__(self, engine, folder, request):
        self.engine, self.folder = engine, folder
        if engine == "postgres":
            server = request.getfixturevalue("postgres")
            self.url, self._connect = server.url, server.connect
        else:
            file = str(folder.path / "shop.db")
            self.url = f"{engine}:{file}"
            self._connect = {
                "duckdb": lambda: duckdb.connect(file),
                "sqlite": lambda: sqlite3.connect(file, isolation_level=None),
            }[engine]
        folder.spec({"db_url": self.url})
        folder.sql("orders", "SELECT 1 AS id")

    def execute(self, *statements):
        with closing(self._connect()) as connection:
            for statement in statements:
                connection.execute(statement)

    def fill(self, columns, *rows):
        values = ", ".join(f"({row})" for row in rows)
        self.execute(f"CREATE TABLE t ({columns})", f"INSERT INTO t VALUES {values}")

    def profile(self, name="t", *flags):
        assert self.folder.napkin("aeda", name, *flags).status == 0
        run = self.folder.napkin("aeda", name, "--format", "json", *flags)
        assert run.status == 0, run.err
        return {column["name"]: column for column in run.json["columns"]}


@pytest.fixture(params=ENGINES)
def database(request, folder):
    return Database(request.param, folder, request)


def bins(column):
    return {entry["from"]: entry["count"] for entry in column["histogram"]}


def top(column):
    return [(entry["value"], entry["count"]) for entry in column["top"]]


def test_numbers_text_and_dates_are_described(database):
    database.fill(
        "n INTEGER, word TEXT, day DATE",
        *("9, 'b', '2024-01-15'", "10, 'b', '2024-01-31'", "41, '', '2024-06-01'"),
        "NULL, 'abc', NULL",
    )
    n, word, day = database.profile().values()
    assert (n["nulls"], n["distinct"], n["min"], n["max"], n["mean"]) == (1, 3, 9, 41, 20)
    assert top(n) == [(9, 1), (10, 1), (41, 1)]
    assert bins(n) == {5: 1, 10: 1, 15: 0, 20: 0, 25: 0, 30: 0, 35: 0, 40: 1}
    assert (word["min"], word["max"], word["min_length"], word["max_length"]) == ("", "b", 0, 3)
    assert (top(word), bins(word)) == ([("b", 2), ("", 1), ("abc", 1)], {})
    assert (day["min"], day["max"]) == ("2024-01-15", "2024-06-01")
    assert bins(day) == {f"2024-0{m}-01": c for m, c in enumerate([2, 0, 0, 0, 0, 1], 1)}


def test_a_profile_agrees_with_counting_by_hand(database):
    chance = random.Random(1)
    columns = [
        [chance.choice([None, *[round(chance.gauss(shift, scale), digits)] * 4]) for _ in range(80)]
        for shift, scale, digits in [(0, 3, 0), (-50, 9, 1), (0, 0.01, 3), (1e9, 1e7, 0), (5, 0, 0)]
    ]
    rows = [", ".join(map(str, row)).replace("None", "NULL") for row in zip(*columns, strict=True)]
    database.fill(", ".join(f"c{n} DOUBLE PRECISION" for n in range(len(columns))), *rows)
    database.execute("CREATE VIEW v AS SELECT * FROM t")
    found = database.profile("v", "--top", 3)
    assert found == database.profile("t", "--top", 3)
    for column, values in zip(found.values(), columns, strict=True):
        known = [value for value in values if value is not None]
        assert (column["nulls"], column["distinct"]) == (values.count(None), len(set(known)))
        assert (column["min"], column["max"]) == (min(known), max(known))
        assert column["mean"] == pytest.approx(sum(known) / len(known))
        assert top(column) == Counter(sorted(known)).most_common(3)
        in_bins = Counter(max(edge for edge in bins(column) if edge <= v) for v in known)
        assert Counter(bins(column)) == in_bins


def test_infinities_are_counted_apart_and_huge_numbers_do_not_overflow(database):
    odd = ("9e999", "'n/a'") if database.engine == "sqlite" else ("'Infinity'", "'NaN'")
    database.fill("x DOUBLE PRECISION", "1.5e308", "1.5e308", "-1.5e308", *odd)
    x = database.profile()["x"]
    assert (x["not_finite"], x["min"], x["max"]) == (2, -1.5e308, 1.5e308)
    assert x["mean"] == pytest.approx(5e307)
    assert sum(bins(x).values()) == 3
    assert ("Infinity", 1) in top(x)


def test_the_largest_integers_and_the_last_day_stay_exact(database):
    database.fill("n BIGINT, day DATE", f"{2**63 - 1}, '9999-12-31'", f"{2**63 - 2}, '0001-01-01'")
    n, day = database.profile().values()
    assert bins(n) == {2**63 - 2: 1, 2**63 - 1: 1}
    assert (day["max"], sum(bins(day).values())) == ("9999-12-31", 2)


ODD_VALUES = {
    "duckdb": [
        *("[1, 2]", "{'a': [1]}", "MAP {'k': 1}", "'\\xFF'::BLOB", "'{}'::JSON", "true", "uuid()"),
        *("INTERVAL 1 MONTH", "TIME '01:02'", "'a'::ENUM('a')", "'infinity'::DATE", "now()"),
        *("'101'::BIT", "1.5::DECIMAL(38, 30)", "1::UHUGEINT", "'2024-01-01'::TIMESTAMP_NS"),
        *("'20000-01-01'::DATE", "union_value(a := 1)", "0.1::FLOAT", "'01:02:00+03'::TIMETZ"),
        *("1::BIGNUM", "'2024-01-01'::TIMESTAMP_S", "1::VARIANT", "[1]::INT[1]"),
    ],
    "postgres": [
        *("ARRAY[1]", "'{}'::json", "'{}'::jsonb", "'\\xff'::bytea", "true", "point(1, 2)"),
        *("gen_random_uuid()", "interval '1 month'", "time '01:02'", "'infinity'::date", "now()"),
        *("1::money", "1e400", "'NaN'::numeric", "int4range(1, 2)", "'0044-03-15 BC'::date"),
        *("'a'::char(3)", "B'1'", "'a'::tsvector", "1::oid", "0.1::real", "'01:02:00+03'::timetz"),
    ],
    "sqlite": ["x'ff00'", "json('{}')", "true", "1.5", "'2024-13-45'", "datetime(0, 'unixepoch')"],
}


def test_a_column_of_any_type_is_counted(database):
    values = ODD_VALUES[database.engine]
    listed = ", ".join(f"{value} AS c{n}" for n, value in enumerate(values))
    database.execute(
        f"CREATE TABLE t AS SELECT {listed}",
        "INSERT INTO t SELECT * FROM t",
        "INSERT INTO t (c0) VALUES (NULL)",
    )
    found = [(c["nulls"], c["distinct"], top(c)[0][1]) for c in database.profile().values()]
    assert found == [(1, 1, 2)] * len(values)


def test_an_empty_table_has_its_columns_and_nothing_else(database):
    database.execute("CREATE TABLE t (n INTEGER, word TEXT)")
    assert "0 rows, 2 columns" in database.folder.napkin("aeda", "t").out
    for column in database.profile().values():
        assert (column["distinct"], column["min"], top(column), bins(column)) == (0, None, [], {})


def test_many_columns_with_odd_names_are_all_described(database):
    names = ['a"b', "select", "50% 'off'", "v0", "times", "日本", *(f"C {n}" for n in range(55))]
    quoted = (name.replace('"', '""') for name in names)
    database.fill(", ".join(f'"{n}" INTEGER' for n in quoted), str(list(range(len(names))))[1:-1])
    found = {name: top(column) for name, column in database.profile().items()}
    assert found == {name: [(n, 1)] for n, name in enumerate(names)}


def test_text_shows_bars_and_neither_control_codes_nor_secrets(database):
    database.fill("word TEXT", "'\x1b[2J'", "'\x1b[2J'", "'hunter2'")
    secret = ("--override", '/secrets=["key"]', "--arg", "key=hunter2")
    out = database.folder.napkin("aeda", "t", *secret).out
    assert ["\\x1b[2J", "2", "#" * 20] in [line.split() for line in out.splitlines()]
    assert "\x1b" not in out
    assert "hunter2" not in out + str(database.profile("t", *secret))


def test_a_name_of_the_spec_is_looked_up_by_its_db_name(database):
    renamer = {"table_prefix": {"value": "dev"}}
    database.folder.spec(
        {"db_url": database.url, "preprocessors": [renamer], "tables": {"orders": {}}}
    )
    database.execute("CREATE TABLE dev_orders AS SELECT 7 AS id")
    assert database.profile("orders")["id"]["max"] == 7


def test_an_unknown_name_gets_a_suggestion(database):
    database.execute("CREATE TABLE customer_payments (id INTEGER)")
    run = database.folder.napkin("aeda", "customer_paymnets")
    assert run.status == 2
    assert "customer_payments" in run.err
