"""The names of napkin's own tables, such as locks and staging tables, beside a user's table."""

from napkin_core.dialects.known import BIGQUERY
from napkin_core.dialects.model import Dialect
from napkin_core.names import Name
from napkin_core.planning.programs import STAGE_MARK, beside
from napkin_core.warehouses.model import Session


def side_name(dialect: Dialect, name: Name, label: str) -> Name:
    """On BigQuery it starts unlike the table's name, so that `sales_*` does not match it."""
    if dialect is not BIGQUERY:
        return beside(name, label)
    short = beside(name, "").last.text.removesuffix(STAGE_MARK)
    first = "n" if short.startswith("_") and not short.startswith(STAGE_MARK) else ""
    return name.with_last(f"{first}{STAGE_MARK}{label}__{short}")


def side_table(session: Session, name: Name, label: str) -> Name:
    """Like `side_name`, but it finds a table that napkin 0.1 left under its own name for it."""
    current, former = side_name(session.dialect, name, label), beside(name, label)
    return former if former != current and session.relation(former) else current
