"""backfill.yaml, and the way from an entry to the swap."""

import itertools
import json
import multiprocessing
import signal
import subprocess
import sys
import time
from datetime import date

import pytest
import yaml

from backfill_projects import (
    BACKUP,
    BY_DAY,
    ENTRY,
    FILE,
    RUNNING_TOTAL,
    STAGING,
    SUMS,
    backfill_command,
    prepare,
    reviewed,
    values,
)
from databases import Database, thoroughly
from napkin_core.cli.main import main
from paths import ROOT

DAYS = ("--start-date", "2024-03-02", "--end-date", "2024-03-04")


def waiting(db, status):
    found = backfill_command(db, "scheduled", "--status", status, "--format", "json").json
    return [entry["table"] for entry in found]


@pytest.mark.parametrize(
    ("sql", "old", "new"),
    [(SUMS, [1, 1, 1, 1, 1], [1, 2, 1, 2, 1]), (RUNNING_TOTAL, [1, 2, 3, 4, 5], [1, 3, 3, 5, 5])],
    ids=["plain", "reading its past"],
)
@thoroughly
def test_from_an_entry_to_the_swap(db, sql, old, new):
    prepare(db, sql, key=["d"], assertions=[{"row_count": {"min": 5}}])
    backfill_command(
        db, "create", "t", *DAYS, "--exclude", "2024-03-03", "--entry-date", "2024-06-01"
    )
    assert waiting(db, "Initiate") == ["t"]
    backfill_command(db, "initiate", "t")
    assert (values(db), values(db, db.own(STAGING)), waiting(db, "Initiate")) == (
        old,
        new[1::2],
        [],
    )
    assert "already" in backfill_command(db, "initiate").out
    assert "still Initiate" in backfill_command(db, "complete", "t", status=1).err
    assert db.folder.napkin("cleanup").out == "there is nothing to clean up\n"

    db.folder.edit(FILE, "Initiate", "Complete")
    db.execute("UPDATE src SET n = 100")
    assert waiting(db, "Complete") == ["t"]
    for _ in range(2):
        backfill_command(db, "complete", "t")
        assert (values(db), values(db, db.own(BACKUP)), db.tables()) == (
            new,
            old,
            sorted(["src", "t", db.own(BACKUP)]),
        )
    assert waiting(db, "Complete") == []


@thoroughly
def test_a_swap_that_breaks_a_rule_changes_nothing(db):
    prepare(db, assertions=[{"sql": "select count(*) from t having sum(n) > 6"}])
    reviewed(db)
    assert "broken-assertion" in backfill_command(db, "complete", status=1).err
    assert (values(db), db.tables()) == ([1] * 5, sorted(["src", "t", db.own(STAGING)]))


@pytest.mark.spark
@pytest.mark.parametrize("db", ["spark"], indirect=True)
def test_both_ways_work_on_a_catalog_that_cannot_delete(db):
    sql = "select date_add(date '2024-03-01', int(id)) as d, {{ n }} as n from range(5)"
    db.spec({"t": {"sql": sql, "create_action": BY_DAY}}, vars={"n": 1})
    db.run()
    backfill_command(
        db, "run", "t", "--start-date=2024-03-04", "--end-date=2024-03-05", "--arg=n=2"
    )
    db.folder.write(FILE, ENTRY)
    backfill_command(db, "initiate", "--arg=n=3")
    db.folder.edit(FILE, "Initiate", "Complete")
    backfill_command(db, "complete")
    assert (values(db), values(db, db.own(BACKUP))) == ([1, 3, 1, 3, 2], [1, 1, 1, 2, 2])
    assert db.tables() == sorted(["t", db.own(BACKUP)])


@pytest.mark.thorough
def test_initiate_resumes_and_starts_over_for_another_query(duck):
    prepare(duck, pre_hooks=[{"function": "strike"}])
    duck.folder.write(FILE, ENTRY)
    duck.folder.write("fault", "SIGINT 1")
    backfill_command(duck, "initiate", status=130)
    assert waiting(duck, "Initiate") == ["t"]
    assert "1 day to do" in backfill_command(duck, "initiate").out
    duck.folder.sql("t", "select d, 7 as m from src")
    backfill_command(duck, "initiate")
    assert (duck.columns(STAGING), values(duck, STAGING)) == (["d", "m"], [7, 7])


