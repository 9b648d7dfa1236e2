"""BigQuery's BYTES. DuckDB has few functions for them, so most work on a letter for each byte."""

import re

from sqlglot import exp

from napkin_core.columns.types import TEXT
from napkin_core.sql.translate.faithful.bigquery.arrays import NOTHING, collected, with_separator
from napkin_core.sql.translate.faithful.bigquery.texts import STRINGS
from napkin_core.sql.translate.faithful.model import NotEmulated, Operand, Operation, sort_of, stop
from napkin_core.sql.translate.faithful.rules import AGGREGATE, RuleSet, strictly

BINARY = RuleSet()
BINARY.add("bytelength length", "bytes", "octet_length($0)")
BINARY.add("md5", "bytes", "md5($0)")
BINARY.add("md5digest", "text|bytes", "unhex(md5($0))")
BINARY.add("sha1digest", "text|bytes", "unhex(sha1($0))")
BINARY.add("lowerhex", "bytes", "lower(hex($0))")
BINARY.add("hex", "bytes", "hex($0)")
BINARY.add("tobase64", "bytes", "to_base64($0)")
BINARY.add("concat dpipe", "bytes bytes*", lambda c, *values: " || ".join(map(str, values)))
BINARY.add("bitwisecount", "bytes", "if(octet_length($0) = 0, 0, bit_count(CAST($0 AS BIT)))")
BINARY.add("bitwisenot", "bytes", "if(octet_length($0) = 0, $0, CAST(~CAST($0 AS BIT) AS BLOB))")

_FIRST_LETTER = 256


def numbers_in(value: object) -> str:
    pairs = f"regexp_extract_all(hex({value}), '..')"
    return f"list_transform({pairs}, lambda _b: CAST('0x' || _b AS INT))"


def from_numbers(numbers: object) -> str:
    digits = with_separator(numbers, "printf('%02x', _x)", NOTHING)
    return strictly(f"unhex({digits})", numbers)


def _as_letters(value: object) -> str:
    letters = with_separator(numbers_in(value), f"chr(_x + {_FIRST_LETTER})", NOTHING)
    return strictly(letters, value)


def _from_letters(text: object) -> str:
    digits = f"printf('%02x', unicode(_x) - {_FIRST_LETTER})"
    return strictly(
        f"unhex({with_separator(f'string_split({text}, {NOTHING})', digits, NOTHING)})", text
    )


BINARY.add("tocodepoints", "bytes", lambda c, value: numbers_in(value))


@BINARY.on("substring left right repeat reverse", "bytes int*")
@BINARY.on("pad", "bytes int bytes?")
@BINARY.on("trim replace translate startswith endswith strposition split", "bytes bytes bytes|int*")
def _like_text(c: Operation, *operands: Operand) -> str:
    if c.name == "pad" and len(operands) == 2:
        operands = (*operands, c.let("encode(' ')", operands[0].type))
    c.args = [c.let(_as_letters(o), TEXT) if o.sort == "bytes" else o for o in operands]
    holes = {f"${number}": str(operand) for number, operand in enumerate(c.args)}
    found = c.let(re.sub(r"\$\d+", lambda hole: holes.get(hole[0], hole[0]), str(STRINGS.apply(c))))
    if sort_of(c.type) == "array":
        return f"list_transform({found}, lambda _part: {_from_letters('_part')})"
    return _from_letters(found) if sort_of(c.type) == "bytes" else str(found)


@BINARY.on("arraytostring", "array bytes")
def _to_string(c: Operation, items: Operand, separator: Operand) -> str:
    digits = with_separator(items, "hex(_x)", f"hex({separator})")
    return strictly(f"unhex({digits})", items, separator)


@BINARY.on("groupconcat", "bytes bytes|text?", *AGGREGATE, exp.Limit)
def _string_agg(c: Operation, value: Operand, *separators: Operand) -> str:
    items = c.let(collected(c, value, True))
    given = [separator for separator in separators if separator.sort == "bytes"]
    return str(_to_string(c, items, given[0] if given else c.let("encode(',')")))


@BINARY.on("codepointstobytes", "array")
def _from_code_points(c: Operation, numbers: Operand) -> str:
    is_wrong = f"list_min({numbers}) < 0 OR list_max({numbers}) > 255"
    found = c.unless(is_wrong, "a byte is out of range", from_numbers(numbers))
    return f"CASE WHEN list_count({numbers}) = len({numbers}) THEN {found} END"


@BINARY.on("bitwiseand bitwiseor bitwisexor", "bytes bytes")
def _combine(c: Operation, left: Operand, right: Operand) -> str:
    layout = {"bitwiseand": "{} & {}", "bitwiseor": "{} | {}", "bitwisexor": "xor({}, {})"}[c.name]
    bits = layout.format(f"CAST({left} AS BIT)", f"CAST({right} AS BIT)")
    found = f"if(octet_length({left}) = 0, {right}, CAST({bits} AS BLOB))"
    is_uneven = f"octet_length({left}) <> octet_length({right})"
    return c.unless(is_uneven, "these bytes differ in length", found)


@BINARY.on("bitwiseleftshift bitwiserightshift", "bytes int")
def _shift(c: Operation, value: Operand, count: Operand) -> str:
    sign = "<<" if c.name == "bitwiseleftshift" else ">>"
    bits = f"CAST({value} AS BIT) {sign} CAST(least({count}, 8 * octet_length({value})) AS INT)"
    found = strictly(f"if(octet_length({value}) = 0, {value}, CAST({bits} AS BLOB))", count)
    return c.unless(f"{count} < 0", "a shift cannot be negative", found)


@BINARY.on("sha2digest", "text|bytes int")
def _sha2(c: Operation, value: Operand, length: Operand) -> str:
    if length.whole() != 256:
        raise NotEmulated
    return f"unhex(sha256({value}))"


@BINARY.on("unhex", "text")
def _from_hex(c: Operation, text: Operand) -> str:
    is_wrong = f"regexp_matches({text}, '[^0-9a-fA-F]')"
    return c.unless(is_wrong, "a text is not hexadecimal", f"unhex({text})")


@BINARY.on("frombase64", "text")
def _from_base64(c: Operation, text: Operand) -> str:
    bare = f"rtrim({text}, '=')"
    padded = f"{bare} || repeat('=', (4 - length({bare}) % 4) % 4)"
    is_plain = f"regexp_full_match({bare}, '[A-Za-z0-9+/]*') AND length({bare}) % 4 <> 1"
    is_plain += f" AND {text} IN ({bare}, {padded})"
    found = f"if(NOT ({is_plain}), {stop('base64 has an unusual form')}, from_base64({padded}))"
    return c.unless(rf"regexp_matches({text}, '[^\w\s+/=.-]')", "a text is not base64", found)


@BINARY.on("safeconvertbytestostring", "bytes")
def _to_text(c: Operation, value: Operand) -> str:
    text = f"try(decode({value}))"
    return strictly(f"coalesce({text}, {stop('some bytes are not UTF-8')})", value)
