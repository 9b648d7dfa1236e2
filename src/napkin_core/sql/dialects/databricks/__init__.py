"""The dialect of Databricks."""

from pathlib import Path

from napkin_core.sql.dialects.spark import SparkDialect
from napkin_core.sql.format.tokens import Lexicon


class DatabricksDialect(SparkDialect):
    """The dialect of Databricks is Spark's, with more functions and syntax."""

    name = sqlglot_name = "databricks"
    title = "Databricks"
    functions = Path(__file__).with_name("functions.txt")
    _validator_path = "napkin_core.sql.dialects.spark.validator:DatabricksValidator"
    lexicon = Lexicon(backslashes=True, nested_comments=True, dollar_quotes=True)
    function_template = None


DATABRICKS = DatabricksDialect()
