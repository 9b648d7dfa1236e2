"""Writes a new table's SQL, where the spec will find it, and its entry."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from napkin_core.common.errors import InputError, UsageError
from napkin_core.common.files import shown
from napkin_core.common.names import Name
from napkin_core.common.yaml.editing import Edits
from napkin_core.project.loaders.discovery import glob_regex, name_by_rule, split_glob
from napkin_core.project.project import Project

_QUERY = "-- Say here what one row is, and write the query.\nSELECT 1 AS id\n"


def create_table(
    project: Project, text: str, settings: dict[str, Any], load: Callable[[], Project]
) -> list[Path]:
    """Gives the files that it wrote."""
    if not re.fullmatch(r"(\w[\w-]*\.){0,2}\w+", text):
        raise UsageError(f'"{text}" is no name for a table: write one such as shop.orders')
    name, path = _place_for(project, project.dialect.name_of(text))
    if entry := project.catalog.named(name):
        raise UsageError(f"{entry.name} exists, in {shown(entry.place.file)}")
    edits = Edits(project.masker)
    if not path.exists():
        edits.write(path, _QUERY)
    edits.set(project.spec.file, ["tables", str(name)], settings)
    written = edits.save()
    try:
        if len(load().tables) != len(project.tables) + 1:
            raise UsageError(f"discover.tables would give {shown(path)} another name than {name}")
    except (InputError, UsageError):
        edits.undo()
        raise
    return written


def _place_for(project: Project, name: Name) -> tuple[Name, Path]:
    """Among the discovered files, if a glob would find it there under that name."""
    spec, parts = project.spec, [part.text for part in name.parts]
    prefix = list(filter(None, (spec.default_prefix or "").split(".")))
    spellings = ([*prefix, *parts][-3:], parts, [".".join(parts)], parts[1:], parts[-1:])
    paths = ["/".join(each) + end for each in spellings if each for end in (".sql", "/query.sql")]
    for rule in spec.discover.tables:
        root, pattern = split_glob(spec, rule)
        for below in filter(glob_regex(pattern).fullmatch, paths):
            found = name_by_rule(rule, root / below, root, project.dialect)
            if found.ends_with(name):
                return found, root / below
    return name, project.scripts.sql_folder / f"{'/'.join(parts)}.sql"
