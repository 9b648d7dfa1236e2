"""Actions: the ways to build a table, one class for each key of `create_action`."""

import inspect
import sys
from collections.abc import Mapping

from napkin_core.hooks import hookimpl
from napkin_core.project.actions.base import Action
from napkin_core.project.actions.full import LoadFile, Multipart, PythonAction, SqlFile
from napkin_core.project.actions.incremental import (
    IncrementalAppend,
    IncrementalByPk,
    IncrementalByTime,
)
from napkin_core.project.plugins import Plugins, place_of_class

BUILT_IN_ACTIONS: Mapping[str, type[Action]] = {
    "sql_file": SqlFile,
    "sql_query": SqlFile,
    "incremental_by_time": IncrementalByTime,
    "incremental_by_pk": IncrementalByPk,
    "incremental_append": IncrementalAppend,
    "multipart": Multipart,
    "load_file": LoadFile,
    "python": PythonAction,
}


@hookimpl
def napkin_actions() -> Mapping[str, type[Action]]:
    return BUILT_IN_ACTIONS


def actions_of(plugins: Plugins) -> dict[str, type[Action]]:
    """The actions of a project, by name."""
    plugins.add_built_in(sys.modules[__name__])
    found = plugins.by_name("napkin_actions", Action)
    return {name: _reporting_errors(kind, plugins) for name, kind in found.items()}


def _reporting_errors(kind: type[Action], plugins: Plugins) -> type[Action]:
    """For a plugin's action, a subclass whose exceptions are shown at the plugin's own line."""
    if kind in BUILT_IN_ACTIONS.values():
        return kind
    guarded = type(kind.__name__, (kind,), {})
    guard = plugins.blame(place_of_class(kind))
    for name in dir(kind):
        owner = next(each for each in kind.__mro__ if name in vars(each))
        if owner.__module__.startswith("napkin_core."):
            continue
        member = vars(owner)[name]
        if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
            setattr(guarded, name, guard(member))
        elif isinstance(member, property) and member.fget:
            setattr(guarded, name, member.getter(guard(member.fget)))
    return guarded
