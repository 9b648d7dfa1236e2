"""Rows as text: aligned for a terminal, or as cells that a spreadsheet takes for plain values."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal

# Spreadsheets for East Asian languages also take the full-width forms of the four signs.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+@\uff1d\uff0b\uff0d\uff20-]")


def as_table(names: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A column that holds only numbers lines up on the right."""
    values = list(rows)
    columns = [_column(name, [row[n] for row in values]) for n, name in enumerate(names)]
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def visible(text: str) -> str:
    """Control characters as escapes, so that data never steers the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def as_cell(value: object) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, bytes | bytearray | memoryview):
        return f"\\x{value.hex()}"
    return visible(format(value, "f") if isinstance(value, Decimal) else str(value))


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(unicodedata.category(c) in ("Mn", "Me") for c in text)


def _column(name: str, values: list[object]) -> list[str]:
    kinds = {type(value) for value in values if value not in (None, "")}
    is_numeric = bool(kinds) and kinds <= {int, float, Decimal}
    cells = [visible(name), *map(as_cell, values)]
    widest = max(map(width, cells))
    cells.insert(1, "-" * widest)
    gaps = [" " * (widest - width(cell)) for cell in cells]
    return [gap + cell if is_numeric else cell + gap for cell, gap in zip(cells, gaps, strict=True)]


def opens_as_formula(text: str) -> bool:
    return _FORMULA.match(text) is not None


def kept_as_text(text: str) -> str:
    """Quotes round the cell would not do, since they are gone before it is read."""
    return f"'{text}" if opens_as_formula(text) else text
