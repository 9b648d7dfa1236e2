"""Keeps a subquery in a branch that is not taken from raising. DuckDB runs it beforehand."""

from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from napkin_core.sql.analyzer.scopes import AnalyzedSelect
from napkin_core.sql.parser.routines import Routine
from napkin_core.sql.transpile.emulation.operations import may_raise
from napkin_core.sql.transpile.emulation.templates import bound_once, spliced
from napkin_core.sql.transpile.nodes import (
    derived,
    function_call,
    is_summary,
    named,
    own_parts,
    quoted,
    select,
)
from napkin_core.sql.transpile.transpiler import EarlyError, Transpiler

_MOST_COPIED = 2000


def guard_branches(transpiler: Transpiler, node: exp.Expr) -> None:
    for branch, tests in list(_branches(node)):
        if risky := [
            part for part in _subqueries(transpiler, branch) if _may_raise(transpiler, part)
        ]:
            guard = exp.Paren(this=spliced(*(_copy(piece) for piece in tests[:-1])))
            for part in risky:
                _guard(transpiler, node, part, guard)


def bind_subject(transpiler: Transpiler, node: exp.Expr) -> None:
    """DuckDB copies the x of `CASE x WHEN` into each branch, at each level of nesting."""
    if not (isinstance(node, exp.Case) and node.this and node.this.find(exp.Case)):
        return
    others = [part for part in node.iter_expressions() if part is not node.this]
    inner = (found for part in others for found in part.walk())
    if any(
        is_summary(p) or isinstance(p, exp.Query | exp.Placeholder) or macro_body(transpiler, p)
        for p in inner
    ):
        return

    def with_subject(names: list[exp.Expr]) -> exp.Expr:
        node.set("this", names[0])
        return node

    transpiler.replace(node, lambda: bound_once([node.this], with_subject))


def bind_arguments(transpiler: Transpiler, node: exp.Expr, routine: Routine) -> None:
    """A macro gets a copy of its argument for each use, and so would the macros in that."""
    body, arguments = macro_body(transpiler, node), list(node.expressions)
    is_nested = any(
        macro_body(transpiler, part) for argument in arguments for part in argument.walk()
    )
    if is_nested and body and "SELECT" not in body and "AGGREGATE" not in routine.traits:
        transpiler.replace(
            node, lambda: bound_once(arguments, lambda names: function_call(node.name, *names))
        )


def _copy(piece: str | exp.Expr) -> str | exp.Expr:
    return piece if isinstance(piece, str) else exp.Paren(this=piece.copy())


def _branches(node: exp.Expr) -> Iterator[tuple[exp.Expr, list[str | exp.Expr]]]:
    """Each with the pieces of the condition under which it is worked out, and a last AND."""
    tests: list[str | exp.Expr] = []
    if isinstance(node, exp.Coalesce):
        for value in [node.this, *node.expressions]:
            yield from [(value, tests)] * bool(tests)
            tests = [*tests, value, "IS NULL", "AND"]
        return
    is_case = isinstance(node, exp.Case)
    subject: list[str | exp.Expr] = [node.this, "="] if is_case and node.this else []
    for branch in node.args["ifs"] if is_case else [node]:
        yield from [(branch.this, tests)] * bool(tests)
        yield branch.args["true"], [*tests, *subject, branch.this, "AND"]
        tests = [*tests, "(", *subject, branch.this, ") IS NOT TRUE", "AND"]
    if otherwise := node.args.get("default" if is_case else "false"):
        yield otherwise, tests


def _subqueries(transpiler: Transpiler, node: exp.Expr) -> list[exp.Expr]:
    """The outermost ones, and the calls of routines that have one."""

    def is_one(part: exp.Expr) -> bool:
        return isinstance(part, exp.Query) or "SELECT" in macro_body(transpiler, part)

    return list(filter(is_one, node.walk(prune=is_one)))


def _may_raise(transpiler: Transpiler, node: exp.Expr) -> bool:
    return may_raise(node, "error(") or any(
        "error(" in macro_body(transpiler, part) for part in node.walk()
    )


def _summarises(node: exp.Expr) -> bool:
    """Moved into a subquery, it would see other rows."""
    return any(is_summary(part) or isinstance(part, exp.Placeholder) for part in own_parts(node))


