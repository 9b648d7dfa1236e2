"""SQL text as tokens, statements and trees, with the tables that it names."""
