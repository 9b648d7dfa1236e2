"""YAML and JSON as plain data whose containers know where each entry stands.

Scalars follow YAML 1.2 and lose nothing: `no`, `0420` and `2025-01-05` stay text, keys are always
text, and a fraction remembers how it was written.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml

from napkin_core.common.files import read_text
from napkin_core.diagnostics import InputError, Place

MOST_DEPTH = 100
MOST_VALUES = 2_000_000

_CONSTANTS = {
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
    **dict.fromkeys(["", "~", "null", "Null", "NULL"], None),
}
_INTEGER = re.compile(r"0|-?[1-9]\d{0,100}")
_FRACTION = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")
_SURROGATE_PAIR = re.compile(r"(?<!\\)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.I)
_CORE_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = ("!", f"{_CORE_TAG}str")
_PLAIN_TAGS = tuple(_CORE_TAG + name for name in "int float bool null timestamp map seq".split())


class Number(float):
    """A float that prints as it was written, so `1.10` stays `1.10`."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __repr__(self) -> str:
        return self.text


class Map(dict[str, Any]):
    """A dict that knows the place of each key and value."""

    __slots__ = ("_places", "place")

    def __init__(self, place: Place) -> None:
        self.place = place
        self._places: dict[str, tuple[Place, Place]] = {}

    def put(self, key: str, value: Any, key_place: Place, place: Place | None = None) -> None:
        self[key] = value
        self._places[key] = (key_place, place or key_place)

    def take(self, other: "Map", key: str) -> None:
        self.put(key, other[key], other.key_at(key), other.at(key))

    def key_at(self, key: str) -> Place:
        return self._places[key][0] if key in self._places else self.place

    def at(self, key: str) -> Place:
        return self._places[key][1] if key in self._places else self.place

    def map(self, key: str) -> "Map":
        """The map under a key, or an empty one where the key is absent or has no value."""
        value = self.get(key)
        return value if isinstance(value, Map) else Map(self.key_at(key))

    def each(self, key: str) -> list[tuple[Any, Place]]:
        """The items under a key with their places. A lone value counts as a list of one."""
        value = self.get(key)
        if isinstance(value, Seq):
            return value.entries()
        return [] if value is None else [(value, self.at(key))]

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(str(item) for item, _ in self.each(key)) if key in self else ()

    def duplicate(self) -> "Map":
        copy = Map(self.place)
        copy.update(self)
        copy._places.update(self._places)
        return copy


class Seq(list[Any]):
    """A list that knows the place of each item."""

    def __init__(self, place: Place, items: list[tuple[Any, Place]] | None = None) -> None:
        super().__init__(item for item, _ in items or ())
        self.place = place
        self.places = [at for _, at in items or ()]

    def entries(self) -> list[tuple[Any, Place]]:
        return list(zip(self, self.places, strict=True))


def placed(value: Any, place: Place) -> Any:
    """Data from Python or the command line, with each entry that has no place put at this one."""
    if isinstance(value, Map | Seq):
        return value
    if isinstance(value, Mapping):
        result = Map(place)
        for key, item in value.items():
            result.put(str(key), placed(item, place), place)
        return result
    if isinstance(value, list | tuple):
        return Seq(place, [(placed(item, place), place) for item in value])
    return value


def read_document(path: Path, wanted_at: Place | None = None) -> Any:
    return parse_document(read_text(path, wanted_at), path)


Tags = Mapping[str, Callable[[Map | Seq], Any]]
"""For each YAML tag, a function of the map or list that follows it."""


def parse_document(text: str, file: Path, tags: Tags | None = None) -> Any:
    builder = _Builder(file, tags or {})
    if file.suffix.lower() == ".json":
        # The one JSON escape that is not YAML.
        text = _SURROGATE_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
    try:
        for event in yaml.parse(text, Loader=yaml.CSafeLoader):
            builder.feed(event)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, file, text) from None
    except yaml.reader.ReaderError as error:
        offset = len(text.encode()[: error.position].decode(errors="ignore"))
        raise InputError.at(Place.in_text(file, text, offset), "bad-yaml", error.reason) from None
    return builder.root


def _syntax_error(error: yaml.MarkedYAMLError, file: Path, text: str) -> InputError:
    mark, opened = error.problem_mark, error.context_mark
    assert mark is not None
    if "nesting depth" in str(error.problem):
        return _too_deep(Place(file, mark.line + 1, mark.column + 1))
    at_end = mark.line >= text.rstrip().count("\n") + 1
    mark = opened if at_end and opened else mark
    message = " ".join(filter(None, [error.problem, error.context]))
    if opened and opened.line != mark.line:
        message += f" that starts on line {opened.line + 1}"
    line = [*text.split("\n"), ""][mark.line]
    hint = None if file.suffix.lower() == ".json" else _syntax_hint(message, line)
    return InputError.at(Place(file, mark.line + 1, mark.column + 1), "bad-yaml", message, hint)


def _too_deep(place: Place) -> InputError:
    return InputError.at(place, "too-large", f"nested over {MOST_DEPTH} levels deep")


def _syntax_hint(message: str, line: str) -> str | None:
    if line.lstrip(" ").startswith("\t"):
        return "YAML is indented with spaces, not tabs"
    if "scanning an alias" in message:
        return 'put a value in quotes if it starts with "*"'
    if "end of stream" in message and "quoted" in message:
        return "this quote is never closed"
    if "unknown escape" in message:
        return "put a value that holds a backslash in single quotes"
    if "{{" in line:
        return 'put a value in quotes if it starts with "{{", or stands inside { } or [ ]'
    if "parsing a flow" in message:
        return "a bracket is not closed, a comma is missing, or a value needs quotes"
    if ": " in line.partition(": ")[2]:
        return 'put a value in quotes if it holds ": "'
    if "parsing a block" in message or "not allowed in this context" in message:
        return "check the indentation here, and that the key above ends in a colon"
    return None


