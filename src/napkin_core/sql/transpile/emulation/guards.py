"""Keeps a subquery in a branch that is not taken from raising. DuckDB runs it beforehand."""

from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from napkin_core.sql.parser.routines import Routine
from napkin_core.sql.transpile.emulation.hoisting import is_summary, macro_body, own_parts
from napkin_core.sql.transpile.emulation.operations import may_raise
from napkin_core.sql.transpile.emulation.templates import bound_once, spliced
from napkin_core.sql.transpile.transpiler import (
    EarlyError,
    Transpiler,
    derived,
    function_call,
    named,
    quoted,
    select,
)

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

    transpiler.put(node, lambda: bound_once([node.this], with_subject))


def bind_arguments(transpiler: Transpiler, node: exp.Expr, routine: Routine) -> None:
    """A macro gets a copy of its argument for each use, and so would the macros in that."""
    body, arguments = macro_body(transpiler, node), list(node.expressions)
    is_nested = any(
        macro_body(transpiler, part) for argument in arguments for part in argument.walk()
    )
    if is_nested and body and "SELECT" not in body and "AGGREGATE" not in routine.traits:
        transpiler.put(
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
        transpiler.put(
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
