"""An update of an `incremental_by_time` table loses no row, however its query is written."""

from datetime import UTC, datetime, timedelta

import pytest

from databases import thoroughly
from event_tables import (
    ALL,
    FROM_CUTOFF,
    WATERMARKS,
    backfill,
    by_time,
    events,
    ids,
    three_days,
    update,
)

OF_RUN_DATE = f"{ALL} where date(ts) = '{{{{ run_date }}}}'"
DATED = {"vars": {"run_date": "2024-03-01"}}


def ago(days, time="00:00:00"):
    return f"{datetime.now(UTC).date() - timedelta(days)} {time}"


def watermark_keeps_its_day(db, sql):
    events(db, (1, "2024-03-01 08:00:00"), (2, "2024-03-02 08:00:00"), (3, "2024-03-02 09:00:00"))
    db.spec({"t": by_time() | {"sql": sql}})
    db.run()
    events(db, (4, "2024-03-02 10:00:00"))
    db.run()
    assert ids(db) == [1, 2, 3, 4]
    db.execute("DELETE FROM src WHERE id IN (1, 3)")
    db.run()
    assert ids(db) == [1, 2, 4]


@pytest.mark.parametrize("form", WATERMARKS)
def test_a_watermark_is_shown_only_the_rows_before_the_window(duck, form):
    watermark_keeps_its_day(duck, WATERMARKS[form])


@pytest.mark.parametrize("form", ["greater", "script"])
@thoroughly
def test_a_watermark_on_each_engine(db, form):
    watermark_keeps_its_day(db, WATERMARKS[form])


def test_a_watermark_with_no_earlier_rows_gets_a_first_build(duck):
    events(duck, (1, "2024-03-01 08:00:00"))
    duck.spec({"t": by_time() | {"sql": WATERMARKS["greater"]}})
    duck.run()
    events(duck, (2, "2024-03-01 09:00:00"))
    duck.run()
    assert ids(duck) == [1, 2]


def test_a_query_that_takes_values_from_its_window_still_sees_them(duck):
    three_days(duck)
    first_seen = "{% if is_init() %} {{ n }} {% else %} coalesce(t.seen, {{ n }}) {% endif %}"
    sql = f"select s.id, s.ts, {first_seen} as seen from src s" + update("left join t using (id)")
    duck.spec({"t": by_time(lookback_days=1) | {"sql": sql}}, vars={"n": 1})
    duck.run()
    duck.execute("UPDATE src SET id = 4 WHERE id = 2")
    duck.run("--arg", "n=2")
    assert duck.rows("SELECT id, seen FROM t") == [(1, 1), (3, 1), (4, 2)]


NEWER = "where ts > (select max(ts) from t)"
LOSING = {
    "ids out of order": ALL + update("where -id > (select max(-id) from t)"),
    "values and a watermark": "select id, ts, 0"
    + update("* (select max(n) from t)")
    + " as n from src"
    + update(NEWER),
    "through a view": ALL + update("where ts > (select max(ts) from seen)"),
    "a limit": ALL + update(f"{NEWER} limit 2"),
    "midnight left out": f"{ALL} where ts > '{{{{ cutoff }}}}'",
    "another filter in the update": ALL + update("where id <> 2"),
}


@pytest.mark.parametrize("form", LOSING)
def test_an_update_that_would_lose_rows_is_refused(duck, form):
    events(duck, (3, "2024-03-01 08:00:00"), (2, "2024-03-02 00:00:00"))
    if form == "ids out of order":
        duck.execute("UPDATE src SET id = 9 WHERE id = 2")
    tables = {"t": by_time() | {"sql": LOSING[form]}}
    if form == "through a view":
        tables["t"]["ignore_deps"] = ["seen"]
        tables["seen"] = {"sql": "select ts from t", "target": "view"}
    duck.spec(tables)
    duck.run()
    before = duck.rows("t")
    events(duck, (1, "2024-03-02 10:00:00"))
    said = duck.fail()
    assert "uncovered-window" in said and "2024-03-02" in said
    assert "sql/t.sql:1:" in said and "{{ cutoff }}" in said
    assert duck.rows("t") == before


