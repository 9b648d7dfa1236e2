"""Files that a command writes where the user says. None takes the place of another's file."""

from collections.abc import Callable
from pathlib import Path

from napkin_core.errors import UsageError
from napkin_core.files import shown

FORCE_HELP = "replace the file even if this command did not write it"


def write_output(file: Path, text: str, is_own: Callable[[str], bool], force: bool) -> None:
    """`is_own` tells by a file's text whether the same command wrote it earlier."""
    try:
        old = file.read_bytes().decode(errors="replace") if file.is_file() else ""
        if old.strip() and not force and not is_own(old.replace("\r\n", "\n")):
            raise UsageError(
                f"{shown(file)} exists, and this command did not write it; "
                "name another file, or replace it with -f"
            )
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {shown(file)}: {error.strerror}") from None
