"""Routines in the checks, and the commands that need no database."""

import pytest

DIALECTS = ["duckdb", "postgres", "bigquery"]
DEFINITIONS = {
    "duckdb": "CREATE MACRO {name}(n) AS {body};\n",
    "postgres": "CREATE FUNCTION {name}(n bigint) RETURNS bigint AS $$ SELECT {body} $$ "
    "LANGUAGE sql;\n",
    "bigquery": "CREATE OR REPLACE FUNCTION {name}(n INT64) AS ({body});\n",
}
GLOB = {"routines": [{"files": "../routines/**/*.sql"}]}


class Library:
    def __init__(self, folder, dialect):
        self.folder = folder
        self.dialect = dialect
        self.define("lib.twice", "n * 2", "SELECT assert.equals(4, lib.twice(2));")
        self.define("lib.fourfold", "lib.twice(lib.twice(n))")
        self.table("SELECT id, lib.fourfold(amount) AS big FROM raw.orders")

    def define(self, name, body, tests=""):
        text = DEFINITIONS[self.dialect].format(name=name, body=body) + tests
        self.folder.write(f"routines/{name.replace('.', '/')}.sql", text)

    def table(self, sql, **settings):
        self.folder.sql("shop.totals", sql)
        orders = {"key": ["id"], "columns": {"id": "bigint", "amount": "bigint", "note": "text"}}
        self.folder.spec(
            {
                "parser_dialect": self.dialect,
                "discover": GLOB,
                "sources": {"raw.orders": orders},
                "tables": {"shop.totals": settings},
            }
        )

    def files(self):
        paths = filter(lambda path: path.is_file(), self.folder.path.rglob("*"))
        return {path.relative_to(self.folder.path).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture(params=DIALECTS)
def lib(request, folder):
    return Library(folder, request.param)


@pytest.fixture
def bq(folder):
    return Library(folder, "bigquery")


def test_a_routine_and_each_of_its_tests_is_a_check(lib):
    report = lib.folder.validate()
    assert report.all_passed, report
    assert [id for id in report.checks if id.startswith("routines")] == [
        "routines::lib.fourfold::dry_run",
        "routines::lib.twice::dry_run",
        "routines::lib.twice::test_1",
    ]


def test_a_test_fails_at_its_line_and_xfail_inverts_it(lib):
    wrong, right = "SELECT assert.equals(5, lib.twice(2));\n", "SELECT assert.true(1 = 1);\n"
    lib.define("lib.twice", "n * 2", f"{wrong}#xfail\n{wrong}#xfail\n{right}{right}")
    report = lib.folder.validate()
    outcomes = [report.outcomes[f"routines::lib.twice::test_{n}"] for n in (1, 2, 3, 4)]
    assert outcomes == ["failed", "passed", "failed", "passed"]
    first = report.diagnostics[0]
    assert (first["line"], first["message"]) == (2, "expected 5, but got 4")


@pytest.mark.parametrize("call", ["lib.twice(amount, 2)", "lib.twise(amount)", "lib.twice(amont)"])
def test_a_wrong_call_fails_at_its_line(lib, call):
    lib.table(f"SELECT id,\n  {call} AS big\nFROM raw.orders")
    report = lib.folder.validate()
    assert (report.error["file"], report.error["line"]) == ("sql/shop/totals.sql", 2)


@pytest.mark.parametrize("dialect", DIALECTS[1:])
def test_an_argument_of_the_wrong_type_fails(folder, dialect):
    Library(folder, dialect).table("SELECT lib.twice(note) AS big FROM raw.orders")
    assert folder.validate().error["code"] == "bad-call"


def test_a_mistake_in_a_body_fails_the_routine_and_blocks_its_tests(lib):
    lib.define("lib.twice", "m * 2", "SELECT assert.equals(4, lib.twice(2));")
    report = lib.folder.validate()
    assert report.outcomes["routines::lib.twice::dry_run"] == "failed"
    assert report.outcomes["routines::lib.twice::test_1"] == "blocked"
    assert "routines/lib/twice.sql" in {d["file"] for d in report.diagnostics}


def test_bodies_run_in_unit_tests(lib):
    given = {"raw.orders": [{"id": 1, "amount": 3}]}
    tests = {str(big): {"given": given, "expect": [{"big": big}]} for big in (12, 13)}
    lib.table("SELECT id, lib.fourfold(amount) AS big FROM raw.orders", tests=tests)
    report = lib.folder.validate()
    assert [report.outcome("shop.totals", f"test_{n}") for n in (12, 13)] == ["passed", "failed"]


def test_bodies_run_in_probes(lib):
    lib.define("lib.twice", "NULLIF(n, n)")
    lib.table("SELECT lib.twice(id) AS id FROM raw.orders", key=["id"])
    assert lib.folder.validate().outcome("shop.totals", "probe") == "failed"


def test_a_table_function_gives_its_columns_and_its_rows(lib):
    query = "SELECT id, amount FROM raw.orders WHERE amount > n"
    lib.folder.write(
        "routines/lib/above.sql",
        {
            "duckdb": f"CREATE MACRO lib.above(n) AS TABLE {query}",
            "postgres": "CREATE FUNCTION lib.above(n bigint) RETURNS TABLE (id bigint, amount int8)"
            f" LANGUAGE sql AS $$ {query} $$",
            "bigquery": f"CREATE TABLE FUNCTION lib.above(n INT64) AS {query}",
        }[lib.dialect],
    )
    rows = [{"id": 1, "amount": 3}, {"id": 2, "amount": 9}]
    test = {"given": {"raw.orders": rows}, "expect": [{"id": 2}]}
    lib.table("SELECT id FROM lib.above(5)", tests={"big": test})
    report = lib.folder.validate()
    assert report.all_passed, report
    lib.table("SELECT note FROM lib.above(5)")
    assert lib.folder.validate().error["code"] == "unknown-column"


def test_javascript_and_procedures_are_known_by_their_signatures(bq):
    bq.folder.write(
        "routines/lib/shout.sql",
        'CREATE FUNCTION lib.shout(s STRING) RETURNS STRING LANGUAGE js AS """return s + "!";""";\n'
        "SELECT assert.equals('a!', lib.shout('a'));",
    )
    bq.folder.write(
        "routines/lib/tidy.sql", "CREATE PROCEDURE lib.tidy(n INT64) BEGIN SELECT 1; SELECT n; END;"
    )
    bq.table("SELECT lib.shout(note) AS loud FROM raw.orders", columns={"loud": "STRING"})
    report = bq.folder.validate()
    assert report.status == 0
    assert report.outcome("shop.totals", "contract") == "passed"
    for id in ("lib.shout::dry_run", "lib.shout::test_1", "lib.tidy::dry_run"):
        assert report.outcomes[f"routines::{id}"] == "partial"
    bq.table("SELECT lib.shout(amount) AS loud FROM raw.orders")
    assert bq.folder.validate().error["code"] == "bad-call"


def test_routines_are_checked_under_xdist(bq, pytester):
    bq.define("lib.thrice", "n * 3", "SELECT assert.equals(7, lib.thrice(2));")
    result = pytester.runpytest_subprocess("--napkin-spec", "specs/spec.yaml", "-n", "2")
    result.assert_outcomes(passed=7, failed=1)
    result.stdout.fnmatch_lines(["*thrice.sql:2:1: broken-assertion: expected 7, but got 6"])


def test_routines_are_in_the_graphs(bq):
    assert bq.folder.napkin("lineage", "graph", "--format", "mermaid").out.splitlines()[1:] == [
        '  t0[["lib.twice#40;#41;"]]',
        '  t1[["lib.fourfold#40;#41;"]]',
        '  t2[("raw.orders")]',
        '  t3["shop.totals"]',
        "  t0 --> t1",
        "  t1 --> t3",
        "  t2 --> t3",
    ]
    bq.folder.napkin("dump")
    assert '1 [label="lib.twice()"' in bq.folder.read("dump/dependency_graph.dot")


@pytest.mark.parametrize("dialect", [*DIALECTS, "redshift", "spark"])
def test_a_new_routine_passes_its_test(folder, dialect):
    folder.spec(f"parser_dialect: {dialect}  # ours\n")
    assert folder.napkin("routine", "create", "lib.following").status == 0
    assert "# ours" in folder.read("specs/spec.yaml")
    assert folder.napkin("routine", "validate").out == "OK: 2 passed\n"


def test_create_follows_the_layout_of_the_spec(folder):
    routines = [{"files": "../sql/*/*/*/udf.sql"}]
    folder.spec(
        {"backend": "BigQuery", "default_prefix": "my-app", "discover": {"routines": routines}}
    )
    assert folder.napkin("routine", "create", "--udf", "lib.a").status == 0
    assert folder.napkin("routine", "create", "--stored-procedure", "lib.b").status == 0
    found = folder.napkin("routine", "info", "--format", "json").json
    assert [(each["kind"], each["file"]) for each in found] == [
        ("function", "sql/my-app/lib/a/udf.sql"),
        ("procedure", "sql/my-app/lib/b/stored_procedure.sql"),
    ]


@pytest.mark.parametrize("name", ["lib.twice", "lib.elsewhere", "../out", "lib.a b"])
def test_create_refuses_a_name_that_is_taken_or_odd(bq, name):
    bq.folder.write("routines/misc.sql", "CREATE FUNCTION lib.elsewhere() AS (1)")
    before = bq.files()
    assert bq.folder.napkin("routine", "create", name).status == 2
    assert bq.files() == before


def test_info_lists_the_calls_and_not_what_looks_like_one(lib):
    lib.folder.edit("routines/lib/twice.sql", "CREATE", "-- Doubles\n-- a number.\nCREATE")
    lib.table("-- lib.twice(1)\nSELECT 'lib.twice(1)' AS a,\n  lib.twice(id) AS b FROM raw.orders")
    [found] = lib.folder.napkin("routine", "info", "--usages", "tw*", "--format", "json").json
    assert (found["description"], found["tests"]) == ("Doubles a number.", 1)
    assert [(usage["by"], usage["line"]) for usage in found["usages"]] == [
        ("lib.fourfold", 1),
        ("lib.fourfold", 1),
        ("shop.totals", 3),
    ]
    assert "  calls: lib.twice\n" in lib.folder.napkin("routine", "info", "lib.fourfold").out


def test_validate_checks_only_the_routines_named(bq):
    bq.define("old.broken", "nope")
    assert bq.folder.napkin("routine", "validate", "lib.*").out == "OK: 3 passed\n"
    assert bq.folder.napkin("routine", "validate").status == 1
    run = bq.folder.napkin("routine", "validate", "lib.twise")
    assert (run.status, 'did you mean "lib.twice"?' in run.err) == (2, True)


def test_a_dry_run_prints_the_definitions_as_written_with_callees_first(folder):
    Library(folder, "bigquery")
    run = folder.napkin("routine", "publish", "lib.fourfold", "--dry-run", "-u", "bigquery://app")
    assert run.out == (
        "CREATE OR REPLACE FUNCTION lib.twice(n INT64) AS (n * 2);\n\n"
        "CREATE OR REPLACE FUNCTION lib.fourfold(n INT64) AS (lib.twice(lib.twice(n)));\n\n"
    )


def test_rename_changes_calls_and_nothing_that_looks_like_one(lib):
    lib.define("lib.twice_more", "n")
    lib.define("other.twice", "n")
    sql = (
        "\ufeff-- lib.twice(1)\r\nSELECT 'lib.twice(1)' AS twice, lib.twice_more(id) AS a,\r\n"
        "  other.twice(id) AS b, {0}(id) AS c, {0} (amount) AS d\r\n"
        "{{% if not is_init() %}}, {0}(1) AS e{{% endif %}} FROM raw.orders\r\n"
    )
    lib.table("", assertions=[{"expression": "lib.twice(c) <> 1"}])
    lib.folder.sql("shop.totals", sql.format("lib.twice").encode())
    assert lib.folder.napkin("routine", "rename", "lib.twice", "lib.doubled").status == 0
    files = lib.files()
    assert files["sql/shop/totals.sql"] == sql.format("lib.doubled").encode()
    assert b"lib.doubled(lib.doubled(n))" in files["routines/lib/fourfold.sql"]
    assert b"lib.doubled(c) <> 1" in files["specs/spec.yaml"]
    assert "routines/lib/twice.sql" not in files
    assert lib.folder.validate().outcomes["routines::lib.doubled::test_1"] == "passed"


def test_a_rename_by_pattern_and_back_restores_every_byte(lib):
    before = lib.files()
    assert lib.folder.napkin("routine", "rename", "lib.*", "calc.do_*").status == 0
    assert lib.files().keys() >= {"routines/calc/do_twice.sql", "routines/calc/do_fourfold.sql"}
    assert not (lib.folder.path / "routines/lib").exists()
    assert lib.folder.validate().all_passed
    assert lib.folder.napkin("routine", "rename", "calc.do_*", "lib.*").status == 0
    assert lib.files() == before


def test_rename_moves_a_folder_and_keeps_each_spelling(bq):
    bq.folder.write(
        "routines/my-app/text/trim/udf.sql", "CREATE FUNCTION text.trim(s STRING) AS (s)"
    )
    bq.folder.write("routines/my-app/text/trim/README.md", "Notes")
    sql = "SELECT `my-app.{0}`(note) AS a, `my-app`.{0}(note) AS b, {0}(note) AS c, "
    sql += "{{% include 'd.sql' %}}"
    bq.table(sql.format("text.trim") + ", TRIM(note) AS e FROM raw.orders")
    bq.folder.write("sql/d.sql", "text.trim(note) AS d")
    assert bq.folder.napkin("routine", "rename", "text.trim", "words.cut").status == 0
    assert bq.folder.read("sql/shop/totals.sql").startswith(sql.format("words.cut") + ", TRIM(")
    assert bq.folder.read("sql/d.sql") == "words.cut(note) AS d"
    assert bq.folder.read("routines/my-app/words/cut/README.md") == "Notes"
    assert "FUNCTION words.cut(" in bq.folder.read("routines/my-app/words/cut/udf.sql")


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["lib.twice", "lib.fourfold"], "which another routine is called"),
        (["lib.*", "lib.one"], "one * for each"),
        (["lib.twice", "lib.no good"], "is no name"),
        (["lib.twice", "lib.taken"], "exists"),
        (["lib.fourfold", "lib.quadruple"], "would break shop.totals"),
        (["lib.twice", "lib.doubled", "--dry-run"], "nothing was changed"),
    ],
)
def test_a_rename_that_cannot_be_whole_changes_nothing(bq, arguments, reason):
    bq.folder.write("routines/lib/taken.sql", "CREATE FUNCTION lib.unrelated() AS (1)")
    bq.table(
        "SELECT lib.{{ 'four' ~ 'fold' | lower }}(id) AS a FROM raw.orders", templating="jinja"
    )
    before = bq.files()
    run = bq.folder.napkin("routine", "rename", *arguments)
    assert reason in run.out + run.err
    assert bq.files() == before


