"""Finds the literals and formats in one query that suggest values for its columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from itertools import product
from typing import NamedTuple

from sqlglot import exp

from napkin_core.checks.probes.conversions import ConversionReader
from napkin_core.checks.probes.json_documents import EXTRACTIONS, path_of, paths_read
from napkin_core.checks.probes.time_encodings import FormattedTime
from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.calls import first_argument
from napkin_core.sql.analyzer.scopes import Variable
from napkin_core.sql.dialect import Dialect, Family
from napkin_core.sql.types.sql_type import UNKNOWN, from_sqlglot

_RANGES = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NEQ, exp.NullSafeNEQ, exp.Between, exp.Nullif)
_EQUALITIES = (exp.EQ, exp.NullSafeEQ, exp.In, exp.ArrayContains)
_LIKES = (exp.Like, exp.ILike, exp.StartsWith, exp.EndsWith, exp.Contains)
_REGEXES = (exp.RegexpLike, exp.RegexpILike, exp.RegexpFullMatch, exp.RegexpExtract, exp.SimilarTo)
_SPLITS = (exp.Split, exp.SplitPart, exp.StringToArray, exp.RegexpSplit)
_CONVERSIONS = (exp.Cast, exp.Date, exp.TsOrDsToDate, exp.TsOrDsToTimestamp, exp.Timestamp)
_CLOCKS = (exp.CurrentDate, exp.CurrentTimestamp, exp.CurrentDatetime, exp.Localtimestamp)
_DATE_PARTS = (exp.Extract, exp.Year, exp.Month, exp.Day, exp.Hour)
_LISTS = (exp.Values, exp.Unnest, exp.GenerateSeries, exp.GenerateDateArray)
_RESULTS = ("true", "false", "default")
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 7 * 86400}
_SECONDS |= {"month": 30 * 86400, "quarter": 91 * 86400, "year": 365 * 86400}
_REGEX_STEPS = (
    (r"\(\?[a-z]*[:)]|\\[bAzZ]|^\^|\$$|(?<=[*+?}])\?", ""),
    (r"\|[^()]*", ""),
    (r"\[\^[^\]]*\]|\\[wSD]|(?<!\\)\.", "a"),
    (r"\\d", "1"),
    (r"\\s", " "),
    (r"\[(\\?.)[^\]]*\]", r"\1"),
    (r"(?<!\\)[()*+?]", ""),
)
Parameters = Mapping[str, Sequence[str]]


class PredicateKind(Enum):
    """How the SQL uses a literal on a column."""

    EQUAL = auto()
    NEAR = auto()
    LIKE = auto()
    REGEX = auto()
    FORM = auto()
    """Text that is read as something else: `text` is a family."""
    TIME_ENCODING = auto()
    """A number or a text that is read as a time: `text` names a `TimeEncoding`."""
    DELIMITER = auto()
    JSON_PATH = auto()
    SECONDS = auto()
    """A length of time: since now, or between two rows."""


_KINDS = {
    _RANGES: PredicateKind.NEAR,
    (*_EQUALITIES, exp.Case): PredicateKind.EQUAL,
    _LIKES: PredicateKind.LIKE,
    _REGEXES: PredicateKind.REGEX,
}


class Hint(NamedTuple):
    """A literal or a format that suggests values for a column."""

    kind: PredicateKind
    text: str
    part: str = ""
    """The path in a JSON value, or the unit of a date, that is compared. For a JSON_PATH it is
    the family of the value there, and for a DELIMITER what stands between a key and its value."""

    @property
    def is_value(self) -> bool:
        """Whether the text is itself a value that the column is compared with."""
        return self.kind in (PredicateKind.EQUAL, PredicateKind.NEAR)


def comparisons(tree: exp.Expr) -> Iterator[tuple[PredicateKind, list[exp.Expr]]]:
    for node in tree.find_all(*(each for group in _KINDS for each in group)):
        if sides := comparison_sides(node):
            yield next(kind for group, kind in _KINDS.items() if isinstance(node, group)), sides


def comparison_sides(node: exp.Expr) -> list[exp.Expr]:
    """What a node compares. It is empty for one that is no comparison."""
    if isinstance(node, exp.Case):
        return [node.this, *(each.this for each in node.args["ifs"])] if node.this else []
    return list(node.iter_expressions()) if isinstance(node, tuple(_KINDS)) else []


def literals_in(node: exp.Expr) -> list[str]:
    return [_spelling(literal) for literal in node.find_all(exp.Literal, exp.RawString)]


def listed_literals(tree: exp.Expr) -> Iterator[tuple[exp.Expr, str]]:
    """The literals that become values of a column: in VALUES, or as an item of a select list."""
    for literal in tree.find_all(exp.Literal):
        holder = literal.find_ancestor(exp.Select, exp.Interval, *_LISTS)
        is_lone_select = isinstance(holder, exp.Select) and not holder.args.get("from_")
        item = literal.parent if isinstance(literal.parent, exp.Cast) else literal
        is_item = isinstance(item.parent, exp.Alias | exp.Select) or item.arg_key in _RESULTS
        if is_lone_select or isinstance(holder, _LISTS) or (is_item and literal.is_string):
            yield literal, _spelling(literal)


@dataclass
class HintReader:
    """Finds the hints in one syntax tree, each with the expression that it is about."""

    dialect: Dialect
    analysis: Analysis | None
    values: Parameters
    """Of parameters. Under "" are the literals that a script gives to its variables."""

    def hints(self, tree: exp.Expr) -> Iterator[tuple[exp.Expr, Hint]]:
        for kind, sides in comparisons(tree):
            varying = [side for side in sides if self._varies(side)]
            fixed = [side for side in sides if not any(side is other for other in varying)]
            texts = [text for side in fixed for node in side.walk() for text in self._texts(node)]
            spans = [span for side in sides for span in _spans(side)]
            for side in varying:
                yield from ((side, Hint(kind, text, _part(side))) for text in texts)
                yield from ((side, Hint(PredicateKind.SECONDS, str(span))) for span in spans)
                yield from self._in_own_unit(side, kind, texts, fixed)
            yield from self._in_printed_form(kind, varying, texts)
        for node, encoding in self._reader.encodings(tree):
            yield node, Hint(PredicateKind.TIME_ENCODING, encoding)
        for node, family in self._reader.texts_read_otherwise(tree):
            yield node, Hint(PredicateKind.FORM, family)
        for node in tree.find_all(*_SPLITS, *_CONVERSIONS, exp.Datetime, exp.StrToMap):
            yield from ((node.this, hint) for hint in self._conversions(node) if node.this)
        for node in tree.find_all(exp.Func, exp.Bracket):
            if argument := first_argument(node):
                yield from ((argument, hint) for hint in self._parts_read(node))

    def _parts_read(self, node: exp.Expr) -> Iterator[Hint]:
        """The key that a node looks up in a map, or the paths that it follows in JSON."""
        types = self.analysis.types if self.analysis else {}
        if isinstance(node, exp.Bracket) and types.get(id(node.this), UNKNOWN).kind == "MAP":
            yield from (Hint(PredicateKind.EQUAL, k.name) for k in node.expressions if k.is_string)
        if self.analysis and self.dialect.mixed_arrays:
            return  # A VariantReader follows these paths further.
        for path, family in paths_read(node, types):
            yield Hint(PredicateKind.FORM, Family.JSON)
            yield Hint(PredicateKind.JSON_PATH, path, family)

    @property
    def _reader(self) -> ConversionReader:
        return ConversionReader(self.analysis)

    def _in_printed_form(
        self, kind: PredicateKind, sides: list[exp.Expr], texts: list[str]
    ) -> Iterator[tuple[exp.Expr, Hint]]:
        """For a comparison in which one side prints a time or a number as text."""
        forms = self._reader.formats_compared(sides)
        for side, form in product(sides, forms[:1]):
            yield side, Hint(PredicateKind.TIME_ENCODING, form)
            for moment in filter(None, map(FormattedTime(form).decode, texts)):
                yield side, Hint(kind, str(moment))
        if kind is PredicateKind.EQUAL:
            for column in self._reader.texts_matched_with_numbers(sides):
                yield column, Hint(PredicateKind.FORM, Family.NUMBER)

    def _in_own_unit(
        self, side: exp.Expr, kind: PredicateKind, texts: list[str], fixed: list[exp.Expr]
    ) -> Iterator[tuple[exp.Expr, Hint]]:
        """For a number in another unit than what it is compared with, as in `cents / 100 > 5`."""
        if self._reader.family(side) is not Family.NUMBER:
            return
        origin, divisor = self._reader.origin(side)
        if not isinstance(origin, exp.Column):
            return
        for other in fixed:
            if found := self._reader.compared_with_epoch(side, other):
                yield origin, Hint(PredicateKind.TIME_ENCODING, found[1])
        for text in texts if divisor != 1 else ():
            if re.fullmatch(r"\d{1,18}(\.\d+)?", text):
                yield origin, Hint(kind, str(int(Fraction(text) * divisor)))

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

    def _conversions(self, node: exp.Expr) -> Iterator[Hint]:
        if isinstance(node, _SPLITS):
            delimiter = node.text("delimiter") or node.text("expression") or ","
            if isinstance(node, exp.RegexpSplit):
                delimiter = matching_text(delimiter)
            yield Hint(PredicateKind.DELIMITER, delimiter)
        elif isinstance(node, exp.StrToMap):
            yield Hint(
                PredicateKind.DELIMITER, node.text("pair_delim"), node.text("key_value_delim")
            )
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
    return f"-{literal.name}" if isinstance(literal.parent, exp.Neg) else literal.name


def _spans(side: exp.Expr) -> Iterator[int]:
    """The lengths of time in an expression, in seconds. The current time counts as zero."""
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
    node = side.find(*EXTRACTIONS, *_DATE_PARTS)
    if isinstance(node, EXTRACTIONS):
        return path_of(node)
    return "" if node is None else node.name.lower() if isinstance(node, exp.Extract) else node.key


def matching_text(pattern: str) -> str:
    """Text that matches most regular expressions that people write. A miss does no harm."""
    for old, new in _REGEX_STEPS:
        pattern = re.sub(old, new, pattern)
    pattern = re.sub(r"(\\?.)\{(\d\d?)(,\d*)?\}", lambda found: found[1] * int(found[2]), pattern)
    return pattern.replace("\\", "")
