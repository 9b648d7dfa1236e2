"""The values from which a column of generated rows draws, all within its declaration."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import count, islice, product
from string import ascii_lowercase
from typing import Any, NamedTuple
from uuid import UUID

from napkin_core.checks.probes import boundary_values
from napkin_core.checks.probes.predicate_hints import Hint, PredicateKind
from napkin_core.project.data_files.values import typed_value
from napkin_core.sql.dialect import Dialect, Family
from napkin_core.sql.types.columns import Declaration
from napkin_core.sql.types.sql_type import INTEGERS, SqlType

_DAYS_AGO = (1, 2, 3, 4, 7, 12, 13, 29, 31, 45, 100, 200, 366, 400)
_TIMES = (time(10), time(10, 0, 20), time(0), time(9, 30), time(23, 59, 59), time(14, 5, 30))
_AMOUNTS = ("1", "2", "10", "2.5", "3", "19.75", "100", "5", "1.25", "50", "1000")


def numbers(least: Any, most: Any, is_whole: bool) -> Iterator[object]:
    if not is_whole:
        yield from _AMOUNTS
        if least is not None and most is not None:
            low, high = Decimal(str(least)), Decimal(str(most))
            yield from (str(low + (high - low) * Decimal(part)) for part in ("0.5", "0.1", "0.9"))
    if most is not None and most < 1:
        yield from count(int(most), -1)
    yield from count(max(int(least or 1), 1))


def moments(latest: date, is_date: bool = False) -> Iterator[Any]:
    """Several on a day, and days both next to one another and far apart."""
    days = [*_DAYS_AGO, *(n for n in range(5, 400) if n not in _DAYS_AGO)]
    times = (_TIMES[n % len(_TIMES)] for n in count())
    for number, ago in enumerate(days):
        day = latest - timedelta(ago)
        if is_date:
            yield day
        else:
            yield from (datetime.combine(day, next(times)) for _ in range(1 + (number % 4 < 3)))


def texts(form: str | None, latest: date) -> Iterator[str]:
    """`form` is what the SQL reads them as: a family, or a strftime format."""
    if form and (form in (Family.DATE, Family.INSTANT) or "%" in form):
        return (moment.strftime(form if "%" in form else "%Y-%m-%d") for moment in moments(latest))
    if form == Family.NUMBER:
        return map(str, count(1))
    if form == Family.BOOLEAN:
        return iter(["true", "false"])
    if form == Family.INTERVAL:
        return (f"{n} hours" for n in count(1))
    return map(str, others(Family(form))) if form in (Family.TIME, Family.UUID) else _words()


def in_pieces(values: Iterable[str], delimiter: str) -> Iterator[str]:
    """Different texts then share their later pieces."""
    firsts: list[str] = []
    for number, value in enumerate(values):
        firsts += [value] * (number < 2)
        yield delimiter.join([value, *[firsts[number % 2]] * 2])


def documents(leaves: dict[str, str]) -> Iterator[str]:
    yield document(leaves)
    yield "{}"
    yield from (document(dict.fromkeys(leaves or ["a"], str(n))) for n in count(2))


def document(leaves: dict[str, str]) -> str:
    """With a value at each dotted path."""
    whole: dict[str, Any] = {}
    for path in sorted(leaves, key=len, reverse=True):
        *steps, last = path.split(".")
        holder = whole
        for step in steps:
            holder = holder.setdefault(step, {})
        holder.setdefault(last, leaves[path])
    return json.dumps(whole)


def others(family: Family) -> Iterator[object]:
    series: dict[Family, Iterator[object]] = {
        Family.BOOLEAN: iter([True, False]),
        Family.TIME: iter(_TIMES),
        Family.INTERVAL: (timedelta(hours=n) for n in count(1, 11)),
        Family.UUID: (UUID(int=n) for n in count(1)),
        Family.BINARY: (word.encode() for word in _words()),
    }
    return series.get(family, iter(()))


def _words() -> Iterator[str]:
    sizes = count(1)
    return ("".join(word) for size in sizes for word in product(ascii_lowercase, repeat=size))


MOMENTS = (Family.DATE, Family.INSTANT)

# No sum of the other values cancels these out.
_NEGATIVES = (-99991, -997, -97)
_LARGE = (1_000_003, 9973, 97)


class GenerationProfile(NamedTuple):
    """The character of one set of generated rows."""

    size: int
    nulls: float = 0.15
    focus: float = 0.5
    """The share of values that come from the SQL's literals."""
    is_wild: bool = False
    """Measures with no declared range may be negative, and text comes in any case."""
    has_ties: bool = True
    is_scaled: bool = False
    """Numbers lie far from the literals, as where a column holds cents."""
    is_broad: bool = False
    """Measures are of every magnitude, so that some rows pass tests on sums and ratios."""
    is_repetitive: bool = False
    """1, 11 and 111, which run together when they are joined as text."""
    is_stepped: bool = False
    """Children outnumber parents, of which the nth has n: every count occurs, and siblings meet."""

    @property
    def seed(self) -> str:
        """Seeds the rows of this profile. Any change to this text changes every probe's rows."""
        return "Style" + repr(self).removeprefix(type(self).__name__)

    @property
    def makes_up_zeros(self) -> bool:
        """Its numbers may cancel out, or be lost beside others, as real ones would not."""
        return self.is_wild or self.is_broad


