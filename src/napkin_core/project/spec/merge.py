"""Lays one spec over another, and `--override` over both. No input is changed."""

import json
from enum import Enum
from itertools import zip_longest
from typing import Any, cast

from napkin_core.common.yaml.document import Map, Number, Seq, placed
from napkin_core.diagnostics import COMMAND_LINE, Place, UsageError


class Strategy(Enum):
    """A way to merge a list of one spec with the same list of an earlier spec."""

    Replace = "replace"
    Append = "append"
    Prepend = "prepend"
    MatchIndex = "matchindex"

    @classmethod
    def named(cls, name: str) -> "Strategy":
        try:
            return cls(name.lower().replace("-", "").replace("_", ""))
        except ValueError:
            known = ", ".join(strategy.name for strategy in cls)
            raise UsageError(f'"{name}" is not a merge strategy; use one of {known}') from None


def merge(base: Any, top: Any, strategy: Strategy = Strategy.Replace) -> Any:
    if isinstance(base, Map) and isinstance(top, Map):
        merged = base.duplicate()
        for key in top:
            if key == "create_action" and _is_another_action(base.map(key), top.map(key)):
                merged.take(top, key)
            elif isinstance(base.get(key), Map) and isinstance(top[key], Map | None):
                merged[key] = merge(base[key], top.map(key), strategy)
            else:
                merged.take(top, key)
                merged[key] = merge(base.get(key), top[key], strategy)
        return merged
    if isinstance(base, Seq) and isinstance(top, Seq):
        return Seq(top.place, _merge_lists(base, top, strategy))
    return top


def _is_another_action(base: Map, top: Map) -> bool:
    """A table has one action, so one of another kind replaces it."""
    return bool(top) and top.keys() != base.keys()


def _merge_lists(base: Seq, top: Seq, strategy: Strategy) -> list[tuple[Any, Place]]:
    match strategy:
        case Strategy.Replace:
            return top.entries()
        case Strategy.Append:
            return base.entries() + top.entries()
        case Strategy.Prepend:
            return top.entries() + base.entries()
        case Strategy.MatchIndex:
            return [
                (merge(old[0], new[0], strategy), new[1]) if old and new else old or new
                for old, new in zip_longest(base.entries(), top.entries())
            ]


def override(document: Map, assignment: str) -> Map:
    """Applies `/json/pointer=value`. A value that is not JSON is text."""
    pointer, equals, text = assignment.partition("=")
    if not equals or not pointer.startswith("/"):
        raise UsageError("--override takes /pointer=value, such as /vars/country=FR")
    try:
        value = json.loads(text, parse_float=Number)
    except ValueError as error:
        if text.startswith(("{", "[", '"')):
            raise UsageError(f"--override {pointer}: the value is not JSON: {error}") from None
        value = text
    steps = [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]
    return cast(Map, _assign(document, steps, placed(value, Place(COMMAND_LINE)), pointer))


def _assign(target: Any, steps: list[str], value: Any, pointer: str) -> Any:
    if not steps:
        return value
    step, rest, here = steps[0], steps[1:], Place(COMMAND_LINE)
    if target is None:
        target = Seq(here) if step == "-" else Map(here)
    if isinstance(target, Map):
        copy = target.duplicate()
        changed = _assign(target.get(step), rest, value, pointer)
        copy.put(step, changed, target.key_at(step) if step in target else here, here)
        return copy
    if not isinstance(target, Seq):
        raise UsageError(f'--override {pointer}: "{step}" is inside a value that has no parts')
    entries = target.entries()
    if step == "-":
        entries.append((_assign(None, rest, value, pointer), here))
    elif step.isdecimal() and int(step) < len(entries):
        entries[int(step)] = (_assign(target[int(step)], rest, value, pointer), here)
    else:
        hint = f'it has {len(entries)}, counted from 0, and "-" adds one'
        raise UsageError(f'--override {pointer}: the list has no item "{step}"; {hint}')
    return Seq(target.place, entries)
