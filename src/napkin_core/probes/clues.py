"""Traces what the SQL says about values back to the columns of the roots."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from napkin_core.names import Case, Name, Part
from napkin_core.probes.literals import Hint, PredicateKind, Reader, comparisons, listed_literals
from napkin_core.probes.roots import is_root
from napkin_core.project.entries import Entry, Table
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sql import statements
from napkin_core.sql.flows import Flow, LineageRole, Mention, Path
from napkin_core.sql.resolve.analysis import Analysis
from napkin_core.sql.resolve.tracing import Tracer
from napkin_core.sql.script import Script

MOST_ORIGINS = 8
MOST_CONSTANTS = 12

_CONSTANT = Name((Part("?"),), Case.KEPT)
"""The table of a flow that starts at a literal. Its column is the literal's text."""


class PredicateHint(NamedTuple):
    hint: Hint
    table: Table


class ColumnPath(NamedTuple):
    """A column, or a field in one."""

    entry: Entry
    column: str
    path: Path = ()


class PredicateHints:
    """By root column. Columns that the SQL equates share theirs."""

    def __init__(self, dry_runs: DryRuns) -> None:
        self._dry_runs = dry_runs
        self._project = dry_runs.project
        self._own: dict[ColumnPath, dict[PredicateHint, None]] = defaultdict(dict)
        self._by_name: dict[str, list[PredicateHint]] = defaultdict(list)
        self._equated: dict[ColumnPath, dict[ColumnPath, None]] = defaultdict(dict)
        self._origins: dict[ColumnPath, list[ColumnPath]] = {}
        self._constants: dict[tuple[Entry, str], list[str]] = {}
        self.divisors: dict[Table, list[ColumnPath]] = defaultdict(list)
        """The root columns behind each table's divisors."""

    def about(self, spot: ColumnPath) -> list[PredicateHint]:
        spots = [spot, *self._equated.get(spot, ())]
        found = [clue for each in spots for clue in self._own.get(each, ())]
        return list(dict.fromkeys([*found, *self._by_name.get(spot.column.lower(), ())]))

    def everything(self) -> Iterator[PredicateHint]:
        return (clue for clues in (*self._own.values(), *self._by_name.values()) for clue in clues)

    def learn(
        self,
        table: Table,
        script: Script,
        analysis: Analysis | None,
        values: Mapping[str, Sequence[str]],
    ) -> None:
        """Parents first. `values` are those of the parameters."""
        reader = Reader(script.dialect, analysis, {**values, "": _assigned(script)})
        if analysis is None:
            self._learn_by_name(table, script, reader)
            return
        tracer = Tracer(analysis, _constants_of(analysis))
        tracer.trace_inner_queries()
        for node, hint in reader.hints(analysis.tree):
            self._add(table, self._behind(table, tracer.value(node)), [hint])
        for kind, sides in comparisons(analysis.tree):
            varying = [side for side in sides if side.find(exp.Column)]
            if len(varying) > 1:
                self._meet(table, kind, [tracer.value(side) for side in varying])
        for pair in (pair for pairs in analysis.join_keys.values() for pair in pairs):
            self._meet(table, PredicateKind.EQUAL, [tracer.field(side.field) for side in pair])
        for field in analysis.output.fields:
            self._constants[table, field.name.lower()] = self._texts(table, tracer.field(field))
        for division in analysis.tree.find_all(exp.Div, exp.IntDiv, exp.Mod):
            self.divisors[table] += self._behind(table, tracer.value(division.expression), True)

    def _learn_by_name(self, table: Table, script: Script, reader: Reader) -> None:
        """With no analysis, a column is known by its name alone."""
        trees = (s.take_tree() for s in script.statements if s.query and not s.syntax_error)
        for node, hint in (found for tree in trees for found in reader.hints(tree)):
            for column in node.find_all(exp.Column):
                self._by_name[column.name.lower()].append(PredicateHint(hint, table))

    def learn_settings(self, table: Table) -> None:
        """A value just past a promised bound is the one to try."""
        for column in table.contract.columns if table.contract else ():
            if said := column.declaration:
                bounds = [bound for bound in (said.minimum, said.maximum) if bound is not None]
                hints = [Hint(PredicateKind.NEAR, str(bound)) for bound in bounds]
                hints += [
                    Hint(PredicateKind.EQUAL, str(v))
                    for v in (said.values or ())[:2]
                    if v is not None
                ]
                self._add(
                    table, self.origins(ColumnPath(table, column.name)) if hints else (), hints
                )
        if start := table.options.get("start_date"):
            spots = self.origins(ColumnPath(table, table.options["timestamp_column"]))
            self._add(table, spots, [Hint(PredicateKind.NEAR, str(start))])

    def equate(self, ones: Iterable[ColumnPath], twos: list[ColumnPath]) -> None:
        for one, two in ((one, two) for one in ones for two in twos if one != two):
            self._equated[one][two] = self._equated[two][one] = None

    def _meet(self, table: Table, kind: PredicateKind, sides: list[list[Flow]]) -> None:
        spots = [self._behind(table, flows) for flows in sides]
        hints = [Hint(kind, text) for flows in sides for text in self._texts(table, flows)]
        self._add(table, (spot for each in spots for spot in each), hints)
        for others in spots[1:] if kind is PredicateKind.EQUAL else ():
            self.equate(spots[0], others)

    def _add(self, table: Table, spots: Iterable[ColumnPath], hints: list[Hint]) -> None:
        for spot in spots if hints else ():
            self._own[spot].update(dict.fromkeys(PredicateHint(hint, table) for hint in hints))

    def origins(self, spot: ColumnPath) -> list[ColumnPath]:
        """The root columns whose values reach a column."""
        if spot not in self._origins:
            self._origins[spot] = []
            entry = spot.entry
            column = self._dry_runs.shape_of(entry).find(spot.column, self._project.dialect.columns)
            name = column.name if column else spot.column
            if isinstance(entry, Table) and not is_root(entry):
                flows = self._dry_runs.flows_of(entry).get(name, [])
                self._origins[spot] = self._behind(entry, flows, path=spot.path)
            else:
                self._origins[spot] = [spot._replace(column=name)]
        return self._origins[spot]

    def bearing_on(self, table: Table, column: str | None) -> list[ColumnPath]:
        """With the columns that only filter or group its values. None stands for the rows."""
        return self._behind(table, self._dry_runs.flows_of(table).get(column, []), True)

    def _behind(
        self, table: Table, flows: Iterable[Flow], any_role: bool = False, path: Path = ()
    ) -> list[ColumnPath]:
        found: dict[ColumnPath, None] = {}
        for flow in (flow for flow in flows if any_role or flow.role is LineageRole.VALUE):
            inner = flow.back_from(path)
            for entry in self._entries(table, flow) if inner is not None else ():
                found.update(
                    dict.fromkeys(self.origins(ColumnPath(entry, flow.column, inner or ())))
                )
        return list(found)[:MOST_ORIGINS]

    def _texts(self, table: Table, flows: list[Flow]) -> list[str]:
        """The literals whose values these are, in this query or in a table above."""
        found = []
        for flow in (flow for flow in flows if flow.role is LineageRole.VALUE):
            found += [flow.column] if flow.table is _CONSTANT else []
            for entry in self._entries(table, flow):
                found += self._constants.get((entry, flow.column.lower()), ())
        return list(dict.fromkeys(found))[:MOST_CONSTANTS]

    def _entries(self, table: Table, flow: Flow) -> Iterable[Entry]:
        match = None if flow.table is _CONSTANT else self._project.find(flow.table, table)
        return match.entries if match else ()


def _constants_of(analysis: Analysis) -> dict[int, Flow]:
    nowhere = Mention(analysis.text, 0, 1)
    return {id(n): Flow(_CONSTANT, text, nowhere) for n, text in listed_literals(analysis.tree)}


def _assigned(script: Script) -> list[str]:
    setting = (s for s in script.statements if s.kind is statements.StatementKind.VARIABLE)
    literals = (TokenType.STRING, TokenType.NUMBER)
    return [t.text for statement in setting for t in statement.tokens if t.token_type in literals]
