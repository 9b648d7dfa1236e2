"""The dag commands, the checks of schedules, and the date of a run. See also test_airflow.py."""

import re

import pytest

from databases import Database

SPEC = """\
# The shop.
tables:
  orders: {}  # stays first
  paid:
    target: view
  totals:
    # Finance reads this.
    tags: [money]
"""


@pytest.fixture
def shop(folder):
    folder.spec(SPEC)
    folder.sql("orders", "select 1 as id")
    folder.sql("paid", "select * from orders")
    folder.sql("totals", "select count(*) as n from paid")
    return folder


def napkin(folder, *words, status=0):
    run = folder.napkin(*words)
    assert run.status == status, run.out + run.err
    return run


def schedule(folder, dag, *tables, when="0 2 * * *"):
    napkin(folder, "dag", "create", dag, "--schedule-interval", when)
    for table in tables:
        napkin(folder, "query", "schedule", table, "--dag", dag)


def edges(folder, dag):
    return re.findall(r'tasks\["(.*)"\] >> tasks\["(.*)"\]', folder.read(f"dags/{dag}.py"))


def test_edits_keep_comments_and_remove_undoes_them(shop):
    flags = "--start-date 2024-01-01 --owner ann --tag a --tag b --retries 0 --email a@example.org"
    napkin(shop, "dag", "create", "nightly", "--schedule-interval", "daily", *flags.split())
    napkin(shop, "query", "schedule", "*", "--dag", "nightly")
    napkin(shop, "query", "schedule", "totals", "--depends-on-past", "--task-name", "sums")
    napkin(shop, "dag", "generate")

    (dag,) = napkin(shop, "dag", "info", "night*", "--with-tasks", "--format", "json").json
    assert (dag["tags"], dag["retries"], dag["start_date"]) == (["a", "b"], 0, "2024-01-01")
    assert dag["tasks"][-1] == {"task": "sums", "table": "totals"}
    assert "{dag: nightly, task_name: sums, depends_on_past: true}" in shop.read("specs/spec.yaml")
    assert shop.validate().all_passed

    napkin(shop, "dag", "remove", "nightly", status=2)
    napkin(shop, "dag", "remove", "nightly", "--yes")
    assert (shop.read("specs/spec.yaml"), list(shop.path.glob("dags/*"))) == (SPEC, [])


def test_dags_may_have_a_file_of_their_own(shop):
    config = ("--dags-config", "specs/dags.yaml")
    napkin(shop, "dag", "create", "nightly", "--schedule-interval", "3h", *config)
    assert shop.read("specs/spec.yaml") == SPEC
    assert "schedule interval: 3h" in napkin(shop, "dag", "info", *config).out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["dag", "create", "nightly", "--schedule-interval", "daily"], "exists"),
        (["dag", "create", "x", "--schedule-interval", "0 25 * * *"], '"25" is no hour'),
        (["dag", "create", "../x", "--schedule-interval", "daily"], "cannot be the name"),
        (["dag", "create", "x", "--schedule-interval", "once"], "needs a --start-date"),
        (["dag", "remove", "nighty", "--yes"], 'did you mean "nightly"'),
        (["dag", "generate", "nighty"], 'did you mean "nightly"'),
        (["query", "schedule", "paid", "--dag", "nighty"], 'did you mean "nightly"'),
        (["query", "schedule", "paid"], "name one with --dag"),
        (["query", "schedule", "paid", "--dag", "nightly", "--task-name", "orders"], "too"),
        (["query", "create", "paid"], "paid exists"),
        (["query", "create", "../up"], "is no name"),
        (["query", "create", "new", "--dag", "nighty"], 'did you mean "nightly"'),
    ],
)
def test_a_refused_command_changes_no_file(shop, words, message):
    schedule(shop, "nightly", "orders")
    before = {path: path.read_bytes() for path in shop.path.rglob("*.*") if path.is_file()}
    assert message in napkin(shop, *words, status=2).err
    assert {path: path.read_bytes() for path in shop.path.rglob("*.*") if path.is_file()} == before


@pytest.mark.parametrize(
    ("dag", "task", "id", "message"),
    [
        ("schedule_interval: 0 2 * *", "", "dags::d", "has 4"),
        ("schedule_interval: 61 2 * * *", "", "dags::d", '"61" is no minute'),
        ("schedule_interval: 0 0 30 2 *", "", "dags::d", "never comes"),
        ("schedule_interval: dayly", "", "dags::d", "is not a cron line"),
        ("schedule_interval: 0h", "", "dags::d", "from 1m up"),
        ("start_date: 2024-02-30", "", "dags::d", "is not a date"),
        ("start_date: 2024-02-02, end_date: 2024-02-01", "", "dags::d", "before the start"),
        ("catchup: true", "", "dags::d", 'needs a "start_date"'),
        ("", "d, retry_delay: soon", "tables::t::schedule", "no span"),
        ("", "d, task_name: a b", "tables::t::schedule", "cannot be the name"),
        ("", "e", "tables::t::schedule", 'there is no dag "e"'),
    ],
)
def test_a_wrong_schedule_fails_its_own_check_at_its_line(folder, dag, task, id, message):
    folder.spec(f"dags: {{d: {{{dag}}}}}\ntables: {{t: {{schedule: {{dag: {task or 'd'}}}}}}}")
    folder.sql("t", "select 1 as n")
    report = folder.validate()
    assert [each for each, outcome in report.outcomes.items() if outcome != "passed"] == [id]
    assert (report.error["line"], message in report.error["message"]) == (2 if task else 1, True)
    assert "bad-schedule" in napkin(folder, "dag", "generate", status=1).err
    assert not (folder.path / "dags").exists()


