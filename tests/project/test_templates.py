import pytest

SPEC = """
sources:
  o: {columns: {id: int, status: text}}
vars: {col: status, cols: [id, status], team: "R&D's", on: true, map: {k: id}}
tables:
  t: {}
"""
FILES = {
    "macros.sql": "{% macro twice(x) %}{{ x }} * 2{% endmacro %}\n"
    "{% macro broken() %}\n  id + nope\n{% endmacro %}",
    "parts/good.sql": "{{ col }}, '{{1}}'",
    "parts/bad.sql": "id,\n  nope\n",
    "parts/base.sql": "SELECT {% block c %}{% endblock %} FROM o",
}


@pytest.fixture(autouse=True)
def project(folder):
    folder.spec(SPEC)
    for name, text in FILES.items():
        folder.write(f"sql/{name}", text)


def rendered(folder, template, *flags):
    folder.sql("t", f"SELECT {template} FROM o")
    run = folder.napkin("describe", "t", *flags)
    assert run.status == 0, run.err
    return run.out.partition("SELECT ")[2].removesuffix(" FROM o;\n")


@pytest.mark.parametrize(
    ("template", "sql"),
    [
        ("{{ col }}, {{ map.k }}, {{ on }}", "status, id, true"),
        ("{{ team | literal }}, {{ cols | identifier }}", """'R&D''s', "id", "status\""""),
        ("{{ 'a b' | identifier }}", '"a b"'),
        ("{% for c in cols %}{{ c }}, {% endfor %}1{# note #}", "id, status, 1"),
        ("{% from 'macros.sql' import twice %}{{ twice('id') }}", "id * 2"),
        ("{% include 'parts/good.sql' %}", "status, '{{1}}'"),
        ("{{ nope | default(1) }}", "1"),
        ("'{{ this }}', {{ is_init() }}, {{ not is_init }}", "'t', true, false"),
        ("{{#cols}}'{{.}}', {{/cols}}{{{col}}}{{! note }}", "'id', 'status', status"),
        ("{{#on}}$${{team}}$$, {{team | literal}}{{/on}}", "$$R&D's$$, 'R&D''s'"),
        ("{{#nope}}1{{/nope}}{{^nope}}2{{/nope}}", "2"),
        ("{{#is_init}}{{map.k}}{{/is_init}}", "id"),
        ("{{> parts/good}}", "status, '{{1}}'"),
    ],
)
def test_templates_render_values_as_typed(folder, template, sql):
    assert rendered(folder, template) == sql


@pytest.mark.parametrize("tag", ["", "{{ map.k }}", "{{#on}}{{/on}}"])
@pytest.mark.parametrize(
    "sql",
    [
        "'{{1}}'::int[], '{{1,2},{3,4}}', '{{a,b}}', '{{\"a\"}}', ",
        "status LIKE '{%', status LIKE '{% %}', '{#', ",
        """'{"a": {"b": 1}}', {'a': {'b': 1}}, """,
    ],
)
def test_sql_that_only_looks_like_a_tag_is_never_altered(folder, sql, tag):
    assert rendered(folder, f"{sql}{tag}1").startswith(sql)


def test_a_table_may_turn_templates_off(folder):
    flag = "/tables/t/templating=none"
    assert rendered(folder, "'{{ col }}'", "--override", flag) == "'{{ col }}'"


def test_strict_mustache_refuses_an_undefined_section(folder):
    folder.sql("t", "SELECT 1 AS a {{#nope}}, 2{{/nope}}")
    assert folder.validate().all_passed
    assert folder.validate("-S").error["code"] == "undefined-variable"


def marked(folder, error):
    line = folder.read(error["file"]).split("\n")[error["line"] - 1]
    return line[error["column"] - 1 :][: error["length"]]


