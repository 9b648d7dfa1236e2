"""SQLite's rules. It takes a value of any type anywhere, so few of them are about types."""

from sqlglot import exp
from sqlglot.tokenizer_core import Token

from napkin_core.columns.model import Column
from napkin_core.columns.types import BIGINT, DOUBLE, NULL, TEXT, SqlType
from napkin_core.diagnostics import Diagnostic
from napkin_core.sql.referees.sqlite.syntax import CATALOGUE, kinds_of, screen
from napkin_core.sql.referees.standard import check_recursion, check_window
from napkin_core.sql.resolve.analysis import Analysis, Context, Validator
from napkin_core.sql.resolve.model import Scope, VisibleColumn
from napkin_core.sql.resolve.written import written
from napkin_core.text import Text

_GIVE = {
    TEXT: "char concat concat_ws format group_concat hex json json_array json_array_insert "
    "json_group_array json_group_object json_insert json_object json_patch json_pretty json_quote "
    "json_remove json_replace json_set json_type lower ltrim printf quote replace rtrim soundex "
    "sqlite_source_id sqlite_version string_agg substr substring timediff trim typeof unistr upper",
    BIGINT: "changes dense_rank glob instr json_array_length json_error_position json_valid "
    "last_insert_rowid like ntile octet_length rank row_number sign total_changes unicode",
    DOUBLE: "acos acosh asin asinh atan atan2 atanh bm25 cos cosh cume_dist degrees exp ln log "
    "log10 log2 median mod percent_rank percentile percentile_cont percentile_disc pi pow power "
    "radians sin sinh sqrt tan tanh",
    SqlType("BINARY"): "randomblob unhex zeroblob",
}
_RESULTS = {name: found for found, names in _GIVE.items() for name in names.split()}
_TAKE_ROWS = (
    *(exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ),
    *(exp.In, exp.Between, exp.Values, exp.Case, exp.If),
)
_JSON_ROW = (
    *(Column("key", NULL), Column("value", NULL), Column("type", TEXT), Column("atom", NULL)),
    *(Column("id", BIGINT), Column("parent", BIGINT)),
    *(Column("fullkey", TEXT), Column("path", TEXT)),
)


class Sqlite(Validator):
    def screen(self, context: Context, tokens: list[Token], text: Text) -> list[Diagnostic]:
        return screen(context, tokens, text)

    def type_of(self, a: Analysis, node: exp.Expr, found: SqlType, scope: Scope) -> SqlType:
        call = written(a, node)
        if call is None or CATALOGUE.get("function", call.name):
            a.verified.add(id(node))
        if call is None:
            return found
        if kinds_of(call.name, len(call.arguments)) - {"s"}:
            a.aggregates.add(id(node))
            if not node.find_ancestor(exp.Window):
                _owner(a, node, scope).is_aggregated = True
        is_sure = found.is_known and not found.approximate
        return found if is_sure else _RESULTS.get(call.name, found)

    def columns_of(self, a: Analysis, call: exp.Expr) -> tuple[Column, ...] | None:
        is_json = call.name.lower() in ("json_each", "json_tree", "jsonb_each", "jsonb_tree")
        return _JSON_ROW if is_json else None

    def conclude(self, a: Analysis) -> None:
        for node in a.tree.walk():
            if selected := a.selects.get(id(node)):
                check_recursion(a, selected)
            if isinstance(node, exp.Window):
                check_window(a, node)
            elif isinstance(node, exp.SetOperation) and node.args.get("order"):
                _check_order(a, node.args["order"])
            elif isinstance(node, exp.Tuple) and len(node.expressions) > 1:
                _check_row(a, node)
            elif isinstance(node, exp.Join) and node.kind == "CROSS" and node.args.get("on"):
                node.set("kind", None)


def _owner(a: Analysis, aggregate: exp.Expr, scope: Scope) -> Scope:
    """An aggregate of nothing but an outer query's columns belongs to that query."""
    targets = [use.target for c in aggregate.find_all(exp.Column) if (use := a.uses.get(id(c)))]
    read = {target.slots[0].relation for target in targets if isinstance(target, VisibleColumn)}
    return next((s for s in scope.outwards() if not read.isdisjoint(s.relations)), scope)


def _check_order(a: Analysis, order: exp.Order) -> None:
    for term in order.expressions:
        if term.find(exp.Column) and not isinstance(term.this.unnest(), exp.Column | exp.Collate):
            message = "after a UNION or the like, ORDER BY takes only columns of the result"
            a.report(term, "invalid-query", message, "put the whole in a subquery, and order that")


def _check_row(a: Analysis, row: exp.Tuple) -> None:
    holder = row.parent
    while isinstance(holder, exp.Paren):
        holder = holder.parent
    if not isinstance(holder, _TAKE_ROWS):
        message = "SQLite takes several values in brackets only to compare them"
        a.report(row, "invalid-query", message, "remove the brackets")


VALIDATOR = Sqlite()
