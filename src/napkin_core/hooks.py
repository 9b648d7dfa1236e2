"""The hooks that plugins implement. napkin's own preprocessors and checks use them too."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import pluggy

if TYPE_CHECKING:
    import jinja2

    from napkin_core.checks.model import Check
    from napkin_core.common.names import Name
    from napkin_core.project.actions.base import Action
    from napkin_core.project.loaders.base import Loader
    from napkin_core.project.project import Project
    from napkin_core.sandbox.dry_runs import DryRuns
    from napkin_core.sql.dialect import Dialect
    from napkin_core.warehouses.model import Opener, Session

hookspec = pluggy.HookspecMarker("napkin")
hookimpl = pluggy.HookimplMarker("napkin")
"""Marks a hook in a plugin. It takes pluggy's `wrapper`, `tryfirst`, `trylast` and `specname`."""

Rename = Callable[["Name"], "Name"]
Preprocessor = Callable[[Mapping[str, Any], Mapping[str, Any]], Rename]
"""Takes its settings in the spec and the command line's arguments; a ValueError refuses them."""


class Option(NamedTuple):
    """`--NAME VALUE` for napkin and `--napkin-NAME VALUE` for pytest. It acts as an `--arg`."""

    name: str
    help: str = ""
    default: str | None = None

    @property
    def variable(self) -> str:
        return self.name.replace("-", "_")


class Hooks:
    """The specifications of the hooks."""

    @hookspec
    def napkin_options(self) -> Iterable[Option]:
        """Extra command-line options."""
        raise NotImplementedError

    @hookspec
    def napkin_template_environment(self, environment: "jinja2.Environment") -> None:
        """Add filters, tests and globals for Jinja templates."""
        raise NotImplementedError

    @hookspec
    def napkin_loaders(self) -> Mapping[str, "type[Loader]"]:
        """Ways to find tables, sources and routines, by the key of the spec that each owns."""
        raise NotImplementedError

    @hookspec
    def napkin_tables(self, variables: Mapping[str, Any]) -> Mapping[str, Mapping[str, Any]]:
        """More tables, by name, each with the settings that it would have in the spec."""
        raise NotImplementedError

    @hookspec
    def napkin_preprocessors(self) -> Mapping[str, Preprocessor]:
        """Preprocessors that the spec may name."""
        raise NotImplementedError

    @hookspec
    def napkin_dialects(self) -> Iterable["Dialect"]:
        """Dialects of SQL that the spec's `parser_dialect` may name."""
        raise NotImplementedError

    @hookspec
    def napkin_actions(self) -> Mapping[str, "type[Action]"]:
        """Ways to build a table, by the name that `create_action` gives each."""
        raise NotImplementedError

    @hookspec
    def napkin_warehouses(self) -> Mapping[str, "Opener"]:
        """Ways to open a database, by the scheme of its URL."""
        raise NotImplementedError

    @hookspec
    def napkin_connect(self, session: "Session") -> None:
        """Prepare each new connection to the real database. Checks make none."""
        raise NotImplementedError

    @hookspec
    def napkin_checks(self, project: "Project", dry_runs: "DryRuns") -> Iterable["Check"]:
        """More checks. Leave the work to each check's function, which runs only if selected."""
        raise NotImplementedError
