"""An update on an engine that stages: the table as it would be, and the step that makes it so."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from napkin_core.common.names import Name
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.syntax import Merging


class Merged(NamedTuple):
    """A column, and its value in a row that stays and in one of the batch. All are SQL."""

    name: str
    kept: str
    new: str


@dataclass
class Merge:
    dialect: Dialect
    table: Name
    batch: Name
    columns: Sequence[Merged]
    window: str | None = None
    """A test of the rows that the batch replaces."""
    keys: Sequence[str] = ()
    """With neither these nor a window, the batch is only added."""
    every_row: str = "TRUE"
    """A table may refuse to be read without a test of its partitions."""

    def __post_init__(self) -> None:
        self._table, self._batch = map(self.dialect.sql, (self.table, self.batch))
        self._names = ", ".join(column.name for column in self.columns)
        values = ", ".join(f"{column.new} AS {column.name}" for column in self.columns)
        self._rows = f"SELECT {values} FROM {self._batch}"

    def outcome(self) -> str:
        tests = [self.every_row]
        if self.window:
            tests.append(f"NOT COALESCE({self.window}, FALSE)")
        elif self.keys:
            same = " AND ".join(f"batch.{key} = kept.{key}" for key in self.keys)
            tests.append(f"NOT EXISTS (SELECT 1 FROM {self._batch} AS batch WHERE {same})")
        values = ", ".join(f"{column.kept} AS {column.name}" for column in self.columns)
        kept = f"SELECT {values} FROM {self._table} AS kept WHERE {' AND '.join(tests)}"
        return f"{kept}\nUNION ALL\n{self._rows}"

    def statements(self) -> list[str]:
        """More than one only where they can share a transaction."""
        insert = f"INSERT INTO {self._table} ({self._names})\n{self._rows}"
        if not (self.window or self.keys):
            return [insert]
        if self.dialect.syntax.merging is Merging.DELETE:
            return [self._delete(), insert]
        if self.window and self.dialect.syntax.merging is Merging.REPLACE_WHERE:
            return [f"INSERT INTO {self._table} REPLACE WHERE {self.window}\n{self._rows}"]
        return [self._merge()]

    def _delete(self) -> str:
        if self.window:
            return f"DELETE FROM {self._table} WHERE {self.window}"
        same = " AND ".join(f"batch.{key} = {self._table}.{key}" for key in self.keys)
        return f"DELETE FROM {self._table} USING {self._batch} AS batch WHERE {same}"

    def _merge(self) -> str:
        # With other names in the batch, a bare name is the table's.
        labels = {column.name: f"napkin_{n}" for n, column in enumerate(self.columns, 1)}
        values = ", ".join(f"{column.new} AS {labels[column.name]}" for column in self.columns)
        opening = f"MERGE INTO {self._table} AS kept\nUSING (SELECT {values} FROM {self._batch})"
        new = ", ".join(f"batch.{label}" for label in labels.values())
        insert = f"WHEN NOT MATCHED THEN INSERT ({self._names}) VALUES ({new})"
        every = "" if self.every_row == "TRUE" else f" AND {self.every_row}"
        if self.window:
            delete = f"WHEN NOT MATCHED BY SOURCE AND {self.window}{every} THEN DELETE"
            return f"{opening} AS batch ON FALSE\n{insert}\n{delete}"
        same = " AND ".join(f"kept.{key} = batch.{labels[key]}" for key in self.keys)
        changes = ", ".join(f"{name} = batch.{label}" for name, label in labels.items())
        update = f"WHEN MATCHED THEN UPDATE SET {changes}"
        return f"{opening} AS batch ON {same}{every}\n{update}\n{insert}"
