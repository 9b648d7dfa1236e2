"""`napkin init --from-bqetl`, on small trees."""

import json

import pytest
import yaml

DAILY = (
    "SELECT day, COUNT(*) AS visits FROM `my-app.raw.visits_v1` "
    "WHERE day = @submission_date GROUP BY day"
)
PARTITIONED = {"time_partitioning": {"type": "day", "field": "day"}}
NIGHTLY = {"dag_name": "nightly"}
TESTS = "etl/tests/sql/my-app/web/daily_v1"


def fields(**types):
    return {"fields": [{"name": name, "type": kind} for name, kind in types.items()]}


class Tree:
    def __init__(self, folder):
        self.folder = folder
        defaults = {"owner": "data@example.org", "start_date": "2024-01-01", "gke_pool": "big"}
        dags = {"nightly": {"schedule_interval": "0 2 * * *", "default_args": defaults}}
        folder.write("etl/dags.yaml", json.dumps(dags))
        self.add("raw.visits_v1", schema=fields(day="DATE", page="STRING"))
        metadata = {"scheduling": NIGHTLY, "bigquery": PARTITIONED}
        self.add(
            "web.daily_v1",
            query=DAILY,
            schema=fields(day="DATE", visits="INTEGER"),
            metadata=metadata,
        )

    def add(self, name, **files):
        for stem, content in files.items():
            suffix = "yaml" if stem in ("schema", "metadata") else "sql"
            text = content if isinstance(content, str) else json.dumps(content, indent=1)
            self.folder.write(f"etl/sql/my-app/{name.replace('.', '/')}/{stem}.{suffix}", text)

    def init(self):
        run = self.folder.napkin("init", "--from-bqetl", "etl", "-f")
        assert run.status == 0, run.err
        self.spec = yaml.safe_load(self.folder.read("specs/spec.yaml"))
        return run.out

    def table(self, name):
        return self.spec["tables"][f"my-app.{name}"]

    def validate(self):
        self.init()
        return self.folder.validate()


@pytest.fixture
def tree(folder):
    return Tree(folder)


def test_every_kind_of_folder_is_read_where_it_lies(tree):
    tree.add(
        "web.daily", view="CREATE OR REPLACE VIEW `my-app.web.daily` AS SELECT * FROM web.daily_v1"
    )
    tree.add(
        "web.live",
        materialized_view="CREATE MATERIALIZED VIEW web.live AS SELECT day FROM raw.visits_v1",
    )
    tree.add(
        "web.scripted_v1", script="DECLARE n INT64 DEFAULT 1; SELECT udf.twice(n) AS two FROM daily"
    )
    tree.add(
        "udf.twice",
        udf="CREATE FUNCTION udf.twice(n INT64) AS (n * 2); SELECT assert.equals(2, udf.twice(1))",
    )
    parts = {f"part{n}": f"SELECT 1 AS document_id, {n} AS c{n}" for n in (1, 2)}
    tree.add("web.wide_v1", **parts, schema=fields(document_id="INT64", c1="INT64", c2="INT64"))
    report = tree.validate()
    assert {
        r["outcome"] for r in report.checks.values() if r["check"] not in ("probe", "incremental")
    } == {"passed"}, report
    assert len(tree.spec["tables"]) == 5
    assert "routines::my-app.udf.twice::test_1" in report.checks
    tree.add("web.later", view="CREATE OR REPLACE VIEW web.later AS\nSELECT pag FROM raw.visits_v1")
    error = tree.folder.validate().error
    assert (error["file"], error["line"]) == ("etl/sql/my-app/web/later/view.sql", 2)


@pytest.mark.parametrize(
    ("scheduling", "bigquery", "action"),
    [
        (NIGHTLY, PARTITIONED, "incremental_by_time"),
        ({}, PARTITIONED, "incremental_by_time"),
        (
            NIGHTLY | {"date_partition_parameter": None, "destination_table": "t${{ds}}"},
            PARTITIONED,
            "incremental_by_time",
        ),
        (NIGHTLY, {}, "incremental_append"),
        (NIGHTLY, {"time_partitioning": {"type": "month", "field": "day"}}, "incremental_append"),
        (NIGHTLY | {"arguments": ["--append_table"]}, PARTITIONED, "incremental_append"),
        (NIGHTLY | {"date_partition_parameter": None}, PARTITIONED, None),
    ],
)
def test_only_a_query_that_fills_its_whole_table_replaces_it(tree, scheduling, bigquery, action):
    tree.add("web.daily_v1", metadata={"scheduling": scheduling, "bigquery": bigquery})
    assert tree.validate().status == 0
    assert next(iter(tree.table("web.daily_v1").get("create_action", [None]))) == action


