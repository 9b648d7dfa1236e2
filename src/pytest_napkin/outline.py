"""What collection needs to know of a check, and who can tell it."""

from collections.abc import Collection
from typing import Protocol, TypedDict

from napkin_core.common.results import Result


class Outline(TypedDict):
    path: list[str]
    file: str
    line: int
    kind: str
    table: str | None
    tags: list[str]
    is_selected: bool


class Results(Protocol):
    def outlines(self) -> list[Outline]: ...

    def result(self, id: str, selected: Collection[str]) -> Result: ...
