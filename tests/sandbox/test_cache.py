import os
import random
import runpy
import subprocess
import sys

import pytest

from napkin_core.common.parallel import NO_FORK
from napkin_core.sandbox.connection import Sandbox
from paths import ROOT

SCALE = runpy.run_path(ROOT / "benchmarks/scale_project.py")
PROGRAM = "from napkin_core.cli.main import program; program()"
NAMES = ["a", "b", "c", "d", "e"]


@pytest.fixture
def bound(monkeypatch):
    """The queries on tables that DuckDB is asked to bind."""
    seen, bind = [], Sandbox.bind

    def watched(self, sql):
        seen.extend([sql] * ("-- " in sql))
        return bind(self, sql)

    monkeypatch.setattr(Sandbox, "bind", watched)
    return seen


@pytest.fixture
def chain(folder):
    folder.spec({"tables": {name: {} for name in "abc"}})
    folder.sql("a", "select -- a\n1 as id")
    folder.sql("b", "select -- b\nid from a")
    folder.sql("c", "select -- c\nid + 1 as id from b")
    assert folder.validate().all_passed


@pytest.mark.parametrize(
    ("new", "redone"), [("1 as id", 0), ("(1) as id", 1), ("1 as id, 3 as x", 2), ("2.5 as id", 3)]
)
def test_an_edit_goes_only_as_far_as_columns_and_their_facts_change(
    folder, chain, bound, new, redone
):
    folder.edit("sql/a.sql", "1 as id", new)
    assert folder.validate().all_passed
    assert len(bound) == redone


def test_sql_that_has_not_changed_is_not_parsed_again(folder, chain, monkeypatch):
    monkeypatch.delattr("napkin_core.sql.parser.script.Script._split")
    assert folder.validate().all_passed


def test_no_cache_neither_reads_nor_writes(folder, chain, bound, cache_folder):
    before = {file: file.read_bytes() for file in cache_folder.iterdir()}
    folder.edit("sql/c.sql", "+ 1", "+ 2")
    assert folder.validate("--no-cache").all_passed
    assert len(bound) == 3
    assert {file: file.read_bytes() for file in cache_folder.iterdir()} == before


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-9], lambda _: b"\xff\x00", lambda data: data.replace(b'"id"', b'"di"')],
)
def test_a_damaged_cache_is_passed_over(folder, chain, bound, cache_folder, damage):
    (file,) = cache_folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert folder.validate().all_passed
    assert len(bound) == 3


def test_a_cache_that_cannot_be_written_costs_only_time(folder, chain, monkeypatch):
    monkeypatch.setenv("NAPKIN_CACHE_DIR", str(folder.path / "sql/a.sql/cache"))
    assert folder.validate().all_passed


def test_no_secret_is_kept(folder, cache_folder):
    folder.spec({"secrets": ["token"], "tables": {"t": {}}})
    folder.sql("t", "select 1 as {{ token }}")
    assert folder.validate("--arg", "token=canary_bird").all_passed
    assert not [file for file in cache_folder.glob("*") if b"canary" in file.read_bytes()]


def test_a_secret_in_one_table_leaves_the_others_cached(folder, bound):
    folder.spec({"secrets": ["token"], "tables": {"t": {}, "u": {}}})
    folder.sql("t", "select -- t\n1 as {{ token }}")
    folder.sql("u", "select -- u\n1 as id")
    for wanted in (2, 1):
        bound.clear()
        assert folder.validate("--arg", "token=canary_bird").all_passed
        assert len(bound) == wanted


def test_a_warning_in_a_template_is_cached_and_follows_its_line(folder, bound):
    folder.spec({"tables": {"t": {}}})
    for lines, binds in ((0, 1), (0, 0), (2, 1)):
        folder.sql("t", "{#" + "\n" * lines + "#}select -- t\n(1 > 0) = 1 as x")
        bound.clear()
        [warning] = folder.validate().checks["tables::t::dry_run"]["diagnostics"]
        assert (warning["line"], len(bound)) == (lines + 2, binds)


