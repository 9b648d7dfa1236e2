"""Aggregates and window functions."""

from sqlglot import exp

from napkin_core.sql.transpile.emulation.core import SPREADS, WINDOWS
from napkin_core.sql.transpile.emulation.operations import (
    AGGREGATE,
    NotEmulated,
    Operand,
    Operation,
    RuleSet,
    sort_of,
)
from napkin_core.sql.transpile.portable.comparisons import in_order, met
from napkin_core.sql.transpile.portable.conversions import as_number, cast
from napkin_core.sql.transpile.portable.numbers import decimal_quotient, within_digits
from napkin_core.sql.types.sql_type import BIGINT, DOUBLE

AGGREGATES = RuleSet()

_UNORDERED = (exp.Window, exp.Filter, exp.Distinct)


def _aggregate(c: Operation, name: str, value: object | None, *more: object) -> Operand:
    """Redshift and BigQuery have no FILTER."""
    if c.t.target.name in ("redshift", "bigquery") and exp.Filter in c.modifiers:
        condition = c.operand(c.modifiers[exp.Filter].expression.this)
        value = f"CASE WHEN {condition} THEN {value or 1} END"
    return c.aggregate(name, value or "*", *more)


@AGGREGATES.on("count", "any?", *_UNORDERED)
def _count(c: Operation, value: Operand | None = None) -> Operand:
    if value and exp.Distinct in c.modifiers:
        met(c, [value], is_compared=True)
    c.has_exact_type = True
    return _aggregate(c, "count", value)


@AGGREGATES.on("countif", "bool", exp.Window)
def _count_if(c: Operation, condition: Operand) -> Operand:
    """DuckDB's is a sum, which is NULL for no rows."""
    if c.dialect.is_duckdb:
        return c.aggregate("sum", f"CASE WHEN {condition} THEN 1 WHEN NOT {condition} THEN 0 END")
    return c.aggregate("count", f"CASE WHEN {condition} THEN 1 END")


def _decimal_sum(c: Operation, value: Operand) -> str:
    if not c.t.target.quoted_strings:
        return str(_aggregate(c, "sum", value))
    if value.scale is None:
        size = f"length(CAST({c.aggregate('total', f'abs({value})')} AS INTEGER))"
        return f"round({c.aggregate('sum', value)}, 14 - {size})"
    # Whole numbers add up with no error.
    units = c.aggregate("sum", f"round({value} * 1e{value.scale})")
    return within_digits(c, f"{units} / 1e{value.scale}", value.scale)


def _number(c: Operation, value: Operand) -> str:
    if value.sort == "bool" and c.dialect.name not in ("sqlite", "duckdb"):
        raise NotEmulated
    return as_number(c.t, value, BIGINT) if value.sort == "bool" else str(value)


@AGGREGATES.on("sum", "number|bool", *_UNORDERED)
def _sum(c: Operation, value: Operand) -> str:
    c.scale = value.scale
    if value.sort == "decimal" and not c.dialect.quoted_strings:
        return _decimal_sum(c, value)
    if value.sort in ("float", "decimal"):
        return str(_aggregate(c, "sum", as_number(c.t, value, DOUBLE)))
    found = _aggregate(c, "sum", _number(c, value))
    is_cast = sort_of(c.type) == "int" and c.t.target.name == "postgres"
    return cast(c.t, found, BIGINT) if is_cast else str(found)


@AGGREGATES.on("avg", "number|bool", *_UNORDERED)
def _mean(c: Operation, value: Operand) -> str:
    if sort_of(c.type) == "float":
        return str(_aggregate(c, "avg", cast(c.t, _number(c, value), DOUBLE)))
    if sort_of(c.type) != "decimal":
        raise NotEmulated
    total = _decimal_sum(c, value) if value.sort == "decimal" else _aggregate(c, "sum", value)
    return decimal_quotient(c, total, f"nullif({_aggregate(c, 'count', value)}, 0)")


@AGGREGATES.on("min max", "number|text|moment", *_UNORDERED)
def _extreme(c: Operation, value: Operand) -> Operand:
    c.scale = value.scale
    return _aggregate(c, c.name, in_order(c, value, value.sort))


@AGGREGATES.on("min max logicaland logicalor every", "bool", *_UNORDERED)
def _of_truths(c: Operation, value: Operand) -> str:
    name = "max" if c.name in ("max", "logicalor") else "min"
    return f"{_aggregate(c, name, f'CASE WHEN {value} THEN 1 WHEN NOT {value} THEN 0 END')} = 1"


@AGGREGATES.on("stddev stddevsamp stddevpop variance variancepop", "number", *_UNORDERED)
def _spread(c: Operation, value: Operand) -> Operand:
    if sort_of(c.type) != "float" or c.t.target.quoted_strings:
        raise NotEmulated
    return _aggregate(c, SPREADS[c.name], as_number(c.t, value, DOUBLE))


@AGGREGATES.on("groupconcat", "text text?", *AGGREGATE)
def _joined(c: Operation, value: Operand, separator: Operand | None = None) -> Operand:
    between, target = c.text(separator.literal() if separator else ","), c.t.target.name
    if target == "sqlite" and exp.Distinct not in c.modifiers:
        return c.aggregate("group_concat", value, between)
    if target != "postgres" or (c.dialect.quoted_strings and exp.Distinct in c.modifiers):
        raise NotEmulated
    return c.aggregate("string_agg", f'{value} COLLATE "C"', between)


@AGGREGATES.on("arrayagg", "plain", exp.Filter, exp.Order)
def _listed(c: Operation, value: Operand) -> Operand:
    if not (c.dialect.is_duckdb and c.t.target.name == "postgres"):
        raise NotEmulated
    return c.aggregate("array_agg", value)


@AGGREGATES.on("rownumber rank denserank percentrank cumedist", "", exp.Window)
@AGGREGATES.on("ntile", "int", exp.Window)
@AGGREGATES.on("firstvalue lastvalue nthvalue", "any int?", exp.Window)
def _windowed(c: Operation, *operands: Operand) -> Operand:
    c.scale = operands[0].scale if operands else None
    return c.aggregate(WINDOWS[c.name], *operands)


@AGGREGATES.on("lag lead", "any int? any?", exp.Window)
def _shifted(c: Operation, value: Operand, *more: Operand) -> Operand:
    if more and more[0].whole() < 0:
        raise NotEmulated
    if len(more) < 2:
        c.scale = value.scale
        return c.aggregate(c.name, value, *more)
    if value.sort != more[1].sort and more[1].sort not in ("int", "text", "null"):
        raise NotEmulated
    if c.dialect.is_duckdb and (more[1].scale or 0) > (value.scale or 0) and value.sort != "float":
        raise NotEmulated("DuckDB rounds the default to the decimals of the value")
    first, default = met(c, [value, more[1]], is_compared=False)
    return c.aggregate(c.name, first, more[0], default)
