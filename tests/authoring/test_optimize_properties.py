"""Seeded random chains of CTEs give the same rows, on real engines, after `--mode fix`."""

import sqlite3
from contextlib import closing
from random import Random

import duckdb
import pytest

QUERIES = 30
VALUES = ["{0}", "{0}", "{0} * {1}", "{0} - {1}", "coalesce({0}, {1})", "sum({0}) over ()"]
VALUES += ["(select max(a) from t as z where z.b = {0})"]


def select(rng, tables):
    """Its text, and its columns."""
    table = rng.choice(list(tables)[-2:])
    seen, source = [f"p.{name}" for name in tables[table]], f"{table} as p"
    other = rng.choice(list(tables))
    if rng.random() < 0.3 and (shared := sorted(set(tables[table]) & set(tables[other]))):
        source += rng.choice(
            [f" natural join {other} as q", f" left join {other} as q using ({shared[0]})"]
        )
    elif rng.random() < 0.5:
        seen = tables[table]
    if rng.random() < 0.25:
        return f"select {rng.choice(['', '', 'distinct '])}p.* from {source}", tables[table]
    names = rng.sample("abcdef", rng.randint(1, 4))
    values = [rng.choice(VALUES).format(*rng.choices(seen, k=2)) for _ in names]
    ending = rng.choice(["", "", "", "distinct", "group", "total", "top", "union", "where"])
    key = rng.choice(seen)
    if ending in ("group", "total"):
        values = [key if ending == "group" else "7", *(f"sum({rng.choice(seen)})" for _ in names)]
    items = [f"{value} as {name}" for value, name in zip(values, names, strict=False)]
    listed = rng.choice([", ", ",\n  ", "\n  , ", ", -- note\n  "]).join(items)
    order = ", ".join(rng.choice([name, str(n)]) for n, name in enumerate(names, 1))
    tail = {
        "group": f" group by {rng.choice([key, '1'])}",
        "top": f" order by {order} limit 3",
        "union": f" union select {', '.join('1' * len(names))}",
        "where": f" where {key} > 1",
    }.get(ending, "")
    return f"select {'distinct ' * (ending == 'distinct')}{listed}\nfrom {source}{tail}", names


def query(rng):
    tables, ctes = {"t": ["a", "b", "c"]}, []
    for number in range(rng.randint(1, 4)):
        is_copy = ctes and rng.random() < 0.2
        text, columns = ctes[-1] if is_copy else select(rng, tables)
        ctes.append((text, columns))
        tables[f"g{number}"] = columns
    listed = ",\n".join(f"g{number} as ({text})" for number, (text, _) in enumerate(ctes))
    return f"with {listed}\n{select(rng, tables)[0]}"


@pytest.mark.parametrize("engine", [duckdb, sqlite3], ids=["duckdb", "sqlite"])
def test_a_fixed_query_gives_the_same_rows(folder, engine):
    dialect = engine.__name__.rstrip("3")
    queries = {f"q{seed}": query(Random(f"{dialect} {seed}")) for seed in range(QUERIES)}
    source = {"columns": dict.fromkeys("abc", "int")}
    folder.spec({"backend": dialect, "sources": {"t": source}, "tables": dict.fromkeys(queries)})
    for name, text in queries.items():
        folder.sql(name, text)
    run = folder.napkin("optimize", "--mode", "fix")
    # The search must be right by itself, and not be saved by the verification.
    assert "as it is" not in run.out
    changed = [name for name, text in queries.items() if folder.read(f"sql/{name}.sql") != text]
    assert len(changed) > QUERIES / 3

    with closing(engine.connect(":memory:")) as database:

        def outcome(sql):
            cursor = database.execute(sql)
            return [column[0] for column in cursor.description], sorted(map(str, cursor.fetchall()))

        rng = Random(0)
        database.execute("create table t (a int, b int, c int)")
        rows = [rng.choices([None, 0, 1, 2, 3], k=3) for _ in range(12)]
        database.executemany("insert into t values (?, ?, ?)", rows)
        for name in changed:
            assert outcome(folder.read(f"sql/{name}.sql")) == outcome(queries[name]), name