def some_query(rng, name):
    inputs = ["raw.src", *NAMES[: NAMES.index(name)]]
    value = rng.choice(["x", "x", "x + 1", "'t'", "{{ value }}", "half(x)", "@day", "y", "m()"])
    value = "{% include 'value.sql' %}" if value == "m()" else value
    extra = rng.choice(["", "", ", 1 as y", ", x as x"])
    ending = rng.choice(["", "", " where x = 1", " where x = 'a' || 'b'", " -- napkin: ignore[x]"])
    lines = "\n" * rng.randrange(2)
    return f"{lines}select {value} as x{extra} from {rng.choice(inputs)}{ending}"


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.thorough) for n in range(1, 9))]
)
def test_after_random_edits_the_cache_changes_no_verdict(folder, seed):
    rng = random.Random(seed)
    spec = {
        "tables": {name: {} for name in NAMES},
        "discover": {"routines": [{"files": "../f.sql"}]},
    }

    def kind():
        return rng.choice(["int", "int", "text", "date"])

    def edit_routine():
        body = rng.choice(["n / 2", "cast(n as text)", "n"])
        duckdb = f"create macro half(n) as {body}"
        other = f"create function half(n {kind()}) returns {kind()} return {body}"
        folder.write("f.sql", duckdb if spec["parser_dialect"] == "duckdb" else other)

    def edit_table():
        settings = [{}, {"columns": {"x": kind()}}, {"ignore": ["type-mismatch"]}]
        spec["tables"][rng.choice(NAMES)] = rng.choice(settings)

    def edit_query(name=None):
        name = name or rng.choice(NAMES)
        folder.sql(name, some_query(rng, name))

    edits = [
        lambda: spec.update(parser_dialect=rng.choice(["duckdb", "postgres"])),
        lambda: spec.update(sources={"raw.src": {"columns": {"x": kind(), "y": kind()}}}),
        lambda: spec.update(vars={"value": rng.choice(["x", "1.5", "z"])}),
        lambda: spec.update(params={"day": kind()}),
        lambda: spec.update(preprocessors=[{"table_prefix": {"value": rng.choice("pq")}}]),
        lambda: folder.write("sql/value.sql", rng.choice(["x", "'v'", "nope"])),
        edit_routine,
        edit_table,
    ]
    for name in NAMES:
        edit_query(name)
    for edit in edits:
        edit()
    for _ in range(25):
        rng.choice([*edits, *[edit_query] * 5])()
        folder.spec(spec)
        assert folder.validate().checks == folder.validate("--no-cache").checks


@pytest.mark.thorough
def test_sharing_a_large_project_among_the_cores_changes_no_verdict(folder, monkeypatch):
    for name, text in SCALE["napkin"](*SCALE["graph"](130)).items():
        folder.write(name, text)
    folder.edit("sql/mart/t70.sql", "b.id,", "b.idd,")
    shared = folder.validate()
    monkeypatch.setattr("napkin_core.common.parallel.MOST_PROCESSES", 1)
    assert shared.checks == folder.validate("--no-cache").checks
    assert shared.error["file"] == "sql/mart/t70.sql"


@pytest.mark.thorough
def test_a_dump_that_is_made_on_another_core_is_the_same(folder, pytester):
    for name, text in SCALE["napkin"](*SCALE["graph"](200)).items():
        folder.write(name, text)
    result = pytester.runpytest_subprocess("--napkin-spec=specs/spec.yaml", "--napkin-dump=ahead")
    result.assert_outcomes(passed=201)
    assert folder.napkin("dump").status == 0
    for name in ("dependency_graph.dot", "lineage.json", "mart.t199/1.sql"):
        assert folder.read(f"ahead/{name}") == folder.read(f"dump/{name}")


