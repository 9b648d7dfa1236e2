"""What is BigQuery's own. What its emulator cannot show comes from a proxy on loopback."""

import json
import re
import stat
import threading
import urllib.request
from urllib.parse import parse_qsl, urlsplit

import pytest
import yaml

from bigquery_service import jobs, refusal
from engine_servers import free_port

pytestmark = pytest.mark.bigquery

ONE = {"sql": "select 1 as id"}


def test_layout_labels_and_limits_reach_the_service(bq, proxy):
    table = {"partition_by": {"column": "day"}, "cluster_by": ["id"], "labels": {"team": "data"}}
    options = {"labels": {"app": "shop"}, "timeout_seconds": 90, "maximum_bytes_billed": 10**9}
    sql = "select 1 as id, date '2024-03-01' as day"
    bq.spec({"t": table | {"sql": sql}}, backend_options=options)
    bq.run()
    stored = bq.server.client.get_table("main.t")
    assert (stored.time_partitioning.field, stored.labels) == ("day", {"team": "data"})
    settings = [job["configuration"] for job in jobs(proxy)]
    assert any("PARTITION BY day\nCLUSTER BY id" in each["query"]["query"] for each in settings)
    for each in settings:
        assert each["labels"] == {"tool": "napkin", "app": "shop"}
        assert (each["jobTimeoutMs"], each["query"]["maximumBytesBilled"]) == (
            "90000",
            "1000000000",
        )


def test_a_request_whose_answer_is_lost_is_sent_again_as_the_same_job(bq, proxy):
    def answer(path, body, forward):
        is_first = "INSERT INTO" in body and sum("INSERT INTO" in b for _, b in proxy.seen) == 1
        return refusal(503, "backendError", "try again") if is_first else forward()

    appended = ONE | {"create_action": {"incremental_append": {}}}
    bq.spec({"t": appended}, backend_options={"retry_seconds": 60})
    bq.run()
    proxy.answer = answer
    bq.run()
    first, second = (job for job in jobs(proxy) if "INSERT INTO" in json.dumps(job))
    assert first["jobReference"] == second["jobReference"]
    assert bq.rows("t") == [(1,), (1,)]


def test_a_job_is_started_anew_only_when_the_service_says_that_it_failed(bq, proxy):
    failed = {}

    def answer(path, body, forward):
        if "INSERT INTO" in body and not failed:
            problem = {"reason": "jobRateLimitExceeded", "message": "too many"}
            failed.update(json.loads(body), status={"state": "DONE", "errorResult": problem})
            failed["status"]["errors"] = [problem]
            return 200, failed
        return (200, failed) if failed and failed["jobReference"]["jobId"] in path else forward()

    appended = ONE | {"create_action": {"incremental_append": {}}}
    bq.spec({"t": appended}, backend_options={"retry_seconds": 60})
    bq.run()
    proxy.answer = answer
    bq.run()
    assert (bool(failed), bq.rows("t")) == (True, [(1,), (1,)])


def test_the_services_position_becomes_the_users(bq, proxy):
    def answer(path, body, forward):
        if "nope" not in body:
            return forward()
        lines = json.loads(body)["configuration"]["query"]["query"].split("\n")
        line, text = next((n, text) for n, text in enumerate(lines, 1) if "nope" in text)
        place = f"[{line}:{text.index('nope') + 1}]"
        return refusal(400, "invalidQuery", f"Unrecognized name: nope at {place}")

    proxy.answer = answer
    sql = "create temp function f() as (1);\nselect f() as a\nfrom src where nope"
    bq.spec({"t": {"sql": sql}})
    assert "sql/t.sql:3:16: database-error: Unrecognized name: nope\n" in bq.fail()


def test_a_guarded_table_is_read_with_a_filter_and_never_loses_a_policy_tag(bq, proxy):
    def answer(path, body, forward):
        status, found = forward()
        if status == 200 and urlsplit(path).path.endswith("/tables/t"):
            found["requirePartitionFilter"] = True
            found["schema"]["fields"][0]["policyTags"] = {"names": ["pii"]}
        return status, found

    sql = "select {{ n }} as id, date '2024-03-01' as day"
    bq.spec({"t": {"sql": sql, "partition_by": {"column": "day"}}})
    bq.run("--arg", "n=1")
    proxy.answer, proxy.seen[:] = answer, []
    bq.run("--arg", "n=2")
    queries = [job["configuration"]["query"]["query"] for job in jobs(proxy)]
    reading = [query for query in queries if re.search(r"main\.t\b", query)]
    assert reading and all("`day` IS NOT NULL" in query for query in reading)
    assert "would drop the policy tag of id" in bq.fail("--arg", "n='x'")
    assert bq.rows("SELECT id FROM t") == [(2,)]


