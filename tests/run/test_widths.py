"""An update stores each value as the query gave it, or is refused."""

from itertools import permutations

import pytest

from databases import on

MOMENT = "2024-01-02 23:59:59.999999"
DIGITS = "12.3456789012345678"
# In each group, any type may follow any other. Each value uses all the room that its type has.
GROUPS = {
    "postgres": [
        (MOMENT, ["date", "timestamp(0)", "timestamp(3)", "timestamp"]),
        (MOMENT, ["timestamptz(0)", "timestamptz"]),
        ("10:20:30.123456", ["time(0)", "time(2)", "time"]),
        ("10:20:30.123456", ["timetz(0)", "timetz"]),
        ("1 year 2 mons 3 days 04:05:06.789", ["interval year", "interval day", "interval"]),
        ("04:05:06.789", ["interval(1)", "interval minute to second(2)", "interval"]),
        (DIGITS, ["numeric(5,-1)", "numeric(4,2)", "numeric", "real", "float8"]),
        ("ab  cd", ["char(3)", "varchar(2)", "varchar(4)", "text"]),
        ("10110", ["bit(2)", "bit(5)", "varbit(3)", "varbit"]),
        (f'{{"{MOMENT}"}}', ["timestamp(0)[]", "timestamp[]"]),
        (f"{{{DIGITS}}}", ["numeric(4,2)[]", "numeric[]"]),
    ],
    "duckdb": [
        (f"{MOMENT}999", ["timestamp_s", "timestamp_ms", "timestamp", "timestamp_ns"]),
        (f"{MOMENT}999", ["timestamptz", "timestamptz_ns"]),
        ("10:20:30.123456789", ["time", "time_ns"]),
        (DIGITS, ["bignum", "decimal(4,2)", "decimal(18,16)", "double"]),
        (f"[{DIGITS}]", ["decimal(4,2)[]", "decimal(18,16)[]"]),
        (f"{{a: {DIGITS}, b: 1}}", ["struct(a float, b int)", "struct(a double, b int)"]),
        (f"{{1={DIGITS}}}", ["map(int, int)", "map(int, decimal(4,2))"]),
    ],
}
APPEND = {"create_action": {"incremental_append": {}}}


@pytest.mark.parametrize("db", on("duckdb", "postgres"), indirect=True)
def test_no_value_is_rounded_or_cut(db):
    cases = [
        [f"cast('{value}' as {name})" for name in pair]
        for value, names in GROUPS[db.engine]
        for pair in permutations(names, 2)
    ]
    for turn in (0, 1):
        queries = (f"select {turn} as turn, {case[turn]} as v" for case in cases)
        db.spec({f"t{n}": APPEND | {"sql": sql} for n, sql in enumerate(queries)})
        run = db.folder.napkin("run")
        assert turn or run.status == 0, run.out
    statuses = db.statuses()
    # The batch's type is the judge of its value, and the table's first type of the first value.
    queries = [
        f"SELECT {n} AS n, turn, CASE turn WHEN 0 THEN v = {first} ELSE v = {second} END FROM t{n}"
        if statuses[f"t{n}"] == "succeeded"
        else f"SELECT {n} AS n, turn, v = {first} AND turn = 0 FROM t{n}"
        for n, (first, second) in enumerate(cases)
    ]
    rows = db.execute(" UNION ALL ".join(queries))
    assert [cases[n] for n, _, is_same in rows if not is_same] == []
    assert run.out.count("unsafe-update:") == list(statuses.values()).count("failed")


@pytest.mark.postgres
def test_a_finer_time_widens_its_column_under_a_policy(pg):
    pg.spec({"t": APPEND | {"sql": "select '2024-01-01'::timestamp(0) as v"}})
    pg.run()
    pg.execute("CREATE POLICY p ON t USING (v > '2024-01-01')")
    pg.folder.sql("t", "select '2024-01-02 23:59:59.7'::timestamp as v")
    pg.run()
    assert pg.rows("SELECT max(v)::text FROM t") == [("2024-01-02 23:59:59.7",)]
    assert pg.rows("SELECT policyname FROM pg_policies") == [("p",)]


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("declared", "first", "later"),
    [
        ("REAL", "1.5", "9007199254740993"),
        ("NUMERIC", "'x'", "'007'"),
    ],
)
def test_a_sqlite_column_changes_no_value(db, declared, first, later):
    db.execute(f"CREATE TABLE t (v {declared})", f"INSERT INTO t VALUES ({first})")
    db.spec({"t": APPEND | {"sql": f"select {first} as v"}})
    db.run("--adopt")
    db.folder.sql("t", f"select {later} as v")
    assert "unsafe-update" in db.fail()
    assert len(db.rows("t")) == 2


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_a_sqlite_text_column_keeps_every_digit_of_a_float(db):
    """Older versions of SQLite write 15 digits, and newer ones as many as it takes."""
    db.execute("CREATE TABLE t (v TEXT)", "INSERT INTO t VALUES ('x')")
    db.spec({"t": APPEND | {"sql": "select 'y' as v union all select 0.1 + 0.2"}})
    run = db.folder.napkin("run", "--adopt")
    if run.status == 0:
        assert float(db.rows("t")[0][0]) == 0.1 + 0.2
    else:
        assert ("unsafe-update" in run.out, db.rows("t")) == (True, [("x",)])
