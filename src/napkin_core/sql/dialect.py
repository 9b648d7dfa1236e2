"""The questions that napkin asks of a dialect. The defaults accept whatever some engine does."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from functools import cached_property

import sqlglot
from sqlglot import exp

from napkin_core.common.names import PLAIN_WORD, Case, Name, Part


class Family(StrEnum):
    """Types within one family meet without a cast in every engine."""

    NUMBER = auto()
    TEXT = auto()
    BOOLEAN = auto()
    DATE = auto()
    INSTANT = auto()
    TIME = auto()
    INTERVAL = auto()
    BINARY = auto()
    UUID = auto()
    JSON = auto()
    ARRAY = auto()
    STRUCT = auto()
    MAP = auto()
    OTHER = auto()


class Clause(Enum):
    """A place in a SELECT, as far as the sight of its own aliases goes."""

    SELECT = auto()
    WHERE = auto()
    GROUP = auto()
    IN_GROUP = auto()
    HAVING = auto()
    QUALIFY = auto()
    IN_ORDER = auto()
    OTHER = auto()


EVERY_CLAUSE = frozenset(Clause) - {Clause.OTHER}
Pairs = frozenset[frozenset[Family]]

# Words that some engine reserves and that sqlglot's tokenizer takes for names.
_NEEDS_NO_ESCAPE = re.compile(r"[\w. -]+")
_RESERVED = frozenset(
    "ANALYSE ASYMMETRIC AT BOTH BY CAST CHECK CONTAINS CURRENT DEFERRABLE DEFINE DO FOREIGN GROUP "
    "GROUPING GROUPS HASH IF IGNORE INITIALLY LEADING LOOKUP NEW NO NULLS OF ORDER PLACING PRIMARY "
    "PROTO RESPECT SYMMETRIC TO TRAILING TREAT USER VARIADIC WITHIN".split()
)


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str
    title: str
    tables: Case = Case.IGNORED
    columns: Case = Case.IGNORED

    aliases_in: frozenset[Clause] = EVERY_CLAUSE
    aliases_first_in: frozenset[Clause] = frozenset({Clause.HAVING})
    """Where an alias of the select list beats a column of the same name."""
    implicit_lateral: bool = True
    implicit_recursion: bool = False
    recursion_by_union: bool = False
    """With no RECURSIVE, a CTE may read itself after a UNION ALL."""
    value_tables: bool = False
    """UNNEST gives rows that are values, and `FROM alias.path` is an UNNEST."""
    paths_in_from: bool = False
    """`FROM alias.path x` gives a column `x`, with a row for each element."""
    mixed_arrays: bool = False
    """The elements of an array need no type in common."""
    fields_of_arrays: bool = False
    """A field of an array of structs is the array of that field."""
    has_structs: bool = True
    """`a.b` may be a field of the column `a`."""
    unnest_named_by_alias: bool = False
    quoted_strings: bool = False
    """A double-quoted word that is no column is text."""
    pseudo_columns: Mapping[str, str] = field(default_factory=dict)
    bare_functions: Mapping[str, str] = field(default_factory=dict)
    default_schema: str | None = None
    system_tables: str = r"(.*\.)?information_schema\..*"

    trailing_commas: bool = True
    duplicate_columns: bool = False
    free_grouping: bool = False
    """Columns outside GROUP BY may be selected."""
    grouping_by_key: bool = False
    """Grouping by a table's primary key frees its other columns."""

    refuses: Pairs = frozenset()
    """Families that may not meet in a comparison or a UNION. Other mixtures draw a warning."""
    accepts: Pairs = frozenset(
        {frozenset({Family.DATE, Family.INSTANT}), frozenset({Family.TEXT, Family.JSON})}
    )
    """Mixtures that draw no warning, unless they are refused."""
    text_literals_become: frozenset[Family] = frozenset(Family)
    strict_arguments: bool = False
    """Conditions must be boolean, and functions do not turn text into numbers or back."""
    integer_division: bool = False
    float_quotients: bool = False
    """One integer divided by another is a float."""
    fixed_scale: int = 0
    """The decimals of every NUMERIC, where that is one type."""
    plain_text: bool = True
    """Two texts are equal only if they have the same characters, and an empty one is not NULL."""
    fraction_type: str = "DECIMAL"
    """The type of the literal 1.5."""
    exact_arithmetic: bool = False
    """Whether napkin knows the very type that each operator gives."""
    unnamed_column: str = "_col{position}"
    """What an expression with no alias is called. `{function}` is the name of its outer call."""
    values_column: str = "column{number}"
    type_synonyms: Mapping[str, str] = field(default_factory=dict)
    """From sqlglot's name for a type to the one that this engine means by it."""
    sized_types: bool = True
    """Whether a length or precision survives a query."""
    user_types: bool = False
    sqlglot_knows_types: bool = False
    result_types: Mapping[str, str | Mapping[str, str]] = field(default_factory=dict)
    """By function, and then by its first argument's type; `=` keeps that type, `*` is any."""

    @cached_property
    def sqlglot(self) -> sqlglot.Dialect:
        return sqlglot.Dialect.get_or_raise(self.name)

    @property
    def is_duckdb(self) -> bool:
        return self.name == "duckdb"

    def name_of(self, text: str) -> Name:
        return Name.parse(text, self.tables)

    def quote(self, text: str) -> str:
        if _NEEDS_NO_ESCAPE.fullmatch(text):
            return f"{self.sqlglot.IDENTIFIER_START}{text}{self.sqlglot.IDENTIFIER_END}"
        return exp.to_identifier(text, quoted=True).sql(self.sqlglot)

    def literal(self, text: str) -> str:
        return exp.Literal.string(text).sql(self.sqlglot)

    def word(self, part: Part, case: Case) -> str:
        """An identifier, in quotes only where it needs them."""
        stored = case.stored(*part)
        is_plain = (
            PLAIN_WORD.fullmatch(stored) and stored.isascii() and case.stored(stored) == stored
        )
        return (
            part.text if is_plain and stored.upper() not in self._keywords else self.quote(stored)
        )

    def sql(self, name: Name) -> str:
        return ".".join(self.word(part, name.case) for part in name.parts)

    @cached_property
    def _keywords(self) -> frozenset[str]:
        parser = self.sqlglot.parser_class
        keywords = self.sqlglot.tokenizer_class.KEYWORDS
        words = {word for word, kind in keywords.items() if kind not in parser.TYPE_TOKENS}
        words |= {word.upper() for word in self.sqlglot.generator_class.RESERVED_KEYWORDS}
        return _RESERVED | words | {"ARRAY", "STRUCT", "INTERVAL", "RANGE", "ENUM", "UNION", "NULL"}


class Merging(Enum):
    """How rows are replaced all at once, where no transaction holds the whole build."""

    MERGE = auto()
    REPLACE_WHERE = auto()
    DELETE = auto()


@dataclass(frozen=True)
class Syntax:
    dialect: Dialect
    replaces_tables: bool = True
    """CREATE OR REPLACE TABLE exists, and readers see the old rows until it is committed."""
    replaces_views: bool = True
    materializes_views: bool = True
    partitions: bool = False
    """It has BigQuery's PARTITION BY and CLUSTER BY."""
    distributes: bool = False
    """It has Redshift's DISTSTYLE, DISTKEY and SORTKEY."""
    merging: Merging | None = None
    temporary_table: str = "TEMP TABLE"
    longest_name: int | None = None
    """In bytes."""
    moment: str = "CAST({text} AS {type})"
    comparable_time: str = "{}"
    day_of: str = "CAST({} AS DATE)"
    as_text: str = "CAST({} AS VARCHAR)"
    matches: str = "{value} ~ {pattern}"
