import sys
from xml.etree import ElementTree

import pytest

# Loaded before pytester takes its snapshot of sys.modules, so that no run loads it again.
import pytest_napkin.session  # noqa: F401

FLAG = "--napkin-spec=specs/spec.yaml"
SPEC = """
tables:
  s.good: {tags: [daily, core], columns: {id: int}}
  s.bad: {}
  s.below: {tags: [late]}
  s.unsure: {}
selectors:
  daily: {steps: --only tag:daily}
"""
IDS = [
    "specs/spec.yaml::spec",
    "specs/spec.yaml::tables::s.good::dry_run",
    "specs/spec.yaml::tables::s.good::contract",
    "specs/spec.yaml::tables::s.bad::dry_run",
    "specs/spec.yaml::tables::s.below::dry_run",
    "specs/spec.yaml::tables::s.unsure::dry_run",
    "specs/spec.yaml::selectors::daily",
]
ALL = {"passed": 4, "failed": 1, "skipped": 1, "partial": 1}


@pytest.fixture(autouse=True)
def project(folder):
    folder.spec(SPEC)
    folder.sql("s.good", "SELECT 1 AS id")
    folder.sql("s.bad", "SELECT\n  idd FROM s.good")
    folder.sql("s.below", "SELECT * FROM s.bad")
    folder.sql("s.unsure", "SELECT id FROM elsewhere")
    folder.write("tests/test_ordinary.py", "def test_it(): pass")


@pytest.fixture
def outcomes(pytester):
    return lambda *arguments: pytester.runpytest(*arguments).parseoutcomes()


def collected(pytester, *arguments):
    return [line for line in pytester.runpytest("--co", "-q", *arguments).outlines if "::" in line]


def test_each_outcome_has_its_own_status_and_a_failure_has_no_traceback(pytester):
    result = pytester.runpytest(FLAG, "-v")
    assert (result.ret, result.parseoutcomes()) == (1, ALL)
    result.stdout.fnmatch_lines(
        [
            "*s.unsure::dry_run PARTIAL*",
            "sql/s/bad.sql:2:3: unknown-column: *",
            "*idd FROM s.good",
            "sql/s/unsure.sql:1:16: unchecked-columns: *",
            "napkin: 1 skipped, blocked by tables::s.bad::dry_run",
        ]
    )
    result.stdout.no_fnmatch_line("*.py:*")


@pytest.mark.parametrize("flag", [[FLAG], FLAG.split("=")])
def test_ids_mirror_the_spec_with_either_spelling_of_the_flag(pytester, flag):
    assert collected(pytester, *flag) == IDS


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([IDS[1]], {"passed": 1}),
        ([FLAG, IDS[1], IDS[6]], {"passed": 2}),
        (["specs/spec.yaml::tables::s.good"], {"passed": 2}),
        ([IDS[3], IDS[4]], {"failed": 1, "skipped": 1}),
        ([IDS[4]], {"failed": 1}),
        ([FLAG, "-k", "good and contract"], {"passed": 1, "deselected": 6}),
        ([FLAG, "-k", "below"], {"failed": 1, "deselected": 6}),
        ([FLAG, "-m", 'napkin(tag="core")'], {"passed": 2, "deselected": 5}),
        ([FLAG, "-m", 'napkin(check="contract")'], {"passed": 1, "deselected": 6}),
        ([FLAG, "tests", "-m", "not napkin"], {"passed": 1, "deselected": 7}),
        ([FLAG, "--napkin-only", "tag:daily"], {"passed": 3, "deselected": 4}),
        ([FLAG, "--napkin-skip=s.*", "--napkin-enable=s.good"], {"passed": 3, "deselected": 4}),
        ([FLAG, "--napkin-strict"], {"passed": 4, "failed": 2, "skipped": 1}),
        ([FLAG, "tests"], ALL | {"passed": 5}),
        ([FLAG, "."], ALL | {"passed": 5}),
        ([FLAG, "-p", "no:cacheprovider", "-p", "no:xdist", "--napkin-dump=out"], ALL),
    ],
)
def test_checks_are_selected_as_any_tests_are(outcomes, arguments, expected):
    assert outcomes(*arguments) == expected


def test_a_run_with_only_partial_checks_succeeds(pytester):
    result = pytester.runpytest(IDS[5])
    assert (result.ret, result.parseoutcomes()) == (0, {"partial": 1})


def test_last_failed_reruns_the_failure_alone(folder, outcomes):
    outcomes(FLAG)
    folder.edit("sql/s/bad.sql", "idd", "id")
    assert outcomes(FLAG, "--lf") == {"passed": 1, "deselected": 6}


