"""Arithmetic, rounding and the usual functions of numbers."""

import re

from sqlglot import exp

from napkin_core.sql.transpile.emulation.core import SIGNS
from napkin_core.sql.transpile.emulation.operations import (
    NotEmulated,
    Operand,
    Operation,
    RuleSet,
    sort_of,
)
from napkin_core.sql.transpile.portable.conversions import (
    as_number,
    cast,
    converted,
    fifteen_digits,
    stopped,
)
from napkin_core.sql.types.sql_type import BIGINT, DOUBLE, SqlType

ARITHMETIC = RuleSet()
MATHEMATICS = RuleSet()

_BITS = {"SMALLINT": 16, "INT": 32}
_WHOLE_QUOTIENTS = {"bigquery": "DIV({}, {})", "spark": "{} DIV {}"}
_EXACT_STEPS = (exp.Add, exp.Sub, exp.Mul)


def _result_type(c: Operation, *operands: Operand) -> SqlType:
    if c.dialect.quoted_strings:
        is_whole = all(operand.sort in ("int", "bool", "null") for operand in operands)
        return BIGINT if is_whole else DOUBLE
    if any(operand.sort == "bool" for operand in operands) or sort_of(c.type) == "other":
        raise NotEmulated
    return c.type


def in_range(c: Operation, value: str, found: SqlType) -> str:
    """SQLite turns to floats where an integer overflows, and has only one size of them."""
    if not c.t.target.quoted_strings:
        return value
    most = 2 ** (_BITS.get(found.kind, 64) - 1) - 1
    # The float that an overflow gives would equal the least integer of 64 bits.
    least = -most - 1 if found.kind in _BITS else -most
    error = stopped(c.t, "an integer is out of range", "1", found)
    return f"CASE WHEN ({value}) NOT BETWEEN {least} AND {most} THEN {error} ELSE {value} END"


def within_digits(c: Operation, value: str, scale: int) -> str:
    """For a NUMERIC on SQLite."""
    error = stopped(c.t, "a NUMERIC needs over 15 digits", "1", DOUBLE)
    return f"CASE WHEN abs({value}) >= 1e{15 - scale} THEN {error} ELSE {value} END"


def _is_inner_step(c: Operation) -> bool:
    """Only the end of a chain such as `a + b * c` is tested for its size."""
    holder = c.node.parent
    while isinstance(holder, exp.Paren):
        holder = holder.parent
    return isinstance(holder, _EXACT_STEPS) and c.t.analysis.types[id(holder)].kind == c.type.kind


@ARITHMETIC.on("add sub mul", "number|bool number|bool")
def _combine(c: Operation, left: Operand, right: Operand) -> str | None:
    found = _result_type(c, left, right)
    one, two = (as_number(c.t, operand, found) for operand in (left, right))
    value = f"{one} {SIGNS[c.name]} {two}"
    if sort_of(found) == "decimal":
        return _decimal(c, value, left, right)
    c.has_exact_type = True
    if sort_of(found) == "int" and c.t.target.quoted_strings and not _is_inner_step(c):
        return in_range(c, value, found)
    c.edit(left, one)
    c.edit(right, two)
    return None


def _decimal(c: Operation, value: str, left: Operand, right: Operand) -> str:
    target, fixed = c.t.target, c.dialect.fixed_scale
    if left.scale is not None and right.scale is not None:
        c.scale = left.scale + right.scale if c.name == "mul" else max(left.scale, right.scale)
    if target.quoted_strings and c.scale is not None:
        value = f"round({value}, {c.scale})" if c.scale else value
        return value if _is_inner_step(c) else within_digits(c, value, c.scale)
    if target.quoted_strings and c.name == "mul":
        value = fifteen_digits(value)
    elif target.quoted_strings:
        # A difference has no more decimals than the larger operand.
        value = f"round({value}, 15 - length(CAST(max(abs({left}), abs({right})) AS INTEGER)))"
    elif target.name != "postgres" and c.name == "mul" and (c.scale is None or c.scale > 6):
        raise NotEmulated(f"{target.title} may keep fewer decimals here")
    is_cut = fixed and c.name == "mul" and c.type.kind == "DECIMAL"
    return rounded_decimal(c, value, fixed) if is_cut else value


