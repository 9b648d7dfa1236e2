"""Queries with which DuckDB reads a data file itself, far faster than Python can."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from napkin_core.diagnostics import Place
from napkin_core.project.data_files import objects, parquet
from napkin_core.project.data_files.csv import Layout, layout_of, read_csv
from napkin_core.project.data_files.literals import INT_RANGES
from napkin_core.project.data_files.parquet import ParquetColumn, path_literal
from napkin_core.project.data_files.reader import Reader, reader_of
from napkin_core.project.data_files.tables import Names, opened
from napkin_core.project.data_files.values import BOOLEANS, decimal_size, text_literal
from napkin_core.sql.dialect import Dialect, Family
from napkin_core.sql.duckdb_dialect import DUCKDB
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.sql_type import SqlType, distinct_names, in_duckdb, parse_type

UNSURE = "error('a value is not in its plain form')"

_DAY = r"(?:[1-9]\d{3}|0[1-9]\d\d)-\d\d-\d\d"
_HOUR = r"(?:[01]\d|2[0-3])"
_CLOCK = rf"{_HOUR}:[0-5]\d:[0-5]\d"
_MICROSECONDS = r"(?:\.\d{1,6})?"
# An offset could carry a moment of the year 9999 past Python's last.
_ZONED = rf"[1-8]\d{{3}}-\d\d-\d\d[ T]{_CLOCK}{_MICROSECONDS}(?:Z|[-+](?:0\d|1[0-4])(?::[0-5]\d)?)"
_TIMESTAMP = rf"{_DAY}(?:[ T]{_CLOCK}{_MICROSECONDS}Z?)?"
_FORMS = {
    "BOOLEAN": f"(?i:{'|'.join(BOOLEANS)})",
    "DATE": _DAY,
    "TIME": _CLOCK + _MICROSECONDS,
    "TIMESTAMP": _TIMESTAMP,
    "TIMESTAMPTZ": f"(?:{_TIMESTAMP}|{_ZONED})",
    "UUID": "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){4}[0-9a-fA-F]{8}",
}

_AS_IT_IS = "auto_detect = false, hive_partitioning = false, compression = 'none'"
_LONE_RETURN = re.compile(rb"\r(?!\n)")
_PARTED_QUOTES = re.compile(rb'" +"')
_JSON_STRING = r'"(?:[^"\\]|\\.)*"'


def _has_same_range(sql_type: SqlType) -> bool:
    """Says whether DuckDB's type has the range of the declared one."""
    return sql_type.kind not in ("MEDIUMINT", "BIGNUM") and sql_type.size[:1] <= (38,)


def _plain_form(sql_type: SqlType, dialect: Dialect, mark: str | None = ".") -> str | None:
    """Gives the pattern of text that DuckDB casts exactly. With no `mark`, only whole numbers."""
    if sql_type.family is not Family.NUMBER:
        return _FORMS.get(sql_type.kind)
    if not _has_same_range(sql_type):
        return None
    if sql_type.kind in INT_RANGES:
        return r"-?\d+" + (f"(?:[{mark}]0)?" if mark else "")
    if sql_type.kind in ("FLOAT", "DOUBLE"):
        # Too few digits to overflow, which DuckDB takes for infinity.
        return r"-?\d{1,30}" + (rf"(?:[{mark}]\d+)?" if mark else "") + r"(?:[eE][-+]?\d\d?)?"
    _, scale = decimal_size(in_duckdb(sql_type, dialect))
    digits = rf"\d{{1,{scale}}}0*" if scale else "0+"
    return r"-?\d+" + (f"(?:[{mark}]{digits})?" if mark else "")


def _cast_from_text(text: str, sql_type: SqlType, dialect: Dialect) -> str:
    """The value of an expression that is known to be in the plain form."""
    if sql_type.kind == "TIMESTAMPTZ":
        # Without an offset, a cast would go by the session's zone.
        has_offset = f"length({text}) > 19 AND regexp_matches({text}[20:], '[-+]')"
        in_utc = _instant_of(f"CAST({text} AS TIMESTAMP)")
        return f"CASE WHEN {has_offset} THEN CAST({text} AS TIMESTAMPTZ) ELSE {in_utc} END"
    if sql_type.kind == "FLOAT":
        return f"CAST(CAST({text} AS DOUBLE) AS FLOAT)"
    return f"CAST({text} AS {in_duckdb(sql_type, dialect)})"


def _instant_of(timestamp: str) -> str:
    return f"make_timestamptz(epoch_us({timestamp}))"


