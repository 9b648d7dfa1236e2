"""SQL in a store: fsspec's memory store, and a GCS emulator on loopback."""

import socket
import sys
import uuid
from contextlib import closing
from typing import NamedTuple

import fsspec
import pytest

FILES = {
    "sql/shop/paid.sql": b"\xef\xbb\xbfselect id\r\nfrom raw.orders\r\n{% include 'where.txt' %}",
    "sql/shop/where.txt": b"where id > 0",
    "sql/shop/daily/query.sql": b"select count(*) as n from shop.paid",
    "sql/shop/daily/schema.yaml": b"fields: [{name: n, type: INT64}]",
    "sql/old/gone.sql": b"not SQL",
    "sql/.hidden/gone.sql": b"not SQL",
    "sql-other/gone.sql": b"not SQL",
}


class Bucket(NamedTuple):
    system: fsspec.AbstractFileSystem
    scheme: str
    name: str

    def url(self, key):
        return f"{self.scheme}://{self.name}/{key}"

    def put(self, key, content):
        self.system.pipe_file(self.url(key), content)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def emulator():
    """Without these settings Google's libraries look for a cloud metadata server."""
    with pytest.MonkeyPatch.context() as patch:
        port = free_port()
        patch.setenv("NO_GCE_CHECK", "true")
        patch.setenv("GCSFS_NO_TELEMETRY", "1")
        patch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
        patch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
        from gcp_storage_emulator.server import create_server

        server = create_server("127.0.0.1", port, in_memory=True)
        server.start()
        yield fsspec.filesystem("gs", token="anon", skip_instance_cache=True)
        server.stop()


def filled(system, scheme):
    bucket = Bucket(system, scheme, f"b{uuid.uuid4().hex}")
    system.mkdir(bucket.name)
    for key, content in FILES.items():
        bucket.put(key, content)
    return bucket


@pytest.fixture(scope="module", params=["memory", pytest.param("gs", marks=pytest.mark.gcs)])
def store(request):
    """Set up before pytester, which would forget gcsfs, and that cannot be imported twice."""
    is_gcs = request.param == "gs"
    system = request.getfixturevalue("emulator") if is_gcs else fsspec.filesystem("memory")
    return system, request.param


@pytest.fixture
def bucket(store, folder):
    bucket = filled(*store)
    rule = {"files": bucket.url("sql/**/*.sql"), "exclude": ["old/**"]}
    folder.spec(
        {"discover": {"tables": [rule]}, "sources": {"raw.orders": {"columns": {"id": "int"}}}}
    )
    return bucket


def test_discovered_files_are_checked_with_their_includes_and_contracts(folder, bucket):
    report = folder.validate()
    assert report.all_passed
    assert report.outcome("shop.daily", "contract") == "passed"
    assert "where id > 0" in folder.napkin("describe", "shop.paid").out
    assert folder.napkin("dump").status == 0
    assert folder.napkin("lineage", "check").status == 0


def test_an_edge_names_the_bucket(folder, bucket):
    assert folder.napkin("lineage", "map").json["shop.paid"]["raw.orders"] == {
        "type": {"gs": "gcs"}.get(bucket.scheme, bucket.scheme),
        "file": "sql/shop/paid.sql",
        "uri": bucket.url("sql/shop/paid.sql"),
        "line": 2,
        "line_str": "from raw.orders",
        "bucket": bucket.name,
    }


def test_a_mistake_is_told_at_its_url_and_line(folder, bucket):
    assert folder.validate().all_passed
    bucket.put("sql/shop/paid.sql", b"select\n  idd from raw.orders")
    error = folder.validate().error
    assert (error["file"], error["line"]) == (bucket.url("sql/shop/paid.sql"), 2)
    assert error["source"] == "  idd from raw.orders"


def test_a_folder_or_a_source_may_be_a_url_and_runs(folder, bucket):
    orders = {"create_action": {"sql_query": {"query": "select 7 as id"}}}
    named = {"create_action": {"sql_file": {"source": bucket.url("sql/shop/paid.sql")}}}
    tables = {"raw.orders": orders, "shop.paid": {}, "shop.daily": {}, "named": named}
    folder.spec({"sql_folder": bucket.url("sql"), "tables": tables})
    assert folder.napkin("run").status == 0
    assert folder.napkin("query", "run", "named", "--format", "json").json == [{"id": 7}]
    assert bucket.url("sql/old/gone.sql") in folder.napkin("lineage", "check").out