def test_days_that_were_never_staged_are_not_swapped_in(duck):
    prepare(duck, post_hooks=["create or replace table hooked as select 1"])
    duck.execute("DROP TABLE hooked")
    reviewed(duck)
    duck.folder.edit(FILE, "end_date: 2024-03-04", "end_date: 2024-03-05")
    assert f"{STAGING} lacks 2024-03-05" in backfill_command(duck, "complete", "t", status=1).err
    assert (values(duck), duck.tables()) == ([1] * 5, ["src", "t", STAGING])


@pytest.mark.faults
@pytest.mark.parametrize("engine", ["duckdb", "sqlite", "postgres"])
def test_a_swap_that_is_killed_at_any_statement_loses_nothing(request, folder, engine):
    server = request.getfixturevalue("postgres") if engine == "postgres" else None
    db, forks = Database(engine, folder, server), multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(
        ["napkin_core.cli.backfill", "napkin_core.warehouses.postgres.session"]
    )
    prepare(db, key=["d"])
    folder.write("specs/strike.py", (ROOT / "tests/helpers/fault_plugin.py").read_text())
    for number in itertools.count():
        db.execute(f"UPDATE src SET n = {number + 2}")
        old = values(db)
        new = [1, number + 2, 1, number + 2, 1]
        reviewed(db)
        marker = folder.write("fault", f"SIGKILL {number}")
        process = forks.Process(target=main, args=(["backfill", "complete"],))
        process.start()
        process.join()
        if marker.exists():
            break
        assert values(db) in (old, new), number
        backfill_command(db, "complete", "t")
        assert (values(db), values(db, db.own(BACKUP)), db.own(STAGING) in db.tables()) == (
            new,
            old,
            False,
        ), number
        db.execute(*(f"DROP TABLE {name}" for name in db.tables() if "backup" in name))
    assert number > 10


@pytest.mark.faults
@pytest.mark.parametrize("command", ["run", "complete"])
def test_ctrl_c_stops_a_statement_that_would_never_end(duck, command):
    prepare(duck)
    reviewed(duck)
    endless = "with recursive r(n) as (select 1 union all select n from r) select max(n) from r"
    duck.spec({"t": {"create_action": BY_DAY, "post_hooks": [endless]}})
    words = [sys.executable, "-m", "napkin_core", "backfill", command, "t", "-v"]
    words += DAYS if command == "run" else ()
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("recursive" in line for line in process.stderr)
            time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
    assert (values(duck), duck.statuses()) == ([1] * 5, {"t": "interrupted"})


@pytest.fixture
def entries(duck):
    duck.spec({"t": {"sql": "select current_date as d", "create_action": BY_DAY, "owners": "bo"}})
    return duck


def test_create_puts_the_new_entry_first_and_keeps_the_rest(entries):
    old = ("# Ask Ann.\n" + ENTRY.replace("Initiate", "Complete  # done")).replace("\n", "\r\n")
    path = entries.folder.write(FILE, old.encode())
    backfill_command(entries, "create", "sql/t.sql", *DAYS, "--reason", "no: {{ x }} # really")

    new, earlier = backfill_command(entries, "info", "--format", "json").json[::-1]

    assert (new["reason"], new["watchers"]) == ("no: {{ x }} # really", ["bo"])
    key, said = next(iter(yaml.safe_load(path.read_bytes()).items()))
    assert (type(key), said["start_date"]) == (date, date(2024, 3, 2))
    assert earlier["excluded_dates"] == ["2024-03-03"]
    assert path.read_bytes().decode().endswith(old.partition("\n")[2])
    assert len(backfill_command(entries, "info", "t", "--status", "complete").out.splitlines()) == 3
    backfill_command(entries, "scheduled", "--json-path", "out.json")
    assert [e["entry_date"] for e in json.loads(entries.folder.read("out.json"))] == [
        new["entry_date"]
    ]


