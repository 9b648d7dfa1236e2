"""The helpers that every other package uses: names, mapped text, YAML, files and the cache."""
