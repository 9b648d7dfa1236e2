"""Keeps `complete` from undoing what was loaded into an entry's days after they were staged."""

from datetime import date, datetime, timedelta

from napkin_core.backfills.entries import INITIATE, BackfillEntry
from napkin_core.backfills.programs import DaysProgram
from napkin_core.backfills.progress import BackfillProgress
from napkin_core.errors import InputError
from napkin_core.planning.date_variables import given_to_this_run
from napkin_core.planning.days import in_words, stretches
from napkin_core.project.scripts import Window
from napkin_core.running.comparisons import days_with_rows_lacking, shared_columns, stored_rows
from napkin_core.running.context import BuildContext
from napkin_core.running.freshness import NEVER, written_at
from napkin_core.running.windows import cutoff_after, reached_day
from napkin_core.warehouses.model import Mark, Relation


def refuse_later_writes(
    work: BuildContext, entry: BackfillEntry, table: Relation, staging: Relation
) -> None:
    progress, mark = BackfillProgress.of(staging), table.mark or {}
    assert progress is not None
    written = _written_since(work, progress, mark)
    days = [day for day in entry.days if any(w.cutoff <= day < w.until for w in written)]
    differing = _differing_days(work, staging, days, is_exact=True)
    if written and progress.table is None:
        # Which days were written is not known, but rows that the staging table lacks tell.
        differing |= _differing_days(work, staging, list(entry.days), is_exact=False)
    if differing:
        message = (
            f"{entry.table.db_name} has been written since these days were staged, "
            f"and has other rows of {in_words(sorted(differing))} than {staging.name}"
        )
        hint = (
            f"leave those days out of the entry, or make it {INITIATE} again "
            "and run `napkin backfill initiate --restart`"
        )
        raise InputError.at(entry.place, "bad-backfill", message, hint)


def _written_since(work: BuildContext, progress: BackfillProgress, mark: Mark) -> list[Window]:
    then = progress.table
    if then is None:
        # Version 0.1.0 staged them, and noted only the second in which it finished.
        if _time(written_at(mark)) < progress.at + timedelta(seconds=1):
            return []
        return [Window(cutoff_after(work, reached_day(work, mark)))]
    written = [
        Window(date.fromisoformat(cutoff), date.fromisoformat(until))
        for at, cutoff, until in mark.get("rewrites", ())
        if _time(at) > _time(then["rewritten_at"])
    ]
    if then["at"] != mark.get("at"):
        reached = date.fromisoformat(then["reached"]) if then["reached"] else None
        written.append(Window(cutoff_after(work, reached)))
    return written


def _time(text: str | None) -> datetime:
    return datetime.fromisoformat(text) if text else NEVER


def _differing_days(
    work: BuildContext, staging: Relation, days: list[date], is_exact: bool
) -> set[date]:
    """Unless `is_exact`, only those on which the table has more rows of some time."""
    if not days:
        return set()
    table, session = work.table, work.session
    program = DaysProgram.of(work.run, table, stretches(days))
    program.shape = session.columns(table.db_name)
    stored, staged = stored_rows(work, program), program.dialect.sql(staging.name)
    if not is_exact:
        return days_with_rows_lacking(work, program, stored, staged, [program.time])
    moving = work.run.finder(given_to_this_run(work.project)).in_update(table).names
    shared = shared_columns(program, program.shape, session.columns(staging.name))
    columns = [program.dialect.quote(c.name) for c in shared if c.name.lower() not in moving]
    lacking = days_with_rows_lacking(work, program, stored, staged, columns)
    return lacking | days_with_rows_lacking(work, program, staged, stored, columns)
