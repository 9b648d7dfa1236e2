"""Rules of standard SQL that PostgreSQL and SQLite hold to, and DuckDB does not."""

from collections.abc import Hashable

from sqlglot import exp

from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.scopes import AnalyzedSelect, Projection, Use, VisibleColumn

_EDGES = ["UNBOUNDED PRECEDING", "PRECEDING", "CURRENT ROW", "FOLLOWING", "UNBOUNDED FOLLOWING"]


def identity_of(analysis: Analysis, item: exp.Expr | Use | Projection) -> Hashable:
    """Returns a value that is equal for two spellings of the same expression or column."""
    if isinstance(item, Projection):
        source = identity_of(analysis, item.source)
        return (source, item.members) if item.members else source
    if isinstance(item, Use):
        target = item.target
        if isinstance(target, Projection):
            return identity_of(analysis, target)
        return (target.slots if isinstance(target, VisibleColumn) else target), item.members
    if id(item) in analysis.uses:
        return identity_of(analysis, analysis.uses[id(item)])
    types = analysis.types
    is_idle = isinstance(item, exp.Cast) and types.get(id(item.this)) == types.get(id(item))
    if isinstance(item, exp.Paren | exp.Ordered) or is_idle:
        return identity_of(analysis, item.this)
    if isinstance(item, exp.Query):
        return item.sql().lower()
    if isinstance(item, exp.Identifier | exp.Anonymous | exp.Var):
        return item.name.lower(), _of_part(analysis, item.expressions)
    parts = ((key, value) for key, value in sorted(item.args.items()) if value)
    return item.key, tuple((key, _of_part(analysis, value)) for key, value in parts)


def _of_part(analysis: Analysis, part: object) -> Hashable:
    if isinstance(part, list):
        return tuple(_of_part(analysis, item) for item in part)
    return identity_of(analysis, part) if isinstance(part, exp.Expr) else str(part)


def check_recursion(analysis: Analysis, selected: AnalyzedSelect) -> None:
    select, cte = selected.node, selected.node.find_ancestor(exp.CTE)
    if not (cte and any(relation.cte is cte for relation in selected.scope.relations)):
        return
    for node in select.walk(prune=lambda inner: inner is not select and inner.key == "select"):
        if id(node) in analysis.aggregates and not node.find_ancestor(exp.Window):
            analysis.report(node, "invalid-query", "the recursive part of a CTE cannot aggregate")


def check_window(analysis: Analysis, window: exp.Window) -> None:
    if mistake := _mistake(window):
        analysis.report(window, "invalid-query", mistake)


def _base_window(window: exp.Window) -> exp.Window | None:
    """Finds the named window that a window extends."""
    select, name = window.find_ancestor(exp.Select), window.alias.lower()
    named = select.args.get("windows") or [] if select and name else []
    earlier = named[: window.index] if window.arg_key == "windows" else named
    return next((other for other in earlier if other.name.lower() == name), None)


def ordering(window: exp.Window) -> list[exp.Expr]:
    """Returns the ORDER BY keys of a window, which may be those of its base."""
    order, base = window.args.get("order"), _base_window(window)
    return order.expressions if order else ordering(base) if base else []


def offsets(window: exp.Window) -> list[exp.Expr]:
    """Returns the expressions before PRECEDING and FOLLOWING in the frame of a window."""
    frame = window.args.get("spec")
    edges = [frame.args.get("start"), frame.args.get("end")] if frame else []
    return [edge for edge in edges if isinstance(edge, exp.Expr)]


def frame_kind(window: exp.Window) -> str:
    return str(window.args["spec"].args.get("kind")).upper() if window.args.get("spec") else ""


def _mistake(window: exp.Window) -> str | None:
    base, frame = _base_window(window), window.args.get("spec")
    if base and window.args.get("partition_by"):
        return "a window that extends another cannot have PARTITION BY"
    if base and window.args.get("order") and ordering(base):
        return "this window extends one that has an ORDER BY already"
    if not frame:
        return None
    start, end = _edge(frame, "start"), _edge(frame, "end")
    if start > end or _EDGES[start] == _EDGES[-1] or _EDGES[end] == _EDGES[0]:
        return "this window's frame ends before it starts"
    if frame_kind(window) == "RANGE" and offsets(window) and len(ordering(window)) != 1:
        return "a RANGE with an offset needs an ORDER BY of one value"
    return None


def _edge(frame: exp.Expr, key: str) -> int:
    side = str(frame.args.get(f"{key}_side") or "CURRENT ROW").upper()
    is_unbounded = frame.args.get(key) == "UNBOUNDED"
    return _EDGES.index(f"UNBOUNDED {side}" if is_unbounded else side)
