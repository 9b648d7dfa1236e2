"""Whatever has been edited, watch mode says what a fresh run says."""

import json
import random
import re
import shutil
import signal
import subprocess
import sys
from functools import partial

import pytest

from napkin_core.checks.suite import Suite
from napkin_core.checks.watch import WatchedSuite

TABLES = [f"t{number}" for number in range(7)]
JSON = ("--format", "json")


class Editor:
    """Edits of every kind to a small project. Many of them are mistakes."""

    def __init__(self, folder, seed):
        self.folder, self.rng = folder, random.Random(seed)
        self.is_discovered, self.has_sources = seed % 2, seed % 4 < 3
        self.dialect = ("duckdb", "postgres", "bigquery")[seed % 3]
        for edit in (self.spec, self.include, self.schema, self.test_data, self.routine):
            edit()
        self.plugin()
        for name in TABLES:
            self.sql(name)

    def one(self, usual, *rare):
        return self.rng.choice(rare) if self.rng.random() < 0.15 else usual

    def sql(self, name=None):
        name, one = name or self.rng.choice(TABLES), self.one
        above = [f"m.{other}" for other in TABLES[: TABLES.index(name)]][-3:] or ["raw.a"]
        source = one(self.rng.choice(above), "raw.b", "RAW.B", "m.t6", "m.t3", "m.none")
        amount = self.rng.choice(["n", "n + 1 AS n", "{% include 'parts/n.inc' %} AS n"])
        amount = one(amount, "'x' AS n", "n AS k", "nn", "lib.f(n) AS n", "{{ factor() }} AS n")
        start = one("", "\n\n", "-- a note\n", f"CREATE TABLE m.{name} AS ", "CREATE TABLE m.z AS ")
        end = one("", " WHERE", " WHERE {{ missing }}", " WHERE id > 1", " WHERE odd(id)")
        self.folder.sql(f"m.{name}", f"{start}SELECT {one('id', '*')}, {amount} FROM {source}{end}")

    def include(self):
        text = self.one(f"n * {self.rng.randrange(3)}", "\nnn", "'x'", "{% include 'm.inc' %}")
        self.folder.write("sql/parts/n.inc", text.encode())

    def inner_include(self):
        self.folder.write(self.rng.choice(["sql/m.inc", "sql/parts/m.inc"]), self.one("n", "o"))

    def schema(self):
        fields = [{"name": "id", "type": "int"}, {"name": self.one("n", "k"), "type": "int"}]
        name = self.one("raw.b", "m.t2", "m.t5") if self.has_sources else "m.t2"
        self.folder.write(f"schemas/{name}.json", self.one(json.dumps(fields), "["))

    def test_data(self):
        case = f"tests/m.{self.rng.choice(['t1', 't2'])}/sums"
        self.folder.write(f"{case}/raw.a.csv", "id,n\n1,1\n") if self.has_sources else None
        self.expectation(case)

    def expectation(self, case="tests/m.t1/sums"):
        self.folder.write(f"{case}/expect.csv", f"id,n\n1,{self.rng.randrange(1, 4)}\n")

    def routine(self):
        body = self.one("x + 1", "y", "x + (SELECT max(n) FROM m.t0)")
        text = {
            "duckdb": f"CREATE MACRO lib.f(x) AS {body}",
            "postgres": f"CREATE FUNCTION lib.f(x int) RETURNS int LANGUAGE sql RETURN {body}",
            "bigquery": f"CREATE FUNCTION lib.f(x INT64) AS ({body})",
        }
        self.folder.write("routines/f.sql", text[self.dialect])

    def plugin(self):
        self.folder.write("specs/factor.txt", self.one("2", "nn"))
        self.folder.write("specs/hooks.py", PLUGIN + self.one("", "oops", "\n# more\n"))

    def plugins_data(self):
        self.folder.write("specs/factor.txt", self.rng.choice(["2", "nn", "'x'"]))

    def spec(self):
        one, rule = self.one, {"sql": "SELECT n FROM m.t1 WHERE n < 0"}
        tables = {f"m.{name}": {} for name in TABLES}
        tables["m.t3"] = {"columns": {"id": "int", "n": "int"}, "ignore_deps": one([], ["m.t6"])}
        tables["m.t0"] = {"assertions": [rule], "ignore_deps": ["m.t3"]}
        tables["m.t4"] = {"reads": ["m.t3"], "ignore": one([], ["unknown-column"], ["cycle"])}
        key = one({}, {"key": ["id"]})
        spec = {
            "parser_dialect": self.dialect,
            "plugins": ["hooks.py"],
            "discover": {"routines": [{"files": "../routines/*.sql", "name": "lib.{stem}"}]},
            "tables": {n: t for n, t in tables.items() if t or not self.is_discovered},
            "selectors": {"below": {"steps": "--from m.t4", "expect": ["m.t4", "m.t5", "m.t6"]}},
            **one({}, {"tabels": {}}, {"format": {"check": True}}),
        }
        if self.is_discovered:
            spec["discover"]["tables"] = [{"files": "../sql/**/*.sql"}]
        if self.has_sources:
            spec["sources"] = {"raw.a": {"columns": {"id": "int", "n": one("int", "date")}, **key}}
        self.folder.spec(spec)

    def new_file(self):
        self.folder.write(self.rng.choice(["sql/m/extra.sql", "sql/m.t1.sql"]), "SELECT 1 AS id")

    def delete(self):
        kinds = ("sql/**/*.*", "schemas/*", "tests/*/*/*", "tests/*", "tests")
        if paths := sorted(self.folder.path.glob(self.rng.choice(kinds))):
            path = self.rng.choice(paths)
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def edit(self, is_stuck):
        """Tries to mend a project that cannot be loaded, so that most edits meet one that can."""
        small = [self.include, self.inner_include, self.expectation, self.plugins_data]
        large = [self.spec, self.schema, self.routine, self.plugin, self.test_data]
        if is_stuck:
            shutil.rmtree(self.folder.path / "schemas", ignore_errors=True)
            return [edit() for edit in (self.spec, self.plugin, self.schema, self.sql)]
        edits = [*[self.sql] * 16, *small * 2, *large, self.new_file, self.delete]
        return [edit() for edit in self.rng.sample(edits, self.rng.choice([1, 1, 2]))]


