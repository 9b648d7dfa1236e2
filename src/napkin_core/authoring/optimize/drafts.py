"""A table's SQL while it is being edited, and the way from rendered text back into it."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from napkin_core.authoring.optimize.model import Listing, Span, Waste
from napkin_core.common.mapped_text import Edit, Text
from napkin_core.diagnostics import Place
from napkin_core.sql.format.tokens import find_tags

_CHARACTER = re.compile(r"\r\n|.", re.S)
_SETTLED_TAG = re.compile(
    r"""\{\#.*\#\} | \{\{!.*\}\} | \{\{[\#^/]\s*is_init\s*\}\}
      | \{\{[-+]?\s*(?:this|cutoff|until)\s*[-+]?\}\}
      | \{\{[^{}]*\|\s*literal\s*[-+]?\}\}
      | \{%[-+]?\s*(?:if\s+(?:not\s+)?is_init(?:\(\))?|else|endif)\s*[-+]?%\}""",
    re.X | re.S,
)


@dataclass(frozen=True)
class Draft:
    file: Path
    text: Text
    """Its places are those of the file as it was."""
    history: tuple[tuple[Edit, ...], ...] = ()

    def edited(self, edits: list[Edit]) -> "Draft":
        text = self.text.edited(edits, 0, len(self.text.value))
        return Draft(self.file, text, (*self.history, tuple(edits)))

    def applied_to(self, content: str) -> str:
        """The same edits on the file's own text, with its BOM and line endings."""
        for edits in self.history:
            characters = _CHARACTER.finditer(content, content.startswith("\ufeff"))
            offsets = [*(character.start() for character in characters), len(content)]
            for start, end, text in reversed(edits):
                content = content[: offsets[start]] + text + content[offsets[end] :]
        return content

    @cached_property
    def template(self) -> Text:
        """To be rendered. Its places are in the draft as it is."""
        value = self.text.value
        return Text(value, lambda offset: Place.in_text(self.file, value, offset))

    @cached_property
    def is_settled(self) -> bool:
        """Whether no variable can change which columns and CTEs the SQL names."""
        value = self.text.value
        return all(
            _SETTLED_TAG.fullmatch(value, start, end) or (kind is None and self._is_quoted(start))
            for start, end, kind in find_tags(value)
        )

    def _is_quoted(self, offset: int) -> bool:
        """In a string, or in the path of a table."""
        line = self.text.value[self.text.value.rfind("\n", 0, offset) + 1 : offset]
        line = re.sub(r"\{\{.*?\}\}", "x", line)
        return bool(line.count("'") % 2 or re.search(r"(?i)\b(?:from|join)\s+[`\w.-]+$", line))

    def is_all_in(self, renderings: list[Text]) -> bool:
        """Whether each branch of the template was taken at least once."""
        value = self.text.value
        edges = [0, *(at for tag in find_tags(value) for at in tag[:2]), len(value)]
        pieces = (value[a:b].strip() for a, b in zip(edges[::2], edges[1::2], strict=True))
        return all(any(piece in each.value for each in renderings) for piece in pieces)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.text.value.split("\n"))]

    def span_of(self, span: Span, rendered: Text) -> Span | None:
        """None for what a tag or another file gave."""
        if rendered is self.template:
            return span
        ends = []
        for offset in (span[0], span[1] - 1):
            place = rendered.locate(offset)
            if place.file != self.file or place.line >= len(self._line_starts):
                return None
            ends.append(self._line_starts[place.line - 1] + place.column - 1)
            if self.text.value[ends[-1] : ends[-1] + 1] != rendered.value[offset]:
                return None
        return ends[0], ends[1] + 1

    def waste_of(self, waste: Waste, rendered: Text) -> Waste | None:
        """The same, by its places in the draft."""
        groups = [(waste.name,), *waste.listing, tuple((e.start, e.end) for e in waste.renames)]
        moved = [tuple(filter(None, (self.span_of(s, rendered) for s in g))) for g in groups]
        if list(map(len, moved)) != list(map(len, groups)):
            return None
        (name,), items, commas, opening, spans = moved
        renames = tuple(Edit(*span, e.text) for span, e in zip(spans, waste.renames, strict=True))
        return waste._replace(name=name, listing=Listing(items, commas, opening), renames=renames)

    def cuts_a_tag(self, edits: list[Edit]) -> bool:
        """One that steers the template, or a part of any."""
        return any(
            edit.start < end and start < edit.end and (kind or start < edit.start or edit.end < end)
            for start, end, kind in find_tags(self.text.value)
            for edit in edits
        )
