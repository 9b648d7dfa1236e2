"""Finds the values of the variables that a spec lists under `secrets`."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from napkin_core.errors import InputError
from napkin_core.files import read_text

_VARIABLE_KEYS = ("vars", "args")
_SECRETS = re.compile(r"""\bsecrets?["']?:(\s*\[[^\]]*|(?:\s*-.*|\s*#.*)+|[ \t"']*[\w-]*)""")
_KEY = re.compile(r"""(?<![\w-])([\w-]+)["']?:[ \t]*""")
_QUOTED = re.compile(r""""((?:[^"\\]|\\.)+)|'((?:[^']|'')+)""")
_END_OF_FLOW_VALUE = re.compile(r""",[\s"']|\s#|[}\]]+(?:,|\s|$)""")
_LONGEST_VALUE = 10_000


def values_in(document: Any, names: Collection[str]) -> Iterator[Any]:
    """At any depth, since a secret may be a var of the spec, a table, an action or a test."""
    if not names or not isinstance(document, Mapping):
        return
    for key, value in document.items():
        if key in _VARIABLE_KEYS and isinstance(value, Mapping):
            yield from (value[name] for name in names if name in value)
        yield from values_in(value, names)


def public_texts(document: Any, sql_folder: Path) -> Iterator[str]:
    """What the project says openly: its spec but for variables, and its SQL files."""
    yield from _texts_in(document)
    for file in sql_folder.rglob("*.sql"):
        yield file.relative_to(sql_folder).as_posix()
        with suppress(InputError):
            yield read_text(file)


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = [pair for pair in value.items() if pair[0] not in _VARIABLE_KEYS]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _texts_in(item)
    elif isinstance(value, str):
        yield value


def values_in_broken(files: Iterable[Path], arguments: Mapping[str, Any]) -> Iterator[Any]:
    """By the look of the text, since a message about a broken spec shows one of its lines."""
    text = ""
    for file in files:
        with suppress(InputError):
            text += f"{read_text(file)}\n"
    names = {name for listed in _SECRETS.findall(text) for name in re.findall(r"\w[\w-]*", listed)}
    yield from (arguments.get(name) for name in names)
    lines = text.split("\n") if names else []
    for number, line in enumerate(lines):
        for key in (key for key in _KEY.finditer(line) if key[1] in names):
            rest = line[key.end() : key.end() + _LONGEST_VALUE]
            if not re.fullmatch(r"[|>][\d+-]*", rest.strip()):
                yield from _readings(rest, starts_line=not line[: key.start()].strip(" \t\"'"))
            yield from _lines_below(lines, number, key.start())


def _readings(rest: str, starts_line: bool) -> Iterator[str]:
    """Each way to read a value, since its quotes may be the very mistake."""
    if quoted := _QUOTED.match(rest):
        yield quoted[1] or quoted[2]
    bare = rest.partition(" #")[0] if starts_line else _END_OF_FLOW_VALUE.split(rest, maxsplit=1)[0]
    yield bare.strip(" \t\"',")


def _lines_below(lines: list[str], number: int, column: int) -> Iterator[str]:
    """Those that are indented below a key go on with its value."""
    following = (lines[below] for below in range(number + 1, len(lines)))
    below = takewhile(lambda line: not line[: column + 1].strip(), following)
    return (line.strip() for line in below)
