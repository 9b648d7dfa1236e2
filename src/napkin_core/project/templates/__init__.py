"""Jinja and Mustache, with a way back from rendered text to the user's file."""
