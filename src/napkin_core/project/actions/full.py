"""The actions that make the whole table anew on each run."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from napkin_core.common.files import absolute, is_file, missing_file, shown
from napkin_core.common.mapped_text import Text
from napkin_core.common.yaml import setting
from napkin_core.diagnostics import Diagnostic, InputError
from napkin_core.project.actions.base import Action, QueryColumns, TargetTable
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.types.columns import UNKNOWN_SHAPE, Column, Shape, missing_column
from napkin_core.sql.types.sql_type import SqlType

if TYPE_CHECKING:
    from napkin_core.project.project import Project
    from napkin_core.project.spec.model import Spec


class SqlFile(Action):
    """`sql_file` and `sql_query`: the result of a query, as a table or as a view."""


class Multipart(Action):
    """`multipart`: the full join of the part*.sql files of a folder."""

    reads_header = False
    using = setting.texts()

    def folder(self, sql_folder: Path) -> Path:
        nested = "/".join(part.text for part in self.table.name.parts)
        return absolute(nested if self.source is None else self.source, sql_folder)

    def texts(self, sql_folder: Path) -> list[Text]:
        folder = self.folder(sql_folder)
        paths = sorted(folder.glob("part*.sql"), key=_in_natural_order)
        if not paths:
            message = f"{shown(folder)} has no part*.sql"
            raise InputError.at(self.at(Action.source), "missing-file", message)
        return [Text.read(path) for path in paths]

    def shape(self, queries: Sequence[QueryColumns], dialect: Dialect) -> Shape:
        """The columns that are joined on come first."""
        keys: dict[str, Column] = {}
        rest: list[Column] = []
        for part, locate in queries:
            joined_on = []
            for name in self.using:
                column = part.find(name, dialect.columns)
                if column is None and not part.is_open:
                    raise InputError(missing_column(name, locate(), "this part", part))
                joined_on.append(column := column or Column(name, exact=False))
                first = keys.setdefault(name, column)
                keys[name] = first._replace(type=_common_type(first.type, column.type))
            for column in (column for column in part.columns if column not in joined_on):
                if Shape(tuple(rest)).find(column, dialect.columns):
                    message = f'an earlier part has a column "{column.name}" too'
                    raise InputError.at(locate(), "duplicate-column", message)
                rest.append(column)
        return Shape((*keys.values(), *rest), any(part.is_open for part, _ in queries))

    def wrong_types(self, queries: Sequence[QueryColumns], dialect: Dialect) -> list[Diagnostic]:
        for number, (part, locate) in enumerate(queries[1:], 1):
            earlier = self.shape(queries[:number], dialect)
            for name, key in zip(self.using, earlier.columns, strict=False):
                column = part.find(name, dialect.columns)
                if column is None or not (column.type.is_known and key.type.is_known):
                    continue
                if not _common_type(key.type, column.type).is_known:
                    types = f"{column.type.sql(dialect)} here, and {key.type.sql(dialect)}"
                    message = f'"{name}" is {types} in an earlier part'
                    raise InputError.at(locate(), "type-mismatch", message)
        return []

    def select(self, target: TargetTable, queries: Sequence[Text]) -> list[str | Text]:
        using = ", ".join(map(target.column, self.using))
        names = "*" if target.shape.is_open else ", ".join(map(target.column, target.shape.names))
        pieces: list[str | Text] = [f"SELECT {names}\nFROM (\n", queries[0], "\n) AS part1"]
        for number, query in enumerate(queries[1:], 2):
            pieces += ["\nFULL JOIN (\n", query, f"\n) AS part{number} USING ({using})"]
        return pieces


class LoadFile(Action):
    """`load_file`: the rows of a data file, read by the declared columns. See run/loads.py."""

    is_made_by_sql = reads_header = False

    def texts(self, sql_folder: Path) -> list[Text]:
        return []

    def data_file(self, spec: "Spec") -> Path:
        return spec.path(self.source or "", self.at(Action.source))

    def check(self, project: "Project") -> None:
        super().check(project)
        if not is_file(path := self.data_file(project.spec)):
            raise missing_file(path, self.at(Action.source))

    def shape(self, queries: Sequence[QueryColumns], dialect: Dialect) -> Shape:
        return self.table.contract or UNKNOWN_SHAPE


class PythonAction(Action):
    """`python`: what a function yields for each row of a query. See run/python_action.py."""

    is_made_by_sql = reads_header = False
    function = setting.text("")

    def check(self, project: "Project") -> None:
        super().check(project)
        project.spec.plugins.require_function(self.function, self.at(PythonAction.function))

    def shape(self, queries: Sequence[QueryColumns], dialect: Dialect) -> Shape:
        return self.table.contract or UNKNOWN_SHAPE


def _common_type(one: SqlType, other: SqlType) -> SqlType:
    # Commands that only load the project should not have to import the analyzer.
    from napkin_core.sql.analyzer.coercion import common_supertype

    return common_supertype(one, other)


def _in_natural_order(path: Path) -> list[str]:
    return [piece.zfill(20) for piece in re.split(r"(\d+)", path.stem)]
