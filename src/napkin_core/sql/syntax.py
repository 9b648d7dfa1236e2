"""How napkin spells the SQL that it writes itself, for each engine that it runs on."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from napkin_core.sql.dialect import Family

TO_CHAR_CODES = {"Y": "YYYY", "m": "MM", "d": "DD", "H": "HH24", "M": "MI", "S": "SS", "b": "Mon"}
"""What TO_CHAR calls each of strftime's fields."""


class Merging(Enum):
    """The statement that replaces rows at once, where no transaction holds the whole build."""

    MERGE = auto()
    REPLACE_WHERE = auto()
    DELETE = auto()


class Syntax(NamedTuple):
    """The statements and expressions that an engine offers. Texts are `str.format` templates."""

    # The statements that napkin writes around the user's queries.
    replaces_tables: bool = True
    """CREATE OR REPLACE TABLE exists, and readers see the old rows until it is committed."""
    replaces_views: bool = True
    materializes_views: bool = True
    partitions: bool = False
    """Tables have BigQuery's PARTITION BY and CLUSTER BY."""
    distributes: bool = False
    """Tables have Redshift's DISTSTYLE, DISTKEY and SORTKEY."""
    merging: Merging | None = None
    temporary_table: str = "TEMP TABLE"
    longest_name: int | None = None
    """The most bytes in a table's name."""
    has_wildcard_tables: bool = False
    text_type: str = "TEXT"
    stored_as_text: frozenset["Family"] = frozenset()
    """The families of types that the engine lacks."""

    # Expressions in time windows, audits and profiles.
    moment: str = "CAST({text} AS {type})"
    comparable_time: str = "{}"
    day_of: str = "CAST({} AS DATE)"
    as_text: str = "CAST({} AS VARCHAR)"
    matches: str = "{value} ~ {pattern}"
    substring: str = "substr"
    printed: Mapping["Family", str] = {}
    """A value as text, for the families that cannot be cast to it."""
    epoch_seconds: str = "CASE WHEN isfinite({0}) THEN extract(epoch FROM {0}) END"
    finite_number: str = (
        "CASE WHEN isfinite(TRY_CAST({0} AS DOUBLE)) THEN TRY_CAST({0} AS DOUBLE) END"
    )

    # Expressions in the user's SQL of another dialect, which transpile/portable rewrites.
    error: str | None = None
    """Raises `{message}`. It may read `{value}`, so that no planner raises it early."""
    whole_quotient: str = "{} / {}"
    remainder: str = "{} % {}"
    shifted_time: str = "{moment} + {amount} * INTERVAL '1 {unit}'"
    days_between: str = "{0} - {1}"
    date_as_text: str | None = None
    date_format: str = "to_char({moment}, '{code}')"
    date_codes: Mapping[str, str] = TO_CHAR_CODES
    position: str = "strpos"
    trim: str = "{function}({value}, {characters})"
    trim_both: str = "trim"
    string_agg: str | None = None
    functions: frozenset[str] = frozenset()
    """The rarer functions that are known to give the same answers as in other engines."""
    rounds_floats: Literal["to even", "away from zero"] | None = "away from zero"
    truncates_numbers: bool = True
    has_filter: bool = True
    has_qualify: bool = False
    has_lateral: bool = False
    has_quantifiers: bool = False
    """A value may be compared with ANY or ALL of a subquery."""
    has_intervals: bool = False
    """An interval keeps months, days and microseconds apart, as DuckDB's does."""
    has_ilike: bool = False
    extracts_every_field: bool = False
    """EXTRACT knows `dow`, `doy` and `week`."""
    greatest_skips_nulls: bool = True
    null_on_math_errors: bool = False
    """A division by zero, or the root of a negative number, may give NULL or NaN."""
    collates_by_locale: bool = False
    """The order and case of text follow the database's locale, unless COLLATE "C" is written."""
    has_session_zone: bool = False
    """A cast to or from an instant follows the reader's time zone, unless it names another."""
    needs_exact_types: bool = False
    """No BIGINT passes for an INT argument, and a bare NULL in a UNION may be taken for text."""


def below_infinity(float_type: str) -> str:
    """Returns a `finite_number` template for an engine that has no ISFINITE."""
    number = f"CAST({{0}} AS {float_type})"
    return f"CASE WHEN abs({number}) < CAST('Infinity' AS {float_type}) THEN {number} END"
