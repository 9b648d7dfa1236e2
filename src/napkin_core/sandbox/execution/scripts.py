"""Turns a script into statements that DuckDB can run on the test database's tables."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from napkin_core.common.mapped_text import Edit
from napkin_core.common.names import Name, Part
from napkin_core.diagnostics import Diagnostic, Place
from napkin_core.project.schema_files.create_table import defined_shape
from napkin_core.sandbox.connection import quote
from napkin_core.sandbox.emulation import Emulation
from napkin_core.sandbox.emulation import gap_at as gap_at
from napkin_core.sandbox.execution.clock import frozen, reads_clock
from napkin_core.sandbox.queries import Binder
from napkin_core.sandbox.scripts import CHANGE_NOTHING, with_column_names
from napkin_core.sql.analyzer.analysis import Analysis, Input
from napkin_core.sql.analyzer.queries import resolve
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.parser.references import renames
from napkin_core.sql.parser.script import Script
from napkin_core.sql.parser.script_parts import read_insertion
from napkin_core.sql.parser.statements import Statement, StatementKind
from napkin_core.sql.parser.tokens import parameters, word
from napkin_core.sql.transpile.transpiler import FidelityGap, LikelyChoice
from napkin_core.sql.types.columns import UNKNOWN_SHAPE, Shape
from napkin_core.sql.types.sql_type import distinct_names, in_duckdb

_VOLATILE = re.compile(r"(?i)\b(random|uuid\w*|gen_random_uuid)\s*\(|\b(using\s+|table)sample\b")


@dataclass
class Compiled:
    place: Place
    before: list[str] = field(default_factory=list)
    query: str = ""
    shape: Shape = UNKNOWN_SHAPE
    """As the resolver sees it. In DuckDB's dialect only DuckDB's word counts."""
    fidelity_gaps: list[FidelityGap] = field(default_factory=list)
    likely_choices: list[Diagnostic] = field(default_factory=list)
    """Where the order of some values is open, though engines mostly agree on it."""
    analyse: Callable[[], Analysis] | None = None
    """Resolves the query anew, where it alone decides the rows."""

    @cached_property
    def reads_clock(self) -> bool:
        return any(map(reads_clock, [*self.before, self.query]))

    @cached_property
    def is_volatile(self) -> bool:
        return any(map(_VOLATILE.search, [*self.before, self.query]))


class Compiler(Emulation):
    """`values` holds DuckDB's SQL for each parameter, and `label` names an input's table."""

    def __init__(
        self,
        binder: Binder,
        label: Callable[[Name], str],
        values: Mapping[str, str],
        stops: bool = False,
    ) -> None:
        super().__init__(binder, values, stops)
        self._label = label
        self._before: list[str] = []

    def compile(self, script: Script, result: Statement) -> Compiled:
        compiled = Compiled(result.place, self._before)
        position = script.statements.index(result)
        for statement in script.statements[:position]:
            compiled.fidelity_gaps += [
                FidelityGap(None, gap) for gap in self._prepare(script, statement)
            ]
        for statement in script.statements[position + 1 :]:
            if statement.kind is StatementKind.WRITE:
                compiled.fidelity_gaps.append(FidelityGap(None, _not_run(statement)))
        compiled.query, compiled.shape, fidelity_gaps = self._query(script, result)
        fidelity_gaps = compiled.fidelity_gaps + fidelity_gaps
        compiled.fidelity_gaps = [
            d for d in fidelity_gaps if not isinstance(d.diagnostic, LikelyChoice)
        ]
        compiled.likely_choices = [d for _, d in fidelity_gaps if isinstance(d, LikelyChoice)]
        if not self._temporary and not result.syntax_error and not result.column_names:
            compiled.analyse = lambda: resolve(
                result.take_tree(), result.text, self._context, result.tokens
            )
        compiled.query, compiled.before = frozen(compiled.query), list(map(frozen, self._before))
        return compiled

    def _table_name(self, name: Name, shape: Shape | None = None) -> str:
        return f"temporary {name}" if name in self._temporary else self._label(name)

    def _keep_macro(self, name: str, parameters: list[str], body: str) -> None:
        self._before.append(f"CREATE TEMP MACRO {name}({', '.join(parameters)}) AS {body}")

    def _query(self, script: Script, statement: Statement) -> tuple[str, Shape, list[FidelityGap]]:
        if script.dialect.is_duckdb:
            sql, fidelity_gaps = self._own_text(script, statement, statement.query_extent)
            return sql, UNKNOWN_SHAPE, [FidelityGap(None, gap) for gap in fidelity_gaps]
        sql, shape, found = self._translated(statement.take_tree(), statement)
        return sql, with_column_names(shape, statement), found

    def _own_text(
        self, script: Script, statement: Statement, extent: tuple[int, int]
    ) -> tuple[str, list[Diagnostic]]:
        def stand_in(name: Name) -> Name:
            return Name((Part(self._label(self._find_lasting(name).name), True),), name.case)

        edits, fidelity_gaps = list(renames(script.reads(statement), stand_in, script.dialect)), []
        near = self._context.functions.near if self._context.functions else None
        calls, routines = self._signatures.as_macro_calls(statement, near)
        for _, text in self._signatures.macros(routines, lambda name: stand_in(name).last.text):
            self._before.append(f"CREATE OR REPLACE TEMP MACRO {text.value}")
        edits += calls
        for token in parameters(statement.tokens, script.text):
            value = self._values.get(token.text.lower())
            edits.append(Edit(token.start, token.end + 1, f"({value or 'NULL'})"))
            if value is None:
                place = script.text.place(token.start, token.end + 1)
                fidelity_gaps.append(
                    gap_at(place, f"{token.text} has no value here", 'give it one under "vars"')
                )
        return script.text.edited(edits, *extent).value, fidelity_gaps

    def _prepare(self, script: Script, statement: Statement) -> list[Diagnostic]:
        is_idle = (
            statement.kind in (StatementKind.QUERY, StatementKind.DROP)
            or word(statement.tokens[0]) in CHANGE_NOTHING
        )
        if is_idle and not (
            statement.subject and statement.subject.name in script.temporary_tables
        ):
            return []
        if statement.kind is StatementKind.OTHER:
            return (
                []
                if word(statement.tokens[0]) in ("CREATE", "COMMENT", "GRANT")
                else [_not_run(statement)]
            )
        if script.dialect.is_duckdb:
            return self._as_it_is(script, statement)
        if statement.kind is StatementKind.FUNCTION:
            self._add_routine(statement)
            return []
        steps = {
            StatementKind.TABLE: self._table,
            StatementKind.VARIABLE: self._assign,
            StatementKind.WRITE: self._insert,
        }
        fidelity_gaps = (
            steps[statement.kind](script, statement) if statement.kind in steps else None
        )
        if fidelity_gaps is None:
            return [] if statement.kind is StatementKind.DROP else [_not_run(statement)]
        return [gap.diagnostic for gap in fidelity_gaps]

    def _as_it_is(self, script: Script, statement: Statement) -> list[Diagnostic]:
        assert statement.subject is not None
        is_function = statement.kind is StatementKind.FUNCTION
        start = statement.subject.start if is_function else statement.extent[0]
        sql, fidelity_gaps = self._own_text(script, statement, (start, statement.extent[1]))
        self._before.append("CREATE OR REPLACE TEMP MACRO " * is_function + sql)
        if not is_function:
            self._temporary[statement.subject.name] = Input(statement.subject.name, UNKNOWN_SHAPE)
        return fidelity_gaps

    def _table(self, script: Script, statement: Statement) -> list[FidelityGap]:
        assert statement.subject is not None
        name, fidelity_gaps = statement.subject.name, list[FidelityGap]()
        if statement.query:
            sql, shape, fidelity_gaps = self._query(script, statement)
            ending = f"({', '.join(map(quote, distinct_names(shape.names)))}) AS {sql}"
        else:
            shape = defined_shape(statement)
            ending = f"({definitions(shape, script.dialect)})"
            if any(word(token) in ("DEFAULT", "SERIAL", "GENERATED") for token in statement.tokens):
                fidelity_gaps = [
                    FidelityGap(None, gap_at(statement.place, "its defaults are not applied"))
                ]
        self._temporary[name] = Input(name, shape)
        self._before.append(
            f"CREATE OR REPLACE TEMP TABLE {quote(self._table_name(name))} {ending}"
        )
        return fidelity_gaps

    def _insert(self, script: Script, statement: Statement) -> list[FidelityGap] | None:
        insertion = read_insertion(statement)
        if insertion is None or statement.subject is None:
            return None
        sql, shape, fidelity_gaps = self._translated(insertion.query, statement)
        target = self._temporary[statement.subject.name]
        names = ", ".join(map(quote, insertion.columns or target.shape.names[: len(shape.columns)]))
        self._before.append(f"INSERT INTO {quote(self._table_name(target.name))} ({names}) {sql}")
        return fidelity_gaps

    def _assign(self, script: Script, statement: Statement) -> list[FidelityGap] | None:
        if (assigned := self._assigned(statement)) is None:
            return None
        self._before += assigned[0]
        return assigned[1]


def definitions(shape: Shape, dialect: Dialect) -> str:
    pairs = zip(distinct_names(shape.names), shape.columns, strict=True)
    return ", ".join(f"{quote(name)} {in_duckdb(c.type, dialect)}" for name, c in pairs) or "_ INT"


def _not_run(statement: Statement) -> Diagnostic:
    return gap_at(statement.place, f"this {word(statement.tokens[0])} is not run on test rows")
