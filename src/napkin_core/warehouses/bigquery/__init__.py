"""The adapter for BigQuery, through Google's own client."""
