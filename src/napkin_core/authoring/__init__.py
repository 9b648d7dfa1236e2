"""What writes the user's files: init, optimize, and edits of schemas, routines and the spec."""
