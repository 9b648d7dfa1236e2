import io

import pytest


@pytest.fixture
def repl(folder, monkeypatch):
    folder.napkin("init", "-c")

    def run(text, *flags):
        monkeypatch.setattr("sys.stdin", io.StringIO(text))
        return folder.napkin("repl", *flags)

    return run


def test_the_sandbox_builds_tables_from_seeds_or_given_rows(folder, repl):
    folder.write("few.csv", "id,status,ordered_at,total\n1,paid,2024-05-01,7\n")
    run = repl(
        "rows = sql('select sum(orders) as n from shop.daily_revenue')\n"
        "for row in rows:\n    print(row)\n"
        "sql('select total, total from shop.paid_orders', {'raw.orders': 'few.csv'})\n"
        "sql('shop.daily_revenue', {'paid_orders': [{'total': 2}]})[0]['revenue']\n"
    )
    assert run.out.split() == [
        *("{'n':", "3}", "total", "total_1", "-----", "-------", "7.00", "7.00", "(1", "row)"),
        "Decimal('2.00')",
    ]
    assert not (folder.path / "data").exists()


def test_the_sandbox_follows_the_dialect_and_says_what_is_empty(folder, repl):
    folder.spec({"parser_dialect": "bigquery", "sources": {"d.t": {"columns": {"x": "int64"}}}})
    run = repl("print(*sql('SELECT SAFE_DIVIDE(1, COUNT(x)) AS r FROM `d.t`'))\ncolumns('d.t')")
    assert run.out.startswith("{'r': None}") and "INT64" in run.out
    assert "d.t has no rows here" in run.err


def test_the_database_is_read_under_its_own_names_and_never_written(folder, repl):
    folder.edit("specs/spec.yaml", "vars:", "preprocessors: [table_prefix: {value: me}]\nvars:")
    folder.napkin("run")
    assert repl("db('delete from raw.orders')").status == 1
    run = repl("len(db('raw.orders')), len(db('raw.orders', limit=1)), tables()[0]['db_name']")
    assert (run.out, "more rows" in run.err) == ("(4, 1, 'raw.me_orders')\n", True)


def test_edits_are_seen_without_a_restart(repl):
    run = repl(
        "validate()\n"
        "_ = open('sql/shop/paid_orders.sql', 'w').write('select nope from raw.orders')\n"
        "validate('shop.paid_orders')\n"
        "_ = open('specs/spec.yaml', 'w').write('app_name: other')\n"
        "project.spec.name"
    )
    assert [line for line in run.out.split("\n") if line[:2] in ("Tr", "Fa", "'o")] == [
        *("True", "False", "'other'")
    ]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("sql('select idd from raw.orders')", "<query>:1:8: unknown-column"),
        ("sql('select cast(customer as int) from raw.orders')", "Could not convert"),
        ("sql(\"select * from read_csv('seeds/orders.csv')\")", "<query>:1:"),
        ("columns('select from')", "syntax-error"),
        ("describe('shop.daily')", "shop.daily"),
        ("x(", "SyntaxError"),
    ],
)
def test_a_mistake_is_told_without_a_traceback_and_stops_a_script(repl, code, message):
    run = repl("", "-c", f"{code}\nprint('later')")
    assert (run.status, run.out) == (1, "")
    assert message in run.err and "Traceback" not in run.err


def test_secrets_are_masked_in_values_and_tracebacks(folder, repl):
    folder.spec({"secrets": ["key"]})
    text = "sql(\"select '{{ key }}' as k\")\nint(project.spec.variables['key'])"
    run = repl(text, "--arg", "key=hunter22")
    assert "***" in run.out and "***" in run.err and "hunter22" not in run.out + run.err
