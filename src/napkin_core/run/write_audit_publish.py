"""A build on an engine with no transaction for it: write to a stage, audit, and then publish."""

import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from napkin_core.common.days import Window
from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.plan.programs import Program, Step
from napkin_core.plan.user_sql import temporaries_before
from napkin_core.project.actions import incremental
from napkin_core.project.actions.base import TargetTable
from napkin_core.project.actions.full import LoadFile
from napkin_core.project.actions.incremental import IncrementalAction, Merge, MergedColumn
from napkin_core.run.context import BuildContext
from napkin_core.run.loads import definitions, rows_of_file, stored_shape
from napkin_core.run.preconditions import learn_shape
from napkin_core.run.updates import CheckBatch, SchemaEvolution
from napkin_core.run.user_statements import drop_temporaries, execute_own
from napkin_core.sql.types.comparison import holds
from napkin_core.warehouses.model import Relation, Stopped
from napkin_core.warehouses.staged import StagedSession, clauses_digest, has_clauses

_ABOUT_THE_TABLE = re.compile(
    r"(?is)\s*(grant|revoke|comment|analy[sz]e|optimize|vacuum"
    r"|(create|drop|attach|detach)\s[\w\s]*?\b(row\s+access|rls|masking)\s+polic(y|ies)"
    r"|alter\s+(table|view)\s.*\b(set\s+(options|tblproperties|row\s+filter|mask)|owner\s+to"
    r"|add\s+(constraint|primary)|row\s+level\s+security|(sort|dist)key|diststyle))\b"
)

Prepare = Callable[[Program], None]


