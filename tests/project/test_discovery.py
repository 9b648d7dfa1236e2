import pytest

QUERY = "SELECT 1 AS id"
FIELDS = "fields: [{name: id, type: INTEGER}]"


def tables(folder):
    report = folder.validate()
    assert report.all_passed, report
    return [check["table"] for check in report.checks.values() if check["check"] == "dry_run"]


def discover(folder, rule=None, **more):
    rules = {"tables": [{"files": "../sql/**/*.sql", **(rule or {})}]}
    folder.spec({**more, "discover": rules | more.get("discover", {})})


@pytest.mark.parametrize(
    ("file", "pattern", "text", "name"),
    [
        ("a/b/c.sql", "{path}", QUERY, "a.b.c"),
        ("a/b/c.v2.sql", "x.{stem}", QUERY, "x.c"),
        ("a/b/c.sql", "{parent}.{stem}", QUERY, "b.c"),
        ("a/b/query.sql", "{path}", QUERY, "a.b"),
        ("a/b/view.sql", "{parent}_{stem}", QUERY, "a_b"),
        ("a/b.sql", "{path}", f"DROP TABLE IF EXISTS m.x; CREATE TABLE m.x AS {QUERY}", "m.x"),
        ("a/b/c.sql", "{path}", f"CREATE VIEW b.c AS {QUERY}", "a.b.c"),
        ("a/b.sql", "{path}", f"CREATE TABLE {{{{ this }}}} AS {QUERY}", "a.b"),
        ("a/b.sql", "{path}", f"CREATE TEMP TABLE x AS {QUERY}; SELECT * FROM x", "a.b"),
        ("a/my file.sql", "{path}", QUERY, "a.my file"),
    ],
)
def test_a_file_is_named_by_the_pattern_unless_it_names_itself(folder, file, pattern, text, name):
    folder.write(f"sql/{file}", text)
    discover(folder, {"name": pattern})
    assert tables(folder) == [name]


def test_a_file_sets_its_own_target_and_its_drop_is_not_run(folder):
    folder.sql("x", f"DROP VIEW IF EXISTS v;\nCREATE VIEW v AS {QUERY};")
    discover(folder)
    sql = folder.napkin("describe", "v").out
    assert "CREATE OR REPLACE VIEW v" in sql
    assert "DROP" not in sql


@pytest.mark.parametrize(
    "exclude",
    ["**/old/**", "old", "a/old/", "../sql/a/old/*.sql", "./a/old/x.sql", "x.*", "[xy].sql"],
)
def test_files_are_left_out_however_the_glob_is_spelt(folder, exclude):
    folder.sql("a.old.x", "broken")
    folder.sql("a.older", QUERY)
    discover(folder, {"exclude": [exclude]})
    assert tables(folder) == ["a.older"]


def test_macros_schemas_and_parts_among_the_queries_are_not_tables(folder):
    folder.sql("macros", "-- Shared.\n{% macro one() %}1{% endmacro %}\n")
    folder.sql("ddl.orders", "CREATE TABLE raw.orders (id int)")
    folder.sql("wide.part1", QUERY)
    folder.sql("wide.part2", "SELECT id, 2 AS b FROM raw.orders")
    folder.sql("t", "{% import 'macros.sql' as m %}SELECT {{ m.one() }} AS a, b FROM wide")
    wide = {"create_action": {"multipart": {"using": ["id"]}}}
    discover(folder, discover={"sources": [{"files": "../sql/ddl/*.sql"}]}, tables={"wide": wide})
    assert tables(folder) == ["t", "wide"]


def test_a_schema_beside_a_query_is_its_contract_and_otherwise_a_source(folder):
    folder.write("sql/raw/orders/schema.yaml", FIELDS)
    folder.write("sql/s/t/schema.yaml", FIELDS)
    folder.write("sql/s/t/query.sql", "SELECT id, 2 AS more FROM raw.orders")
    discover(folder, discover={"sources": [{"files": "../sql/**/schema.yaml"}]})
    report = folder.validate()
    assert (report.outcome("s.t"), report.outcome("s.t", "contract")) == ("passed", "failed")


def test_an_entry_adds_settings_to_a_discovered_one(folder):
    folder.write("sql/anywhere/t.sql", "SELECT id FROM raw.o")
    folder.write("raw/o.yaml", FIELDS)
    folder.spec(
        """
        discover:
          tables: [{files: ../sql/**/*.sql, name: "s.{stem}"}]
          sources: [{files: ../raw/*.yaml, name: "raw.{stem}"}]
        sources: {raw.o: {key: [id]}}
        tables: {s.t: {tags: [daily]}}
        """
    )
    assert folder.validate().outcome("s.t") == "passed"
    assert folder.napkin("tags").out == "daily:\n  s.t\n"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"files": "sql/*.sql"}, "globs start at the spec's folder"),
        ({"files": "../sql"}, "../sql/**/*.sql"),
        ({"name": "{name}"}, "{name} is not one of"),
        ({"name": "{stem}"}, "the other is at sql/a/x.sql"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(folder, rule, message):
    folder.sql("a.x", QUERY)
    folder.sql("b.x", QUERY)
    discover(folder, rule)
    run = folder.napkin("validate")
    assert run.status == 2
    assert message in run.err


@pytest.mark.parametrize(
    "content",
    [b"CREATE TABLE bad AS SELECT 'open", b"SELECT '\xe9'", b"SELECT {{ a", b"", b"SELECT FROM"],
)
def test_one_bad_file_fails_alone_and_blocks_its_readers(folder, content):
    folder.write("sql/bad.sql", content)
    folder.sql("reader", "SELECT * FROM bad")
    folder.sql("other", QUERY)
    discover(folder)
    report = folder.validate()
    assert [report.outcome(t) for t in ("bad", "reader", "other")] == [
        "failed",
        "blocked",
        "passed",
    ]
    assert report.error["file"] == "sql/bad.sql"
