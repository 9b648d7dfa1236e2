import random
import shlex

import pytest

from napkin_core.common.flags import GivenFlag, Request
from napkin_core.plan.selection import select
from napkin_core.project.project import Project

SPEC = """
preprocessors: [{table_prefix: {value: dev}}]
sources: {raw.o: {columns: {id: int}}}
tables:
  stg.a: {}
  stg.b: {tags: [daily]}
  mart.c: {tags: [daily, finance]}
  mart.x.d: {}
selectors:
  nightly: {steps: --only tag:daily --skip spec:stg.*, expect: [mart.c]}
"""


@pytest.fixture
def pipeline(folder):
    folder.spec(SPEC)
    folder.sql("stg.a", "SELECT id FROM raw.o")
    folder.sql("stg.b", "SELECT id FROM stg.a")
    folder.sql("mart.c", "SELECT id FROM stg.b")
    folder.sql("mart.x.d", "SELECT 1 AS id")
    return folder


@pytest.mark.parametrize(
    ("flags", "tables"),
    [
        ("--only stg.a", "a"),
        ("--only spec:STG.A", "a"),
        ("--only db:stg.dev_b", "b"),
        ("--only tag:daily", "bc"),
        ("--only mart.*", "c"),
        ("--only *.*.*", "d"),
        ("--only db:*t*.dev_*", "abc"),
        ("--only spec:/^mart/", "cd"),
        ("--only /[ac]$/", "ac"),
        ("--force-only tag:finance --enable stg.a", "ac"),
        ("--force-all --skip tag:daily", "ad"),
        ("--skip stg.* --enable stg.b", "bcd"),
        ("--enable stg.b --skip stg.*", "cd"),
        ("--skip-all --force stg.b", "b"),
        ("--skip-all --force-with-downstream stg.b", "bc"),
        ("--skip-all --force-with-upstream stg.b", "ab"),
        ("--skip-with-downstream stg.b", "ad"),
        ("--skip-with-upstream stg.b", "cd"),
        ("--one stg.b", "b"),
        ("--from stg.b --one mart.x.d", "bcd"),
        ("--from raw.o", "abc"),
        ("--selection nightly --enable stg.a", "ac"),
    ],
)
def test_flags_select_tables_in_the_order_typed(pipeline, flags, tables):
    checks = pipeline.validate(*shlex.split(flags)).checks.values()
    assert "".join(check["table"][-1] for check in checks if check["table"]) == tables


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--only stg.a --enable mrt.c", '--enable mrt.c matches no table; did you mean "mart.c"?'),
        ("--skip c", 'did you mean "mart.c"?'),
        ("--only daily", 'did you mean "tag:daily"?'),
        ("--only stg.dev_a", 'did you mean "db:stg.dev_a"?'),
        ("--only tag:dayly", 'did you mean "daily"?'),
        ("--only tag:d*", "the tags are daily, finance"),
        ("--only tags:daily", 'did you mean "tag"?'),
        ("--only raw.o", "it is a source"),
        ("--only /[/", "not a regular expression"),
        ("--skip stg.a --only stg.b", "must come before --skip stg.a"),
        ("--selection nitely", 'did you mean "nightly"?'),
    ],
)
def test_a_selector_that_matches_nothing_stops_everything(pipeline, flags, message):
    run = pipeline.napkin("validate", *shlex.split(flags))
    assert (run.status, run.out) == (2, "")
    assert message in run.err


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("expect: [mart.c]", "expect: [mart.c, stg.a]", "selection-differs"),
        (" --skip spec:stg.*", "", "selection-differs"),
        ("tag:daily", "tag:weekly", "bad-selector"),
        ("--skip", "--skp", "bad-selector"),
        ("--only tag:daily", "--selection nightly", "bad-selector"),
    ],
)
def test_a_named_selector_is_a_check(pipeline, old, new, code):
    assert pipeline.validate().outcomes["selectors::nightly"] == "passed"
    pipeline.edit("specs/spec.yaml", old, new)
    report = pipeline.validate()
    assert report.outcomes["selectors::nightly"] == "failed"
    assert (report.error["code"], report.error["line"]) == (code, 9)


@pytest.mark.parametrize("seed", range(10))
def test_the_last_flag_that_reaches_a_table_decides(folder, seed):
    rng, above, tags, tables = random.Random(seed), {}, {}, {}
    for name in "abcdefgh":
        parents = rng.sample(sorted(above), min(len(above), rng.randint(0, 2)))
        above[name] = {name}.union(*(above[parent] for parent in parents))
        tags[name] = rng.choice("xyz")
        query = " UNION ALL ".join(["SELECT 1 AS id", *(f"SELECT id FROM {p}" for p in parents)])
        tables[name] = {"tags": [tags[name]], "create_action": {"sql_query": {"query": query}}}
    folder.spec({"tables": tables})
    project = Project.load(Request(folder=folder.path))
    choices = {"enable": "enabled", "force": "forced", "skip": "skipped"}
    for _ in range(20):
        steps, expected = [], dict.fromkeys(tables, "enabled")
        for name in rng.choices(sorted(tables), k=4):
            verb = rng.choice(sorted(choices))
            reach = (
                "" if verb == "enable" else rng.choice(["", "-with-upstream", "-with-downstream"])
            )
            by_tag = {table for table in tables if tags[table] == tags[name]}
            selector, hit = rng.choice([(name, {name}), (f"tag:{tags[name]}", by_tag)])
            if reach == "-with-upstream":
                hit = set().union(*(above[table] for table in hit))
            elif reach:
                hit = {table for table in tables if above[table] & hit}
            steps.append(GivenFlag(verb + reach, selector))
            expected |= dict.fromkeys(hit, choices[verb])
        assert {str(t.name): choice for t, choice in select(project, steps).items()} == expected
