"""What only BigQuery itself could confirm, against a fake of its documented behaviour."""

import json
import re
import time
from datetime import UTC, datetime, timedelta

import pytest

from backfill_projects import SUMS, backfill_command, prepare, reviewed
from bigquery_service import DAY, DocumentedService, days_from_now, queries, query_in, refusal
from builds import exploded
from napkin_core.warehouses.model import comment_with

pytestmark = pytest.mark.bigquery

APPENDED = {"create_action": {"incremental_append": {}}}
POLICY = "CREATE OR REPLACE ROW ACCESS POLICY {} ON main.t GRANT TO ('{}') FILTER USING ({})"
FOR_ANN = POLICY.format("for_ann", "user:ann@example.org", "id = 1")
READERS = [{"role": "roles/bigquery.dataViewer", "members": ["user:ann@example.org"]}]


@pytest.fixture
def service(bq, proxy):
    proxy.answer = DocumentedService(bq.server.client)
    return proxy.answer


def build(db, sql, **settings):
    db.spec({"t": {"sql": sql, **settings}})
    return db.run()


def refused(db, sql, **settings):
    db.spec({"t": {"sql": sql, **settings}})
    return db.fail()


@pytest.mark.parametrize("may_list", [True, False], ids=["data owner", "data editor"])
def test_rows_that_a_policy_hides_count(bq, service, may_list):
    bq.execute("CREATE TABLE t AS SELECT 1 AS id")
    bq.server.send(FOR_ANN)
    service.may_list_policies, service.has_true_filter = may_list, False
    assert "--adopt" in refused(bq, "select 'x' as v")
    assert "row access polic" in bq.fail("--adopt")
    bq.spec({"t": APPENDED | {"sql": "select 2 as id"}})
    assert "hides rows" in bq.fail("--adopt")
    assert (service.policies("t"), bq.tables()) == (["for_ann"], ["t"])
    bq.server.send("DROP ROW ACCESS POLICY for_ann ON main.t")
    assert bq.rows("t") == [(1,)]


def test_a_row_access_policy_stays_or_the_change_is_refused(bq, service):
    build(bq, "select 1 as id")
    service.true_policies["t"] = ["for_all"]
    build(bq, "select 2 as id, 'a' as v")
    assert "would drop the row access policy for_all" in refused(bq, "select 'b' as v")
    assert "row access policy" in refused(bq, "select 3 as id", target="view")
    assert (service.true_policies["t"], bq.rows("t")) == (["for_all"], [(2, "a")])


def test_a_policy_that_the_tables_own_hooks_attach_is_no_obstacle(bq, service):
    service.has_true_filter = False
    for sql in ("select 1 as id", "select 1 as id", "select 'a' as v, 1 as id"):
        build(bq, sql, post_hooks=[FOR_ANN])
        assert service.policies("t") == ["for_ann"]
    bq.server.send(POLICY.format("by_hand", "user:bo@example.org", "id = 2"))
    assert "policy by_hand" in refused(bq, "select 1 as id", post_hooks=[FOR_ANN])


def test_a_scripts_policy_goes_on_the_table_and_not_on_its_stage(bq, service):
    build(bq, f"create table main.t as select 1 as id;\n{FOR_ANN}")
    assert service.policies("t") == ["for_ann"]
    bq.server.send("DROP ROW ACCESS POLICY for_ann ON main.t")
    assert bq.rows("t") == [(1,)]


@pytest.mark.parametrize(
    ("field", "loss"),
    [
        ({"dataPolicies": [{"name": "region-eu.mask"}]}, "the data policy of id"),
        ({"dataPolicyList": {"dataPolicies": [{"name": "mask"}]}}, "the data policy of id"),
        ({"mode": "REQUIRED"}, "the NOT NULL of id"),
    ],
)
def test_a_columns_protection_stays_or_the_change_is_refused(bq, service, field, loss):
    build(bq, "select 1 as id")
    service.fields["t"] = field
    build(bq, "select 2 as id, 'a' as v")
    assert f"would drop {loss}" in refused(bq, "select 'x' as id")
    assert (service.fields["t"], bq.rows("t")) == (field, [(2, "a")])


