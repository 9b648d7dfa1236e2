"""Converts one value to its declared type, and refuses a conversion that would lose anything."""

import base64
import json
import math
import re
import struct
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Context, Decimal, InvalidOperation
from fractions import Fraction
from functools import lru_cache, partial
from numbers import Integral
from typing import Any
from uuid import UUID

from napkin_core.common.yaml.document import Number
from napkin_core.diagnostics import did_you_mean, listing
from napkin_core.sql.dialect import Dialect, Family
from napkin_core.sql.duckdb_dialect import DUCKDB
from napkin_core.sql.types.sql_type import UNKNOWN, SqlType, distinct_names, in_duckdb

Converter = Callable[[object], object]

BOOLEANS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0"], False),
}
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){4}[0-9a-f]{8}", re.I)
_HEX = re.compile(r"\\x[0-9a-fA-F]*|(\\x[0-9a-fA-F]{2})+")
_SURROGATE = re.compile("[\ud800-\udfff]")

_SIGNED = {"TINYINT": 8, "SMALLINT": 16, "MEDIUMINT": 24, "INT": 32, "BIGINT": 64, "INT128": 128}
INT_RANGES = {
    **{kind: (-(1 << bits - 1), (1 << bits - 1) - 1) for kind, bits in _SIGNED.items()},
    **{f"U{kind}": (0, (1 << bits) - 1) for kind, bits in _SIGNED.items()},
    "BIGNUM": (-(10**1000), 10**1000),
}
MOST_EXPONENT = 10_000

_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.I | re.A)
_GROUPED = re.compile(r"[-+]?\d+([,.'_\s]\d+)+")
_EXACT = Context(prec=3 * MOST_EXPONENT)

