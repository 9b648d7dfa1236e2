"""Keeps an update of an `incremental_by_time` table from removing rows that a full build gives.

An update replaces its window with the batch. Where stored rows are missing from the batch, either
they have left the source or the query does not cover the window. A full build tells which.
"""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

from napkin_core.diagnostics import hints
from napkin_core.errors import InputError
from napkin_core.messages import counted
from napkin_core.names import Name
from napkin_core.planning.days import in_words, moved, stretches
from napkin_core.planning.moving_dates import MovingDates, find_moving_dates
from napkin_core.planning.own_rows import own_reads, view_onto_itself
from napkin_core.planning.programs import Program
from napkin_core.project.scripts import Window
from napkin_core.running.comparisons import DayCounts, count_by_day, shared_columns
from napkin_core.running.context import Work, log
from napkin_core.running.windows import has_rows_in, horizon, lookback, past_query
from napkin_core.sandbox.windows import FILTER_BY_WINDOW, follows_window
from napkin_core.sql.statements import Kind
from napkin_core.text import Text


@dataclass
class WindowGuard:
    """For one batch, which `program` has made and the table has not yet taken in."""

    work: Work
    program: Program
    batch: Name
    may_keep_days: bool
    """False for a backfill, which is asked to make each of its days again."""

    def check(self) -> None:
        """Gives the program the days to keep. Raises InputError if rows would be lost."""
        if not (self._full_build or self._gives_own_days or self._is_blind):
            return
        days = self._counts()
        if not any(day.removed for day in days) and not self._may_pass_over(days):
            return
        if self._full_build:
            days = self._counts(self._full_build)
        elif self._is_blind:
            # With nothing to tell that a row has left its source, none is taken to have.
            days = [day._replace(full_build=day.stored, lost=day.removed) for day in days]
        if losing := [day for day in days if day.batch and day.lost]:
            rows = counted(sum(day.lost for day in losing), "row")
            raise self._refusal(f"does not give {rows} of {_listed(losing)}, which would be lost")
        absent = [day for day in days if not day.batch and (day.full_build or self._gives_own_days)]
        if absent and not self.may_keep_days:
            raise self._refusal(f"gives no rows for {_listed(absent)}, so it cannot backfill that")
        if self._full_build and not self._gives_own_days:
            self._refuse_stale(absent, days)
        self.program.kept = stretches(day.day for day in absent if day.stored)
        if self.program.kept:
            kept = _listed([day for day in absent if day.stored])
            log.info("%s keeps its rows of %s, which its query does not give", self._name, kept)

    def _may_pass_over(self, days: list[DayCounts]) -> bool:
        """Whether a moving date may be why the batch lacks the window's first day."""
        moving, cutoff = self._moving, self.program.days.cutoff
        is_chosen = moving.filter if self.may_keep_days else moving.choose_rows
        return bool(is_chosen) and not any(day.batch for day in days if day.day == cutoff)

    def _refuse_stale(self, absent: list[DayCounts], days: list[DayCounts]) -> None:
        """No later run goes back for a day that is passed over, so it must be right already."""
        work, due = self.work, horizon(self.work)
        if self._moving.conditions and not self._moving.filter:
            # It only holds back later days, which a later run gives.
            return
        last = max((day.day for day in days if day.batch or day.stored), default=date.min)
        # A lookback asks for values that have changed, too.
        compares_rows = lookback(work.table) > 0
        stale = [
            day
            for day in absent
            if day.day <= min(due, last)
            and not (day.has_same_rows if compares_rows else day.has_same_keys)
        ]
        # Days from before the table's first are not its to load.
        name = work.table.db_name
        while stale and not has_rows_in(work, name, [Window(until=moved(stale[0].day, 1))]):
            del stale[0]
        if stale:
            words = f"does not give {_listed(stale)}, whose rows are missing or out of date"
            raise self._refusal(words, "run it for that date first" if work.run.day else None)

    @property
    def _name(self) -> Name:
        return self.work.table.name

    @cached_property
    def _moving(self) -> MovingDates:
        return self._moving_dates(self.program)

    def _moving_dates(self, program: Program) -> MovingDates:
        (script,), project = program.scripts, program.project
        return find_moving_dates(project, program.table, script, program.renders_init, program.days)

    @cached_property
    def _gives_own_days(self) -> bool:
        """No query can give its earlier days again, so a day that it lacks is never emptied."""
        run, table = self.work.run, self.work.run.project.tables.get(self._name, self.work.table)
        return bool(self._moving.makes_days) or run.moving_inputs.feed(table)

    @cached_property
    def _reads_itself(self) -> bool:
        project = self.work.project
        return bool(own_reads(project, project.tables.get(self._name, self.work.table)))

    @cached_property
    def _is_blind(self) -> bool:
        """The query may not cover the window, and there is no full build to compare it with."""
        if self._moving.makes_days or self._full_build:
            return False
        if self._moving.untraced or view_onto_itself(self.work.project, self.work.table):
            return True
        return bool(self._moving.filter or self._reads_itself) and self._full_query is None

    @cached_property
    def _full_build(self) -> Text | None:
        """As FROM takes it. None if it could give nothing that the batch lacks."""
        query = self._full_query
        if query is None or self._moving.untraced:
            return None
        own = self._as_one_query(self._own_program)
        if own is not None and own.value == query.value:
            return None
        return self.program.text("(\n", query, "\n)")

    @cached_property
    def _own_program(self) -> Program:
        """The one that made the batch, which a backfill may have done ahead."""
        return self._program(self.program.renders_init, self.program.past, is_whole=False)

    @cached_property
    def _full_query(self) -> Text | None:
        """The query of a first build, with no condition on a moving date."""
        work, batch = self.work, self.program
        is_daily = "date_parameter" in work.table.options
        past = batch.past or (past_query(work, batch) if self._reads_itself else None)
        program = self._program(batch.renders_init or not is_daily, past, is_whole=not is_daily)
        moving = self._moving_dates(program)
        program.scripts = [moving.without_conditions()]
        return None if moving.untraced else self._as_one_query(program)

    def _program(self, is_first: bool, past: str | None, is_whole: bool) -> Program:
        work = self.work
        days = work.project.scripts.first_window(work.table) if is_whole else self.program.days
        return replace(work.run.program(work.table, False, days), is_first=is_first, past=past)

    def _as_one_query(self, program: Program) -> Text | None:
        """Temporary tables become CTEs, unless the batch's script has made the same ones."""
        prelude = [step.sql for step in program.prelude()]
        ran = [step.sql for step in self._own_program.prelude()]
        (script,), (query,) = program.scripts, program.own_queries()
        if prelude == ran:
            return query
        ctes: list[str | Text] = []
        for statement in script.statements[: script.statements.index(script.result)]:
            subject = statement.subject and statement.subject.name
            if statement.is_temporary and statement.kind is Kind.TABLE:
                if not (subject and statement.query) or statement.column_names:
                    return None
                body = program.with_past(program.own(script, statement, is_query=True))
                ctes += [", ", f"{program.dialect.sql(subject)} AS (\n", body, "\n)"]
            elif statement.kind is Kind.WRITE or (
                statement.kind is not Kind.DROP and program.own(script, statement).value not in ran
            ):
                return None
        if not ctes:
            return query
        return program.text("WITH ", *ctes[1:], " SELECT * FROM (\n", query, "\n) AS query")

    def _counts(self, full_build: Text | None = None) -> list[DayCounts]:
        work, program = self.work, self.program
        relations: list[str | Text] = [program.name, program.dialect.sql(self.batch)]
        relations += [full_build] if full_build else []
        if self._moving.makes_days:
            return count_by_day(work, program, relations, [program.time], counts_repeats=False)
        keys, values = self._identity
        return count_by_day(work, program, relations, keys, values)

    @cached_property
    def _identity(self) -> tuple[list[str], list[str]]:
        """The columns that tell rows apart, and those that are compared besides."""
        work, program = self.work, self.program
        stored = work.session.columns(work.table.db_name)
        shared = shared_columns(program, stored, work.session.columns(self.batch))
        key = [stored.find(name, program.dialect.columns) for name in work.table.key]
        keys = [program.dialect.quote(c.name) for c in key if c and c in shared]
        has_key = bool(keys) and len(keys) == len(key)
        if self._is_blind:
            compares_values = not has_key
        else:
            is_doubtful = self._moving.conditions or self._reads_itself
            compares_values = bool(is_doubtful) or not follows_window(work.project, work.table)
        # Sums of floats, and what comes of the clock, differ from one query to the next.
        steady = [
            program.dialect.quote(column.name)
            for column in shared
            if column.type.kind not in ("FLOAT", "DOUBLE")
            and column.name.lower() not in self._moving.names
        ]
        return keys if has_key else [program.time], steady if compares_values else []

    def _refusal(self, words: str, advice: str | None = None) -> InputError:
        moving, project = self._moving, self.work.project
        reads = own_reads(project, project.tables.get(self._name, self.work.table))
        place = moving.filter or moving.makes_days or (reads[-1].place if reads else None)
        place = place or self.program.scripts[0].result.place
        advice = f"{advice}, or {FILTER_BY_WINDOW}" if advice else FILTER_BY_WINDOW
        other = f"`napkin redo --one {self._name}` replaces the table with what the query gives"
        return InputError.at(place, "uncovered-window", f"the query {words}", hints(advice, other))


def _listed(days: list[DayCounts]) -> str:
    return in_words(day.day for day in days)
