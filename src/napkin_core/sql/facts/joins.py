"""The facts of a FROM: which side of each join may be missing, and how many rows it matches."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.scopes import AnalyzedSelect, FromItem, Slot, Use, VisibleColumn
from napkin_core.sql.dialect import Family
from napkin_core.sql.facts.conditions import not_null_where, not_null_with, null_test
from napkin_core.sql.facts.dependencies import EVERYTHING, ROW, Dependency, bits, decided_by, union
from napkin_core.sql.facts.expressions import Knowledge
from napkin_core.sql.facts.tables import Grain, Lookup, TableFacts
from napkin_core.sql.facts.terms import Source, Terms, bare, operands
from napkin_core.sql.facts.values import UNKNOWN_VALUE, Null, ValueFacts, any_of

_PICKS_ONE = re.compile(
    r"(?i)current|latest|recent|first|last|primary|default|main|active|rank|row_?n|^rn|valid|index"
)
_RANGES = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)


@dataclass(eq=False)
class Input:
    """One item of a FROM, with the terms that stand for it in its SELECT."""

    item: FromItem
    facts: TableFacts
    row: int
    """The term for the identity of its rows. Those of its grains and columns follow it."""
    terms: int

    @property
    def label(self) -> str:
        return self.item.label

    @property
    def is_array(self) -> bool:
        """Whether it gives the elements of an array or a document."""
        return bool(self.item.elements) or self.item.label.lower() in ("flatten", "unnest")


class Equality(NamedTuple):
    """Two values that a condition equates."""

    left: Source
    right: Source
    matches_nulls: bool = False


@dataclass(eq=False)
class Join:
    """One join: the input that it adds, and how that meets the inputs before it."""

    node: exp.Expr
    added: Input
    earlier: int
    """The terms of the inputs before it."""
    conditions: list[exp.Expr]
    """The parts of its ON."""
    equalities: list[Equality] = field(default_factory=list)
    """Those between the two sides, with the added side on the right."""
    is_to_one: bool = False

    @property
    def is_as_of(self) -> bool:
        return self.node.text("method").upper() == "ASOF"

    @property
    def side(self) -> str:
        """LEFT, RIGHT or FULL, or nothing for an inner join. Some engines' ASOF is an outer one."""
        is_outer = self.node.args.get("outer") or self.node.this.args.get("cross_apply") is False
        if is_outer or (self.is_as_of and not self.node.text("side")):
            return "LEFT"
        return self.node.text("side").upper()


