"""SQL types, by their names."""

from napkin_core.sql.dialects.postgres import POSTGRES
from napkin_core.sql.duckdb_dialect import DUCKDB
from napkin_core.sql.types.sql_type import parse_type


def type_of(name):
    """DuckDB's own dialect ignores the length of a VARCHAR."""
    return parse_type(name, POSTGRES if name.startswith("varchar") else DUCKDB)