PLUGIN = """
from pathlib import Path

def napkin_template_environment(environment):
    environment.globals["factor"] = Path(__file__).with_name("factor.txt").read_text
"""


@pytest.mark.parametrize("seed", [2, 4, 19])
def test_after_any_edits_the_verdicts_are_those_of_a_fresh_run(folder, watch, seed):
    editor, outcomes = Editor(folder, seed), set()
    flags = [*JSON, *["--from", "m.t2"] * (seed % 5 == 4)]

    def edits():
        fresh = None
        for _ in range(16):
            editor.edit(is_stuck=fresh is not None and fresh.status == 2)
            watched = yield
            fresh = folder.napkin("validate", "--no-cache", *flags)
            assert watched.out.splitlines() == fresh.out.splitlines()
            outcomes.add(fresh.out)

    watch(edits(), "validate", *flags)
    assert len(outcomes) > 3


def files_in(path):
    return {f.relative_to(path): f.read_bytes() for f in path.rglob("*") if f.is_file()}


@pytest.mark.parametrize("seed", [0])
def test_after_any_edits_the_dump_is_that_of_a_fresh_run(folder, watch, monkeypatch, seed):
    monkeypatch.setenv("PATH", "")
    editor, dumps = Editor(folder, seed), set()

    def edits():
        fresh = None
        for _ in range(15):
            editor.edit(is_stuck=fresh is not None and fresh.status == 2)
            yield
            fresh = folder.napkin("dump", "-o", ".fresh")
            if fresh.status != 2:
                assert files_in(folder.path / "dump") == files_in(folder.path / ".fresh")
                dumps.add(folder.read("dump/dump.json"))

    watch(edits(), "dump")
    assert len(dumps) > 3


@pytest.fixture
def chain(folder):
    spec = {"discover": {"tables": [{"files": "../sql/*.sql"}]}, "secrets": ["token"]}
    sources = {"raw": {"columns": {"id": "int"}}}
    folder.spec(spec | {"vars": {"token": "hunter22"}, "sources": sources})
    folder.sql("a", "SELECT id FROM raw")
    folder.sql("b", "SELECT id, {% include 'x.inc' %} AS x FROM a")
    folder.sql("c", "SELECT id FROM b")
    folder.write("sql/x.inc", "1")
    folder.write("tests/a/one/expect.csv", "id\n1\n")
    folder.write("tests/a/one/raw.csv", "id\n1\n")


@pytest.mark.parametrize(
    ("file", "text", "redone"),
    [
        ("sql/c.sql", "SELECT x FROM b", "c"),
        ("sql/a.sql", "SELECT (id) AS id FROM raw", "a a::test_one"),
        ("sql/a.sql", "SELECT id, 2 AS more FROM raw", "a a::test_one b"),
        ("sql/x.inc", "(1)", "b"),
        ("tests/a/one/expect.csv", "id\n2\n", "a::test_one"),
    ],
)
def test_only_what_an_edit_affects_is_redone(folder, chain, watch, monkeypatch, file, text, redone):
    evaluated, evaluate = [], Suite._evaluate

    def noting(suite, check):
        if not (check.is_quick and check.is_quick()):
            evaluated.append(check.id.removeprefix("tables::").removesuffix("::dry_run"))
        return evaluate(suite, check)

    def edits():
        monkeypatch.setattr(Suite, "_evaluate", noting)
        # As vim saves.
        folder.write("sql/.a.sql.swp", "")
        (folder.path / file).rename(folder.path / f"{file}~")
        folder.write(file, text)
        assert f"after {file};" in (yield).err

    watch(edits(), "validate")
    assert evaluated == ["spec", *redone.split()]


