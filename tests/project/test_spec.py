import json

import jsonschema
import pytest

TABLE = "tables:\n  t: {}\n"


@pytest.fixture(autouse=True)
def one_query(folder):
    folder.sql("t", "SELECT 1 AS a")


@pytest.mark.parametrize(
    ("text", "start", "advice"),
    [
        ("tables:\n  t: {tags: [a\n", "2:13: bad-yaml", "bracket is not closed"),
        ("tables:\n\tt: {}\n", "2:1: bad-yaml", "not tabs"),
        ("tables:\n  t:\n    tags: [a]\n   key: [a]\n", "4:4: bad-yaml", "indentation"),
        ("app_name: a: b\n", "1:12: bad-yaml", "in quotes"),
        ("app_name: 'a\n", "1:11: bad-yaml", "never closed"),
        ("discover:\n  tables: [{files: **/*.sql}]\n", "2:21: bad-yaml", 'starts with "*"'),
        ("vars: {a: !env HOME}\n", "1:11: bad-yaml", "!env is not supported"),
        ("vars: {a: !!python/name:os.sep x}\n", "1:11: bad-yaml", "is not supported"),
        (f"{TABLE}---\n{TABLE}", "4:1: bad-yaml", "second document"),
        (f"{TABLE}  t: {{}}\n", "3:3: duplicate-key", "first given on line 2"),
        (f"{TABLE}  T: {{}}\n", "3:3: duplicate-name", "specs/spec.yaml:2"),
        (f"{TABLE}sources: {{t: {{}}}}\n", "3:11: duplicate-name", "both a table and a source"),
        ("tabels: {}\n", "1:1: unknown-key", 'did you mean "tables"?'),
        ("tables:\n  t: {query: x}\n", "2:7: unknown-key", "create_action > sql_query"),
        ("tables:\n  t: {columns: {a: {type: decimal(9,2)}}}\n", "2:37: unknown-key", "quotes"),
        ("tables:\n  t: {columns: {a: decimal(9,2)}}\n", "2:20: unknown-type", "quotes"),
        ("tables:\n  t: {columns: {a: intger}}\n", "2:20: unknown-type", '"integer"'),
        ("tables:\n  t: {columns: [a]}\n", "2:16: bad-value", "columns: {id: int"),
        ("tables:\n  t: {columns: {a: {min: 2, max: 1}}}\n", "2:26: bad-value", "above"),
        ("tables:\n  t: {tags: [2024]}\n", "2:14: bad-value", "in quotes"),
        ("tables:\n  t: {target: veiw}\n", "2:15: bad-value", 'did you mean "view"?'),
        ("tables:\n  t: {update_strategy: always}\n", "2:24: bad-value", "put it in [ ]"),
        ("tables:\n  a..b: {}\n", "2:3: bad-value", "empty part"),
        ("tables:\n  a.*: {}\n", "2:3: bad-value", "discover"),
        ("backend_options: {concurrent_queries: 0}\n", "1:39: bad-value", "at least 1"),
        ("backend: Postgress\n", "1:10: bad-value", '"Postgres"'),
        ("- a\n", "1:1: bad-value", "a spec is a map"),
        (f"vars: {'[' * 200}{']' * 200}\n", "1:106: too-large", "levels deep"),
    ],
)
def test_a_spec_that_cannot_be_read_is_told_at_its_place(folder, text, start, advice):
    folder.spec(text)
    run = folder.napkin("validate")
    assert (run.status, run.out) == (2, "")
    assert run.err.startswith(f"specs/spec.yaml:{start}: ")
    assert advice in run.err


def test_every_unknown_key_is_told_at_once_and_as_json_too(folder):
    folder.spec("app_nam: a\ntables:\n  t: {tag: [a]}\n")
    report = folder.validate()
    assert (report.status, report.outcomes) == (2, {"spec": "failed"})
    assert [(d["code"], d["line"]) for d in report.diagnostics] == [
        ("unknown-key", 1),
        ("unknown-key", 3),
    ]


