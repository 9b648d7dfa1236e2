import io
import subprocess
import sys

import pytest

from napkin_core.sql.format import formatter
from napkin_core.sql.format.guard import first_difference
from paths import DATA

LAYOUTS = {
    title: texts.split("---\n")
    for case in (DATA / "layouts.txt").read_text().split("=== ")[1:]
    for title, texts in [case.split("\n", 1)]
}
MESSY, TIDY = "select a,b from t", "SELECT\n  a,\n  b\nFROM t\n"


@pytest.fixture
def pipe(folder, monkeypatch):
    def run(data, *arguments):
        data = data.encode() if isinstance(data, str) else data
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return folder.napkin("format", *arguments)

    return run


@pytest.mark.parametrize("title", LAYOUTS)
def test_the_layout(pipe, title):
    before, after = LAYOUTS[title]
    assert (pipe(before).out, pipe(after).out) == (after, after)


def test_a_folder_is_formatted_once_and_other_files_are_passed_over(folder):
    for name in ("sql/a.sql", "sql/deep/B.SQL", "sql/c.sql.j2", "sql/.old/d.sql", "sql/e.txt"):
        folder.write(name, MESSY)
    first, second = folder.napkin("format", "sql"), folder.napkin("format", "sql", "sql/a.sql")
    assert first.out == "formatted sql/a.sql\nformatted sql/c.sql.j2\nformatted sql/deep/B.SQL\n"
    assert (first.status, second.out, second.err) == (0, "", "3 files: 3 unchanged\n")
    assert folder.read("sql/a.sql") == TIDY
    assert folder.read("sql/.old/d.sql") == folder.read("sql/e.txt") == MESSY


@pytest.mark.parametrize("flag", ["--check", "--diff"])
def test_check_and_diff_write_nothing_and_fail_only_on_a_change(folder, pipe, flag):
    folder.write("a.sql", MESSY)
    folder.write("b.sql", TIDY)
    assert folder.napkin("format", "b.sql", flag).status == pipe(TIDY, flag).status == 0
    assert folder.napkin("format", "b.sql", flag, "a.sql").status == pipe(MESSY, flag).status == 1
    assert folder.read("a.sql") == MESSY


def test_git_can_apply_the_diff(folder):
    folder.write("a.sql", MESSY)
    diff = folder.napkin("format", "--diff", "a.sql").out
    subprocess.run(["git", "apply", "-p0"], input=diff.encode(), check=True)
    assert folder.read("a.sql") == TIDY


def test_a_file_keeps_its_bom_its_line_endings_its_mode_and_its_link(folder):
    file = folder.write("a.sql", "\ufeffselect 'é\nx',b -- c\r\nfrom t\r\n".encode())
    file.chmod(0o751)
    (folder.path / "link.sql").symlink_to(file)
    folder.napkin("format", "link.sql")
    assert file.read_bytes() == "\ufeffSELECT\r\n  'é\nx',\r\n  b -- c\r\nFROM t\r\n".encode()
    assert file.stat().st_mode & 0o777 == 0o751
    assert sorted(path.name for path in folder.path.glob("*")) == ["a.sql", "link.sql"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"select 1,\n  'a from t", "a.sql:2:3: syntax-error: this ' is never closed"),
        (b"select f(1 from t", 'a.sql:1:9: syntax-error: this "(" is never closed'),
        (b"select 1)", 'a.sql:1:9: syntax-error: this ")" closes nothing'),
        (b"select 1 /* a", "a.sql:1:10: syntax-error: this /* is never closed"),
        (b"select\n'\xe9'", "a.sql:2:1: unreadable-file: the file is not UTF-8"),
    ],
)
def test_a_broken_file_fails_and_stops_no_other(folder, content, said):
    file = folder.write("a.sql", content)
    folder.write("b.sql", MESSY)
    run = folder.napkin("format", ".")
    assert (run.status, file.read_bytes(), folder.read("b.sql")) == (1, content, TIDY)
    assert said in run.err


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("select {% if a %}f({% else %}g({% endif %}x)", "never closed outside the template's"),
        ("{{=<% %>=}} select <%a%>", "changes its delimiters"),
        ("select a -- b\n{{- c }},d", "trims the line break"),
        ("copy t from stdin;\n1\ta  b\n\\.", "may not be SQL"),
        ("select 'a\\'b','a\\'b'", "name one with --dialect"),
        ("select " + "(" * 500 + "1" + ")" * 500, "nested over"),
    ],
    ids=lambda text: text[:20],
)
def test_what_cannot_be_formatted_with_certainty_is_left_alone(folder, pipe, text, reason):
    folder.write("a.sql", text)
    run = folder.napkin("format", "a.sql")
    assert (run.status, folder.read("a.sql"), pipe(text).out) == (0, text, text)
    assert reason in run.err
    assert "1 left alone" in run.err


