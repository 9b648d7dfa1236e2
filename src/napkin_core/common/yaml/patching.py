"""Turns a YAML or JSON text into one with other data, by the fewest changes to the text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Any, NamedTuple

import yaml

from napkin_core.common.mapped_text import match_end
from napkin_core.common.yaml.writer import Notation, is_same, needs_lines

_GAP = re.compile(r"(?:\s|#.*)*")
"""White space and comments."""
_GAP_AND_PROPERTIES = re.compile(r"(?:\s|#.*|[&!]\S*)*")
"""The same, and also anchors and tags."""
_SURROGATE = re.compile(r"\\ud[89a-f][0-9a-f]{2}", re.I)

_GONE = object()
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_STEP = re.compile(r"^(?!#)\S.*[:{\[]\s*\n([ \t]+)[^\s#]|\A\s*[{\[]\s*\n([ \t]+)", re.M)
_BLOCK_HEADER = re.compile(r"[|>](\d?)[+-]?")


@dataclass
class _Node:
    """A node of a YAML document, with its offsets in the text."""

    kind: str
    """scalar, alias, map or list."""
    start: int
    end: int
    anchor: str | None = None
    """The name that it defines or, for an alias, uses."""
    is_block: bool = False
    text: str = ""
    items: list["_Item"] = field(default_factory=list)

    def walk(self) -> Iterator["_Node"]:
        yield self
        for item in self.items:
            yield from item.value.walk()


class _Item(NamedTuple):
    """An entry of a map or a list, from its key or its dash."""

    start: int
    key: _Node | None
    value: _Node

    @property
    def end(self) -> int:
        return self.value.end


def _node(event: yaml.Event, events: Iterator[yaml.Event], text: str) -> _Node:
    assert event.start_mark is not None and event.end_mark is not None
    start, end = event.start_mark.index, event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        return _Node("alias", start, end, event.anchor)
    if isinstance(event, yaml.ScalarEvent):
        is_block = event.style in ("|", ">")
        if is_block:
            ending = r"\r?\n\Z" if event.value.endswith("\n\n") else r"(\r?\n[ \t]*)+\Z"
            end = start + len(re.sub(ending, "", text[start:end]))
        return _Node("scalar", start, end, event.anchor, is_block, event.value)
    assert isinstance(event, yaml.CollectionStartEvent)
    kind = "map" if isinstance(event, yaml.MappingStartEvent) else "list"
    node = _Node(kind, start, start, event.anchor, is_block=not event.flow_style)
    while not isinstance(event := next(events), yaml.CollectionEndEvent):
        first = _node(event, events, text)
        if kind == "map":
            node.items.append(_Item(first.start, first, _node(next(events), events, text)))
        else:
            dash = match_end(_GAP_AND_PROPERTIES, text, node.end) if node.is_block else first.start
            node.items.append(_Item(dash, None, first))
        node.end = node.items[-1].end
    assert event.end_mark is not None
    node.end = node.end if node.is_block else event.end_mark.index
    return node


class _New(NamedTuple):
    key: str | None
    value: Any


_Plan = list[_Item | _New]
"""The entries of a map or a list as they should end up: those that stay, and new ones."""


def patched(text: str, old: Any, new: Any, is_json: bool) -> str:
    """`old` is what `text` parses to."""
    newline = "\r\n" if "\r\n" in text else "\n"
    step = _STEP.search(text)
    notation = Notation(is_json, (step[1] or step[2]) if step else "  ")
    # With a line break in front, every line can be cut together with the break before it.
    patch = _Patch(newline + text, newline, notation)
    patch.change_root(old, new)
    return re.sub(r"\A\r?\n", "", patch.result())


class _Patch:
    def __init__(self, text: str, newline: str, notation: Notation) -> None:
        self._text = text
        self._newline = newline
        self._notation = notation
        self._changes: list[tuple[int, int, str]] = []
        self._anchors: dict[str | None, Any] = {}
        """The new value of each anchor that has been passed."""

    def result(self) -> str:
        pieces, done = [], 0
        for start, end, text in sorted(self._changes, key=lambda change: change[:2]):
            pieces += [self._text[done:start], text]
            done = max(done, end)
        return "".join(pieces) + self._text[done:]

    def change_root(self, old: Any, new: Any) -> None:
        # libyaml refuses JSON's surrogate pairs, and only positions matter here.
        events = yaml.parse(_SURROGATE.sub(r"\\u0020", self._text), Loader=yaml.CSafeLoader)
        first = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
        root = None if first is None else _node(first, events, self._text)
        lines = self._notation.document(new)
        if root is None or root.start == root.end:
            end = len(self._text.rstrip("\r\n"))
            ending = self._newline if end == len(self._text) else ""
            self._put(end, end, self._below(lines, "") + ending)
        elif not (root.items and self._change(root, old, new, in_flow=False)):
            self._put(root.start, root.end, self._newline.join(lines))

    def _change(self, node: _Node, old: Any, new: Any, in_flow: bool) -> bool:
        """False if the node must be written afresh."""
        if node.kind == "alias":
            return is_same(self._anchors.get(node.anchor, old), new)
        if node.items and new and node.kind == "map" and isinstance(new, dict):
            self._arrange(node, self._map_plan(node, old, new, in_flow or not node.is_block))
        elif node.items and new and node.kind == "list" and isinstance(new, list):
            self._arrange(node, self._list_plan(node, old, new, in_flow or not node.is_block))
        elif not is_same(old, new):
            return False
        if node.anchor:
            self._anchors[node.anchor] = new
        return True

    def _map_plan(self, node: _Node, old: Any, new: dict[str, Any], in_flow: bool) -> _Plan:
        """Keys keep their order, and a new one follows the key that it follows in `new`."""
        own = iter(old)
        keys = [None if item.key and item.key.text == "<<" else next(own) for item in node.items]
        kept: list[tuple[str | None, _Item]] = []
        inherited: dict[str, Any] = {}
        for key, item in zip(keys, node.items, strict=True):
            merged = self._merged(item.value, old, new) if key is None else None
            if merged is not None and merged.keys() <= new.keys():
                inherited = merged | inherited
            elif key is not None and key in new:
                self._change_item(item, old[key], new[key], in_flow)
            else:
                self._forget(item.value)
                continue
            kept.append((key, item))
        staying = {key for key, _ in kept}
        followers: dict[str | None, _Plan] = {}
        previous = None
        for key, value in new.items():
            if key in staying:
                previous = key
            elif not is_same(inherited.get(key, _GONE), value):
                followers.setdefault(previous, []).append(_New(key, value))
        merges = [item for key, item in kept if key is None]
        plan: _Plan = [] if merges else followers.pop(None, [])
        for key, item in kept:
            plan += [item, *followers.pop(key, [])]
        return plan

    def _merged(self, node: _Node, old: Any, new: Any) -> dict[str, Any] | None:
        """Gives the keys that a `<<` will bring in, or None if they must be written out."""
        parts = [item.value for item in node.items] if node.kind == "list" else [node]
        maps = [self._anchors.get(part.anchor) if part.kind == "alias" else None for part in parts]
        if all(isinstance(found, dict) for found in maps):
            return {key: value for found in maps[::-1] for key, value in (found or {}).items()}
        has_alias = any(inner.kind == "alias" for inner in node.walk())
        return dict(old) if is_same(old, new) and not has_alias else None

    def _list_plan(self, node: _Node, old: list[Any], new: list[Any], in_flow: bool) -> _Plan:
        marks = [[self._identity(item) for item in items] for items in (old, new)]
        sources: dict[int, int] = {}
        matcher = SequenceMatcher(None, marks[0], marks[1], autojunk=False)
        for start, new_start, size in matcher.get_matching_blocks():
            sources |= {start + n: new_start + n for n in range(size)}
        plan: _Plan = [_New(None, value) for value in new]
        for position, item in enumerate(node.items):
            if position in sources:
                self._change_item(item, old[position], new[sources[position]], in_flow)
                plan[sources[position]] = item
            else:
                self._forget(item.value)
        return plan

    def _identity(self, value: Any) -> str:
        """A field of a schema file is still that field while it keeps its name."""
        if isinstance(value, dict):
            value = {"name": value["name"]} if "name" in value else dict(sorted(value.items()))
        return self._notation.inline(value)

    def _forget(self, node: _Node) -> None:
        for inner in node.walk():
            if inner.anchor and inner.kind != "alias":
                self._anchors[inner.anchor] = _GONE

    def _change_item(self, item: _Item, old: Any, new: Any, in_flow: bool) -> None:
        node = item.value
        if self._change(node, old, new, in_flow):
            return
        self._forget(node)
        mark = match_end(_GAP, self._text, item.key.end) if item.key else item.start
        inline = self._notation.inline(new)
        if in_flow and item.key and self._text[mark] != ":":
            self._put(item.key.end, item.key.end, f": {inline}")
        elif in_flow:
            self._put(node.start, node.end, f" {inline}" if node.start == node.end else inline)
        elif item.key and needs_lines(new):
            end = self._line_end(node.end)
            lines = self._notation.indented(self._notation.block(new))
            self._put(mark + 1, node.end, "")
            self._put(end, end, self._below(lines, self._indent(item.start)))
        elif node.is_block and node.items and self._line_end(mark) < node.items[0].start:
            self._put(mark + 1, node.start if node.anchor else mark + 1, f" {inline}")
            self._put(node.start if node.anchor else self._line_end(mark), node.end, "")
        elif node.start == node.end:
            self._put(mark + 1, mark + 1, f" {inline}")
        else:
            self._put(node.start, node.end, inline)

    def _arrange(self, node: _Node, plan: _Plan) -> None:
        if len(plan) == len(node.items) and all(isinstance(entry, _Item) for entry in plan):
            return
        if node.is_block or all(map(self._has_own_lines, node.items)):
            self._arrange_lines(node, plan)
        else:
            self._arrange_inline(node, plan)

    def _arrange_lines(self, node: _Node, plan: _Plan) -> None:
        first = node.items[0]
        indent = self._indent(first.start)
        kept = {entry.start for entry in plan if isinstance(entry, _Item)}
        removed = [item for item in node.items if item.start not in kept]
        ends_in_comma = self._comma(node.items[-1]) is not None
        position = self._break_before(first.start)
        leading: list[str] = []
        previous = None
        for count, entry in enumerate(plan, 1):
            comma = "," if not node.is_block and (count < len(plan) or ends_in_comma) else ""
            if isinstance(entry, _Item):
                previous, position = entry, self._lines_end(entry)
                if not node.is_block:
                    self._set_comma(entry, comma)
                continue
            lines = self._entry_lines(node, entry)
            lines[-1] += comma
            if previous is None and not self._starts_line(first.start):
                leading += lines
            else:
                self._keep_last_text(previous)
                self._put(position, position, self._below(lines, indent))
        if not self._starts_line(first.start):
            # The first entry shares its line with a dash, which must stay.
            text = "".join(line + self._newline + indent for line in leading)
            end = min(kept) if kept else self._lines_end(node.items[-1])
            self._put(first.start, end, text if kept else text.rstrip())
            removed = [item for item in removed if item.start >= end]
        for item in removed:
            self._put(self._break_before(item.start), self._lines_end(item), "")

    def _entry_lines(self, node: _Node, entry: _New) -> list[str]:
        """Writes a new entry in the style of its neighbours."""
        values = [item.value for item in node.items]
        if node.is_block:
            is_spread = node.kind == "list" and any(v.is_block and v.items for v in values)
            alone = [entry.value] if entry.key is None else {entry.key: entry.value}
            return self._notation.block(alone, is_spread)
        is_spread = node.kind == "map" or any("\n" in self._text[v.start : v.end] for v in values)
        spread = self._notation.bracketed(entry.value) if is_spread else None
        first, *rest = spread or [self._notation.inline(entry.value)]
        return [self._head(entry) + first, *rest]

    def _arrange_inline(self, node: _Node, plan: _Plan) -> None:
        items = node.items
        gap = self._text[items[0].end : items[1].start] if items[1:] else ""
        separator = gap if gap.strip() == "," else ", "
        following = {item.start: after for item, after in pairwise(items)}
        done: _Item | None = None
        added: list[str] = []
        for entry in plan:
            if isinstance(entry, _New):
                added.append(self._head(entry) + self._notation.inline(entry.value))
                continue
            start = following[done.start].start if done else items[0].start
            self._put(start, entry.start, "".join(text + separator for text in added))
            done, added = entry, []
        text = separator.join(["", *added] if done else added)
        self._put(done.end if done else items[0].start, items[-1].end, text)

    def _head(self, entry: _New) -> str:
        return "" if entry.key is None else f"{self._notation.key(entry.key)}: "

    def _keep_last_text(self, item: _Item | None) -> None:
        """A `|` text that ends the file has no last line break, and must not gain one."""
        last = [*item.value.walk()][-1] if item else None
        if last and last.is_block and last.end == len(self._text):
            position = match_end(_GAP_AND_PROPERTIES, self._text, last.start)
            header = _BLOCK_HEADER.match(self._text, position)
            is_replaced = any(start <= last.start < end for start, end, _ in self._changes)
            if header and not is_replaced:
                self._put(*header.span(), f"{header[0][0]}{header[1]}-")

    def _comma(self, item: _Item) -> int | None:
        position = match_end(_GAP, self._text, item.end)
        return position if self._text.startswith(",", position) else None

    def _set_comma(self, item: _Item, comma: str) -> None:
        position = self._comma(item)
        if position is None:
            self._put(item.end, item.end, comma)
        elif not comma:
            self._put(position, position + 1, "")

    def _has_own_lines(self, item: _Item) -> bool:
        rest = self._text[item.end : self._line_end(item.end)].partition("#")[0]
        return self._starts_line(item.start) and rest.strip() in ("", ",")

    def _starts_line(self, position: int) -> bool:
        return self._text[self._break_before(position) : position].isspace()

    def _indent(self, position: int) -> str:
        return re.sub(r"\S", " ", self._text[self._text.rfind("\n", 0, position) + 1 : position])

    def _break_before(self, position: int) -> int:
        found = self._text.rfind("\n", 0, position)
        return found - self._text.endswith("\r", 0, found)

    def _line_end(self, position: int) -> int:
        return match_end(_REST_OF_LINE, self._text, position)

    def _lines_end(self, item: _Item) -> int:
        """Comments that are indented below an entry belong to it."""
        deeper = re.compile(rf"(?:\r?\n{self._indent(item.start)}[ \t]+#[^\r\n]*)*")
        return match_end(deeper, self._text, self._line_end(item.end))

    def _below(self, lines: list[str], indent: str) -> str:
        return "".join(self._newline + indent + line for line in lines)

    def _put(self, start: int, end: int, text: str) -> None:
        if start < end or text:
            self._changes.append((start, end, text))