def test_aliases_that_expand_without_bound_are_refused(folder):
    levels = [f"_{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 10)]
    folder.spec("\n".join(["_0: &a0 [x]", *levels]))
    assert folder.validate().error["code"] == "too-large"


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbftables:\r\n  t:\r\n    tags: [a]\r\n",
        b"---\ntables:\n  t: {tags: a}\n---\n",
        b"_base: &base {tags: [a]}\ntables:\n  t: {<<: *base, target: view}\n",
        b'{"tables": {"t": {"tags": ["a"]}}}',
    ],
    ids=["BOM and CRLF", "document marks", "anchors", "JSON"],
)
def test_a_spec_means_the_same_however_it_is_saved(folder, content):
    folder.write("specs/spec.yaml", content)
    assert folder.validate().all_passed
    assert folder.napkin("tags", "--format", "json").json == {"a": ["t"]}


def test_a_file_that_is_not_utf8_is_refused_by_name(folder):
    folder.write("specs/spec.yaml", TABLE.encode("utf-16"))
    assert "specs/spec.yaml:1:1: unreadable-file" in folder.napkin("validate").err


def test_scalars_reach_the_sql_as_they_were_written(folder):
    folder.spec(f"vars: {{a: no, b: 0420, c: 1.10, d: 2025-01-05, e: !!int '3'}}\n{TABLE}")
    folder.sql("t", "SELECT '{{ a }} {{ b }} {{ c }} {{ d }} {{ e + 1 }}' AS a")
    assert "'no 0420 1.10 2025-01-05 4'" in folder.napkin("describe", "t").out


@pytest.mark.parametrize(
    ("strategy", "merged"),
    [
        ([], "x"),
        (["-y", "Replace"], "x"),
        (["-y", "Append"], "a,b,x"),
        (["-y", "prepend"], "x,a,b"),
        (["-y", "MatchIndex"], "x,b"),
    ],
)
def test_lists_merge_by_the_strategy_and_maps_by_key(folder, strategy, merged):
    folder.spec(f"vars: {{items: [a, b], kept: k}}\n{TABLE}")
    folder.write("specs/more.yaml", "vars: {items: [x]}\ntables:\n  t:\n")
    folder.sql("t", "SELECT '{{ items | join(',') }} {{ kept }}' AS a")
    run = folder.napkin(
        "describe", "t", "-s", "specs/spec.yaml", *strategy, "-s", "specs/more.yaml"
    )
    assert f"'{merged} k'" in run.out


def test_each_spec_merges_by_the_strategy_before_it(folder):
    for name in "abc":
        folder.write(f"specs/{name}.yaml", f"vars: {{items: [{name}]}}\n{TABLE}")
    folder.sql("t", "SELECT '{{ items | join }}' AS a")
    flags = "-s specs/a.yaml -y Append -s specs/b.yaml -y Prepend -s specs/c.yaml"
    assert "'cab'" in folder.napkin("describe", "t", *flags.split()).out


def test_match_index_merges_the_maps_of_a_list(folder):
    folder.spec(f"preprocessors: [{{table_prefix: {{value: a, separator: __}}}}]\n{TABLE}")
    folder.write("dev.yaml", "preprocessors: [{table_prefix: {value: b}}]")
    run = folder.napkin(
        "describe", "t", "-s", "specs/spec.yaml", "-y", "MatchIndex", "-s", "dev.yaml"
    )
    assert "TABLE b__t AS" in run.out


def test_a_later_spec_may_change_the_action_and_keeps_its_own_places(folder):
    folder.spec("tables:\n  t: {create_action: {sql_file: {source: t.sql}}}\n")
    folder.write("dev.yaml", "tables:\n  t:\n    create_action: {sql_query: {query: SELECT b}}\n")
    error = folder.validate("-s", "specs/spec.yaml", "-s", "dev.yaml").error
    assert (error["file"], error["line"], error["column"]) == ("dev.yaml", 3, 47)


