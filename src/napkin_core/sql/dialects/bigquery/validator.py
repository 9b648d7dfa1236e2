"""BigQuery's rules for calls, operators and casts."""

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from napkin_core.common.mapped_text import Text
from napkin_core.diagnostics import Diagnostic, did_you_mean
from napkin_core.sql.analyzer.analysis import Analysis, Context
from napkin_core.sql.analyzer.call_site import CallSite, call_site_of, place_call, qualifiers
from napkin_core.sql.analyzer.calls import first_argument
from napkin_core.sql.analyzer.coercion import TypedNode, is_text_literal
from napkin_core.sql.analyzer.scopes import Scope
from napkin_core.sql.dialect import Family
from napkin_core.sql.parser.parsing import unparsable_gap
from napkin_core.sql.parser.tokens import closing, outermost, word
from napkin_core.sql.types.sql_type import (
    BIGINT,
    NULL,
    NUMBERS,
    TEXT,
    UNKNOWN,
    SqlType,
    array_of,
    parse_type,
)
from napkin_core.sql.validators.calls import SignatureValidator, at, refuse

_EXTRACTED = {"DATE": "DATE", "TIME": "TIME", "DATETIME": "TIMESTAMP"}
_FOLDED = (["MD5"], ["TO_HEX"])
"""sqlglot makes one node of TO_HEX(MD5(x)), and of UPPER(TO_HEX(x))."""
_GENERATED = {
    **{"ai.generate": "STRING", "ai.generate_bool": "BOOL", "ai.generate_int": "INT64"},
    **{"ai.generate_double": "FLOAT64", "ai.embed": "ARRAY<FLOAT64>"},
}
_NAMESPACES = ("net", "hll_count", "kll_quantiles", "aead", "keys")
_FOREIGN_SYNTAX = {
    "%": "write MOD(a, b)",
    "::": "write CAST(value AS type)",
    "==": "write =",
    "ILIKE": "write LOWER(a) LIKE b",
    "->>": "write JSON_VALUE(a, path)",
}
_MOMENTS = {"DATE", "TIMESTAMP", "TIMESTAMPTZ"}
_CASTS = {
    **{kind: {*NUMBERS, "TEXT"} for kind in NUMBERS},
    "BIGINT": {*NUMBERS, "TEXT", "BOOLEAN"},
    "BOOLEAN": {"BIGINT", "TEXT"},
    "BINARY": {"TEXT", "UUID"},
    "DATE": {*_MOMENTS, "TEXT"},
    "TIME": {"TEXT"},
    **{kind: {*_MOMENTS, "TIME", "TEXT"} for kind in ("TIMESTAMP", "TIMESTAMPTZ")},
    "ARRAY": set(),
    "STRUCT": set(),
}
_TYPES = (
    *("INT64", "INT", "SMALLINT", "INTEGER", "BIGINT", "TINYINT", "BYTEINT", "FLOAT64", "NUMERIC"),
    *("DECIMAL", "BIGNUMERIC", "BIGDECIMAL", "BOOL", "BOOLEAN", "STRING", "BYTES", "DATE", "TIME"),
    *("DATETIME", "TIMESTAMP", "INTERVAL", "RANGE", "JSON", "GEOGRAPHY", "ARRAY", "STRUCT", "UUID"),
)
_OWN_TYPES = {
    **dict.fromkeys(["VARCHAR", "TEXT", "CHAR"], "STRING"),
    **dict.fromkeys(["FLOAT", "DOUBLE", "REAL"], "FLOAT64"),
}
_MOVES = (
    *(exp.Interval, exp.DateAdd, exp.DateSub, exp.DatetimeAdd, exp.DatetimeSub),
    *(exp.TimestampAdd, exp.TimestampSub, exp.TimeAdd, exp.TimeSub),
)
_ORDERING = (exp.GT, exp.GTE, exp.LT, exp.LTE)
_BITWISE = (
    exp.BitwiseAnd,
    exp.BitwiseOr,
    exp.BitwiseXor,
    exp.BitwiseLeftShift,
    exp.BitwiseRightShift,
    exp.BitwiseNot,
)


