"""`Transpiler`, the state of one query's rewrite, and the fidelity gaps that it can report."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

from sqlglot import exp

from napkin_core.common.files import shown
from napkin_core.common.names import Name
from napkin_core.diagnostics import Diagnostic, InputError, Place, Severity
from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.duckdb_types import operands_of
from napkin_core.sql.analyzer.scopes import Field, FromItem, Output, Projection
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.duckdb_dialect import DUCKDB
from napkin_core.sql.parser.routines import Routine
from napkin_core.sql.transpile.nodes import function_call, innermost_call, inside_from_item, size_of
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.sql_type import (
    NULL,
    UNKNOWN,
    SqlType,
    distinct_names,
    in_duckdb,
    to_sqlglot,
)

MOST_COPIED = 200_000
_SIGNS: dict[type[exp.Expr], str] = {
    **{exp.Add: "+", exp.Sub: "-", exp.Neg: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"},
    **{exp.EQ: "=", exp.NEQ: "<>", exp.GT: ">", exp.GTE: ">=", exp.LT: "<", exp.LTE: "<="},
    exp.DPipe: "||",
}
_OPERATORS: dict[type[exp.Expr], str] = {
    **{kind: f"the operator {sign}" for kind, sign in _SIGNS.items()},
    **dict.fromkeys([exp.JSONExtract, exp.JSONExtractScalar], "the path"),
    **dict.fromkeys([exp.NullSafeEQ, exp.NullSafeNEQ], "IS DISTINCT FROM"),
    **{exp.Bracket: "the subscript", exp.AtTimeZone: "AT TIME ZONE"},
}
TableName = Callable[[Name, Shape], str | Name]
"""Gives the label of the sandbox's table that stands for an input, or its name in a database."""


class OpenChoice(Diagnostic):
    """DuckDB gives one of several right answers. A test that expects that one passes."""


class LikelyChoice(OpenChoice):
    """An open choice on which engines mostly agree. It makes a test partial only if it fails."""


class EarlyError(LikelyChoice):
    """DuckDB may raise an error where the engine would not get that far."""


class AssumedAnswer(LikelyChoice):
    """The engine's answer is one of two. A test that expects the other one is partial."""


class Surrogate(Diagnostic):
    """DuckDB gives another value than the engine, but equal ones only where the engine would."""


class HashSurrogate(Surrogate):
    """A surrogate for a hash. Its values also differ, and are NULL, where the engine's would."""


class ErrorSite(NamedTuple):
    """An operation whose rule may raise an error on test rows."""

    name: str
    place: Place


class CastColumn(Column):
    """A column that the database holds in another type, so that each use of it is cast."""


class FidelityGap(NamedTuple):
    """A reason why the target's rows may not be those of the dialect's own engine."""

    position: int | None
    """The node's place in a walk of the analyzed tree, or None for a gap about whole rows."""
    diagnostic: Diagnostic


class ExecutionContext(NamedTuple):
    """What the transpiler needs for SQL that is to be run, and not only bound in a dry run."""

    variable: Callable[[str], str | None]
    """Gives the SQL for the value of a variable or a parameter."""
    macro: Callable[[Routine, tuple[SqlType, ...]], tuple[str | None, list[Diagnostic]]]
    """Defines a routine as a macro for some argument types, and gives its name and its gaps."""
    bodies: dict[str, str]
    """The SQL of each macro, followed by that of the macros that it calls."""
    error_sites: list[ErrorSite]
    """The operations of the script that may raise. An error's text has the position here."""
    prefix: str = ""
    """Keeps a macro's aliases from capturing its arguments."""
    stops: bool = False
    """If true, a value with a fidelity gap raises an error, so any rows that come are exact."""
    engine: Dialect | None = None
    """The target of a real run. None on test rows."""
    is_last: bool = False
    """No later query reads the rows of this one."""
    other_answers: Collection[str] = ()
    """The message of each `AssumedAnswer` for which the other answer is to be given."""


