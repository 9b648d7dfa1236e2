"""SQLite's rules. It takes a value of any type anywhere, so most are about syntax and functions."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

from sqlglot import exp
from sqlglot.tokenizer_core import Token

from napkin_core.common.mapped_text import Text
from napkin_core.diagnostics import Diagnostic
from napkin_core.sql.analyzer.analysis import Analysis, Context, Validator
from napkin_core.sql.analyzer.call_site import call_site_of
from napkin_core.sql.analyzer.scopes import Scope, VisibleColumn
from napkin_core.sql.types.columns import Column
from napkin_core.sql.types.sql_type import BIGINT, DOUBLE, NULL, TEXT, SqlType
from napkin_core.sql.validators.peg import Grammar, lexemes_of
from napkin_core.sql.validators.signatures import Catalogue
from napkin_core.sql.validators.standard import check_recursion, check_window
from napkin_core.sql.validators.syntax import SyntaxCall, SyntaxCheck

CATALOGUE = Catalogue(Path(__file__).with_name("catalogue.tsv"))
_GRAMMAR = Grammar(Path(__file__).with_name("grammar.txt").read_text(encoding="utf-8"))
_OPERATOR = r"->>|->|\|\||<<|>>|<=|>=|<>|==|!=|[-+*/%<>=&|]"
_LEXEME = re.compile(
    r"0x[\da-f_]+|(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:e[-+]?\d+)?|::|[:@$]?[\w\x80-\U0010ffff][\w$\x80-\U0010ffff]*"
    rf"|\?\d*|{_OPERATOR}|\S",
    re.I,
)
_RESERVED = frozenset(
    "ADD ALL ALTER AND AS AUTOINCREMENT BETWEEN CASE CHECK COLLATE COMMIT CONSTRAINT CREATE "
    "DEFAULT DEFERRABLE DELETE DISTINCT DROP ELSE ESCAPE EXCEPT EXISTS FOREIGN FROM GROUP HAVING "
    "IN INDEX INSERT INTERSECT INTO IS ISNULL JOIN LIMIT NOT NOTHING NOTNULL NULL ON OR ORDER "
    "PRIMARY REFERENCES RETURNING SELECT SET TABLE THEN TO TRANSACTION UNION UNIQUE UPDATE USING "
    "VALUES WHEN WHERE".split()
)
_SIDES = frozenset("CROSS FULL INNER LEFT NATURAL OUTER RIGHT".split())
_WINDOWS = frozenset(
    "row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value "
    "nth_value".split()
)
_TABLE_FUNCTIONS = re.compile(r"jsonb?_(each|tree)|generate_series|pragma_\w+")

_LITERAL_ADVICE = {
    **dict.fromkeys(["DATE", "TIME", "TIMESTAMP"], "write the text alone, as in '2024-01-31'"),
    "INTERVAL": "write date(value, '+1 day')",
}
_SYNTAX_ADVICE = {
    "::": "write CAST(value AS type)",
    "ILIKE": "write LIKE, which ignores the case of ASCII letters",
    **_LITERAL_ADVICE,
    "EXTRACT": "write strftime('%Y', value)",
    "DISTINCT ON": "number the rows with row_number(), and keep the first",
    "LATERAL": "use a subquery in the select list",
    "FETCH": "end the query with LIMIT",
}
_FUNCTION_ADVICE = {
    **dict.fromkeys(["nvl", "isnull"], "coalesce"),
    **dict.fromkeys(["now", "getdate"], "datetime('now')"),
    **dict.fromkeys(["date_trunc", "dateadd", "date_add"], "date, with a modifier"),
    **dict.fromkeys(["datediff", "date_diff", "age"], "a difference of julianday"),
    **dict.fromkeys(["year", "month", "day", "date_part", "to_char", "date_format"], "strftime"),
    **dict.fromkeys(["strpos", "charindex", "locate"], "instr"),
    **dict.fromkeys(["left", "right", "split_part"], "substr"),
    **{"greatest": "max", "least": "min", "len": "length", "array_agg": "json_group_array"},
}


def check_syntax(context: Context, tokens: list[Token], text: Text) -> list[Diagnostic]:
    reading = _GRAMMAR.read(list(lexemes_of(tokens, text, _LEXEME, _kinds)))
    check = SyntaxCheck(context, text, reading)
    if not reading.is_whole:
        return [check.syntax_error(_SYNTAX_ADVICE)]
    found = [
        *(_check_call(check, call) for call in check.calls()),
        *_unknown_table_functions(check),
    ]
    return list(_typed_literals(check))[:1] or list(filter(None, found))


def _typed_literals(check: SyntaxCheck) -> Iterator[Diagnostic]:
    """To the grammar, DATE '2024-01-31' is a column with an alias."""
    for one, two in pairwise(check.reading.lexemes):
        if one.key in _LITERAL_ADVICE and "string" in two.kinds and re.match(r"[-+]?\d", two.text):
            message = f"SQLite has no {one.key} literals"
            yield Diagnostic("syntax-error", message, check.place(one), _LITERAL_ADVICE[one.key])


@cache
def _kinds(key: str) -> frozenset[str]:
    if re.match(r"\.?\d", key):
        return frozenset({"number"})
    if re.match(r"[\w\x80-\U0010ffff]", key):
        kinds = ["label", "bare_label", *["name"] * (key not in _RESERVED)]
        return frozenset(kinds + ["side"] * (key in _SIDES))
    if re.match(r"\?|[:@$]\w", key):
        return frozenset({"parameter"})
    return frozenset({"operator"} if re.fullmatch(_OPERATOR, key) else ())


def kinds_of(name: str, count: int) -> set[str]:
    """`s` is for a scalar form. The catalogue has -1 for any count, -3 for 1 or more, -4 for 2."""
    forms = CATALOGUE.get("function", name) or ()
    exact = {kind for kind, taken in forms if taken == count}
    return exact or {kind for kind, taken in forms if taken < 0 and count >= -taken - 2}


def _check_call(check: SyntaxCheck, call: SyntaxCall) -> Diagnostic | None:
    name = call.path[0].text.lower()
    forms = CATALOGUE.get("function", name)
    if not forms:
        return check.unknown_function(call.path[0], CATALOGUE.names("function"), _FUNCTION_ADVICE)
    kinds = kinds_of(name, call.arity)
    if not kinds:
        counts = sorted(str(n) if n >= 0 else f"{-n - 2} or more" for _, n in forms)
        return check.miscounted(call, f"it takes {', or '.join(counts)}")
    if "DISTINCT" in call.traits and kinds == {"s"}:
        call = call._replace(traits=call.traits - {"DISTINCT"})
    if "DISTINCT" in call.traits and call.arity != 1:
        return check.bad_call(call, "takes one argument with DISTINCT")
    is_window = name in _WINDOWS
    return check.misused(call, is_aggregate=kinds != {"s"} and not is_window, is_window=is_window)


def _unknown_table_functions(check: SyntaxCheck) -> Iterator[Diagnostic]:
    known = ["json_each", "json_tree", "generate_series"]
    for call in check.calls("table_call"):
        name = call.path[0]
        if not _TABLE_FUNCTIONS.fullmatch(name.text.lower()) and not check.is_declared(call):
            yield check.unknown_function(name, known, {"unnest": "json_each"})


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


class SQLiteValidator(Validator):
    def check_syntax(self, context: Context, tokens: list[Token], text: Text) -> list[Diagnostic]:
        return check_syntax(context, tokens, text)

    def type_of(self, analysis: Analysis, node: exp.Expr, found: SqlType, scope: Scope) -> SqlType:
        call = call_site_of(analysis, node)
        if call is None or CATALOGUE.get("function", call.name):
            analysis.verified.add(id(node))
        if call is None:
            return found
        if kinds_of(call.name, len(call.arguments)) - {"s"}:
            analysis.aggregates.add(id(node))
            if not node.find_ancestor(exp.Window):
                _owner(analysis, node, scope).is_aggregated = True
        is_sure = found.is_known and not found.approximate
        return found if is_sure else _RESULTS.get(call.name, found)

    def columns_of(self, analysis: Analysis, call: exp.Expr) -> tuple[Column, ...] | None:
        is_json = call.name.lower() in ("json_each", "json_tree", "jsonb_each", "jsonb_tree")
        return _JSON_ROW if is_json else None

    def conclude(self, analysis: Analysis) -> None:
        for node in analysis.tree.walk():
            if selected := analysis.selects.get(id(node)):
                check_recursion(analysis, selected)
            if isinstance(node, exp.Window):
                check_window(analysis, node)
            elif isinstance(node, exp.SetOperation) and node.args.get("order"):
                _check_order(analysis, node.args["order"])
            elif isinstance(node, exp.Tuple) and len(node.expressions) > 1:
                _check_row(analysis, node)
            elif isinstance(node, exp.Join) and node.kind == "CROSS" and node.args.get("on"):
                node.set("kind", None)


def _owner(analysis: Analysis, aggregate: exp.Expr, scope: Scope) -> Scope:
    """An aggregate of nothing but an outer query's columns belongs to that query."""
    targets = [
        use.target for c in aggregate.find_all(exp.Column) if (use := analysis.uses.get(id(c)))
    ]
    read = {target.slots[0].relation for target in targets if isinstance(target, VisibleColumn)}
    return next((s for s in scope.outwards() if not read.isdisjoint(s.relations)), scope)


def _check_order(analysis: Analysis, order: exp.Order) -> None:
    for term in order.expressions:
        if term.find(exp.Column) and not isinstance(term.this.unnest(), exp.Column | exp.Collate):
            message = "after a UNION or the like, ORDER BY takes only columns of the result"
            analysis.report(
                term, "invalid-query", message, "put the whole in a subquery, and order that"
            )


def _check_row(analysis: Analysis, row: exp.Tuple) -> None:
    holder = row.parent
    while isinstance(holder, exp.Paren):
        holder = holder.parent
    if not isinstance(holder, _TAKE_ROWS):
        message = "SQLite takes several values in brackets only to compare them"
        analysis.report(row, "invalid-query", message, "remove the brackets")
