"""`napkin aeda`: a profile of one table or view."""

from dataclasses import asdict
from itertools import zip_longest
from typing import Any

from napkin_core.cli.options import Options, Parser, whole_number
from napkin_core.cli.output import print_json
from napkin_core.common.results import counted
from napkin_core.common.text_table import as_cell, as_table, visible, width
from napkin_core.run.profile import ColumnProfile, existing_relation, profile

MOST_TOP = 1000
_WIDEST_VALUE = 28
_LONGEST_BAR = 20


def add_aeda(parser: Parser) -> None:
    parser.add("RELATION", "a table or view, by its name in the spec or database")
    parser.add_shared("format")
    about = "how many of each column's most frequent values to show (default: 5)"
    top = whole_number(0, MOST_TOP, f"{{}} is not a whole number from 0 to {MOST_TOP}")
    parser.add("--top N", about, type=top, default=5)
    parser.add_shared("database", "spec")


def aeda_command(options: Options) -> None:
    project = options.load_project()
    with options.session(project) as (_, session):
        relation = existing_relation(project, session, options.relation)
        rows, columns = profile(session, relation, options.top)
    name = project.masker(str(relation.name))
    masked = [{k: _masked(v, options) for k, v in asdict(column).items()} for column in columns]
    if options.format == "json":
        print_json({"relation": name, "rows": rows, "columns": masked})
    else:
        print(_as_text(name, rows, [ColumnProfile(**column) for column in masked]))


def _masked(value: Any, options: Options) -> Any:
    """Redacts values and not keys, since a short password may be part of a key."""
    if isinstance(value, list):
        return [{key: _masked(inner, options) for key, inner in item.items()} for item in value]
    return options.redactor.data(value)


def _as_text(name: str, rows: int, columns: list[ColumnProfile]) -> str:
    noun = "row" if rows == 1 else "rows"
    title = f"{visible(name)}: {rows:,} {noun}, {counted(len(columns), 'column')}"
    titles = ["column", "type", "nulls", "distinct", "min", "max", "mean"]
    summary = as_table(titles, map(_summary_row, columns))
    return "\n\n".join([title, summary, *filter(None, map(_details, columns))])


def _summary_row(column: ColumnProfile) -> list[object]:
    mean, ends = column.mean or "", [_short(column.min), _short(column.max)]
    if isinstance(column.mean, float):
        mean = float(f"{column.mean:.6g}") if abs(column.mean) < 1e4 else round(column.mean, 2)
    return [column.name, _short(column.type), column.nulls, column.distinct, *ends, mean]


def _details(column: ColumnProfile) -> str:
    notes = [f"{column.not_finite:,} not finite"] if column.not_finite else []
    if column.min_length is not None:
        notes.append(f"length {column.min_length} to {column.max_length}")
    is_unique = column.distinct > len(column.top) and {v["count"] for v in column.top} == {1}
    notes += ["no value repeats"] if is_unique else []
    top = [] if is_unique else _bars("most frequent", column.top, "value")
    has_more = column.distinct > len(column.top) and len(column.histogram) > 1
    histogram = _bars("from", column.histogram, "from") if has_more else []
    if not (notes or top or histogram):
        return ""
    gutter = max(map(width, top), default=-4) + 4
    lines = [
        f"  {left}{' ' * (gutter - width(left))}{right}".rstrip()
        for left, right in zip_longest(top, histogram, fillvalue="")
    ]
    return "\n".join([visible(column.name) + (f" ({', '.join(notes)})" if notes else ""), *lines])


def _bars(heading: str, entries: list[dict[str, Any]], key: str) -> list[str]:
    if not entries:
        return []
    most = max(entry["count"] for entry in entries) or 1
    rows = [
        (_short(e[key]), e["count"], "#" * -(-e["count"] * _LONGEST_BAR // most)) for e in entries
    ]
    header, _rule, *lines = as_table([heading, "rows", ""], rows).split("\n")
    return [header, *lines]


def _short(value: object) -> str:
    """Quotes show text that is empty, or that has spaces at an end."""
    if value is None:
        return ""
    text = as_cell(value)
    text = f"'{text}'" if not text or text != text.strip() else text
    return text if len(text) <= _WIDEST_VALUE else f"{text[: _WIDEST_VALUE - 3]}..."
