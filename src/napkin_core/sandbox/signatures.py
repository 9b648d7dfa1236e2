"""Gives the resolver the project's routines, typed by their bodies where they declare no result."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from napkin_core.common.errors import InputError
from napkin_core.common.mapped_text import Edit, Text
from napkin_core.common.names import Name, Part
from napkin_core.diagnostics import did_you_mean
from napkin_core.project.routines import Library
from napkin_core.sandbox.connection import quote
from napkin_core.sql.analyzer.analysis import Context, RoutineInstance, RoutineLookup
from napkin_core.sql.analyzer.queries import analyze
from napkin_core.sql.parser.references import renames
from napkin_core.sql.parser.routines import Routine, tables_read
from napkin_core.sql.parser.statements import Statement
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.sql_type import NULL, UNKNOWN, SqlType


class Signatures:
    """One for each project. `seen_from` makes the view that one table or routine has of it."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self._instances: dict[object, RoutineInstance] = {}

    def seen_from(self, near: Name, with_helpers: bool = False) -> RoutineLookup:
        return RoutineLookup(
            partial(self.library.find, near=near, with_helpers=with_helpers),
            self.instance,
            self._suggest,
            near,
            bool(self.library.files),
        )

    def inside(self, routine: Routine, context: Context, types: tuple[SqlType, ...]) -> Context:
        """What a routine's body sees. A script's own function sees the script too."""
        bound = routine.bound_to(types)
        numbered = {f"${number}": found for number, found in enumerate(bound.values(), 1)}
        is_own = routine in context.routines.values() and not routine.helpers
        if is_own:
            return replace(context, variables=context.variables | bound | numbered)
        near = (
            context.functions.near
            if routine in routine.helpers.values() and context.functions
            else routine.name
        )
        functions = self.seen_from(near, with_helpers=True)
        return replace(
            context, variables=bound | numbered, routines=dict(routine.helpers), functions=functions
        )

    def instance(
        self, routine: Routine, context: Context, types: tuple[SqlType, ...]
    ) -> RoutineInstance:
        key = (routine, *routine.bound_to(types).values())
        is_told = routine.returns or (routine.columns and not routine.columns.is_open)
        is_generic = any(parameter.type == NULL for parameter in routine.parameters)
        if key not in self._instances:
            self._instances[key] = RoutineInstance(routine.returns or UNKNOWN, routine.columns)
            if routine.body and (is_generic or not is_told):
                self._instances[key] = self._resolved(
                    routine, self.inside(routine, context, types), is_generic
                )
        return self._instances[key]

    def _resolved(self, routine: Routine, context: Context, is_generic: bool) -> RoutineInstance:
        """A mistake that any arguments would show belongs to the routine's own check."""
        assert routine.body is not None
        try:
            analysis = analyze(routine.query(), routine.body.text, context, routine.body.tokens)
        except InputError:
            return RoutineInstance(routine.returns or UNKNOWN, routine.columns)
        fields, errors = analysis.output.fields, [d for d in analysis.diagnostics if d.is_error]
        found = Shape(
            tuple(Column(f.name, f.type) for f in fields), analysis.output.is_open or bool(errors)
        )
        columns = found if routine.columns and routine.columns.is_open else routine.columns
        result = routine.returns or (fields[0].type if fields and not errors else UNKNOWN)
        is_call_to_blame = is_generic and any(
            context.variables[p.name] != p.type for p in routine.parameters
        )
        if errors and is_call_to_blame and not context.dialect.is_duckdb:
            loose = self.inside(routine, context, ())
            usual = analyze(
                routine.query(), routine.body.text, loose, routine.body.tokens
            ).diagnostics
            return RoutineInstance(
                result,
                columns,
                next((d for d in errors if d.place not in {u.place for u in usual}), None),
            )
        return RoutineInstance(result, columns)

    def _suggest(self, name: Name) -> str | None:
        """None where the routines do not claim to hold the name's dataset."""
        others = [routine.name.last.text for routine in self.library.neighbours(name)]
        return (
            (did_you_mean(name.last.text, others) or "no file under discover.routines defines it")
            if others
            else None
        )

    def as_macro_calls(
        self, statement: Statement, near: Name | None
    ) -> tuple[list[Edit], list[Routine]]:
        """In DuckDB's dialect a routine runs as it is, under a name of one part."""
        calls = list(self.library.calls(statement, near, with_helpers=True))
        edits = [Edit(call.start, call.end, quote(macro_name(found[0]))) for call, found in calls]
        return edits, self.library.needed_by(found[0] for _, found in calls)

    def macros(
        self, routines: Iterable[Routine], table_label: Callable[[Name], str]
    ) -> Iterator[tuple[Routine, Text]]:
        """What follows CREATE MACRO for each routine."""
        for routine in routines:
            name, statement = quote(macro_name(routine)), routine.statement
            if statement is None or statement.subject is None:
                parameters = ", ".join(parameter.name for parameter in routine.parameters)
                yield (
                    routine,
                    Text.made_at(
                        f"{name}({parameters}) AS {(routine.native or '').replace('$', '')}",
                        routine.place,
                    ),
                )
                continue
            for each in [*routine.helpers.values(), routine]:
                assert each.statement and each.statement.subject
                subject = each.statement.subject
                edits = self.as_macro_calls(each.statement, routine.name)[0]
                edits += renames(
                    tables_read(each),
                    lambda table: Name((Part(table_label(table), True),), table.case),
                    statement.dialect,
                )
                edits += [Edit(subject.start, subject.end, name)] * (each is routine)
                yield routine, statement.text.edited(edits, subject.start, each.statement.extent[1])


def macro_name(routine: Routine) -> str:
    return f"{routine.name} "
