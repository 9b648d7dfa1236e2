"""What CREATE OR REPLACE takes from a BigQuery table: it is put back, or the change is refused.

Tables and fields are in the form of the REST API, which has keys that the client has no name for.
"""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from google.api_core.exceptions import Forbidden, MethodNotAllowed
from google.api_core.iam import Policy
from google.cloud import bigquery

from napkin_core.common.names import Name
from napkin_core.diagnostics import DatabaseError
from napkin_core.sql.dialects.bigquery import BIGQUERY
from napkin_core.sql.parser.tokens import closing, outermost, tokenize, word
from napkin_core.warehouses.bigquery.catalog import KINDS
from napkin_core.warehouses.bigquery.jobs import Service, database_errors
from napkin_core.warehouses.create_table import split_at_commas
from napkin_core.warehouses.dependent_views import traced
from napkin_core.warehouses.model import Relation, UnsafeChange, comment_with
from napkin_core.warehouses.staged import KEEP_COLUMNS, clauses_digest, refusal_to_drop

if TYPE_CHECKING:
    from napkin_core.warehouses.bigquery.session import BigQuerySession

Resource = dict[str, Any]

_SET_GRANTS = "bigquery.tables.setIamPolicy"


def refuse_losses(
    session: "BigQuerySession", was: bigquery.Table, new: Relation, query: str, clauses: str
) -> None:
    """Raises UnsafeChange if replacing the table would drop something that cannot be put back."""
    if was.table_type not in ("TABLE", *KINDS):
        raise DatabaseError(f"{new.name} is no plain table or view, but {was.table_type}")
    columns = session.query_columns(query).names if was.table_type == new.kind == "TABLE" else []
    lost = list(_losses(was.to_api_repr(), columns, clauses, session.is_attached_later))
    policies = session.catalog.policies_on(new.name) if was.table_type == "TABLE" else {}
    for name in [""] if policies is None else policies:
        if not session.is_attached_later("row access policy", *name.split()):
            lost.append(f"the row access policy {name}" if name else "its row access policies")
    key = was.encryption_configuration
    is_keyed = "kms_key_name" in _options_in(clauses) or new.kind != "TABLE"
    if key and not is_keyed:
        if key != session.catalog.dataset_of(was).default_encryption_configuration:
            lost.append("its encryption key")
    if not lost:
        return
    advice = KEEP_COLUMNS
    if not session.service.runs_dml:
        advice = "enable billing, so that its rows can be changed in place"
    elif policies != {} and session.hides_rows(new.name):
        advice = "give this account a row access policy on it with FILTER USING (TRUE)"
    raise refusal_to_drop(new.name, lost, advice)


def carry_over(
    session: "BigQuerySession", was: bigquery.Table | None, new: Relation, clauses: str
) -> None:
    """Gives a replaced table the labels, descriptions, options and keys of the old one."""
    now, mark = session.catalog.table(new.name), new.mark
    if now is None:
        raise DatabaseError(f"{new.name} is gone, just after it was made")
    before, after = was.to_api_repr() if was else {}, now.to_api_repr()
    changes = _carried_over(before, after)
    if was and not _had_other_clauses(session.catalog.relation_of(was), clauses):
        changes |= _options_carried_over(before, after, clauses)
    is_keyed = "tableConstraints" in before and new.kind == "TABLE"
    if is_keyed and not session.is_attached_later("not enforced"):
        changes["tableConstraints"] = before["tableConstraints"]
    said = now.description or new.comment
    if (description := comment_with(said, mark) if mark else said) != now.description:
        changes["description"] = description
    if changes:
        session.catalog.update(new.name, **changes)


def renew_expiry(session: "BigQuerySession", name: Name, clauses: str) -> None:
    """Moves an updated table's expiry to the time that CREATE OR REPLACE would give it."""
    table = session.catalog.table(name)
    if table is None or table.expires is None:
        return
    if written := _options_in(clauses).get("expiration_timestamp"):
        expiry = session.value(f"SELECT CAST({written} AS TIMESTAMP)")
    else:
        dataset = session.catalog.dataset_of(table)
        lifetime = timedelta(milliseconds=dataset.default_table_expiration_ms or 0)
        is_exempt = table.time_partitioning and dataset.default_partition_expiration_ms
        renewed = table.expires if is_exempt else datetime.now(UTC) + lifetime
        expiry = max(table.expires, renewed)
    if expiry != table.expires:
        session.catalog.update(name, expirationTime=expiry and str(int(expiry.timestamp() * 1000)))


def _had_other_clauses(old: Relation, clauses: str) -> bool:
    """If so, the table's options may have come from clauses that its file no longer has."""
    digests = (None, clauses_digest(""), clauses_digest(clauses))
    return (old.mark or {}).get("clauses") not in digests


def grants_to_restore(service: Service, table: bigquery.Table) -> Policy | None:
    """The table's own grants. Raises UnsafeChange if napkin could not give them again."""
    client, name = service.client, f"{table.dataset_id}.{table.table_id}"
    with database_errors():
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


def _options_in(clauses: str) -> dict[str, str]:
    """The SQL of each value in OPTIONS (...), by its name."""
    tokens = tokenize(traced(clauses), BIGQUERY)
    start = next((n + 1 for n in outermost(tokens) if word(tokens[n]) == "OPTIONS"), len(tokens))
    if start >= len(tokens):
        return {}
    options = split_at_commas(tokens[start + 1 : closing(tokens, start)])
    return {o[0].text.lower(): clauses[o[2].start : o[-1].end + 1] for o in options if len(o) > 2}


def _losses(
    was: Resource, columns: list[str], clauses: str, is_attached_later: Callable[..., bool]
) -> Iterator[str]:
    """What a new table with these columns would lack, and napkin cannot put back safely."""
    options, kept = _options_in(clauses), {name.lower() for name in columns}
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


def _carried_over(was: Resource, now: Resource) -> Resource:
    """The changes that give the new table what people had written or set on the old one."""
    changes = {"labels": was.get("labels", {}) | now.get("labels", {})}
    if "schema" in now:
        changes["schema"] = _with_notes(was.get("schema", {}), now["schema"])
    if was.get("friendlyName") and not now.get("friendlyName"):
        changes["friendlyName"] = was["friendlyName"]
    return {key: value for key, value in changes.items() if value != now.get(key, {})}


def _with_notes(was: Resource, now: Resource) -> Resource:
    """The new schema, with the descriptions and defaults of the old fields, at any depth."""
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


def _options_carried_over(was: Resource, now: Resource, clauses: str) -> Resource:
    """Expiry and the partition filter, unless the clauses set them."""
    options, changes = _options_in(clauses), {}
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
