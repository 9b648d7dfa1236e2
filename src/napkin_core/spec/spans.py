"""Where each value of a YAML or JSON text starts and ends."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import yaml

_GAP = re.compile(r"(?:\s|#.*)*")
_GAP_AND_PROPERTIES = re.compile(r"(?:\s|#.*|[&!]\S*)*")
_SURROGATE = re.compile(r"\\ud[89a-f][0-9a-f]{2}", re.I)


@dataclass
class Span:
    kind: str
    """scalar, alias, map or list."""
    start: int
    end: int
    anchor: str | None = None
    """The name that it defines or, for an alias, uses."""
    is_block: bool = False
    text: str = ""
    items: list["Item"] = field(default_factory=list)

    def walk(self) -> Iterator["Span"]:
        yield self
        for item in self.items:
            yield from item.value.walk()


class Item(NamedTuple):
    """An entry of a map or a list, from its key or its dash."""

    start: int
    key: Span | None
    value: Span

    @property
    def end(self) -> int:
        return self.value.end

    @property
    def is_merge(self) -> bool:
        return self.key is not None and self.key.text == "<<"


def root_of(text: str) -> Span | None:
    # libyaml refuses JSON's surrogate pairs, and only positions matter here.
    events = yaml.parse(_SURROGATE.sub(r"\\u0020", text), Loader=yaml.CSafeLoader)
    first = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
    return None if first is None else _node(first, events, text)


def after_gap(text: str, position: int) -> int:
    """The next position that is neither white space nor a comment."""
    return _end_of(_GAP, text, position)


def after_properties(text: str, position: int) -> int:
    """As `after_gap`, and past an anchor and a tag."""
    return _end_of(_GAP_AND_PROPERTIES, text, position)


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    assert match is not None
    return match.end()


def _node(event: yaml.Event, events: Iterator[yaml.Event], text: str) -> Span:
    assert event.start_mark is not None and event.end_mark is not None
    start, end = event.start_mark.index, event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        return Span("alias", start, end, event.anchor)
    if isinstance(event, yaml.ScalarEvent):
        is_block = event.style in ("|", ">")
        if is_block:
            ending = r"\r?\n\Z" if event.value.endswith("\n\n") else r"(\r?\n[ \t]*)+\Z"
            end = start + len(re.sub(ending, "", text[start:end]))
        return Span("scalar", start, end, event.anchor, is_block, event.value)
    assert isinstance(event, yaml.CollectionStartEvent)
    kind = "map" if isinstance(event, yaml.MappingStartEvent) else "list"
    node = Span(kind, start, start, event.anchor, is_block=not event.flow_style)
    while not isinstance(event := next(events), yaml.CollectionEndEvent):
        first = _node(event, events, text)
        if kind == "map":
            node.items.append(Item(first.start, first, _node(next(events), events, text)))
        else:
            dash = after_properties(text, node.end) if node.is_block else first.start
            node.items.append(Item(dash, None, first))
        node.end = node.items[-1].end
    assert event.end_mark is not None
    node.end = node.end if node.is_block else event.end_mark.index
    return node