_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.(?P<fraction>\d+))?)?"
    r" ?(?P<zone>Z|UTC|[-+]\d\d(?::?[0-5]\d)?)?"
)
_TIME = re.compile(_CLOCK, re.I | re.A)
_MOMENT = re.compile(rf"(\d{{4}})[-/](\d\d?)[-/](\d\d?)(?:[ T]{_CLOCK})?", re.I | re.A)
_LOCAL_DATE = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d\d")
_AMOUNT = r"[-+]?\d+(?:\.\d+)?"
_ISO_INTERVAL = re.compile(
    rf"P(?=.)(?:({_AMOUNT})W)?(?:({_AMOUNT})D)?"
    rf"(?:T(?=.)(?:({_AMOUNT})H)?(?:({_AMOUNT})M)?(?:({_AMOUNT})S)?)?"
)
_INTERVAL_PART = re.compile(
    rf"({_AMOUNT}) *([a-z]+?)s?\b,? *|([-+]?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$"
)
_SECONDS = {"week": 604800, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
_MICROSECONDS = {
    **{unit: seconds * 10**6 for unit, seconds in _SECONDS.items()},
    **{"min": 60 * 10**6, "sec": 10**6, "millisecond": 1000, "microsecond": 1},
}
_STEPS = {"TIMESTAMP_S": 10**6, "TIMESTAMP_MS": 1000}


class UnknownFieldError(ValueError):
    """A value has a field that its STRUCT type lacks."""

    def __init__(self, name: str, fields: list[str]) -> None:
        super().__init__(f'there is no field "{name}"')
        self.hint = did_you_mean(name, fields) or f"the fields are {listing(fields)}"


def typed_value(raw: object, sql_type: SqlType, dialect: Dialect) -> object:
    """Raises ValueError, with the reason, for a value that the type cannot hold exactly."""
    try:
        return None if raw is None else converter(sql_type, dialect)(raw)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


@lru_cache(maxsize=4096)
def converter(sql_type: SqlType, dialect: Dialect) -> Converter:
    """`typed_value` for many values of one type, none of them None."""
    kind, size = sql_type.kind, sql_type.size
    match sql_type.family:
        case Family.TEXT:
            return partial(_text, longest=size[0]) if size else _text
        case Family.NUMBER if kind in INT_RANGES:
            return partial(_as_integer, kind=kind)
        case Family.NUMBER if kind in ("FLOAT", "DOUBLE"):
            return partial(as_float, is_single=kind == "FLOAT")
        case Family.NUMBER:
            return partial(_as_decimal, size=size)
        case Family.DATE:
            return _as_date if kind == "DATE" else partial(_as_timestamp, kind=kind)
        case Family.TIME:
            return partial(_as_time, has_zone=kind == "TIMETZ")
        case Family.BINARY:
            return partial(_bytes, is_base64=dialect.base64_bytes)
        case Family.ARRAY | Family.STRUCT | Family.MAP if sql_type.fields:
            nested = {"ARRAY": _array, "STRUCT": _struct, "MAP": _map}[kind]
            return partial(nested, sql_type=sql_type, dialect=dialect)
        case family if family in _BY_FAMILY:
            return _BY_FAMILY[family]
    if kind == "MONEY":
        return partial(_as_decimal, size=(19, 2))
    stand_ins: dict[str, Converter] = {"TEXT": _text, "JSON": _any_json}
    return stand_ins.get(in_duckdb(sql_type, dialect), _natural)


def _text(raw: object, longest: int | None = None) -> str:
    if isinstance(raw, str):
        text = str.__str__(raw)
    elif isinstance(raw, int | float | Decimal | date | time | UUID):
        text = str(raw).lower() if isinstance(raw, bool) else str(raw)
    else:
        raise ValueError("it is not text")
    if longest and len(text) > longest:
        raise ValueError(f"it has {len(text)} characters")
    if not text.isascii() and _SURROGATE.search(text):
        raise ValueError("it has half of a Unicode character")
    return text


def _boolean(raw: object) -> bool:
    value = BOOLEANS.get(str(raw).strip().lower())
    if value is None:
        raise ValueError("write true or false")
    return value


def _uuid(raw: object) -> UUID:
    if not _UUID.fullmatch(text := str(raw).strip().strip("{}")):
        raise ValueError("it is not a UUID")
    return UUID(text)


def _bytes(raw: object, is_base64: bool) -> bytes:
    if isinstance(raw, bytes | bytearray | memoryview):
        return bytes(raw)
    text = _text(raw)
    with suppress(ValueError):
        if _HEX.fullmatch(text):
            return bytes.fromhex(text.replace("\\x", ""))
        if is_base64:
            return base64.b64decode(text, validate=True)
        if "\\x" not in text:
            return text.encode()
    raise ValueError(f"write bytes as {'base64' if is_base64 else 'text'}, or in hex as \\x00ff")


def _json(raw: object) -> str:
    if isinstance(raw, str):
        json_text(_parse_json(raw))
        return _text(raw)
    return _text(json_text(raw))


def _any_json(raw: object) -> str:
    """A VARIANT holds plain text as well as documents."""
    if isinstance(raw, str) and not raw.startswith(("{", "[", '"')):
        with suppress(ValueError):
            return _json(raw)
        raw = json_text(raw)
    return _json(raw)


def _array(raw: object, sql_type: SqlType, dialect: Dialect) -> list[object]:
    items = _parse_json(raw) if isinstance(raw, str) else raw
    if not isinstance(items, list | tuple):
        raise ValueError("it is not a list")
    return [_inner(item, sql_type.element, dialect, n) for n, item in enumerate(items, 1)]


def _struct(raw: object, sql_type: SqlType, dialect: Dialect) -> dict[str, object]:
    names = distinct_names([name for name, _ in sql_type.fields])
    positions = {name.lower(): n for n, name in enumerate(names)}
    given: dict[str, object] = {}
    for key, item in _mapping(raw).items():
        if (n := positions.get(str(key).lower())) is None:
            raise UnknownFieldError(str(key), names)
        if names[n] in given:
            raise ValueError(f'the field "{names[n]}" is given twice')
        given[names[n]] = _inner(item, sql_type.fields[n][1], dialect, names[n])
    return {name: given.get(name) for name in names}


def _map(raw: object, sql_type: SqlType, dialect: Dialect) -> dict[object, object]:
    given, result = _mapping(raw), {}
    for key, item in given.items():
        typed = _inner(key, sql_type.fields[0][1], dialect, str(key))
        if typed is None or isinstance(typed, list | dict) or typed in result:
            raise ValueError(f'the key "{key}" is NULL, nested or given twice')
        result[typed] = _inner(item, sql_type.element, dialect, str(key))
    return result


def _mapping(raw: object) -> Mapping[object, object]:
    entries = _parse_json(raw) if isinstance(raw, str) else raw
    if not isinstance(entries, Mapping):
        raise ValueError("it is not a map of names to values")
    return entries


def _inner(raw: object, sql_type: SqlType, dialect: Dialect, where: str | int) -> object:
    try:
        return typed_value(raw, sql_type, dialect)
    except UnknownFieldError:
        raise
    except ValueError as error:
        label = f"item {where}" if isinstance(where, int) else f'"{where}"'
        raise ValueError(f"at {label}, {error}") from None


def _natural(raw: object) -> object:
    match raw:
        case Number():
            # A float, unless that would change the digits.
            exact = _as_decimal(raw, ()) if raw.text[-1].isdecimal() else None
            return float(raw) if exact in (None, Decimal(repr(float(raw)))) else exact
        case Mapping():
            return {key: _natural(item) for key, item in raw.items()}
        case list() | tuple():
            return [_natural(item) for item in raw]
    return _text(raw) if isinstance(raw, str) else raw


def as_duckdb_sql(value: object, sql_type: SqlType, dialect: Dialect) -> str:
    """A typed value as an expression. A decimal that the type would round gets a wider one."""
    target = in_duckdb(sql_type, dialect)
    if value is None:
        return "NULL" if '"NULL"' in target else f"CAST(NULL AS {target})"
    if isinstance(value, Decimal) and not (sql_type.size and sql_type.size[0] <= 38):
        return _unsized_decimal(value, target)
    literal = _literal(value, sql_type, dialect)
    return literal if '"NULL"' in target else f"CAST({literal} AS {target})"


def text_literal(text: str) -> str:
    pieces = ["'" + piece.replace("'", "''") + "'" for piece in text.split("\0")]
    return pieces[0] if len(pieces) == 1 else f"({' || chr(0) || '.join(pieces)})"


def decimal_size(duckdb_type: str) -> tuple[int, int]:
    precision, scale = map(int, re.findall(r"\d+", duckdb_type) or (18, 3))
    return precision, scale


def _unsized_decimal(value: Decimal, target: str) -> str:
    if not value.is_finite():
        return f"CAST('{value}' AS DOUBLE)"
    whole, _, fraction = f"{value:f}".partition(".")
    before, after = len(whole.lstrip("-0")), len(fraction.rstrip("0"))
    precision, scale = decimal_size(target)
    if not target.startswith("DECIMAL") or before > precision - scale or after > scale:
        if before + after > 38:
            raise ValueError("it has more than the 38 digits that DuckDB holds")
        target = f"DECIMAL({max(before + after, 1)}, {after})"
    return f"CAST('{whole}.{fraction[:after]}' AS {target})"


def _literal(value: object, sql_type: SqlType, dialect: Dialect) -> str:
    match value:
        case list():
            items = (as_duckdb_sql(item, sql_type.element, dialect) for item in value)
            return f"[{', '.join(items)}]"
        case dict():
            return _entries(value, sql_type, dialect)
        case bytes():
            return f"unhex('{value.hex()}')"
        case timedelta():
            days = int(value / timedelta(days=1))
            rest = (value - timedelta(days=days)) // timedelta(microseconds=1)
            return f"(to_days({days}) + to_microseconds({rest}))"
        case int():
            return str(value) if abs(value) < 1 << 127 else f"'{value}'::BIGNUM"
        case Decimal():
            return f"'{value:f}'"
        case float():
            return f"'{value}'::DOUBLE"
        case date() | time() | UUID():
            name = {"datetime": "timestamp"}.get(type(value).__name__, type(value).__name__)
            zone = "tz" if getattr(value, "tzinfo", None) else ""
            return f"'{value}'" if sql_type.is_known else f"'{value}'::{name}{zone}"
    return text_literal(str(value))


def _entries(value: dict[object, object], sql_type: SqlType, dialect: Dialect) -> str:
    types = [inner for _, inner in sql_type.fields]
    if sql_type.kind == "MAP" or not value:
        keys = [as_duckdb_sql(key, types[0] if types else UNKNOWN, dialect) for key in value]
        items = _literal(list(value.values()), sql_type, dialect)
        return f"MAP([{', '.join(keys)}], {items})"
    names = distinct_names([str(key) for key in value])
    typed = zip(value.values(), types or [UNKNOWN] * len(names), strict=True)
    literals = [as_duckdb_sql(item, inner, dialect) for item, inner in typed]
    fields = (f"{DUCKDB.quote(name)} := {sql}" for name, sql in zip(names, literals, strict=True))
    return f"struct_pack({', '.join(fields)})"


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f'the key "{max(keys, key=keys.count)}" is given twice')
    return result


