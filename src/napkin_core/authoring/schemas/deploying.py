"""Creates empty tables and adds columns, all in one transaction. It never removes a value."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from napkin_core.authoring.schemas.drift import Drift, drifts, explained, offline_problems
from napkin_core.authoring.schemas.model import is_sure
from napkin_core.checks.suite import Suite
from napkin_core.common.names import Part
from napkin_core.common.results import Message, as_message
from napkin_core.diagnostics import DatabaseError, Diagnostic, InputError, listing
from napkin_core.project.entries import Table
from napkin_core.run.context import BuildContext, RunContext, refused
from napkin_core.run.loads import definitions
from napkin_core.run.ownership import claim
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.comparison import holds
from napkin_core.sql.types.sql_type import SqlType
from napkin_core.warehouses.model import BrokenView, Relation, Session, comment_with

_WIDE_DECIMAL = SqlType("DECIMAL", (38, 9))


@dataclass
class DeploymentStep:
    """The columns to add to one table, and those to widen."""

    table: Table
    old: Relation | None
    added: list[Column] = field(default_factory=list)
    widened: list[Column] = field(default_factory=list)
    left: str = ""
    """The reason for which the table is skipped."""


class Deployment:
    """A plan to give the database's tables their declared columns, and its execution."""

    def __init__(self, suite: Suite, run: RunContext, session: Session) -> None:
        self.steps: list[DeploymentStep] = []
        self.refusals: list[Message] = []
        self._suite, self._run, self._session = suite, run, session
        self._project = suite.project
        run.look(session)

    def plan(self, table: Table, is_forced: bool, skips_existing: bool) -> None:
        step = DeploymentStep(table, self._run.present.get(self._session.key(table.db_name)))
        problems = [] if is_forced else offline_problems(self._suite, table)
        errors = [message for message in problems if message["severity"] == "error"]
        if step.old and skips_existing:
            step.left = "it exists"
        elif self._project.target(table) != "table":
            step.left = "it is a view, which `napkin run` makes"
        elif errors:
            self.refusals += [message for message in errors if message not in self.refusals]
        else:
            try:
                self._fill(step, self._suite.dry_runs.shape_of(table))
            except InputError as error:
                self.refusals += [as_message(d, self._project.masker) for d in error.diagnostics]
        self.steps.append(step)

    def carry_out(self) -> None:
        with self._session.transaction():
            for step in [step for step in self.steps if step.added or step.widened]:
                try:
                    self._execute(step)
                except DatabaseError as error:
                    raise refused(error, step.table.place) from None

    def _fill(self, step: DeploymentStep, shape: Shape) -> None:
        table, session = step.table, self._session
        if not shape.columns or (shape.is_open and table.contract is None):
            raise self._refusal(table, f"the columns of {table.name} are not known")
        if step.old is None:
            step.added = list(shape.columns)
        elif step.old.kind != "TABLE":
            message = f"{table.db_name} is a {step.old.kind.lower()} in the database"
            raise InputError.at(table.place, "table-differs", message, "`napkin run` replaces it")
        else:
            stored = session.columns(step.old.name)
            found = list(drifts(shape, stored, self._project.dialect, session.dialect))
            if problems := [problem for drift in found for problem in self._sort(step, drift)]:
                raise InputError(*problems)
            step.widened += self._outgrown(shape, stored)
        # A run replaces an empty table, so there a type that is nearly right does no harm.
        unsure = [column for column in step.added if step.old and not is_sure(column.type)]
        typeless = [c.name for c in step.added if c in unsure or not _is_storable(c.type)]
        if typeless and not session.dialect.dynamic_types:
            message = f"napkin cannot tell the type of {listing(typeless)} in {table.name}"
            raise self._refusal(table, message)
        if step.added or step.widened:
            step.old = claim(BuildContext(self._run, table, session), table.db_name)

    def _sort(self, step: DeploymentStep, drift: Drift) -> Iterator[Diagnostic]:
        """Takes a difference as work to do, or gives the reason against it."""
        (wanted, stored), table = drift, step.table
        problem = explained(drift, table, self._project.dialect, self._session.dialect)
        redo = f"`napkin redo --one {table.name}` rebuilds the table"
        if wanted and stored and self._is_wider(wanted.type, stored.type):
            step.widened.append(wanted._replace(name=stored.name, exact=True))
        elif stored:
            message = f"{problem.message}, and deploying that would lose data"
            yield Diagnostic("table-differs", message, problem.place, redo)
        elif wanted and self._would_break(table, wanted):
            rows = f"the rows of {table.db_name}"
            message = f'"{wanted.name}" may not be NULL, but would be in {rows}'
            yield Diagnostic("table-differs", message, problem.place, redo)
        elif wanted:
            step.added.append(wanted)

    def _outgrown(self, wanted: Shape, stored: Shape) -> Iterator[Column]:
        """BigQuery's queries have no sizes, so a larger size is no drift. Its tables have them."""
        engine = self._session.dialect
        for column in () if engine.sized_types else wanted.columns:
            twin = stored.find(column, engine.columns)
            if not (twin and twin.type.kind == column.type.kind):
                continue
            is_resized = twin.type.size and column.type.size not in ((), twin.type.size)
            if is_resized and self._is_wider(column.type, twin.type):
                yield column._replace(name=twin.name, exact=True)

    def _is_wider(self, wanted: SqlType, stored: SqlType) -> bool:
        engine = self._session.dialect
        is_bare = engine.bounded_decimals and SqlType("DECIMAL") in wanted.walk()
        is_exact = is_sure(wanted) and not is_bare and not engine.dynamic_types
        return is_exact and holds(wanted, stored, within_kind=True)

    def _would_break(self, table: Table, column: Column) -> bool:
        """Only an incremental table keeps its old rows through the next run."""
        is_required = column.declaration is not None and not column.declaration.nullable
        is_required = is_required or column.name.lower() in map(str.lower, table.key)
        return is_required and table.is_incremental and self._session.has_rows(table.db_name)

    def _execute(self, step: DeploymentStep) -> None:
        session, name, old = self._session, step.table.db_name, step.old
        mark = {} if old is None else old.mark or {"adopted": True}
        comment = comment_with(old.comment if old else "", mark | {"deployed": True})
        if old is None:
            session.create_namespace(name)
            program = self._run.program(step.table)
            program.shape = Shape(tuple(step.added))
            clauses = program.clauses if session.is_staged else ""
            columns = ", ".join(" ".join(self._spelt(column)) for column in step.added)
            session.create_empty(Relation(name, "TABLE", comment), columns, clauses)
        else:
            session.subject = name
            self._alter(step, old)
            session.set_comment(Relation(name, "TABLE"), comment)

    def _alter(self, step: DeploymentStep, old: Relation) -> None:
        session = self._session
        try:
            if step.widened:
                session.retype(old, dict(map(self._spelt, step.widened)), lambda view: None)
            session.add_columns(old, dict(map(self._spelt, step.added)))
        except BrokenView as broken:
            message = f"the wider columns would break the view {broken.view}"
            raise InputError.at(step.table.place, "breaks-view", message) from None

    def _spelt(self, column: Column) -> tuple[str, str]:
        """Gives a column's name and type as SQL."""
        dialect, engine = self._project.dialect, self._session.dialect
        is_exact = column.exact and dialect is engine
        name = column.name if is_exact else engine.columns.stored(*Part.of(column.name))
        if not _is_storable(column.type):
            return engine.quote(name), ""
        # DuckDB's bare DECIMAL keeps three places, and Spark's and Redshift's none.
        is_bare = engine.bounded_decimals and column.type == SqlType("DECIMAL")
        found = _WIDE_DECIMAL if is_bare else column.type
        text = definitions([Column(name, found)], dialect, engine)
        return engine.quote(name), text.removeprefix(engine.quote(name)).strip()

    def _refusal(self, table: Table, message: str) -> InputError:
        hint = "declare its columns with their types, or those of the sources that it reads"
        return InputError.at(table.place, "table-differs", message, hint)


def _is_storable(found: SqlType) -> bool:
    is_hollow = found.kind in ("UNKNOWN", "NULL", "STRUCT", "ARRAY", "MAP")
    return all(_is_storable(inner) for _, inner in found.fields) if found.fields else not is_hollow
