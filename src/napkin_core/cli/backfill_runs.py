"""The backfill commands that write: run, initiate and complete."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import date
from functools import partial

from napkin_core.cli.databases import connected, print_failure
from napkin_core.cli.logs import log
from napkin_core.cli.options import load_project, one_table, tables_named
from napkin_core.cli.progress import ProgressBar
from napkin_core.cli.run import INTERRUPTED
from napkin_core.common.days import in_words, today
from napkin_core.common.errors import DatabaseError, InputError, UsageError
from napkin_core.common.files import shown
from napkin_core.common.flags import GivenFlag
from napkin_core.common.results import all_in_full, as_message, counted, headline
from napkin_core.common.text_table import as_table
from napkin_core.diagnostics import Diagnostic
from napkin_core.plan.backfills import COMPLETE, INITIATE, BackfillEntry, Days, entries_of, obstacle
from napkin_core.project.backends import url_of
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.run.ad_hoc import stored_as
from napkin_core.run.backfills import progress, reviewed
from napkin_core.run.backfills.executor import BackfillExecutor
from napkin_core.run.backfills.jobs import Job, copy_at
from napkin_core.run.context import BuildContext, RunContext, refused
from napkin_core.run.executor import Status, TableOutcome
from napkin_core.run.history.model import Planned, duration
from napkin_core.run.history.store import History
from napkin_core.run.interrupts import interruptibly, terminated_like_interrupted
from napkin_core.warehouses.model import Session

_DRY = "This was a dry run, and nothing was changed."


def days_of(table: Table, options: argparse.Namespace) -> Days:
    days = Days(options.start_date, options.end_date or today(), frozenset(options.exclude))
    for subject, message in days.faults():
        raise UsageError(f"{'--end-date' if subject == 'end_date' else '--exclude'}: {message}")
    if reason := obstacle(table, days):
        raise UsageError(reason)
    return days


def entries_named(project: Project, name: str | None) -> list[BackfillEntry]:
    return [entry for table in tables_named(project, name) for entry in entries_of(project, table)]


def run(options: argparse.Namespace) -> int:
    options.later_spec_steps = tuple(_overrides(options.scheduling_parameters_override))
    project = load_project(options)
    table = target = one_table(project, options.name)
    days = days_of(table, options)
    if options.destination_table:
        db_name = stored_as(project, table, options.destination_table).db_name
        target = table if db_name == table.db_name else copy_at(table, db_name)

    def fill(this: RunContext, session: Session) -> int:
        job = Job(this, session, table, target, days, options.parallelism, options.checks)
        job.claim(options.resumes)
        status = _fill(job, options, keeps_progress=False)
        if options.max_rows and not (status or options.dry_run):
            rows = job.sample(options.max_rows)
            print(project.masker(f"\n{as_table(rows.names, rows.values)}"))
        return status

    return _attempt(project, options, fill)


def _overrides(texts: list[str]) -> Iterator[GivenFlag]:
    for text in texts:
        name, kind, value = (*text.split(":", 2), None, None)[:3]
        if not name or not name.isidentifier() or value is None:
            raise UsageError("--scheduling-parameters-override takes NAME:TYPE:VALUE")
        yield GivenFlag("arg", f"{name}={value}")
        if kind:
            yield GivenFlag("override", f"/params/{name}={json.dumps(kind)}")


def initiate(options: argparse.Namespace) -> int:
    project = load_project(options)

    def stage(this: RunContext, session: Session, entry: BackfillEntry) -> int:
        table, name = entry.table, reviewed.staging_name(session, entry)
        copy = copy_at(table, name)
        job = Job(this, session, table, copy, entry.days, options.parallelism, options.checks)
        staging = job.context.existing(name)
        staged = progress.BackfillProgress.of(staging)
        is_current = staged and staged.definition == job.progress.definition
        if is_current and reviewed.is_staged(entry, staging) and options.resumes is not False:
            print(project.masker(f"{name} has these days already; --restart makes them again"))
            return 0
        job.claim(options.resumes)
        if staging and not job.progress.done and not options.dry_run:
            # Its columns may be those of an earlier query.
            session.drop(staging)
        status = _fill(job, options, keeps_progress=True)
        if not (status or options.dry_run):
            print(
                f"Look at its rows. Then make the entry {COMPLETE} in {shown(entry.place.file)}, "
                "and run `napkin backfill complete`."
            )
        return status

    waiting = [e for e in entries_named(project, options.name) if e.status == INITIATE]
    if not waiting:
        print(f"no entry has the status {INITIATE}; `napkin backfill create` adds one")
    return _each(project, options, waiting, stage) if waiting else int(bool(options.name))


def complete(options: argparse.Namespace) -> int:
    project = load_project(options)
    found = entries_named(project, options.name)
    with connected(project, options, False) as warehouse, closing(warehouse.session()) as session:
        this = RunContext(project, warehouse)
        this.look(session)
        ready = [e for e in found if e.status == COMPLETE and reviewed.needs_work(this, session, e)]
        if not ready:
            return _nothing_to_complete(this, session, found if options.name else [])

    def swap(this: RunContext, session: Session, entry: BackfillEntry) -> int:
        table, context = entry.table, BuildContext(this, entry.table, session)
        words = f"{entry.days} of {table.db_name} from {reviewed.staging_name(session, entry)}"
        if options.dry_run:
            print(project.masker(f"Would replace {words}.\n{_DRY}"))
            return 0
        this.look(session)
        with _recorded(this, table, options) as outcome:
            swapping = partial(reviewed.swap, context, entry, options.checks)
            outcome.rows, backup = interruptibly(swapping, session.stop)
        _warn(project, context.warnings)
        print(project.masker(f"Replaced {words}: {counted(outcome.rows or 0, 'row')}."))
        if backup:
            print(project.masker(f"{backup} holds the table as it was, until you drop it."))
        return 0

    return _each(project, options, ready, swap)


def _nothing_to_complete(this: RunContext, session: Session, found: list[BackfillEntry]) -> int:
    """It is no failure if the table's latest entry has been swapped in."""
    entry = next((e for e in found[::-1] if e.status in (INITIATE, COMPLETE)), None)
    if entry is None or session.relation(reviewed.backup_name(session, entry)):
        print("there is nothing to complete")
        return 0
    message, hint = f"the entry is still {INITIATE}", f"make it {COMPLETE} once it is reviewed"
    if entry.status == COMPLETE:
        message = f"there is no {reviewed.staging_name(session, entry)}"
        hint = f"unless it has been swapped in already, make the entry {INITIATE} and initiate it"
    print_failure(
        this.project, InputError.at(entry.said.at("status"), "bad-backfill", message, hint)
    )
    return 1