DECODER = json.JSONDecoder(parse_float=Number, parse_constant=Number, object_pairs_hook=_object)


def _parse_json(text: str) -> Any:
    try:
        return DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON ({reason_of(error)})") from None


def reason_of(error: json.JSONDecodeError) -> str:
    return error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")


def json_text(value: object) -> str:
    match value:
        case None | str() | int():
            return json.dumps(value, ensure_ascii=False)
        case float() | Decimal() if math.isfinite(value):
            return str(value)
        case date() | time() | UUID():
            return f'"{value}"'
        case Mapping():
            pairs = (f"{json_text(str(key))}:{json_text(item)}" for key, item in value.items())
            return "{" + ",".join(pairs) + "}"
        case list() | tuple():
            return "[" + ",".join(map(json_text, value)) + "]"
    raise ValueError(f"JSON cannot hold {value!r}")


def _as_integer(raw: object, kind: str) -> int:
    is_plain = type(raw) is str and len(raw) < 40 and raw.isascii() and raw.isdecimal()
    number = int(raw) if type(raw) is int or (is_plain and isinstance(raw, str)) else _whole(raw)
    lowest, highest = INT_RANGES[kind]
    if not lowest <= number <= highest:
        raise ValueError("it is out of range")
    return number


def _as_decimal(raw: object, size: tuple[int, ...]) -> Decimal:
    number = _finite(raw)
    number = number or abs(number)
    if not size:
        return number
    precision, scale = size
    fitted = number.quantize(Decimal((0, (1,), -scale)), context=_EXACT)
    if fitted != number:
        raise ValueError(f"it has more than {scale} decimals" if scale else "it has a fraction")
    if fitted and fitted.adjusted() >= precision - scale:
        raise ValueError("it is out of range")
    return fitted


