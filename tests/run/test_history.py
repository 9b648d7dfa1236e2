import logging
import os
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from napkin_core.common import run_locks
from napkin_core.common.redaction import Redactor
from napkin_core.common.text_table import as_table
from napkin_core.project.backends import Url
from napkin_core.run import history as store_module
from napkin_core.run import history_database as database
from napkin_core.run.history import History, Planned
from paths import DATA

STORED = DATA / "stored"
FILE = "data/history.sqlite3"
TABLES = [
    Planned("a", "dev.a", ()),
    Planned("b", "dev.b", ("dev.a", "raw.x")),
    Planned("c", "dev.c", ("dev.b",)),
]
KILLED = f"""
import sys, pathlib, tempfile
tempfile.tempdir = sys.argv[2]
from napkin_core.run.history import History, Planned
from napkin_core.common.redaction import Redactor
from napkin_core.project.backends import Url
history = History(Url(sys.argv[1], pathlib.Path.cwd(), None), Redactor())
run = history.start("shop", "dev", "run", {TABLES!r})
run.started("dev.a"); run.finished("dev.a", "succeeded", 5); run.started("dev.b")
print("ready", flush=True)
sys.stdin.read()
"""


class Store:
    def __init__(self, folder, url):
        self.folder, self.url = folder, url
        folder.spec({"app_name": "shop", "metadata_url": url})

    def open(self, *secrets):
        return History(Url(self.url, Path.cwd(), None), Redactor(secrets))

    def record(self, status="succeeded", app="shop", database="dev", error=None):
        with self.open() as history:
            run = history.start(app, database, "run", TABLES)
            run.started("dev.a")
            run.finished("dev.a", status, 3, error)
            run.finished("dev.b", "skipped")
            run.close(status)
        return run.id

    def past(self, database="dev"):
        with self.open() as history:
            return history.past(database)

    def json(self, *arguments):
        run = self.folder.napkin("history", *arguments, "--format", "json")
        assert run.status == 0, run.err
        return run.json

    def statuses(self, *id):
        run = self.json("show", *id)
        return run["status"], [table["status"] for table in run["tables"]]


@pytest.fixture(autouse=True)
def locks(tmp_path, monkeypatch):
    monkeypatch.setattr(run_locks, "tempfile", SimpleNamespace(gettempdir=lambda: str(tmp_path)))
    return tmp_path


@pytest.fixture
def local(folder):
    return Store(folder, f"sqlite:{folder.path / FILE}")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def store(request, folder):
    if request.param == "sqlite":
        return request.getfixturevalue("local")
    return Store(folder, request.getfixturevalue("postgres").url.replace("postgresql", "postgres"))


@contextmanager
def in_sqlite():
    Path(FILE).parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(FILE, isolation_level=None)) as connection:
        yield connection


def refusal(folder, *arguments):
    run = folder.napkin("history", *arguments)
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    return run.err


def test_runs_are_listed_newest_first_and_by_app(store):
    first, other, second = store.record(), store.record(app="other"), store.record("failed")
    assert [run["id"] for run in store.json("list")] == [second, first]
    assert [run["id"] for run in store.json("-a", "other", "list")] == [other]
    (latest,) = store.json("list", 1)
    assert latest.pop("started_at") <= latest.pop("finished_at")
    facts = {"app_name": "shop", "database": "dev", "command": "run", "status": "failed"}
    assert latest == {"id": second, "tables": 3, **facts}
    assert first in store.folder.napkin("history", "list").out


def test_show_takes_the_latest_run_or_the_start_of_an_id(store):
    first = store.record()
    store.record("failed", error="no such\ncolumn \x1b[2J\0\udc80")
    assert store.statuses() == ("failed", ["failed", "skipped", "skipped"])
    a, b, _ = store.json("show", first[:8].upper())["tables"]
    assert (a["name"], a["db_name"], a["status"], a["rows"]) == ("a", "dev.a", "succeeded", 3)
    assert a["started_at"].endswith("+00:00")
    assert (b["started_at"], b["finished_at"], b["seconds"]) == (None, None, None)
    assert "a failed:\n  no such\n  column \\x1b[2J" in store.folder.napkin("history", "show").out


