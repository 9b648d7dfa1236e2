import io
import sys

import pytest

from napkin_core.authoring.optimize import search
from napkin_core.common.mapped_text import Edit

SOURCES = {
    "t": {"columns": {"a": "int", "b": "int", "c": "int"}},
    "u": {"columns": {"a": "int", "d": "int"}},
}
WASTEFUL = "with g as (select a, b, c from t) select b from g"


def project(folder, sql, dialect="duckdb", **settings):
    folder.spec({"parser_dialect": dialect, "sources": SOURCES, "tables": {"x": settings}})
    return folder.sql("x", sql)


def issues(folder, *arguments):
    found = folder.napkin("optimize", "--format", "json", *arguments).json
    assert found["not_examined"] == []
    return [issue["message"].removeprefix("nothing reads ") for issue in found["issues"]]


def fixed(folder):
    run = folder.napkin("optimize", "--mode", "fix")
    assert run.status == 0, run.err
    return folder.read("sql/x.sql")


def test_issues_are_shown_at_their_place_and_nothing_is_written(folder):
    project(folder, WASTEFUL)
    run = folder.napkin("optimize")
    assert run.out.startswith("sql/x.sql:1:19: unused-column: nothing reads g.a\n")
    assert run.out.endswith("2 issues in 1 table\n")
    assert (run.status, folder.read("sql/x.sql")) == (0, WASTEFUL)
    assert folder.napkin("optimize", "--check").status == 1
    assert folder.napkin("optimize", "--check", "--mode", "fix").status == 0


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (WASTEFUL, "with g as (select b from t) select b from g"),
        (
            "with g as (\n  select\n    a,\n    b, -- why\n    c\n  from t\n)\nselect b from g",
            "with g as (\n  select\n    b -- why\n  from t\n)\nselect b from g",
        ),
        (
            "with g as (\n  select a\n    , b\n    , c\n  from t)\nselect b from g",
            "with g as (\n  select b\n  from t)\nselect b from g",
        ),
        (
            "with g as (select a\n  , b\n  -- more\n  , 1 as e, c\nfrom t) select a, c from g",
            "with g as (select a\n  -- more\n  , c\nfrom t) select a, c from g",
        ),
        (
            "with g as (select a,b,c, from t) select a from g",
            "with g as (select a, from t) select a from g",
        ),
        (
            "with g as (select a, b from t), h as (select * from g) select a from h",
            "with g as (select a from t), h as (select * from g) select a from h",
        ),
        (
            "with g as (select a, b from t), h as (select a, b + 1 as e from g) select a from h",
            "with g as (select a from t), h as (select a from g) select a from h",
        ),
        (
            "with g as (select a, b from t) select count(*) as n from g",
            "with g as (select a from t) select count(*) as n from g",
        ),
        (
            "with g as (select a, sum(b) s, max(c) m from t group by 1) select m from g",
            "with g as (select a, max(c) m from t group by 1) select m from g",
        ),
        (
            "with g as (select a is distinct from b as e, c from t) select c from g",
            "with g as (select c from t) select c from g",
        ),
        ("with g as (select a from t) select d from u", "select d from u"),
        (
            "with g as (\n  select a from t\n),\n\nh as (\n  select a from g\n)\n\nselect d from u",
            "select d from u",
        ),
        (
            "with g as (\n  select a from t\n),\n\nh as (\n  select d from u\n)\nselect d from h",
            "with h as (\n  select d from u\n)\nselect d from h",
        ),
        (
            "with g as (select a from t where b*a > 0),\nh as (select t.a from t where 0 < (a*b))\n"
            "select g.a from g join h on g.a = h.a + 1 where g.a in (select a from h)",
            "with g as (select a from t where b*a > 0)\n"
            "select g.a from g join g AS h on g.a = h.a + 1 where g.a in (select a from g)",
        ),
    ],
)
def test_a_fix_is_a_small_edit(folder, before, after):
    project(folder, before)
    assert fixed(folder) == after
    assert issues(folder) == []


