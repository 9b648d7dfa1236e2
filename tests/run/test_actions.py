import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import duckdb
import pytest

from builds import exploded
from databases import FEATURES


def test_tables_and_views_are_built_in_order_and_built_again(db):
    db.execute("CREATE TABLE src (id INT)", "INSERT INTO src VALUES (1), (2)")
    db.spec(
        {
            "top": {"sql": "select sum(id) as total from middle -- note"},
            "middle": {"target": "view", "sql": "select id from base; -- done"},
            "base": {"sql": "select id * 10 as id from src where 'a:b %s' like '%s';"},
        }
    )
    db.run()
    assert db.rows("top") == [(30,)]
    db.execute("INSERT INTO src VALUES (3)")
    db.run()
    assert db.rows("top") == [(60,)]
    assert db.tables() == ["base", "middle", "src", "top"]


def test_schemas_are_made_and_names_are_renamed(db):
    db.spec(
        {
            "shop.a": {"sql": "select 1 as id, 'shop.a' as label"},
            "shop.b": {"sql": "select a.id, label from shop.a"},
        },
        preprocessors=[{"table_prefix": {"override_with_arg": "who"}}],
    )
    db.run("--arg", "who=dev")
    names = ["shop_dev_a", "shop_dev_b"] if db.engine == "sqlite" else ["shop.dev_a", "shop.dev_b"]
    assert db.tables() == names
    assert db.rows(names[1]) == [(1, "shop.a")]


def test_a_table_becomes_a_view_and_a_table_again(db):
    db.execute("CREATE TABLE src AS SELECT 1 AS id")
    # BigQuery's emulator cannot drop a materialized view that has a description.
    stored = ["materialized_view"] * (db.engine != "bigquery")
    for number, target in enumerate(["table", "view", "view", *stored, "table"]):
        db.spec({"t": {"target": target, "sql": f"select {number} as c{number} from src"}})
        db.run()
        assert db.rows("SELECT * FROM t") == [(number,)]


def test_a_script_may_drop_create_and_index_its_own_table(db):
    script = """
        DROP TABLE IF EXISTS t;
        CREATE TEMP TABLE scratch AS SELECT 1 AS id;
        INSERT INTO scratch VALUES (2);
        CREATE TABLE t AS SELECT id FROM scratch;
    """ + "".join(db.index("t", "id", "by_id"))
    db.spec(
        {
            "t": {"sql": script},
            "u": {"sql": script.split(";", 1)[1].split("CREATE TABLE")[0] + "select 3 as id"},
        }
    )
    db.run()
    db.run()
    assert (db.rows("t"), db.tables()) == ([(1,), (2,)], ["t", "u"])
    assert db.has_index("t", "by_id")


def test_parameters_stay_values(db):
    db.spec({"t": {"sql": "select @name as name, 5-@n as n"}}, params={"n": "int"})
    assert 't.sql:1:8: undefined-variable: "name"' in db.fail("--arg", "n=-2")
    db.run("--arg", "name=it's'); drop table x; --", "--arg", "n=-2")
    assert db.rows("t") == [("it's'); drop table x; --", 7)]


def test_multipart_joins_its_parts_in_full(db):
    db.folder.write("sql/t/part1.sql", "select 'a' as one, 1 as id union all select 'b', 2")
    db.folder.write("sql/t/part2.sql", "select 2 as id, 'c' as two union all select 3, 'd'")
    db.folder.write("sql/t/part10.sql", "select 3 as id, 'e' as ten")
    db.spec({"t": {"create_action": {"multipart": {"using": ["id"]}}}})
    db.run()
    assert db.columns("t") == ["id", "one", "two", "ten"]
    assert db.rows("t") == [(1, "a", None, None), (2, "b", "c", None), (3, None, "d", "e")]


def loaded(db, columns, text, name="t.csv"):
    db.folder.write(name, text.encode())
    db.spec({"t": {"create_action": {"load_file": {"source": f"../{name}"}}, "columns": columns}})


def test_a_file_is_loaded_by_its_declared_types(db):
    columns = {"id": "bigint", "Unit Price": "decimal(9,2)", "order": "text"}
    rows = ['9007199254740993;2,50;""', "2;;", "3;1;00420", "4;1;it's C:\\new"]
    loaded(db, columns, "\ufeffid;Unit Price;order\r\n" + "\r\n".join(rows) + "\r\n")
    db.run()
    assert db.rows("t") == [
        (2, None, None),
        (3, 1, "00420"),
        (4, 1, "it's C:\\new"),
        (9007199254740993, Decimal("2.5"), ""),
    ]


