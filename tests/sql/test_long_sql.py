"""SQL that is long but flat passes, or is partial with a message that names its chain."""

import pytest

TEST = {"given": {"s": [{"id": 1}]}, "expect": [{"id": 1}]}


def ctes(count):
    links = "".join(f", c{n} as (select id from c{n - 1})\n" for n in range(1, count))
    return f"with c0 as (select id from s)\n{links}select id from c{count - 1}"


def validate(folder, sql, dialect="duckdb"):
    tables = {"t": {"key": ["id"], "tests": {"one": TEST}}, "other": {"key": ["id"]}}
    sources = {"s": {"key": ["id"], "columns": {"id": "int"}}}
    folder.spec({"parser_dialect": dialect, "sources": sources, "tables": tables})
    folder.sql("t", sql)
    folder.sql("other", "select id from s")
    return folder.validate()


@pytest.mark.parametrize(
    "sql",
    [ctes(300), "select id from s where " + " or ".join(f"id = {n}" for n in range(1100))],
    ids=["CTEs", "OR"],
)
def test_a_long_chain_passes(folder, sql):
    assert validate(folder, sql).all_passed


@pytest.mark.parametrize(
    ("sql", "dialect", "chain"),
    [
        (ctes(1100), "duckdb", "1,100 CTEs"),
        (" except ".join(["select id from s"] * 1101), "duckdb", "1,100 set operations"),
        ("select id" + " + 0" * 9000 + " as id from s", "duckdb", "9,000 operators"),
        ("select id" + " + 1 - 1" * 600 + " as id from s", "postgres", "1,200 operators"),
    ],
    ids=["CTEs", "EXCEPT", "sum", "sum and difference"],
)
def test_a_chain_past_the_limit_is_named_and_stops_no_other_table(folder, sql, dialect, chain):
    report = validate(folder, sql, dialect)
    assert (report.status, report.outcome("t")) == (0, "partial")
    assert f"this chain of {chain} is too long" in report.diagnostics[0]["message"]
    assert report.outcome("other", "probe") == "passed"


def test_deep_brackets_are_called_nested(folder):
    report = validate(folder, f"select {'(' * 900}id{')' * 900} as id from s", "postgres")
    assert "nested too deeply" in report.error["message"]


def test_endless_recursion_on_a_plain_query_is_napkins_own(folder, monkeypatch, internal_errors):
    def endless():
        return endless()

    monkeypatch.setattr("napkin_core.sandbox.binder.analyze", lambda *_: endless())
    assert set(validate(folder, "select id from s").codes) == {"internal-error"}
    assert internal_errors()
