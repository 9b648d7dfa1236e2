"""Turns pytest's options into a request, and registers one small plugin for each role."""

import gc
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from napkin_core.common.files import absolute
from napkin_core.common.flags import DEFAULT_SPEC, GivenFlag, Request, usual_spec

_OPTION = "napkin_option_"
_NARROWING = ("keyword", "markexpr", "deselect", "lf", "stepwise", "maxfail", "collectonly")
_MANY_ITEMS = 200
_RARE_COLLECTION = (3_000_000, 10, 100)


def set_up(config: pytest.Config, pasted: str | None, typed: list[str]) -> None:
    request = request_of(config, pasted)
    spec = absolute(request.spec_files[0], request.folder)
    _add_to_arguments(config, spec, typed)
    if _reaches(config, spec):
        config.pluginmanager.register(_GarbageCollection(config), "napkin-garbage-collection")
        config.pluginmanager.register(_Roles(config, request, spec), "napkin-roles")


class _Roles:
    """Registers the plugins for this process, once xdist has decided what it is."""

    def __init__(self, config: pytest.Config, request: Request, spec: Path) -> None:
        from pytest_napkin.session import CheckSession

        self._config = config
        self._spec = spec
        self._session = CheckSession(request, config.option.napkin_selector_steps)
        self._session.updates_baseline = config.option.napkin_update_baseline

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        from pytest_napkin.collection import Collection
        from pytest_napkin.reporting import CondensedWarnings, Reporting

        config, session, plugins = self._config, self._session, self._config.pluginmanager
        is_controller = plugins.has_plugin("dsession")
        if not is_controller:
            plugins.register(Collection(self._spec, session), "napkin-collection")
        if config.option.napkin_coverage_steps:
            from pytest_napkin.coverage import register_coverage

            register_coverage(config, session)
        if hasattr(config, "workerinput"):
            session.queue.folder = config.workerinput.get("napkin_queue")
            return
        if session.updates_baseline and config.getoption("runxfail", False):
            raise pytest.UsageError("--runxfail disregards the baseline, and so cannot update it")
        named = _named(config, self._spec)
        if _updates(config):
            session.update(named)
        is_narrowed = named is not None or any(config.getoption(o, None) for o in _NARROWING)
        session.runs_all_selected = not (is_narrowed or is_controller)
        # Wrong usage stops the run here. To find it, a controller needs the suite only for flags.
        if session.project and (config.option.napkin_selector_steps or not is_controller):
            session.suite  # noqa: B018
        plugins.register(reporting := Reporting(config, session), "napkin-reporting")
        plugins.register(CondensedWarnings(reporting), "napkin-condensed-warnings")

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        # With `each`, every worker is meant to do all the work in its own environment.
        if self._config.option.dist != "each":
            self._config.add_cleanup((cleanups := ExitStack()).close)
            self._session.queue.open(cleanups)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["napkin_queue"] = self._session.queue.folder

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._session.save_cache()


class _GarbageCollection:
    """Keeps the collector off napkin's syntax trees, except while the user's own tests run."""

    def __init__(self, config: pytest.Config) -> None:
        self._usual = gc.get_threshold()
        self._has_other_tests = False
        self._set(is_rare=True)
        config.add_cleanup(lambda: self._set(is_rare=False))

    def _set(self, is_rare: bool) -> None:
        if gc.get_threshold() != _RARE_COLLECTION:
            self._usual = gc.get_threshold()
        gc.set_threshold(*(_RARE_COLLECTION if is_rare else self._usual))

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Module):
            self._has_other_tests = True
            self._set(is_rare=False)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        is_check = item.get_closest_marker("napkin") is not None
        self._has_other_tests |= not is_check
        self._set(is_rare=is_check)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_worth_it = session.testscollected >= _MANY_ITEMS and not self._has_other_tests
        if is_worth_it and _ends_the_process(session.config):
            # pytest and Python would walk the whole heap a dozen times on their way out.
            gc.freeze()


def _ends_the_process(config: pytest.Config) -> bool:
    """False for `pytest.main()` in a program that goes on."""
    program = Path(sys.argv[0])
    is_command = "pytest" in (program.stem, program.parent.name)
    is_outermost = config.invocation_params.args == tuple(sys.argv[1:])
    return hasattr(config, "workerinput") or (is_command and is_outermost)


def _updates(config: pytest.Config) -> bool:
    """Files are written before collection, so filters on collected items cannot limit them."""
    option = config.option
    if not option.napkin_update or option.collectonly:
        return False
    if option.keyword or option.deselect or "napkin(" in option.markexpr:
        hint = "choose tables by their ids, or with --napkin-only"
        raise pytest.UsageError(f"--napkin-update does not go by -k, -m or --deselect; {hint}")
    return True


def _named(config: pytest.Config, spec: Path) -> set[str] | None:
    """Returns the tables that ids on the command line name, or None if an argument takes in all."""
    names = set()
    for path, argument in zip(_paths(config), config.args, strict=True):
        parts = argument.split("::")[1:]
        if spec.is_relative_to(path) and parts in ([], ["tables"]):
            return None
        if path == spec and parts[0] == "tables":
            names.add(parts[1])
    return names


def request_of(config: pytest.Config, pasted: str | None) -> Request:
    steps: tuple[GivenFlag, ...] = config.option.napkin_spec_steps
    if not any(step.flag == "spec-file" for step in steps):
        files = [str(path) for path in config.getini("napkin_specs")]
        folder = config.invocation_params.dir
        if pasted and absolute(pasted, folder) not in [absolute(file, folder) for file in files]:
            files = [pasted]
        candidates = (each / usual_spec(each) for each in (folder, config.rootpath))
        usual = next(filter(Path.exists, candidates), DEFAULT_SPEC)
        steps = (*(GivenFlag("spec-file", file) for file in files or [str(usual)]), *steps)
    if revision := config.option.napkin_same_as:
        steps = (*steps, GivenFlag("same-as", revision))
    values = vars(config.option).items()
    options = {key.removeprefix(_OPTION): value for key, value in values if key.startswith(_OPTION)}
    uses_cache, is_measuring = (
        not config.option.napkin_no_cache,
        config.option.napkin_coverage_steps,
    )
    return Request(steps, config.invocation_params.dir, options, uses_cache, bool(is_measuring))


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
    """Has pytest collect the spec even where its settings would pass over that folder."""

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
