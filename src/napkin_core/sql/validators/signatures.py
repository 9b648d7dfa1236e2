"""An engine's functions as a text file lists them, and the check of a call against that list."""

import json
import re
from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property, lru_cache, reduce
from pathlib import Path
from typing import Any, NamedTuple

from sqlglot import exp

from napkin_core.diagnostics import did_you_mean, listing
from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.call_site import CallSite
from napkin_core.sql.analyzer.coercion import TypedNode, common_supertype
from napkin_core.sql.analyzer.duckdb_types import WRAPPERS
from napkin_core.sql.analyzer.scopes import Scope
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.types.sql_type import NULL, UNKNOWN, SqlType, array_of, parse_type


class Catalogue:
    """Read at its first use. Only the entries that are asked for are parsed."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def _lines(self) -> dict[str, str]:
        lines = self._path.read_text(encoding="utf-8").splitlines()
        return dict(line.split("\t") for line in lines)

    def get(self, section: str, name: str) -> Any:
        return json.loads(self._lines.get(f"{section} {name}", "null"))

    def names(self, section: str) -> list[str]:
        return [key[len(section) + 1 :] for key in self._lines if key.startswith(f"{section} ")]


Conversion = Callable[[TypedNode, SqlType], bool]
"""Whether the engine turns a value into another type by itself."""

_CLASSES = ("array", "struct", "map")
_KINDS_OF_FUNCTION = ("scalar", "aggregate", "window", "table")


class SignatureParameter(NamedTuple):
    choices: tuple[str, ...]
    is_optional: bool
    repeats: bool


class Overload(NamedTuple):
    parameters: tuple[SignatureParameter, ...]
    result: str

    def for_count(self, count: int) -> list[SignatureParameter] | None:
        parameters = list(self.parameters)
        least = sum(not (p.is_optional or p.repeats) for p in parameters)
        if parameters and parameters[-1].repeats:
            parameters += parameters[-1:] * count
        return parameters[:count] if least <= count <= len(parameters) else None

    def __str__(self) -> str:
        marks = (
            "|".join(p.choices).upper() + "?" * p.is_optional + "..." * p.repeats
            for p in self.parameters
        )
        return f"({', '.join(marks)})"


class FunctionList:
    def __init__(
        self,
        files: Sequence[Path],
        dialect: Dialect,
        converts: Conversion,
        parts: Collection[str] = (),
    ) -> None:
        """A later file overrides an earlier one. `parts`, in capitals, replace the list's."""
        self._files, self._dialect, self._converts, self._parts = files, dialect, converts, parts

    def _section(self, name: str) -> dict[str, str]:
        return {k: v for file in self._files for k, v in read_list(file).get(name, {}).items()}

    @cached_property
    def entries(self) -> dict[str, tuple[str, str]]:
        """The section and the overloads of each name."""
        return {
            name: (section, overloads)
            for file in self._files
            for section in _KINDS_OF_FUNCTION
            for name, overloads in read_list(file).get(section, {}).items()
        }

    @cached_property
    def _choices(self) -> tuple[tuple[str, str], ...]:
        return tuple(self._section("choices").items())

    def follows_arguments(self, name: str) -> bool:
        """Whether its type depends on theirs."""
        return bool(re.search(r"[$;]|wider", self.entries[name][1]))

    def refuse_unknown(self, analysis: Analysis, call: CallSite, hint: str | None = None) -> None:
        if instead := self._section("instead").get(call.name):
            hint = f"write {instead}"
        hint = hint or did_you_mean(call.name, self.entries)
        hint = hint or "if it is one of your own, put its file under discover.routines"
        message = f"{self._dialect.title} has no function {call.name.upper()}"
        analysis.report(
            exp.Identifier().update_positions(call.token), "unknown-function", message, hint
        )

    def type_of(
        self, analysis: Analysis, node: exp.Expr, call: CallSite, found: SqlType, scope: Scope
    ) -> SqlType:
        """For a call whose name is listed. Reports one that fits no overload."""
        section, text = self.entries[call.name]
        name = exp.Identifier().update_positions(call.token)
        if section == "window" and not is_windowed(node):
            analysis.report(name, "invalid-query", f"{call.name.upper()} needs an OVER clause")
        if section == "aggregate" and not is_windowed(node):
            analysis.aggregates.add(id(node))
            scope.is_aggregated = True
        given = [
            (o, words)
            for o, words in zip(call.arguments, call.spellings, strict=True)
            if words[1:2] != ["=>"]
        ]
        overloads = _overloads(text, self._choices)
        sized = [(o, p) for o in overloads if (p := o.for_count(len(given))) is not None]
        if len(given) < len(call.arguments) and not sized:
            return found
        matches = [
            (o, m) for o, parameters in sized if (m := self._match(parameters, given)) is not None
        ]
        if not matches:
            self._refuse(analysis, name, call, [operand for operand, _ in given], overloads)
            return UNKNOWN
        analysis.verified.add(id(node))
        self._check_parts(analysis, name, next(p for o, p in sized if o is matches[0][0]), given)
        if matches[0][0].result == "key":
            return _ordering_type(analysis, node)
        results = [(cost, self._result(o.result, types, found)) for o, (cost, types) in matches]
        best = min(results, key=lambda result: result[0])[1]
        if len({result for _, result in results}) > 1 or "$" in text:
            parameters = sized[0][1]
            types = [
                o.type
                for (o, _), p in zip(given, parameters, strict=True)
                if p.choices != ("part",)
            ]
            if len({result for _, result in results}) > 1 and not all(t.is_known for t in types):
                return UNKNOWN
            if any(t.approximate for t in types):
                return best.roughly()
        return best

    def _match(
        self, parameters: list[SignatureParameter], given: list[tuple[TypedNode, list[str]]]
    ) -> tuple[int, list[SqlType]] | None:
        """The number of conversions, and the types after them."""
        cost, types = 0, []
        for parameter, (operand, _) in zip(parameters, given, strict=True):
            fits = [fit for choice in parameter.choices if (fit := self._fit(choice, operand))]
            if not fits:
                return None
            steps, kind = min(fits, key=lambda fit: fit[0])
            cost += steps
            types.append(kind)
        return cost, types

    def _fit(self, choice: str, operand: TypedNode) -> tuple[int, SqlType] | None:
        found = operand.type
        if choice in ("any", "part") or not found.is_known:
            return 0, found
        if choice in _CLASSES:
            if found == NULL or found.kind == choice.upper() or found.approximate:
                return 0, found
            wanted = SqlType(choice.upper())
            return (1, wanted) if self._converts(operand, wanted) else None
        wanted = self.type(choice)
        if found.kind == wanted.kind:
            return 0, found._replace(size=(), approximate=False)
        is_loose = found == NULL or (found.approximate and found.family is wanted.family)
        if is_loose or self._converts(operand, wanted):
            return int(found != NULL), wanted
        return (2, wanted) if found.approximate else None

    def type(self, text: str) -> SqlType:
        found = parse_type(text, self._dialect)
        assert found is not None, text
        return found

    def _result(self, result: str, types: list[SqlType], found: SqlType) -> SqlType:
        if result == "=":
            return found
        if result == "wider":
            return reduce(common_supertype, types, NULL)
        if result == "rough":
            return types[0].roughly()
        if not result.startswith("$"):
            return {"null": NULL, "?": UNKNOWN}.get(result) or self.type(result)
        argument = types[int(result[1]) - 1]
        if result.endswith("[0]"):
            return argument if argument == NULL else argument.element
        return array_of(argument) if result.endswith("[]") else argument

    def _check_parts(
        self,
        analysis: Analysis,
        name: exp.Expr,
        parameters: list[SignatureParameter],
        given: list[tuple[TypedNode, list[str]]],
    ) -> None:
        for parameter, ((node, found), words) in zip(parameters, given, strict=True):
            if parameter.choices == ("part",) and (
                node.is_string or self._parts or found == UNKNOWN
            ):
                self.check_part(analysis, name, node.name if node.is_string else words[0])

    def check_part(
        self, analysis: Analysis, where: exp.Expr, part: str, known: Collection[str] = ()
    ) -> None:
        known = known or self._parts or [name.upper() for name in self._section("parts")]
        if part and part.upper() not in known:
            hint = did_you_mean(part, known) or f"they are {listing(known)}"
            analysis.report(where, "bad-call", f"{part.upper()} is no date part", hint)

    def _refuse(
        self,
        analysis: Analysis,
        name: exp.Expr,
        call: CallSite,
        operands: list[TypedNode],
        overloads: tuple[Overload, ...],
    ) -> None:
        hint = "it takes " + " or ".join(map(str, overloads))
        sized = [p for o in overloads if (p := o.for_count(len(operands))) is not None]
        if not sized:
            count = f"{len(operands)} argument{'s' * (len(operands) != 1)}"
            analysis.report(name, "bad-call", f"{call.name.upper()} is called with {count}", hint)
            return
        misfits = [
            next(
                n
                for n, (p, o) in enumerate(zip(parameters, operands, strict=True))
                if not any(self._fit(c, o) for c in p.choices)
            )
            for parameters in sized
        ]
        node, found = operands[max(misfits)]
        given = f"{analysis.spelling(node)}, which is {found.shallow.sql(self._dialect)}"
        message = f"{call.name.upper()} cannot take {given}"
        analysis.report(node, "type-mismatch", message, hint)


