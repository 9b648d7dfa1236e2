"""Databricks has more functions than Spark, and no list of them here is complete."""

from typing import ClassVar

from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.call_site import CallSite
from napkin_core.sql.dialects.spark.validator import LISTS, Spark
from napkin_core.sql.known_dialects import DATABRICKS
from napkin_core.sql.types.sql_type import UNKNOWN, SqlType


class Databricks(Spark):
    foreign_syntax: ClassVar = {}

    def unlisted(self, analysis: Analysis, call: CallSite) -> SqlType:
        self.leave_unchecked(analysis, call)
        return UNKNOWN


VALIDATOR = Databricks(DATABRICKS, *LISTS, LISTS[0].with_name("databricks.txt"))
