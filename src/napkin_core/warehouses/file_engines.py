"""The base of the sessions of DuckDB and SQLite, whose databases are local files.

Their views bind late, so any change may break one. Their ALTER TABLE does little, so a table gets
its constraints back by being created again.
"""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from napkin_core.common.names import Name
from napkin_core.diagnostics import DatabaseError
from napkin_core.warehouses import attachments, model
from napkin_core.warehouses.create_table import CreateTable

_ROWS = "napkin_rows"
_ADVICE = "mend the query, or if the constraint may go, first take it off the table"
_INSERT = re.compile(r"(?i)\b(?:insert(?:\s+or\s+\w+)?|replace)\s+into\s+([^(]*)")
_UPSERT = re.compile(r"(?i)\bon\s+conflict\b|\b(or\s+ignore|replace)\s+into\b")
_KEYS = ("primary key", "unique constraint", "unique index")


@dataclass
class _Replaced:
    """A table that this transaction has replaced."""

    name: Name
    definition: CreateTable | None
    """The old table's definition."""
    before: list[model.Attachment]
    missing: list[model.Attachment]


@dataclass
class Views:
    """The database's views, read once: the catalog is slow, and no other run can change it."""

    texts: dict[model.Relation, str] = field(default_factory=dict)
    foreign: set[model.Relation] | None = None

    def above(self, relation: model.Relation) -> list[model.Relation]:
        """The views that mention a relation, or that mention a view which does."""
        found = [relation]
        for below in found:
            name = below.name.last.text.lower()
            mention = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
            readers = (v for v, sql in self.texts.items() if name in sql and mention.search(sql))
            found += [view for view in readers if view not in found]
        return found[1:]


def index_attachment(
    name: str, sql: str, removal: str, is_unique: bool, columns: tuple[str, ...]
) -> model.Attachment:
    if is_unique:
        return model.Attachment("unique index", name, sql, removal, model.Need.REQUIRED, columns)
    return model.Attachment("index", name, sql, removal, model.Need.OPTIONAL, columns)


