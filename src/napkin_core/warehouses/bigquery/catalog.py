"""Reads and updates BigQuery's datasets, tables and row access policies, through its REST API."""

import re
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from google.api_core.exceptions import Forbidden, NotFound
from google.cloud import bigquery

from napkin_core.common.names import Name, Part
from napkin_core.diagnostics import DatabaseError
from napkin_core.plan.programs import STAGE_MARK
from napkin_core.sql.dialects.bigquery import BIGQUERY
from napkin_core.warehouses.bigquery.jobs import Jobs, Service, database_errors
from napkin_core.warehouses.model import Relation
from napkin_core.warehouses.staged import StagedSession

REQUESTS_AT_ONCE = 8
KINDS = {"VIEW": "VIEW", "MATERIALIZED_VIEW": "MATERIALIZED VIEW"}


class BigQueryCatalog:
    """The metadata of tables and datasets, as one session sees it."""

    def __init__(self, session: StagedSession, service: Service, jobs: Jobs) -> None:
        self._session, self._service, self._jobs = session, service, jobs
        self._client, self._patience = service.client, service.patience
        self.row_policies: dict[Name, dict[str, str] | None] = {}
        """A cache, which the session clears when a statement may have changed a policy."""

    def reference(self, name: Name) -> bigquery.TableReference:
        *home, table = (part.text for part in name.parts)
        # The id of a project may have dots, as example.com:proj has.
        project = ".".join(home[:-1]) or self._service.project
        dataset = home[-1] if home else self._service.dataset
        if not dataset:
            advice = "name one, or end db_url with ?dataset=NAME"
            raise DatabaseError(f"{name} is in no dataset\n{advice}")
        return bigquery.DatasetReference(project, dataset).table(table)

    def sql(self, name: Name) -> str:
        return BIGQUERY.sql(self._name(self.reference(name)))

    def _name(self, table: Any) -> Name:
        project = [] if table.project == self._service.project else [table.project]
        texts = (*project, table.dataset_id, table.table_id)
        return Name(tuple(map(Part.of, texts)), BIGQUERY.tables)

    def table(self, name: Name) -> bigquery.Table | None:
        with database_errors(), suppress(NotFound):
            return self._client.get_table(self.reference(name), **self._patience)
        return None

    def dataset_of(self, table: bigquery.Table) -> bigquery.Dataset:
        dataset = bigquery.DatasetReference(table.project, table.dataset_id)
        with database_errors():
            return self._client.get_dataset(dataset, **self._patience)

    def update(self, name: Name, **changes: Any) -> None:
        """Changes a table's metadata. The keywords are the fields of the REST API."""
        resource = {"tableReference": self.reference(name).to_api_repr(), **changes}
        table = bigquery.Table.from_api_repr(resource)
        with database_errors():
            self._client.update_table(table, list(changes), **self._patience)

    def relation_of(self, table: Any) -> Relation:
        comment = getattr(table, "description", None) or ""
        return Relation(self._name(table), KINDS.get(table.table_type, "TABLE"), comment)

    def relation(self, name: Name) -> Relation | None:
        table = self.table(name) if len(name.parts) > 1 or self._service.dataset else None
        return self.relation_of(table) if table else None

    def relations(self) -> list[Relation]:
        with database_errors():
            found = [d.reference for d in self._client.list_datasets(**self._patience)]
        return self._relations_in([*found, *self._datasets_of(self._session.warehouse.names)])

    def relations_near(self, names: Collection[Name]) -> list[Relation]:
        return self._relations_in(self._datasets_of(names))

    def _datasets_of(self, names: Collection[Name]) -> list[bigquery.DatasetReference]:
        placed = (name for name in names if len(name.parts) > 1 or self._service.dataset)
        tables = map(self.reference, placed)
        plain = (t for t in tables if re.fullmatch(r"\w+", t.dataset_id) and "*" not in t.project)
        return [bigquery.DatasetReference(table.project, table.dataset_id) for table in plain]

    def _relations_in(self, datasets: Iterable[bigquery.DatasetReference]) -> list[Relation]:
        """A listing has no descriptions, so each of the spec's tables takes a request."""
        wanted = set(map(self._session.key, self._session.warehouse.names))

        def listed(dataset: bigquery.DatasetReference) -> list[Relation]:
            # One may be allowed to read a table, and not to list its dataset.
            with database_errors(), suppress(NotFound, Forbidden):
                tables = self._client.list_tables(dataset, **self._patience)
                return list(map(self.relation_of, tables))
            return []

        def described(relation: Relation) -> Relation | None:
            is_wanted = self._session.is_described(relation.name, wanted)
            return self.relation(relation.name) if is_wanted else relation

        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            found = [each for some in pool.map(listed, set(datasets)) for each in some]
            return sorted(filter(None, pool.map(described, found)), key=lambda r: r.name.key)

    def view_queries(self) -> dict[Relation, str]:
        views = [r for r in self.relations() if r.kind != "TABLE"]
        names = [view.name for view in views if STAGE_MARK not in view.name.last.text]
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            found = filter(None, pool.map(self.table, names))
        return {self.relation_of(view): self._query_of(view) for view in found}

    def _query_of(self, view: bigquery.Table) -> str:
        if query := view.view_query or view.mview_query:
            return str(query)
        # An emulator has it only here.
        views = f"`{view.project}`.`{view.dataset_id}`.INFORMATION_SCHEMA.VIEWS"
        test = f"table_name = {BIGQUERY.literal(view.table_id)}"
        return str(self._session.value(f"SELECT view_definition FROM {views} WHERE {test}") or "")

    def hides_rows(self, name: Name) -> bool:
        policies = self.policies_on(name)
        if policies == {} or (table := self.table(name)) is None:
            return False
        if policies and not any(re.fullmatch(r"(?i)\W*true\W*", p) for p in policies.values()):
            return True
        return not _has_true_filter(self._service, table)

    def policies_on(self, name: Name) -> dict[str, str] | None:
        """The filter of each row access policy, by name. None if some cannot be listed."""
        if name not in self.row_policies:
            table = self.table(name)
            if table is None or table.table_type != "TABLE":
                return {}
            policies = _row_policies(self._service, table.reference)
            # A data editor may not list them, but a job says whether it met any.
            if policies is None and not self._meets_row_policies(name, table):
                policies = {}
            self.row_policies[name] = policies
        return self.row_policies[name]

    def _meets_row_policies(self, name: Name, table: bigquery.Table) -> bool:
        sql = f"SELECT 1 FROM {self.sql(name)} WHERE {partition_filter(table)} LIMIT 1"
        statistics = self._jobs.query("", sql, False)._properties.get("statistics", {})
        return bool(statistics.get("rowLevelSecurityStatistics", {}).get("rowLevelSecurityApplied"))


