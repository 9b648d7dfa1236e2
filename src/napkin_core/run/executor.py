"""Runs a plan: independent tables at once, and a failure skips only what depends on it."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from enum import StrEnum, auto
from graphlib import TopologicalSorter
from queue import SimpleQueue

from napkin_core.common.errors import DatabaseError, InputError, UsageError, internal_error
from napkin_core.diagnostics import Diagnostic
from napkin_core.project.assertions import waits_for
from napkin_core.project.entries import Entry, Table
from napkin_core.run.builds import Build
from napkin_core.run.context import BuildContext, Key, RunContext, concurrency, refused
from napkin_core.run.interrupts import next_of
from napkin_core.run.plans import Plan, PlanAction
from napkin_core.run.released_marks import store_upgraded_marks
from napkin_core.sql.parser.parsing import too_deep
from napkin_core.warehouses.model import Session, Stopped

SECONDS_FOR_PYTHON = 1
"""After an interrupt, how long a plugin's function or a translation is waited for."""


class Status(StrEnum):
    SUCCEEDED = auto()
    FAILED = auto()
    SKIPPED = auto()
    INTERRUPTED = auto()


@dataclass
class TableOutcome:
    status: Status
    rows: int | None = None
    seconds: float = 0
    diagnostics: list[Diagnostic] = field(default_factory=list)
    cause: Table | None = None
    """The failed table for which it was skipped."""
    has_published: bool = False
    """It has its new rows, though what came after them did not succeed."""


