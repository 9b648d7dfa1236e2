"""Who may read a PostgreSQL table, and which of its rows."""

from napkin_core.dialects.known import POSTGRES
from napkin_core.names import Name
from napkin_core.warehouses.model import Session
from napkin_core.warehouses.postgres_attachments import GRANTEE, PARTITION_TREE, about

_HIDES_ROWS = """
    WITH applying AS (
        SELECT polpermissive, polcmd, pg_get_expr(polqual, polrelid) = 'true' AS passes_all
        FROM pg_policy WHERE polrelid = to_regclass({}) AND EXISTS (
            SELECT FROM unnest(polroles) AS role
            WHERE CASE WHEN role = 0 THEN true ELSE pg_has_role(role, 'USAGE') END
        )
    )
    SELECT row_security_active(to_regclass({})) AND (
        NOT EXISTS (SELECT FROM applying WHERE polpermissive AND polcmd = '*' AND passes_all)
        OR EXISTS (SELECT FROM applying WHERE NOT polpermissive AND NOT passes_all)
    )
"""
_TAKES_SPACE = f"SELECT sum(pg_relation_size(oid)) > 0 FROM ({PARTITION_TREE}) AS tree (oid)"
_GRANTS = f"""
    SELECT {GRANTEE}, g.privilege_type, g.is_grantable, relrowsecurity
    FROM pg_class, aclexplode(relacl) AS g WHERE oid = to_regclass({{}}) AND g.grantee <> relowner
"""
_OWNER = "SELECT relowner::regrole::text FROM pg_class WHERE oid = {}::regclass"


def hides_rows(session: Session, name: Name) -> bool:
    """False only where it is certain that the session's role sees, and may delete, every row."""
    return bool(session.value(about(_HIDES_ROWS, name)))


def may_have_hidden_rows(session: Session, name: Name) -> bool:
    """No query shows them, but they take space."""
    return hides_rows(session, name) and bool(session.value(about(_TAKES_SPACE, name)))


def is_under_policies(session: Session, name: Name) -> bool:
    return bool(session.value(about("SELECT row_security_active(to_regclass({}))", name)))


def restrict_like(session: Session, copy: Name, table: Name | None) -> None:
    """With no such table, or one with row-level security, the copy is its owner's alone."""
    grants = session.fetch(about(_GRANTS, copy))
    allowed = session.fetch(about(_GRANTS, table)) if grants and table else []
    for grantee, privilege, is_grantable, _ in grants:
        if (grantee, privilege, is_grantable, False) not in allowed:
            session.execute(f"REVOKE {privilege} ON {POSTGRES.sql(copy)} FROM {grantee} CASCADE")


def lock(session: Session, name: Name) -> None:
    """Waits for its readers now, so that a grant cannot change unseen while a DROP waits."""
    # LOCK TABLE takes no materialized view, and on a view it locks every table below.
    owner = session.value(about(_OWNER, name))
    session.execute(f"ALTER TABLE {POSTGRES.sql(name)} OWNER TO {owner}")
