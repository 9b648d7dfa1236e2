"""Transpiles calls and operators. One that DuckDB cannot bind gets a stand-in of its type."""

from collections import ChainMap
from collections.abc import Callable
from functools import partial

from sqlglot import exp

from napkin_core.diagnostics import Diagnostic, Severity
from napkin_core.sql.analyzer.calls import arguments_of, function_name, positional
from napkin_core.sql.analyzer.duckdb_types import WRAPPERS, is_wrapped_by, operands_of
from napkin_core.sql.parser.routines import Routine
from napkin_core.sql.transpile.nodes import function_call
from napkin_core.sql.transpile.transpiler import FidelityGap, Transpiler
from napkin_core.sql.transpile.values import cast_by_position
from napkin_core.sql.types.sql_type import NULL, UNKNOWN, SqlType, in_duckdb

_LIKELY_TYPES = tuple(map(SqlType, ("DATE", "BIGINT", "TEXT", "TIMESTAMPTZ")))
_MOST_NESTED_CALLS = 4
_PRINTED_AS_THEY_ARE = (exp.Anonymous, exp.Cast, exp.Case, exp.If, exp.Connector, exp.Coalesce)
OPERATIONS = (exp.Func, exp.Binary, exp.Between, exp.In, exp.Neg, exp.AtTimeZone, *WRAPPERS)


def transpile_cast(transpiler: Transpiler, node: exp.Cast) -> exp.Expr:
    types = transpiler.types
    source, target = types.get(id(node.this), UNKNOWN), types[id(node)]
    if in_duckdb(target, transpiler.dialect) == in_duckdb(NULL, transpiler.dialect):
        transpiler.note_gap(node, f"DuckDB has no type like {target.sql(transpiler.dialect)}")
        return transpiler.stand_in([node.this], target)
    if source.fields and not transpiler.dialect.is_duckdb:
        return cast_by_position(transpiler, node.this, source, target)
    return transpiler.cast(node.this, target, safely=isinstance(node, exp.TryCast))


def transpile_operation(
    transpiler: Transpiler,
    node: exp.Expr,
    rewrite: Callable[[Transpiler, exp.Expr], bool] | None = None,
) -> None:
    """Keeps an operation that DuckDB binds, cast to the type that the user's engine gives."""
    analysis = transpiler.analysis
    if is_wrapped_by(node, WRAPPERS):
        return
    wanted = analysis.types[id(node)]
    _slice_for_limit(transpiler, node)
    if id(node) in analysis.routine_calls:
        transpiler.replace(node, lambda: _routine_call(transpiler, node, wanted))
        return
    if _reads_a_query(node):
        return
    is_qualified = isinstance(node, exp.Dot)
    found = None if is_qualified else analysis.context.duckdb_types.type_of(node, analysis.types)
    if found is None and not is_qualified:
        found = _with_typed_nulls(transpiler, node, wanted)
    if found is None:
        if not (rewrite and rewrite(transpiler, node)):
            _replace_by_stand_in(transpiler, node, wanted)
    elif wanted.is_known and _would_multiply(node):
        transpiler.replace(node, lambda: transpiler.stand_in(_arguments(transpiler, node), wanted))
    elif _differs(transpiler, found, wanted):
        transpiler.replace_by_cast(_with_window(node), wanted)


def _would_multiply(node: exp.Expr) -> bool:
    """sqlglot writes the arguments of some calls several times over, at each level of nesting."""
    if not _may_repeat(node) or is_wrapped_by(node, exp.Window) or isinstance(node, exp.AggFunc):
        return False
    depths = {id(node.parent): 0}
    for inner in node.dfs(prune=lambda part: isinstance(part, exp.Query)):
        if isinstance(inner, exp.Lambda):
            return False
        depths[id(inner)] = depths.get(id(inner.parent), 0) + _may_repeat(inner)
    return max(depths.values()) > _MOST_NESTED_CALLS


def _may_repeat(node: exp.Expr) -> bool:
    return isinstance(node, exp.Func) and not isinstance(node, _PRINTED_AS_THEY_ARE)


def _routine_call(transpiler: Transpiler, node: exp.Expr, wanted: SqlType) -> exp.Expr:
    routine = transpiler.analysis.routine_calls[id(node)]
    if transpiler.execution is None:
        operands = positional(transpiler.analysis, routine, arguments_of(node))
        stand_in = transpiler.stand_in([operand.node for operand in operands], wanted)
        return function_call("any_value", stand_in) if "AGGREGATE" in routine.traits else stand_in
    call, gaps = macro_call(transpiler, node, routine)
    position = transpiler.positions.get(id(node))
    transpiler.fidelity_gaps += [FidelityGap(position, gap) for gap in gaps]
    return call or transpiler.null(wanted)


def macro_call(
    transpiler: Transpiler, node: exp.Expr, routine: Routine
) -> tuple[exp.Expr | None, list[Diagnostic]]:
    """The call of the macro that runs a user's routine, if there is one, and its fidelity gaps."""
    assert transpiler.execution is not None
    operands = positional(transpiler.analysis, routine, arguments_of(node))
    name, gaps = transpiler.execution.macro(routine, tuple(operand.type for operand in operands))
    return function_call(name, *(operand.node for operand in operands)) if name else None, gaps


