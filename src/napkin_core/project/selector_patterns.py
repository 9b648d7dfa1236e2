"""Parses and matches a selector: `spec:`, `db:` or `tag:`, with wildcards or a /regex/."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Protocol, Self

from napkin_core.common.names import Case, Name, nearest_name
from napkin_core.diagnostics import did_you_mean, listing

KINDS = ("spec", "db", "tag")


class Selectable(Protocol):
    """Anything that a selector can match, such as a table."""

    @property
    def name(self) -> Name: ...

    @property
    def db_name(self) -> Name: ...

    @property
    def tags(self) -> tuple[str, ...]: ...


@dataclass(frozen=True)
class Pattern:
    """One parsed selector."""

    kind: str
    text: str
    _test: Callable[[Name], object]
    name: Name | None = None
    """The name to match, or None for a tag or a regex."""

    @classmethod
    def parse(cls, selector: str, case: Case) -> Self:
        """Raises ValueError with a message for the user."""
        kind, colon, text = selector.partition(":")
        if not colon or selector.startswith("/"):
            kind, text = "spec", selector
        if kind not in KINDS:
            hint = did_you_mean(kind, (*KINDS, "changed")) or f"the kinds are {listing(KINDS)}"
            raise ValueError(f'"{kind}:" is not a kind of selector; {hint}')
        if kind == "tag":
            return cls(kind, text, bool)
        if len(text) > 1 and text[0] == text[-1] == "/":
            try:
                regex = re.compile(text[1:-1])
            except re.error as error:
                raise ValueError(f"{text} is not a regular expression: {error}") from None
            return cls(kind, text, lambda name: regex.search(str(name)))
        wanted = Name.parse(text, case)
        return cls(kind, text, lambda name: name.matches(wanted), wanted)

    def with_name(self, wanted: Name) -> Self:
        return replace(self, _test=lambda name: name.matches(wanted), name=wanted)

    def __str__(self) -> str:
        return f"{self.kind}:{self.text}"

    def matches(self, entry: Selectable) -> bool:
        if self.kind == "tag":
            return self.text in entry.tags
        return bool(self._test(entry.db_name if self.kind == "db" else entry.name))

    def hint(self, entries: Iterable[Selectable]) -> str | None:
        """Suggests what was meant, for when nothing matched."""
        if self.kind == "tag":
            tags = sorted({tag for entry in entries for tag in entry.tags})
            known = f"the tags are {listing(tags)}" if tags else "no table has a tag"
            return did_you_mean(self.text, tags) or known
        if self.name is None:
            return None
        entries = list(entries)
        for kind in ("spec", "db"):
            if any(map(replace(self, kind=kind).matches, entries)):
                return f'did you mean "{kind}:{self.text}"?'
        if any(self.text in entry.tags for entry in entries):
            return f'did you mean "tag:{self.text}"?'
        names = [entry.db_name if self.kind == "db" else entry.name for entry in entries]
        length = len(self.name.parts)
        for name in names:
            if self._test(Name(name.parts[-length:], name.case)):
                return f'did you mean "{Name(name.parts[:-length], name.case)}.{self.text}"?'
        close = nearest_name(self.name, names)
        return f'did you mean "{close}"?' if close else None
