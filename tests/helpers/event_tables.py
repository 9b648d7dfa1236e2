"""A source `src` of timed events, and the settings and SQL of incremental tables `t` over it."""

BY_PK = {"create_action": {"incremental_by_pk": {}}, "key": ["id"]}
APPEND = {"create_action": {"incremental_append": {}}}
ALL = "select id, ts from src"
FROM_CUTOFF = f"{ALL} where ts >= '{{{{ cutoff }}}}'"


def by_time(**options):
    """The settings of an `incremental_by_time` table."""
    return {"create_action": {"incremental_by_time": {"timestamp_column": "ts", **options}}}


def events(db, *rows):
    """Adds rows of (id, timestamp) to the source, which is created if need be."""
    values = ", ".join(f"({id}, {repr(ts) if ts else 'NULL'})" for id, ts in rows)
    db.execute(
        "CREATE TABLE IF NOT EXISTS src (id INT, ts TIMESTAMP)", f"INSERT INTO src VALUES {values}"
    )


def ids(db):
    """The sorted ids in `t`."""
    return sorted(row[0] for row in db.rows("SELECT id FROM t"))


def update(condition):
    """SQL that is rendered for an update, and not for the first build."""
    return f"{{% if not is_init() %}} {condition} {{% endif %}}"


def backfill(db, first, last, *flags):
    """Backfills `t` between two days of March 2024."""
    days = ("--start-date", f"2024-03-{first:02}", "--end-date", f"2024-03-{last:02}")
    return db.folder.napkin("backfill", "run", "t", *days, *flags)


def three_days(db):
    """Adds one event on each of the first three days of March 2024."""
    events(db, *((day, f"2024-03-0{day} 08:00:00") for day in (1, 2, 3)))


WATERMARKS = {
    "greater": ALL + update("where ts > (select max(ts) from {{ this }})"),
    "not in": ALL + update("where id not in (select id from t)"),
    "anti join": "select s.id, s.ts from src s"
    + update("left join t on t.id = s.id where t.id is null"),
    "cte": update("with mark as (select max(ts) as seen from t)")
    + ALL
    + update("cross join mark where ts > seen"),
    "script": update("create temp table mark as select max(ts) as seen from t;")
    + ALL
    + update("where ts > (select seen from mark)"),
}
"""Queries that find their new rows by reading the table itself."""
