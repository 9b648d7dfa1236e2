"""Proves one fault of a table, and reports it."""

from napkin_core.diagnostics import Diagnostic, Severity, hints
from napkin_core.layout import as_table
from napkin_core.probes.arguments import Property
from napkin_core.probes.casts import ProbeTarget
from napkin_core.probes.examples import as_test, with_constants
from napkin_core.probes.faults import Violation
from napkin_core.probes.roots import Root
from napkin_core.probes.worlds import Dataset, columns_of, with_values
from napkin_core.trials.bench import RunError
from napkin_core.trials.compiling import doubt_at


class ViolationProperty(Property):
    def __init__(self, cast: ProbeTarget, fault: Violation) -> None:
        super().__init__(cast)
        self._fault = fault
        self._inspector = cast.stage.inspector(cast.table)

    def occurs(self, world: Dataset) -> bool:
        self.cast.play(world)
        return self._inspector.has(self._fault)

    def is_fair(self, world: Dataset) -> bool:
        """A value that stands in for a division by zero breaks no promise of the user's."""
        return not (self._fault.condition and self._inspector.divides_by_zero())

    def attempt(self, worlds: list[Dataset]) -> Diagnostic | None:
        world, fault = self.smallest(worlds), self._fault
        if world is None:
            return self._why_stopped(worlds) if fault in self._inspector.rules else None
        if self._comes_of_made_up_text(world):
            return None
        nulls = self._telling_nulls(world)
        world = with_constants(self.cast, world, self.shows)
        result = self._offenders(world) if fault.condition else []
        lead = "it happens with these rows, which can be pasted into a test:"
        hint = hints(fault.advice, *result, lead, as_test(self.cast, world, nulls))
        if fault.severity is Severity.UNCHECKED:
            message = f"only a run can test this rule: on generated rows, {fault.message}"
            return Diagnostic("unchecked-rule", message, fault.place, hint, fault.severity)
        return Diagnostic(fault.code, fault.message, fault.place, hint, fault.severity)

    def _why_stopped(self, worlds: list[Dataset]) -> Diagnostic | None:
        """Where the rule's test can be run in none of the worlds."""
        stopped = None
        for world in worlds:
            try:
                self.occurs({root: world[root] for root in self.cast.roots})
            except RunError as error:
                stopped = doubt_at(self._fault.place, f"this rule stops on generated rows: {error}")
            else:
                return None
        return stopped

    def _comes_of_made_up_text(self, world: Dataset) -> bool:
        self.cast.play(world)
        return any(self.stage.inspector(table).misreads_text() for table in self.cast.tables)

    def _offenders(self, world: Dataset) -> list[str]:
        self.cast.play(world)
        return [
            f"{self.table.name} then has",
            as_table(*self._inspector.offending_rows(self._fault)),
        ]

    def _telling_nulls(self, world: Dataset) -> list[tuple[Root, int]]:
        """The columns of NULLs without which it would not occur."""
        return [
            (root, position)
            for root, position in columns_of(world)
            if world[root] and all(row[position] is None for row in world[root])
            for value in self.cast.pool(root, position).plain(1)[:1]
            if not self.shows(with_values(world, root, {position: value}))
        ]
