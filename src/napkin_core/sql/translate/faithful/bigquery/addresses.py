"""BigQuery's NET functions. The parser drops a SAFE before them, so bad input is no verdict."""

from napkin_core.sql.translate.faithful.bigquery.binary import from_numbers, numbers_in
from napkin_core.sql.translate.faithful.model import Operand, Operation, given, stop
from napkin_core.sql.translate.faithful.rules import RuleSet, strictly

ADDRESSES = RuleSet()

_UNUSUAL = stop("an IP address is not a plain IPv4 one")
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"


@ADDRESSES.on("host", "text")
def _host(c: Operation, url: Operand) -> str:
    start = r"^(?:(?:[a-zA-Z][a-zA-Z0-9+.-]*:)?//)?(?:[^/?#@]*@)?"
    host = rf"regexp_extract(trim({url}), '{start}(\[[^]/?#]*\]|[^/?#:]*)', 1)"
    is_odd = rf"regexp_matches({url}, '^\s*\w+:[^/\d]|@.*@|[^\S ]')"
    return (
        f"CASE WHEN {is_odd} THEN {stop('a URL has an unusual form')} ELSE nullif({host}, '') END"
    )


ADDRESSES.add("netfunc", "any", "$0")


@ADDRESSES.on("ip_from_string safe_ip_from_string", "text")
def _from_text(c: Operation, text: Operand) -> str:
    is_plain = rf"regexp_full_match({text}, '{_OCTET}(\.{_OCTET}){{3}}')"
    found = from_numbers(f"CAST(string_split({text}, '.') AS INT[])")
    is_unsure = f"{text} IS NOT NULL"
    if c.name.startswith("safe"):
        is_unsure = rf"regexp_full_match({text}, '(?i)[\da-f.]*:[\da-f:.]*|.*\b0\d.*')"
    return f"CASE WHEN {is_plain} THEN {found} WHEN {is_unsure} THEN {_UNUSUAL} END"


def _of_four(address: Operand, found: str) -> str:
    return f"if(octet_length({address}) <> 4, {_UNUSUAL}, {found})"


ADDRESSES.add(
    "ip_to_string", "bytes", lambda c, a: _of_four(a, f"array_to_string({numbers_in(a)}, '.')")
)
ADDRESSES.add("ipv4_to_int64", "bytes", lambda c, a: _of_four(a, "CAST('0x' || hex($0) AS BIGINT)"))


@ADDRESSES.on("ipv4_from_int64", "int")
def _from_number(c: Operation, number: Operand) -> str:
    found = f"unhex(printf('%08x', CAST({number} AS BIGINT) & {2**32 - 1}))"
    return f"if({number} NOT BETWEEN -{2**31} AND {2**32 - 1}, {_UNUSUAL}, {found})"


def _mask(size: object, bits: Operand) -> str:
    ones = f"CAST(repeat('1', {bits}) || repeat('0', 8 * _size - {bits}) AS BIT)"
    is_wrong = f"_size NOT IN (4, 16) OR {bits} NOT BETWEEN 0 AND 8 * _size"
    return given(f"if({is_wrong}, {_UNUSUAL}, {strictly(ones, bits)})", _size=size)


ADDRESSES.add("ip_net_mask", "int int", lambda c, size, bits: _mask(size, bits))
ADDRESSES.add(
    "ip_trunc",
    "bytes int",
    lambda c, a, bits: f"CAST($0 AS BIT) & {_mask('octet_length($0)', bits)}",
)
