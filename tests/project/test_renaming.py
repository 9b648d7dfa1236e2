import duckdb
import pytest

ROWS = {"pets": [1, 2], "eu.sales": [1], "us.sales": [2], "shop.pet": [3], "shop.pet_toys": [4]}
PREFIX = {"table_prefix": {"value": "dev", "scope": "all"}}


@pytest.fixture
def warehouse():
    """Holds only the renamed tables, so a name that was missed does not bind."""
    with duckdb.connect() as connection:
        for name, ids in ROWS.items():
            schema, _, last = name.rpartition(".")
            schema = schema or "main"
            connection.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}")
            connection.execute(f"CREATE TABLE {schema}.dev_{last} AS SELECT unnest({ids}) AS id")
        yield connection


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("WITH pets AS (SELECT id FROM pets WHERE id > 1) SELECT id FROM pets", [(2,)]),
        ("SELECT pets.id FROM pets", [(1,), (2,)]),
        ("SELECT eu.sales.id FROM eu.sales", [(1,)]),
        ("SELECT eu.sales.id AS a, us.sales.id AS b FROM eu.sales, us.sales", [(1, 2)]),
        (
            "SELECT 'shop.pet' AS s, pet.id AS a, t.id AS b FROM shop.pet, shop.pet_toys AS t",
            [("shop.pet", 3, 4)],
        ),
        ('SELECT id FROM "EU"."Sales" /* FROM pets */', [(1,)]),
        ("SELECT id FROM eu.sales -- note", [(1,)]),
        ("SELECT id FROM eu.sales;", [(1,)]),
        ("SELECT id FROM eu.sales; -- done", [(1,)]),
    ],
)
def test_the_renamed_sql_gives_the_same_rows(folder, warehouse, query, rows):
    sources = {name: {"columns": {"id": "int"}} for name in ROWS}
    folder.spec({"preprocessors": [PREFIX], "sources": sources, "tables": {"t": {}}})
    folder.sql("t", query)
    assert folder.validate().all_passed
    warehouse.execute(folder.napkin("describe", "t").out)
    assert warehouse.execute("FROM dev_t ORDER BY ALL").fetchall() == rows


@pytest.mark.parametrize("ending", ["-- note", ";", "; -- done"])
def test_a_query_that_is_wrapped_may_end_in_any_way(folder, warehouse, ending):
    action = {"incremental_by_time": {"timestamp_column": "day", "start_date": "2024-01-02"}}
    folder.spec({"tables": {"t": {"create_action": action}}})
    folder.sql("t", f"SELECT DATE '2024-01-01' + i::int AS day FROM range(3) AS batch(i) {ending}")
    assert folder.napkin("dump").status == 0
    warehouse.execute(folder.read("dump/t/create/1.sql"))
    assert warehouse.execute("SELECT count(*) FROM t").fetchone() == (2,)


def test_tables_of_one_last_name_stay_apart_and_a_table_finds_itself(folder, warehouse):
    sources = {name: {"columns": {"id": "int"}} for name in ROWS}
    tables = {"shop.sales": {"create_action": {"incremental_append": {}}}}
    folder.spec({"preprocessors": [PREFIX], "sources": sources, "tables": tables})
    folder.sql(
        "shop.sales",
        """
        SELECT id FROM eu.sales UNION ALL SELECT id FROM us.sales
        {% if not is_init() %} UNION ALL SELECT sum(id)::int FROM shop.sales {% endif %}
        """,
    )
    warehouse.execute(folder.napkin("describe", "shop.sales").out)
    rows = warehouse.execute("SELECT list(id ORDER BY id) FROM shop.dev_sales").fetchone()
    assert rows == ([1, 1, 2, 2, 3],)


def prefix(**settings):
    return {"table_prefix": {"value": "p", **settings}}


@pytest.fixture
def chain(folder):
    def with_steps(*steps):
        tables = {"s.a": {"tags": ["shared"]}, "s.b": {}}
        sources = {"raw.o": {"columns": {"id": "int"}}}
        folder.spec({"preprocessors": steps, "sources": sources, "tables": tables})

    folder.sql("s.a", "SELECT 1 AS a")
    folder.sql("s.b", "SELECT * FROM s.a AS x, raw.o AS y")
    return with_steps