class WriteAuditPublish:
    """Stages the rows of one build, and publishes them in one atomic step."""

    def __init__(
        self, context: BuildContext, old: Relation | None, prepare: Prepare, check_batch: CheckBatch
    ) -> None:
        assert isinstance(context.session, StagedSession)
        self._context, self._session, self._old = context, context.session, old
        self._prepare, self._check_batch = prepare, check_batch
        self._session.subject = self._name = context.table.db_name
        self._base: Relation | None = None
        """The table, while the staged rows are only a change to it."""
        self._rows: Relation | None = None
        self._has_old_rows = False
        self.count = 0
        self.afterwards: list[Step] = []
        """The script's statements that are about the table itself, such as a GRANT."""

    def make(self, programs: Sequence[Program], ready: str | None) -> None:
        """Stages the programs, whose days follow each other, or else the query `ready`."""
        self._first = self._so_far = first = programs[0]
        self._base = None if first.is_init else self._old
        for program in programs:
            if ready is None:
                with self._reading_what_is_staged():
                    self._prepare(program)
                    execute_own(self._context, program.prelude())
                    batch = self._batch(program)
                    self._check_batch(program, batch.name)
            else:
                batch = self._session.stage(ready, clauses=program.clauses)
            self._add(program, batch)
            self._finish_script(program, is_last=program is programs[-1])

    def outcome(self) -> Name:
        """Where all the rows that the table will have can be read."""
        assert self._rows is not None
        if self._base is None:
            return self._rows.name
        evolution, merge = self._merge(self._so_far, self._base, self._rows)
        if not evolution.wider and self._session.changes_rows(self._base):
            return self._view_of(merge).name
        self._take_in_the_table()
        return self.outcome()

    def notes(self) -> dict[str, str]:
        """What the mark says of the table's layout, which stays until the table is replaced."""
        kept = self._old and self._old.mark and self._old.mark.get("clauses")
        return {"clauses": kept if kept and self._base else clauses_digest(self._first.clauses)}

    def publish(self, comment: str) -> None:
        context, session, program, rows = self._context, self._session, self._first, self._rows
        assert rows is not None
        new = Relation(self._name, program.kind, comment)
        merge, added = self._change(rows)
        later = [*self.afterwards, *program.post_hooks()]
        session.after_publishing = "\n".join(map(self._text_of, later))
        session.warehouse.leases.require(session, self._name)
        if session.is_stopped:
            raise Stopped
        session.has_published = False
        with context.blaming(Text.made_at(f"publish {self._name}", context.table.place)):
            if merge and not session.try_merge(merge, added, program.clauses):
                rows, merge = self._merged_copy(merge), None
            try:
                if merge is None:
                    self._replace(new, rows)
            finally:
                context.has_published = context.has_published or session.has_published
            context.has_published = True
            with session.unstoppable():
                if merge:
                    session.set_comment(new, comment)
                session.set_labels(self._name, context.table.labels)

    def _replace(self, new: Relation, rows: Relation) -> None:
        session, program, redefine = self._session, self._first, self._context.redefine
        if self._old:
            if not program.is_init:
                session.require_exact_copy(self._name)
            session.guard_views(self._old, rows.name, redefine)
        if program.kind == "TABLE":
            session.replace(self._old, new, rows, program.clauses, redefine)
        else:
            clauses = program.column_list + program.clauses
            session.replace_view(self._old, new, program.query().value, clauses, redefine)

    def _text_of(self, step: Step) -> str:
        """A step's SQL, or the source of the module that has its function."""
        if step.function:
            function = self._context.project.spec.plugins.function(step.function[0])
            with suppress(OSError, TypeError):
                return "".join(inspect.findsource(function)[0]) if function else ""
        return step.sql

    def _change(self, rows: Relation) -> tuple[Merge | None, dict[str, str]]:
        """What brings the rows into the table, unless it must be replaced, and its new columns."""
        session = self._session
        if self._base:
            evolution, merge = self._merge(self._so_far, self._base, rows)
            return merge, evolution.added
        if self._old is None or not self._can_refill(self._old, rows):
            return None, {}
        quote, shape = session.dialect.quote, session.columns(rows.name)
        new = shape.columns[len(session.columns(self._name).columns) :]
        added = {quote(column.name): session.type_text(rows.name, column) for column in new}
        nulls = {name: f"CAST(NULL AS {text})" for name, text in added.items()}
        columns = [MergedColumn(n, nulls.get(n, n), n) for n in map(quote, shape.names)]
        every = session.every_row(self._name)
        # An update by time whose window has no ends replaces every row.
        refill = incremental.IncrementalByTime(self._context.table)
        target = TargetTable(self._first.dialect, shape)
        return Merge(refill, target, self._name, rows.name, columns, every), added

    def _can_refill(self, old: Relation, rows: Relation) -> bool:
        """Whether the rows can be replaced in place, which keeps grants and policies."""
        session = self._session
        if not (old.kind == self._first.kind == "TABLE" and session.changes_rows(old)):
            return False
        if not has_clauses(old, self._first.clauses):
            return False
        was, now = session.columns(old.name).columns, session.columns(rows.name).columns
        # Those that follow can be added.
        now = now[: len(was)]
        if [(c.name, c.type.kind) for c in was] != [(c.name, c.type.kind) for c in now]:
            return False
        pairs = [(a.type, b.type) for a, b in zip(was, now, strict=True)]
        is_sized = session.dialect.sized_types
        return all(a == b if is_sized else holds(a, b, within_kind=True) for a, b in pairs)

    def _batch(self, program: Program) -> Relation:
        context, session = self._context, self._session
        if isinstance(context.table.create_action, LoadFile):
            shape = stored_shape(context)
            table, text = rows_of_file(context, shape)
            with context.blaming(text):
                columns = definitions(shape.columns, context.project.dialect, session.dialect)
                stage = session.stage_empty(columns)
                session.insert(stage.name, table.columns, table.rows)
            return stage
        learn_shape(context, program)
        query = program.text("\n", program.query())
        kind = "TABLE" if program.kind == "TABLE" else "VIEW"
        clauses = program.clauses if program.is_init and kind == "TABLE" else ""
        with context.blaming(query):
            return session.stage_renaming(query.value, kind, program.column_names, clauses)

    def _add(self, program: Program, batch: Relation) -> None:
        session, rows = self._session, self._rows
        if batch.kind == "TABLE":
            self.count += session.value(f"SELECT count(*) FROM {session.dialect.sql(batch.name)}")
        if rows is None:
            self._rows = batch
            action = program.action
            if self._base and isinstance(action, IncrementalAction) and not action.has_outcome:
                self._take_in_the_table()
            return
        days = Window(self._first.days.cutoff, program.days.until)
        self._so_far = replace(program, window=days, kept=[*self._so_far.kept, *program.kept])
        evolution, merge = self._merge(program, rows, batch)
        append = incremental.IncrementalAppend(self._context.table)
        is_copied = self._has_old_rows or evolution.wider or evolution.added
        if is_copied or not session.try_merge(replace(merge, action=append), {}):
            self._rows = self._merged_copy(merge)
            session.discard(rows)
        session.discard(batch)

    def _finish_script(self, program: Program, is_last: bool) -> None:
        steps = program.epilogue()
        self.afterwards = [step for step in steps if _ABOUT_THE_TABLE.match(step.sql)]
        steps = [step for step in steps if step not in self.afterwards]
        mention = rf"(?i)(?<!\w){re.escape(self._name.last.text)}(?!\w)"
        if self._base and any(re.search(mention, step.sql) for step in steps):
            self._take_in_the_table()
        if steps:
            with self._reading_what_is_staged():
                execute_own(self._context, steps)
        # A view that reads a temporary table must be refused, and not published.
        if not is_last or program.kind != "TABLE":
            if self._session.has_temporary_tables:
                drop_temporaries(self._context, program)
                self._context.execute(program.drop_past())
            for script in program.scripts:
                self._session.end_script(temporaries_before(script))

    def _take_in_the_table(self) -> None:
        """Copies the table into the stage, which from then on holds all of its rows."""
        assert self._base is not None and self._rows is not None
        batch, (_, merge) = self._rows, self._merge(self._so_far, self._base, self._rows)
        self._rows = self._merged_copy(merge)
        self._base, self._has_old_rows = None, True
        self._session.discard(batch)

    @contextmanager
    def _reading_what_is_staged(self) -> Iterator[None]:
        """A day's SQL finds the earlier days of this run under the table's own name."""
        session, staged = self._session, self._rows
        if staged is None:
            yield
            return
        if self._base:
            _, merge = self._merge(self._so_far, self._base, staged)
            staged = self._view_of(merge)
        session.stand_ins[self._name] = staged
        try:
            yield
        finally:
            session.stand_ins.pop(self._name, None)
        if self._base:
            session.discard(staged)

    def _view_of(self, merge: Merge) -> Relation:
        return self._session.stage(merge.action.outcome(merge), "VIEW")

    def _merged_copy(self, merge: Merge) -> Relation:
        """A stage with all the rows that the table will have."""
        session, clauses = self._session, self._first.clauses
        if merge.action.has_outcome:
            return session.stage(merge.action.outcome(merge), clauses=clauses)
        copy = session.stage(merge.old_rows(), clauses=clauses)
        statements = replace(merge, table_name=copy.name).statements()
        self._context.execute(self._first.step(*each) for each in statements.items())
        return copy

    def _merge(
        self, program: Program, into: Relation, batch: Relation
    ) -> tuple[SchemaEvolution, Merge]:
        evolution = SchemaEvolution(self._context, program, into, batch.name)
        every = self._session.every_row(into.name)
        program.shape = evolution.shape
        return evolution, program.merge(into.name, batch.name, evolution.merged(), every)
