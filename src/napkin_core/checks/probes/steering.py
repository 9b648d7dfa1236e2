"""Builds a dataset step by step, for a query that random rows do not get through.

It finds the first step that no row has passed, and changes the columns behind that step's test.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from random import Random

from sqlglot import exp

from napkin_core.checks.probes.batches import Batcher
from napkin_core.checks.probes.datasets import Dataset, Row
from napkin_core.checks.probes.mutations import Mutator
from napkin_core.checks.probes.slices import Slice, Slicer
from napkin_core.checks.probes.targets import Budget, ProbeTarget
from napkin_core.checks.probes.value_domains import MOMENTS, GenerationProfile
from napkin_core.diagnostics import InputError
from napkin_core.project.entries import Table
from napkin_core.sandbox.execution.database import RunError
from napkin_core.sandbox.execution.steps import Step, steps_of, with_query
from napkin_core.sql.parser.script import Script

STEP = "napkin step"
START = GenerationProfile(1, nulls=0, focus=0.9, has_ties=False)
SUPPLY = GenerationProfile(40, nulls=0, focus=0.7, has_ties=False)
_WITHOUT_NULLS = GenerationProfile(0, nulls=0)
_WITH_NULLS = GenerationProfile(0)
_WILD = GenerationProfile(0, nulls=0, is_wild=True)
_BATCH = (0, 0, 1, 1, 2, 3, 6) * 14
TRIES = ((0,), _BATCH[:14], _BATCH, (12,), _BATCH, (30,), _BATCH, (60,), _BATCH, (150,))
"""For each variant of each try, how many changed copies of a root's rows it adds."""
MOST_TRIED_ALONE = 7
MOST_EMPTY_TABLES = 100
MOST_STEPS = 150


