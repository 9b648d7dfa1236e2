"""Reads what a Redshift table or view has beside its rows: its owner, grants, keys and policies.

The queries keep to the catalog of PostgreSQL 8.0, which is the one that Redshift has. Redshift's
own views are read where the server has them, and where this user may read them.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from napkin_core.common.names import Name, Part
from napkin_core.sql.dialects.redshift import REDSHIFT
from napkin_core.warehouses.model import Attachment, Relation, Session

GRANT, OWNER, POLICY, CONSTRAINT = "grant", "owner", "policy", "constraint"

_KIND = """
    CASE WHEN c.relkind = 'r' THEN 'TABLE'
    WHEN c.relkind = 'm' OR pg_get_viewdef(c.oid) ~* '^[[:space:]]*create materialized view'
    THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END
"""
_DESCRIBED = """
    FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
    LEFT JOIN pg_description AS d ON d.objoid = c.oid AND d.objsubid = 0
    WHERE c.relkind IN ('r', 'v', 'm') AND n.nspname !~ '^pg_|^information_schema$'
"""
# A materialized view keeps its rows in a table called mv_tbl__NAME__0.
RELATIONS = f"""
    SELECT n.nspname, c.relname, {_KIND}, d.description {_DESCRIBED} AND c.relname !~ '^mv_tbl__'
"""
_VIEWS = f"SELECT n.nspname, c.relname, {_KIND}, d.description, pg_get_viewdef(c.oid) {_DESCRIBED}"
_READERS = """
    AND c.oid <> {oid} AND c.oid IN (
        SELECT w.ev_class FROM pg_depend AS p JOIN pg_rewrite AS w ON w.oid = p.objid
        WHERE p.refobjid = {oid} {of_columns}
    ) ORDER BY 1, 2
"""
_LATE_BINDING = re.compile(r"(?is)\s*(?:create\s.*?\sas\s)?(.*)\swith\s+no\s+schema\s+binding\W*")
_OPTIONAL = """
    SELECT relname FROM pg_class WHERE relname IN (
        'svv_relation_privileges', 'svv_column_privileges', 'svv_rls_relation',
        'svv_rls_attached_policy', 'svv_attached_masking_policy', 'svv_redshift_columns',
        'pg_policy'
    ) AND has_table_privilege(oid, 'SELECT')
"""
_COLUMNS = """
    SELECT a.attnum, a.attname, format_type(a.atttypid, a.atttypmod), a.attnotnull,
        pg_get_expr(f.adbin, f.adrelid), d.description
    FROM pg_attribute AS a
    LEFT JOIN pg_attrdef AS f ON f.adrelid = a.attrelid AND f.adnum = a.attnum
    LEFT JOIN pg_description AS d ON d.objoid = a.attrelid AND d.objsubid = a.attnum
    WHERE a.attrelid = {oid} AND a.attnum > 0 AND NOT a.attisdropped ORDER BY 1
"""
_ACCESS = """
    SELECT array_to_string(relacl, '\n'), pg_get_userbyid(relowner) FROM pg_class WHERE oid = {oid}
"""
_COLUMN_ACCESS = """
    SELECT attname, array_to_string(attacl, '\n') FROM pg_attribute
    WHERE attrelid = {oid} AND NOT attisdropped AND attacl IS NOT NULL
"""
_CONSTRAINTS = """
    SELECT conname, pg_get_constraintdef(oid), array_to_string(conkey, ' ')
    FROM pg_constraint WHERE conrelid = {oid} ORDER BY contype DESC
"""
_DEPENDENTS = """
    SELECT DISTINCT c.relname, p.objid FROM pg_depend AS p JOIN pg_class AS c ON c.oid = p.classid
    WHERE p.refobjid = {oid} AND p.deptype <> 'i'
    AND c.relname NOT IN ('pg_class', 'pg_type', 'pg_rewrite', 'pg_constraint', 'pg_attrdef')
