"""Makes a backfill's days. Their queries may run at once, but they are written in order."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import islice

from napkin_core.common.days import as_windows
from napkin_core.common.names import Name, Part
from napkin_core.diagnostics import DatabaseError, InputError, UsageError
from napkin_core.plan.programs import STAGE_MARK
from napkin_core.run.audits import audit
from napkin_core.run.backfills.audits import DayRules
from napkin_core.run.backfills.builds import DaysBuild, DaysProgram
from napkin_core.run.backfills.jobs import Job
from napkin_core.run.context import BuildContext
from napkin_core.run.executor import SessionPool, errors_of, warnings_of
from napkin_core.run.interrupts import interruptibly
from napkin_core.run.preconditions import learn_shape
from napkin_core.run.results import BackfillResult, BuildResult, Status
from napkin_core.run.user_statements import execute_own
from napkin_core.warehouses.model import Stopped

MOST_FAILURES_IN_A_ROW = 3
"""After this many, the query is likely to be wrong for every day."""

_AHEAD = "napkin_day"

Ready = tuple[BuildContext, DaysProgram]


@dataclass
class BackfillExecutor:
    """The scheduler of one backfill's days, which fills in `result` as it goes."""

    job: Job
    result: BackfillResult
    on_start: Callable[[str], None]
    on_finish: Callable[[BuildResult], None]

    def __post_init__(self) -> None:
        job = self.job
        self._rules = DayRules(job.run.project, job.target, job.is_copy)
        self._sessions = SessionPool(job.run.warehouse)
        self._began: dict[date, float] = {}

    def execute(self) -> Status:
        job, result = self.job, self.result
        job.start()
        try:
            interruptibly(self._build_days, self._sessions.stop)
        except KeyboardInterrupt:
            return Status.INTERRUPTED
        finally:
            result.rows = sum(build.rows or 0 for build in result.builds)
            result.remaining = job.remaining
        if result.remaining:
            job.progress.has_failed = True
            with suppress(DatabaseError):
                job.save_progress(job.progress)
            return Status.FAILED
        interruptibly(self._finish, job.session.stop)
        result.warnings = warnings_of(job.context)
        return Status.FAILED if result.broken_rules else Status.SUCCEEDED

    def _finish(self) -> None:
        """Tests the rules about the whole table, once every day is done."""
        job = self.job
        program = DaysProgram.of(job.run, job.target, as_windows(job.days))
        try:
            if job.is_checked:
                rows_at = job.session.unfiltered(job.target.db_name)
                audit(job.context, program, rows_at, self._rules.of_whole_table)
        except InputError as error:
            self.result.broken_rules = errors_of(job.run, job.table, error)
        # A staging table keeps its progress, by which the swap knows that it is whole.
        if self.result.entry is None:
            job.save_progress(None)

    def _build_days(self) -> None:
        job, failures = self.job, 0
        pool = ThreadPoolExecutor(job.parallelism)
        try:
            for day, ready in self._queue(pool):
                build = self._build(day, ready)
                self.result.builds.append(build)
                self.on_finish(build)
                failures = failures + 1 if build.status is Status.FAILED else 0
                if failures >= (1 if job.is_in_order else MOST_FAILURES_IN_A_ROW):
                    break
        finally:
            self._sessions.stop()
            pool.shutdown(cancel_futures=True)
            for session in list(self._sessions.busy):
                self._sessions.release(session, is_reusable=False)
            self._sessions.close_idle()

    def _queue(self, pool: ThreadPoolExecutor) -> Iterator[tuple[date, Future[Ready]]]:
        submitted = ((day, pool.submit(self._prepare, day)) for day in self.job.remaining)
        ahead = deque(islice(submitted, self.job.parallelism))
        while ahead:
            yield ahead.popleft()
            ahead.extend(islice(submitted, 1))

    def _prepare(self, day: date) -> Ready:
        job = self.job
        self._began[day] = time.perf_counter()
        self.on_start(str(day))
        context = BuildContext(job.run, job.target, self._sessions.take())
        try:
            program = job.program(context, day)
            if job.parallelism > 1:
                _query_ahead(context, program)
        except BaseException:
            self._sessions.release(context.session, is_reusable=False)
            raise
        return context, program

    def _build(self, day: date, ready: Future[Ready]) -> BuildResult:
        try:
            context, program = ready.result()
            is_reusable = False
            try:
                rows = self._write(context, program, day)
                is_reusable = not context.may_leave_traces
            finally:
                self._sessions.release(context.session, is_reusable)
            build = BuildResult(str(day), Status.SUCCEEDED, rows, has_published=True)
            build.diagnostics = warnings_of(context)
        except (InputError, DatabaseError, UsageError) as error:
            if self._sessions.is_stopped:
                raise Stopped from None
            errors = errors_of(self.job.run, self.job.table, error)
            build = BuildResult(str(day), Status.FAILED, diagnostics=errors)
        build.seconds = time.perf_counter() - self._began[day]
        return build

    def _write(self, context: BuildContext, program: DaysProgram, day: date) -> int | None:
        job = self.job

        def check(rows_at: Name) -> None:
            if STAGE_MARK in job.target.db_name.last.text:
                context.session.restrict_like(rows_at, job.table.db_name)
            if job.is_checked:
                audit(context, program, rows_at, partial(self._rules.of_day, program, rows_at))

        if job.is_checked:
            self._rules.note_rules_that_hold(context.session, program)
        done = {*job.progress.done, day}
        rows = DaysBuild(context, program, check, done, job.progress.notes(day)).run()
        job.progress.done.add(day)
        if program.rows_at:
            was_dirty, context.may_leave_traces = context.may_leave_traces, True
            with suppress(DatabaseError, Stopped):
                kind = program.syntax.temporary_table.split()[-1]
                context.session.execute(f"DROP {kind} {_AHEAD}")
                context.may_leave_traces = was_dirty
        return rows


def _query_ahead(context: BuildContext, program: DaysProgram) -> None:
    """Runs a day's query into a temporary table, while earlier days are being written."""
    execute_own(context, program.prelude())
    learn_shape(context, program)
    creation = f"CREATE {program.syntax.temporary_table} {_AHEAD} AS\n"
    context.execute([program.step("make the day", creation, program.query())])
    program.rows_at = Name((Part(_AHEAD),), program.dialect.tables)