class Steering:
    """Steers one dataset through the tables of a target, from the first to the last."""

    def __init__(self, target: ProbeTarget, budget: Budget) -> None:
        self._target = target
        self._budget = budget
        self._builder = target.runner.builder
        self._slicer = Slicer(target.constraints.hints)
        self._scripts: dict[Step, Script | None] = {}
        self._tables: dict[Step, Table] = {}
        self._finished: list[Step] = []
        """The last step of each SELECT that the dataset gets through."""
        self._has_stopped = False
        """The latest step that was run raised an error."""

    @cached_property
    def _mutator(self) -> Mutator:
        supply = self._target.dataset(SUPPLY)
        return Mutator(self._target, self._slicer.grouping_columns, supply, Random(0))

    @cached_property
    def _batcher(self) -> Batcher:
        return Batcher(self._target, self._slicer)

    def has_untaken_steps(self, dataset: Dataset) -> bool:
        """Whether a dataset that reaches the table leaves a SELECT empty, or a branch unused."""
        *inner, last = list(self._selects(self._target.table)) or [[]]
        ends = [step for steps in inner for step in steps if step.is_whole and _filters(steps)]
        ends += [step for steps in (*inner, last) for step in _ends_of_branches(steps)]
        return any(self._passes(step, dataset) is False for step in ends)

    def start(self) -> Dataset:
        """One row for each root, with equal keys and times, so that most joins find a partner."""
        dataset = self._target.dataset(START)
        for root, position in dataset.columns():
            domain = self._target.domain(root, position)
            is_key = position in self._batcher.keys[root]
            is_asked_for = self._batcher.asked_for(root, position)
            if domain.kind.family in MOMENTS or (is_key and not is_asked_for):
                for value in domain.plain(1):
                    dataset = dataset.with_values(root, {position: value})
        alike = self._batcher.batch([dataset])
        return alike if all(alike.values()) else self._target.dataset(START._replace(size=2))

    def dataset(self) -> Dataset:
        """A small dataset that has passed as many steps of all tables as the budget allowed."""
        dataset = self.start()
        for table in self._target.tables:
            if table is self._target.table or not self._has_rows(table, dataset):
                for steps in self._selects(table):
                    dataset = self._through(steps, dataset)
        return dataset

    def reaching(self, table: Table, dataset: Dataset) -> Dataset:
        """A dataset like this one on which a table has rows, if few steps lead to one."""
        return self._reaching(table, dataset, set())

    def _reaching(self, table: Table, dataset: Dataset, tried: set[Table]) -> Dataset:
        """Gives rows to one input after another, and only then steers the table's own query."""
        if table in tried or len(tried) >= MOST_EMPTY_TABLES:
            return dataset
        tried.add(table)
        parents = self._target.runner.graph.parents[table]
        for parent in (p for p in parents if isinstance(p, Table) and p in self._target.tables):
            if self._budget.is_spent or self._has_rows(table, dataset):
                return dataset
            dataset = self._reaching(parent, dataset, tried)
        for steps in self._selects(table):
            if self._budget.is_spent or self._has_rows(table, dataset):
                break
            dataset = self._through([step for step in steps if not step.is_branch], dataset)
        return dataset

    def with_budget(self, budget: Budget) -> "Steering":
        """The same steering, which goes on with a new budget."""
        self._budget = budget
        return self

    def reaches(self, table: Table, steps: Sequence[Step], dataset: Dataset) -> bool | None:
        """Whether rows pass the last of some steps that can be run, or None if none can."""
        self._tables |= dict.fromkeys(steps, table)
        answers = (self._passes(step, dataset) for step in reversed(steps))
        return next((answer for answer in answers if answer is not None), None)

    def toward(self, table: Table, steps: Sequence[Step], dataset: Dataset) -> Dataset:
        """Takes a dataset past more steps, as far as it can."""
        self._tables |= dict.fromkeys(steps, table)
        self._finished.clear()
        for step in steps:
            if self._passes(step, dataset) is False:
                # An outer join lets rows through although the table that a step tests is empty.
                needed = self._slice(step).tables - {table}
                for above in (each for each in self._target.tables if each in needed):
                    dataset = self.reaching(above, dataset)
            if (further := self._past(step, dataset)) is None and step.test is not None:
                break
            dataset = further or dataset
        return dataset

    def varied(self, table: Table, node: exp.Expr, dataset: Dataset) -> Iterator[Dataset]:
        """Batches of variants of a dataset, which differ in what decides a node and its effect."""
        tested = self._slicer.slice(table, node, with_outputs=True)
        for profile in (_WITHOUT_NULLS, _WITH_NULLS, _WILD) * 2:
            variants = self._mutator.variants(dataset, tested, [], _BATCH, profile)
            yield self._batcher.batch(variants)

    def _selects(self, table: Table) -> Iterator[list[Step]]:
        scripts = self._builder.scripts(table)
        if len(scripts) == 1 and not scripts[0].result.syntax_error:
            for steps in steps_of(scripts[0].result.take_tree()):
                self._tables |= dict.fromkeys(steps, table)
                if len(self._tables) <= MOST_STEPS:
                    yield steps

    def _through(self, steps: list[Step], dataset: Dataset) -> Dataset:
        whole = next(step for step in steps if step.is_whole)
        for step in (
            [s for s in steps if not s.is_branch] if not self._passes(whole, dataset) else ()
        ):
            if (further := self._past(step, dataset)) is None:
                return dataset
            dataset = further
        self._finished.append(whole)
        for step in (each for each in steps if each.is_branch):
            dataset = self._past(step, dataset) or dataset
        self._finished += [s for s in _ends_of_branches(steps) if self._passes(s, dataset)]
        return dataset

    def _past(self, step: Step, dataset: Dataset) -> Dataset | None:
        """A dataset like this one that passes the step, and all that this one does."""
        if self._budget.is_spent:
            return None
        if self._passes(step, dataset) is not False:
            return dataset
        for variants in self._tries(step, dataset):
            if self._budget.is_spent:
                break
            if self._passes(step, self._batcher.batch(variants)):
                changed = self._batcher.narrowed(variants, lambda d: bool(self._passes(step, d)))
                changed = self._without_spare_rows(step, changed, dataset)
                if all(self._passes(earlier, changed) for earlier in self._finished):
                    return changed
        return None

    def _tries(self, step: Step, dataset: Dataset) -> Iterator[list[Dataset]]:
        """Variants of a dataset, in lists that are each run as one batch."""
        tested, sides = self._slice(step), self._values_at(step, dataset)
        wants_null = step.test is not None and step.test.find(exp.Null) is not None
        profile = _WITH_NULLS if wants_null else _WITHOUT_NULLS
        for copies in TRIES:
            variants = self._mutator.variants(dataset, tested, sides, copies, profile)
            yield variants
            if self._has_stopped and len(variants) > 1:
                # One variant on which the query raises an error hides all the others.
                yield from ([variant] for variant in variants[:MOST_TRIED_ALONE])

    def _without_spare_rows(self, step: Step, dataset: Dataset, before: Dataset) -> Dataset:
        for root in dataset.children_first():
            old = dataset[root][: len(before[root])]
            while added := dataset[root][len(old) :]:
                half = len(added) // 2
                choices = (
                    dataset.keeping(root, old + rows)
                    for rows in ([], added[:half], added[half:])
                    if rows != added
                )
                fewer = next((each for each in choices if self._passes(step, each)), None)
                if fewer is None:
                    break
                dataset = fewer
        return dataset

    def _has_rows(self, table: Table, dataset: Dataset) -> bool:
        with suppress(RunError):
            return self._target.runner.run(dataset, self._target.runner.tables_for([table])) > 0
        return False

    def _passes(self, step: Step, dataset: Dataset) -> bool | None:
        """None for a step that cannot be run by itself, as one that uses an outer query's names."""
        if step not in self._scripts:
            self._scripts[step] = self._runnable(self._tables[step], step.passed())
        script = self._scripts[step]
        return None if script is None else bool(self._rows(self._tables[step], script, dataset))

    def _runnable(self, table: Table, query: exp.Expr) -> Script | None:
        runner = self._target.runner
        try:
            script = with_query(self._builder.scripts(table)[0], query)
            script = runner.inspector(table).safely(script)
            self._builder.compile_first_build(table, script)
        except InputError:
            return None
        return script

    def _rows(self, table: Table, script: Script, dataset: Dataset) -> int:
        runner = self._target.runner
        self._has_stopped = False
        try:
            runner.run(dataset, runner.tables_for([table])[:-1])
            return self._builder.build_part(table, script, STEP)
        except RunError:
            self._has_stopped = True
            return 0

    def _slice(self, step: Step) -> Slice:
        test = step.test or step.select
        found = self._slicer.slice(self._tables[step], test)
        if isinstance(test, exp.Join) and test.args.get("using"):
            found.columns += self._target.constraints.hints.equated_columns()
        return found

    def _values_at(self, step: Step, dataset: Dataset) -> list[Row]:
        """The values that the sides of a comparison have in the rows which come that far."""
        table, test = self._tables[step], step.test
        comparisons = test.find_all(exp.Predicate) if test and not step.is_whole else ()
        sides = [side for each in comparisons for side in each.iter_expressions()]
        sides = [
            s
            for s in sides
            if s.parent_select is step.select and s.arg_key not in ("query", "unnest")
        ]
        script = self._runnable(table, step.values(sides[:8])) if sides else None
        if script is None or not self._rows(table, script, dataset):
            return []
        return self._target.runner.database.rows(STEP)


def _filters(steps: list[Step]) -> bool:
    return any(step.test is not None and not step.is_branch for step in steps)


def _ends_of_branches(steps: list[Step]) -> list[Step]:
    """The last step of each branch, which has all the parts of its test."""
    branches = [step for step in steps if step.is_branch]
    following = [len(step.conditions) for step in branches[1:]] + [0]
    return [
        step
        for step, after in zip(branches, following, strict=False)
        if after <= len(step.conditions)
    ]