def test_an_unknown_ambiguous_or_foreign_id_is_refused(local):
    ids = [local.record() for _ in range(17)]
    shared = max("0123456789abcdef", key=[id[0] for id in ids].count)
    assert "more than one run" in refusal(local.folder, "show", shared)
    assert "has no run %" in refusal(local.folder, "show", "%")
    assert 'it is of "other"' in refusal(local.folder, "show", local.record(app="other"))


def test_flags_count_before_and_after_the_command_and_the_sql_is_not_read(local):
    id = local.record(app=local.folder.path.name)
    local.folder.spec({"metadata_url": "sqlite:none.db"})
    local.folder.write("specs/more.yaml", "app_name: other")
    local.folder.sql("broken", b"\xff {{")
    assert (
        local.json("-Q", local.url, "show")["id"] == local.json("show", "-Q", local.url)["id"] == id
    )
    both = ("-s", "specs/spec.yaml", "list", "-s", "specs/more.yaml")
    assert local.json(*both, "-Q", local.url) == []
    assert len(local.json("--override", f"/metadata_url={local.url}", "list", "-S")) == 1


def test_the_past_is_kept_by_database_whatever_the_app(store):
    store.record()
    store.record("failed", app="other")
    store.record(database="production")
    assert {name: past.status for name, past in store.past().items()} == {"dev.a": "failed"}
    assert store.past("production")["dev.a"].status == "succeeded"
    assert store.past("elsewhere") == {}


def test_the_estimate_is_the_median_of_the_last_five_successes(store, monkeypatch):
    class Clock:
        perf_counter = iter([t for s in (99, 99, 1, 2, 3, 50, 60, 77) for t in (0, s)]).__next__

    monkeypatch.setattr(store_module, "time", Clock)
    for status in ["succeeded"] * 7 + ["failed"]:
        store.record(status)
    assert store.past()["dev.a"][:2] == ("failed", 3)


def test_secrets_are_never_stored_and_names_that_hold_them_stay_apart(local):
    with local.open("hunter2", "hunter3") as history:
        tables = [Planned(name, name, ()) for name in ("hunter2.t", "hunter3.t")]
        run = history.start("hunter2", "db/hunter2", "run --arg key=hunter2", tables)
        for table, status in zip(tables, ("failed", "succeeded"), strict=True):
            run.started(table.db_name)
            run.finished(table.db_name, status, error="hunter2")
        past = history.past("db/hunter2")
        assert [past.get(table.db_name).status for table in tables] == ["failed", "succeeded"]
        assert history.past("db/hunter3") == {}
    assert b"hunter" not in Path(FILE).read_bytes()


def test_a_killed_run_reads_as_interrupted_at_once(store, locks):
    store.record()
    command = [sys.executable, "-c", KILLED, store.url, locks]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline().strip() == b"ready"
        assert store.statuses() == ("running", ["succeeded", "running", "waiting"])
        assert "dev.b" not in store.past()
        child.kill()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)  # Leaves a zombie.
        assert store.statuses() == ("interrupted", ["succeeded", "interrupted", "skipped"])
    assert store.past()["dev.b"] == ("interrupted", None, None)
    killed = store.json("show")
    store.record()
    assert store.json("show", killed["id"]) == killed
    assert list(locks.iterdir()) == []


def test_a_run_on_another_host_is_alive_until_its_heartbeat_is_stale(store, locks, monkeypatch):
    with store.open() as history:
        history.start("shop", "dev", "run", TABLES).started("dev.a")
        with monkeypatch.context() as patch:
            patch.setattr(run_locks, "STALE_AFTER", timedelta(0))
            assert store.statuses()[0] == "running"
            next(locks.iterdir()).unlink()
            assert store.statuses() == ("interrupted", ["interrupted", "skipped", "skipped"])
        assert store.statuses()[0] == "running"


def test_the_heartbeat_moves_while_no_table_does(local, monkeypatch):
    monkeypatch.setattr(run_locks, "HEARTBEAT_SECONDS", 0.01)
    query = "SELECT heartbeat_at > started_at FROM napkin_history_runs"
    with local.open() as history:
        history.start("shop", "dev", "run", [])
        with in_sqlite() as connection:
            assert any(
                time.sleep(0.01) or connection.execute(query).fetchone()[0] for _ in range(999)
            )