@dataclass
class ValueDomain:
    kind: SqlType
    said: Declaration
    hints: Sequence[Hint]
    dialect: Dialect
    now: datetime

    def __post_init__(self) -> None:
        said = self.said
        self._least, self._most = self._typed(said.minimum), self._typed(said.maximum)
        self._above, self._below = self._typed(said.above), self._typed(said.below)
        self._low = self._above if self._least is None else self._least
        self._high = self._below if self._most is None else self._most
        self._family = self.kind.family
        forms = self._texts_of(PredicateKind.FORM)
        is_document = self._family is Family.JSON or Family.JSON in forms
        self._form = Family.JSON if is_document else next(iter(forms), None)
        self._delimiter = next(iter(self._texts_of(PredicateKind.DELIMITER)), None)
        values = said.values if said.values is not None else self._enum_members()
        self._plain: dict[tuple[int, bool], list[Any]] = {}
        self.listed = None if values is None else [self._typed(value) for value in values]

    def _texts_of(self, *kinds: PredicateKind) -> list[str]:
        return list(dict.fromkeys(hint.text for hint in self.hints if hint.kind in kinds))

    def _enum_members(self) -> list[str] | None:
        """The type does not keep them, so only those that the project names are sure."""
        return (
            self._texts_of(PredicateKind.EQUAL, PredicateKind.NEAR) or None
            if self.kind.kind == "ENUM"
            else None
        )

    def _typed(self, raw: object) -> Any:
        try:
            return typed_value(raw, self.kind, self.dialect)
        except ValueError:
            return None

    def admitted(self, candidates: Iterable[object]) -> Iterator[Any]:
        return filter(self._admits, map(self._typed, candidates))

    def holds(self, value: object) -> bool:
        return self._admits(self._typed(value))

    def _admits(self, value: Any) -> bool:
        return (
            value is not None
            and (self._least is None or value >= self._least)
            and (self._most is None or value <= self._most)
            and (self._above is None or value > self._above)
            and (self._below is None or value < self._below)
            and (self.listed is None or value in self.listed)
        )

    def plain(self, amount: int, is_repetitive: bool = False) -> list[Any]:
        if (amount, is_repetitive) not in self._plain:
            self._plain[amount, is_repetitive] = self._first(amount, is_repetitive)
        return self._plain[amount, is_repetitive]

    def _first(self, amount: int, is_repetitive: bool) -> list[Any]:
        if self.listed is not None:
            return list(self.admitted(self.listed))
        repeated = ["1" * size for size in range(1, 10)] * is_repetitive
        found = dict.fromkeys(self.admitted(repeated if self._form in (None, "number") else ()))
        for value in self.admitted(islice(self._series(), amount * 3 + 20)):
            if len(found) >= amount:
                break
            found[value] = None
        return list(found)[:amount] or list(self.admitted([self._least, self._most]))

    def awkward(self, profile: GenerationProfile) -> list[Any]:
        """The declared bounds, and what wild rows may hold."""
        found: list[object] = [self._least, self._most]
        if self._family is Family.NUMBER and self._low is not None:
            found += [0, -1]
        elif self._family is Family.NUMBER and profile.is_wild:
            found += islice(self.admitted(_NEGATIVES), 1)
        elif self._family is Family.TEXT and profile.is_wild and self._form is None:
            found += ["A", "B", "a "]
        return list(self.admitted(found))

    def magnitudes(self) -> list[Any]:
        """For a measure with a fraction: many of one size, as many above it, and some below."""
        most = 30 if self.kind.kind == "DOUBLE" else 5
        powers = [*[2] * most * 2, *range(3, most + 1), *range(3, most + 1), *range(-most, 1)]
        return list(self.admitted(format(Decimal(10) ** power, "f") for power in powers))

    def extremes(self) -> list[Any]:
        """What is worth putting in every row at once."""
        found = self.awkward(GenerationProfile(0))
        if self._family is Family.NUMBER and self._high is None:
            found += islice(self.admitted(_LARGE), 1)
        return list(
            dict.fromkeys(
                [*found, *self.hinted(self.hints[:2], GenerationProfile(0))[:1], *self.plain(2)]
            )
        )

    def hinted(self, hints: Iterable[Hint], profile: GenerationProfile) -> list[Any]:
        return [
            value
            for hint in hints
            for value in self.admitted(self._around(hint, profile))
            if self._is_fair(value, hint, profile)
        ]

    def _is_fair(self, value: Any, hint: Hint, profile: GenerationProfile) -> bool:
        """A zero goes into a measure with no range only where the SQL asks for that very value."""
        is_free = self._family is Family.NUMBER and self._low is None and self.listed is None
        if not is_free or value > 0:
            return True
        is_asked_for = (
            hint.kind is PredicateKind.EQUAL and boundary_values.as_number(hint.text) == value
        )
        return is_asked_for or (value < -1 and profile.is_wild)

    def _around(self, hint: Hint, profile: GenerationProfile) -> Iterable[object]:
        if self._family is Family.NUMBER:
            return boundary_values.numbers_near(hint, profile.is_scaled)
        if self._family in MOMENTS:
            found = boundary_values.moments_near(hint, self.now, self._date_parts())
            return [moment.date() for moment in found] if self.kind.kind == "DATE" else found
        if self._form == Family.JSON:
            is_value = hint.kind in (PredicateKind.EQUAL, PredicateKind.NEAR, PredicateKind.LIKE)
            return self._documents_with(hint) if is_value else []
        if self._family is Family.TEXT:
            return self._texts_near(hint, profile)
        return [hint.text] if hint.kind in (PredicateKind.EQUAL, PredicateKind.NEAR) else []

    def _date_parts(self) -> dict[str, int]:
        named = (
            h for h in self.hints if h.part in boundary_values.DATE_PARTS and h.text.isdecimal()
        )
        return {hint.part: int(hint.text) for hint in named if hint.kind is PredicateKind.EQUAL}

    def _texts_near(self, hint: Hint, profile: GenerationProfile) -> list[str]:
        found = boundary_values.texts_near(hint, profile.is_wild)
        if self._form == Family.NUMBER:
            found += map(str, boundary_values.numbers_near(hint, False))
            found = [text for text in found if re.fullmatch(r"\d+", text) and int(text)]
        elif self._form:
            found = [text for text in found[:1] if re.fullmatch(r"[\d.:/\s-]{6,}", text)]
        found += [hint.text] * (
            profile.is_wild and hint.kind in (PredicateKind.EQUAL, PredicateKind.NEAR)
        )
        if self._delimiter:
            found += [self._delimiter.join([text] * 3) for text in found]
        return found

    def _leaves(self) -> dict[str, str]:
        """A value for each path that is read: the one that the SQL asks for, or else a number."""
        paths = dict.fromkeys(filter(None, self._texts_of(PredicateKind.JSON_PATH)), "1")
        asked = (h for h in self.hints[::-1] if h.part in paths and h.kind is PredicateKind.EQUAL)
        return paths | {hint.part: hint.text for hint in asked}

    def _documents_with(self, hint: Hint) -> list[str]:
        leaves, texts = self._leaves(), boundary_values.texts_near(hint, False)[:1]
        texts += [
            str(n)
            for n in boundary_values.numbers_near(hint, False)
            if str(n).isdecimal() and n != "0"
        ]
        paths = [hint.part] if hint.part in leaves else leaves
        return [document(leaves | {path: text}) for path in paths for text in texts]

    def _series(self) -> Iterator[object]:
        if self._family is Family.NUMBER:
            return numbers(self._low, self._high, self.kind.kind in INTEGERS)
        if self._family in MOMENTS:
            return moments(self._latest(), self.kind.kind == "DATE")
        if self._form == Family.JSON:
            return documents(self._leaves())
        if self._family is Family.TEXT:
            whole = texts(self._form, self.now.date())
            return in_pieces(whole, self._delimiter) if self._delimiter else whole
        return others(self._family)

    def _latest(self) -> date:
        """Now, unless the declared range lies elsewhere."""
        low, high = (
            boundary_values.plain_moment(self._low),
            boundary_values.plain_moment(self._high),
        )
        latest = max(self.now, low + timedelta(20)) if low else self.now
        return min(latest, high or latest).date()
