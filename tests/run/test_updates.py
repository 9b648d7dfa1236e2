import random
from itertools import pairwise

import pytest

from event_tables import APPEND, BY_PK, by_time, events, ids

NEWER = "{% if not is_init() %} where ts > (select max(ts) from {{ this }}) {% endif %}"


def test_by_pk_replaces_its_keys_and_adds_the_rest(db):
    db.spec({"t": BY_PK | {"sql": "select 1 as id, 'old' as v union all select 2, 'old'"}})
    db.run()
    db.folder.sql("t", "select 2 as id, 'new' as v union all select 3, 'new'")
    db.run("--force", "t")
    assert db.rows("t") == [(1, "old"), (2, "new"), (3, "new")]
    assert db.folder.napkin("redo", "--yes").status == 0
    assert db.rows("t") == [(2, "new"), (3, "new")]


def test_columns_are_matched_by_name_and_a_new_one_is_added(db):
    db.spec({"t": APPEND | {"sql": "select 1 as id, 10 as Lo, 90 as hi"}})
    db.run()
    db.folder.sql("t", "select 'x' as note, 91 as hi, 11 as lo, 2 as id")
    db.run()
    assert db.rows("t") == [(1, 10, 90, None), (2, 11, 91, "x")]


@pytest.mark.parametrize(
    "later", ["select 2 as id", "select 2 as id, 2.6 as amt", "select 2 as id, 'x' as amt"]
)
def test_an_update_that_would_lose_something_is_refused(db, later):
    db.spec({"t": APPEND | {"sql": "select 1 as id, cast(5 as int) as amt"}})
    db.run()
    db.folder.sql("t", later)
    said = db.fail()
    assert all(words in said for words in ("unsafe-update", '"amt"', "napkin redo --one t"))
    assert db.rows("t") == [(1, 5)]


@pytest.mark.needs("integers of two sizes")
def test_a_column_may_widen_under_a_view_and_an_index(db):
    db.spec({"t": APPEND | {"sql": "select cast(1 as int) as n"}})
    db.run()
    db.execute("CREATE VIEW report AS SELECT n FROM t", *db.index("t", "n", "i"))
    db.folder.sql("t", "select cast(3000000000 as bigint) as n")
    db.run()
    assert db.rows("report") == [(1,), (3000000000,)]
    assert db.has_index("t", "i")


def test_a_narrowed_column_is_refused_but_a_narrower_branch_is_not(duck):
    sql = "select {% if is_init() %} cast(1 as bigint) {% else %} 2 {% endif %} as n"
    duck.spec({"t": APPEND | {"sql": sql}})
    duck.run()
    duck.run()
    duck.folder.sql("t", "select 3 as n")
    assert '"n" is BIGINT in the table, but INT in the query' in duck.fail()


def test_a_bare_null_fits_any_column(db):
    db.spec({"t": APPEND | {"sql": "select 1 as id, 5 as n"}})
    db.run()
    db.folder.sql("t", "select 2 as id, null as n")
    db.run()
    assert db.rows("t") == [(1, 5), (2, None)]


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(
    "batch", ["select 2 as id union all select 2", "select 2 as id union all select null"]
)
def test_a_null_or_repeated_key_is_refused(db, batch, is_first):
    db.spec({"t": BY_PK | {"sql": "select 1 as id"}})
    if not is_first:
        db.run()
    db.folder.sql("t", batch)
    assert "broken-key" in db.fail()
    assert db.rows("t") == (None if is_first else [(1,)])


def test_an_empty_table_loads_everything(db):
    sql = f"select * from src {NEWER}"
    db.execute("CREATE TABLE src (id INT, ts TIMESTAMP)")
    db.spec({"t": APPEND | {"sql": sql}})
    db.run()
    events(db, (1, "2024-03-01 10:00:00"))
    db.run()
    db.run()
    assert ids(db) == [1]


def test_by_time_replaces_its_window_and_nothing_else(db):
    events(
        db,
        (0, "2024-02-29 23:59:59"),
        (1, "2024-03-01 00:00:00"),
        (2, "2024-03-02 22:00:00"),
        (3, "2024-03-03 02:00:00"),
    )
    db.spec({"t": by_time(start_date="2024-03-01", lookback_days=1) | {"sql": "select * from src"}})
    db.run()
    assert ids(db) == [1, 2, 3]
    db.execute("UPDATE src SET id = id + 10")
    db.run()
    assert ids(db) == [1, 12, 13]
    db.execute("DELETE FROM src")
    db.run()
    assert ids(db) == [1]


