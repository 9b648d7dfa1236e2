"""The types of PostgreSQL's operands and literals, and the reports that its rules share."""

import json
import re
from collections.abc import Callable, Sequence
from datetime import date

from sqlglot import exp

from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.coercion import TypedNode
from napkin_core.sql.dialects.postgres.validator import overloads
from napkin_core.sql.dialects.postgres.validator.overloads import LITERAL, Fit, common_type
from napkin_core.sql.types.sql_type import NULL, UNKNOWN, SqlType

_DIGITS = r"\d(_?\d)*"
_OTHER_BASES = r"0x[\da-f_]+|0o[0-7_]+|0b[01_]+"
_NUMBER = (
    rf"[-+]?(nan|inf(inity)?|({_DIGITS}\.?[\d_]*|\.{_DIGITS})(e[-+]?\d+)?|{_OTHER_BASES}|0x\S+)"
)
_UNITS = (
    r"(c|cent|centur(y|ies)|d|days?|dec(ade)?s?|h|h(ou)?rs?|m|mil(lenni\w+|s)?|min(ute)?s?|"
    r"mon(th)?s?|(micro|milli)secon\w*|[mu]s(ec(ond)?s?)?|s|sec(ond)?s?|w|weeks?|y|y(ea)?rs?|"
    r"ago|inf(inity)?)"
)
_NAMED_MOMENT = r"now|today|tomorrow|yesterday|epoch|infinity|allballs"
_NO_MOMENT = (
    r"[-+]?\d{1,4}([-/.]\d\d?)?|\d\d?:[\d:.]+|[{\[].*|\w{8}(-\w{4}){3}-\w{12}"
    r"|[-+]?\d+ *(year|month|week|day|hour|minute|second)s?"
)
_STRINGS = (exp.RawString, exp.ByteString, exp.UnicodeString, exp.Heredoc)


def is_readable(text: str, name: str) -> bool:
    """Says whether PostgreSQL may read a quoted literal as the type `name`."""
    text = text.strip()
    if name.endswith("[]"):
        return _is_array(text, name[:-2])
    if name.endswith("range"):
        return bool(re.fullmatch(r"(?is)empty|[\[(].*,.*[\])]|\{.*\}", text))
    test = _TESTS.get(name)
    return test is None or bool(test(text.lower() if name not in ("json", "jsonb") else text))


def _is_array(text: str, element: str) -> bool:
    if plain := re.fullmatch(r'\{([^{}"\\]+)\}', text):
        items = [item for item in plain[1].split(",") if item.strip().lower() != "null"]
        return element == "box" or all(is_readable(item, element) for item in items)
    return bool(re.fullmatch(r"(?s)(\[.*= *)?\{.*\}", text))


def _integer(bits: int) -> Callable[[str], object]:
    def test(text: str) -> object:
        if re.fullmatch(r"[-+]?\d{1,30}", text):
            return -(2 ** (bits - 1)) <= int(text) < 2 ** (bits - 1)
        return re.fullmatch(rf"[-+]?({_DIGITS}|{_OTHER_BASES})", text)

    return test


def _is_moment(text: str) -> bool:
    if found := re.match(r"(\d{4})-(\d\d?)-(\d\d?)\b(?!.*bc)", text):
        try:
            date(*map(int, found.groups()))
        except ValueError:
            return False
    return bool(re.search(rf"\d|{_NAMED_MOMENT}", text)) and not re.fullmatch(_NO_MOMENT, text)


def _is_interval(text: str) -> bool:
    if re.match(r"p[-\dt.]", text):
        return True
    has_known_units = all(re.fullmatch(_UNITS, unit) for unit in re.findall("[a-z]+", text))
    is_date = re.match(r"\d+-\d+-\d|[{\[]", text)
    return has_known_units and not is_date and bool(re.search(r"\d|inf", text))


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError:
        return False
    return True


