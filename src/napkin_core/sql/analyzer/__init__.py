"""Resolves a query by its own dialect's rules, in one pass: names, types and their mistakes."""
