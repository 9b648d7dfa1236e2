"""Brings a mark that version 0.1.0 wrote into today's form.

Such a mark names no action, and its fingerprint covers translated SQL and a function's own lines.
"""

import copy
import inspect
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import partial

from napkin_core.columns.model import Shape
from napkin_core.dialects.model import Dialect, Family
from napkin_core.errors import InputError
from napkin_core.planning.moving_dates import moving_variables
from napkin_core.project.entries import Table
from napkin_core.running.context import Run
from napkin_core.running.earlier_sql import OTHER_SQL, all_by, sql_digest
from napkin_core.running.fingerprints import (
    code_digest,
    data_file_digest,
    fingerprint,
    fingerprint_of,
)
from napkin_core.running.ownership import app_name
from napkin_core.running.released_translation import translated
from napkin_core.spec.document import placed
from napkin_core.warehouses.model import DatabaseError, Mark, Session, comment_with

MOST_LOOKBACK_TRIED = 31


def is_released_form(mark: Mark | None) -> bool:
    return mark is not None and "fingerprint" in mark and "action" not in mark


def upgraded(run: Run, table: Table, mark: Mark | None) -> Mark | None:
    """It gains an action only if the table's definition is still the one that built it."""
    if mark is None or not is_released_form(mark):
        return mark
    with suppress(InputError):
        if mark["fingerprint"] and mark["fingerprint"] == _released_fingerprint(run, table):
            mark = mark | {"fingerprint": fingerprint(run, table), "action": table.action}
            if table.is_incremental:
                mark["sql"] = all_by(sql_digest(run.project, table))
        elif table.is_incremental and not moving_variables(run.project, table):
            # With a run's date in its SQL, the fingerprint was another each day.
            return {"sql": all_by(OTHER_SQL)} | mark
    return mark


def store_upgraded_marks(run: Run, tables: Iterable[Table]) -> None:
    """Of tables that a run leaves alone, so that a later change of action or code is seen."""
    for table in tables:
        matters = table.is_incremental or app_name(run.project) or code_digest(run, table)
        if matters and is_released_form(run.marks[table]):
            mark = upgraded(run, table, run.marks[table])
            if mark and "action" in mark:
                # The table is up to date whether or not this role may comment on it.
                with suppress(DatabaseError), closing(run.warehouse.session()) as session:
                    _store(run, session, table, mark)


def _store(run: Run, session: Session, table: Table, mark: Mark) -> None:
    relation = session.relation(table.db_name) if session.try_lock(table.db_name) else None
    if relation and relation.mark == run.marks[table]:
        app = app_name(run.project)
        comment = comment_with(relation.comment, mark | {"app": app} if app else mark)
        with session.transaction():
            session.set_comment(relation, comment)


def was_incremental(run: Run, table: Table, mark: Mark, stored: Shape) -> bool:
    """Tries the table's present SQL under each incremental action, for the mark's fingerprint."""
    if mark.keys() & {"adopted", "backfill"}:
        return True
    for action, options in _incremental_actions(stored, run.project.backend.dialect):
        other = copy.copy(table)
        other.settings = table.settings.duplicate()
        kept = table.options.duplicate()
        for key in options:
            kept.take(placed(options, table.place), key)
        other.settings["create_action"] = placed({}, table.place)
        other.settings["create_action"][action] = kept
        if _released_fingerprint(run, other) == mark["fingerprint"]:
            return True
    return False


def _incremental_actions(stored: Shape, engine: Dialect) -> Iterator[tuple[str, dict[str, object]]]:
    yield "incremental_append", {}
    yield "incremental_by_pk", {}
    for column in stored.columns:
        if column.type.family in (Family.DATE, Family.INSTANT) or engine.quoted_strings:
            options: dict[str, object] = {"timestamp_column": column.name}
            yield "incremental_by_time", options
            for days in range(MOST_LOOKBACK_TRIED + 1):
                yield "incremental_by_time", options | {"lookback_days": days}


def _released_fingerprint(run: Run, table: Table) -> str | None:
    outside = data_file_digest(run, table)
    if function := run.project.spec.plugins.function(table.options.get("function", "")):
        with suppress(OSError, TypeError):
            outside = inspect.getsource(function).encode()
    return fingerprint_of(run, table, partial(translated, run), outside)
