"""Names that need quotes, and SQL in another dialect than the engine's."""

import pytest

ODD = 'select {{ n }} as "Order Id", \'2024-03-01\' as "When", 5 as "select", 6 as Plain'
KEYED = {"create_action": {"incremental_by_pk": {}}}


NAMES = [
    "Order",
    pytest.param('"My Table"', marks=pytest.mark.needs("any table name")),
    pytest.param('"Sch-ema"."it\'s"', marks=pytest.mark.needs("any schema name")),
]


@pytest.mark.parametrize("name", NAMES)
def test_odd_names_go_through_every_step(db, name):
    table = {
        "create_action": {"incremental_by_pk": {"query": db.quoted(ODD)}},
        "key": ["Order Id"],
        "extra_columns": True,
        "columns": {"select": {"min": 0}, "When": {"nullable": False}, "Plain": "int"},
        "assertions": [{"unique": ["Order Id", "When"]}, {"not_null": ["select", "Plain"]}],
    }
    db.spec({name: table})
    for n in (1, 1):
        db.run("--arg", f"n={n}")
    assert len(db.tables()) == 1
    assert db.folder.napkin("redo", "--yes", "--arg", "n=3").status == 0
    assert db.folder.napkin("delete", "--yes", "--arg", "n=3").status == 0
    assert db.tables() == []


def test_a_reference_may_have_an_odd_name(db):
    column = "Customer Id"
    child = {"sql": db.quoted(f'select {{{{ n }}}} as "{column}"')}
    child["columns"] = {column: {"references": f"z.{column}"}}
    db.spec({"t": child, "z": {"sql": db.quoted(f'select 1 as "{column}"')}})
    db.run("--arg", "n=1")
    assert "is not in z." in db.fail("--arg", "n=2")


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "bigquery"])
def test_a_pipeline_in_any_dialect_runs_on_any_engine(db, dialect):
    quoted = "`Mixed`" if dialect == "bigquery" else '"Mixed"'
    script = f"""
        create temp table scratch as select id, amount from raw.orders;
        select id, coalesce(amount, 0) as {quoted} from scratch
    """
    columns = {"id": "bigint", "amount": "decimal(9,2)"}
    db.folder.write("orders.csv", "id,amount\n1,2.50\n2,\n")
    load = {"load_file": {"source": "../orders.csv"}}
    tables = {
        "raw.orders": {"create_action": load, "columns": columns, "key": ["id"]},
        "shop.a": KEYED | {"sql": script, "key": ["id"], "assertions": [{"expression": "id > 0"}]},
        "shop.v": {"sql": f"select a.id, {quoted} as m from shop.a", "target": "view"},
        "t": {"sql": "select id, m from shop.v", "columns": {"id": "bigint", "m": "decimal"}},
    }
    tables["t"]["post_hooks"] = db.index("t", "id", "by_id", "UNIQUE INDEX")
    db.spec(tables, parser_dialect=dialect)
    db.run()
    db.run()
    assert db.rows("t") == [(1, 2.5), (2, 0)]
    assert db.has_index("t", "by_id")


def test_parts_with_one_column_twice_are_refused(db):
    for part in (1, 2):
        db.folder.write(f"sql/t/part{part}.sql", "select 1 as id, 2 as v")
    db.spec({"t": {"create_action": {"multipart": {"using": ["id"]}}}})
    assert "part2.sql:1:1: duplicate-column" in db.fail()
