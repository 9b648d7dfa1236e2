import ast
import subprocess
import sys
from pathlib import Path

import pytest

import napkin_core
from napkin_core import InputError, Project, UsageError, validate

STATE = """
import gc, logging, os, signal, sys, threading, warnings

def state():
    loggers = {"": logging.root, **logging.root.manager.loggerDict}
    changed = {
        name: (each.level, each.disabled, each.propagate)
        for name, each in loggers.items()
        if isinstance(each, logging.Logger) and (each.level or each.disabled or not each.propagate)
    }
    return {
        "loggers": (changed, logging.root.manager.disable),
        "recursion": sys.getrecursionlimit(),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count() > 1000),
        "path": list(sys.path),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "warnings": list(warnings.filters),
        "environment": {k: v for k, v in os.environ.items() if not k.startswith("PYTEST")},
        "folder": os.getcwd(),
        "threads": threading.active_count(),
    }
"""


@pytest.fixture(autouse=True)
def project(folder):
    folder.spec("plugins: [hooks.py]\nvars: {column: id}\ntables: {t: {}, u: {}}")
    folder.write("specs/hooks.py", "")
    folder.sql("t", "SELECT 1 AS id")
    folder.sql("u", "SELECT {{ column }} FROM t")


def python(folder, program):
    folder.write("script.py", program)
    run = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return run


def test_every_public_name_is_known_to_type_checkers_by_its_real_home():
    tree = ast.parse(Path(napkin_core.__file__).read_bytes())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    homes = {name.asname: node.module for node in imports for name in node.names if name.asname}
    assert sorted(homes) == napkin_core.__all__ == dir(napkin_core)
    for name, module in homes.items():
        assert getattr(napkin_core, name) is getattr(sys.modules[module], name)
    assert not hasattr(napkin_core, "Suite")


def test_importing_the_package_imports_nothing_else(folder):
    program = "import sys, napkin_core\nprint([m for m in sys.modules if 'napkin_core.' in m])"
    assert python(folder, program).stdout == "[]\n"


def test_validate_gives_what_the_command_prints(folder):
    folder.sql("t", "SELECT 1 AS other")
    result = validate()
    assert not result.ok
    assert result.checks == list(folder.validate().checks.values())


@pytest.mark.parametrize("load", [str, Path, Project.load])
def test_validate_takes_selectors_and_variables(load):
    spec = load("specs/spec.yaml")
    assert validate(spec).ok
    assert not validate(spec, variables={"column": "idd"}).ok
    for select in ("t", "--skip u"):
        result = validate(spec, select, variables={"column": "idd"})
        assert [check["id"] for check in result.checks] == ["spec", "tables::t::dry_run"]


def test_only_strict_mode_refuses_a_partial_check(folder):
    folder.sql("t", "SELECT id FROM elsewhere")
    assert (validate().ok, validate(strict=True).ok) == (True, False)


def test_mistakes_outside_the_checks_are_raised(folder):
    with pytest.raises(UsageError, match="matches no table"):
        validate(select="nope")
    folder.spec("tabels: {}")
    with pytest.raises(InputError, match="tabels"):
        validate()


@pytest.mark.parametrize(
    "use",
    [
        "from napkin_core import *",
        "assert napkin_core.validate().ok",
        "napkin_core.Runner(url='duckdb:db.duckdb').run()",
        "assert pytest.main(['--napkin-spec=specs/spec.yaml']) == 0",
        "assert pytest.main(['--napkin-spec=specs/spec.yaml', '-n1']) == 0",
    ],
)
def test_no_global_state_is_left_in_the_users_process(folder, use):
    folder.edit("specs/spec.yaml", "tables: {", "parser_dialect: bigquery\ntables: {")
    for number in range(200):
        folder.sql(f"more.t{number}", "SELECT 1 AS id")
    folder.edit("specs/spec.yaml", "u: {}", ", ".join(f"more.t{n}: {{}}" for n in range(200)))
    program = f"{STATE}\nimport pytest, sqlalchemy\nbefore = state()\nimport napkin_core\n{use}\n"
    python(folder, f"{program}assert state() == before, (state(), before)")


def test_the_users_own_tests_see_no_change_between_checks_or_after_the_fixture(folder, pytester):
    folder.write("state.py", STATE)
    folder.write(
        "test_own.py",
        """
        import gc
        from state import state

        def test_it(request):
            before = state()
            assert gc.get_threshold()[0] < 10_000
            assert request.getfixturevalue("napkin").build("u", {"t": [{"id": 2}]}) == [{"id": 2}]
            assert state() == before
        """,
    )
    result = pytester.runpytest_subprocess("--napkin-spec=specs/spec.yaml", ".")
    result.assert_outcomes(passed=4)


def test_sqlglot_warns_the_user_of_their_own_sql_and_never_of_napkins(folder):
    folder.sql("t", "CALL from_napkin(); SELECT 1 AS id")
    program = "import napkin_core, sqlglot\nnapkin_core.validate()\nsqlglot.parse('CALL own()')"
    logged = python(folder, program).stderr
    assert "CALL own()" in logged
    assert "from_napkin" not in logged
