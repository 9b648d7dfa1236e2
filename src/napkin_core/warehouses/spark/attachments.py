"""What a Spark table that is written anew must be given again, and what it cannot be given."""

import re
from collections.abc import Callable, Iterator, Mapping

from pyspark.sql.types import StructType

from napkin_core.sql.dialects.spark import SPARK
from napkin_core.warehouses.spark.catalog import Details, pairs_in, says

CHECK = "delta.constraints."

_REDACTED = "*********(redacted)"
_SERVERS_OWN = re.compile(
    r"napkin|comment|owner|provider|location|path|Type|external|is_managed_location"
    r"|transient_lastDdlTime|last_modified_\w+|numFiles|totalSize|serialization\.format"
    r"|spark\.sql\..*|option\..*|overwriteSchema|metadata_location|clusteringColumns|clusterByAuto"
    r"|delta\.(constraints\..*|min(Reader|Writer)Version|feature\..*|last\w+|rowTracking\..*"
    r"|columnMapping\.maxColumnId|inCommitTimestampEnablement\w+)"
)
_COMPUTED = {
    "CURRENT_DEFAULT": "default",
    "delta.generationExpression": "generating expression",
    "delta.identity.start": "identity",
}


def with_layout(was: Details, clauses: str) -> str:
    """The clauses, with the old table's partitions, clustering and buckets unless they have any."""
    facts, kept = was.facts, ""
    if not says(r"partitioned|cluster\s+by", clauses):
        if was.partitions:
            kept += f" PARTITIONED BY ({', '.join(was.partitions)})"
        if was.properties.get("clusterByAuto") == "true":
            kept += " CLUSTER BY AUTO"
        elif was.clustering:
            kept += f" CLUSTER BY ({', '.join(was.clustering)})"
    if "Num Buckets" in facts and not says("clustered", clauses):
        kept += f" CLUSTERED BY ({facts['Bucket Columns'][1:-1]})"
        if order := facts.get("Sort Columns", "[]")[1:-1]:
            kept += f" SORTED BY ({order})"
        kept += f" INTO {facts['Num Buckets']} BUCKETS"
    options = _set_by_people(pairs_in(facts.get("Storage Properties", "")))
    if options and not was.is_transactional and not says("options", clauses):
        pairs = (f"{SPARK.literal(key)} {SPARK.literal(value)}" for key, value in options.items())
        kept += f" OPTIONS ({', '.join(pairs)})"
    return clauses + kept


def properties_to_keep(was: Details, clauses: str) -> dict[str, str]:
    """Iceberg keeps them itself."""
    kept = {} if was.format == "iceberg" else _set_by_people(was.properties)
    named = re.findall(r"""([\w.-]+)['"`]?\s*[='"]""", clauses)
    return {key: value for key, value in kept.items() if key not in named and value != _REDACTED}


def _set_by_people(pairs: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in pairs.items() if not _SERVERS_OWN.fullmatch(key)}


def losses(
    was: Details,
    schema: StructType,
    columns: list[str],
    clauses: str,
    is_attached_later: Callable[..., bool],
) -> Iterator[str]:
    """What a new table with these columns would lack. `schema` is the old table's."""
    kept = {name.lower() for name in columns}
    for field in (field for field in schema if field.name.lower() in kept):
        is_required = was.is_transactional and not field.nullable
        if is_required and not is_attached_later(field.name, "set not null"):
            yield f"the NOT NULL of {field.name}"
        for key, title in _COMPUTED.items():
            if key in field.metadata and not is_attached_later(field.name, f"set {title}"):
                yield f"the {title} of {field.name}"
    for name in was.sections.get("# Constraints", ()):
        if CHECK + name not in was.properties and not is_attached_later(name):
            yield f"the constraint {name}"
    is_sorted = was.format == "iceberg" and was.properties.get("sort-order")
    if is_sorted and not is_attached_later("ordered by"):
        yield "its sort order"
    hidden = {} if was.format == "iceberg" else _set_by_people(was.properties)
    hidden |= pairs_in(was.facts.get("Storage Properties", ""))
    for key, value in hidden.items():
        if value == _REDACTED and key not in clauses and not is_attached_later(key):
            yield f"the property {key}, whose value Spark does not show"
