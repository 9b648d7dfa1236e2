"""Engines that stage their rows. This is also the short form that Apache Spark is given."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from databases import database, on
from engine_servers import free_port
from napkin_core.diagnostics import DatabaseError
from napkin_core.warehouses import leases
from napkin_core.warehouses.staged import StagedSession

EVERY = on("redshift", "bigquery", "delta", "spark")
LIGHT = EVERY[:3]
BY_PK = {"create_action": {"incremental_by_pk": {}}, "key": ["id"]}
ONE = {"sql": "select 1 as id"}

everywhere = pytest.mark.parametrize("db", EVERY, indirect=True)
staged = pytest.mark.parametrize("db", LIGHT, indirect=True)


@pytest.fixture
def db(request, folder):
    return database(request, folder)


@everywhere
def test_a_table_is_replaced_only_by_rows_that_pass(db):
    view = {"sql": "select id from s.t", "target": "view"}
    db.spec({"s.t": {"sql": "select 1 as id, '${x}' as v", "key": ["id"]}, "s.v": view})
    db.run()
    db.folder.sql("s.t", "select 7 as id union all select 7")
    assert "broken-key" in db.fail()
    db.folder.sql("s.t", "select cast(v as int) as id from (select 'x' as v) as bad")
    assert "database-error" in db.fail()
    assert db.rows("s.t") == [(1, "${x}")]
    db.folder.sql("s.t", "select 2 as id, 0 as other")
    db.run()
    assert (db.rows("s.v"), db.tables()) == ([(2,)], ["s.t", "s.v"])


@everywhere
def test_updates_keep_the_other_rows(db):
    by_time = {"create_action": {"incremental_by_time": {"timestamp_column": "day"}}}
    days = (
        "select date '2024-03-01' as day, {{ n }} as n union all select date '2024-03-02', {{ n }}"
    )
    keyed = "select 1 as id, {{ n }} as n union all select 1 + {{ n }}, {{ n }}"
    db.spec({"days": by_time | {"sql": days}, "keyed": BY_PK | {"sql": keyed}})
    for n in (1, 2):
        db.run("--arg", f"n={n}")
    assert [n for _, n in db.rows("days")] == [1, 2]
    assert (db.rows("keyed"), db.tables()) == ([(1, 2), (2, 1), (3, 2)], ["days", "keyed"])


@everywhere
def test_a_file_is_loaded_and_anothers_table_is_left_alone(db):
    # It is replaced, since BigQuery's emulator gives a NUMERIC that ALTER adds only three decimals.
    db.execute("CREATE TABLE t AS SELECT 5 AS other")
    db.folder.write("t.csv", "id,rate,word\n9007199254740993,0.12345,it's \\\n")
    columns = {"id": "bigint", "rate": "numeric", "word": "varchar(9)"}
    db.spec({"t": {"create_action": {"load_file": {"source": "../t.csv"}}, "columns": columns}})
    assert "--adopt" in db.fail()
    db.run("--adopt")
    ((number, rate, word),) = db.rows("t")
    assert (number, str(rate).rstrip("0"), word) == (9007199254740993, "0.12345", "it's \\")


KILLER = """
    import os, re
    def napkin_connect(session):
        send = session._send
        def sending(sql):
            if re.search(os.environ.get("DIE_AT", "$^"), sql):
                os._exit(9)
            return send(sql)
        session._send = sending
