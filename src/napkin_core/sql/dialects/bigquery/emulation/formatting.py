"""How BigQuery writes values as text: in casts, in CONCAT and in FORMAT."""

import re
from collections.abc import Iterator

from napkin_core.sql.dialects.bigquery.emulation.arrays import with_separator
from napkin_core.sql.dialects.bigquery.emulation.temporal import wall_clock_of
from napkin_core.sql.transpile.emulation import decimals
from napkin_core.sql.transpile.emulation.operations import (
    NotEmulated,
    Operand,
    Operation,
    RuleSet,
    given,
    in_utc,
    sort_of,
    stop,
    strictly,
)
from napkin_core.sql.types.sql_type import SqlType

PRINTING = RuleSet()

_SPECIFIER = r"%([-+ #0']*)(\*|\d*)(?:\.(\*|\d+))?(.?)"
_KEYWORDS = {"date": "DATE", "timestamp": "DATETIME", "instant": "TIMESTAMP", "time": "TIME"}


def clock_text(moment: str, layout: str = "%Y-%m-%d %H:%M:%S") -> str:
    """With no decimals, three or six."""
    return rf"regexp_replace(strftime({moment}, '{layout}.%f'), '\.0{{6}}$|0{{3}}$', '')"


def plain_text(value: object, found: SqlType) -> str:
    sort = sort_of(found)
    if sort == "decimal":
        whole = f"CAST({value} AS DECIMAL(38, {9 if found.kind == 'DECIMAL' else 18}))"
        digits = f"if(typeof({value}) = 'DOUBLE', {stop('a quotient has only 15 digits')}, {whole})"
        return f"rtrim(rtrim(CAST({digits} AS TEXT), '0'), '.')"
    if sort == "float":
        short = "printf('%.15g', _f)"
        return given(
            f"CASE WHEN isnan(_f) THEN 'nan' WHEN {short} = '-0' THEN {stop('minus zero as text')} "
            f"WHEN CAST({short} AS DOUBLE) = _f THEN {short} ELSE printf('%.17g', _f) END",
            _f=f"CAST({value} AS DOUBLE)",
        )
    if sort == "time":
        return clock_text(f"DATE '2000-01-01' + {value}", "%H:%M:%S")
    if sort in ("timestamp", "instant"):
        return clock_text(in_utc(value)) + " || '+00'" * (sort == "instant")
    if sort not in ("int", "bool", "text", "date", "null"):
        raise NotEmulated
    return str(value) if sort == "text" else f"CAST({value} AS TEXT)"


def as_text(call: Operation, value: Operand) -> str:
    return plain_text(value, value.type)


PRINTING.add("string", "moment|time", as_text)


@PRINTING.on("string", "instant text")
def _in_zone(call: Operation, value: Operand, zone: Operand) -> str:
    hours = "printf('%s%02d', if(_n < 0, '-', '+'), abs(_n) // 60)"
    offset = f"{hours} || if(_n % 60 = 0, '', printf(':%02d', abs(_n) % 60))"
    offset = given(offset, _n=f"date_sub('minute', {in_utc(value)}, _t)")
    return given(f"{clock_text('_t')} || {offset}", _t=wall_clock_of(value, zone))


@PRINTING.on("concat dpipe", "number|bool|text|moment|time*")
def _concat(call: Operation, *values: Operand) -> str | None:
    if call.name == "concat":
        return " || ".join(as_text(call, value) for value in values)
    for value in values:
        call.edit(value, as_text(call, value))
    return None


def fields_of(value: object, found: SqlType) -> Iterator[tuple[str, str, SqlType]]:
    if not found.fields:
        raise NotEmulated
    for position, (name, inner) in enumerate(found.fields, 1):
        yield name, f"struct_extract_at({value}, {position})", inner


