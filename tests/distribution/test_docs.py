"""The manual is current, its links lead somewhere, and its examples do what they show."""

import ast
import doctest
import re
import runpy
import shlex
import sys

import pytest

from napkin_core.authoring.optimize.drafts import Feature
from napkin_core.common.codes import CODES
from paths import ROOT

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)
FILE_NAME = re.compile(r"(?:#|--) ([\w./-]+\.\w+)\n")
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.M)
PATH = re.compile(r"[\w./-]+(/|\.(py|txt|sql|js|md|toml))")
ENGINE = ROOT / "src/napkin_core"
NO_GRAPHVIZ = re.compile(r".*pdf was not drawn: Graphviz is not installed.*\n")


def test_the_generated_pages_are_current():
    for name, text in runpy.run_path(ROOT / "docs/generate.py")["pages"]().items():
        assert PAGES[f"docs/reference/{name}"] == text, "run: python docs/generate.py"


def codes_in(tree):
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        position = {"Diagnostic": 0, "InputError.at": 1}.get(ast.unparse(call.func))
        given = [keyword.value for keyword in call.keywords if keyword.arg == "code"]
        given += [] if position is None else call.args[position : position + 1]
        yield from (node.value for node in given if isinstance(node, ast.Constant))


def test_the_listed_codes_are_those_that_the_source_uses():
    paths = [path for path in (ROOT / "src").rglob("*.py") if path.name != "codes.py"]
    trees = [ast.parse(path.read_bytes()) for path in paths]
    texts = {n.value for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Constant)}
    # A code that reaches its diagnostic through another function is known by its first word.
    starts = tuple({f"{code.partition('-')[0]}-" for code in CODES})
    alike = {t for t in texts if re.fullmatch(r"[a-z]+(-[a-z]+)+", str(t)) and t.startswith(starts)}
    assert alike | {code for tree in trees for code in codes_in(tree)} <= {*CODES, *Feature}
    assert set(CODES) <= texts


def anchors_of(path):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", path.read_text(encoding="utf-8")))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", BLOCK.sub("", PAGES[page])):
        file, _, anchor = link.partition("#")
        yield ((ROOT / page).parent / file).resolve() if file else ROOT / page, anchor


def test_no_link_is_dead():
    dead = [
        (page, path.name, anchor)
        for page in PAGES
        for path, anchor in links_of(page)
        if not path.exists() or (anchor and anchor not in anchors_of(path))
    ]
    assert dead == []


def test_the_readme_links_to_every_page():
    linked = {path for path, _ in links_of("README.md")}
    assert {ROOT / page for page in PAGES} - linked == {ROOT / "README.md"}


def test_no_two_pages_have_one_name():
    """`napkin docs PAGE` and the site know a page by its file's name, without its folder."""
    names = [page.rpartition("/")[2] for page in PAGES]
    assert len(set(names)) == len(names)


def spans_of_contributing():
    return set(re.findall(r"`([^`\n]+)`", BLOCK.sub("", PAGES["CONTRIBUTING.md"])))


def test_every_path_that_contributing_names_exists():
    paths = [span for span in spans_of_contributing() if PATH.fullmatch(span)]
    assert len(paths) > 100
    patterns = [path.replace("NAME", "*") for path in paths]
    assert [p for p in patterns if not [*ROOT.glob(p), *ENGINE.glob(p)]] == []


def test_every_class_constant_and_hook_that_contributing_names_is_defined():
    names = [
        span for span in spans_of_contributing() if re.fullmatch(r"(_?[A-Z]|napkin_)\w+", span)
    ]
    files = [*ENGINE.rglob("*.py"), *ROOT.glob("tests/helpers/*.py")]
    source = "\n".join(path.read_text(encoding="utf-8") for path in files)
    definition = r'(?m)(class|def) {0}\b|^{0}\b.* = |"{0}"'
    assert (
        names and [name for name in names if not re.search(definition.format(name), source)] == []
    )


def test_contributing_has_a_row_for_every_package():
    markers = [*ENGINE.glob("*/__init__.py"), *ENGINE.glob("sql/*/__init__.py")]
    packages = {marker.parent.relative_to(ENGINE).as_posix() for marker in markers}
    assert packages == set(re.findall(r"(?m)^\| `([\w/]+)/` \|", PAGES["CONTRIBUTING.md"]))


def test_every_module_that_the_page_on_probes_names_exists():
    named = set(re.findall(r"`(\w+\.py)`", PAGES["docs/reference/probe-internals.md"]))
    assert named and named <= {path.name for path in ENGINE.glob("checks/probes/*.py")}


def test_every_block_of_the_tutorial_is_run():
    for language, text in BLOCK.findall(PAGES["docs/tutorial.md"]):
        assert language in ("diff", "console") or FILE_NAME.match(text), text


def apply_diff(folder, diff):
    header, *lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
    folder.edit(header.removeprefix("--- ").strip(), old, new)


def output_of(command, folder, pytester):
    program, *arguments = shlex.split(command)
    if program == "napkin":
        run = folder.napkin(*arguments)
        return run.out + NO_GRAPHVIZ.sub("", run.err)
    if program == "pytest":
        result = pytester.runpytest(*arguments)
    else:
        assert program == "python"
        result = pytester.run(sys.executable, *arguments)
    return "\n".join([*result.outlines, *result.errlines, ""])


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if "```console" in text])
def test_the_examples_print_what_the_page_shows(folder, pytester, page):
    """CONTRIBUTING.md says how a page's blocks are read."""
    if "example_project/" in PAGES[page]:
        folder.copy(ROOT / "example_project")
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    for language, text in BLOCK.findall(PAGES[page]):
        if language == "diff":
            apply_diff(folder, text)
        elif name := FILE_NAME.match(text):
            folder.write(name[1], text)
        elif language == "console":
            for command, shown in COMMAND.findall(text):
                printed = output_of(command, folder, pytester)
                assert doctest.OutputChecker().check_output(shown, printed, flags), printed