def _with_typed_nulls(transpiler: Transpiler, node: exp.Expr, wanted: SqlType) -> SqlType | None:
    """A NULL or a parameter takes its type from the call, where DuckDB may not choose one."""
    types = transpiler.types
    untyped = [operand for operand in _arguments(transpiler, node) if types[id(operand)] == NULL]
    for candidate in (wanted, *_LIKELY_TYPES) if untyped else ():
        supposed = ChainMap({id(operand): candidate for operand in untyped}, types)
        if found := transpiler.analysis.context.duckdb_types.type_of(node, supposed):
            for operand in untyped:
                transpiler.note_type(transpiler.replace_by_cast(operand, candidate), candidate)
            return found
    return None


def _slice_for_limit(transpiler: Transpiler, node: exp.Expr) -> None:
    """ARRAY_AGG(x LIMIT n) is a slice of the whole array."""
    core = node.this if isinstance(node, exp.IgnoreNulls | exp.RespectNulls) else node
    if not isinstance(core, exp.ArrayAgg) or not isinstance(core.this, exp.Limit):
        return
    count = core.this.expression
    core.set("this", core.this.this)
    whole, first = _with_window(node), exp.Literal.number(1)
    transpiler.replace(whole, lambda: function_call("list_slice", whole, first, count))


def _with_window(call: exp.Expr) -> exp.Expr:
    return call.parent if call.parent and is_wrapped_by(call, exp.Window) else call


def _reads_a_query(node: exp.Expr) -> bool:
    if isinstance(node, exp.In):
        return bool(node.args.get("query"))
    if isinstance(node, exp.Exists | exp.Array):
        return any(isinstance(child, exp.Query) for child in node.iter_expressions())
    other = node.args.get("expression")
    return isinstance(other, exp.Any | exp.All) and isinstance(other.this.unnest(), exp.Query)


def _differs(transpiler: Transpiler, found: SqlType, wanted: SqlType) -> bool:
    dialect = transpiler.dialect
    is_flat = wanted.is_known and not any(part.kind == "STRUCT" for part in wanted.walk())
    if dialect.is_duckdb or not is_flat or wanted.kind == "NULL" or wanted.approximate:
        return False
    return found.kind != wanted.kind and in_duckdb(found, dialect) != in_duckdb(wanted, dialect)


def _arguments(transpiler: Transpiler, node: exp.Expr) -> list[exp.Expr]:
    return operands_of(node.expression if isinstance(node, exp.Dot) else node, transpiler.types)


def _replace_by_stand_in(transpiler: Transpiler, node: exp.Expr, wanted: SqlType) -> None:
    analysis, core = transpiler.analysis, innermost_call(node, WRAPPERS)
    arguments, ids = _arguments(transpiler, node), {id(node), id(core)}
    if transpiler.execution:
        message = _unknown_call(transpiler, node, core, arguments).message
        transpiler.note_gap(node, message.removesuffix(", so this call is not checked"))
    is_verified = bool(ids & analysis.verified)
    is_typed = all(transpiler.types[id(argument)].is_known for argument in arguments)
    if not is_verified and (is_typed or _is_unknown(transpiler, core)):
        gap = _unknown_call(transpiler, node, core, arguments)
        if all(reported.place != gap.place for reported in analysis.diagnostics):
            transpiler.diagnostics.append(gap)
    is_aggregate = isinstance(core, exp.AggFunc) or isinstance(node, exp.Filter | exp.WithinGroup)
    if is_aggregate or ids & analysis.aggregates or is_wrapped_by(node, exp.Window):
        stand_in = partial(transpiler.stand_in, arguments, wanted)
        transpiler.replace(node, lambda: function_call("any_value", stand_in()))
        return
    if isinstance(core, exp.Anonymous) and not is_verified and arguments:
        # An unknown function may be an aggregate, so its arguments say nothing about grouping.
        arguments = []
        if isinstance(node.find_ancestor(exp.Group, exp.Select), exp.Group):
            analysis.has_undecided_names = True
    transpiler.replace(node, lambda: transpiler.stand_in(arguments, wanted))


def innermost_call(node: exp.Expr, wrappers: tuple[type[exp.Expr], ...]) -> exp.Expr:
    while isinstance(node, wrappers):
        node = node.this
    return node.expression if isinstance(node, exp.Dot) else node


def _is_unknown(transpiler: Transpiler, core: exp.Expr) -> bool:
    engine = transpiler.analysis.context.duckdb_types.engine
    return isinstance(core, exp.Anonymous) and engine.lacks_function(function_name(core))


def _unknown_call(
    transpiler: Transpiler, node: exp.Expr, core: exp.Expr, arguments: list[exp.Expr]
) -> Diagnostic:
    analysis, dialect = transpiler.analysis, transpiler.dialect
    start, end = core.meta_get("start"), core.meta_get("end")
    place = analysis.place(node) if start is None else analysis.text.place(start, end + 1)
    name = analysis.token_text(core) or f"this {core.key.upper()}"
    if _is_unknown(transpiler, core) and dialect.is_duckdb:
        return Diagnostic("unknown-function", f"DuckDB has no function {name}", place)
    types = ", ".join(analysis.types[id(argument)].sql(dialect) for argument in arguments)
    subject = name if _is_unknown(transpiler, core) or not types else f"{name} on {types}"
    message = f"DuckDB has nothing like {subject}, so this call is not checked"
    hint = "CAST its result so that what follows is checked"
    if analysis.types[id(node)].is_known or isinstance(node.parent, exp.Cast):
        hint = "the names in its arguments are checked, and so is what follows"
    return Diagnostic("unchecked-function", message, place, hint, Severity.UNCHECKED)
