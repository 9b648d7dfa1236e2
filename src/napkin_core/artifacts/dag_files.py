"""Generated DAGs lie among people's own. A file's first line tells whose it is."""

import hashlib
import json
from pathlib import Path

from napkin_core.errors import InputError, UsageError
from napkin_core.files import read_text, shown
from napkin_core.masking import Redactor
from napkin_core.spec.editing import Edits
from napkin_core.spec.model import Spec


class DagFiles:
    def __init__(self, folder: Path, spec: Spec, redactor: Redactor) -> None:
        self._redactor = redactor
        self._folder = folder
        self._owner = [spec.name, spec.file.name]

    def path(self, dag: str) -> Path:
        return self._folder / f"{dag}.py"

    def write(self, sources: dict[str, str], force: bool) -> list[Path]:
        """All of them or none. Gives those that changed."""
        edits = Edits(self._redactor)
        for dag, source in sources.items():
            path = self.path(dag)
            if path.exists() and not force and not self.is_own(path):
                raise UsageError(
                    f"{shown(path)} was not written for this spec, or has been edited; "
                    "move it, or overwrite it with `napkin dag generate -f`"
                )
            edits.write(path, f"{self._heading(source)}\n{source}")
        return edits.save()

    def is_own(self, path: Path) -> bool:
        """And as napkin left it."""
        try:
            heading, _, source = read_text(path).partition("\n")
        except InputError:
            return False
        return heading == self._heading(source)

    def own(self) -> list[Path]:
        return sorted(filter(self.is_own, self._folder.glob("*.py")))

    def _heading(self, source: str) -> str:
        """It holds no word from the user, in which Python might find the file's encoding."""
        digest = hashlib.sha256(json.dumps([self._owner, source]).encode()).hexdigest()[:16]
        return f"# Written by `napkin dag generate`. Change the spec, not this file. [{digest}]"