"""
_PRIVILEGES_OF = "WHERE namespace_name = {schema} AND relation_name = {table}"
_POLICIES = {
    "svv_rls_relation": "'row level security' FROM svv_rls_relation WHERE is_rls_on"
    " AND datname = current_database() AND relschema = {schema} AND relname = {table}",
    "svv_rls_attached_policy": "polname FROM svv_rls_attached_policy"
    " WHERE relschema = {schema} AND relname = {table}",
    "svv_attached_masking_policy": "policy_name FROM svv_attached_masking_policy"
    " WHERE schema_name = {schema} AND table_name = {table}",
    "pg_policy": "'row level security' FROM pg_class WHERE oid = {oid} AND relrowsecurity",
}
_KEY_COLUMNS = """
    SELECT column_name FROM svv_redshift_columns WHERE database_name = current_database()
    AND schema_name = {schema} AND table_name = {table} AND (distkey OR sortkey <> 0)
"""
_ENTRY = re.compile(r'"?(group |role )?("(?:[^"]|"")*"|[^=]*)=([a-zA-Z*]*)/')
_PRIVILEGES = {
    **{"r": "SELECT", "a": "INSERT", "w": "UPDATE", "d": "DELETE", "x": "REFERENCES"},
    **{"D": "DROP", "A": "ALTER", "P": "TRUNCATE", "R": "RULE", "t": "TRIGGER"},
}


class RedshiftColumn(NamedTuple):
    """A column as Redshift's catalog spells it."""

    number: int
    name: str
    type: str
    is_required: bool
    default: str | None
    comment: str | None


def relation_of(schema: str, name: str, kind: str, comment: str | None) -> Relation:
    return Relation(Name((Part.of(schema), Part.of(name)), REDSHIFT.tables), kind, comment or "")


class RedshiftCatalog:
    """The metadata of tables and views, as one session may read it."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @cached_property
    def _optional(self) -> set[str]:
        return {name for (name,) in self._session.fetch(_OPTIONAL)}

    @property
    def is_postgres(self) -> bool:
        """Whether the server is really PostgreSQL, which stands in for Redshift in tests."""
        return "pg_policy" in self._optional

    def _about(self, name: Name, sql: str, **more: str) -> list[Sequence[Any]]:
        schema, table = map(REDSHIFT.literal, self._session.key(name)[-2:])
        oid = f"{REDSHIFT.literal(REDSHIFT.sql(name))}::regclass::oid"
        return self._session.fetch(sql.format(oid=oid, schema=schema, table=table, **more))

    def columns(self, name: Name) -> list[RedshiftColumn]:
        return [RedshiftColumn(*row) for row in self._about(name, _COLUMNS)]

    def key_columns(self, name: Name) -> set[str]:
        """The columns of a table's distribution and sort keys."""
        if "svv_redshift_columns" not in self._optional:
            return set()
        return {column for (column,) in self._about(name, _KEY_COLUMNS)}

    def readers(self, name: Name, columns: Sequence[RedshiftColumn] = ()) -> dict[Relation, str]:
        """The views that are bound to it, or to any of these columns of it, with their queries."""
        numbers = ", ".join(str(column.number) for column in columns)
        test = f"AND p.refobjsubid IN ({numbers})" if columns else ""
        rows = self._about(name, _VIEWS + _READERS, of_columns=test)
        return {relation_of(*facts): query for *facts, query in rows}

    def late_binding_views(self) -> dict[Relation, str]:
        test = "AND c.relkind = 'v' AND pg_get_viewdef(c.oid) ~* 'with no schema binding'"
        rows = self._session.fetch(f"{_VIEWS} {test}")
        found = ((facts, _LATE_BINDING.fullmatch(text)) for *facts, text in rows)
        return {relation_of(*facts): query[1] for facts, query in found if query}

    def attachments(self, name: Name) -> list[Attachment]:
        """A relation's attachments, in an order in which they can be created."""
        ((_, owner),), columns = self._about(name, _ACCESS), self.columns(name)
        change = f"ALTER TABLE {REDSHIFT.sql(name)} OWNER TO {REDSHIFT.quote(owner)}"
        return [
            Attachment(OWNER, owner, change),
            *self.grants(name),
            *self._column_grants(name),
            *_of_columns(name, columns),
            *self._constraints(name, columns),
            *self.policies(name),
        ]

    def grants(self, name: Name) -> list[Attachment]:
        """The grants on a whole table, except the owner's."""
        ((entries, owner),) = self._about(name, _ACCESS)
        found = [each for each in self._privileges(entries) if each[1] != REDSHIFT.quote(owner)]
        # A role's privileges are not in the access list.
        if "svv_relation_privileges" in self._optional:
            listed = "SELECT privilege_type, identity_name FROM svv_relation_privileges"
            rows = self._about(name, f"{listed} {_PRIVILEGES_OF} AND identity_type = 'role'")
            found += [(privilege, _grantee("role", who), False) for privilege, who in rows]
        return [_grant(name, *each) for each in dict.fromkeys(found)]

    def _column_grants(self, name: Name) -> Iterator[Attachment]:
        if "svv_column_privileges" in self._optional:
            listed = "SELECT column_name, privilege_type, identity_type, identity_name"
            rows = self._about(name, f"{listed} FROM svv_column_privileges {_PRIVILEGES_OF}")
            for column, privilege, kind, who in rows:
                yield _grant(name, privilege, _grantee(kind, who), False, column)
        elif self.is_postgres:
            for column, entries in self._about(name, _COLUMN_ACCESS):
                yield from (_grant(name, *each, column) for each in self._privileges(entries))

    def _privileges(self, entries: str | None) -> Iterator[tuple[str, str, bool]]:
        """Parses an access list into each privilege, its grantee, and its grant option."""
        words = _PRIVILEGES | {"D": "TRUNCATE"} if self.is_postgres else _PRIVILEGES
        for entry in filter(None, map(_ENTRY.match, (entries or "").splitlines())):
            who = entry[2].strip('"').replace('""', '"')
            grantee = _grantee((entry[1] or "user").strip() if who else "public", who)
            for letter, star in re.findall(r"(\w)(\*?)", entry[3]):
                if letter in words:
                    yield words[letter], grantee, bool(star)

    def _constraints(self, name: Name, columns: list[RedshiftColumn]) -> Iterator[Attachment]:
        names, table = {str(c.number): c.name for c in columns}, REDSHIFT.sql(name)
        for title, definition, numbers in self._about(name, _CONSTRAINTS):
            constraint = f"CONSTRAINT {REDSHIFT.quote(title)}"
            adding = f"ALTER TABLE {table} ADD {constraint} {definition}"
            removal = f"ALTER TABLE {table} DROP {constraint}"
            used = tuple(names[number] for number in (numbers or "").split())
            yield Attachment(CONSTRAINT, title, adding, removal, columns=used)

    def policies(self, name: Name) -> list[Attachment]:
        """Only a security administrator sees their names. Others see that something depends."""
        queries = [f"SELECT {sql}" for view, sql in _POLICIES.items() if view in self._optional]
        titles = [title for sql in queries for (title,) in self._about(name, sql)]
        titles += [f"{number} in {catalog}" for catalog, number in self._about(name, _DEPENDENTS)]
        return [Attachment(POLICY, title) for title in dict.fromkeys(titles)]


