"""Gives each call the type that PostgreSQL's catalog has for it."""

from typing import NamedTuple

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.call_site import CallSite, call_site_of, qualifiers
from napkin_core.sql.analyzer.coercion import TypedNode
from napkin_core.sql.analyzer.dispatch import type_of
from napkin_core.sql.analyzer.scopes import Scope
from napkin_core.sql.dialects.postgres.validator import operands, overloads
from napkin_core.sql.dialects.postgres.validator.operands import given, operand, refuse
from napkin_core.sql.dialects.postgres.validator.overloads import LITERAL, Fit, best_fits, sql_type
from napkin_core.sql.dialects.postgres.validator.syntax import overloads_hint
from napkin_core.sql.parser.tokens import word
from napkin_core.sql.signatures import Signature
from napkin_core.sql.types.columns import Column
from napkin_core.sql.types.sql_type import NULL, TEXT, UNKNOWN, SqlType
from napkin_core.sql.validators.calls import verified

# sqlglot has a parser for each of these, and keeps no position for its name.
_OWN_SYNTAX: dict[type[exp.Expr], tuple[str, ...]] = {
    exp.Extract: ("extract", "this", "expression"),
    exp.Substring: ("substring", "this", "start", "length"),
    exp.StrPosition: ("position", "this", "substr"),
    exp.Trim: ("btrim", "this", "expression"),
    exp.Overlay: ("overlay", "this", "expression", "from_", "for_"),
    exp.Normalize: ("normalize", "this", "form"),
    exp.Ceil: ("ceil", "this"),
    exp.Floor: ("floor", "this"),
    exp.Chr: ("chr", "expressions"),
    exp.Initcap: ("initcap", "this"),
    exp.Decode: ("decode", "this", "charset"),
    exp.GroupConcat: ("string_agg", "this", "separator"),
    exp.JSONArrayAgg: ("json_agg", "this"),
    exp.JSONBExists: ("jsonb_exists", "this", "path"),
    exp.AtTimeZone: ("timezone", "zone", "this"),
}
_NOT_IN_THE_CATALOG = {
    **dict.fromkeys(["json_array", "json_object", "json_arrayagg", "json_objectagg"], "json"),
    **{"json_scalar": "json", "json_serialize": "text", "json_exists": "bool"},
    **{"json_query": "jsonb", "xmlconcat": "xml", "xmlforest": "xml"},
}


class PostgresCall(NamedTuple):
    """This is a call as PostgreSQL sees it, with the labels of its named arguments."""

    name: str
    arguments: list[TypedNode]
    labels: tuple[str | None, ...] = ()
    is_spread: bool = False


def call_of(analysis: Analysis, node: exp.Expr, scope: Scope | None = None) -> PostgresCall | None:
    """Returns the call that a node stands for, unless it is in a schema of the user's own."""
    node = node.expression if isinstance(node, exp.Dot) else node
    if found := call_site_of(analysis, node):
        is_contrib = any("contrib" in form.tags for form in _signatures(analysis, found.name))
        if qualifiers(analysis, found) not in ([], ["pg_catalog"]) and not is_contrib:
            return None
        words = [] if found.spellings == [["*"]] else found.spellings
        labels = tuple(w[0].lower() if w[1:2] in (["=>"], [":="]) else None for w in words)
        is_spread = any(w[:1] == ["VARIADIC"] for w in words)
        arguments = [
            _unit_as_column(analysis, found, spelling[0], scope)
            if scope and value.node is node and len(spelling) == 1 and node.find(exp.Var)
            else value
            for value, spelling in zip(found.arguments, words, strict=False)
        ]
        return PostgresCall(found.name, arguments, labels, is_spread)
    if type(node) not in _OWN_SYNTAX:
        return None
    name, *keys = _OWN_SYNTAX[type(node)]
    parts = [node.expressions[0] if k == "expressions" else node.args.get(k) for k in keys]
    arguments = [_argument(analysis, part) for part in parts if part]
    return PostgresCall("date_part" if node.args.get("date_part") else name, arguments)


def _unit_as_column(analysis: Analysis, call: CallSite, spelling: str, scope: Scope) -> TypedNode:
    """Resolves the `month` of date_trunc(month, day) as a column; sqlglot took it for a unit."""
    token = next(t for t in analysis.tokens if t.start > call.token.start and word(t) == spelling)
    if token.token_type not in (TokenType.VAR, TokenType.IDENTIFIER):
        return TypedNode(exp.var(spelling), UNKNOWN)
    name = exp.to_identifier(token.text, quoted=not spelling).update_positions(token)
    analysis.kept_alive.append(column := exp.Column(this=name))
    return TypedNode(column, type_of(analysis, column, scope))


def _argument(analysis: Analysis, node: exp.Expr) -> TypedNode:
    is_word = isinstance(node, exp.Var | exp.JSONPath)
    return TypedNode(exp.Literal.string(node.name), TEXT) if is_word else operand(analysis, node)