@pytest.mark.parametrize("slip", [("sql/**", "sqll/**"), ("://b", "://no")])
def test_a_glob_that_matches_nothing_is_an_error(folder, bucket, slip):
    folder.edit("specs/spec.yaml", *slip)
    run = folder.napkin("validate")
    assert run.status == 2
    assert f"no file matches {bucket.scheme}://" in run.err


def test_pytest_checks_files_in_a_store(folder, pytester):
    bucket = filled(fsspec.filesystem("memory"), "memory")
    folder.spec({"discover": {"tables": [{"files": bucket.url("sql/old/*.sql")}]}})
    result = pytester.runpytest("--napkin-spec=specs/spec.yaml")
    assert result.parseoutcomes()["failed"] == 1
    assert f"{bucket.url('sql/old/gone.sql')}:1:" in result.stdout.str()


def test_a_file_url_is_a_local_path(folder):
    folder.sql("a", "select 1 as a")
    folder.spec({"discover": {"tables": [{"files": f"file://{folder.path}/sql/*.sql"}]}})
    assert folder.validate().outcome("a") == "passed"


def test_a_missing_extra_is_named(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    folder.spec({"discover": {"tables": [{"files": "gs://bucket/*.sql"}]}})
    run = folder.napkin("lineage")
    assert run.status == 2
    assert "cannot read gs://bucket/: it needs the gcs extra" in run.err


def test_an_unknown_kind_of_store_is_named(folder):
    folder.spec({"discover": {"tables": [{"files": "nosuch://bucket/*.sql"}]}})
    assert "nosuch" in folder.validate().error["message"]


@pytest.mark.gcs
def test_a_stairlight_folder_includes_a_bucket(folder, emulator):
    bucket = filled(emulator, "gs")
    url = bucket.url("sql/shop/daily/query.sql")
    include = f"{{type: gcs, bucket: {bucket.name}, regex: '^sql/shop/.*\\.sql$'}}"
    folder.write("stairlight.yaml", f"include: [{include}]")
    folder.write("mapping.yaml", f"mapping: [{{uri: '{url}', tables: [{{table: p.d.t}}]}}]")
    edge = folder.napkin("lineage", "-c", ".").json["p.d.t"]["shop.paid"]
    assert (edge["type"], edge["uri"], edge["bucket"]) == ("gcs", url, bucket.name)
    assert folder.napkin("lineage", "check", "-o", "new.yaml").status == 1
    assert f'uri: "{bucket.url("sql/shop/paid.sql")}"' in folder.read("new.yaml")


@pytest.mark.gcs
def test_a_store_that_does_not_answer_is_one_message(folder, emulator, monkeypatch):
    folder.spec({"discover": {"tables": [{"files": "gs://bucket/*.sql"}]}})
    with closing(socket.socket()) as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        run = folder.napkin("lineage")
    assert run.status == 2
    assert "unreadable-file: cannot read gs://bucket/: Cannot connect" in run.err.splitlines()[0]
    assert "Traceback" not in run.err


def test_publish_uploads_the_libraries_of_routines(folder, bucket):
    folder.spec({"discover": {"routines": [{"files": "../udf/*.sql"}]}})
    folder.write("udf/one.sql", "CREATE MACRO one() AS 1")
    folder.write("js/zip/a.js", "var a;")
    name = bucket.name if bucket.scheme == "gs" else bucket.url("")
    flags = ["--dependency-dir", "js", "--gcs-bucket", name, "--gcs-path", "/lib/"]
    url = bucket.url("lib/zip/a.js")
    assert f"to {url}\n" in folder.napkin("routine", "publish", "--dry-run", *flags).out
    assert not bucket.system.exists(url)
    assert folder.napkin("routine", "publish", *flags).status == 0
    assert bucket.system.cat_file(url) == b"var a;"
    assert "needs both" in folder.napkin("routine", "publish", *flags[:2]).err
