import pytest


def check(folder, backend, value, declared):
    folder.spec({"backend": backend, "tables": {"s.t": {"columns": {"c": declared}}}})
    folder.sql("s.t", f"SELECT {value} AS c")
    return folder.validate()


@pytest.mark.parametrize(
    ("backend", "value", "declared"),
    [
        ("DuckDB", "1", "int4"),
        ("DuckDB", "'a'", "varchar"),
        ("DuckDB", "NULL", "date"),
        ("DuckDB", "0.12345", "numeric"),
        ("DuckDB", "1::decimal(18,2)", "numeric(18, 2)"),
        ("DuckDB", "[{'w': 1, 'h': ['a']}]", "struct(w integer, h text[])[]"),
        ("DuckDB", "MAP {'a': 1}", "map(text, int)"),
        ("DuckDB", "1", {"nullable": False}),
        ("Postgres", "1", "integer"),
        ("Postgres", "'a'::varchar", "text"),
        ("Postgres", "0.12345", "numeric"),
        ("Postgres", "now()", "timestamp with time zone"),
        ("Postgres", "ARRAY[1]", "int4[]"),
        ("BigQuery", "3000000000", "INTEGER"),
        ("BigQuery", "1.5", "FLOAT64"),
        ("BigQuery", "CURRENT_TIMESTAMP()", "TIMESTAMP"),
        ("BigQuery", "[STRUCT(1 AS w, ['a'] AS h)]", "ARRAY<STRUCT<w INT64, h ARRAY<STRING>>>"),
    ],
)
def test_a_type_matches_its_aliases_and_what_it_leaves_unstated(folder, backend, value, declared):
    report = check(folder, backend, value, declared)
    assert (report.outcome("s.t", "contract"), report.diagnostics) == ("passed", [])


@pytest.mark.parametrize(
    ("backend", "value", "declared", "message"),
    [
        ("DuckDB", "1", "text", '"c" is INT in the query, but is declared as TEXT'),
        ("DuckDB", "1::bigint", "int", '"c" is BIGINT'),
        ("DuckDB", "0.12345", "decimal(18,2)", "declared as DECIMAL(18, 2)"),
        ("DuckDB", "now()", "timestamp", '"c" is TIMESTAMPTZ'),
        ("DuckDB", "{'a': [{'b': 1}]}", "struct(a struct(b date)[])", '"c.a[].b" is INT'),
        ("DuckDB", "{'a': 1}", "struct(a int, b int)", '"c.b" is declared, but'),
        ("DuckDB", "{'a': 1, 'b': 2}", "struct(a int)", '"c.b" (INT) is not declared'),
        ("DuckDB", "MAP {'a': 1}", "map(text, date)", '"c.value" is INT'),
        ("Postgres", "now()", "timestamp", '"c" is TIMESTAMPTZ'),
        ("Postgres", "ARRAY[1]", "text[]", '"c[]" is INT'),
        ("BigQuery", "DATETIME '2024-01-01'", "TIMESTAMP", '"c" is DATETIME'),
        ("BigQuery", "STRUCT(1 AS w, 2 AS h)", "STRUCT<h INT64, w INT64>", "in the order w, h"),
        ("BigQuery", "[STRUCT(1 AS w, 2 AS h)]", "ARRAY<STRUCT<h INT64, w INT64>>", '"c[]" has'),
    ],
)
def test_a_difference_is_named_by_its_path(folder, backend, value, declared, message):
    report = check(folder, backend, value, declared)
    assert (report.outcome("s.t"), report.error["code"]) == ("passed", "contract-mismatch")
    assert message in report.error["message"]


def test_a_bare_numeric_never_rounds_the_table(folder):
    check(folder, "DuckDB", "0.12345", "numeric")
    assert folder.napkin("describe", "s.t").out.endswith(" AS\nSELECT 0.12345 AS c;\n")


def test_a_renamed_column_is_told_from_both_sides(folder):
    folder.spec("tables:\n  t:\n    columns:\n      id: int\n      amount: int\n")
    folder.sql("t", "SELECT 2 AS amnt, 1 AS ID")
    missing, extra = folder.validate().diagnostics
    assert (missing["line"], missing["message"]) == (5, 'sql/t.sql gives no column "amount"')
    assert 'did you mean "amnt"?' in missing["hint"]
    assert '"amnt" (INT), which the contract does not declare' in extra["message"]


