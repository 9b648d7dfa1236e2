"""Function signatures, and the one text format in which every dialect lists them.

Each line is `names: text`, further lines are indented, and `# ` starts a comment. A later line for
a name overrides an earlier one. Under `[scalar]`, which is the default, `[aggregate]`, `[window]`,
`[table]` and `[operators]`, the text is one or more signatures with `;` between them:

    lpad rpad: text, int, text? -> text
    abs: int|bigint -> $1 ; interval -> interval
    json_each: from_json json -> record with key text, value json {set}

A parameter is a type or a choice of types, after its name if a call may give it by name. `any` is
any type, `part` is a date part, and `array`, `struct` and `map` have any contents. After it, `?`
means optional, `...` means any number of them, and `+` means one or more.

The result is a type, `$1` (that of the first argument), `$1[]` (an array of it), `$1[0]` (its
element), `wider` (the common type of the arguments), `rough` (the family of the first), `key` (the
type of the WITHIN GROUP key), `=` (what the analyzer found), `null` or `?` (unknown). Words in
braces are tags: `set` gives rows, `contrib` needs an extension, and a kind overrides the section's.

The other sections are `[choices]` (short names for choices of types), `[parts]` (the date parts),
`[instead]` (what to write for another engine's function) and `[nodes]` (signatures of the first
argument, by sqlglot's key for a call, for results that the analyzer would get wrong). A validator
may read sections of its own.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

_FUNCTION_SECTIONS = ("scalar", "aggregate", "window", "table")
SECTIONS = frozenset({*_FUNCTION_SECTIONS, "operators", "choices", "parts", "instead", "nodes"})
_KINDS = frozenset({*_FUNCTION_SECTIONS, "ordered_set", "hypothetical"})
_PARAMETER = re.compile(r"(?:(\w+) +)?([\w|\[\]]+)(\?|\.\.\.|\+)?")
_RESULT = re.compile(r"(\S.*?)(?: with (.*?))?(?: \{(.*)\})?")


class SignatureError(ValueError):
    """A list of functions has a mistake in `text`, by which its line can be found."""

    def __init__(self, message: str, text: str) -> None:
        super().__init__(message)
        self.text = text


class SignatureParameter(NamedTuple):
    """A parameter of a built-in function takes any one of its `types`."""

    types: tuple[str, ...]
    name: str = ""
    mark: str = ""

    @property
    def is_optional(self) -> bool:
        return self.mark in ("?", "...")

    @property
    def repeats(self) -> bool:
        return self.mark in ("+", "...")


class Signature(NamedTuple):
    """A signature is one overload of a built-in function or operator."""

    parameters: tuple[SignatureParameter, ...]
    result: str
    kind: str = "scalar"
    columns: tuple[tuple[str, str], ...] = ()
    """The name and the type of each column, if the result is a row."""
    tags: frozenset[str] = frozenset()

    @property
    def fewest_arguments(self) -> int:
        return sum(not parameter.is_optional for parameter in self.parameters)

    @property
    def is_variadic(self) -> bool:
        return bool(self.parameters) and self.parameters[-1].repeats

    def accepts(self, count: int) -> bool:
        is_within = count <= len(self.parameters) or self.is_variadic
        return count >= self.fewest_arguments and is_within

    def for_count(self, count: int) -> tuple[SignatureParameter, ...]:
        """Returns the parameter of each argument, for a number of them that it accepts."""
        return (self.parameters + self.parameters[-1:] * count)[:count]

    def __str__(self) -> str:
        return f"({', '.join('|'.join(p.types).upper() + p.mark for p in self.parameters)})"


class FunctionCatalog:
    """A catalog holds a dialect's lists of functions. A line is parsed when it is first needed."""

    def __init__(self, sources: Iterable[Path | str]) -> None:
        self.sections: dict[str, dict[str, str]] = {}
        self.kinds: dict[str, str] = {}
        """The section in which each function is listed."""
        self._parsed: dict[tuple[str, str], tuple[Signature, ...]] = {}
        for source in sources:
            self._read(source.read_text(encoding="utf-8") if isinstance(source, Path) else source)

    def _read(self, text: str) -> None:
        title = "scalar"
        section = self.sections.setdefault(title, {})
        for line in re.sub(r"\n +", " ", text).splitlines():
            if not line or line.startswith("# "):
                continue
            names, colon, rest = line.partition(":")
            if line.startswith("["):
                title = line.strip("[] ")
                section = self.sections.setdefault(title, {})
            elif not colon:
                raise SignatureError("a line must have the form `names: signature`", line)
            for name in names.split() if colon else ():
                section[name] = rest
                if title in _FUNCTION_SECTIONS:
                    self.kinds[name] = title

    def __contains__(self, function: str) -> bool:
        return function in self.kinds

    def section(self, title: str) -> dict[str, str]:
        return self.sections.get(title, {})

    def text(self, title: str, name: str) -> str:
        return self.section(title).get(name, "").strip()

    @cached_property
    def parts(self) -> list[str]:
        return [name.upper() for name in self.section("parts")]

    def signatures(self, name: str, title: str | None = None) -> tuple[Signature, ...]:
        """Returns the overloads of a function, or of a name in the section `title`."""
        title = title or self.kinds.get(name, "scalar")
        if name not in self.section(title):
            return ()
        if (title, name) not in self._parsed:
            texts = self.text(title, name).split(";")
            self._parsed[title, name] = tuple(self._parse(text.strip(), title) for text in texts)
        return self._parsed[title, name]

    def _parse(self, text: str, title: str) -> Signature:
        listed, arrow, rest = text.rpartition("->")
        for name in self.section("choices"):
            listed = re.sub(rf"\b{name}\b", self.text("choices", name), listed)
        written = [_PARAMETER.fullmatch(part.strip()) for part in listed.split(",") if listed]
        result = _RESULT.fullmatch(rest.strip())
        if not arrow or not result or not all(written):
            raise SignatureError(f'"{text}" is no signature such as `text, int? -> text`', text)
        parameters = tuple(
            SignatureParameter(tuple(found[2].split("|")), found[1] or "", found[3] or "")
            for found in filter(None, written)
        )
        columns = tuple(re.findall(r" *([^,]+) ([^, ]+),?", result[2] or ""))
        tags = frozenset((result[3] or "").split())
        kind = min(tags & _KINDS, default=title if title in _KINDS else "scalar")
        return Signature(parameters, result[1], kind, columns, tags - _KINDS)
