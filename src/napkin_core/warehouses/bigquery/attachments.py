"""What CREATE OR REPLACE takes from a BigQuery table: it is put back, or the change is refused.

Tables and fields are in the form of the REST API, which has keys that the client has no name for.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from google.api_core.exceptions import Forbidden, MethodNotAllowed
from google.api_core.iam import Policy
from google.cloud import bigquery
from sqlglot.tokenizer_core import TokenType

from napkin_core.sql.dialects.bigquery import BIGQUERY
from napkin_core.sql.parser.tokens import closing, outermost, tokenize, word
from napkin_core.warehouses.bigquery.jobs import Service, refusals
from napkin_core.warehouses.dependent_views import traced
from napkin_core.warehouses.model import UnsafeChange

Resource = dict[str, Any]

_SET_GRANTS = "bigquery.tables.setIamPolicy"


def options_in(clauses: str) -> dict[str, str]:
    """The SQL of each value in OPTIONS (...), by its name."""
    tokens = tokenize(traced(clauses), BIGQUERY)
    start = next((n + 1 for n in outermost(tokens) if word(tokens[n]) == "OPTIONS"), len(tokens))
    if start >= len(tokens):
        return {}
    inside = tokens[start + 1 : closing(tokens, start)]
    commas = [n for n in outermost(inside) if inside[n].token_type is TokenType.COMMA]
    options = {}
    for before, after in zip([-1, *commas], [*commas, len(inside)], strict=True):
        if after - before > 3:
            value = clauses[inside[before + 3].start : inside[after - 1].end + 1]
            options[inside[before + 1].text.lower()] = value
    return options


def losses(
    was: Resource, columns: list[str], clauses: str, is_attached_later: Callable[..., bool]
) -> Iterator[str]:
    """What a new table with these columns would lack, and napkin cannot put back safely."""
    options, kept = options_in(clauses), {name.lower() for name in columns}
    for path, field in _fields(was.get("schema", {})):
        if field.get("policyTags", {}).get("names"):
            yield f"the policy tag of {path}"
        listed = field.get("dataPolicyList", {}).get("dataPolicies", [])
        for policy in [*field.get("dataPolicies", []), *listed]:
            if not is_attached_later("data_policies", re.split("[./]", policy["name"])[-1]):
                yield f"the data policy of {path}"
        if field.get("dataGovernanceTagsInfo") and not is_attached_later("data_governance_tags"):
            yield f"the data governance tag of {path}"
        if was["type"] == "TABLE" and field.get("mode") == "REQUIRED" and path.lower() in kept:
            yield f"the NOT NULL of {path}"
    is_tagged_again = "tags" in options or is_attached_later("set options", "tags")
    if was.get("resourceTags") and not is_tagged_again:
        yield "its tags"
    constraints = was.get("tableConstraints", {})
    used = list(constraints.get("primaryKey", {}).get("columns", []))
    for key in constraints.get("foreignKeys", []):
        used += [pair["referencingColumn"] for pair in key["columnReferences"]]
    if not is_attached_later("not enforced"):
        yield from (f"the key on {name}" for name in used if name.lower() not in kept)


def _fields(parent: Resource, prefix: str = "") -> Iterator[tuple[str, Resource]]:
    for field in parent.get("fields", []):
        yield prefix + field["name"], field
        yield from _fields(field, f"{prefix}{field['name']}.")


def carried_over(was: Resource, now: Resource) -> Resource:
    """The changes that give the new table what people had written or set on the old one."""
    changes = {"labels": was.get("labels", {}) | now.get("labels", {})}
    if "schema" in now:
        changes["schema"] = _with_notes(was.get("schema", {}), now["schema"])
    if was.get("friendlyName") and not now.get("friendlyName"):
        changes["friendlyName"] = was["friendlyName"]
    return {key: value for key, value in changes.items() if value != now.get(key, {})}


def _with_notes(was: Resource, now: Resource) -> Resource:
    """With the descriptions and default values of the old fields, at any depth."""
    if "fields" not in now:
        return now
    earlier, fields = {field["name"].lower(): field for field in was.get("fields", [])}, []
    for field in now["fields"]:
        old = earlier.get(field["name"].lower(), {})
        keys = ["description"]
        if (old.get("type"), old.get("mode")) == (field["type"], field.get("mode")):
            keys.append("defaultValueExpression")
        notes = {key: old[key] for key in keys if old.get(key) and not field.get(key)}
        fields.append(_with_notes(old, field) | notes)
    return now | {"fields": fields}


def options_carried_over(was: Resource, now: Resource, clauses: str) -> Resource:
    """Expiry and the partition filter, unless the clauses set them."""
    options, changes = options_in(clauses), {}
    before, after = was.get("expirationTime"), now.get("expirationTime")
    # Where both expire, the later time is the dataset's default, counted from today.
    is_renewed = before and after and int(after) > int(before)
    if "expiration_timestamp" not in options and before != after and not is_renewed:
        changes["expirationTime"] = before
    old, new = was.get("timePartitioning"), now.get("timePartitioning")
    is_changed = old and new and old.get("expirationMs") != new.get("expirationMs")
    if old and new and is_changed and "partition_expiration_days" not in options:
        changes["timePartitioning"] = new | {"expirationMs": old.get("expirationMs")}
    is_partitioned = new or now.get("rangePartitioning")
    is_set = "require_partition_filter" in options
    if is_partitioned and was.get("requirePartitionFilter") and not is_set:
        changes["requirePartitionFilter"] = True
    return changes


def row_policies(service: Service, table: bigquery.TableReference) -> dict[str, str] | None:
    """The filter of each row access policy, by its name. None if they may not be listed."""
    policies: dict[str, str] = {}
    page: dict[str, str] = {}
    with refusals(), suppress(Forbidden):
        while True:
            # The client has no method for this request.
            answer = service.client._call_api(
                method="GET",
                path=f"{table.path}/rowAccessPolicies",
                query_params=page,
                **service.patience,
            )
            for policy in answer.get("rowAccessPolicies", []):
                name = policy["rowAccessPolicyReference"]["policyId"]
                policies[name] = policy.get("filterPredicate", "")
            if not answer.get("nextPageToken"):
                return policies
            page = {"pageToken": answer["nextPageToken"]}
    return None


def has_true_filter(service: Service, table: bigquery.Table) -> bool:
    """Only a caller whose row access policy is TRUE may read rows without a query."""
    untagged = [field for field in table.schema if not field.policy_tags]
    with refusals(), suppress(Forbidden):
        list(service.client.list_rows(table, untagged[:1], max_results=1, **service.patience))
        return True
    return False


def grants_to_restore(service: Service, table: bigquery.Table) -> Policy | None:
    """The table's own grants. Raises UnsafeChange if napkin could not give them again."""
    client, name = service.client, f"{table.dataset_id}.{table.table_id}"
    with refusals():
        try:
            policy: Policy = client.get_iam_policy(table, **service.patience)
        except MethodNotAllowed:
            # An emulator has no access control.
            return None
        except Forbidden:
            message = f"replacing {name} would drop any grants on it, which napkin may not read"
            raise UnsafeChange(f"{message}\ngive it bigquery.tables.getIamPolicy") from None
        if not policy.bindings:
            return None
        allowed = client.test_iam_permissions(table, [_SET_GRANTS], **service.patience)
    if _SET_GRANTS not in allowed.get("permissions", []):
        message = f"replacing {name} would drop its grants, which napkin may not give again"
        raise UnsafeChange(f"{message}\ngive it {_SET_GRANTS}, or grant on the dataset instead")
    # The etag is that of the old table's policy.
    policy.etag = None
    return policy
