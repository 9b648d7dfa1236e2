"""The source files of a Python module: its own, and those of the project that it imports."""

import ast
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path


def source_files(file: Path) -> list[Path]:
    """Installed libraries are left out, but for the package that the file itself is in."""
    package, root = None, file.parent
    while (root / "__init__.py").is_file():
        package, root = root, root.parent
    found = [file.resolve()]
    for each in found:
        for path in _imported_paths(each, root):
            for imported in filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py")):
                is_own = package in imported.parents or not _is_library(imported)
                if is_own and imported.resolve() not in found:
                    found.append(imported.resolve())
    return found


def _is_library(file: Path) -> bool:
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    folders = (Path(sysconfig.get_path("stdlib")), Path(__file__).parent)
    return is_installed or any(map(file.is_relative_to, folders))


def _imported_paths(file: Path, root: Path) -> Iterator[Path]:
    """Where each may be, with no suffix. Imports inside functions count too."""
    nodes: list[ast.AST] = []
    with suppress(SyntaxError, ValueError):
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None) or ""
            folders = file.parents[level - 1 : level] if level else [root, *map(Path, sys.path)]
            for folder, alias in product(folders, node.names):
                parts = list(filter(str.isidentifier, f"{module}.{alias.name}".split(".")))
                yield from (folder.absolute().joinpath(*parts[: n + 1]) for n in range(len(parts)))
