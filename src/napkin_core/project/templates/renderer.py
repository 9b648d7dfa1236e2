"""Chooses a text's template language, and renders it."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napkin_core.common.mapped_text import Text
from napkin_core.project.plugins import Plugins
from napkin_core.project.templates.context import TemplateIncludes
from napkin_core.sql.dialect import Dialect

if TYPE_CHECKING:
    from napkin_core.project.templates.jinja import Jinja
    from napkin_core.project.templates.mustache import Mustache

_NAME = r"[^\W\d][\w.-]*"
_KEYWORDS = r"(?:if|elif|else|for|set|include|import|from|macro|call|filter|raw|with|block|extends"
_KEYWORDS += r"|do|break|continue|end\w+)\b"
_BLOCK_OPENS = rf"[-+]?(?:\s*{_KEYWORDS}|\s+\w(?s:.*?)%\}})"
_MUSTACHE_TAG = re.compile(
    rf"""\{{\{{(?:
        [#^/>&]\s*{_NAME}[\w./-]*\s*
      | \{{\s*{_NAME}\s*\}}
      | \s*\.\s*
      | ![^}}]*
      | =\S+\ \S+=
    )\}}\}}""",
    re.X,
)
_JINJA_TAG = re.compile(
    rf"""\{{\{{[-+]?\s*(?>{_NAME})(?!\s*,|\}}[^}}])
      | \{{\{{[-+]?\s*(?:\(|[^{{}}|]*\|\s*{_NAME})[^{{}}]*\}}\}}
      | \{{%{_BLOCK_OPENS}
      | \{{\#(?s:.*?)\#\}}""",
    re.X,
)
_LOOKALIKE = re.compile(
    rf"""(?<=')\{{(?=\{{(?!\.\}})[\d{{}},.\s-]*\}}')      # an array of numbers
      | (?<=')\{{(?=\{{[^'{{}}]*\}},\s*\{{[^']*\}}')     # an array of several rows
      | (?<=')\{{(?=\{{(?:NULL|"[^'{{}}|]*"|[\w\ ]+(?:,[\w\ ]+)+)\}}\}}')  # one row of texts
      | \{{(?=%(?!{_BLOCK_OPENS}))                     # a LIKE pattern
      | \{{(?=\#(?!(?s:.*?)\#\}}))(?<!\{{\{{)           # a comment that never ends""",
    re.X,
)
_HIDDEN_BRACE = "\ue002"


def language_of(value: str) -> str:
    if "{" not in value:
        return "none"
    if _MUSTACHE_TAG.search(value):
        return "mustache"
    return "jinja" if _JINJA_TAG.search(value) else "none"


def _guarded(text: Text) -> Text:
    """Hides from the template engine the SQL that only looks like a tag."""
    return Text(_LOOKALIKE.sub(_HIDDEN_BRACE, text.value), text.locate)


class Renderer:
    """Imports a template engine only when a text needs it."""

    def __init__(
        self, dialect: Dialect, sql_folder: Path, plugins: Plugins, strict_mustache: bool
    ) -> None:
        self._dialect = dialect
        self._includes = TemplateIncludes(sql_folder)
        self._guarded_includes = TemplateIncludes(sql_folder, _guarded)
        self._plugins = plugins
        self._strict_mustache = strict_mustache

    @property
    def included_files(self) -> set[Path]:
        """Of every text rendered so far."""
        return self._includes.files_read | self._guarded_includes.files_read

    def forget_includes(self) -> None:
        self._includes.forget()
        self._guarded_includes.forget()

    def render(self, source: Text, variables: Mapping[str, Any], language: str) -> Text:
        if language != "auto":
            return self._render(source, variables, language, self._includes)
        guarded = _guarded(source)
        rendered = self._render(
            guarded, variables, language_of(guarded.value), self._guarded_includes
        )
        return Text(rendered.value.replace(_HIDDEN_BRACE, "{"), rendered.locate)

    def _render(
        self, source: Text, variables: Mapping[str, Any], language: str, includes: TemplateIncludes
    ) -> Text:
        if language == "none":
            return source
        engine = self._jinja if language == "jinja" else self._mustache
        return engine.render(source, variables, includes)

    @cached_property
    def _jinja(self) -> "Jinja":
        from napkin_core.project.templates.jinja import Jinja

        return Jinja(self._dialect, self._plugins)

    @cached_property
    def _mustache(self) -> "Mustache":
        from napkin_core.project.templates.mustache import Mustache

        return Mustache(self._dialect, self._strict_mustache)