def type_of_call(analysis: Analysis, node: exp.Expr, call: PostgresCall, found: SqlType) -> SqlType:
    if call.name == "row":
        fields = tuple(("", value.type) for value in call.arguments)
        return verified(analysis, node, SqlType("STRUCT", fields=fields))
    if call.name in _NOT_IN_THE_CATALOG:
        analysis.verified.add(id(node))
        if call.name.endswith("agg"):
            analysis.aggregates.add(id(node))
        return sql_type(_NOT_IN_THE_CATALOG[call.name])
    if not _signatures(analysis, call.name) and not overloads.type_named(call.name):
        return found
    call, fits = _fits(analysis, node, call)
    if len(fits) != 1 and _is_a_cast(call):
        return verified(analysis, node, sql_type(call.name))
    if not _is_callable(analysis, node, call, fits):
        return NULL
    if any(fit.form.kind not in ("scalar", "window") for fit in fits):
        analysis.aggregates.add(id(node))
    result = operands.agreed_result(analysis, node, call.arguments, fits)
    if fits[0].form.columns and len(fits) == 1 and result == "record":
        return SqlType("STRUCT", fields=tuple((c.name, c.type) for c in _columns(fits[0])))
    return found if result is None else _with_fields(sql_type(result), call, fits[0])


def _with_fields(result: SqlType, call: PostgresCall, fit: Fit) -> SqlType:
    """Gives a polymorphic result the fields of its argument, which the catalog does not tell."""
    if not fit.form.result.startswith("any") or not any(t.kind == "STRUCT" for t in result.walk()):
        return result
    rows = (t for value in call.arguments for t in value.type.walk() if t.kind == "STRUCT")
    row = next(rows, result)
    return result._replace(fields=(("", row),)) if result.kind == "ARRAY" else row


def _fits(analysis: Analysis, node: exp.Expr, call: PostgresCall) -> tuple[PostgresCall, list[Fit]]:
    group = node.parent if node.arg_key == "this" else None
    if is_ordered_set := isinstance(group, exp.WithinGroup):
        keys = [operand(analysis, key) for key in group.expression.expressions]
        call = call._replace(arguments=call.arguments + keys, labels=())
    types, catalog = tuple(map(given, call.arguments)), analysis.dialect.function_catalog
    return call, best_fits(catalog, call.name, types, call.labels, is_ordered_set, call.is_spread)


def _signatures(analysis: Analysis, name: str) -> tuple[Signature, ...]:
    return analysis.dialect.function_catalog.signatures(name)


def _is_a_cast(call: PostgresCall) -> bool:
    if not overloads.type_named(call.name) or len(call.arguments) != 1:
        return False
    source = given(call.arguments[0])
    return source is None or overloads.cast_context(source, call.name) is not None


def _is_callable(analysis: Analysis, node: exp.Expr, call: PostgresCall, fits: list[Fit]) -> bool:
    types = [given(value) for value in call.arguments]
    is_undecided = len(fits) == 1 and any(t[:3] == "any" != t for t in fits[0].takes)
    if fits and (None in types or (len(fits) == 1 and not is_undecided)):
        return True
    shown = ", ".join(
        analysis.spelling(value.node) if found == LITERAL else value.type.sql(analysis.dialect)
        for value, found in zip(call.arguments, types, strict=True)
    )
    if fits:
        message = f"PostgreSQL cannot tell which {call.name} is meant by {call.name}({shown})"
        refuse(analysis, node, "bad-call", message, "cast its arguments")
    else:
        hint = overloads_hint(call.name, _signatures(analysis, call.name))
        refuse(analysis, node, "bad-call", f"PostgreSQL has no {call.name}({shown})", hint)
    return False


def gives_rows(analysis: Analysis, node: exp.Expr) -> bool:
    start, end = node.meta_get("start"), node.meta_get("end")
    if start is None or not isinstance(node, exp.Func) or id(node) in analysis.routine_calls:
        return False
    forms = _signatures(analysis, analysis.text.value[start : end + 1].lower())
    return bool(forms) and all("set" in form.tags for form in forms)


def _columns(fit: Fit) -> tuple[Column, ...]:
    return tuple(Column(name, sql_type(found)) for name, found in fit.form.columns)


def table_columns(analysis: Analysis, node: exp.Expr) -> tuple[Column, ...] | None:
    """Returns the columns of a call in FROM. A single one with no name takes the alias."""
    call = call_of(analysis, node)
    if call is None or not _signatures(analysis, call.name):
        return None
    call, fits = _fits(analysis, node, call)
    if not _is_callable(analysis, node, call, fits):
        return None
    if any(fit.form.kind != "scalar" for fit in fits):
        refuse(analysis, node, "invalid-query", "FROM cannot hold an aggregate")
    result = operands.agreed_result(analysis, node, call.arguments, fits)
    if fits[0].form.columns:
        return _columns(fits[0])
    alias = node.parent.args.get("alias") if node.parent else None
    if fits[0].form.result == "record" and not (alias and alias.find(exp.ColumnDef)):
        message = f"{call.name} needs its columns listed, as in AS r (id int, name text)"
        refuse(analysis, node, "bad-call", message)
    return None if result in (None, "record") else (Column("", sql_type(str(result))),)