@pytest.mark.parametrize(
    "sql",
    [
        "with g as (select distinct a, b from t) select b from g",
        "with g as (select distinct on (a) a, b from t) select b from g",
        "with g as (select a, b from t union select a, d from u) select b from g",
        "with g as (select a, b from t union all select a, d from u) select b from g",
        "with g as (select a, b, c from t order by all limit 1) select c from g",
        "with g as (select a, sum(b) as s from t group by all) select s from g",
        "with g as (select a, b from t order by 1 limit 1) select b from g",
        "with g as (select a, b from t order by #1 limit 1) select b from g",
        "with g as (select a, b from t group by rollup (1, 2)) select b from g",
        "with g as (select a + 1 as e, b from t order by e limit 1) select b from g",
        "with g as (select a + 1 as e, e * 2 as f from t) select f from g",
        "with g as (select b, rank() over (order by a) r from t qualify r = 1) select b from g",
        "with g as (select 1 as id, unnest([1, 2, 3]) as e) select id from g",
        "with g as (select 1 as id, generate_subscripts([1, 2], 1) as e) select id from g",
        "with g as (select 1 as id, sum(a) as s from t) select id from g",
        "with g as (select a, random() as r from t) select a from g",
        "with g as (select a, b from t) select * from g",
        "with g as (select a, b from t) select * exclude (a) from g",
        "with g as (select a, b from t), h as (select distinct * from g) select a from h",
        "with g as (select a, b from t), h as (select * exclude (b) from g) select a from h",
        "with g as (select a, b from t) select max(columns('b')) from g",
        "with g as (select a, b from t) select #2 from g",
        "with g as (select a, b from t) select g as whole from g",
        "with g as (select a, b from t) select struct_pack(*columns(*)) as s from g",
        "with g (p, q) as (select a, b from t) select q from g",
        "with g as (select a, b from t) select q from g as h (p, q)",
        "with g as (select a, b from t) select b from g join u using (a)",
        "with g as (select a, b from t) select b from g natural join u",
        "with g as (select a, b from t) select b from g where exists (from u where u.d = g.a)",
        "with g as (select a, b, c from t) select a from g pivot (sum(b) for c in (1, 2))",
        "with g as (select a, b from t) select b from query_table('g')",
        "with g as (select a, b from t) select b from (from g except select 1, 2)",
        "with g as (select a, b from t) select b from g where (1, 2) in (from g)",
        "with recursive g as (select 1 n, 2 m union select n + 1, m from g where n < 3) from g",
        "with g as (select a - b as e from t), h as (select b - a as e from t) from g union from h",
        "with g as (select a from t), h as (select a from u) from g union from h",
        "with g as (select a from t), h as (select a as e from t) from g, h",
        "with g as (select 'x' e), h as (select 'X' e) from g union from h",
        "with g as (select random() e), h as (select random() e) from g union from h",
        "with g as (select a*b*c e from t), h as (select a*(b*c) e from t) from g union from h",
        "with t as (select a + 1 a from t), h as (select a + 1 a from t) from t union from h",
        "with g as (select p.a from t p, t q where p.b = 1), "
        "h as (select p.a from t q, t p where q.b = 1) from g union from h",
    ],
)
def test_what_may_matter_is_kept(folder, sql):
    project(folder, sql)
    assert issues(folder) == []


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("sqlite", "with g as (select a, b, max(c) m from t group by a) select a, b from g"),
        (
            "sqlite",
            "with g as (select cast(a as numeric) e from t), h as (select cast(a as real) e from t)"
            " select e from g union all select e from h",
        ),
        (
            "postgres",
            "with g as (select a, regexp_split_to_table('a', '') e from t) select a from g",
        ),
        (
            "bigquery",
            "create temp function f() as (1); with g as (select 1 a, f() e) select a from g",
        ),
        ("postgres", "with g as (select a, b from t) select row_to_json(g.*) j, a from g"),
        ("bigquery", "with g as (select a, b from t) select to_json_string(g) j, a from g"),
        ("bigquery", "with g as (select as struct a, b from t) select a from g"),
        ("bigquery", "with g as (select a, [b] l from t) select a from g, g.l"),
    ],
)
def test_what_may_matter_in_one_dialect_is_kept(folder, dialect, sql):
    project(folder, sql, dialect)
    assert issues(folder) == []


