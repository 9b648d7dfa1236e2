"""YAML and JSON with positions: reading, writing, and edits that leave the rest of a file alone."""
