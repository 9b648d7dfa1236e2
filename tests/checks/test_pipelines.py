"""A pipeline in PostgreSQL's dialect and one in BigQuery's, with faults that show only in rows."""

import pytest

from paths import DATA
from planting import assert_caught, faults_of

pytestmark = pytest.mark.thorough

PIPELINES = {name: DATA / "pipelines" / name for name in ("billing", "analytics")}
FAULTS = {name: faults_of(project) for name, project in PIPELINES.items()}


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_the_untouched_pipeline_passes_in_full(folder, pipeline):
    folder.copy(PIPELINES[pipeline])
    assert folder.validate().all_passed


@pytest.mark.parametrize(
    ("pipeline", "name"), [(pipeline, name) for pipeline in FAULTS for name in FAULTS[pipeline]]
)
def test_a_planted_fault_fails_the_right_check_and_is_explained(folder, pipeline, name):
    fault = FAULTS[pipeline][name]
    table = fault["fails"].partition("::")[0]
    assert_caught(folder, PIPELINES[pipeline], fault, "--only", table)


@pytest.mark.parametrize("kind", ["contracts", "divisions", "increments", "roots"])
def test_each_small_case_gets_the_verdict_that_its_name_says(folder, kind):
    folder.copy(DATA / "pipelines/cases")
    report = folder.validate("-s", "sources.yaml", "-s", f"{kind}.yaml")
    found = {check["table"]: set() for check in report.checks.values() if check["table"]}
    for check in (check for check in report.checks.values() if check["outcome"] != "passed"):
        found[check["table"]] |= {d["code"] for d in check["diagnostics"]} or {"blocked"}
    wanted = {table: {table.partition(".")[0].replace("_", "-")} for table in found}
    assert found == {table: codes - {"clean", "seed"} for table, codes in wanted.items()}