@pytest.mark.parametrize("target", ["table", "view"])
def test_grants_and_expiry_outlive_a_change_of_columns(bq, service, target):
    build(bq, "select 1 as id", target=target)
    settings = {"expirationTime": "4000000000000"}
    if target == "table":
        settings["tableConstraints"] = {"primaryKey": {"columns": ["id"]}}
    service.grants["t"], service.settings["t"] = READERS, dict(settings)
    build(bq, "select 'a' as v, 2 as id", target=target)
    assert (service.grants["t"], service.settings["t"]) == (READERS, settings)
    service.may_grant = False
    assert "would drop its grants" in refused(bq, "select 3 as id", target=target)
    assert bq.rows("t") == [("a", 2)]


def test_a_failure_after_the_replacement_is_not_said_to_leave_the_old_rows(bq, proxy, service):
    def answer(path, body, forward):
        is_granting = ":setIamPolicy" in path
        return (
            refusal(400, "invalid", "no such user") if is_granting else service(path, body, forward)
        )

    build(bq, "select 1 as id")
    service.grants["t"], proxy.answer = READERS, answer
    assert "FAILED t, which has its new rows" in refused(bq, "select 'a' as v")


@pytest.mark.parametrize("settings", [{}, APPENDED], ids=["rebuild", "update"])
def test_a_run_renews_the_datasets_default_expiry(bq, service, settings):
    service.default_days = 7
    build(bq, "select 1 as id", **settings)
    for days, renewed in [(1, 7), (30, 30)]:
        service.settings["t"]["expirationTime"] = str(int(time.time() * 1000) + days * DAY)
        bq.run()
        assert days_from_now(service.settings["t"]["expirationTime"]) == renewed
    service.settings["t"].clear()
    bq.run()
    build(bq, "select 1 as id, 2 as n" if settings else "select 'a' as id", **settings)
    assert not service.settings["t"].get("expirationTime")


def test_expiry_follows_the_tables_own_options(bq, service):
    expiry = "expiration_timestamp = TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL 3 DAY)"
    build(bq, f"create table t options (friendly_name = 'a, b', {expiry}) as select 1 as id")
    service.settings["t"]["expirationTime"] = str(int(time.time() * 1000) + DAY)
    bq.run()
    assert days_from_now(service.settings["t"]["expirationTime"]) == 3
    build(bq, "select 1 as id")
    assert not service.settings["t"].get("expirationTime")


@pytest.mark.parametrize("name", ["sales", "_sales"])
def test_stages_expire_and_no_wildcard_of_the_table_matches_them(bq, proxy, service, name):
    script = "create temp table scratch (id int64); insert into scratch values (1); "
    script += "select id from scratch"
    for table in ({"sql": script}, APPENDED | {"sql": script}):
        bq.spec({name: table})
        bq.run()
    own = set(re.findall(r"\w*__napkin_\w+", " ".join(body for _, body in proxy.seen)))
    stages = [each for each in own if "lock" not in each]
    assert len(own) > len(stages) > 3
    assert [each for each in own if each[0] == name[0]] == []
    assert {days_from_now(service.settings[each]["expirationTime"]) for each in stages} == {2}
    assert not service.settings[name]


def with_former_name(bq, label):
    """As napkin 0.1 would have left it."""
    client, (name,) = bq.server.client, (each for each in bq.tables() if label in each)
    assert not name.startswith("t")
    client.copy_table(f"main.{name}", f"main.t__napkin_{label}").result()
    former = client.get_table(f"main.t__napkin_{label}")
    former.description = client.get_table(f"main.{name}").description
    client.update_table(former, ["description"])
    client.delete_table(f"main.{name}")


def test_a_functions_rows_are_found_under_their_former_name(bq):
    bq.execute("CREATE TABLE src (id INT)", "INSERT INTO src VALUES (1), (2)")
    exploded(bq)
    crash = bq.folder.write("crash2", "")
    bq.fail()
    with_former_name(bq, "rows")
    crash.unlink()
    bq.run()
    assert (bq.folder.read("calls"), bq.tables()) == ("1 2 2 ", ["src", "t"])


def test_a_staged_backfill_is_found_under_its_former_name(bq, proxy):
    prepare(bq, SUMS)
    reviewed(bq)
    with_former_name(bq, "backfill_20240601")
    backfill_command(bq, "complete", "t")
    assert [name for name in bq.tables() if "napkin" in name] == ["__napkin_backup_20240601__t"]
    # Unlike a query, a copy job keeps policies.
    assert any('"copy"' in body for _, body in proxy.seen)