def _is_never_zero(value: Operand) -> bool:
    if value.node.unnest().meta_get("is_never_zero"):
        return True
    return bool(re.fullmatch(r"-?[\d.]*[1-9][\d.]*", value.constant or ""))


def _divisor(c: Operation, left: Operand, right: Operand, found: SqlType) -> str:
    """A zero gives NULL where it does in the SQL's own engine, and otherwise stops the query."""
    value = as_number(c.t, right, found)
    if _is_never_zero(right):
        return value
    if c.dialect.quoted_strings or c.name == "safedivide":
        return value if c.t.target.quoted_strings else f"nullif({value}, 0)"
    if c.t.target.name not in ("sqlite", "spark"):
        return value
    error = stopped(c.t, "division by zero", right, found)
    return f"CASE WHEN {right} = 0 AND {left} IS NOT NULL THEN {error} ELSE {value} END"


@ARITHMETIC.on("div safedivide intdiv", "number|bool number|bool")
def _divide(c: Operation, left: Operand, right: Operand) -> str:
    found, sorts = _result_type(c, left, right), {left.sort, right.sort}
    if c.dialect.quoted_strings and found == DOUBLE:
        if all(o.sort != "float" or o.node.meta_get("is_mixed") for o in (left, right)):
            raise NotEmulated("SQLite may hold these numbers as integers")
    if c.name == "intdiv" and (sort_of(found) != "int" or sorts - {"int", "null"}):
        raise NotEmulated
    if sort_of(found) == "float" and "float" not in sorts:
        if not (c.dialect.float_quotients or c.dialect.name in ("bigquery", "duckdb")):
            raise NotEmulated
    top, bottom = as_number(c.t, left, found), _divisor(c, left, right, found)
    if sort_of(found) == "decimal":
        return decimal_quotient(c, top, bottom)
    c.has_exact_type = True
    if sort_of(found) == "int":
        return _WHOLE_QUOTIENTS.get(c.t.target.name, "{} / {}").format(top, bottom)
    return f"{top} / {bottom}"


def decimal_quotient(c: Operation, top: object, bottom: object) -> str:
    target, fixed = c.t.target, c.dialect.fixed_scale
    if target.quoted_strings and (fixed or c.dialect.name == "postgres"):
        value = f"CAST({top} AS REAL) / {bottom}"
        return rounded_decimal(c, value, fixed) if fixed else fifteen_digits(value)
    if target.name == "postgres" and fixed and c.type.kind == "DECIMAL":
        return f"round(CAST({top} AS NUMERIC(70, 30)) / {bottom}, {fixed})"
    raise NotEmulated


@ARITHMETIC.on("mod", "int int")
def _remainder(c: Operation, left: Operand, right: Operand) -> str:
    if c.dialect.quoted_strings and c.core.meta_get("start") is not None:
        raise NotEmulated("SQLite's MOD works on floats")
    form = "MOD({}, {})" if c.t.target.value_tables else "{} % {}"
    return form.format(as_number(c.t, left, c.type), _divisor(c, left, right, c.type))


@ARITHMETIC.on("mod", "decimal exact")
def _decimal_remainder(c: Operation, left: Operand, right: Operand) -> None:
    if c.t.target.name != "postgres" or c.dialect.quoted_strings:
        raise NotEmulated


@ARITHMETIC.on("neg abs", "number")
def _signed(c: Operation, value: Operand) -> None:
    c.scale = value.scale


def rounded_decimal(c: Operation, value: object, places: int) -> str:
    """Halves go away from zero."""
    if not c.t.target.quoted_strings:
        return f"round({value}, {places})"
    return f"round({fifteen_digits(f'({value}) * 1e{places}')}) / 1e{places}"


