"""The query that tells what a full build would give for the window of an update."""

from dataclasses import replace
from functools import cached_property

from napkin_core.planning.moving_dates import MovingDateFinder
from napkin_core.planning.own_rows import own_reads
from napkin_core.planning.programs import Program
from napkin_core.project.scripts import Window
from napkin_core.running.context import BuildContext
from napkin_core.running.windows import past_query
from napkin_core.sql.statements import StatementKind
from napkin_core.text import Text


class FullBuild:
    """A first build's query with no condition on a moving date. The batch's script has run."""

    def __init__(self, work: BuildContext, batch: Program, finder: MovingDateFinder) -> None:
        self._work, self._batch, self._finder = work, batch, finder
        # A backfill may have run the query ahead, and then its program only reads the result.
        self._update = self._program(batch.days, batch.renders_init, batch.past)

    @cached_property
    def query(self) -> Text | None:
        """None if no single query can say it."""
        work, batch, table = self._work, self._batch, self._work.spec_table
        past = batch.past or (past_query(work, batch) if own_reads(work.project, table) else None)
        if "date_parameter" in table.options:
            program = self._program(batch.days, batch.renders_init, past)
        else:
            program = self._program(work.project.scripts.first_window(table), True, past)
        (script,) = program.scripts
        moving = self._finder.in_script(work.table, script, program.renders_init, program.days)
        program.scripts = [moving.without_conditions()]
        return None if moving.untraced else self._as_one_query(program)

    @property
    def is_the_batch(self) -> bool:
        """So it could give nothing that the batch lacks."""
        own = self._as_one_query(self._update)
        return self.query is not None and own is not None and own.value == self.query.value

    def _program(self, days: Window, is_first: bool, past: str | None) -> Program:
        program = self._work.run.program(self._work.table, False, days)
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
            elif statement.kind is StatementKind.WRITE or (
                statement.kind is not StatementKind.DROP
                and program.own(script, statement).value not in ran
            ):
                return None
        if not ctes:
            return query
        return program.text("WITH ", *ctes[1:], " SELECT * FROM (\n", query, "\n) AS query")
