"""Records what a release of napkin stores for the project beside this file.

    python tests/data/released/record.py PATH_OF_THAT_RELEASE'S_NAPKIN_COMMAND

The files here are those of 0.1.0 (commit 4b57f28). Do not record them again with a later one.
"""

import gzip
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb

HERE = Path(__file__).parent
FOLDER = "/project"
"""Stands in the history for the folder in which the project ran."""
ORDERS = """
    CREATE TABLE orders (id INT, day DATE, cents INT);
    INSERT INTO orders VALUES (1, '2024-03-01', 10), (2, '2024-03-02', 20), (3, '2024-03-03', 30);
"""


def record(napkin, engine, folder):
    shutil.copytree(HERE / "project", folder)
    warehouse = folder / f"warehouse.{engine}"

    for spec in folder.glob("specs/*.yaml"):
        spec.write_text(f"db_url: {engine}:../{warehouse.name}\n{spec.read_text()}")

    def execute(sql):
        if engine == "duckdb":
            with duckdb.connect(warehouse) as connection:
                connection.execute(sql)
        else:
            with closing(sqlite3.connect(warehouse)) as connection:
                connection.executescript(sql)

    def run(*words):
        subprocess.run([napkin, *words], cwd=folder, check=True)

    execute(ORDERS)
    run("run")
    run("run", "-s", "specs/translated.yaml")
    run("run", "--force", "seen")
    execute("UPDATE orders SET cents = cents + 1")
    run("backfill", "initiate")
    (HERE / f"{warehouse.name}.gz").write_bytes(gzip.compress(warehouse.read_bytes(), mtime=0))
    with closing(sqlite3.connect(folder / "data/history.sqlite3")) as history:
        dump = "\n".join(history.iterdump()).replace(str(folder), FOLDER)
    (HERE / f"history.{engine}.sql").write_text(f"{dump}\n", encoding="utf-8")


if __name__ == "__main__":
    for each in ("duckdb", "sqlite"):
        with tempfile.TemporaryDirectory() as parent:
            record(sys.argv[1], each, Path(parent).resolve() / "project")
