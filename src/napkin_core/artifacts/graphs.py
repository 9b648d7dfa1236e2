"""The graph of tables as boxes and arrows, in Graphviz's DOT language and in Mermaid's."""

import re
import shutil
import subprocess
from collections.abc import Callable, Collection
from typing import NamedTuple

from napkin_core.checks.lineage.table_map import Map
from napkin_core.common.graph import Graph
from napkin_core.project.entries import Entry, Table
from napkin_core.project.project import Project


class Box(NamedTuple):
    name: str
    kind: str
    """source, table, view or routine."""
    entry: Entry | None = None


class Drawing(NamedTuple):
    boxes: list[Box]
    arrows: list[tuple[int, int]]
    """From what is read to its reader, by position."""


def kind_of(project: Project, entry: Entry) -> str:
    if not isinstance(entry, Table):
        return "source"
    return "table" if project.target(entry) == "table" else "view"


def drawing_of(links: Map, project: Project | None, kept: Collection[str] | None) -> Drawing:
    """Inputs come before their readers, so only an arrow that closes a cycle points back."""
    entries = {project.masker(str(e.name)): e for e in project.graph.parents} if project else {}
    names = [n for n in Graph(links).ordered([*links, *(kept or ())]) if not kept or n in kept]
    positions = {name: position for position, name in enumerate(names)}

    def box(name: str) -> Box:
        if project and name in entries:
            return Box(name, kind_of(project, entries[name]), entries[name])
        return Box(name, "table" if name in links else "source")

    arrows = [
        (positions[read], positions[name])
        for name in names
        for read in links.get(name, ())
        if read in positions
    ]
    drawing = Drawing([*map(box, names)], arrows)
    return (
        with_routines(drawing, project, lambda entry: project.masker(str(entry.name)))
        if project
        else drawing
    )


def with_routines(drawing: Drawing, project: Project, label: Callable[[Entry], str]) -> Drawing:
    """Puts first those that its tables call, with an arrow to each caller."""
    library, entries = project.library, [box.entry for box in drawing.boxes]
    called = {n: project.sql(e).called for n, e in enumerate(entries) if isinstance(e, Table)}
    routines = library.needed_by(routine for each in called.values() for routine in each)
    named = {routine.name: routine for routine in routines if routine.statement}
    positions, count = {name: n for n, name in enumerate(named)}, len(named)
    callees = [(positions[r.name], library.callees(r)) for r in routines if r.statement]
    callees += [(count + n, each) for n, each in called.items()]
    arrows = [(positions[r.name], end) for end, each in callees for r in each if r.statement]
    arrows += [(count + start, count + end) for start, end in drawing.arrows]
    boxes = [Box(f"{label(project.stand_in(r))}()", "routine") for r in named.values()]
    return Drawing(
        [*boxes, *drawing.boxes],
        [a for a in dict.fromkeys(arrows) if a[0] != a[1] or a[0] >= count],
    )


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


_SHAPES = {"source": '[("{}")]', "table": '["{}"]', "view": '("{}")', "routine": '[["{}"]]'}
# Mermaid reads Markdown and HTML in a label, and an underscore is plain only inside a word.
_SPECIAL = re.compile(r"[^\w.-]|(?<![^\W_])_|_(?![^\W_])")
_OWN = re.compile(r'flowchart LR\n(  t\d+([(\[]+"[^"]*"[)\]]+| --> t\d+)\n)*')


def is_own_mermaid(text: str) -> bool:
    return _OWN.fullmatch(text) is not None


def as_mermaid(drawing: Drawing) -> str:
    lines = ["flowchart LR"]
    for position, box in enumerate(drawing.boxes):
        label = _SPECIAL.sub(lambda sign: f"#{ord(sign[0])};", box.name)
        lines.append(f"  t{position}{_SHAPES[box.kind].format(label)}")
    lines += [f"  t{start} --> t{end}" for start, end in drawing.arrows]
    return "\n".join([*lines, ""])
