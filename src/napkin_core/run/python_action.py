"""The `python` action. What each input row yields is committed together with the row's digest."""

import hashlib
import pickle
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from napkin_core.diagnostics import InputError, did_you_mean, listing
from napkin_core.plan.programs import Program
from napkin_core.project.actions.full import PythonAction
from napkin_core.project.data_files.values import typed_value
from napkin_core.run.context import BuildContext
from napkin_core.run.fingerprints import code_digest
from napkin_core.run.loads import definitions, stored_shape
from napkin_core.sql.types.columns import Column
from napkin_core.sql.types.sql_type import BIGINT, TEXT
from napkin_core.warehouses.model import Relation, Stopped, comment_with, side_table

ROWS_AT_ONCE = 1000
ROWS_IN_BULK = 100_000
SECONDS_IN_BULK = 60

_INPUTS = "napkin_inputs"
_DIGEST = Column("__napkin_input", TEXT)
_POSITION = Column("__napkin_position", BIGINT)
"""NULL in the row which says that an input is done."""


class StagedRows:
    """A side table of the rows that the function has yielded, from which a later run can resume."""

    def __init__(self, context: BuildContext, program: Program) -> None:
        self._context = context
        self._program = program
        self._session = context.session
        self._shape = stored_shape(context)
        self._columns = (*self._shape.columns, _DIGEST, _POSITION)
        self._by_key = {column.name.lower(): n for n, column in enumerate(self._shape.columns)}
        action, plugins = PythonAction(context.table), context.project.spec.plugins
        self._place = action.at(PythonAction.function)
        self._function = plugins.require_function(action.function, self._place)
        self.name = side_table(context.session, context.table.db_name, "rows")
        self._sql = program.dialect.sql(self.name)

    def fill(self, starts_afresh: bool) -> None:
        done = self._prepare(starts_afresh)
        for label, rows in self._calls(done):
            with self._session.transaction():
                self._session.insert(self.name, self._columns, self._labelled(label, rows))
        for label in done:
            self._session.execute(f"DELETE FROM {self._sql} WHERE {_DIGEST.name} = '{label}'")

    def _labelled(self, label: str, rows: Iterable[Sequence[Any]]) -> Iterator[Sequence[Any]]:
        yield from ((*values, label, n) for n, values in enumerate(rows))
        yield (*[None] * len(self._shape.columns), label, None)

    def _calls(self, done: set[str]) -> Iterator[tuple[str, Iterator[Sequence[Any]]]]:
        """Calls the function for each input that is not done. Vanished inputs stay in `done`."""
        seen = Counter[str]()
        for row in self._inputs():
            digest = hashlib.sha256(repr(row).encode()).hexdigest()[:32]
            seen[digest] += 1
            label = f"{digest}.{seen[digest]}"
            if label in done:
                done.remove(label)
            else:
                yield label, self._yielded(row)

    def query(self) -> str:
        names = ", ".join(map(self._program.dialect.quote, self._shape.names))
        return f"SELECT {names} FROM {self._sql} WHERE {_POSITION.name} IS NOT NULL"

    def drop(self) -> None:
        self._session.execute(f"DROP TABLE IF EXISTS {self._sql}")

    def _prepare(self, starts_afresh: bool) -> set[str]:
        session, project = self._session, self._context.project
        columns = definitions(self._columns, project.dialect, session.dialect)
        # Rows that other code has made are not resumed from.
        code = code_digest(self._context.run, self._context.table)
        layout = hashlib.sha256(f"{columns}{code}".encode()).hexdigest()[:16]
        old = session.relation(self.name)
        if old and old.mark and old.mark.get("layout") == layout and not starts_afresh:
            session.restrict_like(self.name, self._context.table.db_name)
            sql = f"SELECT {_DIGEST.name} FROM {self._sql} WHERE {_POSITION.name} IS NULL"
            return {row[0] for row in session.stream(sql).values}
        mark = {"staging_for": session.dialect.sql(self._context.table.db_name), "layout": layout}
        with session.transaction():
            if old and old.mark:
                self.drop()
            session.create_empty(Relation(self.name, "TABLE", comment_with("", mark)), columns)
            session.restrict_like(self.name, self._context.table.db_name)
        return set()

    def _inputs(self) -> Iterator[dict[str, Any]]:
        """The query's rows, copied first so that the function may take its time."""
        program, session = self._program, self._session
        self._context.may_leave_traces = True
        numbered = f"SELECT row_number() OVER () AS {_POSITION.name}, input.* FROM (\n"
        opening = f"CREATE {program.syntax.temporary_table} {_INPUTS} AS {numbered}"
        step = program.step("read the inputs", opening, program.query(), "\n) AS input")
        self._context.execute([step])
        session.execute(f"CREATE INDEX {_INPUTS}_order ON {_INPUTS} ({_POSITION.name})")
        for start in count(1, ROWS_AT_ONCE):
            within = f"{_POSITION.name} BETWEEN {start} AND {start + ROWS_AT_ONCE - 1}"
            page = session.stream(f"SELECT * FROM {_INPUTS} WHERE {within} ORDER BY 1")
            rows = [dict(zip(page.names[1:], row[1:], strict=True)) for row in page.values]
            yield from rows
            if len(rows) < ROWS_AT_ONCE:
                return

    def _yielded(self, row: dict[str, Any]) -> Iterator[Sequence[Any]]:
        with self._context.calling_plugin(self._place):
            result = self._function(row)
            for item in [result] if isinstance(result, Mapping) else result or ():
                yield self._typed(item)

    def _typed(self, item: object) -> list[Any]:
        if not isinstance(item, Mapping):
            message = f"the function must yield dicts, and it yielded a {type(item).__name__}"
            raise InputError.at(self._place, "plugin-error", message)
        values: list[Any] = [None] * len(self._shape.columns)
        for name, value in item.items():
            if (position := self._by_key.get(str(name).lower())) is None:
                names = self._shape.names
                message = f'the function yields "{name!s}", which is not among the columns'
                hint = did_you_mean(str(name), names) or f"they are {listing(names)}"
                raise InputError.at(self._place, "unknown-column", message, hint)
            declared = self._shape.columns[position].type
            try:
                values[position] = typed_value(value, declared, self._context.project.dialect)
            except ValueError as error:
                message = f'the function yields a bad "{name}": {error}'
                raise InputError.at(self._place, "bad-cell", message) from None
        return values