class FromFacts:
    """The rows that the FROM and the WHERE of one SELECT give."""

    def __init__(
        self,
        analysis: Analysis,
        selected: AnalyzedSelect,
        facts_of: Callable[[FromItem], TableFacts],
    ) -> None:
        self.analysis = analysis
        self.node = selected.node
        self.terms = Terms(analysis)
        self.joined = Knowledge(self.terms)
        """What is known after the joins, and before the WHERE."""
        self.dependencies: list[Dependency] = []
        self.grains: dict[int, int] = {}
        """For each column, the rows that it describes."""
        self.repeated: dict[int, Grain] = {}
        """Those among such rows that a join has repeated."""
        self.joins: list[Join] = []
        self.inputs = [self._input(item, facts_of(item)) for item in selected.scope.relations]
        self.stored = Knowledge(self.terms, self.joined.known.copy())
        """What is known of each column in its own input."""
        where = self.node.args.get("where")
        self.conditions = list(operands(where.this, exp.And)) if where else []
        if self._find_joins():
            self._apply_joins()
        else:
            self.joined.known.update(dict.fromkeys(self.joined.known, UNKNOWN_VALUE))
        self.filtered = self.joined.copy()
        for condition in self.conditions:
            self.filtered.assume(condition)
            self.dependencies += self.equated(condition, self.joined)
        for join in self.joins:
            self._count_matches(join)

    def decided_by(self, start: int, presumes: bool = False) -> int:
        every = [*self.dependencies, *self.terms.definitions]
        filled = EVERYTHING if presumes else self.not_null(self.filtered)
        return decided_by(start, every, filled, presumes)

    def not_null(self, knowledge: Knowledge) -> int:
        """Of the terms that some dependency wants not to be NULL, those that are not."""
        wanted = union(each.unless_null for each in self.dependencies)
        return union(term for term in bits(wanted) if not knowledge.of_term(term).can_be_null)

    def input_of(self, term: int) -> Input | None:
        return next((each for each in self.inputs if each.terms & term), None)

    def reads(self, source: Source) -> int:
        """The columns that a value is computed from."""
        return self.terms.inputs(self.terms.of(source))

    def _input(self, item: FromItem, facts: TableFacts) -> Input:
        row = self.terms.reserve(facts.width)
        found = Input(item, facts, row, row * ((1 << facts.width) - 1))
        fields = [*item.output.fields, *item.guesses.values(), *item.elements, item.value]
        for position, column in enumerate(dict.fromkeys(filter(None, fields))):
            at: int | None = position
            if item.table:
                at = facts.positions.get(column.stored[1].name) if column.stored else None
            if at is None or at >= len(facts.columns) or column.is_guess:
                term, value, grain = self.terms.reserve(), UNKNOWN_VALUE, ROW
                found.terms |= term
            else:
                term, value, grain = row * facts.bit(at), facts.columns[at], facts.column_grains[at]
            self.terms.slots[Slot(item, column)] = term
            self.joined.known[term], self.grains[term] = value, grain * row
        self.repeated |= {row << n: grain for n, grain in enumerate(facts.grains, 1)}
        return found

    def _dependencies_of(self, each: Input, per_row_of: int = 0) -> Iterator[Dependency]:
        """Those of a lateral subquery hold only among the rows that one outer row gives."""
        yield Dependency(each.row, each.terms)
        if each.is_array:
            # An array seldom has an element twice, or two with one key.
            columns = (term for term in bits(each.terms) if term in self.grains)
            yield from (Dependency(term | per_row_of, each.row, 0, True) for term in columns)
        for dependency in each.facts.dependencies:
            shifted = dependency.mapped(each.row.__mul__)
            yield shifted._replace(left=shifted.left | per_row_of)

    def _find_joins(self) -> bool:
        """Fills in `joins`, if each adds one input to all that stand before it."""
        nodes = [*(self.node.args.get("joins") or ()), *(self.node.args.get("laterals") or ())]
        nodes = [node for node in nodes if node.text("kind").upper() not in ("SEMI", "ANTI")]
        if len(nodes) != max(len(self.inputs) - 1, 0):
            return False
        joins, earlier, follows_comma = [], self.inputs[0].terms if self.inputs else 0, False
        for node, added in zip(nodes, self.inputs[1:], strict=True):
            on = node.args.get("on")
            join = Join(node, added, earlier, list(operands(on, exp.And)) if on else [])
            is_own = added.item.node in (node, node.this) and node.text("method") != "POSITIONAL"
            if not is_own or (follows_comma and join.side in ("RIGHT", "FULL")):
                return False
            follows_comma |= not (on or node.args.get("using") or node.text("kind") or join.side)
            joins.append(join)
            earlier |= added.terms
        self.joins = joins
        return True

    def _apply_joins(self) -> None:
        if not self.inputs:
            self.dependencies.append(Dependency(0, ROW))
            return
        self.dependencies += self._dependencies_of(self.inputs[0])
        # An outer join whose missing rows a later condition drops is an inner join.
        required = [union(not_null_where(self.terms, each) for each in self.conditions)]
        for join in reversed(self.joins[1:]):
            required.append(required[-1] | (0 if join.side else self.required_by(join)))
        identity = self.inputs[0].row
        for join, later in zip(self.joins, reversed(required), strict=False):
            keeps_left = join.side in ("LEFT", "FULL") and not later & join.added.terms
            keeps_right = join.side in ("RIGHT", "FULL") and not later & join.earlier
            self._apply(join, identity, keeps_left, keeps_right)
            identity |= 0 if join.is_to_one and not keeps_right else join.added.row
        self.dependencies.append(Dependency(identity, ROW))

    def required_by(self, join: Join) -> int:
        """The terms that are not NULL in the rows which a join matches."""
        found = union(not_null_where(self.terms, each) for each in join.conditions)
        return found | union(not_null_with(self.terms, s) for e in self._using(join) for s in e[:2])

    def _using(self, join: Join) -> list[Equality]:
        pairs = self.analysis.join_keys.get(id(join.node), ())
        return [Equality(Use(left), Use(right)) for left, right in pairs]

    def _apply(self, join: Join, identity: int, keeps_left: bool, keeps_right: bool) -> None:
        """`identity` are the terms that tell the rows before this join apart."""
        added, matched = join.added, self.joined.copy()
        for condition in join.conditions:
            matched.assume(condition)
        matched.not_null |= self.required_by(join)
        join.equalities = self._using(join) + self._between_sides(join, join.conditions)
        is_lateral = self._is_lateral(join)
        left = self.dependencies
        right = list(self._dependencies_of(added, identity if is_lateral else 0))
        self.dependencies = [*left, *right]
        self.dependencies += [
            d for each in join.conditions for d in self.equated(each, self.joined)
        ]
        self.dependencies += [d for each in self._using(join) for d in self._as_dependencies(each)]
        if join.is_as_of:
            self.dependencies.append(Dependency(identity, added.row))
        in_matches, filled = [*self.dependencies, *self.terms.definitions], self.not_null(matched)
        join.is_to_one = bool(decided_by(join.earlier, in_matches, filled) & added.row)
        if not keeps_left and not keeps_right:
            self.joined.known.update(matched.known)
            self.joined.not_null = matched.not_null
            return
        self.dependencies = [
            *(self._beside_nulls(left, join.earlier) if keeps_right else left),
            *(self._beside_nulls(right, added.terms) if keeps_left else right),
        ]
        if keeps_left and keeps_right:
            self.dependencies += self._merged_keys(join, identity | added.row, in_matches)
        else:
            kept, other = (join.earlier, added.terms) if keeps_left else (added.terms, join.earlier)
            # Rows that agree in all that the join reads of them have the same matches.
            start = union(map(self.reads, join.conditions))
            start |= union(self.reads(side) for each in self._using(join) for side in each[:2])
            if start & ROW or is_lateral or join.is_as_of:
                start = identity | added.row
            for presumes in (False, True):
                found = decided_by(start & kept, in_matches, filled, presumes)
                self.dependencies.append(Dependency(start & kept, found & other, 0, presumes))
            self.dependencies += self._from_optional_side(join, keeps_left)
        self._add_nulls(join, matched, keeps_left, keeps_right)

    def _add_nulls(
        self, join: Join, matched: Knowledge, keeps_left: bool, keeps_right: bool
    ) -> None:
        is_full, label = keeps_left and keeps_right, join.added.label
        merged = dict(self._merged_values(join)) if is_full else {}
        real = self.joined if is_full else matched
        if keeps_left:
            null = Null.UNKNOWN if self.seems_to_match(join) else Null.UNMATCHED
            self._make_optional(join.added.terms, real, null, f"where {label} has no matching row")
        if keeps_right:
            cause = f"where a row of {label} matches nothing"
            self._make_optional(join.earlier, real, Null.UNMATCHED, cause)
        self.joined.known.update(merged)

    def _is_lateral(self, join: Join) -> bool:
        item = join.added.item
        if item.table or item.cte:
            return False
        uses = (self.analysis.uses.get(id(node)) for node in item.node.walk())
        targets = (use.target for use in uses if use)
        return any(
            isinstance(target, FromItem)
            or (
                isinstance(target, VisibleColumn)
                and any(self.terms.slots.get(slot, 0) & join.earlier for slot in target.slots)
            )
            for target in targets
        )

    def _beside_nulls(self, dependencies: list[Dependency], side: int) -> Iterator[Dependency]:
        """The dependencies of a side that an outer join also fills with rows of NULLs."""
        for each in dependencies:
            own = each.left & side
            if not own:
                yield each._replace(left=each.left | side & -side)
            elif any(
                t not in self.grains or not self.joined.of_term(t).can_be_null for t in bits(own)
            ):
                yield each
            else:
                yield each._replace(unless_null=each.unless_null | own)

    def _from_optional_side(self, join: Join, keeps_left: bool) -> Iterator[Dependency]:
        """A column of the optional side that is not NULL equals its partner."""
        for equality in join.equalities:
            kept, optional = equality[:2] if keeps_left else equality[1::-1]
            column = self.terms.of(optional)
            if self._is_exact(equality) and column == self.reads(optional):
                yield Dependency(column, self.terms.defined(kept), column)

    def _merged_terms(self, join: Join) -> Iterator[list[int]]:
        """For a FULL JOIN on equalities alone, the COALESCE of each pair, in both orders."""
        pairs = [[self.terms.of(side) for side in each[:2]] for each in join.equalities]
        is_plain = len(pairs) == len(join.conditions) + len(self._using(join))
        is_exact = all(self._is_exact(each) for each in join.equalities)
        if (
            pairs
            and is_plain
            and is_exact
            and all(self.terms.is_column(t) for p in pairs for t in p)
        ):
            yield from ([self.terms.coalesce(p[::step]) for p in pairs] for step in (1, -1))

    def _merged_keys(
        self, join: Join, rows: int, matched: list[Dependency]
    ) -> Iterator[Dependency]:
        """If a FULL JOIN is on a key of each side, the COALESCE of the two is a key again."""
        keys = union(self.terms.of(side) for each in join.equalities for side in each[:2])
        for presumes in (False, True):
            if decided_by(keys, matched, keys, presumes) & rows == rows:
                for merged in map(union, self._merged_terms(join)):
                    yield Dependency(merged, rows, merged, presumes)

    def _merged_values(self, join: Join) -> Iterator[tuple[int, ValueFacts]]:
        for terms in self._merged_terms(join):
            for term, equality in zip(terms, join.equalities, strict=True):
                yield term, any_of(map(self.joined.facts, equality[:2]))

    def seems_to_match(self, join: Join) -> bool:
        """Whether every row seems to have a match, so that the join is no evidence of NULLs."""
        pairs = [tuple(map(self.stored.facts, each[:2])) for each in join.equalities]
        is_plain = len(join.conditions) <= len(pairs) and not join.added.facts.is_filtered
        return bool(pairs) and is_plain and all(_is_always_found(*pair) for pair in pairs)

    def _make_optional(self, side: int, real: Knowledge, null: Null, cause: str) -> None:
        """Lets the columns of a side be NULL. `real` is what is known of its other rows."""
        known, inputs = self.joined.known, self.terms.inputs
        for term in [term for term in known if inputs(term) & side]:
            if term & side:
                facts = real.of_term(term)
                known[term] = facts if facts.null > null else facts.with_null(null, cause)
            else:
                del known[term]
        filled = (term for term in bits(self.joined.not_null) if inputs(term))
        self.joined.not_null = union(term for term in filled if not inputs(term) & (side | ROW))

    def equated(self, condition: exp.Expr, known: Knowledge) -> list[Dependency]:
        """The dependencies that hold in the rows where one part of a condition does."""
        if equality := self._equality(condition):
            return self._as_dependencies(equality)
        test = null_test(condition)
        value = test[0] if test and test[1] else None
        if isinstance(condition, exp.In) and len(condition.expressions) == 1:
            return self._as_dependencies(Equality(condition.this, condition.expressions[0]))
        if isinstance(condition, exp.Column):
            value = condition if self.terms.type_of(condition).kind == "BOOLEAN" else None
        if isinstance(condition, exp.LTE | exp.LT) and self._is_first_rank(condition, known):
            value = condition.this
        return [Dependency(0, self.terms.defined(value))] if value else []

    def _is_first_rank(self, condition: exp.LTE | exp.LT, known: Knowledge) -> bool:
        bound = "1" if isinstance(condition, exp.LTE) else "2"
        facts = known.facts(condition.this)
        is_whole = self.terms.type_of(condition.this).category == "int"
        return (
            is_whole
            and facts.low >= 1
            and condition.expression.is_int
            and condition.expression.name == bound
        )

    def _equality(self, node: exp.Expr) -> Equality | None:
        if isinstance(node, exp.EQ | exp.NullSafeEQ):
            is_plain = not isinstance(node.expression, exp.Any | exp.All)
            matches_nulls = isinstance(node, exp.NullSafeEQ)
            return Equality(node.this, node.expression, matches_nulls) if is_plain else None
        if isinstance(node, exp.Or):
            # a = b OR (a IS NULL AND b IS NULL)
            for one, two in ((node.this, node.expression), (node.expression, node.this)):
                tests = [null_test(part) for part in operands(two, exp.And)]
                nulls = {self.terms.of(test[0]) if test and test[1] else 0 for test in tests}
                pair = bare(one)
                if isinstance(pair, exp.EQ) and nulls == set(
                    map(self.terms.of, pair.iter_expressions())
                ):
                    return Equality(pair.this, pair.expression, matches_nulls=True)
        return None

    def _is_exact(self, equality: Equality) -> bool:
        """With an implicit cast, as of text to a number, two values may equal one."""
        one, two = (self.terms.type_of(side) for side in equality[:2])
        if not one.is_known or not two.is_known:
            return False
        if one.family is two.family:
            return True
        varying = [
            found
            for found, side in ((one, equality.left), (two, equality.right))
            if self.reads(side)
        ]
        return len(varying) == 1 and varying[0].family is not Family.TEXT

    def _as_dependencies(self, equality: Equality) -> list[Dependency]:
        left, right = (self.terms.defined(side) for side in equality[:2])
        is_presumed = not self._is_exact(equality)
        found = [Dependency(left, right, 0, is_presumed), Dependency(right, left, 0, is_presumed)]
        for term in (left, right) if self.terms.inputs(left) and self.terms.inputs(right) else ():
            # A COALESCE with a made-up value, or a LOWER, is meant to keep values apart.
            if (read := self.terms.inputs(term)) != term and not read & ROW:
                found.append(Dependency(term, read, 0, is_presumed=True))
        return found

    def _between_sides(self, join: Join, conditions: list[exp.Expr]) -> list[Equality]:
        found = []
        for equality in filter(None, map(self._equality, conditions)):
            for one, two in (equality[:2], equality[1::-1]):
                left, right = self.reads(one), self.reads(two)
                if left and right and not left & ~join.earlier and not right & ~join.added.terms:
                    found.append(Equality(one, two, equality.matches_nulls))
        return found

    def _count_matches(self, join: Join) -> None:
        """Notes the rows that a join repeats. With no evidence of that, it is presumed not to."""
        added = join.added
        if not join.side:
            join.equalities += self._between_sides(join, self.conditions)
        join.is_to_one |= bool(self.decided_by(join.earlier) & added.row)
        earlier = [each for each in self.inputs if each.terms & join.earlier]
        if self._has_many(join, [added], join.earlier):
            for each in earlier:
                self._repeat(Grain(each.label, added.label), each)
        else:
            self.dependencies.append(Dependency(_rows(earlier), added.row, 0, is_presumed=True))
        compared = union(self.reads(equality.left) for equality in join.equalities)
        partners = [each for each in earlier if each.terms & compared]
        if self._has_many(join, partners, added.terms):
            self._repeat(Grain(added.label, partners[0].label, is_looked_up=True), added)
        elif partners:
            self.dependencies.append(Dependency(added.row, _rows(partners), 0, is_presumed=True))
            known = self.repeated.get(partners[0].row)
            if known and known.repeated_by != added.label:
                self._repeat(known._replace(label=added.label), added)

    def _has_many(self, join: Join, side: list[Input], other: int) -> bool:
        """Whether there is evidence that one row of the other side meets several of this side."""
        rows, terms = _rows(side), union(each.terms for each in side)
        if not side or self.decided_by(other, presumes=True) & rows == rows:
            return False
        own = [c for c in (*join.conditions, *self.conditions) if self.reads(c) & terms]
        if side[0].is_array:
            return side[0] is join.added and not own
        if not join.equalities or any(self._picks_one(c, terms) for c in own):
            return False
        return all(each.facts.has_key for each in side)

    def _picks_one(self, condition: exp.Expr, side: int) -> bool:
        """Whether a condition looks like one that leaves a single version of each row."""
        if self.reads(condition) & ~side:
            return condition.find(*_RANGES, exp.Query) is not None
        test = null_test(condition)
        names = (column.name for column in condition.find_all(exp.Column))
        is_first = isinstance(condition, exp.EQ) and condition.expression.name == "1"
        return bool(test and test[1]) or is_first or any(map(_PICKS_ONE.search, names))

    def _repeat(self, grain: Grain, each: Input) -> None:
        known = self.repeated.get(each.row)
        if known is None or (known.is_looked_up and not grain.is_looked_up):
            self.repeated[each.row] = grain

    def lookups(self) -> Iterator[Lookup]:
        """For each side of a join that is a root's rows, the columns by which it is joined."""
        for join in self.joins:
            for position in (0, 1):
                sides = [equality[:2][position] for equality in join.equalities]
                columns = union(map(self.reads, sides))
                for each in self.inputs:
                    origins = [self.stored.of_term(t).origin for t in bits(columns & each.terms)]
                    if each.facts.root and origins and None not in origins:
                        names = sorted({origin.column for origin in origins if origin})
                        yield Lookup(each.facts.root, tuple(names))


def _is_always_found(value: ValueFacts, among: ValueFacts) -> bool:
    if among.origin is None or value.null >= Null.DECLARED:
        return False
    return among.origin == value.origin or (
        among.origin == value.references and not value.can_be_null
    )


def _rows(inputs: list[Input]) -> int:
    return union(each.row for each in inputs)
