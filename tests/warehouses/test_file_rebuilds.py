"""What a rebuild keeps on DuckDB and SQLite."""

import pytest

from builds import build, refusal

pytestmark = pytest.mark.parametrize("db", ["duckdb", "sqlite"], indirect=True)

GUARDED = """
    CREATE TABLE t (
        id INTEGER PRIMARY KEY, -- a comment, with (brackets
        "full name" TEXT COLLATE NOCASE NOT NULL DEFAULT 'a, b)',
        pay INTEGER CONSTRAINT paid CHECK (pay > 0),
        code TEXT UNIQUE,
        CHECK (pay < id + 20)
    )
"""
SAME = """select 1 as id, 'Ann' as "full name", 10 as pay, 'x' as code"""


def assert_guarded(db):
    for values in (
        "1, 'Bo', 5, 'y'",
        "7, NULL, 5, 'y'",
        "7, 'Bo', 0, 'y'",
        "7, 'Bo', 90, 'y'",
        "7, 'Bo', 5, 'x'",
    ):
        with pytest.raises(Exception, match=r"(?i)constraint"):
            db.execute(f'INSERT INTO t (id, "full name", pay, code) VALUES ({values})')
    db.execute("INSERT INTO t (id) VALUES (8)")
    assert db.rows("""SELECT id FROM t WHERE "full name" IN ('A, B)', 'ANN')""") == [(1,), (8,)]


@pytest.mark.parametrize(
    "sql",
    [
        SAME,
        f"{SAME}, 0 as extra",
        """select 'x' as code, 10.5 as pay, cast(1 as bigint) as id, 'Ann' as "full name" """,
    ],
    ids=["same", "more", "retyped"],
)
def test_constraints_defaults_and_collations_survive(db, sql):
    db.execute(GUARDED, "CREATE INDEX i ON t (pay)")
    build(db, sql)
    assert "loses" not in db.run().err
    assert db.rows("SELECT pay FROM t") == [(10.5 if "10.5" in sql else 10,)]
    assert "i" in db.indexes("t")
    assert_guarded(db)


def test_they_survive_an_update_that_widens_a_column(db):
    db.execute(GUARDED, "CREATE INDEX i ON t (pay)", "INSERT INTO t VALUES (1, 'Ann', 10, 'x')")
    sql = """select cast(2 as bigint) as id, 'Bo' as "full name", 10 as pay, 'z' as code"""
    db.spec({"t": {"sql": sql, "create_action": {"incremental_append": {}}}})
    db.run("--adopt")
    assert_guarded(db)


@pytest.mark.parametrize(
    ("sql", "settings", "said"),
    [
        (SAME.replace("10", "-1"), {}, "cannot keep its constraints"),
        (SAME.replace("'Ann'", "cast(null as text)"), {}, "cannot keep its constraints"),
        (SAME.replace("1 as id", "cast(null as int) as id"), {}, "mend the query"),
        (f"{SAME} union all {SAME}", {}, "cannot keep its constraints"),
        (SAME.replace(", 'x' as code", ""), {}, "would lose its unique constraint on code"),
        (SAME.replace("10 as pay, ", ""), {}, "would lose its check constraint"),
        (SAME, {"target": "view"}, "would lose its"),
    ],
)
def test_a_rebuild_that_cannot_keep_a_constraint_is_refused(db, sql, settings, said):
    db.execute(GUARDED)
    build(db, SAME)
    assert said in refusal(db, sql, **settings)
    assert_guarded(db)


def test_a_unique_index_does_not_go_with_its_column_but_a_plain_one_does(db):
    build(db, "select 1 as a, 2 as b")
    db.execute('CREATE UNIQUE INDEX one ON t (a, "b")', "CREATE INDEX i ON t (b)")
    assert "would lose its unique index one" in refusal(db, "select 3 as a")
    assert "loses its index i" in build(db, "select 3 as a", pre_hooks=["drop index one"]).err
    assert db.indexes("t") == []


