"""Reads tests/data/verdicts/<dialect>.sql: some CREATE TABLE statements, then titled cases.

A case starts with `-- VERDICT: title`, where VERDICT is `pass`, or the one diagnostic code that it
should get, at the place marked «like this». `-- gives:` and `-- reads:` lines say more.
"""

import re
from typing import NamedTuple

from paths import DATA

FOLDER = DATA / "verdicts"


class Case(NamedTuple):
    dialect: str
    table: str
    verdict: str
    title: str
    marked: str

    @property
    def sql(self):
        return re.sub("[«»]", "", self.marked)

    @property
    def place(self):
        before, mark, _ = self.marked.partition("«")
        return (before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1) if mark else None

    def note(self, name):
        found = re.search(rf"(?m)^-- {name}:(.*)", self.marked)
        return found and found[1].strip()


def read_cases(dialect):
    text = (FOLDER / f"{dialect}.sql").read_text(encoding="utf-8")
    ddl, *pieces = re.split(r"(?m)^-- (?!gives|reads)((?:warn )?[a-z-]+): (.*)\n", text)
    triples = zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True)
    return ddl, [Case(dialect, f"case{n}", *triple) for n, triple in enumerate(triples)]
