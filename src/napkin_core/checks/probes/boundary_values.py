"""Boundary values: those at and around a literal that the SQL compares a column with."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal, InvalidOperation

from napkin_core.checks.probes.predicate_hints import Hint, PredicateKind

DATE_PARTS = ("year", "month", "day", "hour")
LONGEST_TEXT = 300

_STEPS = [Decimal(step) for step in ("0", "0", "1", "-1", "0.01", "-0.01")]
_SCALES = [Decimal(scale) for scale in ("100", "101", "1001", "3601", "0.01", "0.1")]
_DAY, _SECOND = timedelta(1), timedelta(seconds=1)
_GAPS = (timedelta(0), timedelta(hours=10), _DAY, 2 * _DAY, -_SECOND, -_DAY)
_REGEX_STEPS = (
    (r"\(\?[a-z]*[:)]|\\[bAzZ]|^\^|\$$|(?<=[*+?}])\?", ""),
    (r"\|[^()]*", ""),
    (r"\[\^[^\]]*\]|\\[wSD]|(?<!\\)\.", "a"),
    (r"\\d", "1"),
    (r"\\s", " "),
    (r"\[(\\?.)[^\]]*\]", r"\1"),
    (r"(?<!\\)[()*+?]", ""),
)


def numbers_near(hint: Hint, is_scaled: bool) -> list[object]:
    """`is_scaled` is for a literal in other units than its column, such as cents."""
    number = as_number(hint.text)
    if number is None or not hint.is_value:
        return []
    if is_scaled:
        return [str(number * scale) for scale in _SCALES]
    if hint.kind is PredicateKind.EQUAL:
        return [str(number)]
    return [*(str(number + step) for step in _STEPS), str(number * 2), int(number) + 1]


def moments_near(hint: Hint, now: datetime, parts: Mapping[str, int]) -> list[datetime]:
    """`parts` holds the year, the month and so on that the SQL asks of the same column."""
    with suppress(OverflowError):
        return list(_moments_near(hint, now, parts))
    return [as_moment(hint.text) or now]


def _moments_near(hint: Hint, now: datetime, parts: Mapping[str, int]) -> Iterator[datetime]:
    if hint.kind is PredicateKind.SECONDS:
        span, usual = timedelta(seconds=int(hint.text)), now.replace(hour=10) - _DAY
        yield from (now - span + gap for gap in (-_DAY * 9, -_DAY, -_SECOND, timedelta(0), _DAY))
        yield from (usual, usual - span, usual - span - _SECOND, now + span / 2) if span else ()
    elif hint.part in DATE_PARTS and hint.text.isdecimal():
        for step in (0, 0, -1, 1):
            with suppress(ValueError):
                wanted = {**parts, hint.part: int(hint.text) + step}
                yield (now - _DAY * 2).replace(**wanted)  # type: ignore[arg-type]
    elif moment := as_moment(hint.text):
        yield from (moment + gap for gap in _GAPS)
    elif hint.text.isdecimal():
        # Most often it is a number of days or of years since.
        amount = int(hint.text)
        yield from (now - _DAY * (amount + step) for step in (0, 1, -1) if amount < 20_000)
        yield from [now - _DAY * 366 * (amount + 1)] if 10 < amount < 100 else []


def texts_near(hint: Hint, is_wild: bool) -> list[str]:
    text = hint.text
    if hint.kind is PredicateKind.LIKE:
        return [text.replace("\\", "").replace("%", filler) for filler in ("", "a", "b")]
    if hint.kind is PredicateKind.REGEX:
        return [_matching(text)]
    if not hint.is_value:
        return []
    is_length = text.isdecimal() and 0 < int(text) < LONGEST_TEXT
    lengths = ["a" * (int(text) + step) for step in (-1, 0, 1)] if is_length else []
    cases = [text, text.swapcase()] if is_wild else []
    return [text, *lengths, *cases]


def _matching(pattern: str) -> str:
    """Text that matches most regular expressions that people write. A miss does no harm."""
    for old, new in _REGEX_STEPS:
        pattern = re.sub(old, new, pattern)
    pattern = re.sub(r"(\\?.)\{(\d\d?)(,\d*)?\}", lambda found: found[1] * int(found[2]), pattern)
    return pattern.replace("\\", "")


def as_moment(text: str) -> datetime | None:
    """Reads a literal as a time. A year or a month stands for a day in it."""
    filled = text + {4: "-06-15", 7: "-15"}.get(len(text), "")
    if not re.match(r"(19|2\d)\d\d-|\d{4}-\d\d-\d\d", filled if len(text) > 4 else filled[:5]):
        return None
    try:
        found = datetime.fromisoformat(filled)
        return found.astimezone(UTC).replace(tzinfo=None) if found.tzinfo else found
    except (ValueError, OverflowError):
        return None


def as_number(text: str) -> Decimal | None:
    try:
        return Decimal(text) if abs(Decimal(text)) < 10**15 else None
    except InvalidOperation:
        return None


def plain_moment(value: object) -> datetime | None:
    """A date or a timestamp of any kind, in a form that compares with every other."""
    if isinstance(value, datetime):
        return value.replace(tzinfo=None)
    return datetime(value.year, value.month, value.day) if isinstance(value, date) else None