def test_a_bad_cell_is_told_at_its_line_and_the_table_stays(db):
    loaded(db, {"id": "int"}, '{"id": 1}\n', "t.ndjson")
    db.run()
    loaded(db, {"id": "int"}, '{"id": 2}\n{"id": 2.6}\n', "t.ndjson")
    assert "t.ndjson:2:" in db.fail()
    assert db.rows("t") == [(1,)]


def test_a_bare_numeric_rounds_nothing(db):
    loaded(db, {"rate": "numeric"}, "rate\n0.12345\n")
    db.run()
    assert str(db.rows("t")[0][0]).rstrip("0") == "0.12345"


def test_a_function_resumes_without_repeating_or_losing_a_row(db):
    db.execute("CREATE TABLE src (id INT)", "INSERT INTO src VALUES (0), (1), (1), (2), (3)")
    exploded(db)
    crash = db.folder.write("crash2", "")
    assert "hooks.py:8:" in db.fail()
    assert db.rows("t") is None
    crash.unlink()
    db.run()
    assert db.folder.read("calls") == "0 1 1 2 2 3 "
    assert db.rows("t") == [(1, 0), (1, 0), (2, 0), (2, 1), (3, 0), (3, 1), (3, 2)]
    assert db.tables() == ["src", "t"]


def test_a_resumed_function_forgets_inputs_that_have_gone(db):
    db.execute("CREATE TABLE src (id INT)", "INSERT INTO src VALUES (1), (2)")
    exploded(db)
    crash = db.folder.write("crash2", "")
    db.fail()
    crash.unlink()
    db.execute("DELETE FROM src WHERE id = 1")
    db.run()
    assert db.rows("t") == [(2, 0), (2, 1)]


def test_cleanup_drops_only_napkins_own_leftovers(db):
    db.execute("CREATE TABLE src (id INT)", "INSERT INTO src VALUES (2)")
    db.execute("CREATE TABLE mine__napkin_rows (id INT)")
    exploded(db)
    db.folder.write("crash2", "")
    db.fail()
    assert db.own("t__napkin_rows") in db.tables()
    assert db.folder.napkin("cleanup").status == 0
    assert db.tables() == ["mine__napkin_rows", "src"]


def test_hooks_run_around_the_build_and_on_connect(db):
    plugin = """
        def napkin_connect(session):
            session.execute("CREATE TEMP TABLE greeting AS SELECT 'hello' AS word")

        def note(session, table):
            session.execute(f"INSERT INTO audit SELECT word FROM greeting, {table}")
    """
    db.folder.write("specs/hooks.py", plugin)
    db.execute("CREATE TABLE audit (event TEXT)")
    table = {
        "sql": "select 1 as id",
        "pre_hooks": ["insert into audit values ('before')"],
        "post_hooks": [{"function": "note"}, *["vacuum"] * (db.engine in FEATURES["indexes"])],
    }
    db.spec({"t": table}, plugins=["hooks.py"])
    db.run()
    assert db.rows("audit") == [("before",), ("hello",)]


def test_a_hook_follows_the_renaming(db):
    hooks = [*db.index("t", "id", "i"), "delete from t where id = 1"]
    table = {"sql": "select 1 as id", "post_hooks": hooks}
    db.execute("CREATE TABLE t AS SELECT 5 AS id")
    db.spec({"t": table}, preprocessors=[{"table_prefix": {"value": "dev"}}])
    db.run()
    assert (db.rows("t"), db.rows("dev_t"), db.has_index("dev_t", "i")) == ([(5,)], [], True)


def test_a_query_that_makes_one_day_is_run_for_each(db):
    start = datetime.now(UTC).date() - timedelta(2)
    options = {"timestamp_column": "day", "start_date": str(start), "date_parameter": "day"}
    sql = "create temp table n as select {{ n }} as n; select @day as day, n from n"
    db.spec({"t": {"sql": sql, "create_action": {"incremental_by_time": options}}})
    db.run("--arg", "n=1")
    db.run("--arg", "n=2")
    days = [str(start + timedelta(n)) for n in range(3)]
    assert [(str(day), n) for day, n in db.rows("t")] == list(zip(days, [1, 1, 2], strict=True))


