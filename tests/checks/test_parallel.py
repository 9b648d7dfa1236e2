import os
import re
import subprocess
import sys
from functools import partial

import pytest

from napkin_core.common.parallel import NO_FORK, WorkerError, WorkQueue

# The first process dawdles until a helper has run a check, so the test needs no timing.
SLOW_CHECKS = """
import os, time
from functools import partial
from pathlib import Path

from napkin_core import Check, Diagnostic, Place

FIRST = os.environ.setdefault("FIRST_PROCESS", str(os.getpid()))
LOADED_BY = os.getpid()

def run(number, token):
    if str(os.getpid()) != FIRST:
        Path("helper").write_text("forked" if LOADED_BY != os.getpid() else "spawned")
        if Path("kills").exists():
            os._exit(1)
    for _ in range(3000):
        if not Path("helper").exists():
            time.sleep(0.01)
    yield Diagnostic("slow", f"{number} has {token}", Place(Path(__file__)))

def napkin_checks(project):
    for number in range(60):
        check = partial(run, number, project.spec.variables["token"])
        yield Check(("slow", str(number)), Place(Path(__file__)), check, "slow", is_slow=True)
"""
UNGUARDED_SCRIPT = """
import os, sys, threading, warnings
from napkin_core import validate

warnings.simplefilter("error")
with open("starts", "a") as starts:
    starts.write("x")
os.sched_getaffinity = lambda _: {0, 1}
if "thread" in sys.argv:
    threading.Thread(target=threading.Event().wait, daemon=True).start()
for check in validate(variables={"token": "hunter2xyz"}).checks[2:]:
    print(check["diagnostics"][0]["message"])
"""
COUNTING_HOOKS = """
with open("loads", "a") as loads:
    loads.write("x")
"""
# As above, the first process waits for the helper.
WATCHED_SEARCHES = """
import os, time
from pathlib import Path
from napkin_core.checks.probes.search import Search

os.sched_getaffinity = lambda _: {0, 1}
verdict = Search.verdict

def watched(self, *arguments):
    with open("searches", "a") as searches:
        print(self._table.name, os.getpid(), file=searches)
    for _ in range(3000):
        if len(Path("searches").read_text().splitlines()) < 2:
            time.sleep(0.01)
    return verdict(self, *arguments)

Search.verdict = watched
"""
ON_TWO_CORES = """
import os
from napkin_core.cli.main import program
os.sched_getaffinity = lambda _: {0, 1}
program()
"""


@pytest.mark.parametrize("is_killed", [False, True])
@pytest.mark.parametrize(
    ("no_fork", "arguments", "kind"),
    [("", [], "forked"), ("1", [], "spawned"), ("", ["thread"], "spawned")],
)
def test_helpers_share_slow_checks_from_a_script_with_no_guard(
    folder, pytester, no_fork, arguments, kind, is_killed
):
    folder.spec("plugins: [hooks.py]\nsecrets: [token]\ntables: {t: {}}")
    folder.sql("t", "SELECT 1 AS id")
    folder.write("specs/hooks.py", SLOW_CHECKS)
    folder.write("script.py", UNGUARDED_SCRIPT)
    if is_killed:
        folder.write("kills", "")
    temporary = pytester.mkdir("temporary")
    environment = os.environ | {"NAPKIN_NO_FORK": no_fork, "TMPDIR": str(temporary)}
    command = [sys.executable, "script.py", *arguments]
    run = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (run.stderr, folder.read("helper"), folder.read("starts")) == ("", kind, "x")
    assert run.stdout.splitlines() == [f"{number} has ***" for number in range(60)]
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(("tables", "loads"), [(100, "x"), (600, "xx")])
def test_a_helper_is_spawned_only_for_many_dry_runs_and_changes_no_verdict(folder, tables, loads):
    folder.spec({"plugins": ["hooks.py"], "tables": {f"t{n}": {} for n in range(tables)}})
    folder.write("specs/hooks.py", "")
    for number in range(tables):
        source = f"t{number - 50}" if number >= 50 else "(SELECT 1 AS id)"
        folder.sql(f"t{number}", f"SELECT id, {number} AS n FROM {source}")
    folder.sql("t70", "SELECT idd FROM t20")
    expected = folder.napkin("validate", "--no-cache").out
    folder.write("specs/hooks.py", COUNTING_HOOKS)
    # The first process goes on only once the helper has loaded the project too.
    waiting = f"""
import pathlib, time
from napkin_core.common.parallel import WorkQueue
share = WorkQueue.share
def share_later(*arguments):
    for _ in range(3000):
        if pathlib.Path("loads").read_text() != "{loads}":
            time.sleep(0.01)
    return share(*arguments)
WorkQueue.share = share_later
"""
    command = [sys.executable, "-c", waiting + ON_TWO_CORES, "validate", "--no-cache"]
    environment = os.environ | {"NAPKIN_NO_FORK": "1"}
    run = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (run.stdout, run.stderr, folder.read("loads")) == (expected, "", loads)


def test_checks_on_rows_start_no_thread_that_would_rule_out_a_fork(folder):
    folder.napkin("init", "-c")
    program = (
        "import os, napkin_core\n"
        "from napkin_core.checks.suite import Suite\n"
        "suite = Suite(napkin_core.Project.load())\n"
        "assert suite.validate(list(suite.checks.values()), strict=False).ok\n"
        "print(len(os.listdir('/proc/self/task')))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).stdout == b"1\n"


def test_a_task_is_done_once_however_many_ask(tmp_path):
    done = []
    tasks = {name: partial(lambda name: done.append(name) or name.upper(), name) for name in "ab"}
    assert [WorkQueue(str(tmp_path)).map(tasks) for _ in range(2)] == [["A", "B"]] * 2
    assert done == ["a", "b"]


def test_a_queue_on_another_machine_leaves_every_task_to_this_process(tmp_path):
    assert WorkQueue(str(tmp_path / "elsewhere")).map({"a": lambda: 1}) == [1]


def test_an_exception_in_a_task_reaches_all_who_need_its_answer(tmp_path):
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            WorkQueue(str(tmp_path)).map({"a": lambda: 1 / 0})
    with pytest.raises(WorkerError, match="ZeroDivisionError"):
        WorkQueue(str(tmp_path)).map({"a": lambda: 1})


def test_a_serial_pytest_run_shares_its_probes_and_keeps_their_verdicts(folder):
    tables = {f"t{n}": {"key": ["id"]} for n in range(9)}
    folder.spec({"sources": {"src": {"key": ["id"], "columns": {"id": "int"}}}, "tables": tables})
    for number, name in enumerate(tables):
        key = "id % 2" if number % 4 == 0 else "greatest(id + 1, id)"
        folder.sql(name, f"select {key} as id from src")
    folder.write("conftest.py", WATCHED_SEARCHES)
    command = [sys.executable, "-m", "pytest", "-q", "--napkin-spec", "specs/spec.yaml"]
    environment = {key: value for key, value in os.environ.items() if key != NO_FORK}
    run = subprocess.run(command, cwd=folder.path, env=environment, capture_output=True, text=True)
    failed = re.findall(r"^FAILED \S*::(t\d)::probe", run.stdout, re.M)
    assert failed == ["t0", "t4", "t8"], run.stdout
    searches = [line.split() for line in folder.read("searches").splitlines()]
    assert sorted(table for table, _ in searches) == sorted(tables)
    assert len({process for _, process in searches}) == 2
