"""A throwaway PostgreSQL server, which listens only on a socket in its own folder.

It is Debian's newest, unless NAPKIN_TEST_POSTGRES_BIN names the folder of another's programs.
"""

import itertools
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg


class Database:
    Error = psycopg.Error
    _numbers = itertools.count()

    def __init__(self, socket_folder):
        self._server = f"postgresql://postgres@/{{}}?host={socket_folder}"
        self._name = f"test{next(self._numbers)}"
        self.url = self._server.format(self._name)
        self._manage(f"CREATE DATABASE {self._name}")

    def connect(self):
        return psycopg.connect(self.url, autocommit=True)

    def schema_dump(self):
        """What pg_dump makes of the catalog, without napkin's marks."""
        command = [_program("pg_dump"), "--schema-only", self.url]
        text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        text = re.sub(r"\[napkin \{.*\}\]", "", text)
        return [line for line in text.splitlines() if line and not line.startswith(("--", "\\"))]

    def drop(self):
        self._manage(f"DROP DATABASE {self._name} WITH (FORCE)")

    def _manage(self, sql):
        with psycopg.connect(self._server.format("postgres"), autocommit=True) as connection:
            connection.execute(sql)


def _program(name):
    if folder := os.environ.get("NAPKIN_TEST_POSTGRES_BIN"):
        return Path(folder, name)
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = debian[-1] if debian else shutil.which(name)
    assert found, f"these tests need PostgreSQL's {name}"
    return found


@contextmanager
def running_server():
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="napkin-pg-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(name, *arguments):
            command = [_program(name), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-k {folder} -c listen_addresses='' -c fsync=off -c wal_level=logical"
        run("pg_ctl", "-o", options, "-l", f"{folder}/log", "-w", "start")
        try:
            yield lambda: Database(folder)
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
