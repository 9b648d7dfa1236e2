"""What a rebuild keeps on PostgreSQL. pg_dump is the judge of the catalog."""

import random
import re
from contextlib import closing

import pytest

from backfill_projects import BACKUP, STAGING, SUMS, backfill_command, prepare, reviewed
from builds import build, refusal

pytestmark = pytest.mark.postgres

QUERY = "select {id} as id, {name} as name, {pay} as pay, date '2024-03-01' as day{more}"
FIRST = QUERY.format(id=1, name="'ann'::varchar(9)", pay=10, more="")
CHANGES = {
    "same": QUERY.format(id=2, name="'bo'::varchar(9)", pay=20, more=""),
    "more": QUERY.format(id=2, name="'bo'::varchar(9)", pay=20, more=", 0 as extra"),
    "retyped": QUERY.format(id="2::bigint", name="'bo'::varchar(20)", pay="20::bigint", more=""),
    "reordered": "select 20 as pay, 2 as id, 'bo'::varchar(9) as name, date '2024-03-01' as day",
}
ROLES = [
    f"DO $$ BEGIN CREATE ROLE {role} LOGIN; EXCEPTION WHEN duplicate_object THEN END $$"
    for role in ("analyst", "clerk", "keeper", "etl")
]
DEFAULT_PRIVILEGES = "ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO analyst"
PASS = "CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'"
EVERYTHING = [
    "ALTER TABLE t OWNER TO keeper",
    "REVOKE ALL ON t FROM analyst",
    "REVOKE TRIGGER ON t FROM keeper",
    "GRANT SELECT (id, name), UPDATE (name) ON t TO analyst",
    "GRANT INSERT ON t TO clerk WITH GRANT OPTION",
    "SET ROLE clerk; GRANT INSERT ON t TO etl; RESET ROLE",
    "ALTER TABLE t ADD PRIMARY KEY (id, day), ADD CONSTRAINT paid CHECK (pay > 0)",
    "ALTER TABLE t ALTER name SET NOT NULL, ALTER pay SET DEFAULT 1",
    "CREATE TABLE people (id BIGINT PRIMARY KEY); INSERT INTO people VALUES (1), (2)",
    "ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES people DEFERRABLE INITIALLY DEFERRED",
    "CREATE UNIQUE INDEX one_name ON t (name, day); CREATE INDEX high ON t (pay) WHERE pay > 5",
    "ALTER TABLE t REPLICA IDENTITY USING INDEX one_name",
    "ALTER TABLE t ALTER pay SET STATISTICS 50, ALTER name SET STORAGE EXTERNAL",
    "ALTER TABLE t ALTER pay SET (n_distinct = 5)",
    "CREATE STATISTICS together ON id, day FROM t",
    "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
    "CREATE POLICY low ON t FOR SELECT TO analyst, clerk USING (pay < 15)",
    "CREATE POLICY known ON t AS RESTRICTIVE USING (id > 0) WITH CHECK (id > 1)",
    PASS,
    "CREATE TRIGGER off BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION pass()",
    "CREATE TRIGGER raise AFTER UPDATE OF pay ON t FOR EACH ROW EXECUTE FUNCTION pass()",
    "ALTER TABLE t DISABLE TRIGGER off, ENABLE ALWAYS TRIGGER raise",
    "CREATE RULE tell AS ON UPDATE TO t WHERE new.pay > 9 DO ALSO DELETE FROM people",
    "ALTER TABLE t DISABLE RULE tell",
    "CREATE VIEW report WITH (security_barrier, security_invoker) AS SELECT id, pay FROM t",
    "REVOKE ALL ON report FROM analyst; GRANT SELECT (id) ON report TO clerk",
    "CREATE MATERIALIZED VIEW totals AS SELECT max(pay) AS top FROM report",
    "CREATE UNIQUE INDEX one_top ON totals (top); REVOKE ALL ON totals FROM analyst",
    "COMMENT ON COLUMN t.pay IS 'it''s gross'; COMMENT ON CONSTRAINT paid ON t IS 'a'",
    "COMMENT ON INDEX high IS 'b'; COMMENT ON POLICY low ON t IS 'c'",
    "COMMENT ON TRIGGER raise ON t IS 'd'; COMMENT ON VIEW report IS 'e'",
]
STORAGE = "ALTER TABLE t SET (fillfactor = 70, toast.autovacuum_enabled = off), CLUSTER ON one_name"
PUBLICATION = "CREATE PUBLICATION feed FOR TABLE t (id, day) WHERE (id > 1)"
PARTITIONED = [
    "CREATE TABLE t (id INT, name VARCHAR(9), pay INT, day DATE) PARTITION BY RANGE (day)",
    "CREATE TABLE t_2024 PARTITION OF t FOR VALUES FROM ('2024-01-01') TO ('2025-01-01')",
    "REVOKE ALL ON t_2024 FROM analyst; ALTER TABLE t_2024 ADD CHECK (pay < 99)",
]


