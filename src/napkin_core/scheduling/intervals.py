"""When a DAG runs: a cron line, a word or a span."""

import re
from datetime import UTC, datetime, timedelta

ONCE = "once"

Interval = str | timedelta
"""A cron line, ONCE, or a span."""

_WORDS = {
    "hourly": "0 * * * *",
    "daily": "0 0 * * *",
    "weekly": "0 0 * * 0",
    "monthly": "0 0 1 * *",
    "quarterly": "0 0 1 */3 *",
    "yearly": "0 0 1 1 *",
    ONCE: ONCE,
}
_SPAN = re.compile(r"(?=.)(?:(\d{1,4})d)?(?:(\d{1,5})h)?(?:(\d{1,6})m)?(?:(\d{1,7})s)?")
_FIELDS = ("minute", "hour", "day of the month", "month", "day of the week")


def span_of(text: str) -> timedelta:
    """Raises ValueError with a message for the user."""
    found = _SPAN.fullmatch(text)
    if found is None:
        raise ValueError(f'"{text}" is no span of time, such as 30m, 3h or 1d12h')
    days, hours, minutes, seconds = (int(number or 0) for number in found.groups())
    return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)


def interval_of(text: str) -> Interval:
    """Raises ValueError with a message for the user."""
    fields = text.split()
    word = text.strip().lower().removeprefix("@")
    if word in _WORDS:
        return _WORDS[word]
    if _SPAN.fullmatch(word) and span_of(word) >= timedelta(minutes=1):
        return span_of(word)
    if len(fields) < 2:
        kinds = f"a cron line, a span from 1m up, or one of {', '.join(_WORDS)}"
        raise ValueError(f'"{text}" is not {kinds}')
    if len(fields) != len(_FIELDS):
        raise ValueError(f'a cron line has five fields, and "{text}" has {len(fields)}')
    return _cron_line(fields)


def later_in_the_day(interval: Interval | None, than: Interval | None) -> timedelta:
    """The most by which one DAG is due after another, if neither runs more often than daily."""
    times, others = _times_of_day(interval), _times_of_day(than)
    if not times or not others:
        return timedelta()
    return max(max(times) - min(others), timedelta())


def _times_of_day(interval: Interval | None) -> list[timedelta]:
    """The earliest and the latest, or none for a DAG that runs more often than daily."""
    from croniter import croniter

    midnight, day = timedelta(), timedelta(days=1)
    if interval is None or interval == ONCE:
        return []
    if isinstance(interval, timedelta):
        if interval < day:
            return []
        return [midnight, day] if interval % day else [midnight]
    minutes, hours = croniter.expand(interval)[0][:2]
    if len(minutes) > 1 or len(hours) > 1 or "*" in (*minutes, *hours):
        return []
    return [timedelta(hours=hours[0], minutes=minutes[0])]


def _cron_line(fields: list[str]) -> str:
    """By the library that Airflow asks."""
    from croniter import CroniterBadDateError, croniter

    line = " ".join(fields)
    for position, (name, field) in enumerate(zip(_FIELDS, fields, strict=True)):
        alone = " ".join(field if n == position else "*" for n in range(len(fields)))
        # R is a new random number each time that the line is read.
        if not croniter.is_valid(alone) or field.lower().startswith("r"):
            raise ValueError(f'in the cron line "{line}", "{field}" is no {name}')
    try:
        croniter(line, datetime(2000, 1, 1, tzinfo=UTC)).get_next()
    except (CroniterBadDateError, ValueError):
        raise ValueError(f'the cron line "{line}" names a day that never comes') from None
    return line
