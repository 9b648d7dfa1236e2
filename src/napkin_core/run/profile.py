"""Profiles the columns of a table or view for `napkin aeda`. The database does the counting."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import chain, count, pairwise
from typing import Any

from napkin_core.diagnostics import UsageError, did_you_mean
from napkin_core.project.catalog import typed_name
from napkin_core.project.project import Project
from napkin_core.sql.dialect import Dialect, Family
from napkin_core.sql.types.columns import Column
from napkin_core.sql.types.sql_type import INTEGERS
from napkin_core.warehouses.model import Relation, Session

COLUMNS_AT_ONCE = 25
MOST_BINS = 10
LONGEST_VALUE = 200

_DATES = (Family.DATE, Family.INSTANT)
_ORDERED = (Family.NUMBER, *_DATES, Family.TIME, Family.INTERVAL)
_EPOCH = datetime(1970, 1, 1)
_DAY = 86400
_MINUTES = (1, 5, 15, 60, 180, 360, 720)
_SECONDS = (1, 5, 15, *(n * 60 for n in _MINUTES), *(n * _DAY for n in (1, 2, 4, 7, 14)))
"""The widths that a bin of dates may have, up to those in `_MONTHS`."""
_MONTHS = (1, 2, 3, 6, *(12 * n * 10**power for power in range(4) for n in (1, 2, 5)))


@dataclass
class ColumnProfile:
    """The statistics of one column."""

    name: str
    type: str
    nulls: int = 0
    distinct: int = 0
    min: Any = None
    max: Any = None
    mean: Any = None
    not_finite: int = 0
    """NaN, infinities and, in SQLite, text among numbers. The range and the mean leave them out."""
    min_length: int | None = None
    max_length: int | None = None
    top: list[dict[str, Any]] = field(default_factory=list)
    histogram: list[dict[str, Any]] = field(default_factory=list)


class _Sql:
    """The expressions that read one column. Values are fetched as text, which any driver can."""

    def __init__(self, column: Column, dialect: Dialect) -> None:
        self._dialect, self._syntax = dialect, dialect.syntax
        self.family = column.type.family
        self.is_number = self.family is Family.NUMBER
        self.is_whole = column.type.kind in INTEGERS
        self.is_day = column.type.kind == "DATE"
        self.name = dialect.quote(column.name)
        printed = self._syntax.printed.get(self.family, f"CAST({{}} AS {self._syntax.text_type})")
        is_comparable = self.family in _ORDERED or dialect.dynamic_types
        self.value = self.name if is_comparable else printed.format(self.name)

    def shown(self, value: str) -> str:
        if not self._dialect.dynamic_types:
            text = f"CAST({value} AS {self._syntax.text_type})"
            return f"{self._syntax.substring}({text}, 1, {LONGEST_VALUE})"
        return (
            f"CASE typeof({value}) WHEN 'text' THEN substr({value}, 1, {LONGEST_VALUE}) "
            f"WHEN 'blob' THEN '\\x' || lower(hex(substr({value}, 1, {LONGEST_VALUE // 2 - 1}))) "
            f"ELSE {value} END"
        )

    @property
    def axis(self) -> str | None:
        """Gives the column as a finite number or NULL, with dates in seconds."""
        is_dynamic = self._dialect.dynamic_types
        if self.is_whole and not is_dynamic:
            return self.name
        if self.is_number:
            return self._syntax.finite_number.format(self.name)
        may_be_a_date = self.family in _DATES or is_dynamic
        return self._syntax.epoch_seconds.format(self.name) if may_be_a_date else None

    @property
    def measures(self) -> dict[str, str]:
        found, value, axis = {"count": f"count({self.value})"}, self.value, self.axis
        if axis:
            found["finite"] = f"count(CASE WHEN {axis} IS NOT NULL THEN 1 END)"
            found |= {"low": f"min({axis})", "high": f"max({axis})"}
        if self.is_number or self.family in _DATES:
            value = f"CASE WHEN {axis} IS NOT NULL THEN {value} END"
        if self.family in (*_ORDERED, Family.TEXT):
            found |= {end: self.shown(f"{end}({value})") for end in ("min", "max")}
        if self.family is Family.TEXT:
            found |= {f"{end}_length": f"{end}(length({value}))" for end in ("min", "max")}
        if self.is_number:
            # Scaled by a power of two, which loses nothing, so that the sum cannot overflow.
            scaled = f"avg({axis} / 4294967296e0) * 4294967296e0"
            found["mean"] = f"avg({axis})" if self._dialect.unbounded_decimals else scaled
        return found

    def plain(self, shown: Any) -> Any:
        """Converts a fetched value to one that JSON can hold."""
        if self.family is Family.BOOLEAN and shown in ("true", "false"):
            return shown == "true"
        is_numeral = self.is_number and not (self._dialect.dynamic_types and isinstance(shown, str))
        return _number(shown) if shown is not None and is_numeral else _finite(shown)


def existing_relation(project: Project, session: Session, text: str) -> Relation:
    """Finds a table or view by its name in the spec, or else by its name in the database."""
    name = typed_name(text.removeprefix("spec:").removeprefix("db:"), project.dialect)
    entry = None if text.startswith("db:") else project.catalog.named(name)
    if found := session.relation(entry.db_name if entry else name):
        return found
    if entry:
        advice = "; `napkin run` builds it" if entry.name in project.tables else ""
        raise UsageError(f"{entry.db_name} is not in the database{advice}")
    names = [str(relation.name) for relation in session.relations()]
    hint = did_you_mean(text, [name.removeprefix(f"{session.default_schema}.") for name in names])
    raise UsageError(f"{text} is not in the database" + (f"; {hint}" if hint else ""))


def profile(session: Session, relation: Relation, top: int) -> tuple[int, list[ColumnProfile]]:
    """Gives the number of rows, and a profile of each column with its `top` values."""
    table = session.dialect.sql(relation.name)
    if (test := session.every_row(relation.name)) != "TRUE":
        table = f"(SELECT * FROM {table} WHERE {test})"
    columns = session.columns(relation.name).columns
    found: list[ColumnProfile] = []
    for start in range(0, len(columns), COLUMNS_AT_ONCE):
        batch = []
        for column in columns[start : start + COLUMNS_AT_ONCE]:
            # A column of SQLite may declare no type.
            kind = session.type_text(relation.name, column) or column.type.sql(session.dialect)
            batch.append((ColumnProfile(column.name, kind), _Sql(column, session.dialect)))
        rows = _measure(session, table, batch)
        _count_values(session, table, batch, top, is_view=relation.kind == "VIEW")
        found += [each for each, _ in batch]
    return rows if columns else session.value(f"SELECT count(*) FROM {table}"), found


Batch = Sequence[tuple[ColumnProfile, _Sql]]


def _in_one_scan(session: Session, table: str, groups: list[list[str]]) -> list[list[Any]]:
    terms = list(dict.fromkeys(chain.from_iterable(groups)))
    listed = ", ".join(f"{term} AS m{n}" for n, term in enumerate(terms))
    row = session.fetch(f"SELECT {listed} FROM {table}")[0] if terms else ()
    values = dict(zip(terms, row, strict=True))
    return [[values[term] for term in group] for group in groups]


def _measure(session: Session, table: str, batch: Batch) -> int:
    """Scans once for the ranges and once for the histograms. Gives the number of rows."""
    groups = [list(sql.measures.values()) for _, sql in batch]
    (rows,), *answers = _in_one_scan(session, table, [["count(*)"], *groups])
    binned = []
    for (column, sql), answer in zip(batch, answers, strict=True):
        found = dict(zip(sql.measures, answer, strict=True))
        column.nulls = rows - found["count"]
        column.min, column.max = sql.plain(found.get("min")), sql.plain(found.get("max"))
        column.min_length, column.max_length = found.get("min_length"), found.get("max_length")
        if found.get("mean") is not None:
            column.mean = _finite(float(found["mean"]))
        if sql.is_number or sql.family in _DATES:
            column.not_finite = found["count"] - found["finite"]
        # SQLite keeps dates as text, so a column is one of dates only if every value is.
        if found.get("finite") and found["finite"] + column.not_finite == found["count"]:
            ends = Decimal(str(found["low"])), Decimal(str(found["high"]))
            is_day = sql.is_day or column.max_length == len("yyyy-mm-dd")
            bins = _number_bins(*ends, sql.is_whole) if sql.is_number else _date_bins(*ends, is_day)
            binned += [(column, sql, bins)] if bins else []
    _fill_histograms(session, table, binned)
    return int(rows)


def _fill_histograms(
    session: Session, table: str, binned: list[tuple[ColumnProfile, _Sql, dict[Any, Any]]]
) -> None:
    """The outer bins are open, so that rounding at an edge never loses a value."""
    groups = [
        [f"count(CASE WHEN {sql.axis} < {edge} THEN 1 END)" for edge in list(bins)[1:]]
        + [f"count({sql.axis})"]
        for _, sql, bins in binned
    ]
    answers = _in_one_scan(session, table, groups)
    for (column, _, bins), running in zip(binned, answers, strict=True):
        counts = [upto - before for before, upto in pairwise([0, *running])]
        labelled = zip(bins.values(), counts, strict=True)
        column.histogram = [{"from": label, "count": number} for label, number in labelled]


def _count_values(session: Session, table: str, batch: Batch, top: int, is_view: bool) -> None:
    """Counts each column's distinct and most frequent values, running a view's query once."""
    values = ", ".join(f"{sql.value} AS v{n}" for n, (_, sql) in enumerate(batch))
    kept = "MATERIALIZED" if is_view else "NOT MATERIALIZED"
    kept = "" if session.is_staged else kept
    parts = [
        f"SELECT {n} AS part, {sql.shown('v')} AS shown, times, kinds, "
        "row_number() OVER (ORDER BY times DESC, v) AS place FROM ("
        f"SELECT v{n} AS v, count(*) AS times, count(*) OVER () AS kinds FROM napkin_values "
        f"WHERE v{n} IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {max(top, 1)}) AS grouped"
        for n, (_, sql) in enumerate(batch)
    ]
    query = f"WITH napkin_values AS {kept} (SELECT {values} FROM {table}) "
    query += " UNION ALL ".join(parts)
    for part, shown, times, kinds, place in session.fetch(f"{query} ORDER BY part, place"):
        column, sql = batch[part]
        column.distinct = kinds
        if place <= top:
            column.top.append({"value": sql.plain(shown), "count": times})


def _number_bins(low: Decimal, high: Decimal, is_whole: bool) -> dict[Any, Any]:
    """Gives each bin's lower edge and label. Widths are 1, 2 or 5 times a power of ten."""
    if low == high:
        return {low: _number(low)}
    power = (high - low).adjusted() - 1
    powers = count(max(power, 0) if is_whole else power)
    for width in (Decimal(f"{digit}e{exponent}") for exponent in powers for digit in (1, 2, 5)):
        first, last = (Fraction(end) // Fraction(width) for end in (low, high))
        if last - first < MOST_BINS:
            break
    _, (digit,), exponent = width.as_tuple()
    edges = [Decimal(f"{n * digit}e{exponent}") for n in range(first, last + 1)]
    return {(int(edge) if is_whole else edge): _number(edge) for edge in edges}


def _date_bins(low: Decimal, high: Decimal, is_day: bool) -> dict[Any, Any]:
    """Bins follow the calendar, and so there are none beyond the years 1 to 9999."""
    try:
        start, end = (_EPOCH + timedelta(seconds=math.floor(time)) for time in (low, high))
        for step in _SECONDS:
            edges = range(math.floor(low) // step * step, math.floor(high) + 1, step)
            if len(edges) <= MOST_BINS and (step >= _DAY or not is_day):
                times = {edge: _EPOCH + timedelta(seconds=edge) for edge in edges}
                return {edge: str(t.date() if step >= _DAY else t) for edge, t in times.items()}
    except OverflowError:
        return {}
    first, last = (time.year * 12 + time.month - 1 for time in (start, end))
    choices = (range(first // step * step, last + 1, step) for step in _MONTHS)
    months = next(months for months in choices if len(months) <= MOST_BINS)
    days = [date(max(month // 12, 1), month % 12 + 1, 1) for month in months]
    return {(day - _EPOCH.date()).days * _DAY: str(day) for day in days}


def _number(value: Any) -> Any:
    """Converts a value to a number, or to text where a JSON number would change it."""
    exact = Decimal(str(value))
    if not exact.is_finite():
        return str(exact)
    if exact == exact.to_integral_value() and exact.adjusted() < 40:
        return int(exact)
    return float(exact) if Decimal(repr(float(exact))) == exact else str(exact)


def _finite(value: Any) -> Any:
    return _number(value) if isinstance(value, float) and not math.isfinite(value) else value
