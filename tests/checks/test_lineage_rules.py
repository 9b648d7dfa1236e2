import pytest

RULE = {"columns": "tag:pii", "never_reach": "tag:public", "except_through": ["SHA256", "count"]}
USERS = {"columns": {"id": "int", "email": {"type": "text", "tags": ["pii"]}}}


def checked(folder, middle, public, rule=RULE, **more):
    tables = {"mid": more, "pub": {"tags": ["public"]}}
    sources = {"raw.users": USERS, "legacy.*": {}}
    folder.spec({"sources": sources, "tables": tables, "lineage_rules": {"rule": rule}})
    folder.sql("mid", middle)
    folder.sql("pub", public)
    return folder.validate().checks["lineage_rules::rule"]


def test_a_breach_shows_the_whole_path(folder):
    check = checked(
        folder,
        "select id,\n  lower(email) as contact from raw.users",
        "select\n\n  contact as c from mid",
    )
    (breach,) = check["diagnostics"]
    assert (breach["file"], breach["line"], breach["column"]) == ("sql/pub.sql", 3, 3)
    assert breach["message"] == "raw.users.email reaches pub.c"
    assert breach["hint"].splitlines()[1:3] == [
        "-> mid.contact (sql/mid.sql:2)",
        "-> pub.c (sql/pub.sql:3)",
    ]


@pytest.mark.parametrize(
    ("middle", "public", "outcome"),
    [
        ("from raw.users", "from mid", "failed"),
        ("from raw.users", "select m from mid as m", "failed"),
        ("from raw.users", "select sha256(email) || email as x from mid", "failed"),
        ("from raw.users", "select md5(email) as x from mid", "failed"),
        ("from raw.users", "select 'x' as x union all select max(email) from mid", "failed"),
        ("select {'i': id, 'e': email} as s from raw.users", "select s.e from mid", "failed"),
        ("select {'i': id, 'e': email} as s from raw.users", "select s from mid", "failed"),
        ("select {'i': id, 'e': email} as s from raw.users", "select s.i from mid", "passed"),
        ("from raw.users", "select * exclude (email) from mid", "passed"),
        ("from raw.users", "select id from mid where email like '%@x' order by email", "passed"),
        ("from raw.users", "select rank() over (partition by email) as r from mid", "passed"),
        ("from raw.users", "select count(distinct email) as n from mid", "passed"),
        (
            "select sha256(lower(email)) as h from raw.users",
            "select upper(h) as h from mid",
            "passed",
        ),
        ("from legacy.things", "select x from mid", "partial"),
        ("select columns('.*') from raw.users", "select email from mid", "partial"),
        ("select nope from raw.users", "from mid", "blocked"),
    ],
)
def test_a_tag_follows_values_and_nothing_else(folder, middle, public, outcome):
    assert checked(folder, middle, public)["outcome"] == outcome


def test_what_a_function_makes_of_a_value_is_not_known(folder):
    folder.write("specs/hooks.py", "def f(row): yield row")
    folder.spec(
        {
            "plugins": ["hooks.py"],
            "sources": {"raw.users": USERS},
            "tables": {
                "pub": {
                    "tags": ["public"],
                    "create_action": {"python": {"function": "f"}},
                    "columns": {"n": "int"},
                }
            },
            "lineage_rules": {"rule": RULE},
        }
    )
    folder.sql("pub", "select email from raw.users")
    assert folder.validate().outcomes["lineage_rules::rule"] == "partial"


def test_a_column_may_be_named_or_tagged_in_a_contract(folder):
    middle, public = "select id as n from raw.users", "from mid"
    assert checked(folder, middle, public, RULE | {"columns": "raw.*.id"})["outcome"] == "failed"
    assert checked(folder, middle, public, columns={"n": {"tags": ["pii"]}})["outcome"] == "failed"


def test_only_a_direct_read_breaks_a_rule_on_tables(folder):
    rule = {"tables": "spec:raw.*", "never_read_by": "tag:public"}
    assert checked(folder, "from raw.users", "from mid", rule)["outcome"] == "passed"
    (breach,) = checked(folder, "from raw.users", "select 1 as n\nfrom raw.users", rule)[
        "diagnostics"
    ]
    assert (breach["code"], breach["file"], breach["line"]) == ("lineage-breach", "sql/pub.sql", 2)


@pytest.mark.parametrize(
    "rule",
    [RULE | {"columns": "tag:pi"}, RULE | {"never_reach": "tag:pubic"}, {"columns": "tag:pii"}],
)
def test_a_rule_that_guards_nothing_fails(folder, rule):
    check = checked(folder, "select 1 as n", "from mid", rule)
    assert (check["outcome"], check["diagnostics"][0]["file"]) == ("failed", "specs/spec.yaml")
