import os
import subprocess
import sys
import time

import pytest


def updated(db, *arguments):
    plan = db.run(*arguments).out.partition("Tables to update:")[2].partition("Estimated")[0]
    return {line.split()[1].rstrip(":"): line.partition(": ")[2] for line in plan.splitlines()[1:]}


def test_a_dry_run_prints_the_plan_and_writes_nothing(duck):
    duck.spec(
        {
            name: {"sql": f"select * from {source}"}
            for name, source in zip("abc", ["src", "a", "b"], strict=True)
        }
    )
    assert duck.run("--dry-run", "--force-only", "b").out.splitlines()[:-2] == [
        *("Forced tables:", "  - b", "Skipped tables:", "  - a", "  - c"),
        *("Tables that are up to date: none", "Sources used as inputs: none"),
        *("Tables used as inputs, not updated:", "  - a (not in the database)"),
        *("Tables to update:", "  - b: it is missing"),
        "Estimated run time: unknown, since these tables have no history",
    ]
    assert sorted(path.name for path in duck.folder.path.iterdir()) == ["specs", "sql"]


def test_each_strategy_updates_for_its_own_reason(db):
    strategies = ["if_missing", "if_errored", "if_changed", "with_dependency"]
    tables = {name: {"sql": "select * from base", "update_strategy": [name]} for name in strategies}
    tables["old"] = {"sql": "select 1 as id", "update_strategy": [{"periodically": "0s"}]}
    tables["young"] = {"sql": "select 1 as id", "update_strategy": [{"periodically": "1d"}]}
    db.spec(tables | {"base": {"sql": "select 1 as id", "update_strategy": ["if_missing"]}})
    assert set(updated(db).values()) == {"it is missing"}
    assert updated(db) == {"old": "it is over 0s old"}
    db.run("--force-only", "base")
    db.folder.sql("if_changed", "select id from base")
    db.folder.sql("if_errored", "select nope from base")
    db.fail("--force-only", "if_errored")
    db.folder.sql("if_errored", "select * from base")
    assert updated(db, "--skip", "old") == {
        "if_errored": "its last run failed",
        "if_changed": "its definition has changed",
        "with_dependency": "base is newer",
    }
    assert updated(db, "--skip", "old") == {}


def test_a_change_is_one_of_the_rendered_sql_or_the_data(duck):
    duck.folder.write("sql/part.sql", "1")
    duck.folder.write("t.csv", "id\n1\n")
    changed = {"update_strategy": ["if_changed"]}
    loaded = {"create_action": {"load_file": {"source": "../t.csv"}}, "columns": {"id": "int"}}
    duck.spec(
        {"a": changed | {"sql": "select\n{% include 'part.sql' %} as id"}, "b": changed | loaded}
    )
    duck.run()
    duck.folder.write("sql/a.sql", b"select\r\n{% include 'part.sql' %} as id")
    assert updated(duck) == {}
    duck.folder.write("sql/part.sql", "2")
    duck.folder.write("t.csv", "id\n2\n")
    assert set(updated(duck)) == {"a", "b"}


def test_a_development_run_does_not_make_production_look_fresh(duck):
    table = {"sql": "select 1 as id", "update_strategy": [{"periodically": "1d"}]}
    duck.spec({"t": table}, preprocessors=[{"table_prefix": {"override_with_arg": "who"}}])
    duck.run("--arg", "who=dev")
    duck.run("--arg", "who=", "-u", "duckdb:other.duckdb")
    run = duck.run("--arg", "who=")
    assert "t: it is missing" in run.out
    assert "no history" in run.out


def test_order_and_failure_pass_through_a_table_that_is_not_selected(db):
    view = {"target": "view", "sql": "select * from z"}
    db.spec({"a": {"sql": "select * from m"}, "m": view, "z": {"sql": "select {{ n }} as id"}})
    db.run("--arg", "n=1")
    db.run("--arg", "n=2", "--skip", "m")
    assert db.rows("a") == [(2,)]
    db.fail("--arg", "n=nope", "--skip", "m")
    assert db.statuses() == {"z": "failed", "a": "skipped"}


def test_a_broken_file_or_a_cycle_stops_only_what_depends_on_it(duck):
    sqls = {"a": "from b", "b": "from a", "c": "from a", "d": "select {{ nope }}", "e": "select 1"}
    duck.spec({name: {"sql": sql} for name, sql in sqls.items()})
    duck.fail()
    assert duck.statuses() == {
        "a": "failed",
        "b": "failed",
        "c": "skipped",
        "d": "failed",
        "e": "succeeded",
    }


def test_independent_tables_are_built_at_once(duck):
    plugin = """
        import threading
        both = threading.Barrier(2, timeout=30)
        def meet():
            both.wait()
    """
    duck.folder.write("specs/hooks.py", plugin)
    table = {"sql": "select 1 as id", "pre_hooks": [{"function": "meet"}]}
    duck.spec({"a": table, "b": table}, plugins=["hooks.py"])
    duck.run()
    assert duck.tables() == ["a", "b"]