def test_a_backfill_tests_a_guarded_table_through_a_filter(bq, proxy):
    def answer(path, body, forward):
        status, found = forward()
        if status == 200 and urlsplit(path).path.endswith("/tables/t"):
            found["requirePartitionFilter"] = True
        return status, found

    table = {"sql": "select {{ n }} as id, date '2024-03-01' as day", "key": ["id"]}
    table["create_action"] = {"incremental_by_time": {"timestamp_column": "day"}}
    bq.spec({"t": table | {"partition_by": {"column": "day"}}})
    bq.run("--arg=n=1")
    proxy.answer, proxy.seen[:] = answer, []
    days = ("--start-date=2024-03-01", "--end-date=2024-03-01")
    run = bq.folder.napkin("backfill", "run", "t", *days, "--arg=n=2")
    assert run.status == 0, run.out + run.err
    queries = [job["configuration"]["query"]["query"] for job in jobs(proxy)]
    reading = [query for query in queries if re.search(r"FROM \S*main\.t\b", query)]
    assert reading and [q for q in reading if not re.search(r"(?s)WHERE.*day", q)] == []
    assert (bq.rows("SELECT id FROM t"), bq.tables()) == ([(2,)], ["t"])


def test_cost_is_that_of_a_dry_run(bq, proxy):
    def answer(path, body, forward):
        status, found = forward()
        if status == 200 and '"dryRun": true' in body:
            found["statistics"]["query"]["totalBytesProcessed"] = str(3 * 2**29)
        return status, found

    proxy.answer = answer
    bq.spec({"t": ONE, "u": {"sql": "select * from absent"}})
    run = bq.folder.napkin("query", "info", "--cost")
    assert "bytes processed: 1,610,612,736 (1.50 GiB)" in run.out
    assert "the cost of u is not known" in run.err
    assert {job["configuration"]["dryRun"] for job in jobs(proxy)} == {True}


def test_a_scripts_functions_and_variables_last_and_keep_their_values(bq):
    script = """
        declare total int64 default 1;
        create temp function twice(n int64) as (n * 2);
        create temp table scratch as select twice(3) as n;
        set total = (select max(n) from scratch);
        delete from scratch where true;
        select twice(total) as n, (select count(*) from scratch) as remaining
    """
    bq.spec({"t": {"sql": script}})
    bq.run()
    assert (bq.rows("t"), bq.tables()) == ([(12, 0)], ["t"])


def test_a_table_stays_if_what_would_take_its_name_cannot_be_made(bq):
    bq.spec({"t": ONE})
    bq.run()
    bq.spec({"t": ONE | {"target": "materialized_view"}})
    assert "base table" in bq.fail()
    assert (bq.rows("t"), bq.tables()) == ([(1,)], ["t"])


def test_routines_are_published(bq):
    bq.folder.write("routines/f.sql", "CREATE FUNCTION lib.f(n INT64) AS (n * 2)")
    discover = {"routines": [{"files": "../routines/*.sql"}]}
    bq.spec({"t": {"sql": "select lib.f(2) as n"}}, discover=discover)
    assert bq.folder.napkin("routine", "publish").out == "published lib.f\n"
    bq.run()
    assert bq.rows("t") == [(4,)]


def test_an_address_that_does_not_answer_is_one_line(bq):
    bq.url = f"bigquery://127.0.0.1:{free_port()}/project"
    bq.spec({"s.t": ONE})
    run = bq.folder.napkin("run")
    assert (run.status, len(run.err.splitlines())) == (2, 1)
    assert "cannot connect to BigQuery" in run.err