def test_the_window_reaches_the_template(db):
    events(db, (1, "2024-03-05 10:00:00"))
    sql = "select ts, '{{ cutoff }} {{ until }}' as seen from src"
    db.spec({"t": by_time(start_date="2024-03-01", lookback_days=2) | {"sql": sql}})
    db.run()
    assert db.rows("SELECT seen FROM t") == [("2024-03-01 9999-12-31",)]
    db.run()
    assert db.rows("SELECT seen FROM t") == [("2024-03-03 9999-12-31",)]


def test_a_row_with_no_time_is_refused_and_not_lost(db):
    events(db, (1, "2024-03-01 10:00:00"))
    db.spec({"t": by_time() | {"sql": "select * from src"}})
    db.run()
    events(db, (2, None))
    assert '"ts" holds no time' in db.fail()
    assert ids(db) == [1]


def test_windows_are_days_in_utc_whatever_the_zone(db, monkeypatch):
    monkeypatch.setenv("PGTZ", "Asia/Tokyo")
    db.execute("CREATE TABLE src (id INT, ts TIMESTAMPTZ)")
    db.execute(
        "INSERT INTO src VALUES (1, '2024-03-02 07:00:00+09:00'), (2, '2024-03-02 02:00:00+00:00')"
    )
    db.spec({"t": by_time() | {"sql": "select * from src"}})
    db.run()
    db.execute("UPDATE src SET id = id + 10")
    db.run()
    assert ids(db) == [1, 12]


REST = "id - 4 * cast(floor(id / 4) as int)"
INCREMENTAL = {
    "daily": by_time(lookback_days=2)
    | {"sql": "select date(ts) as ts, count(*) as n, sum(id) as total from src group by 1"},
    "rows_by_time": by_time(lookback_days=2)
    | {"sql": "select * from src where ts >= '{{ cutoff }}'"},
    "latest": BY_PK
    | {"sql": f"select {REST} as id, max(ts) as ts from in_order {NEWER} group by 1"},
    "appended": APPEND | {"sql": f"select * from in_order {NEWER}"},
}


@pytest.mark.parametrize("seed", range(3))
def test_any_split_into_runs_ends_equal_to_one_full_build(db, seed):
    rng = random.Random(seed)
    db.execute(*(f"CREATE TABLE {name} (id INT, ts TIMESTAMP)" for name in ("src", "in_order")))
    db.spec(INCREMENTAL)
    hour, inserts = 72, []
    for id in range(24):
        hour += rng.choice([1, 1, 7, 23, 24, 25])
        late = hour - rng.choice([0, 0, 1, 24, 48])
        for name, at in (("src", late), ("in_order", hour)):
            time = f"2024-03-{at // 24:02} {at % 24:02}:00:00"
            inserts.append(f"INSERT INTO {name} VALUES ({id}, '{time}')")
    cuts = sorted(rng.choices(range(0, len(inserts), 2), k=5))
    for start, end in pairwise([0, *cuts, len(inserts)]):
        db.execute("BEGIN", *inserts[start:end], "COMMIT")
        db.run()
    in_steps = {name: db.rows(f"SELECT * FROM {name}") for name in INCREMENTAL}
    assert db.folder.napkin("redo", "--yes").status == 0
    assert in_steps == {name: db.rows(f"SELECT * FROM {name}") for name in INCREMENTAL}
    assert len(in_steps["appended"]) == 24


@pytest.mark.parametrize("kind", [BY_PK, by_time()], ids=["by_pk", "by_time"])
def test_columns_come_and_widen_while_rows_are_replaced(db, kind):
    events(db, (1, "2024-03-01 10:00:00"), (2, "2024-03-02 10:00:00"))
    table = kind | {"post_hooks": db.index("t", "id", "i", "UNIQUE INDEX")}
    db.spec({"t": table | {"sql": "select * from src"}})
    db.run()
    db.folder.sql("t", "select 'x' as note, ts, cast(id as bigint) as id from src where id = 2")
    db.run()
    db.run()
    assert db.rows("SELECT id, note FROM t") == [(1, None), (2, "x")]
    assert db.has_index("t", "i")


def test_an_incremental_table_becomes_a_view_and_comes_back(db):
    for n, kind in enumerate([APPEND, {"target": "view"}, APPEND, APPEND]):
        db.spec({"t": kind | {"sql": f"select {n} as id"}})
        assert db.folder.napkin(*["redo", "--yes"] if n == 1 else ["run"]).status == 0
    assert ids(db) == [2, 3]
