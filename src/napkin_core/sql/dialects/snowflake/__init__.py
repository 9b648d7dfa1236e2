"""Snowflake's SQL."""
