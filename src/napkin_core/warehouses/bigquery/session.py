"""BigQuery, through Google's own client."""

import re
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from google.api_core.exceptions import Conflict, Forbidden, NotFound
from google.cloud import bigquery

from napkin_core.common.errors import DatabaseError
from napkin_core.common.mapped_text import Edit, Text
from napkin_core.common.names import Name, Part
from napkin_core.diagnostics import listing
from napkin_core.plan.programs import STAGE_MARK
from napkin_core.project.actions.incremental import Merge
from napkin_core.project.backends import Url
from napkin_core.sql.dialects.bigquery import BIGQUERY
from napkin_core.sql.parser.references import renames
from napkin_core.sql.parser.routines import calls_in
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.sql_type import BIGINT, SqlType
from napkin_core.warehouses.bigquery import attachments
from napkin_core.warehouses.bigquery.jobs import Jobs, Preamble, Service, refusals
from napkin_core.warehouses.bigquery.types import json_line, shape_of, with_size, without_sizes
from napkin_core.warehouses.dependent_views import only_statement, traced, with_names
from napkin_core.warehouses.model import (
    Redefine,
    Relation,
    Rows,
    UnsafeChange,
    comment_with,
)
from napkin_core.warehouses.write_audit_publish import (
    StagedSession,
    StagedWarehouse,
    clauses_digest,
)

REQUESTS_AT_ONCE = 8
STAGES_LAST = timedelta(days=2)
FUNCTION_ROWS_LAST = timedelta(days=14)
"""A later run resumes from them."""

_HAS_OPTIONS = re.compile(r"(?i)\boptions\s*\(")
_DEFINES = re.compile(r"(?i)\s*create\s[\w\s]*?\b(view|function|procedure)\b")
_FUNCTION_PREFIXES = frozenset(
    "AEAD AI BQ HLL_COUNT KEYS KLL_QUANTILES ML NET OBJ SAFE VECTOR_INDEX".split()
)
_NO_BILLING = "Billing has not been enabled"
_KINDS = {"VIEW": "VIEW", "MATERIALIZED_VIEW": "MATERIALIZED VIEW"}


class BigQueryWarehouse(StagedWarehouse):
    most_sessions = 4

    def __init__(self, url: Url, is_writing: bool, names: Collection[Name]) -> None:
        super().__init__(is_writing, names)
        self.service = Service(url)
        self.identity = self.service.identity

    def _connect(self) -> "BigQuerySession":
        return BigQuerySession(self)

    def close(self) -> None:
        super().close()
        self.service.client.close()


