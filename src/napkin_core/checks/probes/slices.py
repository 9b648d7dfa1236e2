"""The slice of an expression: the root columns and the tests that decide its value."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from sqlglot import exp

from napkin_core.checks.probes.hint_reader import comparison_sides, literals_in
from napkin_core.checks.probes.predicate_hints import ColumnPath, PredicateHints
from napkin_core.project.entries import Table
from napkin_core.sql.analyzer.column_lineage import is_test
from napkin_core.sql.analyzer.scopes import Field, Projection, Use, VisibleColumn

MOST_PARTS = 3000
"""A slice is cut off after so many nodes and fields. The nearest come first."""
MOST_COLUMNS = 30
MOST_TESTS = 80
MOST_OUTPUTS = 3


@dataclass
class Slice:
    """What decides the value of some expressions, through all the tables upstream."""

    columns: list[ColumnPath] = field(default_factory=list)
    """The root columns that the value is computed from."""
    filter_columns: list[ColumnPath] = field(default_factory=list)
    """Those that only filter, join or group the rows on its way."""
    literals: dict[ColumnPath, list[set[str]]] = field(default_factory=dict)
    """For each column, the literals of each test of it, with the nearest test first."""
    tables: set[Table] = field(default_factory=set)
    """Those that the value comes through."""


class _Part(NamedTuple):
    """A node or a field of one table's query, or a column of a root."""

    table: Table
    item: exp.Expr | Field | ColumnPath

    @property
    def key(self) -> object:
        return self.item if isinstance(self.item, ColumnPath) else id(self.item)


