"""The lineage as one interactive, self-contained HTML page."""

from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from napkin_core.artifacts.graphs import Box, Drawing
from napkin_core.checks.lineage.columns import ColumnLineage, Edge, is_telling
from napkin_core.checks.suite import Suite
from napkin_core.common.files import shown
from napkin_core.common.results import Result, all_in_full, why_blocked
from napkin_core.diagnostics import InputError
from napkin_core.project.entries import Entry, Table
from napkin_core.sql.types.columns import Column

_SCRIPTS = ("lineage_layout.js", "lineage_views.js", "lineage_canvas.js", "lineage_panel.js")

Facts = dict[str, Any]


def as_page(drawing: Drawing, suite: Suite | None, start: tuple[str, str | None] | None) -> str:
    """With no suite, as for a saved map, the page has only the tables."""
    tables: list[Facts] = [{"name": b.name, "kind": b.kind, "inputs": []} for b in drawing.boxes]
    for read, reader in drawing.arrows:
        tables[reader]["inputs"].append(read)
    data: Facts = {"title": "Saved map", "tables": tables, "start": start, "checks": []}
    if suite:
        details = _Details(suite, drawing.boxes)
        for facts, box in zip(tables, drawing.boxes, strict=True):
            facts |= details.of(box.entry) if box.entry else {}
        data |= {"title": suite.project.spec.name, "checks": details.checks.get(None, [])}
        data = {key: suite.project.masker.data(value) for key, value in data.items()}
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.from_string(_resource("lineage.html")).render(
        data=data, style=_resource("lineage.css"), script="\n".join(map(_resource, _SCRIPTS))
    )


def _resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


class _Details:
    def __init__(self, suite: Suite, boxes: list[Box]) -> None:
        self._project = suite.project
        self._lineage = ColumnLineage(suite.dry_runs)
        self._positions = {box.entry: position for position, box in enumerate(boxes)}
        self.checks: dict[Entry | None, list[Facts]] = {}
        for check in suite.checks.values():
            if check.table is None or check.table in self._positions:
                name = check.path[-1] if check.table else check.id
                self.checks.setdefault(check.table, []).append(_check(name, suite.result(check)))

    def of(self, entry: Entry) -> Facts:
        shape = self._lineage.dry_runs.shape_of(entry)
        facts = {
            "dbName": str(entry.db_name),
            "description": entry.description,
            "tags": list(entry.tags),
            "key": list(entry.key),
            "columns": [self._column(column) for column in shape.columns],
            "isOpen": shape.is_open,
        }
        if not isinstance(entry, Table):
            return facts
        return facts | {
            "action": entry.action,
            "checks": self.checks.get(entry, []),
            "files": (texts := list(self._files(entry))),
            "flows": list(self._flows(entry, [text["path"] for text in texts])),
        }

    def _column(self, column: Column) -> Facts:
        kind = column.type.sql(self._project.dialect) if column.type.is_known else ""
        facts: Facts = {"name": column.name, "type": kind}
        if declared := column.declaration:
            facts |= {"description": declared.description, "tags": list(declared.tags)}
        return facts

    def _files(self, table: Table) -> Iterator[Facts]:
        with suppress(InputError):
            for text in self._project.scripts.sources(table):
                start, sql = text.locate(0), self._project.masker(text.value.rstrip())
                yield {"path": shown(start.file), "line": start.line, "text": sql}

    def _flows(self, table: Table, paths: list[str]) -> Iterator[list[Any]]:
        """Encodes each edge as a list, since a thousand tables have tens of thousands."""
        names: dict[Path, str] = {}
        for edge in self._lineage.into(table):
            if edge.source.entry in self._positions and is_telling(edge):
                place = edge.place
                path = names[place.file] = names.get(place.file) or shown(place.file)
                file = paths.index(path) if path in paths else -1
                ends = [self._positions[edge.source.entry], edge.source.column, edge.target.column]
                facts = [edge.role.value, int(edge.is_certain), file, place.line]
                yield [*ends, *facts, *_struct_paths(edge)]


def _struct_paths(edge: Edge) -> list[Any]:
    flow = edge.flow
    is_plain = flow.is_intact and not flow.source_path and not flow.target_path
    return [] if is_plain else [int(flow.is_intact), list(flow.source_path), list(flow.target_path)]


def _check(name: str, result: Result) -> Facts:
    blocked = [why_blocked(result)] if "blocked_by" in result else []
    message = "\n".join([*blocked, all_in_full(result["diagnostics"])]).strip()
    return {"name": name, "outcome": result["outcome"], "message": message}
