"""Compares a table's rows with a batch and with a full build, day by day, in the database."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from napkin_core.columns.model import Column, Shape
from napkin_core.dialects.model import Family
from napkin_core.planning.programs import Program
from napkin_core.running.context import Work
from napkin_core.text import Text

_GROUPABLE = frozenset(
    {Family.NUMBER, Family.TEXT, Family.BOOLEAN, Family.DATE, Family.INSTANT, Family.UUID}
)
_SIDES = ("stored", "batch", "built")


class DayCounts(NamedTuple):
    day: date
    stored: int
    batch: int
    full_build: int
    removed: int
    """Stored rows that the batch lacks."""
    lost: int
    """Those of them that the full build gives."""
    has_same_keys: bool
    has_same_rows: bool
    """In the table and in the full build."""


def shared_columns(program: Program, stored: Shape, batch: Shape) -> list[Column]:
    """Those that both have, in a type by which every engine can group."""
    found = []
    for column in stored.columns:
        other = batch.find(column, program.dialect.columns)
        family = column.type.family
        is_groupable = family in _GROUPABLE or program.dialect.quoted_strings
        if other and other.type.family is family and is_groupable:
            found.append(column)
    return found


def count_by_day(
    work: Work,
    program: Program,
    relations: Sequence[str | Text],
    keys: Sequence[str],
    values: Sequence[str] = (),
    counts_repeats: bool = True,
) -> list[DayCounts]:
    """`relations` are the table, the batch and perhaps a full build, as FROM takes them.

    A row counts as removed if its `keys` occur less often, or else with other `values`.
    """
    key_names = [f"k{n}" for n in range(len(keys))]
    value_names = [f"v{n}" for n in range(len(values))]
    day = program.syntax.day_as_text.format(program.time)
    cells = [f"{day} AS day_text"]
    cells += [f"{a} AS {b}" for a, b in zip([*keys, *values], key_names + value_names, strict=True)]
    select = "SELECT" if counts_repeats else "SELECT DISTINCT"
    branches: list[str | Text] = []
    for relation, own_side in zip(relations, _SIDES, strict=False):
        flags = [f"{int(side == own_side)} AS n_{side}" for side in _SIDES]
        opening = f"{select} {', '.join(cells + flags)} FROM "
        ending = f" AS side WHERE {program.in_window() or 'TRUE'}"
        if own_side == "stored":
            ending += f" AND {work.session.every_row(program.table.db_name)}"
        branches += ["\nUNION ALL ", opening, relation, ending]

    by_key = ", ".join(["day_text", *key_names])
    by_row = ", ".join([by_key, *value_names])
    sums = ", ".join(f"sum(n_{side}) AS n_{side}" for side in _SIDES)
    removed = "CASE WHEN n_stored > n_batch THEN n_stored - n_batch ELSE 0 END"
    lost = (
        "CASE WHEN n_stored <= n_batch OR n_built <= n_batch THEN 0 "
        "WHEN n_stored < n_built THEN n_stored - n_batch ELSE n_built - n_batch END"
    )
    differs = "CASE WHEN n_stored = n_built THEN 0 ELSE 1 END"
    query = program.text(
        f"SELECT day_text, {sums}, sum(rows_removed), "
        f"sum(CASE WHEN rows_lost > 0 THEN rows_lost ELSE {lost} END), "
        f"sum({differs}), sum(rows_differing)\n"
        f"FROM (SELECT {by_key}, {sums}, sum({removed}) AS rows_removed, "
        f"sum({lost}) AS rows_lost, sum({differs}) AS rows_differing\n"
        f"FROM (SELECT {by_row}, {sums} FROM (\n",
        *branches[1:],
        f"\n) AS sides GROUP BY {by_row}) AS by_row\n"
        f"GROUP BY {by_key}) AS by_key GROUP BY day_text",
    )
    with work.blaming(query):
        rows = work.session.fetch(query.value)
    found = []
    for text, stored, batch, built, removed_rows, lost_rows, other_keys, other_rows in rows:
        counts = int(stored), int(batch), int(built), int(removed_rows), int(lost_rows)
        if text is not None:
            found.append(DayCounts(day_of(text), *counts, not other_keys, not other_rows))
    return sorted(found)


def day_of(text: str) -> date:
    """An infinite time, or one outside the years 1 to 9999, is the first or the last day."""
    if text.startswith("-") or "BC" in text:
        return date.min
    return date.fromisoformat(text[:10]) if text[4:5] == "-" else date.max
