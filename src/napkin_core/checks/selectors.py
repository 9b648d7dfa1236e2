"""The check of each named selector."""

from collections.abc import Iterator
from functools import partial

from napkin_core.checks.model import Check
from napkin_core.common.errors import UsageError
from napkin_core.common.flags import GivenFlag
from napkin_core.diagnostics import Diagnostic, listing
from napkin_core.hooks import hookimpl
from napkin_core.plan.selection import chosen, select
from napkin_core.project.catalog import parsed_name
from napkin_core.project.project import Project
from napkin_core.project.spec.sections import NamedSelector


@hookimpl
def napkin_checks(project: Project) -> Iterator[Check]:
    for name, selector in project.spec.selectors.items():
        run = partial(_problems, project, name, selector)
        yield Check(("selectors", name), selector.place, run, "selector")


def _problems(project: Project, name: str, selector: NamedSelector) -> Iterator[Diagnostic]:
    steps_at = selector.at(NamedSelector.steps)
    try:
        selected = chosen(select(project, [GivenFlag("selection", name)]))
    except UsageError as error:
        yield Diagnostic("bad-selector", str(error), steps_at)
        return
    if not selector.has(NamedSelector.expect):
        if not selected:
            yield Diagnostic("bad-selector", "the steps select no table", steps_at)
        return
    expected = []
    for text, place in selector.each(NamedSelector.expect):
        wanted = parsed_name(text, project.dialect, place)
        expected.append(entry := project.catalog.named(wanted))
        if entry is None:
            yield project.catalog.unknown(wanted, place)
        elif entry not in selected:
            yield Diagnostic("selection-differs", f"the steps do not select {entry.name}", place)
    if extra := [table.name for table in selected if table not in expected]:
        message = f"the steps also select {listing(extra)}"
        yield Diagnostic("selection-differs", message, selector.key_at(NamedSelector.expect))
