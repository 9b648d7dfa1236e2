"""The facts of an expression, from those of the columns in it."""

from collections.abc import Iterator
from math import ceil, floor, inf, isfinite, isnan

from sqlglot import exp

from napkin_core.sql.analyzer.scopes import Use, VisibleColumn
from napkin_core.sql.dialect import Family
from napkin_core.sql.facts import conditions
from napkin_core.sql.facts.conditions import implied, not_null_where, number_of
from napkin_core.sql.facts.dependencies import bits
from napkin_core.sql.facts.one_to_one import is_lossless_cast
from napkin_core.sql.facts.terms import Source, Terms, bare, operands
from napkin_core.sql.facts.values import (
    NOT_NULL,
    UNKNOWN_VALUE,
    WAS_BLANK,
    Null,
    ValueFacts,
    any_of,
    only_null,
)
from napkin_core.sql.types.sql_type import INTEGERS

_MANY_BRANCHES = 4
_CLOCKS = (exp.CurrentDate, exp.CurrentTimestamp, exp.CurrentDatetime)
_NEVER_NULL = (exp.Boolean, exp.Is, exp.Exists, exp.NullSafeEQ, exp.NullSafeNEQ, *_CLOCKS)
_LOGIC = (*conditions.COMPARISONS, exp.Not, exp.Between, exp.Like, exp.Interval)
_RANKS = (exp.RowNumber, exp.Rank, exp.DenseRank, exp.Ntile)
_PICKS = (exp.Min, exp.Max, exp.AnyValue)
_UNITS = (exp.Var, exp.DataType, exp.WeekStart)
_CONVERTIBLE = (Family.NUMBER, Family.DATE, Family.INSTANT, Family.BOOLEAN, Family.TEXT)


def branches(node: exp.Expr) -> Iterator[tuple[exp.Expr | None, exp.Expr | None]]:
    """Each test of a CASE or an IF with its result. The last has no test, and may have neither."""
    for branch in node.args["ifs"] if isinstance(node, exp.Case) else [node]:
        yield branch.this, branch.args["true"]
    yield None, node.args.get("default" if isinstance(node, exp.Case) else "false")


def has_subject(node: exp.Expr | None) -> bool:
    """Whether it is a `CASE x WHEN ...`, whose tests are values and not conditions."""
    return isinstance(node, exp.Case) and node.this is not None


