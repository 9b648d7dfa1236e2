"""Parses numbers, dates, times and intervals exactly, from the way that they are written."""

import math
import re
import struct
from datetime import UTC, date, datetime, time, timedelta
from decimal import Context, Decimal, InvalidOperation
from fractions import Fraction
from numbers import Integral

from napkin_core.common.yaml.document import Number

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


def as_integer(raw: object, kind: str) -> int:
    is_plain = type(raw) is str and len(raw) < 40 and raw.isascii() and raw.isdecimal()
    number = int(raw) if type(raw) is int or (is_plain and isinstance(raw, str)) else _whole(raw)
    lowest, highest = INT_RANGES[kind]
    if not lowest <= number <= highest:
        raise ValueError("it is out of range")
    return number


def as_decimal(raw: object, size: tuple[int, ...]) -> Decimal:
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


def as_date(raw: object) -> date:
    moment = _moment(raw)
    if moment.time() != time() or moment.utcoffset():
        raise ValueError("it has a time of day")
    return moment.date()


def as_timestamp(raw: object, kind: str) -> datetime:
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


def as_time(raw: object, has_zone: bool) -> time:
    if isinstance(raw, str) and (match := _TIME.fullmatch(raw.strip())):
        raw = _clock(match)
    if not isinstance(raw, time):
        raise ValueError("write a time as 14:30:00")
    if has_zone:
        return raw if raw.tzinfo else raw.replace(tzinfo=UTC)
    if raw.tzinfo and raw.utcoffset() != timedelta():
        raise ValueError("it has a time zone")
    return raw.replace(tzinfo=None)


def as_interval(raw: object) -> timedelta:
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
