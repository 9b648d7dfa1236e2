"""Replacing chosen days of a table, at once or after a review."""
