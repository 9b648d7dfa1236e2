"""How large a macro is once DuckDB has pasted in its arguments and the macros that it calls.

An argument is pasted wherever it is used, so nested calls grow as a power, and DuckDB's limits on
time and memory do not hold while it pastes.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

MOST_TOKENS = 300_000

_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|\w+\(?|[][(){},]""")


class MacroExpansion(NamedTuple):
    tokens: int
    uses: Sequence[int]
    """Of each parameter."""


def pasted(
    body: str, parameters: Sequence[str], macros: Mapping[str, MacroExpansion]
) -> MacroExpansion:
    counts, tokens = Counter[str](), 0
    # For each open bracket, how often its present item is pasted, and then each later one.
    brackets = [[1]]
    for token in _TOKEN.findall(body.lower()):
        copies = brackets[-1][0]
        counts[token] += copies
        tokens += copies
        if token.endswith("(") and (macro := macros.get(token[:-1])):
            tokens += copies * macro.tokens
            brackets.append([copies * uses for uses in macro.uses] or [copies])
        elif token[-1] in "([{":
            brackets.append([copies])
        elif token in ")]}" and brackets[1:]:
            brackets.pop()
        elif token == "," and brackets[-1][1:]:
            del brackets[-1][0]
    return MacroExpansion(tokens, [counts[name] for name in parameters])
