"""Turns the manual's texts into HTML files that need nothing but each other."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jinja2
from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import find_lexer_class_by_name
from pygments.util import ClassNotFound

from napkin_core.artifacts.manual.api import api_text

HOME = "index"
API = "api"


class ManualPage(NamedTuple):
    title: str
    text: str


def name_of(file: str) -> str:
    return HOME if Path(file).name == "README.md" else Path(file).stem.lower()


def read_pages() -> dict[str, ManualPage]:
    """A wheel holds the texts, and in a checkout they lie at its root."""
    packaged = Path(__file__).with_name("texts")
    root = packaged if packaged.is_dir() else Path(__file__).parents[4]
    files = [root / "README.md", *root.glob("docs/**/*.md"), root / "CHANGELOG.md"]
    texts = {name_of(file.name): file.read_text(encoding="utf-8") for file in files}
    listed = map(name_of, re.findall(r"\(([\w/.-]+\.md)\)", texts[HOME].partition("## Doc")[2]))
    ordered = {name: texts[name] for name in [HOME, *listed, *texts] if name in texts}
    return {name: _page(text) for name, text in (ordered | {API: api_text()}).items()}


def _page(text: str) -> ManualPage:
    text = re.sub(r"\A<!--.*?-->\s*", "", text)
    return ManualPage(text.partition("\n")[0].lstrip("# ").replace("`", ""), text)


_HERE = Path(__file__).parent


def site_of(pages: dict[str, ManualPage]) -> dict[str, str]:
    markdown = MarkdownIt("js-default", {"highlight": _highlighted})
    frame = jinja2.Template(_read("page.html"), autoescape=True)
    files, index = {}, list[list[str]]()
    for name, page in pages.items():
        tokens = markdown.parse(page.text)
        sections = list(_anchored(tokens))
        _relink(tokens, pages)
        index += [[f"{name}.html#{id}", page.title, title, text] for _, id, title, text in sections]
        files[f"{name}.html"] = frame.render(
            name=name,
            pages=pages,
            sections=[(id, title) for tag, id, title, _ in sections if tag == "h2"],
            body=markdown.renderer.render(tokens, markdown.options, {}),
        )
    light, dark = (
        "\n".join(HtmlFormatter(style=style).get_token_style_defs("pre"))
        for style in ("xcode", "github-dark")
    )
    colours = f"@media not (prefers-color-scheme: dark) {{\n{light}\n}}\n"
    colours += f"@media (prefers-color-scheme: dark) {{\n{dark}\n}}\n"
    files["manual.css"] = colours + _read("manual.css")
    files["search.js"] = f"const SECTIONS = {json.dumps(index)};\n{_read('search.js')}"
    return files


def _read(name: str) -> str:
    return (_HERE / name).read_text(encoding="utf-8")


def _highlighted(code: str, language: str, _: str) -> str:
    """Empty for a text that stays plain."""
    try:
        lexer = find_lexer_class_by_name(language)()
    except ClassNotFound:
        return ""
    return str(highlight(code, lexer, HtmlFormatter(nowrap=True)))


def _anchored(tokens: list[Token]) -> Iterator[tuple[str, str, str, str]]:
    """Gives each heading the id that GitHub would. Yields its tag, id, title and section's text."""
    starts = [n for n, token in enumerate(tokens) if token.type == "heading_open"]
    taken: list[str] = []
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        title = _plain(tokens[start + 1])
        taken.append(slug := re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-"))
        id = slug if taken.count(slug) == 1 else f"{slug}-{taken.count(slug) - 1}"
        tokens[start].attrSet("id", id)
        text = " ".join(map(_plain, tokens[start + 2 : end]))
        yield tokens[start].tag, id, title, " ".join(text.split())


def _plain(token: Token) -> str:
    if token.children is None:
        return " " if token.type == "softbreak" else token.content
    return "".join(map(_plain, token.children))


def _relink(tokens: list[Token], pages: dict[str, ManualPage]) -> None:
    """A link to a file of the repository that is no page becomes plain text."""
    for link in (child for token in tokens for child in token.children or ()):
        file, mark, anchor = str(link.attrGet("href") or "").partition("#")
        if not file or "://" in file:
            continue
        if file.endswith(".md") and name_of(file) in pages:
            link.attrSet("href", f"{name_of(file)}.html{mark}{anchor}")
        else:
            del link.attrs["href"]