def test_dependants_see_the_contract_filled_in_from_the_query(folder):
    tables = {
        "a": {"columns": {"id": None}, "extra_columns": True},
        "b": {"columns": {"id": "int", "more": "text"}},
    }
    folder.spec({"tables": tables})
    folder.sql("a", "SELECT 1 AS id, 'x' AS more")
    folder.sql("b", "SELECT * FROM a")
    assert folder.validate().all_passed


def test_a_failed_contract_blocks_nobody(folder):
    folder.spec("tables: {a: {columns: {id: int}}, b: {}}")
    folder.sql("a", "SELECT 1 AS other")
    folder.sql("b", "SELECT id FROM a")
    report = folder.validate()
    assert (report.outcome("a", "contract"), report.outcome("b")) == ("failed", "passed")


def test_a_contract_over_unknown_columns_is_partial(folder):
    folder.spec("tables: {t: {columns: {id: int}}}")
    folder.sql("t", "SELECT * FROM elsewhere")
    assert folder.validate().outcome("t", "contract") == "partial"


@pytest.mark.parametrize(
    "settings",
    [
        {"key": ["idd"]},
        {"assertions": [{"unique": ["idd"]}]},
        {"assertions": [{"expression": "idd > 0"}]},
        {"assertions": [{"sql": "SELECT * FROM {{ this }} WHERE idd < 0"}]},
    ],
)
def test_keys_and_assertions_must_name_the_tables_columns(folder, settings):
    folder.spec({"tables": {"t": settings}})
    folder.sql("t", "SELECT 1 AS id")
    report = folder.validate()
    assert (report.outcome("t", "contract"), report.error["code"]) == ("failed", "unknown-column")


def test_an_update_finds_the_declared_columns_that_a_first_build_lacks(folder):
    folder.sql("t", "select 1 as a {% if not is_init() %}, max(b) as b from t {% endif %}")
    action = {"incremental_append": {"source": "t.sql"}}
    folder.spec({"tables": {"t": {"create_action": action, "columns": {"a": "int", "b": "int"}}}})
    report = folder.validate()
    assert (report.outcome("t"), report.outcome("t", "contract")) == ("passed", "failed")


def incremental(columns, **top):
    action = {"incremental_append": {"source": "t.sql"}}
    return {"tables": {"t": {"create_action": action, "columns": columns}, "u": {}}, **top}


def test_a_column_that_both_branches_lack_fails_only_the_contract(folder):
    folder.sql("t", "select {% if is_init() %} 1 {% else %} 2 {% endif %} as a")
    folder.sql("u", "select 1 as a")
    folder.spec(incremental({"a": "int", "b": "int"}))
    report = folder.validate()
    assert (report.outcome("t"), report.outcome("t", "contract")) == ("passed", "failed")


@pytest.mark.parametrize(("order", "outcome"), [("query", "failed"), ("declared", "passed")])
@pytest.mark.parametrize("reader", ["t", "u"])
def test_a_star_gives_the_order_in_which_a_table_was_made(folder, order, outcome, reader):
    first, by_position = "select 'x' as b, 1 as a", "select * from t union all select 1, 'x'"
    update = by_position if reader == "t" else first
    folder.sql("t", f"{{% if is_init() %}} {first} {{% else %}} {update} {{% endif %}}")
    folder.sql("u", by_position if reader == "u" else first)
    folder.spec(incremental({"a": "int64", "b": "string"}, backend="BigQuery", column_order=order))
    assert folder.validate().outcome(reader) == outcome


@pytest.mark.parametrize("text", ["{}", "fields: []"])
def test_a_placeholder_in_a_tables_folder_declares_nothing(folder, text):
    folder.write("sql/shop/t/query.sql", "select 1 as a")
    folder.write("sql/shop/t/schema.yaml", text)
    folder.spec({"tables": {"shop.t": {}}})
    assert {check["outcome"] for check in folder.validate().checks.values()} == {"passed"}


def test_a_mismatch_between_structs_names_the_two_fields(folder):
    inputs = "(select 1 as id, 'x' as tag) a, (select 2 as id, 3 as n) b"
    folder.sql("t", f"select if(true, a, b) as c from {inputs}")
    folder.spec({"backend": "BigQuery", "tables": {"t": {}}})
    message = "a.tag (STRING) and b.n (INT64) have no type in common"
    assert folder.validate().error["message"] == message
