"""Rewrites a resolved query for DuckDB, with nothing left to its own rules about names."""
