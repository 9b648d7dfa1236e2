"""Changes a Redshift table or view in one transaction, and keeps its views and attachments.

The catalog is read before and after. If anything was lost or opened, the change is rolled back.
"""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from napkin_core.common.names import Name
from napkin_core.diagnostics import DatabaseError, listing
from napkin_core.sql.dialects.redshift import REDSHIFT
from napkin_core.warehouses.model import Attachment, BrokenView, Redefine, Relation, UnsafeChange
from napkin_core.warehouses.redshift.catalog import CONSTRAINT, GRANT, OWNER, POLICY, RedshiftColumn
from napkin_core.warehouses.staged import KEEP_COLUMNS

if TYPE_CHECKING:
    from napkin_core.warehouses.redshift.session import RedshiftSession

_SPARE = "__napkin_spare"
_VARCHAR = re.compile(r"character varying\((\d+)\)")


@dataclass
class _View:
    relation: Relation
    creations: list[str]
    """The CREATE statements to try in turn. With none left, the view stays dropped."""
    attachments: list[Attachment]
    is_the_specs: bool


def swap(
    session: "RedshiftSession", old: Relation, make: Callable[[], None], redefine: Redefine
) -> None:
    """Drops a table or view, and calls `make` to create the new one under its name."""

    def change() -> None:
        session.drop(old)
        make()

    _keeping(session, old, change, _views_above(session, old, (), redefine))


def refill(
    session: "RedshiftSession", old: Relation, new: Relation, stage: Name, redefine: Redefine
) -> bool:
    """Gives the table the stage's columns and rows by ALTER. False if it must be swapped.

    Redshift retypes and moves no column, so from the first such one on they are added anew.
    """
    catalog, table = session.catalog, REDSHIFT.sql(old.name)
    wanted = catalog.columns(stage)
    _widen_texts(session, old, wanted)
    dropped, added = _differences(catalog.columns(old.name), wanted)
    names = {column.name for column in dropped}
    # Neither a key's column nor one that a policy reads can be dropped.
    if names and (names & catalog.key_columns(old.name) or session.attaches_policies()):
        return False

    def change() -> None:
        changes = [f"DROP COLUMN {REDSHIFT.quote(column.name)}" for column in dropped]
        changes += [f"ADD COLUMN {REDSHIFT.quote(column.name)} {column.type}" for column in added]
        if len(added) == len(wanted):
            # A table must have a column at all times.
            changes = [f"ADD COLUMN {_SPARE} INT", *changes, f"DROP COLUMN {_SPARE}"]
        for attachment in catalog.attachments(old.name):
            if attachment.kind == CONSTRAINT and names.intersection(attachment.columns):
                session.execute(attachment.removal)
        for words in changes:
            session.execute(f"ALTER TABLE {table} {words}")
        session.execute(f"DELETE FROM {table}")
        session.execute(f"INSERT INTO {table} SELECT * FROM {REDSHIFT.sql(stage)}")
        session.set_comment(new, new.comment)

    _keeping(session, old, change, _views_above(session, old, dropped, redefine) if dropped else [])
    return True


def _differences(
    stored: list[RedshiftColumn], wanted: list[RedshiftColumn]
) -> tuple[list[RedshiftColumn], list[RedshiftColumn]]:
    """The columns to drop, and those to add at the end."""
    dropped, added = [], list(wanted)
    for column in stored:
        if added and (added[0].name, added[0].type) == (column.name, column.type):
            del added[0]
        else:
            dropped.append(column)
    return dropped, added


def _widen_texts(session: "RedshiftSession", old: Relation, wanted: list[RedshiftColumn]) -> None:
    """Widens VARCHARs if no other column changes. That cannot be in a transaction, but is safe."""
    stored, changes = session.catalog.columns(old.name), []
    if session.is_in_transaction or len(stored) > len(wanted):
        return
    for was, now in zip(stored, wanted, strict=False):
        before, after = _VARCHAR.fullmatch(was.type), _VARCHAR.fullmatch(now.type)
        if was.name == now.name and before and after and int(before[1]) < int(after[1]):
            changes.append(f"ALTER COLUMN {REDSHIFT.quote(now.name)} TYPE {now.type}")
        elif (was.name, was.type) != (now.name, now.type):
            return
    for words in changes:
        # Redshift refuses it for a column with a view, a key or a default.
        session.attempt(f"ALTER TABLE {REDSHIFT.sql(old.name)} {words}")


