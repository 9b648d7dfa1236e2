"""Real runs: planning, building, checking and publishing tables."""
