"""The outcome of comparing one table with its earlier version."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

from napkin_core.diagnostics import Diagnostic

Rows = list[dict[str, Any]]
Given = dict[str, Rows]
"""The rows of each source, as a unit test gives them."""


class Outcome(StrEnum):
    """`same` means that no difference was found, and `partial` that too little could be tried."""

    DIFFERS = auto()
    PARTIAL = auto()
    SAME = auto()
    ADDED = auto()
    REMOVED = auto()


@dataclass
class TableDiff:
    """What a change does to one table. It holds only plain values, so processes can share it."""

    table: str
    outcome: Outcome
    is_edited: bool = False
    """Its own SQL has changed, and not only that of a table upstream."""
    is_proved: bool = False
    reason: str = ""
    gap: Diagnostic | None = None
    columns: list[str] = field(default_factory=list)
    """Those whose values differ."""
    unchanged_columns: list[str] = field(default_factory=list)
    changes_rows: bool = False
    """Rows come or go."""
    added_columns: list[str] = field(default_factory=list)
    removed_columns: list[str] = field(default_factory=list)
    retyped_columns: dict[str, tuple[str, str]] = field(default_factory=dict)
    given: Given = field(default_factory=dict)
    before: Rows = field(default_factory=list)
    after: Rows = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)
    """The error of the version that stops, under "before" or "after"."""
    lines: list[str] = field(default_factory=list)
    """The rows that differ, side by side, and the unit test that shows them."""

    @property
    def changes_columns(self) -> bool:
        return bool(self.added_columns or self.removed_columns or self.retyped_columns)
