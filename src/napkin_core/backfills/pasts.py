"""Tables that read their own rows.

While a day is made again, its old rows and those of later days are still in the table. A query
such as `WHERE id NOT IN (SELECT id FROM this)` would find nothing new, and the day would be
emptied. So the query is given only the days before, as it was when the day was first made.
"""

from datetime import date

from napkin_core.backfills.days import Days
from napkin_core.backfills.programs import DaysProgram
from napkin_core.planning.days import stretches
from napkin_core.project.entries import Table
from napkin_core.project.scripts import Window
from napkin_core.running.context import BuildContext


def past_query(work: BuildContext, table: Table, days: Days, day: date) -> str | None:
    """A copy has the days that the backfill has made so far, and `table` has the others."""
    session, before = work.session, [Window(until=day)]
    holders = dict.fromkeys(t for t in (work.table, table) if session.relation(t.db_name))
    programs = [DaysProgram.of(work.run, holder, before) for holder in holders]
    for program in programs:
        program.shape = session.columns(program.table.db_name)
    made = stretches(earlier for earlier in days if earlier < day)
    if len(programs) < 2 or not made:
        return next(
            (f"SELECT * FROM {p.name} WHERE {p.within(before)}" for p in programs[::-1]), None
        )
    copy, own = programs
    names = {column: copy.dialect.quote(column.name) for column in copy.shape.columns}
    kept = (n if own.shape.find(c, own.dialect.columns) else "NULL" for c, n in names.items())
    return (
        f"SELECT {', '.join(names.values())} FROM {copy.name} WHERE {copy.within(made)} "
        f"UNION ALL SELECT {', '.join(kept)} FROM {own.name} "
        f"WHERE {own.within(before)} AND NOT ({own.within(made)})"
    )
