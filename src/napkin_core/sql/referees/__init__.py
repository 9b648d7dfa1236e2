"""Each engine's own rules, applied on top of the resolver's where napkin knows them."""

import importlib

from napkin_core.dialects.model import Dialect
from napkin_core.sql.resolve.analysis import Validator

_MODULES: dict[str, str] = {
    "bigquery": "bigquery",
    "postgres": "postgres",
    "sqlite": "sqlite",
    "spark": "spark",
    "databricks": "spark.databricks",
    "snowflake": "snowflake",
    "redshift": "redshift",
}


def validator_of(dialect: Dialect) -> Validator | None:
    if dialect.name not in _MODULES:
        return None
    module = importlib.import_module(f"{__name__}.{_MODULES[dialect.name]}")
    validator: Validator = module.VALIDATOR
    return validator
