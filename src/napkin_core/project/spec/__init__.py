"""YAML with positions: reading, merging and validating the spec."""
