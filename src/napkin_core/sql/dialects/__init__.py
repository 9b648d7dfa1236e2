"""The built-in dialects, and the search for a dialect by its name.

A dialect's folder has its traits in `__init__.py`, and beside that its function signatures, its
grammar, its validator and its emulation, which are loaded when they are first used. DuckDB's
dialect is in ../duckdb_dialect.py.
"""

from collections.abc import Iterable

from napkin_core.common.errors import UsageError
from napkin_core.diagnostics import did_you_mean
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.dialects.bigquery import BIGQUERY
from napkin_core.sql.dialects.databricks import DATABRICKS
from napkin_core.sql.dialects.generic import MYSQL, ORACLE, TSQL, from_sqlglot, sqlglot_names
from napkin_core.sql.dialects.postgres import POSTGRES
from napkin_core.sql.dialects.redshift import REDSHIFT
from napkin_core.sql.dialects.snowflake import SNOWFLAKE
from napkin_core.sql.dialects.spark import SPARK
from napkin_core.sql.dialects.sqlite import SQLITE
from napkin_core.sql.dialects.trino import ATHENA, PRESTO, TRINO
from napkin_core.sql.duckdb_dialect import DUCKDB

BUILT_IN = (
    *(ATHENA, BIGQUERY, DATABRICKS, DUCKDB, MYSQL, ORACLE, POSTGRES, PRESTO),
    *(REDSHIFT, SNOWFLAKE, SPARK, SQLITE, TRINO, TSQL),
)
_OTHER_SPELLINGS = {"postgresql": "postgres"}


def napkin_dialects() -> Iterable[Dialect]:
    """Implements the hook. It has no decorator, so that `napkin format` need not import pluggy."""
    return BUILT_IN


def find_dialect(text: str, known: Iterable[Dialect] = BUILT_IN) -> Dialect | None:
    """Returns the known dialect of this name, or else a generic one if sqlglot has the name."""
    name = text.lower().removeprefix("napkin.")
    name = _OTHER_SPELLINGS.get(name, name)
    return next((dialect for dialect in known if dialect.name == name), None) or from_sqlglot(name)


def dialect_named(text: str, known: Iterable[Dialect] = BUILT_IN) -> Dialect:
    """Finds a dialect that the command line names, or raises a UsageError."""
    if found := find_dialect(text, known):
        return found
    raise UsageError(f'there is no dialect "{text}"; {unknown_dialect_hint(text, known)}')


def unknown_dialect_hint(text: str, known: Iterable[Dialect] = BUILT_IN) -> str:
    names = sorted({*sqlglot_names(), *(dialect.name for dialect in known)})
    return did_you_mean(text, names) or f"the dialects are {', '.join(names)}"
