"""Digests of what decides a table's rows, but for the rows of its inputs."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from napkin_core.common.errors import InputError
from napkin_core.common.mapped_text import Text
from napkin_core.plan.programs import Program
from napkin_core.project.actions import BUILT_IN_ACTIONS
from napkin_core.project.actions.full import LoadFile, PythonAction
from napkin_core.project.entries import Table
from napkin_core.run.context import RunContext

_LAYOUT = ("partition_by", "cluster_by", "labels", "diststyle", "distkey", "sortkey")

Translate = Callable[[Table, Text, Iterable[Text]], Text]


def fingerprint(run: RunContext, table: Table) -> str | None:
    """None if its SQL cannot be read."""
    outside = data_file_digest(run, table) + code_digest(run, table).encode()
    return fingerprint_of(run, table, as_written, outside)


def fingerprint_of(
    run: RunContext, table: Table, translate: Translate, outside: bytes
) -> str | None:
    """`outside` stands for what is no SQL, and counts only where `if_changed` asks."""
    try:
        texts = list(_statements(run, table, translate))
    except InputError:
        return None
    options = table.options | {"source": None, "query": None, "vars": None}
    declared = table.contract.columns if table.contract and not table.is_made_by_sql else ()
    columns = [(column.name, column.type) for column in declared]
    facts: list[object] = [
        [options, table.action, table.key],
        run.project.target(table),
        texts,
        columns,
    ]
    if layout := {key: table.settings[key] for key in _LAYOUT if key in table.settings}:
        facts.append(layout)
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
    if is_built_if_changed(table):
        digest.update(outside)
    return digest.hexdigest()[:16]


def is_built_if_changed(table: Table) -> bool:
    return "if_changed" in (table.settings.get("update_strategy") or ())


def as_written(table: Table, text: Text, earlier: Iterable[Text]) -> Text:
    """Untranslated, so that a better translation does not make a table count as changed."""
    return text


def _statements(run: RunContext, table: Table, translate: Translate) -> Iterator[str]:
    for routine in run.project.sql(table).routines:
        if routine.statement:
            yield routine.statement.text.value[slice(*routine.statement.extent)]
    for is_init in (True, False) if table.is_incremental else (True,):
        program: Program = replace(run.program(table, is_init), translate=translate)
        yield from (step.sql for step in (*program.hooks("pre_hooks"), *program.prelude()))
        yield from (query.value for query in program.own_queries())
        yield from (step.sql for step in (*program.epilogue(), *program.hooks("post_hooks")))


def data_file_digest(run: RunContext, table: Table) -> bytes:
    if not isinstance(table.create_action, LoadFile) or not is_built_if_changed(table):
        return b""
    path = LoadFile(table).data_file(run.project.spec)
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return b""


def code_digest(run: RunContext, table: Table) -> str:
    """Of the plugins that its action and hooks call, and of those that set up each session."""
    action = table.create_action
    names = [name for name, _ in run.project.scripts.hook_functions(table)]
    if isinstance(action, PythonAction):
        names.insert(0, action.function)
    if type(action) not in BUILT_IN_ACTIONS.values():
        names.append(type(action).__name__)
    return run.project.spec.plugins.source_digest([*names, "napkin_connect"])
