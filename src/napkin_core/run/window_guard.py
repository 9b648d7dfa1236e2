"""Keeps an update of an `incremental_by_time` table from removing rows that a full build gives."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from functools import cached_property

from napkin_core.common.days import Window, as_windows, in_words, moved
from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.diagnostics import InputError, hints, listing
from napkin_core.plan.moving_dates import MovingDateFinder
from napkin_core.plan.programs import Program
from napkin_core.plan.user_sql import own_reads, view_onto_itself
from napkin_core.run import windows
from napkin_core.run.context import BuildContext, log
from napkin_core.run.windows import DayTotals, has_rows_in
from napkin_core.sandbox.windows import FILTER_BY_WINDOW, filtered_input, follows_window
from napkin_core.sql.dialect import Family
from napkin_core.sql.parser.statements import StatementKind
from napkin_core.sql.types.columns import Column


class FullBuild:
    """A first build's query with no condition on a moving date, to compare a batch with."""

    def __init__(self, context: BuildContext, batch: Program, finder: MovingDateFinder) -> None:
        self._context, self._batch, self._finder = context, batch, finder
        # A backfill may have run the query ahead, and then its program only reads the result.
        self._update = self._program(batch.days, batch.renders_init, batch.past)

    @cached_property
    def query(self) -> Text | None:
        """The query, or None if no single query can say it."""
        context, batch, table = self._context, self._batch, self._context.spec_table
        past = batch.past
        if not past and own_reads(context.project, table):
            past = windows.past_query(context, batch)
        if table.create_action.date_parameter:
            program = self._program(batch.days, batch.renders_init, past)
        else:
            program = self._program(table.create_action.first_window, True, past)
        (script,) = program.scripts
        moving = self._finder.in_script(context.table, script, program.renders_init, program.days)
        program.scripts = [moving.without_conditions()]
        return None if moving.untraced else self._as_one_query(program)

    @property
    def is_the_batch(self) -> bool:
        """Whether it is the batch's own query, and so can give nothing that the batch lacks."""
        own = self._as_one_query(self._update)
        return self.query is not None and own is not None and own.value == self.query.value

    def _program(self, days: Window, is_first: bool, past: str | None) -> Program:
        program = self._context.run.program(self._context.table, False, days)
        return replace(program, is_first=is_first, past=past)

    def _as_one_query(self, program: Program) -> Text | None:
        """Temporary tables become CTEs, unless the batch's script has made the same ones."""
        ran = [step.sql for step in self._update.prelude()]
        (script,), (query,) = program.scripts, program.own_queries()
        if [step.sql for step in program.prelude()] == ran:
            return query
        ctes: list[str | Text] = []
        for statement in script.statements[: script.statements.index(script.result)]:
            if statement.is_temporary and statement.kind is StatementKind.TABLE:
                if not (statement.subject and statement.query) or statement.column_names:
                    return None
                body = program.with_past(program.own(script, statement, is_query=True))
                ctes += [", ", f"{program.dialect.sql(statement.subject.name)} AS (\n", body, "\n)"]
            elif statement.kind is not StatementKind.DROP:
                is_write = statement.kind is StatementKind.WRITE
                if is_write or program.own(script, statement).value not in ran:
                    return None
        if not ctes:
            return query
        return program.text("WITH ", *ctes[1:], " SELECT * FROM (\n", query, "\n) AS query")


Totals = dict[date, DayTotals]

_DIFFERS_EACH_TIME = re.compile(r"(?i)\b(rand|\w*uuid|nextval|approx|any_value|arbitrary)\w*\s*\(")


