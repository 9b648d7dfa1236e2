"""`backfill run`, on each engine."""

import multiprocessing
import os
import signal

import pytest

from backfill_projects import BY_DAY, RUNNING_TOTAL, SUMS, prepare, values
from databases import Database, thoroughly
from napkin_core.cli.main import main


def backfill(db, first, last, *flags, status=0):
    days = ("--start-date", f"2024-03-{first:02}", "--end-date", f"2024-03-{last:02}")
    run = db.folder.napkin("backfill", "run", "t", *days, *flags)
    assert run.status == status, run.out + run.err
    return run


def interrupted(db, after):
    db.folder.write("fault", f"SIGINT {after}")
    return backfill(db, 1, 5, status=130)


@pytest.mark.parametrize("parallelism", [1, 3])
def test_exactly_the_days_are_replaced(db, parallelism):
    prepare(db, count=6, key=["d"])
    db.execute("DELETE FROM src WHERE d = '2024-03-04'")
    flags = ("--exclude", "2024-03-03", "--parallelism", parallelism, "--max-rows", 1)
    run = backfill(db, 2, 5, *flags)
    assert (values(db), db.tables()) == ([1, 2, 1, 2, 1], ["src", "t"])
    assert "2024-03-05 (3/3): 1 row" in run.err
    assert run.out.splitlines()[-1].split() == ["2024-03-02", "2"]
    assert (db.last_run()["command"], db.statuses()) == ("backfill run", {"t": "succeeded"})


@thoroughly
def test_a_day_ends_at_midnight_in_utc(db):
    kind = "TIMESTAMP" if db.engine == "sqlite" else "TIMESTAMPTZ"
    times = ["01 23:59:59+00:00", "02 00:00:00+00:00", "03 08:00:00+09:00", "03 00:00:00+00:00"]
    rows = ", ".join(f"('2024-03-{time}', {n})" for n, time in enumerate(times))
    db.execute(f"CREATE TABLE src (d {kind}, n INT)", f"INSERT INTO src VALUES {rows}")
    db.spec({"t": {"sql": "select * from src", "create_action": BY_DAY}})
    db.run()
    db.execute("UPDATE src SET n = n + 10")
    for _ in range(2):
        backfill(db, 2, 2)
    assert db.rows("SELECT n FROM t") == [(0,), (11,), (12,), (3,)]


@thoroughly
def test_a_missing_table_is_made_and_a_new_column_added(db):
    prepare(db, builds=False, assertions=[{"row_count": {"min": 3}}])
    backfill(db, 2, 4)
    db.folder.sql("t", f"create temp table s as {SUMS}; select d, n, n + 1 as m from s")
    backfill(db, 3, 5)
    assert db.execute("SELECT m FROM t ORDER BY d") == [(None,), (3,), (3,), (3,)]


@thoroughly
def test_a_table_that_reads_itself_sees_only_its_past_in_order(db):
    rising = "select a.d from t as a join t as b on b.d > a.d and b.total <= a.total"
    prepare(db, RUNNING_TOTAL, assertions=[{"sql": rising}])
    backfill(db, 3, 5, "--destination-table", "trial")
    assert (values(db), values(db, "trial")) == ([1, 2, 3, 4, 5], [4, 6, 8])
    assert "in order" in backfill(db, 1, 5, "--parallelism", 4).out
    assert values(db) == [2, 4, 6, 8, 10]


@thoroughly
def test_a_script_that_skips_what_the_table_has_does_not_empty_the_day(db):
    script = """
        create temp table seen as select {% if is_init() %} 0 as n {% else %} n from t {% endif %};
        select min(d) as d, n from src where n not in (select n from seen) group by n
    """
    prepare(db, script, builds=False, key=["n"])
    db.execute("UPDATE src SET n = 7 WHERE d >= '2024-03-04'")
    db.run()
    db.execute("UPDATE src SET n = 7 WHERE d = '2024-03-02'")
    backfill(db, 1, 5)
    assert [(str(d), n) for d, n in db.rows("t")] == [("2024-03-01", 2), ("2024-03-02", 7)]


