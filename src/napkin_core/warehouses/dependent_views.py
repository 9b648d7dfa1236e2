"""Guards other people's views, on engines that let a change of a table break them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.diagnostics import COMMAND_LINE, DatabaseError, InputError, Place
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.parser.references import renames
from napkin_core.sql.parser.script import Script
from napkin_core.sql.parser.statements import Statement, StatementKind
from napkin_core.warehouses.model import BrokenView, Redefine, Relation

if TYPE_CHECKING:
    from napkin_core.warehouses.staged import StagedSession

Key = tuple[str, ...]


class DependentViews:
    """The views of the database, and the tables that each one reads."""

    def __init__(self, session: "StagedSession", redefine: Redefine) -> None:
        self._session, self._redefine = session, redefine
        self._queries = session.view_queries()
        self._inputs = {view: self._keys_in(query) for view, query in self._queries.items()}

    def refuse_drop(self, name: Name) -> None:
        """Raises BrokenView if a view that the spec does not own reads it, at any depth."""
        for view in self._above(name):
            if self._is_guarded(view):
                raise BrokenView(view.name, f"it reads {name}")

    def refuse_change(self, name: Name, stage: Name) -> None:
        """Raises BrokenView if such a view would not work with the stage's columns."""
        session = self._session
        stand_ins = {session.key(name): stage}
        with session.discarding():
            for view in self._above(name):
                try:
                    stand_ins[session.key(view.name)] = self._stand_in(view, stand_ins)
                except DatabaseError as error:
                    if self._is_guarded(view):
                        raise BrokenView(view.name, str(error)) from None

    def _stand_in(self, view: Relation, stand_ins: Mapping[Key, Name]) -> Name:
        """Creates a staging view like this one, which reads the stand-ins of its inputs."""
        session, definition = self._session, self._redefine(view)
        try:
            stage = self._stage(self._queries[view], stand_ins)
        except DatabaseError:
            # One of the spec's views may have been changed together with the table.
            statement = only_statement(traced(definition or ""), session.dialect)
            if not (definition and statement and statement.query):
                raise
            return self._stage(definition[slice(*statement.query_extent)], stand_ins)
        if definition is None and session.fixes_view_columns:
            given = {column.lower() for column in session.columns(stage).names}
            for column in session.query_columns(self._queries[view]).names:
                if column.lower() not in given:
                    raise DatabaseError(f'it needs the column "{column}"')
        return stage

    def _stage(self, query: str, stand_ins: Mapping[Key, Name]) -> Name:
        session = self._session
        text = with_names(traced(query), session.dialect, lambda n: stand_ins.get(session.key(n)))
        return session.stage(text.value, "VIEW").name

    def _is_guarded(self, view: Relation) -> bool:
        """Whether a view belongs to someone else, and works today."""
        if self._redefine(view) is not None:
            return False
        try:
            self._session.query_columns(f"SELECT * FROM {self._session.dialect.sql(view.name)}")
        except DatabaseError:
            return False
        return True

    def _above(self, name: Name, path: tuple[Relation, ...] = ()) -> list[Relation]:
        """The views that read a table, at any depth, each after the views that it reads."""
        found: list[Relation] = []
        for view in self._readers(name):
            if view not in path:
                found += [view, *self._above(view.name, (*path, view))]
        return list(reversed(dict.fromkeys(reversed(found))))

    def _readers(self, name: Name) -> Iterator[Relation]:
        key = self._session.key(name)
        return (view for view, inputs in self._inputs.items() if key in inputs)

    def _keys_in(self, query: str) -> set[Key]:
        statement = only_statement(traced(query), self._session.dialect)
        references = statement.references if statement else []
        return {self._session.key(reference.name) for reference in references}


def traced(sql: str) -> Text:
    """Wraps SQL so that, after any edits, the column of a place is an offset into `sql`."""
    return Text(sql, lambda offset: Place(COMMAND_LINE, 1, offset))


def only_statement(text: Text, dialect: Dialect) -> Statement | None:
    """Parses a single statement. None if napkin cannot, which leaves it for the engine to judge."""
    with suppress(InputError):
        statements = Script(text, dialect).statements
        return statements[0] if len(statements) == 1 else None
    return None


def with_names(text: Text, dialect: Dialect, rename: Callable[[Name], Name | None]) -> Text:
    """Renames the tables that a statement reads or writes."""
    statement = only_statement(text, dialect)
    if statement is None:
        return text
    is_table = statement.subject and statement.kind is not StatementKind.FUNCTION
    found = [*statement.references, *([statement.subject] if is_table else [])]
    if statement.kind is StatementKind.OTHER:
        # The word after the first is a table only in the likes of ANALYZE t.
        found += [m for m in statement.mentions if m.start > statement.tokens[1].start]
    references = {reference.start: reference for reference in found if reference}
    return text.edited(renames(references.values(), rename, dialect), 0, len(text.value))
