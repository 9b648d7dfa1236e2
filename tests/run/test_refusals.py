"""What the checks forbid, or a broken file would cause, a run does not publish."""

import pytest

from event_tables import by_time, ids

PEOPLE = {"people": {"columns": {"id": "int", "email": {"type": "text", "tags": ["pii"]}}}}


@pytest.mark.parametrize("text", ["", " \r\n", "\ufeff"])
@pytest.mark.parametrize("name", ["rows.json", "rows.ndjson"])
def test_an_empty_json_file_does_not_empty_the_table(duck, name, text):
    duck.folder.write(name, '{"id": 1}\n')
    action = {"load_file": {"source": f"../{name}"}}
    duck.spec({"t": {"create_action": action, "columns": {"id": "int"}}})
    duck.run()
    duck.folder.write(name, text.encode())
    assert f"{name}:1:1: bad-data-file: the file is empty" in duck.fail()
    assert ids(duck) == [1]


@pytest.mark.parametrize(
    ("code", "settings"),
    [
        ("broken-key", {"key": ["id"]}),
        ("broken-contract", {"columns": {"id": {"min": 2}}}),
        ("contract-mismatch", {"columns": {"id": "date"}}),
        ("broken-assertion", {"assertions": [{"unique": "id"}]}),
    ],
)
def test_ignore_does_not_weaken_a_run(duck, code, settings):
    duck.spec({"t": settings | {"sql": "select 1 as id union all select 1", "ignore": [code]}})
    assert code in duck.fail()
    assert duck.rows("t") is None


@pytest.mark.parametrize(
    "rule",
    [
        {"columns": ["tag:pii"], "never_reach": ["t"]},
        {"tables": ["copy"], "never_read_by": ["t"]},
    ],
    ids=["a value", "a read"],
)
def test_a_table_that_breaks_a_lineage_rule_is_not_built(duck, rule):
    duck.execute("CREATE TABLE people AS SELECT 1 AS id, 'ann@example.org' AS email")
    leaking = by_time() | {"sql": "select upper(email) as e, date '2024-03-01' as ts from copy"}
    duck.spec(
        {"copy": {"sql": "select * from people"}, "t": leaking},
        sources=PEOPLE,
        lineage_rules={"private": rule},
    )
    assert "sql/t.sql:1:" in (said := duck.fail()) and "lineage-breach" in said
    days = ("--start-date", "2024-03-01", "--end-date", "2024-03-01")
    assert duck.folder.napkin("backfill", "run", "t", *days).status == 1
    assert duck.tables() == ["copy", "people"]
    duck.folder.sql("t", "select id, date '2024-03-01' as ts from people")
    duck.run()
    assert ids(duck) == [1]


def test_a_table_is_not_built_if_a_view_on_it_would_then_break_a_rule(duck):
    duck.execute("CREATE TABLE people AS SELECT 1 AS id, 'ann@example.org' AS email")
    view = {"sql": "select note from notes, other", "target": "view"}
    tables = {"notes": {"sql": "select 'none' as note"}, "other": {"sql": "select 1 as n"}}
    rules = {"private": {"columns": ["tag:pii"], "never_reach": ["t"]}}
    duck.spec(tables | {"t": view}, sources=PEOPLE, lineage_rules=rules)
    duck.run()
    duck.folder.sql("notes", "select email as note from people")
    assert "people.email reaches t.note" in duck.fail()
    assert duck.statuses() == {"notes": "failed", "other": "succeeded", "t": "skipped"}
    assert duck.rows("t") == [("none",)]


def test_a_table_whose_lineage_cannot_be_tested_is_not_built(duck):
    duck.execute("CREATE TABLE people AS SELECT 1 AS id, 'a' AS email, 2 AS undeclared")
    rules = {"private": {"columns": ["tag:pii"], "never_reach": ["t"]}}
    duck.spec(
        {"t": {"sql": "select email, undeclared from people"}}, sources=PEOPLE, lineage_rules=rules
    )
    assert 'the rule "private" cannot be tested' in duck.fail()
    assert duck.rows("t") is None