def _from_text(
    text: str, sql_type: SqlType, dialect: Dialect, mark: str | None = ".", tried: str | None = None
) -> str | None:
    """An expression that converts text, and fails on any that is not in the plain form.

    `tried` names a column that holds the text's TRY_CAST, which is quicker to check.
    """
    if sql_type.family is Family.TEXT:
        is_short = f"length({text}) <= {sql_type.size[0]}" if sql_type.size else None
        return guarded(text, text, is_short) if is_short else text
    form = _plain_form(sql_type, dialect, mark)
    if form is None:
        return None
    matches = f"regexp_full_match({text}, {text_literal(form)})"
    is_local = mark != "." and sql_type.family is Family.NUMBER
    if tried and not is_local and (is_usual := _is_usual(text, tried, sql_type)):
        return guarded(text, tried, f"{tried} IS NOT NULL AND ({is_usual} OR {matches})")
    value = _cast_from_text(f"replace({text}, ',', '.')" if is_local else text, sql_type, dialect)
    return guarded(text, value, matches)


def _is_usual(text: str, tried: str, sql_type: SqlType) -> str | None:
    """Text that a value prints as has lost nothing in the cast."""
    prints_back = f"CAST({tried} AS TEXT) = {text}"
    match sql_type.kind:
        case "DOUBLE":
            return f"isfinite({tried}) AND {text} >= '-' AND NOT contains({text}, '_')"
        case "DATE":
            return f"strlen({text}) = 10 AND {prints_back}"
        case "TIMESTAMP":
            return f"strlen({text}) = 19 AND {prints_back}"
        case kind if kind in ("BOOLEAN", "DECIMAL", *INT_RANGES):
            return prints_back
    return None


def guarded(source: str, value: str, condition: str) -> str:
    return f"CASE WHEN {condition} THEN {value} WHEN {source} IS NOT NULL THEN {UNSURE} END"


def duckdb_query(path: Path, shape: Shape, dialect: Dialect, wanted_at: Place) -> str | None:
    """Gives a query, or None where only `read_rows` can read the file. Checks the header."""
    write = _WRITERS.get(reader_of(path, wanted_at))
    # In a pattern, DuckDB takes a backslash for a separator.
    if write is None or not shape.columns or "\\" in path.absolute().as_posix():
        return None
    return write(path, Names(shape, dialect, is_sparse=False))


def _select(columns: list[Column], values: list[str | None], rest: str) -> str | None:
    if None in values:
        return None
    named = [f"{value} AS {DUCKDB.quote(c.name)}" for c, value in zip(columns, values, strict=True)]
    return f"SELECT {', '.join(named)} FROM {rest}"


def _csv_query(path: Path, names: Names) -> str | None:
    layout = layout_of(path, names)
    has_quotes = any(b'"' in chunk for chunk in _chunks(path))
    is_plain = layout.separator.isascii() and _has_plain_lines(layout, has_quotes)
    if layout.header.is_spaced or not is_plain:
        return None
    cells = [f"file.c{n}" for n in range(layout.width)]
    types = {n: column.type for n, column in zip(layout.positions, layout.columns, strict=True)}
    mark = layout.decimal_mark or (None if layout.separator == ";" else ".")
    values = [_from_text(cells[n], t, names.dialect, mark, f"file.t{n}") for n, t in types.items()]
    tries = [f"TRY_CAST(c{n} AS {in_duckdb(t, names.dialect)}) AS t{n}" for n, t in types.items()]
    matched = {n for n, sql_type in types.items() if sql_type.family is not Family.TEXT}
    free = [cell for n, cell in enumerate(cells) if has_quotes and n not in matched]
    # DuckDB opens a quote after one space, but not after two.
    ambiguities = [f"({cell} ^@ '  ' AND contains({cell}, '\"'))" for cell in free]
    ambiguities += [f"{cells[n]} <> ''" for n in layout.unnamed]
    is_filled = " OR ".join(f"{cell} IS NOT NULL" for cell in cells)
    kept = f"CASE WHEN {' OR '.join(ambiguities)} THEN {UNSURE} ELSE {is_filled} END"
    scanned = f"({_csv_cells(layout, has_quotes)}) AS file"
    rows = f"SELECT *, {', '.join(tries)} FROM {scanned} WHERE {kept if ambiguities else is_filled}"
    return _select(layout.columns, values, f"({rows}) AS file")


