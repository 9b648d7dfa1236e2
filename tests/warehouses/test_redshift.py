"""Redshift's adapter on PostgreSQL. What only Redshift has is a fake of what its guide says."""

import pytest

from databases import Database
from napkin_core.warehouses.postgres.session import PostgresSession

pytestmark = pytest.mark.redshift

ROLES = [
    f"DO $$ BEGIN CREATE ROLE {role} LOGIN; EXCEPTION WHEN duplicate_object THEN END $$"
    for role in ("analyst", "keeper", "etl")
]
BY_DEFAULT = "ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO analyst"
APPENDED = {"create_action": {"incremental_append": {}}}
CATALOG = """
    SELECT relowner::regrole::text, ARRAY(SELECT unnest(relacl)::text ORDER BY 1),
        ARRAY(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid),
        ARRAY(
            SELECT concat(attname, attacl, attnotnull, atthasdef, col_description(c.oid, attnum))
            FROM pg_attribute WHERE attrelid = c.oid AND attname IN ('id', 'v') ORDER BY 1
        )
    FROM pg_class AS c WHERE relname IN ('t', 'report') ORDER BY relname
"""
KEY_COLUMNS = """
    CREATE VIEW svv_redshift_columns AS SELECT current_database() AS database_name,
    'public' AS schema_name, 't' AS table_name, 'id' AS column_name, TRUE AS distkey, 0 AS sortkey
"""
"""With it, a change of the column `id` needs a swap."""


@pytest.fixture
def rs(folder, postgres):
    db = Database("redshift", folder, postgres)
    db.execute(*ROLES, "GRANT ALL ON SCHEMA public TO PUBLIC")
    return db


def build(db, sql, **settings):
    db.spec({"t": {"sql": sql, **settings}})
    return db.run()


def refused(db, sql, **settings):
    db.spec({"t": {"sql": sql, **settings}})
    return db.fail()


def may_read(db, table):
    return db.execute(f"SELECT has_table_privilege('analyst', '{table}', 'SELECT')") == [(True,)]


@pytest.mark.parametrize("way", ["in place", "swap"])
def test_a_table_keeps_its_catalog_through_any_change_of_columns(rs, way):
    rs.execute(BY_DEFAULT, *([KEY_COLUMNS] if way == "swap" else []))
    build(rs, "select 1 as id, 'a'::varchar(1) as v")
    assert may_read(rs, "t")
    rs.execute(
        "CREATE VIEW report AS SELECT id, v FROM t",
        "REVOKE ALL ON t, report FROM analyst",
        "ALTER TABLE t OWNER TO keeper; ALTER TABLE report OWNER TO keeper",
        "GRANT SELECT (v) ON t TO analyst; GRANT ALL ON t TO etl WITH GRANT OPTION",
        "ALTER TABLE t ADD UNIQUE (id, v); COMMENT ON COLUMN t.v IS 'A word'",
    )
    before = rs.execute(CATALOG)
    for columns, row in [
        ("2 as id, 'b'::varchar(1) as v, 0 as n", (2, "b", 0)),
        ("3 as id, 'cc'::varchar(2) as v", (3, "cc")),
        ("4::bigint as id, 5 as v", (4, 5)),
        ("6 as v, 7 as id", (6, 7)),
    ]:
        build(rs, f"select {columns}")
        assert (rs.rows("t"), rs.execute(CATALOG)) == ([row], before)


@pytest.mark.parametrize("change", ["SET NOT NULL", "SET DEFAULT 0"])
def test_what_alter_cannot_give_back_is_kept_or_refused(rs, change):
    build(rs, "select 1 as id, 'a'::varchar(1) as v, 0 as n")
    rs.execute(f"ALTER TABLE t ALTER id {change}, ALTER v SET NOT NULL")
    before = rs.execute(CATALOG)
    build(rs, "select 1 as id, 'aa'::varchar(2) as v, 0 as n")
    build(rs, "select 2 as id, 'bb'::varchar(2) as v, 0.5::float8 as n, 1 as more")
    assert "t would lose its" in refused(rs, "select 3::bigint as id")
    assert (rs.rows("t"), rs.execute(CATALOG)) == ([(2, "bb", 0.5, 1)], before)


def test_a_rebuilt_view_does_not_get_back_a_revoked_grant(rs):
    rs.execute(BY_DEFAULT)
    build(rs, "select 1 as id", target="view")
    rs.execute("REVOKE ALL ON t FROM analyst")
    for sql in ("select 2 as id", "select 'x' as v"):
        build(rs, sql, target="view")
        assert not may_read(rs, "t")


