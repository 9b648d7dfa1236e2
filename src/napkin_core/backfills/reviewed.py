"""The reviewed flow: an entry's staging table, the backup, and the swap."""

from functools import partial
from itertools import count

from napkin_core.backfills.builds import DaysBuild
from napkin_core.backfills.days import obstacle
from napkin_core.backfills.entries import COMPLETE, INITIATE, BackfillEntry
from napkin_core.backfills.jobs import copy_at
from napkin_core.backfills.later_writes import refuse_later_writes
from napkin_core.backfills.programs import DaysProgram, SwapProgram
from napkin_core.backfills.progress import BackfillProgress
from napkin_core.backfills.rules import DayRules
from napkin_core.errors import InputError
from napkin_core.names import Name
from napkin_core.planning.days import in_words, stretches
from napkin_core.running.audits import audit
from napkin_core.running.context import BuildContext, RunContext
from napkin_core.running.ownership import claim
from napkin_core.running.preconditions import refuse_hidden_rows
from napkin_core.warehouses.model import Relation, Session, comment_with
from napkin_core.warehouses.side_tables import side_table

_BEFORE_ANY_CHANGE = ("broken-", "contract-mismatch", "unsafe-update")
"""After another failure, an engine with no transaction round a build may have the new rows."""


def staging_name(session: Session, entry: BackfillEntry) -> Name:
    return side_table(session, entry.table.db_name, f"backfill_{entry.date:%Y%m%d}")


def backup_name(session: Session, entry: BackfillEntry, number: int = 1) -> Name:
    ending = f"_{number}" if number > 1 else ""
    return side_table(session, entry.table.db_name, f"backup_{entry.date:%Y%m%d}{ending}")


def is_staged(entry: BackfillEntry, staging: Relation | None) -> bool:
    progress = BackfillProgress.of(staging)
    return progress is not None and progress.done >= set(entry.days)


def needs_work(run: RunContext, session: Session, entry: BackfillEntry) -> bool:
    """By what the run has seen of the database."""
    staging = run.present.get(session.key(staging_name(session, entry)))
    if entry.status == INITIATE:
        return not is_staged(entry, staging)
    return entry.status == COMPLETE and staging is not None


def swap(
    work: BuildContext, entry: BackfillEntry, is_checked: bool
) -> tuple[int | None, Name | None]:
    """Gives the number of rows, and the backup. After an interrupt it may be run again."""
    session, name = work.session, staging_name(work.session, entry)
    if reason := obstacle(entry.table, entry.days):
        raise InputError.at(entry.place, "bad-backfill", reason)
    old = claim(work, entry.table.db_name)
    staging = claim(BuildContext(work.run, copy_at(entry.table, name), session), name)
    session.subject = entry.table.db_name
    if staging is None or not is_staged(entry, staging):
        progress = BackfillProgress.of(staging)
        missing = in_words(day for day in entry.days if not progress or day not in progress.done)
        hint = f"make the entry {INITIATE} again, and run `napkin backfill initiate`"
        raise InputError.at(entry.place, "bad-backfill", f"{name} lacks {missing}", hint)
    program = SwapProgram.of(work.run, entry.table, stretches(entry.days))
    program.rows_at = name
    if old:
        refuse_hidden_rows(work, old.name)
        refuse_later_writes(work, entry, old, staging)
    backup = _back_up(session, entry) if old else None
    progress = BackfillProgress.of(staging)
    sql = progress.table.get("sql") if progress and progress.table else None
    check = partial(_audit, work, entry, program) if is_checked else lambda _: None
    try:
        rows = DaysBuild(work, program, check, set(entry.days), {}, sql).run()
    except InputError as error:
        if backup and error.diagnostics[0].code.startswith(_BEFORE_ANY_CHANGE):
            session.drop(backup)
        raise
    session.drop(staging)
    return rows, backup and backup.name


def _back_up(session: Session, entry: BackfillEntry) -> Relation:
    """Never over an earlier one, which an interrupted swap may have left as the only copy."""
    names = (backup_name(session, entry, number) for number in count(1))
    backup = Relation(next(name for name in names if not session.relation(name)), "TABLE")
    table = session.dialect.sql(entry.table.db_name)
    with session.transaction():
        session.copy_table(entry.table.db_name, backup.name)
        session.set_comment(backup, comment_with("", {"backup_of": table}))
    return backup


def _audit(work: BuildContext, entry: BackfillEntry, program: DaysProgram, rows_at: Name) -> None:
    rules = DayRules(work.project, entry.table)
    audit(work, program, rows_at, partial(rules.of_swap, program))
    for day in entry.days if rules.has_dated else ():
        audit(work, DaysProgram.of(work.run, entry.table, stretches([day])), rows_at, rules.dated)
