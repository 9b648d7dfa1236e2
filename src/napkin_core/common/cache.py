"""The cache of results between runs. Each is kept under a digest of all that it depends on."""

import hashlib
import json
import os
import sys
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Self

from napkin_core.common.files import stamp_of
from napkin_core.common.redaction import Redactor

MOST_FILES = 50
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)
_KEPT_PER_USED = 4
"""Unused entries are kept too, so that going back to another branch finds them."""
_MOST_USED = "most used"
"""The key of the most entries that one run has used. A run that uses few must not drop the rest."""


def digest(*parts: object) -> str:
    """Hashes texts, numbers and tuples of them: values that their `repr` describes in full."""
    return hashlib.sha256(repr(parts).encode(errors="surrogatepass")).hexdigest()[:32]


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser()
    return Path(os.environ.get("NAPKIN_CACHE_DIR") or Path(home, "napkin"))


class Cache:
    """A map from digests to JSON values. With no file, it lasts as long as the process."""

    def __init__(self, file: Path | None = None) -> None:
        self._file = file
        self._read_at = file and stamp_of(file)
        self._lines = _read(file) if file else {}
        """The file's values as JSON. A run decodes only those that it uses."""
        self._unsaved: set[str] = set()
        self._used: dict[str, Any] = {}
        self._fresh: dict[str, Any] = {}
        self.misses = 0

    @classmethod
    def of_spec(cls, spec: Path) -> Self:
        """Opens a spec's cache. It lies outside the project, so no repository can forge it."""
        return cls(cache_folder() / f"{digest(str(spec))}.napkin-cache")

    def get(self, key: str) -> Any:
        if key not in self._used and key in self._lines:
            self._used[key] = json.loads(self._lines[key])
        found = self._used.get(key)
        if found is None:
            self.misses += 1
        return found

    def put(self, key: str, value: object) -> None:
        self.add({key: value})
        self._fresh[key] = value

    def take_fresh(self) -> dict[str, Any]:
        """Returns the entries that have been put since the last call."""
        fresh, self._fresh = self._fresh, {}
        return fresh

    @property
    def used(self) -> dict[str, Any]:
        """The entries that this process has read or written."""
        return self._used

    def add(self, entries: dict[str, Any]) -> None:
        self._used |= entries
        self._unsaved.update(entries)

    def save(self, redactor: Redactor) -> None:
        """A cache that cannot be written costs only time, as does an entry that holds a secret."""
        new = {key: _ENCODER.encode(self._used[key]) for key in self._unsaved if self._file}
        new = {key: text for key, text in new.items() if text != self._lines.get(key)}
        self._unsaved.clear()
        if self._file is None or not new:
            return
        if redactor(whole := "\n".join(new.values())) != whole:
            new = {key: text for key, text in new.items() if redactor(text) == text}
        if stamp_of(self._file) != self._read_at:
            # Another process, such as a worker of xdist, has saved its own entries since.
            self._lines |= _read(self._file)
        lines = self._lines | new
        most_used = max(int(lines.pop(_MOST_USED, 0)), len(self._used))
        unused = [key for key in lines if key not in self._used][-_KEPT_PER_USED * most_used :]
        self._lines = {key: lines[key] for key in (*unused, *self._used) if key in lines}
        self._lines[_MOST_USED] = str(most_used)
        with suppress(OSError):
            _write(self._file, "\n".join(chain.from_iterable(self._lines.items())).encode())
            self._read_at = stamp_of(self._file)


def _read(file: Path) -> dict[str, str]:
    """After its checksum, the file has one line for each key and one for its value."""
    with suppress(OSError):
        checksum, _, body = file.read_bytes().partition(b"\n")
        if checksum == _checksum(body):
            lines = body.decode().split("\n")
            return dict(zip(lines[::2], lines[1::2], strict=True))
    return {}


def _write(file: Path, body: bytes) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not file.exists():
        oldest_first = sorted(file.parent.glob(f"*{file.suffix}"), key=os.path.getmtime)
        for stale in oldest_first[:-MOST_FILES]:
            stale.unlink()
    temporary = file.with_name(f"{os.getpid()}-{file.name}")
    temporary.write_bytes(_checksum(body) + b"\n" + body)
    temporary.replace(file)


def _checksum(body: bytes) -> bytes:
    """The checksum matches neither a damaged file nor one that another version has written."""
    return hashlib.sha256(_code_digest() + body).hexdigest().encode()


@cache
def _code_digest() -> bytes:
    # To import the libraries would cost a quick command more than the cache saves it.
    from importlib.metadata import version

    found = hashlib.sha256(f"{sys.version} {version('duckdb')} {version('sqlglot')}".encode())
    for folder, inner, names in os.walk(Path(__file__).parents[1]):
        inner[:] = sorted(name for name in inner if name != "__pycache__")
        for name in sorted(names):
            with open(f"{folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123  (thrice as fast)
                found.update(file.read())
    return found.digest()