def test_a_lock_under_its_former_name_holds_until_it_lapses(bq):
    def leave(name, **mark):
        bq.server.send(f"CREATE OR REPLACE TABLE main.{name} AS SELECT 1 AS n")
        table = bq.server.client.get_table(f"main.{name}")
        table.description = comment_with("", mark)
        bq.server.client.update_table(table, ["description"])

    def lock_for(minutes):
        until = (datetime.now(UTC) + timedelta(minutes=minutes)).isoformat()
        leave("t__napkin_lock", holder="abc", folder="x", until=until)

    leave("t__napkin_0123456789", staging_for="t")
    lock_for(5)
    assert "another run is writing t" in refused(bq, "select 1 as id")
    lock_for(-1)
    bq.run()
    assert bq.tables() == ["t"]


def test_a_project_with_no_billing_is_built_without_dml(bq, service):
    service.has_billing = False
    start = str(datetime.now(UTC).date() - timedelta(1))
    options = {"timestamp_column": "day", "start_date": start, "date_parameter": "day"}
    tables = {"t": {"sql": "select {{ n }} as id"}, "u": APPENDED | {"sql": "select id from t"}}
    daily = {"sql": "select @day as day", "create_action": {"incremental_by_time": options}}
    bq.spec(tables | {"days": daily}, params={"day": "date"})
    bq.run("--arg=n=1")
    bq.run("--arg=n=2")
    bq.run("--arg=n=3", "--only", "u")
    assert (bq.rows("t"), bq.rows("u"), len(bq.rows("days"))) == ([(2,)], [(1,), (2,), (2,)], 2)


def test_new_columns_are_added_by_one_statement(bq, proxy):
    build(bq, "select 1 as id", **APPENDED)
    build(bq, f"select 2 as id, {', '.join(f'{n} as c{n}' for n in range(6))}", **APPENDED)
    assert next(sql for sql in queries(proxy) if "ALTER" in sql).count("ADD COLUMN") == 6
    assert bq.rows("SELECT id, c5 FROM t") == [(1, None), (2, 5)]


@pytest.mark.parametrize("dialect", ["bigquery", "postgres"])
def test_deploy_widens_a_column_in_place(bq, proxy, service, dialect):
    sql = "select cast(1.5 as numeric) as pay, date '2024-03-01' as day"
    table = {"sql": sql, "partition_by": {"column": "day"}}
    bq.spec({"t": table | {"columns": {"pay": "numeric(5, 2)", "day": "date"}}})
    assert bq.folder.napkin("schema", "deploy", "--force").status == 0
    bq.execute("INSERT INTO t VALUES (1, DATE '2024-03-01')")
    service.fields["t"] = {"precision": "5", "scale": "2"}
    bq.spec(
        {"t": table | {"columns": {"pay": "numeric(9, 2)", "day": "date"}}}, parser_dialect=dialect
    )
    run = bq.folder.napkin("schema", "deploy", "--force")
    assert run.status == 0, run.out + run.err
    change = "ALTER COLUMN `pay` SET DATA TYPE NUMERIC(9, 2)"
    assert f"ALTER TABLE main.t {change}" in queries(proxy)
    assert bq.server.client.get_table("main.t").time_partitioning.field == "day"
    assert len(bq.rows("t")) == 1


@pytest.mark.parametrize("reason", ["jobBackendError", "rateLimitExceeded", "invalidQuery"])
def test_a_job_that_fails_after_it_has_started_is_judged_by_its_status(bq, proxy, reason):
    job, problem = {}, {"reason": reason, "message": "it went wrong"}

    def answer(path, body, forward):
        if "INSERT INTO" in body and not job:
            job.update(json.loads(body), status={"state": "RUNNING"})
            return 200, job
        if not job or job["jobReference"]["jobId"] not in path:
            return forward()
        if "/queries/" not in path:
            return 200, job
        job["status"] = {"state": "DONE", "errorResult": problem, "errors": [problem]}
        return refusal(400, **problem)

    bq.spec({"t": APPENDED | {"sql": "select 1 as id"}}, backend_options={"retry_seconds": 9})
    bq.run()
    proxy.answer = answer
    run = bq.folder.napkin("run")
    is_final = reason == "invalidQuery"
    assert (run.status, len(bq.rows("t"))) == ((1, 1) if is_final else (0, 2)), run.out
    assert ("it went wrong" in run.out) == is_final