class FileSession(model.Session):
    """A session that keeps a table's constraints, indexes and views through a rebuild."""

    strict_insert = "INSERT INTO"
    """The form of INSERT that fails at a row which breaks a constraint."""
    filling_kinds: tuple[str, ...] = ("default of",)
    """The attachments that give a value to a column which an INSERT leaves out."""

    def __init__(self, views: Views) -> None:
        self._known_views = views
        self._replaced: _Replaced | None = None

    @abstractmethod
    def _views(self) -> list[tuple[model.Relation, str]]:
        """Each view, with its SQL."""

    @abstractmethod
    def _create_table(self, name: Name) -> CreateTable | None:
        """Reads a table's definition. None for a view."""

    @abstractmethod
    def _separate_attachments(self, name: Name, columns: Sequence[str]) -> list[model.Attachment]:
        """The attachments that have statements of their own, such as indexes."""

    @abstractmethod
    def _restore_early(self, name: Name, wanted: list[model.Attachment]) -> list[model.Attachment]:
        """Makes what the script and the hooks can have before they run, and gives the rest."""

    def _is_plain(self, name: Name) -> bool:
        """True if a table is known to have no attachments, without asking the catalog."""
        return False

    def _declared_types(self, name: Name, old: CreateTable, new: CreateTable) -> dict[str, str]:
        """The types for a table that has the new columns and the old table's constraints."""
        return new.types

    def attachments(self, name: Name) -> list[model.Attachment]:
        return self._attachments_of(name, self._create_table(name) or CreateTable())

    def _attachments_of(self, name: Name, definition: CreateTable) -> list[model.Attachment]:
        separate = self._separate_attachments(name, list(definition.types))
        return [*(clause.attachment for clause in definition.clauses), *separate]

    @contextmanager
    def replacing(self, old: model.Relation, redefine: model.Redefine) -> Iterator[None]:
        definition, before = None, []
        if not self._is_plain(old.name):
            definition = self._create_table(old.name)
            before = self._attachments_of(old.name, definition or CreateTable())
        with self.guarding_views(old, redefine):
            yield
        if missing := self._restore_early(old.name, before):
            self._replaced = _Replaced(old.name, definition, before, missing)
            self.before_commit.append(partial(self._restore_all, self._replaced))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with super().transaction():
                yield
        finally:
            self._replaced = None

    def execute(self, sql: str) -> int | None:
        if replaced := self._replaced:
            # The statements that restore it come through here too.
            self._replaced = None
            try:
                self._prepare_for_insert(replaced, sql)
            finally:
                self._replaced = replaced
        return super().execute(sql)

    def _prepare_for_insert(self, table: _Replaced, sql: str) -> None:
        """A hook's INSERT needs the table's defaults, and with ON CONFLICT its keys too."""
        mention = re.compile(rf"(?i)(\S+\.)?\W?{re.escape(table.name.last.text)}(?![\w.])")
        if not any(mention.match(target) for target in _INSERT.findall(sql)):
            return
        kinds = (*self.filling_kinds, *_KEYS) if _UPSERT.search(sql) else self.filling_kinds
        wanted = [each for each in table.missing if each.kind in kinds]
        attachments.restore(self, table.name, self._restore_clauses(table, wanted))

    def _restore_all(self, table: _Replaced) -> None:
        """Restores what is still missing once the script and the hooks have run."""
        self._replaced = None
        missing = self._restore_clauses(table, table.missing)
        attachments.require(self, table.name, missing, table.before)

    def _restore_clauses(
        self, table: _Replaced, wanted: list[model.Attachment]
    ) -> list[model.Attachment]:
        """Restores the attachments that are part of a CREATE TABLE. Gives all that are due."""
        name, old = table.name, table.definition
        missing = attachments.absent(self, name, wanted)
        new = self._create_table(name) if old and missing else None
        if old and new:
            if any(clause.attachment.kind == "primary key" for clause in new.clauses):
                # A table has one, and its hooks have chosen it.
                missing = [each for each in missing if each.kind != "primary key"]
            columns = attachments.column_keys(self, name)
            wanted = [each for each in missing if not attachments.gone_column(self, each, columns)]
            clauses = [clause for clause in old.clauses if clause.attachment in wanted]
            if clauses:
                types = self._declared_types(name, old, new)
                self._create_again(name, CreateTable(types, [*new.clauses, *clauses]))
        return missing

    def _create_again(self, name: Name, definition: CreateTable) -> None:
        """Creates a table anew, and keeps its rows, its comment and its separate attachments."""
        table, relation = self.dialect.sql(name), self.relation(name)
        assert relation is not None
        separate = self._separate_attachments(name, list(definition.types))
        clauses = definition.clauses
        generated = [c.column for c in clauses if c.attachment.kind == "generated column"]
        given = [n for n in definition.types if self.dialect.columns.key(n, True) not in generated]
        listed = ", ".join(map(self.dialect.quote, given))
        self.execute(f"CREATE TEMP TABLE {_ROWS} AS SELECT * FROM {table}")
        self.execute(f"DROP TABLE {table}")
        try:
            self.execute(definition.sql(table, self.dialect))
            self.execute(f"{self.strict_insert} {table} ({listed}) SELECT {listed} FROM {_ROWS}")
        except DatabaseError as error:
            if self.is_stopped or (error.is_about_rows and not error.is_violation):
                raise
            message = f"{name} cannot keep its constraints: {str(error).splitlines()[0]}"
            raise model.UnsafeChange(f"{message}\n{_ADVICE}") from None
        self._require_same_values(name, definition)
        self.execute(f"DROP TABLE {_ROWS}")
        attachments.require(self, name, separate, separate)
        self.set_comment(relation, relation.comment)

    def _require_same_values(self, name: Name, definition: CreateTable) -> None:
        """The table computes a generated column, and SQLite numbers a key that is NULL."""
        computing = ("generated column", "primary key")
        clauses = [c.attachment for c in definition.clauses if c.attachment.kind in computing]
        for column in (column for clause in clauses for column in clause.columns):
            values = f"SELECT {self.dialect.quote(column)} FROM"
            if self.fetch(f"{values} {_ROWS} EXCEPT {values} {self.dialect.sql(name)} LIMIT 1"):
                message = f'{name} would store other values of "{column}" than the query gives'
                raise model.UnsafeChange(f"{message}\n{_ADVICE}")

    @contextmanager
    def guarding_views(self, old: model.Relation, redefine: model.Redefine) -> Iterator[None]:
        foreign = self._foreign_views(redefine)
        above = self._known_views.above(old) if foreign else []
        above = [view for view in above if self.key(view.name) != self.key(old.name)]
        working = [view for view in above if view in foreign and not self._error_of(view)]
        yield
        for view in working:
            if error := self._error_of(view):
                # One of the spec's views in between may only be waiting for its own rebuild.
                between = (v for v in above if v not in foreign and self._error_of(v))
                if not any(view in self._known_views.above(own) for own in between):
                    raise model.BrokenView(view.name, error)

    def _foreign_views(self, redefine: model.Redefine) -> set[model.Relation]:
        known = self._known_views
        if known.foreign is None:
            known.texts = {view: sql.lower() for view, sql in self._views()}
            known.foreign = {v for v in known.texts if not v.mark or redefine(v) is None}
        return known.foreign

    def _error_of(self, view: model.Relation) -> str | None:
        error = self.attempt(f"SELECT * FROM {self.dialect.sql(view.name)} LIMIT 0")
        return str(error) if error else None
