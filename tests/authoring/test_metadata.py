import io
import json

import pytest
import yaml

from paths import DATA

SHOP = DATA / "shop"
TYPES = (
    "string long int short byte double float decimal boolean date time timestamp timestamp_milli "
    "binary uuid fixed json record map array null"
).split()
RIDES = """
app_name: rides
sources:
  rides:
    columns:
      ride_id: text  # as the bike sends it
      station: text
      member: boolean
      duration_s: bigint
"""
ORDERS = """
sources:
  orders:
    key: [shop, id]
    columns:
      shop: text
      id: {type: int, description: The number., tags: [pii]}
      total: {type: "decimal(18,2)", min: 0}
      status: {type: varchar(10), nullable: false, values: [placed, paid]}
      parent: {type: int, references: orders.id}
      box: struct(w int, h int)[]
      at: timestamptz
      note:
"""
BQETL = """
# Reviewed.
fields:
- name: id
  type: INT64
  mode: REQUIRED
  description: The number.
- name: total
  type: NUMERIC
  precision: 18
  scale: 2
- name: box
  type: RECORD
  fields:
  - {name: w, type: INTEGER, description: Width.}
"""
DDL = """
-- The shop.
CREATE TABLE orders (
    shop VARCHAR(8),  -- where
    id INT NOT NULL,  -- which
    total DECIMAL(18, 2) DEFAULT 0 CHECK (total >= 0),
    note TEXT,  -- free
    PRIMARY KEY (shop, id)
);
CREATE TABLE others (note TEXT);
"""


def files(folder):
    return {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()}


def show(folder, *arguments):
    namespaces = folder.napkin("metadata", "show", *arguments).json["namespaces"]
    return {each["namespace"]: each["fields"] for each in namespaces}


def apply(folder, namespace, fields, *arguments):
    words = ("--namespace", namespace, "--schema-json", json.dumps(fields), *arguments)
    return folder.napkin("metadata", "apply", *words)


def change(folder, namespace, *arguments, **changes):
    """None removes a field, a text is its type, and a map is laid over it."""
    fields = {field["name"]: field for field in show(folder, *arguments)[namespace]}
    for name, value in changes.items():
        more = {"field_type": value} if isinstance(value, str) else value
        fields[name] = more and fields.get(name, {"name": name}) | more
    return apply(folder, namespace, list(filter(None, fields.values())), *arguments)


def field(name, word, nullable=True):
    return {"field_type": word, "name": name, "nullable": nullable}


@pytest.mark.parametrize("flags", ["", "--pipeline rides --output text", "-p rides"])
def test_show_prints_sorted_fields(folder, flags):
    folder.spec(RIDES)
    words = {"duration_s": "long", "member": "boolean", "ride_id": "string", "station": "string"}
    assert folder.napkin("metadata", "show", *flags.split()).json == {
        "ok": True,
        "pipeline": "rides",
        "namespaces": [{"namespace": "rides", "fields": [field(*w) for w in words.items()]}],
    }


def test_what_is_not_known_has_no_namespace(folder):
    folder.write("other.yaml", "tables: {t: {create_action: {sql_query: {query: FROM raw}}}}")
    assert show(folder, "--config", "other.yaml") == {}


@pytest.mark.parametrize("way", ["file", "utf-16", "stdin", "inline"])
def test_a_corrected_type_is_written_where_it_is_declared(folder, monkeypatch, way):
    folder.spec(RIDES)
    fields = show(folder)["rides"]
    fields[2] |= {"field_type": "long", "nullable": False}
    text = json.dumps(fields)
    folder.write("s.json", text.encode("utf-16" if way == "utf-16" else "utf-8-sig"))
    monkeypatch.setattr("sys.stdin", io.StringIO(text))
    source = {
        "stdin": ["--schema", "-"],
        "inline": ["--schema", "absent.json", "--schema-json", json.dumps({"fields": fields})],
    }.get(way, ["--schema", "s.json", "--evolved"])
    run = folder.napkin("metadata", "apply", "-p", "rides", "--namespace", "rides", *source)
    assert run.json == {"ok": True, "namespace": "rides", "fields_written": 4, "evolved": True}
    assert show(folder)["rides"] == fields
    expected = RIDES.replace("ride_id: text", "ride_id: {type: bigint, nullable: false}")
    assert folder.read("specs/spec.yaml") == expected.lstrip()


