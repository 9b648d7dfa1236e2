"""Windows, as far as its paths and code pages can be played here, and other versions of Python."""

import ast
import ntpath
import os
import subprocess
import sys
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest

import napkin_core
from napkin_core.common import files, remote_files
from napkin_core.diagnostics import Place
from napkin_core.project import backends

SOURCE = Path(napkin_core.__file__).parent


class WindowsPath(PureWindowsPath):
    @classmethod
    def cwd(cls):
        return cls("C:/project")

    def expanduser(self):
        return self


@pytest.fixture
def windows(monkeypatch):
    for module in (files, remote_files, backends):
        monkeypatch.setattr(module, "Path", WindowsPath)
    monkeypatch.setattr(files, "os", SimpleNamespace(path=ntpath))


def test_a_file_on_another_drive_is_named_in_full(windows):
    assert files.shown(WindowsPath("D:/sql/t.sql")) == "D:/sql/t.sql"
    assert files.shown(WindowsPath("C:/project/sql/t.sql")) == "sql/t.sql"


@pytest.mark.parametrize("base", ["C:/project/specs", "//server/share/specs"])
def test_a_stores_url_stays_one_on_windows(windows, base):
    assert files.shown(files.located("gs://b/a", WindowsPath(base)) / "t.sql") == "gs://b/a/t.sql"
    assert files.located("file:///D:/sql", WindowsPath(base)) == WindowsPath("D:/sql")


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("duckdb:///D:/d/w.duckdb", "D:/d/w.duckdb"),
        ("duckdb://D:/d/w.duckdb", "D:/d/w.duckdb"),
        ("sqlite:D:\\d\\w.db", "D:/d/w.db"),
        ("duckdb:///d/w.duckdb", "C:/d/w.duckdb"),
        ("duckdb:../w.duckdb", "C:/project/w.duckdb"),
    ],
)
def test_a_databases_url_may_name_a_drive(windows, url, path):
    base = WindowsPath("C:/project/specs")
    assert backends.Url(url, base, Place(base)).path == WindowsPath(path)


def test_output_in_a_code_page_loses_no_character(folder):
    folder.spec({"tables": {"t": {}}})
    folder.sql("t", "SELECT '東京 →' AS a")
    command = [sys.executable, "-m", "napkin_core", "describe", "t"]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True
    )
    assert (done.returncode, "'東京 →'" in done.stdout.decode()) == (0, True)


def test_sqlite_gets_only_its_file_by_position_as_python_3_15_demands():
    texts = (path.read_text(encoding="utf-8") for path in SOURCE.rglob("*.py"))
    nodes = (node for text in texts if "sqlite3" in text for node in ast.walk(ast.parse(text)))
    calls = (node for node in nodes if isinstance(node, ast.Call))
    assert {len(c.args) for c in calls if ast.unparse(c.func) == "sqlite3.connect"} == {1}


def generated(folder, own, other, **settings):
    dags = {"a": {"schedule_interval": other}, "b": {"schedule_interval": own, **settings}}
    dags = {name: said | {"start_date": "2024-01-01"} for name, said in dags.items()}
    folder.spec({"dags": dags, "tables": {name: {"schedule": {"dag": name}} for name in dags}})
    folder.sql("a", "SELECT 1 AS id")
    folder.sql("b", "SELECT id FROM a")
    assert folder.napkin("dag", "generate").status == 0
    return ast.parse(folder.read("dags/b.py"), feature_version=(3, 10))


def test_a_dag_needs_nothing_that_python_3_10_lacks(folder):
    imports = (
        n for n in ast.walk(generated(folder, "daily", "3h")) if isinstance(n, ast.ImportFrom)
    )
    names = {alias.name for node in imports if node.module == "datetime" for alias in node.names}
    assert names == {"datetime", "timedelta", "timezone"}


@pytest.mark.parametrize(
    ("own", "other", "settings", "hours"),
    [
        ("hourly", "0 23 * * *", {}, 6),
        ("0 4 * * *", "0 2 * * *", {}, 6),
        ("0 2 * * *", "30 23 * * *", {}, 27.5),
        ("1d", "0 4 * * 1", {"wait_timeout": "30m"}, 4.5),
    ],
)
def test_a_sensor_gives_up_some_hours_after_the_other_run_is_due(
    folder, own, other, settings, hours
):
    nodes = ast.walk(generated(folder, own, other, **settings))
    (timeout,) = (n.value for n in nodes if isinstance(n, ast.keyword) and n.arg == "timeout")
    assert timeout.value == hours * 3600
