"""What every other package uses: names, mapped text, YAML, files, the cache and redaction."""