@pytest.fixture(autouse=True)
def roles(pg):
    pg.execute(*ROLES, "GRANT ALL ON SCHEMA public TO PUBLIC")


@pytest.fixture
def etl(pg):
    """Runs as a role that is no superuser."""
    pg.url = pg.url.replace("//postgres@", "//etl@")
    return pg


def may_read(pg, role, name):
    return pg.execute(f"SELECT has_table_privilege('{role}', '{name}', 'SELECT')")[0][0]


def without_types(dump):
    """A table's columns are a line each, of which only the last has no comma."""
    lines = (re.sub(r"integer|bigint|(?<=varying)\(\d+\)|,$", "", line) for line in dump)
    return sorted(line for line in lines if line.strip() != "extra")


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("is_partitioned", [False, True], ids=["plain", "partitioned"])
def test_the_catalog_is_unchanged_or_the_run_refused(pg, postgres, change, is_partitioned):
    pg.execute(DEFAULT_PRIVILEGES, *(PARTITIONED if is_partitioned else []))
    build(pg, FIRST)
    pg.execute(*EVERYTHING, *([] if is_partitioned else [STORAGE, PUBLICATION]))
    before = postgres.schema_dump()
    if change == "reordered":
        lost = "partitioning by RANGE (day)" if is_partitioned else "place in the publication feed"
        assert f"would lose its {lost}" in refusal(pg, CHANGES[change])
        assert postgres.schema_dump() == before
        if is_partitioned:
            return
        pg.execute("DROP PUBLICATION feed")
        before = postgres.schema_dump()
    assert "loses" not in build(pg, CHANGES[change]).err
    after = postgres.schema_dump()
    assert without_types(after) == without_types(before)
    assert change != "same" or after == before
    assert pg.rows("SELECT id, name, pay FROM t") == [(2, "bo", 20)]
    assert pg.columns("t")[0] == ("pay" if change == "reordered" else "id")


ON_ANY_COLUMNS = [
    "ALTER TABLE t ADD CONSTRAINT k{n} UNIQUE ({x}, {y})",
    "ALTER TABLE t ADD CONSTRAINT k{n} CHECK ({x} IS NOT NULL OR {y} IS NULL)",
    "CREATE UNIQUE INDEX k{n} ON t ({x}) WHERE {y} IS NOT NULL",
    "CREATE POLICY k{n} ON t TO clerk USING ({x} IS NULL)",
    "CREATE TRIGGER k{n} AFTER UPDATE OF {x} ON t EXECUTE FUNCTION pass();"
    " ALTER TABLE t DISABLE TRIGGER k{n}",
    "CREATE PUBLICATION k{n} FOR TABLE t WHERE ({x} IS NULL)",
    "CREATE VIEW k{n} WITH (security_barrier) AS SELECT {x} IS NULL AS v FROM t;"
    " REVOKE ALL ON k{n} FROM analyst",
    "CREATE RULE k{n} AS ON UPDATE TO t WHERE old.{x} IS NULL DO INSTEAD NOTHING",
    "ALTER TABLE t ALTER {x} SET NOT NULL",
    "GRANT SELECT ({x}) ON t TO clerk",
]


