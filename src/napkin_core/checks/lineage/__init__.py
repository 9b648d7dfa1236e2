"""Lineage across a project: where tables and columns come from, and what a change would reach."""