OTHER_COMMANDS = [["dump"], ["optimize"], ["lineage", "up", "-r", "-t", "c.id"]]


@pytest.mark.parametrize("command", OTHER_COMMANDS, ids=lambda words: words[0])
def test_other_commands_use_the_cache_too(folder, chain, bound, command):
    first = folder.napkin(*command)
    bound.clear()
    assert (folder.napkin(*command).out, bound) == (first.out, [])
    assert (folder.napkin(*command, "--no-cache").out, len(bound)) == (first.out, 3)


def test_a_dry_run_without_facts_hides_no_warning(folder):
    folder.spec("tables: {t: {}}")
    folder.sql("t", "select id from (select 1 as id) where id = null")
    assert folder.napkin("dump").status == 0
    warned = folder.napkin("validate").out
    assert "warning" in warned
    assert warned == folder.napkin("validate", "--no-cache").out


def test_describe_reads_one_table_and_leaves_the_others_in_the_cache(folder, bound):
    folder.spec({"tables": {f"t{n}": {} for n in range(20)}})
    for number in range(20):
        folder.sql(f"t{number}", f"select -- t\n{number} as id")
    assert folder.validate().all_passed
    bound.clear()
    folder.edit("sql/t0.sql", "0 as", "100 as")
    assert ("100 as id" in folder.napkin("describe", "t0").out, bound) == (True, [])
    assert (folder.validate().all_passed, len(bound)) == (True, 1)


def test_optimize_sees_a_change_in_the_columns_behind_a_star(folder):
    folder.spec("tables: {a: {}, b: {}}")
    folder.sql("a", "select 1 as id")
    folder.sql("b", "with rows as (select * from a) select id from rows")
    assert folder.napkin("optimize", "--check").status == 0
    folder.sql("a", "select 1 as id, 2 as spare")
    assert "columns of a: spare" in folder.napkin("optimize").out


@pytest.mark.thorough
@pytest.mark.parametrize("no_fork", ["", "1"])
@pytest.mark.parametrize("command", ["dump", "optimize", "format --diff sql"])
def test_other_commands_give_the_same_on_several_cores(folder, command, no_fork):
    for name, text in SCALE["napkin"](*SCALE["graph"](510)).items():
        folder.write(name, text)
    folder.sql("mart/t400", "with spare as (select 1) select idd from mart.t1")
    outputs = []
    for cores in ("{0}", "{0, 1}"):
        program = f"import os\nos.sched_getaffinity = lambda _: {cores}\n{PROGRAM}"
        words = [sys.executable, "-c", program, *command.split(), "--no-cache"]
        run = subprocess.run(words, capture_output=True, env=os.environ | {NO_FORK: no_fork})
        files = (path for path in folder.path.glob("dump/**/*.*") if path.is_file())
        dumped = {path: path.read_bytes() for path in files if path.suffix in (".sql", ".log")}
        lineage = [path.read_bytes() for path in folder.path.glob("dump/lineage.json")]
        outputs.append((run.returncode, run.stdout, run.stderr, dumped, lineage))
    assert outputs[0] == outputs[1]
    assert b"t400" in run.stdout + run.stderr


def test_a_query_with_a_table_function_is_kept_until_a_source_describes_that(folder, bound):
    spec = {"parser_dialect": "duckdb", "tables": {"t": {}}, "sources": {"raw.a": {}}}
    folder.spec(spec)
    folder.sql("t", "select -- t\nrange from range(3)")
    assert folder.validate().all_passed and len(bound) == 1
    assert folder.validate().all_passed and len(bound) == 1

    spec["parser_dialect"] = "postgres"
    folder.sql("t", "select id from lookup(3)")
    for columns, outcome in [({"id": "int"}, "passed"), ({"x": "int"}, "failed"), ({}, "failed")]:
        folder.spec(spec | ({"sources": {"lookup": {"columns": columns}}} if columns else {}))
        assert folder.validate().outcome("t") == outcome