def test_a_dag_is_a_pytest_item(shop, pytester):
    schedule(shop, "nightly", "orders", when="30 1/3 * jan-jun MON-FRI")
    items = [f"specs/spec.yaml::{id}" for id in ("dags::nightly", "tables::orders::schedule")]
    pytester.runpytest("--napkin-spec", "specs/spec.yaml", *items).assert_outcomes(passed=2)


def test_edges_pass_through_unscheduled_tables_and_follow_references(shop):
    shop.edit(
        "specs/spec.yaml", "  paid:", "  ids: {columns: {id: {references: totals.n}}}\n  paid:"
    )
    shop.sql("ids", "select 1 as id")
    schedule(shop, "nightly", "orders", "totals", "ids")
    assert "no dag builds: paid" in napkin(shop, "dag", "generate").err
    assert edges(shop, "nightly") == [("totals", "ids"), ("orders", "totals")]


def test_a_table_in_another_dag_is_waited_for(shop):
    schedule(shop, "early", "orders")
    schedule(shop, "late", "paid", "totals")
    napkin(shop, "dag", "generate", "late")
    assert edges(shop, "late") == [("wait_for__early.orders", "paid"), ("paid", "totals")]
    assert "generate late again" in napkin(shop, "dag", "remove", "early", "--yes").err


def test_generate_touches_only_its_own_files(shop):
    schedule(shop, "nightly", "orders")
    schedule(shop, "weekly", "totals")
    shop.write("dags/theirs.py", "x = 1")
    napkin(shop, "dag", "generate")
    shop.edit("dags/nightly.py", "retries=2", "retries=9")
    assert "has been edited" in napkin(shop, "dag", "generate", status=2).err
    shop.edit("specs/spec.yaml", "weekly", "monthly")
    napkin(shop, "dag", "generate", "-f")
    napkin(shop, "dag", "generate", "-s", shop.write("specs/other.yaml", SPEC))
    names = sorted(path.stem for path in shop.path.glob("dags/*"))
    assert names == ["monthly", "nightly", "theirs"]


@pytest.mark.parametrize(
    "flags",
    [
        ["--override", '/secrets=["token"]', "--arg", "token=canary"],
        ["--override", "/db_url=postgresql://ann:p@ss/canary@db/shop"],
    ],
)
def test_no_secret_is_written_into_a_dag(shop, flags):
    schedule(shop, "nightly", "orders")
    run = napkin(shop, "dag", "generate", *flags, status=2)
    assert ("has a secret" in run.err, "canary" in run.err) == (True, False)


@pytest.mark.parametrize(
    ("discover", "name", "path"),
    [
        ("", "shop.refunds", "sql/shop/refunds.sql"),
        (
            "{files: ../etl/*/*/*/query.sql}",
            "my-co.shop.refunds",
            "etl/my-co/shop/refunds/query.sql",
        ),
    ],
)
def test_query_create_writes_a_table_that_passes(folder, discover, name, path):
    folder.write("etl/my-co/shop/orders/query.sql", "select 1 as id")
    start = "backend: BigQuery\ndefault_prefix: my-co\n" if discover else ""
    folder.spec(f"{start}discover: {{tables: [{discover}]}}\ndags: {{default: {{}}}}")
    assert f"wrote {path}" in napkin(folder, "query", "create", "shop.refunds", "--owner", "bo").out
    napkin(folder, "query", "create", "shop.other", "--no-schedule")
    report = folder.validate()
    assert report.all_passed, report
    assert [id for id in report.checks if id.endswith("schedule")] == [f"tables::{name}::schedule"]
    assert "owners: bo" in napkin(folder, "query", "info", "shop.refunds").out


def test_a_run_makes_the_days_through_its_date_and_an_old_run_only_its_own(folder):
    db = Database("duckdb", folder)
    by_day = {"timestamp_column": "d", "date_parameter": "day", "start_date": "2024-03-01"}
    dated = {"dag": "d", "date_parameters": {"seen": 0}}
    tables = {
        "t": {
            "sql": "select @day as d, day(@seen) as seen, {{ v }} as v",
            "create_action": {"incremental_by_time": by_day},
            "schedule": dated | {"date_partition_offset": -1},
        },
        "u": {"sql": "select day(@seen) as seen, '{{ run_date }}' as d", "schedule": dated},
    }
    db.spec(tables, dags={"d": {}}, params={"day": "date", "seen": "date"})
    db.run("--run-date", "2024-03-04", "--arg", "v=1")
    db.run("--run-date", "2024-03-03", "--arg", "v=2")
    assert db.rows("SELECT day(d), seen, v FROM t") == [(1, 2, 1), (2, 3, 2), (3, 4, 1)]
    assert db.rows("u") == [(3, "2024-03-03")]
