"""What SQLite refuses whatever the tables hold: foreign syntax and functions."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

from sqlglot.tokenizer_core import Token

from napkin_core.diagnostics import Diagnostic
from napkin_core.sql.referees.catalogues import Catalogue
from napkin_core.sql.referees.grammars import Grammar, lexemes_of
from napkin_core.sql.referees.screening import SyntaxCall, SyntaxCheck
from napkin_core.sql.resolve.analysis import Context
from napkin_core.text import Text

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


def screen(context: Context, tokens: list[Token], text: Text) -> list[Diagnostic]:
    reading = _GRAMMAR.read(list(lexemes_of(tokens, text, _LEXEME, _kinds)))
    s = SyntaxCheck(context, text, reading)
    if not reading.is_whole:
        return [s.syntax_error(_SYNTAX_ADVICE)]
    found = [*(_check_call(s, call) for call in s.calls()), *_unknown_table_functions(s)]
    return list(_typed_literals(s))[:1] or list(filter(None, found))


def _typed_literals(s: SyntaxCheck) -> Iterator[Diagnostic]:
    """To the grammar, DATE '2024-01-31' is a column with an alias."""
    for one, two in pairwise(s.reading.lexemes):
        if one.key in _LITERAL_ADVICE and "string" in two.kinds and re.match(r"[-+]?\d", two.text):
            message = f"SQLite has no {one.key} literals"
            yield Diagnostic("syntax-error", message, s.place(one), _LITERAL_ADVICE[one.key])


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


def _check_call(s: SyntaxCheck, call: SyntaxCall) -> Diagnostic | None:
    name = call.path[0].text.lower()
    forms = CATALOGUE.get("function", name)
    if not forms:
        return s.unknown_function(call.path[0], CATALOGUE.names("function"), _FUNCTION_ADVICE)
    kinds = kinds_of(name, call.arity)
    if not kinds:
        counts = sorted(str(n) if n >= 0 else f"{-n - 2} or more" for _, n in forms)
        return s.miscounted(call, f"it takes {', or '.join(counts)}")
    if "DISTINCT" in call.traits and kinds == {"s"}:
        call = call._replace(traits=call.traits - {"DISTINCT"})
    if "DISTINCT" in call.traits and call.arity != 1:
        return s.bad_call(call, "takes one argument with DISTINCT")
    is_window = name in _WINDOWS
    return s.misused(call, is_aggregate=kinds != {"s"} and not is_window, is_window=is_window)


def _unknown_table_functions(s: SyntaxCheck) -> Iterator[Diagnostic]:
    known = ["json_each", "json_tree", "generate_series"]
    for call in s.calls("table_call"):
        name = call.path[0]
        if not _TABLE_FUNCTIONS.fullmatch(name.text.lower()) and not s.is_declared(call):
            yield s.unknown_function(name, known, {"unnest": "json_each"})