_TESTS: dict[str, Callable[[str], object]] = {
    **{"int2": _integer(16), "int4": _integer(32), "int8": _integer(64)},
    **dict.fromkeys(["numeric", "float4", "float8"], re.compile(_NUMBER).fullmatch),
    **dict.fromkeys(["date", "timestamp", "timestamptz"], _is_moment),
    **dict.fromkeys(["time", "timetz"], re.compile(r"\d:\d|\d{4}(?!-)|now|allballs").search),
    **dict.fromkeys(["json", "jsonb"], _is_json),
    "bool": re.compile(r"t(r(ue?)?)?|f(a(l(se?)?)?)?|y(es?)?|no?|on|off?|[01]").fullmatch,
    "uuid": re.compile(r"\{?([\da-f]{4}-?){8}\}?").fullmatch,
    **dict.fromkeys(["inet", "cidr"], re.compile(r"[\da-f:./]*[\d:][\da-f:./]*").fullmatch),
    "interval": _is_interval,
}


def operand(analysis: Analysis, node: exp.Expr) -> TypedNode:
    while isinstance(node, exp.Order | exp.Distinct | exp.Ordered):
        node = node.expressions[0] if isinstance(node, exp.Distinct) else node.this
    return TypedNode(node, analysis.types.get(id(node), UNKNOWN))


def _bare(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Paren | exp.Collate):
        node = node.this
    return node


def given(value: TypedNode) -> str | None:
    """Returns PostgreSQL's name for the type of a value, or None if napkin is unsure of it."""
    node = _bare(value.node)
    is_literal = node.is_string or isinstance(node, (*_STRINGS, exp.Null))
    return LITERAL if is_literal else overloads.name_of(value.type)


def described(analysis: Analysis, value: TypedNode) -> str:
    text = analysis.spelling(value.node)
    return text if given(value) == LITERAL else f"{text} ({value.type.sql(analysis.dialect)})"


def refuse(
    analysis: Analysis, node: exp.Expr, code: str, message: str, hint: str | None = None
) -> SqlType:
    """Reports a mistake, unless one within the same node has been reported."""
    told = {diagnostic.place[:3] for diagnostic in analysis.diagnostics if diagnostic.is_error}
    if not told or all(analysis.place(inner)[:3] not in told for inner in node.walk()):
        analysis.report(node, code, message, hint)
    return UNKNOWN


def read_as(analysis: Analysis, value: TypedNode, name: str) -> None:
    """Reports a quoted literal that is not a valid value of the type `name`."""
    node = _bare(value.node)
    if node.is_string and not is_readable(node.name, name):
        wanted = overloads.sql_type(name).sql(analysis.dialect)
        message = f"{analysis.spelling(node)} is not a valid {wanted}"
        refuse(analysis, node, "type-mismatch", message)


def agreed_result(
    analysis: Analysis, node: exp.Expr, values: Sequence[TypedNode], fits: list[Fit]
) -> str | None:
    """Checks the literals of a call, and returns the result on which its overloads agree."""
    if all(given(value) or value.type == NULL for value in values):
        analysis.verified.add(id(node))
    if len(fits) == 1:
        for value, name in zip(values, fits[0].takes, strict=True):
            read_as(analysis, value, name)
    results = {fit.gives for fit in fits}
    is_open = any(not given(v) for v in values) and any(f.form.result[:3] == "any" for f in fits)
    return results.pop() if len(results) == 1 and not is_open else None


def unified_type(analysis: Analysis, node: exp.Expr, values: Sequence[TypedNode]) -> str | None:
    """Returns the one type that the values become, and reports it if there is none."""
    known = [(value, name) for value in values if (name := given(value))]
    common = common_type([name for _, name in known])
    if common is None:
        typed = [(value, name) for value, name in known if name != LITERAL]
        clashes = ((v, w) for v, one in typed for w, two in typed if not common_type([one, two]))
        pair = next(clashes, (typed[0][0], typed[-1][0]))
        message = " and ".join(described(analysis, v) for v in pair) + " have no type in common"
        refuse(analysis, node, "type-mismatch", message, "cast one of them")
    if common is None or len(known) < len(values):
        return None
    for value in values:
        read_as(analysis, value, common)
    return common
