"""The translation of version 0.1.0. It is never run: only that version's fingerprints need it."""

import re
from collections.abc import Iterable
from dataclasses import replace

from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from napkin_core.columns.model import UNKNOWN_SHAPE
from napkin_core.columns.types import from_sqlglot, in_duckdb, to_sqlglot
from napkin_core.dialects.model import Dialect
from napkin_core.names import Name
from napkin_core.project.entries import Table
from napkin_core.running.context import RunContext
from napkin_core.sql.parsing import parse
from napkin_core.sql.resolve.analysis import Input
from napkin_core.sql.resolve.queries import resolve
from napkin_core.sql.tokens import tokenize
from napkin_core.text import Text

MOST_NESTED_DIVISIONS = 12
"""Each doubles the text, and that version did not get through many more."""


def translated(run: RunContext, table: Table, text: Text, earlier: Iterable[Text]) -> Text:
    source, target = run.project.dialect, run.project.backend.dialect
    if source is target:
        return text
    tree = parse(tokenize(text, source), text, source)
    with run.translator.lock:
        _annotate(run, table, tree, text)
    for node in reversed(list(tree.dfs())):
        _rewrite(node, source, target)
    try:
        sql = tree.sql(target.sqlglot, pretty=True, unsupported_level=ErrorLevel.RAISE)
    except (SqlglotError, AttributeError, LookupError, TypeError, ValueError):
        # That version refused it too, so no mark has its fingerprint.
        return text
    return Text.made_at(sql, text.locate(0))


def _annotate(run: RunContext, table: Table, tree: exp.Expr, text: Text) -> None:
    dry_runs, entries = run.dry_runs, run.dry_runs.by_db_name

    def find_table(name: Name) -> Input:
        return Input(name, dry_runs.shape_of(entries[name]) if name in entries else UNKNOWN_SHAPE)

    query = tree if isinstance(tree, exp.Query) else tree.expression
    if isinstance(query, exp.Query):
        pairs = list(zip(query.walk(), query.copy().walk(), strict=True))
        context = dry_runs.binder(table, lambda: UNKNOWN_SHAPE).context
        types = resolve(pairs[0][1], text, replace(context, find_table=find_table)).types
        for node, twin in pairs:
            if id(twin) in types and not isinstance(node.parent, exp.Bracket):
                node.type = to_sqlglot(types[id(twin)].shallow)


def _rewrite(node: exp.Expr, source: Dialect, target: Dialect) -> None:
    if isinstance(node, exp.Cast) and target.is_duckdb:
        found = from_sqlglot(node.to, source)
        if found.kind in ("DECIMAL", "BIGDECIMAL", "BIGINT", "DOUBLE"):
            node.set("to", exp.DataType.build(in_duckdb(found, source), "duckdb"))
    elif isinstance(node, exp.Div) and source.strict_arguments and target.is_duckdb:
        _rewrite_division(node)
    elif isinstance(node, exp.Like) and source.name == "sqlite":
        node.replace(exp.ILike(**node.args))
    elif isinstance(node, exp.Like) and target.name == "sqlite" and source.plain_text:
        pattern = re.sub(r"[*?[]", r"[\g<0>]", node.expression.name)
        literal = exp.Literal.string(pattern.replace("%", "*").replace("_", "?"))
        glob = exp.Glob(this=node.this, expression=literal)
        node.replace(exp.Paren(this=exp.Not(this=glob)) if node.args.get("negate") else glob)
    elif isinstance(node, exp.DateAdd | exp.DateSub | exp.DateTrunc) and target.name != "sqlite":
        if node.is_type("date"):
            node.replace(cast := exp.Cast(to=exp.DataType.build("date")))
            cast.set("this", node)


def _rewrite_division(division: exp.Div) -> None:
    divisor = division.expression
    is_guarded = isinstance(divisor, exp.Nullif) and divisor.expression.name == "0"
    is_huge = len(list(division.find_all(exp.Div))) > 2**MOST_NESTED_DIVISIONS
    if is_guarded or is_huge or (divisor.is_number and divisor.to_py()):
        return
    error = exp.Anonymous(this="error", expressions=[exp.Literal.string("division by zero")])
    is_zero = exp.and_(divisor.eq(0), exp.Paren(this=division.this.copy()).is_(exp.null()).not_())
    checked = exp.Case(ifs=[exp.If(this=is_zero, true=error)], default=divisor)
    checked.type = divisor.type
    division.set("expression", checked)
