"""Loaders, which find a project's tables, sources and routines."""
