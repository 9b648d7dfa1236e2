"""PostgreSQL's types, casts, functions and operators, and how it chooses among overloads."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from napkin_core.sql.types.sql_type import UNKNOWN, SqlType, array_of
from napkin_core.sql.validators.signatures import Catalogue

CATALOGUE = Catalogue(Path(__file__).with_name("catalogue.tsv"))
LITERAL = "unknown"
"""The type of NULL and of a quoted literal, until they meet something."""

_KINDS = {
    **{"int2": "SMALLINT", "int4": "INT", "int8": "BIGINT", "numeric": "DECIMAL"},
    **{"float4": "FLOAT", "float8": "DOUBLE", "bool": "BOOLEAN", "bytea": "BINARY"},
    **{"bpchar": "CHAR", "varchar": "TEXT", "text": "TEXT", "record": "STRUCT"},
}
_NAMES = {kind: name for name, kind in _KINDS.items()} | {"TINYINT": "int2", "MEDIUMINT": "int4"}


class Type(NamedTuple):
    category: str
    is_preferred: bool = False
    base: str | None = None
    subtype: str | None = None
    multirange: str | None = None
    has_subscripts: bool = False
    casts: Mapping[str, str] = {}
    """By target: `i` is implicit, `a` on assignment and `e` explicit."""


class Form(NamedTuple):
    """One overload of a function or an operator."""

    takes: list[str]
    gives: str
    kind: str = "f"
    """Or `a` for an aggregate, `o` and `h` for those with WITHIN GROUP, and `w` for a window."""
    is_set: bool = False
    defaults: int = 0
    variadic: str | None = None
    names: list[str] | None = None
    columns: list[list[str]] | None = None
    is_contrib: bool = False

    def accepts(self, count: int) -> bool:
        least = len(self.takes) - self.defaults
        return least <= count and (count <= len(self.takes) or self.variadic is not None)


@cache
def forms_of(section: str, name: str) -> tuple[Form, ...]:
    return tuple(Form(**form) for form in CATALOGUE.get(section, name) or ())


@cache
def type_named(name: str) -> Type | None:
    if name.endswith("[]"):
        return Type("A", has_subscripts=True)
    found = CATALOGUE.get("type", name)
    return found and Type(**found)


def category(name: str) -> str:
    found = type_named(name)
    return found.category if found else "P"


def is_preferred(name: str) -> bool:
    found = type_named(name)
    return bool(found and found.is_preferred)


@cache
def cast_context(source: str, target: str) -> str | None:
    """None where there is no cast at all."""
    found = type_named(source)
    if source in (target, LITERAL):
        return "i"
    if found and target in found.casts:
        return found.casts[target]
    if source.endswith("[]") and target.endswith("[]"):
        return cast_context(source[:-2], target[:-2])
    return "a" if category(target) == "S" else "e" if category(source) == "S" else None


def name_of(found: SqlType) -> str | None:
    """None for a type that is not certain, or is the user's own."""
    if found.approximate or found.kind in ("UNKNOWN", "NULL"):
        return None
    if found.kind == "ARRAY":
        element = name_of(found.element)
        return element and element.removesuffix("[]") + "[]"
    name = _NAMES.get(found.kind) or found.kind.lower()
    name = "varchar" if name == "text" and found.size else name
    known = type_named(name)
    return known and (known.base or name)


def sql_type(name: str) -> SqlType:
    if name.endswith("[]"):
        return array_of(sql_type(name[:-2]))
    return UNKNOWN if name.startswith("any") else SqlType(_KINDS.get(name) or name.upper())


Given = tuple[str | None, ...]
"""The types of some arguments. None is a type that napkin does not know."""


class Fit(NamedTuple):
    form: Form
    declared: tuple[str, ...]
    """What it takes at the place of each argument."""
    takes: tuple[str, ...]
    gives: str
    """These two have real types in place of polymorphic ones, where the arguments tell them."""


@cache
def best_fits(
    section: str,
    name: str,
    given: Given,
    labels: tuple[str | None, ...] = (),
    kinds: str = "faw",
    is_spread: bool = False,
) -> list[Fit]:
    """Several mean that the call is ambiguous, or that unknown types leave the choice open."""
    types = tuple(found or LITERAL for found in given)
    forms = [form for form in forms_of(section, name) if form.kind in kinds]
    lined_up = ((form, _lined_up(form, len(given), labels, is_spread)) for form in forms)
    fits = [
        fit for form, takes in lined_up if takes is not None and (fit := _fit(form, takes, types))
    ]
    # An extension may not be installed, so it only adds to what is valid.
    core = [fit for fit in fits if not fit.form.is_contrib]
    if None in given:
        return core or fits
    best, with_contrib = (_best(some, types, section) for some in (core, fits))
    return best if len(best) == 1 else with_contrib


def _best(fits: list[Fit], types: tuple[str, ...], section: str) -> list[Fit]:
    known = {found for found in types if found != LITERAL}
    is_mirrored = section == "operator" and len(known) == 1
    exact = (*known,) * len(types) if is_mirrored else types
    fits = [fit for fit in fits if fit.declared == exact] or _narrowed(fits, types)
    return _most(fits, lambda fit: fit.form.variadic is None)


