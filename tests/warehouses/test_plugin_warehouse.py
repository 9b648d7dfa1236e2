"""A warehouse that a plugin adds, with only the members that napkin 0.1 documented."""

import sqlite3
from contextlib import closing

PLUGIN = """
import sqlite3
from contextlib import nullcontext

from napkin_core import Column, Name, Shape
from napkin_core.sql.dialects.sqlite import SQLITE
from napkin_core.warehouses.model import DatabaseError, Relation, Rows, Session, Warehouse

COMMENTS = "CREATE TABLE IF NOT EXISTS comments (name TEXT PRIMARY KEY, comment TEXT)"
RELATIONS = "SELECT name, upper(type), coalesce(comment, '') FROM sqlite_master"


class MySession(Session):
    dialect = SQLITE

    def __init__(self):
        self.connection = sqlite3.connect("my.db", isolation_level=None, check_same_thread=False)
        self.connection.execute(COMMENTS)

    def cursor(self, sql):
        try:
            return self.connection.execute(sql)
        except sqlite3.Error as error:
            raise DatabaseError(str(error)) from None

    def current_home(self):
        return "", "main"

    def _execute(self, sql):
        self.cursor(sql)

    def _interrupt(self):
        self.connection.interrupt()

    def close(self):
        self.connection.close()

    def stream(self, sql):
        cursor = self.cursor(sql)
        return Rows([each[0] for each in cursor.description or ()], iter(cursor))

    def insert(self, name, columns, rows):
        raise DatabaseError("no files are loaded here")

    def relations(self):
        rows = self.fetch(f"{RELATIONS} LEFT JOIN comments USING (name) WHERE type = 'table'")
        return [Relation(Name.parse(name, SQLITE.tables), *rest) for name, *rest in rows]

    def set_comment(self, relation, comment):
        row = str(relation.name), comment
        self.connection.execute("INSERT OR REPLACE INTO comments VALUES (?, ?)", row)

    def columns(self, name):
        return self.query_columns(f"SELECT * FROM {SQLITE.sql(name)}")

    def query_columns(self, sql):
        cursor = self.cursor(f"SELECT * FROM ({sql}) LIMIT 0")
        return Shape(tuple(Column(each[0]) for each in cursor.description))

    def replacing(self, old, redefine):
        return nullcontext()

    def refill(self, old, stage):
        print("asked to refill", old.name)
        return False


class MyWarehouse(Warehouse):
    identity = "mine"
    most_sessions = 1

    def _connect(self):
        return MySession()

    def close(self):
        pass


def napkin_warehouses():
    return {"mine": lambda url, is_writing, names: MyWarehouse()}
"""


def test_a_run_builds_and_rebuilds_tables_in_it(folder):
    folder.write("specs/mine.py", PLUGIN)
    tables = {"t": {}, "log": {"create_action": {"incremental_append": {}}}}
    folder.spec({"plugins": "mine.py", "backend": "Sqlite", "tables": tables})
    folder.sql("log", "select n from t")
    for number in (1, 2):
        folder.sql("t", f"select {number} as n")
        run = folder.napkin("run", "-u", "mine:db")
        assert run.status == 0, run.out + run.err
    assert "asked to refill t" in run.out
    with closing(sqlite3.connect("my.db")) as connection:
        assert connection.execute("SELECT n FROM log ORDER BY n").fetchall() == [(1,), (2,)]
