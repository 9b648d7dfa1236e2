"""BigQuery's time zones, which are names or offsets."""

import re

from napkin_core.sql.translate.faithful.model import Operand, as_instant, given, in_utc, stop

NAME = "UTC|GMT|[A-Z][a-zA-Z]+/[a-zA-Z_/-]+"
_OFFSET = r"(?:UTC)?([-+])(0?\d|1[0-3]|14)(?::([0-5]\d))?"


def _either(zone: object, by_name: str, by_offset: str) -> str:
    if isinstance(zone, Operand) and re.fullmatch(NAME, zone.constant or ""):
        return by_name
    sign, hours, minutes = (f"regexp_extract({zone}, '{_OFFSET}$', {n})" for n in (1, 2, 3))
    size = f"CAST({hours} AS INT) * 60 + CAST('0' || {minutes} AS INT)"
    offset = f"to_minutes(if({sign} = '-', -1, 1) * ({size}))"
    return (
        f"CASE WHEN regexp_full_match({zone}, '{NAME}') THEN {by_name} "
        f"WHEN regexp_full_match({zone}, '{_OFFSET}') THEN {by_offset.replace('OFFSET', offset)} "
        f"WHEN {zone} IS NOT NULL THEN {stop('a time zone has an unusual name')} END"
    )


def wall_clock_of(instant: object, zone: object) -> str:
    found = _either(zone, f"timezone({zone}, _t)", f"{in_utc('_t')} + OFFSET")
    return given(found, _t=as_instant(in_utc(instant)))


def instant_of(wall_clock: object, zone: object) -> str:
    """Of a time that comes twice, the engine takes the first and DuckDB the second."""
    later = f"timezone({zone}, _t)"
    earlier = f"{later} - to_hours(1)"
    by_name = f"if(timezone({zone}, {earlier}) = _t, {earlier}, {later})"
    return given(_either(zone, by_name, as_instant("_t - OFFSET")), _t=wall_clock)
