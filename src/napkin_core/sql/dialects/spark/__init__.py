"""Spark's SQL."""