"""


@everywhere
def test_the_run_after_a_kill_takes_the_lock_and_finds_the_rows(db):
    db.folder.write("specs/hooks.py", KILLER)
    db.spec({"t": BY_PK | {"sql": "select {{ n }} as id"}}, plugins=["hooks.py"])
    db.run("--arg", "n=1")
    # On Apache Spark, that is after the old table has stepped aside.
    publishing = {"DIE_AT": r"^MERGE|^INSERT|RENAME TO t$"}
    command = [sys.executable, "-m", "napkin_core", "run", "--arg", "n=2"]
    assert subprocess.run(command, env=os.environ | publishing).returncode == 9
    assert any("__napkin_lock" in name for name in db.tables())
    db.run("--arg", "n=3")
    assert (db.rows("t"), db.tables()) == ([(1,), (3,)], ["t"])


@pytest.mark.parametrize("db", on("spark"), indirect=True)
def test_spark_tells_the_place_of_a_mistake_and_publishes_routines(db):
    db.folder.write("routines/f.sql", "CREATE FUNCTION lib.f(n INT) RETURNS INT RETURN n * 2")
    tables = {"t": {"sql": "select lib.f(2) as n"}, "u": {"sql": "select 1 as a,\n  nope"}}
    db.spec(tables, discover={"routines": [{"files": "../routines/*.sql"}]})
    said = db.fail()
    assert "sql/u.sql:2:3: database-error" in said
    assert db.rows("t") == [(4,)], said


@pytest.mark.delta
def test_a_spark_that_does_not_answer_is_one_line_with_no_token(folder):
    folder.spec({"db_url": f"sc://localhost:{free_port()}"})
    folder.write("token", "canary\n")
    run = folder.napkin("list", "-C", "token")
    assert (run.status, len(run.err.splitlines())) == (2, 1), run.err
    assert "cannot connect to Spark" in run.err and "canary" not in run.err


@staged
def test_a_failure_at_any_statement_leaves_the_old_rows_or_the_new(db, monkeypatch):
    db.spec({"t": BY_PK | {"sql": "select 1 as id, {{ n }} as n union all select 2, {{ n }}"}})
    db.run("--arg", "n=0")
    name = "spark" if db.engine == "delta" else db.engine
    kind = next(each for each in StagedSession.__subclasses__() if each.dialect.name == name)
    send, left = kind._send, [0]

    def failing(session, sql):
        left[0] -= 1
        if left[0] == 0:
            raise DatabaseError("the disk is full")
        return send(session, sql)

    monkeypatch.setattr(kind, "_send", failing)
    for n in range(1, 99):
        left[0], old = n, db.rows("t")
        run = db.folder.napkin("run", "--arg", f"n={n}")
        has_new_rows = run.status == 0 or "which has its new rows" in run.out
        assert db.rows("t") == ([(1, n), (2, n)] if has_new_rows else old), run.out
        if left[0] > 0:
            break
    assert (n > 3, run.status) == (True, 0), run.out
    left[0] = 0
    db.folder.napkin("cleanup")
    assert db.tables() == ["t"]


@staged
def test_a_lock_from_another_machine_holds_until_it_lapses(db):
    plugin = """
        import json
        from napkin_core.warehouses.model import comment_with
        def lock(session):
            name = session.dialect.name_of("t__napkin_lock")
            if found := session.relation(name):
                session.remove(found)
            session.create_marker(name, comment_with("", json.load(open("lock.json"))))
    """
    db.folder.write("specs/hooks.py", plugin)
    hooked = ONE | {"pre_hooks": [{"function": "lock"}]}

    def held_for(minutes):
        until = (datetime.now(UTC) + timedelta(minutes=minutes)).isoformat()
        db.folder.write("lock.json", json.dumps({"holder": "abc", "folder": "x", "until": until}))

    held_for(5)
    db.spec({"t": hooked}, plugins=["hooks.py"])
    assert "no longer holds the lock" in db.fail()
    db.spec({"t": ONE, "u": hooked}, plugins=["hooks.py"])
    assert "another run is writing t" in db.fail("--only", "t")
    held_for(-1)
    db.run("--only", "u")
    db.run("--only", "t")
    assert db.tables() == ["t", "u"]


@staged
def test_a_lock_is_renewed_while_a_build_lasts(db, monkeypatch):
    plugin = """
        import time
        from napkin_core.warehouses.model import side_name
        def wait(session):
            name = side_name(session.dialect, session.dialect.name_of("t"), "lock")
            first = session.relation(name).mark["until"]
            while session.relation(name).mark["until"] == first:
                time.sleep(0.1)
    """
    monkeypatch.setattr(leases, "RENEWED_AFTER_SECONDS", 0.3)
    db.folder.write("specs/hooks.py", plugin)
    db.spec({"t": ONE | {"pre_hooks": [{"function": "wait"}]}}, plugins=["hooks.py"])
    db.run()
    assert db.tables() == ["t"]


@staged
def test_a_failed_post_hook_is_told_and_tried_again(db):
    hook = "select {{ column }} from t"
    db.spec({"t": ONE | {"post_hooks": [hook], "update_strategy": ["if_changed"]}})
    assert "FAILED t, which has its new rows" in db.fail("--arg", "column=nope")
    assert "FAILED t" in db.fail("--arg", "column=nope")
    db.run("--arg", "column=id")
    assert "nothing to do" in db.run("--arg", "column=id").out


@staged
def test_days_see_each_other_and_are_published_together(db):
    start = datetime.now(UTC).date() - timedelta(2)
    options = {"timestamp_column": "day", "start_date": str(start), "date_parameter": "day"}
    earlier = "(select max(n) from t where day < @day)"
    sql = f"select @day as day, {{{{ step }}}} + {{{{ '0' if is_init() else '{earlier}' }}}} as n"
    table = {"sql": sql, "create_action": {"incremental_by_time": options}}
    db.spec(
        {"t": table | {"columns": {"n": {"max": 20}}, "extra_columns": True}},
        params={"day": "date"},
    )
    db.run("--arg", "step=1")
    db.execute("DELETE FROM t WHERE n = 3")
    assert "is above 20" in db.fail("--arg", "step=10")
    assert db.rows("SELECT n FROM t") == [(1,), (2,)]
    db.run("--arg", "step=3")
    assert db.rows("SELECT n FROM t") == [(1,), (4,), (7,)]


@staged
def test_a_table_is_profiled(db):
    db.execute(
        "CREATE TABLE t (n BIGINT, word TEXT, day DATE, ok BOOLEAN, x DOUBLE PRECISION)",
        "INSERT INTO t VALUES (9, 'b', DATE '2024-01-15', TRUE, 0.5), "
        "(41, 'b', DATE '2024-03-01', NULL, 1.5)",
    )
    db.spec({})
    run = db.folder.napkin("aeda", "t", "--format", "json")
    assert run.status == 0, run.err
    n, word, day, ok, x = run.json["columns"]
    assert (n["min"], n["max"], n["mean"], x["mean"]) == (9, 41, 25, 1)
    assert (word["top"], ok["top"]) == ([{"value": "b", "count": 2}], [{"value": True, "count": 1}])
    assert [each["count"] for each in day["histogram"] if each["count"]] == [1, 1]


@pytest.mark.parametrize("db", on("redshift"), indirect=True)
def test_grants_outlive_a_change_of_columns(db):
    db.spec({"t": ONE})
    db.run()
    db.execute("CREATE VIEW report AS SELECT id FROM t", "GRANT SELECT ON t, report TO pg_monitor")
    db.folder.sql("t", "select 'x' as v, 2 as id")
    db.run()
    assert db.execute("SET ROLE pg_monitor", "SELECT v, report.id FROM t, report") == [("x", 2)]


def test_redshifts_keys_are_in_its_statements(folder):
    table = {"diststyle": "key", "distkey": "id", "sortkey": ["id", "order"]}
    folder.spec({"backend": "Redshift", "tables": {"t": table}})
    folder.sql("t", 'select 1 as id, 2 as "order"')
    assert (
        'DISTSTYLE KEY\nDISTKEY (id)\nSORTKEY (id, "order") AS'
        in folder.napkin("describe", "t").out
    )
    folder.sql("t", "select 1 as id")
    assert folder.validate().error["code"] == "unknown-column"
