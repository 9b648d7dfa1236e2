"""What the names in a query stand for."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from napkin_core.common.names import Name
from napkin_core.sql.dialect import Clause
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.sql_type import SqlType, distinct_names


@dataclass(eq=False, slots=True)
class Field:
    """A column of a table, a subquery or a CTE."""

    name: str
    keys: tuple[str, ...]
    type: SqlType
    inputs: tuple["exp.Expr | Field | Use | Output", ...] = ()
    stored: tuple[Name, Column] | None = None
    member_of: "Field | None" = None
    """The struct that it is a field of, where rows are values."""
    member: str | None = None
    """It is only this field of its inputs."""
    is_guess: bool = False


@dataclass(eq=False)
class Output:
    """The columns that a table or a query gives."""

    fields: list[Field]
    is_open: bool = False
    open_tables: tuple[Name, ...] = ()
    """The tables whose unknown columns may be among them."""
    is_opaque: bool = False
    """Its unknown columns may be made of anything that the query reads."""
    is_struct: bool = False
    is_value: bool = False

    @cached_property
    def by_key(self) -> dict[str, list[Field]]:
        found: dict[str, list[Field]] = {}
        for item in self.fields:
            for key in item.keys:
                found.setdefault(key, []).append(item)
        return found

    @property
    def names_in_duckdb(self) -> list[str]:
        return distinct_names([item.name for item in self.fields])

    @property
    def row_type(self) -> SqlType:
        return SqlType("STRUCT", fields=tuple((item.name, item.type) for item in self.fields))


@dataclass(eq=False)
class FromItem:
    """One item of a FROM."""

    node: exp.Expr
    label: str
    output: Output
    path: tuple[str, ...] = ()
    """The keys by which columns may be qualified: an alias, or any end of a table's name."""
    table: tuple[Name, Shape] | None = None
    cte: exp.CTE | None = None
    value: Field | None = None
    """What the bare alias means, where that is not the whole row."""
    elements: list[Field] = field(default_factory=list)
    """For an UNNEST: one for each array, then the position if it is asked for."""
    is_opaque: bool = False
    """DuckDB cannot stand for it, so it is bound as an empty table."""
    guesses: dict[str, Field] = field(default_factory=dict)


class Slot(NamedTuple):
    relation: FromItem
    field: Field


class VisibleColumn(NamedTuple):
    """A column that needs no qualifier. One that USING merges may have several slots."""

    field: Field
    slots: tuple[Slot, ...]


class Member(NamedTuple):
    holder: SqlType
    name: str
    position: int = 0
    """From 1, where it was not asked for by name. A field may have none, or share one."""


@dataclass(eq=False, slots=True)
class Projection:
    field: Field
    source: "exp.Expr | Use"
    members: tuple[Member, ...] = ()


class Variable(NamedTuple):
    """A parameter, a script's variable, or anything else that is the same for every row."""

    name: str
    type: SqlType
    candidates: tuple[Output, ...] | None = None
    """Where it is a column after all, though napkin cannot tell whose."""
    rivals: tuple[Field, ...] = ()


class Local(NamedTuple):
    """A lambda's parameter."""

    name: str
    type: SqlType


class Use(NamedTuple):
    target: VisibleColumn | Projection | FromItem | Variable | Local
    members: tuple[Member, ...] = ()


@dataclass(eq=False)
class Scope:
    parent: "Scope | None" = None
    relations: list[FromItem] = field(default_factory=list)
    entries: list[VisibleColumn] = field(default_factory=list)
    """In the order of `*`."""
    joins: list[exp.Join] = field(default_factory=list)
    aliases: dict[str, list[Projection]] = field(default_factory=dict)
    locals: dict[str, Local] = field(default_factory=dict)
    clause: Clause = Clause.OTHER
    in_aggregate: bool = False
    is_aggregated: bool = False
    has_groups: bool = False
    grouped: set[Slot] = field(default_factory=set)
    loose: list[VisibleColumn] = field(default_factory=list)
    """Columns used after grouping and outside any aggregate."""

    @cached_property
    def by_key(self) -> dict[str, list[VisibleColumn]]:
        found: dict[str, list[VisibleColumn]] = {}
        for entry in self.entries:
            for key in entry.field.keys:
                found.setdefault(key, []).append(entry)
        return found

    @property
    def open_relations(self) -> list[FromItem]:
        return [relation for relation in self.relations if relation.output.is_open]

    def outwards(self) -> list["Scope"]:
        scopes = [self]
        while scopes[-1].parent is not None:
            scopes.append(scopes[-1].parent)
        return scopes


@dataclass(eq=False)
class AnalyzedSelect:
    """One SELECT."""

    node: exp.Expr
    scope: Scope
    projections: list[Projection]
    output: Output