class BigQueryValidator(SignatureValidator):
    """BigQuery's list of functions is complete, so any other name is a mistake."""

    checks_every_call = True
    has_only_bare_parts = True

    def converts(self, given: TypedNode, wanted: SqlType) -> bool:
        node, found = given
        if found.family is wanted.family is Family.NUMBER:
            is_literal = node.unnest().is_number and "DECIMAL" in wanted.kind
            return is_literal or NUMBERS.index(found.kind) < NUMBERS.index(wanted.kind)
        if found.kind == "TEXT" and (is_text_literal(node) or node.name.startswith("@")):
            return wanted.family in self.dialect.text_literals_become
        return (found.kind, wanted.kind) == ("DATE", "TIMESTAMP")

    def check_syntax(
        self, context: Context, tokens: list[Token], text: Text
    ) -> list[Diagnostic] | None:
        """Finds only the WITH expression, which is valid and which sqlglot cannot read."""
        for index, token in enumerate(tokens):
            is_with = token.token_type is TokenType.WITH
            if is_with and list(map(word, tokens[index + 1 : index + 4 : 2])) == ["(", "AS"]:
                return [unparsable_gap(text.place(token.start, token.end + 1))]
        return None

    def type_of(self, analysis: Analysis, node: exp.Expr, found: SqlType, scope: Scope) -> SqlType:
        if isinstance(node, exp.Column | exp.Literal | exp.Struct):
            return found
        if isinstance(node, exp.Cast):
            _check_cast(analysis, node, found)
            return found
        _check_amount(analysis, node)
        if isinstance(node, exp.Array | exp.ArrayAgg) and found.element.kind == "ARRAY":
            inner = first_argument(node) or node.expressions[0]
            analysis.report(
                inner, "type-mismatch", "an array cannot hold arrays", "put each in a STRUCT"
            )
        if isinstance(node, exp.Extract):
            return self._extracted(analysis, node)
        if isinstance(node, exp.NetFunc):
            analysis.verified.add(id(node))
            return analysis.types.get(id(node.this), found)
        place_call(analysis, node)
        call = call_site_of(analysis, node.expression if isinstance(node, exp.Dot) else node)
        if isinstance(node, exp.CurrentDatetime | exp.JSONObject | exp.JSONArray) and call is None:
            analysis.verified.add(id(node))
            return SqlType("TIMESTAMP" if isinstance(node, exp.CurrentDatetime) else "JSON")
        if isinstance(node, exp.WeekStart):
            analysis.verified.add(id(node))
            return NULL
        if isinstance(node, exp.MD5 | exp.Hex) and call and call.spellings[0][:1] in _FOLDED:
            analysis.verified.add(id(node))
            return TEXT
        if call is None:
            return _operator_type(analysis, node, found)
        path = [part for part in qualifiers(analysis, call) if part != "safe"]
        call = call._replace(name=".".join([*path, call.name]))
        if call.name in _GENERATED:
            analysis.verified.add(id(node))
            return _generated(analysis, call)
        if call.name in self.functions:
            return _built(call, self.check_call(analysis, node, call, found, scope))
        is_built_in = "." not in call.name or call.name.partition(".")[0] in _NAMESPACES
        if is_built_in and not _is_part(call):
            self.refuse_unknown(analysis, call)
        return found

    def _extracted(self, analysis: Analysis, node: exp.Extract) -> SqlType:
        part = "WEEK" if isinstance(node.this, exp.Func) else node.name.upper()
        if part not in (*self.functions.parts, *_EXTRACTED):
            analysis.report(node, "bad-call", f"{part} is no date part")
        operand = _operand(analysis, node.expression)
        is_timely = operand.type.family in (
            Family.DATE,
            Family.INSTANT,
            Family.TIME,
            Family.INTERVAL,
        )
        if _is_sure(operand.type) and not is_timely and not self.converts(operand, SqlType("DATE")):
            refuse(analysis, "EXTRACT", operand)
        analysis.verified.add(id(node))
        return SqlType(_EXTRACTED.get(part, "BIGINT"))

    def conclude(self, analysis: Analysis) -> None:
        for index in (
            *analysis.call_tokens.get("CAST", ()),
            *analysis.call_tokens.get("SAFECAST", ()),
        ):
            _check_type_name(
                analysis, analysis.tokens[index + 2 : closing(analysis.tokens, index + 1)]
            )
        for token in analysis.tokens:
            if hint := _FOREIGN_SYNTAX.get(word(token)):
                if word(token) != "ILIKE" or analysis.tree.find(exp.ILike):
                    analysis.report(
                        at(token), "syntax-error", f"BigQuery has no {token.text}", hint
                    )


def _is_part(call: CallSite) -> bool:
    return call.name == "week" and call.spellings[:1] != [] and call.spellings[0][0].endswith("DAY")


def _built(call: CallSite, found: SqlType) -> SqlType:
    """Results that the list has no way to say."""
    types = [argument.type for argument in call.arguments]
    if call.name in ("approx_top_count", "approx_top_sum") and len(types) > 1:
        tally = ("count", BIGINT) if call.name.endswith("count") else ("sum", types[1])
        return array_of(SqlType("STRUCT", fields=(("value", types[0]), tally)))
    if call.name == "range" and types:
        return SqlType("RANGE", fields=(("", next((t for t in types if t != NULL), NULL)),))
    if call.name in ("range_start", "range_end") and types and types[0].fields:
        return types[0].fields[0][1]
    return found


