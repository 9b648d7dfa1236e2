"""Small functions that build and inspect sqlglot's nodes."""

from collections.abc import Iterator

from sqlglot import exp


def function_call(name: str, *arguments: exp.Expr) -> exp.Anonymous:
    """A DuckDB function, which sqlglot prints as it is."""
    return exp.Anonymous(this=name, expressions=list(arguments))


def size_of(node: exp.Expr) -> int:
    return sum(1 for _ in node.walk())


def is_null(node: exp.Expr) -> bool:
    """Whether `Translating.null` made it."""
    return bool(node.meta_get("is_null"))


def raw(sql: str) -> exp.Expr:
    """DuckDB's SQL, which sqlglot prints as it is."""
    return exp.Paren(this=exp.Var(this=sql))


def quoted(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)


def named(node: exp.Expr, name: str) -> exp.Alias:
    return exp.Alias(this=node, alias=quoted(name))


def select(projections: list[exp.Expr], source: exp.Expr | None = None) -> exp.Select:
    return exp.Select(expressions=projections, from_=exp.From(this=source) if source else None)


def derived(query: exp.Expr, alias: str, columns: list[str] | None = None) -> exp.Subquery:
    return exp.Subquery(this=query, alias=table_alias(alias, columns))


def table_alias(alias: str, columns: list[str] | None = None) -> exp.TableAlias:
    return exp.TableAlias(this=quoted(alias), columns=[quoted(name) for name in columns or ()])


def is_summary(node: exp.Expr) -> bool:
    kinds = (
        exp.AggFunc,
        exp.Window,
        exp.Filter,
        exp.IgnoreNulls,
        exp.RespectNulls,
        exp.WithinGroup,
    )
    return isinstance(node, kinds) or bool(node.meta_get("is_aggregate"))


def own_parts(node: exp.Expr) -> Iterator[exp.Expr]:
    """Those outside its subqueries."""
    return node.walk(prune=lambda part: isinstance(part, exp.Query))
