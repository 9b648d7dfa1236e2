"""Follows each fidelity gap to the columns and the rows that it feeds."""

from collections.abc import Callable, Iterable

from napkin_core.common.names import Case, Name, Part
from napkin_core.diagnostics import Diagnostic
from napkin_core.sandbox.execution.scripts import CompiledScript
from napkin_core.sql.analyzer.column_lineage import column_lineage
from napkin_core.sql.transpile.transpiler import OpenChoice
from napkin_core.sql.types.lineage import LineageEdge, Mention

FidelityGaps = dict[str | None, Diagnostic]
"""By lower-case column. Under None, a gap in which rows there are."""

_OWN = Name((Part("?"),), Case.KEPT)


def trace_fidelity_gaps(
    compiled: CompiledScript,
    inputs: Iterable[FidelityGaps],
    of_input: Callable[[Name], FidelityGaps],
) -> FidelityGaps:
    inherited = [fidelity_gaps for fidelity_gaps in inputs if fidelity_gaps]
    on_rows = [fidelity_gaps[None] for fidelity_gaps in inherited if None in fidelity_gaps]
    on_rows += [gap.diagnostic for gap in compiled.fidelity_gaps if gap.position is None]
    anywhere = [d for fidelity_gaps in inherited for d in fidelity_gaps.values()] + [
        d.diagnostic for d in compiled.fidelity_gaps
    ]
    if not anywhere or compiled.analyse is None or not all(map(is_choice, on_rows)):
        return {None: most_serious([*on_rows, *anywhere])} if anywhere else {}
    analysis = compiled.analyse()
    nodes, nowhere = list(analysis.tree.dfs()), Mention(analysis.text, 0, 1)
    marks = {
        id(nodes[d.position]): LineageEdge(_OWN, str(n), nowhere)
        for n, d in sorted(
            enumerate(compiled.fidelity_gaps), key=lambda pair: not is_choice(pair[1][1])
        )
        if d.position is not None
    }
    found: FidelityGaps = {None: on_rows[0]} if on_rows else {}
    for column, edges in column_lineage(analysis, marks).items():
        for edge in edges:
            theirs = {} if edge.table == _OWN else of_input(edge.table)
            own = (
                compiled.fidelity_gaps[int(edge.column)].diagnostic if edge.table == _OWN else None
            )
            feeding = [theirs.get(edge.column.lower())] if edge.is_certain else theirs.values()
            for gap in filter(None, [own, *feeding]):
                note(found, column.lower() if column and column != "*" else None, gap)
    return found


def is_choice(gap: Diagnostic) -> bool:
    return isinstance(gap, OpenChoice)


def most_serious(fidelity_gaps: Iterable[Diagnostic]) -> Diagnostic:
    return min(fidelity_gaps, key=is_choice)


def note(fidelity_gaps: FidelityGaps, key: str | None, gap: Diagnostic) -> None:
    fidelity_gaps[key] = most_serious([fidelity_gaps.get(key, gap), gap])


def first_about(fidelity_gaps: FidelityGaps, columns: Iterable[str]) -> Diagnostic | None:
    found = [fidelity_gaps[key] for key in [None, *map(str.lower, columns)] if key in fidelity_gaps]
    return most_serious(found) if found else None
