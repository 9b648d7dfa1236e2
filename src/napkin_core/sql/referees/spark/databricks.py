"""Databricks has more functions than Spark, and no list of them here is complete."""

from typing import ClassVar

from napkin_core.columns.types import UNKNOWN, SqlType
from napkin_core.dialects.known import DATABRICKS
from napkin_core.sql.referees.spark import LISTS, Spark
from napkin_core.sql.resolve.analysis import Analysis
from napkin_core.sql.resolve.written import CallSite


class Databricks(Spark):
    foreign_syntax: ClassVar = {}

    def unlisted(self, a: Analysis, call: CallSite) -> SqlType:
        self.leave_unchecked(a, call)
        return UNKNOWN


VALIDATOR = Databricks(DATABRICKS, *LISTS, LISTS[0].with_name("databricks.txt"))
