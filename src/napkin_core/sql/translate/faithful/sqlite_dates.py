"""SQLite's date functions, which read and write text."""

import re

from sqlglot import exp

from napkin_core.sql.translate.faithful.model import (
    NotEmulated,
    Operand,
    Operation,
    in_utc,
    read_instant,
    stop,
)
from napkin_core.sql.translate.faithful.rules import RuleSet
from napkin_core.sql.translate.faithful.texts import formatted

DATES = RuleSet()

_NOW = in_utc("current_timestamp")
_ISO = r"\d{4}-\d\d-\d\d([ T]([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,3}0*)?)?(Z|[-+]\d\d:\d\d)?)?"
_JULIAN_DAY = "(epoch_ms({0}) + 210866760000000) / 86400000"
_SECONDS = "CAST(floor(epoch({0})) AS BIGINT)"
_PARTS = {
    **{f"%{letter}": f"%{letter}" for letter in "YmdHMSjwW%"},
    **{"%f": "%S.%g", "%s": _SECONDS},
}
_RESULTS = {
    "date": "strftime({0}, '%Y-%m-%d')",
    "time": "strftime({0}, '%H:%M:%S')",
    "datetime": "strftime({0}, '%Y-%m-%d %H:%M:%S')",
    "julianday": _JULIAN_DAY,
    "unixepoch": _SECONDS,
}
_SHIFT = r"[-+]?\d+ (day|hour|minute|second)s?"
_ARGUMENTS = "text|date|timestamp|instant|int? text*"

DATES.add("currentdate", "", f"CAST({_NOW} AS DATE)")
DATES.add("currenttimestamp", "", f"date_trunc('second', {_NOW})")
DATES.add("tsordstotimestamp", "text|date|timestamp", lambda c, value: _read(value))


def _read(value: Operand) -> str:
    if value.sort != "text":
        return f"CAST({value} AS TIMESTAMP)"
    if (value.constant or "").lower() == "now":
        return _NOW
    text = f"CAST({value} AS TEXT)"
    return (
        f"CASE WHEN regexp_full_match({text}, '{_ISO}') "
        f"THEN {in_utc(read_instant(text))} "
        rf"WHEN regexp_matches({text}, '(?i)^(-?\d{{4}}-\d\d-\d\d|\d\d:|[-+\s\d.e]+$|now$)') "
        f"THEN {stop('a date has an unusual form')} END"
    )


def _moment(c: Operation, operands: tuple[Operand, ...]) -> Operand:
    if not operands:
        return c.let(_NOW)
    value, *modifiers = operands
    if value.sort != "int":
        moment = c.let(_read(value))
    elif modifiers and modifiers.pop(0).constant == "unixepoch":
        moment = c.let(f"make_timestamp(CAST({value} AS BIGINT) * 1000000)")
    else:
        raise NotEmulated
    for modifier in modifiers:
        moment = c.let(_modified(moment, modifier))
    return moment


def _modified(moment: Operand, modifier: Operand) -> str:
    text = (modifier.constant or "").lower()
    if found := re.fullmatch("start of (day|month|year)", text):
        return f"date_trunc('{found[1]}', {moment})"
    if found := re.fullmatch("weekday ([0-6])", text):
        return f"{moment} + to_days(CAST(({found[1]} - dayofweek({moment}) + 7) % 7 AS INT))"
    if found := re.fullmatch(r"\+?(-?\d+) (month|year)s?", text):
        # The days that a short month lacks run over into the next.
        first = f"date_trunc('month', {moment})"
        return f"{first} + to_{found[2]}s({found[1]}) + ({moment} - {first})"
    if text and not re.fullmatch(_SHIFT, text):
        raise NotEmulated(f"DuckDB has nothing like the modifier '{text}'")
    return (
        f"CASE WHEN NOT regexp_full_match({modifier}, '{_SHIFT}') "
        f"THEN {stop('a date modifier has an unusual form')} "
        f"ELSE {moment} + CAST(ltrim({modifier}, '+') AS INTERVAL) END"
    )


@DATES.on(" ".join(_RESULTS), _ARGUMENTS)
def _converted(c: Operation, *operands: Operand) -> str:
    return _RESULTS[c.name].format(_moment(c, operands))


@DATES.on("strftime", f"text {_ARGUMENTS}")
def _strftime(c: Operation, layout: Operand, *operands: Operand) -> str:
    return formatted(c, _moment(c, operands), layout.literal(), _PARTS, "%.?")


@DATES.on("timetostr", "any text")
def _strftime_of_one(c: Operation, value: Operand, _: Operand) -> str:
    if isinstance(value.node, exp.AtTimeZone):
        raise NotEmulated
    return formatted(c, value, c.written(0), _PARTS, "%.?")
