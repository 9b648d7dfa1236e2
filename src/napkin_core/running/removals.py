"""Drops tables: those of the spec, and napkin's own leftovers."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager

from napkin_core.errors import DatabaseError
from napkin_core.planning.programs import STAGE_MARK
from napkin_core.project.entries import Table
from napkin_core.running.context import BuildContext, RunContext, refused
from napkin_core.running.ownership import breaks_view, claim
from napkin_core.warehouses.model import BrokenView, Relation
from napkin_core.warehouses.side_tables import side_table


def delete(run: RunContext, tables: list[Table]) -> None:
    """Readers first, and none unless every one may go."""
    with closing(run.warehouse.session()) as session:
        doomed: list[tuple[BuildContext, Relation]] = []
        for table in tables:
            work = BuildContext(run, table, session)
            staging = work.existing(side_table(session, table.db_name, "rows"))
            if staging or work.existing(table.db_name):
                found = [claim(work, table.db_name), staging if staging and staging.mark else None]
                doomed += [(work, relation) for relation in found if relation]
        if session.is_staged:
            # No rollback could bring a table back, so each is tried before any is dropped.
            for work, relation in doomed:
                with _dropping(work, relation):
                    pass
        with session.transaction():
            for work, relation in doomed:
                with _dropping(work, relation):
                    session.drop(relation)


@contextmanager
def _dropping(work: BuildContext, relation: Relation) -> Iterator[None]:
    try:
        with work.session.guarding_views(relation, work.redefine):
            yield
    except BrokenView as broken:
        raise breaks_view(work, f"dropping {work.table.db_name}", broken) from None
    except DatabaseError as error:
        advice = "drop that first; --from selects a table and the spec's readers of it"
        reason = re.sub(r"Use DROP \S+ CASCADE.*", advice, str(error))
        raise refused(DatabaseError(reason), work.table.place) from None


def leftovers(run: RunContext) -> list[Relation]:
    """Known by their mark, never by their name alone, and only in the spec's own schemas."""
    with closing(run.warehouse.session()) as session:
        schemas = {session.key(table.db_name)[:-1] for table in run.project.tables.values()}
        near = session.relations_near([table.db_name for table in run.project.tables.values()])
        named = (r for r in near if STAGE_MARK in r.name.last.text)
        marked = [r for r in named if r.mark and "staging_for" in r.mark]
        marked.sort(key=lambda relation: relation.kind == "TABLE")
        return [relation for relation in marked if session.key(relation.name)[:-1] in schemas]


def clean_up(run: RunContext, relations: list[Relation]) -> Iterator[tuple[Relation, bool]]:
    """Each with whether it was dropped. One that a live run is filling is not."""
    for relation in relations:
        assert relation.mark is not None
        with closing(run.warehouse.session()) as session:
            is_free = session.try_lock(session.dialect.name_of(relation.mark["staging_for"]))
            if is_free and session.relation(relation.name):
                session.drop(relation)
        yield relation, is_free
