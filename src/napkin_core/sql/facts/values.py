"""What is known about one value: whether it can be NULL, and what it is when it is not."""

from collections.abc import Iterable
from enum import IntEnum
from math import inf
from typing import NamedTuple

MOST_LABELS = 200


class Null(IntEnum):
    """Whether a value can be NULL. A later member is stronger evidence that it really is."""

    NEVER = 0
    UNKNOWN = 1
    DECLARED = 2
    """Its table forbids NULL in some other columns, and not in this one."""
    COMPUTED = 3
    """The SQL itself writes a NULL, as a CASE with no ELSE does."""
    UNMATCHED = 4
    """An outer join fills it with NULL."""


WAS_BLANK = "where it was ''"
"""The cause of a NULL that stands for empty text."""


class Origin(NamedTuple):
    """The column of a root whose values pass unchanged into another column."""

    table: str
    column: str


class ValueFacts(NamedTuple):
    """The facts of a column or an expression. The defaults say that nothing is known."""

    null: Null = Null.UNKNOWN
    null_cause: str = ""
    """When it is NULL, in words that follow "is NULL"."""
    labels: frozenset[str] | None = None
    """Every text that it can hold."""
    low: float = -inf
    high: float = inf
    is_nonzero: bool = False
    origin: Origin | None = None
    references: Origin | None = None
    """The column in which a foreign key says that each of its values is found."""
    has_zero: bool = False
    """The SQL writes a zero into it, as COALESCE(x, 0) does."""
    is_total: bool = False
    """It is a sum or a count."""
    is_grouped: bool = False
    """Rows have been merged by it, or thinned out to one for each group."""
    is_tested: bool = False
    """A WHERE has looked at it."""
    is_ranked: bool = False
    """It comes from a window function."""

    @property
    def can_be_null(self) -> bool:
        return self.null is not Null.NEVER

    @property
    def can_be_zero(self) -> bool:
        return not self.is_nonzero and self.low <= 0 <= self.high

    @property
    def is_only_null(self) -> bool:
        return self.low > self.high and self.labels == frozenset()

    def with_null(self, null: Null, cause: str = "") -> "ValueFacts":
        return ValueFacts._make((null, cause, *self[2:]))

    def null_as(self, *others: "ValueFacts") -> "ValueFacts":
        """The same value, which is NULL wherever one of the others is."""
        worst = self
        for other in others:
            if other.null > worst.null:
                worst = other
        return self if worst is self else self.with_null(worst.null, worst.null_cause)


UNKNOWN_VALUE = ValueFacts()
NOT_NULL = ValueFacts(Null.NEVER)


def only_null(cause: str) -> ValueFacts:
    return ValueFacts(Null.COMPUTED, cause, frozenset(), inf, -inf, is_nonzero=True)


def any_of(choices: Iterable[ValueFacts]) -> ValueFacts:
    """The facts of a value that is one of several, as a CASE or a UNION gives."""
    listed = list(choices)
    real = [facts for facts in listed if not facts.is_only_null] or listed
    labels: frozenset[str] | None = frozenset()
    for facts in real:
        labels = None if labels is None or facts.labels is None else labels | facts.labels
    merged = ValueFacts(
        Null.NEVER,
        labels=None if labels is None or len(labels) > MOST_LABELS else labels,
        low=min(facts.low for facts in real),
        high=max(facts.high for facts in real),
        is_nonzero=not any(facts.can_be_zero for facts in real),
        has_zero=any(facts.has_zero or facts.low == facts.high == 0 for facts in real),
        is_total=any(facts.is_total for facts in real),
        is_ranked=any(facts.is_ranked for facts in real),
    )
    return merged.null_as(*listed)
