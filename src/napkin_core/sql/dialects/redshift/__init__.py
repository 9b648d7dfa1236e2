"""Redshift's SQL."""
