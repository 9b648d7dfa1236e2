"""The facts of one SELECT: its grouping, its windows and filters, and the columns that it gives."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property

from sqlglot import exp

from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.scopes import AnalyzedSelect, FromItem, Projection
from napkin_core.sql.facts.conditions import DIVISIONS, not_null_with
from napkin_core.sql.facts.dependencies import (
    EVERYTHING,
    ROW,
    Dependency,
    bits,
    decided_by,
    projected,
    union,
)
from napkin_core.sql.facts.expressions import Knowledge
from napkin_core.sql.facts.joins import FromFacts
from napkin_core.sql.facts.one_to_one import decided_terms
from napkin_core.sql.facts.tables import MOST_GRAINS, Certainty, Lookup, TableFacts
from napkin_core.sql.facts.terms import Source, bare, is_aggregate, operands
from napkin_core.sql.facts.values import UNKNOWN_VALUE, ValueFacts

_SUBTOTALS = (exp.Rollup, exp.Cube, exp.GroupingSets)
_GENERATORS = (exp.Explode, exp.Inline, exp.ExplodingGenerateSeries, exp.Unnest)
_GENERATOR_NAME = re.compile(
    r"(?i)unnest|explode|stack|_elements|_each|_to_table|_matches|_keys|generate_|recordset|_query$"
)
_WRAPPERS = (exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)
_ID = re.compile(r"(?i)(^|_)id$")
_SCOPES_IDS = re.compile(r"(?i)tenant|source|shop|store|org|company|site")
_NOT_FOLLOWED = ("connect", "match", "pivots")
_CLAUSES = ("expressions", "joins", "where", "group", "having", "qualify", "order", "distinct")


class SelectFacts(FromFacts):
    """The rows of one SELECT, from its FROM through each later clause to its result.

    A group is taken for one of its rows. So grouping only adds that its keys decide the row.
    """

    def __init__(
        self,
        analysis: Analysis,
        selected: AnalyzedSelect,
        facts_of: Callable[[FromItem], TableFacts],
    ) -> None:
        super().__init__(analysis, selected, facts_of)
        self.projections = selected.projections
        self._is_open = selected.output.is_open
        self.nodes: dict[type[exp.Expr], list[exp.Expr]] = defaultdict(list)
        """The nodes of its own clauses, by class. Those inside a subquery are not among them."""
        self._clauses: dict[int, str] = {}
        self._find_nodes()
        self.group = self.node.args.get("group")
        self.has_subtotals = self.group is not None and self._has_subtotals(self.group)
        self.is_aggregated = bool(self.group or self.node.args.get("having")) or any(
            self._is_grouping(node) for nodes in self.nodes.values() for node in nodes
        )
        self.dependencies += self._attributes_of_keys()
        self.before_grouping = list(self.dependencies)
        self.group_keys = union(map(self.terms.defined, self._group_keys()))
        self.grouped = self._group()
        self.before_windows = list(self.dependencies)
        self.final = self.grouped.copy()
        self._thin_out()

    def all_of(self, *kinds: type[exp.Expr]) -> list[exp.Expr]:
        return [node for kind in kinds for node in self.nodes.get(kind, ())]

    def clause_of(self, node: exp.Expr) -> str:
        """The key of the clause that a node is in, such as "where"."""
        return self._clauses[id(node)]

    def knowledge_at(self, node: exp.Expr) -> Knowledge:
        """What is known of the rows for which a node is computed."""
        by_clause = {"joins": self.stored, "where": self.joined, "group": self.filtered}
        clause = self.clause_of(node)
        known = by_clause.get(clause, self.filtered if clause == "having" else self.grouped)
        return known.inside(node)

    def decides(self, start: int, dependencies: list[Dependency]) -> int:
        """All that some terms are proved or presumed to decide, at an earlier step of the query."""
        every = [*dependencies, *self.terms.definitions]
        return decided_by(start, every, EVERYTHING, presumes=True)

    def window_part(self, window: exp.Expr, key: str) -> exp.Expr | list[exp.Expr] | None:
        """A window's "partition_by", "order" or "spec", which may be in a window that it names."""
        named = {each.name.lower(): each for each in self.node.args.get("windows") or ()}
        current: exp.Expr | None = window
        while current is not None and not current.args.get(key):
            current = named.pop(current.text("alias").lower(), None)
        return None if current is None else current.args[key]

    def partition(self, window: exp.Expr) -> int:
        keys = self.window_part(window, "partition_by")
        return union(map(self.terms.defined, keys if isinstance(keys, list) else ()))

    def ordering(self, order: object) -> int:
        items = order.expressions if isinstance(order, exp.Order) else ()
        return union(self.terms.defined(bare(item)) for item in items)

    @property
    def has_safe_divisors(self) -> bool:
        divisors = ((self.knowledge_at(node), node.expression) for node in self.all_of(*DIVISIONS))
        return not any(known.facts(divisor).can_be_zero for known, divisor in divisors)

    def groupings(self) -> Iterator[Lookup]:
        """The columns of each root that are in a GROUP BY, a DISTINCT or a PARTITION BY."""
        masks = [self.group_keys, *map(self.partition, self.all_of(exp.Window))]
        if distinct := self.node.args.get("distinct"):
            on = distinct.args.get("on")
            masks.append(union(map(self.terms.of, on.expressions) if on else self.columns))
        for mask in masks:
            by_root: dict[str, list[str]] = defaultdict(list)
            for term in bits(union(map(self.terms.inputs, bits(mask)))):
                if origin := self.stored.of_term(term).origin:
                    by_root[origin.table].append(origin.column)
            yield from (Lookup(root, tuple(sorted(names))) for root, names in by_root.items())

    def _find_nodes(self) -> None:
        for clause in _CLAUSES:
            found = self.node.args.get(clause)
            pending = list(found) if isinstance(found, list) else [found] if found else []
            if clause == "joins":
                pending = [join.args["on"] for join in pending if join.args.get("on")]
            pending.reverse()
            while pending:
                node = pending.pop()
                self.nodes[type(node)].append(node)
                self._clauses[id(node)] = clause
                if not isinstance(node, exp.Query | exp.Column | exp.Literal | exp.DataType):
                    pending += node.iter_expressions(reverse=True)

    @staticmethod
    def _has_subtotals(group: exp.Expr) -> bool:
        return bool(group.find(*_SUBTOTALS) or group.args.get("totals"))

    def _is_grouping(self, node: exp.Expr) -> bool:
        """Whether a node is an aggregate of the query's groups, and not of a window."""
        if not is_aggregate(self.analysis, node):
            return False
        while node.arg_key == "this" and isinstance(node.parent, _WRAPPERS):
            node = node.parent
        return not (node.arg_key == "this" and isinstance(node.parent, exp.Window))

    def _group_keys(self) -> Iterator[Source]:
        if not self.group:
            return
        yield from (key for key in self.group.expressions if not isinstance(key, _SUBTOTALS))
        if self.group.args.get("all"):
            for projection in self.projections:
                nodes = projection.source.walk() if isinstance(projection.source, exp.Expr) else ()
                if not any(is_aggregate(self.analysis, node) for node in nodes):
                    yield projection.source

    def _attributes_of_keys(self) -> Iterator[Dependency]:
        """GROUP BY often lists, beside an id, the ids above it and its name. They add no groups."""
        keys = self._group_keys() if self.group else ()
        if self.node.args.get("distinct") and not self.group:
            keys = (projection.source for projection in self.projections)
        found = ((self.terms.of(key), self.filtered.facts(key).origin) for key in keys)
        origins = [(term, origin) for term, origin in found if origin]
        ids = [(n, *pair) for n, pair in enumerate(origins) if _ID.search(pair[1].column)]
        for position, term, origin in ids:
            prefix = _ID.sub("_", origin.column.lower())
            for number, (other, theirs) in enumerate(origins):
                is_parent = number < position and _ID.search(theirs.column)
                is_attribute = origin.column.lower() == "id" or theirs.column.lower().startswith(
                    prefix
                )
                if theirs.table == origin.table and (is_parent or is_attribute):
                    if not _SCOPES_IDS.search(theirs.column):
                        yield Dependency(term, other, 0, is_presumed=True)

    def _group(self) -> Knowledge:
        grouped = self.filtered.copy()
        grouped.window_rows = None
        if self.has_subtotals:
            # A row of subtotals has NULL in place of some keys, and stands for no one row.
            self.dependencies, self.terms.definitions = [], []
            grouped = Knowledge(self.terms)
            keys = (node for nodes in self.nodes.values() for node in nodes)
            keys = (node for node in keys if self.clause_of(node) == "group")
            grouped.known.update(dict.fromkeys(map(self.terms.of, keys), UNKNOWN_VALUE))
        elif self.is_aggregated:
            if not (self.group and self._is_open):
                self.dependencies.append(Dependency(self.group_keys, ROW))
            grouped.has_rows = any(map(self.terms.inputs, bits(self.group_keys)))
            if not grouped.has_rows and self.analysis.dialect.free_grouping:
                grouped = Knowledge(self.terms)
        if having := self.node.args.get("having"):
            grouped.assume(having.this)
            self.dependencies += self._equated_in(having.this, grouped)
        return grouped

    def _equated_in(self, condition: exp.Expr, known: Knowledge) -> list[Dependency]:
        return [d for part in operands(condition, exp.And) for d in self.equated(part, known)]

    def _thin_out(self) -> None:
        """Applies the windows, QUALIFY, DISTINCT and LIMIT."""
        for window in self.all_of(exp.Window):
            term, partition = self.terms.of(window), self.partition(window)
            if isinstance(window.this, exp.RowNumber):
                self.dependencies.append(Dependency(partition | term, ROW))
            elif isinstance(window.this, exp.Rank | exp.DenseRank):
                order = self.ordering(self.window_part(window, "order"))
                self.dependencies.append(Dependency(partition | term, order))
                self.dependencies.append(Dependency(partition | order, term))
            elif not self.window_part(window, "order") and not self.window_part(window, "spec"):
                is_plain = type(window.this) in (exp.Count, exp.Min, exp.Max)
                self.dependencies.append(Dependency(partition, term, 0, not is_plain))
            elif window.find(exp.FirstValue, exp.LastValue):
                self.dependencies.append(Dependency(partition, term, 0, is_presumed=True))
        if qualify := self.node.args.get("qualify"):
            self.final.assume(qualify.this)
            self.dependencies += self._equated_in(qualify.this, self.grouped)
        if distinct := self.node.args.get("distinct"):
            on = distinct.args.get("on")
            keys = map(self.terms.defined, on.expressions) if on else self.columns
            if on or not self._is_open:
                self.dependencies.append(Dependency(union(keys), ROW))
        if self.limit == 1:
            self.dependencies.append(Dependency(0, ROW))

    @property
    def limit(self) -> int | None:
        """The most rows that it gives, if it says so in a plain number."""
        limit = self.node.args.get("limit")
        count = limit and not limit.args.get("limit_options") and limit.args.get("expression")
        return int(count.name) if count and count.is_int and count.name.isdecimal() else None

    @cached_property
    def columns(self) -> list[int]:
        """The terms of the select list."""
        return list(map(self.terms.of_projection, self.projections))

    def _gives_more_rows(self) -> bool:
        """Whether the select list may have a function that gives several rows."""
        dialect, calls = self.analysis.dialect, self.analysis.routine_calls
        for node in (n for nodes in self.nodes.values() for n in nodes if isinstance(n, exp.Func)):
            is_suspect = isinstance(node, exp.Anonymous) and bool(_GENERATOR_NAME.search(node.name))
            is_suspect = is_suspect or (
                id(node) in calls and (dialect.user_types or dialect.is_duckdb)
            )
            is_generator = isinstance(node, _GENERATORS) or node.meta_get("gives_rows")
            is_listed = self.clause_of(node) == "expressions" and not dialect.value_tables
            if is_listed and (is_suspect or is_generator):
                return True
        return False

    def result(self) -> TableFacts:
        names = [projection.field.name for projection in self.projections]
        if any(map(self.node.args.get, _NOT_FOLLOWED)):
            return TableFacts.unknown(names)
        values = tuple(map(self._value, self.projections))
        if self.has_subtotals or self._gives_more_rows():
            return TableFacts.unknown(names)._replace(columns=values)
        is_merged = self.is_aggregated or bool(self.node.args.get("distinct"))
        described = [ROW if is_merged else self.grain_of(term) for term in self.columns]
        grains = list(dict.fromkeys(g for mask in described for g in bits(mask) if g != ROW))
        grains = grains[:MOST_GRAINS]
        numbers = {grain: ROW << n for n, grain in enumerate(grains, 1)}
        return TableFacts(
            tuple(names),
            values,
            tuple(self._exported(numbers)),
            tuple(self.repeated[grain] for grain in grains),
            tuple(union(numbers.get(grain, ROW) for grain in bits(mask)) for mask in described),
            self.inputs[0].facts.root if self._passes_rows_on() else None,
            self._is_filtered(),
            self.has_key(self.dependencies),
        )

    def grain_of(self, term: int) -> int:
        """The repeated rows that a term describes, or `ROW` if it is not only about such rows."""
        found = 0
        for column in bits(self.terms.inputs(term)):
            found |= self.grains.get(column, ROW)
        return found if all(grain in self.repeated for grain in bits(found)) else ROW

    def _value(self, projection: Projection) -> ValueFacts:
        if projection.members:
            return UNKNOWN_VALUE
        found = self.final.facts(projection.source)
        is_thinned = self.is_aggregated or self._picks_rows or self.node.args.get("distinct")
        if found.origin and self.reads(projection.source) & self._tested:
            found = found._replace(is_tested=True)
        return found._replace(is_grouped=True) if is_thinned else found

    @cached_property
    def _tested(self) -> int:
        return union(map(self.reads, self.conditions))

    @cached_property
    def _picks_rows(self) -> bool:
        """Whether it filters rows by comparing them with others, as a step that dedups does."""
        read = (self.stored.of_term(t) for each in self.conditions for t in bits(self.reads(each)))
        return bool(self.node.args.get("qualify")) or any(facts.is_ranked for facts in read)

    def _passes_rows_on(self) -> bool:
        is_changed = self.is_aggregated or any(map(self.node.args.get, ("distinct", "limit")))
        has_subquery = any(each.find(exp.Query) for each in self.conditions)
        is_alone = len(self.inputs) == 1 and not self.node.args.get("joins")
        return is_alone and not (is_changed or has_subquery or self._picks_rows)

    def _is_filtered(self) -> bool:
        """A plain inner join does not count, since nearly every row has its match."""
        has_filter = any(map(self.node.args.get, ("where", "having", "limit")))
        inner = [join for join in self.joins if join.side != "LEFT"]
        has_filter |= any(len(join.conditions) > len(join.equalities) for join in inner)
        required = [*self.inputs[:1], *(join.added for join in inner)]
        return has_filter or not required or any(each.facts.is_filtered for each in required)

    def has_key(self, dependencies: list[Dependency]) -> Certainty:
        """Whether the rows at some step of the query have a key among their inputs' columns."""
        every = [*dependencies, *self.terms.definitions]
        for certainty in (Certainty.PROVED, Certainty.PRESUMED):
            rows = union(each.row for each in self.inputs if each.facts.has_key >= certainty)
            presumes = certainty is Certainty.PRESUMED
            if decided_by(union(self.grains) | rows, every, EVERYTHING, presumes) & ROW:
                return certainty
        return Certainty.NONE

    def _exported(self, grains: dict[int, int]) -> Iterator[Dependency]:
        """The dependencies among the result's columns and grains, in the bits of `TableFacts`."""
        places: dict[int, int] = defaultdict(int, {ROW: ROW, **grains})
        for position, term in enumerate(self.columns):
            places[term] |= TableFacts.bit(position)
        kept, filled = union(places) & ~ROW, self.not_null(self.final)
        sources = {
            term: projection.source
            for term, projection in zip(self.columns, self.projections, strict=True)
            if isinstance(projection.source, exp.Expr) and term != self.terms.inputs(term)
            if not projection.members
        }
        inverses = [Dependency(term, decided_terms(self.final, s)) for term, s in sources.items()]
        inverses = [each for each in inverses if each.left != each.right]
        every = [*self.dependencies, *self.terms.definitions, *inverses]
        starts = [0, *(each.left for each in (*self.dependencies, *inverses))]

        def not_null(mask: int) -> int:
            computed = (sources[term] for term in bits(mask) if term in sources)
            return filled | mask | union(not_null_with(self.terms, each) for each in computed)

        def first_places(mask: int) -> int:
            return union(places[term] & -places[term] for term in bits(mask))

        computed = [
            each
            for each in self.terms.definitions
            if each.left and not (each.left | each.right) & ~kept
        ]
        for each in [*projected(every, starts, kept, not_null), *computed]:
            right = union(places[term] for term in bits(each.right))
            left, unless_null = first_places(each.left), first_places(each.unless_null)
            yield Dependency(left, right, unless_null, each.is_presumed)
        for mask in (mask for mask in places.values() if mask.bit_count() > 1):
            yield from (Dependency(place, mask) for place in bits(mask))