@dataclass
class _Open:
    container: Map | Seq
    anchor: str | None
    values_before: int
    tag: str | None
    key: tuple[str, Place] | None = None
    merges: tuple[Map, ...] = ()


class _Builder:
    """Builds from events, so that depth and alias expansion are counted before they cost."""

    def __init__(self, file: Path, tags: Tags) -> None:
        self.root: Any = None
        self._tags = tags
        self._file = file
        self._stack: list[_Open] = []
        self._anchors: dict[str | None, tuple[Any, Place, int]] = {}
        """The value of each anchor, its place, and how many values it expands to."""
        self._values = 0

    def feed(self, event: yaml.Event) -> None:
        if tag := getattr(event, "tag", None):
            self._check_tag(tag, event)
        if isinstance(event, yaml.ScalarEvent):
            self._scalar(event)
        elif isinstance(event, yaml.CollectionStartEvent):
            place = self._place(event)
            if len(self._stack) >= MOST_DEPTH:
                raise _too_deep(place)
            container = Map(place) if isinstance(event, yaml.MappingStartEvent) else Seq(place)
            self._stack.append(_Open(container, event.anchor, self._values, event.tag))
        elif isinstance(event, yaml.CollectionEndEvent):
            self._close()
        elif isinstance(event, yaml.AliasEvent):
            self._alias(event)

    def _check_tag(self, tag: str, event: yaml.Event) -> None:
        is_read = tag in self._tags and isinstance(event, yaml.CollectionStartEvent)
        if tag not in (*_TEXT_TAGS, *_PLAIN_TAGS) and not is_read:
            message = f"the YAML tag {tag.replace(_CORE_TAG, '!!')} is not supported"
            hint = 'put a value in quotes if it starts with "!"'
            raise InputError.at(self._place(event), "bad-yaml", message, hint)

    def _place(self, event: yaml.Event) -> Place:
        start, end = event.start_mark, event.end_mark
        assert start is not None and end is not None
        length = end.column - start.column if end.line == start.line else 1
        return Place(self._file, start.line + 1, start.column + 1, max(length, 1))

    def _scalar(self, event: yaml.ScalarEvent) -> None:
        top = self._stack[-1] if self._stack else None
        is_key = top is not None and isinstance(top.container, Map) and top.key is None
        is_text = event.tag in _TEXT_TAGS if event.tag else event.style
        value = event.value if is_key or is_text else _typed(event.value)
        place = self._place(event)
        if event.anchor:
            self._anchors[event.anchor] = (value, place, 1)
        self._add(value, place)

    def _alias(self, event: yaml.AliasEvent) -> None:
        if event.anchor not in self._anchors:
            message = f"no anchor &{event.anchor} is complete before this line"
            hint = 'put a value in quotes if it starts with "*"'
            raise InputError.at(self._place(event), "bad-yaml", message, hint)
        value, place, size = self._anchors[event.anchor]
        self._values += size
        # A mistake in a text, such as a query, is shown where the text stands.
        self._add(value, place if isinstance(value, str) else self._place(event))

    def _close(self) -> None:
        done = self._stack.pop()
        for merged in done.merges:
            assert isinstance(done.container, Map)
            for key in merged:
                if key not in done.container:
                    done.container.take(merged, key)
        read = self._tags.get(done.tag or "")
        value = read(done.container) if read else done.container
        if done.anchor:
            size = self._values - done.values_before
            self._anchors[done.anchor] = (value, done.container.place, size)
        self._add(value, done.container.place)

    def _add(self, value: Any, place: Place) -> None:
        self._values += 1
        if self._values > MOST_VALUES:
            message = f"the file expands to over {MOST_VALUES:,} values"
            raise InputError.at(place, "too-large", message)
        if not self._stack:
            if self.root is not None and value is not None:
                hint = "take out the --- above, or give each document a file of its own"
                raise InputError.at(place, "bad-yaml", "the file has a second document", hint)
            self.root = self.root if value is None else value
            return
        top = self._stack[-1]
        if isinstance(top.container, Seq):
            top.container.append(value)
            top.container.places.append(place)
        elif top.key is None:
            top.key = (_new_key(top.container, value, place), place)
        else:
            (key, key_place), top.key = top.key, None
            if key == "<<":
                top.merges += _maps_to_merge(value, place)
            else:
                top.container.put(key, value, key_place, key_place if value is None else place)


def _new_key(container: Map, key: Any, place: Place) -> str:
    if not isinstance(key, str):
        hint = 'put a value in quotes if it starts with "{{"'
        raise InputError.at(place, "bad-yaml", "a key must be text", hint)
    if key in container:
        hint = f"it is first given on line {container.key_at(key).line}"
        raise InputError.at(place, "duplicate-key", f'"{key}" is given twice', hint)
    return key


def _maps_to_merge(value: Any, place: Place) -> tuple[Map, ...]:
    maps = tuple(value) if isinstance(value, Seq) else (value,)
    if not all(isinstance(item, Map) for item in maps):
        raise InputError.at(place, "bad-yaml", "<< takes a map or a list of maps")
    return maps


def _typed(text: str) -> Any:
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    return Number(text) if _FRACTION.fullmatch(text) else text
