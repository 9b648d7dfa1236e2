"""Generated DAGs, in real Airflow. It runs in a process of its own, and sends nothing anywhere."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from databases import Database
from paths import EXAMPLE

pytestmark = pytest.mark.airflow

QUIET = {
    "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    "AIRFLOW__METRICS__OTEL_ON": "false",
    "AIRFLOW__METRICS__STATSD_ON": "false",
    "AIRFLOW__SENTRY__SENTRY_ON": "false",
    "AIRFLOW__TRACES__OTEL_ON": "false",
    "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "OTEL_SDK_DISABLED": "true",
    "SCARF_ANALYTICS": "false",
}
LOAD = """
import json
from datetime import UTC, datetime, timedelta
from airflow.dag_processing.dagbag import DagBag

bag = DagBag("dags")
assert not bag.import_errors, bag.import_errors
assert not bag.captured_warnings, bag.captured_warnings
dags = bag.dags
"""


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    home, path = tmp_path_factory.mktemp("airflow"), Path(sys.executable).parent
    variables = {"AIRFLOW_HOME": str(home), "PATH": f"{path}{os.pathsep}{os.environ['PATH']}"}
    variables = os.environ | QUIET | variables
    subprocess.run([path / "airflow", "db", "migrate"], env=variables, check=True)
    return variables


@pytest.fixture
def airflow(folder, environment):
    def result_of(code, *flags):
        """Generates the DAGs, and gives the `result` of code that has them as `dags`."""
        run = folder.napkin("dag", "generate", *flags)
        assert run.status == 0, run.err
        script = f"{LOAD}{textwrap.dedent(code)}\njson.dump(result, open('result.json', 'w'))"
        variables = environment | {"AIRFLOW__CORE__DAGS_FOLDER": str(folder.path / "dags")}
        subprocess.run([sys.executable, "-c", script], env=variables, check=True, timeout=900)
        return json.loads(folder.read("result.json"))

    return result_of


def test_the_examples_dag_builds_its_tables(folder, airflow):
    folder.copy(EXAMPLE)
    state, above = airflow("""
        dag = dags["nightly"]
        above = {task.table: sorted(task.upstream_task_ids) for task in dag.tasks}
        result = dag.test().state, above
    """)
    db = Database("duckdb", folder)
    db.path = folder.path / "data/warehouse.duckdb"
    assert (state, db.tables()) == ("success", sorted(above))
    assert (len(above), above["core.trips"]) == (12, ["raw__plans", "staging__trips"])
    assert db.rows("SELECT sum(trips) FROM core.daily_rides") == [(28,)]


def test_dates_settings_and_odd_text_reach_the_tasks_and_a_wait_holds(folder, airflow):
    odd = "it's \"$(touch hit)\" {{ ds }} \\n\n\xe9'''.md"
    db, name = Database("duckdb", folder), "-a {{ b }} 'c' $d"
    by_day = {"timestamp_column": "d", "date_parameter": "day", "start_date": "2024-03-01"}
    first = {"query": "select @day as d, {{ odd | literal }} as text", **by_day}
    second = {"sql_query": {"query": "select count(*) as n from days"}}
    tables = {
        "days": {"create_action": {"incremental_by_time": first}, "schedule": {"dag": "loads"}},
        f'"{name}"': {
            "create_action": second,
            "schedule": {"dag": "reports", "task_name": "n", "depends_on_past": True, "retries": 0},
        },
    }
    shared = {"start_date": "2024-03-01", "description": odd, "tags": [odd], "owner": odd}
    dags = {
        "loads": shared | {"schedule_interval": "0 4 * * *", "retries": 0},
        "reports": shared | {"schedule_interval": "0 2 * * *", "retries": 5, "retry_delay": "1h"},
    }
    folder.spec({"db_url": db.url, "tables": tables, "dags": dags, "params": {"day": "date"}})
    states, settings = airflow(
        """
        loads, reports = dags["loads"], dags["reports"]
        task, wait = reports.get_task("n"), reports.get_task("wait_for__loads.days")
        settings = [reports.description, task.depends_on_past, task.retries, wait.retries]
        settings.append(task.retry_delay == timedelta(hours=1))
        settings.append(wait.timeout == 8 * 3600)
        wait.retries = wait.timeout = 0
        states = [reports.test(logical_date=datetime(2024, 3, 3, 2, tzinfo=UTC)).state]
        states.append(loads.test(logical_date=datetime(2024, 3, 3, 4, tzinfo=UTC)).state)
        wait.timeout = 60
        states.append(reports.test(logical_date=datetime(2024, 3, 3, 2, tzinfo=UTC)).state)
        open("specs/spec.yaml", "a").write("broken")
        states.append(loads.test(logical_date=datetime(2024, 3, 4, 4, tzinfo=UTC)).state)
        result = states, settings
        """,
        f"--arg=odd={odd}",
    )
    assert states == ["failed", "success", "success", "failed"]
    assert settings == [odd, True, 0, 5, True, True]
    assert db.rows("SELECT day(d), text FROM days") == [(1, odd), (2, odd), (3, odd)]
    assert db.rows(f'SELECT n FROM "{name}"') == [(3,)]
    assert not list(folder.path.rglob("hit"))


def test_each_wait_is_for_a_run_that_airflow_schedules(folder, airflow):
    daily = ["0 2 * * *", "0 4 * * *", "1d", "40 12 * * 7", "monthly", "3d"]
    intervals = [*daily, "hourly", "30 4,13,22 * * *", "3h", "5h"]
    tables, dags = {}, {}
    for n, interval in enumerate(intervals):
        dags[f"d{n}"] = {"schedule_interval": interval, "start_date": "2024-01-03", "catchup": True}
        everything = " union all ".join(f"from a{m}" for m in range(len(intervals)))
        for name, query in ((f"a{n}", "select 1"), (f"b{n}", everything)):
            action = {"sql_query": {"query": query}}
            tables[name] = {"create_action": action, "schedule": {"dag": f"d{n}"}}
    folder.spec({"tables": tables, "dags": dags})
    found = airflow("""
        from airflow.timetables.base import TimeRestriction

        def runs(dag):
            last, span = None, TimeRestriction(dag.start_date, None, True)
            while last is None or last.end < datetime(2024, 4, 20, tzinfo=UTC):
                after = {"last_automated_data_interval": last, "restriction": span}
                yield (last := dag.timetable.next_dagrun_info(**after).data_interval)

        planned = {name: list(runs(dag)) for name, dag in dags.items()}
        at = datetime.timestamp
        result = {
            "due": {n: {at(r.start): at(r.end) for r in rs} for n, rs in planned.items()},
            "waits": [
                (name, t.external_dag_id, at(run.end), at(t.execution_date_fn(run.start)))
                for name, dag in dags.items()
                for t in dag.tasks if t.task_id.startswith("wait")
                for run in planned[name][:: len(planned[name]) // 40 + 1]
                if run.end < datetime(2024, 4, 15, tzinfo=UTC)
            ],
        }
    """)
    assert len({(own, other) for own, other, *_ in found["waits"]}) == 90
    for own, other, due, wanted in found["waits"]:
        if max(int(own[1:]), int(other[1:])) < len(daily):
            due = due // 86400 * 86400 + 86399
        runs = {float(start): end for start, end in found["due"][other].items()}
        latest = max((start for start, end in runs.items() if end <= due), default=min(runs))
        assert wanted == latest, (dags[own], dags[other], due)
