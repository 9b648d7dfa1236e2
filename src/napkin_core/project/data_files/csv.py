"""CSV as people and spreadsheets save it. Python's reader cannot tell NULL from empty text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from napkin_core.common.mapped_text import match_end
from napkin_core.common.results import counted
from napkin_core.diagnostics import InputError, Place
from napkin_core.project.data_files import tables
from napkin_core.project.data_files.tables import DataTable, Names, Row, bad_cell, bad_file, brief
from napkin_core.project.data_files.values import Converter, converter
from napkin_core.sql.dialect import Dialect, Family
from napkin_core.sql.types.columns import Column

_NumberedLines = Iterator[tuple[int, str]]
LONGEST_CELL = 16 * 1024 * 1024
_QUOTED = re.compile(r'(?:[^"]++|"")*+')
_SPACES = re.compile(" *")

MOST_ABOVE_HEADER = 50
SAMPLED_ROWS = 1000
_SEPARATOR_LINE = re.compile(r"sep=([^\w\"])\1*", re.I)
_FRACTION = re.compile(r"[-+]?\d*([.,])\d+([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class Record(NamedTuple):
    """One row of a CSV file, split into cells."""

    line: int
    cells: list[str | None]
    """A cell that is empty and has no quotes is None."""
    starts: list[tuple[int, int]] | None = None
    """The line and column of each cell, where quotes keep them from being worked out."""

    @property
    def is_blank(self) -> bool:
        return self.cells.count(None) == len(self.cells)

    @property
    def is_spaced(self) -> bool:
        """Says that the row has a space after every separator, as when it is typed by hand."""
        return {cell[:1] for cell in self.cells[1:] if cell} == {" "}

    def place(self, path: Path, position: int) -> Place:
        length = len(self.cells[position] or " ")
        if self.starts:
            return Place(path, *self.starts[position], length)
        before = sum(len(cell or "") + 1 for cell in self.cells[:position])
        return Place(path, self.line, before + 1, length)


def records(
    path: Path, separator: str, skipped: int = 0, is_spaced: bool = False
) -> Iterator[Record]:
    with tables.opened(path) as file:
        lines = enumerate(file, 1)
        for number, text in lines:
            if number == 1 and "\0" in text[:2]:
                raise tables.not_utf8(Place(path))
            if number <= skipped:
                continue
            if is_spaced or '"' in text:
                yield _cell_by_cell(path, number, text, lines, separator, is_spaced)
            else:
                yield Record(number, [c or None for c in text.rstrip("\r\n").split(separator)])


def _cell_by_cell(
    path: Path, number: int, text: str, lines: _NumberedLines, separator: str, is_spaced: bool
) -> Record:
    first, at = number, 0
    cells: list[str | None] = []
    starts = []
    while True:
        starts.append((number, at + 1))
        opening = match_end(_SPACES, text, at) if text.startswith(" ", at) else at
        is_quoted = text.startswith('"', opening)
        if is_quoted:
            cell, number, text, at = _quoted(path, number, text, opening, lines)
        elif is_spaced:
            at = opening
        end = text.find(separator, at)
        rest = text[at:].rstrip("\r\n") if end < 0 else text[at:end]
        if is_quoted and rest.strip(" "):
            hint = 'a quote inside a quoted value is written twice, as in "5"" pipe"'
            raise bad_file(Place(path, number, at + 1), "text follows a closing quote", hint)
        cells.append(cell if is_quoted else rest or None)
        if end < 0:
            return Record(first, cells, starts)
        at = end + 1


def _quoted(
    path: Path, number: int, text: str, opening: int, lines: _NumberedLines
) -> tuple[str, int, str, int]:
    """The value, and the number, text and offset of the line where it ends."""
    first, at, size, pieces = number, opening + 1, 0, []
    while (end := match_end(_QUOTED, text, at)) == len(text):
        pieces.append(text[at:])
        size += len(text)
        (number, text), at = next(lines, (0, "")), 0
        if not text or size > LONGEST_CELL:
            raise bad_file(Place(path, first, opening + 1), "this quote is never closed")
    return "".join([*pieces, text[at:end]]).replace('""', '"'), number, text, end + 1


class Layout(NamedTuple):
    """How a CSV file is written: its separator, its header, and where each column is."""

    path: Path
    separator: str
    header: Record
    columns: list[Column]
    positions: list[int]
    width: int
    """The cells in a row, which may end in empty ones that have no name."""
    decimal_mark: str | None
    """The mark is None where the first rows do not show it."""

    @property
    def unnamed(self) -> list[int]:
        names = [*self.header.cells, *[None] * self.width][: self.width]
        return [n for n, name in enumerate(names) if not (name or "").strip()]


def read_csv(path: Path, names: Names) -> DataTable:
    layout = layout_of(path, names)

    def places() -> Iterator[Place]:
        return (Place(path, row.line) for row in _body(path, layout.separator, layout.header))

    return DataTable(layout.columns, _rows(layout, names.dialect), places)


def separators_of(path: Path) -> str:
    """The separators to try, the likeliest first."""
    return "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"


def layout_of(path: Path, names: Names) -> Layout:
    separator, header = _header(path, names)
    place = Place(path, header.line)
    named = [(cell or "", header.place(path, n)) for n, cell in enumerate(header.cells)]
    positions = list(names.positions(named, place).values())
    columns = names.named(place)
    sample = _first(_body(path, separator, header), SAMPLED_ROWS)
    numeric = [n for n, c in zip(positions, columns, strict=True) if _is_numeric(c)]
    mark = "." if separator == "," else _decimal_mark(sample, numeric)
    return Layout(path, separator, header, columns, positions, _width(header, sample), mark)


def _header(path: Path, names: Names) -> tuple[str, Record]:
    """The separator and the row under which most of the declared names appear."""
    separators, skipped = separators_of(path), 0
    first = _first(records(path, "\n"), 1)
    if first and (stated := _SEPARATOR_LINE.fullmatch(first[0].cells[0] or "")):
        separators, skipped = stated[1], 1
    found = [
        (separator, record)
        for separator in separators
        for record in _possible_headers(records(path, separator, skipped), names)
    ]
    if not found:
        # Raises whatever kept the first row from being read.
        next((r for r in records(path, separators[0], skipped) if _filled(r)), None)
        raise bad_file(Place(path), "the file is empty, but needs a header that names its columns")
    return max(found, key=lambda each: _fitness(each[1], names))


def _possible_headers(rows: Iterator[Record], names: Names) -> Iterator[Record]:
    """The first row, and any later one that is plainly no row of data."""
    widest = 0
    for record in _first(filter(_filled, rows), MOST_ABOVE_HEADER):
        filled = _filled(record)
        declared = sum(map(names.is_declared, filled))
        is_whole = declared == len(filled) and not names.shape.is_open
        if not widest or is_whole or (declared and len(filled) > widest):
            yield record
        widest = max(widest, len(filled))


def _fitness(record: Record, names: Names) -> tuple[int, int, int]:
    filled = _filled(record)
    return len(set(filter(names.is_declared, filled))), -record.line, len(filled)


def _filled(record: Record) -> list[str]:
    return [cell for cell in record.cells if cell and cell.strip()]


def _first(rows: Iterator[Record], count: int) -> list[Record]:
    """Reads up to `count` rows. A fault among them is reported when the body is read."""
    found: list[Record] = []
    with suppress(InputError):
        found.extend(islice(rows, count))
    return found


def _body(path: Path, separator: str, header: Record) -> Iterator[Record]:
    rows = records(path, separator, header.line - 1, header.is_spaced)
    is_wide = len(header.cells) > 1
    for record in islice(rows, 1, None):
        if not record.is_blank and (len(record.cells) > 1 or not is_wide or _filled(record)):
            yield record


def _width(header: Record, sample: list[Record]) -> int:
    """Some programs end every row with a separator, but not the header."""
    width = len(header.cells)
    is_ended = all(len(r.cells) == width + 1 and r.cells[-1] is None for r in sample)
    return width + 1 if is_ended and len(sample) > 1 else width


def _is_numeric(column: Column) -> bool:
    return column.type.family is Family.NUMBER or column.type.kind == "MONEY"


def _decimal_mark(sample: list[Record], positions: list[int]) -> str | None:
    cells = (r.cells[n] or "" for r in sample for n in positions if n < len(r.cells))
    fractions = filter(None, (_FRACTION.fullmatch(cell.strip()) for cell in cells))
    return next((m[1] for m in fractions if not _MAYBE_THOUSANDS.fullmatch(m[0])), None)


def _rows(layout: Layout, dialect: Dialect) -> Iterator[Row]:
    readers = [_cell_reader(column, layout, dialect) for column in layout.columns]
    steps = list(zip(layout.positions, readers, strict=True))
    unnamed = layout.unnamed
    for record in _body(layout.path, layout.separator, layout.header):
        cells = record.cells
        if unnamed or len(cells) != layout.width:
            _check_width(record, layout, unnamed)
        row: list[object] = []
        try:
            for position, read in steps:
                cell = cells[position]
                row.append(None if cell is None else read(cell))
        except (ValueError, RecursionError) as error:
            why = error if isinstance(error, ValueError) else ValueError("it is nested too deeply")
            place = record.place(layout.path, position)
            raise bad_cell(why, cell, layout.columns[len(row)], dialect, place) from None
        yield tuple(row)


def _check_width(record: Record, layout: Layout, unnamed: list[int]) -> None:
    count = len(record.cells)
    needed = 1 + max(n for n in range(layout.width) if n not in unnamed)
    if not needed <= count <= layout.width:
        message = f"the row has {counted(count, 'cell')}, but the header has {needed}"
        hint = f"put a value in quotes if it holds {brief(layout.separator)} or a line break"
        raise bad_file(Place(layout.path, record.line), message, hint)
    for position in unnamed:
        if position < count and (cell := record.cells[position] or "").strip():
            message = f"{brief(cell)} stands in a column that has no name in the header"
            raise bad_file(record.place(layout.path, position), message)


def _cell_reader(column: Column, layout: Layout, dialect: Dialect) -> Converter:
    convert = converter(column.type, dialect)
    if column.type.family in (Family.TEXT, Family.BINARY) or not column.type.is_known:
        return convert
    may_have_commas = _is_numeric(column) and layout.decimal_mark != "."

    def read(cell: object) -> object:
        text = str(cell)
        if not text or text.isspace():
            return None
        return convert(_with_point(text.strip(), layout) if may_have_commas else text)

    return read


def _with_point(text: str, layout: Layout) -> str:
    fraction = _FRACTION.fullmatch(text)
    if not fraction:
        return text
    mark = fraction[1]
    if layout.decimal_mark not in (None, mark):
        raise ValueError("other numbers in the file have a decimal comma, and this has a point")
    is_ambiguous = layout.decimal_mark is None and (mark == "," or layout.separator == ";")
    if is_ambiguous and _MAYBE_THOUSANDS.fullmatch(text):
        either = f"write {text.replace(mark, '')} or {text}0"
        raise ValueError(f'"{mark}" may mark thousands or decimals; {either}')
    return text.replace(",", ".")