def _guard(transpiler: Transpiler, choice: exp.Expr, part: exp.Expr, guard: exp.Expr) -> None:
    queries = list(part.find_all(exp.Select))
    is_long = sum(1 for _ in guard.walk()) * max(len(queries), 1) > _MOST_COPIED
    if is_long or _summarises(guard) or _summarises(part):
        transpiler.note_gap(
            choice, "DuckDB runs a subquery in a branch that is not taken", kind=EarlyError
        )
        return
    for query in queries:
        source = query.args.get("from_")
        if source is None or not isinstance(source.this, exp.Subquery):
            old = query.args.get("where")
            test = function_call("if", guard.copy(), old.this, exp.false()) if old else guard.copy()
            query.set("where", exp.Where(this=test))
    if not isinstance(part, exp.Query):
        transpiler.replace(
            part, partial(_called_if, part, guard.copy(), transpiler.name_for(part, "call"))
        )


def _called_if(macro: exp.Expr, guard: exp.Expr, alias: str) -> exp.Expr:
    names = [f"_{number}" for number in range(len(macro.expressions))]
    row = select([*map(named, macro.expressions, names), named(exp.Null(), "_")])
    row.set("where", exp.Where(this=guard))
    value = function_call(
        macro.name, *(exp.Column(this=quoted(n), table=quoted(alias)) for n in names)
    )
    return exp.Subquery(this=select([value], derived(row, alias)))


def macro_body(transpiler: Transpiler, node: exp.Expr) -> str:
    return (
        transpiler.execution.bodies.get(node.name, "")
        if transpiler.execution and isinstance(node, exp.Anonymous)
        else ""
    )


def _pasted(transpiler: Transpiler, node: exp.Expr) -> list[exp.Expr]:
    calls = (part for part in own_parts(node) if "SELECT" in macro_body(transpiler, part))
    return [part for macro in calls for part in own_parts(macro) if is_summary(part)]


def hoist_summaries(transpiler: Transpiler, node: exp.Select, selected: AnalyzedSelect) -> None:
    """Splits the SELECT in two. The inner one keeps its columns in their places, and gains more."""
    if not (transpiler.execution and transpiler.execution.bodies):
        return
    for clause in filter(None, map(node.args.get, ("having", "qualify", "order"))):
        if any(
            isinstance(s, exp.Window) or not s.find(exp.Column) for s in _pasted(transpiler, clause)
        ):
            transpiler.note_gap(
                node, "DuckDB cannot pass this summary to a routine here", is_about_rows=True
            )
    items = list(node.expressions)
    late = [bool(_pasted(transpiler, item)) for item in items]
    if not any(late):
        return
    alias, group = transpiler.name_for(selected, "summed"), node.args.get("group")
    keys = [
        items[int(k.name) - 1].this if k.is_int else k for k in (group.expressions if group else ())
    ]
    own = {transpiler.name_for(relation, "r") for relation in selected.scope.relations}
    inner = [
        named(exp.Null() if is_late else item.this, f"_{n}")
        for n, (item, is_late) in enumerate(zip(items, late, strict=True))
    ]

    def column(number: int) -> exp.Column:
        return exp.Column(this=quoted(f"_{number}"), table=quoted(alias))

    def is_early(part: exp.Expr) -> bool:
        if isinstance(part, exp.Column):
            return part.table in own
        return (is_summary(part) and part.find_ancestor(exp.Select) is node) or part in keys

    for number, item in enumerate(items):
        if not late[number]:
            item.set("this", column(number))
            continue
        for part in list(filter(is_early, item.walk(prune=is_early))):
            part.replace(column(len(inner)))
            inner.append(named(part, f"_{len(inner)}"))
    places = (
        [key.this.is_int for key in node.args["order"].expressions]
        if node.args.get("order")
        else []
    )
    is_by_place = all(places)
    if not is_by_place and (node.args.get("distinct") or any(places)):
        transpiler.note_gap(
            node, "DuckDB cannot sort by the result of this routine", is_about_rows=True
        )
    outer = ("expressions", "with_", "distinct", *(("order", "limit", "offset") * is_by_place))
    moved = {key: node.args.pop(key) for key in list(node.args) if key not in outer}
    node.set("from_", exp.From(this=derived(exp.Select(expressions=inner, **moved), alias)))
