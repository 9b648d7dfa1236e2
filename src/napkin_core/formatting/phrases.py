"""The keywords, each with the neighbours that show it to be one and not a name.

A pattern is matched against the keys of the next few tokens, each followed by a blank.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

from napkin_core.formatting.model import TokenRole


class Where(Enum):
    ANYWHERE = auto()
    STATEMENT_START = auto()
    BEFORE_OPERAND = auto()
    AFTER_OPERAND = auto()
    """Here a word is a keyword or else an alias, and no operand follows an alias."""


class Phrase(NamedTuple):
    where: Where
    pattern: re.Pattern[str]
    role: TokenRole | None
    within: tuple[str, ...]
    """The first words of the clauses that it may stand in, if not in all."""
    is_operand: bool
    """What follows it is read as what follows a value."""


_FOLLOWS_A_NAME = (
    r"[,;)\]=.]|::|\$END|AS|FROM|WHERE|GROUP|ORDER|HAVING|LIMIT|QUALIFY|UNION|EXCEPT|INTERSECT|ON|"
    r"USING|JOIN|INNER|CROSS|FULL|(?:LEFT|RIGHT)(?! \()|WINDOW|AND|OR|IS|IN|THEN|ELSE|END|INTO|"
    r"[<>!]=?|<>|\|\||/"
)
_OPERAND = rf"(?!(?:{_FOLLOWS_A_NAME}) )"
_QUERY = r"(?=(?:\(|SELECT|WITH|FROM|VALUES|TABLE|\") )"
_MODIFIERS = (
    "(?:(?:OR REPLACE|TEMP|TEMPORARY|UNLOGGED|MATERIALIZED|EXTERNAL|UNIQUE|AGGREGATE|RECURSIVE) )*"
)
_OBJECT = (
    "(?:TABLE FUNCTION|TABLE|VIEW|FUNCTION|MACRO|PROCEDURE|INDEX|SCHEMA|DATABASE|SEQUENCE|TYPE) "
    "(?:IF (?:NOT )?EXISTS )?"
)
_BY_NAME = "(?:ALL |DISTINCT )?(?:BY NAME |CORRESPONDING )?"
_UNIT = "(?:YEAR|QUARTER|MONTH|WEEK|DAY|HOUR|MINUTE|SECOND|MILLISECOND|MICROSECOND)S? "
_FRAME = ("ROWS", "RANGE", "GROUPS")
_DEFINITION = ("CREATE", "ALTER", "DROP", "DECLARE")
_JOINS = "JOIN INNER LEFT RIGHT FULL CROSS NATURAL ASOF SEMI ANTI POSITIONAL"
_SET_OPERATORS = "UNION INTERSECT EXCEPT"

PHRASES: dict[str, list[Phrase]] = {}
"""By first word, in the order in which they are tried."""


def _add(
    where: Where,
    firsts: str,
    rest: str = "",
    role: TokenRole | None = None,
    within: tuple[str, ...] = (),
    is_operand: bool = False,
) -> None:
    phrase = Phrase(where, re.compile(rf"\w+ {rest}"), role, within, is_operand)
    for first in firsts.split():
        PHRASES.setdefault(first, []).append(phrase)


_ANY, _START, _BEFORE, _AFTER = Where

_add(_START, "CREATE DROP ALTER", f"{_MODIFIERS}(?:{_OBJECT})?")
_add(_START, "BEGIN START COMMIT ROLLBACK", "(?:TRANSACTION |(?=; ))", is_operand=True)
_add(_START, "END", "(?:IF |LOOP |WHILE |FOR |REPEAT |CASE )?", TokenRole.BLOCK, is_operand=True)
_add(_START, "EXCEPTION", "WHEN ERROR THEN ", TokenRole.BLOCK)
_add(_START, "BEGIN LOOP ELSE", "", TokenRole.BLOCK)
_add(_START, "IF ELSEIF WHILE FOR", _OPERAND)
_add(_START, "DECLARE SET CALL ASSERT RETURN GRANT REVOKE COPY ANALYZE EXPLAIN", _OPERAND)
_add(_START, "EXECUTE", "IMMEDIATE ")
_add(_START, "TRUNCATE", "(?:TABLE )?")
_add(_START, "MERGE", f"(?:INTO )?{_OPERAND}", TokenRole.CLAUSE)
_add(_ANY, "THEN DO", "", TokenRole.BLOCK, ("IF", "ELSEIF", "WHILE", "FOR"))
_add(_AFTER, "BEGIN", f"(?:ATOMIC )?{_OPERAND}", TokenRole.BLOCK, ("CREATE",))
_add(_ANY, "INSERT", "(?:OR (?:REPLACE|IGNORE) )?(?:INTO|OVERWRITE) ", TokenRole.CLAUSE)
_add(_ANY, "DELETE", "FROM ", TokenRole.CLAUSE, ("WITH", "$START"))
_add(_ANY, "INSERT UPDATE DELETE", _OPERAND, TokenRole.CLAUSE, ("WITH", "$START"))
_add(_BEFORE, "INSERT UPDATE DELETE", "(?:SET |ROW )?", None, ("WHEN",))
_add(_AFTER, "SET", _OPERAND, TokenRole.CLAUSE, ("UPDATE",))
_add(_AFTER, "ON", r"CONFLICT (?=\(|DO|ON)", TokenRole.CLAUSE)
_add(_ANY, "DO", "(?:NOTHING|UPDATE SET) ")
_add(
    _ANY, "WHEN", "(?:NOT )?MATCHED (?:BY (?:SOURCE|TARGET) )?", TokenRole.CLAUSE, ("USING", "WHEN")
)
_add(_AFTER, "USING", _OPERAND, TokenRole.CLAUSE, ("MERGE", "DELETE"))

_add(_ANY, "SELECT", r"(?:DISTINCT (?:ON )?|ALL )?(?:AS (?:STRUCT|VALUE) )?", TokenRole.CLAUSE)
_add(_AFTER, "WITH", "(?:ORDINALITY|OFFSET|TIES|(?:NO )?DATA(?! AS| \\()) ", is_operand=True)
_add(_AFTER, "WITH WITHOUT", "TIME ZONE ", is_operand=True)
_add(
    _ANY, "WITH", r"(?:RECURSIVE )?(?=\S+ (?:AS (?:\(|NOT|MATERIALIZED)|\()|\" )", TokenRole.CLAUSE
)
_add(_ANY, "IS", "(?:NOT )?DISTINCT FROM ", TokenRole.COMPARISON)
_add(_ANY, "FROM WHERE HAVING", "", TokenRole.CLAUSE)
_add(_ANY, "GROUP ORDER", "BY ALL (?=[,;)$A-Z])", TokenRole.CLAUSE, is_operand=True)
_add(_ANY, "GROUP ORDER PARTITION CLUSTER DISTRIBUTE SORT", "BY ", TokenRole.CLAUSE)
_add(_ANY, "WINDOW", r"(?=\S+ AS \( )", TokenRole.CLAUSE)
_add(_AFTER, "QUALIFY LIMIT RETURNING", _OPERAND, TokenRole.CLAUSE)
_add(_ANY, "LIMIT", "(?=0 )", TokenRole.CLAUSE)
_add(_AFTER, "OFFSET", _OPERAND)
_add(_AFTER, "FETCH", "(?:FIRST|NEXT) ", TokenRole.CLAUSE)
_add(_ANY, "ROW ROWS", "ONLY ", None, ("FETCH",), True)
_add(_ANY, "VALUES", r"(?=\( )", TokenRole.CLAUSE, ("$START", "INSERT", "CREATE", "UNION"))
_add(_ANY, "VALUES", r"(?=\( )", None, ("WHEN", "FROM"))
_add(_ANY, "FULL LEFT INNER OUTER", f"(?:OUTER )?UNION {_BY_NAME}", TokenRole.SET_OPERATOR)
_add(
    _ANY,
    _SET_OPERATORS,
    r"(?!\( (?!SELECT |WITH |\( ))" + _BY_NAME + _QUERY,
    TokenRole.SET_OPERATOR,
)
_add(_ANY, "UNION", _BY_NAME, TokenRole.SET_OPERATOR)
_add(_ANY, "JOIN", "(?:LATERAL )?", TokenRole.JOIN)
_add(
    _AFTER,
    _JOINS,
    "(?:(?:INNER|LEFT|RIGHT|FULL|OUTER|SEMI|ANTI) )*JOIN (?:LATERAL )?",
    TokenRole.JOIN,
)
_add(_AFTER, "LATERAL", "VIEW (?:OUTER )?", TokenRole.JOIN)
_add(_ANY, "ON", "", TokenRole.CONDITION, ("FROM", "USING"))
_add(_AFTER, "USING", r"(?=\( )", TokenRole.CONDITION, ("FROM",))
_add(_AFTER, "EXCEPT EXCLUDE REPLACE RENAME", r"(?=\( )", None, ("SELECT",))
_add(_AFTER, "PIVOT UNPIVOT", r"(?:(?:INCLUDE|EXCLUDE) NULLS )?(?=\( )", None, ("FROM",))
_add(_AFTER, "TABLESAMPLE", _OPERAND)
_add(_BEFORE, "LATERAL", r"(?=\( |\w+ \( )", None, ("FROM",))
_add(_BEFORE, "ROLLUP CUBE", r"(?=\( )", None, ("GROUP",))
_add(_BEFORE, "GROUPING", "SETS ", None, ("GROUP",))

_BOUND = r"(?=BETWEEN |UNBOUNDED |CURRENT ROW |\S+ PRECEDING )"
_add(_AFTER, " ".join(_FRAME), _BOUND, TokenRole.CLAUSE, ("ORDER", "PARTITION", "OVER"))
_add(_BEFORE, " ".join(_FRAME), _BOUND, TokenRole.CLAUSE, ("OVER",))
_add(_ANY, "UNBOUNDED", "(?:PRECEDING|FOLLOWING) ", None, _FRAME, True)
_add(_ANY, "CURRENT", "ROW ", None, _FRAME, True)
_add(_AFTER, "PRECEDING FOLLOWING", "", None, _FRAME, True)
_add(_AFTER, "ASC DESC", "", None, ("ORDER", "SORT"), True)
_add(_AFTER, "NULLS", "(?:FIRST|LAST) ", is_operand=True)
_add(_AFTER, "IGNORE RESPECT", "NULLS ", is_operand=True)
_add(_AFTER, "WITHIN", "GROUP ")
_add(_AFTER, "FILTER", r"(?=\( WHERE )")
_add(_AFTER, "AT", "TIME ZONE ")
_add(_AFTER, "OVER ESCAPE COLLATE FOR", _OPERAND)

_add(_ANY, "OR", "", TokenRole.OR)
_add(_ANY, "AND", "", TokenRole.AND)
_add(_AFTER, "NOT", "(?:LIKE|ILIKE|SIMILAR TO|BETWEEN) ", TokenRole.COMPARISON)
_add(_AFTER, "LIKE ILIKE", _OPERAND, TokenRole.COMPARISON)
_add(_AFTER, "SIMILAR", "TO ", TokenRole.COMPARISON)
_add(_ANY, "BETWEEN", _OPERAND, TokenRole.COMPARISON)
_add(_BEFORE, "NOT", r"MATERIALIZED (?=\( )")
_add(_BEFORE, "MATERIALIZED", r"(?=\( )", None, ("WITH",))
_add(_BEFORE, "EXISTS ANY ALL SOME", r"(?=\( (?:SELECT|WITH|FROM) )")
_add(_BEFORE, "CAST TRY_CAST SAFE_CAST EXTRACT UNNEST", r"(?=\( )", TokenRole.CALL)
_add(_BEFORE, "INTERVAL", f"(?=[0'] |- 0 |\\S+ {_UNIT})")
_add(_ANY, "NULL TRUE FALSE", is_operand=True)
_add(_ANY, "AS NOT IN IS ON DISTINCT INTO CASE WHEN THEN ELSE")

_add(_ANY, "PRIMARY FOREIGN", "KEY ", is_operand=True)
_add(_AFTER, "DEFAULT REFERENCES RETURNS LANGUAGE USING", _OPERAND, None, _DEFINITION)
_add(_AFTER, "OPTIONS", r"(?=\( )", TokenRole.CALL, (*_DEFINITION, "PARTITION", "CLUSTER"))
_add(_AFTER, "CASCADE UNIQUE", r"(?=[,;)] |\$END )", None, _DEFINITION, True)
_add(
    _AFTER,
    "ADD DROP ALTER RENAME",
    "(?:COLUMN|CONSTRAINT|TO) (?:IF (?:NOT )?EXISTS )?",
    None,
    ("ALTER",),
)
_add(_BEFORE, "CONSTRAINT", r"(?=\S+ (?:PRIMARY|FOREIGN|UNIQUE|CHECK) )", None, _DEFINITION)

UNIT = re.compile(_UNIT)
