"""A new loader comes from one plugin file, and its entries are like any other."""

import subprocess

import pytest

from napkin_core.checks.watch import FileWatcher
from napkin_core.common.flags import GivenFlag, Request
from napkin_core.project.project import Project

PLUGIN = '''
import re

from napkin_core.project.loaders.base import Loader

BLOCK = re.compile(r"^== (\\w+) (\\S+) ?(.*)\\n((?:(?!==).*\\n)*)", re.M)


class Notebook(Loader):
    """Reads one file of blocks, each under a line `== KIND NAME TAG`."""

    schema = {
        "type": "object",
        "properties": {"file": {"type": "string", "pattern": "[.]nb$"}, "vars": True},
        "required": ["file"],
        "additionalProperties": False,
    }

    def blocks(self, kind):
        text = self.read(self.path("file"))
        for block in BLOCK.finditer(text.value):
            if block[1] == kind:
                yield block[2], text.place(*block.span(2)), text.slice(*block.span(4)), block[3]

    def tables(self):
        for name, place, sql, tag in self.blocks("table"):
            yield self.table(name, place, sql, tags=[tag], vars=self.settings.map("vars"))

    def sources(self):
        for name, place, body, _ in self.blocks("source"):
            yield self.source(name, place, columns=dict(map(str.split, body.value.splitlines())))

    def routines(self):
        for name, place, sql, _ in self.blocks("routine"):
            yield self.routine(name, place, sql)


def napkin_loaders():
    return {"notebook": Notebook}
'''
NOTEBOOK = """\
== source raw.orders
id int
cents int
== routine euros
CREATE MACRO euros(cents) AS cents / 100;
== table sales daily
SELECT id,
  euros(cents) AS amount
FROM raw.orders
== table total weekly
SELECT sum(amount) AS amount
FROM sales
"""
SPEC = """\
plugins: notebook.py
notebook:
  file: ../shop.nb
"""


@pytest.fixture(autouse=True)
def project(folder):
    folder.write("specs/notebook.py", PLUGIN)
    folder.write("shop.nb", NOTEBOOK)
    folder.spec(SPEC)


def loaded():
    return Project.load(Request((GivenFlag("spec-file", "specs/spec.yaml"),)))


def place_of(error):
    return error["file"], error["line"], error["column"]


def test_its_tables_source_and_routine_are_checked(folder):
    report = folder.validate()
    assert report.all_passed, report
    assert report.outcome("sales") == report.outcome("total") == "passed"
    assert any(id.startswith("routines::euros") for id in report.checks)
    assert {c["table"] for c in folder.validate("--only", "tag:weekly").checks.values()} == {
        None,
        "total",
    }


def test_its_tables_are_built(folder):
    folder.edit("shop.nb", "FROM raw.orders", "FROM (SELECT 1 AS id, 250 AS cents)")
    run = folder.napkin("run")
    assert run.status == 0, run.err
    assert "2.5" in folder.napkin("query", "run", "total").out


@pytest.mark.parametrize(
    ("old", "new", "code", "line", "column"),
    [
        ("euros(cents) AS amount", "euros(cent) AS amount", "unknown-column", 8, 9),
        ("FROM sales", "FROM sale", "unknown-table", 12, 6),
        ("cents / 100", "cent / 100", "unknown-column", 5, 30),
        ("cents int", "cents nt", "unknown-type", 1, 11),
        ("table total", "table sales", "duplicate-name", 10, 10),
    ],
)
def test_a_mistake_is_reported_in_its_own_file(folder, old, new, code, line, column):
    assert folder.validate().all_passed
    folder.edit("shop.nb", old, new)
    found = {(d["code"], *place_of(d)) for d in folder.validate().diagnostics}
    assert (code, "shop.nb", line, column) in found


def test_the_spec_is_laid_over_what_it_gives(folder):
    folder.spec(
        SPEC
        + "sources: {raw.orders: {columns: {id: {nullable: false}}}}\n"
        + "tables: {sales: {owners: ann}, total: {tags: [yearly]}}\n"
    )
    project = loaded()
    sales, total = project.tables.values()
    assert (sales.tags, sales.owners, total.tags) == (("daily",), ("ann",), ("yearly",))
    assert (sales.at(type(sales).tags).line, sales.at(type(sales).owners).line) == (6, 5)
    first, second = project.sources[0].declared.columns
    assert first.type == second.type and first.type.is_known
    assert (first.declaration.nullable, second.declaration.nullable) == (False, True)


def test_the_spec_may_replace_its_sql(folder):
    folder.spec(SPEC + "tables: {total: {create_action: {sql_file: {source: mine.sql}}}}")
    folder.write("sql/mine.sql", "SELECT nothing FROM sales")
    assert place_of(folder.validate().error) == ("sql/mine.sql", 1, 8)


def test_a_name_that_discovery_gives_too_is_an_error(folder):
    folder.spec(SPEC + "discover: {tables: [{files: ../sql/*.sql}]}")
    folder.sql("sales", "SELECT 1 AS id")
    error = folder.validate().error
    assert (error["code"], error["line"]) == ("duplicate-name", 6)
    assert "sql/sales.sql" in error["hint"]


