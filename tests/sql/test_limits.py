"""Very large input works up to the stated limits, and is refused past them."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.thorough

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20,) * 2)
from napkin_core.cli.main import program
program()
"""
ALIAS_BOMB = "_a0: &a0 [x]\n" + "".join(
    f"_a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(20)
)
SQL_PAST_THE_LIMITS = {
    "a huge file": lambda: "select 1 as id" + " + 1" * 5_000_000,
    "a huge statement": lambda: "select 1 as id" + ", 1" * 4_000_000,
    "brackets": lambda: f"select {'(' * 50_000}1{')' * 50_000} as id",
    "subqueries": lambda: "select * from (" * 5000 + "select 1 as id" + ")" * 5000,
    "CASE": lambda: "select " + "case when true then " * 20_000 + "1" + " end" * 20_000,
    "an endless sum": lambda: "select 1" + " + 1" * 50_000,
    "loops that write": lambda: "{% for a in range(99999) %}" * 3 + "x" + "{% endfor %}" * 3,
    "silent loops": lambda: "{% for a in range(99999) %}" * 3 + "{% endfor %}" * 3,
    "a macro that calls itself": lambda: "{% macro m() %}{{ m() }}{{ m() }}{% endmacro %}{{ m() }}",
    "a file that includes itself": lambda: "{% include 't.sql' %}",
    "a long product": lambda: "select {% set a = 'x' * 99999999999 %}",
    "a great power": lambda: "select {% set a = 9 ** (9 ** 99) %}",
    "a text that doubles": lambda: (
        "{% set n = namespace(s='x') %}"
        "{% for a in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}"
    ),
    "a partial that includes itself": lambda: "{{> t.sql}}",
}
SPECS_PAST_THE_LIMITS = {
    "aliases": lambda: ALIAS_BOMB,
    "nesting": lambda: "vars: {a: " + "[" * 100_000 + "]" * 100_000 + "}",
    "size": lambda: "# padding\n" * 2_000_000,
}


def assert_refused(folder):
    run = subprocess.run([sys.executable, "-c", CAPPED, "validate"], capture_output=True, text=True)
    assert run.returncode in (1, 2), run.stderr[-2000:]
    assert "too-large" in run.stdout + run.stderr, (run.stdout + run.stderr)[:500]
    assert "Traceback" not in run.stderr
    assert len(run.stdout + run.stderr) < 2000


@pytest.mark.parametrize("name", SQL_PAST_THE_LIMITS)
def test_sql_past_a_limit_is_refused_under_a_memory_cap(folder, name):
    folder.spec({"tables": {"t": {}}})
    folder.sql("t", SQL_PAST_THE_LIMITS[name]().encode())
    assert_refused(folder)


@pytest.mark.parametrize("name", SPECS_PAST_THE_LIMITS)
def test_a_spec_past_a_limit_is_refused_under_a_memory_cap(folder, name):
    folder.spec(SPECS_PAST_THE_LIMITS[name]())
    assert_refused(folder)


def passes_then_fails(folder, dialect, queries, slip):
    """`slip` is put in the last query, in place of `id`."""
    folder.spec(
        {
            "parser_dialect": dialect,
            "sources": {"raw.src": {"columns": {"id": "int"}}},
            "tables": {name: {} for name in queries},
        }
    )
    for name, sql in queries.items():
        folder.sql(name, sql)
    assert folder.validate().all_passed
    assert folder.napkin("dump").status == 0
    start, _, end = sql.rpartition(slip)
    folder.sql(name, f"{start}nope{end}")
    assert folder.validate().error["code"] == "unknown-column"


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "bigquery"])
class TestLargeInput:
    def test_a_chain_of_2000_tables(self, folder, dialect):
        queries = {f"s.t{n}": f"select id from s.t{n - 1}" for n in range(1, 2000)}
        passes_then_fails(folder, dialect, {"s.t0": "select id from raw.src"} | queries, "id")

    def test_a_table_of_2000_columns(self, folder, dialect):
        count = 1600 if dialect == "postgres" else 2000
        wide = ", ".join(f"id + {n} as c{n}" for n in range(count))
        queries = {"s.t": f"select {wide} from raw.src", "s.u": "select * from s.t where c7 > 0"}
        passes_then_fails(folder, dialect, queries, "c7")

    def test_a_union_of_1000_parts(self, folder, dialect):
        parts = (f"select {n} as n, id from raw.src" for n in range(1000))
        passes_then_fails(folder, dialect, {"s.t": "\nunion all ".join(parts)}, "id")