def _generated(analysis: Analysis, call: CallSite) -> SqlType:
    """A model's answer, in the fields that `output_schema` names if it is given."""
    fields = f"result {_GENERATED[call.name]}"
    for words, argument in zip(call.spellings, call.arguments, strict=True):
        if words[:1] == ["OUTPUT_SCHEMA"]:
            fields = argument.node.name if argument.node.is_string else "?"
    rest = "status STRING" if call.name == "ai.embed" else "full_response JSON, status STRING"
    return parse_type(f"STRUCT<{fields}, {rest}>", analysis.dialect) or UNKNOWN


def _operand(analysis: Analysis, node: exp.Expr) -> TypedNode:
    return TypedNode(node, analysis.types.get(id(node), NULL))


def _is_sure(found: SqlType) -> bool:
    return found.family is not Family.OTHER and not found.approximate


def _check_cast(analysis: Analysis, node: exp.Cast, target: SqlType) -> None:
    operand = _operand(analysis, node.this)
    source = operand.type
    is_allowed = source.kind == target.kind or target.kind in _CASTS.get(source.kind, {target.kind})
    if _is_sure(source) and _is_sure(target) and not is_allowed:
        refuse(analysis, f"a cast to {target.shallow.sql(analysis.dialect)}", operand)


def _check_type_name(analysis: Analysis, inside: list[Token]) -> None:
    """sqlglot reads every engine's names for types."""
    names = [
        inside[n + 1] for n in outermost(inside) if word(inside[n]) == "AS" and inside[n + 1 :]
    ]
    if names and names[0].text.upper() not in _TYPES:
        name = names[0].text.upper()
        hint = f"write {_OWN_TYPES[name]}" if name in _OWN_TYPES else did_you_mean(name, _TYPES)
        analysis.report(at(names[0]), "unknown-type", f"BigQuery has no type {name}", hint)


def _check_amount(analysis: Analysis, node: exp.Expr) -> None:
    if isinstance(node, _MOVES):
        amount = _operand(
            analysis, node.this if isinstance(node, exp.Interval) else node.expression
        )
        if (
            _is_sure(amount.type)
            and amount.type.kind not in ("BIGINT", "INTERVAL")
            and not amount.node.is_string
        ):
            refuse(analysis, "INTERVAL", amount, "CAST it to INT64")


def _operator_type(analysis: Analysis, node: exp.Expr, found: SqlType) -> SqlType:
    if not isinstance(
        node, exp.Binary | exp.Unary | exp.AtTimeZone | exp.Between | exp.In
    ) or isinstance(node, exp.Dot):
        return found
    operands = [_operand(analysis, n) for n in (node.this, node.args.get("expression")) if n]
    sure = [operand for operand in operands if _is_sure(operand.type)]
    if isinstance(node, exp.Like):
        wrong = [
            o
            for o in sure
            if o.type.kind not in ("TEXT", "BINARY") and not isinstance(o.node, exp.Any | exp.All)
        ]
    elif isinstance(node, _BITWISE):
        wrong = [o for o in sure if o.type.kind not in ("BIGINT", "BINARY")]
        found = next((o.type for o in operands if o.type != NULL), BIGINT)
    elif isinstance(node, (exp.EQ, exp.NEQ, *_ORDERING)):
        unequal = ("ARRAY", *["STRUCT"] * isinstance(node, _ORDERING))
        wrong = [o for o in sure if o.type.kind in unequal]
    elif isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div) and len(sure) == 2:
        wrong = sure[1:] if not _is_arithmetic(node, *sure) else []
    else:
        wrong = []
    if wrong:
        refuse(analysis, f"this {_symbol(node)}", wrong[0])
    analysis.verified.add(id(node))
    return found


def _is_arithmetic(node: exp.Expr, left: TypedNode, right: TypedNode) -> bool:
    """The resolver has refused text and booleans."""
    kinds, families = {left.type.kind, right.type.kind}, {left.type.family, right.type.family}
    if families & {Family.TEXT, Family.BOOLEAN, Family.BINARY, Family.INTERVAL}:
        return True
    if isinstance(node, exp.Sub) and len(families) == 1:
        return left.type.family in (Family.NUMBER, Family.DATE, Family.INSTANT, Family.TIME)
    return families == {Family.NUMBER} or (
        isinstance(node, exp.Add | exp.Sub) and kinds == {"DATE", "BIGINT"}
    )


def _symbol(node: exp.Expr) -> str:
    if isinstance(node, exp.Like):
        return "LIKE"
    return "comparison" if isinstance(node, exp.Predicate) else "operator"
