"""A plan as people read it."""

from collections.abc import Iterator

from napkin_core.history.model import duration
from napkin_core.planning.routines import routines_for
from napkin_core.project.entries import Entry, Source, Table
from napkin_core.running.context import RunContext
from napkin_core.running.executor import concurrency
from napkin_core.running.plans import Plan, PlanAction


def plan_lines(run: RunContext, plan: Plan, is_condensed: bool) -> Iterator[str]:
    decisions, work = plan.decisions, plan.work
    inputs = dict.fromkeys(parent for table in work for parent in run.project.graph.parents[table])
    sources = [entry for entry in inputs if isinstance(entry, Source)]
    idle_inputs = [e for e in inputs if isinstance(e, Table) and not decisions[e].is_work]

    def with_action(action: PlanAction) -> list[str]:
        tables = (table for table, decision in decisions.items() if decision.action is action)
        return [_label(table) for table in tables if table not in plan.earlier_sql]

    idle = {
        "Forced tables": [_label(t) for t, decision in decisions.items() if decision.is_forced],
        "Skipped tables": with_action(PlanAction.SKIP),
        "Tables that are up to date": with_action(PlanAction.KEEP),
        "Sources used as inputs": [_as_input(plan, entry) for entry in sources],
        "Tables used as inputs, not updated": [_as_input(plan, entry) for entry in idle_inputs],
    }
    for title, items in idle.items():
        yield from [f"{title}: {len(items)}"] if is_condensed else _section(title, items)
    if plan.earlier_sql:
        notes = [f"{_label(table)}: {note}" for table, note in plan.earlier_sql.items()]
        yield from _section("Tables with rows of earlier SQL", notes)
    if routines := _routines(run, work):
        yield from _section("Routines to publish", routines)
    yield from _section("Tables to update", [f"{_label(t)}: {_why(plan, t)}" for t in work])
    yield f"Estimated run time: {_estimate(run, plan)}"


def _routines(run: RunContext, work: list[Table]) -> list[str]:
    needed = (routine for table in work for routine in routines_for(run.project, table))
    return list(dict.fromkeys(_label(run.project.stand_in(routine)) for routine in needed))


def _as_input(plan: Plan, entry: Entry) -> str:
    is_absent = plan.existing[entry] is None and not entry.name.is_wildcard
    return f"{_label(entry)} (not in the database)" if is_absent else _label(entry)


def _label(entry: Entry) -> str:
    return str(entry.name) if entry.db_name == entry.name else f"{entry.name} -> {entry.db_name}"


def _section(title: str, items: list[str]) -> list[str]:
    return [f"{title}:", *(f"  - {item}" for item in items)] if items else [f"{title}: none"]


def _why(plan: Plan, table: Table) -> str:
    decision, old = plan.decisions[table], plan.existing[table]
    notes = ["incremental"] if decision.action is PlanAction.UPDATE else []
    if old is not None and old.mark is None:
        notes.append("napkin did not create it")
    return decision.reason + (f" ({'; '.join(notes)})" if notes else "")


def _estimate(run: RunContext, plan: Plan) -> str:
    """The longest chain of usual times, or their sum shared among the sessions if that is more."""
    pasts = {table: plan.past.get(str(table.db_name)) for table in plan.work}
    known = {t: past.seconds for t, past in pasts.items() if past and past.seconds is not None}
    if pasts and not known:
        return "unknown, since these tables have no history"
    ends: dict[Entry, float] = {}
    for table in plan.decisions:
        start = max((ends.get(parent, 0) for parent in run.project.graph.parents[table]), default=0)
        ends[table] = start + known.get(table, 0)
    seconds = max([sum(known.values()) / concurrency(run), *ends.values()])
    unknown = len(pasts) - len(known)
    return duration(seconds) + (f", not counting {unknown} with no history" if unknown else "")
