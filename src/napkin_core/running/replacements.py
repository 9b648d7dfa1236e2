"""Puts a whole new table or view in the place of the old one, and keeps what hangs on it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from napkin_core.names import Name
from napkin_core.planning.programs import Program
from napkin_core.running.context import Work
from napkin_core.warehouses.model import Relation


def replace_relation(
    work: Work,
    program: Program,
    old: Relation | None,
    fill: Callable[[Program], int | None],
    check: Callable[[Name], None],
) -> int | None:
    """`fill` makes it, and `check` is told where its rows are. Gives the number of rows."""
    is_in_place = old is not None and old.kind == program.kind and program.replaces
    # Only what was claimed is ever dropped, whatever else the name might be found to mean.
    program.is_name_free = not is_in_place
    if program.is_staged:
        rows = fill(program)
        check(program.stage)
        if old is None or not work.session.refill(old, program.stage, work.redefine, True):
            with _replacing(work, old, drops=True):
                work.execute(program.publish())
        return rows
    rows = None
    if not is_in_place or program.syntax.replaces_tables:
        with _replacing(work, old, drops=not is_in_place):
            rows = fill(program)
    elif work.session.attempt(program.build()[-1].sql):
        # PostgreSQL replaces a view in place only if its columns stay.
        with _replacing(work, old, drops=True):
            rows = fill(program)
    check(work.table.db_name)
    return rows


@contextmanager
def _replacing(work: Work, old: Relation | None, drops: bool) -> Iterator[None]:
    if old is None:
        yield
        return
    with work.session.replacing(old, work.redefine):
        if drops:
            work.session.drop(old)
        yield