@pytest.mark.parametrize(
    ("template", "file", "line"),
    [
        ("SELECT\n{% for c in cols %}\n {{ c }},\n{% endfor %}\n {{ col }}, nope FROM o", "t", 5),
        ("SELECT 1\n{%- for c in cols -%}\n , nope\n{%- endfor %}\nFROM o", "t", 3),
        ("{# a\nlong\nnote #}SELECT nope FROM o", "t", 3),
        ("{% set c %}\n nope\n{% endset %}\nSELECT {{ c }} FROM o", "t", 2),
        ("SELECT {% include 'parts/bad.sql' %} FROM o", "parts/bad", 2),
        ("{% import 'macros.sql' as m %}\nSELECT {{ m.broken() }} FROM o", "macros", 3),
        ("{% import 'macros.sql' as m %}\nSELECT {{ m.twice('nope') }} FROM o", "t", 2),
        ("{% extends 'parts/base.sql' %}{% block c %}\nid, nope{% endblock %}", "t", 2),
        ("SELECT\n{{#cols}}\n {{.}},\n{{/cols}}\n {{col}}, nope FROM o", "t", 5),
        ("SELECT\n  {{> parts/bad}}\nFROM o", "parts/bad", 2),
        ("\ufeffSELECT\r\n{% if on %}\r\n\t'日本', nope{% endif %}\r\nFROM o", "t", 3),
    ],
)
def test_a_mistake_in_the_sql_is_shown_where_the_user_wrote_it(folder, template, file, line):
    folder.write("sql/t.sql", template.encode())
    error = folder.validate().error
    assert (error["code"], error["file"]) == ("unknown-column", f"sql/{file}.sql")
    assert (error["line"], marked(folder, error)) == (line, "nope")


@pytest.mark.parametrize(
    "query",
    [
        "|  # nope\n          SELECT {{ col }},\n            nope FROM o",
        ">-\n          SELECT id,\n          nope FROM o",
        "SELECT id,\n          nope FROM o",
        r'''"SELECT \"id\",\n '\u00e9\\n', nope FROM o"''',
        "'SELECT ''a'', nope FROM o'",
        "*shared",
    ],
)
def test_a_mistake_in_an_inline_query_is_shown_in_the_spec(folder, query):
    action = f"  t:\n    create_action:\n      sql_query:\n        query: {query}\n"
    folder.spec("_q: &shared SELECT nope FROM o" + SPEC.replace("  t: {}\n", action))
    error = folder.validate().error
    assert (error["file"], marked(folder, error)) == ("specs/spec.yaml", "nope")
    assert "FROM o" in error["source"]


@pytest.mark.parametrize(
    ("template", "code", "word", "advice"),
    [
        ("{{ cl }}", "undefined-variable", "cl", 'did you mean "col"?'),
        ("{% if zzz %}{% endif %}", "undefined-variable", "zzz", "--arg zzz="),
        ("{{ zzz | literal }}", "undefined-variable", "zzz", "the names here are col"),
        ("{% if on %}{{ [zzz] }}{% endif %}", "undefined-variable", "zzz", "not defined"),
        ("{{ map.kk }}", "undefined-variable", "kk", "its keys are k"),
        ("{{ ref('o') }}", "undefined-variable", "ref", "as plain SQL"),
        ("{{#on}}{{zzz}}{{/on}}", "undefined-variable", "zzz", "not defined"),
        ("{{ col | uper }}", "bad-template", "uper", 'did you mean "upper"?'),
        ("{{ col\nFROM o", "bad-template", "{{", "never closed"),
        ("{% if on %}", "bad-template", "{%", "endif"),
        ("{{#on}} a", "bad-template", "{{#on}}", "never closed"),
        ("{{#on}}{{col | upper}}{{/on}}", "bad-template", "upper", "literal and identifier"),
        ("{% include 'zzz.sql' %}", "missing-file", "zzz.sql", "looked for in sql"),
        ("{% include 't.sql' %}", "too-large", "{%", "without end"),
    ],
)
def test_a_bad_template_is_told_at_its_tag(folder, template, code, word, advice):
    folder.sql("t", f"SELECT 1,\n  {template}")
    error = folder.validate().error
    assert (error["code"], error["line"], marked(folder, error)) == (code, 2, word)
    assert advice in f"{error['message']} {error['hint']}"