def _each(
    project: Project,
    options: argparse.Namespace,
    entries: list[BackfillEntry],
    act: Callable[[RunContext, Session, BackfillEntry], int],
) -> int:
    """Tables that are read come first. A failure stops the rest, which may rest on it."""
    order = {table: n for n, table in enumerate(project.graph.ordered(e.table for e in entries))}

    def act_on_all(this: RunContext, session: Session) -> int:
        statuses = (act(this, session, e) for e in sorted(entries, key=lambda e: order[e.table]))
        return next(filter(None, statuses), 0)

    return _attempt(project, options, act_on_all)


def _attempt(
    project: Project, options: argparse.Namespace, act: Callable[[RunContext, Session], int]
) -> int:
    with (
        connected(project, options, is_writing=not options.dry_run) as warehouse,
        closing(warehouse.session()) as session,
        terminated_like_interrupted(),
    ):
        try:
            return act(RunContext(project, warehouse, options.adopt), session)
        except InputError as error:
            print_failure(project, error)
            return 1


@contextmanager
def _recorded(
    this: RunContext, table: Table, options: argparse.Namespace
) -> Iterator[TableOutcome]:
    project, name = this.project, str(table.db_name)
    url = url_of(project.spec, "metadata_url", options.metadata_connection_string, project.masker)
    with History.open(url, project.masker) as history:
        planned = [Planned(str(table.name), name)]
        recorder = history.start(
            project.spec.name, this.warehouse.identity, options.command, planned
        )
        this.id, outcome = recorder.id, TableOutcome(Status.SUCCEEDED)
        recorder.started(name)
        try:
            yield outcome
        except (InputError, DatabaseError) as error:
            failure = error if isinstance(error, InputError) else refused(error, table.place)
            outcome.status, outcome.diagnostics = Status.FAILED, list(failure.diagnostics)
            raise failure from None
        except BaseException:
            outcome.status = Status.INTERRUPTED
            raise
        finally:
            errors = (headline(as_message(d, project.masker)) for d in outcome.diagnostics)
            recorder.finished(name, outcome.status, outcome.rows, "\n".join(errors) or None)
            recorder.close(outcome.status)


