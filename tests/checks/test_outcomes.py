import socket

import pytest


@pytest.fixture
def broken_chain(folder):
    folder.sql("a", "SELECT nope AS id")
    folder.sql("b", "SELECT id FROM a")
    folder.sql("c", "SELECT id FROM b")
    return lambda **first: folder.spec({"tables": {"a": first, "b": {}, "c": {"key": ["id"]}}})


def test_a_failure_blocks_all_below_it_and_is_named(folder, broken_chain):
    broken_chain()
    report = folder.validate()
    assert report.status == 1
    assert list(report.outcomes.values()) == ["passed", "failed", *["blocked"] * 4]
    assert (
        "BLOCKED tables::c::dry_run: blocked by tables::a::dry_run" in folder.napkin("validate").out
    )


@pytest.mark.parametrize(
    ("settings", "below"),
    [
        ({"columns": {"id": "int"}}, "passed"),
        ({"columns": {"id": None}}, "blocked"),
        ({"columns": {"id": "int"}, "extra_columns": True}, "blocked"),
    ],
)
def test_only_a_full_contract_stands_in_for_a_broken_table(folder, broken_chain, settings, below):
    broken_chain(**settings)
    report = folder.validate()
    assert (report.outcome("a", "contract"), report.outcome("c")) == ("blocked", below)


def test_a_blocked_check_fails_if_its_cause_was_not_selected(folder, broken_chain):
    broken_chain()
    report = folder.validate("--only", "b")
    assert (report.status, report.outcome("b"), report.error["file"]) == (1, "failed", "sql/a.sql")


def test_a_partial_check_says_what_to_supply_and_fails_only_when_strict(folder):
    folder.spec("tables: {t: {}}")
    folder.sql("t", "SELECT id FROM elsewhere")
    run = folder.napkin("validate")
    assert (run.status, run.out.splitlines()[-1]) == (0, "OK: 1 passed, 1 partial")
    assert 'declare "columns" for elsewhere' in run.out
    assert folder.napkin("validate", "--strict").status == 1


@pytest.mark.parametrize(
    ("comments", "settings", "outcome"),
    [
        (["", ""], {}, "failed"),
        (["", "-- napkin: ignore[type-mismatch]"], {}, "passed"),
        (["", "/* napkin: ignore[cycle, type-mismatch] */"], {}, "passed"),
        (["", "-- napkin: ignore[unknown-column]"], {}, "failed"),
        (["-- napkin: ignore[type-mismatch]", ""], {}, "failed"),
        (["", ""], {"ignore": ["type-mismatch"]}, "passed"),
    ],
)
def test_a_code_is_ignored_on_its_line_or_for_its_table(folder, comments, settings, outcome):
    sources = {"o": {"columns": {"id": "int", "code": "text"}}}
    folder.spec({"sources": sources, "tables": {"t": settings, "u": {}}})
    folder.sql("t", "SELECT id FROM o {}\nWHERE id = code {}".format(*comments))
    folder.sql("u", "SELECT id FROM o\nWHERE id = code")
    report = folder.validate()
    assert (report.outcome("t"), report.outcome("u")) == (outcome, "failed")


def test_an_ignored_error_that_hides_the_rest_is_no_pass(folder):
    folder.spec("tables: {t: {ignore: [missing-file]}}")
    assert folder.validate().outcome("t") == "partial"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM read_csv('private.csv')",
        "SELECT * FROM 'private.csv'",
        "COPY (SELECT 1) TO 'made.csv'; SELECT 1 AS a",
        "ATTACH 'made.duckdb' AS other; SELECT 1 AS a",
        "SET enable_external_access = true; SELECT * FROM read_csv('private.csv')",
    ],
)
def test_a_check_reads_and_writes_no_file_by_way_of_sql(folder, sql):
    folder.spec("db_url: duckdb:../warehouse.duckdb\ntables: {t: {columns: {a: int}}}")
    folder.write("private.csv", "canary\n1\n")
    folder.write("warehouse.duckdb", "not a database")
    folder.sql("t", sql)
    before = {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()}
    report = folder.validate()
    assert not report.all_passed
    assert "canary" not in str(report.checks)
    assert {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()} == before


def test_a_check_connects_to_nothing(folder):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = "{}:{}".format(*server.getsockname())
        url = f"postgresql://me:${{UNSET}}@{address}/db"
        folder.spec({"db_url": url, "parser_dialect": "duckdb", "tables": {"t": {}}})
        folder.sql("t", f"SELECT * FROM read_csv('http://{address}/rows.csv')")
        assert folder.validate().outcome("t") != "passed"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
