"""Writes a spec that reads a bqetl tree where it lies, with the sources that the tree lacks."""

import glob
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

from napkin_core.authoring.init.bqetl import metadata
from napkin_core.authoring.init.bqetl.checks import assertions_in
from napkin_core.authoring.init.bqetl.tree import Folder, Tree
from napkin_core.common.files import relative, shown
from napkin_core.common.flags import DEFAULT_SPEC
from napkin_core.common.graph import Graph
from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.common.yaml.document import Map
from napkin_core.common.yaml.writer import as_yaml
from napkin_core.diagnostics import Place, UsageError
from napkin_core.project.catalog import Catalog
from napkin_core.project.entries import Source
from napkin_core.project.loaders.discovery import QUERY_FILES, ROUTINE_FILES
from napkin_core.sql.dialects.bigquery import BIGQUERY
from napkin_core.sql.parser.script import Script

LIST = "specs/not-carried-over.txt"
MOST_SHOWN = 3

_READ = ("metadata.yaml", "schema.yaml", "README.md", *ROUTINE_FILES)


class Links:
    """Works out which tables read which, and cuts the cycles among them."""

    def __init__(self, tree: Tree, folders: list[Folder], project: str) -> None:
        self.outside: set[Name] = set()
        self._tree = tree
        self._project = project
        self._folders = {folder.name: folder for folder in folders}
        self._catalog = Catalog(BIGQUERY, None)
        self._place = Place(tree.root)
        for folder in folders:
            self._catalog.add(Source(folder.name, self._place, Map(self._place)))
        self._tasks = {_task_name(folder): folder for folder in folders if folder.is_table}

    def link(self, tables: list[Folder]) -> None:
        parents = {table: self._inputs(table) + self._waits_for(table) for table in tables}
        for table in tables:
            for assertion in table.settings.get("assertions", ()):
                if sql := assertion.get("sql") or assertion.get("must_run"):
                    for reference in Script(Text.made_at(sql, self._place), BIGQUERY).references:
                        self._find(reference.name, table)
        self._cut_cycles(parents)

    def _find(self, name: Name, table: Folder) -> list[Folder]:
        home = Name(table.name.parts[:2], name.case)
        full = self._catalog.completed(name, home)
        if full != name and (len(name.parts) == 1 or home.parts[0].text != self._project):
            table.settings["default_prefix"] = str(home)
        match = self._catalog.find(full, self._place)
        if match is None and all(part.text for part in full.parts):
            self.outside.add(full)
        names = [entry.name for entry in match.entries] if match else []
        return [self._folders[each] for each in names if each in self._folders]

    def _inputs(self, table: Folder) -> list[Folder]:
        found = {name: self._find(name, table) for name in table.query.reads}
        if not table.is_view and any(table in found[name] for name in table.query.first_reads):
            table.settings["ignore"] = ["reads-itself"]
            self._tree.omit("Tables whose first build reads their own rows", table.name)
        return [folder for each in found.values() for folder in each if folder is not table]

    def _waits_for(self, table: Folder) -> list[Folder]:
        found = []
        for task, _ in table.metadata.map("scheduling").each("depends_on"):
            name = str(task.get("task_id") if isinstance(task, Map) else task)
            if name not in self._tasks:
                self._tree.omit("Waits for tasks outside the tree", f"{table.name}: {name}")
            elif self._tasks[name] is not table:
                found.append(self._tasks[name])
        if found:
            table.settings["deps"] = [str(folder.name) for folder in dict.fromkeys(found)]
        return found

    def _cut_cycles(self, parents: dict[Folder, list[Folder]]) -> None:
        """A view needs what it reads to exist, so the edge that is cut is a table's."""
        while True:
            graph = Graph(parents)
            cycle = next(filter(None, map(graph.cycle_through, parents)), None)
            if cycle is None:
                return
            table, parent = min(pairwise(cycle), key=lambda edge: _cost_of_cutting(*edge))
            parents[table] = [other for other in parents[table] if other is not parent]
            if str(parent.name) in table.settings.get("deps", ()):
                table.settings["deps"].remove(str(parent.name))
            table.settings.setdefault("ignore_deps", []).append(str(parent.name))
            self._tree.omit("Cycles, cut with ignore_deps", f"{table.name} reads {parent.name}")


def _cost_of_cutting(table: Folder, parent: Folder) -> tuple[bool, ...]:
    is_read_first = any(parent.name.ends_with(name) for name in table.query.first_reads)
    return table.is_view, is_read_first, "schema.yaml" not in parent.files


def _task_name(folder: Folder) -> str:
    _, dataset, table = folder.path.parts[-3:]
    usual = f"{dataset}__{'__v'.join(table.rsplit('_v', 1))}"
    return str(folder.metadata.map("scheduling").get("task_name") or usual)


def bqetl_spec(given: Path, project: Path, name: str) -> tuple[dict[str, str], str]:
    """The files to write, and what to tell the user."""
    tree = Tree(given)
    folders = list(tree.folders())
    if not any(folder.main or folder.is_routine for folder in folders):
        layout = "<project>/<dataset>/<table>/query.sql"
        raise UsageError(f"{shown(tree.sql)} holds no {layout}; name the root of a bqetl tree")
    document = _SpecWriter(tree, folders, (project / DEFAULT_SPEC).parent).document(name)
    sections = (as_yaml({key: value}) for key, value in document.items() if value)
    files = {DEFAULT_SPEC: "".join(f"\n{s}" if s.count("\n") > 1 else s for s in sections)}
    routines = sum(file in ROUTINE_FILES for folder in folders for file in folder.files)
    counts = f"{len(document['tables']):,} tables and views, and {routines:,} routines"
    summary = f"\nThe spec has {counts}.\n"
    if tree.omissions:
        files[LIST] = tree.omissions_report()
        summary += f"\nNot carried over as it is ({LIST} has it all):\n\n"
        summary += tree.omissions_report(MOST_SHOWN)
    return files, summary


