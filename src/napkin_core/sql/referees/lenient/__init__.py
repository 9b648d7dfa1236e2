"""The rules shared by engines that turn text into other types by themselves."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from sqlglot import exp

from napkin_core.columns.types import NULL, UNKNOWN, SqlType
from napkin_core.dialects.model import Dialect, Family
from napkin_core.sql.referees.function_lists import FunctionList, is_windowed
from napkin_core.sql.referees.lenient import operators
from napkin_core.sql.referees.lenient.arguments import call_of
from napkin_core.sql.referees.lenient.names import at, foreign_calls, is_foreign, slip_for
from napkin_core.sql.referees.lenient.operators import COLLECTIONS, MOMENTS, operand, refuse
from napkin_core.sql.resolve.analysis import Analysis, Validator
from napkin_core.sql.resolve.meetings import TypedNode
from napkin_core.sql.resolve.model import Scope
from napkin_core.sql.resolve.own_calls import routines_called
from napkin_core.sql.resolve.written import CallSite, qualifiers
from napkin_core.sql.tokens import word

_KEYWORDS_INSIDE = {
    **dict.fromkeys(["substring", "substr", "trim", "overlay"], "TEXT"),
    "position": "INT",
}
_MAY_BE_A_VALUE = re.compile(r"(?i)\d|now|today|tomorrow|yesterday|epoch|inf|nan|^$")
_NEED_AN_ORDER = "row_number rank dense_rank percent_rank cume_dist ntile lag lead".split()
_CONVERSIONS: dict[type[exp.Expr], str] = {
    exp.TsOrDsToDate: "DATE",
    exp.TsOrDsToTimestamp: "TIMESTAMP",
    exp.TimeStrToTime: "TIMESTAMP",
    exp.CurrentDate: "DATE",
    exp.CurrentUser: "TEXT",
}


class LenientValidator(Validator):
    fraction = SqlType("DOUBLE")
    """What text becomes in arithmetic."""
    has_text_lengths = True
    """The engine works out a length for the text that a call gives, and napkin does not."""
    orders_every_ranking = True
    reads_literals = True
    """A word that is given for a date or a number is an error, and not a NULL."""
    no_conditions: tuple[Family, ...] = (*MOMENTS, *COLLECTIONS)
    foreign_syntax: ClassVar[Mapping[str, str]] = {}
    """Advice, by a run of tokens that the engine refuses."""
    unnamed_types: ClassVar[Mapping[type[exp.Expr], str]] = {}
    """Of what is written with no brackets, or with keywords."""

    def __init__(self, dialect: Dialect, *files: Path) -> None:
        self.dialect, self._files = dialect, files

    @cached_property
    def functions(self) -> FunctionList:
        return FunctionList(self._files, self.dialect, self.converts)

    def converts(self, given: TypedNode, wanted: SqlType) -> bool:
        found = given.type
        if found.kind in operators.DOCUMENTS:
            return True
        if wanted.family in (*COLLECTIONS, Family.OTHER) or found.family in COLLECTIONS:
            return False
        if (
            self.reads_literals
            and given.node.is_string
            and wanted.family in (Family.NUMBER, *MOMENTS)
        ):
            return bool(_MAY_BE_A_VALUE.search(given.node.name))
        families = {found.family, wanted.family}
        return len(families) == 1 or families == set(MOMENTS) or Family.TEXT in families

    def casts(self, source: SqlType, target: SqlType) -> bool:
        return not (source.family in MOMENTS and target.family is Family.NUMBER)

    def _expect_boolean(self, a: Analysis, node: exp.Expr | None) -> None:
        if (given := operand(a, node)).type.family in self.no_conditions:
            refuse(a, "a condition", given, "compare it with something")

    def type_of(self, a: Analysis, node: exp.Expr, found: SqlType, scope: Scope) -> SqlType:
        if isinstance(node, exp.Column | exp.Literal | exp.Identifier):
            return found
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Func):
            return found
        call = call_of(a, node)
        if call and qualifiers(a, call):
            return found
        if call and call.name not in self.functions.entries:
            return self.unlisted(a, call)
        result = self.operation(a, node, found)
        if call:
            result = self._listed(a, node, call, result, scope)
        else:
            a.verified.add(id(node))
        is_sized = result.kind == "DECIMAL" or (result.kind == "TEXT" and self.has_text_lengths)
        is_stated = result.size or isinstance(node, exp.Cast | exp.Paren | exp.Subquery)
        return result.roughly() if is_sized and not is_stated else result

    def unlisted(self, a: Analysis, call: CallSite) -> SqlType:
        """The list may be incomplete, so only a slip or another engine's name is a mistake."""
        if is_foreign(call.name):
            self.functions.refuse_unknown(a, call)
        elif meant := slip_for(call.name, self.functions.entries):
            self.functions.refuse_unknown(a, call, f'did you mean "{meant}"?')
        else:
            self.leave_unchecked(a, call)
        return UNKNOWN

    def leave_unchecked(self, a: Analysis, call: CallSite) -> None:
        message = f"napkin does not know {call.token.text}, so this call is not checked"
        hint = "if it is one of your own, put its file under discover.routines"
        a.gap(at(call.token), "unchecked-function", message, hint)

    def _listed(
        self, a: Analysis, node: exp.Expr, call: CallSite, found: SqlType, scope: Scope
    ) -> SqlType:
        words = {w for spelling in call.spellings for w in spelling}
        if call.name in _KEYWORDS_INSIDE and words & {"FROM", "IN", "BOTH", "LEADING", "TRAILING"}:
            a.verified.add(id(node))
            return self.functions.type(_KEYWORDS_INSIDE[call.name])
        # Only the family of an argument matters here, and that is certain.
        firm = [o._replace(type=_firm(o.type)) for o in call.arguments]
        result = self.functions.type_of(a, node, call._replace(arguments=firm), found, scope)
        if id(node) not in a.verified:
            return result
        if isinstance(node, exp.BitwiseNot):
            node.meta["is_beyond_duckdb"] = True
        self._check_window(a, node, call)
        if self.functions.follows_arguments(call.name):
            result = _as_sure_as(result, call.arguments)
        result = self.refined(a, node, call, result)
        return found.roughly() if not result.is_known and isinstance(node, exp.If) else result

    def refined(self, a: Analysis, node: exp.Expr, call: CallSite, found: SqlType) -> SqlType:
        """Results that the list has no way to say."""
        return found

    def _check_window(self, a: Analysis, node: exp.Expr, call: CallSite) -> None:
        if not is_windowed(node):
            return
        window, name = node.find_ancestor(exp.Window), call.name.upper()
        assert window is not None
        if self.functions.entries[call.name][0] == "scalar":
            a.report(at(call.token), "bad-call", f"{name} is no aggregate, so it cannot have OVER")
        is_ordered = window.args.get("order") or window.args.get("alias")
        if self.orders_every_ranking and call.name in _NEED_AN_ORDER and not is_ordered:
            a.report(at(call.token), "invalid-query", f"{name} needs an ORDER BY in its window")

    def operation(self, a: Analysis, node: exp.Expr, found: SqlType) -> SqlType:
        """The type of a node, whatever it was written as."""
        for test in operators.conditions(node):
            self._expect_boolean(a, test)
        if isinstance(node, exp.Cast) and not self.casts(operand(a, node.this).type, found):
            refuse(a, f"a cast to {found.shallow.sql(a.dialect)}", operand(a, node.this))
        if kind := self.unnamed_types.get(type(node)) or _CONVERSIONS.get(type(node)):
            return self.functions.type(kind)
        if isinstance(node, operators.ARITHMETIC):
            left, right = operand(a, node.this), operand(a, node.expression)
            if misfit := operators.arithmetic_misfit(node, left, right):
                return refuse(a, "this operator", misfit)
            return self.arithmetic(a, node, left, right, found)
        if isinstance(node, exp.Extract):
            return self._extracted(a, node)
        if isinstance(node, exp.Like | exp.ILike) and (left := operand(a, node.this)):
            return refuse(a, "LIKE", left) if left.type.family in COLLECTIONS else found
        if isinstance(node, exp.DPipe) and not found.is_known:
            return SqlType("TEXT")
        return operators.chosen_type(a, node, found) if operators.branches(node) else found

    def arithmetic(
        self, a: Analysis, node: exp.Expr, left: TypedNode, right: TypedNode, found: SqlType
    ) -> SqlType:
        if operators.is_loose(left.type) or operators.is_loose(right.type):
            is_adopted = NULL in (left.type, right.type) and found.family is Family.NUMBER
            loose = operators.loose_arithmetic(left.type, right.type, self.fraction)
            return found.roughly() if is_adopted else loose
        return found

    def _extracted(self, a: Analysis, node: exp.Extract) -> SqlType:
        source = operand(a, node.expression)
        if source.type.family in (Family.NUMBER, Family.BOOLEAN, *COLLECTIONS):
            refuse(a, "the extraction of a date part", source)
        return self.part_type(a, node)

    def part_type(self, a: Analysis, node: exp.Extract) -> SqlType:
        if isinstance(node.this, exp.Var | exp.Literal):
            self.functions.check_part(a, node, node.name)
        return self.functions.type("int")

    def check_table_function(self, a: Analysis, node: exp.Expr) -> None:
        """One that may be the user's own draws a gap from the resolver."""
        call = call_of(a, node)
        is_qualified = call and qualifiers(a, call)
        if call and not is_qualified and call.name not in self.functions.entries:
            meant = slip_for(call.name, self.functions.entries)
            if meant and not routines_called(a, a.dialect.name_of(call.name)):
                self.unlisted(a, call)

    def conclude(self, a: Analysis) -> None:
        for selected in a.selects.values():
            clauses = [selected.node.args.get(key) for key in ("where", "having", "qualify")]
            tests = [clause.this for clause in clauses if clause]
            for test in tests + [join.args.get("on") for join in selected.scope.joins]:
                self._expect_boolean(a, test)
        for token in foreign_calls(a):
            if token.text.lower() not in self.functions.entries:
                self.unlisted(a, CallSite(token.text.lower(), token, [], []))
        words = [word(token) for token in a.tokens]
        for phrase, hint in self.foreign_syntax.items():
            for index in _occurrences(phrase.split(), words):
                message = f"{self.dialect.title} has no {phrase.removesuffix(' (')}"
                a.report(at(a.tokens[index]), "syntax-error", message, hint)


def _occurrences(run: list[str], words: list[str]) -> Iterator[int]:
    for index, first in enumerate(words):
        is_subtraction = words[index + len(run) : index + len(run) + 1] in (["SELECT"], ["WITH"])
        if first == run[0] and words[index : index + len(run)] == run and not is_subtraction:
            yield index


def _firm(found: SqlType) -> SqlType:
    return found if found.family is Family.OTHER else found._replace(approximate=False)


def _as_sure_as(result: SqlType, arguments: list[TypedNode]) -> SqlType:
    """A parameter with no declared type may be of any."""
    if any(o.type == NULL and not isinstance(o.node, exp.Null) for o in arguments):
        return result.roughly()
    is_rough = any(o.type.approximate and o.type.family is result.family for o in arguments)
    return result.roughly() if is_rough else result