def test_the_dialect_says_where_a_string_ends(pipe):
    text = "select 'a\\',b,'c\\' as  d, 'e\\',f,'g\\'"
    assert "  'a\\',\n  b,\n" in pipe(text, "--dialect", "postgres").out


def test_in_sqlite_a_column_with_no_alias_keeps_the_text_that_names_it(pipe):
    out = pipe("select a+b, a+b as c, cast(a as  int) from t", "--dialect", "sqlite").out
    assert out == "SELECT\n  a+b,\n  a + b AS c,\n  cast(a as  int)\nFROM t\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("SELECT a -- why\n, b", "SELECT a -- why , b"),
        ("SELECT a -- two  blanks", "SELECT a -- two blanks"),
        ("SELECT 'a b'", "SELECT 'a  b'"),
        ("SELECT 'a'", "SELECT 'A'"),
        ("SELECT - -1", "SELECT --1"),
        ("SELECT a b", "SELECT ab"),
        ("SELECT date FROM t", "SELECT DATE FROM t"),
        ("SELECT 1 FROM Shop.Pets", "SELECT 1 FROM Shop.PETS"),
        ("SELECT {{ a }}", "SELECT {{a}}"),
        ("SELECT a <{{ b }}", "SELECT a < {{ b }}"),
        ("SELECT {{ a }}\nFROM t", "SELECT {{ a }} FROM t"),
    ],
)
def test_the_guard_sees_a_change_of_meaning(before, after):
    assert first_difference(before, after, "bigquery") is not None


def test_a_fault_in_the_layout_never_reaches_the_file(folder, monkeypatch):
    monkeypatch.setattr(formatter, "lay_out", lambda *_: "SELECT a -- why, b\n")
    folder.write("a.sql", "SELECT a -- why\n, b\n")
    assert "left alone" in folder.napkin("format", "--dialect", "duckdb", "a.sql").err
    assert folder.read("a.sql") == "SELECT a -- why\n, b\n"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["b.sql"], 'b.sql does not exist; did you mean "a.sql"?'),
        (["notes"], "notes holds no .sql"),
        (["notes/read.md"], "is not a .sql"),
        (["a.sql", "--dialect", "bigqery"], 'did you mean "bigquery"?'),
        (["a.sql", "--chek"], "unrecognized argument: --chek"),
        (["a.sql", "--indent", "0"], "not a number from 1"),
        (["--check"], "name files or folders"),
    ],
)
def test_wrong_usage_changes_nothing(folder, pipe, arguments, said):
    folder.write("a.sql", MESSY)
    folder.write("notes/read.md", MESSY)
    run = pipe("", *arguments)
    assert (run.status, folder.read("a.sql")) == (2, MESSY)
    assert said in run.err


def test_the_spec_gives_the_dialect_the_style_and_what_to_leave_out(folder):
    style = {"keyword_case": "lower", "indent": 4, "exclude": "../sql/vendor"}
    folder.spec({"db_url": "sqlite:a.db", "format": style})
    folder.write("sql/a.sql", "SELECT a+b,c FROM t")
    folder.write("sql/vendor/b.sql", MESSY)
    folder.napkin("format", "sql", "sql/vendor/b.sql")
    assert folder.read("sql/a.sql") == "select\n    a+b,\n    c\nfrom t\n"
    assert folder.read("sql/vendor/b.sql") == MESSY
    folder.napkin("format", "sql", "--indent", "1", "--keyword-case", "upper")
    assert folder.read("sql/a.sql") == "SELECT\n a+b,\n c\nFROM t\n"


def test_it_is_a_pytest_item_only_if_the_spec_asks(folder, pytester):
    folder.sql("a", "SELECT 1 AS x\nwhere true\n")
    folder.spec({"tables": {"a": {}}})
    assert "format" not in folder.validate().outcomes
    folder.spec({"tables": {"a": {}}, "format": {"check": True}})
    result = pytester.runpytest("--napkin-spec", "specs/spec.yaml")
    result.stdout.fnmatch_lines(["sql/a.sql:2:1: unformatted:*", "FAILED specs/spec.yaml::format*"])
    folder.napkin("format", "sql")
    assert folder.validate().all_passed
    folder.write("sql/parts/b.sql", "{% if a %}({% endif %}")
    assert folder.validate().outcomes["format"] == "partial"


def test_a_formatted_file_needs_no_heavy_import(folder):
    folder.spec({"backend": "BigQuery"})
    folder.write("a.sql", TIDY)
    code = "import sys; from napkin_core.cli.main import main; main(['format', 'a.sql']); "
    code += "print({'sqlglot', 'duckdb', 'sqlalchemy', 'jinja2', 'rich'} & set(sys.modules))"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("set()\n", "1 file: 1 unchanged\n")