@pytest.mark.parametrize("line", ["napkin_specs = specs/spec.yaml", f"addopts = {FLAG}"])
@pytest.mark.parametrize("search", ["", "testpaths = tests", "norecursedirs = specs"])
def test_a_spec_in_the_ini_file_adds_to_the_ordinary_tests(pytester, outcomes, line, search):
    pytester.makeini(f"[pytest]\n{search}\n{line}")
    assert outcomes() == ALL | {"passed": 5}
    assert outcomes("tests/test_ordinary.py") == {"passed": 1}
    assert outcomes(IDS[0]) == {"passed": 1}


def test_several_specs_merge_in_order(folder, outcomes):
    folder.write(
        "fix.yaml", "tables: {s.bad: {create_action: {sql_query: {query: SELECT 1 AS a}}}}"
    )
    assert outcomes(FLAG, "--napkin-spec=fix.yaml") == {"passed": 6, "partial": 1}


@pytest.mark.parametrize("has_own_root", [False, True])
def test_ids_paste_back_from_another_folder(folder, pytester, monkeypatch, has_own_root):
    if has_own_root:
        folder.write("tests/pytest.ini", "[pytest]")
    monkeypatch.chdir("tests")
    result = pytester.runpytest("--napkin-spec=../specs/spec.yaml", "-rf")
    assert result.parseoutcomes() == ALL
    result.stdout.fnmatch_lines(["../sql/s/bad.sql:2:3: *"])
    (id,) = (line.split()[1] for line in result.outlines if line.startswith("FAILED"))
    pytester.runpytest(id).assert_outcomes(failed=1)


def test_junit_has_one_case_for_each_check_and_partial_is_skipped(folder, outcomes):
    outcomes(FLAG, "--junitxml=junit.xml")
    cases = list(ElementTree.fromstring(folder.read("junit.xml")).iter("testcase"))
    marks = {case.get("classname").rpartition(".")[2]: case[0] for case in cases if len(case)}
    assert len(cases) == len(IDS)
    assert {name: mark.tag for name, mark in marks.items()} == {
        "bad": "failure",
        "below": "skipped",
        "unsure": "skipped",
    }
    assert marks["bad"].text.startswith("sql/s/bad.sql:2:3: unknown-column")
    assert marks["unsure"].get("message").startswith("partial: sql/s/unsure.sql:1:16")


def test_an_unreadable_spec_is_one_failed_item(folder, pytester):
    folder.spec("tabels: {}")
    result = pytester.runpytest(FLAG, "tests")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["specs/spec.yaml:1:1: unknown-key: *"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--napkin-spec=none.yaml"], "there is no spec at none.yaml"),
        ([FLAG, "--napkin-only=s.god"], '--napkin-only s.god matches no table; did you mean "s.g'),
        ([FLAG, "--napkin-strikt"], "there is no option --napkin-strikt"),
        (["--napkin-spce=specs/spec.yaml"], "--napkin-spce needs a spec"),
        (["--napkin-strict"], "--napkin-strict needs a spec"),
    ],
)
def test_wrong_usage_stops_the_run(pytester, arguments, message):
    result = pytester.runpytest(*arguments)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert message in str(result.stderr)


def test_options_in_addopts_may_wait_for_a_spec(pytester, outcomes):
    pytester.makeini("[pytest]\naddopts = --napkin-strict")
    assert outcomes() == {"passed": 1}
    assert outcomes(FLAG)["failed"] == 2


@pytest.mark.parametrize(
    ("arguments", "place"), [([], ".pytest_cache/d/napkin/dump"), (["--napkin-dump=out"], "out")]
)
def test_every_run_writes_the_dump_and_says_where(folder, pytester, arguments, place):
    pytester.runpytest(FLAG, *arguments).stdout.fnmatch_lines([f"napkin: the SQL is in {place}"])
    assert "SELECT 1 AS id" in folder.read(f"{place}/s.good/1.sql")


def test_a_run_that_checks_no_spec_imports_nothing_heavy(folder, pytester):
    pytester.makeini("[pytest]\nnapkin_specs = specs/spec.yaml")
    folder.write(
        "tests/test_ordinary.py",
        """
        import sys

        def test_light():
            assert "pytest_napkin.plugin" in sys.modules
            assert not {"duckdb", "sqlglot", "jinja2", "yaml", "jsonschema"} & set(sys.modules)
        """,
    )
    pytester.run(sys.executable, "-m", "pytest", "tests").assert_outcomes(passed=1)
