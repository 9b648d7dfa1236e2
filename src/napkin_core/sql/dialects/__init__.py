"""Each engine's own rules, applied on top of the resolver's where napkin knows them."""

import importlib

from napkin_core.sql.analyzer.analysis import Validator
from napkin_core.sql.dialect import Dialect

_MODULES: dict[str, str] = {
    "bigquery": "bigquery.validator",
    "postgres": "postgres.validator",
    "sqlite": "sqlite.validator",
    "spark": "spark.validator",
    "databricks": "spark.databricks",
    "snowflake": "snowflake.validator",
    "redshift": "redshift.validator",
}


def validator_of(dialect: Dialect) -> Validator | None:
    if dialect.name not in _MODULES:
        return None
    module = importlib.import_module(f"{__name__}.{_MODULES[dialect.name]}")
    validator: Validator = module.VALIDATOR
    return validator
