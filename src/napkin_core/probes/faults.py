"""The things that can be wrong with a table, each of which a probe tries to bring about."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from napkin_core.columns.model import Column, Shape
from napkin_core.columns.types import INTEGERS
from napkin_core.diagnostics import Place, Severity, listing
from napkin_core.dialects.known import DUCKDB
from napkin_core.dialects.model import Family
from napkin_core.names import Case
from napkin_core.planning.rules import promises
from napkin_core.project.entries import Table
from napkin_core.sandbox.connection import quote
from napkin_core.sql.script import Script
from napkin_core.trials.hazards import Site

_REPEATED = "count(*) OVER"


class Violation(NamedTuple):
    code: str
    message: str
    place: Place
    columns: tuple[str, ...] = ()
    """Those that it is about. A fault with none may be about any."""
    condition: str = ""
    """True of the rows that have it, in a QUALIFY."""
    advice: str | None = None
    severity: Severity = Severity.ERROR
    other_columns: tuple[str, ...] = ()
    """Those that the SQL of an assertion names."""

    @property
    def all_columns(self) -> tuple[str, ...]:
        return (*self.columns, *self.other_columns)

    @property
    def fact(self) -> str:
        """The message, for rows that are real."""
        return self.message.replace(" can be ", " is ", 1)

    @property
    def is_repetition(self) -> bool:
        return self.condition.startswith(_REPEATED)

    @property
    def is_division(self) -> bool:
        return self.code == "division-by-zero"

    @property
    def is_null(self) -> bool:
        return self.condition.endswith(" IS NULL")


def broken_promises(table: Table, shape: Shape, case: Case) -> list[Violation]:
    key = [column.name for name in table.key if (column := shape.find(name, case))]
    found = list(_broken_keys(key, table.settings.key_at("key")))
    return found + [f for c in shape.columns for f in _broken_contracts(c, c.name in key)]


def _broken_keys(key: list[str], place: Place) -> Iterator[Violation]:
    for name in key:
        message = f'the key "{name}" can be NULL'
        yield Violation("broken-key", message, place, (name,), f"{quote(name)} IS NULL")
    if key:
        message = f"the key ({listing(key)}) can be repeated"
        yield Violation("broken-key", message, place, *repetition(key))


def repetition(names: Sequence[str]) -> tuple[tuple[str, ...], str]:
    """The columns and the condition of a fault. A row with a NULL among them repeats no other."""
    tests = [f"{_REPEATED} (PARTITION BY {', '.join(map(quote, names))}) > 1"]
    tests += [f"{quote(name)} IS NOT NULL" for name in names]
    return tuple(names), " AND ".join(tests)


def _broken_contracts(column: Column, is_key: bool) -> Iterator[Violation]:
    said, name, literal = column.declaration, quote(column.name), partial(_literal, column)
    if said is None:
        return
    # Noise in the last digits of a float breaks no promise.
    is_fraction = column.type.family is Family.NUMBER and column.type.kind not in INTEGERS
    rounded = dict(promises(said, f"round(CAST({name} AS DOUBLE), 9)", literal, is_key))
    for breach, condition in promises(said, name, literal, is_key):
        if is_fraction and breach != "is NULL":
            condition += f" AND {rounded[breach]}"
        what = breach.removeprefix("is ").replace("not one of", "other than", 1)
        message = f'"{column.name}" can be {what}'
        yield Violation("broken-contract", message, said.place, (column.name,), condition)


def _literal(column: Column, value: Any) -> str:
    if isinstance(value, bool):
        return DUCKDB.literal(str(value).lower())
    is_number = column.type.family is Family.NUMBER and not isinstance(value, str)
    return str(value) if is_number else DUCKDB.literal(str(value))


def division_by_zero(script: Script, site: Site) -> Violation:
    text = " ".join(script.text.value[site.start : site.end].split())[:60]
    place = script.text.place(site.start, site.end)
    advice = "divide by NULLIF(..., 0), or leave those rows out"
    return Violation("division-by-zero", f"the divisor {text} can be zero", place, advice=advice)


def not_in_null(script: Script, site: Site) -> Violation:
    message = "NOT IN can meet a NULL here, and is then true of no row"
    advice = "use NOT EXISTS, or add IS NOT NULL to the subquery"
    return Violation("not-in-null", message, script.text.place(*site.sign), advice=advice)
