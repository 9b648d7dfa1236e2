"""Compares types at any depth: where two differ, and whether one holds every value of the other."""

from collections.abc import Iterator
from typing import NamedTuple

from napkin_core.diagnostics import listing
from napkin_core.sql.dialect import DATE_WITH_INSTANT, Dialect, Family
from napkin_core.sql.types.sql_type import INTEGERS, INTERVAL, SqlType

_BITS = {"TINYINT": 8, "SMALLINT": 16, "MEDIUMINT": 24, "INT": 32, "BIGINT": 64, "INT128": 128}
_EXACT_DIGITS = {"FLOAT": 6, "DOUBLE": 15}
_LIMITED_BY_SIZE = frozenset(["TIMESTAMP", "TIMESTAMPTZ", "TIME", "TIMETZ", "INTERVAL", "VARBIT"])
_FINER = ("DATE", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP", "TIMESTAMP_NS")


class Difference(NamedTuple):
    """A difference is one way in which a type departs from its declaration."""

    path: str
    text: str
    is_certain: bool = True


def differences(
    path: str, declared: SqlType, found: SqlType, dialect: Dialect
) -> Iterator[Difference]:
    """Yields each difference. What is not declared accepts anything, and NULL fits every type."""
    if not declared.is_known or found.kind == "NULL":
        return
    if found.is_enum and declared.family is Family.TEXT:
        return
    is_resized = dialect.sized_types and declared.size not in ((), found.size)
    if not found.is_known:
        yield Difference(path, "has a type that napkin cannot tell", is_certain=False)
    elif declared.kind == found.kind == "STRUCT":
        yield from _struct_differences(path, declared, found, dialect)
    elif declared.kind == found.kind and declared.fields:
        marks = ("[]",) if declared.kind != "MAP" else (".key", ".value")
        parts = zip(marks, declared.fields, found.fields, strict=False)
        for mark, (_, wanted), (_, inner) in parts:
            yield from differences(path + mark, wanted, inner, dialect)
    elif declared.kind != found.kind or is_resized:
        families = {declared.family, found.family}
        is_near = len(families) == 1 or families == DATE_WITH_INSTANT or Family.JSON in families
        is_near = is_near or found.kind in ("VARIANT", "SUPER")
        is_certain = not (found.approximate and is_near)
        verb = "is" if is_certain else "may be"
        text = f"{found.sql(dialect)} in the query, but is declared as {declared.sql(dialect)}"
        yield Difference(path, f"{verb} {text}", is_certain)


def _struct_differences(
    path: str, declared: SqlType, found: SqlType, dialect: Dialect
) -> Iterator[Difference]:
    if not declared.fields:
        return
    if not found.fields:
        yield Difference(path, "has fields that napkin cannot tell", is_certain=False)
        return
    wanted, present = ([name.lower() for name, _ in t.fields] for t in (declared, found))
    if wanted != present and sorted(wanted) == sorted(present):
        # Some engines assign a struct by position, which would swap the values.
        order = listing(name for name, _ in declared.fields)
        text = f"has its fields in the order {listing(present)}, but is declared with {order}"
        yield Difference(path, text)
    for name, inner in declared.fields:
        if match := found.field(name):
            yield from differences(f"{path}.{name}", inner, match[1], dialect)
        else:
            yield Difference(f"{path}.{name}", "is declared, but the query does not give it")
    for name, inner in found.fields:
        if not declared.field(name):
            yield Difference(f"{path}.{name or '?'}", f"({inner.sql(dialect)}) is not declared")


def holds(wide: SqlType, narrow: SqlType, within_kind: bool = False) -> bool:
    """Says whether `wide` holds every value of `narrow`.

    With `within_kind`, whole numbers must stay whole and dates must stay dates.
    """
    if narrow.kind == "NULL" or wide[:3] == narrow[:3]:
        return True
    if wide.fields or narrow.fields:
        names = [[name.lower() for name, _ in t.fields] for t in (wide, narrow)]
        pairs = zip(wide.fields, narrow.fields, strict=False)
        is_alike = wide.kind == narrow.kind and names[0] == names[1]
        return is_alike and all(holds(w, n, within_kind) for (_, w), (_, n) in pairs)
    if wide.family is narrow.family is Family.NUMBER:
        return _holds_number(wide, narrow, within_kind)
    is_text = wide.kind == "TEXT" and narrow.family is Family.TEXT
    if is_text or (wide.kind == narrow.kind and wide.kind in _LIMITED_BY_SIZE):
        # A type with no size has the largest.
        return not wide.size or bool(narrow.size and narrow.size <= wide.size)
    if narrow.kind.startswith("INTERVAL "):
        return wide == INTERVAL
    is_finer = wide.kind in _FINER and narrow.kind in _FINER[: _FINER.index(wide.kind)]
    return is_finer and not within_kind


def _holds_number(wide: SqlType, narrow: SqlType, within_kind: bool) -> bool:
    if wide.kind == "BIGNUM":
        # It is a whole number of any length.
        return narrow.kind in INTEGERS and not within_kind
    if wide.kind == "DECIMAL" and narrow.kind == "BIGDECIMAL" and not wide.size:
        # BigQuery's NUMERIC keeps nine places, and its BIGNUMERIC 38.
        wide = SqlType("DECIMAL", (38, 9))
    if wide.kind in INTEGERS:
        if narrow.kind not in INTEGERS:
            return False
        (low, high), (least, most) = _range(wide), _range(narrow)
        return low <= least and most <= high
    if narrow.kind in _EXACT_DIGITS:
        return wide.kind == "DOUBLE"
    if within_kind and wide.kind != narrow.kind:
        return False
    size = (len(str(_range(narrow)[1])), 0) if narrow.kind in INTEGERS else narrow.size
    if wide.kind in _EXACT_DIGITS:
        return bool(size) and (size[0] <= _EXACT_DIGITS[wide.kind] or narrow.approximate)
    if not wide.size or not size:
        return not wide.size
    return size[1] <= wide.size[1] and size[0] - size[1] <= wide.size[0] - wide.size[1]


def _range(integer: SqlType) -> tuple[int, int]:
    count = 1 << _BITS[integer.kind.removeprefix("U")]
    least = 0 if integer.kind.startswith("U") else -count // 2
    return least, least + count - 1