def _csv_cells(layout: Layout, has_quotes: bool) -> str:
    """DuckDB passes over surplus cells that read as NULL, so one scan must have none that do."""
    without_nulls = _csv_scan(layout, null="\n")
    if has_quotes and _has_two_quotes(layout.path):
        rows = _csv_scan(layout, null="")
        return f"FROM {rows} WHERE (SELECT count(*) FROM {without_nulls}) >= 0"
    return f"SELECT nullif(COLUMNS(*), '') FROM {without_nulls}"


def _has_two_quotes(path: Path) -> bool:
    """Looks for `""`, without which no cell is empty text."""
    return any(b'"' in chunk and (b'""' in chunk or chunk[-1:] == b'"') for chunk in _chunks(path))


def _has_plain_lines(layout: Layout, has_quotes: bool) -> bool:
    """DuckDB loses text when it skips lines that hold quotes or end in different ways."""
    with opened(layout.path) as file:
        lines = list(islice(file, layout.header.line))
    endings = {line[len(line.rstrip("\r\n")) :] for line in lines}
    if len(endings) > 1 or '"' in "".join(lines[:-1]) or lines[-1].count('"') % 2:
        return False
    is_crlf = endings == {"\r\n"}
    chunks = _chunks(layout.path) if is_crlf or has_quotes else ()
    return not any(_misleads(chunk, is_crlf) for chunk in chunks)


def _misleads(chunk: bytes, is_crlf: bool) -> bool:
    """DuckDB drops a space after a lone CR, and joins quoted values that only spaces part."""
    has_lone_return = is_crlf and _LONE_RETURN.search(chunk)
    return bool(has_lone_return or (b'"' in chunk and _PARTED_QUOTES.search(chunk)))


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(1 << 18) + file.readline(1 << 20), b"")


def _csv_scan(layout: Layout, null: str) -> str:
    columns = ", ".join(f"c{n}: 'TEXT'" for n in range(layout.width))
    return (
        f"read_csv({path_literal(layout.path)}, {_AS_IT_IS}, columns = {{{columns}}}, "
        f"delim = {text_literal(layout.separator)}, quote = '\"', escape = '\"', header = true, "
        f"skip = {layout.header.line - 1}, strict_mode = true, allow_quoted_nulls = false, "
        f"nullstr = {text_literal(null)})"
    )


def _ndjson_query(path: Path, names: Names) -> str | None:
    """DuckDB drops unknown keys and rewrites numbers, so each line is first matched as text."""
    objects.refuse_blank_file(path, names)
    columns = objects.named_columns(objects.ndjson_objects(path), names, Place(path))
    keys = {meant: key for key, meant in names.meanings.items()}
    if None in keys or len(keys) < len(columns):
        return None
    fields = [(keys[column.name], column.type) for column in columns]
    form = _object_form(fields, names.dialect)
    if form is None:
        return None
    lines = (
        f"read_csv({path_literal(path)}, {_AS_IT_IS}, columns = {{line: 'TEXT'}}, header = false, "
        "delim = '\x01', quote = '', escape = '', strict_mode = true, nullstr = '\n')"
    )
    matches = f"regexp_full_match(line, {text_literal(f' *(?:{form} *)?')})"
    is_plain = f"(SELECT bool_and(CASE WHEN {matches} THEN true ELSE {UNSURE} END) FROM {lines})"
    types = [f"{text_literal(k)}: {text_literal(_read_as(t, names.dialect))}" for k, t in fields]
    scan = (
        f"read_json({path_literal(path)}, {_AS_IT_IS}, format = 'newline_delimited', "
        f"records = true, columns = {{{', '.join(types)}}})"
    )
    values = [_from_json(f"file.{DUCKDB.quote(k)}", t, names.dialect) for k, t in fields]
    return _select(columns, values, f"{scan} AS file WHERE {is_plain}")


def _read_as(sql_type: SqlType, dialect: Dialect) -> str:
    stand_ins = {"TIMESTAMPTZ": "TEXT", "FLOAT": "DOUBLE"}
    return stand_ins.get(sql_type.kind) or in_duckdb(sql_type, dialect)


def _from_json(source: str, sql_type: SqlType, dialect: Dialect) -> str | None:
    if sql_type.family is Family.TEXT:
        return _from_text(source, sql_type, dialect)
    return _cast_from_text(source, sql_type, dialect)


def _object_form(fields: list[tuple[str, SqlType]], dialect: Dialect) -> str | None:
    forms = [_json_form(sql_type, dialect) for _, sql_type in fields]
    if None in forms:
        return None
    keys = [re.escape(json.dumps(key, ensure_ascii=False)) for key, _ in fields]
    pair = "|".join(f"{key}: ?(?:null|{form})" for key, form in zip(keys, forms, strict=True))
    return rf"\{{(?:(?:{pair})(?:, ?(?:{pair}))*)?\}}"


