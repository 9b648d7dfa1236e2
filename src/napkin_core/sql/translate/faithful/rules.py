"""An allow-list: a rule vouches for an operation on the sorts of operands that it names."""

import re
from collections.abc import Callable, Iterable
from functools import cache

from sqlglot import exp

from napkin_core.sql.translate.faithful.model import NotEmulated, Operand, Operation

Action = Callable[..., str | Operand | None]
"""Takes the call and its operands. Gives a template, or None to keep the node."""

_UNIONS = {
    "number": "int|decimal|float",
    "exact": "int|decimal",
    "moment": "date|timestamp|instant",
    "plain": "int|decimal|float|text|bool|date|timestamp|instant|time|interval|uuid|bytes",
    "any": r"\w+",
}
AGGREGATE = (exp.Window, exp.Filter, exp.Distinct, exp.Order)


class RuleSet:
    """By sqlglot's key for the node, or the function's own name where sqlglot has none."""

    def __init__(self, *bases: "RuleSet") -> None:
        self._rules: dict[str, list[tuple[str, Action, tuple[type, ...]]]] = {}
        for base in bases:
            self.borrow(base, base._rules)

    def borrow(self, other: "RuleSet", names: Iterable[str]) -> None:
        for name in names:
            self._rules[name] = self._rules.get(name, []) + other._rules[name]

    def add(self, names: str, signature: str, action: Action | str, *modifiers: type) -> None:
        """In a signature, `|` gives a choice of sorts, and `?` and `*` are as in a pattern.

        The rule that was added last is tried first.
        """
        run = (lambda *_: action) if isinstance(action, str) else action
        for name in names.split():
            self._rules.setdefault(name, []).append((signature, run, (*modifiers, exp.SafeFunc)))

    def on(self, names: str, signature: str, *modifiers: type) -> Callable[[Action], Action]:
        def register(action: Action) -> Action:
            self.add(names, signature, action, *modifiers)
            return action

        return register

    def __contains__(self, name: str) -> bool:
        return name in self._rules

    def apply(self, c: Operation) -> str | None:
        sorts = "".join(f"{operand.sort} " for operand in c.args)
        for signature, action, modifiers in reversed(self._rules.get(c.name, [])):
            if _pattern(signature).fullmatch(sorts) and all(m in modifiers for m in c.modifiers):
                found = action(c, *c.args)
                return None if found is None else str(found)
        raise NotEmulated


@cache
def _pattern(signature: str) -> re.Pattern[str]:
    parts = []
    for word in signature.split():
        sorts = word.rstrip("?*")
        choices = "|".join(_UNIONS.get(sort, sort) for sort in sorts.split("|"))
        parts.append(f"(?:(?:{choices}|null) ){word[len(sorts) :]}")
    return re.compile("".join(parts))


def kept(c: Operation, *operands: Operand) -> None:
    """DuckDB agrees as it is."""


def refused(c: Operation, *operands: Operand) -> None:
    raise NotEmulated


def calling(name: str) -> Action:
    return lambda c, *operands: f"{name}({', '.join(map(str, operands))})"


def strictly(template: str, *operands: object) -> str:
    """NULL if any operand is."""
    tests = " AND ".join(f"{operand} IS NOT NULL" for operand in operands)
    return f"CASE WHEN {tests} THEN {template} END"
