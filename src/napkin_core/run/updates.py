"""Updates an incremental table, once its columns are known to hold the batch without loss."""

from collections.abc import Callable
from enum import Enum, auto

from napkin_core.common.names import Name
from napkin_core.diagnostics import Diagnostic, InputError
from napkin_core.plan.programs import Program
from napkin_core.project.actions.incremental import MergedColumn
from napkin_core.run.context import BuildContext
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.comparison import holds
from napkin_core.sql.types.sql_type import NULL, SqlType
from napkin_core.warehouses.model import Relation

CheckBatch = Callable[[Program, Name], None]


class _Fit(Enum):
    """How a column of the batch goes into the table."""

    AS_IT_IS = auto()
    NEW = auto()
    WIDER = auto()
    EMPTY = auto()
    """Bare NULLs, in whatever type the engine chose for them."""
    NOT_AT_ALL = auto()


def update(
    context: BuildContext, program: Program, old: Relation, check_batch: CheckBatch
) -> int | None:
    """Builds the batch, fits the table's columns to it, and runs the action's statements."""
    batch = program.batch_name
    context.execute([program.batch()])
    context.session.analyze(batch)
    evolution = SchemaEvolution(context, program, old, batch)
    check_batch(program, batch)
    if evolution.wider:
        context.session.retype(old, evolution.wider, context.redefine)
    for name, text in evolution.added.items():
        context.session.add_column(old, name, text)
    program.shape = evolution.shape
    *writes, drop = program.merge_steps()
    rows = context.execute(writes)
    context.execute([drop])
    context.session.analyze(old.name, rows)
    return rows


class SchemaEvolution:
    """The columns that a batch adds or widens. Raises InputError if a value would be lost."""

    def __init__(self, context: BuildContext, program: Program, old: Relation, batch: Name) -> None:
        self._context = context
        self._session = context.session
        self._program = program
        self._dialect = program.dialect
        self._old = old
        self._batch_name = batch
        self._batch = context.session.exact_columns(batch)
        self._stored = context.session.exact_columns(old.name)
        self._fits = fits = {column: self._fit(column) for column in self._batch.columns}
        case = self._dialect.columns
        problems = [self._gone(c) for c in self._stored.columns if not self._batch.find(c, case)]
        problems += [self._retyped(c) for c, fit in fits.items() if fit is _Fit.NOT_AT_ALL]
        if problems:
            raise InputError(*problems)
        self.wider = self._definitions(fits, _Fit.WIDER)
        self.added = self._definitions(fits, _Fit.NEW)
        self.shape = Shape(tuple(column for column, fit in fits.items() if fit is not _Fit.EMPTY))
        """The columns to insert."""

    def merged(self) -> list[MergedColumn]:
        """The table's columns in their order, and then the new ones."""
        columns = []
        for kept in self._stored.columns:
            new = self._batch.find(kept, self._dialect.columns)
            assert new is not None
            name, given = self._dialect.quote(kept.name), self._dialect.quote(new.name)
            if self._fits[new] is _Fit.WIDER:
                columns.append(MergedColumn(name, f"CAST({name} AS {self.wider[given]})", given))
            elif new.type == kept.type:
                columns.append(MergedColumn(name, name, given))
            else:
                value = "NULL" if self._fits[new] is _Fit.EMPTY else given
                text = self._session.type_text(self._old.name, kept)
                columns.append(MergedColumn(name, name, f"CAST({value} AS {text})"))
        added = [MergedColumn(n, f"CAST(NULL AS {text})", n) for n, text in self.added.items()]
        return columns + added

    def _definitions(self, fits: dict[Column, _Fit], wanted: _Fit) -> dict[str, str]:
        columns, quote = (c for c, fit in fits.items() if fit is wanted), self._dialect.quote
        return {quote(c.name): self._session.type_text(self._batch_name, c) for c in columns}

    def _fit(self, new: Column) -> _Fit:
        kept = self._stored.find(new, self._dialect.columns)
        if kept is None:
            return _Fit.NEW
        if not self._session.stores_unchanged(self._old.name, kept, self._batch_name, new):
            return _Fit.NOT_AT_ALL
        if new.type in (kept.type, NULL):
            return _Fit.AS_IT_IS
        if self._dialect.dynamic_types:
            return _Fit.AS_IT_IS if _holds_in_sqlite(kept.type, new.type) else _Fit.NOT_AT_ALL
        if holds(kept.type, new.type) and not self._has_narrowed(kept):
            return _Fit.AS_IT_IS
        if holds(new.type, kept.type, within_kind=True):
            return _Fit.WIDER
        is_empty = new.type == self._session.null_type and self._is_bare_null(new)
        return _Fit.EMPTY if is_empty else _Fit.NOT_AT_ALL

    def _is_bare_null(self, column: Column) -> bool:
        name, batch = self._dialect.quote(column.name), self._dialect.sql(self._batch_name)
        sql = f"SELECT count(*), count({name}) FROM {batch}"
        ((rows, values),) = self._session.fetch(sql)
        return not values and (rows > 0 or self._inferred(column) in (NULL, None))

    def _inferred(self, column: Column) -> SqlType | None:
        shape = self._context.run.inferred_shape(self._context.table)
        found = shape.find(column, self._dialect.columns)
        return found.type if found else None

    def _has_narrowed(self, kept: Column) -> bool:
        """Whether the SQL has been edited to give a narrower type, in a first build too."""
        mark = self._old.mark
        is_own = mark is not None and not mark.keys() & {"adopted", "staging_for"}
        return is_own and self._context.is_redefined and self._inferred(kept) != kept.type

    def _gone(self, kept: Column) -> Diagnostic:
        message = f'the query no longer gives "{kept.name}"'
        return self._refusal(message, f"select NULL AS {kept.name}")

    def _retyped(self, new: Column) -> Diagnostic:
        kept = self._stored.find(new, self._dialect.columns)
        assert kept is not None
        was, now = kept.type.sql(self._dialect), new.type.sql(self._dialect)
        message = f'"{new.name}" is {was} in the table, but {now} in the query'
        return self._refusal(message, f"cast it to {was}")

    def _refusal(self, message: str, remedy: str) -> Diagnostic:
        hint = f"{remedy}, or rebuild the table with `napkin redo --one {self._context.table.name}`"
        return Diagnostic("unsafe-update", message, self._program.scripts[0].result.place, hint)


def _holds_in_sqlite(kept: SqlType, new: SqlType) -> bool:
    """A column with no declared type stores any value of its family as it is."""
    return kept == NULL or (kept.approximate and kept.family is new.family) or holds(kept, new)
