"""Compares a table's rows with a batch or with a full build, day by day, in the database."""

import math
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from napkin_core.columns.model import Column, Shape
from napkin_core.columns.types import DOUBLE
from napkin_core.dialects.model import Family
from napkin_core.planning.programs import Program
from napkin_core.running.context import BuildContext
from napkin_core.text import Text

MOST_COLUMNS = 1000
"""PostgreSQL selects no more than 1,664."""
TOLERANCE = 1e-9
"""A sum of floats depends on the order of its rows."""

_GROUPABLE = frozenset(
    {Family.NUMBER, Family.TEXT, Family.BOOLEAN, Family.DATE, Family.INSTANT, Family.UUID}
)


class Totals(NamedTuple):
    """Of one day's rows."""

    rows: int
    earliest: str
    sums: dict[str, float]
    """By column."""

    def below(self, other: "Totals") -> set[str]:
        """The columns whose sums are smaller here."""
        return {
            name
            for name, total in self.sums.items()
            if total < other.sums[name]
            and not math.isclose(total, other.sums[name], rel_tol=TOLERANCE, abs_tol=TOLERANCE)
        }

    def differing(self, other: "Totals") -> set[str]:
        return self.below(other) | other.below(self)


def shared_columns(program: Program, one: Shape, other: Shape) -> list[Column]:
    """Those that both have, in a type by which every engine can group."""
    found = []
    for column in one.columns:
        twin, family = other.find(column, program.dialect.columns), column.type.family
        is_groupable = family in _GROUPABLE or program.dialect.quoted_strings
        if twin and twin.type.family is family and is_groupable:
            found.append(column)
    return found[:MOST_COLUMNS]


def stored_rows(work: BuildContext, program: Program) -> str:
    """The table, as FROM takes it."""
    every_row = work.session.every_row(program.table.db_name)
    if every_row == "TRUE":
        return program.name
    return f"(SELECT * FROM {program.name} WHERE {every_row})"


def totals_by_day(
    work: BuildContext, program: Program, relation: str | Text, numbers: Sequence[str]
) -> dict[date, Totals]:
    """Of the program's window. `relation` is as FROM takes it."""
    day, double = program.syntax.day_of.format(program.time), work.session.type_text_of(DOUBLE)
    sums = [f"sum(CAST({program.dialect.quote(name)} AS {double}))" for name in numbers]
    texts = map(program.syntax.as_text.format, (day, f"min({program.time})"))
    query = program.text(
        f"SELECT {', '.join([*texts, 'count(*)', *sums])} FROM ",
        relation,
        f" AS side WHERE {program.in_window() or 'TRUE'} GROUP BY {day}",
    )
    with work.blaming(query):
        rows = work.session.fetch(query.value)
    return {
        day_of(text): Totals(
            count, first, {n: v or 0 for n, v in zip(numbers, totals, strict=True)}
        )
        for text, first, count, *totals in rows
        if text is not None
    }


def days_with_rows_lacking(
    work: BuildContext, program: Program, relation: str, other: str, columns: Sequence[str]
) -> set[date]:
    """The days on which `relation` has a row, by those columns, that `other` lacks."""
    labels = ["the_day", *(f"c{n}" for n in range(len(columns)))]
    values = [program.syntax.day_of.format(program.time), *columns]
    cells = ", ".join(f"{value} AS {label}" for value, label in zip(values, labels, strict=True))
    sides = "\nUNION ALL ".join(
        f"SELECT {cells}, {sign} AS n FROM {name} AS side WHERE {program.in_window() or 'TRUE'}"
        for name, sign in ((relation, 1), (other, -1))
    )
    lacking = (
        f"SELECT the_day FROM (\n{sides}\n) AS sides GROUP BY {', '.join(labels)} HAVING sum(n) > 0"
    )
    query = program.text(
        f"SELECT DISTINCT {program.syntax.as_text.format('the_day')} FROM ({lacking}) AS lacking"
    )
    with work.blaming(query):
        return {day_of(text) for (text,) in work.session.fetch(query.value) if text is not None}


def day_of(text: str) -> date:
    """An infinite time, or one outside the years 1 to 9999, is the first or the last day."""
    if text.startswith("-") or "BC" in text:
        return date.min
    return date.fromisoformat(text[:10]) if text[4:5] == "-" else date.max