@pytest.mark.parametrize("seed", range(4))
def test_any_change_of_columns_keeps_the_catalog_or_is_refused(pg, postgres, seed):
    def query(types):
        return "select " + ", ".join(f"1::{text} as {name}" for name, text in types.items())

    def protection(gone):
        """The dump without the columns' types, and without what goes with a column."""
        lines = (
            re.sub(r" (integer|bigint|text)\b|,$", "", line) for line in postgres.schema_dump()
        )
        own = rf"    c\d+$|    {gone} NOT NULL$|GRANT SELECT\({gone}\)"
        return sorted(line for line in lines if not re.match(own, line))

    rng, types = random.Random(seed), {f"c{n}": "int" for n in range(5)}
    pg.execute(DEFAULT_PRIVILEGES, PASS)
    build(pg, query(types))
    pg.execute("REVOKE ALL ON t FROM analyst")
    for n in range(5, 11):
        x, y = rng.sample(list(types), 2)
        pg.execute(rng.choice(ON_ANY_COLUMNS).format(n=n, x=x, y=y))
        items = [*types.items(), (f"c{n}", "int")]
        gone = items.pop(rng.randrange(len(items)))[0] if rng.random() < 0.3 else "none"
        if rng.random() < 0.3:
            rng.shuffle(items)
        wanted = {name: rng.choice([text, text, "bigint", "text"]) for name, text in items}
        before = protection(gone)
        pg.folder.sql("t", query(wanted))
        run = pg.folder.napkin("run")
        if run.status == 0:
            types = wanted
        else:
            assert gone != "none" or "publication" in run.out, run.out
        assert (pg.columns("t"), protection(gone)) == (list(types), before)


@pytest.mark.parametrize("later", ["select 2 as a, 3 as b", "select 3 as b, 2 as a"])
@pytest.mark.parametrize(
    "targets",
    [("table",) * 2, ("view",) * 2, ("materialized_view",) * 2, ("view", "table")],
    ids="-".join,
)
def test_a_revoked_grant_stays_revoked(pg, targets, later):
    pg.execute(DEFAULT_PRIVILEGES)
    build(pg, "select 1 as a, 1 as b", target=targets[0])
    assert may_read(pg, "analyst", "t")
    pg.execute("REVOKE ALL ON t FROM analyst", "GRANT SELECT ON t TO clerk")
    build(pg, later, target=targets[1])
    assert (may_read(pg, "analyst", "t"), may_read(pg, "clerk", "t")) == (False, True)


@pytest.mark.parametrize("later", ["select 2 as a", "select 'x' as b"])
def test_a_view_keeps_its_security_options(pg, later):
    build(pg, "select 1 as a", target="view")
    pg.execute("ALTER VIEW t SET (security_barrier = true, security_invoker = true)")
    build(pg, later, target="view")
    ((options,),) = pg.execute("SELECT reloptions FROM pg_class WHERE relname = 't'")
    assert sorted(options) == ["security_barrier=true", "security_invoker=true"]


def test_a_view_that_waits_for_its_build_keeps_its_grants(pg):
    def spec(column):
        view = {"sql": f"select {column} from t cross join u", "target": "view"}
        view["update_strategy"] = ["if_missing"]
        first, second = column.split(", ")
        pg.spec(
            {"t": {"sql": f"select 1 as {first}"}, "u": {"sql": f"select 2 as {second}"}, "v": view}
        )

    pg.execute(DEFAULT_PRIVILEGES)
    spec("a, b")
    pg.run()
    pg.execute("REVOKE ALL ON v FROM analyst", "GRANT SELECT ON v TO clerk")
    spec("c, d")
    assert "cannot be read until it is built" in pg.run("--only", "t").err
    with pytest.raises(Exception, match="napkin must build"):
        pg.execute("SELECT * FROM v")
    pg.run()
    assert pg.rows("v") == [(1, 2)]
    assert (may_read(pg, "analyst", "v"), may_read(pg, "clerk", "v")) == (False, True)


@pytest.mark.parametrize(
    ("attachment", "said"),
    [
        ("ALTER TABLE t ADD UNIQUE (a, b)", "DROP CONSTRAINT t_a_b_key"),
        ("ALTER TABLE t ADD CHECK (a < b)", "check constraint t_check"),
        ("CREATE UNIQUE INDEX i ON t (b)", "unique index i"),
        ("CREATE POLICY p ON t USING (b > 0)", "policy p"),
        (f"{PASS}; CREATE TRIGGER g AFTER UPDATE OF b ON t EXECUTE FUNCTION pass()", "trigger g"),
        ("CREATE PUBLICATION feed FOR TABLE t WHERE (b > 0)", "publication feed"),
        ("ALTER TABLE t ADD c INT GENERATED ALWAYS AS (a + 1) STORED", "generated column c"),
        ("ALTER TABLE t ADD c SERIAL", "sequence t_c_seq"),
        ("CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES (5, 6)", "rows of child"),
    ],
)
def test_protection_never_goes_with_a_column(pg, postgres, attachment, said):
    build(pg, "select 1 as a, 2 as b")
    pg.execute(attachment)
    before = postgres.schema_dump()
    assert said in refusal(pg, "select 3 as a")
    assert postgres.schema_dump() == before