@thoroughly
def test_a_query_on_the_run_date_keeps_the_other_days(db):
    three_days(db)
    db.spec({"t": by_time() | {"sql": OF_RUN_DATE}}, **DATED)
    db.run("--run-date", "2024-03-01")
    assert "does not give 2024-03-02" in db.fail("--run-date", "2024-03-03")
    for day in (2, 3, 1):
        db.run("--run-date", f"2024-03-0{day}")
    assert ids(db) == [1, 2, 3]
    db.execute("DELETE FROM src WHERE id = 2")
    db.run("--run-date", "2024-03-02")
    assert ids(db) == [1, 3]


@pytest.mark.parametrize(
    ("sql", "flag"),
    [
        (OF_RUN_DATE, "--run-date={}"),
        (f"{ALL} where date(ts) = @run_date", "--run-date={}"),
        (f"{ALL} where date(ts) = @seen", "--run-date={}"),
        (f"{ALL} where date(ts) = {{{{ day | literal }}}}", "--arg=day={}"),
        (f"with p as (select @run_date::date as d) {ALL} join p on d = date(ts)", "--run-date={}"),
        (f"create temp table s as {OF_RUN_DATE}; select * from s", "--run-date={}"),
        ("select id, ts from of_the_day", "--run-date={}"),
        ("select day(@run_date::date) as id, @run_date::timestamp as ts", "--run-date={}"),
    ],
)
def test_each_way_to_write_the_run_date(duck, sql, flag):
    three_days(duck)
    schedule = {"schedule": {"dag": "daily", "date_parameters": {"seen": 0}}}
    tables = {"t": by_time() | schedule | {"sql": sql}, "of_the_day": {"sql": OF_RUN_DATE}}
    duck.spec(tables, **DATED, dags={"daily": {}})
    for day in (1, 2, 3):
        duck.run(flag.format(f"2024-03-0{day}"))
    assert ids(duck) == [1, 2, 3]


def test_an_old_run_date_does_not_remove_later_days(duck):
    three_days(duck)
    duck.spec({"t": by_time() | {"sql": f"{ALL} where date(ts) <= @run_date"}}, **DATED)
    duck.run("--run-date", "2024-03-03")
    duck.run("--run-date", "2024-03-01")
    assert ids(duck) == [1, 2, 3]


def test_a_query_on_the_clock_keeps_the_days_that_it_does_not_reach(duck):
    events(duck, *((days, ago(days)) for days in range(5)))
    sql = ALL + update("where ts >= current_date - 1")
    duck.spec({"t": by_time(lookback_days=3) | {"sql": sql}})
    duck.run()
    duck.execute("DELETE FROM src WHERE id = 1")
    assert "t keeps its rows of" in duck.run().err
    assert ids(duck) == [0, 2, 3, 4]
    events(duck, (5, ago(2, "12:00:00")))
    assert "whose rows are missing or out of date" in duck.fail()


@pytest.mark.parametrize("kind", ["int", "double"])
@pytest.mark.parametrize("more", [0, 500])
def test_part_of_a_day_does_not_replace_its_total(duck, kind, more):
    events(duck, (100, ago(1)), (10, ago(1, "23:00:00")), (3, ago(0)))
    recent = update("where ts >= current_date - interval 12 hour")
    sql = f"select date(ts) as ts, sum(id)::{kind} as id from src {recent} group by 1"
    duck.spec({"t": by_time(lookback_days=1) | {"sql": sql, "key": ["ts"]}})
    duck.run()
    events(duck, (more, ago(1, "23:30:00")))
    assert 'other totals of "id"' in duck.fail()
    assert ids(duck) == [3, 110]


