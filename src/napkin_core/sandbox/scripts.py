"""The dry run of a script: each statement in turn, with what the earlier ones defined."""

from dataclasses import replace

from sqlglot import exp

from napkin_core.common.errors import InputError
from napkin_core.common.names import Name
from napkin_core.diagnostics import Diagnostic, Severity, did_you_mean
from napkin_core.project.schema_files.create_table import defined_shape
from napkin_core.sandbox.errors import explained, in_duckdb_itself
from napkin_core.sandbox.queries import Binder, Bound
from napkin_core.sql.analyzer.analysis import Input
from napkin_core.sql.parser.references import scan_references
from napkin_core.sql.parser.routines import read_routine
from napkin_core.sql.parser.script import Script
from napkin_core.sql.parser.script_parts import read_assertion, read_assignments, read_insertion
from napkin_core.sql.parser.statements import Statement, StatementKind
from napkin_core.sql.parser.tokens import word
from napkin_core.sql.types.columns import UNKNOWN_SHAPE, Shape
from napkin_core.sql.types.lineage import Flow, Flows, Mention, combined, through_table
from napkin_core.sql.types.sql_type import UNKNOWN, SqlType

CHANGE_NOTHING = frozenset({"BEGIN", "COMMIT", "START", "END", "ANALYZE", "ANALYSE", "VACUUM"})


