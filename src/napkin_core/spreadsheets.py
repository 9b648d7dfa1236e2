"""What a spreadsheet makes of the cells of a CSV file."""

import re

# Spreadsheets for East Asian languages also take the full-width forms of the four signs.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+@\uff1d\uff0b\uff0d\uff20-]")


def opens_as_formula(text: str) -> bool:
    return _FORMULA.match(text) is not None


def kept_as_text(text: str) -> str:
    """Quotes round the cell would not do, since they are gone before it is read."""
    return f"'{text}" if opens_as_formula(text) else text
