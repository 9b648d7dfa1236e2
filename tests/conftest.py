import importlib
import json
import pkgutil
import sys
import textwrap
import uuid
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
import sqlglot

import engine_servers
import napkin_core
import pytest_napkin
from databases import FEATURES
from napkin_core.cli.main import main

# An xdist worker's main module has no file, from which PySpark infers that it runs its doctests.
vars(sys.modules["__main__"]).setdefault("__file__", __file__)

# pytester forgets the modules that a test imports, and a second import makes classes of its own.
for package in (napkin_core, pytest_napkin, sqlglot):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not module.name.endswith("__main__"):
            # Those of engines need their extras.
            with suppress(ImportError):
                importlib.import_module(module.name)


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Report:
    """What `napkin validate --format json` printed."""

    def __init__(self, run):
        assert run.out, run.err
        self.status = run.status
        self.checks = {check["id"]: check for check in run.json["checks"]}
        self.outcomes = {id: check["outcome"] for id, check in self.checks.items()}
        self.diagnostics = [d for check in self.checks.values() for d in check["diagnostics"]]
        self.codes = [diagnostic["code"] for diagnostic in self.diagnostics]

    def __repr__(self):
        lines = ["{file}:{line}:{column}: {code}: {message}".format(**d) for d in self.diagnostics]
        return "\n".join([str(self.outcomes), *lines])

    @property
    def all_passed(self):
        return set(self.outcomes.values()) == {"passed"} and not self.diagnostics

    @property
    def error(self):
        """The only one."""
        (error,) = (d for d in self.diagnostics if d["severity"] == "error")
        return error

    def outcome(self, table, check="dry_run"):
        return self.outcomes[f"tables::{table}::{check}"]


class Folder:
    """A project in the working directory, used as people use it."""

    def __init__(self, path, capsys):
        self.path = path
        self._capsys = capsys

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).removeprefix("\n").encode()
        path.write_bytes(content)
        return path

    def spec(self, content):
        text = content if isinstance(content, str) else json.dumps(content, indent=2)
        return self.write("specs/spec.yaml", text)

    def sql(self, table, text):
        return self.write(f"sql/{table.replace('.', '/')}.sql", text)

    def read(self, name):
        return (self.path / name).read_text(encoding="utf-8")

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new).encode())

    def copy(self, source):
        for file in filter(Path.is_file, source.rglob("*")):
            if not {"data", ".pytest_cache", "__pycache__"} & set(file.relative_to(source).parts):
                self.write(file.relative_to(source), file.read_bytes())

    def napkin(self, *arguments):
        self._capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        return Run(status, *self._capsys.readouterr())

    def validate(self, *arguments):
        return Report(self.napkin("validate", "--format", "json", *arguments))


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    path = tmp_path_factory.getbasetemp() / "caches" / uuid.uuid4().hex
    monkeypatch.setenv("NAPKIN_CACHE_DIR", str(path))
    return path


@pytest.fixture(autouse=True)
def internal_errors(tmp_path_factory, monkeypatch):
    """Any internal error fails the test, in whichever process it was.

    A test that causes one on purpose calls this fixture, which gives the tracebacks so far.
    """
    log = tmp_path_factory.getbasetemp() / f"crashes-{uuid.uuid4().hex}.log"
    monkeypatch.setenv("NAPKIN_CRASH_LOG", str(log))

    def take():
        text = log.read_text(encoding="utf-8") if log.exists() else ""
        log.unlink(missing_ok=True)
        return text

    yield take
    if tracebacks := take():
        pytest.fail(f"napkin itself failed:\n{tracebacks}", pytrace=False)


@pytest.fixture
def folder(pytester, capsys):
    return Folder(pytester.path, capsys)


@pytest.fixture(scope="session")
def postgres_server():
    from postgres_server import running_server

    with running_server() as new_database:
        yield new_database


@pytest.fixture
def postgres(postgres_server):
    database = postgres_server()
    yield database
    database.drop()


def pytest_collection_modifyitems(items):
    def applies(item):
        engine = getattr(item, "callspec", None) and item.callspec.params.get("db")
        needed = (feature for mark in item.iter_markers("needs") for feature in mark.args)
        return all(engine in FEATURES[feature] for feature in needed)

    items[:] = filter(applies, items)


@pytest.fixture(scope="session")
def bigquery_port(tmp_path_factory):
    with engine_servers.bigquery_emulator(tmp_path_factory.mktemp("bigquery")) as port:
        yield port


@pytest.fixture(scope="session")
def sail_port(tmp_path_factory):
    with engine_servers.sail(tmp_path_factory.mktemp("sail")) as port:
        yield port


@pytest.fixture(scope="session")
def spark_port(tmp_path_factory):
    with engine_servers.apache_spark(tmp_path_factory.mktemp("spark")) as port:
        yield port


@pytest.fixture
def bigquery(bigquery_port, monkeypatch):
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    with closing(engine_servers.BigQuery(bigquery_port)) as server:
        yield server


@pytest.fixture
def delta(sail_port, tmp_path):
    with closing(engine_servers.Spark(sail_port, tmp_path, is_delta=True)) as server:
        yield server


@pytest.fixture
def spark(spark_port, tmp_path):
    with closing(engine_servers.Spark(spark_port, tmp_path, is_delta=False)) as server:
        yield server
