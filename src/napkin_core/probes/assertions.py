"""A table's assertions, references and constraints, as faults that a probe looks for.

To break `unique` or `not_null` is a failure, as it is for a key. Any other rule may rest on facts
about real rows that a source cannot declare, so rows that break it make the probe partial.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from sqlglot import exp

from napkin_core.columns.model import Column
from napkin_core.diagnostics import Place, Severity, listing
from napkin_core.dialects.known import DUCKDB
from napkin_core.errors import InputError
from napkin_core.probes.faults import Violation, repetition
from napkin_core.project.assertions import assertions_of, rendered, rows_where
from napkin_core.project.entries import Entry, Table
from napkin_core.project.relationships import referenced_by
from napkin_core.sandbox.connection import quote
from napkin_core.spec.document import Map
from napkin_core.sql.references import table_name
from napkin_core.sql.script import Script
from napkin_core.text import Text
from napkin_core.trials.builder import Builder

_BROKEN = "broken-assertion"
_ADVICE = (
    "if real rows cannot look like these, say so in the sources' keys and columns, or put "
    f"`# napkin: ignore[{_BROKEN}]` on this line; a run still tests it"
)
_EVERY_ROW = "true"
_NO_ROW = "false"


class RowRule(NamedTuple):
    fault: Violation
    rows: Script | None = None
    """Gives the rows on which the fault's condition is tested, where those are not all."""
    others: tuple[Entry, ...] = ()
    """The other tables and sources that it looks at."""


