"""BigQuery's SQL."""
