"""What a lineage command is about: a spec, a StairLight folder or saved maps."""

import argparse
import json
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from napkin_core.checks.lineage.table_map import Map, lineage_gaps, load_maps, map_of
from napkin_core.checks.lineage.unaccounted import unmapped_files
from napkin_core.cli.logs import log
from napkin_core.cli.options import load_project, request_of
from napkin_core.common.errors import InputError, UsageError
from napkin_core.common.files import absolute, read_text, shown, write_output
from napkin_core.common.flags import DEFAULT_SPEC
from napkin_core.common.results import all_in_full, as_message, counted
from napkin_core.diagnostics import Diagnostic, Severity, listing
from napkin_core.plan.selection import chosen, select
from napkin_core.project.entries import Table
from napkin_core.project.loaders.stairlight import Config, config_in
from napkin_core.project.loaders.stairlight_project import MappedProject
from napkin_core.project.project import Project
from napkin_core.sandbox.dry_runs import DryRuns

if TYPE_CHECKING:
    from napkin_core.checks.suite import Suite


class LineageSource:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        given = vars(options)
        files = [*given.get("spec_steps_maps", ()), *given.get("later_spec_steps_maps", ())]
        self._maps = [absolute(file, Path.cwd()) for file in files]
        if self._maps and "save" in given:
            raise UsageError("give --save or --load, not both")
        if self._maps and options.selector_steps:
            raise UsageError("selectors need a spec, and a saved map has none")
        if (self._maps or "config" in given) and options.extra:
            raise UsageError(f"unrecognized arguments: {' '.join(options.extra)}")
        self.project = None if self._maps else _project(options)
        if "save" in given:
            file, text = Path(options.save), json.dumps(self.links, indent=2) + "\n"
            write_output(file, text, lambda _: _is_saved_map(file), "overwrite" in given)

    def required_project(self, purpose: str) -> Project:
        if self.project is None:
            raise UsageError(f"{purpose} needs the SQL, and a saved map has none")
        return self.project

    @cached_property
    def tables(self) -> list[Table]:
        return chosen(select(self.project, self._options.selector_steps)) if self.project else []

    @cached_property
    def links(self) -> Map:
        return map_of(self.project, self.tables) if self.project else load_maps(self._maps)

    @cached_property
    def dry_runs(self) -> DryRuns:
        return DryRuns(self.required_project("the lineage of a column"))

    @cached_property
    def suite(self) -> "Suite | None":
        from napkin_core.checks.suite import Suite

        return Suite(self.project) if self.project else None

    def gaps(self, names: Iterable[str]) -> list[Diagnostic]:
        """Why the map may be wrong about these tables."""
        project = self.project
        if project is None:
            return []
        tables = [self._by_name[name] for name in names if name in self._by_name]
        found = [d for table in tables for d in lineage_gaps(self.dry_runs, table)]
        if isinstance(project, MappedProject):
            hint = f"the SQL is read as {project.dialect.title}; --dialect names another"
            found = [replace(d, hint=hint) if d.code == "syntax-error" else d for d in found]
            found += [d for table in tables for d in project.warnings(table)]
            found += project.config.notes
        return found

    @cached_property
    def _by_name(self) -> dict[str, Table]:
        return {self._options.redactor(str(table.name)): table for table in self.tables}

    def report_gaps(self, names: Iterable[str], more: Iterable[Diagnostic] = ()) -> int:
        """Gives the exit status: 1 if the answer may lack something."""
        gaps = [*self.gaps(names), *more]
        if isinstance(self.project, MappedProject):
            # StairLight's way is to map a folder bit by bit, and `check` is what fails.
            gaps = [replace(gap, severity=Severity.WARNING) for gap in gaps]
            if paths := unmapped_files(self.project):
                files = counted(len(paths), "file")
                log.warning(
                    "the mapping has no table for %s: %s", files, listing(map(shown, paths))
                )
        self.tell(gaps)
        return int(any(gap.is_error for gap in gaps))

    def tell(self, problems: Iterable[Diagnostic]) -> None:
        unique = {(problem.code, problem.place): problem for problem in problems}.values()
        if text := all_in_full(as_message(d, self._options.redactor) for d in unique):
            print(text, file=sys.stderr)


def _project(options: argparse.Namespace) -> Project:
    steps, folder = request_of(options).steps, vars(options).get("config")
    if folder is None and not steps and not Path(DEFAULT_SPEC).exists() and config_in(Path()):
        folder = "."
    if folder is None:
        if "dialect" in options:
            raise UsageError("--dialect goes with -c; a spec has parser_dialect")
        return load_project(options)
    if steps:
        raise UsageError(f"--{steps[0].flag} is for a spec, and -c reads none")
    config = Config(absolute(folder, Path.cwd()))
    return MappedProject(config, vars(options).get("dialect", "bigquery"), options.redactor)


def _is_saved_map(file: Path) -> bool:
    """A dump's lineage.json can be loaded too, but holds more than a map."""
    try:
        links = load_maps([file])
    except InputError:
        return False
    return bool(links == json.loads(read_text(file)))