def test_a_comma_inside_a_type_parts_no_columns(folder):
    project(
        folder,
        "with g as (select struct<p int, q int>(a, b) s, c from t) select c from g",
        "bigquery",
    )
    assert fixed(folder) == "with g as (select c from t) select c from g"


def test_duplicates_that_sqlite_reads_with_in_are_found(folder):
    ctes = "with g as (select a from t where b*a > 0), h as (select a from t where a*b > 0)"
    project(folder, f"{ctes} select d from u where a in g or d in h", "sqlite")
    assert "the CTEs g and h are the same query" in folder.napkin("optimize").out


def test_a_fix_keeps_the_bom_the_line_endings_and_the_mode(folder):
    text = "\ufeffwith g as (select\r\n  'é' a,\r\n  b,\r\n  c\r\nfrom t)\r\nselect b from g\r\n"
    file = project(folder, text.encode())
    file.chmod(0o640)
    fixed(folder)
    assert file.read_bytes().decode() == text.replace("  'é' a,\r\n", "").replace(",\r\n  c", "")
    assert file.stat().st_mode & 0o777 == 0o640


def test_a_fix_is_compared_on_rows(folder):
    project(folder, WASTEFUL)
    assert "rows from generated inputs" in folder.napkin("optimize", "--mode", "fix").out


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ("select a from t", "would get a new unknown-column"),
        ("select b::text b from t", "would give other columns"),
        ("select distinct b from t", "gives another result"),
    ],
)
def test_an_edit_that_changes_the_result_is_never_written(folder, monkeypatch, wrong, said):
    project(folder, WASTEFUL)
    monkeypatch.setattr(search, "edits_for", lambda *_: [Edit(11, WASTEFUL.index(")"), wrong)])
    assert said in folder.napkin("optimize", "--mode", "fix").out
    assert folder.read("sql/x.sql") == WASTEFUL


def test_both_branches_of_an_incremental_table_count(folder):
    sql = "with g as (select a, b, c from t where '{{ cutoff }}' > '')\nselect a from g\n"
    sql += "{% if not is_init() %}where b > (select max(a) from {{ this }}){% endif %}"
    project(folder, sql, create_action={"incremental_append": {}})
    assert fixed(folder) == sql.replace(", c", "")


def test_a_branch_that_is_not_taken_may_read_anything(folder):
    project(folder, WASTEFUL + "{% if more %} where a > c{% endif %}", vars={"more": False})
    assert issues(folder) == []


@pytest.mark.parametrize(
    ("sql", "settings", "said"),
    [
        ("with g as (select a, b from t) select {{ v }} from g", {"vars": {"v": "a"}}, "template"),
        ("", {"create_action": {"sql_query": {"query": WASTEFUL}}}, "written in the spec"),
        ("with g as (select a from t) select d from u", {"reads": ["t", "u"]}, '"reads" lists'),
    ],
)
def test_what_cannot_be_fixed_is_reported_with_the_reason(folder, sql, settings, said):
    project(folder, sql, **settings)
    run = folder.napkin("optimize", "--mode", "fix")
    assert "nothing reads" in run.out
    assert said in run.out
    assert (folder.read("sql/x.sql"), run.out[-8:]) == (sql, "0 fixed\n")


def test_a_shared_file_loses_only_what_no_table_reads(folder):
    def table(column):
        return {"create_action": {"sql_file": {"source": "x.sql"}}, "vars": {"v": column}}

    folder.spec({"sources": SOURCES, "tables": {"x": table("a"), "y": table("b")}})
    folder.sql("x", "with g as (select a, b, c from t) select {{ v }} from g")
    assert issues(folder, "--only", "x") == ["g.c"]


