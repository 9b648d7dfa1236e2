"""The adapter for Spark and Databricks, through Spark Connect."""