@pytest.mark.parametrize("day", ["(ts + interval 9 hour)::date", "date_trunc('month', ts)"])
def test_a_total_that_reaches_past_the_window_is_not_replaced_by_part_of_it(duck, day):
    events(duck, (100, "2024-03-01 20:00:00"), (10, "2024-03-02 03:00:00"))
    window = "ts >= '{{ cutoff }}' and ts < '{{ until }}'"
    sql = f"select {day} as ts, sum(id) as id from (from src where {window}) group by 1"
    duck.spec({"t": by_time() | {"sql": sql, "key": ["ts"]}})
    duck.run()
    assert 'other totals of "id"' in backfill(duck, 1, 2).out
    duck.folder.napkin("run")
    assert ids(duck) == [110]


@thoroughly
def test_a_total_falls_when_its_rows_leave_the_source(db):
    events(db, (100, "2024-03-01 20:00:00"), (10, "2024-03-01 21:00:00"))
    sql = "select date(ts) as ts, sum(id) as id from src where ts >= '{{ cutoff }}' group by 1"
    db.spec({"t": by_time() | {"sql": sql}})
    db.run()
    db.execute("DELETE FROM src WHERE id = 100")
    db.run()
    assert ids(db) == [10]


@pytest.mark.parametrize(
    ("sql", "settings"),
    [
        (f"{ALL} left join params p on ts::date = @run_date where p.d is not null", {}),
        (f"{ALL}, params where ts::date = params.d", {}),
        (
            f"{ALL} where ts::date = getvariable('d')",
            {"pre_hooks": ["set variable d = @run_date::date"]},
        ),
        (f"with p (lo) as (select @run_date::date) {ALL}, p where ts::date = lo", {}),
        (f"{ALL}, (values (@run_date::date)) p (lo) where ts::date = lo", {}),
        (
            "with p as (select @run_date::date as ts) "
            "select id, s.ts from src s, p where s.ts::date = p.ts",
            {},
        ),
    ],
)
def test_a_run_date_is_followed_to_its_condition(duck, sql, settings):
    three_days(duck)
    tables = {"params": {"sql": "select @run_date::date as d"}}
    duck.spec(tables | {"t": by_time() | settings | {"sql": sql}}, **DATED)
    duck.run("--run-date", "2024-03-01")
    assert "does not give 2024-03-02" in duck.fail("--run-date", "2024-03-03")
    duck.run("--run-date", "2024-03-02")
    assert ids(duck) == [1, 2]


@pytest.mark.parametrize("sql", ["select * from snapshot", "select id, d as ts from snapshot"])
def test_a_snapshot_above_does_not_empty_earlier_days(duck, sql):
    snapshot = {"sql": "select day(@run_date::date) as id, @run_date::date as d, d as ts"}
    duck.spec({"snapshot": snapshot, "t": by_time() | {"sql": sql}}, **DATED)
    for day in (1, 2):
        duck.run("--run-date", f"2024-03-0{day}")
    assert ids(duck) == [1, 2]


@pytest.mark.parametrize(
    ("test", "values"),
    [
        ("ts::date = '{{ day }}'", ["2024-03-01", "2024-04-01"]),
        ("strftime(ts, '%Y-%m') = '{{ day }}'", ["2024-03", "2024-04"]),
        ("month(ts) = {{ day }}", [3, 4]),
    ],
)
def test_a_date_that_is_edited_in_the_spec_moves_too(duck, test, values):
    events(duck, (1, "2024-03-01 08:00:00"), (2, "2024-04-01 08:00:00"))
    for value in [*values, values[0], values[0]]:
        duck.spec({"t": by_time() | {"sql": f"{ALL} where {test}"}}, vars={"day": value})
        assert "earlier SQL" not in duck.run().out
    assert ids(duck) == [1, 2]