def test_the_parts_of_one_partition_never_replace_their_table(tree):
    metadata = {"scheduling": NIGHTLY | {"arguments": ["--using=day"]}, "bigquery": PARTITIONED}
    tree.add("web.wide_v1", part1=DAILY, part2="SELECT @submission_date AS day", metadata=metadata)
    assert tree.validate().outcome("my-app.web.wide_v1") == "passed"
    assert tree.table("web.wide_v1")["update_strategy"] == ["if_missing"]


def test_metadata_and_dags_are_carried_and_the_rest_is_listed(tree):
    metadata = {
        "description": "1e3",
        "owners": ["ann@example.org"],
        "labels": {"incremental": True, "tier": 1, "public": False},
        "scheduling": NIGHTLY | {"parameters": ["limit:INT64:10", "run:STRING:{{run_id}}"]},
        "bigquery": PARTITIONED | {"clustering": {"fields": ["visits"]}},
        "workgroup_access": [{"role": "viewer"}],
    }
    tree.add(
        "web.daily_v1", metadata=metadata, query=f"{DAILY} HAVING visits < @limit AND @run != ''"
    )
    out = tree.init()
    by_day = {
        "timestamp_column": "day",
        "date_parameter": "submission_date",
        "start_date": "2024-01-01",
    }
    assert tree.table("web.daily_v1") == {
        "create_action": {"incremental_by_time": by_day},
        "description": "1e3",
        "tags": ["incremental", "tier=1"],
        "owners": ["ann@example.org"],
        "partition_by": {"column": "day", "unit": "day"},
        "cluster_by": ["visits"],
        "schedule": {"dag": "nightly"},
        "vars": {"limit": "10"},
    }
    assert tree.spec["params"] == {"limit": "INT64", "run": "STRING", "submission_date": "DATE"}
    assert tree.spec["dags"]["nightly"]["schedule_interval"] == "0 2 * * *"
    for left_out in ("workgroup_access", "gke_pool", "daily_v1: @run"):
        assert left_out in out and left_out in tree.folder.read("specs/not-carried-over.txt")
    assert (
        "PARTITION BY day\nCLUSTER BY visits"
        in tree.folder.napkin("describe", "my-app.web.daily_v1").out
    )


def test_a_table_that_the_tree_lacks_is_a_source_with_unknown_columns(tree):
    tree.add(
        "web.ads_v1", query="SELECT a FROM `elsewhere.ads.clicks` JOIN logs.events_* USING (id)"
    )
    report = tree.validate()
    assert (report.status, report.outcome("my-app.web.ads_v1")) == (0, "partial")
    assert tree.spec["sources"].keys() >= {"elsewhere.ads.clicks", "my-app.logs.events_*"}


def test_what_only_bqetl_can_build_is_a_source_with_its_schema(tree):
    tree.add(
        "web.merged_v1", script="DELETE FROM web.merged_v1 WHERE TRUE", schema=fields(a="INT64")
    )
    tree.add(
        "web.metrics_v1", query="SELECT * FROM {{ metrics.calculate() }}", schema=fields(b="INT64")
    )
    tree.folder.write("etl/sql/my-app/web/python_v1/query.py", "")
    tree.add("web.both_v1", query="-- for {{ ds }}\nSELECT a, b FROM web.merged_v1, web.metrics_v1")
    out = tree.init()
    assert all(name in out for name in ("merged_v1/script.sql", "metrics_v1/query.sql", "query.py"))
    assert tree.folder.validate().outcome("my-app.web.both_v1") == "passed"


@pytest.mark.parametrize(
    ("files", "check"),
    [
        ({"query": "SELECT 'open"}, "dry_run"),
        ({"query": "SELECT 1 AS a", "schema": "fields: [{name: a"}, "contract"),
        ({"query": "SELECT 1 AS a", "schema": fields(a="INTEGRE")}, "contract"),
        ({"query": "SELECT 1 AS a", "metadata": "owners: [", "checks": "{{ nope("}, None),
        (
            {"query": "SELECT 1 AS a", "metadata": {"labels": [1], "scheduling": 2, "owners": {}}},
            None,
        ),
        ({"query": "SELECT 1 AS a", "view": "CREATE VIEW web.bad_v1 AS SELECT 2 AS a"}, None),
        ({"view": "CREATE VIEW web.daily_v1 AS SELECT 2 AS a"}, None),
    ],
)
def test_one_bad_file_stops_nothing_else(tree, files, check):
    tree.add("web.bad_v1", **files)
    report = tree.validate()
    failed = [id for id, outcome in report.outcomes.items() if outcome == "failed"]
    assert failed == [f"tables::my-app.web.bad_v1::{check}"] * bool(check)
    assert report.outcome("my-app.web.daily_v1", "contract") == "passed"


