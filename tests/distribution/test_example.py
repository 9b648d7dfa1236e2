import re
import shutil

import duckdb
import pytest

from paths import EXAMPLE


@pytest.mark.parametrize(
    "flags",
    [[], ["-n", "2"], ["--napkin-arg", "who=dev"]],
    ids=["serially", "on two workers", "renamed"],
)
def test_every_check_of_the_example_passes_in_full(folder, pytester, flags):
    folder.copy(EXAMPLE)
    report = folder.validate()
    assert report.all_passed, report

    result = pytester.runpytest("--napkin-spec", "specs/spec.yaml", "--napkin-strict", *flags)

    result.assert_outcomes(passed=len(report.checks), warnings=0)


def test_the_readmes_command_loads_and_runs_the_example(folder):
    readme = (EXAMPLE.parent / "README.md").read_text(encoding="utf-8")
    arguments = re.search(r"(?m)^\.venv/bin/napkin (run .*)", readme)[1].split()
    shutil.copytree(EXAMPLE, folder.path / EXAMPLE.name, ignore=shutil.ignore_patterns("data"))
    for _ in range(2):
        run = folder.napkin(*arguments)
        assert (run.status, run.out.split(": ")[-1]) == (0, "12 succeeded\n")
    with duckdb.connect(folder.path / EXAMPLE.name / "data/warehouse.duckdb") as connection:
        assert connection.sql("SELECT sum(trips) FROM core.daily_rides").fetchall() == [(28,)]


def test_the_starter_project_runs(folder):
    assert [folder.napkin(*words).status for words in (["init", "-c"], ["run"])] == [0, 0]
    assert len(folder.napkin("query", "run", "shop.daily_revenue", "--format", "json").json) == 2
