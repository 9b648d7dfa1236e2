"""One backfill: where its rows go, in what order, and which of its days are still to do."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from napkin_core.common.days import ONE_DAY, Window, stretches
from napkin_core.common.errors import InputError
from napkin_core.common.names import Name
from napkin_core.plan.backfills import Days
from napkin_core.plan.depends_on_past import own_reads, view_onto_itself
from napkin_core.plan.routines import routines_for
from napkin_core.project.entries import Table
from napkin_core.run.backfills import progress
from napkin_core.run.backfills.builds import DaysProgram
from napkin_core.run.backfills.progress import BackfillProgress
from napkin_core.run.context import BuildContext, RunContext, concurrency, log
from napkin_core.run.earlier_sql import sql_digest
from napkin_core.run.marks import rewritten_at
from napkin_core.run.ownership import claim
from napkin_core.run.preconditions import (
    learn_shape,
    refuse_hidden_rows,
    refuse_known_mistakes,
    refuse_lineage_breaches,
)
from napkin_core.run.routines import publish
from napkin_core.run.windows import has_rows_in, reached_day
from napkin_core.warehouses.model import Mark, Rows, Session


def copy_at(table: Table, db_name: Name) -> Table:
    """The table under another name. Its post_hooks are for the real one alone."""
    other = copy.copy(table)
    other.db_name, other.settings = db_name, table.settings.duplicate()
    other.settings.pop("post_hooks", None)
    return other


@dataclass
class Job:
    run: RunContext
    session: Session
    """Holds the lock on the target."""
    table: Table
    target: Table
    """The table, or a copy."""
    days: Days
    most_at_once: int | None = None
    is_checked: bool = True

    def __post_init__(self) -> None:
        self.run.look(self.session)
        self.context = BuildContext(self.run, self.target, self.session)
        self.progress = BackfillProgress.new(
            self.run, self.session, self.table, self.days, self.is_checked
        )

    @property
    def is_copy(self) -> bool:
        return self.target is not self.table

    @cached_property
    def reads_itself(self) -> bool:
        return bool(own_reads(self.run.project, self.table))

    @property
    def is_in_order(self) -> bool:
        """Each day needs the one before it."""
        return self.reads_itself or bool(self.table.settings.map("schedule").get("depends_on_past"))

    @cached_property
    def parallelism(self) -> int:
        """A query must wait for its own pre_hooks, which are part of the day's transaction."""
        is_serial = self.is_in_order or self.table.settings.get("pre_hooks")
        if is_serial or self.run.warehouse.is_serial:
            return 1
        return self.most_at_once or concurrency(self.run)

    @property
    def remaining(self) -> list[date]:
        return [day for day in self.days if day not in self.progress.done]

    def claim(self, resumes: bool | None) -> None:
        """Writes nothing. With None, it resumes if the days that are done still hold."""
        refuse_known_mistakes(BuildContext(self.run, self.table, self.session))
        if view := view_onto_itself(self.run.project, self.table):
            message = f"{self.table.name} reads its own rows through the view {view.name}"
            hint = "read the table itself, so that a backfill can show each day only its past"
            raise InputError.at(self.table.place, "bad-backfill", message, hint)
        refuse_lineage_breaches(self.context)
        self._earlier = earlier = BackfillProgress.of(claim(self.context, self.target.db_name))
        if self.context.existing(self.table.db_name) and (self.reads_itself or not self.is_copy):
            refuse_hidden_rows(self.context, self.table.db_name)
        names = (self.table.db_name, self.target.db_name)
        self._is_new = not any(self.context.existing(n) and self.session.has_rows(n) for n in names)
        self.progress.table = self._table_as_it_stands() if self.is_copy else None
        if earlier is None or resumes is False:
            return
        if (earlier.start, earlier.end) != (self.days.start, self.days.end):
            log.warning("the backfill of %s to %s was left unfinished", earlier.start, earlier.end)
        elif not resumes and (reason := earlier.why_stale(self.progress)):
            message = "an earlier backfill did %d of these days, but %s; --resume would keep them"
            log.warning(message, len(earlier.done), reason)
        else:
            self.progress.done, self.progress.table = earlier.done, earlier.table
            if self.is_in_order and self.remaining:
                # A day that was excluded then changes all those after it.
                self.progress.done = {day for day in earlier.done if day < self.remaining[0]}

    def _table_as_it_stands(self) -> Mark:
        """From this, `complete` tells which days have been written since."""
        mark, reached = self.run.marks[self.table], None
        if self.context.existing(self.table.db_name):
            reached = reached_day(BuildContext(self.run, self.table, self.session), mark)
            self.session.subject = self.target.db_name
        times = {"at": mark and mark.get("at"), "rewritten_at": rewritten_at(mark)}
        sql = sql_digest(self.run.project, self.table)
        return times | {"reached": reached and str(reached), "sql": sql}

    def start(self) -> None:
        self.session.create_namespace(self.target.db_name)
        publish(self.run, self.session, routines_for(self.run.project, self.table))
        if self._earlier:
            progress.save(self.session, self.target, self.progress if self.progress.done else None)

    def program(self, context: BuildContext, day: date) -> DaysProgram:
        program = DaysProgram.of(self.run, self.target, stretches([day]))
        program.is_first = self._is_new and day == next(iter(self.days))
        if self.reads_itself:
            program.past = past = past_query(context, self.table, self.days, day)
            first_row = f"SELECT 1 FROM ({past}) AS past LIMIT 1"
            program.is_first = not (past and context.session.fetch(first_row))
        return program

    def try_query(self) -> None:
        """Has the engine bind the next day's query, unless something must be run or made first."""
        needs_more = self.table.settings.get("pre_hooks") or self.run.project.sql(self.table).called
        for day in self.remaining[:1]:
            program = self.program(self.context, day)
            if not needs_more and not program.prelude():
                learn_shape(self.context, program)

    def consequences(self) -> Iterator[str]:
        """What will be left to do afterwards."""
        if self.is_copy or self._is_new or not self.reads_itself:
            return
        end = self.days.end
        if has_rows_in(self.context, self.table.db_name, [Window(end + ONE_DAY)]):
            name = self.table.name
            yield f"{name} reads its own past, so its days after {end} may need a backfill too"

    def sample(self, count: int) -> Rows:
        program = DaysProgram.of(self.run, self.target, stretches(self.days))
        program.shape = self.session.columns(self.target.db_name)
        rows = f"SELECT * FROM {program.name} WHERE {program.within(program.stretches)}"
        return self.session.stream(f"{rows} ORDER BY {program.time} LIMIT {count}")


def past_query(context: BuildContext, table: Table, days: Days, day: date) -> str | None:
    """A copy has the days that the backfill has made so far, and `table` has the others."""
    session, before = context.session, [Window(until=day)]
    holders = dict.fromkeys(t for t in (context.table, table) if session.relation(t.db_name))
    programs = [DaysProgram.of(context.run, holder, before) for holder in holders]
    for program in programs:
        program.shape = session.columns(program.table.db_name)
    made = stretches(earlier for earlier in days if earlier < day)
    if len(programs) < 2 or not made:
        return next(
            (f"SELECT * FROM {p.name} WHERE {p.within(before)}" for p in programs[::-1]), None
        )
    copy, own = programs
    names = {column: copy.dialect.quote(column.name) for column in copy.shape.columns}
    kept = (n if own.shape.find(c, own.dialect.columns) else "NULL" for c, n in names.items())
    return (
        f"SELECT {', '.join(names.values())} FROM {copy.name} WHERE {copy.within(made)} "
        f"UNION ALL SELECT {', '.join(kept)} FROM {own.name} "
        f"WHERE {own.within(before)} AND NOT ({own.within(made)})"
    )