def test_many_runs_can_be_the_first_at_once(store):
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(lambda _: store.record(), range(8)))
    assert sorted(run["id"] for run in store.json("list")) == sorted(ids)


def test_many_threads_can_record_one_run(store):
    tables = [Planned(f"t{n}", f"t{n}", ()) for n in range(100)]
    with store.open() as history, ThreadPoolExecutor(8) as pool:
        run = history.start("shop", "dev", "run", tables)
        list(pool.map(run.started, [table.db_name for table in tables]))
        list(pool.map(lambda n: run.finished(f"t{n}", "succeeded", n << 33), range(100)))
    assert [table["rows"] >> 33 for table in store.json("show")["tables"]] == list(range(100))


def test_a_history_that_fails_in_mid_run_warns_once_and_catches_up(local, monkeypatch, caplog):
    monkeypatch.setattr(database, "TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr(logging.getLogger("napkin"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("napkin"), "propagate", False)
    with local.open() as history:
        run = history.start("shop", "dev", "run", TABLES[:1])
        with in_sqlite() as other:
            other.execute("BEGIN IMMEDIATE")
            run.started("dev.a")
            run.finished("dev.a", "succeeded")
        run.close("succeeded")
    assert ["locked" in message for message in caplog.messages] == [True]
    assert local.statuses() == ("succeeded", ["succeeded"])


def test_reading_creates_no_file(local):
    assert local.json("list") == []
    assert local.past() == {}
    assert 'no run of "shop"' in refusal(local.folder, "gantt")
    assert not Path("data").exists()
    local.record()
    local.json("show")
    assert list(Path("data").iterdir()) == [Path(FILE)]


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("CREATE TABLE orders (id)", "not a napkin history"),
        ("CREATE TABLE napkin_history_format AS SELECT 2 AS version", "it has format 2"),
    ],
)
def test_a_foreign_or_newer_file_is_refused_and_left_alone(local, sql, cause):
    with in_sqlite() as connection:
        connection.execute(sql)
    before = Path(FILE).read_bytes()
    assert cause in refusal(local.folder, "list")
    assert Path(FILE).read_bytes() == before


def test_a_damaged_file_or_a_bad_url_gets_one_line(local):
    local.record()
    Path(FILE).write_bytes(Path(FILE).read_bytes()[:5000])
    assert "malformed" in refusal(local.folder, "list")
    assert "not a database" in refusal(local.folder, "list", "-Q", "sqlite:specs/spec.yaml")
    assert "needs a URL like" in refusal(local.folder, "list", "-Q", "history.db")


def test_an_unreachable_server_or_a_missing_driver_gets_one_line_with_no_password(
    local, locks, monkeypatch
):
    url = f"postgresql://me:s3cr@t@/db?host={locks}"
    unreachable = refusal(local.folder, "list", "-Q", url)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    no_driver = refusal(local.folder, "list", "-Q", url)
    assert "connection" in unreachable
    assert "pytest-napkin[postgres]" in no_driver
    assert "s3cr" not in unreachable + no_driver


def test_a_history_of_format_1_opens_whole(local):
    with in_sqlite() as connection:
        connection.executescript((STORED / "history-1.sql").read_text(encoding="utf-8"))
    killed, failed = (run["id"] for run in local.json("list"))
    assert local.statuses(killed) == ("interrupted", ["succeeded", "interrupted", "skipped"])
    assert local.json("show", failed)["tables"][1] == {
        **{"name": "b", "db_name": "dev.b", "status": "failed", "seconds": 1.5, "rows": None},
        "started_at": "2025-03-01T06:00:02.000000+00:00",
        "finished_at": "2025-03-01T06:00:03.500000+00:00",
        "error": "division by zero",
    }
    assert local.past() == {"dev.a": ("succeeded", 3, 125), "dev.b": ("interrupted", None, None)}
    assert local.folder.napkin("history", "gantt").status == 0
    assert local.record() == local.json("show")["id"]


def test_a_table_of_text_lines_up_and_shows_what_cannot_be_seen():
    table = as_table(["name", "n"], [("日本", 5), ("a\tb", None), (b"\xff", 1.25)])
    assert table.split("\n") == [
        "name     n",
        "----  ----",
        "日本     5",
        "a\\tb  NULL",
        "\\xff  1.25",
    ]