@cache
def read_list(file: Path) -> dict[str, dict[str, str]]:
    """What follows each name, by section."""
    found: dict[str, dict[str, str]] = {}
    for line in re.sub(r"(?m)^#.*|\n +", " ", file.read_text(encoding="utf-8")).splitlines():
        names, colon, rest = line.partition(":")
        if line.startswith("["):
            section = found.setdefault(line.strip("[] "), {})
        elif colon:
            section.update(dict.fromkeys(names.split(), rest.strip()))
    return found


def _ordering_type(analysis: Analysis, node: exp.Expr) -> SqlType:
    if not isinstance(node.parent, exp.WithinGroup):
        return UNKNOWN
    return analysis.types.get(id(node.parent.expression.expressions[0].this), UNKNOWN).roughly()


@lru_cache(maxsize=1024)
def _overloads(text: str, choices: tuple[tuple[str, str], ...]) -> tuple[Overload, ...]:
    found = []
    for overload in text.split(";"):
        listed, _, result = overload.rpartition("->")
        for name, meaning in choices:
            listed = re.sub(rf"\b{name}\b", meaning, listed)
        parameters = (
            SignatureParameter(
                tuple(part.strip("?.").split("|")), part.endswith("?"), part.endswith("...")
            )
            for part in listed.replace(",", " ").split()
        )
        found.append(Overload(tuple(parameters), result.strip()))
    return tuple(found)


def is_windowed(node: exp.Expr) -> bool:
    while isinstance(node.parent, WRAPPERS) and node.arg_key == "this":
        node = node.parent
    return isinstance(node.parent, exp.Window) and node.arg_key == "this"