def _grantee(kind: str, who: str) -> str:
    if kind == "public":
        return "PUBLIC"
    return REDSHIFT.quote(who) if kind == "user" else f"{kind.upper()} {REDSHIFT.quote(who)}"


def _grant(name: Name, privilege: str, who: str, may_grant: bool, column: str = "") -> Attachment:
    if column:
        privilege += f" ({REDSHIFT.quote(column)})"
    table, option = REDSHIFT.sql(name), " WITH GRANT OPTION" if may_grant else ""
    granting = f"GRANT {privilege} ON {table} TO {who}{option}"
    removal = f"REVOKE {privilege} ON {table} FROM {who}"
    title, used = f"{privilege} TO {who}{option}", (column,) if column else ()
    return Attachment(GRANT, title, granting, removal, columns=used)


def _of_columns(name: Name, columns: list[RedshiftColumn]) -> Iterator[Attachment]:
    """Redshift's ALTER can give a column neither NOT NULL nor a default once it is there."""
    for column in columns:
        if column.is_required:
            yield Attachment("NOT NULL on", column.name, columns=(column.name,))
        if column.default:
            yield Attachment("default of", column.name, columns=(column.name,))
        if column.comment:
            subject = f"COLUMN {REDSHIFT.sql(name)}.{REDSHIFT.quote(column.name)}"
            statement = f"COMMENT ON {subject} IS {REDSHIFT.literal(column.comment)}"
            yield Attachment("comment on", column.name, statement, columns=(column.name,))
