import pytest


@pytest.fixture(autouse=True)
def two_tables(folder):
    folder.spec("tables: {a: {}, t: {}}")
    folder.sql("a", "SELECT 1 AS id, 2 AS amount")


def test_a_failure_shows_its_line_a_suggestion_and_what_the_input_has_now(folder):
    folder.sql("t", "SELECT id,\n  amont\nFROM a")
    headline, *rest = folder.napkin("validate").out.splitlines()[1:6]
    assert headline.startswith("sql/t.sql:2:3: unknown-column: ")
    assert rest == [
        "  2 |   amont",
        "    |   ^^^^^",
        '    = did you mean "amount"?',
        "    = a (sql/a.sql) has id, amount",
    ]


@pytest.mark.parametrize(
    ("before", "wide"), [("\t", 0), ("'日本', ", 2), ("1, " * 100, 0), ("'\x1b[31m', ", 0)]
)
def test_the_caret_stands_under_the_mistake_on_any_line(folder, before, wide):
    folder.sql("t", f"SELECT {before}nope FROM a")
    source, caret = folder.napkin("validate").out.splitlines()[2:4]
    assert caret.index("^^^^") == source.index("nope") + wide
    assert source.isprintable()
    assert len(source) < 180


def test_json_has_the_fixed_fields(folder):
    folder.sql("t", "SELECT amont FROM a")
    report = folder.napkin("validate", "--format", "json").json
    check = report["checks"][-1]
    assert report["ok"] is False
    expected = {"id": "tables::t::dry_run", "table": "t", "check": "dry_run", "outcome": "failed"}
    assert check.items() >= expected.items()
    place = {"file": "sql/t.sql", "line": 1, "column": 8}
    assert check["diagnostics"][0].items() >= (place | {"severity": "error"}).items()


def test_each_github_annotation_is_one_escaped_line(folder):
    folder.sql("t", 'SELECT "50%\n::error::x" FROM a')
    run = folder.napkin("validate", "--format", "github")
    annotation, summary = run.out.splitlines()
    assert annotation.startswith("::error file=sql/t.sql,line=1,col=8,")
    assert "title=tables%3A%3At%3A%3Adry_run::unknown-column: " in annotation
    assert "50%25%0A" in annotation
    assert (run.status, summary) == (1, "2 passed, 1 failed")


def test_github_gets_a_notice_for_a_gap_and_an_error_for_a_broken_spec(folder):
    folder.sql("t", "SELECT id FROM elsewhere")
    assert folder.napkin("validate", "--format", "github").out.startswith("::notice file=sql/t.sql")
    folder.spec("tabels: {}")
    run = folder.napkin("validate", "--format", "github")
    assert run.status == 2
    assert run.out.startswith("::error file=specs/spec.yaml,line=1,")