def test_docs_only_asks_for_a_description_and_runs_no_test(folder):
    folder.spec({"discover": GLOB})
    folder.write("routines/a.sql", "-- One.\nCREATE MACRO a() AS 1;\nSELECT error('run');")
    folder.write("routines/b.sql", "CREATE MACRO b() AS 2;")
    run = folder.napkin("routine", "validate", "--docs-only")
    assert (run.status, run.out.splitlines()[-1]) == (1, "1 passed, 1 failed")
    assert "undescribed: b has no description" in run.out


def test_a_routine_gives_what_bigquery_would_or_no_verdict(bq):
    tests = {
        "assert.equals(6, lib.spread(COUNT(*))) FROM UNNEST([1, 2, 3])": "passed",
        "assert.equals(6, lib.spread(SUM(x) OVER ())) FROM UNNEST([1, 2]) x": "passed",
        "assert.equals(0, IF(x = 0, 0, lib.share(x))) FROM UNNEST([0]) x": "passed",
        "assert.equals(0, IF(x = 1, 0, lib.share(x))) FROM UNNEST([0]) x": "failed",
        "assert.equals(0, IF(SUM(x) = 0, 0, lib.share(SUM(x)))) FROM UNNEST([0]) x": "partial",
        "assert.equals(1, IF(x = 1, x, lib.script(x))) FROM UNNEST([1]) x": "passed",
        "assert.equals(2, IF(x = 1, x, lib.script(x))) FROM UNNEST([1]) x": "failed",
        "assert.null(lib.script(1))": "partial",
        "assert.array_equals([2, 1], lib.once([2, 1, 2]))": "passed",
        "assert.array_equals([1, 2], lib.once([2, 1, 2]))": "partial",
    }
    definitions = """
        CREATE FUNCTION lib.spread(n INT64) AS ((SELECT SUM(n) FROM UNNEST([1, 2])));
        CREATE FUNCTION lib.share(n INT64) AS ((SELECT SUM(DIV(x, n)) FROM UNNEST([6]) x));
        CREATE FUNCTION lib.script(n INT64) RETURNS INT64 LANGUAGE js AS 'return n';
        CREATE FUNCTION lib.once(xs ANY TYPE) AS (ARRAY(SELECT DISTINCT x FROM UNNEST(xs) x));
    """
    bq.folder.write("routines/more.sql", definitions + "".join(f"SELECT {t};\n" for t in tests))
    checks = bq.folder.validate().checks
    found = [checks[f"routines::lib.once::test_{n + 1}"]["outcome"] for n in range(len(tests))]
    assert dict(zip(tests, found, strict=True)) == tests


def test_calls_that_would_be_pasted_without_end_make_a_test_partial(folder):
    """An argument cannot be worked out once for a body that has a subquery."""
    library = Library(folder, "bigquery")
    library.define("lib.f0", "n * n - (SELECT n)")
    for depth in range(1, 7):
        inner = f"lib.f{depth - 1}"
        test = f"SELECT assert.equals(0, lib.f{depth}(1));"
        library.define(f"lib.f{depth}", f"{inner}({inner}(n))", test * (depth in (1, 6)))
    checks = folder.validate().checks
    assert checks["routines::lib.f1::test_1"]["outcome"] == "passed"
    deep = checks["routines::lib.f6::test_1"]
    assert deep["outcome"] == "partial"
    assert "nests too many calls" in deep["diagnostics"][0]["message"]
