"""What commands print and write is safe where it goes: a spreadsheet, GitHub, a file's place."""

import csv
import io
import json

import pytest

SPEC = "sources: {raw: {columns: {id: int}}}\ntables: {t: {}}\n"
WRITERS = [
    "yaml-schema FILE",
    "backfill scheduled --json-path FILE",
    "lineage --save FILE",
    "lineage map --save FILE",
    "lineage up -t t --save FILE",
    *(f"lineage graph --format {form} -o FILE" for form in ("dot", "mermaid", "svg", "html")),
]
OTHERS_FILES = [
    SPEC,
    '{"tables": {"t": {}}}',
    '{"title": "another schema"}',
    "digraph {\n  a -> b;\n}\n",
    "flowchart LR\n  a --> b\n",
    '<svg xmlns="http://www.w3.org/2000/svg"/>',
    "<!doctype html>\n<title>lineage</title>",
    b"\xff\xfe\x00",
]


@pytest.fixture(autouse=True)
def project(folder):
    folder.spec(SPEC)
    folder.sql("t", "SELECT id FROM raw")


@pytest.mark.parametrize("command", WRITERS)
def test_a_command_replaces_only_its_own_output_unless_it_is_forced(folder, command):
    words = command.replace("FILE", "out").split()
    for content in OTHERS_FILES:
        before = folder.write("out", content).read_bytes()
        run = folder.napkin(*words)
        assert (run.status, "with -f" in run.err) == (2, True), content
        assert (folder.path / "out").read_bytes() == before

    assert folder.napkin(*words, "-f").status == 0
    own = folder.read("out")
    assert folder.napkin(*words).status == 0
    folder.write("out", "")
    assert (folder.napkin(*words).status, folder.read("out")) == (0, own)


def test_the_entries_to_fill_in_replace_a_file_only_when_forced(folder):
    folder.sql("unlisted", "SELECT 1 AS id")
    assert folder.napkin("lineage", "check", "-o", "new.yaml").status == 1
    assert folder.napkin("lineage", "check", "-o", "new.yaml").status == 2
    assert folder.napkin("lineage", "check", "-o", "new.yaml", "-f").status == 1


def csv_of(folder, sql, *flags):
    folder.sql("t", sql)
    run = folder.napkin("query", "run", "t", "--format", "csv", *flags)
    return list(csv.reader(io.StringIO(run.out, newline="")))


def test_text_in_csv_stays_text_in_a_spreadsheet_and_numbers_stay_numbers(folder):
    folder.sql("t", "SELECT 1 AS id")
    assert folder.napkin("run").status == 0
    texts = ["=1+1", "+1", "-5", "@SUM(A1)", "\t=1", "\r=1", " =1", "\uff1d1", '=A("b,c")']
    plain = ["a=b", "it's", "1-2", "https://example.org/?page=2"]
    literals = ", ".join(
        "'{}'".format(t.replace("'", "''")).replace("\r", "' || chr(13) || '")
        for t in texts + plain
    )
    sql = f'SELECT unnest([{literals}]) AS "=name", -5 AS i, -1.50 AS d, -2.5::double AS f'
    numbers = ["-5", "-1.50", "-2.5"]

    header, *rows = csv_of(folder, sql)
    assert header == ["'=name", "i", "d", "f"]
    assert rows == [[text, *numbers] for text in [*(f"'{text}" for text in texts), *plain]]

    header, *rows = csv_of(folder, sql, "--raw")
    assert (header[0], rows) == ("=name", [[text, *numbers] for text in texts + plain])
    url = "https://example.org/?token=abc"
    assert csv_of(folder, f"SELECT '{url}' AS a", "--raw") == [["a"], [url]]


@pytest.mark.parametrize(("text", "is_recorded"), [("=1+1", False), ("-5", True)])
def test_a_formula_is_not_recorded_in_a_csv_file(folder, pytester, text, is_recorded):
    folder.spec({"tables": {"t": {"tests": {"one": {"given": {}, "expect": "rows.csv"}}}}})
    folder.sql("t", f"SELECT '{text}' AS a")
    result = pytester.runpytest("--napkin-spec=specs/spec.yaml", "--napkin-update")
    assert (result.ret == 0, any(folder.path.rglob("rows.csv"))) == (is_recorded, is_recorded)


@pytest.mark.parametrize("root", [".git", "GITHUB_WORKSPACE"])
def test_an_annotations_path_starts_at_the_root_of_the_repository(folder, monkeypatch, root):
    folder.write("etl/specs/spec.yaml", SPEC)
    folder.write("etl/sql/t.sql", "SELECT nope FROM raw")
    if root == ".git":
        (folder.path / ".git").mkdir()
    else:
        monkeypatch.setenv(root, str(folder.path))
    monkeypatch.chdir("etl/specs")
    run = folder.napkin("validate", "--format", "github", "-s", "spec.yaml")
    assert run.out.startswith("::error file=etl/sql/t.sql,line=1,")


@pytest.mark.parametrize("form", ["text", "json"])
def test_the_messages_about_one_long_line_are_few_and_short(folder, form):
    keys = {f"unknown_{number}": "postgres://me:canary@db" for number in range(300)}
    folder.write("data.json", json.dumps({**keys, "more": "x" * 50_000}))
    run = folder.napkin("validate", "-s", "data.json", "--format", form)
    output = run.out + run.err
    assert (run.status, output.count("unknown-key"), "canary" in output) == (2, 50, False)
    assert "the spec has more mistakes than these 50" in output
    assert len(output) < 100_000
