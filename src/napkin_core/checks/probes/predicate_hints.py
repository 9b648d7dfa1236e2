"""The literals that the SQL compares columns with, traced back to the columns of the roots."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from napkin_core.checks.probes.hint_reader import (
    Hint,
    HintReader,
    Parameters,
    PredicateKind,
    comparisons,
    listed_literals,
)
from napkin_core.checks.probes.variant_paths import Steps, VariantReader, as_path
from napkin_core.common.names import Case, Name, Part
from napkin_core.project.actions.incremental import IncrementalByTime
from napkin_core.project.entries import Entry, Table
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.column_lineage import LineageBuilder
from napkin_core.sql.parser import statements
from napkin_core.sql.parser.script import Script
from napkin_core.sql.parser.statements import StatementKind
from napkin_core.sql.types.lineage import LineageEdge, LineageRole, Mention, Path
from napkin_core.sql.types.sql_type import TEXT, SqlType

MOST_ORIGINS = 8
MOST_CONSTANTS = 12

_CONSTANT = Name((Part("?"),), Case.KEPT)
"""The table of a lineage edge that starts at a literal. Its column is the literal's text."""
_VARIANT_PART = Name((Part("??"),), Case.KEPT)
"""The table of one that starts at a part of a VARIANT. Its column is a number for that part."""


class ColumnPath(NamedTuple):
    """A column of a table or source, or a field inside that column."""

    entry: Entry
    column: str
    path: Path = ()


