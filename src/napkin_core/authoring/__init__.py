"""The code that writes the user's files: init, optimize, and edits of schemas and routines."""
