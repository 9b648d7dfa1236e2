"""What a Spark table keeps when it is written anew. What Sail lacks is faked at the client."""

import re

import pytest

from databases import RemoteDatabase, database, on

APPENDED = {"create_action": {"incremental_append": {}}}
ROW = "select timestamp '2024-03-01 00:00:00' as ts, 1 as id"
HEADER = ("# col_name", "data_type", "comment")


@pytest.fixture
def db(request, folder):
    return database(request, folder)


@pytest.fixture
def sail(folder, delta):
    return RemoteDatabase("delta", folder, delta)


def build(db, sql, *arguments, **settings):
    db.spec({"t": {"sql": sql, **settings}})
    return db.run(*arguments)


def described(db):
    return {key: value for key, value, _ in db.server.send("DESCRIBE TABLE EXTENDED t")}


def fake_server(monkeypatch, sections=(), facts=()):
    """DESCRIBE gives these rows too for `t`, and the layout of a CREATE is noted and cut out."""
    from pyspark.sql.connect.session import SparkSession

    sql, layouts = SparkSession.sql, []

    def sending(session, text):
        if layout := re.search(r" (PARTITIONED|CLUSTER) BY \((?:[^()]|\([^()]*\))*\)", text):
            layouts.append(layout[0].strip())
            text = text.replace(layout[0], "").replace("USING iceberg", "USING delta")
        frame = sql(session, text)
        if not re.fullmatch(r"DESCRIBE TABLE EXTENDED (default\.)?t", text):
            return frame
        rows = [*map(tuple, frame.collect()), *facts]
        end = [key for key, _, _ in rows].index("")
        rows[end:end] = sections
        return session.createDataFrame(rows, "col_name string, data_type string, comment string")

    monkeypatch.setattr(SparkSession, "sql", sending)
    return layouts


@pytest.mark.delta
@pytest.mark.parametrize(
    ("provider", "sections", "layout"),
    [
        (
            "iceberg",
            [
                ("# Partitioning", "", ""),
                ("Part 0", "days(ts)", ""),
                ("Part 1", "bucket(4, id)", ""),
            ],
            "PARTITIONED BY (days(ts), bucket(4, id))",
        ),
        (
            "delta",
            [("# Clustering Information", "", ""), HEADER, ("id", "int", None)],
            "CLUSTER BY (`id`)",
        ),
    ],
    ids=["iceberg", "delta"],
)
def test_transforms_and_clustering_are_kept(sail, monkeypatch, provider, sections, layout):
    build(sail, ROW)
    layouts = fake_server(monkeypatch, sections, [("Provider", provider, "")])
    build(sail, ROW.replace("1 as id", "'x' as id"))
    build(sail, f"create table t tblproperties ('a' = 'b') as {ROW}")
    assert layouts == [layout, layout]


@pytest.mark.delta
@pytest.mark.parametrize("settings", [{}, APPENDED], ids=["rebuild", "update"])
def test_a_delta_table_keeps_its_properties_and_checks(sail, settings):
    build(sail, "select 1 as id", **settings)
    properties = "'delta.logRetentionDuration' = 'interval 90 days', 'team' = 'a, b'"
    sail.server.send(f"ALTER TABLE t SET TBLPROPERTIES ({properties})")
    sail.server.send("ALTER TABLE t ADD CONSTRAINT positive CHECK (id > 0)")
    sail.folder.sql("t", "select -1.5 as id")
    assert "would lose its constraint positive" in sail.folder.napkin("redo", "--yes").out
    assert sail.rows("t") == [(1,)]
    build(sail, "select 2 as id, 'a' as v", **settings)
    build(sail, "select cast(3 as bigint) as id, 'b' as v", **settings)
    kept = described(sail)["Table Properties"]
    assert "90 days" in kept and "team=a, b" in kept
    with pytest.raises(Exception, match="positive"):
        sail.server.send("INSERT INTO t VALUES (-1, 'c')")


@pytest.mark.delta
def test_not_null_is_not_dropped(sail):
    sail.server.send("CREATE TABLE t (id INT NOT NULL) USING delta")
    build(sail, "select 1 as id")
    sail.spec({"t": {"sql": "select 'x' as id"}})
    assert "would drop the NOT NULL of id" in sail.fail()
    assert sail.rows("t") == [(1,)]


@pytest.mark.delta
def test_rows_behind_a_row_filter_count(sail, monkeypatch):
    sail.server.send("CREATE TABLE t (id INT) USING delta")
    fake_server(monkeypatch, facts=[("Row Filter", "`main`.`lib`.`only_eu` ON (id)", "")])
    sail.spec({"t": {"sql": "select 1 as id"}})
    assert "--adopt" in sail.fail()
    sail.spec({"t": APPENDED | {"sql": "select cast(1 as bigint) as id"}})
    assert "through its row filter" in sail.fail("--adopt")


@pytest.mark.parametrize("db", on("spark"), indirect=True)
def test_a_plain_table_keeps_its_buckets_options_and_notes_and_its_views(db):
    db.server.send(
        "CREATE TABLE t (id INT COMMENT 'The key', v INT) USING parquet"
        " OPTIONS (compression 'gzip')"
        " CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS TBLPROPERTIES ('team' = 'a,b=c')"
    )
    db.server.send("CREATE VIEW report AS SELECT * FROM t")
    mine = {"sql": "select {{ n }} as n", "target": "view"}
    db.spec({"t": {"sql": "select 1 as id, 2 as v, 3 as w"}, "mine": mine})
    db.run("--arg=n=1")
    db.server.send("ALTER VIEW mine SET TBLPROPERTIES ('team' = 'data')")
    db.folder.sql("t", "select 1 as id")
    assert "breaks-view" in db.fail("--arg=n=2")
    facts = described(db)
    assert (facts["Num Buckets"], facts["Sort Columns"]) == ("2", "[`id`]")
    assert "compression=gzip" in facts["Storage Properties"]
    assert ("team", "a,b=c") in db.server.send("SHOW TBLPROPERTIES t")
    assert db.server.send("DESCRIBE TABLE t")[0] == ("id", "int", "The key")
    assert ("team", "data") in db.server.send("SHOW TBLPROPERTIES mine")
    assert (db.rows("report"), db.rows("mine")) == ([(1, 2)], [(2,)])


@pytest.mark.parametrize("db", on("delta", "spark"), indirect=True)
def test_a_server_that_must_replace_variables_leaves_strings_alone(db, monkeypatch):
    from pyspark.errors import AnalysisException
    from pyspark.sql.connect.conf import RuntimeConf

    set_value = RuntimeConf.set

    def as_serverless(conf, key, value):
        if key == "spark.sql.variable.substitute":
            raise AnalysisException(f"[CONFIG_NOT_AVAILABLE] Configuration {key} is not available.")
        set_value(conf, key, value)

    monkeypatch.setattr(RuntimeConf, "set", as_serverless)
    build(db, "-- it's\nselect 'a${x}b' as v, \"${y}\" as w")
    db.folder.sql("t", "select r'${x}' as v")
    assert "in a raw string" in db.fail()
    assert db.rows("t") == [("a${x}b", "${y}")]
