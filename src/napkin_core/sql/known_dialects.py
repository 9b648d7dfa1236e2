"""The dialects whose rules napkin knows. Any other of sqlglot's gets lenient defaults."""

from dataclasses import replace
from functools import cache
from itertools import combinations, product

import sqlglot
from sqlglot.dialects import DIALECT_MODULE_NAMES

from napkin_core.common.names import Case
from napkin_core.sql.dialect import EVERY_CLAUSE, Clause, Dialect, Family, Pairs

_MOMENTS = (Family.DATE, Family.INSTANT)
_COLLECTIONS = frozenset({Family.ARRAY, Family.STRUCT, Family.MAP})
_EVERY_MIXTURE: Pairs = frozenset(map(frozenset, combinations(Family, 2)))
_ALL_BUT_ZONES = _EVERY_MIXTURE - {frozenset(_MOMENTS)}
_NUMBERS_WITH_MOMENTS: Pairs = frozenset(map(frozenset, product([Family.NUMBER], _MOMENTS)))

DUCKDB = Dialect(
    "duckdb",
    "DuckDB",
    pseudo_columns={"rowid": "BIGINT"},
    default_schema="main",
    bare_functions=dict.fromkeys(["user", "current_role", "current_schema"], "TEXT"),
    system_tables=r"(.*\.)?(information_schema\..*|pg_catalog\..*|sqlite_master|duckdb_\w+)",
    duplicate_columns=True,
    unnamed_column="{sql}",
    values_column="col{position}",
    # DuckDB casts at run time, and fails on the first row that does not fit. That is too late.
    refuses=_ALL_BUT_ZONES - {frozenset({Family.TEXT, Family.JSON})},
)

_INTEGERS = ("SMALLINT", "INT", "BIGINT")

POSTGRES = Dialect(
    "postgres",
    "PostgreSQL",
    tables=Case.LOWERED,
    columns=Case.LOWERED,
    aliases_in=frozenset({Clause.GROUP}),
    implicit_lateral=False,
    has_structs=False,
    unnest_named_by_alias=True,
    pseudo_columns=dict.fromkeys(["ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"], "UNKNOWN"),
    bare_functions=dict.fromkeys(["user", "current_role", "current_schema"], "TEXT"),
    system_tables=r"(.*\.)?(information_schema\..*|pg_catalog\..*)|pg_\w+",
    trailing_commas=False,
    default_schema="public",
    grouping_by_key=True,
    refuses=_ALL_BUT_ZONES - {frozenset({Family.TIME, Family.INTERVAL})},
    strict_arguments=True,
    integer_division=True,
    exact_arithmetic=True,
    unnamed_column="{function}",
    user_types=True,
)

REDSHIFT = replace(
    POSTGRES,
    name="redshift",
    title="Redshift",
    tables=Case.IGNORED,
    columns=Case.IGNORED,
    aliases_in=EVERY_CLAUSE,
    system_tables=POSTGRES.system_tables + r"|(stl|stv|svl|svv|sys)_\w+",
    has_structs=True,
    grouping_by_key=False,
    refuses=frozenset(),
    strict_arguments=False,
    exact_arithmetic=False,
    user_types=False,
    paths_in_from=True,
    mixed_arrays=True,
    result_types={},
)

_MOVES = ("add", "sub", "trunc")

BIGQUERY = Dialect(
    "bigquery",
    "BigQuery",
    tables=Case.KEPT,
    aliases_in=EVERY_CLAUSE - {Clause.SELECT, Clause.WHERE},
    aliases_first_in=frozenset({Clause.GROUP, Clause.HAVING, Clause.QUALIFY, Clause.IN_ORDER}),
    implicit_lateral=False,
    value_tables=True,
    pseudo_columns={
        "_table_suffix": "TEXT",
        "_file_name": "TEXT",
        "_partitiontime": "TIMESTAMPTZ",
        "_partitiondate": "DATE",
    },
    system_tables=r"(.*\.)?(information_schema\..*|__tables__)",
    refuses=_EVERY_MIXTURE,
    text_literals_become=frozenset({Family.TEXT, Family.TIME, *_MOMENTS}),
    strict_arguments=True,
    fixed_scale=9,
    fraction_type="DOUBLE",
    exact_arithmetic=True,
    unnamed_column="f{unnamed}_",
    type_synonyms={
        **dict.fromkeys(["TINYINT", "SMALLINT", "INT"], "BIGINT"),
        "FLOAT": "DOUBLE",
    },
    sized_types=False,
    sqlglot_knows_types=True,
    result_types={
        **{f"date{verb}": {"NULL": "DATE"} for verb in _MOVES},
        **{f"datetime{verb}": {"NULL": "TIMESTAMP"} for verb in _MOVES},
        **{f"timestamp{verb}": {"NULL": "TIMESTAMPTZ"} for verb in _MOVES},
        **{"error": "NULL", "ieee_divide": "DOUBLE", "octet_length": "BIGINT"},
        "attimezone": {"TIMESTAMPTZ": "TIMESTAMP"},
    },
)