def test_a_module_that_a_plugin_imports_is_loaded_again(folder, watch):
    folder.spec({"plugins": ["hooks.py"]})
    folder.write(
        "specs/hooks.py",
        """
        from watched_neighbour import NAME
        def napkin_tables():
            return {NAME: {"create_action": {"sql_query": {"query": "SELECT 1 AS id"}}}}
        """,
    )
    folder.write("specs/watched_neighbour.py", "NAME = 'old'")

    def edits():
        folder.write("specs/watched_neighbour.py", "NAME = 'newer'")
        assert "tables::newer::dry_run" in (yield).out

    assert watch(edits(), "validate", *JSON).status == 0


@pytest.mark.parametrize("flags", [(), ("--rolling",)])
def test_a_terminal_is_cleared_unless_the_output_rolls(folder, watch, monkeypatch, flags):
    folder.napkin("init", "-c")
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True, raising=False)

    def edits():
        folder.edit("sql/shop/paid_orders.sql", "customer", "nothing_known")
        screens = (yield).out.split("\x1b[2J")
        assert len(screens) == (1 if flags else 3)
        assert all("unknown-column" in screen for screen in screens[-2:])
        assert "probing" not in screens[-1]

    assert watch(edits(), "validate", *flags).status == 1


def test_a_save_during_the_probes_starts_a_new_round(folder, watch, monkeypatch):
    folder.napkin("init", "-c")
    file, rounds = folder.path / "sql/shop/daily_revenue.sql", []
    run_until_edited = WatchedSuite.run_until_edited

    def saving_first(suite, checks):
        if not rounds:
            with suite.project.watcher.by(None):
                file.write_text("SELECT nope FROM raw.orders")
        rounds.append(suite)
        run_until_edited(suite, checks)

    def edits():
        assert len(rounds) == 2
        yield

    monkeypatch.setattr(WatchedSuite, "run_until_edited", saving_first)
    monkeypatch.setattr(WatchedSuite, "_helpers_for", lambda *_: (1, 1))
    assert watch(edits(), "validate").status == 1


def test_a_comparison_with_git_follows_the_edits_and_starts_no_round_itself(folder, chain, watch):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Start"]):
        subprocess.run(["git", *command], check=True, capture_output=True)

    def edits():
        folder.sql("c", "SELECT x FROM b")
        printed = yield
        assert "c.id is removed" in printed.out and "OK: 2 passed" in printed.out
        assert "after sql/c.sql;" in printed.err
        assert (yield) is printed

    assert watch(edits(), "validate", "--since", "HEAD", "--only", "changed:HEAD").status == 0


def test_rolling_needs_watching(folder, chain):
    assert "goes with --interactive" in folder.napkin("validate", "--rolling").err


def test_a_real_process_waits_for_edits_until_it_is_interrupted(folder, chain):
    command = [sys.executable, "-m", "napkin_core", "validate", "-i"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # A shell's background job ignores SIGINT, and so would its children.
    hear = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, preexec_fn=hear, **pipes) as process:

        def verdict():
            lines = [process.stdout.readline()]
            while lines[-1] and not re.search("Ctrl-C", lines[-1]):
                lines.append(process.stdout.readline())
            return "".join(lines)

        try:
            assert "OK: 5 passed" in verdict()
            folder.sql("c", "SELECT hunter22 FROM b")
            assert 'unknown-column: b has no column "***"' in verdict()
            process.send_signal(signal.SIGINT)
            assert (process.wait(60), process.stdout.read().strip()) == (1, "")
        finally:
            process.kill()


def test_an_edited_seed_is_read_again(folder, watch):
    table = {"create_action": {"load_file": {"source": "../t.csv"}}, "columns": {"id": "int"}}
    folder.spec({"tables": {"t": table}})
    folder.write("t.csv", "id\n1\n")

    def edits():
        folder.write("t.csv", "id\nx\n")
        assert "bad-cell" in (yield).out
        folder.write("t.csv", "id\n2\n")
        assert "bad-cell" not in (yield).out

    assert watch(edits(), "validate", *JSON).status == 0
