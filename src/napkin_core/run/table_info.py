"""What the spec and the database say about tables, as data for `list` and `query info`."""

from typing import Any

from napkin_core.common.files import shown
from napkin_core.diagnostics import InputError
from napkin_core.project.entries import Entry, Table
from napkin_core.project.project import Project
from napkin_core.run.ad_hoc import bytes_processed
from napkin_core.run.context import RunContext, log
from napkin_core.run.fingerprints import earlier_sql_note
from napkin_core.run.marks import written_at
from napkin_core.run.released_marks import upgraded
from napkin_core.warehouses.model import Relation, Session

Facts = dict[str, Any]


def spec_facts(project: Project, table: Table) -> Facts:
    schedule, dag = dict(table.schedule.settings), project.spec.dags.get(table.schedule.dag)
    if dag and dag.schedule_interval is not None:
        schedule["schedule_interval"] = dag.schedule_interval
    dag_owners = [dag.owner] if dag and dag.owner is not None else []
    return {
        "name": str(table.name),
        "db_name": str(table.db_name),
        "description": table.description,
        "file": shown(project.file_of(table)),
        "target": project.target(table),
        "action": table.action,
        "owners": list(table.owners or dag_owners),
        "tags": list(table.tags),
        "schedule": schedule or None,
        "inputs": [str(entry.name) for entry in project.graph.parents[table]],
    }


def add_last_updates(run: RunContext, session: Session, facts: dict[Table, Facts]) -> None:
    relations = session.relations_near([table.db_name for table in facts])
    marks = {session.key(relation.name): relation.mark for relation in relations}
    for table, each in facts.items():
        mark = marks.get(session.key(table.db_name))
        each["last_updated"] = written_at(mark)
        if table.is_incremental:
            each["earlier_sql"] = earlier_sql_note(run.project, table, upgraded(run, table, mark))


def add_costs(run: RunContext, facts: dict[Table, Facts]) -> None:
    for table, each in facts.items():
        try:
            each["bytes_processed"] = bytes_processed(run, table)
        except InputError as error:
            each["bytes_processed"] = None
            log.warning("the cost of %s is not known: %s", table.name, error)


def relation_facts(project: Project, session: Session) -> list[Facts]:
    """Describes every table and view in the database, with what the spec calls it."""
    entries = {session.key(entry.db_name): entry for entry in project.graph.parents}
    return [_described(r, entries.get(session.key(r.name))) for r in session.relations()]


def _described(relation: Relation, entry: Entry | None) -> Facts:
    role = "table" if isinstance(entry, Table) else "source"
    return {
        "name": str(relation.name),
        "kind": relation.kind.lower(),
        "spec_name": str(entry.name) if entry else None,
        "role": role if entry else None,
        "built_at": written_at(relation.mark),
    }