def test_a_foreign_key_and_a_generated_column_survive(db):
    db.execute(
        "CREATE TABLE p (id INTEGER PRIMARY KEY)",
        "INSERT INTO p VALUES (1)",
        "CREATE TABLE t (id INTEGER REFERENCES p (id), twice INTEGER GENERATED ALWAYS AS (id * 2))",
    )
    build(db, "select 1 as id, 2 as twice")
    assert "other values" in refusal(db, "select 1 as id, 3 as twice")
    assert "generated column twice" in refusal(db, "select 1 as id")
    checking = ["PRAGMA foreign_keys = ON"] if db.engine == "sqlite" else []
    with pytest.raises(Exception, match=r"(?i)foreign key"):
        db.execute(*checking, "INSERT INTO t (id) VALUES (9)")


def test_a_trigger_survives_and_does_not_fire(db):
    build(db, "select 1 as a")
    action = {
        "duckdb": "FOR EACH STATEMENT INSERT INTO log VALUES (1)",
        "sqlite": "BEGIN INSERT INTO log VALUES (1); END",
    }[db.engine]
    db.execute("CREATE TABLE log (n INT)", f"CREATE TRIGGER g AFTER INSERT ON t {action}")
    build(db, "select 2 as a")
    db.execute("INSERT INTO t VALUES (3)")
    assert db.rows("log") == [(1,)]


def test_a_script_may_mend_its_rows_and_then_constrain_them_at_each_run(db):
    statements = {
        "duckdb": "alter table t alter b set not null; alter table t add primary key (a)",
        "sqlite": "alter table t add column c int not null default 0 check (c >= 0)",
    }[db.engine]
    script = f"""
        create table t as select 1 as a, 5 as b union all select 1, null;
        delete from t where b is null;
        {statements};
        create unique index i on t (a)
    """
    for _ in range(3):
        assert "loses" not in build(db, script).err
    assert (db.rows("SELECT a, b FROM t"), db.indexes("t")) == ([(1, 5)], ["i"])


def test_what_is_peculiar_to_the_engine_survives(db):
    if db.engine == "duckdb":
        build(db, "select 1 as a")
        db.execute("COMMENT ON COLUMN t.a IS 'it''s mine'")
        build(db, "select 'x' as b, 2 as a")
        assert ("it's mine",) in db.rows("SELECT comment FROM duckdb_columns() WHERE NOT internal")
        return
    db.execute("CREATE TABLE t (a INT PRIMARY KEY ON CONFLICT IGNORE, b INT) STRICT, WITHOUT ROWID")
    build(db, "select 1 as a, '007' as b")
    assert db.rows("t") == [(1, "007")]
    assert db.rows("SELECT wr, strict FROM pragma_table_list('t')") == [(1, 1)]
    assert "cannot keep" in refusal(db, "select 1 as a, 1 as b union all select 1, 2")


def test_what_a_pre_hook_makes_is_kept(db):
    build(db, "select 1 as a")
    hooks = ["drop table t", "create table t (a int not null)", "create index i on t (a)"]
    build(db, "select 2 as a", pre_hooks=hooks)
    assert db.indexes("t") == ["i"]
    assert "cannot keep" in refusal(db, "select cast(null as int) as a")


@pytest.mark.parametrize(
    "key",
    [
        ["CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER DEFAULT 3)"],
        ["CREATE TABLE t (id INTEGER, n INTEGER DEFAULT 3)", "CREATE UNIQUE INDEX u ON t (id)"],
    ],
    ids=["key", "index"],
)
def test_a_hooks_insert_finds_the_keys_and_defaults(db, key):
    db.execute(*key)
    hooks = [
        "insert into t (id) values (2)",
        "insert into t values (1, 0) on conflict (id) do update set n = 9",
        "insert or ignore into t values (2, 0)",
    ]
    for _ in range(2):
        build(db, "select 1 as id, 5 as n", post_hooks=hooks)
        assert sorted(db.rows("t")) == [(1, 9), (2, 3)]


def test_the_table_numbers_the_row_that_a_hook_inserts(db):
    if db.engine == "duckdb":
        db.execute("CREATE SEQUENCE s START 2")
    numbering = "DEFAULT nextval('s')" if db.engine == "duckdb" else "AUTOINCREMENT"
    db.execute(f"CREATE TABLE t (id INTEGER PRIMARY KEY {numbering}, n INTEGER)")
    build(db, "select 1 as id, 5 as n", post_hooks=["insert into t (n) values (6)"])
    assert sorted(db.rows("t")) == [(1, 5), (2, 6)]
