"""The Runner, called from Python."""

import logging
import os
import signal
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime

import pytest

from backfill_projects import BACKUP, ENTRY, FILE, STAGING, prepare, values
from databases import on
from napkin_core.common.flags import Request
from napkin_core.diagnostics import InputError, UsageError
from napkin_core.project.project import Project
from napkin_core.run.results import RunListener
from napkin_core.run.runner import Runner

pytestmark = pytest.mark.parametrize("db", on("duckdb", "sqlite"), indirect=True)

CHAIN = {"a": {"sql": "select 1 as n"}, "b": {"sql": "select n + 1 as n from a"}}
ENDLESS = "with recursive r(n) as (select 1 union all select n from r) select max(n) as n from r"
SECRET = "k7Qz-canary-93xW"


class Events(RunListener):
    def __init__(self):
        self.seen = []

    def run_planned(self, plan):
        self.seen.append(f"planned {len(plan.tables_to_build)}")

    def backfill_planned(self, backfill):
        self.seen.append(f"planned {len(backfill.remaining)}")

    def build_started(self, name):
        self.seen.append(f"started {name}")

    def build_finished(self, build):
        self.seen.append(f"{build.status} {build.name}")

    def run_finished(self, result):
        self.seen.append(result.status)

    backfill_finished = run_finished


def statuses(builds):
    return {build.name: build.status for build in builds}


def test_a_run_builds_records_and_prints_nothing(db, capsys):
    db.spec(CHAIN)
    events = Events()
    result = Runner(listener=events).run()
    assert capsys.readouterr() == ("", "")
    assert (result.ok, [(t.name, t.rows) for t in result.tables]) == (True, [("a", 1), ("b", 1)])
    assert events.seen == [
        *("planned 2", "started a", "succeeded a", "started b", "succeeded b", "succeeded")
    ]
    assert (db.rows("b"), db.last_run()["id"]) == ([(2,)], result.id)


def test_a_plan_is_the_commands_and_changes_nothing(db):
    db.spec(CHAIN)
    plan = Runner().plan("a")
    reasons = {str(table.name): decision.reason for table, decision in plan.decisions.items()}
    assert reasons == {"a": "it is missing", "b": "not selected"}
    assert db.run("--dry-run", "--only", "a").out.startswith(f"{plan}\n")
    assert not db.path.exists()


def test_a_selection_is_a_selector_or_flags(db):
    db.spec(CHAIN | {"c": {"sql": "select 3 as n"}})
    runner = Runner("specs/spec.yaml")
    assert list(statuses(runner.run("c").tables)) == ["c"]
    assert list(statuses(runner.run("--from a").tables)) == ["a", "b"]
    with pytest.raises(UsageError, match="matches no table"):
        runner.run("nope")


def test_a_failure_is_a_result_with_its_place(db):
    db.spec(CHAIN | {"a": {"sql": "select 1 as n", "assertions": [{"expression": "n > 1"}]}})
    result = Runner().run()
    failed, skipped = result.tables
    assert (result.ok, failed.status, skipped.failed_upstream) == (False, "failed", "a")
    assert failed.diagnostics[0]["file"].endswith("spec.yaml")
    assert db.statuses() == {"a": "failed", "b": "skipped"}


def test_a_redo_starts_an_incremental_table_afresh(db):
    db.spec(
        {
            "t": {
                "sql": "select 1 as n",
                "key": ["n"],
                "create_action": {"incremental_by_pk": {}},
            }
        }
    )
    runner = Runner()
    assert runner.run().ok
    db.execute("INSERT INTO t VALUES (2)")
    assert (runner.run().ok, db.rows("t")) == (True, [(1,), (2,)])
    with pytest.raises(UsageError, match="name the tables"):
        runner.redo("")
    assert (runner.redo("t").ok, db.rows("t"), db.last_run()["command"]) == (True, [(1,)], "redo")


def test_a_table_of_somebody_else_needs_adopt(db):
    db.spec({"a": CHAIN["a"]})
    db.execute("CREATE TABLE a AS SELECT 5 AS n")
    assert Runner().run().tables[0].diagnostics[0]["code"] == "not-adopted"
    assert (Runner(adopt=True).run().ok, db.rows("a")) == (True, [(1,)])


def test_keywords_apply_to_a_project_that_is_loaded_already(db):
    sql = "select '{{ run_date }}' as d, {{ n }} as n"
    db.spec({"t": {"sql": sql}}, vars={"n": 1}, db_url=f"{db.engine}:../unwanted.db")
    project, url = Project.load(Request()), f"{db.engine}:{db.path}"
    assert Runner(project, url=url, variables={"n": 2}, run_date=date(2024, 3, 1)).run().ok
    assert db.rows("t") == [("2024-03-01", 2)]
    assert not (db.folder.path / "unwanted.db").exists()


def test_a_project_that_was_loaded_for_another_database_runs_there(db):
    db.spec(CHAIN, db_url=f"{db.engine}:../unwanted.db")
    assert Runner(Project.load(Request(), url=f"{db.engine}:{db.path}")).run().ok
    assert (db.rows("b"), (db.folder.path / "unwanted.db").exists()) == ([(2,)], False)


def test_no_secret_is_in_a_result_or_a_log(db, caplog, monkeypatch):
    log = logging.getLogger("napkin")
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    tables = {
        "a": {"sql": "select '{{ token }}' as n"},
        "b": {"sql": 'select * from "{{ token }}"'},
    }
    db.spec(tables, secrets=["token"])
    runner = Runner(variables={"token": SECRET})
    with caplog.at_level(logging.DEBUG, "napkin"):
        plan, result = runner.plan(), runner.run()
    assert statuses(result.tables) == {"a": "succeeded", "b": "failed"}
    assert "***" in repr(result)
    assert "***" in caplog.text
    assert "canary" not in f"{plan} {plan!r} {result!r} {caplog.text}"


