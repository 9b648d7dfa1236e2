"""The graph of tables as a Mermaid flowchart."""

import re

from napkin_core.artifacts.drawing import Drawing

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
