"""Guards other people's views, on engines that let a change of a table break them."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from napkin_core.errors import DatabaseError
from napkin_core.names import Name
from napkin_core.warehouses.model import BrokenView, Redefine, Relation
from napkin_core.warehouses.stand_ins import only_statement, traced, with_names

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
        """A staging view like it, which reads the stand-ins of its inputs."""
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
        """It is not the spec's, and it works today."""
        if self._redefine(view) is not None:
            return False
        try:
            self._session.query_columns(f"SELECT * FROM {self._session.dialect.sql(view.name)}")
        except DatabaseError:
            return False
        return True

    def _above(self, name: Name, path: tuple[Relation, ...] = ()) -> list[Relation]:
        """Each comes after all of them that it reads."""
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
