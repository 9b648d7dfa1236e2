"""`napkin lineage`: its flags, and the commands map, check, record and graph."""

import argparse
import json
from collections.abc import Callable
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from napkin_core.checks.lineage import unaccounted
from napkin_core.cli.lineage_search import focus_of, search
from napkin_core.cli.lineage_source import LineageSource
from napkin_core.cli.options import add_selector_flags
from napkin_core.common.errors import UsageError
from napkin_core.common.files import FORCE_HELP, shown, write_output
from napkin_core.common.flags import SPEC_FLAGS, add_flags
from napkin_core.common.results import all_in_full, as_message, counted
from napkin_core.common.yaml.writer import plain
from napkin_core.project.actions.full import LoadFile
from napkin_core.project.loaders.stairlight_project import MappedProject

_FORMATS = {
    **{".dot": "dot", ".gv": "dot", ".mmd": "mermaid", ".mermaid": "mermaid"},
    **{".svg": "svg", ".html": "html", ".htm": "html"},
}


def add_lineage(parser: argparse.ArgumentParser) -> None:
    _add_input_flags(parser, "spec_steps", with_maps=True)
    parser.set_defaults(run=print_map, selector_steps=())
    commands = parser.add_subparsers(metavar="COMMAND", title="commands")

    def add(name: str, run: Callable[..., int], help: str, **defaults: object) -> Any:
        command = commands.add_parser(name, help=help, description=help)
        command.set_defaults(run=run, **defaults)
        _add_input_flags(command, "later_spec_steps", with_maps=name not in ("check", "record"))
        return command

    add_selector_flags(add("map", print_map, "print what each table reads, as JSON (the default)"))
    _add_search_flags(add("up", search, "list what a table or column comes from", is_upward=True))
    _add_search_flags(add("down", search, "list what a table or column feeds", is_upward=False))
    checker = add("check", check, "list SQL files and variables that nothing accounts for")
    checker.add_argument(
        *("-o", "--output"),
        metavar="FILE",
        type=Path,
        help="the new file for the entries (default: mapping_TIME.yaml, beside the spec)",
    )
    checker.add_argument(
        "-f",
        "--overwrite",
        action="store_true",
        default=argparse.SUPPRESS,
        help="replace that file",
    )
    add_selector_flags(add("record", record, "write each table's inputs into the spec, as reads"))
    _add_graph_flags(add("graph", graph, "draw the lineage, or write it as a page"))


def _add_input_flags(parser: argparse.ArgumentParser, dest: str, with_maps: bool) -> None:
    """With no defaults, so that a flag counts both before and after the command."""
    group = parser.add_argument_group("lineage", conflict_handler="resolve")
    unset = argparse.SUPPRESS
    group.add_argument(
        *("-c", "--config"),
        metavar="DIR",
        default=unset,
        help="read a folder with stairlight.yaml and mapping.yaml, in place of a spec",
    )
    group.add_argument(
        "--dialect", metavar="NAME", default=unset, help="of that folder's SQL (default: bigquery)"
    )
    if with_maps:
        group.add_argument("--save", metavar="FILE", default=unset, help="write the map to a file")
        group.add_argument("-f", "--overwrite", action="store_true", default=unset, help=FORCE_HELP)
        group.add_argument(
            *("-l", "--load"),
            metavar="FILE",
            dest=f"{dest}_maps",
            action="append",
            default=unset,
            help="read a saved map, in place of a spec; repeat to merge",
        )
    add_flags(parser.add_argument_group("spec").add_argument, SPEC_FLAGS, dest, "")


def _add_search_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("search", conflict_handler="resolve")
    group.add_argument(
        *("-t", "--table"),
        metavar="NAME",
        action="append",
        required=True,
        help="a table, a source or table.column; may be repeated",
    )
    group.add_argument("-r", "--recursive", action="store_true", help="follow it all the way")
    group.add_argument(
        "-v", "--verbose", action="store_true", help="print each edge, with its file and line"
    )
    group.add_argument(
        *("-o", "--output"),
        choices=("table", "file"),
        default="table",
        help="table (default) lists names, and file the files that have the edges",
    )
    group.add_argument(
        "--indirect",
        action="store_true",
        help="for a column, list all that filters, joins, groups or orders too",
    )


def _add_graph_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        choices=list(dict.fromkeys(_FORMATS.values())),
        help="dot, mermaid, svg or html (default: by the suffix of the file, else dot)",
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=Path, help="where to write (default: stdout)"
    )
    parser.add_argument(
        *("-t", "--table"),
        metavar="NAME",
        action="append",
        default=[],
        help="keep only what is above or below this table or table.column; may be repeated",
    )
    add_selector_flags(parser)