def test_a_view_of_recent_rows_cuts_no_day_short_and_a_long_one_hides_no_deletion(duck):
    events(duck, (1, ago(3)), (2, ago(2)), (3, ago(2, "20:00:00")), (4, ago(1)))
    view = {
        "sql": f"{ALL} where ts >= current_date - interval {{{{ hours }}}} hour",
        "target": "view",
    }
    table = by_time(lookback_days=1) | {"sql": FROM_CUTOFF.replace("src", "recent")}
    duck.spec({"recent": view, "t": table}, vars={"hours": 999})
    duck.run()
    assert "recent holds only the rows of some dates" in duck.fail("--arg", "hours=36")
    duck.run("--arg", "hours=24")
    assert ids(duck) == [1, 2, 3, 4]
    duck.execute("DELETE FROM src WHERE id IN (2, 3)")
    duck.run()
    assert ids(duck) == [1, 4]


def test_a_watermark_that_a_hook_keeps_loses_no_row(duck):
    three_days(duck)
    duck.execute("CREATE TABLE seen AS SELECT TIMESTAMP '2000-01-01' AS up_to")
    sql = f"{ALL} where ts > (select up_to from seen)"
    hook = "update seen set up_to = (select max(ts) from t)"
    duck.spec({"t": by_time() | {"sql": sql, "post_hooks": [hook]}})
    duck.run()
    events(duck, (4, "2024-03-03 09:00:00"))
    assert "gives only 1 of the 2 rows" in duck.fail()
    assert ids(duck) == [1, 2, 3]


def test_a_number_that_goes_on_from_the_table_s_is_no_lost_row(duck):
    three_days(duck)
    number = "row_number() over (order by ts)" + update("+ (select max(n) from t)")
    sql = FROM_CUTOFF.replace("id,", f"{number} as n, id,")
    duck.spec({"t": by_time() | {"sql": sql, "key": ["n"]}})
    duck.run()
    duck.run()
    assert ids(duck) == [1, 2, 3]


def test_a_start_date_that_is_moved_back_loads_the_days_before(db):
    three_days(db)
    events(db, (4, "2024-03-04 08:00:00"))
    db.spec({"t": by_time(start_date="2024-03-02") | {"sql": FROM_CUTOFF}})
    db.run()
    db.execute("UPDATE src SET id = id + 10")
    db.folder.edit("specs/spec.yaml", "2024-03-02", "2024-03-01")
    db.run()
    db.execute("DELETE FROM src WHERE id = 11")
    db.run()
    assert ids(db) == [2, 3, 11, 14]


@pytest.mark.parametrize(
    "sql",
    [
        FROM_CUTOFF,
        f"{FROM_CUTOFF} and ts < current_date",
        f"{FROM_CUTOFF} and ts::date <> current_date and now() - ts > interval 1 hour",
        f"{FROM_CUTOFF} and id not in (select id from recent)",
        "select id, least(ts, now()::timestamp) as ts, current_timestamp from src",
        "select s.id, s.ts, now() as seen from (select *, 1 as n from src) s",
        "select id, ts, now() as n from src, one o where o.n = 1",
        f"{ALL} where ts between '{{{{ cutoff }}}}' and now()",
        f"with s as (select *, now() as loaded_at from src) {FROM_CUTOFF.replace('src', 's')}",
        "select id, ts, 'today' as label, current_date - ts::date as days from src",
    ],
)
def test_a_query_that_covers_its_window_gets_no_warning_and_loses_deleted_rows(duck, sql):
    three_days(duck)
    sources = {"src": {"columns": {"id": "int", "ts": "timestamp"}}}
    recent = {"sql": f"{ALL} where ts > now() - interval 30 day", "target": "view"}
    tables = {"recent": recent, "one": {"sql": "select 1 as n"}}
    duck.spec(tables | {"t": by_time(lookback_days=1) | {"sql": sql}}, sources=sources)
    assert "uncovered-window" not in duck.folder.validate().codes
    duck.run()
    duck.execute("DELETE FROM src WHERE id = 2")
    duck.run()
    assert ids(duck) == [1, 3]