def test_what_only_describes_a_column_goes_with_it(pg):
    build(pg, "select 1 as a, 2 as b")
    pg.execute(
        "ALTER TABLE t ALTER b SET NOT NULL, ALTER b SET DEFAULT 0, ALTER a SET NOT NULL",
        "COMMENT ON COLUMN t.b IS 'x'; GRANT SELECT (b) ON t TO clerk; CREATE INDEX i ON t (b)",
    )
    assert "loses its index i" in build(pg, "select 3 as a").err
    assert "not-null" in refusal(pg, "select null::int as a")


@pytest.mark.parametrize(
    ("attachment", "settings", "said"),
    [
        ("ALTER TABLE t ENABLE ROW LEVEL SECURITY", {"target": "view"}, "row-level security"),
        ("ALTER TABLE t ALTER a SET NOT NULL", {"target": "materialized_view"}, "NOT NULL on a"),
        ("CREATE TABLE p (a INT); ALTER TABLE t INHERIT p", {}, "parent table p"),
        (
            "ALTER TABLE t ALTER a SET NOT NULL, ALTER a ADD GENERATED ALWAYS AS IDENTITY",
            {},
            "identity column a",
        ),
        (
            "ALTER TABLE t ADD UNIQUE (a); CREATE TABLE c (a INT REFERENCES t (a))",
            {},
            "first drop what depends on it",
        ),
    ],
)
def test_a_swap_that_would_lose_something_is_refused(pg, postgres, attachment, settings, said):
    build(pg, "select 1 as a, 2 as b")
    pg.execute(attachment)
    before = postgres.schema_dump()
    assert said in refusal(pg, "select 3 as b, 4 as a", **settings)
    assert postgres.schema_dump() == before


def test_identity_generated_and_collated_columns_are_refilled(pg, postgres):
    pg.execute(
        "CREATE TABLE t (id INT GENERATED ALWAYS AS IDENTITY, n SERIAL,"
        ' twice INT GENERATED ALWAYS AS (n * 2) STORED, s TEXT COLLATE "C")'
    )
    before = postgres.schema_dump()
    build(pg, "select 7 as id, 3 as n, 6 as twice, 'x' as s")
    assert pg.rows("t") == [(7, 3, 6, "x")]
    assert [line for line in postgres.schema_dump() if "COMMENT" not in line] == before
    assert "other values of" in refusal(pg, "select 7 as id, 3 as n, 5 as twice, 'x' as s")


def test_rows_that_fit_no_partition_are_refused(pg):
    pg.execute(*PARTITIONED)
    build(pg, FIRST)
    assert "no partition" in refusal(pg, FIRST.replace("2024", "2030"))


@pytest.mark.parametrize("id", ["1", "1::bigint"])
def test_rows_that_another_table_refers_to_may_be_rebuilt_but_not_lost(pg, id):
    build(pg, "select 1 as id, 'a' as v")
    pg.execute(
        "ALTER TABLE t ADD PRIMARY KEY (id)",
        "CREATE TABLE notes (id INT REFERENCES t); INSERT INTO notes VALUES (1)",
    )
    build(pg, f"select {id} as id, 'b' as v")
    assert pg.rows("t") == [(1, "b")]
    assert "notes" in refusal(pg, "select 2 as id, 'c' as v")


