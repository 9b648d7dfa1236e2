import json

import pytest

from napkin_core.common.flags import Request
from napkin_core.project.project import Project

FIELDS = [
    {"name": "id", "type": "INTEGER", "mode": "REQUIRED", "description": "\N{PACKAGE}"},
    {"name": "note", "type": "STRING"},
]
SKIPPRD = [
    {"name": "id", "field_type": "long", "nullable": False},
    {"name": "note", "field_type": "string"},
]
FORMS = {
    "bigquery.json": json.dumps(FIELDS, indent="\t"),
    "bqetl.yaml": "fields:\n- {name: id, type: INT64, mode: REQUIRED}\n"
    "- {name: note, type: STRING}",
    "skipprd.json": json.dumps({"fields": SKIPPRD}),
    "alias.json": json.dumps(SKIPPRD).replace("field_type", "type"),
    "ddl.sql": "CREATE TABLE raw.orders (\n  id BIGINT NOT NULL,\n  note STRING\n);",
}


def source(folder, name="raw.orders"):
    project = Project.load(Request(folder=folder.path))
    return project.catalog.named(project.dialect.name_of(name)).shape


@pytest.mark.parametrize("backend", ["DuckDB", "BigQuery"])
@pytest.mark.parametrize("file", FORMS)
def test_every_form_of_schema_file_declares_the_same_columns(folder, file, backend):
    folder.write(file, b"\xef\xbb\xbf" + FORMS[file].replace("\n", "\r\n").encode())
    tables = {"t": {"columns": {"id": "bigint", "note": "string"}}}
    sources = {"raw.orders": {"columns": f"../{file}"}}
    folder.spec({"backend": backend, "sources": sources, "tables": tables})
    folder.sql("t", "SELECT * FROM raw.orders")
    assert folder.validate().all_passed
    assert [column.declaration.nullable for column in source(folder).columns] == [False, True]


def test_nested_and_repeated_fields_can_be_queried(folder):
    items = {"name": "items", "type": "RECORD", "mode": "REPEATED", "fields": FIELDS}
    folder.write("schemas/raw/orders.json", json.dumps([items]))
    folder.spec("backend: BigQuery\ntables: {s.t: {}}")
    folder.sql("s.t", "SELECT i.id, i.note FROM raw.orders, UNNEST(items) AS i")
    assert folder.validate().all_passed
    folder.edit("sql/s/t.sql", "i.note", "i.nte")
    assert "note" in folder.validate().error["hint"]


def test_the_constraints_of_a_postgres_dump_count(folder):
    folder.spec("backend: Postgres\ndiscover: {sources: [{files: ../dump.sql}]}")
    folder.write(
        "dump.sql",
        r"""
        \restrict abc
        CREATE TABLE raw.orders (
            id serial,
            buyer int REFERENCES raw.buyers (id),
            status text NOT NULL CHECK (status IN ('placed', 'paid')),
            total numeric(9, 2),
            CONSTRAINT positive CHECK (total >= 0)
        );
        CREATE INDEX by_buyer ON raw.orders (buyer);
        ALTER TABLE ONLY raw.orders ADD CONSTRAINT pk PRIMARY KEY (id);
        """,
    )
    shape = source(folder)
    id, buyer, status, total = (column.declaration for column in shape.columns)
    assert (shape.key, id.nullable, buyer.references) == (("id",), False, "raw.buyers.id")
    assert (status.nullable, status.values, total.minimum) == (False, ("placed", "paid"), 0)


@pytest.mark.parametrize(
    ("file", "content", "start"),
    [
        ("o.json", '[{"name": "id" "type": "INT64"}]', "o.json:1:16: bad-yaml"),
        ("o.json", '[\n{"name": "id", "type": "INTEGR"}]', "o.json:2:24: unknown-type"),
        ("o.json", '[{"name": "id", "field_type": "lng"}]', "o.json:1:31: unknown-type"),
        ("o.json", '[{"type": "INT64"}]', "o.json:1:2: bad-schema-file"),
        (
            "o.yaml",
            "- {name: a, type: DATE}\n- {name: A, type: DATE}",
            "o.yaml:2:10: duplicate-key",
        ),
        ("o.yaml", "id: int", "o.yaml:1:1: bad-schema-file"),
        ("o.sql", "CREATE TABLE o (id int, id int)", "o.sql:1:25: duplicate-key"),
        ("o.sql", "CREATE TABLE o (id int, PRIMARY KEY (idd))", "o.sql:1:1: unknown-column"),
        ("o.sql", "CRATE TABLE o (id int)", "o.sql:1:1: bad-schema-file"),
    ],
)
def test_a_bad_schema_file_is_told_at_its_place(folder, file, content, start):
    folder.write(file, content)
    folder.spec({"discover": {"sources": [{"files": f"../{file}"}]}})
    run = folder.napkin("validate")
    assert run.status == 2
    assert run.err.startswith(start)


