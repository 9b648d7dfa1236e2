"""Finds the true arguments of a call that sqlglot has rewritten as other operations."""

from bisect import bisect_left

from sqlglot import exp
from sqlglot.tokenizer_core import Token

from napkin_core.columns.types import UNKNOWN, SqlType
from napkin_core.sql.resolve.analysis import Analysis
from napkin_core.sql.resolve.meetings import TypedNode
from napkin_core.sql.resolve.written import CallSite, place_call, split_arguments, written
from napkin_core.sql.tokens import closing, outermost, word

_WRITTEN_AS: dict[type[exp.Expr], tuple[str, ...]] = {
    exp.DecodeCase: ("DECODE",),
    exp.StrPosition: ("POSITION",),
    exp.Ceil: ("CEILING",),
    exp.Quantile: ("PERCENTILE",),
    exp.ApproxQuantile: ("PERCENTILE_APPROX", "APPROX_PERCENTILE"),
    exp.JSONObject: ("OBJECT_CONSTRUCT_KEEP_NULL",),
}
_ALSO_CALLS = (
    exp.Binary,
    exp.Unary,
    exp.Bracket,
    exp.AtTimeZone,
    exp.FromTimeZone,
    exp.IgnoreNulls,
)
_WITHOUT_A_NAME = (exp.Case, exp.If, exp.Cast, exp.Extract, exp.JSONExtract, exp.Connector)


def call_of(a: Analysis, node: exp.Expr) -> CallSite | None:
    place_call(a, node, _WRITTEN_AS.get(type(node), ()))
    call = written(a, node, _ALSO_CALLS)
    if call is None:
        return None
    opening = bisect_left(a.tokens, call.token.start, key=lambda token: token.start) + 1
    parts = split_arguments(a.tokens[opening + 1 : closing(a.tokens, opening)])
    inner = [n for n in node.walk(prune=lambda n: id(n) in a.outputs) if id(n) in a.types]
    pairs = zip(parts, call.arguments, strict=True)
    return call._replace(arguments=[_argument(node, *pair, inner, a) for pair in pairs])


def _argument(
    call: exp.Expr, part: list[Token], guess: TypedNode, inner: list[exp.Expr], a: Analysis
) -> TypedNode:
    if not part or (guess.node.parent is None and guess.node is not call):
        return guess
    words = [word(part[index]) for index in outermost(part)]
    if words == ["SYSDATE"]:
        return TypedNode(exp.Var(this="SYSDATE").update_positions(part[0]), SqlType("TIMESTAMP"))
    is_name = len(words) % 2 == 1 and set(words[1::2]) <= {"."}
    for node in inner if is_name or words[1:] == ["(", ")"] else ():
        named = node.parts[0] if isinstance(node, exp.Column) else node
        if named.meta_get("start") == part[0].start and not isinstance(node.parent, exp.Dot):
            return TypedNode(node, a.types[id(node)])
    found = guess.node
    is_made = isinstance(found, exp.Func) and not isinstance(found, _WITHOUT_A_NAME)
    is_made = is_made and words[0] not in ("[", "{", "ARRAY", "STRUCT")
    is_made = is_made and found.meta_get("start") is None and any(found.iter_expressions())
    is_recast = isinstance(call, exp.If) and name_of(a, call) not in ("if", "iff")
    return TypedNode(call, UNKNOWN) if is_made or is_recast else guess


def name_of(a: Analysis, call: exp.Expr) -> str:
    """As it is written, in lower case."""
    start, end = call.meta_get("start"), call.meta_get("end")
    return call.key if start is None else a.text.value[start : end + 1].lower()
