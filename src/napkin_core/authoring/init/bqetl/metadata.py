"""Turns metadata.yaml and dags.yaml into settings of the spec."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any

import jsonschema

from napkin_core.authoring.init.bqetl.tree import Folder, Tree
from napkin_core.common.yaml.document import Map
from napkin_core.project.spec.schema import SPEC_SCHEMA
from napkin_core.sql.dialects.bigquery import BIGQUERY
from napkin_core.sql.types.sql_type import parse_type

DAY = "submission_date"

_TABLE_KEYS = SPEC_SCHEMA["definitions"]["table"]["properties"]
_DAG_KEYS = SPEC_SCHEMA["properties"]["dags"]["additionalProperties"]["properties"]
_CARRIED = frozenset(
    "description friendly_name owners labels references bigquery.clustering.fields "
    "bigquery.time_partitioning.field bigquery.time_partitioning.type scheduling.dag_name "
    "scheduling.date_partition_parameter scheduling.parameters scheduling.start_date "
    "scheduling.depends_on".split()
)
_RUN_DATE = re.compile(r"\{\{(?:ds|macros\.ds_add\(ds,(-?\d+)\))\}\}")
_SECTIONS = ("bigquery", "bigquery.clustering", "bigquery.time_partitioning", "scheduling")


def dags_of(tree: Tree) -> dict[str, dict[str, Any]]:
    """Reads dags.yaml. A setting that the spec has a key for is kept, at whichever level it is."""
    document, dags = tree.document(tree.root / "dags.yaml"), {}
    for name in document:
        written = document.map(name).map("default_args") | document.map(name)
        written.pop("default_args", None)
        dags[name] = _fitting(written, _DAG_KEYS)
        for key in written.keys() - dags[name].keys():
            if written[key]:
                tree.omit(f"dags.yaml: {key}", name)
    return dags


def _fitting(written: dict[str, Any], keys: dict[str, Any]) -> dict[str, Any]:
    """Keeps the settings that the schema allows, so that one odd value cannot break the spec."""
    given = {key: value for key, value in written.items() if value or isinstance(value, int)}
    known = {key: value for key, value in given.items() if key in keys}
    return {k: v for k, v in known.items() if jsonschema.Draft7Validator(keys[k]).is_valid(v)}


def described(folder: Folder) -> dict[str, Any]:
    """Gives the description and the tags, which a source has too."""
    written, labels = folder.metadata, folder.metadata.map("labels")
    text = written.get("description") or written.get("friendly_name")
    tags = [key if on is True else f"{key}={on}" for key, on in labels.items() if on is not False]
    return _fitting({"description": text and str(text).strip(), "tags": tags}, _TABLE_KEYS)


def table_settings(tree: Tree, folder: Folder, dags: dict[str, dict[str, Any]]) -> dict[str, Any]:
    written, scheduling = folder.metadata, folder.metadata.map("scheduling")
    partitioning = written.map("bigquery").map("time_partitioning")
    settings: dict[str, Any] = {"owners": list(written.texts("owners"))}
    if not folder.is_view:
        unit = str(partitioning.get("type") or "day").lower()
        settings["partition_by"] = {"column": partitioning.get("field"), "unit": unit}
        settings["cluster_by"] = list(written.map("bigquery").map("clustering").texts("fields"))
    schedule = {}
    if dag := scheduling.get("dag_name"):
        if str(dag) not in dags:
            tree.omit("Dags that no dags.yaml describes, so they have no times", dag)
            dags[str(dag)] = {}
        schedule = _fitting(scheduling, _TABLE_KEYS["schedule"]["properties"])
        settings["schedule"] = {"dag": str(dag), **schedule}
    for key in _other_keys(written):
        if key.removeprefix("scheduling.") not in schedule:
            tree.omit(f"metadata.yaml: {key}", folder.name)
    action = None if folder.is_view else _action(tree, folder, dags.get(str(dag), {}))
    if dag and (dated := _dated_parameters(folder, action)):
        settings["schedule"]["date_parameters"] = dated
    settings = _fitting(settings, _TABLE_KEYS)
    if folder.main in folder.parts and _day_parameter(folder):
        reason = "Multipart tables of one partition, which a run builds only if they are missing"
        tree.omit(reason, folder.name)
        settings["update_strategy"] = ["if_missing"]
    return ({"create_action": action} if action else {}) | described(folder) | settings


def _dated_parameters(folder: Folder, action: dict[str, Any] | None) -> dict[str, int]:
    """Finds the parameters that Airflow gives the run's date, except the action's own."""
    found = {}
    if day := _day_parameter(folder):
        offset = folder.metadata.map("scheduling").get("date_partition_offset")
        found[day] = offset if isinstance(offset, int) else 0
    for name, _, value in _parameters(folder):
        if dated := _RUN_DATE.fullmatch(value.replace(" ", "")):
            found[name] = int(dated[1] or 0)
    own = day if action and "incremental_by_time" in action else None
    used = folder.query.parameters
    return {name: days for name, days in found.items() if name != own and name.lower() in used}


def _other_keys(written: Map, prefix: str = "") -> Iterator[str]:
    for key, value in written.items():
        if prefix + key in _SECTIONS:
            yield from _other_keys(written.map(key), f"{prefix}{key}.")
        elif value and prefix + key not in _CARRIED:
            yield prefix + key


def parameter_types(folder: Folder) -> dict[str, str]:
    """Gives the types of the parameters that the folder's SQL uses."""
    scheduling = folder.metadata.map("scheduling")
    types = {str(scheduling.get("date_partition_parameter") or DAY).lower(): "DATE"}
    for name, kind, _ in _parameters(folder):
        types[name.lower()] = kind or "STRING"
    used = folder.query.parameters
    return {name: t for name, t in types.items() if name in used and parse_type(t, BIGQUERY)}


