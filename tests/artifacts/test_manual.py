"""`napkin docs` and `napkin completion`."""

import re
import shutil
import subprocess
import webbrowser
from html import unescape

import pytest

import napkin_core
from paths import ROOT


def test_the_manual_has_every_page_and_needs_nothing_outside_itself(folder):
    assert folder.napkin("docs", "-o", "site").status == 0
    files = {path.name: folder.read(path) for path in folder.path.glob("site/*")}
    assert {f"{page.stem}.html" for page in ROOT.glob("docs/**/*.md")} < set(files)
    for name, text in files.items():
        assert not re.search(r'src="http|<link[^>]*"http|@import', text)
        for link in re.findall(r'(?:href|src)="(?!https?:|data:)([^"]*)"', text):
            file, _, anchor = unescape(link).partition("#")
            assert not anchor or f'id="{anchor}"' in files[file or name], (name, link)
            assert (file or name) in files
    assert "-f writes over them" in folder.napkin("docs", "-o", "site").err


def test_the_navigation_groups_the_pages_by_section(folder):
    folder.napkin("docs", "-o", "site")
    navigation = folder.read("site/tutorial.html").partition("<nav")[2]
    entries = re.findall(r'(?:<h2>|href=")([\w -]+)(?:</h2>|\.html)', navigation)
    assert entries[:4] == ["index", "Start here", "tutorial", "concepts"]
    assert entries.index("running") < entries.index("Reference") < entries.index("cli")
    assert entries.count("Reference") == 1 and entries[-1] == "api"


def test_docs_opens_a_page_or_prints_it(folder, monkeypatch, cache_folder):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    run = folder.napkin("docs", "--api")
    assert opened == [(cache_folder / "manual/api.html").as_uri()] == run.out.split()
    assert "no browser" in run.err
    api = folder.napkin("docs", "--api", "--text").out
    for outline in re.findall(r"(?s)```python\n(.*?)```", api):
        compile(outline, "api", "exec")
    assert all(f"def {name}(" in api for name in ("napkin_checks", "build", "sql", "shape_of"))
    assert sorted(re.findall(r"`from napkin_core import (\w+)`", api)) == napkin_core.__all__
    for page in ("spec", "guides/spec.md"):
        assert folder.napkin("docs", page, "--text").out.startswith("# Writing a spec")
    assert 'did you mean "running"?' in folder.napkin("docs", "runing").err


@pytest.mark.install
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("val", ["validate"]),
        ("lineage ", ["map", "up", "down", "check", "record", "graph"]),
        ("validate --rol", ["--rolling"]),
        ("validate --format j", ["json"]),
        ("validate -s specs/", ["specs/spec.yaml"]),
    ],
)
def test_bash_completes(folder, line, expected):
    folder.spec({})
    folder.write("script", folder.napkin("completion", "bash").out)
    words = " ".join(f"'{word}'" for word in line.split(" "))
    program = f"""source ./script; COMP_WORDS=(napkin {words}); COMP_CWORD={line.count(" ") + 1}
        _shtab_napkin; echo "${{COMPREPLY[@]}}" """
    done = subprocess.run(["bash", "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.split() == expected


@pytest.mark.browser
def test_every_page_fits_a_phone_and_search_finds_a_section(folder):
    from playwright.sync_api import sync_playwright

    folder.napkin("docs", "-o", "site")
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        page, errors = browser.new_page(viewport={"width": 390, "height": 800}), []
        page.on("pageerror", errors.append)
        for path in sorted(folder.path.glob("site/*.html")):
            page.goto(path.as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") <= 390, path.name
        page.keyboard.type("/shell completion")
        page.locator("#found a").first.click()
        page.wait_for_url("**/init.html#shell-completion")
        assert errors == []
