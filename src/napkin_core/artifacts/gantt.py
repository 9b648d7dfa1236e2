"""One run as a Gantt chart, in a self-contained HTML page."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from graphlib import TopologicalSorter
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import jinja2

from napkin_core.common.files import shown
from napkin_core.diagnostics import UsageError
from napkin_core.run.history import Attempt, RunRecord
from napkin_core.run.results import duration

_MOST_TICKS = 7
_CLOCK_SLACK = 0.0001
_STEPS = (
    *(unit * scale for scale in (0.001, 0.01, 0.1, 1) for unit in (1, 2, 5)),
    *(unit * scale for scale in (1, 60) for unit in (10, 15, 30, 60, 120, 300)),
    *(hours * 3600 for hours in (3, 6, 12, 24)),
)


class _Bar(NamedTuple):
    position: int
    attempt: Attempt
    start: float | None
    """Seconds into the run."""
    seconds: float

    @property
    def end(self) -> float:
        return (self.start or 0) + self.seconds


def write_gantt(run: RunRecord, attempts: Sequence[Attempt], folder: Path) -> Path:
    file = folder / f"gantt_napkin_{run.id}.html"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        file.write_text(_page(run, attempts), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {shown(file)}: {error.strerror}") from None
    return file


def _critical_path(bars: Sequence[_Bar]) -> list[_Bar]:
    """Finds the chain of dependent tables that took longest, which bounds the run's time."""
    graph = {bar.position: [p for p in bar.attempt.parents if p != bar.position] for bar in bars}
    totals: dict[int, float] = {}
    paths: dict[int, list[_Bar]] = {}
    for position in TopologicalSorter(graph).static_order():
        parent = max(graph[position], key=totals.__getitem__, default=-1)
        totals[position] = totals.get(parent, 0) + bars[position].seconds
        paths[position] = [*paths.get(parent, ()), bars[position]]
    last = max(totals, key=totals.__getitem__, default=-1)
    return [bar for bar in paths.get(last, ()) if bar.start is not None]


def _page(run: RunRecord, attempts: Sequence[Attempt]) -> str:
    end = run.finished_at or datetime.now(UTC)
    bars = [_bar(position, attempt, run, end) for position, attempt in enumerate(attempts)]
    seconds = (end - run.started_at).total_seconds()
    span = max(seconds, 0.001, *(bar.end for bar in bars))
    step = min((step for step in _STEPS if span / step <= _MOST_TICKS), default=span / _MOST_TICKS)
    path = _critical_path(bars)
    ordered = sorted(bars, key=lambda bar: (bar.start is None, bar.start or 0))

    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["duration"] = duration
    environment.filters["share"] = lambda part: f"{100 * part / span:.3f}%"
    environment.filters["grouped"] = "{:,}".format
    template = files(__package__).joinpath("gantt.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        run=run,
        seconds=seconds,
        bars=bars,
        ordered=ordered,
        counts=Counter(attempt.status for attempt in attempts),
        path=path,
        critical={bar.position for bar in path},
        step=step,
        lanes=_lanes(ordered),
        ticks=[(n * step, _tick(n * step)) for n in range(int(span / step) + 1)],
    )


def _bar(position: int, attempt: Attempt, run: RunRecord, end: datetime) -> _Bar:
    """A table that never finished is drawn up to the end of the run."""
    if attempt.started_at is None:
        return _Bar(position, attempt, None, 0)
    start = (attempt.started_at - run.started_at).total_seconds()
    so_far = (end - attempt.started_at).total_seconds()
    seconds = so_far if attempt.seconds is None else attempt.seconds
    return _Bar(position, attempt, max(start, 0), max(seconds, 0))


def _lanes(ordered: Sequence[_Bar]) -> list[list[_Bar]]:
    """Packs the bars into as few lines as they fit, which shows a long run at a glance."""
    lanes: list[list[_Bar]] = []
    for bar in ordered:
        if bar.start is not None:
            free = (lane for lane in lanes if lane[-1].end <= bar.start + _CLOCK_SLACK)
            if lane := next(free, None):
                lane.append(bar)
            else:
                lanes.append([bar])
    return lanes


def _tick(seconds: float) -> str:
    text = duration(seconds).replace(".0 ", " ") if seconds else "0"
    return text.removesuffix(" 0 s").removesuffix(" 0 min")