class BulkStagedRows(StagedRows):
    """For engines where each write is a job that takes seconds, and rows may not be deleted."""

    def fill(self, starts_afresh: bool) -> None:
        done = self._prepare(starts_afresh)
        waiting: list[Sequence[Any]] = []
        stored_at = time.monotonic()

        def store() -> None:
            rows, waiting[:] = waiting[:], []
            if rows:
                self._session.insert(self.name, self._columns, rows)

        try:
            for label, rows in self._calls(done):
                waiting += list(self._labelled(label, rows))
                if len(waiting) >= ROWS_IN_BULK or time.monotonic() - stored_at > SECONDS_IN_BULK:
                    store()
                    stored_at = time.monotonic()
        finally:
            store()
        self._gone = done

    def query(self) -> str:
        gone = ", ".join(f"'{label}'" for label in sorted(self._gone))
        return super().query() + (f" AND {_DIGEST.name} NOT IN ({gone})" if gone else "")

    def _inputs(self) -> Iterator[dict[str, Any]]:
        """Copied to a file first, since a result that is read slowly expires."""
        query = self._program.text("\n", self._program.query())
        with tempfile.TemporaryFile() as file:
            with self._context.blaming(query):
                rows, total = self._session.stream(query.value), 0
                for values in rows.values:
                    pickle.dump(dict(zip(rows.names, values, strict=True)), file)
                    total += 1
            file.seek(0)
            for _ in range(total):
                if self._session.is_stopped:
                    raise Stopped
                yield pickle.load(file)