def test_a_cycle_is_cut_where_a_table_reads_earlier_rows(tree):
    tree.add("web.seen", view="CREATE VIEW web.seen AS SELECT * FROM web.seen_v1")
    tree.add("web.seen_v1", query="SELECT page FROM web.seen", schema=fields(page="STRING"))
    report = tree.validate()
    assert tree.table("web.seen_v1")["ignore_deps"] == ["my-app.web.seen"]
    assert report.status == 0, report


def test_checks_become_assertions(tree):
    checks = """
        #fail
        {{ not_null(["day"], where="day = @submission_date") }}
        {{ is_unique("day") }}
        #warn
        {{ min_row_count(10) }}
        #fail
        {{ in_range(["visits"], 0, none) }}
        {{ accepted_values("CAST(visits AS STRING)", ["it's"]) }}
        {{ value_length("CAST(day AS STRING)", 10) }}
        {{ matches_pattern("CAST(day AS STRING)", "^\\\\d", threshold_fail_percentage=5) }}
        {{ row_count_within_past_partitions_avg(7, 5, "day") }}
        {{ home_made(1) }}
        #warn
        SELECT IF(COUNT(*) = 0, ERROR("none"), NULL)
        FROM `{{ project_id }}.{{ dataset_id }}.{{ table_name }}`;
        ASSERT (SELECT MAX(visits) FROM web.daily_v1) > 0 AS "empty";
    """
    tree.add("web.daily_v1", checks=checks)
    assert "the macro home_made" in tree.init()
    found = tree.table("web.daily_v1")["assertions"]
    assert found[:4] == [
        {"not_null": ["day"], "where": "day = @submission_date"},
        {"unique": ["day"]},
        {"row_count": {"min": 10}, "severity": "warn"},
        {"expression": "visits >= 0"},
    ]
    assert [next(iter(each)) for each in found[4:]] == ["expression"] * 2 + ["sql"] * 2 + [
        "must_run",
        "sql",
    ]
    report = tree.folder.validate()
    assert report.outcome("my-app.web.daily_v1", "contract") == "passed", report
    tree.add("web.daily_v1", checks='{{ not_null(["dya"]) }}')
    assert tree.validate().error["code"] == "unknown-column"


def test_a_unit_test_expects_what_the_query_returns(tree):
    query = """
        {% if is_init() %} SELECT DATE '2000-01-01' AS day, 0 AS visits
        {% else %} SELECT @submission_date AS day, visits + n AS visits
        FROM web.daily_v1, `ads.logs.hits_*`
        {% endif %}
    """
    tree.add("web.daily_v1", query=query)
    for name, content in {
        "ads.logs.hits_20240102.schema.json": fields(n="INTEGER")["fields"],
        "test_adds/ads.logs.hits_20240102.yaml": [{"n": "2"}],
        "test_adds/my-app.web.daily_v1.yaml": [{"day": "2024-01-01", "visits": 5}],
        "test_adds/my-app.raw.not_read.yaml": [{"x": 1}],
        "test_adds/query_params.yaml": [
            {"name": "submission_date", "type": "DATE", "value": "2024-01-02"}
        ],
        "test_adds/expect.yaml": [{"day": "2024-01-02", "visits": 7}],
        "test_init/expect.yaml": [{"day": "2000-01-01", "visits": 0}],
        "../generated_v1/test_any/expect.yaml": [],
    }.items():
        tree.folder.write(f"{TESTS}/{name}", json.dumps(content))
    report = tree.validate()
    assert [report.outcome("my-app.web.daily_v1", f"test_{n}") for n in ("adds", "init")] == [
        "passed"
    ] * 2, report
    assert report.outcomes["spec"] == "partial"
    tree.folder.edit(f"{TESTS}/test_adds/expect.yaml", "7", "8")
    assert tree.folder.validate().error["code"] == "rows-differ"


