"""Turns a checks.sql into assertions."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from napkin_core.authoring.init.bqetl.metadata import DAY
from napkin_core.authoring.init.bqetl.tree import Folder, Tree
from napkin_core.common.files import read_text
from napkin_core.common.mapped_text import Text
from napkin_core.common.names import PLAIN_WORD
from napkin_core.diagnostics import InputError, Place
from napkin_core.sql.dialects.bigquery import BIGQUERY
from napkin_core.sql.parser.script import Script
from napkin_core.sql.parser.statements import StatementKind
from napkin_core.sql.parser.tokens import outermost, parameters, word

Assertion = dict[str, Any]
Assertions = list[Assertion]

_MARKER = re.compile(r"(?im)^[ \t]*#(fail|warn)\b")
_CALL = "\ue000{}\ue001"
_CALLS = re.compile(_CALL.format(r"(\d+)"))
_LEFT_OUT = "Checks that have no assertion"


class _Macros:
    """bqetl's macros by their names and arguments. Each gives the assertions that say the same."""

    def __init__(self, table: str) -> None:
        self._table = table

    def not_null(self, columns: Any, where: str | None = None) -> Assertions:
        plain = [name for name in _listed(columns) if PLAIN_WORD.fullmatch(name)]
        others = [{"expression": f"{c} IS NOT NULL"} for c in _listed(columns) if c not in plain]
        return _only(where, {"not_null": plain}, *others) if plain else _only(where, *others)

    def is_unique(self, columns: Any, where: str | None = None) -> Assertions:
        names = _listed(columns)
        if all(map(PLAIN_WORD.fullmatch, names)):
            return _only(where, {"unique": names})
        groups = f"GROUP BY {', '.join(names)} HAVING COUNT(*) > 1"
        return [{"sql": f"SELECT COUNT(*) AS times {self._rows(where)} {groups}"}]

    def min_row_count(self, threshold: Any = 1, where: str | None = None) -> Assertions:
        return _only(where, {"row_count": {"min": max(int(threshold), 0)}})

    def in_range(
        self, columns: Any, min: Any = None, max: Any = None, where: str | None = None
    ) -> Assertions:
        bounds = [f"{sign} {end}" for sign, end in ((">=", min), ("<=", max)) if end is not None]
        tests = (f"{name} {bound}" for name in _listed(columns) for bound in bounds)
        return _only(where, *({"expression": test} for test in tests))

    def accepted_values(self, column: str, values: Any, where: str | None = None) -> Assertions:
        allowed = [values] if isinstance(values, str) else values
        texts = (BIGQUERY.literal(v) if isinstance(v, str) else str(v) for v in allowed)
        return _only(where, {"expression": f"{column} IN ({', '.join(texts)})"})

    def value_length(
        self, column: str, expected_length: int, where: str | None = None
    ) -> Assertions:
        return _only(where, {"expression": f"LENGTH({column}) = {expected_length}"})

    def matches_pattern(
        self,
        column: str,
        pattern: str,
        where: str | None = None,
        threshold_fail_percentage: float = 0,
        message: str | None = None,
    ) -> Assertions:
        test = f"REGEXP_CONTAINS({column}, {BIGQUERY.literal(pattern)})"
        if not threshold_fail_percentage:
            return _only(where, {"expression": test})
        share = f"SELECT 100 * COUNTIF(NOT {test}) / GREATEST(COUNT(*), 1) AS percent_unmatched"
        limit = f"percent_unmatched > {threshold_fail_percentage}"
        return [{"sql": f"SELECT * FROM ({share} {self._rows(where)}) WHERE {limit}"}]

    def row_count_within_past_partitions_avg(
        self, number_of_days: int, threshold_percentage: float, partition_field: str = DAY
    ) -> Assertions:
        day, column = f"@{partition_field}", f"DATE({partition_field})"
        recent = f"{column} BETWEEN DATE_SUB({day}, INTERVAL {number_of_days + 1} DAY) AND {day}"
        counts = f"SELECT {column} AS day, COUNT(*) AS n {self._rows(recent)} GROUP BY 1"
        both = f"SUM(IF(day = {day}, n, NULL)) AS today, AVG(IF(day < {day}, n, NULL)) AS usual"
        is_off = f"100 * ABS(today - usual) > {threshold_percentage} * usual"
        return [{"sql": f"SELECT * FROM (SELECT {both} FROM ({counts})) WHERE {is_off}"}]

    def _rows(self, where: str | None) -> str:
        return f"FROM {self._table}" + (f" WHERE {where}" if where else "")


