"""Finds the CTEs that nothing reads, and those that repeat an earlier one."""

from collections import Counter
from collections.abc import Hashable, Iterator

from sqlglot import exp
from sqlglot.tokenizer_core import Token

from napkin_core.authoring.optimize.drafts import Waste
from napkin_core.authoring.optimize.readers import Ctes, is_steady, name_of, place_of
from napkin_core.common.mapped_text import Edit
from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.scopes import VisibleColumn
from napkin_core.sql.dialect import Family
from napkin_core.sql.parser.tokens import word

_MIRRORED: dict[type, type[exp.Expr]] = {exp.GT: exp.LT, exp.GTE: exp.LTE}
_EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ)
_SAY_NOTHING = frozenset(["(", ")", ".", ",", "AS", "<", ">", "<=", ">=", "<>", "!="])


def unused_ctes(ctes: Ctes) -> Iterator[Waste]:
    for cte in ctes.all:
        is_read = any(not _is_inside(reader, cte) for reader in ctes.readers_of(cte))
        if not is_read and not ctes.is_obscure(cte):
            message = f"nothing reads the CTE {name_of(cte).name}"
            yield from _removal(ctes, cte, "unused-cte", message)


def _is_inside(node: exp.Expr | None, cte: exp.CTE) -> bool:
    while node is not None and node is not cte:
        node = node.parent
    return node is cte


def _removal(ctes: Ctes, cte: exp.CTE, code: str, message: str, *renames: Edit) -> Iterator[Waste]:
    assert cte.parent is not None and cte.index is not None
    if listing := ctes.listing_of(cte.parent):
        yield Waste(code, message, place_of(name_of(cte)), listing, cte.index, renames)


def duplicated_ctes(ctes: Ctes) -> Iterator[Waste]:
    analysis, names = ctes.analysis, Counter(name_of(cte).name.lower() for cte in ctes.all)
    seen: dict[Hashable, exp.CTE] = {}
    for cte in ctes.all:
        body = ctes.body_of(cte)
        text = analysis.text.value[body[0].start : body[-1].end + 1] if body else ""
        if not body or ctes.is_obscure(cte) or not is_steady(cte.this, text):
            continue
        first = seen.setdefault((id(cte.parent), _Form(analysis, cte).of_all(body)), cte)
        if first is not cte and names[name_of(first).name.lower()] == 1:
            message = f"the CTEs {name_of(first).name} and {name_of(cte).name} are the same query"
            renames = (_redirected(analysis, reader, first) for reader in ctes.readers_of(cte))
            yield from _removal(ctes, cte, "duplicate-cte", message, *renames)


def _redirected(analysis: Analysis, reader: exp.Expr, cte: exp.CTE) -> Edit:
    """The old name stays as an alias wherever anything could depend on it."""
    start, end = place_of(reader.this)
    new, old = analysis.text.value[slice(*place_of(name_of(cte)))], analysis.text.value[start:end]
    select = reader.parent_select
    if not isinstance(reader, exp.Table) or reader.args.get("alias") or select is None:
        return Edit(start, end, new)
    names = (reader.name.lower(), name_of(cte).name.lower())
    own = (part for part in select.iter_expressions() if part.arg_key != "with_")
    mentions = [n for part in own for n in part.find_all(exp.Identifier) if n.name.lower() in names]
    return Edit(start, end, new if len(mentions) == 1 else f"{new} AS {old}")


class _Form:
    """A value that two CTEs share only if they give the same rows under the same names."""

    def __init__(self, analysis: Analysis, cte: exp.CTE) -> None:
        self._analysis = analysis
        self._cte = cte
        sources = (node for node in cte.this.dfs() if id(node) in analysis.relations)
        self._numbers = {id(node): number for number, node in enumerate(sources)}
        self._are_all_resolved = all(map(self._slots, cte.this.find_all(exp.Column)))

    def of_all(self, body: list[Token]) -> Hashable:
        cte, output = self._cte, self._analysis.outputs.get(id(self._cte))
        names = id(cte) if output is None else tuple(field.name for field in output.fields)
        settings = sorted((k, str(v)) for k, v in cte.args.items() if k not in ("this", "alias"))
        return names, tuple(settings), self._words(body), self._of(cte.this)

    def _words(self, body: list[Token]) -> Hashable:
        """The parser reads some different functions and types as one."""
        starts = {name.meta_get("start") for name in self._cte.find_all(exp.Identifier)}
        tokens = (token for token in body if token.start not in starts)
        spelt = (word(t) or self._analysis.text.value[t.start : t.end + 1] for t in tokens)
        return tuple(sorted(text for text in spelt if text not in _SAY_NOTHING))

    def _slots(self, column: exp.Expr) -> Hashable:
        use = self._analysis.uses.get(id(column))
        if use is None or not isinstance(use.target, VisibleColumn):
            return None
        slots = tuple((self._numbers.get(id(r.node), id(r)), f.keys) for r, f in use.target.slots)
        return slots, tuple(member.name for member in use.members)

    def _of(self, value: object) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(self._of, value))}]"
        if not isinstance(value, exp.Expr):
            return repr(value)
        if isinstance(value, exp.Paren):
            return self._of(value.this)
        if isinstance(value, exp.Identifier):
            analysis = self._analysis
            return repr(value.name if analysis.dialect.value_tables else analysis.key(value))
        if isinstance(value, exp.Column) and self._are_all_resolved:
            return repr(self._slots(value))
        if isinstance(value, exp.And | exp.Or):
            return f"{value.key}{sorted(map(self._of, value.flatten()))}"
        if type(value) in _MIRRORED and self._commutes(value):
            return self._pair(_MIRRORED[type(value)].key, value.expression, value.this)
        if isinstance(value, exp.LT | exp.LTE):
            return self._pair(value.key, value.this, value.expression)
        if isinstance(value, (exp.Mul, exp.Add, *_EQUALITIES)) and self._commutes(value):
            return f"{value.key}{sorted(map(self._of, [value.this, value.expression]))}"
        return self._plain(value)

    def _pair(self, key: str, left: exp.Expr, right: exp.Expr) -> str:
        return f"{key}({self._of(left)}, {self._of(right)})"

    def _commutes(self, node: exp.Expr) -> bool:
        """In some dialects + joins texts, and the left text's collation decides a comparison."""
        types = [self._analysis.types.get(id(side)) for side in (node.this, node.expression)]
        has_number = any(each and each.family is Family.NUMBER for each in types)
        if isinstance(node, exp.Add):
            return has_number or self._analysis.dialect.strict_arguments
        is_collated = node.find(exp.Collate) or self._analysis.dialect.dynamic_types
        return isinstance(node, exp.Mul) or has_number or not is_collated

    def _plain(self, node: exp.Expr) -> str:
        args = {key: value for key, value in node.args.items() if value not in (None, [])}
        relation = self._analysis.relations.get(id(node))
        if relation and (relation.cte or relation.table):
            table = relation.table and relation.table[0]
            args["this"] = id(relation.cte) if relation.cte else str(table)
            args.pop("db", None)
            if self._are_all_resolved and "alias" in args and not args["alias"].columns:
                del args["alias"]
        return f"{node.key}({', '.join(f'{k}={self._of(v)}' for k, v in sorted(args.items()))})"
