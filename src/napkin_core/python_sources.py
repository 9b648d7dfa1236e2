"""The source files of a Python module: its own, and those beside it that it imports."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def source_files(file: Path) -> list[Path]:
    """Installed libraries are left out, but for the package that the file itself is in."""
    package, root = None, file.parent
    while (root / "__init__.py").is_file():
        package, root = root, root.parent
    is_installed = root.name in ("site-packages", "dist-packages")
    found = [file]
    for each in found:
        for imported in _imported_files(each, root):
            is_own = not is_installed or (package is not None and package in imported.parents)
            if is_own and imported not in found:
                found.append(imported)
    return found


def _imported_files(file: Path, root: Path) -> Iterator[Path]:
    for path in _imported_paths(file, root):
        yield from filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py"))


def _imported_paths(file: Path, root: Path) -> Iterator[Path]:
    """With no suffix. Imports inside functions count too."""
    nodes: list[ast.AST] = []
    with suppress(SyntaxError, ValueError):
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None) or ""
            for alias in node.names:
                path = file.parents[min(level, len(file.parents)) - 1] if level else root
                for part in filter(str.isidentifier, f"{module}.{alias.name}".split(".")):
                    yield (path := path / part)
