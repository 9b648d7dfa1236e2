"""Which columns of its tables and CTEs a query needs."""

from collections.abc import Iterable, Iterator

from sqlglot import exp

from napkin_core.sql.resolve.analysis import Analysis
from napkin_core.sql.resolve.model import (
    Field,
    FromItem,
    Projection,
    Scope,
    Selected,
    Use,
    VisibleColumn,
)

_SEE_EVERY_COLUMN = (exp.Columns, exp.PositionalColumn, exp.Pivot, exp.MatchRecognize)


class Needs:
    """The fields that must stay. A bare name keeps every field that it could mean."""

    def __init__(self, a: Analysis, shrinkable: set[int]) -> None:
        self._a = a
        self.fields: set[Field] = set()
        for use in a.uses.values():
            self._use(use)
        for node in a.tree.walk():
            if isinstance(node, exp.Identifier):
                self._identifier(node)
            elif _sees_every_column(node):
                self._keep_rows(r for scope in self._scopes(node) for r in scope.relations)
        self._follow_stars(shrinkable)

    def _use(self, use: Use) -> None:
        target = use.target
        if isinstance(target, VisibleColumn):
            self.fields.update(slot.field for slot in target.slots)
        elif isinstance(target, Projection):
            self.fields.add(target.field)
        elif isinstance(target, FromItem):
            self._keep_rows([target])

    def _keep_rows(self, relations: Iterable[FromItem]) -> None:
        self.fields.update(field for relation in relations for field in relation.output.fields)

    def _selects(self, node: exp.Expr) -> Iterator[tuple[Selected, exp.Expr]]:
        """Those whose names a node can see, each with its part that holds the node."""
        while (parent := node.parent) is not None:
            if node.arg_key != "with_" and id(parent) in self._a.selects:
                yield self._a.selects[id(parent)], node
            node = parent

    def _scopes(self, node: exp.Expr) -> Iterator[Scope]:
        return (selected.scope for selected, _ in self._selects(node))

    def _identifier(self, name: exp.Expr) -> None:
        a, parent = self._a, name.parent
        use = a.uses.get(id(parent))
        is_sure = isinstance(parent, exp.Column) and use and isinstance(use.target, VisibleColumn)
        is_defined = isinstance(parent, exp.Alias | exp.TableAlias) and not name.find_ancestor(
            exp.Star
        )
        if (
            is_defined
            or (is_sure and parent and parent.args.get("table"))
            or id(parent) in a.relations
        ):
            return
        text = name.name.lower()
        for selected, part in self._selects(name):
            relations = selected.scope.relations
            self.fields.update(f for r in relations for f in r.output.fields if _is_called(f, text))
            self.fields.update(
                p.field
                for p in selected.projections
                if _is_called(p.field, text) and _is_alias_beside(p, part)
            )
            if not use and name.arg_key == "this":
                self._keep_rows(r for r in relations if r.path and r.path[-1].lower() == text)

    def _follow_stars(self, shrinkable: set[int]) -> None:
        """In a CTE that could lose columns, a star needs only those that are needed of it."""
        starred = [
            (projection.field if key in shrinkable else None, projection.source)
            for key, selected in self._a.selects.items()
            for projection in selected.projections
            if isinstance(projection.source, Use)
        ]
        count = -1
        while count < len(self.fields):
            count = len(self.fields)
            for field, source in reversed(starred):
                if field is None or field in self.fields:
                    self._use(source)


def _is_called(field: Field, text: str) -> bool:
    return field.name.lower() == text


def _is_alias_beside(projection: Projection, part: exp.Expr) -> bool:
    item = projection.source.parent if isinstance(projection.source, exp.Expr) else None
    return isinstance(item, exp.Alias) and item is not part


def _sees_every_column(node: exp.Expr) -> bool:
    if isinstance(node, exp.Join):
        return node.method == "NATURAL"
    if not isinstance(node, exp.Star):
        return isinstance(node, _SEE_EVERY_COLUMN)
    item = node.parent if isinstance(node.parent, exp.Column) else node
    is_listed = isinstance(item.parent, exp.Select) and item.arg_key == "expressions"
    return bool(node.args.get("ilike")) or not (is_listed or isinstance(node.parent, exp.Count))