def test_a_schema_may_include_the_fields_of_another(tree):
    schema = """
        fields: !flatten-lists
        - !include-fields {table: my-app.raw.visits_v1, exclude_field_names: [page]}
        - !include-field {file: /sql/my-app/raw/visits_v1/schema.yaml, field: page, new_name: url}
        - name: n
          type: INTEGER
          description: !include-field-description {table: my-app.gone.t, field: n}
    """
    tree.add(
        "web.pages_v1", query="SELECT day, page AS url, 1 AS n FROM raw.visits_v1", schema=schema
    )
    assert tree.validate().outcome("my-app.web.pages_v1", "contract") == "passed"
    tree.add("web.pages_v1", query="SELECT day, 1 AS url, 1 AS n FROM raw.visits_v1")
    assert tree.folder.validate().error["code"] == "contract-mismatch"


@pytest.mark.parametrize(
    ("tag", "outcome"),
    [
        ("{table: my-app.gone.t}", "partial"),
        ("{table: my-app.web.pages_v1}", "failed"),
        ("{table: my-app.raw.visits_v1, field_names: [pag]}", "failed"),
    ],
)
def test_an_include_that_leads_nowhere_never_passes(tree, tag, outcome):
    tree.add("web.pages_v1", query="SELECT 1 AS a", schema=f"fields: !include-fields {tag}")
    assert tree.validate().outcome("my-app.web.pages_v1", "contract") == outcome


def test_a_folder_that_is_no_tree_is_refused(folder):
    folder.write("etl/a.sql", "SELECT 1")
    run = folder.napkin("init", "--from-bqetl", "etl")
    assert (run.status, "name the root of a bqetl tree" in run.err) == (2, True)
    assert not (folder.path / "specs").exists()


def test_a_large_project_gets_the_same_verdicts_with_little_kept_in_memory(tree, monkeypatch):
    tree.add("web.daily", view="CREATE VIEW web.daily AS SELECT * FROM web.daily_v1")
    tree.add("web.sums_v1", query="SELECT day, SUM(visits) AS visits FROM web.daily")
    usual = tree.validate().checks
    monkeypatch.setattr("napkin_core.project.project.MOST_TEXT_WITH_TREES", 0)
    monkeypatch.setattr("napkin_core.sandbox.connection.MOST_COLUMN_TEXT", 0)
    assert tree.folder.validate().checks == usual
    assert usual["tables::my-app.web.sums_v1::dry_run"]["outcome"] == "failed"


def test_schedules_come_along_with_their_retries_and_dates(tree):
    defaults = {"start_date": "2024-01-01", "retries": 0, "email": ["ann@example.org"]}
    dags = {"nightly": {"schedule_interval": "daily", "tags": ["tier_1"], "default_args": defaults}}
    tree.folder.write("etl/dags.yaml", json.dumps(dags))
    own = {"depends_on_past": True, "task_name": "daily", "date_partition_offset": -7}
    parameters = {"parameters": ["seen:DATE:{{ macros.ds_add(ds, -1) }}"]}
    metadata = {"scheduling": NIGHTLY | own | parameters, "bigquery": PARTITIONED}
    tree.add("web.daily_v1", metadata=metadata, query=f"{DAILY} HAVING day < @seen")
    tree.init()
    assert tree.spec["dags"]["nightly"] == defaults | {
        "schedule_interval": "daily",
        "tags": ["tier_1"],
    }
    dated = {"dag": "nightly", "date_parameters": {"seen": -1}}
    assert tree.table("web.daily_v1")["schedule"] == own | dated
    assert tree.folder.napkin("dag", "generate").out == "wrote dags/nightly.py: 1 task\n"


def test_the_name_of_a_file_gives_the_suffix_of_a_wildcard(tree):
    tree.add(
        "web.daily_v1",
        query="SELECT _TABLE_SUFFIX AS day, n FROM `ads.logs.hits_*` "
        "UNION ALL SELECT _TABLE_SUFFIX, n FROM `ads.logs.hits_live_*`",
        schema=fields(day="STRING", n="INTEGER"),
        metadata={},
    )
    days = [("20240102", 1), ("live_20240103", 2), ("20240103", 2)]
    for test, names in (("one", days[:2]), ("two", days)):
        for day, n in names:
            tree.folder.write(f"{TESTS}/test_{test}/ads.logs.hits_{day}.yaml", f"- n: {n}")
        rows = [{"day": day, "n": n} for day, n in days]
        tree.folder.write(f"{TESTS}/test_{test}/expect.yaml", json.dumps(rows))
    report = tree.validate()
    assert report.outcome("my-app.web.daily_v1", "test_one") == "passed"
    assert report.outcome("my-app.web.daily_v1", "test_two") == "partial"
