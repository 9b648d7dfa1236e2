"""Ways in which a run could reach rows or views that are not its own."""

import pytest

from databases import WITH_SCHEMAS

ONE = {"sql": "select 1 as id"}


def test_dropping_a_temporary_table_early_spares_a_real_one(db):
    db.execute("CREATE TABLE scratch AS SELECT 5 AS id")
    make = "create temp table scratch as select 1 as id; select * from scratch"
    db.spec({"t": {"sql": f"drop table if exists scratch; {make}"}})
    db.run()
    db.folder.sql("t", f"delete from scratch; {make}")
    assert "bad-script" in db.fail()
    assert (db.rows("t"), db.rows("scratch")) == ([(1,)], [(5,)])


@pytest.mark.parametrize(
    "sql", ["rollback; select 2 as id", "create temp table t as select 2 as id; select * from t"]
)
def test_a_script_cannot_leave_its_transaction_or_hide_its_table(duck, sql):
    duck.spec({"t": {"sql": sql}})
    assert "bad-script" in duck.fail()
    assert duck.tables() == []


@pytest.mark.parametrize("target", ["table", "view"])
@pytest.mark.postgres
def test_a_namesake_further_down_the_search_path_is_left_alone(pg, target):
    pg.execute("CREATE SCHEMA postgres", "CREATE TABLE public.t AS SELECT 5 AS id")
    for kind in (target, "materialized_view", "table"):
        pg.spec({"t": ONE | {"target": kind}})
        pg.run()
    assert (pg.rows("SELECT * FROM public.t"), pg.rows("postgres.t")) == ([(5,)], [(1,)])


@pytest.mark.parametrize("db", WITH_SCHEMAS, indirect=True)
def test_another_default_schema_does_not_get_round_ownership(db):
    move = "SET search_path = 'other'"
    db.spec({"t": ONE})
    db.run()
    db.execute("CREATE SCHEMA other", "CREATE TABLE other.t AS SELECT 5 AS id")
    db.folder.sql("t", f"{move}; select 1 as id")
    assert "the default schema has changed" in db.fail()
    db.folder.write("specs/hooks.py", f"def napkin_connect(session): session.execute({move!r})")
    db.spec({"t": ONE, "u": ONE}, plugins=["hooks.py"])
    assert "not-adopted" in db.fail()
    db.run("--only", "u")
    assert (db.rows("other.t"), db.rows("other.u")) == ([(5,)], [(1,)])


@pytest.mark.postgres
@pytest.mark.parametrize("action", ["sql_file", "incremental_by_pk"])
def test_a_foreign_key_never_cascades(pg, action):
    pg.spec({"t": ONE | {"key": ["id"], "create_action": {action: {}}}})
    pg.run()
    pg.execute(
        "ALTER TABLE t ADD PRIMARY KEY (id)",
        "CREATE TABLE notes (id INT REFERENCES t ON DELETE CASCADE)",
        "INSERT INTO notes VALUES (1)",
    )
    assert "would change notes too" in pg.fail()
    assert pg.rows("notes") == [(1,)]


def test_another_spelling_of_a_name_is_no_way_into_the_specs_table(duck):
    duck.spec({"t": ONE, "u": {"sql": "select 2 as id"}})
    duck.run()
    run = duck.folder.napkin("query", "run", "u", "--destination-table", "main.t")
    assert (run.status, duck.rows("t")) == (1, [(1,)])


@pytest.mark.needs("guarded views")
def test_delete_spares_a_table_that_anothers_view_reads(db):
    db.spec({"t": ONE, "u": ONE})
    db.run()
    db.execute("CREATE VIEW report AS SELECT id FROM t")
    run = db.folder.napkin("delete", "--yes")
    assert (run.status, db.tables()) == (1, ["report", "t", "u"])
    assert "report" in run.err
    assert "CASCADE" not in run.err


@pytest.mark.needs("guarded views")
def test_anothers_view_is_guarded_through_the_specs_own(db):
    mine = {"target": "view", "sql": "select * from t"}
    db.spec({"t": {"sql": "select 1 as id, 2 as v"}, "mine": mine})
    db.run()
    db.execute("CREATE VIEW report AS SELECT v FROM mine", "CREATE VIEW star AS SELECT * FROM t")
    db.folder.sql("t", "select 1 as id, 3.5 as v, 4 as w")
    db.run()
    db.folder.sql("t", "select 1 as id")
    assert "breaks-view" in db.fail()
    assert db.rows("report") == [(3.5,)]


def test_a_run_on_sqlite_leaves_only_the_database(folder):
    folder.spec({"db_url": "sqlite:../db/shop.db", "tables": {"t": {}}})
    folder.sql("t", ONE["sql"])
    assert folder.napkin("run").status == 0
    assert [path.name for path in (folder.path / "db").iterdir()] == ["shop.db"]