def _shown(value: object, found: SqlType, is_literal: bool) -> str:
    """%t, or %T."""
    sort = sort_of(found)
    if sort == "array":
        items = with_separator(value, _shown("_x", found.element, is_literal), "', '")
        text = strictly(f"'[' || {items} || ']'", value)
    elif sort == "struct":
        cells = [_shown(cell, inner, is_literal) for _, cell, inner in fields_of(value, found)]
        opening = "STRUCT(" if is_literal and len(cells) == 1 else "("
        text = strictly(f"'{opening}' || concat_ws(', ', {', '.join(cells)}) || ')'", value)
    elif sort == "text" and is_literal:
        text = _quoted(value)
    else:
        text = plain_text(value, found)
        if sort == "float":
            text = rf"regexp_replace({text}, '^(-?\d+)$', '\1.0')"
            if is_literal:
                text = rf"""regexp_replace({text}, '^(-?inf|nan)$', 'CAST("\1" AS FLOAT64)')"""
        keyword = {"DECIMAL": "NUMERIC", "BIGDECIMAL": "BIGNUMERIC"}.get(found.kind)
        if is_literal and (keyword := keyword or _KEYWORDS.get(sort)):
            text = f"""'{keyword} "' || {text} || '"'"""
    return f"coalesce({text}, 'NULL')"


def _quoted(value: object) -> str:
    """In double quotes, unless single ones save escapes."""
    escaped = rf"replace(replace({value}, '\', '\\'), chr(10), '\n')"
    mark = f"""if(contains({value}, '"') AND NOT contains({value}, ''''), '''', '"')"""
    text = given(rf"_q || replace({escaped}, _q, '\' || _q) || _q", _q=mark)
    is_odd = rf"regexp_matches({value}, '[\x00-\x09\x0b-\x1f\x7f]')"
    return f"if({is_odd}, {stop('a control character in a literal')}, {text})"


@PRINTING.on("format", "text any*")
def _format(call: Operation, layout: Operand, *values: Operand) -> str:
    left, pieces = list(values), ["''"]
    parts = re.split(_SPECIFIER, layout.literal())
    for at in range(0, len(parts), 5):
        pieces += [str(call.text(parts[at]))] * bool(parts[at])
        if specifier := parts[at + 1 : at + 5]:
            pieces.append(_specified(call, left, *specifier))
    if left:
        raise NotEmulated
    return " || ".join(pieces)


def _specified(
    call: Operation, left: list[Operand], flags: str, width: str, size: str, code: str
) -> str:
    """Takes its arguments from the start of `left`."""
    if code == "%":
        return "'%'"
    if len(left) <= (width, size).count("*") or ("'" in flags and (width or code not in "dif")):
        raise NotEmulated
    wide, precise = (
        f"CAST({left.pop(0)} AS TEXT)" if part == "*" else f"'{part or ''}'"
        for part in (width, size)
    )
    value = left.pop(0)
    letter = {"i": "d", "t": "s", "T": "s"}.get(code, code)
    dot = "." * bool(size)
    layout = f"""'%{flags.replace("'", ",")}' || {wide} || '{dot}' || {precise} || '{letter}'"""
    if code in ("t", "T"):
        return f"printf({layout}, {_shown(value, value.type, code == 'T')})"
    if (code, value.sort) in (("s", "text"), ("d", "int"), ("i", "int")):
        return f"printf({layout}, {value})"
    if code in ("x", "X", "o") and value.sort == "int":
        negative = stop("a negative number in another base")
        return f"if({value} < 0, {negative}, printf({layout}, {value}))"
    if code in tuple("feEgG") and value.sort == "float":
        return f"if(isnan({value}), 'nan', printf({layout}, {decimals.as_float(value)}))"
    if code == "f" and value.type.kind == "DECIMAL" and size != "*":
        places = int(size or 6)
        rounded = f"CAST(CAST(round({value}, {places}) AS TEXT) AS DOUBLE)"
        is_odd = f"abs({value}) >= 1e{15 - places} OR {value} < 0 AND {rounded} = 0"
        return f"if({is_odd}, {stop('a NUMERIC has too many digits')}, printf({layout}, {rounded}))"
    if value.sort == "null":
        return "NULL"
    raise NotEmulated
