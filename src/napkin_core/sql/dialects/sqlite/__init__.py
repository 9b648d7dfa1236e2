"""SQLite's SQL."""