def test_another_dialect_is_translated_with_its_meaning(duck):
    duck.execute("CREATE TABLE src AS SELECT 7 AS n")
    sql = "select n / 2 as half, cast('0.12345' as numeric) as rate from src"
    duck.spec(
        {"t": {"sql": sql}}, parser_dialect="postgres", sources={"src": {"columns": {"n": "int"}}}
    )
    duck.run()
    assert duck.rows("t") == [(3, Decimal("0.12345"))]


def test_a_duckdb_file_may_be_named_like_a_schema(folder):
    folder.spec(
        {"db_url": "duckdb:../shop.duckdb", "tables": {"shop.a": {"target": "view"}, "shop.b": {}}}
    )
    folder.sql("shop.a", "select 1 as id")
    folder.sql("shop.b", "select id from shop.a")
    assert [folder.napkin("run").status for _ in range(2)] == [0, 0]
    assert folder.napkin("query", "run", "shop.b", "--format", "json").json == [{"id": 1}]


TYPED = {
    "ok": ("boolean", True),
    "day": ("date", "2024-03-01"),
    "seen": ("timestamp", "2024-03-01 10:00:00"),
    "zoned": ("timestamptz", "2024-03-01T10:00:00+09:00"),
    "tags": ("text[]", ["a,b", "it's"]),
    "doc": ("json", {"k": [1]}),
    "rate": ("double precision", 0.1),
}


@pytest.mark.parametrize("way", ["t.json", "t.ndjson", "t.parquet", "function"])
def test_values_of_each_kind_arrive_as_they_were(db, way):
    columns = {name: kind for name, (kind, _) in TYPED.items()}
    rows = [{name: value for name, (_, value) in TYPED.items()}, dict.fromkeys(TYPED)]
    db.folder.write("t.json", json.dumps(rows))
    db.folder.write("t.ndjson", "\n".join(map(json.dumps, rows)))
    db.folder.write("specs/hooks.py", f"def rows(row): return {rows}")
    if way == "t.parquet":
        duckdb.execute(f"COPY (FROM read_json('t.json', columns = {columns})) TO '{way}'")
    action = {"load_file": {"source": f"../{way}"}}
    if way == "function":
        action = {"python": {"query": "select 1 as n", "function": "rows"}}
    tables = {"t": {"create_action": action, "columns": columns}}
    db.spec(tables, plugins=["hooks.py"], parser_dialect="postgres")
    db.run()
    db.folder.write("all.sql", "select * from t order by day nulls last")
    full, empty = db.folder.napkin("query", "run", "all.sql", "--format", "json").json
    for name in ("tags", "doc"):
        full[name] = json.loads(full[name]) if isinstance(full[name], str) else full[name]
    if db.engine == "bigquery":
        # It gives a NULL array as an empty one.
        rows[1]["tags"] = []
    assert datetime.fromisoformat(full.pop("zoned")) == datetime(2024, 3, 1, 1, tzinfo=UTC)
    assert full == {name: value for name, value in rows[0].items() if name != "zoned"}
    assert empty == rows[1]


def test_undeclared_columns_of_a_file_are_left_out_where_the_contract_allows(db):
    db.folder.write("t.csv", "id,other\n1,x\n")
    table = {"create_action": {"load_file": {"source": "../t.csv"}}, "columns": {"id": "int"}}
    db.spec({"t": table | {"extra_columns": True}})
    db.run()
    assert db.rows("t") == [(1,)]


def test_rows_that_break_the_contract_are_not_resumed_from(db):
    db.execute("CREATE TABLE src (id INT)", "INSERT INTO src VALUES (2)")
    exploded(db, key=["id"])
    assert "broken-key" in db.fail()
    assert db.tables() == ["src"]


def test_what_a_function_yields_is_stored_exactly(duck):
    values = {
        "hugeint": 2**100 + 1,
        "decimal(38,2)": Decimal("12345678901234567890123.89"),
        "numeric": Decimal("1E-9"),
        "double": float("-inf"),
        "boolean": False,
        "text": 'it\'s \\ "é😀" \0 null',
        "timestamp": datetime(1, 1, 1, 0, 0, 0, 1),
    }
    row = {f"c{n}": value for n, value in enumerate(values.values())}
    imports = "import datetime\nfrom decimal import Decimal\nfrom math import inf"
    duck.folder.write("specs/hooks.py", f"{imports}\ndef one(row): return {row}")
    action = {"python": {"query": "select 1", "function": "one"}}
    columns = dict(zip(row, values, strict=True))
    duck.spec({"t": {"create_action": action, "columns": columns}}, plugins=["hooks.py"])
    duck.run()
    assert duck.rows("t") == [tuple(values.values())]
