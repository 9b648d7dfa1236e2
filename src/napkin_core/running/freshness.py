"""Whether a table was built from its inputs as they now stand."""

import hashlib
from datetime import UTC, datetime

from napkin_core.project.entries import Table
from napkin_core.running.context import RunContext
from napkin_core.warehouses.model import Mark

NEVER = datetime.min.replace(tzinfo=UTC)


def input_tables(run: RunContext, table: Table) -> list[Table]:
    """Those that it reads, directly or through views."""
    inputs = list(run.project.graph.parents.get(table, ()))
    for entry in inputs:
        if isinstance(entry, Table) and run.project.target(entry) == "view":
            inputs += [above for above in run.project.graph.parents[entry] if above not in inputs]
    return [entry for entry in inputs if isinstance(entry, Table)]


def inputs_digest(run: RunContext, table: Table) -> str:
    """Of the last write to each, as far as this run has seen. Take it before reading them."""
    marks = (run.marks.get(entry) or {} for entry in input_tables(run, table))
    writes = sorted(str([mark.get("at"), rewritten_at(mark)]) for mark in marks)
    return hashlib.sha256("".join(writes).encode()).hexdigest()[:8]


def built_at(mark: Mark | None) -> datetime:
    """By a run. A backfill does not count."""
    return datetime.fromisoformat(mark["at"]) if mark and mark.get("at") else NEVER


def rewritten_at(mark: Mark | None) -> str | None:
    """When days from before the usual window were last written, as by a backfill."""
    return mark["rewrites"][-1][0] if mark and mark.get("rewrites") else None


def written_at(mark: Mark | None) -> str | None:
    """By a run or a backfill, whichever was later."""
    times = (mark and mark.get("at"), rewritten_at(mark))
    return max(map(str, filter(None, times)), key=datetime.fromisoformat, default=None)
