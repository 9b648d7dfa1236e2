"""Days in UTC, and windows of them."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple


class Window(NamedTuple):
    """The days from `cutoff` up to, and not including, `until`."""

    cutoff: date = date.min
    until: date = date.max


ONE_DAY = timedelta(1)
SAMPLE_WINDOW = Window(date(2003, 4, 5), date(2003, 4, 6))
"""For rendering SQL in a way that does not change from day to day. Stored digests rest on it."""


def today() -> date:
    return datetime.now(UTC).date()


def moved(day: date, days: int) -> date:
    """A day that is some days later, but no further than the calendar goes."""
    return date.fromordinal(min(max(day.toordinal() + days, 1), date.max.toordinal()))


def as_windows(days: Iterable[date]) -> list[Window]:
    """Joins days, which come in order, into as few windows as hold them."""
    found: list[Window] = []
    for day in days:
        # A window that ends at date.max has no end, and so holds that day.
        day = min(day, date.max - ONE_DAY)
        start = found.pop().cutoff if found and found[-1].until >= day else day
        found.append(Window(start, day + ONE_DAY))
    return found


def in_words(days: Iterable[date]) -> str:
    ends = ((start, until - ONE_DAY) for start, until in as_windows(days))
    return ", ".join(f"{start} to {end}" if end > start else str(start) for start, end in ends)
