"""Makes a backfill's days. Their queries may run at once, but they are written in order."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from itertools import islice

from napkin_core.common.days import stretches
from napkin_core.common.errors import DatabaseError, InputError, UsageError
from napkin_core.common.names import Name, Part
from napkin_core.diagnostics import Diagnostic
from napkin_core.plan.programs import STAGE_MARK
from napkin_core.run.audits import audit
from napkin_core.run.backfills import progress
from napkin_core.run.backfills.audits import DayRules
from napkin_core.run.backfills.builds import DaysBuild, DaysProgram
from napkin_core.run.backfills.jobs import Job
from napkin_core.run.context import BuildContext, refused
from napkin_core.run.executor import Status, TableOutcome
from napkin_core.run.interrupts import interruptibly
from napkin_core.run.preconditions import learn_shape
from napkin_core.run.user_statements import execute_own
from napkin_core.warehouses.model import Session, Stopped

MOST_FAILURES_IN_A_ROW = 3
"""Then it is the query that is at fault, and not the days."""

_AHEAD = "napkin_day"

Ready = tuple[BuildContext, DaysProgram]


@dataclass
class BackfillExecutor:
    job: Job
    on_start: Callable[[date], None]
    on_finish: Callable[[date, TableOutcome], None]
    outcomes: dict[date, TableOutcome] = field(default_factory=dict)

    def __post_init__(self) -> None:
        job = self.job
        self._rules = DayRules(job.run.project, job.target, job.is_copy)
        self._guard = threading.Lock()
        self._sessions: set[Session] = set()
        self._idle: list[Session] = []
        self._is_stopped = False
        self._began: dict[date, float] = {}

    def fill(self) -> None:
        interruptibly(self._fill, self._stop)

    def finish(self, keeps_progress: bool) -> list[Diagnostic]:
        """Once every day is done. Gives the rules that the table as a whole breaks."""
        job, broken = self.job, []
        program = DaysProgram.of(job.run, job.target, stretches(job.days))
        try:
            if job.is_checked:
                rows_at = job.session.unfiltered(job.target.db_name)
                audit(job.context, program, rows_at, self._rules.of_whole_table)
        except InputError as error:
            broken = list(error.diagnostics)
        if not keeps_progress:
            progress.save(job.session, job.target, None)
        return broken

    def _fill(self) -> None:
        job, failures = self.job, 0
        pool = ThreadPoolExecutor(job.parallelism)
        try:
            for day, ready in self._queue(pool):
                self.outcomes[day] = outcome = self._outcome_of(day, ready)
                self.on_finish(day, outcome)
                failures = failures + 1 if outcome.status is Status.FAILED else 0
                if failures >= (1 if job.is_in_order else MOST_FAILURES_IN_A_ROW):
                    break
        finally:
            self._idle.clear()
            self._stop()
            pool.shutdown(cancel_futures=True)
            with self._guard:
                while self._sessions:
                    self._sessions.pop().close()

    def _queue(self, pool: ThreadPoolExecutor) -> Iterator[tuple[date, Future[Ready]]]:
        submitted = ((day, pool.submit(self._prepare, day)) for day in self.job.remaining)
        ahead = deque(islice(submitted, self.job.parallelism))
        while ahead:
            yield ahead.popleft()
            ahead.extend(islice(submitted, 1))

    def _prepare(self, day: date) -> Ready:
        job = self.job
        self._began[day] = time.perf_counter()
        self.on_start(day)
        context = BuildContext(job.run, job.target, self._session())
        try:
            program = job.program(context, day)
            if job.parallelism > 1:
                _query_ahead(context, program)
        except BaseException:
            self._release(context.session, is_clean=False)
            raise
        return context, program

    def _outcome_of(self, day: date, ready: Future[Ready]) -> TableOutcome:
        try:
            context, program = ready.result()
            is_clean = False
            try:
                rows = self._write(context, program, day)
                is_clean = not context.may_leave_traces
            finally:
                self._release(context.session, is_clean)
            outcome = TableOutcome(Status.SUCCEEDED, rows, diagnostics=context.warnings)
        except (InputError, DatabaseError, UsageError) as error:
            if self._is_stopped:
                raise Stopped from None
            if not isinstance(error, InputError):
                error = refused(DatabaseError(str(error)), self.job.table.place)
            outcome = TableOutcome(Status.FAILED, diagnostics=list(error.diagnostics))
        outcome.seconds = time.perf_counter() - self._began[day]
        return outcome

    def _write(self, context: BuildContext, program: DaysProgram, day: date) -> int | None:
        job = self.job

        def check(rows_at: Name) -> None:
            if STAGE_MARK in job.target.db_name.last.text:
                context.session.restrict_like(rows_at, job.table.db_name)
            if job.is_checked:
                audit(context, program, rows_at, partial(self._rules.of_day, program, rows_at))

        if job.is_checked:
            self._rules.see_what_holds(context.session, program)
        done = {*job.progress.done, day}
        rows = DaysBuild(context, program, check, done, job.progress.notes(day)).run()
        job.progress.done.add(day)
        if program.rows_at:
            was_dirty, context.may_leave_traces = context.may_leave_traces, True
            with suppress(DatabaseError, Stopped):
                context.session.execute(
                    f"DROP {program.syntax.temporary_table.split()[-1]} {_AHEAD}"
                )
                context.may_leave_traces = was_dirty
        return rows

    def _session(self) -> Session:
        with self._guard:
            if self._is_stopped:
                raise Stopped
            if self._idle:
                return self._idle.pop()
        session = self.job.run.warehouse.session()
        with self._guard:
            self._sessions.add(session)
            session.is_stopped = self._is_stopped
        return session

    def _release(self, session: Session, is_clean: bool) -> None:
        with self._guard:
            if is_clean:
                self._idle.append(session)
            else:
                self._sessions.remove(session)
                session.close()

    def _stop(self) -> None:
        with self._guard:
            self._is_stopped = True
            for session in self._sessions:
                session.stop()


def _query_ahead(context: BuildContext, program: DaysProgram) -> None:
    execute_own(context, program.prelude())
    learn_shape(context, program)
    creation = f"CREATE {program.syntax.temporary_table} {_AHEAD} AS\n"
    context.execute([program.step("make the day", creation, program.query())])
    program.rows_at = Name((Part(_AHEAD),), program.dialect.tables)
