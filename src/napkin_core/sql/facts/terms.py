"""Numbers the distinct expressions of one SELECT, so that a set of them is a set of bits."""

import re
from collections.abc import Iterator

from sqlglot import exp

from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.scopes import Projection, Slot, Use, Variable, VisibleColumn
from napkin_core.sql.facts.dependencies import ROW, Dependency, union
from napkin_core.sql.types.sql_type import UNKNOWN, SqlType

Source = exp.Expr | Use
"""An expression, or a column that a star gives."""

_AGGREGATIONS = (exp.AggFunc, exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)
_VOLATILE = (exp.Rand, exp.Randn, exp.Uuid, exp.NextValueFor)
_VOLATILE_NAME = re.compile(
    r"(?i)rand|uuid|uniform|normal|zipf|seq\d|nextval|newid|increasing|clock"
)
_WRAPPERS = (exp.Paren, exp.Alias, exp.Ordered)
_SEE_OTHER_ROWS = (exp.Window, exp.Query, exp.Lambda, exp.Grouping, exp.Star, exp.Columns)


def bare(node: exp.Expr) -> exp.Expr:
    while isinstance(node, _WRAPPERS):
        node = node.this
    return node


def operands(node: exp.Expr, kind: type[exp.Binary]) -> Iterator[exp.Expr]:
    """The operands of a chain of ANDs or the like, from the left and without their brackets."""
    pending = [node]
    while pending:
        current = bare(pending.pop())
        if isinstance(current, kind):
            pending += [current.expression, current.this]
        else:
            yield current


def is_aggregate(analysis: Analysis, node: exp.Expr) -> bool:
    is_marked = id(node) in analysis.aggregates or node.meta_get("is_aggregate")
    return isinstance(node, _AGGREGATIONS) or bool(is_marked)


class Terms:
    """The terms of one SELECT. A term is a bit, which expressions that are alike share."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.slots: dict[Slot, int] = {}
        self.definitions: list[Dependency] = []
        """That a computed term is decided by its columns."""
        self._next = ROW << 1
        self._by_key: dict[object, int] = {}
        self._by_node: dict[int, int] = {}
        self._inputs: dict[int, int] = {}
        self._coalesced: dict[int, list[int]] = {}
        self._defined: set[int] = set()

    def reserve(self, count: int = 1) -> int:
        """Gives the lowest of so many new bits."""
        first = self._next
        self._next <<= count
        return first

    def inputs(self, term: int) -> int:
        """The columns that a term is computed from. `ROW` stands for anything else that varies."""
        return self._inputs.get(term, term)

    def is_column(self, term: int) -> bool:
        """Whether it is a column, or a COALESCE of columns, as USING makes in a FULL JOIN."""
        return all(part not in self._inputs for part in self._coalesced.get(term, [term]))

    def type_of(self, source: Source) -> SqlType:
        if isinstance(source, Use):
            is_plain = isinstance(source.target, VisibleColumn) and not source.members
            return source.target.field.type if is_plain else UNKNOWN  # type: ignore[union-attr]
        found = self.analysis.types.get(id(source))
        return found or self.analysis.types.get(id(bare(source)), UNKNOWN)

    def alias_source(self, node: exp.Expr) -> Source | None:
        """What a name or a position stands for, if it refers to this SELECT's own list."""
        use = self.analysis.uses.get(id(node))
        if use and isinstance(use.target, Projection) and not use.members + use.target.members:
            return use.target.source
        return None

    def of(self, source: Source) -> int:
        if isinstance(source, Use):
            return self._of_use(source)
        if id(source) not in self._by_node:
            self._by_node[id(source)] = self._of_node(source)
        return self._by_node[id(source)]

    def defined(self, source: Source) -> int:
        """The term, which from now on takes part in dependencies."""
        term = self.of(source)
        if term in self._inputs and term not in self._defined:
            self._defined.add(term)
            if not self._inputs[term] & ROW:
                self.definitions.append(Dependency(self._inputs[term], term))
        return term

    def of_projection(self, projection: Projection) -> int:
        if projection.members:
            return self._member(self.of(projection.source), projection.members)
        return self.defined(projection.source)

    def coalesce(self, terms: list[int]) -> int:
        parts = [part for term in terms for part in self._coalesced.get(term, [term])]
        term = self._term(("Coalesce", *parts), union(map(self.inputs, parts)))
        self._coalesced[term] = parts
        return term

    def _term(self, key: object, inputs: int) -> int:
        if key not in self._by_key:
            term = self._by_key[key] = self.reserve()
            self._inputs[term] = inputs
        return self._by_key[key]

    def _member(self, holder: int, members: tuple[tuple[object, str, int], ...]) -> int:
        path = tuple((name.lower(), position) for _, name, position in members)
        return self._term(("member", holder, path), self.inputs(holder))

    def _of_use(self, use: Use) -> int:
        target = use.target
        if isinstance(target, VisibleColumn):
            # A column of an outer query has one value here.
            terms = [self.slots.get(slot) or self._term(slot, 0) for slot in target.slots]
            term = terms[0] if len(terms) == 1 else self.coalesce(terms)
        elif isinstance(target, Projection):
            term = self.of_projection(target)
        elif isinstance(target, Variable) and target.candidates is None and "@" in target.name:
            term = self._term(target.name.lower(), 0)
        elif isinstance(target, Variable) and target.name in self.analysis.context.variables:
            term = self._term(target.name, 0)
        else:
            term = self._term(object(), ROW)
        return self._member(term, use.members) if use.members else term

    def _of_node(self, node: exp.Expr) -> int:
        analysis = self.analysis
        if use := analysis.uses.get(id(node)):
            return self._of_use(use)
        if isinstance(node, exp.Paren | exp.Alias):
            return self.of(node.this)
        if isinstance(node, exp.Literal):
            return self._term((node.is_string, node.name), 0)
        if isinstance(node, (exp.Column, exp.Query, exp.Lambda, *_VOLATILE)):
            return self._term(object(), ROW)
        if isinstance(node, exp.Anonymous) and _VOLATILE_NAME.search(node.name):
            return self._term(object(), ROW)
        if isinstance(node, exp.Connector):
            parts = [self.of(part) for part in operands(node, type(node))]
            return self._term((type(node), *parts), union(map(self.inputs, parts)))
        if isinstance(node, exp.Coalesce):
            return self.coalesce([self.of(value) for value in (node.this, *node.expressions)])
        key: list[object] = [type(node)]
        inputs = 0
        for name, argument in node.args.items():
            for part in argument if isinstance(argument, list) else [argument]:
                if isinstance(part, exp.Expr):
                    part = self.of(part)
                    inputs |= self.inputs(part)
                key += [name, part] if part not in (None, False) else []
        is_opaque = isinstance(node, _SEE_OTHER_ROWS) or is_aggregate(analysis, node)
        if is_opaque or id(node) in analysis.routine_calls:
            inputs |= ROW
        return self._term(tuple(key), inputs)