def as_float(raw: object, is_single: bool) -> float:
    written = raw if type(raw) is float else _written(raw)
    number = float(written)
    if is_single:
        try:
            (number,) = struct.unpack("<f", struct.pack("<f", number))
        except OverflowError:
            raise ValueError("it is out of range") from None
    if math.isinf(number) and Decimal(written).is_finite():
        raise ValueError("it is out of range")
    return number


def _whole(raw: object) -> int:
    number = _finite(raw)
    if number != (whole := int(number)):
        raise ValueError("it has a fraction")
    return whole


def _finite(raw: object) -> Decimal:
    number = _written(raw)
    if not number.is_finite():
        raise ValueError("it is not a finite number")
    if abs(number.adjusted()) > MOST_EXPONENT:
        raise ValueError("it is out of range")
    return number


def _written(raw: object) -> Decimal:
    if isinstance(raw, float):
        raw = raw.text if isinstance(raw, Number) else float.__repr__(raw)
    if isinstance(raw, Decimal):
        return raw
    if not isinstance(raw, str | bool) and isinstance(raw, Integral):
        return Decimal(int(raw))
    text = raw.strip() if isinstance(raw, str) else ""
    if _NUMBER.fullmatch(text):
        try:
            return Decimal(text)
        except InvalidOperation:
            raise ValueError("it is out of range") from None
    if _GROUPED.fullmatch(text):
        raise ValueError("write numbers as 1234.5, with a decimal point and no thousands separator")
    raise ValueError("it is not a number")


