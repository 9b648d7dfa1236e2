"""What a table's query would read, by a dry run on the engine."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

from napkin_core.errors import InputError
from napkin_core.planning.own_sql import require_parameters
from napkin_core.project.entries import Table
from napkin_core.project.scripts import Window
from napkin_core.running.context import BuildContext, RunContext


def bytes_processed(run: RunContext, table: Table) -> int | None:
    """An incremental table that exists is costed as an update, and one by time for yesterday."""
    if table.action == "load_file":
        return 0
    today = datetime.now(UTC).date()
    window = Window(today - timedelta(1), today) if table.action == "incremental_by_time" else None
    with closing(run.warehouse.session()) as session:
        work = BuildContext(run, table, session)
        is_init = not (table.is_incremental and session.relation(table.db_name))
        program = run.program(table, is_init, window)
        if problems := run.project.sql(table).problems:
            raise InputError(*problems)
        for script in program.scripts:
            require_parameters(script, program.values)
        statements = [step.sql for step in program.prelude()]
        costs = []
        for query in program.own_queries():
            with work.blaming(query):
                costs.append(session.bytes_read_by([*statements, query.value]))
        return None if None in costs else sum(filter(None, costs))