@pytest.mark.parametrize(
    ("event", "body", "said"),
    [
        ("INSERT", "NEW.id = -1; RETURN NEW", "id > 0 is false"),
        ("INSERT", "RETURN NULL", "0 rows for the query's 1"),
        ("DELETE", "RETURN NULL", "2 rows for the query's 1"),
        ("DELETE", "DELETE FROM notes; RETURN OLD", "would delete rows of notes"),
    ],
)
def test_a_trigger_cannot_spoil_a_refill(pg, event, body, said):
    rules = [{"expression": "id > 0"}]
    pg.execute(
        "CREATE TABLE t (id INT) PARTITION BY LIST (id)",
        "CREATE TABLE t_all PARTITION OF t DEFAULT",
    )
    build(pg, "select 1 as id", assertions=rules)
    pg.execute(
        "CREATE TABLE notes AS SELECT 1 AS id",
        f"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {body}; END'",
        f"CREATE TRIGGER g BEFORE {event} ON t FOR EACH ROW EXECUTE FUNCTION f()",
    )
    assert said in refusal(pg, "select 2 as id", assertions=rules)
    assert pg.rows("notes") == [(1,)]
    off, on = (f"alter table t {verb} trigger g" for verb in ("disable", "enable"))
    build(pg, "select 2 as id", pre_hooks=[off], post_hooks=[on])
    assert (pg.rows("t"), pg.rows("notes")) == ([(2,)], [(1,)])


def test_hooks_that_forbid_deletes_do_not_stop_a_rebuild(pg):
    pg.execute(
        "CREATE FUNCTION never() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; END'"
    )
    hooks = [
        "create trigger g before delete on t for each row execute function never()",
        "create rule r as on delete to t where old.id > 5 do instead nothing",
    ]
    for id in (1, 9, 2):
        build(pg, f"select {id} as id", post_hooks=hooks)
    assert pg.rows("t") == [(2,)]


def test_a_script_may_reshape_its_table_and_mend_its_rows_at_each_run(pg, postgres):
    script = """
        create table t as select * from (values (1, '5', 0), (1, null, 0)) as v (a, b, old);
        delete from t where b is null;
        alter table t alter b type int using b::int;
        alter table t rename old to new;
        alter table t add column id serial primary key;
        alter table t add column twice int generated always as (b * 2) stored;
        alter table t alter a set not null, alter b set not null;
        alter table t alter a add generated by default as identity;
        alter table t add unique (a);
        alter table t add check (b > 0);
        create index on t (new);
        create rule r as on update to t do also notify t;
    """
    pg.execute("CREATE PUBLICATION feed WITH (publish = 'insert')")
    build(pg, script, post_hooks=["alter publication feed add table t"])
    pg.execute("CREATE VIEW report AS SELECT twice FROM t", "COMMENT ON COLUMN t.id IS 'mine'")
    before = postgres.schema_dump()
    for _ in range(2):
        assert "loses" not in pg.run().err
    assert (postgres.schema_dump(), pg.rows("report")) == (before, [(10,)])


def test_a_hooks_policy_and_constraint_follow_their_definitions(pg):
    for most in (100, 5):
        hooks = [
            "alter table t enable row level security; grant select on t to clerk",
            f"create policy p on t using (n < {most})",
            f"alter table t add constraint c check (n < {most + 10})",
        ]
        build(pg, "select 7 as n", post_hooks=hooks)
    assert pg.execute("SET ROLE clerk", "SELECT * FROM t") == []
    with pytest.raises(Exception, match="check constraint"):
        pg.execute("INSERT INTO t VALUES (50)")


def test_a_table_does_not_run_out_of_columns(pg):
    for turn in range(4):
        build(pg, "select " + ", ".join(f"{turn} as c{turn}_{n}" for n in range(500)))
    assert pg.rows("t") == [(3,) * 500]


@pytest.mark.parametrize(
    ("target", "attachment"),
    [
        ("table", "SELECT 1"),
        ("table", "CREATE INDEX ON t (n)"),
        ("table", "CREATE PUBLICATION feed FOR ALL TABLES"),
        ("table", "CREATE RULE r AS ON DELETE TO t DO INSTEAD NOTHING"),
        ("materialized_view", "SELECT 1"),
    ],
)
def test_an_older_snapshot_finds_the_old_rows_or_the_new(pg, target, attachment):
    build(pg, "select 1 as n, 'a\\\tb' as s", target=target)
    pg.execute(attachment)
    with closing(pg.connect()) as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        build(pg, "select 2 as n, 'a\\\tb' as s", target=target)
        assert reader.execute("SELECT n FROM t").fetchall() in ([(1,)], [(2,)])
    assert pg.rows("t") == [(2, "a\\\tb")]