def _keeping(
    session: "RedshiftSession", old: Relation, change: Callable[[], None], views: list[_View]
) -> None:
    """With no savepoint, a view that needs its other definition costs a new transaction."""
    while True:
        making: _View | None = None
        try:
            with session.transaction():
                before = session.catalog.attachments(old.name)
                for view in reversed(views):
                    session.drop(view.relation)
                change()
                _restore(session, old.name, before, has_hooks=True)
                for making in (view for view in views if view.creations):
                    session.execute(making.creations[0])
                    session.set_comment(making.relation, making.relation.comment)
                    _restore(session, making.relation.name, making.attachments, has_hooks=False)
                making = None
            break
        except DatabaseError as error:
            if making is None or session.is_stopped or isinstance(error, UnsafeChange):
                raise
            if not making.is_the_specs:
                raise BrokenView(making.relation.name, str(error)) from None
            del making.creations[0]
    for view in (view for view in views if not view.creations):
        message = "the view %s no longer works, and is dropped until it is built"
        logging.getLogger("napkin").warning(message, view.relation.name)


def _restore(
    session: "RedshiftSession", name: Name, before: list[Attachment], has_hooks: bool
) -> None:
    """Raises UnsafeChange unless it ends with the attachments that it had, and no other grant."""
    catalog = session.catalog
    columns = {column.name for column in catalog.columns(name)}
    wanted = {each.key: each for each in before if columns.issuperset(each.columns)}

    def differences() -> tuple[list[Attachment], list[Attachment]]:
        now = {each.key: each for each in catalog.attachments(name)}
        opened = [each for key, each in now.items() if each.kind == GRANT and key not in wanted]
        return opened, [each for key, each in wanted.items() if key not in now]

    opened, lost = differences()
    if opened:
        # Default privileges gave them. A REVOKE may take more, so the catalog is read again.
        for grant in opened:
            session.execute(grant.removal)
        opened, lost = differences()
    if any(each.statement for each in lost):
        for attachment in (each for each in lost if each.statement):
            if error := session.attempt(attachment.statement):
                raise _refusal(name, [attachment], str(error).splitlines()[0])
        opened, lost = differences()
    lost = [each for each in lost if not (has_hooks and _is_attached_later(session, each))]
    if lost:
        raise _refusal(name, lost, "napkin cannot give that to a new table or column")
    if opened:
        raise UnsafeChange(f"{name} would gain the grant {opened[0].name}\nrevoke it by default")


def _is_attached_later(session: "RedshiftSession", attachment: Attachment) -> bool:
    if attachment.kind != POLICY:
        return False
    if re.fullmatch(r"\d+ in \w+", attachment.name):
        return session.attaches_policies()
    return session.is_attached_later(attachment.name)


def _refusal(name: Name, lost: Sequence[Attachment], reason: str) -> UnsafeChange:
    things = listing(f"{attachment.kind} {attachment.name}" for attachment in lost)
    advice = KEEP_COLUMNS
    if any(attachment.kind == OWNER for attachment in lost):
        advice = "run as its owner, or as a superuser"
    otherwise = "if that may go, drop it first"
    return UnsafeChange(f"{name} would lose its {things}\n{reason}\n{advice}; {otherwise}")


def _views_above(
    session: "RedshiftSession", old: Relation, columns: Sequence[RedshiftColumn], redefine: Redefine
) -> list[_View]:
    """The views on a table, in order. With `columns`, only those that need one of them."""
    found = session.catalog.readers(old.name, columns)
    below = list(found)
    for relation in below:
        for view, query in session.catalog.readers(relation.name).items():
            below.append(view)
            found.pop(view, None)
            found[view] = query
    views = []
    for view, query in found.items():
        if view.kind == "MATERIALIZED VIEW":
            raise BrokenView(view.name, "it is a materialized view, which would lose its rows")
        if "staging_for" in (view.mark or {}):
            session.drop(view)
            continue
        current = redefine(view) if view.mark else None
        creations = [f"CREATE VIEW {REDSHIFT.sql(view.name)} AS {query}", *filter(None, [current])]
        attachments = session.catalog.attachments(view.name)
        views.append(_View(view, creations, attachments, current is not None))
    return views