@dataclass(eq=False)
class Transpiler:
    """The state of rewriting one analyzed query from `dialect` to `target`, in place.

    Each rule takes it, replaces nodes through it so that their types follow them, and notes a
    fidelity gap where it cannot keep the meaning. With no `execution`, it is for a dry run.
    """

    analysis: Analysis
    table_name: TableName

    execution: ExecutionContext | None = None

    fidelity_gaps: list[FidelityGap] = field(default_factory=list)
    originals: list[exp.Expr] = field(default_factory=list)
    """The nodes of the analyzed tree, in the order of a walk."""
    positions: dict[int, int] = field(default_factory=dict)
    """The place in that walk of each node and of its replacements, by `id`."""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    aliases: dict[str, Projection] = field(default_factory=dict)
    """The select items that are used by alias. Each use is a placeholder until they are done."""
    _replacements: dict[int, exp.Expr] = field(default_factory=dict)
    _numbers: dict[int, int] = field(default_factory=dict)
    _columns: dict[FromItem, dict[Field, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        analysis = self.analysis
        self.dialect = analysis.dialect
        self.full_types = analysis.types
        self.is_real_run = bool(self.execution and self.execution.engine)
        self.target = (self.execution and self.execution.engine) or DUCKDB
        self.operation = analysis.tree
        """The node that a rule is rewriting, whose line goes into run-time errors."""
        self._copied = 0
        self._sites: dict[object, str] = {}
        self._site: tuple[exp.Expr | None, str] = None, ""
        # The analyzer has checked the fields, and DuckDB copies a struct's type at each use.
        self.hides_structs = self.execution is None and analysis.dialect.value_tables
        if self.hides_structs:
            analysis.types = {key: found.shallow for key, found in analysis.types.items()}
        self.types = analysis.types
        """By `id` of node. With `hides_structs`, only `full_types` has the fields of structs."""

    @cached_property
    def grouped(self) -> set[FromItem]:
        """The relations whose columns must be grouped by, or aggregated."""
        scopes = (selected.scope for selected in self.analysis.selects.values())
        grouped = (scope for scope in scopes if scope.is_aggregated or scope.has_groups)
        return {relation for scope in grouped for relation in scope.relations}

    def replace(self, old: exp.Expr, build: Callable[[], exp.Expr]) -> exp.Expr:
        """Replaces a node. `build` may put the old node inside the new one."""
        analysis = self.analysis
        parent, key, index = old.parent, old.arg_key, old.index
        new = build()
        if parent is None or key is None:
            analysis.tree = new
        elif index is None:
            parent.set(key, new)
        else:
            # `set` would walk the whole list.
            parent.args[key][index] = new
            new.parent, new.arg_key, new.index = parent, key, index
        analysis.kept_alive += (old, new)
        if new is not old:
            self._replacements[id(old)] = new
        if id(old) in self.positions:
            self.positions[id(new)] = self.positions[id(old)]
        if (found := analysis.types.get(id(old))) is not None:
            self.note_type(new, found)
        if old.meta_get("holds_local"):
            new.meta["holds_local"] = True
        return new

    def replace_by_cast(self, node: exp.Expr, target: SqlType, safely: bool = False) -> exp.Expr:
        return self.replace(node, lambda: self.cast(node, target, safely))

    def replace_by_stand_in(self, node: exp.Expr) -> None:
        operands = operands_of(node, self.types)
        self.replace(node, lambda: self.stand_in(operands, self.full_types[id(node)]))

    def note_gap(self, node: exp.Expr, message: str, kind: type[Diagnostic] = Diagnostic) -> None:
        """Records that the target may give another value for the node."""
        hint = None
        if not issubclass(kind, OpenChoice) and (column := self.untyped_column_in(node)):
            # No rule is chosen without the types of the operands.
            message = f"the type of {column.name} is unknown, so this use is not checked on rows"
            hint = "declare the column's type, or CAST the value"
        self._add_gap(self.positions.get(id(node)), node, message, kind, hint)

    def untyped_column_in(self, node: exp.Expr) -> exp.Expr | None:
        """A column of no known type that is an operand, or that leaves an operand without one."""
        for operand in node.iter_expressions():
            if isinstance(operand, exp.Cast) and id(operand.this) in self.analysis.coercions:
                operand = operand.this
            found = self.types.get(id(operand))
            if isinstance(operand, exp.Query) or (found and found.is_known and found != NULL):
                continue
            if isinstance(operand, exp.Column) and found is not None:
                return operand
            if column := self.untyped_column_in(operand):
                return column
        return None

    def note_row_gap(
        self, node: exp.Expr, message: str, kind: type[Diagnostic] = Diagnostic
    ) -> None:
        """Records that the target may give other rows."""
        self._add_gap(None, node, message, kind)

    def _add_gap(
        self,
        at: int | None,
        node: exp.Expr,
        text: str,
        kind: type[Diagnostic],
        hint: str | None = None,
    ) -> None:
        if self.execution is not None:
            is_told = any(gap.position == at for gap in self.fidelity_gaps[-1:])
            if is_told and at is not None and type(self.fidelity_gaps[-1].diagnostic) is Diagnostic:
                return
            gap = kind("unchecked-rows", text, self.analysis.place(node), hint, Severity.UNCHECKED)
            self.fidelity_gaps.append(FidelityGap(at, gap))

    def copy(self, node: exp.Expr) -> exp.Expr:
        """Copies a node, up to a limit, since copies of copies grow as a power of their depth."""
        self._copied += size_of(node)
        if self._copied > MOST_COPIED:
            message = "the query nests too many operations that need their operands twice"
            hint = "work out the inner ones in a CTE"
            raise InputError.at(self.analysis.place(node), "too-large", message, hint)
        return node.copy()

    def located(self, reason: str) -> str:
        """Adds the operation's place to a run-time error. The result needs no escaping.

        Equal operations get the same place, since GROUP BY has to see them as equal.
        """
        if self._site[0] is not self.operation:
            leaves = self.operation.find_all(exp.Identifier, exp.Literal)
            key = (self.name_of(self.operation), *(leaf.name for leaf in leaves))
            if key not in self._sites:
                self._sites[key] = self._new_site()
            self._site = self.operation, self._sites[key]
        return f"{reason} {self._site[1]}"

    def _new_site(self) -> str:
        assert self.execution is not None
        place, sites = self.analysis.place(self.operation), self.execution.error_sites
        if self.is_real_run:
            file = re.sub(r"[^\w./-]", "_", shown(place.file))
            return f"at {file}:{place.line}"
        sites.append(ErrorSite(self.name_of(self.operation), place))
        return f"#site{len(sites) - 1}"

    def name_of(self, node: exp.Expr) -> str:
        """What a message calls an operation: a function's name as it is written, or an operator."""
        core = innermost_call(node)
        if isinstance(core, exp.Cast):
            target = self.full_types.get(id(core), UNKNOWN).shallow.sql(self.dialect)
            return f"the cast to {target}"
        if name := self.analysis.token_text(core):
            return name.upper()
        if isinstance(core, exp.Func) and type(core) not in _OPERATORS:
            return core.sql_name()
        return _OPERATORS.get(type(core), core.key.upper())

    def note_type(self, node: exp.Expr, found: SqlType) -> None:
        """Records a node's type, also where sqlglot's generator reads it."""
        self.full_types.setdefault(id(node), found)
        self.analysis.types[id(node)] = found
        node.type = to_sqlglot(found.shallow)

    def current(self, node: exp.Expr) -> exp.Expr:
        """The node that now stands in the place of one that may have been replaced."""
        while id(node) in self._replacements:
            node = self._replacements[id(node)]
        return node

    def original(self, node: exp.Expr) -> exp.Expr:
        """The analyzed node that this one may have replaced."""
        position = self.positions.get(id(node))
        return node if position is None else self.originals[position]

    def key_type(self, value: exp.Expr) -> SqlType | None:
        """The type of a sort key, which may be the placeholder of an alias."""
        alias = self.aliases.get(value.name) if isinstance(value, exp.Placeholder) else None
        return alias.field.type if alias else self.types.get(id(value))

    def name_for(self, thing: object, prefix: str) -> str:
        """A generated alias, which is the same each time for the same object."""
        prefix = (self.execution.prefix if self.execution else "") + prefix
        return f"{prefix}{self._numbers.setdefault(id(thing), len(self._numbers) + 1)}"

    def columns_of(self, relation: FromItem) -> dict[Field, str]:
        """The names that a FROM item's columns have in the transpiled SQL."""
        if relation not in self._columns:
            output = relation.output
            names = dict(zip(output.fields, output.names_in_duckdb, strict=True))
            if not self.target.is_duckdb:
                names |= zip(output.fields, self._names_inside(relation), strict=False)
            if relation.elements:
                names = {element: f"_{n}" for n, element in enumerate(relation.elements)}
            guesses = {guess: f"_guess{n}" for n, guess in enumerate(relation.guesses.values())}
            self._columns[relation] = names | guesses
        return self._columns[relation]

    def _names_inside(self, relation: FromItem) -> list[str]:
        """The column names before an alias list renames them, which not every engine allows."""
        if relation.table:
            return relation.table[1].names
        node = relation.cte.this if relation.cte else relation.node
        inner = inside_from_item(node)
        output = self.analysis.outputs.get(id(inner))
        if output is None or isinstance(inner.unnest(), exp.Values):
            return [f"column{number + 1}" for number in range(len(relation.output.fields))]
        return self.names_of(output)

    def names_of(self, output: Output) -> list[str]:
        """BigQuery allows no brackets or dots, as in the name that DuckDB gives `sum(x)`."""
        if not self.target.value_tables:
            return output.names_in_duckdb
        return distinct_names([re.sub(r"[^\w :'=+%&<>#|-]", "_", f.name) for f in output.fields])

    def cast(self, node: exp.Expr, target: SqlType, safely: bool = False) -> exp.Expr:
        """Builds a cast, or gives the node itself if DuckDB has no such type."""
        if not self.target.is_duckdb:
            return exp.Cast(this=node, to=to_sqlglot(target).copy())
        name = in_duckdb(target.shallow if self.hides_structs else target, self.dialect)
        if name == in_duckdb(NULL, self.dialect):
            return node
        return (exp.TryCast if safely else exp.Cast)(this=node, to=_data_type(name))

    def null(self, target: SqlType) -> exp.Expr:
        found = self.cast(exp.Null(), target)
        if isinstance(found, exp.Null):  # DuckDB refuses a bare constant in ORDER BY.
            found = function_call("coalesce", exp.Null(), exp.Null())
        found.meta["is_null"] = True
        return found

    def stand_in(self, arguments: list[exp.Expr], wanted: SqlType) -> exp.Expr:
        """A NULL of the right type that reads the arguments, so that grouping is still checked."""
        if not arguments:
            return self.null(wanted)
        test = exp.Is(this=function_call("row", *arguments), expression=exp.Null())
        return exp.Case(ifs=[exp.If(this=test, true=self.null(wanted))])


def _data_type(name: str) -> exp.DataType:
    """A large one goes as plain text, which costs nothing to copy or print."""
    if name.endswith((")", "]")) and not name.startswith("DECIMAL"):
        return exp.DataType(this=exp.DType.USERDEFINED, kind=name)
    parsed = _parsed_type(name)
    return parsed.copy() if parsed.expressions else exp.DataType(**parsed.args)


@cache
def _parsed_type(name: str) -> exp.DataType:
    return exp.DataType.build(name, dialect="duckdb", udt=True)
