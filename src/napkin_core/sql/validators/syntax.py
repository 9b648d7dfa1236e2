"""What a grammar's reading tells of a query before its names are resolved."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name, Part
from napkin_core.diagnostics import Diagnostic, Place, did_you_mean, hints
from napkin_core.sql.analyzer.analysis import Context
from napkin_core.sql.signatures import FunctionCatalog
from napkin_core.sql.validators.peg import Lexeme, Reading

_FOREIGN_SYNTAX = {
    "QUALIFY": "compute the window in a CTE, and filter it with WHERE",
    "* EXCLUDE": "name the columns one by one",
    "* EXCEPT": "name the columns one by one",
    "* REPLACE": "name the columns one by one",
    "GROUP BY ALL": "name the columns, or their positions",
    "ORDER BY ALL": "name the columns, or their positions",
    "IGNORE NULLS": "use FILTER, or order the NULLs last",
    "SELECT TOP": "end the query with LIMIT",
    "BY NAME": "list the columns in the same order on both sides",
}
_LOOK_BACK = 3


class SyntaxCall(NamedTuple):
    path: list[Lexeme]
    arity: int
    traits: frozenset[str]
    """Of `*`, DISTINCT, ORDER BY, WITHIN GROUP, FILTER and OVER."""


class SyntaxCheck(NamedTuple):
    context: Context
    text: Text
    reading: Reading

    @property
    def functions(self) -> FunctionCatalog:
        return self.context.dialect.function_catalog

    def place(self, lexeme: Lexeme) -> Place:
        return self.text.place(lexeme.start, lexeme.end)

    def syntax_error(self, advice: Mapping[str, str]) -> Diagnostic:
        """A foreign keyword may pass for an alias, so the grammar stops a little after it."""
        lexemes, title = self.reading.lexemes[:-1], self.context.dialect.title
        stuck = min(self.reading.furthest, len(lexemes) - 1)
        for first in range(stuck, max(stuck - _LOOK_BACK, -1), -1):
            for phrase, instead in {**_FOREIGN_SYNTAX, **advice}.items():
                if [lexeme.key for lexeme in lexemes[first:][: phrase.count(" ") + 1]] == (
                    phrase.split()
                ):
                    message = f"{title} has no {phrase}"
                    return Diagnostic("syntax-error", message, self.place(lexemes[first]), instead)
        shown = self.text.value[lexemes[stuck].start : lexemes[stuck].end].partition("\n")[0][:40]
        message = f'{title} does not take "{shown}" here'
        if stuck < self.reading.furthest:
            message = f'something is missing after "{shown}"'
        is_keyword = "label" in lexemes[stuck].kinds and "bare_label" not in lexemes[stuck].kinds
        is_reserved = "label" in lexemes[stuck].kinds and "name" not in lexemes[stuck].kinds
        hint = "if it is a name, write AS before it" if is_keyword else None
        hint = "if it is a name, put it in double quotes" if is_reserved else hint
        return Diagnostic("syntax-error", message, self.place(lexemes[stuck]), hint)

    def calls(self, rule: str = "call") -> Iterator[SyntaxCall]:
        """Those of the user's own routines are left out."""
        notes, lexemes = self.reading.notes, self.reading.lexemes
        suffixes = {n.start: n for n in notes if n.rule in ("within", "filter", "over")}
        for note in sorted(note for note in notes if note.rule == rule):
            call, end = _call(lexemes[note.start : note.end]), note.end
            while end in suffixes:
                trait = {"WITHIN": "WITHIN GROUP"}.get(lexemes[end].key, lexemes[end].key)
                call, end = call._replace(traits=call.traits | {trait}), suffixes[end].end
            if not self._is_own(call):
                yield call

    def _is_own(self, call: SyntaxCall) -> bool:
        context = self.context
        name = Name(tuple(Part.of(part.text) for part in call.path), context.dialect.tables)
        is_routine = context.functions and context.functions.find(name)
        return bool(is_routine) or str(name).lower() in context.routines

    def is_declared(self, call: SyntaxCall) -> bool:
        """A table function, by a comment or as a source."""
        name = Name((Part.of(call.path[-1].text),), self.context.dialect.tables)
        line = self.text.value[call.path[-1].start :].partition("\n")[0]
        return "napkin:" in line or self.context.declared_columns(name) is not None

    def unknown_function(
        self, name: Lexeme, known: Iterable[str], instead: str | None = None
    ) -> Diagnostic:
        if instead is None:
            instead = self.functions.text("instead", name.text.lower())
        hint = hints(
            f"use {instead}" if instead else did_you_mean(name.text, known),
            "if it is your own, list the file that creates it under discover.routines",
        )
        message = f"{self.context.dialect.title} has no function {name.text}"
        return Diagnostic("unknown-function", message, self.place(name), hint)

    def bad_call(self, call: SyntaxCall, complaint: str, hint: str | None = None) -> Diagnostic:
        name = call.path[-1]
        return Diagnostic("bad-call", f"{name.text} {complaint}", self.place(name), hint)

    def miscounted(self, call: SyntaxCall, hint: str) -> Diagnostic:
        given = "*" if "*" in call.traits else f"{call.arity} argument{'s' * (call.arity != 1)}"
        return self.bad_call(call, f"cannot be called with {given}", hint)

    def misused(self, call: SyntaxCall, is_aggregate: bool, is_window: bool) -> Diagnostic | None:
        """`is_window` is for a function that is nothing else."""
        allowed = {"OVER"} if is_window else set()
        if is_window and "OVER" not in call.traits:
            return self.bad_call(call, "is a window function, and needs OVER")
        if is_aggregate:
            allowed = {"OVER", "FILTER", "WITHIN GROUP"}
            allowed |= set() if "OVER" in call.traits else {"DISTINCT", "ORDER BY"}
        for trait in sorted(call.traits - allowed - {"*"}):
            if is_aggregate:
                return self.bad_call(call, f"cannot have both {trait} and OVER")
            return self.bad_call(call, f"is no aggregate, so it cannot have {trait}")
        return None


def _call(lexemes: list[Lexeme]) -> SyntaxCall:
    keys = [lexeme.key for lexeme in lexemes]
    opening = keys.index("(")
    inside, outermost, depth = keys[opening + 1 : -1], [], 0
    for key in inside:
        depth += (key in ("(", "[")) - (key in (")", "]"))
        outermost += [key] * (depth == 0)
    traits = {"*"} if inside == ["*"] else {"DISTINCT"} & set(inside[:1])
    if "ORDER" in outermost:
        traits.add("ORDER BY")
        del outermost[outermost.index("ORDER") :]
    count = outermost.count(",") + 1 if outermost and "*" not in traits else 0
    return SyntaxCall(lexemes[:opening:2], count, frozenset(traits))
