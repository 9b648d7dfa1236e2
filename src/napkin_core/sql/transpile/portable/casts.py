"""Casts and conversions. Text is read only in the forms that every engine reads alike."""

from napkin_core.sql.transpile.emulation.operations import (
    NotEmulated,
    Operand,
    Operation,
    RuleSet,
    sort_of,
)
from napkin_core.sql.transpile.portable.conversions import (
    MOMENTS,
    NUMBERS,
    TYPES,
    as_moment,
    as_number,
    cast,
    fifteen_digits,
    literal,
    stopped,
)
from napkin_core.sql.transpile.portable.numbers import in_range, rounded_decimal, whole_float
from napkin_core.sql.types.sql_type import DOUBLE, TEXT, SqlType

CASTS = RuleSet()

_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_PATTERNS = {
    "int": " *-?[0-9]+ *",
    **dict.fromkeys(["decimal", "float"], " *-?[0-9]+([.][0-9]+)? *"),
    "date": _DAY,
    "timestamp": _DAY + "( [0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,6})?)?",
}
_READABLE_ON_SQLITE = {
    "int": "CAST(CAST({0} AS INTEGER) AS TEXT) = trim({0})",
    # Beside a REAL, text that is a number is compared as one.
    **dict.fromkeys(["decimal", "float"], "CAST({0} AS REAL) = trim({0})"),
    "date": "date({0}, '+0 days') = {0}",
    "timestamp": "{0} IN (date({0}, '+0 days'), datetime({0}, '+0 days'))",
}
_HOW_FLOATS_ROUND = {"duckdb": "even", "postgres": "even", "bigquery": "away", "sqlite": "down"}


@CASTS.on("cast", "any")
def _cast(c: Operation, value: Operand) -> str:
    target, to = sort_of(c.type), c.option("to")
    if c.option("format") or (to.expressions and target != "decimal"):
        raise NotEmulated
    is_text = target == "text" and to.is_type("text", "varchar")
    if c.dialect.quoted_strings and target not in ("int", "float") and not is_text:
        raise NotEmulated("SQLite makes a number of whatever is cast to this type")
    if value.sort == "null" and target not in ("other", "array", "struct"):
        return cast(c.t, value, c.type)
    if value.sort in MOMENTS and target in MOMENTS:
        return as_moment(c.t, value, value.sort, target)
    if target == "text":
        return as_text(c, value)
    if value.sort == "text":
        return _from_text(c, value)
    if value.sort in NUMBERS and target in NUMBERS:
        return _between_numbers(c, value)
    if (value.sort, target) == ("bool", "int"):
        return as_number(c.t, value, c.type)
    if (value.sort, target) == ("int", "bool"):
        return f"{value} <> 0"
    if value.type != c.type:
        raise NotEmulated
    return str(value)


def as_text(c: Operation, value: Operand) -> str:
    if value.sort == "text":
        return str(value)
    if value.sort == "bool" and c.dialect.name in ("duckdb", "postgres", "bigquery"):
        return f"CASE WHEN {value} THEN 'true' WHEN NOT {value} THEN 'false' END"
    is_whole = value.sort == "decimal" and value.scale == 0 and not c.dialect.quoted_strings
    if is_whole and c.t.target.quoted_strings:
        return f"CAST(CAST({value} AS INTEGER) AS TEXT)"
    is_alike = c.dialect.is_duckdb and c.t.target.name == "postgres"
    if value.sort == "decimal" and is_alike and value.type.size:
        return cast(c.t, cast(c.t, value, value.type), TEXT)
    if value.sort == "date" and c.t.target.name == "postgres":
        return f"to_char({value}, 'YYYY-MM-DD')"
    if value.sort not in ("int", "date", "uuid", "null"):
        raise NotEmulated
    return cast(c.t, value, TEXT)


def read(c: Operation, value: Operand, target: SqlType) -> str:
    """Text as a number, a date or a timestamp."""
    sort, engine = sort_of(target), c.t.target.name
    if value.quoted is not None:
        return literal(c.t, value.quoted, target)
    if sort == "instant":
        return as_moment(c.t, read(c, value, TYPES["timestamp"]), "timestamp", sort)
    if sort not in _PATTERNS or engine not in ("sqlite", "postgres"):
        raise NotEmulated
    is_readable, found = f"{value} ~ '^{_PATTERNS[sort]}$'", cast(c.t, value, target)
    if engine == "sqlite":
        is_readable = _READABLE_ON_SQLITE[sort].format(value)
        found = cast(c.t, value, DOUBLE) if sort == "decimal" else found
        found = {"date": str(value), "timestamp": f"datetime({value})"}.get(sort, found)
    error = stopped(c.t, "a text has an unusual form", value, target)
    return f"CASE WHEN {is_readable} THEN {found} WHEN {value} IS NOT NULL THEN {error} END"


def _from_text(c: Operation, value: Operand) -> str:
    if sort_of(c.type) == "int":
        return in_range(c, cast(c.t, read(c, value, c.type), c.type), c.type)
    if sort_of(c.type) != "decimal":
        return read(c, value, c.type)
    return _as_decimal(c, read(c, value, c.type._replace(size=())))


def _between_numbers(c: Operation, value: Operand) -> str:
    target, on_sqlite = sort_of(c.type), c.t.target.quoted_strings
    if target == "float":
        return cast(c.t, value, c.type)
    if target == "decimal":
        if value.sort == "float" and value.constant is None and c.dialect.name != "postgres":
            raise NotEmulated
        c.scale = value.scale
        return _as_decimal(
            c, fifteen_digits(value) if value.sort == "float" and on_sqlite else value
        )
    way, whole = _HOW_FLOATS_ROUND.get(c.dialect.name), str(value)
    if value.sort != "int" and (way is None or (way == "down" and c.t.target.name == "spark")):
        raise NotEmulated
    if value.sort != "int" and way == "down":
        whole = f"trunc({value})"
    elif value.sort == "float":
        whole = whole_float(c, value, is_to_even=way == "even")
    elif value.sort == "decimal":
        whole = rounded_decimal(c, value, 0)
    c.has_exact_type = True
    return cast(c.t, in_range(c, whole, c.type), c.type)


def _as_decimal(c: Operation, value: object) -> str:
    size = c.type.size
    if not size and c.dialect.name != "postgres":
        size = (18, 3) if c.dialect.is_duckdb else (38, c.dialect.fixed_scale)
        if c.type.kind != "DECIMAL" or c.dialect.name not in ("duckdb", "bigquery"):
            raise NotEmulated
    if not c.t.target.quoted_strings:
        c.scale = size[1] if size else c.scale
        return cast(c.t, value, c.type._replace(size=size))
    if not size:
        return str(value)
    c.scale = size[1] if c.type.size else None
    found = rounded_decimal(c, value, size[1])
    most = min(size[0], 15 + size[1] - (c.scale or 0)) - size[1]
    error = stopped(c.t, "a NUMERIC has too many digits", "1", DOUBLE)
    return f"CASE WHEN abs({value}) >= 1e{most} THEN {error} ELSE {found} END"