@pytest.mark.parametrize(
    ("dialect", "condition", "blamed"),
    [
        ("duckdb", "ts > (select max(ts) from t)", "t)"),
        ("duckdb", "ts::date = '{{ run_date }}'", "'{{ run_date"),
        ("duckdb", "id > 0 and (id < 9 and now() - ts < interval 1 day)", "now()"),
        ("postgres", "ts >= 'yesterday'", "'yesterday'"),
        ("sqlite", "ts >= date('now', '-1 day')", "'now'"),
        ("bigquery", "date(ts) = date_sub(current_date(), interval 1 day)", "current_date"),
        ("snowflake", "datediff(day, current_date, ts) > -3", "current_date"),
    ],
)
def test_validate_warns_with_no_key(duck, dialect, condition, blamed):
    sources = {"src": {"columns": {"id": "int", "ts": "timestamp"}}}
    sql = f"{ALL}\n{{% if not is_init() %}}\nwhere {condition}\n{{% endif %}}"
    duck.spec({"t": by_time() | {"sql": sql}}, sources=sources, parser_dialect=dialect, **DATED)
    (found,) = (d for d in duck.folder.validate().diagnostics if d["code"] == "uncovered-window")
    assert (found["severity"], found["line"]) == ("warning", 3)
    assert found["source"][found["column"] - 1 :].startswith(blamed)


@pytest.mark.parametrize("sql", [OF_RUN_DATE, ALL + update("where ts >= current_date - 3")])
def test_a_backfill_is_refused_where_the_query_cannot_give_the_day(duck, sql):
    three_days(duck)
    duck.spec({"t": by_time() | {"sql": sql}}, **DATED)
    duck.run()
    before, run = duck.rows("t"), backfill(duck, 1, 2, "--arg", "run_date=2024-03-03")
    assert (run.status, duck.rows("t")) == (1, before)
    assert "FAILED 2024-03-01" in run.out and "FAILED 2024-03-02" in run.out


@thoroughly
def test_a_row_from_the_future_does_not_move_the_cutoff(db):
    events(db, (1, "2024-03-01 08:00:00"), (2, "2062-12-29 00:00:00"))
    db.spec({"t": by_time() | {"sql": FROM_CUTOFF}})
    db.run()
    events(db, (3, "2024-03-01 09:00:00"), (4, "2024-03-02 09:00:00"))
    db.run()
    assert ids(db) == [1, 2, 3, 4]


def test_a_row_that_was_dated_ahead_does_not_move_it_once_its_day_has_come(duck):
    events(duck, (1, "2024-03-01 08:00:00"), (9, "2024-03-09 08:00:00"))
    duck.execute("INSERT INTO src VALUES (99, 'infinity')")
    duck.spec({"t": by_time() | {"sql": FROM_CUTOFF}})
    duck.run("--run-date", "2024-03-01")
    events(duck, (2, "2024-03-02 08:00:00"))
    duck.run("--run-date", "2024-03-10")
    assert ids(duck) == [1, 2, 9, 99]


@thoroughly
def test_a_backfill_leaves_no_gap(db):
    events(db, (1, "2024-03-01 08:00:00"))
    table = by_time(start_date="2024-03-01") | {"update_strategy": ["if_missing"]}
    db.spec({"t": table | {"sql": FROM_CUTOFF}})
    db.run()
    events(db, (2, "2024-03-02 08:00:00"), (3, "2024-03-03 08:00:00"))
    assert backfill(db, 3, 3).status == 0
    db.run("--force", "t")
    assert ids(db) == [1, 2, 3]
    assert db.folder.napkin("delete", "--yes").status == backfill(db, 2, 2).status == 0
    assert "only a backfill has written it" in db.run().out
    assert ids(db) == [1, 2, 3]


def test_runs_go_on_from_a_backfill_that_leaves_no_gap(duck):
    three_days(duck)
    duck.spec({"t": by_time(start_date="2024-03-01") | {"sql": FROM_CUTOFF}})
    assert backfill(duck, 1, 2).status == 0
    duck.execute("UPDATE src SET id = id + 10")
    duck.run()
    assert ids(duck) == [1, 12, 13]
