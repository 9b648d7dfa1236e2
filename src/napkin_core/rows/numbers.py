"""Numbers, read exactly from the way that they are written."""

import math
import re
import struct
from decimal import Context, Decimal, InvalidOperation
from numbers import Integral

from napkin_core.spec.document import Number

_SIGNED = {"TINYINT": 8, "SMALLINT": 16, "MEDIUMINT": 24, "INT": 32, "BIGINT": 64, "INT128": 128}
INTEGER_RANGES = {
    **{kind: (-(1 << bits - 1), (1 << bits - 1) - 1) for kind, bits in _SIGNED.items()},
    **{f"U{kind}": (0, (1 << bits) - 1) for kind, bits in _SIGNED.items()},
    "BIGNUM": (-(10**1000), 10**1000),
}
MOST_EXPONENT = 10_000

_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.I | re.A)
_GROUPED = re.compile(r"[-+]?\d+([,.'_\s]\d+)+")
_EXACT = Context(prec=3 * MOST_EXPONENT)


def as_integer(raw: object, kind: str) -> int:
    is_plain = type(raw) is str and len(raw) < 40 and raw.isascii() and raw.isdecimal()
    number = int(raw) if type(raw) is int or (is_plain and isinstance(raw, str)) else _whole(raw)
    lowest, highest = INTEGER_RANGES[kind]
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
    if isinstance(raw, str):
        return _parsed(raw.strip())
    if isinstance(raw, Decimal):
        return raw
    if isinstance(raw, Integral) and not isinstance(raw, bool):
        return Decimal(int(raw))
    raise ValueError("it is not a number")


def _parsed(text: str) -> Decimal:
    if _NUMBER.fullmatch(text):
        try:
            return Decimal(text)
        except InvalidOperation:
            raise ValueError("it is out of range") from None
    if _GROUPED.fullmatch(text):
        raise ValueError("write numbers as 1234.5, with a decimal point and no thousands separator")
    raise ValueError("it is not a number")
