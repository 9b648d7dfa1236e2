"""Real databases, as a user would look at them between runs."""

import sqlite3
from contextlib import closing

import duckdb
import pytest


def on(*engines):
    local = ("duckdb", "sqlite")
    return [pytest.param(e, marks=() if e in local else getattr(pytest.mark, e)) for e in engines]


ENGINES = on("duckdb", "sqlite", "postgres", "redshift", "bigquery", "delta")
WITH_SCHEMAS = on("duckdb", "postgres")

_LOCAL = [pytest.param(engine, marks=pytest.mark.thorough) for engine in ("duckdb", "sqlite")]
thoroughly = pytest.mark.parametrize("db", [*_LOCAL, *ENGINES[2:]], indirect=True)
"""On each engine, but not among the quick tests."""

_TRANSACTIONAL = {"duckdb", "sqlite", "postgres"}
FEATURES = {
    "indexes": _TRANSACTIONAL,
    "integers of two sizes": {*_TRANSACTIONAL, "redshift", "delta"},
    "keys": _TRANSACTIONAL,
    "one transaction": _TRANSACTIONAL,
    "guarded views": {*_TRANSACTIONAL, "redshift", "bigquery", "delta"},
    # Here it is the emulator or Sail that falls short.
    "error positions": {*_TRANSACTIONAL, "redshift", "spark"},
    "any schema name": {*_TRANSACTIONAL, "redshift"},
    "any table name": {*_TRANSACTIONAL, "redshift", "delta"},
    "a subquery in DELETE": {*_TRANSACTIONAL, "redshift", "bigquery"},
}
"""A test marked `needs` is collected only for the engines that have what it names."""


def database(request, folder):
    """For a fixture whose parameter is an engine."""
    engine = request.param
    if engine in ("bigquery", "delta", "spark"):
        return RemoteDatabase(engine, folder, request.getfixturevalue(engine))
    is_served = engine in ("postgres", "redshift")
    return Database(engine, folder, request.getfixturevalue("postgres") if is_served else None)


class Database:
    def __init__(self, engine, folder, server=None):
        self.engine = engine
        self.folder = folder
        self._server = server
        self.path = folder.path / f"warehouse.{engine}"
        self.url = server.url if server else f"{engine}:../{self.path.name}"
        if engine == "redshift":
            self.url = self.url.replace("postgresql:", "redshift:") + "&port=5432"

    def quoted(self, sql):
        """In the quotes that the engine has for names."""
        return sql.replace('"', "`") if isinstance(self, RemoteDatabase) else sql

    def own(self, name):
        """What the engine calls the table of napkin's own that others call NAME__napkin_LABEL."""
        table, _, label = name.partition("__napkin_")
        return f"__napkin_{label}__{table}" if self.engine == "bigquery" else name

    def connect(self):
        if self._server:
            return self._server.connect()
        if self.engine == "duckdb":
            return duckdb.connect(self.path)
        return sqlite3.connect(self.path, isolation_level=None)

    def execute(self, *statements):
        with closing(self.connect()) as connection:
            for statement in statements:
                result = connection.execute(statement)
            return result.fetchall() if result.description else None

    def rows(self, source):
        """In a settled order, or None if there is no such table."""
        try:
            rows = self.execute(source if " " in source else f"SELECT * FROM {source}")
        except Exception:
            if " " in source or source in self.tables():
                raise
            return None
        return sorted(rows, key=repr)

    def columns(self, table):
        with closing(self.connect()) as connection:
            return [
                column[0] for column in connection.execute(f"SELECT * FROM {table}").description
            ]

    def tables(self):
        if self.engine == "sqlite":
            return sorted(
                r[0]
                for r in self.execute(
                    "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
                )
            )
        rows = self.execute(
            "SELECT table_schema, table_name FROM information_schema.tables "
            "WHERE table_schema NOT IN ('pg_catalog', 'information_schema')"
        )
        return sorted(name if s in ("main", "public") else f"{s}.{name}" for s, name in rows)

    def index(self, table, columns, name, kind="INDEX"):
        """The statements that make it, which are none where there are no indexes."""
        has_them = self.engine in FEATURES["indexes"]
        return [f"CREATE {kind} {name} ON {table} ({columns})"] * has_them

    def has_index(self, table, name):
        """True too where there are no indexes."""
        return self.engine not in FEATURES["indexes"] or self.indexes(table) == [name]

    def indexes(self, table):
        query = {
            "duckdb": "SELECT index_name FROM duckdb_indexes() WHERE table_name = '{}'",
            "sqlite": "SELECT name FROM sqlite_master WHERE type = 'index' AND tbl_name = '{}'",
            "postgres": "SELECT indexname FROM pg_indexes WHERE tablename = '{}'",
        }[self.engine]
        return [row[0] for row in self.rows(query.format(table))]

    def spec(self, tables, **more):
        """A table's `sql` goes into its file."""
        for name, table in tables.items():
            if "sql" in table:
                self.folder.sql(name, table["sql"])
        tables = {n: {k: v for k, v in t.items() if k != "sql"} for n, t in tables.items()}
        if self.engine == "bigquery":
            # The emulator answers some mistakes as if it were down.
            more["backend_options"] = {"retry_seconds": 1, **more.get("backend_options", {})}
        self.folder.spec({"db_url": self.url, "tables": tables, **more})

    def run(self, *arguments):
        run = self.folder.napkin("run", *arguments)
        assert run.status == 0, run.out + run.err
        return run

    def fail(self, *arguments):
        run = self.folder.napkin("run", *arguments)
        assert run.status == 1, run.out + run.err
        return run.out

    def last_run(self):
        return self.folder.napkin("history", "show", "--format", "json").json

    def statuses(self):
        return {table["name"]: table["status"] for table in self.last_run()["tables"]}


class RemoteDatabase(Database):
    def __init__(self, engine, folder, server):
        super().__init__(engine, folder, server)
        self.server = server
        self.execute, self.columns, self.tables = server.execute, server.columns, server.tables