def test_fields_that_are_left_out_are_removed(folder):
    folder.spec(RIDES)
    apply(folder, "rides", [{"name": "station", "type": "bigint"}])
    assert show(folder)["rides"] == [field("station", "long")]


@pytest.mark.parametrize(
    "arguments, error",
    [
        ([], "one of --schema or --schema-json is required"),
        ('[{"name": "x", "type": "varchar"}]', "unknown field type 'varchar' for field 'x'"),
        ('[{"name": "x", "field_type": "LONG"}]', "unknown field type 'LONG' for field 'x'"),
        ('[{"name": "x"}]', "field 'x' must have \"field_type\""),
        ('{"columns": []}', 'schema JSON must contain a "fields" array'),
        ("{fields: []}", "invalid schema JSON: "),
        (["--schema", "absent.json"], "failed to read schema file 'absent.json'"),
        (["--pipeline", "walks"], "unknown pipeline 'walks'"),
        ("[]", 'the "fields" array is empty'),
        ('["x"]', 'field 1 must have "name"'),
        ('[{"name": "x", "type": "int", "nullable": "no"}]', "\"nullable\" of field 'x' must"),
        (
            '[{"name": "x", "type": "int"}, {"name": "X", "type": "int"}]',
            "field 'x' is given twice",
        ),
    ],
)
def test_a_bad_schema_changes_no_file(folder, arguments, error):
    folder.spec(RIDES)
    before = files(folder)
    arguments = ["--schema-json", arguments] if isinstance(arguments, str) else arguments
    run = folder.napkin("metadata", "apply", "--namespace", "rides", *arguments)
    assert (run.status, run.json["ok"]) == (1, False)
    assert run.json["error"].startswith(error)
    assert files(folder) == before


@pytest.mark.parametrize("namespace", ["../../x", '"../x"', "/tmp/x", "a\\b", "", "raw.*"])
def test_a_namespace_is_never_a_path(folder, namespace):
    folder.spec(RIDES)
    before = files(folder)
    assert apply(folder, namespace, [field("x", "int")]).status == 1
    assert files(folder) == before


@pytest.mark.parametrize("backend", ["DuckDB", "Postgres", "BigQuery", "Sqlite"])
def test_a_new_namespace_gets_a_file_that_shows_every_type_again(folder, backend):
    folder.spec({"backend": backend})
    fields = [field(f"c_{word}", word) for word in sorted(TYPES)]
    assert apply(folder, "raw.all", fields).status == 0
    assert [path.name for path in folder.path.glob("schemas/*")] == ["raw.all.json"]
    assert show(folder) == {"raw.all": fields}


def test_every_type_can_be_written_into_the_spec(folder):
    folder.spec(RIDES)
    fields = [field(f"c_{word}", word) for word in sorted(TYPES) if word != "fixed"]
    assert apply(folder, "rides", fields).status == 0
    assert show(folder)["rides"] == fields


def test_a_near_name_is_suggested(folder):
    folder.spec(RIDES)
    assert 'did you mean "rides"' in apply(folder, "ridez", [field("x", "int")]).err


def test_a_first_source_does_not_make_the_others_unknown(folder):
    folder.spec("tables: {t: {}}")
    folder.sql("t", "SELECT a.x, b.y FROM a, b")
    apply(folder, "a", [field("x", "int")])
    assert folder.validate().outcome("t") == "partial"


@pytest.mark.parametrize(
    "name, text", [(None, ORDERS), ("orders.yaml", BQETL), ("orders.sql", DDL)]
)
def test_what_show_prints_changes_no_byte(folder, name, text):
    folder.spec("sources: {orders: {}}" if name else text)
    if name:
        folder.write(f"schemas/{name}", text)
    before = files(folder)
    assert change(folder, "orders").status == 0
    assert files(folder) == before


def test_inferred_columns_are_pinned_exactly(folder):
    folder.copy(SHOP)
    folder.edit("sql/shop/order_payments.sql", "select", "select {'a': [1.5]} AS s, now() AS t,")
    before, fields = files(folder), show(folder)
    for namespace in fields:
        assert change(folder, namespace).status == 0
    assert show(folder) == fields
    assert before.items() < files(folder).items()
    assert folder.validate().outcome("shop.order_payments", "contract") == "passed"
    folder.edit("sql/shop/order_payments.sql", "1.5", "1.55")
    assert folder.validate().outcome("shop.order_payments", "contract") == "failed"


