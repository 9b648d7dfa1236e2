"""The engine behind pytest-napkin and the `napkin` command. It never imports pytest.

This module is the public API. Each name is imported when it is first used, so that a command
pays only for what it needs.
"""

from typing import TYPE_CHECKING, Any

API = {
    "Validating and running": {
        "checks.suite": ["validate", "ValidationResult"],
        "common.results": ["Result", "Message"],
        "run.runner": ["Runner"],
        "run.plans": ["Plan"],
        "run.results": ["RunResult", "BuildResult", "BackfillResult", "Status", "RunListener"],
        "diagnostics": ["InputError", "UsageError", "DatabaseError"],
    },
    "At the prompt": {"cli.repl": ["Workbench", "Rows"]},
    "Hooks": {"hooks": ["Hooks", "Option", "hookimpl"]},
    "Checks": {
        "checks.model": ["Check", "Blocked"],
        "diagnostics": ["Diagnostic", "Severity", "Place"],
        "sandbox.dry_runs": ["DryRuns", "DryRun"],
    },
    "The project": {
        "project.project": ["Project", "TableSql"],
        "common.flags": ["Request"],
        "project.entries": ["Entry", "Table", "Source"],
        "common.graph": ["Graph"],
        "common.names": ["Name"],
        "sql.types.columns": ["Shape", "Column", "Declaration"],
    },
    "Actions": {
        "project.actions.base": ["Action", "TargetTable"],
        "project.actions.incremental": ["IncrementalAction", "IncrementalByTime", "Merge"],
        "common.yaml": ["setting"],
    },
    "Loaders": {"project.loaders.base": ["Loader"], "common.mapped_text": ["Text"]},
    "Dialects": {
        "sql.dialect": ["Dialect"],
        "sql.format.tokens": ["Lexicon"],
        "sql.dialects.generic": ["GenericDialect"],
    },
    "Databases": {"warehouses.model": ["Warehouse", "Session"]},
}
"""The public names by their modules, in the sections of `napkin docs --api`."""

_MODULES = {
    name: f"napkin_core.{module}"
    for section in API.values()
    for module, names in section.items()
    for name in names
}

if TYPE_CHECKING:
    # `as` tells type checkers that a name is exported.
    # isort: off
    from napkin_core.checks.model import Blocked as Blocked, Check as Check
    from napkin_core.checks.suite import ValidationResult as ValidationResult, validate as validate
    from napkin_core.cli.repl import Rows as Rows, Workbench as Workbench
    from napkin_core.diagnostics import DatabaseError as DatabaseError
    from napkin_core.diagnostics import InputError as InputError
    from napkin_core.diagnostics import UsageError as UsageError
    from napkin_core.common.flags import Request as Request
    from napkin_core.common.graph import Graph as Graph
    from napkin_core.common.mapped_text import Text as Text
    from napkin_core.common.names import Name as Name
    from napkin_core.common.results import Message as Message, Result as Result
    from napkin_core.common.yaml import setting as setting
    from napkin_core.diagnostics import Diagnostic as Diagnostic, Place as Place
    from napkin_core.diagnostics import Severity as Severity
    from napkin_core.hooks import Hooks as Hooks, Option as Option, hookimpl as hookimpl
    from napkin_core.project.actions.base import Action as Action, TargetTable as TargetTable
    from napkin_core.project.actions.incremental import IncrementalAction as IncrementalAction
    from napkin_core.project.actions.incremental import IncrementalByTime as IncrementalByTime
    from napkin_core.project.actions.incremental import Merge as Merge
    from napkin_core.project.entries import Entry as Entry, Source as Source, Table as Table
    from napkin_core.project.loaders.base import Loader as Loader
    from napkin_core.project.project import Project as Project, TableSql as TableSql
    from napkin_core.run.plans import Plan as Plan
    from napkin_core.run.results import BackfillResult as BackfillResult, BuildResult as BuildResult
    from napkin_core.run.results import RunListener as RunListener, RunResult as RunResult
    from napkin_core.run.results import Status as Status
    from napkin_core.run.runner import Runner as Runner
    from napkin_core.sandbox.dry_runs import DryRun as DryRun, DryRuns as DryRuns
    from napkin_core.sql.dialect import Dialect as Dialect
    from napkin_core.sql.dialects.generic import GenericDialect as GenericDialect
    from napkin_core.sql.format.tokens import Lexicon as Lexicon
    from napkin_core.sql.types.columns import Column as Column, Declaration as Declaration
    from napkin_core.sql.types.columns import Shape as Shape
    from napkin_core.warehouses.model import Session as Session, Warehouse as Warehouse
else:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(__import__(_MODULES[name], fromlist=[name]), name)

    def __dir__() -> list[str]:
        return __all__
