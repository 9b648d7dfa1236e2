"""The adapter for PostgreSQL, through psycopg."""
