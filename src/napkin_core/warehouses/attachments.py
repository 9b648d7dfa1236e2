"""Keeps a table's attachments and the views on it through a change, or refuses the change."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from napkin_core.common.names import Name
from napkin_core.warehouses.model import Attachment, Need, Session, UnsafeChange

log = logging.getLogger("napkin")

_NAMED_AFTER_COLUMNS = frozenset(
    ["primary key", "unique constraint", "unique index", "check constraint", "foreign key"]
)


@contextmanager
def keeping(session: Session, table: Name) -> Iterator[list[Attachment]]:
    """Makes sure that the attachments a table has before the block are there at the commit."""
    before = session.attachments(table)
    yield before
    keep(session, table, before)


def keep(session: Session, table: Name, before: Sequence[Attachment]) -> None:
    if missing := restore(session, table, before):
        session.before_commit.append(partial(require, session, table, list(missing), before))


def restore(session: Session, table: Name, wanted: Sequence[Attachment]) -> dict[Attachment, str]:
    """Creates the attachments that the table lacks. Gives those that fail, each with the reason."""
    lacking = absent(session, table, wanted)
    if not lacking:
        return {}
    columns = column_keys(session, table)
    reasons = {}
    for attachment in lacking:
        if gone := gone_column(session, attachment, columns):
            reasons[attachment] = f'it uses the column "{gone}", which has gone'
        elif attachment.statement and (error := session.attempt_on_rows(attachment.statement)):
            reasons[attachment] = ": ".join(str(error).splitlines()[:2])
    # The catalog decides, since a statement may succeed and yet do something else.
    return {each: reasons.get(each, "") for each in absent(session, table, lacking)}


def require(
    session: Session, table: Name, wanted: Sequence[Attachment], before: Sequence[Attachment]
) -> None:
    """Like `restore`, but raises UnsafeChange for one that matters. `before` is all there was."""
    missing = restore(session, table, wanted)
    if not missing:
        return
    columns, known = column_keys(session, table), {each.key for each in before}
    # When a column is renamed, a hook's `ADD UNIQUE (column)` makes a key of another name.
    added = (each for each in session.attachments(table) if each.key not in known)
    successors = Counter(each.kind for each in added if each.kind in _NAMED_AFTER_COLUMNS)
    dropped = []
    for attachment, reason in missing.items():
        has_lost_column = gone_column(session, attachment, columns) is not None
        if has_lost_column and attachment.need is Need.COLUMN:
            continue
        if has_lost_column and successors[attachment.kind] > 0:
            successors[attachment.kind] -= 1
        elif attachment.need is Need.OPTIONAL:
            dropped.append((attachment, reason))
        else:
            raise _refusal(table, attachment, reason)
    for attachment, reason in dropped:
        log.warning("%s loses its %s %s: %s", table, attachment.kind, attachment.name, reason)


def _refusal(table: Name, attachment: Attachment, reason: str) -> UnsafeChange:
    lines = [f"{table} would lose its {attachment.kind} {attachment.name}"]
    if reason:
        lines += [reason, "change the query so that it can stay"]
    else:
        lines.append("keep it a table, with its columns in their order and any new ones last")
    if attachment.removal:
        lines.append(f"if it may go, first run: {attachment.removal}")
    else:
        lines.append("if it may go, first drop the table with `napkin delete`")
    return UnsafeChange("\n".join(lines))


def absent(session: Session, table: Name, wanted: Sequence[Attachment]) -> list[Attachment]:
    if not wanted:
        return []
    present = {attachment.key for attachment in session.attachments(table)}
    return [attachment for attachment in wanted if attachment.key not in present]


def column_keys(session: Session, table: Name) -> set[str]:
    return {session.dialect.columns.key(name, True) for name in session.column_names(table)}


def gone_column(session: Session, attachment: Attachment, columns: set[str]) -> str | None:
    case = session.dialect.columns
    return next((name for name in attachment.columns if case.key(name, True) not in columns), None)
