"""The commands that build tables: run and redo."""

import argparse
import gc
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from napkin_core.cli.databases import add_database_flags, add_yes_flag, confirm, connected
from napkin_core.cli.logs import log
from napkin_core.cli.options import add_selector_flags, add_spec_flags, day, load_project
from napkin_core.cli.progress import ProgressBar
from napkin_core.common.results import all_in_full, as_message, headline
from napkin_core.diagnostics import listing
from napkin_core.plan.selection import Selection, chosen, select
from napkin_core.project.backends import url_of
from napkin_core.project.entries import Entry, Table
from napkin_core.project.project import Project
from napkin_core.run.context import RunContext
from napkin_core.run.executor import Executor, Status, TableOutcome
from napkin_core.run.history.model import Planned, duration
from napkin_core.run.history.store import History
from napkin_core.run.interrupts import terminated_like_interrupted
from napkin_core.run.plans import Plan, PlanAction, make_plan, plan_lines

INTERRUPTED = 130


def add_running_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-r", "--dry-run", action="store_true", help="print the plan, and stop")
    add("--adopt", action="store_true", help="take over tables that this project did not create")
    add(
        "-p",
        "--show-progress",
        action="store_true",
        help="show progress, as a terminal does by default",
    )
    add(
        "--run-date",
        type=day,
        metavar="DAY",
        help="the day that the run is for, in place of today; also the variable run_date",
    )
    add("--condensed-logging", action="store_true", help="only count the tables that need no work")
    add(
        "-Q",
        "--metadata-connection-string",
        metavar="URL",
        help="the history, in place of metadata_url",
    )
    add_database_flags(parser)


def add_run(parser: argparse.ArgumentParser) -> None:
    add_running_flags(parser)
    add_spec_flags(parser)
    add_selector_flags(parser)
    parser.set_defaults(run=run, is_redo=False)


def add_redo(parser: argparse.ArgumentParser) -> None:
    add_yes_flag(parser)
    add_run(parser)
    parser.set_defaults(is_redo=True)


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """The trees of a large project are many objects that live to the end."""
    before = gc.get_threshold()
    gc.set_threshold(100_000, *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)


@_collecting_rarely()
def run(options: argparse.Namespace) -> int:
    project = load_project(options)
    return build_tables(project, select(project, options.selector_steps), options, options.is_redo)


def build_tables(
    project: Project, selection: Selection, options: argparse.Namespace, is_redo: bool
) -> int:
    typed = options.metadata_connection_string
    history_url = url_of(project.spec, "metadata_url", typed, project.masker)
    if is_redo and not options.dry_run:
        names = [table.db_name for table in chosen(selection)]
        if not confirm(f"Rebuild {listing(names)} from nothing, replacing all rows?", options):
            return 1
    with (
        connected(project, options, is_writing=not options.dry_run) as warehouse,
        History.open(history_url, project.masker) as history,
    ):
        this = RunContext(project, warehouse, options.adopt, day=options.run_date)
        plan = make_plan(this, selection, history.past(warehouse.identity), is_redo)
        lines = plan_lines(this, plan, options.condensed_logging)
        print(project.masker("\n".join(lines)), flush=True)
        if options.dry_run:
            print("\nThis was a dry run, and nothing was changed.")
            return 0
        return _execute(this, plan, history, options, is_redo)


def _execute(
    this: RunContext, plan: Plan, history: History, options: argparse.Namespace, is_redo: bool
) -> int:
    project, started = this.project, time.perf_counter()
    planned = _planned(project, plan)
    recorder = history.start(project.spec.name, this.warehouse.identity, options.command, planned)
    this.id = recorder.id
    is_live = options.show_progress or (sys.stderr.isatty() and "log_format" not in options)
    progress = ProgressBar(len(plan.tables_to_build), is_live)

    def on_start(table: Table) -> None:
        recorder.started(str(table.db_name))
        progress.started(str(table.name))

    def on_finish(table: Table, outcome: TableOutcome) -> None:
        errors = [as_message(d, project.masker) for d in outcome.diagnostics if d.is_error]
        cause = f"{outcome.cause.name} failed" if outcome.cause else None
        error = "\n".join(map(headline, errors)) or cause
        recorder.finished(str(table.db_name), outcome.status, outcome.rows, error)
        progress.finished(str(table.name), outcome.status)
        _log(project, table, outcome, options.condensed_logging)

    for table, decision in plan.decisions.items():
        is_current = decision.action is PlanAction.KEEP and table not in plan.earlier_sql
        if is_current and not options.condensed_logging:
            log.info("%s is up to date", table.name)
    executor = Executor(this, plan, on_start, on_finish, is_redo)
    status = Status.INTERRUPTED
    try:
        with progress, terminated_like_interrupted():
            executor.execute()
        has_failed = any(o.status is Status.FAILED for o in executor.outcomes.values())
        if not executor.was_interrupted:
            status = Status.FAILED if has_failed else Status.SUCCEEDED
    finally:
        recorder.close(status)
    _summarise(this, executor.outcomes, status, time.perf_counter() - started)
    return {Status.SUCCEEDED: 0, Status.FAILED: 1}.get(status, INTERRUPTED)


def _planned(project: Project, plan: Plan) -> list[Planned]:
    """A table's parents are the nearest ones above it that have work to do."""
    nearest: dict[Entry, tuple[str, ...]] = {}
    planned = []
    for table, decision in plan.decisions.items():
        names = (name for above in project.graph.parents[table] for name in nearest.get(above, ()))
        nearest[table] = tuple(dict.fromkeys(names))
        if decision.is_work:
            planned.append(Planned(str(table.name), str(table.db_name), nearest[table]))
            nearest[table] = (str(table.db_name),)
    return planned


def _log(project: Project, table: Table, outcome: TableOutcome, is_condensed: bool) -> None:
    messages = [as_message(diagnostic, project.masker) for diagnostic in outcome.diagnostics]
    if outcome.status is Status.FAILED:
        log.error("%s failed: %s", table.name, messages[0]["message"])
    elif outcome.status is Status.SUCCEEDED:
        noun = "row" if outcome.rows == 1 else "rows"
        rows = "" if outcome.rows is None else f"{outcome.rows:,} {noun} in "
        log.info("%s: %s%s", table.name, rows, duration(outcome.seconds))
        for message in messages:
            log.warning("%s", all_in_full([message]))
    elif outcome.status is Status.INTERRUPTED:
        state = "has its new rows" if outcome.has_published else "is as it was"
        log.warning("%s was interrupted, and %s", table.name, state)
    elif outcome.cause and not is_condensed:
        log.warning("%s is skipped, since %s failed", table.name, outcome.cause.name)


def _summarise(
    this: RunContext, outcomes: dict[Table, TableOutcome], status: Status, seconds: float
) -> None:
    redactor = this.project.masker
    for table, outcome in outcomes.items():
        if outcome.status is Status.FAILED:
            state = "has its new rows" if outcome.has_published else "is left as it was"
            print(redactor(f"\nFAILED {table.name}, which {state}"))
            print(
                all_in_full(as_message(diagnostic, redactor) for diagnostic in outcome.diagnostics)
            )
    counts = Counter(outcome.status for outcome in outcomes.values())
    summary = ", ".join(f"{counts[each]} {each}" for each in Status if counts[each])
    print(f"\nRun {this.id} {status} in {duration(seconds)}: {summary or 'nothing to do'}")