def test_a_file_that_another_includes_is_left_alone(folder):
    folder.spec({"sources": SOURCES, "tables": {"x": {}, "y": {}}})
    folder.sql("x", WASTEFUL)
    folder.sql("y", "{% include 'x.sql' %} where a > 0")
    assert (fixed(folder), issues(folder)) == (WASTEFUL, [])


def test_a_cte_that_a_unit_test_names_is_kept(folder):
    test = {"cte": "g", "given": {"t": [{"a": 1}]}, "expect": [{"a": 1}]}
    project(folder, WASTEFUL, tests={"looks_at_g": test})
    assert issues(folder) == []


def test_an_issue_can_be_ignored_on_its_line_or_for_its_table(folder):
    project(
        folder,
        "with g as (select a, -- napkin: ignore[unused-column]\nb, c from t) select b from g",
    )
    assert issues(folder) == ["g.c"]
    project(folder, WASTEFUL, ignore=["unused-column"])
    assert (issues(folder), folder.validate().all_passed) == ([], True)


def test_a_broken_table_is_named_and_not_searched(folder):
    project(folder, "with g as (select a, b from t) select bb from g")
    run = folder.napkin("optimize", "--check")
    assert run.out.startswith(
        "not examined in full, for `napkin validate` fails there: x\n0 issues"
    )
    assert run.status == 1


@pytest.mark.parametrize(
    ("reader", "unread"),
    [
        ("select b from x", ["c, e"]),
        ("with g as (select * from x) select b from g where c > 0", ["e"]),
        ("with g as (select b, c, e from x) select b from g", []),
        ("select count(*) n from (select distinct * from x)", []),
        ("select 1 n from (from x except select 1, 2, 3, 4)", []),
        ("select * from x", []),
        ("select x as whole from x", []),
        ("select #3 as n from x", []),
    ],
)
def test_columns_that_no_later_table_reads_are_only_reported(folder, reader, unread):
    folder.spec({"sources": SOURCES, "tables": {"x": {"key": ["a"]}, "y": {}}})
    folder.sql("x", "select a, b, c, 1 as e from t")
    folder.sql("y", reader)
    found = issues(folder, "--selector", "unread-table-columns", "--mode", "fix")
    assert [message.partition("of x: ")[2] for message in found] == unread
    assert folder.read("sql/x.sql") == "select a, b, c, 1 as e from t"


@pytest.mark.parametrize(
    ("selectors", "codes"),
    [
        ([], ["unused-cte", "duplicate-cte", "unused-column"]),
        (["duplicated-queries"], ["duplicate-cte"]),
        (["-duplicated-queries,-unused-ctes"], ["unused-column"] * 2),
        (["unused-ctes", "+duplicated-queries"], ["unused-cte", "duplicate-cte"]),
    ],
)
def test_the_selector_chooses_what_to_look_for(folder, selectors, codes):
    ctes = "with g as (select a, b from t), h as (select a, b from t), k as (select 1)"
    project(folder, f"{ctes} select a from g union all select a from h")
    flags = [word for selector in selectors for word in ("--selector", selector)]
    found = folder.napkin("optimize", "--format", "json", *flags).json["issues"]
    assert [issue["code"] for issue in found] == codes


def test_a_misspelt_feature_is_wrong_usage(folder):
    run = folder.napkin("optimize", "--selector", "unused-colums")
    assert (run.status, 'did you mean "unused-columns"' in run.err) == (2, True)


@pytest.mark.parametrize(
    ("answers", "status", "columns"),
    [("n\ny\n", 0, "a, b"), ("y\nq\n", 0, "b, c"), ("a\n", 0, "b"), ("", 2, "a, b, c")],
)
def test_interactive_mode_shows_each_edit_and_asks(folder, monkeypatch, answers, status, columns):
    project(folder, WASTEFUL)
    monkeypatch.setattr(sys, "stdin", io.StringIO(answers))
    run = folder.napkin("optimize", "--mode", "interactive")
    assert "+with g as (select b, c from t)" in run.out
    assert (run.status, folder.read("sql/x.sql")) == (status, WASTEFUL.replace("a, b, c", columns))
