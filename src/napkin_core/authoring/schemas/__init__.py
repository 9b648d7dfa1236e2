"""Writing declarations of columns, and comparing them with a database."""
