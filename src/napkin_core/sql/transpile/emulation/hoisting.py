"""Works out windows and aggregates before the routines that take them as arguments.

A routine runs as a macro. Pasted into one of its subqueries, they would see that one's rows.
"""

from collections.abc import Iterator

from sqlglot import exp

from napkin_core.sql.analyzer.scopes import Selected
from napkin_core.sql.transpile.transpiler import Transpiler, derived, named, quoted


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


def macro_body(transpiler: Transpiler, node: exp.Expr) -> str:
    return (
        transpiler.rows.bodies.get(node.name, "")
        if transpiler.rows and isinstance(node, exp.Anonymous)
        else ""
    )


def _pasted(transpiler: Transpiler, node: exp.Expr) -> list[exp.Expr]:
    calls = (part for part in own_parts(node) if "SELECT" in macro_body(transpiler, part))
    return [part for macro in calls for part in own_parts(macro) if is_summary(part)]


def hoist_summaries(transpiler: Transpiler, node: exp.Select, selected: Selected) -> None:
    """Splits the SELECT in two. The inner one keeps its columns in their places, and gains more."""
    if not (transpiler.rows and transpiler.rows.bodies):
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
