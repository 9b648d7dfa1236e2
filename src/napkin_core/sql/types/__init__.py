"""Column types, columns and their declarations."""
