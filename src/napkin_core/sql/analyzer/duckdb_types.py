"""Asks DuckDB for the type of one call at a time, and caches the answers."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Protocol

from sqlglot import exp
from sqlglot.errors import ErrorLevel

from napkin_core.sql.dialect import Dialect
from napkin_core.sql.duckdb_dialect import DUCKDB
from napkin_core.sql.types.columns import Column
from napkin_core.sql.types.sql_type import NULL, SqlType, in_duckdb, to_sqlglot

WRAPPERS = (exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls, exp.SafeFunc)
"""Nodes that complete the call in their `this`, as FILTER (WHERE ...) does."""
_PARTS = (exp.Literal, exp.Null, exp.Boolean, exp.Interval, exp.Tuple)
_BLIND_TO_LITERALS = (exp.Predicate, exp.Case, exp.If, exp.Coalesce, exp.DPipe)


class DuckDBConnection(Protocol):
    """What the analyzer needs of a DuckDB database, which the sandbox provides."""

    def columns_of(self, sql: str) -> tuple[Column, ...] | None: ...

    def can_cast(self, text: str, duckdb_type: str) -> bool: ...

    def lacks_function(self, name: str) -> bool: ...


class _HoldsQuery(Exception):
    pass


class DuckDBTypes:
    """The types that DuckDB gives to calls, found by binding each call on typed NULLs."""

    def __init__(self, engine: DuckDBConnection, dialect: Dialect) -> None:
        self.engine = engine
        self._dialect = dialect
        self._answers: dict[Hashable, tuple[Column, ...] | None] = {}

    def type_of(self, call: exp.Expr, types: Mapping[int, SqlType]) -> SqlType | None:
        """The type that DuckDB gives a call on operands of these types, or None if it cannot."""
        over = " OVER ()" if is_wrapped_by(call, exp.Window) else ""
        columns = self._ask(call, types, f"SELECT {{}}{over} FROM {{}}")
        return columns[0].type if columns else None

    def columns_of(self, call: exp.Expr, types: Mapping[int, SqlType]) -> tuple[Column, ...] | None:
        """The columns of a table function."""
        return self._ask(call, types, "SELECT f.* FROM {1}, (FROM {0}) AS f")

    def _ask(
        self, call: exp.Expr, types: Mapping[int, SqlType], frame: str
    ) -> tuple[Column, ...] | None:
        operands: list[exp.Expr] = []
        try:
            key = (frame, _cache_key(call, types, operands, isinstance(call, _BLIND_TO_LITERALS)))
        except _HoldsQuery:
            return None
        if key not in self._answers:
            sql = self._query_for(call, operands, [types[id(node)] for node in operands], frame)
            self._answers[key] = self.engine.columns_of(sql) if sql else None
        return self._answers[key]

    def _query_for(
        self, call: exp.Expr, operands: list[exp.Expr], types: list[SqlType], frame: str
    ) -> str | None:
        # One column for each type, since DISTINCT wants its ORDER BY to repeat its argument.
        stand_ins = [exp.column(f"_{types.index(known)}") for known in types]
        for operand, stand_in, known in zip(operands, stand_ins, types, strict=True):
            stand_in.type = to_sqlglot(known.shallow)
            operand.replace(stand_in)
        try:
            sql = call.sql(DUCKDB.sqlglot, comments=False, unsupported_level=ErrorLevel.IGNORE)
        except Exception:  # sqlglot's generator assumes arguments that users may not give.
            return None
        finally:
            for operand, stand_in in zip(operands, stand_ins, strict=True):
                stand_in.replace(operand)
        nulls = [f"{typed_null(t, self._dialect)} AS _{i}" for i, t in enumerate(types)]
        return frame.format(sql, f"(SELECT {', '.join(nulls) or 1})")


def typed_null(sql_type: SqlType, dialect: Dialect) -> str:
    name = in_duckdb(sql_type, dialect)
    return "NULL" if name == in_duckdb(NULL, dialect) else f"CAST(NULL AS {name})"


def is_wrapped_by(node: exp.Expr, kinds: type | tuple[type, ...]) -> bool:
    """Tells whether the node is the `this` of such a parent, as a call is of its OVER."""
    return isinstance(node.parent, kinds) and node.arg_key == "this"


def with_wrappers(call: exp.Expr) -> exp.Expr:
    """The outermost of the WRAPPERS round a call, or else the call."""
    while isinstance(call.parent, WRAPPERS) and call.arg_key == "this":
        call = call.parent
    return call


def operands_of(call: exp.Expr, types: Mapping[int, SqlType]) -> list[exp.Expr]:
    """The typed values that a call reads, other than literals."""
    operands: list[exp.Expr] = []
    with suppress(_HoldsQuery):
        _cache_key(call, types, operands, is_blind=True)
    return operands


def _cache_key(
    node: exp.Expr,
    types: Mapping[int, SqlType],
    operands: list[exp.Expr],
    is_blind: bool,
    in_lambda: bool = False,
) -> Hashable:
    """Holds all that DuckDB's answer can depend on. Collects the operands on the way."""
    if isinstance(node, exp.Query):
        raise _HoldsQuery
    if is_blind and isinstance(node, exp.Literal):
        return node.is_string, node.is_int
    parts: list[Hashable] = [type(node)]
    in_lambda = in_lambda or isinstance(node, exp.Lambda | exp.Comprehension)
    for key, value in node.args.items():
        for item in value if type(value) is list else (value,):
            if not isinstance(item, exp.Expr):
                parts.append((key, item))
            elif _is_operand(item, types, in_lambda):
                operands.append(item)
                parts.append((key, types[id(item)]))
            else:
                parts.append((key, _cache_key(item, types, operands, is_blind, in_lambda)))
    return tuple(parts)


def _is_operand(node: exp.Expr, types: Mapping[int, SqlType], in_lambda: bool) -> bool:
    if id(node) not in types or isinstance(node, _PARTS) or is_wrapped_by(node, WRAPPERS):
        return False
    if isinstance(node, exp.Neg | exp.Paren) and isinstance(node.this, exp.Literal):
        return False
    if isinstance(node, exp.Array) and all(isinstance(e, exp.Literal) for e in node.expressions):
        return False
    return not (in_lambda and node.meta_get("holds_local"))
