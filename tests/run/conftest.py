import pytest

from bigquery_service import proxy_to
from databases import ENGINES, Database, RemoteDatabase, database


@pytest.fixture(params=ENGINES)
def db(request, folder):
    """Every test that takes this is part of the conformance suite."""
    return database(request, folder)


@pytest.fixture
def duck(folder):
    return Database("duckdb", folder)


@pytest.fixture
def pg(folder, postgres):
    return Database("postgres", folder, postgres)


@pytest.fixture
def bq(folder, bigquery, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder.path / "config"))
    return RemoteDatabase("bigquery", folder, bigquery)


@pytest.fixture
def proxy(bq, bigquery_port):
    with proxy_to(bigquery_port) as server:
        bq.url = bq.url.replace(str(bigquery_port), str(server.server_port))
        yield server
