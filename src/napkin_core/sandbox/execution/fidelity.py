"""Follows each doubt about DuckDB's answer to the columns and the rows that it feeds."""

from collections.abc import Callable, Iterable

from napkin_core.common.names import Case, Name, Part
from napkin_core.diagnostics import Diagnostic
from napkin_core.sandbox.execution.scripts import Compiled
from napkin_core.sql.analyzer.column_lineage import trace
from napkin_core.sql.transpile.transpiler import OpenChoice
from napkin_core.sql.types.lineage import Flow, Mention

Doubts = dict[str | None, Diagnostic]
"""By lower-case column. Under None, a doubt about which rows there are."""

_OWN = Name((Part("?"),), Case.KEPT)


def doubts_of(
    compiled: Compiled, inputs: Iterable[Doubts], of_input: Callable[[Name], Doubts]
) -> Doubts:
    inherited = [doubts for doubts in inputs if doubts]
    on_rows = [doubts[None] for doubts in inherited if None in doubts]
    on_rows += [doubt.diagnostic for doubt in compiled.doubts if doubt.position is None]
    anywhere = [d for doubts in inherited for d in doubts.values()] + [
        d.diagnostic for d in compiled.doubts
    ]
    if not anywhere or compiled.analyse is None or not all(map(is_choice, on_rows)):
        return {None: gravest([*on_rows, *anywhere])} if anywhere else {}
    analysis = compiled.analyse()
    nodes, nowhere = list(analysis.tree.dfs()), Mention(analysis.text, 0, 1)
    marks = {
        id(nodes[d.position]): Flow(_OWN, str(n), nowhere)
        for n, d in sorted(enumerate(compiled.doubts), key=lambda pair: not is_choice(pair[1][1]))
        if d.position is not None
    }
    found: Doubts = {None: on_rows[0]} if on_rows else {}
    for column, flows in trace(analysis, marks).items():
        for flow in flows:
            theirs = {} if flow.table == _OWN else of_input(flow.table)
            own = compiled.doubts[int(flow.column)].diagnostic if flow.table == _OWN else None
            feeding = [theirs.get(flow.column.lower())] if flow.is_certain else theirs.values()
            for doubt in filter(None, [own, *feeding]):
                note(found, column.lower() if column and column != "*" else None, doubt)
    return found


def is_choice(doubt: Diagnostic) -> bool:
    return isinstance(doubt, OpenChoice)


def gravest(doubts: Iterable[Diagnostic]) -> Diagnostic:
    return min(doubts, key=is_choice)


def note(doubts: Doubts, key: str | None, doubt: Diagnostic) -> None:
    doubts[key] = gravest([doubts.get(key, doubt), doubt])


def first_about(doubts: Doubts, columns: Iterable[str]) -> Diagnostic | None:
    found = [doubts[key] for key in [None, *map(str.lower, columns)] if key in doubts]
    return gravest(found) if found else None
