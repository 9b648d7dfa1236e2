"""Loads plugins, finds their source files, and turns their exceptions into located messages."""

import ast
import hashlib
import importlib
import importlib.util
import inspect
import sys
import sysconfig
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import pluggy

from napkin_core.common.errors import InputError, UsageError, internal_error
from napkin_core.common.files import absolute, missing_file
from napkin_core.diagnostics import Place, did_you_mean, listing
from napkin_core.hooks import Hooks, hookimpl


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
    folders = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1])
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


Item = TypeVar("Item")


class _Manager(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        """As in pytest, a hook's name is enough: a forgotten decorator must not turn it off."""
        function = getattr(plugin, name, None)
        if name.startswith("napkin_") and inspect.isfunction(function):
            if not hasattr(function, "napkin_impl"):
                hookimpl(function)
        return super().parse_hookimpl_opts(plugin, name)


class Plugins:
    """The plugins of one project: installed ones, then those that its spec names."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._manager = _Manager("napkin")
        self._manager.add_hookspecs(Hooks)
        self._files: set[str] = set()
        self._built_in: list[ModuleType] = []
        self._source_digests: dict[str, str] = {}
        with self.blame(place):
            self._manager.load_setuptools_entrypoints("napkin")
        self._files.update(getattr(p, "__file__", "") for p in self._manager.get_plugins())

    def add_built_in(self, module: ModuleType) -> None:
        if not self._manager.is_registered(module):
            self._manager.register(module)
            self._built_in.append(module)

    def load(self, reference: str, folder: Path, place: Place) -> None:
        with self.blame(place):
            if reference.endswith(".py"):
                path = absolute(reference, folder)
                with _importing_from(path.parent):
                    module = self._import_file(path, place)
            else:
                with _importing_from(folder):
                    module = importlib.import_module(reference)
                self._files.add(module.__file__ or "")
            _refuse_unknown_hooks(module)
            if not self._manager.is_registered(module):
                self._manager.register(module)
            self._manager.check_pending()

    @property
    def are_installed(self) -> bool:
        return bool(self._files)

    def call(self, hook: str, **arguments: object) -> list[tuple[Any, Place]]:
        """Each plugin's answer and where it was given, in the order that they were loaded."""
        answers = []
        for implementation in getattr(self._manager.hook, hook).get_hookimpls():
            place = _place_of(implementation.function)
            is_built_in = implementation.plugin in self._built_in
            with self._blaming_napkin() if is_built_in else self.blame(place):
                answer = implementation.function(*(arguments[a] for a in implementation.argnames))
                answer = list(answer) if isinstance(answer, Iterator) else answer
            if answer is not None:
                answers.append((answer, place))
        return answers

    def collect(self, hook: str, kind: type[Item], **arguments: object) -> list[tuple[Item, Place]]:
        """The items of all answers to a hook that gives several of a kind."""
        found = []
        for answer, place in self.call(hook, **arguments):
            is_several = isinstance(answer, Iterable) and not isinstance(answer, kind)
            items = list(answer) if is_several else [answer]
            if not all(isinstance(item, kind) for item in items):
                message = f"{hook} must give {kind.__module__}.{kind.__name__} objects"
                raise InputError.at(place, "plugin-error", message)
            found += [(item, place) for item in items]
        return found

    def function(self, name: str) -> Callable[..., Any] | None:
        """A function that a plugin defines at its top level."""
        found = (getattr(plugin, name, None) for _, plugin in self._manager.list_name_plugin())
        return next(filter(callable, found), None)

    def source_digest(self, names: Collection[str]) -> str:
        """Of the files behind the top-level functions of these names. Empty if there are none."""
        modules: list[object] = []
        for _, plugin in self._manager.list_name_plugin():
            for function in filter(callable, (getattr(plugin, name, None) for name in names)):
                modules += [plugin, inspect.getmodule(function)]
        files = dict.fromkeys(filter(None, (getattr(each, "__file__", None) for each in modules)))
        for file in files.keys() - self._source_digests.keys():
            # Line ends differ from one checkout to the next.
            lines = [path.read_bytes().splitlines() for path in source_files(Path(file))]
            self._source_digests[file] = hashlib.sha256(repr(lines).encode()).hexdigest()
        return "".join(self._source_digests[file] for file in files)

    @contextmanager
    def blame(self, fallback: Place, *expected: type[Exception]) -> Iterator[None]:
        """Reports an exception at the last line of a plugin that it passed through."""
        try:
            yield
        except Exception as error:
            if isinstance(error, (InputError, *expected)):
                raise
            lines = [
                Place(Path(frame.filename), frame.lineno or 1)
                for frame in traceback.extract_tb(error.__traceback__)
                if frame.filename in self._files
            ]
            if isinstance(error, SyntaxError) and error.filename in self._files:
                file = Path(error.filename or "")
                lines.append(Place(file, error.lineno or 1, error.offset or 1))
            message = f"{type(error).__name__}: {error}"
            raise InputError.at(lines[-1] if lines else fallback, "plugin-error", message) from None

    @contextmanager
    def _blaming_napkin(self) -> Iterator[None]:
        try:
            yield
        except (InputError, UsageError):
            raise
        except Exception as error:
            raise InputError(internal_error(error, self._place)) from None

    def _import_file(self, path: Path, place: Place) -> ModuleType:
        if not path.is_file():
            raise missing_file(path, place)
        self._files.add(str(path))
        # Two projects in one process may each have a hooks.py.
        name = f"napkin_plugin_{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
        if loaded := self._manager.get_plugin(name):
            assert isinstance(loaded, ModuleType)
            return loaded
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        # Python's cache of bytecode misses an edit that keeps the size, within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        return module


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """So that a plugin finds its neighbours, wherever napkin or pytest was started."""
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))


def _refuse_unknown_hooks(module: ModuleType) -> None:
    known = [name for name in vars(Hooks) if name.startswith("napkin_")]
    for name, function in inspect.getmembers(module, inspect.isfunction):
        if name.startswith("napkin_") and name not in known:
            hint = did_you_mean(name, known) or f"the hooks are {listing(known)}"
            message = f"there is no hook {name}"
            raise InputError.at(_place_of(function), "plugin-error", message, hint)


def _place_of(function: Callable[..., object]) -> Place:
    code = inspect.unwrap(function).__code__
    return Place(Path(code.co_filename), code.co_firstlineno)
