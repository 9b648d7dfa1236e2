"""Turns the files that `discover` matches into names."""

import fnmatch
import glob
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from napkin_core.common import remote_files
from napkin_core.common.errors import InputError
from napkin_core.common.files import absolute, relative, shown
from napkin_core.common.names import Name
from napkin_core.diagnostics import Place
from napkin_core.project.spec.model import Spec
from napkin_core.project.spec.sections import Glob
from napkin_core.sql.dialect import Dialect

QUERY_FILES = ("query.sql", "view.sql", "materialized_view.sql")
FOLDER_FILES = (*QUERY_FILES, "udf.sql", "stored_procedure.sql", "schema.yaml")

_MAGIC = re.compile(r"[*?[]")
_GLOB_PIECE = re.compile(r"(\*\*/|\*\*|\*|\?|\[[^]/]+\])")
_MEANINGS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_FIELD = re.compile(r"\{(\w*)\}")


class Found(NamedTuple):
    path: Path
    name: Name
    is_external: bool = False


def discover(spec: Spec, rules: list[Glob], dialect: Dialect) -> Iterator[Found]:
    seen: set[Path] = set()
    for rule in rules:
        root, pattern = split_glob(spec, rule)
        matches = _matches(rule, root, pattern)
        paths = [path for path in without_excluded(spec, rule, matches) if path not in seen]
        if remote_files.address_of(root):
            remote_files.fetch(paths, rule.at(Glob.files))
        seen.update(paths)
        yield from (
            Found(path, name_by_rule(rule, path, root, dialect), rule.external) for path in paths
        )


def without_excluded(spec: Spec, rule: Glob, paths: list[Path]) -> list[Path]:
    excluded = [_regex(text) for text in rule.exclude]
    starts = split_glob(spec, rule)[0], spec.base_of(rule.at(Glob.files))

    def is_out(path: Path) -> bool:
        spellings = [relative(path, start).as_posix() for start in starts]
        if remote_files.address_of(path):
            spellings.append(remote_files.as_path(shown(path)).as_posix())
        return any(regex.fullmatch(text) for regex in excluded for text in spellings)

    return [path for path in paths if not (excluded and is_out(path))]


def files_matching(root: Path, pattern: str, wanted_at: Place) -> list[Path]:
    """Hidden files and folders are passed over."""
    if remote_files.address_of(root) is None:
        matches = sorted(glob.glob(pattern, root_dir=root, recursive=True))
        return [path for match in matches if (path := root / match).is_file()]
    regex = glob_regex(pattern)
    below = {p: p.relative_to(root).as_posix() for p in remote_files.files_below(root, wanted_at)}
    return [
        path for path, text in below.items() if regex.fullmatch(text) and "/." not in f"/{text}"
    ]


def glob_regex(pattern: str) -> re.Pattern[str]:
    return re.compile("".join(map(_piece_regex, _GLOB_PIECE.split(pattern))))


def _matches(rule: Glob, root: Path, pattern: str) -> list[Path]:
    if paths := files_matching(root, pattern, rule.at(Glob.files)):
        return paths
    hint = f"globs start at the spec's folder, so this one looks in {shown(root)}"
    if remote_files.address_of(root):
        hint = "check the bucket's name, and that these credentials may list it"
    elif (root / pattern).is_dir():
        hint = f"it is a folder; name the files in it, as in {rule.files.rstrip('/')}/**/*.sql"
    raise InputError.at(rule.at(Glob.files), "missing-file", f"no file matches {rule.files}", hint)


def path_name(path: Path, root: Path) -> list[str]:
    """The parts of a file's name below a folder."""
    if path.name in FOLDER_FILES:
        return list(path.parent.relative_to(root).parts or [path.parent.name])
    return [*path.parent.relative_to(root).parts, path.stem]


def split_glob(spec: Spec, rule: Glob) -> tuple[Path, str]:
    """Its fixed folder, and the pattern below that."""
    parts, base = remote_files.as_path(rule.files).parts, spec.base_of(rule.at(Glob.files))
    fixed = next((n for n, part in enumerate(parts) if _MAGIC.search(part)), len(parts) - 1)
    return absolute(Path(*parts[:fixed]), base), "/".join(parts[fixed:])


def _regex(pattern: str) -> re.Pattern[str]:
    """A pattern with no slash matches a name in any folder, and a folder all that is in it."""
    pattern = posixpath.normpath(remote_files.as_path(pattern).as_posix())
    pieces = _GLOB_PIECE.split(pattern if "/" in pattern else f"**/{pattern}")
    return re.compile("".join(map(_piece_regex, pieces)) + "(?:/.*)?")


def _piece_regex(piece: str) -> str:
    if piece.startswith("[") and _GLOB_PIECE.fullmatch(piece):
        return fnmatch.translate(piece).removesuffix("\\Z").removesuffix("\\z")
    return _MEANINGS.get(piece) or re.escape(piece)


def name_by_rule(rule: Glob, path: Path, root: Path, dialect: Dialect) -> Name:
    own = path.parent if path.name in FOLDER_FILES else path
    values = {
        "stem": own.name.partition(".")[0],
        "parent": own.parent.name,
        "path": ".".join(path_name(path, root)),
    }
    pattern = rule.name
    for field in _FIELD.findall(pattern):
        if field not in values:
            message = f"{{{field}}} is not one of {{stem}}, {{parent}} and {{path}}"
            raise InputError.at(rule.at(Glob.name), "bad-value", message)
    text = _FIELD.sub(lambda field: values[field[1]], pattern)
    return parsed_name(text, dialect, rule.at(Glob.name) if rule.has(Glob.name) else Place(path))


def parsed_name(text: str, dialect: Dialect, place: Place) -> Name:
    try:
        return dialect.name_of(text)
    except ValueError as error:
        raise InputError.at(place, "bad-value", str(error)) from None
