"""BigQuery's arithmetic."""

from sqlglot import exp

from napkin_core.sql.dialects.postgres.emulation import remainder
from napkin_core.sql.transpile.emulation import decimals
from napkin_core.sql.transpile.emulation.coercion import COMPARED, is_filter, met
from napkin_core.sql.transpile.emulation.core import (
    SIGNS,
    arithmetic,
    divided,
    float_mean,
    mean_parts,
)
from napkin_core.sql.transpile.emulation.operations import (
    AGGREGATE,
    NotEmulated,
    Operand,
    Operation,
    RuleSet,
    stop,
    strictly,
)
from napkin_core.sql.transpile.emulation.templates import is_cheap

_SCALE = 9

NUMBERS = RuleSet()
NUMBERS.add("rand", "", "random()")
NUMBERS.add("isnan", "number", "isnan(CAST($0 AS DOUBLE))")
NUMBERS.add("isinf", "number", "isinf(CAST($0 AS DOUBLE))")
NUMBERS.add("ieee_divide", "number number", "CAST($0 AS DOUBLE) / CAST($1 AS DOUBLE)")
NUMBERS.add("intdiv", "int int", lambda c, _, right: divided(c, right, "CAST($0 AS BIGINT) // $1"))
NUMBERS.add("mod", "exact exact", remainder)
NUMBERS.add("avg", "int|float", float_mean, *AGGREGATE)
NUMBERS.add("bitwisecount", "int", "bit_count(CAST($0 AS BIGINT))")
NUMBERS.add("safenegate", "int", "TRY_CAST(-CAST($0 AS HUGEINT) AS BIGINT)")
NUMBERS.add("safenegate", "decimal|float", "- $0")
for _name in ("sinh", "cosh", "tanh", "asinh"):
    NUMBERS.add(_name, "int|float", f"{_name}(CAST($0 AS DOUBLE))")
for _name in ("and", "or", "xor"):
    NUMBERS.add(
        f"bitwise{_name}agg",
        "int",
        lambda c, value, name=_name: c.aggregate(f"bit_{name}", f"CAST({value} AS BIGINT)"),
        *AGGREGATE,
    )


def as_numeric(value: Operand) -> str:
    """As a NUMERIC, with its nine decimals."""
    if value.sort == "float" and value.constant is None:
        return f"CAST(printf('%.{_SCALE}f', {value}) AS DECIMAL(38, {_SCALE}))"
    if value.constant is None and value.type.kind == "BIGDECIMAL":
        return decimals.exactly(value, _SCALE)
    source = f"CAST({value} AS TEXT)" if value.sort == "float" else value
    return f"CAST({source} AS DECIMAL(38, {_SCALE}))"


@NUMBERS.on("add sub mul", "number number")
def _arithmetic(c: Operation, left: Operand, right: Operand) -> str | Operand | None:
    if c.type.kind == "DOUBLE":
        return _finite(c, SIGNS[c.name], left, right)
    if c.type.kind != "DECIMAL":
        return arithmetic(c, left, right)
    if c.name == "mul":
        return decimals.product(c.let(as_numeric(left)), c.let(as_numeric(right)), _SCALE)
    for operand in (left, right):
        c.edit(operand, as_numeric(operand))
    return None


def _finite(c: Operation, sign: str, left: Operand, right: Operand) -> str:
    """DuckDB gives infinity where a float overflows."""
    one, two = map(decimals.as_float, (left, right))
    overflows = f"isinf({one} {sign} {two}) AND isfinite({one}) AND isfinite({two})"
    outside = "NULL" if c.name.startswith("safe") else c.fail("a float is out of range")
    return f"CASE WHEN {overflows} THEN {outside} ELSE {one} {sign} {two} END"


@NUMBERS.on("eq neq gt gte lt lte", "float number")
@NUMBERS.on("eq neq gt gte lt lte", "number float")
def _compare_floats(c: Operation, left: Operand, right: Operand) -> str | None:
    """For DuckDB NaN equals itself, and is above every number."""
    if isinstance(right.node, exp.Any | exp.All):
        raise NotEmulated
    one, two = met(c, [left, right], True)
    high, low = (right, left) if c.name in ("lt", "lte") else (left, right)
    is_join = c.name == "eq" and is_filter(c.node) and not all(is_cheap(o.node) for o in c.args)
    deciding = [high] if c.name not in ("eq", "neq") else [left, right]
    if is_join or any(o.sort != "float" or o.constant is not None for o in deciding):
        c.edit(left, one)
        c.edit(right, two)
        return None
    test = f"{one} {COMPARED[c.name]} {two}"
    if c.name == "neq":
        return f"{test} OR isnan({left}) AND isnan({right})"
    return f"{test} AND ({low} IS NULL OR NOT isnan({high}))"