class BigQuerySession(StagedSession):
    dialect = BIGQUERY
    null_type = BIGINT
    connection: bigquery.Client

    def __init__(self, warehouse: BigQueryWarehouse) -> None:
        super().__init__(warehouse)
        self._service = warehouse.service
        self.connection = warehouse.service.client
        self._patience = warehouse.service.patience
        self._jobs = Jobs(warehouse.service, warehouse.leases.holder)
        self._preamble = Preamble()
        self._stage_shapes: dict[Name, Shape] = {}
        self._row_policies: dict[Name, dict[str, str] | None] = {}

    def current_home(self) -> tuple[str, str]:
        return self._service.project, self._service.dataset

    def _as_sent(self, text: Text) -> Text:
        """A default dataset would not reach into a view or a routine, so it is written out."""

        def in_dataset(name: Name) -> Name | None:
            return name.in_namespace(self._service.dataset) if len(name.parts) == 1 else None

        text = super()._as_sent(text)
        text = with_names(text, BIGQUERY, in_dataset) if self._service.dataset else text
        return self._with_projects(text) if _DEFINES.match(text.value) else text

    def _with_projects(self, text: Text) -> Text:
        """In a view or a routine of another project, a name with no project means that one."""
        statement, home = only_statement(text, BIGQUERY), Part.of(self.home[0])
        made = statement and statement.subject and statement.subject.name
        if not (statement and made and len(made.parts) > 2):
            return text
        if self._reference(made).project == home.text:
            return text

        def in_project(name: Name) -> Name | None:
            return Name((home, *name.parts), name.case) if len(name.parts) == 2 else None

        edits = list(renames(statement.references, in_project, BIGQUERY))
        for call in calls_in(statement):
            is_built_in = call.name.parts[0].text.upper() in _FUNCTION_PREFIXES
            if not is_built_in and (name := in_project(call.name)):
                edits.append(Edit(call.start, call.end, BIGQUERY.sql(name)))
        return text.edited(edits, 0, len(text.value))

    def _send(self, sql: str) -> int | None:
        if re.match(r"(?i)\s*(alter|create\s+or)\b", sql):
            self._stage_shapes.clear()
        if re.match(r"(?i)\s*(create|drop)\s+(or\s+replace|(all\s+)?row|table)\b", sql):
            self._row_policies.clear()
        if self._preamble.take(sql, self._store_after):
            return None
        job = self._run(sql)
        return None if job.num_dml_affected_rows is None else int(job.num_dml_affected_rows)

    def _run(self, sql: str, is_dry: bool = False) -> bigquery.QueryJob:
        try:
            return self._jobs.query(self._preamble.before(sql), sql, is_dry)
        except DatabaseError as error:
            self.has_met_conflict |= "concurrent update" in str(error)
            raise

    def _store_after(self, statement: str, query: str) -> tuple[str, list[str]]:
        stage = self._new_stage("TABLE")
        self._run(f"{statement};\n{self._creation('CREATE', stage)}{query}")
        columns = self.columns(stage.name).columns
        return self._sql(stage.name), [self.type_text_of(column.type) for column in columns]

    def end_script(self, temporaries: Iterable[Name]) -> None:
        super().end_script(temporaries)
        self._preamble = Preamble()

    def _interrupt(self) -> None:
        self._jobs.cancel()

    def _stream(self, sql: str) -> Rows:
        job = self._run(sql)
        with refusals():
            rows = job.result(job_retry=None, **self._patience)

        def values() -> Iterator[Sequence[Any]]:
            with refusals():
                yield from (row.values() for row in rows)

        return Rows([field.name for field in rows.schema], values())

    def _query_columns(self, sql: str) -> Shape:
        if not self._preamble.before(sql):
            return shape_of(self._run(sql, is_dry=True).schema or ())
        # The dry run of a script gives no schema. With LIMIT 0, a real one reads nothing.
        opening = "SELECT * FROM (\n"
        try:
            job = self._run(f"{opening}{sql}\n) LIMIT 0")
        except DatabaseError as error:
            error.offset = error.offset and error.offset - len(opening)
            raise
        with refusals():
            return shape_of(job.result(job_retry=None, **self._patience).schema)

    def bytes_read_by(self, script: Sequence[str]) -> int | None:
        """A dry run passes over all that follows a CREATE TABLE, and would tell too little."""
        if any(re.match(r"(?i)\s*create\s+(or\s+replace\s+)?temp\w*\s+table\b", s) for s in script):
            raise DatabaseError("BigQuery cannot estimate a script that has temporary tables")
        sql = ";\n".join(self._as_sent(traced(statement)).value for statement in script)
        return int(self._run(sql, is_dry=True).total_bytes_processed or 0)

    def insert(self, name: Name, columns: Sequence[Column], rows: Iterable[Sequence[Any]]) -> None:
        """By one load job, which costs nothing and stores all the rows or none."""
        with tempfile.TemporaryFile() as file:
            file.writelines(json_line(columns, row).encode() for row in self._until_stopped(rows))
            if file.tell():
                self._jobs.load(file, self._reference(name))

    def _reference(self, name: Name) -> bigquery.TableReference:
        *home, table = (part.text for part in name.parts)
        # The id of a project may have dots, as example.com:proj has.
        project, dataset = ".".join(home[:-1]) or self.home[0], home[-1] if home else self.home[1]
        if not dataset:
            advice = "name one, or end db_url with ?dataset=NAME"
            raise DatabaseError(f"{name} is in no dataset\n{advice}")
        return bigquery.DatasetReference(project, dataset).table(table)

    def key(self, name: Name) -> tuple[str, ...]:
        key = super().key(name)
        project = ".".join(key[:-2])
        return key[-2:] if project in ("", self.home[0]) else (project, *key[-2:])

    def _sql(self, name: Name) -> str:
        return BIGQUERY.sql(self._name(self._reference(name)))

    def _name(self, table: Any) -> Name:
        texts = (table.project, table.dataset_id, table.table_id)[table.project == self.home[0] :]
        return Name(tuple(map(Part.of, texts)), BIGQUERY.tables)

    def table(self, name: Name) -> bigquery.Table | None:
        with refusals(), suppress(NotFound):
            return self.connection.get_table(self._reference(name), **self._patience)
        return None

    def _relation(self, table: Any) -> Relation:
        comment = getattr(table, "description", None) or ""
        return Relation(self._name(table), _KINDS.get(table.table_type, "TABLE"), comment)

    def relation(self, name: Name) -> Relation | None:
        table = self.table(name) if len(name.parts) > 1 or self._service.dataset else None
        return self._relation(table) if table else None

    def relations(self) -> list[Relation]:
        with refusals():
            found = [d.reference for d in self.connection.list_datasets(**self._patience)]
        return self._relations_in([*found, *self._datasets_of(self.warehouse.names)])

    def relations_near(self, names: Collection[Name]) -> list[Relation]:
        return self._relations_in(self._datasets_of(names))

    def _datasets_of(self, names: Collection[Name]) -> list[bigquery.DatasetReference]:
        placed = (name for name in names if len(name.parts) > 1 or self._service.dataset)
        tables = map(self._reference, placed)
        plain = (t for t in tables if re.fullmatch(r"\w+", t.dataset_id) and "*" not in t.project)
        return [bigquery.DatasetReference(table.project, table.dataset_id) for table in plain]

    def _relations_in(self, datasets: Iterable[bigquery.DatasetReference]) -> list[Relation]:
        """A listing has no descriptions, so each of the spec's tables takes a request."""
        wanted = set(map(self.key, self.warehouse.names))

        def listed(dataset: bigquery.DatasetReference) -> list[Relation]:
            # One may be allowed to read a table, and not to list its dataset.
            with refusals(), suppress(NotFound, Forbidden):
                tables = self.connection.list_tables(dataset, **self._patience)
                return list(map(self._relation, tables))
            return []

        def described(relation: Relation) -> Relation | None:
            is_wanted = self.is_described(relation.name, wanted)
            return self.relation(relation.name) if is_wanted else relation

        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            found = [each for some in pool.map(listed, set(datasets)) for each in some]
            return sorted(filter(None, pool.map(described, found)), key=lambda r: r.name.key)

    def every_row(self, name: Name) -> str:
        return _every_row(self.table(name))

    def view_queries(self) -> dict[Relation, str]:
        views = [r for r in self.relations() if r.kind != "TABLE"]
        names = [view.name for view in views if STAGE_MARK not in view.name.last.text]
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            found = filter(None, pool.map(self.table, names))
        return {self._relation(view): self._query_of(view) for view in found}

    def _query_of(self, view: bigquery.Table) -> str:
        if query := view.view_query or view.mview_query:
            return str(query)
        # An emulator has it only here.
        views = f"`{view.project}`.`{view.dataset_id}`.INFORMATION_SCHEMA.VIEWS"
        test = f"table_name = {BIGQUERY.literal(view.table_id)}"
        return str(self.value(f"SELECT view_definition FROM {views} WHERE {test}") or "")

    def has_rows(self, name: Name) -> bool:
        return super().has_rows(name) or self.hides_rows(name)

    def hides_rows(self, name: Name) -> bool:
        policies = self._policies_on(name)
        if policies == {} or (table := self.table(name)) is None:
            return False
        if policies and not any(re.fullmatch(r"(?i)\W*true\W*", p) for p in policies.values()):
            return True
        return not attachments.has_true_filter(self._service, table)

    def _policies_on(self, name: Name) -> dict[str, str] | None:
        """The filters of its row access policies by their names, or None for some unknown ones."""
        if name not in self._row_policies:
            table, policies = self.table(name), None
            if table is None or table.table_type != "TABLE":
                return {}
            policies = attachments.row_policies(self._service, table.reference)
            # A data editor may not list them, but a job says whether it met any.
            if policies is None and not self._meets_row_policies(name, table):
                policies = {}
            self._row_policies[name] = policies
        return self._row_policies[name]

    def _meets_row_policies(self, name: Name, table: bigquery.Table) -> bool:
        sql = f"SELECT 1 FROM {self._sql(name)} WHERE {_every_row(table)} LIMIT 1"
        statistics = self._jobs.query("", sql, False)._properties.get("statistics", {})
        return bool(statistics.get("rowLevelSecurityStatistics", {}).get("rowLevelSecurityApplied"))

    def columns(self, name: Name) -> Shape:
        if name in self._stage_shapes:
            return self._stage_shapes[name]
        table = self.table(name)
        declared = {field.name: field for field in table.schema} if table else {}
        rows = f"{self._sql(name)} WHERE {_every_row(table)}"
        found = shape_of(self._jobs.query("", f"SELECT * FROM {rows} LIMIT 0", True).schema or ())
        sized = (c._replace(type=with_size(c.type, declared.get(c.name))) for c in found.columns)
        shape = Shape(tuple(sized))
        if any(stage.name == name for stage in self._stages):
            self._stage_shapes[name] = shape
        return shape

    def type_text_of(self, found: SqlType) -> str:
        return without_sizes(found).sql(BIGQUERY)

    def create_namespace(self, name: Name) -> None:
        """It looks first, since making a dataset takes a right that writing in one does not."""
        table = self._reference(name)
        dataset = bigquery.Dataset(bigquery.DatasetReference(table.project, table.dataset_id))
        with refusals():
            try:
                self.connection.get_dataset(dataset.reference, **self._patience)
            except NotFound:
                self.connection.create_dataset(dataset, exists_ok=True, **self._patience)

    def _update(self, name: Name, **changes: Any) -> None:
        """The keys are those of the REST API."""
        resource = {"tableReference": self._reference(name).to_api_repr(), **changes}
        table = bigquery.Table.from_api_repr(resource)
        with refusals():
            self.connection.update_table(table, list(changes), **self._patience)

    def set_comment(self, relation: Relation, comment: str) -> None:
        self._update(relation.name, description=comment)

    def set_labels(self, name: Name, labels: Mapping[str, str]) -> None:
        if labels:
            self._update(name, labels=dict(labels))

    def add_columns(self, old: Relation, types: Mapping[str, str]) -> None:
        self._alter(old, [f"ADD COLUMN {name} {text}" for name, text in types.items()])

    def retype(self, old: Relation, types: Mapping[str, str], redefine: Redefine) -> None:
        """In place, which keeps the table's layout. A CAST could not give a size either."""
        self._alter(old, [f"ALTER COLUMN {n} SET DATA TYPE {text}" for n, text in types.items()])

    def _alter(self, table: Relation, changes: list[str]) -> None:
        """In one statement, since a table may be altered only five times in ten seconds."""
        if not changes:
            return
        try:
            self.execute(f"ALTER TABLE {self._sql(table.name)} {', '.join(changes)}")
        except DatabaseError as error:
            # These are an emulator's words.
            if len(changes) == 1 or "Only one ALTER command" not in str(error):
                raise
            for change in changes:
                self._alter(table, [change])

    def changes_rows(self, table: Relation) -> bool:
        """DML needs a billing account, and the right to see every row."""
        return self._service.runs_dml and not self.hides_rows(table.name)

    def try_merge(self, merge: Merge, added: Mapping[str, str], clauses: str = "") -> bool:
        try:
            if self._service.runs_dml:
                if not any(stage.name == merge.table_name for stage in self._stages):
                    self._renew_expiry(merge.table_name, clauses)
                return super().try_merge(merge, added, clauses)
        except DatabaseError as error:
            if _NO_BILLING not in str(error):
                raise
            self._service.runs_dml = False
        return False

    def _renew_expiry(self, name: Name, clauses: str) -> None:
        """To the time that CREATE OR REPLACE would give it."""
        table = self.table(name)
        if table is None or table.expires is None:
            return
        if written := attachments.options_in(clauses).get("expiration_timestamp"):
            expiry = self.value(f"SELECT CAST({written} AS TIMESTAMP)")
        else:
            dataset = self._dataset_of(table)
            lifetime = timedelta(milliseconds=dataset.default_table_expiration_ms or 0)
            is_exempt = table.time_partitioning and dataset.default_partition_expiration_ms
            renewed = table.expires if is_exempt else datetime.now(UTC) + lifetime
            expiry = max(table.expires, renewed)
        if expiry != table.expires:
            self._update(name, expirationTime=expiry and str(int(expiry.timestamp() * 1000)))

    def _dataset_of(self, table: bigquery.Table) -> bigquery.Dataset:
        dataset = bigquery.DatasetReference(table.project, table.dataset_id)
        with refusals():
            return self.connection.get_dataset(dataset, **self._patience)

    def copy_table(self, name: Name, copy: Name) -> None:
        """A copy job keeps policy tags and row access policies, and costs nothing."""
        self._jobs.copy(self._reference(name), self._reference(copy))

    def create_empty(self, table: Relation, definitions: str, clauses: str = "") -> None:
        if "staging_for" in (table.mark or {}):
            self.execute(f"CREATE TABLE {self._sql(table.name)} ({definitions}){_options(table)}")
        else:
            super().create_empty(table, definitions, clauses)

    def create_marker(self, name: Name, comment: str) -> bool:
        table = bigquery.Table(self._reference(name), [bigquery.SchemaField("n", "INT64")])
        table.description = comment
        with refusals(), suppress(Conflict):
            self.connection.create_table(table, **self._patience)
            return True
        return False

    def remove(self, relation: Relation) -> None:
        if relation.kind != "TABLE":
            super().remove(relation)
            return
        table = self._reference(relation.name)
        with refusals():
            self.connection.delete_table(table, not_found_ok=True, **self._patience)

    def clear_up_after(self, holder: str, name: Name) -> None:
        self._jobs.cancel_those_of(holder)
        super().clear_up_after(holder, name)

    def _creation(self, verb: str, relation: Relation, clauses: str = "") -> str:
        is_later = _HAS_OPTIONS.search(clauses) or relation.kind == "MATERIALIZED VIEW"
        options = "" if is_later else _options(relation)
        return f"{verb} {relation.kind} {self._sql(relation.name)}{clauses}{options} AS "

    def create(self, relation: Relation, query: str, clauses: str = "") -> None:
        self.execute_around(self._creation("CREATE", relation), query)
        if relation.kind == "VIEW":
            self._carry_over(None, relation, "")

    def replace(
        self,
        old: Relation | None,
        new: Relation,
        stage: Relation,
        clauses: str,
        redefine: Redefine,
    ) -> None:
        self.replace_view(old, new, f"SELECT * FROM {self._sql(stage.name)}", clauses, redefine)

    def replace_view(
        self,
        old: Relation | None,
        new: Relation,
        query: str,
        clauses: str,
        redefine: Redefine,
    ) -> None:
        """A table is replaced in the same way."""
        was = self.table(old.name) if old else None
        grants = None
        if was and STAGE_MARK not in new.name.last.text:
            self._refuse_losses(was, new, query, clauses)
            grants = attachments.grants_to_restore(self._service, was)
        if old is None:
            self.execute_around(self._creation("CREATE", new, clauses), query)
        elif old.kind != new.kind or not self._try_replace(new, query, clauses):
            # Only once the new one is known to be possible.
            trial = self._new_stage(new.kind)
            self.execute_around(self._creation("CREATE", trial, clauses), query)
            self.discard(trial)
            self.drop(old)
            self.execute_around(self._creation("CREATE", new, clauses), query)
        with self.finishing(old, new), refusals():
            if grants:
                self.connection.set_iam_policy(self._reference(new.name), grants, **self._patience)
            self._carry_over(was, new, clauses)

    def _try_replace(self, new: Relation, query: str, clauses: str) -> bool:
        """False if the table is empty, and must be dropped to get another layout."""
        try:
            self.execute_around(self._creation("CREATE OR REPLACE", new, clauses), query)
        except DatabaseError as error:
            if "different partitioning spec" not in str(error):
                raise
            if self.has_rows(new.name):
                advice = "say its partition_by and cluster_by, or `napkin delete` it first"
                raise DatabaseError(f"{error}\n{advice}") from None
            return False
        return True

    def _refuse_losses(self, was: bigquery.Table, new: Relation, query: str, clauses: str) -> None:
        if was.table_type not in ("TABLE", *_KINDS):
            raise DatabaseError(f"{new.name} is no plain table or view, but {was.table_type}")
        columns = self.query_columns(query).names if was.table_type == new.kind == "TABLE" else []
        lost = list(attachments.losses(was.to_api_repr(), columns, clauses, self.is_attached_later))
        policies = self._policies_on(new.name) if was.table_type == "TABLE" else {}
        for name in [""] if policies is None else policies:
            if not self.is_attached_later("row access policy", *name.split()):
                lost.append(f"the row access policy {name}" if name else "its row access policies")
        key = was.encryption_configuration
        is_keyed = "kms_key_name" in attachments.options_in(clauses) or new.kind != "TABLE"
        if key and not is_keyed and key != self._dataset_of(was).default_encryption_configuration:
            lost.append("its encryption key")
        if not lost:
            return
        advice = "keep its columns and add new ones last, or change them by hand"
        if not self._service.runs_dml:
            advice = "enable billing, so that its rows can be changed in place"
        elif policies != {} and self.hides_rows(new.name):
            advice = "give this account a row access policy on it with FILTER USING (TRUE)"
        message = f"replacing {new.name} would drop {listing(lost)}"
        raise UnsafeChange(f"{message}\n{advice}; if that may go, `napkin delete` the table first")

    def _carry_over(self, was: bigquery.Table | None, new: Relation, clauses: str) -> None:
        now, mark = self.table(new.name), new.mark
        if now is None:
            raise DatabaseError(f"{new.name} is gone, just after it was made")
        before, after = was.to_api_repr() if was else {}, now.to_api_repr()
        changes = attachments.carried_over(before, after)
        if was and not _had_other_clauses(self._relation(was), clauses):
            changes |= attachments.options_carried_over(before, after, clauses)
        is_keyed = "tableConstraints" in before and new.kind == "TABLE"
        if is_keyed and not self.is_attached_later("not enforced"):
            changes["tableConstraints"] = before["tableConstraints"]
        said = now.description or new.comment
        if (description := comment_with(said, mark) if mark else said) != now.description:
            changes["description"] = description
        if changes:
            self._update(new.name, **changes)


def _options(relation: Relation) -> str:
    """A staging table expires, so that a killed run does not leave a copy of the rows for good."""
    options, mark = f"description = {BIGQUERY.literal(relation.comment)}", relation.mark or {}
    if "staging_for" in mark:
        expiry = datetime.now(UTC) + (FUNCTION_ROWS_LAST if "layout" in mark else STAGES_LAST)
        options += f", expiration_timestamp = TIMESTAMP '{expiry.isoformat(' ', 'seconds')}'"
    return f" OPTIONS ({options})"


def _had_other_clauses(old: Relation, clauses: str) -> bool:
    """Its options may then have come from words that its file has lost since."""
    digests = (None, clauses_digest(""), clauses_digest(clauses))
    return (old.mark or {}).get("clauses") not in digests


def _every_row(table: bigquery.Table | None) -> str:
    partitioning = table and (table.time_partitioning or table.range_partitioning)
    if not (table and partitioning and table.require_partition_filter):
        return "TRUE"
    column = BIGQUERY.quote(partitioning.field or "_PARTITIONTIME")
    return f"({column} IS NULL OR {column} IS NOT NULL)"
