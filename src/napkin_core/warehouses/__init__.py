"""Engine adapters: how napkin talks to each real database.

`model` has the interface, and `opening` picks an adapter by URL. DuckDB and SQLite are a module
each, on the base in `file_engines`. Every other engine has a folder: `session` runs statements,
`catalog` reads metadata, and the rest keep a table's grants, indexes and views through a rebuild.
Engines that cannot build a table in one transaction extend `staged`.
"""
