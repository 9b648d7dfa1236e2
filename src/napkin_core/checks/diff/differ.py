"""Gives each table that a change may affect its outcome."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import groupby

from napkin_core.checks.diff.equivalence import differ_in_aliases
from napkin_core.checks.diff.examples import Example
from napkin_core.checks.diff.model import Given, Outcome, TableDiff
from napkin_core.checks.diff.search import DifferenceSearch
from napkin_core.checks.diff.versions import Versions
from napkin_core.checks.probes.check import Probes
from napkin_core.checks.probes.datasets import inputs_of
from napkin_core.checks.probes.runner import ProbeRunner
from napkin_core.common.graph import Graph
from napkin_core.common.parallel import cores
from napkin_core.diagnostics import Diagnostic, InputError, listing
from napkin_core.project.actions.full import LoadFile
from napkin_core.project.data_files.reader import read_rows
from napkin_core.project.entries import Entry, Table
from napkin_core.project.project import Project
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sandbox.execution.row_comparison import MOST_SHOWN, difference_lines, unmatched
from napkin_core.sandbox.execution.values import as_data
from napkin_core.sandbox.script_transpiler import gap_at
from napkin_core.sql.types.comparison import differences

_NOT_TRIED = "so many tables take part that it was not tried in full; name it with --only"
_ON_INPUTS = "it differs on rows of its inputs; name it with --only to look for the sources' rows"
_ONLY_ON_INPUTS = (
    "it differs on rows of its inputs, but no rows of the sources were found to lead to them"
)
_UNFOLLOWED = "a block, a call or dynamic SQL has changed, and napkin does not run those"
MOST_ABOVE = 80
"""A table with more entries upstream is built from the sources only if it is named."""
MOST_DOWNSTREAM = 60
"""If a change reaches more tables than this, only the nearest are tried unless others are named."""
NEAREST = 4
LARGE_PROJECT = 300
"""In tables. There, only a table with `FEW_ABOVE` entries upstream is searched in full unnamed."""
FEW_ABOVE = 12


class Differ:
    """Compares the tables of a project with those of an earlier revision."""

    def __init__(self, dry_runs: DryRuns, old: Project) -> None:
        self._dry_runs, self._project = dry_runs, dry_runs.project
        dry_runs.traces = True
        self.versions = Versions(self._project, old)
        self._probes = Probes(dry_runs)
        self._diffs: dict[Table, TableDiff | None] = {}
        self._is_named = False
        self._is_large = False
        """So many tables take part that most get only a quick search."""
        self._earlier = set(self.versions.earlier.values())

    def of_all(self, selected: Sequence[Table], is_named: bool) -> list[TableDiff]:
        """In the order of the graph. With `is_named`, each is tried, however many there are."""
        versions, chosen = self.versions, set(selected)
        affected = [
            t for t in self._project.graph.ordered(selected) if isinstance(t, Table) and t in chosen
        ]
        affected = [t for t in affected if t in versions.earlier or t in versions.laid_out]
        below = sorted(
            (t for t in affected if not self._is_edited(t) and t in versions.earlier),
            key=self._distance,
        )
        is_large = len(below) > MOST_DOWNSTREAM or len(self._project.tables) > LARGE_PROJECT
        self._is_large, self._is_named = is_large and not is_named, is_named
        untried = set(below[NEAREST:] if self._is_large else ())
        tried = sorted((t for t in affected if t not in untried), key=self._distance)
        for _, group in groupby(tried, self._distance):
            wave = [table for table in group if table not in self._diffs]
            tasks = {f"diff {table.name}": partial(self.of, table) for table in wave}
            self._diffs |= zip(
                wave,
                self._dry_runs.queue.map(tasks, min(cores(), len(wave) // 2 or 1)),
                strict=True,
            )
        for table in (each for each in affected if each in untried):
            self._diffs[table] = self._from_inputs(table, is_tried=False)
        found = [TableDiff(str(t.name), Outcome.ADDED, True) for t in versions.added if t in chosen]
        found += filter(None, (self._diffs[table] for table in affected))
        files = [] if is_named else versions.unfollowed_files
        found += [TableDiff(file, Outcome.PARTIAL, True, reason=_UNFOLLOWED) for file in files]
        return found + [
            TableDiff(str(t.name), Outcome.REMOVED, True) for t in versions.removed if not is_named
        ]

    def _is_edited(self, table: Table) -> bool:
        return not self.versions.edited.isdisjoint(self._project.own_stages(table))

    def _is_deep(self, table: Table) -> bool:
        return not self._dry_runs.flow.has_few_above(table, MOST_ABOVE)

    def _is_quick(self, table: Table) -> bool:
        is_cheap = self._is_edited(table) and self._dry_runs.flow.has_few_above(table, FEW_ABOVE)
        return self._is_large and not is_cheap

    def _distance(self, table: Table) -> int:
        return self._distances.get(table, 0)

    @cached_property
    def _distances(self) -> dict[Entry, int]:
        """How many affected tables lie between each and an edited one, by the longest way."""
        graph, found = self._project.graph, dict[Entry, int]()
        for table in graph.ordered(self.versions.earlier):
            if table in self.versions.earlier:
                found[table] = max(
                    (found[p] + 1 for p in graph.parents.get(table, ()) if p in found), default=0
                )
        return found

    def of(self, table: Table) -> TableDiff | None:
        """None for a table that the change cannot affect."""
        if table not in self._diffs:
            self._diffs[table] = self._diff(table)
        return self._diffs[table]

    def _diff(self, table: Table) -> TableDiff | None:
        if table not in self.versions.earlier:
            return (
                _proved(table, "only its layout and comments have changed")
                if table in self.versions.laid_out
                else None
            )
        if not self._is_edited(table):
            return self._from_inputs(table, is_tried=True)
        if self._has_other_aliases(table) and self._inputs_are_same(table, is_proved=True):
            return _proved(table, "only its aliases have changed")
        return self._compared(table)

    def _inputs_are_same(self, table: Table, is_proved: bool) -> bool:
        inputs = (
            e for stage in self._project.own_stages(table) for e in self._project.sql(stage).inputs
        )
        for entry in (e for e in inputs if isinstance(e, Table) and e.shown_as is not table):
            if entry.is_hidden and entry in self.versions.earlier:
                return False
            if entry.name not in self.versions.old.stages:
                return False
            diff = self.of(entry) if entry in self.versions.earlier else None
            if diff and (
                diff.outcome is not Outcome.SAME
                or diff.changes_columns
                or (is_proved and not diff.is_proved)
            ):
                return False
        return True

    def _from_inputs(self, table: Table, is_tried: bool) -> TableDiff | None:
        """For a table whose own SQL is as it was."""
        if self._inputs_are_same(table, is_proved=True):
            return (
                _proved(table, "only its layout and comments have changed")
                if table in self.versions.laid_out
                else None
            )
        if self._inputs_are_same(table, is_proved=False):
            return TableDiff(
                str(table.name), Outcome.SAME, reason="no input of it was found to differ"
            )
        is_tried = is_tried and (not self._is_large or bool(self._examples_above(table)))
        if is_tried and (self._is_named or not self._is_deep(table)):
            return self._compared(table)
        return TableDiff(
            str(table.name),
            Outcome.PARTIAL,
            reason=_NOT_TRIED,
        )

    def _examples_above(self, table: Table) -> list[Given]:
        """The rows on which its inputs have been found to differ."""
        inputs = (e.shown_as for e in self._project.whole_sql(table).inputs if e is not table)
        diffs = (self._diffs.get(entry) for entry in inputs if isinstance(entry, Table))
        return [diff.given for diff in diffs if diff and diff.outcome is Outcome.DIFFERS]

    def _has_other_aliases(self, table: Table) -> bool:
        before, sql = self._adopted(table), self._project.sql
        old, new = sql(before), sql(table)
        is_comparable = len(old.first) == len(new.first) == 1 and not (
            old.routines or table.is_incremental
        )
        if not is_comparable or table.stage or old.first[0].text.value == new.first[0].text.value:
            return False
        shapes = [
            *map(self._dry_runs.shape_of, new.inputs),
            self._dry_runs.of(table).shape,
            self._dry_runs.of(before).shape,
        ]
        taken = {name.lower() for shape in shapes for name in shape.names}
        is_known = not any(shape.is_open for shape in shapes)
        return differ_in_aliases(old.first[0], new.first[0], taken if is_known else None)

    def _adopted(self, table: Table) -> Table:
        """Its earlier version, which can be dry-run once those that it reads are taken in."""
        found = [self.versions.earlier[table]]
        for version in found:
            inputs = (e for e in self._project.sql(version).inputs if isinstance(e, Table))
            found += [e for e in inputs if e not in self._dry_runs.flow.parents and e not in found]
        if found[0] not in self._dry_runs.flow.parents:
            self._dry_runs.adopt(found)
        return found[0]

    def _compared(self, table: Table) -> TableDiff:
        diff = TableDiff(str(table.name), Outcome.PARTIAL, self._is_edited(table))
        before = self._adopted(table)
        try:
            if isinstance(table.create_action, LoadFile):
                self._compare_files(diff, table)
            elif gap := self._compare_columns(diff, before, table) or self._obstacle(table):
                diff.gap = gap
            else:
                is_deep = self._is_deep(table)
                if diff.is_edited and (is_deep or self._is_quick(table)):
                    self._search_on_inputs(diff, before, table)
                if diff.outcome is Outcome.PARTIAL and (self._is_named or not is_deep):
                    self._search(diff, before, table)
                    self._recheck_on_inputs(diff, before, table)
        except InputError as error:
            diff.gap = error.diagnostics[0]
        if diff.gap and self.versions.is_earlier(diff.gap.place.file):
            diff.gap = replace(diff.gap, place=table.place)
        if diff.removed_columns or diff.added_columns:
            diff.outcome = Outcome.DIFFERS
        return diff

    def _compare_columns(self, diff: TableDiff, before: Table, table: Table) -> Diagnostic | None:
        """Gives the reason why one of the versions has no known columns, if so."""
        dialect = self._project.dialect
        for version, when in ((table, "now"), (before, "as it was")):
            run = self._dry_runs.of(version)
            causes = [self._dry_runs.of(each) for each in run.blocked_by] or [run]
            if errors := [d for each in causes for d in each.diagnostics if d.is_error]:
                place = errors[0].place if version is table else table.place
                return gap_at(place, f"a dry run fails {when}: {errors[0].message}")
            if not version.is_made_by_sql:
                return gap_at(table.place, "no SQL makes its rows")
            if run.shape.is_open:
                return gap_at(
                    table.place, "its columns are not all known", "declare those of its sources"
                )
        old, new = (self._dry_runs.of(version).shape for version in (before, table))
        diff.added_columns = [c.name for c in new.columns if not old.find(c, dialect.columns)]
        diff.removed_columns = [c.name for c in old.columns if not new.find(c, dialect.columns)]
        for column in new.columns:
            was = old.find(column, dialect.columns)
            if was and any(
                d.is_certain for d in differences(column.name, was.type, column.type, dialect)
            ):
                diff.retyped_columns[column.name] = was.type.sql(dialect), column.type.sql(dialect)
        return None

    def _obstacle(self, table: Table) -> Diagnostic | None:
        above = self._dry_runs.flow.ordered([table])
        for entry in above:
            if entry in self.versions.unfollowed:
                return gap_at(entry.place, _UNFOLLOWED)
            if (
                isinstance(entry, Table)
                and not entry.is_made_by_sql
                and entry in self.versions.edited
            ):
                return gap_at(
                    entry.place, f"the rows of {entry.name} have changed, and no SQL makes them"
                )
        return self._probes.obstacle(table)

    def _search_on_inputs(self, diff: TableDiff, before: Table, table: Table) -> None:
        """Generated inputs may hold what no source could give, so only `same` is a verdict here."""
        inputs: dict[Entry, list[Entry]] = {v: inputs_of(self._project, v) for v in (before, table)}
        every = [entry for each in inputs.values() for entry in each]
        diff.reason = _NOT_TRIED
        if any(
            e in self.versions.earlier or not self._dry_runs.shape_of(e).is_complete for e in every
        ):
            return
        runner = ProbeRunner(
            self._dry_runs, Graph[Entry](inputs), self._probes.runner.database, every
        )
        search = DifferenceSearch(runner, before, table)
        found = search.finding()
        if found.example is not None:
            shown = TableDiff(diff.table, Outcome.DIFFERS)
            Example(search, found.example).describe(shown, found.wider)
            diff.reason, diff.lines = _ON_INPUTS, shown.lines
        elif not (found.gaps or found.tie or any(self._untried_update(before, table))):
            diff.outcome = Outcome.SAME
            diff.reason = f"no difference in {found.rows:,} rows, on {found.datasets} datasets"

    def _recheck_on_inputs(self, diff: TableDiff, before: Table, table: Table) -> None:
        """Rows that tell the versions apart may exist, and yet be hard to make from the sources."""
        reads_tables = any(isinstance(entry, Table) for entry in inputs_of(self._project, table))
        if diff.outcome is Outcome.SAME and diff.is_edited and reads_tables:
            on_inputs = TableDiff(diff.table, Outcome.PARTIAL)
            self._search_on_inputs(on_inputs, before, table)
            if on_inputs.lines:
                diff.outcome, diff.reason, diff.lines = (
                    Outcome.PARTIAL,
                    _ONLY_ON_INPUTS,
                    on_inputs.lines,
                )

    def _search(self, diff: TableDiff, before: Table, table: Table) -> None:
        entries = self._dry_runs.flow.ordered([before, table])
        graph = Graph[Entry]({entry: inputs_of(self._project, entry) for entry in entries})
        runner = ProbeRunner(self._dry_runs, graph, self._probes.runner.database)
        unchanged = set(self._project.stages.values()) - self.versions.earlier.keys()
        inputs = [e for e in entries if e in unchanged]
        assumed = self._probes.assumed_for([table, *inputs]) or []
        search = DifferenceSearch(runner, before, table, assumed, unchanged.__contains__)
        is_quick = self._is_quick(table)
        found = search.finding(is_quick, self._examples_above(table))
        if is_quick and found.example is None and diff.lines:
            # What differs on rows of its inputs is all that is known.
            return
        diff.reason, diff.lines = "", []
        if found.example is not None:
            diff.outcome = Outcome.DIFFERS
            Example(search, found.example).describe(diff, found.wider)
        elif found.tie is not None:
            diff.gap = self._tie(before, table)
            diff.given = Example(search, found.tie).as_given(found.tie, ())
        elif is_quick:
            diff.reason = _NOT_TRIED
        elif gaps := [*found.gaps, *self._untried_update(before, table)]:
            diff.gap = gaps[0]
        else:
            diff.outcome = Outcome.SAME
            diff.reason = f"no difference in {found.rows:,} rows, on {found.datasets} datasets"
        if found.example is None and (diff.added_columns or diff.removed_columns):
            if dataset := search.rows_that_reach():
                Example(search, dataset).show_whole_rows(diff, before)
        if found.random_columns:
            note = f"{listing(found.random_columns)} is random, and not compared"
            diff.reason = "; ".join(filter(None, [diff.reason, note]))

    def _tie(self, before: Table, table: Table) -> Diagnostic:
        """Names the ties, by the warning about them."""
        message = "the versions differ only where the order of rows or of ties decides"
        above = [e for e in self._dry_runs.flow.ordered([before, table]) if isinstance(e, Table)]
        for version in reversed(above):
            for warning in self._dry_runs.of(version).warnings:
                if warning.code == "order-dependent":
                    is_present = version not in self._earlier
                    when = "" if is_present else "before, "
                    return gap_at(
                        warning.place if is_present else table.place,
                        f"{message}: {when}{warning.message}",
                    )
        return gap_at(table.place, message)

    def _untried_update(self, before: Table, table: Table) -> Iterator[Diagnostic]:
        if table in self.versions.edited and (table.is_incremental or before.is_incremental):
            old, new = (
                [s.text.value for s in self._project.sql(each).update] for each in (before, table)
            )
            if (
                old != new
                or (before.action, before.key) != (table.action, table.key)
                or before.options != table.options
            ):
                yield gap_at(
                    table.place, "first builds give the same rows, but updates are not compared"
                )

    def _compare_files(self, diff: TableDiff, table: Table) -> None:
        """The rows of a table that is loaded from a file are known."""
        old, dialect = self.versions.old, self._project.dialect
        files = []
        for project, version in ((old, old.tables[table.name]), (self._project, table)):
            action = version.create_action
            if not isinstance(action, LoadFile) or version.contract is None:
                raise InputError(
                    gap_at(table.place, "only one of its versions is loaded from a file")
                )
            files.append(
                read_rows(action.data_file(project.spec), version.contract, dialect, table.place)
            )
        names = [[column.name for column in file.columns] for file in files]
        diff.added_columns = [name for name in names[1] if name not in names[0]]
        diff.removed_columns = [name for name in names[0] if name not in names[1]]
        columns = [column for column in files[1].columns if column.name in names[0]]
        sides = zip(files, names, strict=True)
        before, after = (
            [tuple(row[own.index(c.name)] for c in columns) for row in file.rows]
            for file, own in sides
        )
        gone, new = unmatched(before, after, columns)
        diff.outcome, diff.is_proved = Outcome.DIFFERS if gone or new else Outcome.SAME, True
        diff.before, diff.after = (
            as_data(columns, rows[:MOST_SHOWN], dialect) for rows in (gone, new)
        )
        diff.changes_rows = bool(gone or new)
        diff.lines = (
            list(difference_lines(gone, new, columns, ("before", "after"))) if gone or new else []
        )
        diff.reason = "" if gone or new else "its file has the same rows"


def _proved(table: Table, reason: str) -> TableDiff:
    return TableDiff(str(table.name), Outcome.SAME, True, True, reason)
