"""Probes: the real programs, run on generated rows that obey what the sources declare."""
