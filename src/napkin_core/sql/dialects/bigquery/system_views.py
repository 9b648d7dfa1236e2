"""The usual columns of the views in which BigQuery describes itself. It keeps adding others."""

_OF_TABLE = "table_catalog STRING, table_schema STRING, table_name STRING"
_OPTION = "option_name STRING, option_type STRING, option_value STRING"
_TABLE_ID = "STRUCT<project_id STRING, dataset_id STRING, table_id STRING>"
_SIZES = ", ".join(
    f"{age}_{kind}_bytes INT64"
    for age in ("total", "active", "long_term")
    for kind in ("logical", "physical")
)
VIEWS = {
    "tables": f"{_OF_TABLE}, table_type STRING, is_insertable_into STRING, is_typed STRING, "
    "creation_time TIMESTAMP, ddl STRING",
    "views": f"{_OF_TABLE}, view_definition STRING, check_option STRING, use_standard_sql STRING",
    "table_options": f"{_OF_TABLE}, {_OPTION}",
    "columns": f"{_OF_TABLE}, column_name STRING, ordinal_position INT64, is_nullable STRING, "
    "data_type STRING, is_hidden STRING, is_system_defined STRING, is_partitioning_column STRING, "
    "clustering_ordinal_position INT64, column_default STRING",
    "column_field_paths": f"{_OF_TABLE}, column_name STRING, field_path STRING, "
    "data_type STRING, description STRING",
    "partitions": f"{_OF_TABLE}, partition_id STRING, total_rows INT64, total_logical_bytes INT64, "
    "total_billable_bytes INT64, last_modified_time TIMESTAMP, storage_tier STRING",
    "table_storage": f"{_OF_TABLE}, project_id STRING, project_number INT64, "
    "creation_time TIMESTAMP, "
    f"total_rows INT64, total_partitions INT64, {_SIZES}, time_travel_physical_bytes INT64, "
    "fail_safe_physical_bytes INT64, storage_last_modified_time TIMESTAMP, deleted BOOL, "
    "table_type STRING",
    "schemata": "catalog_name STRING, schema_name STRING, schema_owner STRING, "
    "creation_time TIMESTAMP, "
    "last_modified_time TIMESTAMP, location STRING, ddl STRING",
    "schemata_options": f"catalog_name STRING, schema_name STRING, {_OPTION}",
    "routines": "routine_catalog STRING, routine_schema STRING, routine_name STRING, "
    "routine_type STRING, "
    "data_type STRING, routine_body STRING, routine_definition STRING, created TIMESTAMP, "
    "last_altered TIMESTAMP, ddl STRING",
    "jobs": "creation_time TIMESTAMP, start_time TIMESTAMP, end_time TIMESTAMP, project_id STRING, "
    "project_number INT64, user_email STRING, job_id STRING, parent_job_id STRING, "
    "job_type STRING, "
    "statement_type STRING, priority STRING, query STRING, state STRING, reservation_id STRING, "
    "total_bytes_processed INT64, total_bytes_billed INT64, total_slot_ms INT64, cache_hit BOOL, "
    f"destination_table {_TABLE_ID}, referenced_tables ARRAY<{_TABLE_ID}>, "
    "labels ARRAY<STRUCT<key STRING, value STRING>>, "
    "error_result STRUCT<reason STRING, location STRING, debug_info STRING, message STRING>",
    "__tables__": "project_id STRING, dataset_id STRING, table_id STRING, creation_time INT64, "
    "last_modified_time INT64, row_count INT64, size_bytes INT64, type INT64",
}
