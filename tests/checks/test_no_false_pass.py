"""A check that was not run is never green under --strict."""

import pytest

FLAG = "--napkin-spec=specs/spec.yaml"
SOURCES = {"s": {"columns": {"id": "int"}}}
TEST = {"given": {"s": [{"id": 1}]}, "expect": [{"id": 5}]}


@pytest.mark.parametrize(
    ("sql", "settings", "check"),
    [
        (None, {"tests": {"one": TEST}, "ignore": ["missing-file"]}, "test_one"),
        ("select id from s, zz", {"reads": ["s"], "ignore": ["unknown-table"]}, "lineage"),
        (
            "select id from s",
            {"tests": {"one": TEST | {"given": {"s": [{"id": "x"}]}}}, "ignore": ["bad-cell"]},
            "test_one",
        ),
    ],
)
def test_a_check_that_an_ignored_error_stops_is_partial(folder, pytester, sql, settings, check):
    quiet = [*settings["ignore"], "unchecked-construct", "unchecked-columns", "unchecked-rule"]
    folder.spec({"sources": SOURCES, "tables": {"t": settings | {"ignore": quiet}}})
    if sql:
        folder.sql("t", sql)
    report = folder.validate("--strict")
    assert (report.status, report.outcome("t", check)) == (1, "partial")
    strict = pytester.runpytest(f"specs/spec.yaml::tables::t::{check}", "--napkin-strict")
    strict.assert_outcomes(failed=1)


@pytest.fixture
def chain(folder):
    folder.spec({"sources": SOURCES, "tables": {"a": {}, "b": {"reads": ["a"]}}})
    folder.sql("a", "select nope from s")
    folder.sql("b", "select * from a")


def test_a_cause_that_is_expected_to_fail_leaves_no_green_session(pytester, chain):
    pytester.makeconftest(
        """
        import pytest

        def pytest_collection_modifyitems(items):
            for item in items:
                if item.nodeid.endswith("a::dry_run"):
                    item.add_marker(pytest.mark.xfail)
        """
    )
    assert pytester.runpytest(FLAG).ret == 0
    result = pytester.runpytest(FLAG, "--napkin-strict")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*--napkin-strict allows no blocked check"])


def test_a_blocked_cause_gives_way_to_the_failed_one(folder, chain):
    folder.sql("b", "select * from a, zz")
    folder.edit("specs/spec.yaml", '"reads"', '"ignore": ["unknown-table"], "reads"')
    assert folder.validate().checks["tables::b::lineage"]["blocked_by"] == ["tables::a::dry_run"]


def test_flags_that_leave_no_table_are_refused(folder, pytester, chain):
    run = folder.napkin("validate", "--only", "a", "--skip", "a")
    assert (run.status, "leaves no table to check" in run.err) == (2, True)
    assert pytester.runpytest(FLAG, "--napkin-skip=*").ret == pytest.ExitCode.USAGE_ERROR
    assert folder.validate("--skip-all").outcomes == {"spec": "passed"}


def test_rows_in_doubt_fail_the_fixture_under_strict(folder, pytester):
    folder.spec({"tables": {"t": {"post_hooks": ["delete from t"]}}})
    folder.sql("t", "select 1 as id")
    pytester.makepyfile(test_rows="def test_it(napkin): napkin.build('t')")
    pytester.runpytest("test_rows.py").assert_outcomes(skipped=1)
    pytester.runpytest(FLAG, "--napkin-strict", ".", "-k", "test_it").assert_outcomes(failed=1)


def test_a_pivot_is_probed(folder):
    sources = {"s": {"key": ["id"], "columns": {"id": "int", "year": "int", "n": "int"}}}
    folder.spec({"sources": sources, "tables": {"t": {}}})
    folder.sql("t", "with p as (pivot s on year using sum(n) group by id) select * from p")
    assert folder.validate().outcome("t", "probe") == "passed"