class PredicateHints:
    """The hints for each root column. Columns that the SQL equates share their hints."""

    def __init__(self, dry_runs: DryRuns, is_root: Callable[[Entry], bool]) -> None:
        self._is_root = is_root
        self._dry_runs = dry_runs
        self._project = dry_runs.project
        self._own: dict[ColumnPath, dict[Hint, None]] = defaultdict(dict)
        self._by_name: dict[str, list[Hint]] = defaultdict(list)
        self._equated: dict[ColumnPath, dict[ColumnPath, None]] = defaultdict(dict)
        self._origins: dict[ColumnPath, list[ColumnPath]] = {}
        self._constants: dict[tuple[Entry, str], list[str]] = {}
        self._lineages: dict[Table, tuple[LineageBuilder, dict[object, exp.Column]]] = {}
        self._variant_parts: list[list[ColumnPath]] = []
        self._variant_origins: dict[tuple[Entry, str], list[tuple[ColumnPath, Steps]]] = {}
        self._computed_from_parts: dict[ColumnPath, list[ColumnPath]] = {}
        self.analyses: dict[Table, Analysis] = {}
        """That of each table's first build."""
        self.parts_read: dict[ColumnPath, dict[Steps, SqlType]] = defaultdict(dict)
        """What the SQL reads in each semi-structured column of a root, and in which type."""
        self.divisors: dict[Table, list[ColumnPath]] = defaultdict(list)
        """The root columns behind each table's divisors."""

    def about(self, source: ColumnPath) -> list[Hint]:
        sources = [source, *self._equated.get(source, ())]
        found = [hint for each in sources for hint in self._own.get(each, ())]
        return list(dict.fromkeys([*found, *self._by_name.get(source.column.lower(), ())]))

    def is_equated(self, source: ColumnPath) -> bool:
        return source in self._equated

    def equated_columns(self) -> list[ColumnPath]:
        return list(self._equated)

    def behind_name(self, table: Table, name: exp.Expr) -> list[ColumnPath]:
        """The root columns behind a column's name in any parse of a table's first build."""
        node = self.as_analyzed(table, name)
        edges = self._lineages[table][0].value(node) if node else []
        return self._behind(table, edges, any_role=True)

    def as_analyzed(self, table: Table, name: exp.Expr) -> exp.Column | None:
        """The node in the analysis for a column's name in any parse of a table's first build."""
        _, names = self._lineages.get(table, (None, {}))
        return names.get(name.this.meta_get("start"))

    def partners(self, source: ColumnPath) -> list[ColumnPath]:
        """The columns that the SQL equates it with."""
        return list(self._equated.get(source, ()))

    def everything(self) -> Iterator[Hint]:
        return chain(*self._own.values(), *self._by_name.values())

    def learn(
        self, table: Table, script: Script, analysis: Analysis | None, values: Parameters
    ) -> None:
        """Reads one script, after those of the table's inputs. `values` are the parameters'."""
        reader = HintReader(script.dialect, analysis, {**values, "": _assigned(script)})
        if analysis is None:
            self._learn_by_name(script, reader)
            return
        nowhere, literals = Mention(analysis.text, 0, 1), listed_literals(analysis.tree)
        constants = {id(node): LineageEdge(_CONSTANT, text, nowhere) for node, text in literals}
        parts = self._learn_variants(table, analysis) if script.dialect.mixed_arrays else {}
        marks = {key: LineageEdge(_VARIANT_PART, str(n), nowhere) for key, n in parts.items()}
        lineage = LineageBuilder(analysis, constants | marks)
        lineage.visit_inner_queries()
        names = {n.this.meta_get("start"): n for n in analysis.tree.find_all(exp.Column)}
        self._lineages.setdefault(table, (lineage, names))
        self.analyses.setdefault(table, analysis)
        for node, hint in reader.hints(analysis.tree):
            self._add(self._behind(table, lineage.value(node)), [hint])
        for kind, sides in comparisons(analysis.tree):
            varying = [side for side in sides if side.find(exp.Column)]
            if len(varying) > 1:
                self._learn_comparison(table, kind, [lineage.value(side) for side in varying])
        for pair in (pair for pairs in analysis.join_keys.values() for pair in pairs):
            keys = [lineage.field(side.field) for side in pair]
            self._learn_comparison(table, PredicateKind.EQUAL, keys)
        for field in analysis.output.fields:
            self._constants[table, field.name.lower()] = self._texts(table, lineage.field(field))
            sources = self._behind(table, lineage.field(field)) if parts else []
            self._computed_from_parts[ColumnPath(table, field.name)] = sources
        for division in analysis.tree.find_all(exp.Div, exp.IntDiv, exp.Mod):
            self.divisors[table] += self._behind(table, lineage.value(division.expression), True)

    def _learn_variants(self, table: Table, analysis: Analysis) -> dict[int, int]:
        """Notes the parts that a query reads. Gives their number for each node that is one."""
        reader = VariantReader(analysis, partial(self._stored_variant, table))
        for (source, steps), wanted in reader.parts_read():
            if self.parts_read[source].get(steps, TEXT) == TEXT:
                self.parts_read[source][steps] = wanted
        for field in analysis.output.fields:
            self._variant_origins[table, field.name.lower()] = reader.of_field(field)
        numbers = {}
        for node in reader.values():
            numbers[id(node)] = len(self._variant_parts)
            parts = reader.of_value(node)
            self._variant_parts.append([c._replace(path=as_path(steps)) for c, steps in parts])
        return numbers

    def _stored_variant(
        self, table: Table, name: Name, column: str
    ) -> list[tuple[ColumnPath, Steps]]:
        found: list[tuple[ColumnPath, Steps]] = []
        for entry in self.entries_named(table, name):
            if self._is_root(entry):
                found += [(source, ()) for source in self.origins(ColumnPath(entry, column))]
            else:
                found += self._variant_origins.get((entry, column.lower()), ())
        return found

    def _learn_by_name(self, script: Script, reader: HintReader) -> None:
        """With no analysis, a column is known by its name alone."""
        with_values = (s for s in script.statements if s.query or s.kind is StatementKind.WRITE)
        trees = (s.take_tree() for s in with_values if not s.syntax_error)
        for node, hint in (found for tree in trees for found in reader.hints(tree)):
            for column in node.find_all(exp.Column):
                self._by_name[column.name.lower()].append(hint)

    def learn_settings(self, table: Table) -> None:
        """Reads a table's contract, since a value just past a declared bound is the one to try."""
        for column in table.contract.columns if table.contract else ():
            if declared := column.declaration:
                bounds = [b for b in (declared.minimum, declared.maximum) if b is not None]
                hints = [Hint(PredicateKind.NEAR, str(bound)) for bound in bounds]
                values = [value for value in (declared.values or ())[:2] if value is not None]
                hints += [Hint(PredicateKind.EQUAL, str(value)) for value in values]
                if hints:
                    self._add(self.origins(ColumnPath(table, column.name)), hints)
        action = table.create_action
        if isinstance(action, IncrementalByTime) and (start := action.start_date):
            sources = self.origins(ColumnPath(table, action.timestamp_column))
            self._add(sources, [Hint(PredicateKind.NEAR, str(start))])

    def equate(self, ones: Iterable[ColumnPath], twos: list[ColumnPath]) -> None:
        for one, two in ((one, two) for one in ones for two in twos if one != two):
            self._equated[one][two] = self._equated[two][one] = None

    def _learn_comparison(
        self, table: Table, kind: PredicateKind, sides: list[list[LineageEdge]]
    ) -> None:
        sources = [self._behind(table, edges) for edges in sides]
        hints = [Hint(kind, text) for edges in sides for text in self._texts(table, edges)]
        self._add((source for each in sources for source in each), hints)
        for others in sources[1:] if kind is PredicateKind.EQUAL else ():
            self.equate(sources[0], others)

    def _add(self, sources: Iterable[ColumnPath], hints: list[Hint]) -> None:
        for source in sources if hints else ():
            self._own[source].update(dict.fromkeys(hints))

    def origins(self, source: ColumnPath) -> list[ColumnPath]:
        """The root columns whose values reach a column."""
        if source not in self._origins:
            self._origins[source] = []
            entry = source.entry
            shape = self._dry_runs.shape_of(entry)
            column = shape.find(source.column, self._project.dialect.columns)
            name = column.name if column else source.column
            if isinstance(entry, Table) and not self._is_root(entry):
                edges = self._dry_runs.flows_of(entry).get(name, [])
                found = self._behind(entry, edges, path=source.path)
                parts = self._computed_from_parts.get(ColumnPath(entry, name), ())
                self._origins[source] = list(dict.fromkeys([*found, *parts]))
            else:
                self._origins[source] = [source._replace(column=name)]
        return self._origins[source]

    def bearing_on(self, table: Table, column: str | None) -> list[ColumnPath]:
        """The root columns that feed, filter or group a column. None stands for the rows."""
        return self._behind(table, self._dry_runs.flows_of(table).get(column, []), True)

    def _behind(
        self, table: Table, edges: Iterable[LineageEdge], any_role: bool = False, path: Path = ()
    ) -> list[ColumnPath]:
        found: dict[ColumnPath, None] = {}
        for edge in (edge for edge in edges if any_role or edge.role is LineageRole.VALUE):
            inner = edge.back_from(path)
            if edge.table is _VARIANT_PART:
                found |= dict.fromkeys(self._variant_parts[int(edge.column)])
            for entry in self._entries(table, edge) if inner is not None else ():
                found |= dict.fromkeys(self.origins(ColumnPath(entry, edge.column, inner or ())))
        return list(found)[:MOST_ORIGINS]

    def _texts(self, table: Table, edges: list[LineageEdge]) -> list[str]:
        """The literals that these edges start at, in this query or in a table upstream."""
        found = []
        for edge in (edge for edge in edges if edge.role is LineageRole.VALUE):
            found += [edge.column] if edge.table is _CONSTANT else []
            for entry in self._entries(table, edge):
                found += self._constants.get((entry, edge.column.lower()), ())
        return list(dict.fromkeys(found))[:MOST_CONSTANTS]

    def _entries(self, table: Table, edge: LineageEdge) -> Iterable[Entry]:
        is_stored = edge.table is not _CONSTANT and edge.table is not _VARIANT_PART
        return self.entries_named(table, edge.table) if is_stored else ()

    def entries_named(self, table: Table, name: Name) -> Iterable[Entry]:
        match = self._project.find(name, table)
        return match.entries if match else ()


def _assigned(script: Script) -> list[str]:
    setting = (s for s in script.statements if s.kind is statements.StatementKind.VARIABLE)
    literals = (TokenType.STRING, TokenType.NUMBER)
    return [t.text for statement in setting for t in statement.tokens if t.token_type in literals]
