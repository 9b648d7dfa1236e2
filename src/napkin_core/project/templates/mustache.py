"""Mustache templates, with no HTML escaping and no calls into Python objects."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import mstache

from napkin_core.common.mapped_text import Text
from napkin_core.diagnostics import InputError, Place
from napkin_core.project.templates import context
from napkin_core.project.templates.context import FILTERS, TemplateIncludes, Variables, as_typed
from napkin_core.project.templates.source_map import Marks, SourceMap
from napkin_core.sql.dialect import Dialect

_TAG = re.compile(r"\{\{\{.*?\}\}\}|\{\{([#^/>!=]?).*?\}\}", re.S)


class _MissingValue(Exception):
    """Stands for a missing value too: false in a section, and raised when printed."""

    def __bool__(self) -> bool:
        return False


class _UnknownFilter(Exception):
    pass


class Mustache:
    """Renders Mustache templates, and reports their errors at the user's lines."""

    def __init__(self, dialect: Dialect, strict: bool) -> None:
        self._dialect = dialect
        self._strict = strict

    def render(self, source: Text, variables: Variables, includes: TemplateIncludes) -> Text:
        texts = [source]
        try:
            value = self._run(texts, variables, includes, None)
        except _MissingValue as missing:
            name = str(missing)
            raise context.undefined(name, variables, _tag_place(texts, "[#^&{]?", name)) from None
        except _UnknownFilter as unknown:
            message = f'Mustache has no filter "{unknown}", only {" and ".join(FILTERS)}'
            place = _tag_place(texts, r"[^|}]*\|", str(unknown))
            raise InputError.at(place, "bad-template", message) from None
        except mstache.TokenException as error:
            raise _syntax_error(error, texts[-1]) from None
        except RecursionError:
            message = "the template includes itself without end"
            raise InputError.at(_tag_place(texts, ">", ""), "too-large", message) from None

        def with_marks(marks: Marks) -> str:
            return self._run([source], variables, includes, marks)

        return Text(value, SourceMap(source, value, with_marks))

    def _run(
        self, texts: list[Text], scope: Variables, includes: TemplateIncludes, marks: Marks | None
    ) -> str:
        def partial(label: Any) -> str:
            name = _decoded(label)
            paths = (includes.find(name + end, texts[0]) for end in ("", ".sql", ".mustache"))
            path = next(filter(None, paths), None)
            if path is None:
                raise includes.missing(name, _tag_place(texts, ">", name))
            texts.append(includes.read(path))
            return _marked(texts[-1], marks)

        chunks = mstache.stream(
            _marked(texts[0], marks),
            scope,
            resolver=partial,
            getter=self._get,
            stringify=_stringify,
            escape=lambda data: data,
            cache={},
        )
        return context.join_within_limit(chunks, texts[0].locate(0))

    def _get(self, scope: Any, scopes: Sequence[Any], key: Any, default: Any = None) -> Any:
        name, bar, quoting = (piece.strip() for piece in _decoded(key).partition("|"))
        if bar and quoting not in FILTERS:
            raise _UnknownFilter(quoting)
        value = self._look_up(name, scope, scopes)
        if bar and not isinstance(value, _MissingValue):
            return FILTERS[quoting](value, self._dialect)
        return value

    def _look_up(self, name: str, scope: Any, scopes: Sequence[Any]) -> Any:
        if name == ".":
            return scope
        path = name.split(".")
        holders = (s for s in (scope, *reversed(scopes)) if isinstance(s, Mapping) and path[0] in s)
        value: Any = next(holders, None)
        for step in path:
            if not isinstance(value, Mapping) or step not in value:
                if self._strict:
                    raise _MissingValue(name)
                return _MissingValue(name)
            value = value[step]
        return value() if name == "is_init" and callable(value) else value


def _stringify(data: Any, text: bool) -> bytes:
    if isinstance(data, _MissingValue):
        raise data
    return str(as_typed(data)).encode()


def _decoded(label: Any) -> str:
    return label if isinstance(label, str) else bytes(label).decode()


def _marked(source: Text, marks: Marks | None) -> str:
    if marks is None:
        return source.value
    pieces, at = [], 0
    for tag in _TAG.finditer(source.value):
        pieces.append(marks.text(source, at, tag.start()))
        pieces.append(tag[0] if tag[1] else marks.tag(source, *tag.span()))
        at = tag.end()
    return "".join([*pieces, marks.text(source, at, len(source.value))])


def _tag_place(texts: list[Text], sigil: str, name: str) -> Place:
    """A variable's tag comes before a section's, since only it is always an error."""
    for opening in dict.fromkeys([sigil.replace("#^", ""), sigil]):
        pattern = re.compile(rf"\{{\{{{opening}\s*({re.escape(name) or '[^}]+'})\s*[|}}]")
        for text in texts:
            if found := pattern.search(text.value):
                return text.place(*found.span(1))
    return texts[0].locate(0)


def _syntax_error(error: mstache.TokenException, source: Text) -> InputError:
    message, _, position = str(error).rpartition(" at line ")
    line = int(position.split()[0])
    start = sum(len(earlier) + 1 for earlier in source.value.split("\n")[: line - 1])
    tag = re.search(r"\{\{.*\}\}", message)
    offset = max(source.value.find(tag[0] if tag else "{{", start), start)
    if tag and message.startswith("Unclosed section"):
        message = f"the section {tag[0]} is never closed"
    elif tag and message.startswith("Unopened section"):
        message = f"{tag[0]} closes a section that is not open"
    place = source.place(offset, offset + len(tag[0] if tag else ""))
    return InputError.at(place, "bad-template", message)