SQLITE = Dialect(
    "sqlite",
    "SQLite",
    aliases_in=EVERY_CLAUSE - {Clause.SELECT},
    aliases_first_in=frozenset(),
    implicit_lateral=False,
    implicit_recursion=True,
    has_structs=False,
    quoted_strings=True,
    default_schema="main",
    pseudo_columns=dict.fromkeys(["rowid", "oid", "_rowid_"], "BIGINT"),
    system_tables=r"(.*\.)?sqlite_\w+",
    trailing_commas=False,
    duplicate_columns=True,
    free_grouping=True,
    # SQLite has no such types: it keeps them all as text or numbers.
    accepts=_EVERY_MIXTURE - {frozenset({Family.TEXT, Family.NUMBER})},
    integer_division=True,
    fraction_type="DOUBLE",
    unnamed_column="{sql}",
    type_synonyms={
        **dict.fromkeys(["TINYINT", "SMALLINT", "MEDIUMINT", "INT"], "BIGINT"),
        "FLOAT": "DOUBLE",
        "CHAR": "TEXT",
    },
    sized_types=False,
    result_types={
        **dict.fromkeys(["count", "length", "unixepoch", "rand"], "BIGINT"),
        **dict.fromkeys(["avg", "round", "total", "julianday"], "DOUBLE"),
        **dict.fromkeys(["strftime", "printf", "jsonextractscalar"], "TEXT"),
        **dict.fromkeys(["ceil", "floor", "trunc"], "="),
        **{"date": "DATE", "time": "TIME", "datetime": "TIMESTAMP"},
        **dict.fromkeys(["currenttimestamp", "tsordstotimestamp"], "TIMESTAMP"),
        "sum": {"BOOLEAN": "BIGINT", "BIGINT": "=", "DOUBLE": "="},
    },
)

SNOWFLAKE = Dialect(
    "snowflake",
    "Snowflake",
    tables=Case.RAISED,
    columns=Case.RAISED,
    mixed_arrays=True,
    recursion_by_union=True,
    values_column="COLUMN{number}",
    unnamed_column="{sql}",
    refuses=_NUMBERS_WITH_MOMENTS,
    type_synonyms={
        **dict.fromkeys(["TINYINT", "SMALLINT", "INT", "BIGINT"], "DECIMAL(38, 0)"),
        "FLOAT": "DOUBLE",
        "CHAR": "TEXT",
    },
    sqlglot_knows_types=True,
)

SPARK = Dialect(
    "spark",
    "Spark",
    aliases_in=EVERY_CLAUSE - {Clause.WHERE},
    implicit_lateral=False,
    trailing_commas=False,
    unnamed_column="{sql}",
    values_column="col{number}",
    float_quotients=True,
    fields_of_arrays=True,
    bare_functions=dict.fromkeys(["current_time", "localtime"], "TIME") | {"user": "TEXT"},
    refuses=_NUMBERS_WITH_MOMENTS | {pair for pair in _EVERY_MIXTURE if pair & _COLLECTIONS},
    text_literals_become=frozenset(Family) - _COLLECTIONS,
)
DATABRICKS = replace(SPARK, name="databricks", title="Databricks")

_PRESTO = Dialect(
    "presto", "Presto", refuses=_ALL_BUT_ZONES, integer_division=True, trailing_commas=False
)

_KNOWN = {
    dialect.name: dialect
    for dialect in (
        DUCKDB,
        POSTGRES,
        REDSHIFT,
        BIGQUERY,
        SQLITE,
        SNOWFLAKE,
        SPARK,
        DATABRICKS,
        _PRESTO,
        replace(_PRESTO, name="trino", title="Trino"),
        replace(_PRESTO, name="athena", title="Athena"),
        Dialect("mysql", "MySQL", free_grouping=True, trailing_commas=False, plain_text=False),
    )
}
NAMES = sorted(DIALECT_MODULE_NAMES)


@cache
def dialect_named(text: str) -> Dialect | None:
    name = text.lower().removeprefix("napkin.")
    name = {"postgresql": "postgres"}.get(name, name)
    if name in _KNOWN or name not in NAMES:
        return _KNOWN.get(name)
    theirs = sqlglot.Dialect.get_or_raise(name)
    return Dialect(
        name, type(theirs).__name__, integer_division=theirs.TYPED_DIVISION, plain_text=False
    )