class WindowGuard:
    """Checks one batch, which `program` has made and which is not merged yet."""

    def __init__(
        self, context: BuildContext, program: Program, batch: Name, finder: MovingDateFinder
    ) -> None:
        self._context, self._program, self._batch = context, program, batch
        self._table, project = context.spec_table, context.project
        self._own_reads = own_reads(project, self._table)
        self._follows_window = follows_window(project, self._table)
        with context.run.translator.lock:
            (script,) = program.scripts
            is_init, days = program.renders_init, program.days
            self._moving = finder.in_script(context.table, script, is_init, days)
            self._filtered_input = filtered_input(context.run.dry_runs, finder, self._table)
        self._full_build = FullBuild(context, program, finder)

    def check(self, is_backfill: bool) -> None:
        """Gives the program the days to keep. Raises InputError if rows would be lost."""
        if not (self._has_full_build or self._is_unverifiable or self._has_own_days):
            return
        context, program = self._context, self._program
        stored = self._totals(windows.stored_rows(context, program))
        batch = self._totals(program.dialect.sql(self._batch))
        absent = stored.keys() - batch.keys()
        shrunk = set() if self._moving.makes_days else self._shrunk_days(stored, batch)
        passed_over = self._passed_over(absent, batch)
        first = min(batch, default=date.max)
        if first in stored and batch[first].earliest > stored[first].earliest:
            if self._input_starts_late:
                raise self._refusal(f"lacks the first rows of {first}, which would be lost")
        is_chosen = self._moving.choose_rows if is_backfill else self._moving.filter
        may_start_late = is_chosen and program.days.cutoff not in batch
        if self._is_unverifiable:
            if shrunk:
                raise self._refusal(f"lacks rows of {_listed(shrunk)}, which would be lost")
            passed_over = absent
        elif self._has_full_build and (absent or shrunk or may_start_late):
            query = self._full_build.query
            assert query is not None
            full = self._totals(program.text("(\n", query, "\n)"))
            self._refuse_losses(shrunk, stored, batch, full)
            if not is_backfill:
                self._refuse_stale(stored, batch, full)
            passed_over |= full.keys() - batch.keys()
        if passed_over and is_backfill:
            raise self._refusal(f"gives no rows for {_listed(passed_over)}, so it cannot backfill")
        if kept := passed_over & absent:
            program.kept = [*as_windows(sorted(kept)), *program.kept]
            name = self._table.name
            log.info("%s keeps its rows of %s, which its query does not give", name, _listed(kept))

    def _totals(self, relation: str | Text) -> Totals:
        return windows.totals_by_day(self._context, self._program, relation, self._numbers)

    @property
    def _has_own_days(self) -> bool:
        """Whether no query can give the table's earlier days again."""
        return bool(self._moving.makes_days or self._filtered_input)

    @cached_property
    def _has_full_build(self) -> bool:
        if self._moving.makes_days or self._moving.untraced or self._full_build.query is None:
            return False
        return not self._full_build.is_the_batch

    @cached_property
    def _is_unverifiable(self) -> bool:
        """Whether the query may not cover the window, with no full build to compare it with."""
        if self._moving.makes_days or self._has_full_build:
            return False
        if self._moving.untraced or view_onto_itself(self._context.project, self._table):
            return True
        return bool(self._moving.filter or self._own_reads) and self._full_build.query is None

    def _passed_over(self, absent: set[date], batch: Totals) -> set[date]:
        """A day between two that the batch has is covered, and so has been emptied."""
        if not absent or not (self._moving.makes_days or self._input_starts_late):
            return set()
        return {day for day in absent if not batch or not min(batch) < day < max(batch)}

    @cached_property
    def _input_starts_late(self) -> bool:
        """A filtered input that has rows from before the window has not cut its start off."""
        if self._filtered_input is None:
            return False
        entry, name = self._filtered_input
        session, cutoff = self._context.session, self._program.days.cutoff
        column = session.columns(entry.db_name).find(name or "", session.dialect.columns)
        is_time = column and column.type.family in (Family.DATE, Family.INSTANT)
        if not column or not (is_time or session.dialect.dynamic_types):
            return True
        syntax, relation = self._program.syntax, session.dialect.sql(entry.db_name)
        day = syntax.day_of.format(session.dialect.quote(column.name))
        earlier = f"{syntax.as_text.format(day)} < '{cutoff}'"
        return not session.fetch(f"SELECT 1 FROM {relation} WHERE {earlier} LIMIT 1")

    def _shrunk_days(self, stored: Totals, batch: Totals) -> set[date]:
        """The days on which the batch has rows, and yet may have lost some."""
        both = stored.keys() & batch.keys()
        shrunk = {day for day in both if batch[day].rows < stored[day].rows}
        if not self._is_unverifiable:
            shrunk |= {day for day in both if batch[day].below(stored[day])}
            shrunk |= {day for day in both if batch[day].earliest > stored[day].earliest}
        if both - shrunk and (columns := self._identity()):
            context, program = self._context, self._program
            relations = windows.stored_rows(context, program), program.dialect.sql(self._batch)
            shrunk |= both & windows.days_with_rows_lacking(context, program, *relations, columns)
        if not self._follows_window and not self._is_unverifiable:
            shrunk |= {day for day in both if batch[day].differing(stored[day])}
        return shrunk

    def _refuse_losses(
        self, shrunk: set[date], stored: Totals, batch: Totals, full: Totals
    ) -> None:
        for day in sorted(shrunk & full.keys()):
            if batch[day].rows < full[day].rows:
                counts = f"{batch[day].rows:,} of the {full[day].rows:,} rows"
                raise self._refusal(f"gives only {counts} that a full build has for {day}")
            if self._own_reads and not self._program.past:
                # Values that come from the table itself need not be those of a full build.
                continue
            columns = batch[day].differing(full[day])
            if self._follows_window or day == max(batch):
                # The rest is for the `incremental` check to find. Here no stored total may suffer.
                columns &= batch[day].below(stored[day]) & batch[day].below(full[day])
            if columns:
                names = listing(f'"{name}"' for name in sorted(columns))
                raise self._refusal(f"gives other totals of {names} than a full build, for {day}")

    def _refuse_stale(self, stored: Totals, batch: Totals, full: Totals) -> None:
        """No later run goes back for a day that is passed over, so it must be right already."""
        context = self._context
        if self._moving.conditions and not self._moving.filter:
            # An upper bound only holds back later days, which a later run gives.
            return
        last = min(windows.last_reachable_day(context), max([date.min, *stored, *batch]))
        due = (day for day in sorted(full.keys() - batch.keys()) if day <= last)
        stale = [day for day in due if day not in stored or not stored[day].is_like(full[day])]
        # Days from before the table's first are not its to load.
        name = context.table.db_name
        while stale and not has_rows_in(context, name, [Window(until=moved(stale[0], 1))]):
            del stale[0]
        if stale:
            words = f"does not give {_listed(stale)}, whose rows are missing or out of date"
            raise self._refusal(words, "run it for that date first" if context.run.day else None)

    @cached_property
    def _steady_columns(self) -> list[Column]:
        """The columns on which the batch and a full build should agree."""
        session, program = self._context.session, self._program
        shapes = session.columns(self._context.table.db_name), session.columns(self._batch)
        shared = windows.shared_columns(program, *shapes)
        return [column for column in shared if column.name.lower() not in self._moving.names]

    @cached_property
    def _numbers(self) -> list[str]:
        """The columns whose sums are compared. There are none if a value may be random."""
        if _DIFFERS_EACH_TIME.search(self._moving.script.text.value):
            return []
        return [c.name for c in self._steady_columns if c.type.family is Family.NUMBER]

    def _identity(self) -> list[str]:
        """The columns that tell rows apart. None where totals are enough to show a loss."""
        columns, key = self._steady_columns, {name.lower() for name in self._table.key}
        if key and len(keyed := [c for c in columns if c.name.lower() in key]) == len(key):
            columns = keyed
        elif self._follows_window and not (self._moving.choose_rows or self._own_reads):
            columns = []
        exact = (column for column in columns if column.type.kind not in ("FLOAT", "DOUBLE"))
        return [self._program.dialect.quote(column.name) for column in exact]

    def _refusal(self, words: str, advice: str | None = None) -> InputError:
        moving, reads = self._moving, self._own_reads
        place = moving.filter or moving.makes_days or (reads[-1].place if reads else None)
        if place or not self._follows_window:
            advice = f"{advice}, or {FILTER_BY_WINDOW}" if advice else FILTER_BY_WINDOW
        else:
            advice = "make it read all the rows that go into each day from {{ cutoff }} on"
        if self._filtered_input:
            name = self._filtered_input.entry.name
            advice = f"{name} holds only the rows of some dates\n{advice}"
        place = place or self._program.scripts[0].result.place
        return InputError.at(place, "uncovered-window", f"the query {words}", hints(advice))


def _listed(days: Iterable[date]) -> str:
    return in_words(sorted(days))
