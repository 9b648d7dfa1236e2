"""What runs and backfills report, while they go on and at the end. Secrets are redacted."""

from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum, auto
from typing import TYPE_CHECKING

from napkin_core.common.results import Message

if TYPE_CHECKING:
    from napkin_core.plan.backfills import BackfillEntry, Days
    from napkin_core.project.entries import Table
    from napkin_core.run.plans import Plan


class Status(StrEnum):
    """The way in which a run, a backfill or one of their builds ended."""

    SUCCEEDED = auto()
    FAILED = auto()
    SKIPPED = auto()
    INTERRUPTED = auto()


@dataclass
class BuildResult:
    """The result of building one table in a run, or one day in a backfill."""

    name: str
    """The table's name in the spec, or the day."""
    status: Status
    rows: int | None = None
    """The number of rows written, if the database reports it."""
    seconds: float = 0
    diagnostics: list[Message] = field(default_factory=list)
    """The errors of a failed build, or the warnings of a successful one."""
    failed_upstream: str | None = None
    """The table whose failure caused this one to be skipped."""
    has_published: bool = False
    """True once the table has its new rows, even if a later step failed."""


@dataclass
class RunResult:
    """The result of a run or a redo."""

    id: str
    """The run's id in the history."""
    status: Status
    seconds: float
    tables: list[BuildResult]
    """The tables that the plan was to build, in the order in which they ended."""

    @property
    def ok(self) -> bool:
        return self.status is Status.SUCCEEDED


@dataclass
class BackfillResult:
    """The result of a direct backfill, or of initiating or completing a reviewed one."""

    table: "Table"
    days: "Days"
    entry: "BackfillEntry | None" = field(default=None, repr=False)
    """The entry of backfill.yaml, in a reviewed backfill."""
    status: Status = Status.SKIPPED
    """Skipped means a dry run, or that the days were staged already."""
    id: str | None = None
    """The backfill's id in the history, once it has started."""
    plan: str = ""
    """The days to build and their order, as the command prints them."""
    rows: int | None = None
    seconds: float = 0
    builds: list[BuildResult] = field(default_factory=list)
    """One result for each day that was tried."""
    remaining: list[date] = field(default_factory=list)
    """The days that are not done."""
    refusal: list[Message] = field(default_factory=list)
    """Errors that stopped the backfill as a whole, such as a lock that another run holds."""
    broken_rules: list[Message] = field(default_factory=list)
    """The assertions that the whole table breaks, now that every day is written."""
    warnings: list[Message] = field(default_factory=list)
    staging_table: str | None = None
    backup_table: str | None = None
    sample: str | None = None
    """Some of the new rows as a text table, if `sample_rows` asked for them."""

    @property
    def ok(self) -> bool:
        return self.status in (Status.SUCCEEDED, Status.SKIPPED)

    @property
    def errors(self) -> list[Message]:
        failed = (build for build in self.builds if build.status is Status.FAILED)
        of_days = [message for build in failed for message in build.diagnostics]
        return self.refusal or of_days or self.broken_rules


class RunListener:
    """A receiver of progress from a Runner. Override the methods that you need.

    The two methods about builds are called from worker threads, several at a time.
    """

    def run_planned(self, plan: "Plan") -> None:
        """Called before a run changes anything."""

    def backfill_planned(self, backfill: BackfillResult) -> None:
        """Called before a backfill builds its days, with `plan` and `remaining` filled in."""

    def build_started(self, name: str) -> None:
        """Called when a table or a day starts, and again if it is retried after a conflict."""

    def build_finished(self, build: BuildResult) -> None:
        """Called once for each result of a table or a day."""

    def run_finished(self, result: RunResult) -> None:
        """Called when a run has been recorded, even an interrupted one."""

    def backfill_finished(self, result: BackfillResult) -> None:
        """Called at the end of each backfill, even one that was interrupted in its days."""


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
