"""Makes DuckDB answer as the dialect's engine would, and says where it cannot."""

from functools import partial

from sqlglot import exp
from sqlglot.errors import ErrorLevel, ParseError

from napkin_core.sql.analyzer.calls import arguments_of, in_order
from napkin_core.sql.analyzer.duckdb_types import WRAPPERS, operands_of
from napkin_core.sql.dialects.bigquery.emulation import BIGQUERY
from napkin_core.sql.dialects.postgres.emulation import POSTGRES, REDSHIFT
from napkin_core.sql.dialects.shared_emulation import COMMON
from napkin_core.sql.dialects.sqlite.emulation import SQLITE
from napkin_core.sql.known_dialects import DUCKDB
from napkin_core.sql.transpile.calls import check_operation
from napkin_core.sql.transpile.emulation.coercion import is_all
from napkin_core.sql.transpile.emulation.core import CORE
from napkin_core.sql.transpile.emulation.guards import bind_subject, guard_branches
from napkin_core.sql.transpile.emulation.operations import (
    NotEmulated,
    Operation,
    as_instant,
    constant_of,
    sort_of,
)
from napkin_core.sql.transpile.transpiler import Transpiler
from napkin_core.sql.transpile.values import converted
from napkin_core.sql.types.sql_type import DOUBLE

_RULES = {"postgres": POSTGRES, "redshift": REDSHIFT, "sqlite": SQLITE, "bigquery": BIGQUERY}
_FINISHERS = (exp.Window, exp.Escape, *WRAPPERS)
_NO_OPERATIONS = (
    *(exp.Literal, exp.RawString, exp.National, exp.Heredoc, exp.ByteString, exp.HexString),
    *(exp.Null, exp.Boolean, exp.Placeholder, exp.Parameter, exp.Paren, exp.Struct, exp.Tuple),
)
_HELD_AS_THEY_COME = ("decimal", "array", "struct", "json", "other", "null")


def emulate(t: Transpiler, node: exp.Expr) -> bool:
    """True if the node needs no more translating. Its children have had theirs."""
    if isinstance(node, exp.Literal):
        _type_fraction(t, node)
    if id(node) in t.analysis.own_calls:
        _pass_structs_by_position(t, node)
    if isinstance(node, _NO_OPERATIONS) or _is_member(t, node) or id(node) in t.analysis.own_calls:
        return False
    is_finished_later = isinstance(node.parent, _FINISHERS) and node.arg_key == "this"
    if is_finished_later or isinstance(node, exp.WeekStart) or is_all(node):
        return True
    try:
        _rewrite(t, node)
    except NotEmulated as unsure:
        if not _is_in_a_message(node):
            t.doubt(node, str(unsure) or why_unsure(t, node))
        if not _can_be_printed(node):
            t.put(
                node,
                lambda: t.stand_in(operands_of(node, t.analysis.types), t.full_types[id(node)]),
            )
            return True
        if isinstance(node, exp.Window):
            check_operation(t, node.this)
        return False
    if isinstance(node, exp.Case | exp.If | exp.Coalesce):
        guard_branches(t, node)
        bind_subject(t, node)
    return not isinstance(node, exp.ExplodingGenerateSeries)


def _can_be_printed(node: exp.Expr) -> bool:
    """For some calls sqlglot parses what it has printed, and it cannot parse a rule's SQL."""
    try:
        node.sql(DUCKDB.sqlglot, unsupported_level=ErrorLevel.IGNORE)
    except ParseError:
        return False
    return True


def rewrite_if_known(t: Transpiler, node: exp.Expr) -> bool:
    """For a dry run, which needs a rule only where sqlglot's translation does not bind."""
    is_settled = t.analysis.dialect.is_duckdb or (
        t.hides_structs and id(node) in t.analysis.verified
    )
    if is_settled or isinstance(node.parent, _FINISHERS):
        return False
    try:
        return t.analysis.types[id(node)].is_known and _rewrite(t, node)
    except NotEmulated:
        return False


def _rewrite(t: Transpiler, node: exp.Expr) -> bool:
    """False where only the operands have changed."""
    c = Operation(t, node)
    check_text(c)
    template = _RULES.get(c.dialect.name, COMMON if c.dialect.plain_text else CORE).apply(c)
    new = node
    if template is None:
        c.apply_edits()
    else:
        is_cast = not c.has_exact_type and sort_of(c.type) not in _HELD_AS_THEY_COME
        whole = _as_result(c, template) if is_cast and c.type.kind != "TEXT" else template
        new = t.put(node, lambda: c.fill_whole(whole))
        new.meta["is_rewritten"] = True
    is_typed = c.name in ("add", "sub", "mul") if template is None else not c.has_exact_type
    new.meta.update(scale=c.scale if sort_of(c.type) == "decimal" else None, has_own_type=is_typed)
    new.meta["is_mixed"] = node.meta_get("is_mixed")
    return template is not None


def _as_result(c: Operation, template: str) -> str:
    is_in_utc = c.dialect.value_tables and all(operand.sort != "null" for operand in c.args)
    if is_in_utc and sort_of(c.type) == "instant":
        return as_instant(template)
    return c.cast(template, c.type)


def check_text(c: Operation) -> None:
    if not c.dialect.plain_text and c.name not in ("case", "if", "coalesce"):
        nodes = [operand.node for operand in c.args]
        nodes += c.node.find_all(exp.Column) if exp.Window in c.modifiers else []
        types = (c.t.analysis.types.get(id(node)) for node in nodes)
        if any(found and sort_of(found) == "text" for found in types) and c.name != "cast":
            raise NotEmulated(f"{c.dialect.title} has its own way to compare text")


def _type_fraction(t: Transpiler, node: exp.Literal) -> None:
    """DuckDB would take 0.1 for a decimal."""
    if t.analysis.types[id(node)] == DOUBLE:
        new = t.put(node, lambda: t.cast(exp.Literal.string(node.name), DOUBLE))
        new.meta.update(constant=constant_of(node), has_own_type=True)


def _pass_structs_by_position(t: Transpiler, node: exp.Expr) -> None:
    routine = t.analysis.own_calls[id(node)]
    arguments = in_order(t.analysis, routine, arguments_of(node))
    for (value, found), parameter in zip(arguments, routine.parameters, strict=False):
        if found.fields and parameter.type.fields and found != parameter.type:
            t.put(value, partial(converted, t, value, found, parameter.type))


def _is_in_a_message(node: exp.Expr) -> bool:
    holder = node.find_ancestor(exp.Anonymous)
    return holder is not None and holder.name.lower() == "error"


def _is_member(t: Transpiler, node: exp.Expr) -> bool:
    if isinstance(node, exp.Bracket):
        holder = t.analysis.types.get(id(node.this))
        return (
            holder is not None
            and holder.kind in ("STRUCT", "JSON")
            and t.analysis.dialect.value_tables
        )
    return isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier)


def why_unsure(t: Transpiler, node: exp.Expr) -> str:
    analysis, core = t.analysis, node
    while isinstance(core, _FINISHERS):
        core = core.this
    core = core.expression if isinstance(core, exp.Dot) else core
    start, end = core.meta_get("start"), core.meta_get("end")
    name = analysis.text.value[start : end + 1] if start is not None else f"this {core.key.upper()}"
    types = [analysis.types.get(id(child)) for child in core.iter_expressions()]
    listed = ", ".join(found.sql(analysis.dialect) for found in types if found)
    subject = f"{name} on {listed}" if listed else name
    return f"{t.target.title} may not work out {subject} as {analysis.dialect.title} does"
