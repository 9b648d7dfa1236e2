"""Turns pytest's options into a request, and registers one small plugin for each role."""

import gc
import os
from functools import partial
from pathlib import Path

import pytest

from napkin_core.common.files import absolute, shown
from napkin_core.common.flags import DEFAULT_SPEC, GivenFlag, Request
from napkin_core.common.parallel import collect_garbage_rarely
from pytest_napkin.collection import Collection
from pytest_napkin.distributed import Controller, SentResults
from pytest_napkin.reporting import Reporting

_OPTION = "napkin_option_"


def set_up(config: pytest.Config, pasted: str | None, typed: list[str]) -> None:
    request = request_of(config, pasted)
    spec = absolute(request.spec_files[0], request.folder)
    _add_to_arguments(config, spec, typed)
    if not _reaches(config, spec):
        return
    register = config.pluginmanager.register
    if hasattr(config, "workerinput"):
        register(Collection(spec, SentResults(config.workerinput["napkin"])), "napkin-collection")
        register(Reporting(config, None), "napkin-reporting")
        return
    config.add_cleanup(partial(gc.set_threshold, *gc.get_threshold()))
    collect_garbage_rarely()
    from pytest_napkin.engine import Engine

    updates = _updates(config)
    engine = Engine(request, config.option.napkin_selector_steps, updates, _named(config, spec))
    if updates:
        register(_Updated(engine.written), "napkin-updated")
    register(Collection(spec, engine), "napkin-collection")
    register(Reporting(config, engine), "napkin-reporting")
    if config.pluginmanager.hasplugin("xdist"):
        register(Controller(engine), "napkin-controller")


def _updates(config: pytest.Config) -> bool:
    """Files are written before collection, so filters on collected items cannot limit them."""
    option = config.option
    if not option.napkin_update or option.collectonly or option.help:
        return False
    if option.keyword or option.deselect or "napkin(" in option.markexpr:
        raise pytest.UsageError(
            "--napkin-update does not go by -k, -m or --deselect; "
            "choose tables by their ids, or with --napkin-only"
        )
    return True


def _named(config: pytest.Config, spec: Path) -> set[str] | None:
    """The tables that ids on the command line name, or None where an argument takes in all."""
    names = set()
    for path, argument in zip(_paths(config), config.args, strict=True):
        parts = argument.split("::")[1:]
        if spec.is_relative_to(path) and parts in ([], ["tables"]):
            return None
        if path == spec and parts[0] == "tables":
            names.add(parts[1])
    return names


class _Updated:
    def __init__(self, files: list[Path]) -> None:
        self._files = files

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for line in [f"updated {shown(file)}" for file in self._files] or ["nothing was updated"]:
            terminalreporter.line(f"napkin: {line}")


def request_of(config: pytest.Config, pasted: str | None) -> Request:
    steps: tuple[GivenFlag, ...] = config.option.napkin_spec_steps
    if not any(step.flag == "spec-file" for step in steps):
        files = [str(path) for path in config.getini("napkin_specs")]
        folder = config.invocation_params.dir
        if pasted and absolute(pasted, folder) not in [absolute(file, folder) for file in files]:
            files = [pasted]
        usual = next(
            filter(Path.exists, [folder / DEFAULT_SPEC, config.rootpath / DEFAULT_SPEC]),
            DEFAULT_SPEC,
        )
        steps = (*(GivenFlag("spec-file", file) for file in files or [str(usual)]), *steps)
    values = vars(config.option).items()
    options = {key.removeprefix(_OPTION): value for key, value in values if key.startswith(_OPTION)}
    return Request(steps, config.invocation_params.dir, options, not config.option.napkin_no_cache)


def _add_to_arguments(config: pytest.Config, spec: Path, typed: list[str]) -> None:
    """A typed spec with no paths runs alone. Otherwise it joins the tests, unless it is unasked."""
    if spec in _paths(config):
        return
    has_paths = config.args_source is pytest.Config.ArgsSource.ARGS
    if not has_paths and {"--napkin-spec", "--napkin-spec-file"} & set(typed):
        config.args[:] = [os.fspath(spec)]
    elif has_paths and not typed:
        return
    elif _reaches(config, spec):
        # Given both a folder and a file in it, pytest 8 would drop the folder's other tests.
        config.pluginmanager.register(_NeverIgnored(spec), "napkin-never-ignored")
    else:
        config.args.append(os.fspath(spec))


class _NeverIgnored:
    def __init__(self, spec: Path) -> None:
        self._spec = spec

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return False if self._spec.is_relative_to(collection_path) else None


def _reaches(config: pytest.Config, spec: Path) -> bool:
    return any(spec.is_relative_to(path) for path in _paths(config))


def _paths(config: pytest.Config) -> list[Path]:
    folder = config.invocation_params.dir
    return [absolute(argument.partition("::")[0], folder) for argument in config.args]