def test_surviving_columns_keep_everything(folder):
    folder.spec(ORDERS)
    run = change(folder, "orders", shop=None, id="long", status="int", extra="date")
    expected = (
        ORDERS.replace("shop, id", "id")
        .replace("      shop: text\n", "")
        .replace("{type: int, desc", "{type: bigint, desc")
        .replace("varchar(10), nullable: false, values: [placed, paid]", "int, nullable: false")
    )
    assert folder.read("specs/spec.yaml") == expected.lstrip() + "      extra: date\n"
    assert "the key of orders is now id" in run.err and 'loses "values"' in run.err
    change(folder, "orders", id=None, parent=None)
    assert "key" not in folder.read("specs/spec.yaml")


def test_a_bqetl_file_is_edited_in_its_own_words(folder):
    folder.spec("backend: BigQuery\nsources: {orders: {columns: {id: {tags: [pii]}}}}")
    folder.write("schemas/orders.yaml", BQETL)
    change(folder, "orders", id=field("id", "string"), total=None, day=field("day", "date", False))
    expected = BQETL.replace("INT64\n  mode: REQUIRED", "STRING\n  mode: NULLABLE").replace(
        "- name: total\n  type: NUMERIC\n  precision: 18\n  scale: 2\n", ""
    )
    ending = "- name: day\n  type: DATE\n  mode: REQUIRED\n"
    assert folder.read("schemas/orders.yaml") == expected.lstrip() + ending


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_create_table_is_edited_in_place(folder, newline):
    folder.spec("sources: {orders: {columns: ../orders.sql}}")
    file = folder.write("orders.sql", DDL.replace("\n", newline).encode())
    total = {"field_type": "double", "nullable": False}
    assert change(folder, "orders", shop=None, total=total, note=None, order="date").status == 0
    expected = (
        DDL.replace("    shop VARCHAR(8),  -- where\n", "")
        .replace("DECIMAL(18, 2)", "DOUBLE NOT NULL")
        .replace("note TEXT,  -- free", '"order" DATE,')
        .replace("(shop, id)", "(id)")
    )
    assert file.read_bytes().decode() == expected.replace("\n", newline)


@pytest.mark.parametrize("gone", ["", "a", "b", "c", "ab", "bc", "ac", "abc"])
@pytest.mark.parametrize("gap", [" ", "\n  ", " -- x\n  "])
def test_any_columns_of_a_create_table_can_go(folder, gone, gap):
    folder.spec("sources: {t: {columns: ../t.sql}}")
    folder.write("t.sql", f"create table t ({gap}a int,{gap}b int not null,{gap}c int{gap})")
    fields = [field(name, "long") for name in "abcd" if name not in gone]
    for wanted in (fields, fields[:1]):
        assert apply(folder, "t", wanted).status == 0
        assert show(folder)["t"] == wanted


@pytest.mark.parametrize(
    "more", ["CREATE INDEX i ON orders (note);", "ALTER TABLE orders ALTER total TYPE text;"]
)
def test_a_change_that_a_later_statement_would_undo_or_break_is_refused(folder, more):
    folder.spec("sources: {orders: {columns: ../orders.sql}}")
    folder.write("orders.sql", DDL + more)
    before = files(folder)
    assert change(folder, "orders", note=None, total="int").status == 1
    assert files(folder) == before


def test_a_file_that_two_entries_share_is_not_changed_for_one(folder):
    folder.spec("sources: {a: {columns: s.yaml}, b: {columns: s.yaml}}")
    folder.write("specs/s.yaml", BQETL)
    assert "a file of its own" in change(folder, "a", id=None).json["error"]


def test_each_change_goes_to_the_spec_that_has_the_last_word(folder):
    folder.spec("sources: {t: {columns: {a: int, b: int, c: int}}}")
    folder.write("dev.yaml", "sources: {t: {columns: {b: text, c: text}}}")
    change(folder, "t", "-s", "specs/spec.yaml", "-s", "dev.yaml", a="long", b="date", c=None)
    columns = [
        yaml.safe_load(folder.read(name))["sources"]["t"]["columns"]
        for name in ("specs/spec.yaml", "dev.yaml")
    ]
    assert columns == [{"a": "bigint", "b": "int"}, {"b": "date"}]


def test_two_types_that_disagree_are_an_error(folder):
    folder.spec("{}")
    folder.write("schemas/t.json", '[{"name": "a", "field_type": "string", "sql_type": "int"}]')
    assert "disagree" in folder.napkin("metadata", "show").err