def _fill(job: Job, options: argparse.Namespace, keeps_progress: bool) -> int:
    print(job.run.project.masker("\n".join(_plan_lines(job))), flush=True)
    if options.dry_run:
        job.try_query()
        print(_DRY)
        return 0
    started = time.perf_counter()
    with _recorded(job.run, job.target, options) as total:
        job.start()
        filling, was_interrupted = _fill_days(job, options)
        total.rows = sum(outcome.rows or 0 for outcome in filling.outcomes.values())
        total.diagnostics = [
            d for o in filling.outcomes.values() for d in o.diagnostics if d.is_error
        ]
        if was_interrupted:
            total.status = Status.INTERRUPTED
        elif job.remaining:
            total.status, job.progress.has_failed = Status.FAILED, True
            with suppress(DatabaseError):
                progress.save(job.session, job.target, job.progress)
        else:
            finish = partial(filling.finish, keeps_progress)
            total.diagnostics = interruptibly(finish, job.session.stop)
            total.status = Status.FAILED if total.diagnostics else Status.SUCCEEDED
            _warn(job.run.project, job.context.warnings)
    total.seconds = time.perf_counter() - started
    print(job.run.project.masker("\n".join(_summary_lines(job, filling, total))))
    return {Status.SUCCEEDED: 0, Status.FAILED: 1}.get(total.status, INTERRUPTED)


def _fill_days(job: Job, options: argparse.Namespace) -> tuple[BackfillExecutor, bool]:
    is_live = options.show_progress or (sys.stderr.isatty() and "log_format" not in options)
    bar, count = ProgressBar(len(job.remaining), is_live), len(job.days)
    numbers = {day: number for number, day in enumerate(job.days, 1)}

    def on_finish(day: date, outcome: TableOutcome) -> None:
        bar.finished(str(day), outcome.status)
        label = f"{day} ({numbers[day]}/{count})"
        if outcome.status is Status.FAILED:
            log.error("%s failed: %s", label, outcome.diagnostics[0].message)
        else:
            rows = counted(outcome.rows or 0, "row")
            log.info("%s: %s in %s", label, rows, duration(outcome.seconds))
            _warn(job.run.project, outcome.diagnostics)

    filling = BackfillExecutor(job, lambda day: bar.started(str(day)), on_finish)
    try:
        with bar:
            filling.fill()
    except KeyboardInterrupt:
        return filling, True
    return filling, False


def _warn(project: Project, diagnostics: list[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        log.warning("%s", all_in_full([as_message(diagnostic, project.masker)]))


def _plan_lines(job: Job) -> Iterator[str]:
    where = f", into {job.target.db_name}" if job.is_copy else ""
    yield f"Backfill of {job.table.name}{where}: {job.days}"
    if done := len(job.days) - len(job.remaining):
        yield f"Resuming: an earlier backfill did {counted(done, 'day')}; --restart does them again"
    pace = "in order, since each needs the one before" if job.is_in_order else "one at a time"
    pace = f"{job.parallelism} at a time" if job.parallelism > 1 else pace
    yield f"{counted(len(job.remaining), 'day')} to do, {pace}: {in_words(job.remaining) or 'none'}"
    yield from (f"Note: {note}" for note in job.consequences())


def _summary_lines(job: Job, filling: BackfillExecutor, total: TableOutcome) -> Iterator[str]:
    def in_full(diagnostics: list[Diagnostic]) -> str:
        return all_in_full(as_message(d, job.run.project.masker) for d in diagnostics)

    failures: dict[str, list[date]] = {}
    for day, outcome in filling.outcomes.items():
        if outcome.status is Status.FAILED:
            failures.setdefault(in_full(outcome.diagnostics), []).append(day)
    for text, days in failures.items():
        yield f"\nFAILED {in_words(days)}\n{text}"
    if total.diagnostics and not job.remaining:
        yield "\nFAILED: every day is written, but the table as a whole breaks a rule"
        yield in_full(total.diagnostics)
    done = len(job.days) - len(job.remaining)
    counts = f"{done:,} of {counted(len(job.days), 'day')} done"
    counts += f", {counted(total.rows or 0, 'row')} written"
    yield f"\nBackfill {total.status} in {duration(total.seconds)}: {counts}"
    if job.remaining:
        yield f"Not done: {in_words(job.remaining)}"
    if job.remaining and done:
        more = " with --resume" if total.status is Status.FAILED else ""
        yield f"The same command{more} goes on from here."
