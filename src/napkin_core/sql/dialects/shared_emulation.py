"""What Snowflake, Spark, Trino and Redshift do alike by their references, beyond the core."""

from sqlglot import exp

from napkin_core.sql.transpile.emulation import decimals
from napkin_core.sql.transpile.emulation.core import CORE, cast, float_mean
from napkin_core.sql.transpile.emulation.operations import (
    AGGREGATE,
    NotEmulated,
    Operand,
    Operation,
    RuleSet,
    sort_of,
)
from napkin_core.sql.transpile.emulation.postgres_strings import STRINGS

COMMON = RuleSet(CORE)
COMMON.borrow(STRINGS, ["lower", "upper", "length"])
COMMON.add("dpipe", "text text", "$0 || $1")

_FIELDS = ("year", "quarter", "month", "day")


@COMMON.on("substring", "text int|decimal int|decimal?")
def _substring(call: Operation, value: Operand, start: Operand, *length: Operand) -> str:
    numbers = [number.whole() for number in (start, *length)]
    if min(numbers) < 1:
        raise NotEmulated
    return f"substr({value}, {', '.join(map(str, numbers))})"


@COMMON.on("replace", "text text text")
def _replace(call: Operation, value: Operand, old: Operand, new: Operand) -> str:
    if not old.literal():
        raise NotEmulated
    return f"replace({value}, {old}, {new})"


@COMMON.on("trim", "text")
def _trim(call: Operation, value: Operand) -> str:
    """Trino's also takes tabs and line ends."""
    if call.option("position") or call.dialect.name not in (
        "snowflake",
        "spark",
        "databricks",
        "redshift",
    ):
        raise NotEmulated
    return f"trim({value}, ' ')"


@COMMON.on("like", "text text")
def _like(call: Operation, value: Operand, pattern: Operand) -> str:
    if "\\" in pattern.literal():
        raise NotEmulated
    return f"{value} {'NOT LIKE' if call.option('negate') else 'LIKE'} {pattern}"


@COMMON.on("avg", "int|float", *AGGREGATE)
def _mean(call: Operation, value: Operand) -> Operand:
    if sort_of(call.type) != "float":
        raise NotEmulated
    return float_mean(call, value)


@COMMON.on("round", "decimal int|decimal?")
def _round(call: Operation, value: Operand, places: Operand | None = None) -> str:
    if value.scale is None:
        raise NotEmulated
    return decimals.rounded(call, value, min(places.whole() if places else 0, value.scale))


@COMMON.on(" ".join([*_FIELDS, "extract"]), "date|timestamp")
def _part(call: Operation, value: Operand) -> str:
    field = call.core.this.name.lower() if isinstance(call.core, exp.Extract) else call.name
    if field not in _FIELDS:
        raise NotEmulated
    return f"{field}({value})"


@COMMON.on("tsordstodate", "date|timestamp")
def _day(call: Operation, value: Operand) -> Operand:
    return value


@COMMON.on("cast", "int")
def _cast(call: Operation, value: Operand) -> str:
    if call.type.kind == "TEXT" and not call.option("to").expressions:
        return f"CAST({value} AS TEXT)"
    return str(cast(call, value))
