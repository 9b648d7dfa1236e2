"""Whether two expressions of one query are the same, however their columns are spelled."""

from collections.abc import Hashable

from sqlglot import exp

from napkin_core.sql.resolve.analysis import Analysis
from napkin_core.sql.resolve.model import Projection, Use, VisibleColumn


def essence(a: Analysis, thing: exp.Expr | Use | Projection) -> Hashable:
    if isinstance(thing, Projection):
        source = essence(a, thing.source)
        return (source, thing.members) if thing.members else source
    if isinstance(thing, Use):
        target = thing.target
        if isinstance(target, Projection):
            return essence(a, target)
        return (target.slots if isinstance(target, VisibleColumn) else target), thing.members
    if id(thing) in a.uses:
        return essence(a, a.uses[id(thing)])
    is_idle = isinstance(thing, exp.Cast) and a.types.get(id(thing.this)) == a.types.get(id(thing))
    if isinstance(thing, exp.Paren | exp.Ordered) or is_idle:
        return essence(a, thing.this)
    if isinstance(thing, exp.Query | exp.Identifier | exp.Anonymous | exp.Var):
        return _by_name(a, thing)
    parts = ((key, value) for key, value in sorted(thing.args.items()) if value)
    return thing.key, tuple((key, _of_part(a, value)) for key, value in parts)


def _by_name(a: Analysis, node: exp.Expr) -> Hashable:
    if isinstance(node, exp.Query):
        return node.sql().lower()
    return node.name.lower(), _of_part(a, node.expressions)


def _of_part(a: Analysis, part: object) -> Hashable:
    if isinstance(part, list):
        return tuple(_of_part(a, item) for item in part)
    return essence(a, part) if isinstance(part, exp.Expr) else str(part)
