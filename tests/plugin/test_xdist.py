from xml.etree import ElementTree

import pytest

import pytest_napkin.engine  # noqa: F401  (so that pytester does not unload it after each run)

FLAG = "--napkin-spec=specs/spec.yaml"


@pytest.fixture(autouse=True)
def project(folder):
    folder.spec("tables: {good: {}, bad: {}, below: {tags: [late]}, unsure: {}}")
    folder.sql("good", "SELECT 1 AS id")
    folder.sql("bad", "SELECT idd FROM good")
    folder.sql("below", "SELECT * FROM bad")
    folder.sql("unsure", "SELECT id FROM elsewhere")


def results(folder, pytester, name, *arguments):
    run = pytester.runpytest(FLAG, f"--junitxml={name}.xml", f"--napkin-dump={name}", *arguments)
    cases = ElementTree.fromstring(folder.read(f"{name}.xml")).iter("testcase")
    verdicts = {c.get("classname"): [(m.tag, m.get("message")) for m in c] for c in cases}
    return run.parseoutcomes(), verdicts, folder.read(f"{name}/dump.json")


def test_workers_give_the_same_results_and_analyse_nothing(folder, pytester):
    pytester.makeconftest(
        """
        import sys
        from pathlib import Path

        def pytest_sessionfinish(session):
            if worker := getattr(session.config, "workerinput", None):
                heavy = {"duckdb", "sqlglot"} & set(sys.modules)
                Path(worker["workerid"]).write_text(str(sorted(heavy)))
        """
    )
    serial = results(folder, pytester, "serial")
    assert serial[0] == {"passed": 2, "failed": 1, "skipped": 1, "partial": 1}
    assert results(folder, pytester, "parallel", "-n2") == serial
    assert (folder.read("gw0"), folder.read("gw1")) == ("[]", "[]")


def test_a_deselected_cause_fails_its_dependant_on_a_worker(pytester):
    result = pytester.runpytest(FLAG, "-n1", "-m", 'napkin(tag="late")')
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["sql/bad.sql:1:8: unknown-column: *"])


def test_an_unreadable_spec_is_one_failed_item_on_a_worker(folder, pytester):
    folder.spec("tabels: {}")
    pytester.runpytest("specs/spec.yaml::spec", "-n1").assert_outcomes(failed=1)
