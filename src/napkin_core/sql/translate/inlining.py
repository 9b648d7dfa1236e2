"""Writes out each call of a macro, as DuckDB would when it binds the query."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from sqlglot import exp

from napkin_core.sql.translate.faithful.templates import spliced
from napkin_core.sql.translate.state import MOST_COPIED, size_of
from napkin_core.sql.translate.writes import NoForm


class Macro(NamedTuple):
    parameters: list[str]
    body: str
    """It calls no other macro."""


def inline_macros(tree: exp.Expr, macros: Mapping[str, Macro]) -> None:
    calls = [node for node in tree.dfs() if isinstance(node, exp.Anonymous)] if macros else []
    copied = 0
    for call in reversed(calls):
        if call.name not in macros:
            continue
        parameters, body = macros[call.name]
        arguments = dict(zip(parameters, call.expressions, strict=True))
        pieces: list[str | exp.Expr] = []
        for piece in re.split(rf"\b({call.name}_\d+)\b", body.removeprefix("TABLE ")):
            if piece not in arguments:
                pieces.append(piece)
                continue
            copied += size_of(arguments[piece])
            if copied > MOST_COPIED:
                raise NoForm("it nests too many calls of routines")
            pieces.append(exp.Paren(this=arguments[piece].copy()))
        call.replace(exp.Paren(this=spliced(*pieces)))
