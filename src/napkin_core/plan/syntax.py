"""How each backend spells the few statements that napkin writes around the user's queries."""

from napkin_core.project import backends
from napkin_core.project.backends import Backend
from napkin_core.sql.dialect import Merging, Syntax

_SYNTAXES = {
    backends.DUCKDB: Syntax(
        backends.DUCKDB.dialect,
        materializes_views=False,
        matches="regexp_matches({value}, {pattern})",
    ),
    backends.SQLITE: Syntax(
        backends.SQLITE.dialect,
        replaces_tables=False,
        replaces_views=False,
        materializes_views=False,
        moment="datetime({text})",
        comparable_time="datetime({})",
        day_of="date({})",
        matches="{value} REGEXP {pattern}",
    ),
    backends.POSTGRES: Syntax(backends.POSTGRES.dialect, replaces_tables=False, longest_name=63),
    backends.REDSHIFT: Syntax(
        backends.REDSHIFT.dialect,
        replaces_tables=False,
        materializes_views=False,
        distributes=True,
        merging=Merging.DELETE,
        longest_name=127,
    ),
    backends.BIGQUERY: Syntax(
        backends.BIGQUERY.dialect,
        partitions=True,
        merging=Merging.MERGE,
        as_text="CAST({} AS STRING)",
        longest_name=1024,
        matches="REGEXP_CONTAINS({value}, {pattern})",
    ),
    backends.SPARK: Syntax(
        backends.SPARK.dialect,
        materializes_views=False,
        merging=Merging.REPLACE_WHERE,
        as_text="CAST({} AS STRING)",
        matches="{value} RLIKE {pattern}",
    ),
}


def syntax_of(backend: Backend) -> Syntax:
    return _SYNTAXES[backend]
