"""Every command, flag, key and hook that counterparts.md gives as ours exists."""

import re
import runpy

from napkin_core.cli.main import COMMANDS, build_parser
from napkin_core.hooks import Hooks
from paths import ROOT

REFERENCE = ROOT / "docs/reference"
PAGE = (REFERENCE / "counterparts.md").read_text(encoding="utf-8")
ROWS = re.findall(r"(?m)^\| (?!Theirs|---)[^|]+\|([^|]+)\|([^|]*)\|$", PAGE)
FLAGS = {
    parser.prog: set(parser._option_string_actions)
    for parser in runpy.run_path(ROOT / "docs/generate.py")["commands_of"](
        build_parser(list(COMMANDS))
    )
}


def spans(text):
    return re.findall(r"`([^`]+)`", text)


def uses():
    """A flag with no command before it belongs to each command of its row."""
    for ours, flags in ROWS:
        commands = [span.partition(" -")[0] for span in spans(ours) if span.startswith("napkin ")]
        for span in spans(ours + "".join(part.split("→")[-1] for part in flags.split(";"))):
            if span.startswith("napkin "):
                yield span.partition(" -")[0], re.findall(r" (-\S+)", span)
            elif span.startswith("-"):
                yield from ((command, [span]) for command in commands or ["no command"])


def test_every_command_and_flag_exists():
    found = list(uses())
    assert len(found) > 200
    assert [use for use in found if use[0] not in FLAGS or set(use[1]) - FLAGS[use[0]]] == []


def test_every_key_and_hook_exists():
    keys = set(re.findall(r"(?m)^\| `(?:[^`]*\.)?(\w+)`", (REFERENCE / "spec-keys.md").read_text()))
    named, hooks = set(re.findall(r"`(\w+):", PAGE)), set(re.findall(r"`(napkin_\w+)`", PAGE))
    assert named and named - keys == set()
    assert hooks and hooks <= set(vars(Hooks))