def test_rebuilds_do_not_make_a_table_grow(pg):
    sizes = []
    for _ in range(6):
        build(pg, "select generate_series(1, 20000) as n")
        sizes += pg.execute("SELECT pg_relation_size('t')")[0]
    assert max(sizes) <= 2 * sizes[0]


@pytest.mark.parametrize(
    "settings",
    [{}, {"target": "materialized_view"}, {"create_action": {"incremental_append": {}}}],
    ids=["table", "materialized", "incremental"],
)
def test_the_planner_knows_the_new_rows(pg, settings):
    for top in (1, 500):
        build(pg, f"select generate_series(1, {top}) as n", **settings)
    bounds = pg.execute("SELECT histogram_bounds::text FROM pg_stats WHERE tablename = 't'")
    assert bounds
    assert bounds[0][0].endswith(",500}")


FORCE = "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"


def test_hidden_rows_count(etl):
    etl.execute("SET ROLE etl", "CREATE TABLE t (id INT)", "INSERT INTO t VALUES (5)", FORCE)
    assert "--adopt" in refusal(etl, "select 1 as id")
    etl.run("--adopt")
    assert etl.rows("t") == [(1,)]


@pytest.mark.parametrize(
    "action",
    [
        {"incremental_append": {}},
        {"incremental_by_pk": {}},
        {"incremental_by_time": {"timestamp_column": "ts"}},
    ],
    ids=lambda action: next(iter(action)),
)
def test_an_update_behind_a_forced_policy_is_refused(etl, action):
    table = {"create_action": action, "key": ["id"]}
    build(etl, "select 1 as id, date '2024-03-01' as ts", **table)
    etl.execute(FORCE, "CREATE POLICY few ON t USING (id > 1)")
    said = refusal(etl, "select 2 as id, date '2024-03-02' as ts", **table)
    assert "row-level security hides rows" in said
    etl.execute("CREATE POLICY loader ON t TO etl USING (true)")
    etl.run()
    assert (2,) in etl.rows("SELECT id FROM t")


@pytest.mark.parametrize("later", ["id, 0 as v", "0 as v, id"])
def test_a_rebuild_sees_past_a_forced_policy_and_leaves_it_forced(etl, postgres, later):
    build(etl, "select 1 as id, 0 as v")
    etl.execute(FORCE, "CREATE POLICY few ON t USING (id > 5)")
    etl.execute("SET ROLE etl", "CREATE MATERIALIZED VIEW seen AS SELECT id FROM t")
    script = f"create table t as select {later} from (values (2), (3), (9)) as v (id);"
    said = refusal(etl, f"{script} update t set id = 2 where id = 3", key=["id"])
    assert "broken-key" in said
    hooks = ["refresh materialized view seen"]
    build(etl, f"{script} delete from t where id = 3", post_hooks=hooks)
    assert (etl.rows("SELECT id FROM t"), etl.rows("seen")) == ([(2,), (9,)], [(9,)])
    assert etl.execute("SET ROLE etl", "SELECT id FROM t") == [(9,)]


def test_a_policy_that_the_script_forces_hides_nothing_from_the_audit(etl):
    etl.spec({"t": {"sql": f"create table t as select null::int as id; {FORCE}", "key": ["id"]}})
    assert "broken-key" in etl.fail()


def test_a_functions_rows_are_no_more_readable_than_its_table(pg):
    pg.execute(DEFAULT_PRIVILEGES)
    pg.folder.write("specs/calls.py", "def fussy(row): return {'n': 10 // row['n']}")
    table = {"create_action": {"python": {"function": "fussy"}}, "columns": {"n": "int"}}
    pg.spec({"t": table | {"sql": "select 1 as n"}}, plugins=["calls.py"])
    pg.run()
    pg.execute("REVOKE ALL ON t FROM analyst")
    pg.folder.sql("t", "select 1 as n union all select 0")
    pg.fail()
    assert not may_read(pg, "analyst", "t__napkin_rows")