@pytest.mark.parametrize(
    "rule",
    [
        {"expression": "n < 9"},
        {"sql": "select count(*) from t having max(n) = 9"},
        {"unique": "n", "where": "n > 2"},
    ],
    ids=["of a row", "of the table", "across days"],
)
@thoroughly
def test_a_day_that_breaks_a_rule_keeps_its_old_rows(db, rule):
    prepare(db, assertions=[rule])
    if "unique" in rule:
        db.execute("UPDATE t SET n = 9 WHERE d = '2024-03-05'")
    db.execute("UPDATE src SET n = 9 WHERE d = '2024-03-02'")
    run = backfill(db, 1, 3, status=1)
    assert "FAILED 2024-03-02" in run.out
    assert "broken-assertion" in run.out
    assert values(db)[:4] == [2, 1, 2, 1]
    backfill(db, 2, 2, "--no-checks")
    assert values(db)[:4] == [2, 9, 2, 1]


@thoroughly
def test_the_rows_that_it_is_to_mend_do_not_stop_it(db):
    prepare(db)
    rules = [{"expression": "n = 2"}, {"sql": "select count(*) from t having min(n) < 2"}]
    db.spec({"t": {"create_action": BY_DAY, "assertions": rules}})
    assert "the table as a whole breaks a rule" in backfill(db, 1, 4, status=1).out
    backfill(db, 1, 5)
    assert values(db) == [2] * 5


def test_an_assertion_about_the_day_is_tested_on_each(duck):
    action = {"incremental_by_time": {"timestamp_column": "d", "date_parameter": "day"}}
    action["incremental_by_time"]["start_date"] = "2024-03-01"
    rule = {"row_count": {"min": 1}, "where": "d = @day"}
    sql = "select d, n * @factor as n from src where d = @day"
    prepare(duck, sql, builds=False, create_action=action, assertions=[rule])
    duck.execute("DELETE FROM src WHERE d = '2024-03-02'")
    run = backfill(duck, 1, 3, "--scheduling-parameters-override", "factor:int:5", status=1)
    assert ("Not done: 2024-03-02" in run.out, values(duck)) == (True, [10, 10])


def test_it_resumes_once_and_then_starts_afresh(db):
    prepare(db, pre_hooks=[{"function": "strike"}])
    assert "Not done: 2024-03-03 to 2024-03-05" in interrupted(db, after=2).out
    assert (values(db), db.statuses()) == ([2, 2, 1, 1, 1], {"t": "interrupted"})
    db.execute("UPDATE src SET n = 3")
    # As on another machine.
    backfill(db, 1, 5, "-Q", "sqlite:elsewhere.db")
    assert values(db) == [2, 2, 3, 3, 3]
    backfill(db, 1, 5)
    assert values(db) == [3] * 5


@pytest.mark.parametrize("change", ["sql", "input", "redo", "age", "flag", "checks"])
@pytest.mark.thorough
def test_days_that_may_be_out_of_date_are_not_skipped(duck, change):
    prepare(duck, builds=False)
    table = {"sql": SUMS.replace("src", "mid"), "create_action": BY_DAY}
    tables = {"mid": {"sql": "from src"}, "t": table | {"post_hooks": [{"function": "strike"}]}}
    duck.spec(tables, plugins=["strike.py"])
    duck.run()
    interrupted(duck, after=2)
    if change == "sql":
        duck.folder.edit("sql/t.sql", "sum", "max")
    elif change in ("input", "redo"):
        duck.folder.napkin("redo", "--yes", "--one", "t" if change == "redo" else "mid")
    elif change == "age":
        ((comment,),) = duck.execute("SELECT comment FROM duckdb_tables() WHERE table_name = 't'")
        older = comment.replace('at":"20', 'at":"19')
        duck.execute(f"COMMENT ON TABLE t IS '{older}'")
    flags = {"flag": ["--restart"], "checks": ["--no-checks"]}.get(change, [])
    assert "5 days to do" in backfill(duck, 1, 5, "--dry-run", *flags).out
    kept = "5 days" if change == "redo" else "3 days"
    assert f"{kept} to do" in backfill(duck, 1, 5, "--resume").out


