"""Table names, compared as their dialect compares them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple, Self

from napkin_core.diagnostics import nearest

PLAIN_WORD = re.compile(r"[^\W\d]\w*")
_PART = re.compile(r'"((?:[^"]|"")+)"|([^."]+)')
_NAME = re.compile(rf"(?:{_PART.pattern})(?:\.(?:{_PART.pattern}))*")


class Case(Enum):
    """How an engine treats the letter case of an identifier."""

    IGNORED = auto()
    KEPT = auto()
    LOWERED = auto()
    RAISED = auto()

    def stored(self, text: str, quoted: bool = False) -> str:
        """The spelling that the engine keeps."""
        if quoted or self is Case.IGNORED or self is Case.KEPT:
            return text
        return text.lower() if self is Case.LOWERED else text.upper()

    def key(self, text: str, quoted: bool = False) -> str:
        """Equal for two identifiers exactly when they mean the same thing."""
        return text.lower() if self is Case.IGNORED else self.stored(text, quoted)


class Part(NamedTuple):
    """One identifier of a dotted name."""

    text: str
    quoted: bool = False

    @classmethod
    def of(cls, text: str) -> Self:
        """A part from outside SQL, where a text that is not a plain word needs no quotes."""
        return cls(text, not PLAIN_WORD.fullmatch(text.replace("*", "_")))


@dataclass(frozen=True, slots=True)
class Name:
    """A dotted name, such as `shop.orders`. Two are equal if their dialect takes them for one."""

    parts: tuple[Part, ...] = field(compare=False)
    case: Case = field(compare=False)
    key: tuple[str, ...] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", tuple(self.case.key(*part) for part in self.parts))

    @classmethod
    def parse(cls, text: str, case: Case) -> Self:
        """Raises ValueError for an empty part or an open quote."""
        text = text.replace("`", "")
        if not _NAME.fullmatch(text):
            raise ValueError(f'"{text}" is not a name: it has an empty part or an open quote')
        parts = [
            Part(quoted.replace('""', '"'), True) if quoted else Part.of(bare)
            for quoted, bare in _PART.findall(text)
        ]
        return cls(tuple(parts), case)

    def __str__(self) -> str:
        return ".".join(part.text for part in self.parts)

    @property
    def last(self) -> Part:
        return self.parts[-1]

    @property
    def is_wildcard(self) -> bool:
        return any("*" in part.text for part in self.parts)

    def ends_with(self, other: "Name") -> bool:
        return self.key[-len(other.key) :] == other.key

    def with_last(self, text: str) -> "Name":
        """The same namespace, with another last part."""
        last = Part(text, self.last.quoted or Part.of(text).quoted)
        return Name((*self.parts[:-1], last), self.case)

    def in_namespace(self, namespace: str) -> "Name":
        """Replaces as many parts before the last as the namespace has."""
        new = Name.parse(namespace, self.case).parts
        return Name((*self.parts[: -1 - len(new)], *new, self.last), self.case)

    def matches(self, pattern: "Name") -> bool:
        """Part by part, so a `*` never reaches past a dot."""
        return _wildcard(pattern.key).fullmatch("\0".join(self.key)) is not None


@lru_cache(maxsize=4096)
def _wildcard(key: tuple[str, ...]) -> re.Pattern[str]:
    """Matches the parts of a name, with a NUL between them."""
    return re.compile("[^\0]*".join(map(re.escape, "\0".join(key).split("*"))))


def nearest_name(name: Name, candidates: Iterable[Name]) -> Name | None:
    """The last parts must be alike: a shared schema does not make one name a slip for another."""
    by_last: dict[str, dict[str, Name]] = {}
    for candidate in candidates:
        by_last.setdefault(candidate.last.text.lower(), {})[str(candidate)] = candidate
    beside = [last for last, names in by_last.items() if _has_sibling(name, names.values())]
    wanted = name.last.text.lower()
    last = wanted if wanted in by_last else nearest(wanted, beside) or nearest(wanted, by_last)
    if last is None:
        return None
    return by_last[last][nearest(str(name), by_last[last], cutoff=0) or next(iter(by_last[last]))]


def _has_sibling(name: Name, others: Iterable[Name]) -> bool:
    return any(other.key[:-1] == name.key[:-1] for other in others)


def spelt(name: Name) -> str:
    """Writes a name for a spec, in quotes only where it would otherwise mean another name."""

    def text(part: Part) -> str:
        is_folded = name.case.key(*Part.of(part.text)) != name.case.key(*part)
        needs_quotes = is_folded or "." in part.text or '"' in part.text
        return '"' + part.text.replace('"', '""') + '"' if needs_quotes else part.text

    return ".".join(map(text, name.parts))


def is_slip_for(name: str, other: str) -> bool:
    """Tells whether a name is one keystroke from another, and unlikely to be meant as its sibling.

    Names such as `stage_a` and `stage_b`, or `load1` and `load2`, are siblings.
    """
    pairs = zip_longest(name.split("_"), other.split("_"), fillvalue="")
    differing = [pair for pair in pairs if pair[0] != pair[1]]
    if len(differing) != 1 or not is_one_off(name, other):
        return False
    one, two = differing[0]
    is_swap = sorted(one) == sorted(two) and len(one) > 2
    # Many words of four letters differ in one, as `date` and `rate` do.
    is_long = max(len(one), len(two)) > (4 if len(one) == len(two) else 3)
    return (one + two).isalpha() and (is_swap or is_long)


def is_one_off(one: str, two: str) -> bool:
    """Tells whether two words differ by one keystroke at most."""
    if abs(len(one) - len(two)) > 1:
        return False
    at = next((n for n, pair in enumerate(zip(one, two, strict=False)) if len(set(pair)) > 1), None)
    if at is None:
        return True
    one, two = one[at:], two[at:]
    return one[1:] in (two[1:], two) or one == two[1:] or one[1::-1] + one[2:] == two
