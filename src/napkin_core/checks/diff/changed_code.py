"""The expressions in which two versions of a query differ, and the steps that lead rows to each."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from napkin_core.diagnostics import Place
from napkin_core.sandbox.execution.steps import Step, steps_of
from napkin_core.sql.facts.expressions import branches, has_subject
from napkin_core.sql.facts.terms import operands
from napkin_core.sql.parser.parsing import span
from napkin_core.sql.parser.script import Script

MOST_CHANGES = 6


class Change(NamedTuple):
    """One place in the present query that the earlier one has otherwise."""

    place: Place
    is_small: bool
    """It is a part of one expression, and no whole clause."""
    around: exp.Expr
    """The nearest expression round the change that names a column."""
    reach: list[Step]
    """The steps after which a row has come to it."""
    tell_apart: list[Step]
    """Those after which a row has come to it with values on which the two are likely to differ."""


def changes(before: Script, after: Script) -> list[Change]:
    """Empty where the two cannot be compared part by part."""
    old, new = before.result, after.result
    if old.syntax_error or new.syntax_error or len(after.statements) != len(before.statements):
        return []
    tree = new.take_tree()
    runnable = {id(steps[0].select) for steps in steps_of(tree)}
    found = []
    for was, node in list(_differing(old.take_tree(), tree))[:MOST_CHANGES]:
        select = node if isinstance(node, exp.Select) else node.find_ancestor(exp.Select)
        while select is not None and id(select) not in runnable:
            was, node, select = None, select, select.find_ancestor(exp.Select)
        if select is not None:
            reach, further = (_steps_to(node, select, matches) for matches in (False, True))
            is_small = not isinstance(node, exp.Query | exp.With | exp.From)
            around = node
            while around.parent and around is not select and not around.find(exp.Column):
                around = around.parent
            place = after.text.place(*(span(node) or new.extent))
            found.append(
                Change(
                    place,
                    is_small,
                    around,
                    reach,
                    [*further, *_to_aggregate(node, further[-1]), *_apart(was, node, further[-1])],
                )
            )
    return found


def _differing(old: exp.Expr, new: exp.Expr) -> Iterator[tuple[exp.Expr | None, exp.Expr]]:
    if old == new:
        return
    ones, twos = list(old.iter_expressions()), list(new.iter_expressions())
    is_alike = type(old) is type(new) and [c.arg_key for c in ones] == [c.arg_key for c in twos]
    pairs = [(one, two) for one, two in zip(ones, twos, strict=False) if is_alike and one != two]
    if pairs and not isinstance(new, exp.Column | exp.Interval):
        for pair in pairs:
            yield from _differing(*pair)
    else:
        yield old, new


def _steps_to(node: exp.Expr, select: exp.Select, matches: bool) -> list[Step]:
    """The steps of a SELECT that come before a node, and then the tests of the CASEs round it.

    With `matches`, an outer join that the node depends on must find a partner too.
    """
    path = [node]
    while path[-1] is not select and path[-1].parent is not None:
        path.append(path[-1].parent)
    inside = {id(each) for each in path}
    named = {column.table.lower() for column in path[-2 if path[1:] else -1].find_all(exp.Column)}
    where, tests = select.args.get("where"), list[exp.Expr]()
    joins: list[exp.Expr] = []
    steps = [Step(select, None)]
    for clause in [*(select.args.get("joins") or ()), *filter(None, [where])]:
        condition = clause.args.get("this" if clause is where else "on")
        if clause is not where:
            is_needed = id(clause) in inside or (
                matches and not named.isdisjoint(["", clause.this.alias_or_name.lower()])
            )
            is_split = (
                condition
                and (is_needed or not clause.side)
                and clause.kind in ("", "INNER", "OUTER")
            )
            joins = [
                *joins,
                exp.Join(this=clause.this.copy(), kind="CROSS") if is_split else clause,
            ]
            steps.append(Step(select, None if is_split else clause, joins, tests))
            condition = condition if is_split else None
        for test in operands(condition, exp.And) if condition and id(condition) != id(node) else ():
            if id(test) not in inside and not (node is not select and _is_below(test, node)):
                tests = [*tests, test]
                steps.append(Step(select, test, joins, tests))
        if id(clause) in inside:
            return steps
    for test in _tests_round(path[:-1]):
        tests = [*tests, test]
        steps.append(Step(select, test, joins, tests, is_branch=True))
    return steps


def _is_below(part: exp.Expr, node: exp.Expr) -> bool:
    return any(each is part for each in node.walk())


def _tests_round(path: list[exp.Expr]) -> Iterator[exp.Expr]:
    """What must be true for CASE and IF to evaluate the first node of a path to its SELECT."""
    inside = {id(each) for each in path}
    for node in reversed(path[1:]):
        is_choice = isinstance(node, exp.Case) or (
            isinstance(node, exp.If) and not isinstance(node.parent, exp.Case)
        )
        for test, result in (
            branches(node)
            if is_choice and id(node.this if has_subject(node) else None) not in inside
            else ()
        ):
            if test is None or id(test) in inside or test.find(exp.AggFunc, exp.Window):
                break
            whole = (
                exp.EQ(this=node.this.copy(), expression=test.copy()) if has_subject(node) else test
            )
            if id(result) in inside:
                yield from operands(whole, exp.And)
                break
            yield exp.Case(ifs=[exp.If(this=whole.copy(), true=exp.Literal.number(1))]).is_(
                exp.Null()
            )


def _to_aggregate(node: exp.Expr, last: Step) -> Iterator[Step]:
    """For a changed aggregate, the tests that some row gives it a value."""
    if not isinstance(node, exp.AggFunc) or not isinstance(value := node.this, exp.Expr):
        return
    if value.find(exp.AggFunc, exp.Window, exp.Star, exp.Distinct, exp.Order, exp.IgnoreNulls):
        return
    is_choice = isinstance(value, exp.Case | exp.If) and not has_subject(value)
    first = next(iter(branches(value)))[0] if is_choice else None
    for test in operands(first, exp.And) if first else [value.copy().is_(exp.Null()).not_()]:
        last = Step(last.select, test, last.joins, [*last.conditions, test], is_branch=True)
        yield last


def _apart(old: exp.Expr | None, new: exp.Expr, last: Step) -> Iterator[Step]:
    """The test that the nearest comparison round a change gives another answer than it did."""
    while old is not None and not (
        isinstance(new, exp.Predicate | exp.Connector)
        and isinstance(old, exp.Predicate | exp.Connector)
    ):
        if new.parent is None or isinstance(new.parent, exp.Select | exp.Join | exp.AggFunc):
            return
        old, new = old.parent, new.parent
    if old is not None and not new.find(exp.AggFunc, exp.Window):
        one, two = (
            exp.Case(
                ifs=[exp.If(this=each.copy(), true=exp.Literal.number(1))],
                default=exp.Literal.number(0),
            )
            for each in (old, new)
        )
        yield Step(last.select, new, last.joins, [*last.conditions, one.neq(two)], is_branch=True)
