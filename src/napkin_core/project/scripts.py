"""Finds, renders and splits a table's SQL."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from napkin_core.common.days import Window
from napkin_core.common.errors import InputError
from napkin_core.common.files import absolute, is_file, located, shown
from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.common.yaml.document import Map
from napkin_core.diagnostics import Place, did_you_mean
from napkin_core.project.catalog import Catalog
from napkin_core.project.entries import Table
from napkin_core.project.spec.model import Spec
from napkin_core.project.templates.renderer import Renderer
from napkin_core.sql.parser.script import Script


class Scripts:
    def __init__(self, spec: Spec, catalog: Catalog) -> None:
        self._spec = spec
        self._catalog = catalog
        self._dialect = catalog.dialect
        self.sql_folder = spec.sql_folder
        is_strict = bool(spec.request.values("strict-mustache"))
        self.renderer = Renderer(self._dialect, self.sql_folder, spec.plugins, is_strict)

    def variables(self, table: Table) -> dict[str, Any]:
        own = table.vars | table.options.map("vars")
        return self._spec.vars | own | self._spec.arguments

    def first_window(self, table: Table) -> Window:
        text = table.options.get("start_date")
        try:
            return Window(date.fromisoformat(text)) if text else Window()
        except ValueError:
            place = table.options.at("start_date")
            raise InputError.at(place, "bad-value", f"{text} is not a date") from None

    def sources(self, table: Table) -> list[Text]:
        """One text, but for a multipart table, which has several, and a loaded one."""
        options = table.options
        if table.action == "load_file":
            return []
        if "query" in options and "source" in options:
            raise InputError.at(
                options.key_at("query"), "bad-value", "give source or query, not both"
            )
        if "query" in options:
            return [Text.in_yaml(options["query"], options.at("query"))]
        if table.action == "multipart":
            return [Text.read(path) for path in self._parts(table)]
        return [Text.read(self.path(table), options.at("source"))]

    def path(self, table: Table) -> Path:
        if "source" in table.options:
            return located(table.options["source"], self.sql_folder)
        if table.file:
            return table.file
        nested = "/".join(part.text for part in table.name.parts)
        names = [f"{nested}.sql", f"{table.name}.sql", f"{nested}/query.sql", f"{nested}/view.sql"]
        found = next(filter(is_file, map(self.sql_folder.joinpath, names)), None)
        if found is None:
            usual = [self.sql_folder / name for name in names[:2]]
            nearby = [path.name for place in usual for path in place.parent.glob("*.sql")]
            hint = did_you_mean(usual[0].name, nearby)
            hint = hint or "write it, or name another file under create_action"
            raise InputError.at(
                table.place, "missing-file", f"{shown(usual[0])} does not exist", hint
            )
        return found

    def _parts(self, table: Table) -> list[Path]:
        named = "/".join(part.text for part in table.name.parts)
        folder = absolute(table.options.get("source", named), self.sql_folder)
        paths = sorted(folder.glob("part*.sql"), key=_in_natural_order)
        if not paths:
            place = table.options.at("source")
            raise InputError.at(place, "missing-file", f"{shown(folder)} has no part*.sql")
        return paths

    def build(
        self,
        table: Table,
        is_init: bool = True,
        window: Window | None = None,
        arguments: Mapping[str, Any] | None = None,
    ) -> list[Script]:
        texts = self.sources(table)
        return [self.script(table, text, is_init, window, arguments) for text in texts]

    def hooks(
        self, table: Table, key: str, is_init: bool = True, window: Window | None = None
    ) -> list[Script | tuple[str, Place]]:
        """Scripts, and the names of functions."""
        found: list[Script | tuple[str, Place]] = []
        for hook, place in table.settings.each(key):
            if isinstance(hook, Map) and "function" in hook:
                found.append((hook["function"], hook.at("function")))
            else:
                found.append(self.script(table, self._hook_text(hook, place), is_init, window))
        return found

    def hook_texts(
        self, table: Table, keys: Sequence[str] = ("pre_hooks", "post_hooks")
    ) -> list[Text]:
        hooks = [hook for key in keys for hook in table.settings.each(key)]
        return [
            self._hook_text(hook, place)
            for hook, place in hooks
            if isinstance(hook, str) or "function" not in hook
        ]

    def _hook_text(self, hook: Map | str, place: Place) -> Text:
        if isinstance(hook, str):
            return Text.in_yaml(hook, place)
        if "query" in hook:
            return Text.in_yaml(hook["query"], hook.at("query"))
        return Text.read(located(hook["source"], self.sql_folder), hook.at("source"))

    def script(
        self,
        table: Table,
        text: Text,
        is_init: bool = True,
        window: Window | None = None,
        arguments: Mapping[str, Any] | None = None,
    ) -> Script:
        return Script(
            self.render(table, text, is_init, window, arguments), self._dialect, self._spec.cache
        )

    def render(
        self,
        table: Table,
        text: Text,
        is_init: bool = True,
        window: Window | None = None,
        arguments: Mapping[str, Any] | None = None,
    ) -> Text:
        if "{" not in text.value:
            return text
        window = window or self.first_window(table)
        variables = self.variables(table) | dict(arguments or {})
        days = {"cutoff": window.cutoff.isoformat(), "until": window.until.isoformat()}
        variables = variables | days if table.action == "incremental_by_time" else days | variables
        variables |= {"this": self._dialect.sql(self._own_name(table)), "is_init": lambda: is_init}
        language = table.templating or self._spec.templating
        return self.renderer.render(text, variables, language)

    def _own_name(self, table: Table) -> Name:
        """Its db name, unless SQL would take that for another entry."""
        is_free = self._catalog.named(table.db_name) in (table, None)
        return table.db_name if is_free else table.name


def _in_natural_order(path: Path) -> list[str]:
    return [piece.zfill(20) for piece in re.split(r"(\d+)", path.stem)]
