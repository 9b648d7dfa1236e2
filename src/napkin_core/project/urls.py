"""The URLs of the warehouse and of the history. The environment is read only here."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from napkin_core import stores
from napkin_core.diagnostics import COMMAND_LINE, Place
from napkin_core.errors import InputError
from napkin_core.files import absolute
from napkin_core.masking import Redactor
from napkin_core.passwords import password_spans, spans_in_url
from napkin_core.spec.model import Spec

DEFAULTS = {
    "db_url": "duckdb:../data/warehouse.duckdb",
    "metadata_url": "sqlite:../data/history.sqlite3",
}

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_LOGIN = re.compile(r"([\w+]+://[^:/@?]*:)([^?]*)(@[^@]*)|([\w+]+://[^:/@?]*:)(.*)(@[^@]*)", re.S)


class Url(NamedTuple):
    text: str
    base: Path
    """Where a relative path starts."""
    place: Place
    options: Mapping[str, Any] = MappingProxyType({})
    """The spec's `backend_options`."""
    credentials: Path | None = None
    credentials_folder: Path | None = None
    redactor: Redactor | None = None
    """To be told of secrets that come from elsewhere than the URL."""

    @property
    def scheme(self) -> str:
        return self.text.partition(":")[0].partition("+")[0].lower()

    @property
    def path(self) -> Path:
        """`sqlite:x.db` is relative, and `sqlite:/x.db` and `sqlite:///x.db` are absolute."""
        written = re.sub(r"^//(?:/(?=/|\.\.?/))?", "", self.text.partition(":")[2])
        path = stores.local_path(re.sub("^/+", "/", written))
        return absolute(path.expanduser(), self.base)


def url_of(spec: Spec, key: str, typed: str | None, redactor: Redactor) -> Url:
    """Tells `redactor` the password, so that nothing which follows can show it."""
    document = spec.document
    place = Place(COMMAND_LINE) if typed else document.at(key)
    base = spec.base_of(place) if typed or key in document else spec.file.parent

    def expand(text: str) -> str:
        return _VARIABLE.sub(lambda variable: _from_environment(variable[1], key, place), text)

    text = typed or document.get(key) or DEFAULTS[key]
    # Twice, since a variable may be the password or may hold the whole URL.
    text = _with_password_quoted(
        expand(_with_password_quoted(text, expand, redactor)), str, redactor
    )
    for start, end in password_spans(text) + spans_in_url(text):
        redactor.add_password(unquote(text[start:end].strip("'")))
    return Url(text, base, place)


def _from_environment(name: str, key: str, place: Place) -> str:
    if name not in os.environ:
        message = f"{key} needs the environment variable {name}, which is not set"
        raise InputError.at(place, "undefined-variable", message)
    return os.environ[name]


def _with_password_quoted(url: str, expand: Callable[[str], str], redactor: Redactor) -> str:
    """People write passwords as they are, with @ and / in them."""
    login = _LOGIN.fullmatch(url)
    if login is None:
        return url
    before, written, after = (part for part in login.groups() if part is not None)
    password = expand(unquote(written))
    redactor.add_password(password)
    return before + quote(password, safe="") + after
