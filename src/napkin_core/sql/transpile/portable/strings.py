"""Functions of text, and LIKE."""

import re

from sqlglot import exp

from napkin_core.sql.transpile.emulation.operations import NotEmulated, Operand, Operation, RuleSet
from napkin_core.sql.transpile.emulation.strings import TRIMS, WHITE_SPACE
from napkin_core.sql.transpile.portable.casts import as_text
from napkin_core.sql.transpile.portable.conversions import cast, stopped
from napkin_core.sql.types.sql_type import TEXT, SqlType

TEXTS = RuleSet()
TEXTS.add("length", "text", "length($0)")
TEXTS.add("replace", "text text text", "replace($0, $1, $2)")

_PRINTABLE = "text|int|date|decimal|uuid"
_ALPHABETS = "\u0100-\u058f\u10a0-\u13ff\u1c80-\u1fff\u2100-\u2dff\ua640-\uabbf\ufb00-\uff5a"
_MAY_CHANGE = {
    "lower": f"[\u00c0-\u00de{_ALPHABETS}\U00010400-\U0001e943]",
    "upper": f"[\u00b5\u00df-\u00ff{_ALPHABETS}\U00010400-\U0001e943]",
}
"""The characters outside ASCII that may have another case."""
_SPACES = " \xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def _int(c: Operation, value: Operand) -> str:
    is_bare = value.constant is not None or c.t.target.name != "postgres"
    return str(value) if is_bare else cast(c.t, value, SqlType("INT"))


def _at_least(c: Operation, value: Operand, least: int) -> str:
    """Each engine has its own way with a position before the start, or a negative length."""
    if value.constant is not None and value.whole() < least:
        raise NotEmulated
    if value.constant is not None:
        return str(value)
    error = stopped(c.t, f"a position or a length is below {least}", value, SqlType("INT"))
    return f"CASE WHEN {value} < {least} THEN {error} ELSE {_int(c, value)} END"


def _substring_of(c: Operation, *parts: object) -> str:
    name = "substr" if c.t.target.quoted_strings else "substring"
    return f"{name}({', '.join(map(str, parts))})"


@TEXTS.on("lower upper", "text")
def _cased(c: Operation, value: Operand) -> str:
    found, target = f"{c.name}({value})", c.t.target.name
    if c.dialect.quoted_strings and target != "postgres":
        raise NotEmulated("SQLite changes the case only of ASCII")
    if c.dialect.quoted_strings:
        return f'{c.name}({value} COLLATE "C") COLLATE "default"'
    if target not in ("sqlite", "postgres"):
        return found
    letters = _MAY_CHANGE[c.name]
    is_beyond = f"{value} GLOB '*{letters}*'"
    if target == "postgres":
        is_beyond = f"lower('É') = 'É' AND {value} ~ '{letters}'"
    error = stopped(c.t, "this database changes the case only of ASCII", value, TEXT)
    return f"CASE WHEN {is_beyond} THEN {error} ELSE {found} END"


@TEXTS.on("trim", "text text?")
def _trim(c: Operation, value: Operand, characters: Operand | None = None) -> str:
    usual = {"duckdb": _SPACES, "bigquery": WHITE_SPACE}.get(c.dialect.name, " ")
    name, target = TRIMS.get(c.option("position"), "trim"), c.t.target.name
    cut = characters or c.text(usual)
    if target == "spark":
        return f"trim({c.option('position') or 'BOTH'} {cut} FROM {value})"
    if name == "trim" and target in ("postgres", "redshift"):
        name = "btrim"
    return f"{name}({value}, {cut})"


@TEXTS.on("substring", "text int int?")
def _substring(c: Operation, value: Operand, start: Operand, *length: Operand) -> str:
    return _substring_of(c, value, _at_least(c, start, 1), *(_at_least(c, n, 0) for n in length))


@TEXTS.on("left", "text int")
def _left(c: Operation, value: Operand, length: Operand) -> str:
    return _substring_of(c, value, 1, _at_least(c, length, 0))


@TEXTS.on("right", "text int")
def _right(c: Operation, value: Operand, length: Operand) -> str:
    count = _at_least(c, length, 0)
    if c.t.target.quoted_strings:
        return f"substr({value}, -({count}), {count})"
    return f"right({value}, {count})"


@TEXTS.on("strposition", "text text")
def _position(c: Operation, value: Operand, part: Operand) -> str:
    return f"{'instr' if c.t.target.name in ('sqlite', 'spark') else 'strpos'}({value}, {part})"


