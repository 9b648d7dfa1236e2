"""Runs programs on rows in the sandbox: unit tests, and probes on generated rows."""