def test_a_backfills_tables_are_no_more_readable_than_its_table(pg):
    pg.execute(DEFAULT_PRIVILEGES, DEFAULT_PRIVILEGES.replace("analyst", "clerk"))
    prepare(pg, SUMS)
    pg.execute("REVOKE ALL ON t FROM analyst")
    reviewed(pg)
    assert (may_read(pg, "analyst", STAGING), may_read(pg, "clerk", STAGING)) == (False, True)
    pg.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    backfill_command(pg, "complete", "t")
    assert (may_read(pg, "analyst", BACKUP), may_read(pg, "clerk", BACKUP)) == (False, False)


@pytest.mark.parametrize(
    "hooks",
    [
        ["alter table t add column extra numeric(4, 1) default 7, add primary key (id)"],
        ["alter table t add constraint k unique (id, n), alter n type bigint"],
        ["create unique index u on t (id)", "alter table t add primary key using index u"],
        ["create unique index u on t (id)", "alter table t add constraint u unique using index u"],
        ["create unique index u on t (id)", "alter table t add constraint k unique using index u"],
        ["create index on t (id)", "create index u on t (id)", "cluster t using u"],
    ],
    ids=["added", "retyped", "using", "same-name", "other-name", "repeated"],
)
def test_hooks_leave_the_same_catalog_at_each_run(pg, postgres, hooks):
    build(pg, "select 1 as id, 2 as n", post_hooks=hooks)
    before = postgres.schema_dump()
    for id in (1, 2):
        build(pg, f"select {id} as id, 2 as n", post_hooks=hooks)
        assert postgres.schema_dump() == before


def test_a_hooks_keys_follow_their_definitions(pg):
    sql = "select 1 as id, 2 as n, 3 as code"
    build(pg, sql, post_hooks=["alter table t add primary key (id)"])
    build(pg, sql, post_hooks=["alter table t add primary key (id, n), add unique (code)"])
    keys = "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 't'::regclass"
    assert sorted(pg.execute(keys)) == [("PRIMARY KEY (id, n)",), ("UNIQUE (code)",)]


def test_a_pre_hook_may_index_another_table_before_the_first_build(pg):
    pg.execute("CREATE TABLE other (n INT)")
    build(pg, "select 1 as n", pre_hooks=["create index if not exists i on other (n)"])
    assert pg.rows("t") == [(1,)]


def test_a_swap_keeps_the_settings_of_indexes_and_statistics_objects(pg, postgres):
    build(pg, "select 1 as id, 2 as n, 3 as last")
    pg.execute(
        "ALTER TABLE t ADD CONSTRAINT k UNIQUE (id) WITH (fillfactor = 50)",
        "COMMENT ON INDEX k IS 'mine'",
        "CREATE INDEX e ON t ((n + 1)); ALTER INDEX e ALTER 1 SET STATISTICS 77",
        "CREATE STATISTICS s ON id, n FROM t; ALTER STATISTICS s SET STATISTICS 9",
        "ALTER STATISTICS s OWNER TO keeper",
    )
    before = postgres.schema_dump()
    build(pg, "select 3 as last, 1 as id, 2 as n")
    assert without_types(postgres.schema_dump()) == without_types(before)


def test_subscribers_get_the_rows_once_under_the_tables_own_name(pg):
    def sent():
        """The kind of each change, and the names of the tables that they are to."""
        options = "'proto_version', '1', 'publication_names', 'feed'"
        changes = f"pg_logical_slot_get_binary_changes('feed', NULL, NULL, {options})"
        messages = [bytes(data) for (data,) in pg.execute(f"SELECT data FROM {changes}")]
        names = {m[5:].split(b"\0")[1].decode() for m in messages if m.startswith(b"R")}
        return "".join(chr(m[0]) for m in messages if chr(m[0]) in "IUDT"), names

    pg.execute("CREATE PUBLICATION feed FOR ALL TABLES")
    pg.execute("SELECT pg_create_logical_replication_slot('feed', 'pgoutput')")
    build(pg, "select 1 as id, 2 as n", post_hooks=["alter table t add primary key (id)"])
    assert sent() == ("I", {"t"})
    build(pg, "select 3 as id, 4 as n")
    assert sent() == ("DI", {"t"})
    build(pg, "select 6 as n, 5 as id")
    assert sent() == ("TI", {"t"})
    facts = "SELECT relpersistence, reltuples FROM pg_class WHERE relname ~ '^t($|__)'"
    assert (pg.rows("t"), pg.execute(facts)) == ([(6, 5)], [("p", 1)])
