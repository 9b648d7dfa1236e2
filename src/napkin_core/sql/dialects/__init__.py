"""The built-in dialects.

A dialect's folder has its traits in `__init__.py`, and beside that its function signatures, its
grammar, its validator and its emulation, which are loaded when they are first used. DuckDB's
dialect is in ../duckdb_dialect.py.
"""

from napkin_core.sql.dialect import Dialect
from napkin_core.sql.dialects.bigquery import BIGQUERY
from napkin_core.sql.dialects.databricks import DATABRICKS
from napkin_core.sql.dialects.generic import MYSQL, ORACLE, TSQL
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


def napkin_dialects() -> tuple[Dialect, ...]:
    """Implements the hook. It has no decorator, so that `napkin format` need not import pluggy."""
    return BUILT_IN
