"""Decides which tables napkin may change or drop, and drops them for `delete` and `cleanup`."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager

from napkin_core.common.names import Name
from napkin_core.diagnostics import DatabaseError, InputError
from napkin_core.plan.programs import STAGE_MARK
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.run.context import BuildContext, RunContext, refused
from napkin_core.warehouses.model import MARK_VERSION, BrokenView, Mark, Relation, side_table


def claim(context: BuildContext, name: Name) -> Relation | None:
    """Locks a name until the session ends, and gives the relation that has it now, if any."""
    place = context.table.place
    for other in context.run.entries.get(context.session.key(name), ()):
        if other is not context.table:
            message = f"{name} is the same table in the database as the spec's {other.name}"
            raise InputError.at(place, "name-collision", message)
    if not context.session.try_lock(name):
        message = f"another run is writing {name}"
        raise InputError.at(place, "locked", message, "try again when it has ended")
    old = context.existing(name)
    if old is not None:
        _require_right(context, old, name)
    return old


def app_name(project: Project) -> str | None:
    """Gives the app_name only if the spec states it, since a folder's name may differ."""
    name = project.spec.app_name
    return str(name) if name else None


def other_app(project: Project, mark: Mark | None) -> str | None:
    """Gives the project that a mark names, if that is not this project."""
    own, other = app_name(project), mark and mark.get("app")
    return str(other) if own and other and other != own else None


def _require_right(context: BuildContext, old: Relation, name: Name) -> None:
    place = context.table.place
    if old.mark and old.mark.get("version") != MARK_VERSION:
        message = f"a newer napkin made {name}"
        raise InputError.at(place, "not-adopted", message, "upgrade pytest-napkin")
    if context.run.adopts:
        return
    hint = "give --adopt if napkin may take it over"
    if other := other_app(context.project, old.mark):
        own = app_name(context.project)
        message = f'{name} belongs to the project "{other}", and this is "{own}"'
        hint = "rename the table, or give --adopt if this project may take it over"
        raise InputError.at(place, "not-adopted", message, hint)
    if old.mark:
        return
    # A view has no rows to lose, but its definition may be kept nowhere else.
    if old.kind != "TABLE":
        message = f"{name} is a view that napkin did not create"
        raise InputError.at(place, "not-adopted", message, hint)
    if context.session.has_rows(name):
        message = f"{name} has rows, and napkin did not create it"
        raise InputError.at(place, "not-adopted", message, hint)


def breaks_view(context: BuildContext, change: str, broken: BrokenView) -> InputError:
    message = f"{change} would break the view {broken.view}, which the spec does not own"
    hint = f"{str(broken).splitlines()[0]}\nchange or drop it first, or add it to the spec"
    return InputError.at(context.table.place, "breaks-view", message, hint)


def delete(run: RunContext, tables: list[Table]) -> None:
    """Drops all of the tables in the given order, or none if one may not be dropped."""
    with closing(run.warehouse.session()) as session:
        to_drop: list[tuple[BuildContext, Relation]] = []
        for table in tables:
            context = BuildContext(run, table, session)
            staging = context.existing(side_table(session, table.db_name, "rows"))
            if staging or context.existing(table.db_name):
                own_staging = staging if staging and staging.mark else None
                found = [claim(context, table.db_name), own_staging]
                to_drop += [(context, relation) for relation in found if relation]
        if session.is_staged:
            # No rollback could bring a table back, so each is tried before any is dropped.
            for context, relation in to_drop:
                with _dropping(context, relation):
                    pass
        with session.transaction():
            for context, relation in to_drop:
                with _dropping(context, relation):
                    session.drop(relation)


@contextmanager
def _dropping(context: BuildContext, relation: Relation) -> Iterator[None]:
    try:
        with context.session.guarding_views(relation, context.redefine):
            yield
    except BrokenView as broken:
        raise breaks_view(context, f"dropping {context.table.db_name}", broken) from None
    except DatabaseError as error:
        advice = "drop that first; --from selects a table and the spec's readers of it"
        reason = re.sub(r"Use DROP \S+ CASCADE.*", advice, str(error))
        raise refused(DatabaseError(reason), context.table.place) from None


def leftovers(run: RunContext) -> list[Relation]:
    """Finds staging tables in the spec's own schemas, by their mark and not by name alone."""
    with closing(run.warehouse.session()) as session:
        schemas = {session.key(table.db_name)[:-1] for table in run.project.tables.values()}
        near = session.relations_near([table.db_name for table in run.project.tables.values()])
        named = (r for r in near if STAGE_MARK in r.name.last.text)
        marked = [r for r in named if r.mark and "staging_for" in r.mark]
        marked.sort(key=lambda relation: relation.kind == "TABLE")
        return [relation for relation in marked if session.key(relation.name)[:-1] in schemas]


def clean_up(run: RunContext, relations: list[Relation]) -> Iterator[tuple[Relation, bool]]:
    """Drops the leftovers that no live run is filling. Yields each, with whether it is gone."""
    for relation in relations:
        assert relation.mark is not None
        with closing(run.warehouse.session()) as session:
            is_free = session.try_lock(session.dialect.name_of(relation.mark["staging_for"]))
            if is_free and session.relation(relation.name):
                session.drop(relation)
        yield relation, is_free
