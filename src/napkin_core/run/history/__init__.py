"""What each run did, kept in SQLite or PostgreSQL."""
