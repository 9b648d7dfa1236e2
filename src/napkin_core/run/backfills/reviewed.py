"""The reviewed flow: a staging table, a backup, and a swap that undoes no later write."""

from datetime import date, datetime, timedelta
from functools import partial
from itertools import count

from napkin_core.common.days import Window, as_windows, in_words
from napkin_core.common.names import Name
from napkin_core.diagnostics import InputError
from napkin_core.plan.backfills import COMPLETE, INITIATE, BackfillEntry, why_no_backfill
from napkin_core.plan.dates import given_to_this_run
from napkin_core.project.actions.incremental import IncrementalByTime
from napkin_core.run.audits import audit
from napkin_core.run.backfills.audits import DayRules
from napkin_core.run.backfills.builds import DaysBuild, DaysProgram, SwapProgram
from napkin_core.run.backfills.jobs import BackfillProgress, copy_at
from napkin_core.run.context import BuildContext, RunContext
from napkin_core.run.marks import NEVER, written_at
from napkin_core.run.ownership import claim
from napkin_core.run.preconditions import refuse_hidden_rows
from napkin_core.run.windows import days_with_rows_lacking, reached_day, shared_columns, stored_rows
from napkin_core.warehouses.model import Mark, Relation, Session, comment_with, side_table

_BEFORE_ANY_CHANGE = ("broken-", "contract-mismatch", "unsafe-update")
"""After another failure, an engine with no transaction round a build may have the new rows."""


def staging_name(session: Session, entry: BackfillEntry) -> Name:
    return side_table(session, entry.table.db_name, f"backfill_{entry.date:%Y%m%d}")


def backup_name(session: Session, entry: BackfillEntry, number: int = 1) -> Name:
    ending = f"_{number}" if number > 1 else ""
    return side_table(session, entry.table.db_name, f"backup_{entry.date:%Y%m%d}{ending}")


def table_names(session: Session, entry: BackfillEntry) -> dict[str, str]:
    return {
        "qualified_table_name": str(entry.table.db_name),
        "staging_table": str(staging_name(session, entry)),
        "backup_table": str(backup_name(session, entry)),
    }


def is_staged(entry: BackfillEntry, staging: Relation | None) -> bool:
    progress = BackfillProgress.of(staging)
    return progress is not None and progress.done >= set(entry.days)


def waiting(run: RunContext, session: Session, entries: list[BackfillEntry]) -> list[BackfillEntry]:
    """Keeps the entries whose days have yet to be staged, or yet to be swapped in."""

    def is_waiting(entry: BackfillEntry) -> bool:
        staging = run.present.get(session.key(staging_name(session, entry)))
        if entry.status == INITIATE:
            return not is_staged(entry, staging)
        return entry.status == COMPLETE and staging is not None

    run.look(session)
    return list(filter(is_waiting, entries))


def why_not_ready(session: Session, entry: BackfillEntry) -> InputError | None:
    """Explains why an entry cannot be completed. One that has been swapped in needs no reason."""
    if session.relation(backup_name(session, entry)):
        return None
    message, hint = f"the entry is still {INITIATE}", f"make it {COMPLETE} once it is reviewed"
    if entry.status == COMPLETE:
        message = f"there is no {staging_name(session, entry)}"
        hint = f"unless it has been swapped in already, make the entry {INITIATE} and initiate it"
    return InputError.at(entry.said.at("status"), "bad-backfill", message, hint)


