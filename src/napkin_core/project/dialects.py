"""Finds a dialect by its name, among the built-in ones and those of a project's plugins."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from napkin_core.diagnostics import InputError, Place, UsageError, did_you_mean
from napkin_core.sql import dialects
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.dialects.generic import from_sqlglot, sqlglot_names

if TYPE_CHECKING:
    from napkin_core.project.plugins import Plugins

_OTHER_SPELLINGS = {"postgresql": "postgres"}


def find_dialect(text: str, plugins: "Plugins | None" = None) -> Dialect | None:
    """Returns the dialect of this name, which is a generic one if only sqlglot knows the name."""
    name = text.lower().removeprefix("napkin.")
    name = _OTHER_SPELLINGS.get(name, name)
    known = _known_dialects(plugins)
    if name not in known:
        return from_sqlglot(name)
    dialect, place = known[name]
    if plugins and place and dialect not in dialects.BUILT_IN:
        _check_definition(dialect, place, plugins)
    return dialect


def dialect_named(text: str, plugins: "Plugins | None" = None) -> Dialect:
    """Finds a dialect that the command line names, or raises a UsageError."""
    if found := find_dialect(text, plugins):
        return found
    raise UsageError(f'there is no dialect "{text}"; {unknown_dialect_hint(text, plugins)}')


def unknown_dialect_hint(text: str, plugins: "Plugins | None") -> str:
    names = sorted({*sqlglot_names(), *_known_dialects(plugins)})
    return did_you_mean(text, names) or f"the dialects are {', '.join(names)}"


def _known_dialects(plugins: "Plugins | None") -> dict[str, tuple[Dialect, Place | None]]:
    if plugins is None:
        return {dialect.name: (dialect, None) for dialect in dialects.napkin_dialects()}
    plugins.add_built_in(dialects)
    answers = plugins.collect("napkin_dialects", Dialect)
    known: dict[str, tuple[Dialect, Place | None]] = {}
    for dialect, place in sorted(answers, key=lambda answer: answer[0] not in dialects.BUILT_IN):
        if not (dialect.name.isidentifier() and dialect.name.islower() and dialect.title):
            message = f"{type(dialect).__name__} needs a name in lower case, and a title"
            raise _mistake(dialect, place, message, f"class {type(dialect).__name__}")
        if known.setdefault(dialect.name, (dialect, place))[0] is not dialect:
            message = f'there is a dialect "{dialect.name}" already; give yours another name'
            raise _mistake(dialect, place, message, f"class {type(dialect).__name__}")
    return known


def _check_definition(dialect: Dialect, place: Place, plugins: "Plugins") -> None:
    """Reports the mistakes in a plugin's dialect before any SQL meets them, and hashes it."""
    from napkin_core.common.cache import digest
    from napkin_core.sql.signatures import FunctionCatalog, SignatureError
    from napkin_core.sql.validators.calls import SignatureValidator

    try:
        dialect.sqlglot.tokenizer()
    except ValueError:
        message = f'sqlglot has no dialect "{dialect.sqlglot_name}"'
        raise _mistake(dialect, place, message, "sqlglot_name") from None
    try:
        with plugins.blame(place, SignatureError):
            own = FunctionCatalog(_own_function_lists(dialect))
            SignatureValidator(dialect).check_signatures(own)
            if dialect.validator is None and own.kinds:
                raise SignatureError("only a GenericDialect checks its functions", "functions")
    except SignatureError as error:
        raise _mistake(dialect, place, str(error), error.text) from None
    dialect.source_digest = digest(plugins.source_digest(["napkin_dialects"]), own.sections)


def _own_function_lists(dialect: Dialect) -> list[Path | str]:
    sources = dialect.function_sources.items()
    return [source for base, source in sources if not base.__module__.startswith("napkin_core.")]


def _mistake(dialect: Dialect, hook: Place, message: str, text: str) -> InputError:
    """Makes an error at the first line of the dialect's files that has `text`, or at its hook."""
    module = getattr(sys.modules.get(type(dialect).__module__), "__file__", None) or hook.file
    for file in [*_own_function_lists(dialect), Path(module)]:
        if isinstance(file, Path) and file.is_file():
            content = file.read_text(encoding="utf-8", errors="replace")
            start = content.find(text)
            if start >= 0:
                return InputError.at(Place.in_text(file, content, start), "plugin-error", message)
    return InputError.at(hook, "plugin-error", message)
