"""Renders a template past its undefined variables, to find every one of them."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

from napkin_core.diagnostics import Diagnostic, Place
from napkin_core.errors import InputError
from napkin_core.files import line_at
from napkin_core.text import Text

BLANK = "napkin_undefined"

_PATH = re.compile(r"""[^\W\d]\w*(?:\.\w+\b(?!\s*\()|\[\s*(?:'\w+'|"\w+")\s*\])*""")


class _Blank(str):
    """Prints as one word, is false and empty, and gives itself for any attribute or call."""

    def __getattr__(self, name: str) -> Self:
        # Jinja asks for these to learn how to call a value.
        if name.startswith(("_", "jinja_")):
            raise AttributeError(name)
        return self

    def __call__(self, *arguments: object, **named: object) -> Self:
        return self

    def __bool__(self) -> bool:
        return False

    def __iter__(self) -> Iterator[str]:
        return iter(())


class BlankRendering(NamedTuple):
    text: Text | None
    undefined: dict[str, Diagnostic]
    """By dotted name, such as `params.day`."""
    errors: tuple[Diagnostic, ...] = ()


def render_with_blanks(
    render: Callable[[Mapping[str, Any]], Text], variables: Mapping[str, Any]
) -> BlankRendering:
    undefined: dict[str, Diagnostic] = {}
    while True:
        try:
            return BlankRendering(render(variables), undefined)
        except InputError as error:
            problem = error.diagnostics[0]
            name = problem.code == "undefined-variable" and _name_at(problem.place)
            if not name or name in undefined:
                return BlankRendering(None, undefined, error.diagnostics)
            undefined[name] = replace(problem, message=f'"{name}" is not defined')
            variables = with_value(variables, name, _Blank(BLANK))


def with_value(variables: Mapping[str, Any], name: str, value: object) -> dict[str, Any]:
    """A copy, with a value at a dotted name."""
    first, _, rest = name.partition(".")
    inner = variables.get(first)
    if rest:
        value = with_value(inner if isinstance(inner, Mapping) else {}, rest, value)
    return {**variables, first: value}


def _name_at(place: Place) -> str | None:
    paths = _PATH.finditer(line_at(place) or "")
    path = next((p[0] for p in paths if p.start() < place.column <= p.end()), None)
    return path and ".".join(re.findall(r"\w+", path))
