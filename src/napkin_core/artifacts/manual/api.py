"""The reference of the Python API. It is read from the source, so pytest need not be imported."""

import ast
import inspect
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from napkin_core import API

_SOURCE = Path(__file__).parents[3]
_WIDTH = 88


def api_text() -> str:
    blocks = [
        "# Python API",
        "The names that scripts, [tests](pytest.md), [the prompt](interactive.md) and "
        "[plugins](plugins.md) use.",
        "## The napkin fixture",
        *_entry("Napkin", "pytest_napkin.fixtures", "pytest_napkin.fixtures"),
    ]
    for title, modules in API.items():
        blocks.append(f"## {title}")
        for module, names in modules.items():
            for name in names:
                blocks += _entry(name, f"napkin_core.{module}", "napkin_core")
    return "\n\n".join(blocks) + "\n"


def _entry(name: str, home: str, imported_from: str) -> Iterator[str]:
    """Yields the blocks about a class, a function, a module of functions or a constant."""
    yield f"### {name}"
    yield f"`from {imported_from} import {name}`"
    path = _SOURCE.joinpath(*home.split("."))
    tree = ast.parse((path / name if path.is_dir() else path).with_suffix(".py").read_bytes())
    node = tree if path.is_dir() else {getattr(n, "name", ""): n for n in tree.body}.get(name)
    if isinstance(node, ast.FunctionDef):
        lines = list(_function(node, ""))
    elif isinstance(node, ast.ClassDef | ast.Module):
        yield from filter(None, [ast.get_docstring(node)])
        functions = (each for each in node.body if isinstance(each, ast.FunctionDef))
        in_module = (line for function in functions for line in _function(function, ""))
        lines = list(_class(node) if isinstance(node, ast.ClassDef) else in_module)
    else:
        # A constant has its docstring below it.
        below = (b for a, b in pairwise(tree.body) if ast.unparse(a).startswith(f"{name} = "))
        yield from (ast.literal_eval(each.value) for each in below if isinstance(each, ast.Expr))
        return
    outline = "\n".join(lines).replace(":\n\n", ":\n").strip()
    yield f"```python\n{outline}{' ...' if outline.endswith(':') else ''}\n```"


def _class(node: ast.ClassDef) -> Iterator[str]:
    bases = ", ".join(map(ast.unparse, node.bases))
    yield f"class {node.name}({bases}):" if bases else f"class {node.name}:"
    is_public = False
    for member in node.body:
        if isinstance(member, ast.AnnAssign | ast.Assign):
            text = ast.unparse(member)
            if is_public := not text.startswith("_"):
                yield f"    {text.partition(' = field(')[0]}"
        elif isinstance(member, ast.Expr) and isinstance(member.value, ast.Constant) and is_public:
            yield from _docstring(str(member.value.value), "    ")
        elif isinstance(member, ast.FunctionDef):
            if member.name == "__init__":
                yield from _attributes(member)
            yield from _function(member, "    ")


def _attributes(constructor: ast.FunctionDef) -> Iterator[str]:
    for line in constructor.body:
        target = getattr(line, "target", None) or next(iter(getattr(line, "targets", ())), None)
        if isinstance(target, ast.Attribute) and not target.attr.startswith("_"):
            kind = f": {ast.unparse(line.annotation)}" if hasattr(line, "annotation") else ""
            yield f"    {target.attr}{kind}"


def _function(node: ast.FunctionDef, indent: str) -> Iterator[str]:
    decorators = [ast.unparse(each).removeprefix("cached_") for each in node.decorator_list]
    is_private = node.name.startswith("_") and node.name != "__init__"
    if is_private or any(each.endswith((".setter", "overload")) for each in decorators):
        return
    yield ""
    yield from (f"{indent}@{each}" for each in decorators if each != "hookspec")
    arguments, result = ast.unparse(node.args), ast.unparse(node.returns or ast.Constant(None))
    arguments = re.sub(r"(?<! )=(?! )", " = ", arguments)
    if len(whole := f"{indent}def {node.name}({arguments}) -> {result}:") <= _WIDTH:
        yield whole
    else:
        yield f"{indent}def {node.name}("
        yield from (f"{indent}    {argument}," for argument in _split(arguments))
        yield f"{indent}) -> {result}:"
    yield from _docstring(ast.get_docstring(node) or "", f"{indent}    ")


def _split(arguments: str) -> list[str]:
    """Splits at the commas that are outside brackets."""
    found: list[str] = []
    for piece in arguments.split(", "):
        is_open = found and sum(map(found[-1].count, "[(")) > sum(map(found[-1].count, "])"))
        found.append(f"{found.pop()}, {piece}" if is_open else piece)
    return found


def _docstring(text: str, indent: str) -> Iterator[str]:
    lines = f'"""{inspect.cleandoc(text)}"""'.split("\n") if text else ["..."]
    yield from (f"{indent}{line}".rstrip() for line in lines)