def test_a_load_is_tried_again_and_every_request_has_a_timeout(bq, monkeypatch):
    import requests

    send, timeouts, uploads = requests.Session.send, [], []

    def sending(session, request, **settings):
        timeouts.append(settings.get("timeout"))
        if request.method == "POST" and "/upload/" in request.url:
            uploads.append(job := json.loads(request.body))
            if len(uploads) == 1:
                raise requests.ConnectionError("reset")
        response = send(session, request, **settings)
        if request.method == "PUT" and len(uploads) == 2:
            job, problem = response.json(), {"reason": "backendError", "message": "again"}
            send(
                session, requests.Request("POST", **emptying(request.url, job)).prepare(), timeout=9
            )
            job["status"] = {"state": "DONE", "errorResult": problem}
            response._content = json.dumps(job).encode()
        return response

    def emptying(url, job):
        """A load that fails stores no row."""
        table = job["configuration"]["load"]["destinationTable"]
        sql = "DELETE FROM `{projectId}`.{datasetId}.{tableId} WHERE TRUE".format(**table)
        path = f"/bigquery/v2/projects/{table['projectId']}/queries"
        return {"url": url.partition("/upload/")[0] + path, "json": {"query": sql}}

    bq.folder.write("rows.csv", "id\n1\n")
    loaded = {"create_action": {"load_file": {"source": "../rows.csv"}}, "columns": {"id": "int"}}
    bq.spec({"t": loaded}, backend_options={"retry_seconds": 30})
    with monkeypatch.context() as patch:
        patch.setattr(requests.Session, "send", sending)
        bq.run()
    first, second, third = (job["jobReference"]["jobId"] for job in uploads)
    assert (first == second != third, bq.rows("t")) == (True, [(1,)])
    assert None not in timeouts


def test_a_view_in_another_project_names_the_project_of_all_that_it_reads(bq, proxy):
    bq.execute("CREATE TABLE src AS SELECT 1 AS id")
    bq.server.send("CREATE FUNCTION main.twice(n INT64) AS (n * 2)")
    sql = "select main.twice(a.id) as n, net.host('x') as host from src as a, main.src as b"
    bq.spec({"other.reports.v": {"sql": sql, "target": "view"}})

    def answer(path, body, forward):
        is_view = query_in(body).startswith("CREATE VIEW")
        return refusal(400, "invalidQuery", "seen") if is_view else forward()

    proxy.answer = answer
    bq.fail()
    sent, home = next(q for q in queries(proxy) if "CREATE VIEW" in q), bq.server.client.project
    assert (sent.count(f"`{home}`.main.src"), sent.count(f"`{home}`.main.twice(")) == (2, 1)
    assert " net.host(" in sent


def test_a_project_in_a_domain_is_not_taken_for_a_host(bq, proxy, monkeypatch):
    import requests

    send, project = requests.Session.send, bq.server.client.project

    def sending(session, request, **settings):
        """The emulator takes no such id, so it is given the test's own."""
        assert request.url.startswith(proxy.url)
        request.url = request.url.replace("example.com:shop", project)
        if request.body:
            body = request.body if isinstance(request.body, str) else request.body.decode()
            request.prepare_body(body.replace("example.com:shop", project), None)
        response = send(session, request, **settings)
        response._content = response.content.replace(project.encode(), b"example.com:shop")
        return response

    monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", proxy.url)
    # No credentials are to be looked for, whatever the URL is taken to mean.
    monkeypatch.setattr("napkin_core.warehouses.bigquery.jobs.find_credentials", None)
    bq.url = "bigquery://example.com:shop?dataset=main"
    bq.spec({"s.t": {"sql": "select 1 as id", "update_strategy": ["if_changed"]}})
    with monkeypatch.context() as patch:
        patch.setattr(requests.Session, "send", sending)
        bq.run()
        assert "nothing to do" in bq.run().out
    assert bq.rows("s.t") == [(1,)]
