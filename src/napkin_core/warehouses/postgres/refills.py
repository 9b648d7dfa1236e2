"""Gives a PostgreSQL table new columns and rows in place, so that it keeps all else."""

import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from napkin_core.common.names import Name
from napkin_core.diagnostics import DatabaseError
from napkin_core.sql.dialects.postgres import POSTGRES
from napkin_core.warehouses.attachments import keeping
from napkin_core.warehouses.model import Redefine, Session, UnsafeChange
from napkin_core.warehouses.postgres.catalog import PARTITION_TREE, about
from napkin_core.warehouses.postgres.views import views_set_aside

if TYPE_CHECKING:
    from napkin_core.warehouses.postgres.session import PostgresSession

MOST_COLUMNS_USED = 1000
"""A table may have had 1,600 columns in its life. Only a swap frees those that were dropped."""

_WITHOUT_TRIGGERS = "disable it in one of the pre_hooks, and enable it in one of the post_hooks"
_CONSTRAINTS = frozenset(
    {"primary key", "unique constraint", "unique index", "check constraint", "foreign key"}
    | {"constraint", "NOT NULL on"}
)
_COLUMNS = """
    SELECT attname, format_type(atttypid, atttypmod), CASE
        WHEN typcollation = 0 THEN NULL WHEN attcollation = typcollation THEN ''
        ELSE format(' COLLATE %s.%I', collnamespace::regnamespace, collname)
    END, attgenerated <> ''
    FROM pg_attribute JOIN pg_type AS t ON t.oid = atttypid
    LEFT JOIN pg_collation AS c ON c.oid = attcollation
    WHERE attrelid = {}::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
HAS_TRIGGERS = f"""
    EXISTS (SELECT FROM pg_trigger WHERE tgrelid IN ({PARTITION_TREE}) AND NOT tgisinternal)
    OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = {{}}::regclass AND rulename <> '_RETURN')
"""
_ON_DELETE = 8
"""A bit of pg_trigger.tgtype."""
# TimescaleDB's chunks inherit from their table, and hold nothing but its rows.
_FACTS = f"""
    SELECT relkind, relnatts, {HAS_TRIGGERS},
        EXISTS (SELECT FROM pg_trigger WHERE tgrelid IN ({PARTITION_TREE}) AND tgdeferrable),
        EXISTS (
            SELECT FROM pg_constraint
            WHERE confrelid IN ({PARTITION_TREE}) AND conrelid NOT IN ({PARTITION_TREE})
        ),
        EXISTS (
            SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal
                AND tgenabled <> 'D' AND tgtype & {_ON_DELETE} > 0
        ) OR EXISTS (
            SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_enabled <> 'D' AND ev_type = '4'
        ),
        (
            SELECT min(inhrelid::regclass::text)
            FROM pg_inherits JOIN pg_class AS child ON child.oid = inhrelid
            WHERE inhparent = c.oid AND NOT child.relispartition
                AND child.relnamespace::regnamespace::text <> '_timescaledb_internal'
        )
    FROM pg_class AS c WHERE oid = {{}}::regclass
"""
_STORAGE = """
    SELECT format('SET (%s = %L)', option_name, option_value)
    FROM pg_class, pg_options_to_table(reloptions) WHERE pg_class.oid = {}::regclass
    UNION ALL SELECT format('SET TABLESPACE %I', spcname)
    FROM pg_class AS c JOIN pg_tablespace AS s ON s.oid = reltablespace WHERE c.oid = {}::regclass
"""
_WRITES_TO_OTHERS = f"""
    SELECT relid::regclass::text, n_tup_del, n_tup_ins FROM pg_stat_xact_user_tables
    WHERE n_tup_del + n_tup_ins > 0 AND relid NOT IN ({PARTITION_TREE})
"""


class PostgresColumn(NamedTuple):
    """A column as PostgreSQL's catalog spells it."""

    name: str
    type: str
    collation: str | None
    """Its COLLATE clause: empty for the type's own, and None if the type takes none."""
    is_generated: bool

    @property
    def definition(self) -> str:
        return self.type + (self.collation or "")

    def replacing(self, old: "PostgresColumn | None") -> "PostgresColumn":
        """This column with the old one's collation, unless it names one of its own."""
        if old and old.collation and self.collation == "":
            return self._replace(collation=old.collation)
        return self


class _Facts(NamedTuple):
    relkind: str
    columns_used: int
    has_triggers: bool
    has_deferrable_triggers: bool
    is_referenced: bool
    acts_on_delete: bool
    """True if a trigger or a rule runs on DELETE."""
    child: str | None


