"""Where tables and columns come from, and what a change would reach."""
