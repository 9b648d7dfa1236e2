"""The manual's texts, in the order in which the README lists them."""

import re
from pathlib import Path
from typing import NamedTuple

from napkin_core.manual.api import api_text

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
    root = packaged if packaged.is_dir() else Path(__file__).parents[3]
    files = [root / "README.md", *root.glob("docs/*.md"), root / "CHANGELOG.md"]
    texts = {name_of(file.name): file.read_text(encoding="utf-8") for file in files}
    listed = map(name_of, re.findall(r"\(([\w/.-]+\.md)\)", texts[HOME].partition("## Doc")[2]))
    ordered = {name: texts[name] for name in [HOME, *listed, *texts] if name in texts}
    return {name: _page(text) for name, text in (ordered | {API: api_text()}).items()}


def _page(text: str) -> ManualPage:
    text = re.sub(r"\A<!--.*?-->\s*", "", text)
    return ManualPage(text.partition("\n")[0].lstrip("# ").replace("`", ""), text)
