"""Files in GCS and other stores, read through fsspec.

`gs://bucket/a.sql` travels as the path `/gs:/bucket/a.sql`, so that it joins and splits like any.
"""

import logging
import os
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from napkin_core.diagnostics import InputError, Place

GCS = ("gs", "gcs")

_URL = re.compile(r"([a-z][a-z0-9+]+)://(.*)", re.I | re.S)
_AS_PATH = re.compile(r"/([a-z][a-z0-9+]+):/([^/]+)/?(.*)", re.S)
_LONGEST_REASON = 200
# Both of these features call hosts other than the store, and reading a file needs neither.
_GCS_VARIABLES = {"GCSFS_NO_TELEMETRY": "1", "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false"}

_systems: dict[str, Any] = {}
_listings: dict[Path, set[Path]] = {}
_contents: dict[Path, bytes] = {}


class Address(NamedTuple):
    """The parts of an object's URL."""

    scheme: str
    bucket: str
    key: str

    def __str__(self) -> str:
        return f"{self.scheme}://{self.bucket}/{self.key}"


def forget() -> None:
    """Empties the caches, which make sure that messages quote the very text that was checked."""
    for cache in (_systems, _listings, _contents):
        cache.clear()


def as_path(text: str) -> Path:
    url = _URL.fullmatch(text)
    if url is None:
        return Path(text)
    scheme = url[1].lower()
    return local_path(url[2]) if scheme == "file" else Path(f"/{scheme}:/{url[2]}")


def local_path(text: str) -> Path:
    """The path of a URL. On Windows, `/C:/data` is `C:/data`."""
    bare = Path(text.removeprefix("/"))
    return bare if bare.drive else Path(text)


def address_of(path: Path) -> Address | None:
    # On Windows, joining it to a folder has put that folder's drive in front.
    found = _AS_PATH.fullmatch(path.as_posix()[len(path.drive) :])
    return Address(*found.groups()) if found else None


def files_below(root: Path, wanted_at: Place) -> list[Path]:
    if root not in _listings:
        found: set[Path] = set()
        with suppress(FileNotFoundError), _reaching(root, wanted_at) as (system, inner):
            start = f"{inner.rstrip('/')}/"
            names = (name for name in system.find(inner) if not name.endswith("/"))
            found = {root / name.removeprefix(start) for name in names if name.startswith(start)}
        _listings[root] = found
    return sorted(_listings[root])


def fetch(paths: Iterable[Path], wanted_at: Place) -> None:
    """Files of one store, side by side. One that fails is tried again when it is read."""
    if missing := [path for path in paths if path not in _contents]:
        with _reaching(missing[0], wanted_at) as (system, _):
            names = [_inner_name(system, path) for path in missing]
            found = system.cat_ranges(names, None, None, on_error="return")
        pairs = zip(missing, found, strict=True)
        _contents.update((path, data) for path, data in pairs if isinstance(data, bytes))


def has_file(path: Path) -> bool:
    for root, files in _listings.items():
        if path.is_relative_to(root):
            return path in files
    with _reaching(path, Place(path)) as (system, inner):
        return bool(system.isfile(inner))


def read_bytes(path: Path, wanted_at: Place) -> bytes:
    """Raises FileNotFoundError, as a local file would."""
    if path not in _contents:
        with _reaching(path, wanted_at) as (system, inner):
            _contents[path] = system.cat_file(inner)
    return _contents[path]


def upload(file: Path, path: Path) -> None:
    try:
        with _reaching(path, Place(file), "write") as (system, inner):
            system.pipe_file(inner, file.read_bytes())
    except FileNotFoundError:
        message = f"cannot write {address_of(path)}: there is no such bucket"
        raise InputError.at(Place(file), "unreadable-file", message) from None


@contextmanager
def _reaching(path: Path, wanted_at: Place, verb: str = "read") -> Iterator[tuple[Any, str]]:
    address = address_of(path)
    try:
        if address is None:
            raise ValueError("the URL names no bucket")
        with _QUIET_GCS if address.scheme in GCS else nullcontext():
            system = _system(address.scheme)
            yield system, _inner_name(system, path)
    except FileNotFoundError:
        raise
    except Exception as error:  # Each store's library has exceptions of its own.
        message = f"cannot {verb} {address or path}: {_reason(error, address)}"
        raise InputError.at(wanted_at, "unreadable-file", message) from None


def _reason(error: Exception, address: Address | None) -> str:
    is_gcs = address is not None and address.scheme in GCS
    if isinstance(error, ImportError) and (is_gcs or error.name == "fsspec"):
        return 'it needs the gcs extra: pip install "pytest-napkin[gcs]"'
    return str(error).strip().partition("\n")[0][:_LONGEST_REASON] or type(error).__name__


def _system(scheme: str) -> Any:
    import fsspec

    if scheme not in _systems:
        is_emulated = scheme in GCS and os.environ.get("STORAGE_EMULATOR_HOST")
        settings = {"token": "anon"} if is_emulated else {}
        _systems[scheme] = fsspec.filesystem(scheme, skip_instance_cache=True, **settings)
    return _systems[scheme]


class _QuietGcs:
    """Changes gcsfs's settings, which are global, for as long as any thread of napkin uses it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            for name in _GCS_VARIABLES.keys() - os.environ.keys():
                os.environ[name] = _GCS_VARIABLES[name]
                self._undo.callback(os.environ.pop, name, None)
            # It logs a traceback with each error that it raises.
            logger = logging.getLogger("gcsfs")
            self._undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


_QUIET_GCS = _QuietGcs()


def _inner_name(system: Any, path: Path) -> str:
    return str(system._strip_protocol(str(address_of(path))))