class ScriptRun:
    def __init__(self, script: Script, binder: Binder) -> None:
        self._script = script
        self._temporary: dict[Name, Input] = {}
        self._diagnostics: list[Diagnostic] = []
        self._flows: dict[Statement, Flows | None] = {}
        self._filled: list[tuple[Name, Flows | None]] = []
        """What went into each temporary table."""
        self._is_untraceable = False
        self._find_lasting = binder.context.find_table
        sandbox, context = binder.sandbox, binder.context
        if context.dialect.is_duckdb and any(
            s.kind is StatementKind.FUNCTION for s in script.statements
        ):
            sandbox = sandbox.session()
        context = replace(
            context,
            oracle=sandbox.oracle,
            find_table=self._find_table,
            variables=dict(context.variables),
            routines=dict(context.routines),
        )
        self._binder = replace(binder, context=context, sandbox=sandbox)

    def run(self, result: Statement | None) -> Bound:
        """Stops at the first statement that fails, since the rest depend on it."""
        shape = UNKNOWN_SHAPE
        for statement in self._script.statements:
            try:
                found = self._statement(statement)
            except Exception as error:
                self._diagnostics += explained(error, statement.place, [statement])
                found = UNKNOWN_SHAPE
            shape = found if statement is result else shape
            if any(d.is_error and not self._binder.is_ignored(d) for d in self._diagnostics):
                break
        flows = self._flows.get(result) if result else None
        for name, inner in reversed(self._filled):
            flows = None if flows is None or inner is None else through_table(flows, name, inner)
        return Bound(shape, self._diagnostics, None if self._is_untraceable else flows)

    def _find_table(self, name: Name) -> Input:
        return self._temporary.get(name) or self._find_lasting(name)

    def _statement(self, statement: Statement) -> Shape:
        shape = UNKNOWN_SHAPE
        if statement.query:
            bound = self._binder.query(statement)
            shape = with_column_names(self._kept(bound), statement)
            self._flows[statement] = _renamed(bound.flows, bound.shape.names, shape.names)
        elif statement.kind is StatementKind.TABLE:
            shape = defined_shape(statement)
        elif statement.kind is StatementKind.FUNCTION:
            self._function(statement)
        elif statement.kind is StatementKind.VARIABLE:
            self._variables(statement)
        elif statement.kind is StatementKind.WRITE:
            self._write(statement)
        elif assertion := read_assertion(statement):
            self._kept(self._binder.tree(assertion, statement))
        elif (
            statement.kind is not StatementKind.DROP
            and word(statement.tokens[0]) not in CHANGE_NOTHING
        ):
            self._pass_over(statement, "this statement is not checked")
        if statement.kind is StatementKind.TABLE and statement.subject:
            name = statement.subject.name
            self._temporary[name] = Input(name, shape)
            self._filled += [(name, self._flows.get(statement, {}))] * statement.is_temporary
        return shape

    def _kept(self, bound: Bound) -> Shape:
        self._diagnostics += bound.diagnostics
        return bound.shape

    def _pass_over(self, statement: Statement, message: str) -> None:
        self._is_untraceable |= statement.kind in (StatementKind.WRITE, StatementKind.VARIABLE)
        hint = "a dry run checks queries, and never runs what could change anything"
        gap = Diagnostic("unchecked-statement", message, statement.place, hint, Severity.UNCHECKED)
        self._diagnostics.append(gap)

    def _type_of(self, query: exp.Select, statement: Statement) -> SqlType:
        shape = self._kept(self._binder.tree(query, statement))
        return shape.columns[0].type if shape.columns else UNKNOWN

    def _variables(self, statement: Statement) -> None:
        assignments = read_assignments(statement)
        if assignments is None:
            self._pass_over(statement, "this statement is not checked")
        self._is_untraceable |= bool(statement.references)
        for names, declared, value, is_new in assignments or ():
            found = self._type_of(value, statement) if value else UNKNOWN
            variables = self._binder.context.variables
            if is_new:
                variables.update(dict.fromkeys(names, declared or found))
            elif names[0] not in variables and statement.tokens[1].text[0] != "@":
                hint = did_you_mean(names[0], variables) or "DECLARE it first"
                raise InputError.at(
                    statement.place, "unknown-column", f'there is no variable "{names[0]}"', hint
                )

    def _write(self, statement: Statement) -> None:
        """Of an INSERT, the query and the columns that it fills are checked."""
        insertion = read_insertion(statement)
        if insertion is None or statement.subject is None:
            self._pass_over(statement, f"this {word(statement.tokens[0])} is not checked")
            return
        target = self._find_table(statement.subject.name)
        bound = self._binder.tree(insertion.query, statement)
        self._diagnostics += [d for d in bound.diagnostics if d.code != "duplicate-column"]
        if target.shape.is_open or bound.shape.is_open:
            self._pass_over(statement, "what this INSERT writes is not checked")
            return
        names = bound.shape.names if insertion.is_by_name else insertion.columns
        _check_filling(statement, target, names, len(bound.shape.columns))
        filled = _renamed(bound.flows, bound.shape.names, names or target.shape.names)
        self._is_untraceable |= target.name not in self._script.temporary_tables
        if filled is not None:
            # The table goes on holding what it held.
            at = Mention(statement.text, statement.subject.start, statement.subject.end)
            filled = combined(filled, {c: [Flow(target.name, c, at)] for c in target.shape.names})
        self._filled.append((target.name, filled))

    def _function(self, statement: Statement) -> None:
        if statement.dialect.is_duckdb:
            self._macro(statement)
            return
        routine = read_routine(statement)
        self._binder.context.routines[str(routine.name).lower()] = routine
        self._diagnostics += self._binder.body(routine)

    def _macro(self, statement: Statement) -> None:
        assert statement.subject is not None
        if scan_references(statement.tokens, statement.dialect):
            self._pass_over(statement, "a macro that reads tables is not checked")
        definition = statement.text.slice(statement.subject.start, statement.extent[1])
        opening = "CREATE OR REPLACE TEMP MACRO "
        refusal = self._binder.sandbox.refusal(opening + definition.value, len(opening))
        if refusal and "Table with name" not in refusal.message:
            place = definition.locate(min(refusal.offset or 0, len(definition.value) - 1))
            self._diagnostics.append(in_duckdb_itself(refusal, place, ""))


def _check_filling(statement: Statement, target: Input, names: list[str], given: int) -> None:
    for name in names:
        if not target.shape.find(name, statement.dialect.columns):
            message = f'{target.name} has no column "{name}"'
            raise InputError.at(statement.place, "unknown-column", message)
    wanted = len(names or target.shape.columns)
    if given > wanted or (names and given < wanted):
        message = f"the INSERT gives {given} columns where {wanted} are wanted"
        raise InputError.at(statement.place, "column-count", message)


def _renamed(flows: Flows | None, old: list[str], new: list[str]) -> Flows | None:
    names: dict[str | None, str] = dict(zip(old, new, strict=False))
    return flows and {names.get(column, column): each for column, each in flows.items()}


def with_column_names(shape: Shape, statement: Statement) -> Shape:
    case = statement.dialect.columns
    pairs = zip(shape.columns, statement.column_names, strict=False)
    renamed = tuple(column._replace(name=case.stored(*part)) for column, part in pairs)
    return shape._replace(columns=renamed + shape.columns[len(renamed) :])
