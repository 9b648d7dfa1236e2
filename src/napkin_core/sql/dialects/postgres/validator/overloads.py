"""PostgreSQL's types and casts, and its way to choose among the overloads of a call.

Types have PostgreSQL's own names here, such as `int4`. They come from the section `[types]` of
functions.txt.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from napkin_core.sql.dialects.postgres import POSTGRES
from napkin_core.sql.signatures import FunctionCatalog, Signature
from napkin_core.sql.types.sql_type import UNKNOWN, SqlType, array_of

CATALOG = POSTGRES.function_catalog
ORDERED_SETS = ("ordered_set", "hypothetical")
LITERAL = "unknown"
"""The type of NULL and of a quoted literal, until their context gives them another."""

_KINDS = {
    **{"int2": "SMALLINT", "int4": "INT", "int8": "BIGINT", "numeric": "DECIMAL"},
    **{"float4": "FLOAT", "float8": "DOUBLE", "bool": "BOOLEAN", "bytea": "BINARY"},
    **{"bpchar": "CHAR", "varchar": "TEXT", "text": "TEXT", "record": "STRUCT"},
}
_NAMES = {kind: name for name, kind in _KINDS.items()} | {"TINYINT": "int2", "MEDIUMINT": "int4"}


class PostgresType(NamedTuple):
    """This is what the catalog says of one type."""

    category: str
    is_preferred: bool = False
    base: str | None = None
    subtype: str | None = None
    has_subscripts: bool = False
    casts: Mapping[str, str] = {}
    """For each target, whether the cast is `implicit`, on `assignment` or `explicit`."""


@cache
def type_named(name: str) -> PostgresType | None:
    if name.endswith("[]"):
        return PostgresType("A", has_subscripts=True)
    facts = dict(word.partition("=")[::2] for word in CATALOG.text("types", name).split())
    if not facts:
        return None
    contexts = facts.keys() & {"implicit", "assignment", "explicit"}
    casts = {target: context for context in contexts for target in facts[context].split(",")}
    base, subtype = facts.get("base"), facts.get("subtype")
    is_preferred, has_subscripts = "preferred" in facts, "subscripts" in facts
    return PostgresType(facts["category"], is_preferred, base, subtype, has_subscripts, casts)


def declared_types(form: Signature) -> tuple[str, ...]:
    """Returns the types of the parameters as PostgreSQL shows them: a variadic one is an array."""
    types = tuple(parameter.types[0] for parameter in form.parameters)
    return (*types[:-1], f"{types[-1]}[]") if form.is_variadic and types[-1] != "any" else types


def category(name: str) -> str:
    found = type_named(name)
    return found.category if found else "P"


def is_preferred(name: str) -> bool:
    found = type_named(name)
    return bool(found and found.is_preferred)


@cache
def cast_context(source: str, target: str) -> str | None:
    """Says in which context one type becomes another, or returns None if no cast exists."""
    found = type_named(source)
    if source in (target, LITERAL):
        return "implicit"
    if found and target in found.casts:
        return found.casts[target]
    if source.endswith("[]") and target.endswith("[]"):
        return cast_context(source[:-2], target[:-2])
    if category(target) == "S":
        return "assignment"
    return "explicit" if category(source) == "S" else None


def name_of(found: SqlType) -> str | None:
    """Returns PostgreSQL's name for a type, or None if it is uncertain or the user's own."""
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
    """A fit is an overload that can take the arguments of a call."""

    form: Signature
    declared: tuple[str, ...]
    """The declared type at the place of each argument."""
    takes: tuple[str, ...]
    gives: str
    """These two have real types in place of polymorphic ones, where the arguments tell them."""


@lru_cache(maxsize=8192)
def best_fits(
    catalog: FunctionCatalog,
    name: str,
    given: Given,
    labels: tuple[str | None, ...] = (),
    is_ordered_set: bool = False,
    is_spread: bool = False,
) -> list[Fit]:
    """Returns the overloads of a function or an operator that PostgreSQL would choose.

    Several mean that the call is ambiguous, or that unknown types leave the choice open.
    """
    types, is_operator = tuple(found or LITERAL for found in given), name not in catalog
    overloads = catalog.signatures(name, "operators" if is_operator else None)
    forms = [form for form in overloads if (form.kind in ORDERED_SETS) == is_ordered_set]
    lined_up = ((form, _lined_up(form, len(given), labels, is_spread)) for form in forms)
    tried = (_fit(form, takes, types) for form, takes in lined_up if takes is not None)
    fits = list(filter(None, tried))
    # An extension may not be installed, so it only adds to what is valid.
    core = [fit for fit in fits if "contrib" not in fit.form.tags]
    if None in given:
        return core or fits
    best, with_contrib = (_best(some, types, is_operator) for some in (core, fits))
    return best if len(best) == 1 else with_contrib


def _best(fits: list[Fit], types: tuple[str, ...], is_operator: bool) -> list[Fit]:
    known = {found for found in types if found != LITERAL}
    is_mirrored = is_operator and len(known) == 1
    exact = (*known,) * len(types) if is_mirrored else types
    fits = [fit for fit in fits if fit.declared == exact] or _best_matches(fits, types)
    return _most(fits, lambda fit: not fit.form.is_variadic)


def _lined_up(
    form: Signature, count: int, labels: tuple[str | None, ...], is_spread: bool
) -> tuple[str, ...] | None:
    """Returns the declared type at the place of each argument, or None if they do not line up."""
    if not form.accepts(count):
        return None
    takes = declared_types(form)
    if any(labels):
        names = [parameter.name for parameter in form.parameters]
        if not set(filter(None, labels)) <= set(names):
            return None
        places = [names.index(label) if label else place for place, label in enumerate(labels)]
        is_whole = len(set(places)) == count and set(range(form.fewest_arguments)) <= set(places)
        is_whole = is_whole and max(places) < len(takes)
        return tuple(takes[place] for place in places) if is_whole else None
    if is_spread:
        return takes[:count] if count <= len(takes) else None
    return tuple(parameter.types[0] for parameter in form.for_count(count))


def _fit(form: Signature, declared: tuple[str, ...], types: tuple[str, ...]) -> Fit | None:
    pairs = list(zip(declared, types, strict=True))
    if any(not d.startswith("any") and cast_context(t, d) != "implicit" for d, t in pairs):
        return None
    bound = _bound([(d, t) for d, t in pairs if d.startswith("any") and t != LITERAL])
    if bound is None:
        return None
    takes = tuple(bound.get(name, name) for name in declared)
    return Fit(form, declared, takes, bound.get(form.result, form.result))


def _bound(pairs: list[tuple[str, str]]) -> dict[str, str] | None:
    """Binds each polymorphic type to a real one. Returns None if the arguments disagree."""
    bound: dict[str, str] = {}
    elements: dict[str, list[str]] = {"any": [], "anycompatible": []}
    for declared, found in pairs:
        family = "anycompatible" if declared.startswith("anycompatible") else "any"
        element = _element(declared.removeprefix(family), found)
        if element is None:
            return None
        if declared != "any":
            elements[family].append(element)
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
    """Returns the element that a type offers to `anyarray`, `anyrange` and the like."""
    if shape in ("array", "nonarray"):
        element = {"int2vector": "int2", "oidvector": "oid"}.get(found, found.removesuffix("[]"))
        return element if (element != found) == (shape == "array") else None
    if shape in ("range", "multirange"):
        known = type_named(found)
        return known.subtype if known and ("multi" in found) == ("multi" in shape) else None
    return None if shape == "enum" else found


def _best_matches(fits: list[Fit], types: tuple[str, ...]) -> list[Fit]:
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
    """Chooses overloads for the literals of a call. Text wins where any overload takes it."""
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
    """Returns the type of the arms of a CASE, the operands of a UNION and the like."""
    known = [found for found in types if found != LITERAL] or ["text"]
    chosen = known[0]
    for other in known[1:]:
        if category(other) != category(chosen):
            return None
        is_wider = cast_context(chosen, other) == "implicit" != cast_context(other, chosen)
        chosen = other if is_wider and not is_preferred(chosen) else chosen
    return chosen if all(cast_context(found, chosen) == "implicit" for found in known) else None
