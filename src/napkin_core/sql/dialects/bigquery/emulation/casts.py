"""BigQuery's casts."""

import re

from sqlglot import exp

from napkin_core.sql.dialects.bigquery.emulation.formatting import as_text
from napkin_core.sql.dialects.bigquery.emulation.numbers import as_numeric
from napkin_core.sql.dialects.bigquery.emulation.temporal import NAME, instant_of
from napkin_core.sql.transpile.emulation import decimals
from napkin_core.sql.transpile.emulation.coercion import DAY, ZONE
from napkin_core.sql.transpile.emulation.operations import (
    NotEmulated,
    Operand,
    Operation,
    RuleSet,
    in_utc,
    read_instant,
    sort_of,
    stop,
)

CASTS = RuleSet()

_CLOCKS = ("date", "timestamp", "time")
_NUMBER = r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*"
_CLOCK = r"\d\d?:\d\d?:\d\d?(\.\d{1,6})?"
_READABLE = {
    "int": (r"\s*[-+]?\d+\s*", r"(?i)^\s*[-+]?0x[\da-f]+\s*$"),
    "decimal": (_NUMBER, "$^."),
    "float": (rf"(?i){_NUMBER}|[-+]?inf(inity)?|nan", "$^."),
    "bool": ("(?i)true|false", r"(?i)^\s*(true|false)\s*$"),
    "date": (DAY, rf"^\s+\d|^{DAY}\s+$|^\d{{1,3}}-\d\d?-\d"),
    "timestamp": (f"{DAY}([ T]{_CLOCK})?", r"\d-\d\d?-\d"),
    "instant": (f"{DAY}([ T]{_CLOCK}{ZONE}?)?", r"\d-\d\d?-\d"),
    "time": (_CLOCK, r"\d:\d"),
}
"""What is surely read, and what else perhaps is."""


@CASTS.on("timestamp", "text")
@CASTS.on("cast trycast", "any")
def _cast(call: Operation, value: Operand) -> str | None:
    source, target = value.sort, sort_of(call.type)
    if call.name == "trycast":
        call.modifiers[exp.SafeFunc] = call.node
    if target == "other" or call.option("format"):
        raise NotEmulated
    if source == "null":
        return call.cast(value, call.type)
    if source in ("array", "struct"):
        return _nested(call, value)
    if (source, target) == ("bytes", "text"):
        text = f"try(decode({value}))"
        return call.unless(f"{text} IS NULL", "these bytes are not UTF-8", text)
    if target == "text":
        return as_text(call, value)
    if source == "text":
        return _from_text(call, value)
    if source in ("int", "decimal", "float") and target in ("int", "decimal", "float"):
        return _between_numbers(call, value)
    if (source, target) == ("timestamp", "time") or (source == "instant" and target in _CLOCKS):
        return in_utc(value)
    pair = {source, target}
    if len(pair) == 1 or pair == {"int", "bool"} or pair <= {"date", "timestamp", "instant"}:
        return str(value)
    raise NotEmulated


def _nested(call: Operation, value: Operand) -> str:
    pairs = zip(value.type.walk(), call.type.walk(), strict=False)
    widening: tuple[tuple[str, str], ...] = (("int", "float"), ("int", "decimal"))
    if isinstance(value.node, exp.Array | exp.Tuple) or value.node.name == "struct_pack":
        # A typed constructor, whose literals take the types that it names.
        widening += (("float", "decimal"), ("date", "timestamp"), ("text", "time"))
        widening += (("text", "date"), ("text", "timestamp"), ("text", "instant"))
    for source, target in ((sort_of(old), sort_of(new)) for old, new in pairs):
        if source not in (target, "null") and (source, target) not in widening:
            raise NotEmulated
    return str(call.by_position(value, call.type))


def _between_numbers(call: Operation, value: Operand) -> str:
    target = sort_of(call.type)
    if target == "float":
        return decimals.as_float(value)
    if target == "decimal":
        result = as_numeric(value) if call.type.kind == "DECIMAL" else decimals.exactly(value)
        return call.cast(result, call.type) if call.type.size else result
    if value.sort != "float":
        return f"{'TRY_' * (call.name == 'trycast')}CAST({value} AS BIGINT)"
    whole = f"TRY_CAST(round({value}) AS BIGINT)"
    return call.unless(f"{whole} IS NULL", "a number is too large for INT64", whole)


def _from_text(call: Operation, value: Operand) -> str:
    target = sort_of(call.type)
    if target == "bytes":
        return f"encode({value})"
    if target not in _READABLE:
        raise NotEmulated
    readable, perhaps = _READABLE[target]
    name = call.cast("", call.type).removeprefix("CAST( AS ").removesuffix(")")
    if call.type.kind == "BIGDECIMAL":
        if len(value.literal().partition(".")[2]) > decimals.MOST_SCALE:
            raise NotEmulated(f"DuckDB keeps only {decimals.MOST_SCALE} decimals here")
        return call.cast(value, call.type)
    found = f"TRY_CAST({value} AS {name})"
    if target == "instant":
        found = read_instant(value, "TRY_CAST")
    if value.constant and re.fullmatch(DAY, value.constant) and call.name == "cast":
        return read_instant(value) if target == "instant" else call.cast(value, call.type)
    invalid = call.fail(f"a text is not a valid {call.type.sql(call.dialect)}")
    return (
        f"CASE WHEN regexp_full_match({value}, '{readable}') THEN coalesce({found}, {invalid}) "
        f"{_other_forms(value, target)} "
        f"WHEN regexp_matches({value}, '{perhaps}') THEN {stop('a text has an unusual form')} "
        f"WHEN {value} IS NOT NULL THEN {invalid} END"
    )


def _other_forms(value: Operand, target: str) -> str:
    if target == "int":
        digits = f"TRY_CAST(ltrim({value}, '+-') AS BIGINT)"
        is_hex = rf"regexp_full_match({value}, '[-+]?0[xX][\da-fA-F]+') AND {digits} IS NOT NULL"
        return f"WHEN {is_hex} THEN if({value} ^@ '-', -1, 1) * {digits}"
    if target != "instant" or (value.constant and "/" not in value.constant):
        return ""
    pattern = f"'({DAY}[ T]{_CLOCK}) ({NAME})'"
    clock, zone = (f"regexp_extract({value}, {pattern}, {group})" for group in (1, 3))
    found = instant_of(f"CAST({clock} AS TIMESTAMP)", zone)
    return f"WHEN regexp_full_match({value}, {pattern}) THEN {found}"
