"""A failure, a SIGINT and a SIGKILL at each statement of each action."""

import itertools
import multiprocessing
import subprocess
import sys
import time
from signal import SIGINT, SIGKILL

import pytest

from databases import Database
from napkin_core.cli.main import main
from paths import ROOT

pytestmark = pytest.mark.faults

ENDINGS = {"error": "failed", "SIGINT": "interrupted", "SIGKILL": "interrupted"}
QUERY = "select id, {{ v }} as v, ts from src"
COLUMNS = {"id": "int", "v": "int"}
ACTIONS = {
    "table": {"sql": QUERY, "key": ["id"], "post_hooks": ["create index i on t (id)"]},
    "view": {"sql": QUERY, "target": "view"},
    "script": {"sql": f"create temp table scratch as {QUERY}; select * from scratch"},
    "by_time": {"sql": QUERY, "create_action": {"incremental_by_time": {"timestamp_column": "ts"}}},
    "by_pk": {"sql": QUERY, "key": ["id"], "create_action": {"incremental_by_pk": {}}},
    "append": {
        "sql": QUERY + "{% if not is_init() %} where {{ v }} not in (select v from t) {% endif %}",
        "create_action": {"incremental_append": {}},
    },
    "multipart": {"create_action": {"multipart": {"using": ["id"]}}},
    "load_file": {"create_action": {"load_file": {"source": "../t.csv"}}, "columns": COLUMNS},
    "python": {
        "sql": "select id, {{ v }} as v from src where id = 1",
        "create_action": {"python": {"function": "double"}},
        "columns": COLUMNS,
    },
}


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def db(request, folder):
    server = request.getfixturevalue("postgres") if request.param == "postgres" else None
    return Database(request.param, folder, server)


@pytest.fixture(scope="module")
def forks():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["napkin_core.cli.run", "napkin_core.warehouses.postgres.session"]
    )
    return context


def counts(db):
    return dict(db.rows("SELECT v, count(*) FROM t GROUP BY v"))


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("fault", ENDINGS)
def test_a_table_has_its_old_rows_or_its_new_ones(db, forks, action, fault):
    folder = db.folder
    db.execute(
        "CREATE TABLE src (id INT, ts TIMESTAMP)",
        "INSERT INTO src VALUES (1, '2024-03-01 01:00:00'), (2, '2024-03-01 02:00:00')",
    )
    folder.write("specs/faults.py", (ROOT / "tests/helpers/fault_plugin.py").read_text())
    folder.write("sql/t/part1.sql", QUERY)
    folder.write("sql/t/part2.sql", "select id, 0 as other from src")

    def prepare(version):
        folder.write("t.csv", f"id,v\n1,{version}\n2,{version}\n")
        db.spec({"t": ACTIONS[action]}, plugins=["faults.py"], vars={"v": version})

    prepare(0)
    db.run()
    db.execute("CREATE VIEW report AS SELECT v FROM t")
    for number in itertools.count():
        old = counts(db)
        new = (old if action == "append" else {}) | {number + 1: 2}
        prepare(number + 1)
        marker = folder.write("fault", f"{fault} {number}")
        struck = folder.write("struck", "")
        if fault == "SIGKILL":
            process = forks.Process(target=main, args=(["run"],))
            process.start()
            process.join()
        else:
            folder.napkin("run")
        if marker.exists():
            break
        assert counts(db) in (old, new), number
        status = db.last_run()["status"]
        # When DuckDB's own reader fails, the file is read again the slow way.
        is_retried = (db.engine, action, status) == ("duckdb", "load_file", "succeeded")
        # The VACUUM that follows a commit can only warn.
        is_late = status == "succeeded" and struck.read_text().startswith("VACUUM")
        assert status == ENDINGS[fault] or ((is_retried or is_late) and counts(db) == new), number
        db.run()
        assert (counts(db), db.tables()) == (new, ["report", "src", "t"]), number
    assert number > 3


@pytest.mark.parametrize("signal", [SIGINT, SIGKILL])
def test_a_signal_stops_a_statement_that_would_never_end(db, signal):
    db.spec({"t": {"sql": "select 1 as n"}})
    db.run()
    endless = (
        "with recursive r(n) as (select 1 union all select n from r) select max(n) as n from r"
    )
    db.folder.sql("t", endless)
    command = [sys.executable, "-m", "napkin_core", "run", "-v"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("recursive" in line for line in process.stderr)
        time.sleep(0.2)
        process.send_signal(signal)
        assert process.wait(60) == (130 if signal == SIGINT else -9)
    assert (db.rows("t"), db.statuses()) == ([(1,)], {"t": "interrupted"})
    db.folder.sql("t", "select 2 as n")
    db.run()
    assert db.rows("t") == [(2,)]
