"""The transpiler rewrites an analyzed query for another engine, keeping its meaning.

`queries.transpile` is the entry, and `transpiler.Transpiler` the state of one rewrite. A dry run
needs only SQL that DuckDB binds with the right types. SQL that is run needs the same values too.

- `queries`, `relations`, `expressions`: clauses; FROM items and joins; columns, casts and calls.
- `emulation`: rules that make DuckDB give the values of the dialect's engine.
- `portable`: rules for a real run on an engine other than DuckDB.
- `writes`: INSERT, UPDATE, DELETE and MERGE, and the expressions in DDL.
- `macro_expansion`: inlines the user's routines. `nodes`: helpers for sqlglot's nodes.
"""
