"""napkin's verdicts beside those of PostgreSQL and SQLite themselves.

NAPKIN_MUTANTS=5000 tries more queries and NAPKIN_SEED others, and `pytest -s` prints the counts.
"""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from engine_verdicts import compare, other_than, outcomes
from mutation import mutants, read_queries
from paths import DATA
from verdict_files import read_cases

COUNT = int(os.environ.get("NAPKIN_MUTANTS", 400))
SEED = int(os.environ.get("NAPKIN_SEED", 1))
VERDICTS = json.loads((DATA / "mutants/postgres_verdicts.json").read_text())


def test_recorded_verdicts_of_postgres_are_matched(folder):
    accepted, refused = VERDICTS["accepted"], VERDICTS["refused"]
    found = outcomes(folder, "postgres", VERDICTS["ddl"], accepted + refused)
    assert other_than("passed", found) == refused
    assert other_than("failed", found) == accepted


@pytest.mark.parametrize("dialect", ["postgres", "sqlite", "redshift", "snowflake"])
def test_everyday_queries_pass_in_full(folder, dialect):
    assert other_than("passed", outcomes(folder, dialect, *read_queries(dialect))) == []


@pytest.mark.postgres
def test_slips_get_the_verdict_of_postgres(folder, postgres):
    ddl, _ = read_queries("postgres")
    with postgres.connect() as connection:
        connection.execute(ddl)

        def is_accepted(query):
            try:
                connection.execute(f"CREATE TABLE result AS {query}; DROP TABLE result".encode())
            except postgres.Error:
                return False
            return True

        compare(outcomes(folder, "postgres", ddl, mutants("postgres", COUNT, SEED)), is_accepted)


@pytest.mark.postgres
def test_columns_get_the_names_and_types_of_postgres(folder, postgres):
    ddl, queries = read_queries("postgres")
    outcomes(folder, "postgres", ddl, queries)
    folder.napkin("dump")
    tables = json.loads(folder.read("dump/dump.json"))["tables"]
    with postgres.connect() as connection:
        connection.execute(ddl)
        for table in tables:
            query = queries[int(table["name"][1:])]
            nulls = ", ".join(
                f'NULL::{kind} AS "{name}"' for name, kind in table["columns"].items()
            )
            ours, theirs = (
                [(c.name, c.type_code) for c in connection.execute(sql.encode()).description]
                for sql in (f"SELECT {nulls}", query)
            )
            assert ours == theirs, query
    assert len(tables) == len(queries)


def sqlite_accepts(ddl, query):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(ddl)
        try:
            connection.execute(f"EXPLAIN {query}")
        except sqlite3.Error:
            return False
    return True


def test_slips_get_the_verdict_of_sqlite(folder):
    ddl, _ = read_queries("sqlite")
    found = outcomes(folder, "sqlite", ddl, mutants("sqlite", COUNT, SEED))
    compare(found, lambda query: sqlite_accepts(ddl, query))


def test_sqlite_agrees_with_its_verdict_file():
    ddl, cases = read_cases("sqlite")
    valid = [case.title for case in cases if case.verdict.startswith(("pass", "warn", "unchecked"))]
    assert [case.title for case in cases if sqlite_accepts(ddl, case.sql)] == valid


@pytest.mark.parametrize("dialect", ["postgres", "sqlite"])
def test_an_unknown_function_is_told_with_what_to_do(folder, dialect):
    folder.sql("a", "select uper('a') as x, nvl(1, 2) as y")
    folder.spec({"parser_dialect": dialect, "tables": {"a": {}}})
    misspelt, foreign = (d["hint"].lower() for d in folder.validate().diagnostics)
    assert 'did you mean "upper"?' in misspelt
    assert "use coalesce" in foreign
    assert "discover.routines" in foreign


def test_a_function_of_the_users_own_is_known_by_its_file(folder):
    folder.sql("a", "select nvl(1, 2) as y")
    folder.write(
        "functions/nvl.sql",
        "create function nvl(a int, b int) returns int language sql return coalesce(a, b)",
    )
    discover = {"routines": [{"files": "../functions/*.sql"}]}
    folder.spec({"backend": "Postgres", "tables": {"a": {}}, "discover": discover})
    assert folder.validate().outcome("a") == "passed"


def test_an_ignored_unknown_function_leaves_the_rest_checked(folder):
    folder.sql("a", "select mystery(1) as x, nope")
    folder.spec({"backend": "Postgres", "tables": {"a": {"ignore": ["unknown-function"]}}})
    assert folder.validate().error["code"] == "unknown-column"


@pytest.mark.parametrize("dialect", ["postgres", "sqlite"])
@pytest.mark.parametrize("wrapping", ["({} + 1)", "((select {}) + 1)", "abs({})"])
def test_deep_nesting_is_read(folder, dialect, wrapping):
    value = "1"
    for _ in range(70):
        value = wrapping.format(value)
    found = outcomes(folder, dialect, read_queries(dialect)[0], [f"select {value} as x"])
    assert other_than("passed", found) == []
