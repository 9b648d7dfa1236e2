import pytest

HOOKS = """
from napkin_core.checks.model import Check
from napkin_core.diagnostics import Diagnostic
from napkin_core.hooks import Option, hookimpl

@hookimpl
def napkin_options():
    yield Option("home-region", "where to report on", "eu")

@hookimpl
def napkin_template_environment(environment):
    environment.filters["cents"] = lambda column: f"{column} * 100"

@hookimpl
def napkin_tables(variables):
    query = "SELECT {{ 'id' | cents }} AS cents FROM t"
    name = f"report_{variables['home_region']}"
    return {name: {"create_action": {"sql_query": {"query": query}}}}

@hookimpl
def napkin_preprocessors():
    def suffix(settings, arguments):
        return lambda name: name.with_last(name.last.text + settings["text"])
    return {"suffix": suffix}

@hookimpl
def napkin_checks(project):
    for table in project.tables.values():
        problems = [] if table.tags else [Diagnostic("no-tag", "it has no tag", table.place)]
        yield Check.on_table(table, "tagged", problems.copy)
"""
SPEC = """
plugins: [hooks.py]
preprocessors: [{suffix: {text: _v2}}]
tables:
  t: {tags: [a]}
"""


@pytest.fixture(autouse=True)
def project(folder):
    folder.spec(SPEC)
    folder.sql("t", "SELECT 1 AS id")
    folder.write("specs/hooks.py", HOOKS)


def test_a_plugin_adds_tables_filters_preprocessors_and_options(folder):
    run = folder.napkin("describe", "report_us", "--home-region", "us")
    assert "TABLE report_us_v2 AS\nSELECT id * 100 AS cents FROM t_v2" in run.out


def test_a_plugins_checks_join_the_others_and_can_be_ignored(folder):
    report = folder.validate()
    assert (report.outcome("t", "tagged"), report.error["code"]) == ("passed", "no-tag")
    assert folder.validate("--override", "/tables/report_eu/ignore=no-tag").all_passed


@pytest.mark.parametrize("flags", [["--napkin-home-region=us"], ["--napkin-home-region", "us"]])
def test_a_plugins_option_works_in_pytest(pytester, flags):
    result = pytester.runpytest("--napkin-spec=specs/spec.yaml", *flags, "-v")
    result.assert_outcomes(passed=4, failed=1)
    result.stdout.fnmatch_lines(["*::tables::report_us::tagged FAILED*"])


def test_a_misspelt_option_is_refused_by_both_front_ends(folder, pytester):
    assert "did you mean --home-region?" in folder.napkin("validate", "--home-regoin=us").err
    result = pytester.runpytest("--napkin-spec=specs/spec.yaml", "--napkin-home-regoin=us")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert "did you mean --napkin-home-region?" in str(result.stderr)


def test_a_module_beside_the_spec_is_found_and_needs_no_decorators(folder):
    folder.write("specs/house_rules.py", HOOKS.replace("@hookimpl\n", ""))
    folder.edit("specs/spec.yaml", "hooks.py", "house_rules")
    assert folder.validate().outcome("report_eu") == "passed"


def test_an_installed_plugin_needs_no_mention_in_the_spec(folder, pytester):
    folder.write("installed_rules.py", HOOKS)
    folder.write("rules-1.dist-info/METADATA", "Name: rules\nVersion: 1\n")
    folder.write("rules-1.dist-info/entry_points.txt", "[napkin]\nrules = installed_rules\n")
    folder.edit("specs/spec.yaml", "plugins: [hooks.py]", "")
    pytester.syspathinsert()
    assert folder.validate().outcome("report_eu") == "passed"


