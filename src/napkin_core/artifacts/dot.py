"""The graph of tables in Graphviz's DOT language."""

import shutil
import subprocess

from napkin_core.artifacts.drawing import Drawing

SECONDS_TO_DRAW = 30

_HEADING = """digraph {
  rankdir=LR;
  node [shape=box, fontname="Helvetica"];
  edge [color="#57606a"];"""
_STYLES = {
    "source": 'style="dashed", color="#57606a"',
    "table": 'style="filled", fillcolor="#dbe9f6", color="#33618f"',
    "routine": 'shape=hexagon, style="filled", fillcolor="#fbf0d9", color="#9a7420"',
    "view": 'style="filled,rounded", fillcolor="#e3f1df", color="#3f7a35"',
}


def as_dot(drawing: Drawing) -> str:
    lines = [_HEADING]
    for number, box in enumerate(drawing.boxes, 1):
        lines.append(f"  {number} [label={quoted(box.name)}, {_STYLES[box.kind]}];")
    lines += [f"  {start + 1} -> {end + 1};" for start, end in drawing.arrows]
    return "\n".join([*lines, "}\n"])


def is_own_dot(text: str) -> bool:
    return text.startswith(_HEADING)


def quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return '"' + escaped.replace("\n", "\\n") + '"'


def drawn(dot: str, form: str) -> bytes | None:
    """None where Graphviz is missing, or takes too long."""
    program = shutil.which("dot")
    if program is None:
        return None
    try:
        done = subprocess.run(
            [program, f"-T{form}"],
            input=dot.encode(),
            capture_output=True,
            timeout=SECONDS_TO_DRAW,
            check=True,
        )
    except subprocess.SubprocessError:
        return None
    return done.stdout
