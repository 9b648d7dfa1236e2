"""The statements that prepare a script's query: variables and INSERTs."""

from typing import NamedTuple

from sqlglot import exp

from napkin_core.sql.parser.parsing import parse
from napkin_core.sql.parser.statements import Statement
from napkin_core.sql.parser.tokens import word
from napkin_core.sql.types.sql_type import SqlType, from_sqlglot

_ONE_ROW = exp.From(this=exp.Subquery(this=exp.Select(expressions=[exp.Null()])))


class Assignment(NamedTuple):
    names: list[str]
    declared: SqlType | None
    value: exp.Select | None
    is_new: bool


class Insertion(NamedTuple):
    columns: list[str]
    query: exp.Expr
    is_by_name: bool


def read_assignments(statement: Statement) -> list[Assignment] | None:
    tree = None if statement.syntax_error else statement.take_tree()
    found = []
    for item in tree.expressions if isinstance(tree, exp.Declare | exp.Set) else ():
        kind = item.args.get("kind")
        if isinstance(tree, exp.Declare):
            names, value = item.this, item.args.get("default")
        elif isinstance(item.this, exp.EQ) and item.this.this.name:
            names, value = [item.this.this], item.this.expression
        elif isinstance(item.this, exp.EQ) and isinstance(item.this.this, exp.Tuple):
            row = item.this.expression
            found += [
                Assignment(
                    [name.name.lower()], None, exp.Select(expressions=[_member(row, n)]), False
                )
                for n, name in enumerate(item.this.this.expressions)
            ]
            continue
        else:
            return None
        declared = from_sqlglot(kind, statement.dialect) if isinstance(kind, exp.Expr) else None
        query = exp.Select(expressions=[value]) if value else None
        found.append(
            Assignment(
                [n.name.lower() for n in names], declared, query, isinstance(tree, exp.Declare)
            )
        )
    return found or None


def _member(row: exp.Expr, position: int) -> exp.Expr:
    return exp.Bracket(this=row.copy(), expressions=[exp.Literal.number(position)], offset=0)


def read_assertion(statement: Statement) -> exp.Expr | None:
    """Of `ASSERT condition AS 'why'`, a query with that condition."""
    tokens = statement.tokens
    if word(tokens[0]) != "ASSERT" or len(tokens) < 2:
        return None
    end = -2 if len(tokens) > 3 and word(tokens[-2]) == "AS" else len(tokens)
    condition = parse(tokens[1:end], statement.text, statement.dialect)
    return exp.Select(
        expressions=[exp.Null()], from_=_ONE_ROW.copy(), where=exp.Where(this=condition)
    )


def read_insertion(statement: Statement) -> Insertion | None:
    """None for any write but a plain INSERT."""
    tree = None if statement.syntax_error else statement.take_tree()
    if not isinstance(tree, exp.Insert) or not isinstance(tree.expression, exp.Query | exp.Values):
        return None
    if any(tree.args.get(key) for key in ("conflict", "alternative", "overwrite")):
        return None
    query: exp.Expr = tree.expression.pop()
    if tree.args.get("with_"):
        query = exp.Select(expressions=[exp.Star()], from_=exp.From(this=exp.Subquery(this=query)))
        query.set("with_", tree.args["with_"])
    return Insertion(
        [name.name for name in tree.this.expressions], query, bool(tree.args.get("by_name"))
    )