def parameter_values(folder: Folder) -> dict[str, str]:
    """Gives the parameters' values, except those that Airflow works out."""
    return {name: value for name, _, value in _parameters(folder) if "{{" not in value}


def _parameters(folder: Folder) -> list[list[str]]:
    given = (text.split(":", 2) for text in folder.metadata.map("scheduling").texts("parameters"))
    return [parts for parts in given if len(parts) == 3]


def _action(tree: Tree, folder: Folder, dag: dict[str, Any]) -> dict[str, Any] | None:
    scheduling = folder.metadata.map("scheduling")
    arguments = " ".join(scheduling.texts("arguments"))
    partitioning = folder.metadata.map("bigquery").map("time_partitioning")
    day, column = _day_parameter(folder), partitioning.get("field")
    if folder.main in folder.parts:
        using = re.search(r"--using[= ](\S+)", arguments)
        columns = using[1].split(",") if using else ["document_id"]
        return {"multipart": {"source": tree.relative(folder.path), "using": columns}}
    if re.search(r"--(append_table|noreplace)\b", arguments):
        return {"incremental_append": {}}
    if day is None:
        return None
    if not column or str(partitioning.get("type") or "day").lower() != "day":
        reason = "Partitions that are not the days of a column, so each run appends"
        tree.omit(reason, folder.name)
        return {"incremental_append": {}}
    start = _date(scheduling.get("start_date")) or _date(dag.get("start_date"))
    if start is None:
        tree.omit("Tables with no start date, which start today", folder.name)
    options = {"timestamp_column": str(column), "date_parameter": day}
    return {"incremental_by_time": options | {"start_date": str(start or date.today())}}


def _day_parameter(folder: Folder) -> str | None:
    """The parameter that names the partition which a run fills, unless it fills the whole table."""
    scheduling, used = folder.metadata.map("scheduling"), folder.query.parameters
    column = folder.metadata.map("bigquery").map("time_partitioning").get("field")
    if scheduling.get("date_partition_parameter"):
        return str(scheduling["date_partition_parameter"])
    if "$" in str(scheduling.get("destination_table")):
        return next((name for name, kind, _ in _parameters(folder) if kind == "DATE"), DAY)
    if "date_partition_parameter" in scheduling or folder.query.creates:
        return None
    if scheduling.get("dag_name"):
        return DAY if column or DAY in used else None
    return next((name for name in (DAY, str(column).lower()) if name in used), None)


def _date(value: object) -> date | None:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        return None