def partition_filter(table: bigquery.Table | None) -> str:
    """A condition that every row passes, and that meets a demand for a partition filter."""
    partitioning = table and (table.time_partitioning or table.range_partitioning)
    if not (table and partitioning and table.require_partition_filter):
        return "TRUE"
    column = BIGQUERY.quote(partitioning.field or "_PARTITIONTIME")
    return f"({column} IS NULL OR {column} IS NOT NULL)"


def _row_policies(service: Service, table: bigquery.TableReference) -> dict[str, str] | None:
    """The filter of each row access policy, by its name. None if they may not be listed."""
    policies: dict[str, str] = {}
    page: dict[str, str] = {}
    request = {"method": "GET", "path": f"{table.path}/rowAccessPolicies"}
    with database_errors(), suppress(Forbidden):
        while True:
            # The client has no method for this request.
            answer = service.client._call_api(**request, query_params=page, **service.patience)
            for policy in answer.get("rowAccessPolicies", []):
                name = policy["rowAccessPolicyReference"]["policyId"]
                policies[name] = policy.get("filterPredicate", "")
            if not answer.get("nextPageToken"):
                return policies
            page = {"pageToken": answer["nextPageToken"]}
    return None


def _has_true_filter(service: Service, table: bigquery.Table) -> bool:
    """Only a caller whose row access policy is TRUE may read rows without a query."""
    untagged = [field for field in table.schema if not field.policy_tags]
    with database_errors(), suppress(Forbidden):
        list(service.client.list_rows(table, untagged[:1], max_results=1, **service.patience))
        return True
    return False