def stored_columns(session: Session, name: Name) -> dict[str, PostgresColumn]:
    return {row[0]: PostgresColumn(*row) for row in session.fetch(about(_COLUMNS, name))}


def alter(session: Session, table: Name, actions: Sequence[str], columns: Collection[str]) -> None:
    """Runs actions that drop or retype these columns. What is in their way is recreated after."""
    statement = f"ALTER TABLE {POSTGRES.sql(table)} {', '.join(actions)}"
    if not columns:
        session.execute(statement)
        return
    with keeping(session, table) as attachments:
        if session.attempt(statement) is None:
            return
        for attachment in reversed(attachments):
            can_return = attachment.statement and attachment.removal and attachment.kind != "grant"
            if can_return and any(name in columns for name in attachment.columns):
                session.attempt(attachment.removal)
        if error := session.attempt(statement):
            advice = "keep those columns as they are, or first drop what is in the way"
            raise _refusal(error, advice)


def _refusal(error: DatabaseError, advice: str) -> UnsafeChange:
    """The server's reason, without its own advice to drop everything."""
    lines = [line for line in str(error).splitlines() if "CASCADE" not in line]
    return UnsafeChange("\n".join([*lines[:5], advice]))


class Refill:
    """Replaces the rows of a table in place. Other transactions see all the old rows or the new."""

    def __init__(self, session: "PostgresSession", table: Name, stage: Name) -> None:
        self._session, self._table, self._stage = session, table, stage
        self._table_sql, self._stage_sql = POSTGRES.sql(table), POSTGRES.sql(stage)
        self._facts = _Facts(*session.fetch(about(_FACTS, table))[0])
        self._old = old = stored_columns(session, table)
        self._staged = stored_columns(session, stage)
        self._new = new = {name: c.replacing(old.get(name)) for name, c in self._staged.items()}
        self._dropped = [name for name in old if name not in new]
        self._added = [name for name in new if name not in old]
        self._retyped = [n for n in old if n in new and old[n].definition != new[n].definition]
        self._generated = [name for name in old if name in new and old[name].is_generated]

    @property
    def is_possible(self) -> bool:
        """ALTER TABLE adds a column only at the end, and moves none."""
        kept = [name for name in self._old if name in self._new]
        if self._facts.relkind == "f" or [*kept, *self._added] != list(self._new):
            return False
        return not self._dropped or self._facts.columns_used <= MOST_COLUMNS_USED

    def prepare_swap(self) -> None:
        for name, column in self._new.items():
            if column != self._staged[name]:
                action = f"ALTER {POSTGRES.quote(name)} TYPE {column.definition}"
                self._session.execute(f"ALTER TABLE {self._stage_sql} {action}")

    def run(self, redefine: Redefine, is_final: bool) -> None:
        session, changed = self._session, [*self._dropped, *self._retyped]
        if child := self._facts.child:
            message = f"a rebuild of {self._table} would delete the rows of {child} too"
            advice = f"first run: ALTER TABLE {child} NO INHERIT {self._table_sql}"
            raise UnsafeChange(f"{message}\n{advice}")
        with views_set_aside(session, self._table, redefine, changed):
            # Writers wait, or a row of theirs could outlast the DELETE. Readers go on.
            session.execute(f"LOCK TABLE {self._table_sql} IN SHARE ROW EXCLUSIVE MODE")
            session.lift_row_security(self._table)
            with self._sparing_other_tables():
                self._write_or_refuse(is_final)
        self._verify()
        self._take_storage_options()
        session.execute(f"DROP TABLE {self._stage_sql}")

    def _write_or_refuse(self, is_final: bool) -> None:
        try:
            if is_final:
                self._write()
            else:
                self._write_for_later_statements()
        except DatabaseError as error:
            if not error.is_violation:
                raise
            advice = "mend the query's rows, or first change the table so that it takes them"
            raise _refusal(error, advice) from None

    def _write_for_later_statements(self) -> None:
        """A script may mend its rows before it adds a constraint, which the last run has left."""
        try:
            with self._session.savepoint():
                self._write()
        except DatabaseError as error:
            if not error.is_violation:
                raise
            with keeping(self._session, self._table) as attachments:
                for attachment in reversed(attachments):
                    if attachment.kind in _CONSTRAINTS:
                        self._session.attempt(attachment.removal)
                self._write()

    def _write(self) -> None:
        session, table = self._session, self._table_sql
        names = ", ".join(POSTGRES.quote(n) for n in self._new if n not in self._generated)
        rows = f"SELECT {names} FROM {self._stage_sql}"
        insert = f"INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE {rows}"
        if self._facts.is_referenced:
            # A foreign key is checked as a statement ends, and by then its rows are back.
            self._change_columns(is_empty=False)
            delete = f"WITH gone AS (DELETE FROM {table} RETURNING 1)"
            session.execute(f"{delete} {insert} WHERE (SELECT count(*) FROM gone) >= 0")
        elif self._is_to_truncate():
            session.execute(f"TRUNCATE {table}")
            self._change_columns(is_empty=True)
            self._copy_frozen(rows, names)
        else:
            session.execute(f"DELETE FROM {table}")
            self._fire_deferred_triggers()
            self._change_columns(is_empty=True)
            session.execute(insert)
        self._fire_deferred_triggers()

    def _is_to_truncate(self) -> bool:
        """Whether a DELETE would run somebody's code, or fail for want of a replica identity."""
        if self._facts.relkind == "p":
            # COPY freezes no rows of a partitioned table.
            return False
        if self._facts.acts_on_delete:
            return True
        session, delete = self._session, f"EXPLAIN DELETE FROM {self._table_sql}"
        return session.has_publications() and session.attempt_on_rows(delete) is not None

    def _copy_frozen(self, rows: str, names: str) -> None:
        """After TRUNCATE, older snapshots see frozen rows and no others. Only COPY writes them."""
        into = f"COPY {self._table_sql} ({names}) FROM STDIN (FREEZE)"
        with tempfile.TemporaryFile() as file:
            self._session.copy_to_file(f"COPY ({rows}) TO STDOUT", file)
            file.seek(0)
            self._session.copy_from_file(into, file)

    def _fire_deferred_triggers(self) -> None:
        """A table cannot be altered or indexed while they wait."""
        if self._facts.has_deferrable_triggers:
            self._session.execute("SET CONSTRAINTS ALL IMMEDIATE")

    def _change_columns(self, is_empty: bool) -> None:
        # From the last, since a generated column must go before those that it is made of.
        actions = [f"DROP {POSTGRES.quote(name)}" for name in reversed(self._dropped)]
        for name in self._retyped:
            quoted, column = POSTGRES.quote(name), self._new[name]
            using = " USING NULL" if is_empty else f" USING {quoted}::{column.type}"
            if name in self._generated:
                using = ""
            actions.append(f"ALTER {quoted} TYPE {column.definition}{using}")
        actions += [f"ADD {POSTGRES.quote(n)} {self._new[n].definition}" for n in self._added]
        if actions:
            alter(self._session, self._table, actions, [*self._dropped, *self._retyped])

    @contextmanager
    def _sparing_other_tables(self) -> Iterator[None]:
        """A trigger may keep a log or a copy, but may not only delete, as a cascade would."""
        if not self._facts.has_triggers:
            yield
            return
        sql = about(_WRITES_TO_OTHERS, self._table)
        before = {name: counts for name, *counts in self._session.fetch(sql)}
        yield
        for name, deleted, inserted in self._session.fetch(sql):
            deleted_before, inserted_before = before.get(name, (0, 0))
            if deleted > deleted_before and inserted == inserted_before:
                message = f"a trigger or rule of {self._table} would delete rows of {name}"
                raise UnsafeChange(f"{message}\n{_WITHOUT_TRIGGERS}")

    def _verify(self) -> None:
        """Checks that the table has the stage's rows, where something could have changed them."""
        session, table, stage = self._session, self._table_sql, self._stage_sql
        if self._facts.has_triggers or self._facts.is_referenced:
            stored, given = (session.value(f"SELECT count(*) FROM {t}") for t in (table, stage))
            if stored != given:
                message = f"{self._table} would have {stored:,} rows for the query's {given:,}"
                raise UnsafeChange(f"{message}, because of a trigger or rule\n{_WITHOUT_TRIGGERS}")
        if self._generated:
            row = f"SELECT ROW({', '.join(map(POSTGRES.quote, self._generated))})::text FROM"
            if session.fetch(f"{row} {stage} EXCEPT ALL {row} {table} LIMIT 1"):
                name = POSTGRES.quote(self._generated[0])
                message = f"{self._table} generates other values of {name} than the query gives"
                advice = f"first run: ALTER TABLE {table} ALTER {name} DROP EXPRESSION"
                raise UnsafeChange(f"{message}\ngive the same values, or {advice}")

    def _take_storage_options(self) -> None:
        """Applies the storage options that the file's own CREATE TABLE names."""
        wanted = self._session.fetch(about(_STORAGE, self._stage))
        if wanted and self._facts.relkind != "p":
            present = self._session.fetch(about(_STORAGE, self._table))
            for (action,) in (row for row in wanted if row not in present):
                self._session.execute(f"ALTER TABLE {self._table_sql} {action}")