def test_delete_and_redo_ask_first(db):
    db.execute("CREATE TABLE src AS SELECT 1 AS id")
    db.spec({"t": {"sql": "select * from src"}, "v": {"target": "view", "sql": "select * from t"}})
    db.run()
    assert [db.folder.napkin(command).status for command in ("delete", "redo")] == [2, 2]
    assert db.folder.napkin("delete", "--yes", "--from", "t").out == "dropped v\ndropped t\n"
    assert db.tables() == ["src"]


def test_a_failed_redo_keeps_the_old_rows(db):
    db.spec({"t": {"sql": "select 1 as id", "create_action": {"incremental_append": {}}}})
    db.run()
    db.folder.sql("t", "select nope")
    assert db.folder.napkin("redo", "--yes").status == 1
    assert db.rows("t") == [(1,)]


def test_list_tells_tables_from_sources(db):
    db.execute("CREATE TABLE src AS SELECT 1 AS id", "CREATE TABLE stray (id INT)")
    db.spec({"t": {"sql": "select * from src"}})
    db.run()
    listed = db.folder.napkin("list", "--format", "json").json
    assert [(r["role"], bool(r["built_at"])) for r in listed] == [
        ("source", False),
        (None, False),
        ("table", True),
    ]


def test_query_run_prints_or_stores_a_result(db):
    db.execute("CREATE TABLE src AS SELECT 1 AS id")
    db.spec({"t": {"sql": "select id, 'a,b' as s, null as n from src"}})
    napkin = db.folder.napkin
    assert napkin("query", "run", "t", "--format", "csv").out == 'id,s,n\n1,"a,b",\n'
    db.folder.write("any.sql", "select id + 1 as id from src")
    assert napkin("query", "run", "any.sql", "--format", "json").json == [{"id": 2}]
    assert db.tables() == ["src"]
    assert napkin("query", "run", "t", "--destination-table", "src").status == 2
    assert [
        napkin("query", "run", n, "--destination-table", "kept").status for n in ("t", "any.sql")
    ] == [0, 0]
    assert db.rows("kept") == [(2,)]


def test_query_initialize_builds_only_what_has_no_rows(db):
    db.spec({"t": {"sql": "select {{ n }} as id", "create_action": {"incremental_append": {}}}})
    flags = [(), (), ("--skip-existing",), ("--force",)]
    runs = [
        db.folder.napkin("query", "initialize", "t", "--arg", f"n={n}", *f)
        for n, f in enumerate(flags)
    ]
    assert [run.status for run in runs] == [0, 1, 0, 0]
    assert db.rows("t") == [(3,)]


def test_two_runs_cannot_write_one_table(db):
    plugin = """
        import os, pathlib, time
        def hold(row):
            pathlib.Path("held").touch()
            while os.environ.get("HOLD") and pathlib.Path("held").exists():
                time.sleep(0.02)
            yield row
    """
    db.folder.write("specs/hooks.py", plugin)
    action = {"python": {"query": "select 1 as id", "function": "hold"}}
    db.spec({"t": {"create_action": action, "columns": {"id": "int"}}}, plugins=["hooks.py"])
    held = db.folder.path / "held"
    command = [sys.executable, "-m", "napkin_core", "run"]
    with subprocess.Popen(command, env=os.environ | {"HOLD": "1"}) as first:
        while not held.exists() and first.poll() is None:
            time.sleep(0.02)
        second, cleanup = db.folder.napkin("run"), db.folder.napkin("cleanup")
        held.unlink()
    assert second.status != 0
    assert "locked" in second.out + second.err
    assert "dropped" not in cleanup.out
    assert (first.returncode, db.rows("t")) == (0, [(1,)])


@pytest.mark.parametrize(
    "url", ["postgresql://me:p@ss/canary@/db?host={}", "postgres://me:${{SECRET}}@/db?host={}"]
)
def test_an_unreachable_database_is_one_line_with_no_password(folder, monkeypatch, url):
    monkeypatch.setenv("SECRET", "p@ss/canary")
    folder.spec({"db_url": url.format(folder.path), "tables": {"t": {}}})
    folder.sql("t", "select 1 as id")
    run = folder.napkin("run")
    assert (run.status, len(run.err.splitlines())) == (2, 1)
    assert "cannot connect" in run.err
    assert "canary" not in run.out + run.err


def test_a_secret_reaches_the_database_and_nothing_else(db):
    db.spec(
        {"t": {"sql": "select '{{ token }}' as s", "assertions": [{"expression": "s = 'x'"}]}},
        secrets=["token"],
    )
    run = db.folder.napkin("run", "-v", "--arg", "token=canary")
    assert "is false" in run.out
    stored = b"".join(path.read_bytes() for path in (db.folder.path / "data").iterdir())
    assert "canary" not in run.out + run.err + stored.decode("latin-1")


@pytest.mark.parametrize(
    ("url", "extra"),
    [("postgresql:///db", "postgres"), ("bigquery:", "bigquery"), ("sc:", "spark")],
)
def test_a_missing_driver_is_one_line(folder, monkeypatch, url, extra):
    monkeypatch.setitem(sys.modules, f"napkin_core.warehouses.{extra}.session", None)
    folder.spec({"db_url": url})
    assert f"pytest-napkin[{extra}]" in folder.napkin("run").err
