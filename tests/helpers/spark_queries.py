"""Queries for Spark, seeded mutants of them, and what `tools/spark.py verdicts` recorded."""

import random
import re
import zlib

from paths import DATA

FOLDER = DATA / "spark"
RECORD = FOLDER / "verdicts.txt"
TABLES = {
    "orders": (
        "id BIGINT, customer INT, status STRING, total DECIMAL(10, 2), weight DOUBLE, day DATE, "
        "placed TIMESTAMP, paid BOOLEAN, tags ARRAY<STRING>, counts MAP<STRING, INT>, "
        "items ARRAY<STRUCT<sku: STRING, qty: INT>>, address STRUCT<city: STRING, zip: INT>"
    ),
    "customers": "customer INT, name STRING, born DATE, scores ARRAY<INT>, profile STRING",
}
_COLUMNS = "id status total weight day placed paid tags counts items address".split()
_FOREIGN = ("iff", "strftime", "safe_divide", "getdate", "strpos", "array_length")


def written_queries():
    text = (FOLDER / "queries.sql").read_text(encoding="utf-8")
    return [line for line in text.splitlines() if line and not line.startswith("--")]


def mutants_of(sql):
    """A column for another, a slip in a name, another engine's function, and an argument more."""
    chance = random.Random(fingerprint(sql))
    columns = list(re.finditer(rf"(?<!AS )\b({'|'.join(_COLUMNS)})\b(?!\()", sql))
    calls = list(re.finditer(r"\b[a-z_]{3,}(?=\()", sql))
    edits = [
        (m.span(), chance.choice(_COLUMNS)) for m in chance.sample(columns, min(len(columns), 2))
    ]
    for found in (chance.choice(columns + calls),) if columns + calls else ():
        edits.append((found.span(), found[0] + found[0][-1]))
    for found in (chance.choice(calls),) if calls else ():
        extra = ((found.end() + 1, found.end() + 1), "1, ")
        edits.append((found.span(), chance.choice(_FOREIGN)) if chance.random() < 0.2 else extra)
    return [sql[:start] + text + sql[end:] for (start, end), text in edits]


def all_queries():
    written = written_queries()
    return list(dict.fromkeys(written + [mutant for sql in written for mutant in mutants_of(sql)]))


def fingerprint(sql):
    return f"{zlib.crc32(sql.encode()):08x}"


def recorded():
    """By fingerprint: the types of the columns, or ! and the name of the error."""
    lines = RECORD.read_text(encoding="utf-8").splitlines()[1:]
    return dict(line.split(" ", 1) for line in lines)