def _lined_up(
    form: Form, count: int, labels: tuple[str | None, ...], is_spread: bool
) -> tuple[str, ...] | None:
    if not form.accepts(count):
        return None
    if any(labels):
        names = form.names or []
        places = [names.index(n) if n in names else -1 if n else i for i, n in enumerate(labels)]
        needed = set(range(len(form.takes) - form.defaults))
        is_whole = -1 not in places and len(set(places)) == count and needed <= set(places)
        is_whole = is_whole and max(places) < len(form.takes)
        return tuple(form.takes[place] for place in places) if is_whole else None
    if form.variadic and not is_spread and count >= len(form.takes):
        return (*form.takes[:-1], *[form.variadic] * (count - len(form.takes) + 1))
    return tuple(form.takes[:count]) if count <= len(form.takes) else None


def _fit(form: Form, declared: tuple[str, ...], types: tuple[str, ...]) -> Fit | None:
    pairs = list(zip(declared, types, strict=True))
    if any(not d.startswith("any") and cast_context(t, d) != "i" for d, t in pairs):
        return None
    bound = _bound([(d, t) for d, t in pairs if d.startswith("any") and t != LITERAL])
    if bound is None:
        return None
    takes = tuple(bound.get(name, name) for name in declared)
    return Fit(form, declared, takes, bound.get(form.gives, form.gives))


def _bound(pairs: list[tuple[str, str]]) -> dict[str, str] | None:
    """What each polymorphic type stands for. None if the arguments disagree about that."""
    bound: dict[str, str] = {}
    elements: dict[str, list[str]] = {"any": [], "anycompatible": []}
    for declared, found in pairs:
        family = "anycompatible" if declared.startswith("anycompatible") else "any"
        element = _element(declared.removeprefix(family), found)
        if element is None:
            return None
        elements[family] += [element] * (declared != "any")
        if declared.endswith("range"):
            single = found.replace("multi", "")
            bound[f"{family}range"] = single
            bound[f"{family}multirange"] = single.replace("range", "multirange")
    if len(set(elements["any"])) > 1:
        return None
    for family, found_types in elements.items():
        element = common_type(found_types or [LITERAL])
        if element is None:
            return None
        if found_types or family == "anycompatible":
            plain = "anyelement" if family == "any" else family
            bound[plain] = bound[f"{family}nonarray"] = element
            bound[f"{family}array"] = element.removesuffix("[]") + "[]"
    is_nested = any(
        declared.endswith("array") and bound[declared.replace("array", "nonarray")].endswith("[]")
        for declared, _ in pairs
        if "nonarray" not in declared
    )
    return None if is_nested else bound


def _element(shape: str, found: str) -> str | None:
    """The element that a type offers to `anyarray`, `anyrange` and the like."""
    if shape in ("array", "nonarray"):
        element = {"int2vector": "int2", "oidvector": "oid"}.get(found, found.removesuffix("[]"))
        return element if (element != found) == (shape == "array") else None
    if shape in ("range", "multirange"):
        known = type_named(found)
        return known.subtype if known and ("multi" in found) == ("multi" in shape) else None
    return None if shape == "enum" else found


def _narrowed(fits: list[Fit], types: tuple[str, ...]) -> list[Fit]:
    def matches(fit: Fit, test: Callable[[str, str], bool]) -> int:
        return sum(t != LITERAL and test(d, t) for d, t in zip(fit.declared, types, strict=True))

    def is_favoured(declared: str, found: str) -> bool:
        is_akin = category(declared) == category(found)
        return declared == found or (is_akin and is_preferred(declared))

    fits = _most(fits, lambda fit: matches(fit, str.__eq__))
    fits = _most(fits, lambda fit: matches(fit, is_favoured))
    if len(fits) < 2 or LITERAL not in types:
        return fits
    fits = _by_category(fits, [place for place, found in enumerate(types) if found == LITERAL])
    known = set(types) - {LITERAL}
    if len(fits) > 1 and len(known) == 1:
        alike = [fit for fit in fits if _fit(fit.form, fit.declared, (*known,) * len(types))]
        return alike if len(alike) == 1 else fits
    return fits


def _by_category(fits: list[Fit], places: list[int]) -> list[Fit]:
    """A literal looks like text, so text wins where any overload takes it."""
    kept = fits
    for place in places:
        categories = {category(fit.declared[place]) for fit in fits}
        if "S" not in categories and len(categories) > 1:
            return fits
        chosen = "S" if "S" in categories else categories.pop()
        akin = [fit for fit in fits if category(fit.declared[place]) == chosen]
        best = [fit for fit in akin if is_preferred(fit.declared[place])] or akin
        kept = [fit for fit in kept if fit in best]
    return kept or fits


def _most(fits: list[Fit], score: Callable[[Fit], int]) -> list[Fit]:
    best = max(map(score, fits), default=0)
    return [fit for fit in fits if score(fit) == best]


def common_type(types: Sequence[str]) -> str | None:
    """For the arms of a CASE, the parts of a UNION and the like."""
    known = [found for found in types if found != LITERAL] or ["text"]
    chosen = known[0]
    for other in known[1:]:
        if category(other) != category(chosen):
            return None
        is_wider = cast_context(chosen, other) == "i" and cast_context(other, chosen) != "i"
        chosen = other if is_wider and not is_preferred(chosen) else chosen
    return chosen if all(cast_context(found, chosen) == "i" for found in known) else None