def assertions_in(tree: Tree, folder: Folder) -> Iterator[Assertion]:
    path = folder.path / "checks.sql"
    try:
        text, calls = _rendered(folder, read_text(path))
    except InputError as error:
        tree.note_unreadable(error)
        return
    except Exception as error:  # A template can raise whatever Python can.
        tree.omit(_LEFT_OUT, f"{tree.relative(path)}: {error}")
        return
    pieces = ["fail", *_MARKER.split(text)]
    for marker, piece in zip(pieces[::2], pieces[1::2], strict=True):
        found: list[Assertion | str] = []
        for number, part in enumerate(_CALLS.split(piece)):
            found += calls[int(part)] if number % 2 else _queries(folder, part)
        for item in found:
            if isinstance(item, str):
                tree.omit(_LEFT_OUT, f"{tree.relative(path)}: {item}")
            else:
                yield item | ({"severity": "warn"} if marker.lower() == "warn" else {})


def _rendered(folder: Folder, source: str) -> tuple[str, list[list[Assertion | str]]]:
    """The text with a numbered mark for each call of a macro, and what each call gave."""
    calls: list[list[Assertion | str]] = []
    macros = _Macros(BIGQUERY.sql(folder.name))

    def recording(name: str) -> Callable[..., str]:
        def call(*arguments: Any, **named: Any) -> str:
            macro = getattr(macros, name, None)
            calls.append(macro(*arguments, **named) if macro else [f"the macro {name}"])
            return _CALL.format(len(calls) - 1)

        return call

    environment = SandboxedEnvironment(undefined=jinja2.StrictUndefined)
    tree = environment.parse(source)
    own = {macro.name for macro in tree.find_all(jinja2.nodes.Macro)} | set(environment.globals)
    called = (call.node for call in tree.find_all(jinja2.nodes.Call))
    names = {node.name for node in called if isinstance(node, jinja2.nodes.Name)} - own
    values = zip(("project_id", "dataset_id", "table_name"), folder.path.parts[-3:], strict=True)
    variables = {name: recording(name) for name in names} | dict(values)
    return environment.from_string(tree).render(variables, is_init=lambda: False), calls


def _queries(folder: Folder, sql: str) -> Iterator[Assertion | str]:
    try:
        script = Script(Text.made_at(sql, Place(folder.path)), BIGQUERY)
    except InputError as error:
        yield error.diagnostics[0].message
        return
    others = (s for s in script.statements if s.kind is not StatementKind.QUERY)
    if any(word(statement.tokens[0]) != "ASSERT" for statement in others):
        yield "a script"
        return
    for statement in script.statements:
        tokens = statement.tokens
        folder.query.parameters |= {t.text[1:].lower() for t in parameters(tokens, script.text)}
        if statement.kind is StatementKind.QUERY:
            yield {"must_run": sql[slice(*statement.extent)]}
        elif len(tokens) > 1:
            end = next((i for i in outermost(tokens, 2) if word(tokens[i]) == "AS"), len(tokens))
            test = sql[tokens[1].start : tokens[end - 1].end + 1]
            yield {"sql": f"SELECT * FROM (SELECT ({test}) AS holds) WHERE holds IS NOT TRUE"}


def _listed(columns: Any) -> list[str]:
    names = [columns] if isinstance(columns, str) else map(str, columns)
    return [name.strip("`") if re.fullmatch(r"`\w+`", name) else name for name in names]


def _only(where: str | None, *assertions: Assertion) -> Assertions:
    return [assertion | ({"where": str(where)} if where else {}) for assertion in assertions]
