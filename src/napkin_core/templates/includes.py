"""The files that a template may include."""

from collections.abc import Callable
from pathlib import Path

from napkin_core.diagnostics import Place
from napkin_core.errors import InputError
from napkin_core.files import absolute, is_file, shown
from napkin_core.text import Text


class TemplateIncludes:
    def __init__(self, sql_folder: Path, prepare: Callable[[Text], Text] = lambda t: t) -> None:
        self._sql_folder = sql_folder
        self._prepare = prepare
        self._texts: dict[Path, Text] = {}

    def find(self, name: str, includer: Text) -> Path | None:
        folders = (self._sql_folder, includer.locate(0).file.parent)
        paths = (absolute(name, folder) for folder in folders)
        return next(filter(is_file, paths), None)

    @property
    def files_read(self) -> set[Path]:
        return set(self._texts)

    def forget(self) -> None:
        self._texts.clear()

    def read(self, path: Path) -> Text:
        if path not in self._texts:
            self._texts[path] = self._prepare(Text.read(path))
        return self._texts[path]

    def missing(self, name: str, place: Place) -> InputError:
        hint = f"includes are looked for in {shown(self._sql_folder)}, then beside this file"
        return InputError.at(place, "missing-file", f'there is no template "{name}"', hint)
