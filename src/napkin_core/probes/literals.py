"""Finds what one query compares its columns with, and what it reads them as."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from sqlglot import exp

from napkin_core.columns.types import from_sqlglot
from napkin_core.dialects.model import Dialect, Family
from napkin_core.sql.resolve.analysis import Analysis
from napkin_core.sql.resolve.model import Variable


class PredicateKind(Enum):
    EQUAL = auto()
    NEAR = auto()
    LIKE = auto()
    REGEX = auto()
    FORM = auto()
    """Text that is read as something else: `text` is a family, or a strftime format."""
    DELIMITER = auto()
    JSON_PATH = auto()
    SECONDS = auto()
    """A length of time: since now, or between two rows."""


class Hint(NamedTuple):
    kind: PredicateKind
    text: str
    part: str = ""
    """The path in a document, or the unit of a date, that is meant."""


_RANGES = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NEQ, exp.NullSafeNEQ, exp.Between, exp.Nullif)
_EQUALITIES = (exp.EQ, exp.NullSafeEQ, exp.In, exp.ArrayContains)
_LIKES = (exp.Like, exp.ILike, exp.StartsWith, exp.EndsWith, exp.Contains)
_REGEXES = (exp.RegexpLike, exp.RegexpILike, exp.RegexpFullMatch, exp.RegexpExtract, exp.SimilarTo)
_PARSERS = (exp.StrToDate, exp.StrToTime, exp.ParseDatetime)
_SPLITS = (exp.Split, exp.SplitPart, exp.StringToArray)
_JSON = (exp.JSONExtract, exp.JSONExtractScalar, exp.JSONExtractArray)
_CONVERSIONS = (exp.Cast, exp.Date, exp.TsOrDsToDate, exp.TsOrDsToTimestamp, exp.Timestamp)
_CLOCKS = (exp.CurrentDate, exp.CurrentTimestamp, exp.CurrentDatetime, exp.Localtimestamp)
_DATE_PARTS = (exp.Extract, exp.Year, exp.Month, exp.Day, exp.Hour)
_LISTS = (exp.Values, exp.Unnest, exp.GenerateSeries, exp.GenerateDateArray)
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 7 * 86400}
_SECONDS |= {"month": 30 * 86400, "quarter": 91 * 86400, "year": 365 * 86400}


class Comparison(NamedTuple):
    kind: PredicateKind
    sides: list[exp.Expr]


def comparisons(tree: exp.Expr) -> Iterator[Comparison]:
    kinds = {
        _RANGES: PredicateKind.NEAR,
        _EQUALITIES: PredicateKind.EQUAL,
        _LIKES: PredicateKind.LIKE,
        _REGEXES: PredicateKind.REGEX,
    }
    for node in tree.find_all(exp.Case, *(each for group in kinds for each in group)):
        if not isinstance(node, exp.Case):
            kind = next(kind for group, kind in kinds.items() if isinstance(node, group))
            yield Comparison(kind, list(node.iter_expressions()))
        elif node.this:
            yield Comparison(
                PredicateKind.EQUAL, [node.this, *(each.this for each in node.args["ifs"])]
            )


def listed_literals(tree: exp.Expr) -> Iterator[tuple[exp.Expr, str]]:
    """Those that are rows themselves, as in VALUES."""
    for literal in tree.find_all(exp.Literal):
        holder = literal.find_ancestor(exp.Select, exp.Interval, *_LISTS)
        is_lone_select = isinstance(holder, exp.Select) and not holder.args.get("from_")
        if is_lone_select or isinstance(holder, _LISTS):
            yield literal, _spelling(literal)


@dataclass
class Reader:
    dialect: Dialect
    analysis: Analysis | None
    values: Mapping[str, Sequence[str]]
    """Of parameters. Under "" are the literals that a script gives to its variables."""

    def hints(self, tree: exp.Expr) -> Iterator[tuple[exp.Expr, Hint]]:
        for comparison in comparisons(tree):
            yield from self._compared(comparison)
        for node in tree.find_all(*_PARSERS, *_SPLITS, *_JSON, *_CONVERSIONS, exp.Datetime):
            yield from ((node.this, hint) for hint in self._readings(node) if node.this)

    def _compared(self, comparison: Comparison) -> Iterator[tuple[exp.Expr, Hint]]:
        kind, sides = comparison
        varying = [side for side in sides if self._varies(side)]
        fixed = [side for side in sides if not any(side is other for other in varying)]
        texts = [text for side in fixed for node in side.walk() for text in self._texts(node)]
        spans = [span for side in sides for span in _spans(side)]
        for side in varying:
            yield from ((side, Hint(kind, text, _part(side))) for text in texts)
            yield from ((side, Hint(PredicateKind.SECONDS, str(span))) for span in spans)

    def _variable(self, node: exp.Expr) -> Variable | None:
        use = self.analysis.uses.get(id(node)) if self.analysis else None
        return use.target if use and isinstance(use.target, Variable) else None

    def _varies(self, side: exp.Expr) -> bool:
        return any(self._variable(column) is None for column in side.find_all(exp.Column))

    def _texts(self, node: exp.Expr) -> Sequence[str]:
        if isinstance(node, exp.Literal | exp.RawString):
            is_argument = isinstance(node.parent, exp.Interval) or node.arg_key in ("group", "flag")
            return [] if is_argument else [_spelling(node)]
        if isinstance(node, exp.Boolean):
            return [str(node.this).lower()]
        if isinstance(node, exp.Parameter | exp.Placeholder) or self._variable(node):
            return self.values.get(f"@{node.name.lstrip('@').lower()}", self.values.get("", []))
        return []

    def _readings(self, node: exp.Expr) -> Iterator[Hint]:
        if isinstance(node, _PARSERS):
            yield from [Hint(PredicateKind.FORM, node.text("format"))] * bool(node.text("format"))
        elif isinstance(node, _SPLITS):
            yield Hint(
                PredicateKind.DELIMITER, node.text("delimiter") or node.text("expression") or ","
            )
        elif isinstance(node, _JSON):
            yield Hint(PredicateKind.FORM, Family.JSON)
            yield Hint(PredicateKind.JSON_PATH, _json_path(node))
        elif (family := self._text_becomes(node)) not in (None, Family.TEXT):
            yield Hint(PredicateKind.FORM, str(family))

    def _text_becomes(self, node: exp.Expr) -> Family | None:
        if self.analysis is None:
            is_plain = isinstance(node, exp.Cast) and isinstance(node.this, exp.Column)
            return from_sqlglot(node.args["to"], self.dialect).family if is_plain else None
        source, target = self.analysis.types.get(id(node.this)), self.analysis.types.get(id(node))
        is_text = source is not None and (source.family is Family.TEXT or not source.is_known)
        return target.family if target and is_text else None


def _spelling(literal: exp.Expr) -> str:
    return "-" * isinstance(literal.parent, exp.Neg) + literal.name


def _spans(side: exp.Expr) -> Iterator[int]:
    """The clock counts as a span of nothing."""
    for node in side.walk():
        is_now = isinstance(node, exp.Anonymous) and node.name.lower() in ("now", "today")
        if is_now or isinstance(node, _CLOCKS):
            yield 0
        elif isinstance(node, exp.Interval) or "unit" in node.args:
            amount = node.this if isinstance(node, exp.Interval) else node.expression
            yield from _in_seconds(f"{amount.name} {node.text('unit')}") if amount else ()


def _in_seconds(text: str) -> Iterator[int]:
    for amount, unit in re.findall(rf"(\d{{1,6}})\s*({'|'.join(_SECONDS)})", text.lower()):
        yield int(amount) * _SECONDS[unit]


def _part(side: exp.Expr) -> str:
    node = side.find(*_JSON, *_DATE_PARTS)
    if isinstance(node, _JSON):
        return _json_path(node)
    return "" if node is None else node.name.lower() if isinstance(node, exp.Extract) else node.key


def _json_path(node: exp.Expr) -> str:
    inner = node.this.unnest()
    steps = [_json_path(inner)] if isinstance(inner, _JSON) else []
    steps += [key.name for key in node.expression.find_all(exp.JSONPathKey, bfs=False)]
    return ".".join(steps)