@pytest.mark.parametrize(
    ("old", "new", "message", "line"),
    [
        ("file:", "vars: {}\n  files: a\n  file:", 'unknown key "files" in "notebook"', 4),
        ("../shop.nb", "[1]", '"file" must be text', 3),
        ("../shop.nb", "../shop.txt", '"file" is not valid', 3),
        ("../shop.nb", "../shops.nb", "shops.nb does not exist", 3),
        ("plugins: notebook.py", "", 'unknown key "notebook" in the spec', 2),
        ("notebook:", "notbook:", 'unknown key "notbook" in the spec', 2),
    ],
)
def test_its_key_is_validated_by_its_schema(folder, old, new, message, line):
    folder.edit("specs/spec.yaml", old, new)
    error = folder.validate().error
    assert message in error["message"]
    assert (error["file"], error["line"]) == ("specs/spec.yaml", line)


def test_a_spec_is_validated_again_when_the_schema_changes(folder):
    assert folder.validate().all_passed
    folder.edit("specs/notebook.py", '["file"]', '["file", "vars"]')
    assert folder.validate().error["message"] == '"notebook" needs "vars"'


def test_it_does_not_run_without_its_key(folder):
    folder.spec("plugins: notebook.py")
    assert not loaded().tables


@pytest.mark.parametrize(
    ("old", "new", "message", "line_holds"),
    [
        ('self.path("file")', 'self.path("fil")', "KeyError", "self.read"),
        ("yield self.routine(name, place, sql)", "yield name", "RoutineFile", "class Notebook"),
        ('"type": "object"', '"type": "map"', "JSON Schema", "class Notebook"),
        ('{"notebook": Notebook}', '{"tables": Notebook}', "already has a key", "class Notebook"),
        (
            '{"notebook": ',
            '{"spec": Notebook, "notebook": ',
            "napkin's own loader",
            "class Notebook",
        ),
        ('{"notebook": Notebook}', "[Notebook]", "a dict of Loader classes", "napkin_loaders"),
    ],
)
def test_a_mistake_in_the_loader_is_reported_in_the_plugin(folder, old, new, message, line_holds):
    folder.edit("specs/notebook.py", old, new)
    error = folder.validate().error
    assert error["code"] == "plugin-error"
    assert message in error["message"] and line_holds in error["source"]


def test_the_settings_that_it_gives_are_validated(folder):
    folder.edit("specs/notebook.py", "tags=[tag]", "tag=tag")
    error = folder.validate().error
    assert (error["code"], *place_of(error)) == ("unknown-key", "shop.nb", 6, 10)


def test_a_secret_that_it_gives_is_redacted(folder):
    folder.spec(SPEC + "secrets: [token]")
    folder.edit("specs/notebook.py", 'self.settings.map("vars")', '{"token": "hunter2_key"}')
    folder.edit("shop.nb", "SELECT id,", "SELECT {{ token }},")
    run = folder.napkin("validate")
    assert run.status == 1 and "unknown-column" in run.out
    assert "hunter2_key" not in run.out + run.err


def test_a_revision_has_its_files_even_outside_the_project(folder):
    folder.write("project/specs/notebook.py", PLUGIN)
    folder.write("project/specs/spec.yaml", SPEC.replace("../", "../../"))
    for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "first"]):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        subprocess.run(["git", *identity, *command], check=True, capture_output=True)
    folder.edit("shop.nb", "sum(amount)", "max(amount)")
    report = folder.validate("-s", "project/specs/spec.yaml", "--only", "changed:main")
    assert {check["table"] for check in report.checks.values()} - {None} == {"total"}


def test_watch_mode_sees_its_files(folder, monkeypatch, capsys):
    rounds = []

    def wait(readings):
        rounds.append(capsys.readouterr().out)
        if len(rounds) == 2:
            raise KeyboardInterrupt
        folder.edit("shop.nb", "sum(amount)", "sum(amounts)")
        assert readings.changed()

    monkeypatch.setattr(FileWatcher, "wait", wait)
    folder.napkin("validate", "-i")
    assert "unknown-column" not in rounds[0] and "shop.nb:11:12" in rounds[1]


def test_settings_are_recorded_in_the_spec_and_not_in_its_file(folder):
    folder.write("shop.yaml", NOTEBOOK)
    folder.edit("specs/spec.yaml", "shop.nb", "shop.yaml")
    folder.edit("specs/notebook.py", "[.]nb$", "[.]yaml$")
    assert folder.napkin("lineage", "record").status == 0
    assert folder.read("shop.yaml") == NOTEBOOK
    assert "reads: [sales]" in folder.read("specs/spec.yaml")
    assert folder.validate().all_passed


@pytest.mark.parametrize(
    "command",
    [("dump",), ("optimize",), ("routine", "info"), ("lineage", "check"), ("schema", "update")],
)
def test_other_commands_work_with_its_entries(folder, command):
    run = folder.napkin(*command)
    assert run.status == 0, run.out + run.err
    assert folder.read("shop.nb") == NOTEBOOK
    assert folder.validate().all_passed


def test_its_routine_is_renamed_where_it_stands(folder):
    run = folder.napkin("routine", "rename", "euros", "dollars")
    assert run.status == 0, run.err
    assert "MACRO dollars(cents)" in folder.read("shop.nb")
    assert folder.validate().all_passed


def test_a_schema_file_replaces_the_shape_that_it_gives(folder):
    shape = "Shape(tuple(Column(line.split()[0]) for line in body.value.splitlines()))"
    folder.edit("specs/notebook.py", "dict(map(str.split, body.value.splitlines()))", shape)
    imports = "from napkin_core.sql.types.columns import Column, Shape\n"
    folder.write("specs/notebook.py", imports + folder.read("specs/notebook.py"))
    assert list(loaded().sources[0].declared.names) == ["id", "cents"]
    folder.write("schemas/raw/orders.json", '[{"name": "total", "type": "INTEGER"}]')
    assert list(loaded().sources[0].declared.names) == ["total"]
