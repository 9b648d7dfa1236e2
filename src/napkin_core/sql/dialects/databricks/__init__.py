"""The dialect of Databricks."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from napkin_core.sql.dialects.spark import SparkDialect
from napkin_core.sql.format.tokens import Lexicon

if TYPE_CHECKING:
    from napkin_core.sql.analyzer.analysis import Validator


class DatabricksDialect(SparkDialect):
    """The dialect of Databricks is Spark's, with more functions and syntax."""

    name = sqlglot_name = "databricks"
    title = "Databricks"
    functions = Path(__file__).with_name("functions.txt")
    lexicon = Lexicon(backslashes=True, nested_comments=True, dollar_quotes=True)
    function_template = None

    @cached_property
    def validator(self) -> "Validator":
        from napkin_core.sql.dialects.spark.validator import DatabricksValidator

        return DatabricksValidator(self)


DATABRICKS = DatabricksDialect()