def test_no_table_of_napkins_own_is_open_by_default(rs):
    rs.execute(
        BY_DEFAULT,
        "CREATE TABLE seen (name TEXT, is_open BOOLEAN)",
        """CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO seen SELECT relname, has_table_privilege('analyst', oid, 'SELECT')
        FROM pg_class WHERE relname LIKE '%\\_\\_napkin\\_%' AND relkind IN ('r', 'v');
        RETURN NULL; END $$""",
    )
    build(rs, "select 1 as id", **APPENDED)
    rs.execute(
        "REVOKE ALL ON t FROM analyst",
        "CREATE TRIGGER look BEFORE INSERT ON t EXECUTE FUNCTION look()",
    )
    rs.run()
    assert [is_open for _, is_open in rs.rows("seen")] == [False] * 3


def test_rows_that_a_policy_hides_count(rs):
    rs.execute(
        "CREATE TABLE t AS SELECT 1 AS id; ALTER TABLE t OWNER TO etl",
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
    )
    rs.url = rs.url.replace("//postgres@", "//etl@")
    assert "--adopt" in refused(rs, "select 2 as id")
    assert "hides rows" in rs.fail("--adopt")
    rs.spec({"t": APPENDED | {"sql": "select 2 as id"}})
    assert "hides rows" in rs.fail("--adopt")
    assert rs.rows("t") == [(1,)]


def test_a_secure_scan_in_the_plan_means_hidden_rows(rs, monkeypatch):
    build(rs, "select 1 as id")
    fetch, plan = PostgresSession.fetch, [("XN RLS SecureScan t  (cost=0.00..0.14 rows=2)",)]
    monkeypatch.setattr(
        PostgresSession, "fetch", lambda s, sql: plan if "EXPLAIN" in sql else fetch(s, sql)
    )
    assert "IGNORE RLS" in refused(rs, "select 2 as id")
    assert rs.rows("t") == [(1,)]


def test_a_swap_is_refused_for_a_policy_unless_the_tables_hooks_attach_it(rs):
    attached = """
        CREATE VIEW svv_rls_attached_policy AS SELECT schemaname AS relschema,
        tablename AS relname, policyname AS polname FROM pg_policies
    """
    hooks = ["ALTER TABLE t ENABLE ROW LEVEL SECURITY", "CREATE POLICY own ON t USING (id > 0)"]
    rs.execute(KEY_COLUMNS, attached)
    build(rs, "select 1 as id", post_hooks=hooks)
    build(rs, "select 2::bigint as id", post_hooks=hooks)
    build(rs, "select 3::bigint as id, 4 as n")
    assert "policy own" in refused(rs, "select 5 as id")
    rs.execute("CREATE POLICY by_hand ON t USING (TRUE)")
    assert "policy by_hand" in refused(rs, "select 5 as id", post_hooks=hooks)
    assert (rs.rows("t"), len(rs.rows("pg_policies"))) == ([(3, 4)], 2)


def definitions_start(db, view, words):
    """Redshift gives the whole statement for a materialized or a late-binding view."""
    db.execute(
        f"""CREATE FUNCTION public.pg_get_viewdef(view oid) RETURNS text LANGUAGE sql
        RETURN CASE WHEN view::regclass::text = '{view}' THEN $${words}$$
        ELSE pg_catalog.pg_get_viewdef(view) END"""
    )
    db.url += "&options=-csearch_path%3Dpublic,pg_catalog"


def test_a_materialized_view_is_never_dropped_or_taken_for_a_plain_one(rs):
    build(rs, "select 1 as id, 2 as v")
    rs.execute("CREATE VIEW kept AS SELECT id FROM t")
    definitions_start(rs, "kept", "create materialized view kept as select id from t;")
    build(rs, "select 3 as id, 'a' as v, 4 as n")
    assert "it is a materialized view" in refused(rs, "select 5::bigint as id")
    assert rs.rows("kept") == [(3,)]


def test_a_late_binding_view_is_guarded(rs):
    build(rs, "select 1 as id, 2 as v")
    rs.execute("CREATE VIEW late AS SELECT 0 AS v")
    words = "create view late as select v from public.t with no schema binding;"
    definitions_start(rs, "late", words)
    build(rs, "select 3 as v")
    assert "breaks-view" in refused(rs, "select 4 as id")
    assert (rs.folder.napkin("delete", "--yes").status, rs.rows("t")) == (1, [(3,)])


def test_bytes_are_stored_as_bytes(rs):
    rs.execute(
        "CREATE DOMAIN varbyte AS bytea",
        "CREATE FUNCTION from_hex(digits text) RETURNS bytea RETURN decode(digits, 'hex')",
    )
    rs.folder.write("t.csv", "data,word\n\\x6162,100%\n\\x00ff,\n,x\n")
    columns = {"data": "varbyte", "word": "text"}
    rs.spec({"t": {"create_action": {"load_file": {"source": "../t.csv"}}, "columns": columns}})
    rs.run()
    assert rs.rows("t") == [(None, "x"), (b"\x00\xff", None), (b"ab", "100%")]