def test_the_schema_folder_gives_a_table_its_contract(folder):
    folder.write("schemas/s.t.json", json.dumps(FIELDS))
    folder.spec("tables: {s.t: {}}")
    folder.sql("s.t", "SELECT 1::bigint AS id")
    error = folder.validate().error
    assert (error["code"], error["file"]) == ("contract-mismatch", "schemas/s.t.json")


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({"key": ["idd"]}, "unknown-column"),
        ({"columns": {"id": {"references": "raw.orders.idd"}}}, "unknown-column"),
        ({"columns": {"id": {"references": "raw.buyers.id"}}}, "unknown-table"),
    ],
)
def test_keys_and_references_must_name_what_exists(folder, settings, code):
    folder.spec({"sources": {"raw.orders": {"columns": {"id": "int"}} | settings}})
    assert folder.validate().error["code"] == code


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("raw.ordrs", 'did you mean "raw.orders"?'),
        ("orders", 'did you mean "raw.orders"?'),
        ("rwa.orders", 'did you mean "raw.orders"?'),
        ("raw.stock", 'declare it under "sources"'),
    ],
)
def test_an_unknown_table_fails_with_a_fitting_suggestion(folder, name, hint):
    folder.spec("sources: {raw.orders: {}}\ntables: {t: {}}")
    folder.sql("t", f"SELECT 1 AS a\nFROM {name}")
    error = folder.validate().error
    assert (error["code"], error["line"], error["column"]) == ("unknown-table", 2, 6)
    assert error["hint"] == hint


@pytest.mark.parametrize("sources", [{}, {"legacy.*": {}}, {"legacy.things": None}])
def test_a_source_with_unknown_columns_makes_its_readers_partial(folder, sources):
    folder.spec({"sources": sources, "tables": {"t": {}}})
    folder.sql("t", "SELECT a FROM legacy.things")
    report = folder.validate()
    assert (report.status, report.outcome("t")) == (0, "partial")
    assert report.codes == ["unchecked-columns"]


def test_a_wildcard_source_stays_within_its_segment(folder):
    folder.spec("sources: {legacy.*: {}}\ntables: {t: {}}")
    folder.sql("t", "SELECT a FROM legacy.old.things")
    assert folder.validate().error["code"] == "unknown-table"


def test_the_default_prefix_completes_short_names_in_sql_and_in_selectors(folder):
    folder.spec(
        """
        backend: BigQuery
        default_prefix: my-co
        sources:
          my-co.raw.orders: {columns: {id: int64}}
          other.raw.orders: {columns: {code: string}}
        tables: {my-co.s.a: {}, my-co.s.b: {}}
        """
    )
    folder.sql("my-co.s.a", "SELECT id, code FROM raw.orders, `other.raw.orders` AS o")
    folder.sql("my-co.s.b", "SELECT id FROM s.a")
    assert folder.validate().all_passed
    assert list(folder.validate("--only", "s.b").checks) == ["spec", "tables::my-co.s.b::dry_run"]


def test_a_name_that_matches_as_it_is_takes_no_prefix(folder):
    sources = {"o": {"columns": {"a": "int"}}, "raw.o": {"columns": {"b": "int"}}}
    folder.spec({"default_prefix": "raw", "sources": sources, "tables": {"t": {}}})
    folder.sql("t", "SELECT a FROM o")
    assert folder.validate().all_passed


def test_a_source_that_only_sql_names_has_one_place_whichever_table_is_read_first(folder):
    folder.spec({"tables": {"a": {"key": "id"}, "b": {"key": "id"}}})
    folder.sql("a", "select id from src")
    folder.sql("b", "select id from src")
    whole, one = folder.validate(), folder.validate("--only", "b")
    assert one.checks["tables::b::probe"]["diagnostics"]
    assert one.checks["tables::b::probe"] == whole.checks["tables::b::probe"]
