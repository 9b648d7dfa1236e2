"""The check: one question about a project, which pytest and `napkin validate` both ask."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from napkin_core.common.results import Measurement
from napkin_core.diagnostics import Diagnostic, Place
from napkin_core.project.entries import Table


@dataclass(frozen=True, eq=False)
class Check:
    """A named function that returns diagnostics. With no error among them, the check passes.

    It must not depend on another check having run, which may be deselected or on another worker.
    """

    path: tuple[str, ...]
    """The parts of its id."""
    place: Place
    run: Callable[[], Iterable[Diagnostic]]
    kind: str
    table: Table | None = None
    prepare: Callable[[list[Table], int], None] | None = None
    """Work that several checks share. Each process calls it once, before the first of them, with
    the tables of the selected ones and the number of cores to use."""
    is_slow: bool = False
    """`napkin validate` may run a slow check in another process."""
    measure: Callable[[], Measurement | None] | None = None
    """Gives the coverage of the run that has just ended."""
    is_quick: Callable[[], bool] | None = None
    """Says whether a slow check will be quick this time, as when the cache has its answer."""

    @classmethod
    def on_table(
        cls,
        table: Table,
        name: str,
        run: Callable[[], Iterable[Diagnostic]],
        kind: str = "",
        is_slow: bool = False,
        is_quick: Callable[[], bool] | None = None,
    ) -> "Check":
        """Makes the check `tables::TABLE::NAME`."""
        path = ("tables", str(table.name), name)
        kind = kind or name
        return cls(path, table.place, run, kind, table, is_slow=is_slow, is_quick=is_quick)

    @property
    def id(self) -> str:
        return "::".join(self.path)


class Blocked(Exception):
    """A check raises this when it cannot start because other checks failed."""

    def __init__(
        self, tables: Iterable[Table], check: str = "dry_run", causes: Iterable[str] = ()
    ) -> None:
        """`causes` are the ids of other checks than those of the tables."""
        self.tables = list(tables)
        paths = (
            t.stage.check_path if t.stage and t.is_hidden else ("tables", str(t.name), check)
            for t in self.tables
        )
        self.causes = list(dict.fromkeys([*map("::".join, paths), *causes]))
