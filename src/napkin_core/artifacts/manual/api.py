"""The reference for Python, made from the source. Nothing is imported, so pytest is not either."""

import ast
import inspect
import re
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).parents[3]
WIDTH = 88
SECTIONS = {
    "The napkin fixture": {"pytest_napkin.fixtures": ["Napkin"]},
    "At the prompt": {"napkin_core.cli.repl": ["Workbench", "Rows"]},
    "Hooks": {"napkin_core.hooks": ["Hooks", "Option"]},
    "Checks": {
        "napkin_core.checks.model": ["Check", "Blocked"],
        "napkin_core.diagnostics": ["Diagnostic", "Severity", "Place"],
        "napkin_core.sandbox.dry_runs": ["DryRuns", "DryRun"],
    },
    "The project": {
        "napkin_core.project.project": ["Project", "TableSql"],
        "napkin_core.project.entries": ["Entry", "Table", "Source"],
        "napkin_core.common.graph": ["Graph"],
        "napkin_core.common.names": ["Name"],
        "napkin_core.sql.types.columns": ["Shape", "Column", "Declaration"],
    },
    "Databases": {"napkin_core.warehouses.model": ["Warehouse", "Session"]},
}


def api_text() -> str:
    blocks = [
        "# Python API",
        "The classes that [tests](pytest.md), [the prompt](interactive.md) and "
        "[plugins](plugins.md) use.",
    ]
    for title, modules in SECTIONS.items():
        blocks.append(f"## {title}")
        for module, names in modules.items():
            tree = ast.parse(SOURCE.joinpath(*module.split(".")).with_suffix(".py").read_bytes())
            classes = {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}
            for name in names:
                blocks += [f"### {name}", f"`from {module} import {name}`"]
                blocks += filter(None, [ast.get_docstring(classes[name])])
                outline = "\n".join(_outline(classes[name])).replace(":\n\n", ":\n")
                blocks.append(f"```python\n{outline}\n```")
    return "\n\n".join(blocks) + "\n"


def _outline(node: ast.ClassDef) -> Iterator[str]:
    bases = ", ".join(map(ast.unparse, node.bases))
    yield f"class {node.name}({bases}):" if bases else f"class {node.name}:"
    is_public = False
    for member in node.body:
        if isinstance(member, ast.AnnAssign | ast.Assign):
            text = ast.unparse(member)
            is_public = not text.startswith("_")
            yield from [f"    {text.partition(' = field(')[0]}"] * is_public
        elif isinstance(member, ast.Expr) and isinstance(member.value, ast.Constant) and is_public:
            yield from _docstring(str(member.value.value), "    ")
        elif isinstance(member, ast.FunctionDef):
            yield from _method(member)


def _method(node: ast.FunctionDef) -> Iterator[str]:
    marks = [ast.unparse(decorator) for decorator in node.decorator_list]
    if node.name == "__init__":
        for line in node.body:
            target = getattr(line, "target", None) or next(iter(getattr(line, "targets", ())), None)
            if isinstance(target, ast.Attribute) and not target.attr.startswith("_"):
                kind = f": {ast.unparse(line.annotation)}" if hasattr(line, "annotation") else ""
                yield f"    {target.attr}{kind}"
    if node.name.startswith("_") or any(mark.endswith(".setter") for mark in marks):
        return
    yield ""
    yield from (f"    @{mark.removeprefix('cached_')}" for mark in marks if mark != "hookspec")
    arguments, result = ast.unparse(node.args), ast.unparse(node.returns or ast.Constant(None))
    arguments = re.sub(r"(?<! )=(?! )", " = ", arguments)
    if len(whole := f"    def {node.name}({arguments}) -> {result}:") <= WIDTH:
        yield whole
    else:
        yield f"    def {node.name}("
        yield from (f"        {argument}," for argument in _split(arguments))
        yield f"    ) -> {result}:"
    yield from _docstring(ast.get_docstring(node) or "", "        ")


def _split(arguments: str) -> list[str]:
    found: list[str] = []
    for piece in arguments.split(", "):
        is_open = found and sum(map(found[-1].count, "[(")) > sum(map(found[-1].count, "])"))
        found.append(f"{found.pop()}, {piece}" if is_open else piece)
    return found


def _docstring(text: str, indent: str) -> Iterator[str]:
    lines = f'"""{inspect.cleandoc(text)}"""'.split("\n") if text else ["..."]
    yield from (f"{indent}{line}".rstrip() for line in lines)