def _json_form(sql_type: SqlType, dialect: Dialect) -> str | None:
    if sql_type.family is Family.TEXT:
        return _JSON_STRING
    if sql_type.fields:
        return _nested_form(sql_type, dialect)
    form = _plain_form(sql_type, dialect)
    if sql_type.family is Family.NUMBER and form:
        return f'{form}|"{form}"'
    return "true|false" if sql_type.kind == "BOOLEAN" else form and f'"{form}"'


def _nested_form(sql_type: SqlType, dialect: Dialect) -> str | None:
    for inner in sql_type.walk():
        if inner.kind in ("TIMESTAMPTZ", "FLOAT") or (inner.family is Family.TEXT and inner.size):
            return None
    if sql_type.kind == "STRUCT":
        names = distinct_names([name for name, _ in sql_type.fields])
        types = [inner for _, inner in sql_type.fields]
        return _object_form(list(zip(names, types, strict=True)), dialect)
    item = _json_form(sql_type.element, dialect) if sql_type.kind == "ARRAY" else None
    return item and rf"\[(?:(?:null|{item})(?:, ?(?:null|{item}))*)?\]"


def _parquet_query(path: Path, names: Names) -> str | None:
    stored = parquet.stored_columns(path, names)
    values = [_from_parquet(each, names.dialect) for each in stored]
    return _select([each.column for each in stored], values, f"{parquet.scan(path)} AS file")


def _from_parquet(stored: ParquetColumn, dialect: Dialect) -> str | None:
    source, wanted = f"file.{DUCKDB.quote(stored.name)}", stored.column.type
    found = parse_type(str(stored.type), DUCKDB)
    if found is None:
        return None
    if found.kind == "TEXT":
        return _from_text(source, wanted, dialect)
    if found.family in (Family.DATE, Family.INSTANT):
        return _from_moment(source, found, wanted)
    cast = f"CAST({source} AS {in_duckdb(wanted, dialect)})"
    return cast if _is_exact(found, wanted, dialect) else None


def _from_moment(source: str, found: SqlType, wanted: SqlType) -> str | None:
    if wanted.kind not in ("DATE", "TIMESTAMP", "TIMESTAMPTZ"):
        return None
    is_instant = found.family is Family.INSTANT
    moment = f"make_timestamp(epoch_us({source}))" if is_instant else f"CAST({source} AS TIMESTAMP)"
    checks = [f"{moment} BETWEEN '0001-01-01' AND '9999-12-31 23:59:59.999999'"]
    if found.kind == "TIMESTAMP_NS":
        checks.append(f"epoch_ns({source}) % 1000 = 0")
    if wanted.kind == "DATE" and found.kind != "DATE":
        checks.append(f"CAST({moment} AS DATE) = {moment}")
    is_zoned = wanted.kind == "TIMESTAMPTZ"
    value = _instant_of(moment) if is_zoned else f"CAST({moment} AS {wanted.kind})"
    return guarded(source, value, " AND ".join(checks))


def _is_exact(found: SqlType, wanted: SqlType, dialect: Dialect) -> bool:
    """Says whether DuckDB's cast keeps every value that it does not refuse."""
    if found.kind in ("ARRAY", "STRUCT"):
        is_alike = [name for name, _ in found.fields] == [name for name, _ in wanted.fields]
        pairs = zip(found.fields, wanted.fields, strict=False)
        return is_alike and all(_is_exact(a, b, dialect) for (_, a), (_, b) in pairs)
    if found.family is not Family.NUMBER or wanted.family is not Family.NUMBER:
        return found == wanted and found.kind in ("TEXT", "BOOLEAN", "BINARY", "UUID")
    if wanted.kind in ("FLOAT", "DOUBLE") or found.kind in ("FLOAT", "DOUBLE"):
        is_wider = wanted.kind == "DOUBLE" and found.kind in ("FLOAT", *INT_RANGES)
        return is_wider or found.kind == wanted.kind
    scale = 0 if wanted.kind in INT_RANGES else decimal_size(in_duckdb(wanted, dialect))[1]
    return _has_same_range(wanted) and found.size[1:] <= (scale,)


_WRITERS: dict[Reader, Callable[[Path, Names], str | None]] = {
    read_csv: _csv_query,
    objects.read_ndjson: _ndjson_query,
    parquet.read_parquet: _parquet_query,
}
