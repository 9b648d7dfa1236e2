"""What differs in whole clauses: set operations, VALUES, and columns outside GROUP BY."""

import re
from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from napkin_core.sql.analyzer.scopes import AnalyzedSelect, Output
from napkin_core.sql.dialect import Family
from napkin_core.sql.transpile.emulation import decimals
from napkin_core.sql.transpile.emulation.coercion import DAY
from napkin_core.sql.transpile.emulation.operations import (
    category_of,
    constant_of,
    make_errors_steady,
    may_raise,
    stop,
)
from napkin_core.sql.transpile.emulation.templates import filled, pasted
from napkin_core.sql.transpile.nodes import is_summary, own_parts
from napkin_core.sql.transpile.transpiler import Transpiler
from napkin_core.sql.transpile.values import converted
from napkin_core.sql.types.sql_type import DOUBLE, NULL, SqlType

_NUMBERS = {"int", "decimal", "float", "null"}


def align_query(transpiler: Transpiler, node: exp.Expr, output: Output) -> None:
    """Once the select list is in place."""
    dialect = transpiler.dialect
    if isinstance(node, exp.Values):
        for row in node.expressions:
            for cell, field in zip(list(row.expressions), output.fields, strict=False):
                _align(
                    transpiler,
                    cell,
                    transpiler.types.get(id(cell), field.type),
                    field.type,
                )
    elif isinstance(node, exp.Select) and (whole := set_operation_of(transpiler, node)):
        targets = transpiler.analysis.outputs[id(whole)].fields
        for item, own, target in zip(node.expressions, output.fields, targets, strict=False):
            _align(
                transpiler,
                item.this,
                own.type,
                own.type if whole.args.get("by_name") else target.type,
            )
    elif isinstance(node, exp.Intersect) and isinstance(node.this, exp.Union | exp.Except):
        if dialect.set_operations_in_order:
            transpiler.note_gap(node, "DuckDB does INTERSECT before the rest", is_about_rows=True)
    if isinstance(node, exp.Select) and any(may_raise(key, "error(") for key in _window_keys(node)):
        make_errors_steady(node)
    check_clauses(transpiler, node, output)


def check_clauses(transpiler: Transpiler, node: exp.Expr, output: Output) -> None:
    """For those that have no rule on any engine."""
    dialect, limit = transpiler.dialect, node.args.get("limit")
    options = limit.args.get("limit_options") if limit else None
    if options and (options.args.get("percent") or options.args.get("with_ties")):
        transpiler.note_gap(
            limit or node,
            f"{transpiler.target.title} has nothing like this limit",
            is_about_rows=True,
        )
    if not dialect.plain_text and _compares_rows(node):
        if any(category_of(found) == "text" for found in _types_in(transpiler, node, output)):
            transpiler.note_gap(
                node, f"{dialect.title} has its own way to compare text", is_about_rows=True
            )


def _window_keys(select: exp.Select) -> Iterator[exp.Expr]:
    for part in select.walk(prune=lambda part: part is not select and isinstance(part, exp.Query)):
        if isinstance(part, exp.Window):
            yield from (key for key in part.iter_expressions() if key.arg_key != "this")


def _compares_rows(node: exp.Expr) -> bool:
    has_using = any(join.args.get("on") for join in node.args.get("joins") or ())
    return has_using or any(map(node.args.get, ("distinct", "group", "order", "windows")))


def _types_in(transpiler: Transpiler, node: exp.Expr, output: Output) -> Iterator[SqlType]:
    yield from (field.type for field in output.fields)
    if selected := transpiler.analysis.selects.get(id(node)):
        yield from (entry.field.type for entry in selected.scope.entries)


def set_operation_of(transpiler: Transpiler, node: exp.Expr) -> exp.Expr | None:
    found = None
    while isinstance(node.parent, exp.SetOperation | exp.Subquery):
        node = node.parent
        found = node if isinstance(node, exp.SetOperation) else found
    return found if id(found) in transpiler.analysis.outputs else None