class _SpecWriter:
    def __init__(self, tree: Tree, folders: list[Folder], home: Path) -> None:
        self._tree = tree
        self._folders = folders
        self._home = home
        self._tables = [folder for folder in folders if folder.is_table]
        self._dags = metadata.dags_of(tree)

    def document(self, name: str) -> dict[str, Any]:
        tree, tables = self._tree, self._tables
        projects = Counter(folder.path.parts[-3] for folder in tables or self._folders)
        project = str(tree.defaults.get("project") or projects.most_common(1)[0][0])
        for folder in self._folders:
            self._describe(folder)
        for path in sorted(tree.sql.glob("*/*/dataset_metadata.yaml")):
            tree.omit(f"Files that are not read: {path.name}", tree.relative(path))
        sources = [f for f in self._folders if f.files and not (f.is_table or f.is_routine)]
        links = Links(tree, [*tables, *sources], project)
        links.link(tables)
        return {
            "app_name": name,
            "backend": "BigQuery",
            "default_prefix": project,
            "sql_folder": self._path(tree.root),
            "tests_folder": self._path(tree.root / "tests" / tree.sql.name),
            "tests_format": "bqetl",
            "column_order": "declared",
            "params": self._parameters(),
            "discover": self._discovery(),
            "dags": self._dags,
            "sources": {str(folder.name): folder.settings for folder in sources}
            | {name: {} for name in sorted(map(str, links.outside))},
            "tables": {str(folder.name): folder.settings for folder in tables},
        }

    def _path(self, path: Path) -> str:
        return relative(path, self._home).as_posix()

    def _describe(self, folder: Folder) -> None:
        tree = self._tree
        if folder.is_table:
            self._describe_table(folder)
        else:
            folder.settings = metadata.described(folder)
        if folder.query.obstacle:
            reason = f"{folder.query.obstacle}, so their tables are sources"
            tree.omit(reason, tree.relative(folder.path / str(folder.main)))
        if "schema.yaml" in folder.files and not _is_discovered(folder):
            folder.settings["columns"] = self._path(folder.path / "schema.yaml")
        used = (*_READ, folder.main, *(["checks.sql", "backfill.yaml"] if folder.is_table else []))
        for file in folder.files:
            if file not in used and not (folder.main in folder.parts and file in folder.parts):
                kind = file if file in ("query.py", "checks.sql", "backfill.yaml") else "other"
                tree.omit(f"Files that are not read: {kind}", tree.relative(folder.path / file))

    def _describe_table(self, folder: Folder) -> None:
        tree, query = self._tree, folder.query
        assertions = list(assertions_in(tree, folder)) if "checks.sql" in folder.files else []
        folder.settings = settings = metadata.table_settings(tree, folder, self._dags)
        [(action, options)] = settings.get("create_action", {"sql_file": {}}).items()
        if not _is_discovered(folder) and action != "multipart":
            source = tree.relative(folder.path / str(folder.main))
            settings["create_action"] = {action: {"source": source, **options}}
        if query.has_branches and not action.startswith("incremental"):
            reason = "Whole tables with is_init(), which every run builds as the first does"
            tree.omit(reason, folder.name)
        values = dict.fromkeys(query.blanks, "") | metadata.parameter_values(folder)
        dated = settings.get("schedule", {}).get("date_parameters", ())
        known = {name.lower() for name in (*values, *dated, options.get("date_parameter", ""))}
        for name in sorted(query.parameters - known):
            tree.omit("Parameters that a run needs an --arg for", f"{folder.name}: @{name}")
        settings |= {"vars": values} if values else {}
        settings |= {"assertions": assertions} if assertions else {}

    def _parameters(self) -> dict[str, str]:
        types: dict[str, set[str]] = {}
        for table in self._tables:
            for name, kind in metadata.parameter_types(table).items():
                types.setdefault(name, set()).add(kind)
        for name in (name for name, kinds in types.items() if len(kinds) > 1):
            self._tree.omit("Parameters of several types, which are left untyped", name)
        return {name: min(kinds) for name, kinds in sorted(types.items()) if len(kinds) == 1}

    def _discovery(self) -> dict[str, Any]:
        """Finds files by glob, so that a file added later is checked too."""
        start = glob.escape(self._path(self._tree.sql))
        found: dict[str, list[dict[str, Any]]] = {}
        for kind, names in (("tables", QUERY_FILES), ("routines", ROUTINE_FILES)):
            for name in names:
                holders = [folder for folder in self._folders if name in folder.files]
                others = [
                    glob.escape("/".join([*folder.path.parts[-3:], name]))
                    for folder in holders
                    if kind == "tables" and not (_is_discovered(folder) and folder.main == name)
                ]
                rule = {"files": f"{start}/*/*/*/{name}"} | ({"exclude": others} if others else {})
                if holders:
                    found.setdefault(kind, []).append(rule)
        return found


def _is_discovered(folder: Folder) -> bool:
    """A view that calls itself something else would be found under that name."""
    created = folder.query.creates
    has_its_name = created is None or folder.name.ends_with(created)
    return folder.is_table and folder.main in QUERY_FILES and has_its_name
