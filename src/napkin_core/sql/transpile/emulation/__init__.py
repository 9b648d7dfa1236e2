"""Makes DuckDB answer as the dialect's engine would, and says where it cannot."""

from functools import lru_cache, partial

from sqlglot import exp
from sqlglot.errors import ErrorLevel, ParseError

from napkin_core.sql.analyzer.calls import arguments_of, positional
from napkin_core.sql.analyzer.duckdb_types import WRAPPERS, operands_of
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.duckdb_dialect import DUCKDB
from napkin_core.sql.transpile.calls import check_operation
from napkin_core.sql.transpile.emulation.coercion import is_all
from napkin_core.sql.transpile.emulation.core import CORE
from napkin_core.sql.transpile.emulation.operations import (
    NotEmulated,
    Operation,
    RuleSet,
    as_instant,
    category_of,
    constant_of,
)
from napkin_core.sql.transpile.emulation.subqueries import bind_subject, guard_branches
from napkin_core.sql.transpile.transpiler import Transpiler
from napkin_core.sql.transpile.values import converted
from napkin_core.sql.types.sql_type import DOUBLE

_FINISHERS = (exp.Window, exp.Escape, *WRAPPERS)
_NO_OPERATIONS = (
    *(exp.Literal, exp.RawString, exp.National, exp.Heredoc, exp.ByteString, exp.HexString),
    *(exp.Null, exp.Boolean, exp.Placeholder, exp.Parameter, exp.Paren, exp.Struct, exp.Tuple),
)
_HELD_AS_THEY_COME = ("decimal", "array", "struct", "json", "other", "null")


def emulate(transpiler: Transpiler, node: exp.Expr) -> bool:
    """True if the node needs no more translating. Its children have had theirs."""
    if isinstance(node, exp.Literal):
        _type_fraction(transpiler, node)
    if id(node) in transpiler.analysis.routine_calls:
        _pass_structs_by_position(transpiler, node)
    if (
        isinstance(node, _NO_OPERATIONS)
        or _is_member(transpiler, node)
        or id(node) in transpiler.analysis.routine_calls
    ):
        return False
    is_finished_later = isinstance(node.parent, _FINISHERS) and node.arg_key == "this"
    if is_finished_later or isinstance(node, exp.WeekStart) or is_all(node):
        return True
    try:
        _rewrite(transpiler, node)
    except NotEmulated as unsure:
        if not _is_in_a_message(node):
            transpiler.note_gap(node, str(unsure) or why_unsure(transpiler, node))
        if not _can_be_printed(node):
            transpiler.replace(
                node,
                lambda: transpiler.stand_in(
                    operands_of(node, transpiler.types), transpiler.full_types[id(node)]
                ),
            )
            return True
        if isinstance(node, exp.Window):
            check_operation(transpiler, node.this)
        return False
    if isinstance(node, exp.Case | exp.If | exp.Coalesce):
        guard_branches(transpiler, node)
        bind_subject(transpiler, node)
    return not isinstance(node, exp.ExplodingGenerateSeries)


def _can_be_printed(node: exp.Expr) -> bool:
    """For some calls sqlglot parses what it has printed, and it cannot parse a rule's SQL."""
    try:
        node.sql(DUCKDB.sqlglot, unsupported_level=ErrorLevel.IGNORE)
    except ParseError:
        return False
    return True


def rewrite_if_known(transpiler: Transpiler, node: exp.Expr) -> bool:
    """For a dry run, which needs a rule only where sqlglot's translation does not bind."""
    is_settled = transpiler.dialect.is_duckdb or (
        transpiler.hides_structs and id(node) in transpiler.analysis.verified
    )
    if is_settled or isinstance(node.parent, _FINISHERS):
        return False
    try:
        return transpiler.types[id(node)].is_known and _rewrite(transpiler, node)
    except NotEmulated:
        return False


