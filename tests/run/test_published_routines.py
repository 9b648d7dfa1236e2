import pytest

from databases import WITH_SCHEMAS

GLOB = {"routines": [{"files": "../routines/**/*.sql"}]}
both = pytest.mark.parametrize("db", WITH_SCHEMAS, indirect=True)


def define(db, name, body, kind="int", returns="int"):
    macro = f"CREATE MACRO {name}(n) AS ({body})"
    function = f"CREATE FUNCTION {name}(n {kind}) RETURNS {returns} LANGUAGE sql AS $$ {body} $$"
    db.folder.write(f"routines/{name}.sql", macro if db.engine == "duckdb" else function)


def publish(db, *arguments):
    run = db.folder.napkin("routine", "publish", *arguments)
    assert run.status == 0, run.out + run.err
    return run.out


@both
def test_publish_creates_callees_first_and_can_be_repeated(db):
    define(db, "lib.a", "SELECT lib.z(n) + 1")
    define(db, "lib.z", "SELECT n * 2")
    define(db, "lib.other", "SELECT n")
    db.spec({}, discover=GLOB)
    assert publish(db, "lib.a") == publish(db, "lib.a") == "published lib.z\npublished lib.a\n"
    assert db.rows("SELECT lib.a(3)") == [(7,)]


@both
def test_a_run_publishes_a_routine_after_what_it_reads_and_before_its_callers(db):
    define(db, "lib.scaled", "SELECT n * rate FROM rates")
    define(db, "lib.unused", "SELECT nope")
    callers = {name: {"sql": "SELECT lib.scaled(2) AS v"} for name in "abcd"}
    db.spec({**callers, "rates": {"sql": "SELECT 5 AS rate"}}, discover=GLOB)
    assert "Routines to publish:\n  - lib.scaled\nTables" in db.run().out
    assert [db.rows(name) for name in callers] == [[(10,)]] * 4


@both
def test_a_changed_routine_makes_its_callers_stale(db):
    define(db, "lib.a", "SELECT lib.z(n)")
    define(db, "lib.z", "SELECT n * 2")
    lazy = {"update_strategy": ["if_changed"]}
    db.spec(
        {"t": lazy | {"sql": "SELECT lib.a(1) AS v"}, "u": lazy | {"sql": "SELECT 1 AS v"}},
        discover=GLOB,
    )
    db.run()
    assert "nothing to do" in db.run().out
    define(db, "lib.z", "SELECT n * 3")
    db.run()
    assert (db.statuses(), db.rows("t")) == ({"t": "succeeded"}, [(3,)])


@both
def test_a_renamed_run_leaves_the_routines_of_production_alone(db):
    define(db, "lib.a", "SELECT lib.scaled(n)")
    define(db, "lib.scaled", "SELECT n * rate FROM rates")
    tables = {"rates": {"sql": "SELECT {{ rate }} AS rate"}, "t": {"sql": "SELECT lib.a(2) AS v"}}
    db.spec(tables, discover=GLOB, preprocessors=[{"table_prefix": {"override_with_arg": "who"}}])
    db.run("--arg", "who=", "--arg", "rate=5")
    db.run("--arg", "who=ann", "--arg", "rate=7")
    assert db.rows("SELECT lib.a(2), lib.ann_a(2), v FROM ann_t") == [(10, 14, 14)]


@both
def test_a_routine_that_the_database_refuses_fails_its_callers_at_its_own_file(db):
    define(db, "lib.a", "SELECT n + no_such_function(1)")
    db.spec({"t": {"sql": "SELECT lib.a(1) AS v"}, "u": {"sql": "SELECT 1 AS v"}}, discover=GLOB)
    assert "routines/lib.a.sql:1:" in db.fail()
    assert db.statuses() == {"t": "failed", "u": "succeeded"}
    assert db.folder.napkin("routine", "publish").status == 1


def test_an_external_routine_is_neither_published_nor_renamed(duck):
    duck.execute("CREATE SCHEMA lib", "CREATE MACRO lib.a(n) AS 99")
    define(duck, "lib.a", "SELECT n")
    duck.spec(
        {"t": {"sql": "SELECT lib.a(1) AS v"}},
        discover={"routines": [GLOB["routines"][0] | {"external": True}]},
        preprocessors=[{"table_prefix": {"value": "dev"}}],
    )
    duck.run()
    assert duck.rows("dev_t") == [(99,)]


def test_a_routine_of_another_dialect_becomes_a_macro(duck):
    duck.folder.write(
        "routines/lib.sql",
        """
        CREATE FUNCTION lib.ratio(a INT64, b INT64) AS (SAFE_DIVIDE(a, b));
        CREATE TABLE FUNCTION lib.halves(n INT64) AS SELECT lib.ratio(n, 2) AS half;
        """,
    )
    table = {"sql": "SELECT half, lib.ratio(1, 0) AS nothing_ FROM lib.halves(3)"}
    duck.spec({"t": table}, discover=GLOB, parser_dialect="bigquery")
    duck.run()
    assert duck.rows("t") == [(1.5, None)]


@pytest.mark.postgres
def test_postgres_keeps_no_earlier_overload_but_those_of_other_people(pg):
    pg.execute("CREATE FUNCTION f(n date) RETURNS int LANGUAGE sql AS 'SELECT 0'")
    pg.spec({}, discover=GLOB)
    for body, kind, returns, result in [
        ("SELECT 1", "int", "int", 1),
        ("SELECT 2", "numeric", "int", 2),
        ("SELECT 'three'", "numeric", "text", "three"),
    ]:
        define(pg, "f", body, kind, returns)
        publish(pg)
        assert pg.rows("SELECT f(1), f(current_date)") == [(result, 0)]


@pytest.mark.postgres
def test_postgres_gets_overloads_plpgsql_and_the_grants_that_follow(pg):
    pg.folder.write(
        "routines/all.sql",
        """
        CREATE FUNCTION lib.a(n int) RETURNS int LANGUAGE plpgsql AS $$
        BEGIN RETURN lib.z(n) + lib.z('abc'::text); END $$;
        REVOKE ALL ON FUNCTION lib.a(int) FROM PUBLIC;
        CREATE FUNCTION lib.z(n int) RETURNS int LANGUAGE sql RETURN n;
        CREATE FUNCTION lib.z(s text) RETURNS int LANGUAGE sql AS 'SELECT length(s || ''!'')';
        """,
    )
    pg.spec({}, discover=GLOB)
    publish(pg, "lib.a")
    may_call = "has_function_privilege('public', 'lib.a(int)', 'execute')"
    assert pg.rows(f"SELECT lib.a(1), {may_call}") == [(5, False)]


@both
def test_an_assertion_may_call_a_routine_and_fail_by_an_error(db):
    define(db, "lib.a", "SELECT n")
    check = {"must_run": "SELECT CAST(lib.a(1) || v AS int) FROM t"}
    db.spec({"t": {"sql": "SELECT '{{ v }}'::text AS v", "assertions": [check]}}, discover=GLOB)
    db.run("--arg", "v=1")
    assert "broken-assertion: the query fails" in db.fail("--arg", "v=x")
    assert db.rows("t") == [("1",)]
