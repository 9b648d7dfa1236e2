"""Actions: the ways to build a table, one class for each key of `create_action`."""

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
from napkin_core.project.plugins import Plugins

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
    plugins.add_built_in(sys.modules[__name__])
    return plugins.subclasses("napkin_actions", Action)