@pytest.mark.parametrize(
    ("steps", "flags", "names"),
    [
        ([prefix()], [], "s.p_b s.p_a raw.o"),
        ([prefix(separator="__", scope="all")], [], "s.p__b s.p__a raw.p__o"),
        ([prefix(scope="unmanaged")], [], "s.b s.a raw.p_o"),
        ([prefix(only=["s.a"])], [], "s.b s.p_a raw.o"),
        ([prefix(**{"except": ["tag:shared"]})], [], "s.p_b s.a raw.o"),
        ([prefix(override_with_arg="who")], [], "s.p_b s.p_a raw.o"),
        ([prefix(override_with_arg="who")], ["--arg", "who="], "s.b s.a raw.o"),
        ([prefix(override_with_arg="who")], ["--arg", "who=j-o"], 's."j-o_b" s."j-o_a" raw.o'),
        ([prefix(), prefix(value="q")], [], "s.q_p_b s.q_p_a raw.o"),
        ([{"table_namespace": {"value": "dev"}}, prefix()], [], "dev.p_b dev.p_a raw.o"),
    ],
)
def test_preprocessors_rename_in_order_within_their_scope(folder, chain, steps, flags, names):
    chain(*steps)
    sql = "CREATE OR REPLACE TABLE {} AS\nSELECT * FROM {} AS x, {} AS y".format(*names.split())
    assert sql in folder.napkin("describe", "s.b", *flags).out


@pytest.mark.parametrize(
    ("step", "code", "message"),
    [
        ({"table_prefix": {"override_with_arg": "who"}}, "bad-preprocessor", "--arg who="),
        ({"table_prefix": {}}, "bad-preprocessor", '"value"'),
        ({"table_prefx": {}}, "unknown-key", "table_prefx"),
        (prefix(only=["s.c"]), "bad-selector", "matches nothing"),
        (prefix(only=["raw.p"], scope="all"), "bad-selector", "matches nothing"),
        (prefix(only=["raw.o"]), "bad-selector", "nothing that is managed"),
    ],
)
def test_a_preprocessor_that_would_leave_production_names_is_refused(
    folder, chain, step, code, message
):
    chain(step)
    report = folder.validate()
    assert (report.status, report.error["code"]) == (2, code)
    assert message in report.error["message"]


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({"preprocessors": [{"table_namespace": {"value": "dev"}}]}, ["eu.sales", "us.sales"]),
        ({"preprocessors": [prefix(only=["a"])]}, ["a", "p_a"]),
        ({"backend": "Sqlite"}, ["a_b.c", "a.b_c"]),
    ],
)
def test_two_names_may_not_become_one(folder, settings, names):
    folder.spec(settings | {"tables": {name: {} for name in names}})
    error = folder.validate().error
    assert error["code"] == "name-collision"
    assert " and ".join(names) in error["message"]


@pytest.fixture
def visits(folder):
    folder.spec(
        """
        backend: BigQuery
        preprocessors: [{table_namespace: {value: dev, scope: all}}]
        sources: {shop.visits_2024: {columns: {id: int64}}}
        tables:
          shop.visits_2025: {}
          mart.all_visits: {columns: {d: string, id: int64}}
        """
    )
    folder.sql("shop.visits_2025", "SELECT 1 AS id")
    folder.sql("mart.all_visits", "SELECT _TABLE_SUFFIX AS d, * FROM `shop.visits_*`")


def test_a_wildcard_table_is_renamed_with_its_star_and_keeps_its_suffix(folder, visits):
    assert folder.validate().all_passed
    assert "FROM dev.`visits_*`" in folder.napkin("describe", "mart.all_visits").out


def test_a_wildcard_whose_tables_are_renamed_apart_is_refused(folder, visits):
    folder.edit("specs/spec.yaml", ", scope: all", "")
    error = folder.validate().error
    assert (error["code"], error["file"]) == ("bad-preprocessor", "sql/mart/all_visits.sql")
    assert "leaves out shop.visits_2024" in error["message"]