class RowRules:
    def __init__(self, builder: Builder, table: Table, has_real_rows: bool) -> None:
        """On real rows, assertions about the table as a whole are tested too."""
        self._has_real_rows = has_real_rows
        self._builder = builder
        self._project = builder.project
        self._table = table
        self._shape = builder.shape(table)

    def __iter__(self) -> Iterator[RowRule]:
        """A rule that is written wrongly is left out, since the `contract` check fails for it."""
        with suppress(InputError):
            for kind, assertion in assertions_of(self._table):
                for rule in self._asserted(kind, assertion):
                    if assertion.get("severity") == "warn":
                        rule = rule._replace(fault=rule.fault._replace(severity=Severity.WARNING))
                    yield rule
        for column in self._shape.columns:
            with suppress(InputError):
                yield from self._reference(column)
        yield from self._constraints()

    def _asserted(self, kind: str, assertion: Map) -> Iterator[RowRule]:
        project, table, place = self._project, self._table, assertion.key_at(kind)
        where = rendered(project, table, assertion, "where") if "where" in assertion else None
        if kind == "expression":
            own = rendered(project, table, assertion, kind)
            yield self._check(own, where, place, _BROKEN)
        elif kind == "sql":
            script = Script(rendered(project, table, assertion, kind), project.dialect)
            if self._has_real_rows or self._picks_rows(script):
                fault = _unsure(
                    _BROKEN,
                    "a row can be returned by the assertion's query",
                    place,
                    (),
                    _EVERY_ROW,
                )
                yield self._on_rows(fault, script)
        elif kind == "must_run" and self._has_real_rows:
            script = Script(rendered(project, table, assertion, kind), project.dialect)
            yield self._on_rows(Violation(_BROKEN, "the query fails", place, (), _NO_ROW), script)
        elif kind == "row_count" and self._has_real_rows:
            rows = rows_where(project, table, where or Text.made_at("1 = 1", place)).text
            for key, bound in assertion.map(kind).items():
                sign, words = ("<", "fewer") if key == "min" else (">", "more")
                start = Text.made_at("SELECT count(*) AS row_count FROM (", place)
                count = Text.join([start, rows, Text.made_at(") AS picked", place)])
                message = f"there are {words} rows than {bound}"
                fault = Violation(_BROKEN, message, place, (), f"row_count {sign} {bound}")
                yield self._on_rows(fault, Script(count, project.dialect))
        else:
            picked = None if where is None else rows_where(project, table, where)
            for fault in self._of_columns(kind, assertion, place):
                yield self._on_rows(fault, picked) if picked else RowRule(fault)

    def _of_columns(self, kind: str, assertion: Map, place: Place) -> Iterator[Violation]:
        if kind == "unique" and (names := self._stored(assertion.texts(kind))):
            message = f"({listing(names)}) can be repeated"
            yield Violation(_BROKEN, message, place, *repetition(names), _ADVICE)
        for name in self._stored(assertion.texts("not_null")):
            is_null = f"{quote(name)} IS NULL"
            yield Violation(_BROKEN, f'"{name}" can be NULL', place, (name,), is_null, _ADVICE)
        for written, pattern in assertion.map("matches").items():
            for name in self._stored((written,)):
                test = f"NOT regexp_matches(CAST({quote(name)} AS TEXT), {DUCKDB.literal(pattern)})"
                yield _unsure(
                    _BROKEN, f'"{name}" can be unlike the pattern {pattern}', place, (name,), test
                )

    def _picks_rows(self, script: Script) -> bool:
        """Whether it filters the table's own rows. One that counts or sums is about real data."""
        if len(script.statements) != 1 or script.statements[0].syntax_error:
            return False
        tree = script.statements[0].take_tree()
        source = tree.args.get("from_") if isinstance(tree, exp.Select) else None
        if source is None or not isinstance(source.this, exp.Table) or tree.find(exp.AggFunc):
            return False
        match = self._project.find(table_name(source.this, script.dialect), self._table)
        return match is not None and self._table in match.entries

    def _reference(self, column: Column) -> Iterator[RowRule]:
        target = referenced_by(self._project, self._table, column)
        if target is None or column.declaration is None:
            return
        name, theirs = quote(column.name), quote(target.column)
        parent = quote(self._builder.label(target.entry))
        known = f"SELECT {theirs} FROM {parent} WHERE {theirs} IS NOT NULL"
        test = f"{name} IS NOT NULL AND {name} NOT IN ({known})"
        message = f'"{column.name}" can be missing from {target.entry.name}.{target.column}'
        fault = _unsure("broken-contract", message, column.declaration.place, (column.name,), test)
        yield RowRule(fault, None, () if target.entry is self._table else (target.entry,))

    def _constraints(self) -> Iterator[RowRule]:
        """UNIQUE and CHECK, in the CREATE TABLE that is the table's contract."""
        contract = self._table.contract
        for each in contract.constraints if contract else ():
            if each.condition:
                condition = Text.made_at(each.condition, each.place)
                yield self._check(condition, None, each.place, "broken-contract")
            elif each.parent is None and (names := self._stored(each.columns)):
                message = f"({listing(names)}) can be repeated"
                yield RowRule(_unsure("broken-contract", message, each.place, *repetition(names)))

    def _check(self, condition: Text, where: Text | None, place: Place, code: str) -> RowRule:
        message = f"{' '.join(condition.value.split())} can be false"
        offenders = rows_where(self._project, self._table, where, condition)
        return self._on_rows(_unsure(code, message, place, (), _EVERY_ROW), offenders)

    def _on_rows(self, fault: Violation, rows: Script) -> RowRule:
        words = {token.text.lower() for statement in rows.statements for token in statement.tokens}
        named = [name for name in self._shape.names if name.lower() in words]
        matches = (self._project.find(reference.name, self._table) for reference in rows.references)
        read = (entry for match in matches if match for entry in match.entries)
        others = tuple(entry for entry in dict.fromkeys(read) if entry is not self._table)
        return RowRule(fault._replace(other_columns=tuple(named)), rows, others)

    def _stored(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """As the table spells them. None of them, if it lacks one."""
        found = [self._shape.find(name, self._project.dialect.columns) for name in names]
        return tuple(column.name for column in found if column) if all(found) else ()


def _unsure(
    code: str, message: str, place: Place, columns: tuple[str, ...], condition: str
) -> Violation:
    advice = "if real rows cannot look like these, narrow the sources' columns, or ignore this code"
    return Violation(code, message, place, columns, condition, advice, Severity.UNCHECKED)
