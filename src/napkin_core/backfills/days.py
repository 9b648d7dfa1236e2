"""The days that a backfill replaces, and the tables that have days."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from napkin_core.planning.days import in_words, today
from napkin_core.planning.run_dates import day_offset
from napkin_core.project.entries import Table


@dataclass(frozen=True)
class Days:
    start: date
    end: date
    """Included."""
    excluded: frozenset[date] = frozenset()

    def __iter__(self) -> Iterator[date]:
        every = (self.start + timedelta(n) for n in range((self.end - self.start).days + 1))
        return (day for day in every if day not in self.excluded)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __str__(self) -> str:
        but = f", but for {in_words(sorted(self.excluded))}" if self.excluded else ""
        return f"{self.start} to {self.end}{but}"

    def faults(self) -> Iterator[tuple[str, str]]:
        """Each with what it is about: a key of backfill.yaml, or an excluded day."""
        if self.end < self.start:
            yield "end_date", f"the end, {self.end}, is before the start, {self.start}"
        elif self.end == date.max:
            yield "end_date", f"{self.end} stands for no end, and a backfill needs one"
        elif outside := [day for day in sorted(self.excluded) if not self.start <= day <= self.end]:
            for day in outside:
                yield str(day), f"the excluded {day} is not in {self.start} to {self.end}"
        elif not len(self):
            yield "excluded_dates", "every day is excluded"


def obstacle(table: Table, days: Days) -> str | None:
    """Why the table cannot have these days replaced."""
    if table.action != "incremental_by_time":
        return (
            f"{table.name} is built by {table.action}, and only incremental_by_time has days "
            f"to replace; `napkin redo --one {table.name}` rebuilds all of it"
        )
    if "date_parameter" in table.options and days.end > today() + timedelta(
        max(day_offset(table), 0)
    ):
        return f"{days.end} is in the future, and {table.name} is built only through today"
    return None
