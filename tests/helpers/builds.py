"""Builds a table `t` with a real run."""

FUNCTION = """
    from pathlib import Path

    def explode(row):
        with open("calls", "a") as calls:
            calls.write(f"{row['id']} ")
        for part in range(row["id"]):
            if part and Path(f"crash{row['id']}").exists():
                raise RuntimeError("the service is down")
            yield {"id": row["id"], "part": part}
"""


def build(db, sql, **settings):
    """Builds `t` from this SQL, which must succeed."""
    db.spec({"t": {"sql": sql, **settings}})
    return db.run()


def refusal(db, sql, **settings):
    """Gives the output of a run that must fail, and must leave the rows of `t` as they were."""
    rows = db.rows("t")
    db.spec({"t": {"sql": sql, **settings}})
    said = db.fail()
    assert db.rows("t") == rows
    return said


def exploded(db, **more):
    """Declares `t` as a Python action that makes several rows of each row of `src`."""
    db.folder.write("specs/hooks.py", FUNCTION)
    action = {"python": {"query": "select id from src order by id", "function": "explode"}}
    table = {"create_action": action, "columns": {"id": "int", "part": "int"}, **more}
    db.spec({"t": table}, plugins=["hooks.py"])