@pytest.mark.parametrize(
    ("old", "new", "message", "line_holds"),
    [
        ("def napkin_options():", "def napkin_options(:", "SyntaxError", "napkin_options"),
        ("['home_region']", "['nope']", "KeyError: 'nope'", "nope"),
        ("def napkin_tables", "def napkin_table", "no hook napkin_table", "@hookimpl"),
        ("yield Option(", "yield (", "must give napkin_core.hooks.Option", "@hookimpl"),
        ('{"suffix": suffix}', "[suffix]", "a dict of functions", "@hookimpl"),
        ("name.with_last(", "str(", "must give a Name", "suffix"),
        ('"tagged"', '"dry_run"', "two checks have the id", "@hookimpl"),
    ],
)
def test_a_plugins_mistake_is_a_located_message(folder, old, new, message, line_holds):
    folder.edit("specs/hooks.py", old, new)
    report = folder.validate()
    assert (report.status, report.error["code"]) == (2, "plugin-error")
    assert message in report.error["message"]
    assert line_holds in report.error["source"]


@pytest.mark.parametrize("function", ["lambda: 1 / 0", "lambda: ['wrong']"])
def test_a_check_that_raises_fails_alone(folder, function):
    folder.edit("specs/hooks.py", "problems.copy", function)
    report = folder.validate()
    assert (report.outcome("t"), report.outcome("t", "tagged")) == ("passed", "failed")
    assert set(report.codes) == {"plugin-error"}


def _second_plugin(folder, text):
    folder.edit("specs/spec.yaml", "[hooks.py]", "[hooks.py, second.py]")
    imports = "from napkin_core.checks.model import Check\nfrom napkin_core.hooks import hookimpl\n"
    folder.write("specs/second.py", imports + text)


def _kinds_of_t(folder):
    return [each["check"] for each in folder.validate().checks.values() if each["table"] == "t"]


@pytest.mark.parametrize(
    ("options", "kinds"),
    [
        ("", ["dry_run", "tagged", "extra"]),
        ("trylast=True", ["dry_run", "tagged", "extra"]),
        ("tryfirst=True", ["extra", "dry_run", "tagged"]),
    ],
)
def test_hooks_are_called_in_the_order_of_loading_unless_one_asks_otherwise(folder, options, kinds):
    _second_plugin(
        folder,
        f"""
@hookimpl(specname="napkin_checks", {options})
def napkin_more_checks(project):
    return [Check.on_table(table, "extra", list) for table in project.tables.values()]
""",
    )
    assert _kinds_of_t(folder) == kinds


WRAPPER = """
@hookimpl(wrapper=True)
def napkin_checks():
    answers = yield
    return [[check for check in answer if check.kind != "tagged"] for answer in answers]
"""


def test_a_wrapper_changes_the_answers_of_the_others(folder):
    _second_plugin(folder, WRAPPER)
    assert _kinds_of_t(folder) == ["dry_run"]


def test_a_built_in_check_is_still_napkins_own_after_a_wrapper(folder):
    _second_plugin(folder, WRAPPER)
    folder.sql("t", "SELECT nope")
    assert "plugin-error" not in folder.validate().codes


@pytest.mark.parametrize(
    ("old", "new", "message", "line_holds"),
    [
        ("check.kind", "check.nope", "AttributeError", "check.nope"),
        ("    return [[", "    [[", "a wrapper must return the list of answers", "@hookimpl"),
        ("wrapper=True", "specname='napkin_chekcs'", "no hook napkin_chekcs", "@hookimpl"),
    ],
)
def test_a_wrappers_mistake_is_a_located_message(folder, old, new, message, line_holds):
    _second_plugin(folder, WRAPPER.replace(old, new))
    error = folder.validate().error
    assert (error["code"], error["file"]) == ("plugin-error", "specs/second.py")
    assert message in error["message"]
    assert line_holds in error["source"]


def test_a_plugins_answer_beats_the_built_in_one_of_the_same_name(folder):
    folder.edit("specs/hooks.py", '{"suffix": suffix}', '{"table_prefix": suffix}')
    folder.edit("specs/spec.yaml", "{suffix: {text: _v2}}", "{table_prefix: {value: _v2}}")
    folder.edit("specs/hooks.py", 'settings["text"]', 'settings["value"]')
    assert "TABLE t_v2 AS" in folder.napkin("describe", "t").out