def test_create_refuses_a_second_waiting_entry(entries):
    entries.folder.write(FILE, ENTRY)
    run = backfill_command(entries, "create", "t", *DAYS, status=2)
    assert run.err.startswith(f"{FILE}:1:1: bad-backfill: ")
    assert "overlap from 2024-03-02 to 2024-03-04" in run.err
    assert entries.folder.read(FILE) == ENTRY


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("end_date: 2024-03-04", "end_date: 2024-03-01", 3, "is before the start"),
        ("end_date: 2024-03-04", "end_date: 2024-02-30", 3, "is no day"),
        ("- 2024-03-03", "- 2024-04-03", 5, "is not in 2024-03-02 to 2024-03-04"),
        ("- 2024-03-03", "- 2024-03-03\n  - 2024-03-03", 6, "excluded twice"),
        ("excluded_dates", "exluded_dates", 4, "unknown key"),
        ("Initiate", "Initiated", 8, "must be one of"),
        ("  reason: Late rows\n", "", 1, 'needs "reason"'),
        ("false", "true", 9, "cannot honour"),
        ("2024-06-01", "soon", 1, "is no day"),
        ("false\n", "false\n" + ENTRY.replace("06-01", "06-02"), 10, "they overlap"),
        ("false\n", "false\n" + ENTRY, 10, "twice"),
        (ENTRY, "- 1", 1, "maps the date"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_wrong_entry_is_shown_at_its_line(entries, old, new, line, words):
    entries.folder.write(FILE, ENTRY.replace(old, new))
    (check,) = backfill_command(entries, "validate", "--format", "json", status=1).json["checks"]
    (error,) = check["diagnostics"]
    assert (error["file"], error["line"], words in error["message"]) == (FILE, line, True), error
    assert f"{FILE}:{line}:" in backfill_command(entries, "initiate", "t", status=2).err


def test_the_file_is_a_pytest_item(entries, pytester):
    entries.folder.write(FILE, "\ufeff" + ENTRY)
    item = "specs/spec.yaml::tables::t::backfill"
    pytester.runpytest("--napkin-spec", "specs/spec.yaml", item).assert_outcomes(passed=1)
    entries.folder.edit(FILE, "03-04", "03-01")
    pytester.runpytest("--napkin-spec", "specs/spec.yaml", item).assert_outcomes(failed=1)


def test_a_file_in_the_wrong_folder_is_pointed_out(entries):
    entries.folder.write("sql/backfill.yaml", ENTRY)
    assert (
        "sql/backfill.yaml is not in the folder of any" in backfill_command(entries, "validate").err
    )


@pytest.mark.parametrize(
    ("day", "command"),
    [
        (4, ["run"]),
        (2, ["backfill", "run", "t", "--start-date=2024-03-02", "--end-date=2024-03-02"]),
        (2, ["run", "--run-date=2024-03-02"]),
        (2, ["redo", "--yes"]),
    ],
    ids=["a run", "a backfill", "an old run", "a redo"],
)
@thoroughly
def test_complete_does_not_undo_what_was_loaded_after_initiate(db, day, command):
    prepare(db, count=4)
    reviewed(db)
    db.execute(f"INSERT INTO src VALUES ('2024-03-0{day}', 5)")
    assert db.folder.napkin(*command).status == 0
    loaded, refusal = values(db), backfill_command(db, "complete", "t", status=1).err
    assert f"has other rows of 2024-03-0{day} than" in refusal and "--restart" in refusal
    assert (values(db), db.tables()) == (loaded, sorted(["src", "t", db.own(STAGING)]))


def test_complete_goes_ahead_after_runs_that_loaded_nothing_new_into_its_days(duck):
    prepare(duck, count=4)
    reviewed(duck)
    duck.execute("INSERT INTO src VALUES ('2024-03-05', 5)")
    duck.run()
    backfill_command(duck, "complete", "t")
    assert values(duck) == [1, 2, 1, 2, 5]


def test_complete_does_not_bring_back_a_row_that_a_run_has_removed(duck):
    prepare(duck, count=4)
    reviewed(duck)
    duck.execute("DELETE FROM src WHERE d = '2024-03-04'")
    duck.run()
    assert "other rows of 2024-03-04" in backfill_command(duck, "complete", "t", status=1).err


def test_complete_goes_ahead_after_a_backfill_of_other_days_and_knows_its_sql(duck):
    prepare(duck)
    reviewed(duck)
    duck.folder.edit("sql/t.sql", "sum(n)", "sum(n) * 10")
    for day in ("2024-03-01", "2024-03-03", "2024-03-05"):
        backfill_command(duck, "run", "t", "--start-date", day, "--end-date", day)
    backfill_command(duck, "complete", "t")
    assert values(duck) == [20, 2, 20, 2, 20]
    assert "earlier SQL made its rows of 2024-03-02 and of 2024-03-04" in duck.run().out
