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
from napkin_core.errors import DatabaseError, InputError
from napkin_core.planning.date_variables import date_variables, given_to_this_run
from napkin_core.project.entries import Table
from napkin_core.running.context import BuildContext, RunContext
from napkin_core.running.earlier_sql import OTHER_SQL, all_by, sql_digest
from napkin_core.running.fingerprints import (
    code_digest,
    data_file_digest,
    fingerprint,
    fingerprint_of,
)
from napkin_core.running.ownership import app_name
from napkin_core.running.released_translation import translated
from napkin_core.spec.document import Map
from napkin_core.warehouses.model import Mark, Session, comment_with

USUAL_LOOKBACKS = (0, 1, 2, 3, 4, 5, 7, 10, 14, 28, 30)


def is_released_form(mark: Mark | None) -> bool:
    return mark is not None and "fingerprint" in mark and "action" not in mark


def upgraded(run: RunContext, table: Table, mark: Mark | None) -> Mark | None:
    """It gains an action only if the table's definition is still the one that built it."""
    if mark is None or not is_released_form(mark):
        return mark
    with suppress(InputError):
        if mark["fingerprint"] and mark["fingerprint"] == _released_fingerprint(run, table):
            mark = mark | {"fingerprint": fingerprint(run, table), "action": table.action}
            if table.is_incremental:
                mark["sql"] = all_by(sql_digest(run.project, table))
            if "start_date" in table.options:
                mark["start"] = table.options["start_date"]
        elif table.is_incremental and _has_other_sql(run, table, mark):
            return {"sql": all_by(OTHER_SQL)} | mark
    return mark


def _has_other_sql(run: RunContext, table: Table, mark: Mark) -> bool:
    if date_variables(run.project, table).keys() & given_to_this_run(run.project):
        # With a run's date in its SQL, the fingerprint was another each day.
        return False
    lookbacks = _lookbacks({}) if table.action == "incremental_by_time" else ()
    return not any(_was_built_with(run, table, mark, table.action, each) for each in lookbacks)


def store_upgraded_marks(run: RunContext, tables: Iterable[Table]) -> None:
    """Of tables that a run leaves alone, so that a later change of action or code is seen."""
    for table in tables:
        matters = table.is_incremental or app_name(run.project) or code_digest(run, table)
        if matters and is_released_form(run.marks[table]):
            mark = upgraded(run, table, run.marks[table])
            if mark and "action" in mark:
                # The table is up to date whether or not this role may comment on it.
                with suppress(DatabaseError), closing(run.warehouse.session()) as session:
                    _store(run, session, table, mark)


def _store(run: RunContext, session: Session, table: Table, mark: Mark) -> None:
    relation = session.relation(table.db_name) if session.try_lock(table.db_name) else None
    if relation and relation.mark == run.marks[table]:
        app = app_name(run.project)
        comment = comment_with(relation.comment, mark | {"app": app} if app else mark)
        with session.transaction():
            session.set_comment(relation, comment)


def was_incremental(work: BuildContext, mark: Mark) -> bool:
    """The mark does not say. The history may, or the table's present SQL under another action."""
    run, table, session = work.run, work.table, work.session
    if mark.keys() & {"adopted", "backfill"}:
        return True
    last = run.last_rows.get(table)
    if last is not None and not table.settings.get("post_hooks"):
        rows = f"{session.dialect.sql(table.db_name)} WHERE {session.every_row(table.db_name)}"
        if session.value(f"SELECT count(*) FROM {rows}") > last:
            return True
    actions = _incremental_actions(session.columns(table.db_name), session.dialect)
    return any(_was_built_with(run, table, mark, *each) for each in actions)


def _incremental_actions(stored: Shape, engine: Dialect) -> Iterator[tuple[str, dict[str, object]]]:
    yield "incremental_append", {}
    yield "incremental_by_pk", {}
    for column in stored.columns:
        if column.type.family in (Family.DATE, Family.INSTANT) or engine.quoted_strings:
            for options in _lookbacks({"timestamp_column": column.name}):
                yield "incremental_by_time", options


def _lookbacks(options: dict[str, object]) -> list[dict[str, object]]:
    return [options | {"lookback_days": days} for days in (None, *USUAL_LOOKBACKS)]


def _was_built_with(
    run: RunContext, table: Table, mark: Mark, action: str, changes: dict[str, object]
) -> bool:
    """In `changes`, None takes an option away."""
    options = table.options.duplicate()
    for key, value in changes.items():
        options.put(key, value, table.place)
        if value is None:
            del options[key]
    other = copy.copy(table)
    other.settings = table.settings.duplicate()
    other.settings["create_action"] = Map(table.place)
    other.settings["create_action"][action] = options
    return bool(_released_fingerprint(run, other) == mark["fingerprint"])


def _released_fingerprint(run: RunContext, table: Table) -> str | None:
    outside = data_file_digest(run, table)
    if function := run.project.spec.plugins.function(table.options.get("function", "")):
        with suppress(OSError, TypeError):
            outside = inspect.getsource(function).encode()
    return fingerprint_of(run, table, partial(translated, run), outside)
