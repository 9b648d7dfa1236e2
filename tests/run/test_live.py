"""`napkin validate --live`."""

import pytest


def test_the_engine_settles_what_was_partial_and_nothing_is_written(db):
    db.execute("CREATE TABLE src AS SELECT 1 AS id, 'a' AS word")
    script = "create temp table scratch as select * from base; select id + 1 as next from scratch"
    update = "select id from base {% if not is_init() %} join kept using (id) {% endif %}"
    tables = {
        "base": {"sql": "select * from src"},
        "cte": {"sql": "with b as (select id from base) select * from b"},
        "above": {"sql": script, "key": ["next"], "assertions": [{"expression": "next > 0"}]},
        "kept": {"sql": update, "create_action": {"incremental_append": {}}},
    }
    db.spec(tables)
    assert db.folder.validate().outcome("base") == "partial"
    report = db.folder.validate("--live")
    outcomes = {report.outcome(name, check) for name in tables for check in ("live", "dry_run")}
    assert (outcomes, db.tables()) == ({"passed"}, ["src"]), report


def test_the_engine_finds_what_the_checks_could_not(db):
    db.execute("CREATE TABLE src AS SELECT 1 AS id", "CREATE TABLE base AS SELECT 1 AS gone")
    tables = {
        "base": {"sql": "select * from src"},
        "stale": {"sql": "select gone from base"},
        "below": {"sql": "select * from stale"},
        "wrong": {"sql": "select * from src", "columns": {"id": "int", "more": "int"}},
    }
    db.spec(tables)
    assert db.folder.validate().status == 0
    report = db.folder.validate("--live")
    outcomes = [report.outcome(name, "live") for name in tables]
    assert (report.status, outcomes) == (1, ["passed", "failed", "blocked", "failed"]), report
    assert report.checks["tables::stale::live"]["diagnostics"][0]["file"] == "sql/stale.sql"


@pytest.mark.parametrize(
    "sql",
    ["create temp table x (id int); insert into x values (1); select * from x", "select @n as n"],
)
def test_what_cannot_be_asked_without_running_it_stays_partial(duck, sql):
    duck.spec({"t": {"sql": sql}, "u": {"sql": "select * from t"}})
    report = duck.folder.validate("--live")
    assert [report.outcome(name, "live") for name in "tu"] == ["partial", "partial"]
    assert not duck.path.exists()
