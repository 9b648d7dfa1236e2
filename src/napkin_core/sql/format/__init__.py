"""Lays out SQL by its tokens, changing only white space and the case of keywords."""