class Knowledge:
    """What is known of the terms of one SELECT, at one step of it or inside one branch."""

    def __init__(self, terms: Terms, known: dict[int, ValueFacts] | None = None) -> None:
        self.terms = terms
        self.known = {} if known is None else known
        self.not_null = 0
        """The terms that a condition has shown not to be NULL."""
        self.has_rows = False
        """Every group has at least one row, as it does under a GROUP BY."""
        self.window_rows: Knowledge | None = None
        """What is known of all the rows that a window sees, if a branch takes only some of them."""
        self._dialect = terms.analysis.dialect

    def copy(self) -> "Knowledge":
        other = Knowledge(self.terms, self.known.copy())
        other.not_null, other.has_rows = self.not_null, self.has_rows
        other.window_rows = self.window_rows or self
        return other

    def assume(self, condition: exp.Expr, holds: bool = True) -> None:
        """Keeps to the rows where a condition is true, or else to those where it is not."""
        for comparison in implied(self.terms, condition, holds):
            narrowed = comparison.narrow(self.facts(comparison.value))
            self.known[self.terms.of(comparison.value)] = narrowed
        filled = not_null_where(self.terms, condition, holds) & ~self.not_null
        self.not_null |= filled
        found = (self.known.get(term, UNKNOWN_VALUE) for term in bits(filled))
        if causes := {facts.null_cause for facts in found if facts.null is Null.UNMATCHED}:
            # The join has matched, so it is no cause for a NULL in that side's other columns.
            for term, facts in list(self.known.items()):
                if facts.null_cause in causes:
                    self.known[term] = facts.with_null(Null.UNKNOWN)

    def inside(self, node: exp.Expr) -> "Knowledge":
        """Adds what the branches of CASE and IF around a node make sure of."""
        inner = self.copy()
        while node.parent is not None and not isinstance(node.parent, exp.Query | exp.Window):
            child, node = node, node.parent
            is_branch = isinstance(node, exp.If) and isinstance(node.parent, exp.Case)
            if isinstance(node, exp.AggFunc):
                break
            if isinstance(node, exp.If) and not (is_branch and has_subject(node.parent)):
                if child.arg_key != "this":
                    inner.assume(node.this, child.arg_key == "true")
            elif isinstance(node, exp.Case) and not has_subject(node):
                for earlier in node.args["ifs"][: child.index]:
                    inner.assume(earlier.this, holds=False)
        return inner

    def of_term(self, term: int) -> ValueFacts:
        return self._finished(term, self.known.get(term, UNKNOWN_VALUE))

    def facts(self, source: Source) -> ValueFacts:
        term = self.terms.of(source)
        found = self.known.get(term)
        if found is None:
            found = self._of_use(source) if isinstance(source, Use) else self._of_node(bare(source))
        return self._finished(term, found)

    def _finished(self, term: int, facts: ValueFacts) -> ValueFacts:
        return facts.with_null(Null.NEVER) if term & self.not_null else facts

    def _of_use(self, use: Use) -> ValueFacts:
        target = use.target
        if not isinstance(target, VisibleColumn):
            return UNKNOWN_VALUE
        if use.members:
            holder = self.facts(use._replace(members=()))
            return UNKNOWN_VALUE.null_as(holder) if holder.null is Null.UNMATCHED else UNKNOWN_VALUE
        return _first_not_null([self.of_term(self.terms.slots.get(s, 0)) for s in target.slots])

    def _of_node(self, node: exp.Expr) -> ValueFacts:
        if (source := self.terms.alias_source(node)) is not None:
            return self.facts(source)
        if use := self.terms.analysis.uses.get(id(node)):
            return self._of_use(use)
        if isinstance(node, exp.Literal):
            return self._literal(node)
        if isinstance(node, exp.Null):
            return only_null("where the SQL writes NULL")
        if isinstance(node, _NEVER_NULL):
            return NOT_NULL
        if isinstance(node, exp.Case | exp.If):
            return self._choice(node)
        if isinstance(node, exp.Coalesce) and not node.args.get("is_null"):
            values = [self._as(node, value) for value in (node.this, *node.expressions)]
            return _first_not_null(values)
        if isinstance(node, exp.Nullif):
            found = self.facts(node.this)._replace(origin=None, references=None)
            is_nonzero = found.is_nonzero or number_of(node.expression) == 0
            if node.expression.is_string:
                return found.with_null(Null.COMPUTED, f"where it was '{node.expression.name}'")
            return found._replace(is_nonzero=is_nonzero).null_as(UNKNOWN_VALUE)
        if isinstance(node, exp.Greatest | exp.Least):
            return self._extreme(node)
        if type(node) is exp.Cast:
            return self._cast(node)
        if isinstance(node, exp.Window):
            return (self.window_rows or self)._window(node)._replace(is_ranked=True)
        if isinstance(node, exp.AggFunc | exp.Filter):
            return self._aggregate(node, self.has_rows)
        return self._call(node)

    def _literal(self, node: exp.Literal) -> ValueFacts:
        if node.is_string and (self._dialect.plain_text or node.name):
            is_plain = self._dialect.plain_text and not node.name.endswith(" ")
            return NOT_NULL._replace(labels=frozenset([node.name]) if is_plain else None)
        if node.is_string:
            return UNKNOWN_VALUE
        number = number_of(node)
        return NOT_NULL if number is None else NOT_NULL._replace(low=number, high=number)

    def _as(self, whole: exp.Expr, part: exp.Expr) -> ValueFacts:
        """The facts of a value that becomes the result of an expression, in that one's type."""
        found = self.facts(part)
        is_alike = self.terms.type_of(whole).family is self.terms.type_of(part).family
        return found if is_alike or found.is_only_null else NOT_NULL.null_as(found)

    def _choice(self, node: exp.Expr) -> ValueFacts:
        rest, results = self.copy(), []
        for test, result in branches(node):
            taken = rest
            if test is not None and not has_subject(node):
                taken = rest.copy()
                taken.assume(test)
            if result is None:
                missing = only_null("where no branch of its CASE applies")
                results.append(
                    missing.with_null(Null.UNKNOWN) if self._lists_all(node) else missing
                )
            elif isinstance(result, exp.Null) and _is_blank_test(test):
                results.append(only_null(WAS_BLANK))
            else:
                results.append(taken._as(node, result))
            if test is not None and not has_subject(node):
                rest.assume(test, holds=False)
        return any_of(results)

    def _lists_all(self, node: exp.Expr) -> bool:
        """Whether a CASE with no ELSE seems to have a branch for everything that occurs."""
        tests = [bare(test) for test, _ in branches(node) if test is not None]
        subjects = {self.terms.of(t.this) if isinstance(t, exp.EQ) else 0 for t in tests}
        is_mapping = has_subject(node) or (len(subjects) == 1 and 0 not in subjects)
        results = (result for _, result in branches(node) if isinstance(result, exp.Anonymous))
        stops_the_rest = any(result.name.upper() == "ERROR" for result in results)
        return len(tests) >= _MANY_BRANCHES or (len(tests) > 2 and is_mapping) or stops_the_rest

    def _extreme(self, node: exp.Expr) -> ValueFacts:
        values = [self._as(node, value) for value in (node.this, *node.expressions)]
        found, pick = any_of(values), max if isinstance(node, exp.Greatest) else min
        if self._dialect.greatest_skips_nulls:
            values = [facts for facts in values if not facts.can_be_null]
            found = found.with_null(Null.NEVER if values else Null.UNKNOWN)
        if values and pick is max:
            return found._replace(low=max(facts.low for facts in values))
        return found._replace(high=min(facts.high for facts in values)) if values else found

    def _cast(self, node: exp.Cast) -> ValueFacts:
        inner = self.facts(node.this)
        before, after = self.terms.type_of(node.this), self.terms.type_of(node)
        if inner.is_only_null or (before == after and before.is_known):
            return inner
        may_give_null = self._dialect.has_lenient_mode or not self._dialect.plain_text
        is_safe = after.family is Family.TEXT or (after.kind == "DOUBLE" and before.kind != "TEXT")
        if before.family not in _CONVERTIBLE or (may_give_null and not is_safe):
            return UNKNOWN_VALUE.null_as(inner)
        if before.family is after.family is Family.NUMBER:
            is_exact = before.kind in INTEGERS or after.kind == "DOUBLE"
            return inner if is_exact else _rounded(inner)
        if before.kind == after.kind == "TEXT" and not after.size:
            return inner
        is_one_to_one = is_lossless_cast(self.terms, node)
        return NOT_NULL._replace(origin=inner.origin if is_one_to_one else None).null_as(inner)

    def _window(self, node: exp.Window) -> ValueFacts:
        if isinstance(node.this, _RANKS):
            return NOT_NULL._replace(low=1)
        # Only an explicit frame can leave out the current row.
        has_rows = not node.args.get("spec") and not node.args.get("alias")
        return self._aggregate(node.this, has_rows)

    def _aggregate(self, node: exp.Expr, has_rows: bool) -> ValueFacts:
        if isinstance(node, exp.Filter):
            found = self._aggregate(node.this, has_rows=False)
            found = found._replace(has_zero=isinstance(node.this, exp.Count))
            if found.is_total and found.can_be_null:
                return found.with_null(Null.COMPUTED, "where no row passes its FILTER")
            return found
        argument = node.this
        if isinstance(argument, exp.Distinct) and len(argument.expressions) == 1:
            argument = argument.expressions[0]
        if isinstance(node, exp.Count):
            is_filled = isinstance(argument, exp.Star) or (
                argument is not None
                and not node.expressions
                and not self.facts(argument).can_be_null
            )
            has_zero = argument is not None and self.facts(argument).null > Null.DECLARED
            low = float(has_rows and is_filled)
            return NOT_NULL._replace(low=low, has_zero=has_zero, is_total=True)
        if isinstance(node, exp.CountIf):
            return ValueFacts(low=0, has_zero=True, is_total=True)
        if not isinstance(node, (exp.Sum, exp.Avg, *_PICKS)) or node.expressions:
            return UNKNOWN_VALUE
        inner = self.facts(argument)
        # One NULL among a group's values does not make the result NULL, as a missing match does.
        is_rare = inner.null is Null.DECLARED or (not has_rows and not inner.can_be_null)
        inner = inner.with_null(Null.UNKNOWN) if is_rare else inner
        if isinstance(node, _PICKS):
            return inner._replace(origin=None, references=None)
        if isinstance(node, exp.Avg):
            return _rounded(inner)._replace(is_total=False)
        low, high = inner.low if inner.low >= 0 else -inf, inner.high if inner.high <= 0 else inf
        is_nonzero = not inner.can_be_zero and (low >= 0 or high <= 0)
        total = NOT_NULL._replace(low=low, high=high, is_nonzero=is_nonzero, is_total=True)
        total = total._replace(has_zero=inner.has_zero)
        return total.null_as(inner)

    def _call(self, node: exp.Expr) -> ValueFacts:
        if isinstance(node, exp.Connector):
            parts = list(operands(node, type(node)))
        elif self._is_total(node):
            parts = [part for part in node.iter_expressions() if not isinstance(part, _UNITS)]
        else:
            return UNKNOWN_VALUE
        values = list(map(self.facts, parts))
        found = NOT_NULL._replace(is_ranked=any(facts.is_ranked for facts in values))
        is_number = all(self.terms.type_of(n).family is Family.NUMBER for n in (node, *parts))
        if is_number and values:
            found = self._arithmetic(node, values)._replace(is_ranked=found.is_ranked)
        if isinstance(node, conditions.DIVISIONS) and values[1].can_be_zero:
            values.append(UNKNOWN_VALUE)
        if isinstance(node, exp.Concat) and self._dialect.concat_skips_nulls:
            return UNKNOWN_VALUE if all(facts.can_be_null for facts in values) else found
        return found.null_as(*values)

    def _is_total(self, node: exp.Expr) -> bool:
        """Whether an operation gives a value for all operands that are not NULL."""
        families = {self.terms.type_of(part).family for part in node.iter_expressions()}
        if isinstance(node, exp.In):
            return bool(node.expressions) and Family.JSON not in families
        if isinstance(node, (*conditions.TEXT_FUNCTIONS, exp.DPipe, exp.Concat)):
            return self._dialect.plain_text and families <= {*_CONVERTIBLE, Family.BINARY}
        is_lenient = self._dialect.dynamic_types or self._dialect.has_lenient_mode
        if isinstance(node, conditions.TIME_FUNCTIONS):
            is_read = any(self.terms.type_of(n).kind == "TEXT" for n in [node.this] if n)
            is_document = Family.JSON in families or not self.terms.type_of(node).is_known
            return (
                not is_document and not self._dialect.dynamic_types and not (is_read and is_lenient)
            )
        if is_lenient and Family.TEXT in families and len(families) > 1:
            return False
        is_plain = families.isdisjoint({Family.JSON, Family.OTHER}) or isinstance(
            node, exp.Interval
        )
        return is_plain and isinstance(
            node, (*_LOGIC, *conditions.NUMBER_FUNCTIONS, *conditions.DIVISIONS)
        )

    def _arithmetic(self, node: exp.Expr, values: list[ValueFacts]) -> ValueFacts:
        one, two = values[0], values[-1]
        is_nonzero = False
        if isinstance(node, exp.Round | exp.Floor | exp.Ceil):
            is_to_tens = len(values) > 1 and two.low < 0
            return NOT_NULL if is_to_tens else _rounded(one).with_null(Null.NEVER)
        if isinstance(node, exp.Add):
            ends = [one.low + two.low, one.high + two.high]
        elif isinstance(node, exp.Sub):
            ends = [one.low - two.high, one.high - two.low]
        elif isinstance(node, exp.Neg):
            ends, is_nonzero = [-one.low, -one.high], one.is_nonzero
        elif isinstance(node, exp.Abs):
            ends, is_nonzero = [0, max(-one.low, one.high)], not one.can_be_zero
        elif isinstance(node, exp.Mul):
            ends = [
                a * b if a and b else 0 for a in (one.low, one.high) for b in (two.low, two.high)
            ]
            is_nonzero = not one.can_be_zero and not two.can_be_zero
        elif isinstance(node, exp.Div) and one.low >= 0 and two.low >= 0:
            ends = [0, inf]
        else:
            return NOT_NULL
        if any(map(isnan, ends)) or any(facts.low > facts.high for facts in values):
            return NOT_NULL
        is_total = isinstance(node, exp.Add | exp.Sub) and (one.is_total or two.is_total)
        # A sum such as 0.1 + 0.2 - 0.3 is exactly zero in the engine's decimals.
        low, high = round(min(ends), 9), round(max(ends), 9)
        return NOT_NULL._replace(low=low, high=high, is_nonzero=is_nonzero, is_total=is_total)


def _first_not_null(values: list[ValueFacts]) -> ValueFacts:
    if len(values) == 1:
        return values[0]
    count = next((n for n, facts in enumerate(values, 1) if not facts.can_be_null), len(values))
    # The author has thought of NULL here, so what remains of it is no evidence of a mistake.
    null = Null.UNKNOWN if values[count - 1].can_be_null else Null.NEVER
    return any_of(values[:count]).with_null(null)


def _rounded(facts: ValueFacts) -> ValueFacts:
    """The facts of a number that may have been rounded in either direction."""
    low = floor(facts.low) if isfinite(facts.low) else facts.low
    high = ceil(facts.high) if isfinite(facts.high) else facts.high
    return NOT_NULL._replace(
        low=low, high=high, has_zero=facts.has_zero, is_total=facts.is_total
    ).null_as(facts)


def _is_blank_test(test: exp.Expr | None) -> bool:
    compared = test.expression if isinstance(test, exp.EQ) else test
    return compared is not None and compared.is_string and not compared.name