def print_map(options: argparse.Namespace) -> int:
    subject = LineageSource(options)
    print(json.dumps(subject.links, indent=2))
    return subject.report_gaps(subject.links)


def check(options: argparse.Namespace) -> int:
    subject = LineageSource(options)
    project = subject.required_project("lineage check")
    is_mapped = isinstance(project, MappedProject)
    found = (
        unaccounted.in_mapping(project)
        if isinstance(project, MappedProject)
        else unaccounted.in_spec(project)
    )
    told = {(problem.code, problem.place) for problem in found.problems}
    broken = [d for d in subject.gaps(subject.links) if (d.code, d.place) not in told]
    subject.tell(broken)
    if not found.problems:
        print("every SQL file and template variable is accounted for")
        return int(any(problem.is_error for problem in broken))
    print(all_in_full(as_message(d, project.masker) for d in dict.fromkeys(found.problems)))
    if found.entries:
        prefix = project.config.mapping_prefix if isinstance(project, MappedProject) else "mapping"
        file = options.output or _unused_name(project.spec.file.parent, prefix)
        advice = f"Fill these in, then move them to {'the mapping' if is_mapped else 'the spec'}"
        entries = project.masker.data(plain(found.entries))
        text = yaml.safe_dump(entries, sort_keys=False, allow_unicode=True)
        # An earlier file of entries may have been filled in.
        write_output(file, f"# {advice}.\n{text}", lambda _: False, "overwrite" in options)
        print(f"\nwrote entries to fill in to {shown(file)}")
    return 1


def _unused_name(folder: Path, prefix: str) -> Path:
    stamp = f"{prefix}_{datetime.now():%Y%m%d%H%M%S}"
    paths = (folder / f"{stamp}{f'_{n}' if n > 1 else ''}.yaml" for n in count(1))
    return next(path for path in paths if not path.exists())


def record(options: argparse.Namespace) -> int:
    from napkin_core.authoring import reads

    subject = LineageSource(options)
    project = subject.required_project("lineage record")
    if isinstance(project, MappedProject):
        raise UsageError("lineage record writes to a spec, and a StairLight folder has none")
    tables = [table for table in subject.tables if not isinstance(table.create_action, LoadFile)]
    gaps = {table: subject.gaps([str(table.name)]) for table in tables}
    unsure = [t for t in tables if project.sql(t).problems or any(d.is_error for d in gaps[t])]
    changed = reads.record(project, [table for table in tables if table not in unsure])
    subject.tell(problem for table in tables for problem in gaps[table])
    for table in changed:
        print(project.masker(f"recorded {table.name}"))
    left = f", {len(unsure)} not recorded" if unsure else ""
    same = len(tables) - len(changed) - len(unsure)
    print(f"{counted(len(changed), 'table')} recorded, {same} unchanged{left}")
    return int(bool(unsure))


def _is_drawing(text: str) -> bool:
    from napkin_core.artifacts import graphs, lineage_page, svg

    tests = (graphs.is_own_dot, graphs.is_own_mermaid, lineage_page.is_own, svg.is_own)
    return any(test(text) for test in tests)


def graph(options: argparse.Namespace) -> int:
    from napkin_core.artifacts.graphs import as_dot, as_mermaid, drawing_of
    from napkin_core.artifacts.lineage_page import as_page
    from napkin_core.artifacts.svg import as_svg

    file = None if options.output == Path("-") else options.output
    form = options.format or (_FORMATS.get(file.suffix.lower()) if file else "dot")
    if form is None:
        raise UsageError(f"{file} has no suffix that tells the format; add --format")
    subject = LineageSource(options)
    focus = focus_of(subject, options.table)
    drawing = drawing_of(subject.links, subject.project, focus.names)
    crashes = []
    if form == "html":
        text = as_page(drawing, subject.suite, focus.start)
        crashes = subject.suite.internal_errors() if subject.suite else []
    else:
        text = {"dot": as_dot, "mermaid": as_mermaid, "svg": as_svg}[form](drawing)
    if file:
        write_output(file, text, _is_drawing, "overwrite" in options)
        count = sum(box.kind != "routine" for box in drawing.boxes)
        print(f"wrote {counted(count, 'table')} to {shown(file)}")
    else:
        print(text, end="")
    return subject.report_gaps((box.name for box in drawing.boxes), crashes)
