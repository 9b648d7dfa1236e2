"""The manual as pages for a browser, for `napkin docs`."""
