"""DuckDB's dialect. It lies below dialects/, because every layer writes SQL for the sandbox."""

from napkin_core.sql.dialect import DATE_WITH_INSTANT, EVERY_PAIR, TEXT_WITH_JSON, Dialect, Family
from napkin_core.sql.format.tokens import Lexicon
from napkin_core.sql.syntax import Syntax

_BOOLEAN_WITH_NUMBER = frozenset({Family.BOOLEAN, Family.NUMBER})


class DuckDBDialect(Dialect):
    """DuckDB needs no validator and no emulation, as the sandbox binds its SQL as it is."""

    name = sqlglot_name = "duckdb"
    title = "DuckDB"
    enforces_keys = True
    lexicon = Lexicon(nested_comments=True, dollar_quotes=True)
    syntax = Syntax(materializes_views=False, matches="regexp_matches({value}, {pattern})")
    function_template = "CREATE OR REPLACE MACRO {name}(n) AS n + 1;\n"

    unnamed_column = "{sql}"
    values_column = "col{position}"
    duplicate_columns = True
    pseudo_columns = {"rowid": "BIGINT"}
    bare_functions = dict.fromkeys(["user", "current_role", "current_schema"], "TEXT")
    default_schema = "main"
    system_tables = r"(.*\.)?(information_schema\..*|pg_catalog\..*|sqlite_master|duckdb_\w+)"

    # DuckDB casts at run time, and fails on the first row that does not fit. That is too late.
    # A boolean always fits a number.
    refuses = EVERY_PAIR - {DATE_WITH_INSTANT, TEXT_WITH_JSON, _BOOLEAN_WITH_NUMBER}
    bare_decimal = (18, 3)
    greatest_skips_nulls = True
    bounded_decimals = True
    float_to_integer = "to even"
    sums_booleans = True
    trimmed_characters = " \xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
    concat_skips_nulls = True
    booleans_as_words = True
    like_escape = ""
    portable_functions = True


DUCKDB = DuckDBDialect()
