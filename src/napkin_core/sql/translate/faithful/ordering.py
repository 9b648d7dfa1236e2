"""Where a query leaves the order open, rows come as nested loops over its FROM would give them.

BigQuery does so on a few rows, and tests that passed there rely on it. DuckDB's joins do not.
"""

from sqlglot import exp

from napkin_core.sql.resolve.model import Selected
from napkin_core.sql.translate.state import Transpiler, call, derived, named, quoted, raw, select

_PLACE = "napkin place"


def keeps_order(t: Transpiler, node: exp.Expr | None) -> bool:
    """Asked of a SELECT, before any of it is translated."""
    selected = t.analysis.selects.get(id(node))
    if not (node and selected and t.rows and t.analysis.dialect.value_tables):
        return False
    if not t.target.is_duckdb:
        return False
    relations = selected.scope.relations
    is_plain = all(relation.node.find_ancestor(exp.Select) is node for relation in relations)
    holder = node.find_ancestor(exp.With)
    if not is_plain or (holder and holder.args.get("recursive")):
        return False
    if node.meta_get("is_numbered"):
        return bool(relations)
    return len(relations) > 1 and any(relation.elements for relation in relations)


def numbered(source: exp.Expr, alias: str) -> exp.Expr:
    return derived(select([exp.Star(), named(raw("row_number() OVER ()"), _PLACE)], source), alias)


def places(t: Transpiler, node: exp.Expr) -> list[exp.Expr]:
    """The keys that give a SELECT's joined rows their order."""
    if not node.meta_get("keeps_order"):
        return []
    return [
        exp.Column(this=quoted(_PLACE), table=quoted(t.name_for(relation, "r")))
        for relation in t.analysis.selects[id(node)].scope.relations
    ]


def put_in_order(t: Transpiler, node: exp.Select, selected: Selected) -> None:
    """A group comes where its first row does."""
    keys, scope = places(t, node), selected.scope
    if not keys or node.args.get("order") or isinstance(node.parent, exp.SetOperation):
        return
    group = node.args.get("group")
    if node.args.get("distinct"):
        if group or scope.is_aggregated or node.find(exp.Window):
            return
        numbers = [exp.Literal.number(n + 1) for n in range(len(node.expressions))]
        node.set("distinct", None)
        node.set("group", group := exp.Group(expressions=numbers))
    if scope.is_aggregated and not group:
        return
    if group:
        keys = [call("min", exp.Array(expressions=keys))]
    node.set("order", exp.Order(expressions=[exp.Ordered(this=key) for key in keys]))
