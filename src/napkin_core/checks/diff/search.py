"""The search for the fewest rows on which two versions of a table differ."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from napkin_core.checks.diff.changed_code import Change, changes
from napkin_core.checks.diff.comparison import Comparison, Outcomes
from napkin_core.checks.diff.model import Given
from napkin_core.checks.probes import sampling
from napkin_core.checks.probes.datasets import Dataset
from napkin_core.checks.probes.runner import ProbeRunner
from napkin_core.checks.probes.shrinker import shrunk, sparse
from napkin_core.checks.probes.steering import Steering
from napkin_core.checks.probes.targets import Budget, ProbeTarget
from napkin_core.checks.probes.value_domains import GenerationProfile
from napkin_core.diagnostics import Diagnostic, Place
from napkin_core.project.assumptions import Assumption
from napkin_core.project.entries import Table
from napkin_core.sandbox.execution.database import RunError
from napkin_core.sandbox.script_transpiler import gap_at
from napkin_core.sql.dialect import Family

SEARCH_BUDGET = 24_000
STEERING_BUDGET = 7000
SHRINKING_BUDGET = 4000
MOST_CANDIDATES = 4
"""So many datasets are shrunk, at most, in search of a difference that hangs on no tie."""

MOST_STEERED_QUICKLY = 6
"""A quick search steers rows through no more tables than this."""
LONG_QUERY = 1500
"""In characters."""

_FIRST = (
    GenerationProfile(24, nulls=0.1, focus=0.6, is_uneven=True),
    sampling.FOCUSED._replace(size=80),
)
_FILLED = sampling.FOCUSED._replace(size=80, nulls=0)
_UNTIED = GenerationProfile(30, nulls=0.05, focus=0.7, has_ties=False)
_SMALL = (
    GenerationProfile(8, nulls=0.05, focus=0.6),
    GenerationProfile(14, nulls=0.25, focus=0.3, is_wild=True, is_uneven=True),
    GenerationProfile(3, nulls=0.1, focus=0.7),
    GenerationProfile(2, nulls=0.3),
    GenerationProfile(12, nulls=0.1, focus=0.85, is_uneven=True),
)
"""A count or an extreme of a whole table takes each of its values only on few rows."""


@dataclass
class Finding:
    """What came of one search."""

    example: Dataset | None = None
    outcomes: Outcomes | None = None
    """What the versions give on the example."""
    wider: Outcomes | None = None
    """What they give on the dataset that it was cut from, if no tie plays a part there."""
    tie: Dataset | None = None
    """Rows on which they differ only by the order of ties."""
    gaps: list[Diagnostic] = field(default_factory=list)
    """Why, if they do not differ, they still cannot be called the same."""
    random_columns: list[str] = field(default_factory=list)
    datasets: int = 0
    rows: int = 0
    """How many rows of the present version were compared."""


class DifferenceSearch:
    """Tries datasets that both versions steer, until one shows a difference."""

    def __init__(
        self,
        runner: ProbeRunner,
        before: Table,
        after: Table,
        assumptions: Collection[Assumption] = (),
        unchanged: Callable[[Table], bool] = lambda table: False,
    ) -> None:
        """Rows count only if the `unchanged` tables upstream keep their promises on them."""
        self._before, self._after = before, after
        self.target = ProbeTarget(runner, after, assumptions, [before], whole=[before, after])
        self.comparison = Comparison(runner, before, after)
        self.comparison.note_fidelity_gaps()
        self._above = list(filter(unchanged, self.target.tables))
        self._finding = Finding()
        self._candidates = 0
        self._stopped: RunError | None = None
        self._reached: Dataset | None = None
        """The latest dataset on which a version had rows."""
        self._is_in_doubt = False
        """The versions have differed, but only where DuckDB's values may not be the engine's."""
        old, new = (runner.project.sql(version).first for version in (before, after))
        self._changes = changes(old[0], new[0]) if len(old) == len(new) == 1 else []
        self._unreached = list(self._changes)
        self._nearest: dict[Place, Dataset] = {}
        """The first dataset that reached each change."""
        self._is_long = any(len(script.text.value) > LONG_QUERY for script in (*old, *new))

    def finding(self, is_quick: bool = False, examples: Iterable[Given] = ()) -> Finding:
        """A quick search tries only a few datasets, unless no row comes out of them.

        `examples` are the rows on which some inputs of the table differ.
        """
        found, target = self._finding, self.target
        budget = self._budget(SEARCH_BUDGET)
        self._steering = Steering(target, self._budget(STEERING_BUDGET))
        for dataset in chain(map(self._like, examples), self._datasets(is_quick)):
            if self._try(dataset):
                return found
            for change in list(self._unreached):
                if self._reaches(change, dataset) is not False:
                    self._unreached.remove(change)
                    self._nearest[change.place] = dataset
            if budget.is_spent:
                break
        found.gaps = list(self._gaps())
        return found

    def _budget(self, units: float) -> Budget:
        """More tables upstream get more, but only so much that an answer still comes in seconds."""
        return Budget(self.target.runner.database, units * min(1 + len(self.target.tables) / 12, 4))

    def rows_that_reach(self) -> Dataset | None:
        """After `finding`, the fewest rows on which a version has any."""

        def has_rows(dataset: Dataset) -> bool:
            return self.comparison.outcomes(dataset).has_rows

        return self._reached and sparse(shrunk(self._reached, has_rows), has_rows)

    def _reaches(self, change: Change, dataset: Dataset) -> bool | None:
        return self._steering.reaches(self._after, change.reach, dataset)

    def _surely_reaches(self, change: Change, dataset: Dataset) -> bool:
        return self._reaches(change, dataset) is True

    def _like(self, given: Given) -> Dataset:
        """A dataset in which most rows are like those of an example, which has fewer columns."""
        target, model = self.target, Dataset()
        for root, generated in target.dataset(_FILLED).items():
            for row, named in zip(
                generated, given.get(str(root.entry.written_name), ()), strict=False
            ):
                cells = (
                    next(target.domain(root, n).admitted([named.get(name)]), row[n])
                    for n, name in enumerate(root.shape.names)
                )
                model.setdefault(root, []).append(tuple(cells))
        return target.dataset(_FILLED, model=model)

    def _datasets(self, is_quick: bool) -> Iterator[Dataset]:
        """Those that show most differences come first."""
        target = self.target
        yield from map(target.dataset, _FIRST)
        few = target.dataset(_SMALL[0])
        if is_quick and len(target.tables) > MOST_STEERED_QUICKLY:
            return
        yield from (few.keeping(root, []) for root in few)
        if is_quick and self._reached:
            return
        yield target.dataset(_FIRST[1]).reversed_rows()
        yield Dataset({root: root.distinct(rows + rows[::2]) for root, rows in few.items()})
        yield from map(target.dataset, (_UNTIED, *_SMALL[1:3]))
        yield from _with_unreadable_text(few)
        if any(root.links for root in target.roots):
            yield target.dataset(sampling.STEPPED)
        # Random rows get everywhere in a short query, but may miss one comparison in a long one.
        is_subtle = (
            0 < len(self._changes) == sum(c.is_small for c in self._changes) < 3
            or len(target.tables) > 2
        )
        if self._reached and not (is_subtle or self._unreached or self._is_long):
            return
        for seed in "abcd":
            # One dataset draws on only some of the literals that a column is compared with.
            for profile in (sampling.FOCUSED, sampling.CROWDED[-1]):
                if self._unreached or self._reached is None:
                    yield target.dataset(profile, seed)
        yield from self._steered()
        yield from (few.keeping(root, rows[:1]) for root, rows in few.items())
        later = (*_SMALL[3:], *sampling.UNEVEN, sampling.WILD, sampling.SCALED)
        yield from map(target.dataset, later)
        yield from map(target.dataset, sampling.CROWDED if self._reached is None else ())
        yield from (target.dataset(profile, seed) for seed in "ab" for profile in _FIRST)

    def _steered(self) -> Iterator[Dataset]:
        target = self.target
        start = self._steering.reaching(self._after, self._steering.start())
        yield from self._with_similar(start)
        for change in self._changes:
            steering = self._steering.with_budget(self._budget(STEERING_BUDGET))
            near = steering.toward(self._after, change.tell_apart, start)
            if not self._reaches(change, near):
                near = steering.toward(self._after, change.reach, near)
            if not self._reaches(change, near) and (known := self._nearest.get(change.place)):
                near = target.halved(known, partial(self._surely_reaches, change))
            yield from self._with_similar(near)
            yield from steering.varied(self._after, change.around, near)
        if self._reached is None:
            steering = self._steering.with_budget(self._budget(STEERING_BUDGET / 2))
            yield from self._with_similar(steering.reaching(self._before, steering.start()))

    def _with_similar(self, model: Dataset) -> Iterator[Dataset]:
        yield model
        yield from (self.target.dataset(p, model=model) for p in (*sampling.MUTATIONS, _SMALL[0]))

    def _try(self, dataset: Dataset) -> bool:
        """Gives True once the finding has an example."""
        found, comparison = self._finding, self.comparison
        outcomes = comparison.outcomes(dataset)
        found.datasets += 1
        found.rows += len(outcomes.after) if isinstance(outcomes.after, list) else 0
        self._stopped = self._stopped or next(iter(outcomes.errors), None)
        if outcomes.has_rows:
            if self._reached is None:
                found.random_columns = comparison.leave_out_random_columns(dataset)
            self._reached = dataset
        if comparison.differ(*outcomes) and comparison.has_sure_rows:
            return self._candidates < MOST_CANDIDATES and self._confirm(dataset)
        if not self._is_in_doubt and comparison.gaps and not outcomes.errors:
            self._is_in_doubt = comparison.differ(*outcomes, range(len(comparison.columns)))
        return False

    def _confirm(self, dataset: Dataset) -> bool:
        """Shrinks a dataset, and keeps it if the real SQL differs on it in any order of rows."""
        found, comparison = self._finding, self.comparison
        self._candidates += 1
        budget = self._budget(SHRINKING_BUDGET)

        def within_budget(test: Callable[[Dataset], bool]) -> Callable[[Dataset], bool]:
            return lambda smaller: not budget.is_spent and test(smaller)

        shows = within_budget(comparison.is_shown_by)
        small = shrunk(dataset, shows)
        if not self._holds(small):
            with comparison.exactly():
                is_tie = comparison.is_shown_by(small) and not comparison.is_surely_shown_by(small)
            found.tie = found.tie or (small if is_tie else None)
            small = shrunk(dataset, within_budget(self._holds)) if self._holds(dataset) else small
        if not self._holds(small):
            return False
        plain = sparse(small, shows)
        found.example = plain if self._holds(plain) else small
        with comparison.exactly():
            found.outcomes = comparison.outcomes(found.example)
        if comparison.steady_columns(dataset, orders=1) == comparison.compared:
            found.wider = comparison.outcomes(dataset)
        return True

    def _holds(self, dataset: Dataset) -> bool:
        with self.comparison.exactly():
            if not self.comparison.is_surely_shown_by(dataset):
                return False
        with suppress(RunError):
            self.target.runner.run(dataset, self._above)
            return self.target.constraints.is_possible(dataset, self._above)
        return False

    def _gaps(self) -> Iterator[Diagnostic]:
        place, name = self._after.place, self._after.name
        if self._is_in_doubt:
            yield self.comparison.gaps[0]
        elif self._reached is None:
            stopped = self._stopped and f"the query stops on generated rows: {self._stopped}"
            yield gap_at(place, stopped or f"no generated row reached {name}")
        elif self._unreached:
            yield gap_at(self._unreached[0].place, "no generated row reached this change")
        elif self._candidates and not self._finding.tie:
            yield gap_at(place, "the versions differ only on rows that may be impossible")


def _with_unreadable_text(dataset: Dataset) -> Iterator[Dataset]:
    """Text that the SQL casts is generated so that it can be, which real text may not."""
    for root, position in dataset.columns():
        cells = [row[position] for row in dataset[root] if row[position] is not None]
        declared = root.declaration(position)
        is_free = root.is_free(position) and not (declared.values or declared.pattern)
        is_text = root.shape.columns[position].type.family is Family.TEXT
        if cells and is_text and is_free and not root.offenders:
            if all(str(cell).lstrip("-")[:1].isdigit() for cell in cells):
                yield dataset.with_values(root, {position: "none"})