def _align(transpiler: Transpiler, value: exp.Expr, own: SqlType, target: SqlType) -> None:
    sorts = {category_of(own), category_of(target)}
    if own.fields and target.fields and own != target:
        transpiler.replace(value, lambda: converted(transpiler, value, own, target))
    elif category_of(target) == "decimal" and sorts <= _NUMBERS:
        transpiler.replace(value, partial(filled, decimals.widened("$0"), lambda _: value))
    elif own.kind != target.kind and sorts <= _NUMBERS:
        transpiler.replace(value, lambda: transpiler.cast(value, target))
    elif own.is_known and own.kind not in (target.kind, "NULL") and target != NULL:
        is_day = target.kind == "DATE" and re.fullmatch(DAY, constant_of(value) or "")
        if is_day or (transpiler.dialect.strict_arguments and target.is_known):
            transpiler.replace(value, lambda: transpiler.cast(value, target))
        elif {own.family, target.family} != {Family.TEXT}:
            transpiler.note_gap(value, "DuckDB gives these values one type", is_about_rows=True)


def put_nan_first(transpiler: Transpiler, key: exp.Ordered) -> None:
    """BigQuery sorts NaN below every number, and DuckDB above."""
    value, holder = key.this, key.parent and key.parent.parent
    alias = transpiler.aliases.get(value.name) if isinstance(value, exp.Placeholder) else None
    found = alias.field.type if alias else transpiler.types.get(id(value))
    if found != DOUBLE or isinstance(holder, exp.SetOperation | exp.Subquery):
        return
    if not (isinstance(holder, exp.Select) and holder.args.get("distinct")):
        transpiler.replace(
            value, partial(filled, "if(isnan($0), CAST('-inf' AS DOUBLE), $0)", lambda _: value)
        )


def settle_bare_columns(transpiler: Transpiler, node: exp.Select, selected: AnalyzedSelect) -> None:
    """SQLite takes a bare column from the row of a lone MIN or MAX, and otherwise from any."""
    group = node.args.get("group")
    keys = [
        node.expressions[int(key.name) - 1].this if key.is_int else key
        for key in (group.expressions if group else ())
    ]
    parts = [*node.expressions, *filter(None, map(node.args.get, ("having", "order")))]
    own = {transpiler.name_for(relation, "r") for relation in selected.scope.relations}

    def is_settled(part: exp.Expr) -> bool:
        return isinstance(part, exp.Query) or bool(part.meta_get("is_aggregate")) or part in keys

    inner = [found for part in parts for found in part.walk(prune=is_settled)]
    extremes = {found for found in inner if found.meta_get("is_aggregate") in ("min", "max")}
    if not group and not any(found.meta_get("is_aggregate") for found in inner):
        return
    for column in inner:
        if isinstance(column, exp.Column) and column.table in own and column not in keys:
            transpiler.replace(column, partial(_of_the_group, column, extremes))


def _of_the_group(column: exp.Column, extremes: set[exp.Expr]) -> exp.Expr:
    parts: list[exp.Expr] = [column]
    if_varied = stop("a bare column has several values in one group")
    if len(extremes) == 1 and len((extreme := next(iter(extremes))).expressions) == 3:
        parts.append(extreme.expressions[1])
        picked = f"arg_{extreme.meta['is_aggregate']}_null($0, $1)"
        if_varied = f"if(count($1) > 0, {picked}, {if_varied})"
    return pasted(f"if(count(DISTINCT [$0]) > 1, {if_varied}, first($0))", parts)


def spell_out_grouping(transpiler: Transpiler, node: exp.Select) -> None:
    """DuckDB takes no QUALIFY after GROUP BY ALL, and most engines have no such clause."""
    group = node.args.get("group")
    if (
        group
        and group.args.get("all")
        and (node.args.get("qualify") or not transpiler.target.is_duckdb)
    ):
        keys = [
            exp.Literal.number(n) for n, item in enumerate(node.expressions, 1) if _is_key(item)
        ]
        node.set("group", exp.Group(expressions=keys) if keys else None)


def _is_key(item: exp.Expr) -> bool:
    return not any(map(is_summary, own_parts(item))) and item.find(exp.Column) is not None