@pytest.mark.parametrize(
    ("settings", "select"),
    [({}, SECRET), ({"history_url": f"nothing://me:{SECRET}@host"}, ""), ({"url": SECRET}, "")],
)
def test_no_secret_is_in_an_exception(db, settings, select):
    db.spec(CHAIN, secrets=["token"])
    with pytest.raises((UsageError, InputError)) as caught:
        Runner(variables={"token": SECRET}, **settings).run(select)
    assert "canary" not in "".join(traceback.format_exception(caught.value, limit=0))
    assert "canary" not in repr(vars(caught.value))


def test_a_run_leaves_the_process_as_it_found_it(db):
    def state():
        log = logging.getLogger("napkin")
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        return handlers, log.level, list(log.handlers), list(log.filters), log.propagate

    prepare(db)
    before, runner = state(), Runner()
    assert runner.run().ok
    assert runner.backfill("t", "2024-03-02", "2024-03-03").ok
    with pytest.raises(UsageError):
        runner.run("nope")
    assert state() == before


def test_runs_and_backfills_work_off_the_main_thread(db):
    prepare(db)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(Runner().backfill, "t", "2024-03-01", "2024-03-01").result().ok
        assert values(db) == [2, 1, 1, 1, 1]
        assert pool.submit(Runner().redo, "t").result().ok
    assert values(db) == [2] * 5


def test_an_interrupt_is_recorded_and_then_raised(db):
    class Interrupting(Events):
        def build_started(self, name):
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGTERM)).start()

    db.spec({"t": {"sql": ENDLESS}})
    events = Interrupting()
    with pytest.raises(KeyboardInterrupt):
        Runner(listener=events).run()
    assert events.seen == ["planned 1", "interrupted t", "interrupted"]
    assert db.statuses() == {"t": "interrupted"}


def test_a_listener_that_fails_does_not_end_a_build(db):
    class Failing(RunListener):
        def build_started(self, name):
            raise ValueError(name)

    db.spec(CHAIN)
    assert (Runner(listener=Failing()).run().ok, db.rows("b")) == (True, [(2,)])


def test_a_backfill_replaces_its_days(db):
    prepare(db)
    events = Events()
    runner, days = Runner(listener=events), ("t", date(2024, 3, 2), "2024-03-04")
    dry = runner.backfill(*days, dry_run=True)
    assert (dry.status, dry.id, len(dry.remaining), values(db)) == ("skipped", None, 3, [1] * 5)
    result = runner.backfill(*days, exclude=["2024-03-03"], sample_rows=1)
    assert statuses(result.builds) == {"2024-03-02": "succeeded", "2024-03-04": "succeeded"}
    assert (result.rows, result.remaining, values(db)) == (2, [], [1, 2, 1, 2, 1])
    assert "2024-03-02" in result.sample
    assert (db.last_run()["id"], events.seen[-1]) == (result.id, "succeeded")


def test_a_backfill_tells_the_days_that_failed(db):
    prepare(db, assertions=[{"expression": "n < 5"}])
    db.execute("UPDATE src SET n = 9 WHERE d = '2024-03-03'")
    result = Runner().backfill("t", "2024-03-02", "2024-03-04")
    assert (result.status, result.remaining) == ("failed", [date(2024, 3, 3)])
    assert (len(result.errors), values(db)) == (1, [1, 2, 1, 2, 1])


def test_a_backfill_that_is_refused_says_why(db):
    prepare(db, builds=False)
    db.execute("CREATE TABLE t AS SELECT * FROM src")
    result = Runner().backfill("t", "2024-03-02", "2024-03-04")
    assert (result.ok, [message["code"] for message in result.errors]) == (False, ["not-adopted"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"start": datetime(2024, 3, 2, 12)}, "is no day"),
        ({"start": "2024-03-09"}, "is before the start"),
        ({"parallelism": -1}, "at least 1"),
    ],
)
def test_a_backfill_refuses_bad_arguments(db, arguments, message):
    prepare(db)
    with pytest.raises(UsageError, match=message):
        Runner().backfill("t", **{"start": "2024-03-02", "end": "2024-03-04"} | arguments)
    assert db.last_run()["command"] == "run"


def test_a_reviewed_backfill_is_staged_and_then_swapped_in(db):
    prepare(db)
    db.folder.write(FILE, ENTRY)
    runner = Runner()
    (staged,) = runner.initiate_backfills()
    assert (staged.staging_table, values(db, STAGING), values(db)) == (STAGING, [2, 2], [1] * 5)
    assert [result.status for result in runner.initiate_backfills()] == ["skipped"]
    assert "still Initiate" in runner.complete_backfills("t")[0].errors[0]["message"]
    db.folder.edit(FILE, "Initiate", "Complete")
    (swapped,) = runner.complete_backfills()
    assert (swapped.backup_table, values(db)) == (BACKUP, [1, 2, 1, 2, 1])
    assert (db.last_run()["command"], runner.complete_backfills()) == ("backfill complete", [])


def test_a_run_keeps_out_other_runs_of_this_process_and_of_others(db):
    class Rivals(RunListener):
        def run_planned(self, plan):
            with pytest.raises(UsageError, match="locked"):
                Runner().run()
            command = [sys.executable, "-m", "napkin_core", "run"]
            self.other = subprocess.run(command, capture_output=True, text=True)

    db.spec(CHAIN)
    rivals = Rivals()
    assert Runner(listener=rivals).run().ok
    assert (rivals.other.returncode, "locked" in rivals.other.stderr) == (2, True)
    assert Runner().run().ok
