"""The cache of probes, proofs, unit tests and other findings."""

import json
import random

import pytest

from dbt_projects import CompiledProject
from napkin_core.sandbox.execution.builder import Builder


@pytest.fixture
def built(monkeypatch):
    """The tables that are built on rows."""
    seen, build = set(), Builder.build

    def watched(self, table, *arguments, **options):
        seen.add(str(table.name))
        return build(self, table, *arguments, **options)

    monkeypatch.setattr(Builder, "build", watched)
    return seen


def test_an_edit_repeats_only_the_checks_on_rows_that_it_can_affect(folder, built):
    test = {"given": {"src": [{"id": 1}]}, "expect": [{"id": 2}]}
    table = {"key": ["id"], "tests": {"one": test}}
    source = {"key": ["id"], "columns": {"id": "int"}}
    spec = {"sources": {"src": source}, "tables": {"a": table, "b": table}}
    folder.spec(spec)
    for name in "ab":
        folder.sql(name, "select greatest(id + 1, id) as id from src")
    first = folder.validate()
    assert first.all_passed and built == {"a", "b"}

    built.clear()
    assert folder.validate().checks == first.checks
    folder.write("specs/spec.yaml", "\n\n\n" + folder.read("specs/spec.yaml"))
    assert folder.validate().all_passed and not built

    folder.sql("b", "select id % 2 + 1 as id from src")
    assert folder.validate().outcome("b", "probe") == "failed"
    assert built == {"b"}


def test_a_comment_that_ignored_a_finding_is_missed(folder):
    spec = """
    sources: {src: {key: [id], columns: {id: int}}}
    tables:
      t: {key: [id]}  # napkin: ignore[broken-key]
    """
    folder.spec(spec)
    folder.sql("t", "select id % 2 as id from src")
    assert folder.validate().all_passed
    folder.edit("specs/spec.yaml", "napkin: ignore", "")
    assert folder.validate().outcome("t", "probe") == "failed"


def edits_of_rules(folder, rng):
    """Tables with keys, rules that read another table, an update and unit tests."""
    source = {"key": ["id"], "columns": {"id": "int", "x": "int"}}
    tables = {name: {} for name in ("a", "b", "codes")}
    spec = {"sources": {"src": source}, "tables": tables, "vars": {"n": 1}}

    def query(name, above):
        key = rng.choice(["id", "id", "id % 3", "id + {{ n }}"])
        value = rng.choice(["x", "coalesce(x, 0)", "1", "id / x", "{% include 'value.sql' %}"])
        lines = "\n" * rng.randrange(2)
        folder.sql(name, f"{lines}select {key} as id, {value} as x from {above}")

    def rules(name):
        rule = rng.choice([{"not_null": ["x"]}, {"expression": "id in (select id from codes)"}])
        column = rng.choice([{}, {"min": 0}, {"references": "codes.id"}])
        tables[name] |= {"key": ["id"], "assertions": [rule], "columns": {"id": column, "x": {}}}

    def update():
        action = rng.choice([{"sql_file": {}}, {"incremental_by_pk": {}}])
        tables["b"] |= {"create_action": action, "key": ["id"]}

    def inline_test():
        test = {"given": {"src": [{"id": 1, "x": 1}]}, "expect": [{"id": rng.choice([1, 2])}]}
        tables["b"]["tests"] = {"one": test | rng.choice([{}, {"args": {"n": 0}}])}

    def files_test():
        folder.write("tests/a/test_two/src.csv", f"id,x\n1,{rng.choice(['', 1])}\n")
        folder.write("tests/a/test_two/expect.csv", "id,x\n1,1\n")

    edits = [
        lambda: query("a", "src"),
        lambda: query("b", "a"),
        lambda: folder.sql("codes", f"select id from src{rng.choice(['', ' where x > 0'])}"),
        lambda: folder.write("sql/value.sql", rng.choice(["x", "{{ n }}", "null + x"])),
        lambda: source["columns"].update(x={"type": "int", "min": rng.choice([0, 1])}),
        lambda: spec["vars"].update(n=rng.choice([0, 1])),
        lambda: spec.update(ignore=rng.choice([[], ["broken-key"], ["failed-assertion"]])),
        lambda: rules(rng.choice("ab")),
        update,
        inline_test,
        files_test,
    ]
    return edits, lambda: folder.spec(spec)