@pytest.fixture
def key(bq, proxy, monkeypatch):
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import rsa

    # Otherwise the library asks Google where the account may be used.
    monkeypatch.setattr(
        "google.oauth2.service_account.Credentials._is_regional_access_boundary_lookup_required",
        lambda _: False,
    )
    made = rsa.generate_private_key(65537, 2048)
    text = made.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())
    content = {"type": "service_account", "client_email": "robot@example.org"}
    content |= {"private_key": text.decode(), "token_uri": f"{proxy.url}/token"}
    return bq.folder.write("key.json", json.dumps(content))


def test_a_key_is_used_and_kept_for_its_owner_alone(bq, proxy, key):
    napkin, kept = bq.folder.napkin, bq.folder.path / "config/napkin/bigquery.json"
    bq.spec({"t": ONE})
    bq.run("-C", key)
    assert {token for token, body in proxy.seen if "configuration" in body} == {"Bearer pass"}
    assert "robot@example.org work" in napkin("auth", "-C", key).out
    assert [stat.S_IMODE(path.stat().st_mode) for path in (kept, kept.parent)] == [0o600, 0o700]
    assert napkin("auth").status == 0
    kept.chmod(0o644)
    assert "others can read" in napkin("auth").err
    napkin("auth", "--reset")
    assert not kept.exists()


def test_credentials_that_do_not_work_are_neither_kept_nor_shown(bq, proxy, key):
    secret = json.loads(key.read_text())["private_key"].splitlines()[1]
    proxy.answer = lambda *_: (400, {"error": "invalid_grant", "error_description": secret})
    bq.folder.write("broken.json", '{"private_key": "canary"')
    bq.folder.write("other.json", '{"type": "external_account"}')
    for name in (key, "broken.json", "other.json", "absent.json"):
        run = bq.folder.napkin("auth", "-C", name)
        assert (run.status, len(run.err.splitlines())) == (2, 1)
        assert secret not in run.err and "canary" not in run.err
    assert not (bq.folder.path / "config").exists()


def test_a_user_signs_in_through_the_browser(bq, proxy, monkeypatch):
    class Browser:
        def open(self, url, **_):
            asked = dict(parse_qsl(urlsplit(url).query))
            back = f"{asked['redirect_uri']}?code=x&state={asked['state']}"
            threading.Thread(target=lambda: urllib.request.urlopen(back).close()).start()

    def without_drive(path, body, forward):
        status, token = forward()
        return status, token | {"scope": "https://www.googleapis.com/auth/bigquery"}

    proxy.answer = without_drive
    monkeypatch.setenv("OAUTHLIB_INSECURE_TRANSPORT", "1")
    monkeypatch.setattr("webbrowser.get", lambda _: Browser())
    client = {"client_id": "a", "client_secret": "canary", "auth_uri": f"{proxy.url}/auth"}
    client["token_uri"] = f"{proxy.url}/token"
    bq.folder.write("client.json", json.dumps({"installed": client}))
    run = bq.folder.napkin("auth", "-C", "client.json", "--credentials-db", "kept")
    assert (run.status, "canary" in run.out + run.err) == (0, False), run.err
    kept = json.loads(bq.folder.read("kept/bigquery.json"))
    assert (kept["refresh_token"], len(kept["scopes"])) == ("canary", 1)


def test_a_key_asks_for_drive_so_that_tables_over_sheets_can_be_read(bq, proxy, key):
    from google.auth import jwt

    bq.spec({"t": ONE})
    bq.run("-C", key)
    asked = next(dict(parse_qsl(body)) for _, body in proxy.seen if "assertion=" in body)
    scopes = jwt.decode(asked["assertion"], verify=False)["scope"].split()
    assert [scope.rpartition("/")[2] for scope in scopes] == ["bigquery", "drive.readonly"]


def test_pull_reads_required_fields_and_descriptions(bq):
    from google.cloud.bigquery import SchemaField, Table

    client, field = bq.server.client, SchemaField("id", "INT64", "REQUIRED", description="Whose.")
    client.create_table(Table(f"{client.project}.main.src", [field]))
    bq.spec({"t": {"sql": "select id from src"}})
    assert bq.folder.napkin("schema", "pull").status == 0
    column = yaml.safe_load(bq.folder.read("specs/spec.yaml"))["sources"]["src"]["columns"]["id"]
    assert (column["nullable"], column["description"]) == (False, "Whose.")