@pytest.mark.parametrize(
    ("override", "tags"),
    [
        ('/tables/t/tags=["x"]', ["x"]),
        ("/tables/t/tags/0=x", ["b", "x"]),
        ("/tables/t/tags/-=c=d", ["a", "b", "c=d"]),
        ('/tables/u~1v={"tags": ["x"]}', ["a", "b", "x"]),
    ],
)
def test_an_override_sets_one_value(folder, override, tags):
    folder.spec("tables:\n  t: {tags: [a, b]}\n")
    assert list(folder.napkin("tags", "--format", "json", "--override", override).json) == tags


def test_arguments_beat_a_tables_vars_which_beat_the_specs(folder):
    folder.spec("vars: {a: 1, b: 1, c: 1, d: 1, e: 1}\ntables:\n  t: {vars: {b: 2, c: 2}}\n")
    folder.sql("t", "SELECT '{{ a }} {{ b }} {{ c }} {{ d.k + 1 }} {{ e }}' AS a")
    folder.write("args.json", b'\xef\xbb\xbf{"e": "file", "c": "early"}')
    flags = ["--arg-file", "args.json", "--arg", "c=x=y", "--arg-json", '{"d": {"k": 4}}']
    assert "'1 2 x=y 5 file'" in folder.napkin("describe", "t", *flags).out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-s", "specs/spec.yml"], 'did you mean "spec.yaml"?'),
        (["-s", "specs"], "is a folder"),
        (["-y", "Zip"], "Replace, Append, Prepend, MatchIndex"),
        (["--arg", "a"], "NAME=TEXT"),
        (["--arg-json", "[1]"], "JSON object"),
        (["--arg-json", "{a"], "--arg-json:1:2: bad JSON"),
        (["--arg-file", "none.json"], "none.json does not exist"),
        (["--override", "a=1"], "/pointer=value"),
        (["--override", "/vars={a"], "not JSON"),
        (["--override", "/tabels/t=1"], 'did you mean "tables"?'),
        (["--override", "/app_name=12"], """'"12"'"""),
        (["--override", "/tables/t/tags/5=x"], 'no item "5"'),
        (["--onyl", "t"], "did you mean --only?"),
    ],
)
def test_a_wrong_flag_is_wrong_usage(folder, flags, message):
    folder.spec("tables:\n  t: {tags: [a]}\n")
    run = folder.napkin("validate", *flags)
    assert run.status == 2
    assert message in run.err


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("tables:\n  t: {deps: [tt]}\n", "unknown-table"),
        ("tables:\n  t: {ignore_deps: [tt]}\n", "unknown-table"),
        ("tables:\n  t: {ignore: [unknwn-column]}\n", "bad-value"),
        (f"\nschema_folder: ../shemas\n{TABLE}", "missing-file"),
    ],
)
def test_a_name_that_leads_nowhere_fails_the_spec_check_alone(folder, text, code):
    folder.write("specs/spec.yaml", text.encode())
    report = folder.validate()
    assert report.outcomes == {"spec": "failed", "tables::t::dry_run": "passed"}
    assert (report.error["code"], report.error["line"]) == (code, 2)


def test_a_spec_with_no_tables_does_not_pass(folder):
    folder.spec("")
    assert folder.validate().outcomes == {"spec": "partial"}


def test_paths_start_at_the_spec_wherever_napkin_is_started(folder, monkeypatch):
    folder.spec("sql_folder: ../queries\ntables:\n  s.t: {}\n")
    monkeypatch.chdir(folder.write("queries/s.t.sql", "SELECT b").parent)
    assert folder.validate("-s", "../specs/spec.yaml").error["file"] == "s.t.sql"


def test_the_json_schema_is_valid_and_describes_every_key(folder):
    assert folder.napkin("yaml-schema", "schema.json").status == 0
    schema = json.loads(folder.read("schema.json"))
    jsonschema.Draft7Validator.check_schema(schema)
    keys = schema["properties"] | schema["definitions"]["table"]["properties"]
    assert all(key["description"] for key in keys.values())
    assert not jsonschema.Draft7Validator(schema).is_valid({"tabels": {}})
