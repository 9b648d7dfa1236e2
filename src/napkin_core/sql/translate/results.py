"""The names and types under which a real run stores a translated query's columns."""

from sqlglot import exp

from napkin_core.columns.model import Shape
from napkin_core.columns.types import in_duckdb
from napkin_core.dialects.model import Dialect
from napkin_core.names import Case
from napkin_core.sql.translate.faithful.model import sort_of


def fold_names(tree: exp.Expr, source: Dialect, target: Dialect) -> None:
    """On PostgreSQL, a column that was named with no quotes can be read with none."""
    if source.columns is Case.IGNORED and target.columns is Case.LOWERED:
        for name in tree.find_all(exp.Identifier):
            if not name.quoted and not isinstance(name.parent, exp.Table):
                name.set("this", name.name.lower())


def settle_columns(tree: exp.Expr, shape: Shape, source: Dialect, target: Dialect) -> None:
    """Of a translated query. DuckDB holds the literal 1 in fewer bits than most engines."""
    while isinstance(tree, exp.SetOperation | exp.Subquery):
        tree = tree.this
    for item, column in zip(tree.expressions, shape.columns, strict=False):
        if not isinstance(item, exp.Alias):
            continue
        is_raised = source.columns is Case.RAISED and item.alias.isupper()
        if is_raised and target.columns is Case.LOWERED:
            item.args["alias"].set("this", item.alias.lower())
        is_typed = isinstance(item.this, exp.Cast) or item.this.meta_get("has_own_type")
        is_whole = sort_of(column.type) == "int" and not column.type.approximate
        if is_whole and not is_typed and not target.quoted_strings:
            name = in_duckdb(column.type, source) if target.is_duckdb else "BIGINT"
            if target.is_duckdb or column.type.kind == "BIGINT":
                item.set("this", exp.Cast(this=item.this, to=exp.DataType.build(name, "duckdb")))
