"""The parts from which each dialect's validator is built."""
