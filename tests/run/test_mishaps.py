"""What goes wrong around a build, and how it is told."""

import json
import signal
import subprocess
import sys

import pytest

from databases import Database

ONE = {"sql": "select 1 as id"}
CALLED = {
    "create_action": {"python": {"query": "select 1 as id", "function": "work"}},
    "columns": {"id": "int"},
}


def test_an_unexpected_exception_fails_only_its_table(duck, monkeypatch, internal_errors):
    monkeypatch.setattr("napkin_core.run.builds.load", lambda *_: {}["nope"])
    duck.folder.write("a.csv", "id\n1\n")
    loaded = {"create_action": {"load_file": {"source": "../a.csv"}}, "columns": {"id": "int"}}
    duck.spec({"a": loaded, "b": ONE})
    assert "internal-error: napkin itself failed here, with KeyError" in duck.fail()
    assert "KeyError" in internal_errors()
    assert duck.statuses() == {"a": "failed", "b": "succeeded"}


@pytest.mark.parametrize(
    ("raised", "status", "ending"),
    [("SystemExit(0)", 1, "failed"), ("KeyboardInterrupt", 130, "interrupted")],
)
def test_a_function_cannot_end_the_run_as_a_success(duck, raised, status, ending):
    duck.folder.write("specs/hooks.py", f"def work(row): raise {raised}")
    duck.spec({"t": CALLED}, plugins=["hooks.py"])
    assert duck.folder.napkin("run").status == status
    assert duck.statuses() == {"t": ending}


def test_an_interrupt_does_not_wait_for_a_function_that_hangs(db):
    plugin = """
        import os, time
        def work(row):
            yield row
            if os.path.exists("hang"):
                print("hanging", flush=True)
                time.sleep(600)
    """
    db.folder.write("specs/hooks.py", plugin)
    db.spec({"t": CALLED}, plugins=["hooks.py"])
    hang = db.folder.write("hang", "")
    command = [sys.executable, "-m", "napkin_core", "run"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert any("hanging" in line for line in process.stdout)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert db.statuses() == {"t": "interrupted"}
    hang.unlink()
    db.run()
    assert db.rows("t") == [(1,)]


def test_json_logs_and_another_history(duck):
    duck.spec({"t": ONE})
    run = duck.run("--log-format", "Json", "-Q", "sqlite:past.db")
    assert [json.loads(line)["level"] for line in run.err.splitlines()] == ["Info"]
    listed = duck.folder.napkin("history", "list", "-Q", "sqlite:past.db", "--format", "json").json
    assert [past["status"] for past in listed] == ["succeeded"]
    assert not (duck.folder.path / "data").exists()


@pytest.mark.postgres
def test_a_lost_connection_fails_only_its_table(pg):
    pg.spec({"t": ONE, "u": ONE})
    pg.run()
    killed = {
        "sql": "select 2 as id",
        "post_hooks": ["select pg_terminate_backend(pg_backend_pid())"],
    }
    pg.spec({"t": killed, "u": ONE})
    assert "terminating connection" in pg.fail()
    assert (pg.rows("t"), pg.statuses()) == ([(1,)], {"t": "failed", "u": "succeeded"})


@pytest.mark.postgres
def test_a_role_that_may_not_create_schemas_is_told_so(pg):
    pg.execute("CREATE SCHEMA given AUTHORIZATION pg_monitor")
    pg.url += "&options=-crole%3Dpg_monitor"
    pg.spec({"given.t": ONE, "other.t": ONE})
    assert "cannot create its schema: permission denied" in pg.fail()
    assert pg.tables() == ["given.t"]


@pytest.mark.postgres
def test_a_dry_run_makes_no_schema(pg):
    pg.spec({"s.t": ONE})
    assert "s.t: it is missing" in pg.run("--dry-run").out
    assert pg.execute("SELECT to_regnamespace('s')") == [(None,)]


@pytest.mark.postgres
def test_a_password_comes_from_the_credentials_file(pg, monkeypatch):
    monkeypatch.setenv("PGPASSFILE", "")
    pg.folder.write("passwords", "*:*:*:postgres:canary\n").chmod(0o600)
    plugin = "def napkin_connect(session): assert session.connection.info.password == 'canary'"
    pg.folder.write("specs/hooks.py", plugin)
    pg.spec({"t": ONE}, plugins=["hooks.py"])
    run = pg.run("-C", "passwords", "-v")
    assert "canary" not in run.out + run.err
    assert pg.folder.napkin("run", "-C", "nowhere").status == 2


def test_a_result_that_is_half_read_does_not_keep_sqlite_locked(folder, monkeypatch):
    db = Database("sqlite", folder)
    plugin = """
        import sys
        def peek(session):
            sys.napkin_unread.append(session.stream("select * from src"))
    """
    monkeypatch.setattr(sys, "napkin_unread", [], raising=False)
    folder.write("specs/hooks.py", plugin)
    db.execute("CREATE TABLE src AS SELECT 1 AS id UNION ALL SELECT 2")
    db.spec({"t": ONE | {"post_hooks": [{"function": "peek"}]}}, plugins=["hooks.py"])
    db.run()
    db.execute("DELETE FROM src")
    assert db.rows("src") == []


def test_a_message_that_duckdb_cuts_in_mid_character_is_still_its_refusal(duck):
    duck.spec({"t": {"sql": f"select json_extract('{'é' * 60}', '$.a') as j", "key": ["j"]}})
    assert "database-error: Malformed JSON" in duck.fail()
    assert "internal-error" not in duck.folder.validate().codes


def test_a_signal_that_reaches_another_thread_stops_the_run(duck):
    duck.folder.write(
        "specs/hooks.py",
        """
        import signal, threading, time

        def wait(session):
            time.sleep(0.2)
            signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
            for _ in range(2000):
                if not session.is_stopped:
                    time.sleep(0.01)
        """,
    )
    duck.spec({"t": ONE | {"post_hooks": [{"function": "wait"}]}}, plugins=["hooks.py"])
    assert duck.folder.napkin("run").status == 130
    assert duck.rows("t") is None
