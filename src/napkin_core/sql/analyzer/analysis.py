"""What the resolver is given, and all that it learns about one tree."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.diagnostics import Diagnostic, Place, Severity
from napkin_core.sql.analyzer.duckdb_types import DuckDBTypes
from napkin_core.sql.analyzer.scopes import (
    AnalyzedSelect,
    Field,
    FromItem,
    Output,
    Scope,
    Use,
    VisibleColumn,
)
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.parser.parsing import span
from napkin_core.sql.parser.routines import Routine
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.sql_type import SqlType


class InputTable(NamedTuple):
    """A table as a query sees it."""

    name: Name
    shape: Shape
    origin: Callable[[], str] | None = None
    """The file that gives it its columns, for messages."""
    is_source: bool = False


class RoutineInstance(NamedTuple):
    """A routine, for arguments of certain types."""

    type: SqlType
    columns: Shape | None = None
    mistake: Diagnostic | None = None


class RoutineLookup(NamedTuple):
    """The routines of the project, as one table or routine sees them."""

    find: Callable[[Name], list[Routine]]
    instance: Callable[[Routine, "Context", tuple[SqlType, ...]], RoutineInstance]
    suggest: Callable[[Name], str | None]
    near: Name
    are_any: bool


class Validator:
    """An engine's own rules. These methods change nothing."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect

    def check_syntax(
        self, context: "Context", tokens: list[Token], text: Text
    ) -> list[Diagnostic] | None:
        """The mistakes that a query's text shows by itself. None with no grammar to read it by."""
        return None

    def prepare(self, analysis: "Analysis") -> None:
        """May put the engine's own syntax in plainer terms, before anything is resolved."""

    def lambda_parameters(self, analysis: "Analysis", node: exp.Lambda) -> list[SqlType] | None:
        """The arguments before the lambda have their types."""
        return None

    def gives_rows(self, analysis: "Analysis", call: exp.Expr) -> bool:
        """Whether an item of the select list has the columns that it would have in FROM."""
        return False

    def columns_of(self, analysis: "Analysis", call: exp.Expr) -> tuple[Column, ...] | None:
        """Of one of the engine's functions in FROM. A column with no name takes the alias."""
        return None

    def type_of(
        self, analysis: "Analysis", node: exp.Expr, found: SqlType, scope: Scope
    ) -> SqlType:
        """Sees each value after its parts, with the resolver's type, and gives the true one.

        It adds to `a.verified` the operations that it knows the engine to accept.
        """
        return found

    def conclude(self, analysis: "Analysis") -> None:
        """Sees the whole of the resolved tree."""


@dataclass(frozen=True)
class Context:
    dialect: Dialect
    duckdb_types: DuckDBTypes
    find_table: Callable[[Name], InputTable]
    variables: dict[str, SqlType] = field(default_factory=dict)
    """By lower-case name. A parameter's starts with `@`."""
    routines: dict[str, Routine] = field(default_factory=dict)
    """Those that the script itself defines, by lower-case name."""
    functions: RoutineLookup | None = None
    validator: Validator | None = None
    declared_columns: Callable[[Name], Shape | None] = lambda name: None
    """Of a source that is named like a table function."""


@dataclass(eq=False)
class Analysis:
    """The tables here are keyed by `id`, since sqlglot's nodes compare by value."""

    context: Context
    text: Text
    tree: exp.Expr
    query: Callable[["Analysis", exp.Expr, Scope | None], Output]
    tokens: list[Token]

    verified: set[int] = field(default_factory=set)
    """Operations that the engine accepts, so that a stand-in for one is no gap."""
    aggregates: set[int] = field(default_factory=set)
    """Those that sqlglot may not know for one."""
    output: Output = field(default_factory=lambda: Output([]))
    diagnostics: list[Diagnostic] = field(default_factory=list)
    unseen_by_duckdb: list[Diagnostic] = field(default_factory=list)
    """Those in calls of macros, which skip the arguments that they do not use."""
    in_unused_ctes: list[Diagnostic] = field(default_factory=list)
    types: dict[int, SqlType] = field(default_factory=dict)
    uses: dict[int, Use] = field(default_factory=dict)
    relations: dict[int, FromItem] = field(default_factory=dict)
    selects: dict[int, AnalyzedSelect] = field(default_factory=dict)
    outputs: dict[int, Output] = field(default_factory=dict)
    join_keys: dict[int, list[tuple[VisibleColumn, VisibleColumn]]] = field(default_factory=dict)
    coercions: dict[int, SqlType] = field(default_factory=dict)
    """Casts that the engine makes by itself and DuckDB does not."""
    routine_calls: dict[int, Routine] = field(default_factory=dict)
    cte_scopes: dict[int, Scope | None] = field(default_factory=dict)
    used_ctes: set[int] = field(default_factory=set)
    unused_ctes: list[exp.CTE] = field(default_factory=list)
    untyped_operands: list[exp.Expr] = field(default_factory=list)
    untyped_arguments: list[exp.Expr] = field(default_factory=list)
    joins: list[exp.Join] = field(default_factory=list)
    """Those of the FROM that is being resolved."""
    subtracted: list[Field] = field(default_factory=list)
    """The columns after an EXCEPT."""
    misplaced: list[exp.Expr] = field(default_factory=list)
    """Aggregates and windows that DuckDB is likely to refuse."""
    has_undecided_names: bool = False
    kept_alive: list[exp.Expr] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.dialect = self.context.dialect
        self.has_routines = bool(
            self.context.routines or (self.context.functions and self.context.functions.are_any)
        )
        self.has_column_patterns = "columns" in self.text.value.lower()

    @cached_property
    def call_tokens(self) -> dict[str, list[int]]:
        """Where each word stands before a bracket. The words have lost their underscores."""
        found: dict[str, list[int]] = {}
        for index, token in enumerate(self.tokens[1:]):
            if token.token_type is TokenType.L_PAREN:
                found.setdefault(self.tokens[index].text.upper().replace("_", ""), []).append(index)
        return found

    def key(self, identifier: exp.Expr) -> str:
        return self.dialect.columns.key(identifier.name, bool(identifier.args.get("quoted")))

    def place(self, node: exp.Expr) -> Place:
        return self.text.place(*(span(node) or (0, 1)))

    def spelling(self, node: exp.Expr) -> str:
        """Short enough to stand in a message."""
        text = node.sql(self.dialect.sqlglot, comments=False)
        text = re.sub(r"[`\"](@\w+)[`\"]", r"\1", text)
        return text if len(text) <= 40 else text[:37] + "..."

    def report(
        self,
        node: exp.Expr,
        code: str,
        message: str,
        hint: str | None = None,
        severity: Severity = Severity.ERROR,
    ) -> None:
        found = Diagnostic(code, message, self.place(node), hint, severity)
        if found not in self.diagnostics:
            self.diagnostics.append(found)

    def note_gap(self, node: exp.Expr, code: str, message: str, hint: str | None = None) -> None:
        self.report(node, code, message, hint, Severity.UNCHECKED)

    def swap(self, old: exp.Expr, new: exp.Expr) -> exp.Expr:
        """Puts a plainer way to say the same thing into the tree."""
        self.kept_alive.append(old)
        if old is self.tree:
            self.tree = new
        old.replace(new)
        return new