def swap(
    context: BuildContext, entry: BackfillEntry, is_checked: bool
) -> tuple[int | None, Name | None]:
    """Swaps the staged days in, and gives the row count and the backup. It can be repeated."""
    session, name = context.session, staging_name(context.session, entry)
    if reason := why_no_backfill(entry.table, entry.days):
        raise InputError.at(entry.place, "bad-backfill", reason)
    old = claim(context, entry.table.db_name)
    staging = claim(BuildContext(context.run, copy_at(entry.table, name), session), name)
    session.subject = entry.table.db_name
    if staging is None or not is_staged(entry, staging):
        progress = BackfillProgress.of(staging)
        missing = in_words(day for day in entry.days if not progress or day not in progress.done)
        hint = f"make the entry {INITIATE} again, and run `napkin backfill initiate`"
        raise InputError.at(entry.place, "bad-backfill", f"{name} lacks {missing}", hint)
    program = SwapProgram.of(context.run, entry.table, as_windows(entry.days))
    program.rows_at = name
    if old:
        refuse_hidden_rows(context, old.name)
        _refuse_later_writes(context, entry, old, staging)
    backup = _back_up(session, entry) if old else None
    progress = BackfillProgress.of(staging)
    sql = progress.table.get("sql") if progress and progress.table else None

    def check(rows_at: Name) -> None:
        if is_checked:
            rules = DayRules(context.project, entry.table)
            audit(context, program, rows_at, partial(rules.of_swap, program))
            for day in entry.days if rules.has_dated else ():
                one_day = DaysProgram.of(context.run, entry.table, as_windows([day]))
                audit(context, one_day, rows_at, rules.dated)

    try:
        rows = DaysBuild(context, program, check, set(entry.days), {}, sql).run()
    except InputError as error:
        if backup and error.diagnostics[0].code.startswith(_BEFORE_ANY_CHANGE):
            session.drop(backup)
        raise
    session.drop(staging)
    return rows, backup and backup.name


def _back_up(session: Session, entry: BackfillEntry) -> Relation:
    """Copies the table to a new name, since an earlier backup may be the only good copy."""
    names = (backup_name(session, entry, number) for number in count(1))
    backup = Relation(next(name for name in names if not session.relation(name)), "TABLE")
    table = session.dialect.sql(entry.table.db_name)
    with session.transaction():
        session.copy_table(entry.table.db_name, backup.name)
        session.set_comment(backup, comment_with("", {"backup_of": table}))
    return backup


def _refuse_later_writes(
    context: BuildContext, entry: BackfillEntry, table: Relation, staging: Relation
) -> None:
    progress, mark = BackfillProgress.of(staging), table.mark or {}
    assert progress is not None
    written = _written_since(context, progress, mark)
    days = [day for day in entry.days if any(w.cutoff <= day < w.until for w in written)]
    differing = _differing_days(context, staging, days, is_exact=True)
    if written and progress.table is None:
        # Which days were written is not known, but rows that the staging table lacks tell.
        differing |= _differing_days(context, staging, list(entry.days), is_exact=False)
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


def _written_since(context: BuildContext, progress: BackfillProgress, mark: Mark) -> list[Window]:
    then = progress.table
    if then is None:
        # Version 0.1.0 staged them, and noted only the second in which it finished.
        if _time(written_at(mark)) < progress.at + timedelta(seconds=1):
            return []
        return [Window(IncrementalByTime(context.table).cutoff_after(reached_day(context, mark)))]
    written = [
        Window(date.fromisoformat(cutoff), date.fromisoformat(until))
        for at, cutoff, until in mark.get("rewrites", ())
        if _time(at) > _time(then["rewritten_at"])
    ]
    if then["at"] != mark.get("at"):
        reached = date.fromisoformat(then["reached"]) if then["reached"] else None
        written.append(Window(IncrementalByTime(context.table).cutoff_after(reached)))
    return written


def _time(text: str | None) -> datetime:
    return datetime.fromisoformat(text) if text else NEVER


def _differing_days(
    context: BuildContext, staging: Relation, days: list[date], is_exact: bool
) -> set[date]:
    """Gives the days that differ. Unless `is_exact`, only the rows' times are compared."""
    if not days:
        return set()
    table, session = context.table, context.session
    program = DaysProgram.of(context.run, table, as_windows(days))
    program.shape = session.columns(table.db_name)
    stored, staged = stored_rows(context, program), program.dialect.sql(staging.name)
    if not is_exact:
        return days_with_rows_lacking(context, program, stored, staged, [program.time])
    moving = context.run.finder(given_to_this_run(context.project)).in_update(table).names
    shared = shared_columns(program, program.shape, session.columns(staging.name))
    columns = [program.dialect.quote(c.name) for c in shared if c.name.lower() not in moving]
    lacking = days_with_rows_lacking(context, program, stored, staged, columns)
    return lacking | days_with_rows_lacking(context, program, staged, stored, columns)
