"""Finds work that a query does for nothing, and removes it by small, verified edits."""