class Slicer:
    """Follows expressions back through the queries that some hints were read from."""

    def __init__(self, hints: PredicateHints) -> None:
        self._hints = hints
        self._clauses: dict[Table, dict[Field, tuple[exp.Expr, ...]]] = {}

    def slice(self, table: Table, node: exp.Expr, with_outputs: bool = False) -> Slice:
        """`node` may be of any parse of the table's first build.

        `with_outputs` adds what decides whether its value shows in the table's columns.
        """
        starts = [_Part(table, node), *(self._outputs_after(table, node) if with_outputs else ())]
        names = node.find_all(exp.Column)
        named = [path for name in names for path in self._hints.behind_name(table, name)]
        wanted = [text for test in node.find_all(exp.EQ, exp.In) for text in literals_in(test)]
        values = list(self._walk(starts, with_tests=True, wanted=wanted))
        parts = list(self._walk(values, with_tests=True, with_filters=True, wanted=wanted))
        columns = list(dict.fromkeys([*named, *_columns(values)[:MOST_COLUMNS]]))
        others = [column for column in _columns(parts) if column not in columns]
        tables = {part.table for part in values}
        return Slice(columns, others[:MOST_COLUMNS], self._literals(parts, MOST_TESTS), tables)

    def _literals(
        self, parts: Iterable[_Part], most: int | None
    ) -> dict[ColumnPath, list[set[str]]]:
        """The literals of the first tests among some parts, by the columns that they test."""
        found: dict[ColumnPath, list[set[str]]] = {}
        nodes = ((table, item) for table, item in parts if isinstance(item, exp.Expr))
        tests = ((table, sides) for table, node in nodes if (sides := comparison_sides(node)))
        for table, sides in islice(tests, most):
            fixed = [side for side in sides if not side.find(exp.Column)]
            if literals := {text for side in fixed for text in literals_in(side)}:
                for column in _columns(self._walk([_Part(table, side) for side in sides])):
                    found.setdefault(column, []).append(literals)
        return found

    @cached_property
    def equal_literals(self) -> dict[ColumnPath, set[str]]:
        """The literals that any of the queries wants a root column to equal."""
        trees = ((table, analysis.tree) for table, analysis in self._hints.analyses.items())
        tests = (_Part(t, n) for t, tree in trees for n in tree.find_all(exp.EQ, exp.In, exp.Case))
        return {column: set().union(*sets) for column, sets in self._literals(tests, None).items()}

    @cached_property
    def grouping_columns(self) -> set[ColumnPath]:
        """The root columns whose values say which rows are aggregated together."""
        starts = []
        for table, analysis in self._hints.analyses.items():
            for node in analysis.tree.find_all(exp.Group, exp.Window):
                keys = node.args.get("partition_by") or node.expressions
                starts += [_Part(table, key) for key in keys]
        return {column for start in starts for column in _columns(self._walk([start]))}

    def _outputs_after(self, table: Table, node: exp.Expr) -> list[_Part]:
        """Of the table's columns that a node bears on, those that the least else does."""
        names = {id(self._hints.as_analyzed(table, name)) for name in node.find_all(exp.Column)}
        analysis, found = self._hints.analyses.get(table), []
        for output in analysis.output.fields if analysis else ():
            start = _Part(table, output)
            parts = self._walk([start], with_tests=True, with_filters=True, within=table)
            keys = [part.key for part in parts]
            if not names.isdisjoint(keys):
                found.append((len(keys), start))
        return [start for _, start in sorted(found, key=lambda each: each[0])[:MOST_OUTPUTS]]

    def _walk(
        self,
        starts: list[_Part],
        with_tests: bool = False,
        with_filters: bool = False,
        within: Table | None = None,
        wanted: Collection[str] = (),
    ) -> Iterator[_Part]:
        """Breadth first. `with_tests` takes in the conditions of CASE.

        Of a CASE that can give a `wanted` literal, only the branches that do are followed.
        """
        waiting, seen = deque(starts), {part.key for part in starts}
        for _ in range(MOST_PARTS + len(starts)):
            if not waiting:
                return
            yield (part := waiting.popleft())
            inputs = _branches_giving(part, wanted) or list(self._inputs(part, with_tests))
            if with_filters and isinstance(part.item, Field):
                clauses = self._clauses_of(part.table).get(part.item, ())
                inputs += [_Part(part.table, clause) for clause in clauses]
            for each in inputs:
                if each.key not in seen and within in (None, each.table):
                    seen.add(each.key)
                    waiting.append(each)

    def _inputs(self, part: _Part, with_tests: bool) -> Iterator[_Part]:
        table, item = part
        analysis = self._hints.analyses.get(table)
        if analysis is None or isinstance(item, ColumnPath):
            return
        sources: Iterable[object]
        if isinstance(item, Field):
            yield from self._stored(table, item)
            sources = item.inputs
        elif isinstance(item, exp.Column):
            sources = [analysis.uses.get(id(self._hints.as_analyzed(table, item)))]
        elif output := analysis.outputs.get(id(item)):
            sources = output.fields
        else:
            sources = (each for each in item.iter_expressions() if with_tests or _gives_value(each))
        for source in sources:
            if isinstance(source, Use) and isinstance(source.target, VisibleColumn | Projection):
                yield _Part(table, source.target.field)
            elif isinstance(source, exp.Expr | Field):
                yield _Part(table, source)

    def _stored(self, table: Table, item: Field) -> Iterator[_Part]:
        """For a column of an input: its field in that table's query, or the root's column."""
        if item.stored is None:
            return
        name, column = item.stored
        for entry in self._hints.entries_named(table, name):
            if isinstance(entry, Table) and (analysis := self._hints.analyses.get(entry)):
                fields = (
                    f for f in analysis.output.fields if f.name.lower() == column.name.lower()
                )
                yield from (_Part(entry, each) for each in fields)
            else:
                origins = self._hints.origins(ColumnPath(entry, column.name))
                yield from (_Part(table, origin) for origin in origins)

    def _clauses_of(self, table: Table) -> dict[Field, tuple[exp.Expr, ...]]:
        """For each column of each SELECT in a table, what filters, joins or groups its rows."""
        if table not in self._clauses:
            analysis, found = self._hints.analyses[table], dict[Field, tuple[exp.Expr, ...]]()
            for selected in analysis.selects.values():
                node = selected.node
                clauses = [node.args.get(key) for key in ("where", "having", "qualify", "group")]
                clauses += [join.args.get("on") for join in node.args.get("joins") or ()]
                if output := analysis.outputs.get(id(node)):
                    found |= dict.fromkeys(output.fields, tuple(filter(None, clauses)))
            self._clauses[table] = found
        return self._clauses[table]


def _branches_giving(part: _Part, wanted: Collection[str]) -> list[_Part]:
    if not isinstance(part.item, exp.Case) or part.item.this:
        return []
    results = ((branch, branch.args["true"]) for branch in part.item.args["ifs"])
    found = (
        b for b, result in results if isinstance(result, exp.Literal) and result.name in wanted
    )
    return [_Part(part.table, branch) for branch in found]


def _gives_value(node: exp.Expr) -> bool:
    """Whether its parent's value is made of its own, and not just chosen or counted by it."""
    is_counted = isinstance(node.parent, exp.Count | exp.CountIf)
    return not (is_test(node) or is_counted or node.arg_key in ("partition_by", "order"))


def _columns(parts: Iterable[_Part]) -> list[ColumnPath]:
    return [part.item for part in parts if isinstance(part.item, ColumnPath)]
