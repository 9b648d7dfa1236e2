"""A script's statements are jobs of their own, so each is sent with what it needs of the earlier.

Variables are kept in a table between jobs: working them out again might give other values.
"""

import re
from collections.abc import Callable
from itertools import takewhile

from napkin_core.dialects.known import BIGQUERY
from napkin_core.sql.statements import StatementKind
from napkin_core.sql.tokens import word
from napkin_core.warehouses.stand_ins import only_statement, traced

_DEFINES = re.compile(r"(?is)\s*(declare|set|create\s+(or\s+replace\s+)?temp\w*\s.*?function)\b")


class Preamble:
    def __init__(self) -> None:
        self._variables: dict[str, str] = {}
        """Each with the statement that declares it again."""
        self._settings: list[str] = []
        self._functions: dict[str, str] = {}

    def before(self, sql: str) -> str:
        functions: list[str] = []
        for name, definition in reversed(self._functions.items()):
            if _mentions(" ".join([sql, *functions]), name):
                functions.insert(0, definition)
        text = " ".join([sql, *functions])
        declarations = [each for name, each in self._variables.items() if _mentions(text, name)]
        # Declarations come first in a script.
        rest = [] if sql.lstrip().upper().startswith("DECLARE") else [*self._settings, *functions]
        return "".join(f"{statement};\n" for statement in [*declarations, *rest])

    def take(self, sql: str, store: Callable[[str, str], tuple[str, list[str]]]) -> bool:
        """False for a statement that defines nothing.

        `store` runs a statement and then a query, and gives the table that has the result,
        with its types.
        """
        statement = only_statement(traced(sql), BIGQUERY) if _DEFINES.match(sql) else None
        if statement is None or statement.kind not in (
            StatementKind.FUNCTION,
            StatementKind.VARIABLE,
        ):
            return False
        if statement.subject:
            self._functions[statement.subject.name.last.text] = sql
        elif re.match(r"(?i)\s*set\s+@@", sql):
            self._settings.append(sql)
        else:
            tokens = statement.tokens[1:]
            if word(statement.tokens[0]) == "SET":
                named = [t.text for t in takewhile(lambda token: token.text != "=", tokens)]
            else:
                pairs = zip(tokens[1::2], tokens[2::2], strict=False)
                listed = takewhile(lambda pair: pair[0].text == ",", pairs)
                named = [token.text for token in (*tokens[:1], *(name for _, name in listed))]
            names = [name.lower() for name in named if name not in ("(", ",", ")")]
            values = ", ".join(f"`{name}` AS napkin_{name}" for name in names)
            table, types = store(sql, f"SELECT {values}")
            for name, text in zip(names, types, strict=True):
                value = f"(SELECT napkin_{name} FROM {table})"
                self._variables[name] = f"DECLARE `{name}` {text} DEFAULT {value}"
        return True


def _mentions(sql: str, name: str) -> bool:
    return bool(re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", sql))
