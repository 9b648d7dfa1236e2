"""What is to be declared of a column, and the change that this makes."""

from typing import NamedTuple

from napkin_core.columns.model import Column
from napkin_core.columns.types import SqlType


class WantedColumn(NamedTuple):
    """A column as it should be. What is None stays as it is declared."""

    name: str
    type: SqlType | None = None
    nullable: bool | None = None
    references: str | None = None
    description: str | None = None
    exact: bool = True
    word: str | None = None
    """The type's name in a skipprd list, where one was given."""

    @property
    def column(self) -> Column:
        return Column(self.name, exact=self.exact)


class DeclarationChange(NamedTuple):
    """A column that is declared in the end. Its field holds only what differs from `old`."""

    old: Column | None
    field: WantedColumn

    @property
    def column(self) -> Column:
        return self.old or self.field.column

    @property
    def is_needed(self) -> bool:
        field = self.field
        given = (field.type, field.nullable, field.references, field.description)
        return self.old is None or any(value is not None for value in given)