@pytest.mark.thorough
def test_after_a_failure_it_resumes_only_on_request(duck):
    prepare(duck, assertions=[{"expression": "n < 9"}], count=8)
    duck.execute("UPDATE src SET n = 9 WHERE d > '2024-03-02'")
    run = backfill(duck, 1, 8, status=1)
    assert (run.err.count("failed"), "with --resume" in run.out) == (3, True)
    duck.execute("UPDATE src SET n = 3")
    assert "8 days to do" in backfill(duck, 1, 8, "--dry-run").out
    backfill(duck, 1, 8, "--resume")
    assert values(duck) == [2, 2, *[3] * 6]


@thoroughly
def test_a_dry_run_changes_nothing_and_tries_the_query(db):
    prepare(db)
    assert "2 days to do" in backfill(db, 1, 3, "-r", "--exclude", "2024-03-02").out
    db.folder.sql("t", "select d, nope from src")
    assert "sql/t.sql:1:" in backfill(db, 1, 3, "-r", status=1).err
    assert (values(db), db.tables()) == ([1] * 5, ["src", "t"])


@thoroughly
def test_it_writes_to_nothing_that_is_not_its_own(db):
    prepare(db)
    db.execute("CREATE TABLE theirs AS SELECT * FROM src")
    assert "not-adopted" in backfill(db, 1, 2, "--destination-table", "theirs", status=1).err
    assert "is a source" in backfill(db, 1, 2, "--destination-table", "src", status=2).err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--start-date", "2024-03-05"], "--end-date: the end, 2024-03-02, is before the start"),
        (["--start-date", "2024-02-30"], '"2024-02-30" is no day'),
        (["--exclude", "2024-04-01"], "--exclude: the excluded 2024-04-01 is not in"),
        (["--parallelism", "0"], "at least 1"),
        (["--override", '/tables/t/create_action={"sql_file": {}}'], "napkin redo --one t"),
    ],
)
def test_what_cannot_be_done_is_refused_first(duck, flags, words):
    duck.spec({"t": {"sql": SUMS, "create_action": BY_DAY}})
    assert words in backfill(duck, 1, 2, *flags, status=2).err
    assert not duck.path.exists()


@pytest.mark.postgres
def test_a_second_backfill_of_a_table_is_refused(pg):
    prepare(pg, builds=False, pre_hooks=[{"function": "rival"}])
    rival = f"""
        import os, subprocess, sys
        def rival():
            words = "backfill run t --start-date 2024-03-02 --end-date 2024-03-02".split()
            if os.getpid() == {os.getpid()}:
                done = subprocess.run([sys.executable, "-m", "napkin_core", *words], stderr=-1)
                open("rival", "wb").write(done.stderr)
    """
    pg.folder.write("specs/strike.py", rival)
    backfill(pg, 1, 1)
    assert ("locked: another run is writing t" in pg.folder.read("rival"), values(pg)) == (
        True,
        [2],
    )


@pytest.mark.faults
@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
@pytest.mark.parametrize("sql", [SUMS, RUNNING_TOTAL], ids=["plain", "reading its past"])
def test_a_year_that_is_killed_halfway_and_resumed_equals_a_full_build(
    request, folder, engine, sql
):
    server = request.getfixturevalue("postgres") if engine == "postgres" else None
    db = Database(engine, folder, server)
    prepare(db, sql, count=385, key=["d"], post_hooks=[{"function": "strike"}])
    # The days before the year stay as they were, so that a running total is comparable.
    db.execute("UPDATE src SET n = CASE WHEN d < '2024-03-11' THEN 1 ELSE extract(day FROM d) END")
    old = values(db)
    words = ["backfill", "run", "t", "--start-date", "2024-03-11", "--end-date", "2025-03-10"]
    folder.write("fault", "SIGKILL 182")
    process = multiprocessing.get_context("spawn").Process(target=main, args=(words,))
    process.start()
    process.join()
    halfway = values(db)

    resumed = folder.napkin(*words)

    backfilled = values(db)
    assert folder.napkin("redo", "--yes").status == 0
    full = values(db)
    assert (process.exitcode, resumed.status) == (-signal.SIGKILL, 0)
    assert "183 days to do" in resumed.out
    assert halfway == old[:10] + full[10:192] + old[192:]
    assert backfilled == old[:10] + full[10:375] + old[375:] != full
