"""The columns of a table as it is stored, from its contract and from its query."""

from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.types.columns import Shape
from napkin_core.sql.types.sql_type import TEXT, SqlType

_WIDE_DECIMAL = SqlType("DECIMAL", (38, 9))


def loaded_type(declared: SqlType, engine: Dialect) -> SqlType:
    """The type of a column that a file or a Python function fills."""
    found = declared if declared.is_known else TEXT
    # Few engines have an unbounded DECIMAL. A value that its stand-in would round is refused.
    is_wide = "DECIMAL" in found.kind and not (found.size and found.size[0] <= 38)
    is_bounded = engine.bounded_decimals or (engine.fixed_scale and found.kind == "DECIMAL")
    return _WIDE_DECIMAL if is_wide and is_bounded else found


def seen_by_readers(project: Project, table: Table, found: Shape) -> Shape:
    """The contract, filled in from the query, and in the order in which the table was made."""
    contract = table.contract
    if contract is None:
        return found._replace(key=table.key)
    case = project.dialect.columns
    declared, present = contract.by_key(case), found.by_key(case)
    columns = []
    for column in found.columns:
        promised = next((declared[key] for key in column.keys(case) if key in declared), None)
        if promised is not None:
            chosen = _filled_type(promised.type, column.type)
            columns.append(column._replace(type=chosen, declaration=promised.declaration))
        elif contract.is_open:
            columns.append(column)
    columns += [c for c in contract.columns if not any(key in present for key in c.keys(case))]
    if _is_made_as_declared(project, table):
        places = {key: number for number, c in enumerate(contract.columns) for key in c.keys(case)}
        columns.sort(key=lambda c: min(places.get(key, len(places)) for key in c.keys(case)))
    return Shape(tuple(columns), contract.is_open and found.is_open, contract.key)


def seen_by_an_update(project: Project, table: Table, first: Shape) -> Shape:
    """The columns that an update finds in the table itself, given those of a first build."""
    contract = table.contract
    if contract is None or not contract.is_complete:
        return first
    has_all = first.is_open or all(first.find(c, project.dialect.columns) for c in contract.columns)
    is_as_built = has_all and not _is_made_as_declared(project, table)
    return first if is_as_built else seen_by_readers(project, table, first)


def _is_made_as_declared(project: Project, table: Table) -> bool:
    """Whether the table keeps the contract's order of columns, and not the query's."""
    return table.is_incremental and project.spec.column_order == "declared"


def _filled_type(promised: SqlType, found: SqlType) -> SqlType:
    """A bare NUMERIC, STRUCT or ARRAY leaves the rest to the query."""
    if not promised.is_known:
        return found
    is_bare = not promised.size and not any(inner.is_known for _, inner in promised.fields)
    is_filled = is_bare and promised.kind == found.kind
    return found._replace(approximate=False) if is_filled else promised
