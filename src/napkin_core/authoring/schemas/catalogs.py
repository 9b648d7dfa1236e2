"""Reads a table's columns and constraints from each engine's own catalog."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, cast

from napkin_core.common.names import Name, Part
from napkin_core.sql.dialect import Family
from napkin_core.sql.types.columns import Column
from napkin_core.sql.types.sql_type import UNKNOWN, parse_type
from napkin_core.warehouses.model import Session

if TYPE_CHECKING:
    from napkin_core.warehouses.bigquery.session import BigQuerySession

_DUCKDB_TABLE = "database_name = {} AND schema_name = {} AND table_name = {}"
_POSTGRES_COLUMNS = """
    SELECT attname, NOT attnotnull, col_description(attrelid, attnum) FROM pg_attribute
    WHERE attrelid = {}::regclass AND attnum > 0 AND NOT attisdropped
"""
_POSTGRES_KEY = """
    SELECT attname FROM pg_constraint, unnest(conkey) WITH ORDINALITY AS k (number, position)
    JOIN pg_attribute ON attnum = number
    WHERE conrelid = {}::regclass AND contype = 'p' AND attrelid = conrelid ORDER BY position
"""
_POSTGRES_FOREIGN_KEYS = """
    SELECT own.attname, n.nspname, c.relname, other.attname FROM pg_constraint
    JOIN pg_attribute AS own ON own.attrelid = conrelid AND own.attnum = conkey[1]
    JOIN pg_attribute AS other ON other.attrelid = confrelid AND other.attnum = confkey[1]
    JOIN pg_class AS c ON c.oid = confrelid JOIN pg_namespace AS n ON n.oid = c.relnamespace
    WHERE conrelid = {}::regclass AND contype = 'f' AND cardinality(conkey) = 1
        AND convalidated AND NOT c.relispartition
"""


class StoredForeignKey(NamedTuple):
    """The table and the column that a foreign key points to."""

    table: Name
    column: str


@dataclass
class StoredTable:
    """The columns and constraints that a database or a data file has for a table."""

    columns: list[Column]
    key: tuple[str, ...] = ()
    required: set[str] = field(default_factory=set)
    comments: dict[str, str | None] = field(default_factory=dict)
    foreign_keys: dict[str, StoredForeignKey] = field(default_factory=dict)
    """Only foreign keys of one column, since `references` has no form for the others."""


def stored_table(session: Session, name: Name) -> StoredTable:
    """An engine that a plugin adds gives its columns alone."""
    stored = StoredTable(list(session.columns(name).columns))
    if read := _READERS.get(session.dialect.name):
        read(session, name, stored)
    return stored


def _duckdb(session: Session, name: Name, stored: StoredTable) -> None:
    texts = [session.dialect.literal(part.text) for part in name.parts]
    where = _DUCKDB_TABLE.format(*["current_database()", *texts][-3:])
    columns = f"SELECT column_name, is_nullable, comment FROM duckdb_columns() WHERE {where}"
    _add_columns(session, columns, stored)
    for kind, names, table, others in session.fetch(
        "SELECT constraint_type, constraint_column_names, referenced_table, "
        f"referenced_column_names FROM duckdb_constraints() WHERE {where}"
    ):
        if kind == "PRIMARY KEY":
            stored.key = tuple(names)
        elif kind == "FOREIGN KEY" and len(names) == 1:
            stored.foreign_keys[names[0]] = StoredForeignKey(name.with_last(table), others[0])


def _postgres(session: Session, name: Name, stored: StoredTable) -> None:
    table = session.dialect.literal(session.dialect.sql(name))
    _add_columns(session, _POSTGRES_COLUMNS.format(table), stored)
    stored.key = tuple(row[0] for row in session.fetch(_POSTGRES_KEY.format(table)))
    for own, schema, other, column in session.fetch(_POSTGRES_FOREIGN_KEYS.format(table)):
        target = Name((Part(schema, True), Part(other, True)), name.case)
        stored.foreign_keys[own] = StoredForeignKey(target, column)


def _sqlite(session: Session, name: Name, stored: StoredTable) -> None:
    table = session.dialect.literal(name.last.text)
    rows = session.fetch(
        f'SELECT name, type, "notnull" FROM pragma_table_xinfo({table}) WHERE hidden != 1'
    )
    by_affinity = {column.name: column.type for column in stored.columns}
    stored.columns = []
    for column, declared, _ in rows:
        found = parse_type(declared, session.dialect) if declared else None
        # SQLite enforces no length, so a text's affinity tells more truth than its VARCHAR(5).
        is_plain = found is not None and found.family not in (Family.OTHER, Family.TEXT)
        fallback = by_affinity.get(column, UNKNOWN)
        stored.columns.append(Column(column, found if found and is_plain else fallback))
    stored.required = {column for column, _, is_required in rows if is_required}
    stored.key = _sqlite_key(session, name.last.text)
    for own, other, column in session.fetch(
        f'SELECT "from", "table", "to" FROM pragma_foreign_key_list({table}) '
        "GROUP BY id HAVING count(*) = 1"
    ):
        for target in [column] if column else _sqlite_key(session, other)[:1]:
            stored.foreign_keys[own] = StoredForeignKey(name.with_last(other), target)


def _sqlite_key(session: Session, table: str) -> tuple[str, ...]:
    info = f"pragma_table_info({session.dialect.literal(table)})"
    return tuple(row[0] for row in session.fetch(f"SELECT name FROM {info} WHERE pk ORDER BY pk"))


def _bigquery(session: Session, name: Name, stored: StoredTable) -> None:
    table = cast("BigQuerySession", session).table(name)
    fields = table.schema if table else ()
    stored.required = {each.name for each in fields if each.mode == "REQUIRED"}
    stored.comments = {each.name: each.description for each in fields}


def _redshift(session: Session, name: Name, stored: StoredTable) -> None:
    """Reads only columns, since Redshift does not enforce keys."""
    table = session.dialect.literal(session.dialect.sql(name))
    _add_columns(session, _POSTGRES_COLUMNS.format(table), stored)


def _add_columns(session: Session, sql: str, stored: StoredTable) -> None:
    rows = session.fetch(sql)
    stored.required = {column for column, is_nullable, _ in rows if not is_nullable}
    stored.comments = {column: comment or None for column, _, comment in rows}


_READERS: dict[str, Callable[[Session, Name, StoredTable], None]] = {
    "bigquery": _bigquery,
    "duckdb": _duckdb,
    "postgres": _postgres,
    "redshift": _redshift,
    "sqlite": _sqlite,
}