def edits_of_scripts(folder, rng):
    spec = {"discover": {"scripts": [{"files": "../etl/*.sql"}]}, "tables": {"t": {}}}

    def define():
        rule = rng.choice(["", " not null", " check (x > 0)"])
        folder.write("etl/1.sql", f"create table src (id int primary key, x int{rule});")

    def fill():
        change = rng.choice(["", "update t set id = 1;", "update t set x = 0 where x is null;"])
        copy = f"create temp table c as select {rng.choice(['id', 'id % 2 as id'])}, x from src;"
        lines = "\n" * rng.randrange(2)
        folder.write("etl/2.sql", f"{lines}{copy}\ncreate table t as select * from c;\n{change}")

    def rules():
        test = {"given": {"src": [{"id": 3, "x": 1}]}, "expect": [{"id": rng.choice([1, 3])}]}
        rule = rng.choice([{"not_null": ["x"]}, {"unique": ["id"]}])
        spec["tables"]["t"] = {"assertions": [rule], "tests": {"one": test}}

    return [define, fill, fill, rules], lambda: folder.spec(spec)


def edits_of_a_dbt_project(folder, rng):
    state = {}
    choices = {
        "key": ["id", "id % 2"],
        "value": ["x", "coalesce(x, 0)"],
        "test": ["unique", "not_null"],
        "column": ["id", "x"],
        "type": ["integer", "bigint"],
    }

    def save():
        project = CompiledProject(folder)
        project.source("src", {"id": "integer", "x": state["type"]})
        project.test("src", "unique", column_name="id")
        selected = f"select {state['key']} as id, {state['value']} as x"
        project.model("a", selected + " from {{ source('src') }}")
        project.model("b", "select id, x + 1 as x from {{ ref('a') }}")
        project.test("b", state["test"], column_name=state["column"])
        folder.write("target/manifest.json", json.dumps(project.data))

    edits = [lambda key=key: state.update({key: rng.choice(choices[key])}) for key in choices]
    return edits, save


def edits_of_a_tree(folder, rng):
    """Schema files, templates that give the same SQL from other lines, windows and routines."""
    by_time = {"incremental_by_time": {"timestamp_column": "ts"}}
    kinds = {"tables": "sql/**/*.sql", "sources": "sql/**/schema.yaml", "routines": "lib/*.sql"}
    discover = {kind: [{"files": f"../{files}"}] for kind, files in kinds.items()}
    spec = {"discover": discover, "tables": {"s.b": {"create_action": by_time}}}

    def schema(table):
        mode, kind = rng.choice(["REQUIRED", "NULLABLE"]), rng.choice(["INTEGER", "FLOAT"])
        fields = [f"{{name: id, type: {kind}, mode: {mode}}}", "{name: ts, type: TIMESTAMP}"]
        lines = ["fields:", *["# a remark"] * rng.randrange(2), *(f"- {each}" for each in fields)]
        folder.write(f"sql/{table}/schema.yaml", "\n".join(lines))

    def query(name, above):
        remark = "{#" + "\n" * rng.randrange(3) + "#}"
        test = rng.choice(["id = null", "twice(id) > 0", "ts > now()", "(id > 0) = 1"])
        folder.write(f"sql/s/{name}/query.sql", f"{remark}select id, ts from {above} where {test}")

    def routine(name, body):
        test = f"select assert.equals({rng.choice([4, 5])}, {name}(2));"
        lines = "\n" * rng.randrange(2)
        folder.write(f"lib/{name}.sql", f"create macro {name}(n) as {body};{lines}{test}")

    edits = [
        lambda: schema("raw/src"),
        lambda: schema("s/a"),
        lambda: query("a", "raw.src"),
        lambda: query("b", "s.a"),
        lambda: routine("twice", "n + again(n)"),
        lambda: routine("again", rng.choice(["n", "n + 1"])),
    ]
    return edits, lambda: folder.spec(spec)


@pytest.mark.parametrize(
    "make", [edits_of_rules, edits_of_scripts, edits_of_a_dbt_project, edits_of_a_tree]
)
@pytest.mark.parametrize(
    ("seed", "count"), [(0, 3), *(pytest.param(n, 15, marks=pytest.mark.thorough) for n in (1, 2))]
)
def test_after_random_edits_the_cache_changes_no_verdict(folder, make, seed, count):
    rng = random.Random(seed)
    edits, save = make(folder, rng)
    flags = ["-s", "target/manifest.json"] if make is edits_of_a_dbt_project else []
    for edit in edits:
        edit()
    for _ in range(count):
        rng.choice(edits)()
        save()
        cached = folder.validate(*flags).checks
        assert any(id.endswith("::probe") for id in cached), cached
        assert cached == folder.validate("--no-cache", *flags).checks