@TEXTS.on("startswith", "text text")
def _starts_with(c: Operation, value: Operand, start: Operand) -> str:
    return f"{_substring_of(c, value, 1, f'length({start})')} = {start}"


@TEXTS.on("dpipe", f"{_PRINTABLE} {_PRINTABLE}")
def _join(c: Operation, *operands: Operand) -> None:
    for operand in operands:
        c.edit(operand, as_text(c, operand))


@TEXTS.on("concat", f"{_PRINTABLE} {_PRINTABLE}*")
def _concat(c: Operation, *operands: Operand) -> str:
    skips_nulls = c.dialect.name in ("duckdb", "postgres", "sqlite")
    texts = (as_text(c, operand) for operand in operands)
    return " || ".join(f"coalesce({text}, '')" if skips_nulls else text for text in texts)


@TEXTS.on("concatws", f"text {_PRINTABLE} {_PRINTABLE}*")
def _concat_with(c: Operation, separator: Operand, *operands: Operand) -> str:
    each = " || ".join(f"coalesce({separator} || {as_text(c, o)}, '')" for o in operands)
    return _substring_of(c, each, len(separator.literal()) + 1)


def _on_postgres(c: Operation) -> None:
    if c.t.target.name != "postgres":
        raise NotEmulated


@TEXTS.on("md5", "text")
@TEXTS.on("reverse", "text")
def _alike_on_postgres(c: Operation, value: Operand) -> str:
    _on_postgres(c)
    if c.name == "reverse" and c.dialect.is_duckdb:
        raise NotEmulated
    return f"{c.name}({value})"


@TEXTS.on("splitpart", "text text int")
def _split_part(c: Operation, value: Operand, separator: Operand, position: Operand) -> str:
    _on_postgres(c)
    if not separator.literal():
        raise NotEmulated
    return f"split_part({value}, {separator}, {_at_least(c, position, 1)})"


@TEXTS.on("pad", "text int text?")
def _pad(c: Operation, value: Operand, length: Operand, filling: Operand | None = None) -> str:
    text = filling.literal() if filling else " "
    if not text or not 0 <= length.whole() <= 1000:
        raise NotEmulated
    if not c.t.target.quoted_strings:
        return f"{'lpad' if c.option('is_left') else 'rpad'}({value}, {length}, {c.text(text)})"
    lacking = f"substr({c.text(text * length.whole())}, 1, max({length} - length({value}), 0))"
    whole = f"{lacking} || {value}" if c.option("is_left") else f"{value} || {lacking}"
    return f"substr({whole}, 1, {length})"


@TEXTS.on("like ilike", "text text", exp.Escape)
def _like(c: Operation, value: Operand, pattern: Operand) -> str:
    escape = "" if c.dialect.name in ("duckdb", "sqlite") else "\\"
    if exp.Escape in c.modifiers:
        escape = c.operand(c.modifiers[exp.Escape].expression).literal()
    ignores_case, target = c.name == "ilike" or c.dialect.quoted_strings, c.t.target.name
    negation = "NOT " if c.option("negate") else ""
    if ignores_case and not (c.dialect.quoted_strings or pattern.literal().isascii()):
        raise NotEmulated
    if target == "postgres":
        test = f'{value} COLLATE "C" ILIKE' if ignores_case else f"{value} LIKE"
        return f"{negation}({test} {pattern} ESCAPE {c.text(escape)})"
    if pattern.quoted is None:
        raise NotEmulated(
            f"{c.t.target.title} has another way with this pattern; it must be a literal"
        )
    pieces = re.findall(f"(?s){re.escape(escape)}.|." if escape else "(?s).", pattern.quoted)
    if escape in pieces:
        raise NotEmulated
    if target == "sqlite" and not ignores_case:
        # Its LIKE ignores case, and its GLOB does not.
        signs = {"%": "*", "_": "?"}
        text = "".join(signs.get(p) or re.sub(r"[*?[]", r"[\g<0>]", p[-1]) for p in pieces)
        return f"{negation}({value} GLOB {c.text(text)})"
    text = "".join(p if p in "%_" else re.sub(r"[%_\\]", r"\\\g<0>", p[-1]) for p in pieces)
    if target == "sqlite":
        return f"{negation}({value} LIKE {c.text(text)} ESCAPE '\\')"
    if c.dialect.quoted_strings:
        raise NotEmulated
    subject = f"lower({value})" if ignores_case else value
    return f"{negation}({subject} LIKE {c.text(text.lower() if ignores_case else text)})"
