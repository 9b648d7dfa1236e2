"""Reads a bigquery-etl tree, for `napkin init --from-bqetl`."""
