"""Puts a whole new table or view in the place of the old one, and keeps its attachments."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from napkin_core.common.names import Name
from napkin_core.diagnostics import DatabaseError
from napkin_core.plan.programs import Program
from napkin_core.run.context import BuildContext
from napkin_core.warehouses.model import Relation, UnsafeChange

Fill = Callable[[Program], int | None]
Check = Callable[[Name], None]


def replace_relation(
    context: BuildContext, program: Program, old: Relation | None, fill: Fill, check: Check
) -> int | None:
    """`fill` makes the new one, and `check` is told where its rows are. Counts the rows."""
    session, name = context.session, context.table.db_name
    is_in_place = old is not None and old.kind == program.kind and program.replaces
    # Only what was claimed is ever dropped, whatever else the name might be found to mean.
    program.is_name_free = not is_in_place
    if program.is_staged:
        program.has_unlogged_stage = session.has_publications()
        rows = fill(program)
        _publish_stage(context, program, old, check)
        return rows
    rows = None
    if program.kind == "MATERIALIZED VIEW":
        rows = _materialize(context, program, old)
    elif not is_in_place or program.syntax.replaces_tables:
        with _replacing(context, old, drops=not is_in_place):
            rows = fill(program)
    elif not session.change_view(name, program.build()[-1].sql):
        # PostgreSQL replaces a view in place only if its columns stay.
        with _replacing(context, old, drops=True):
            rows = fill(program)
    check(name)
    return rows


def _publish_stage(
    context: BuildContext, program: Program, old: Relation | None, check: Check
) -> None:
    session, name = context.session, context.table.db_name
    session.analyze(program.stage)
    earlier_warnings = len(context.warnings)
    check(program.stage)
    has_epilogue = bool(program.epilogue())
    if has_epilogue:
        session.before_commit.append(partial(session.analyze, name))
    is_final = not (has_epilogue or context.table.post_hooks)
    if old is None or not session.rebuild_in_place(old, program.stage, context.redefine, is_final):
        with _replacing(context, old, drops=False):
            if old is not None:
                session.truncate_if_published(name)
                _drop(context, old)
            context.execute(program.publish())
        if program.has_unlogged_stage:
            session.analyze(name)
        if old is not None:
            session.lift_row_security(name)
        return
    session.analyze(name)
    if session.has_triggers(name):
        del context.warnings[earlier_warnings:]
        check(name)
    if vacuum := session.vacuum_statement(name):
        context.after_commit.append(program.step("free the space of the old rows", vacuum))


def _materialize(context: BuildContext, program: Program, old: Relation | None) -> int | None:
    """A refresh writes rows that every snapshot sees, where CREATE would hide them from some."""
    session = context.session
    with _replacing(context, old, drops=True):
        create = program.build()[-1]
        assert create.text is not None
        context.execute([program.step(create.note, create.text, "\nWITH NO DATA")])
        refresh = f"REFRESH MATERIALIZED VIEW {program.name}"
        context.execute([program.step("fill the view", refresh)])
    session.analyze(context.table.db_name)
    return int(session.value(f"SELECT count(*) FROM {program.name}"))


@contextmanager
def _replacing(context: BuildContext, old: Relation | None, drops: bool) -> Iterator[None]:
    if old is None:
        yield
        return
    with context.session.replacing(old, context.redefine):
        if drops:
            _drop(context, old)
        yield


def _drop(context: BuildContext, old: Relation) -> None:
    try:
        context.session.drop(old)
    except DatabaseError as error:
        advice = "keep its kind and the order of its columns, or first drop what depends on it"
        reason, count = re.subn(r"Use DROP \S+ CASCADE.*", advice, str(error))
        if not count:
            raise
        raise UnsafeChange(reason) from None