@NUMBERS.on("least", "float number*")
@NUMBERS.on("least", "number float number*")
def _least(c: Operation, *operands: Operand) -> str:
    """One NaN makes it NaN."""
    values = ", ".join(met(c, operands, False))
    return strictly(
        f"if(isnan(greatest({values})), greatest({values}), least({values}))", *operands
    )


@NUMBERS.on("min", "float", *AGGREGATE)
def _least_float(c: Operation, value: Operand) -> str:
    """One NaN makes it NaN."""
    most = c.aggregate("max", value)
    return f"if(isnan({most}), {most}, {c.aggregate('min', value)})"


def _quotient(c: Operation, left: Operand, right: Operand) -> str:
    if c.type.kind == "DECIMAL":
        return decimals.fixed_quotient(as_numeric(left), as_numeric(right), _SCALE)
    if c.type.kind == "BIGDECIMAL":
        return decimals.quotient(c, left, right)
    if "float" in (left.sort, right.sort):
        return _finite(c, "/", left, right)
    return f"{decimals.as_float(left)} / {decimals.as_float(right)}"


NUMBERS.add("div", "number number", lambda c, a, b: divided(c, b, _quotient(c, a, b)))
NUMBERS.add(
    "safedivide", "number number", lambda c, a, b: f"if({b} = 0, NULL, {_quotient(c, a, b)})"
)
NUMBERS.add("avg", "decimal", lambda c, value: _quotient(c, *mean_parts(c, value)), *AGGREGATE)


@NUMBERS.on("safeadd safesubtract safemultiply", "number number")
def _safely(c: Operation, left: Operand, right: Operand) -> str:
    sign = {"safeadd": "+", "safesubtract": "-", "safemultiply": "*"}[c.name]
    if c.type.kind == "BIGINT":
        return f"TRY_CAST(CAST({left} AS HUGEINT) {sign} {right} AS BIGINT)"
    if c.type.kind == "DOUBLE":
        return _finite(c, sign, left, right)
    if c.type.kind != "DECIMAL":
        raise NotEmulated
    if sign == "*":
        return decimals.product(c.let(as_numeric(left)), c.let(as_numeric(right)), _SCALE)
    return f"try({as_numeric(left)} {sign} {as_numeric(right)})"


@NUMBERS.on("round trunc ceil floor", "number int? text?")
def _round(c: Operation, value: Operand, places: Operand | None = None, *mode: Operand) -> str:
    is_to_even = [m.literal().upper() for m in mode] == ["ROUND_HALF_EVEN"]
    if value.type.kind == "DECIMAL":
        return _round_fixed(c, c.let(as_numeric(value)), places, is_to_even)
    if is_to_even:
        raise NotEmulated
    if value.sort == "decimal":
        return decimals.rounded(c, value, places.whole() if places else 0, c.name)
    number = decimals.as_float(value)
    if places is None:
        return f"{c.name}({number})"
    return f"{c.name}({number}, CAST({places} AS INT))"


def _round_fixed(c: Operation, value: Operand, places: Operand | None, is_to_even: bool) -> str:
    """DuckDB takes only a constant number of places for a decimal."""

    def at(digits: int) -> str:
        found = f"{c.name}({value}{f', {digits}' * bool(digits)})"
        if is_to_even and digits < _SCALE:
            unit = f"CAST('1e{-digits}' AS DECIMAL(38, {_SCALE}))"
            is_half_past_even = f"abs({value}) % ({unit} * 2) * 2 = {unit}"
            found = f"if({is_half_past_even}, trunc({value}, {digits}), {found})"
        return f"CAST({found} AS DECIMAL(38, {_SCALE}))"

    if places is None or places.constant is not None:
        return at(places.whole() if places else 0)
    branches = " ".join(f"WHEN {places} = {n} THEN {at(n)}" for n in range(-_SCALE, _SCALE))
    beyond = stop("a number is rounded to billions")
    return f"CASE {branches} WHEN {places} > 0 THEN {value} WHEN {places} < 0 THEN {beyond} END"


@NUMBERS.on("bitwiseleftshift bitwiserightshift", "int int")
def _shift(c: Operation, value: Operand, count: Operand) -> str:
    """Zeros come in at either end."""
    sign = "<<" if c.name == "bitwiseleftshift" else ">>"
    bits = f"CAST(CAST({value} AS BIGINT) AS BIT) {sign} CAST(least({count}, 64) AS INT)"
    return c.unless(
        f"{count} < 0", "a shift cannot be negative", strictly(f"CAST({bits} AS BIGINT)", count)
    )


@NUMBERS.on("percentilecont", "int|float number", exp.Window)
def _percentile(c: Operation, value: Operand, share: Operand) -> Operand:
    return c.aggregate("quantile_cont", decimals.as_float(value), repr(float(share.literal())))
