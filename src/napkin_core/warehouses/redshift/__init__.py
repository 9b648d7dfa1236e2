"""The adapter for Redshift, through PostgreSQL's driver."""
