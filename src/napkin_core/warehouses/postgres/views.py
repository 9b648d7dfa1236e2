"""Drops the views on a PostgreSQL table and creates them again, with the same privileges."""

import logging
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from napkin_core.common.names import Name
from napkin_core.sql.dialects.postgres import POSTGRES
from napkin_core.warehouses import model
from napkin_core.warehouses.attachments import keep
from napkin_core.warehouses.model import Attachment, BrokenView, Redefine, Relation, Session
from napkin_core.warehouses.postgres.catalog import GRANTEE, KIND, about, relation_of

_GRANTS = f"""
    SELECT {GRANTEE}, g.privilege_type, g.is_grantable, relrowsecurity
    FROM pg_class, aclexplode(relacl) AS g WHERE oid = to_regclass({{}}) AND g.grantee <> relowner
"""
_OWNER = "SELECT relowner::regrole::text FROM pg_class WHERE oid = {}::regclass"


_VIEWS = """
    WITH RECURSIVE above (oid, depth) AS (
        SELECT {}::regclass::oid, 0
        UNION
        SELECT w.ev_class, depth + 1 FROM above
        JOIN pg_depend AS d ON d.refobjid = above.oid AND d.classid = 'pg_rewrite'::regclass
        JOIN pg_rewrite AS w ON w.oid = d.objid AND w.ev_class <> above.oid
        LEFT JOIN pg_attribute ON (attrelid, attnum) = (d.refobjid, d.refobjsubid)
        WHERE depth < 1000 AND rulename = '_RETURN' AND (depth > 0 OR """
_VIEWS_ENDING = f""")
    )
    SELECT n.nspname, c.relname, {KIND}, obj_description(c.oid, 'pg_class'),
        rtrim(pg_get_viewdef(c.oid), ';'), c.relkind = 'm' AND c.relispopulated, (
            SELECT string_agg(format('NULL::%s AS %I', format_type(atttypid, atttypmod), attname),
                ', ' ORDER BY attnum)
            FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0
        )
    FROM (SELECT oid, max(depth) AS depth FROM above WHERE depth > 0 GROUP BY oid) AS v
    JOIN pg_class AS c ON c.oid = v.oid JOIN pg_namespace AS n ON n.oid = c.relnamespace
    ORDER BY depth, 1, 2
"""
_IS_UNPOPULATED = "SELECT NOT relispopulated FROM pg_class WHERE oid = {}::regclass"


def restrict_like(session: Session, copy: Name, table: Name | None) -> None:
    """Revokes the grants that `table` lacks: all of them, if it is None or has row security."""
    grants = session.fetch(about(_GRANTS, copy))
    allowed = session.fetch(about(_GRANTS, table)) if grants and table else []
    for grantee, privilege, is_grantable, _ in grants:
        if (grantee, privilege, is_grantable, False) not in allowed:
            session.execute(f"REVOKE {privilege} ON {POSTGRES.sql(copy)} FROM {grantee} CASCADE")


def lock(session: Session, name: Name) -> None:
    """Waits for a relation's readers now, so that no grant can change unseen while a DROP waits."""
    # LOCK TABLE takes no materialized view, and on a view it locks every table below.
    owner = session.value(about(_OWNER, name))
    session.execute(f"ALTER TABLE {POSTGRES.sql(name)} OWNER TO {owner}")


@dataclass
class _View:
    relation: Relation
    query: str
    has_rows: bool
    """True for a materialized view that has been populated."""
    null_columns: str
    attachments: list[Attachment]

    @property
    def ending(self) -> str:
        return "" if self.relation.kind == "VIEW" else "\nWITH NO DATA"

    def creation(self, query: str) -> str:
        name = POSTGRES.sql(self.relation.name)
        return f"CREATE {self.relation.kind} {name} AS {query}{self.ending}"


@contextmanager
def views_set_aside(
    session: Session, table: Name, redefine: Redefine, columns: Collection[str] | None = None
) -> Iterator[None]:
    """Drops views for the block, never by CASCADE. With `columns`, only those that read one."""
    views = _views_above(session, table, columns)
    for view in reversed(views):
        lock(session, view.relation.name)
        view.attachments = session.attachments(view.relation.name)
        session.drop(view.relation)
    yield
    # A view may read a column that the table's script has yet to add.
    waiting = [view for view in views if _remake(session, view, redefine) is not None]
    if views:
        session.before_commit.append(partial(_finish, session, views, waiting, redefine))


def _views_above(session: Session, table: Name, columns: Collection[str] | None) -> list[_View]:
    """The views on a table, at any depth, each after the views that it reads."""
    if columns is None:
        test = "true"
    elif columns:
        test = f"attname IN ({', '.join(map(POSTGRES.literal, columns))})"
    else:
        return []
    sql = about(_VIEWS, table) + test + _VIEWS_ENDING
    if not session.fetch(sql):
        return []
    # Two tables under the same views would each wait for the other.
    session.execute("SELECT pg_advisory_xact_lock(hashtext('napkin views'))")
    return [
        _View(relation_of(*facts), query, has_rows, null_columns, [])
        for *facts, query, has_rows, null_columns in session.fetch(sql)
    ]


def _remake(session: Session, view: _View, redefine: Redefine) -> str | None:
    """Creates a view as it was, or else as the spec has it now. Gives the error if both fail."""
    if error := session.attempt(view.creation(view.query)):
        current = redefine(view.relation) if view.relation.mark else None
        # A change of kind is left to the view's own build.
        is_alike = current and re.match(f"CREATE (OR REPLACE )?{view.relation.kind}", current)
        if not is_alike or session.attempt(f"{current}{view.ending}"):
            return str(error)
    _reattach(session, view, view.relation.comment)
    return None


def _reattach(session: Session, view: _View, comment: str) -> None:
    session.set_comment(view.relation, comment)
    restrict_like(session, view.relation.name, None)
    keep(session, view.relation.name, view.attachments)


def _finish(session: Session, views: list[_View], waiting: list[_View], redefine: Redefine) -> None:
    broken = []
    for view in waiting:
        if (error := _remake(session, view, redefine)) is None:
            continue
        if not view.relation.mark or redefine(view.relation) is None:
            raise BrokenView(view.relation.name, error)
        broken.append(view)
    for view in broken:
        _leave_placeholder(session, view)
    # A refresh reads as the view's owner, and must find the table's policies in force.
    session.restore_row_security()
    for view in views:
        name = view.relation.name
        if view.has_rows and view not in broken and session.value(about(_IS_UNPOPULATED, name)):
            session.execute(f"REFRESH MATERIALIZED VIEW {POSTGRES.sql(name)}")


def _leave_placeholder(session: Session, view: _View) -> None:
    """Holds the view's grants and options until it is built. Reading it is an error."""
    name = view.relation.name
    notice = POSTGRES.literal(f"napkin must build {name} again")
    session.execute(view.creation(f"SELECT {view.null_columns} WHERE {notice}::text::boolean"))
    mark = {key: value for key, value in (view.relation.mark or {}).items() if key != "at"}
    _reattach(session, view, model.comment_with(view.relation.comment, mark | {"deployed": True}))
    logging.getLogger("napkin").warning("the view %s cannot be read until it is built", name)
