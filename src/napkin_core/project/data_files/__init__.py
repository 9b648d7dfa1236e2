"""Rows from data files and from the spec, typed once by their declared columns."""