def whole_float(c: Operation, value: object, is_to_even: bool) -> str:
    """The nearest whole number, as a float."""
    target = c.t.target.name
    if target == "redshift":
        raise NotEmulated
    if target == "postgres" and not is_to_even:
        return cast(c.t, f"round(CAST(CAST({value} AS TEXT) AS NUMERIC))", DOUBLE)
    if target == "postgres" or not is_to_even:
        return f"round({value})"
    is_half = f"abs({value} - round({value})) = 0.5"
    return f"CASE WHEN {is_half} THEN 2 * round({value} / 2) ELSE round({value}) END"


@MATHEMATICS.on("round", "number int?")
def _round(c: Operation, value: Operand, digits: Operand | None = None) -> str:
    places = digits.whole() if digits else 0
    if not 0 <= places <= 12:
        raise NotEmulated
    if sort_of(c.type) != "float":
        c.scale = min(places, places if value.scale is None else value.scale)
        return str(value) if value.sort == "int" else rounded_decimal(c, value, places)
    number = as_number(c.t, value, DOUBLE)
    if c.dialect.quoted_strings and places:
        return _round_as_sqlite(c, number, places)
    if not places:
        return whole_float(c, number, is_to_even=c.dialect.name in ("postgres", "redshift"))
    if c.dialect.name not in ("duckdb", "bigquery") or places > 7:
        raise NotEmulated
    return f"{_scaled_whole(c, number, f'1e{places}')} / 1e{places}"


def _scaled_whole(c: Operation, number: str, factor: str) -> str:
    """The float 0.15 is below 0.15, and so rounds down, though ten times it gives 1.5.

    Split into two halves of its bits, a float can be multiplied with no error.
    """
    scaled, spread = f"({number} * {factor})", f"({number} * 134217729)"
    high, nearest = f"({spread} - ({spread} - {number}))", whole_float(c, scaled, is_to_even=False)
    error = f"({high} * {factor} - {scaled}) + ({number} - {high}) * {factor}"
    is_below = f"abs({nearest} - {scaled}) = 0.5 AND ({error}) * {number} < 0"
    return f"CASE WHEN {is_below} THEN 2 * {scaled} - {nearest} ELSE {nearest} END"


def _round_as_sqlite(c: Operation, number: str, places: int) -> str:
    """Its versions differ on a half that a float cannot hold exactly."""
    if c.t.target.name != "postgres":
        raise NotEmulated
    digits = f"CAST({number} AS NUMERIC)"
    is_near = f"abs({digits} * {10**places}) % 1 = 0.5 AND {digits} * {2**13} % 1 <> 0"
    error = stopped(c.t, "a float is all but a half", number, DOUBLE)
    found = cast(c.t, f"round({digits}, {places})", DOUBLE)
    return f"CASE WHEN {is_near} THEN {error} ELSE {found} END"


@MATHEMATICS.on("ceil floor sign", "number")
def _to_whole(c: Operation, value: Operand) -> str:
    c.scale = 0 if sort_of(c.type) == "decimal" else None
    found = f"{c.name}({value})"
    return cast(c.t, found, c.type) if sort_of(c.type) != "decimal" else found


_DOMAINS = {"sqrt": "{0} < 0", "ln": "{0} <= 0", "exp": "{0} > 700"}


@MATHEMATICS.on("sqrt ln exp", "number")
@MATHEMATICS.on("pow", "number number")
def _of_floats(c: Operation, *operands: Operand) -> str:
    if sort_of(c.type) != "float":
        raise NotEmulated
    values = [converted(c.t, operand, DOUBLE) for operand in operands]
    value = f"{'power' if c.name == 'pow' else c.name}({', '.join(values)})"
    outside = _DOMAINS.get(c.name, "{0} < 0 AND {1} <> round({1}) OR {0} = 0 AND {1} < 0")
    outside = outside.format(*values)
    if c.dialect.quoted_strings and c.name in ("sqrt", "ln"):
        return f"CASE WHEN NOT ({outside}) THEN {value} END"
    if c.t.target.name not in ("sqlite", "spark"):
        return value
    error = stopped(c.t, f"{c.name.upper()} is not defined for this number", operands[0], DOUBLE)
    return f"CASE WHEN {outside} THEN {error} ELSE {value} END"
