"""Edits to YAML and JSON files that leave every other byte as it is.

An edit changes the data at its path and nowhere else. Where an alias or a `<<` would carry it to
another entry, that entry's old value is written out in its place.
"""

import errno
import os
import shutil
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napkin_core.common.files import read_text, shown
from napkin_core.common.redaction import PIECE, Redactor
from napkin_core.common.yaml.document import parse_document
from napkin_core.common.yaml.patching import patched
from napkin_core.common.yaml.writer import is_same, plain
from napkin_core.diagnostics import InputError, Place

_BOM = "\ufeff"
_DOCUMENTS = (".yaml", ".yml", ".json")


@dataclass
class _Draft:
    file: Path
    on_disk: bytes | None
    text: str
    holder: dict[str, Any] | None = None
    """The edited data, under the key "". It is parsed only when it is first needed."""

    def data(self) -> dict[str, Any]:
        if self.holder is None:
            self.holder = {"": plain(self._parsed(self.text))}
        return self.holder

    def content(self) -> bytes:
        if self.holder is None and self.file.suffix.lower() not in _DOCUMENTS:
            return self.text.encode()
        old = self._parsed(self.text)
        if self.holder is None or is_same(old, self.holder[""]):
            return self.text.encode()
        bom = _BOM if self.text.startswith(_BOM) else ""
        is_json = self.file.suffix.lower() == ".json"
        text = bom + patched(self.text.removeprefix(_BOM), old, self.holder[""], is_json)
        with suppress(InputError):
            if is_same(self._parsed(text), self.holder[""]):
                return text.encode()
        message = "napkin cannot make this change without altering something else in the file"
        raise InputError.at(Place(self.file), "cannot-edit", message, "make it by hand")

    def _parsed(self, text: str) -> Any:
        return parse_document(text.removeprefix(_BOM).replace("\r\n", "\n"), self.file)


class Edits:
    """Gathers changes. Nothing reaches the disk before `save`, and no secret of `redactor` does."""

    def __init__(self, redactor: Redactor | None = None) -> None:
        self._redactor = redactor or Redactor()
        self._drafts: dict[Path, _Draft] = {}
        self._saved: dict[Path, _Draft] = {}

    def get(self, file: Path, path: Sequence[str] = ()) -> Any:
        """A copy of what a path holds, with the edits so far. None where there is nothing."""
        value: Any = self._draft(file).data()
        for key in ("", *path):
            value = value.get(key) if isinstance(value, dict) else None
        return plain(value)

    def set(self, file: Path, path: Sequence[str], value: Any) -> None:
        """Makes missing maps and files. Parts of the old value that stay keep their text."""
        target = self._draft(file).data()
        *parents, last = "", *path
        for depth, key in enumerate(parents):
            if target.get(key) is None:
                target[key] = {}
            target = target[key]
            if not isinstance(target, dict):
                message = f"{'.'.join(path[:depth]) or 'the file'} is not a map, to hold {last}"
                raise InputError.at(Place(file), "cannot-edit", message)
        target[last] = plain(value)

    def delete(self, file: Path, path: Sequence[str]) -> None:
        """Removes the key at a path, if it is there."""
        target: Any = self._draft(file).data()
        *parents, last = "", *path
        for key in parents:
            target = target.get(key) if isinstance(target, dict) else None
        if path and isinstance(target, dict):
            target.pop(last, None)

    def text(self, file: Path) -> str:
        """The file with the edits so far, with its own BOM and line endings."""
        return self._draft(file).content().decode()

    def write(self, file: Path, text: str) -> None:
        draft = self._draft(file)
        draft.text, draft.holder = text, None

    def save(self) -> list[Path]:
        """Writes every file that changes or, with an InputError, none. Returns those files."""
        contents = {real: draft.content() for real, draft in self._drafts.items()}
        drafts = self._drafts.items()
        changed = {real: each for real, each in drafts if contents[real] != (each.on_disk or b"")}
        for real, draft in changed.items():
            if draft.on_disk != (real.read_bytes() if real.is_file() else None):
                message = "the file changed while napkin was working on it"
                raise InputError.at(Place(draft.file), "cannot-edit", message, "try again")
            self._refuse_new_secrets(draft, contents[real].decode())
        self._replace(changed, contents)
        self._drafts = {}
        return [draft.file for draft in changed.values()]

    def undo(self) -> None:
        """Puts back what the last `save` replaced."""
        for real, draft in self._saved.items():
            if draft.on_disk is None:
                real.unlink()
            else:
                _staged(real, draft.on_disk).replace(real)
        self._saved = {}

    def _refuse_new_secrets(self, draft: _Draft, text: str) -> None:
        """Any text may have a short secret, or a word of a long one, by chance."""
        old = (draft.on_disk or b"").decode().lower()
        new = (found for found in self._redactor.secrets_in(text) if found.lower() not in old)
        if any(len(found) >= PIECE and not self._redactor.is_plain_word(found) for found in new):
            message = "nothing was written, since this file would hold a secret"
            hint = "keep the secret out of the names and texts that go into it"
            raise InputError.at(Place(draft.file), "cannot-edit", message, hint)

    def _replace(self, changed: dict[Path, _Draft], contents: dict[Path, bytes]) -> None:
        staged: dict[Path, Path] = {}
        self._saved = {}
        try:
            for real in changed:
                staged[real] = _staged(real, contents[real])
            for real, temporary in staged.items():
                temporary.replace(real)
                self._saved[real] = changed[real]
        except BaseException as error:
            self.undo()
            if not isinstance(error, OSError):
                raise
            file = changed[real].file
            message = f"cannot write {shown(file)}: {error.strerror}"
            raise InputError.at(Place(file), "cannot-edit", message) from None
        finally:
            for temporary in staged.values():
                temporary.unlink(missing_ok=True)

    def _draft(self, file: Path) -> _Draft:
        real = file.resolve()
        if real not in self._drafts:
            content = None
            if real.exists():
                read_text(file)  # for its errors
                content = real.read_bytes()
            self._drafts[real] = _Draft(file, content, (content or b"").decode())
        return self._drafts[real]


def _staged(file: Path, content: bytes) -> Path:
    """A hidden file beside this one, ready to take its place."""
    if file.exists() and not os.access(file, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    file.parent.mkdir(parents=True, exist_ok=True)
    temporary = file.with_name(f".napkin-{uuid.uuid4().hex}.tmp")
    try:
        temporary.touch()
        if file.exists():
            shutil.copymode(file, temporary)
        temporary.write_bytes(content)
    except OSError:
        temporary.unlink(missing_ok=True)
        raise
    return temporary