@dataclass
class Executor:
    run: RunContext
    plan: Plan
    on_start: Callable[[Table], None]
    on_finish: Callable[[Table, TableOutcome], None]
    is_redo: bool = False
    outcomes: dict[Table, TableOutcome] = field(default_factory=dict)
    was_interrupted: bool = False

    def __post_init__(self) -> None:
        self._guard = threading.RLock()
        self._active: dict[Table, BuildContext | None] = {}
        self._ended: SimpleQueue[tuple[Table, TableOutcome | None]] = SimpleQueue()
        self._idle: list[Session] = []
        self._causes: dict[Entry, Table] = {}
        self._refused_schemas: dict[Key, DatabaseError] = {}

    def execute(self) -> None:
        try:
            self._create_namespaces()
            kept = (
                t
                for t, decision in self.plan.decisions.items()
                if decision.action is PlanAction.KEEP
            )
            store_upgraded_marks(self.run, kept)
            self._schedule()
        except BaseException as error:
            self._stop()
            if not isinstance(error, KeyboardInterrupt):
                raise
        finally:
            while self._idle:
                self._idle.pop().close()
        for table in self.plan.tables_to_build:
            self._finish(table, TableOutcome(Status.SKIPPED))

    def _create_namespaces(self) -> None:
        """Before the builds, which would conflict over it."""
        names = {table.db_name.key[:-1]: table.db_name for table in self.plan.tables_to_build}
        with closing(self.run.warehouse.session()) as session:
            for key, name in names.items():
                try:
                    session.create_namespace(name)
                except DatabaseError as error:
                    self._refused_schemas[key] = DatabaseError(f"cannot create its schema: {error}")

    def _schedule(self) -> None:
        """Tables with no work pass through too, so that order holds across them."""
        order = TopologicalSorter(waits_for(self.run.project, self.plan.tables_to_build))
        order.prepare()
        waiting, running, most = deque[Table](), 0, concurrency(self.run)
        conflicted: list[Table] = []
        while order.is_active():
            while ready := order.get_ready():
                for entry in ready:
                    if isinstance(entry, Table) and self._is_to_build(entry):
                        waiting.append(entry)
                    else:
                        order.done(entry)
            if conflicted and not running:
                self._start(conflicted.pop(0), is_alone=True)
                running = 1
            else:
                while waiting and running < most and not conflicted:
                    self._start(waiting.popleft(), is_alone=False)
                    running += 1
            if running:
                table, outcome = next_of(self._ended)
                running -= 1
                if outcome is None:
                    conflicted.append(table)
                elif outcome.status is Status.INTERRUPTED:
                    raise KeyboardInterrupt
                else:
                    order.done(table)

    def _is_to_build(self, table: Table) -> bool:
        graph = self.run.project.graph
        above = () if graph.cycle_through(table) else graph.parents[table]
        cause = next((self._causes[parent] for parent in above if parent in self._causes), None)
        is_work = self.plan.decisions[table].is_work
        if cause:
            self._causes[table] = cause
            if is_work:
                self._finish(table, TableOutcome(Status.SKIPPED, cause=cause))
        return is_work and cause is None

    def _start(self, table: Table, is_alone: bool) -> None:
        """A daemon, so that a plugin's function which never returns cannot hold the process."""
        threading.Thread(target=self._build, args=(table, is_alone), daemon=True).start()

    def _build(self, table: Table, is_alone: bool) -> None:
        """Ends with no outcome if another build was in the way, and is then tried alone."""
        with self._guard:
            if self.was_interrupted:
                return
            self._active[table] = None
        outcome: TableOutcome | None = TableOutcome(Status.INTERRUPTED)
        try:
            self.on_start(table)
            outcome = self._outcome_of(table)
            context = self._active.get(table)
            is_conflict = context is not None and context.session.has_met_conflict
            outcome.has_published = context is not None and context.has_published
            may_repeat = is_conflict and not is_alone and not outcome.has_published
            if outcome.status is Status.FAILED and may_repeat:
                outcome = None
            else:
                self._finish(table, outcome)
        finally:
            with self._guard:
                self._active.pop(table, None)
            self._ended.put((table, outcome))

    def _outcome_of(self, table: Table) -> TableOutcome:
        started = time.perf_counter()
        try:
            outcome = self._attempt(table)
        except (Stopped, KeyboardInterrupt):
            outcome = TableOutcome(Status.INTERRUPTED)
        except (Exception, SystemExit) as error:
            status = Status.INTERRUPTED if self.was_interrupted else Status.FAILED
            outcome = TableOutcome(
                status, diagnostics=[] if self.was_interrupted else _why(error, table)
            )
        outcome.seconds = time.perf_counter() - started
        return outcome

    def _attempt(self, table: Table) -> TableOutcome:
        if refusal := self._refused_schemas.get(table.db_name.key[:-1]):
            raise refusal
        with self._guard:
            idle = self._idle.pop() if self._idle else None
        context = BuildContext(self.run, table, idle or self.run.warehouse.session())
        is_reusable = False
        try:
            with self._guard:
                self._active[table] = context
            rows = Build(context, self.is_redo).run()
            # On a server, only the end of a session frees its lock.
            is_reusable = self.run.warehouse.is_exclusive and not context.may_leave_traces
        finally:
            with self._guard:
                if is_reusable:
                    self._idle.append(context.session)
                else:
                    context.session.close()
        return TableOutcome(Status.SUCCEEDED, rows, diagnostics=context.warnings)

    def _finish(self, table: Table, outcome: TableOutcome) -> None:
        """Only a table's first outcome counts."""
        if self.outcomes.setdefault(table, outcome) is outcome:
            if outcome.status is Status.FAILED:
                self._causes[table] = table
            self.on_finish(table, outcome)

    def _stop(self) -> None:
        """Again and again, since an interrupt that falls between two statements is lost."""
        deadline = time.monotonic() + SECONDS_FOR_PYTHON
        while True:
            with self._guard:
                self.was_interrupted = True
                for context in list(filter(None, self._active.values())):
                    context.session.stop()
                    # A stopped session commits nothing, so it is safe to leave behind.
                    is_away = context.is_in_plugin or context.session in self.run.translator.busy
                    if is_away and time.monotonic() > deadline:
                        del self._active[context.table]
                        self._finish(context.table, TableOutcome(Status.INTERRUPTED))
                if not self._active:
                    return
            time.sleep(0.02)


def _why(error: BaseException, table: Table) -> list[Diagnostic]:
    if isinstance(error, InputError):
        return list(error.diagnostics)
    if isinstance(error, DatabaseError | UsageError):
        return list(refused(DatabaseError(str(error)), table.place).diagnostics)
    if isinstance(error, SystemExit):
        return [Diagnostic("plugin-error", f"a plugin called exit({error.code!r})", table.place)]
    if isinstance(error, RecursionError):
        return list(too_deep(table.place).diagnostics)
    return [internal_error(error, table.place)]