def _as_date(raw: object) -> date:
    moment = _moment(raw)
    if moment.time() != time() or moment.utcoffset():
        raise ValueError("it has a time of day")
    return moment.date()


def _as_timestamp(raw: object, kind: str) -> datetime:
    moment = _moment(raw)
    if moment.microsecond % _STEPS.get(kind, 1):
        raise ValueError("it has finer seconds than the type")
    return as_instant(moment).replace(tzinfo=None) if moment.tzinfo else moment


def as_instant(raw: object) -> datetime:
    moment = _moment(raw)
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("it is out of range") from None


def _as_time(raw: object, has_zone: bool) -> time:
    if isinstance(raw, str) and (match := _TIME.fullmatch(raw.strip())):
        raw = _clock(match)
    if not isinstance(raw, time):
        raise ValueError("write a time as 14:30:00")
    if has_zone:
        return raw if raw.tzinfo else raw.replace(tzinfo=UTC)
    if raw.tzinfo and raw.utcoffset() != timedelta():
        raise ValueError("it has a time zone")
    return raw.replace(tzinfo=None)


def _as_interval(raw: object) -> timedelta:
    if isinstance(raw, timedelta):
        return raw
    parts = _interval_parts(raw.strip()) if isinstance(raw, str) else []
    if any(unit in ("mon", "month", "year") for _, unit in parts):
        raise ValueError("months and years have no fixed length; write days")
    if not parts or any(unit not in _MICROSECONDS for _, unit in parts):
        raise ValueError('write an interval as "3 days 04:30:00" or P3DT4H30M')
    total = sum((Fraction(n) * _MICROSECONDS[unit] for n, unit in parts), Fraction())
    if total.denominator > 1:
        raise ValueError("it is finer than a microsecond")
    if abs(total) >= 1 << 63:
        raise ValueError("it is out of range")
    return timedelta(microseconds=int(total))


def _interval_parts(text: str) -> list[tuple[str, str]]:
    if iso := _ISO_INTERVAL.fullmatch(text):
        return [(n, unit) for n, unit in zip(iso.groups("0"), _SECONDS, strict=True)]
    parts, position = [], 0
    while match := _INTERVAL_PART.match(text.lower(), position):
        amount, unit, sign, *clock = match.groups("")
        units = zip(clock, ("hour", "minute", "second"), strict=True)
        parts += [(amount, unit)] if unit else [(sign + n, name) for n, name in units if n]
        position = match.end()
    return parts if position == len(text) else []


def _moment(raw: object) -> datetime:
    if isinstance(raw, datetime):
        return raw
    if isinstance(raw, date):
        return datetime.combine(raw, time())
    text = raw.strip() if isinstance(raw, str) else ""
    if match := _MOMENT.fullmatch(text):
        day = date(int(match[1]), int(match[2]), int(match[3]))
        return datetime.combine(day, _clock(match) if match["hour"] else time())
    if _LOCAL_DATE.match(text):
        raise ValueError("the order of day and month differs by country; write it as 2024-12-31")
    raise ValueError("write a date as 2024-12-31, and a time after it as 14:30:00")


def _clock(match: re.Match[str]) -> time:
    hour, minute, second, fraction, zone = (match.groupdict("")[n] for n in _TIME.groupindex)
    if fraction[6:].strip("0"):
        raise ValueError("it is finer than a microsecond")
    offset = "Z" if zone.isalpha() else zone
    return time.fromisoformat(f"{hour:0>2}:{minute}:{second or '00'}.{fraction or 0}{offset}")


_BY_FAMILY: dict[Family, Converter] = {
    Family.BOOLEAN: _boolean,
    Family.INSTANT: as_instant,
    Family.INTERVAL: _as_interval,
    Family.UUID: _uuid,
    Family.JSON: _json,
}