@lru_cache(maxsize=16)
def _rules_of(dialect: Dialect) -> RuleSet:
    rules = RuleSet(CORE)
    dialect.add_emulation(rules)
    return rules


def _rewrite(transpiler: Transpiler, node: exp.Expr) -> bool:
    """False where only the operands have changed."""
    call = Operation(transpiler, node)
    check_text(call)
    template = _rules_of(call.dialect).apply(call)
    new = node
    if template is None:
        call.apply_edits()
    else:
        is_cast = not call.has_exact_type and category_of(call.type) not in _HELD_AS_THEY_COME
        whole = _as_result(call, template) if is_cast and call.type.kind != "TEXT" else template
        new = transpiler.replace(node, lambda: call.fill_whole(whole))
        new.meta["is_rewritten"] = True
    is_typed = call.name in ("add", "sub", "mul") if template is None else not call.has_exact_type
    new.meta.update(
        scale=call.scale if category_of(call.type) == "decimal" else None, has_own_type=is_typed
    )
    new.meta["is_mixed"] = node.meta_get("is_mixed")
    return template is not None


def _as_result(call: Operation, template: str) -> str:
    is_in_utc = call.dialect.value_tables and all(
        operand.category != "null" for operand in call.args
    )
    if is_in_utc and category_of(call.type) == "instant":
        return as_instant(template)
    return call.cast(template, call.type)


def check_text(call: Operation) -> None:
    if not call.dialect.plain_text and call.name not in ("case", "if", "coalesce"):
        nodes = [operand.node for operand in call.args]
        nodes += call.node.find_all(exp.Column) if exp.Window in call.modifiers else []
        types = (call.transpiler.types.get(id(node)) for node in nodes)
        if any(found and category_of(found) == "text" for found in types) and call.name != "cast":
            raise NotEmulated(f"{call.dialect.title} has its own way to compare text")


def _type_fraction(transpiler: Transpiler, node: exp.Literal) -> None:
    """DuckDB would take 0.1 for a decimal."""
    if transpiler.types[id(node)] == DOUBLE:
        new = transpiler.replace(
            node, lambda: transpiler.cast(exp.Literal.string(node.name), DOUBLE)
        )
        new.meta.update(constant=constant_of(node), has_own_type=True)


def _pass_structs_by_position(transpiler: Transpiler, node: exp.Expr) -> None:
    routine = transpiler.analysis.routine_calls[id(node)]
    arguments = positional(transpiler.analysis, routine, arguments_of(node))
    for (value, found), parameter in zip(arguments, routine.parameters, strict=False):
        if found.fields and parameter.type.fields and found != parameter.type:
            transpiler.replace(value, partial(converted, transpiler, value, found, parameter.type))


def _is_in_a_message(node: exp.Expr) -> bool:
    holder = node.find_ancestor(exp.Anonymous)
    return holder is not None and holder.name.lower() == "error"


def _is_member(transpiler: Transpiler, node: exp.Expr) -> bool:
    if isinstance(node, exp.Bracket):
        holder = transpiler.types.get(id(node.this))
        return (
            holder is not None
            and holder.kind in ("STRUCT", "JSON")
            and transpiler.dialect.value_tables
        )
    return isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier)


def why_unsure(transpiler: Transpiler, node: exp.Expr) -> str:
    analysis, core = transpiler.analysis, node
    while isinstance(core, _FINISHERS):
        core = core.this
    core = core.expression if isinstance(core, exp.Dot) else core
    start, end = core.meta_get("start"), core.meta_get("end")
    name = analysis.text.value[start : end + 1] if start is not None else f"this {core.key.upper()}"
    types = [analysis.types.get(id(child)) for child in core.iter_expressions()]
    listed = ", ".join(found.sql(analysis.dialect) for found in types if found)
    subject = f"{name} on {listed}" if listed else name
    return f"{transpiler.target.title} may not work out {subject} as {analysis.dialect.title} does"
