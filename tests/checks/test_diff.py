"""`napkin diff` and `pytest --napkin-same-as`."""

import json
import subprocess

import pytest

SOURCES = {
    "raw.people": {
        "key": ["id"],
        "columns": {"id": "int", "name": "text", "status": "text", "age": "int", "seen": "date"},
    },
    "raw.orders": {"key": ["id"], "columns": {"id": "int", "person_id": "int", "cents": "int"}},
}
PEOPLE = "select p.id, p.name, p.age from raw.people p where p.status = 'Single' and p.age > 17"
TOTALS = "select person_id, sum(cents) as cents from raw.orders group by person_id"
FIRST = "select person_id, id from raw.orders qualify row_number() over ({}) = 1"
# Each table has its SQL before and after. They share one project, so the diff runs once.
EDITS = {
    "literal": (PEOPLE, PEOPLE.replace("Single", "single")),
    "bound": (PEOPLE, PEOPLE.replace("> 17", ">= 17")),
    "layout": (PEOPLE, PEOPLE.replace(" from", " -- all of them\nFROM")),
    "aliases": (PEOPLE, PEOPLE.replace("p.", "who.").replace("people p", "people as who")),
    "rewritten": (PEOPLE, PEOPLE.replace("> 17", ">= 18")),
    "added_column": (PEOPLE, PEOPLE.replace("p.age from", "p.age, p.seen from")),
    "retyped": (PEOPLE, PEOPLE.replace("p.age from", "cast(p.age as bigint) as age from")),
    "totals": (TOTALS, TOTALS.replace("sum(", "max(")),
    "reads_cents": ("select sum(cents) as cents from totals",) * 2,
    "reads_people": ("select person_id from totals",) * 2,
    "below_layout": ("select id from layout",) * 2,
    "ties": (
        FIRST.format("partition by person_id order by cents"),
        FIRST.format("partition by person_id order by cents, id"),
    ),
    "noise": (
        "select sum(cents / 7.0 + 0.1) as x, current_date as d, random() as r from raw.orders",
        "select sum(0.1 + cents * (1 / 7.0)) as x, today() as d, random() * 1 as r from raw.orders",
    ),
    "stops": (
        "select id, try_cast(name as int) as n from raw.people",
        "select id, cast(name as int) as n from raw.people",
    ),
    "unreached": tuple(
        f"select id, case when md5(name) = 'abc' then {n} else 0 end as n from raw.people"
        for n in (1, 2)
    ),
    "new": (None, "select 1 as one"),
    "gone": ("select 1 as one", None),
}
OUTCOMES = {}


def commit(folder):
    for step in ("init -q", "add .", "-c user.name=a -c user.email=a@example.org commit -qm a"):
        subprocess.run(["git", *step.split()], cwd=folder.path, check=True)


def edited(folder, edits, **spec):
    for side in (0, 1):
        present = {name: sql[side] for name, sql in edits.items() if sql[side]}
        for name, sql in present.items():
            folder.sql(name, sql)
        folder.spec({"sources": SOURCES, "tables": {name: {} for name in present}, **spec})
        if side == 0:
            commit(folder)


def diff_of(folder, *arguments):
    run = folder.napkin("diff", "HEAD", "--format", "json", *arguments)
    return {each["table"]: each for each in run.json["tables"]}


@pytest.fixture
def found(folder):
    if not OUTCOMES:
        edited(folder, EDITS)
        OUTCOMES.update(diff_of(folder))
    return OUTCOMES


def test_each_table_has_its_outcome_and_one_that_cannot_be_affected_is_left_out(found):
    assert {name: each["outcome"] for name, each in found.items()} == {
        **dict.fromkeys(["literal", "bound", "added_column", "totals", "stops"], "differs"),
        **dict.fromkeys(["layout", "aliases", "rewritten", "retyped", "noise"], "same"),
        **{"reads_cents": "differs", "reads_people": "same", "new": "added", "gone": "removed"},
        **dict.fromkeys(["ties", "unreached"], "partial"),
    }
    assert {name for name, each in found.items() if each.get("proved")} == {"layout", "aliases"}


def test_a_difference_comes_with_the_fewest_rows(found):
    [row] = found["bound"]["given"]["raw.people"]
    assert (row["status"], row["age"]) == ("Single", 17)
    assert (len(found["bound"]["before"]), len(found["bound"]["after"])) == (0, 1)
    assert len(found["totals"]["given"]["raw.orders"]) == 2


def test_values_columns_types_and_errors_are_told_apart(found):
    totals = found["totals"]
    assert (totals["columns"], totals["unchanged_columns"]) == (["cents"], ["person_id"])
    assert found["added_column"]["added_columns"] == ["seen"]
    assert found["added_column"]["columns"] == []
    assert found["retyped"]["retyped_columns"] == {"age": {"before": "INT", "after": "BIGINT"}}
    assert list(found["stops"]["errors"]) == ["after"]


def test_a_partial_outcome_names_the_ties_or_the_code_that_no_row_reached(found):
    assert "rows can tie on cents" in found["ties"]["reason"]
    assert (
        "sql/unreached.sql:1: no generated row reached this change" in found["unreached"]["reason"]
    )


def test_the_printed_test_passes_before_the_change_and_fails_after_it(folder):
    edited(folder, {"t": EDITS["totals"]})
    status = subprocess.check_output(["git", "status", "--porcelain"], cwd=folder.path)
    run = folder.napkin("diff", "HEAD")
    assert run.status == 1
    assert status == subprocess.check_output(["git", "status", "--porcelain"], cwd=folder.path)
    test = run.out[run.out.index("  given:") : run.out.index("Since HEAD")]
    indented = "".join(f"      {line}\n" for line in test.splitlines())
    spec = f"sources: {json.dumps(SOURCES)}\ntables:\n  t:\n    tests:\n      pasted:\n{indented}"
    folder.write("specs/spec.yaml", spec)
    assert "rows-differ" in folder.validate().codes
    folder.sql("t", TOTALS)
    assert folder.validate().status == 0


def test_pytest_holds_a_refactoring_to_the_same_rows(folder, pytester):
    edited(folder, {name: EDITS[name] for name in ("literal", "rewritten", "layout", "new")})
    spec = folder.path / "specs/spec.yaml"
    result = pytester.runpytest("--napkin-spec", spec, "--napkin-same-as=HEAD", "-k", "same_rows")
    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(["*it differs from HEAD: rows come or go*"])


def test_scripts_and_their_functions_are_compared(folder):
    script = """
        create function fee(c int) returns int as $$ select c / 10 $$ language sql;
        create table fees as select id, fee(cents) as fee from raw.orders;
        create table flags as select id, 0 as flag from raw.orders;
        create table early as select count(*) as n from flags;
        update flags set flag = 1 where id > 5;
    """
    folder.write("etl/all.sql", script)
    scripts = {"scripts": [{"files": "../etl/*.sql"}]}
    folder.spec({"backend": "Postgres", "sources": SOURCES, "discover": scripts})
    commit(folder)
    folder.write("etl/all.sql", script.replace("/ 10", "/ 20").replace("> 5", "> 6"))
    found = diff_of(folder)
    assert {name: each["columns"] for name, each in found.items()} == {
        "fees": ["fee"],
        "flags": ["flag"],
    }


def test_a_change_that_napkin_does_not_run_is_partial(folder):
    flags = "create table {} as select id, 0 as flag from raw.orders;"
    scripts = {
        "a_dynamic": flags.format("a") + "do $$ begin execute 'update a set flag = 1'; end $$;",
        "b_condition": flags.format("b")
        + "do $$ begin if random() < 1 then delete from b; end if; end $$;",
        "c_procedure": flags.format("c")
        + "create procedure p(n int) language sql as $$ update c set flag = n $$;",
        "d_call": "call p(1); create table d as select flag from a;",
        "e_no_table": "create table log (n int);"
        "do $$ begin execute 'insert into log values (1)'; end $$;",
        "f_in_a_block": flags.format("f") + "do $$ begin update f set flag = 1; end $$;",
        "g_comment": flags.format("g") + "do $$ begin delete from g; end $$; -- step 1",
    }
    for name, script in scripts.items():
        folder.write(f"etl/{name}.sql", script)
    discover = {"scripts": [{"files": "../etl/*.sql"}]}
    folder.spec({"backend": "Postgres", "sources": SOURCES, "discover": discover})
    commit(folder)
    for name, script in scripts.items():
        folder.write(f"etl/{name}.sql", script.replace("1", "2"))
    found = diff_of(folder)
    outcomes = {name: each["outcome"] for name, each in found.items()}
    assert outcomes == dict.fromkeys([*"abcdf", "etl/e_no_table.sql"], "partial")
    assert "../" not in json.dumps(found)
    changed = json.loads(folder.napkin("lineage", "map", "--only", "changed:HEAD").out)
    assert set(changed) == set("abcf")


def test_a_revision_that_cannot_be_used_gets_one_message(folder):
    folder.spec({"tables": {"t": {"nonsense": 1}}})
    assert "not a git repository" in folder.napkin("diff", "HEAD", "-s", _sound(folder)).err
    commit(folder)
    folder.spec({"tables": {"t": {}}})
    assert 'git knows no revision "nope"' in folder.napkin("diff", "nope").err
    assert "cannot be read as it was at HEAD" in folder.napkin("diff", "HEAD").err


def _sound(folder):
    folder.sql("t", "select 1 as one")
    folder.write("specs/other.yaml", "tables: {t: {}}")
    return "specs/other.yaml"


def test_rows_are_steered_through_a_pivot_and_a_computed_value(folder):
    readings = {
        "patient": "int",
        "specimen": "int",
        "code": "int",
        "at": "timestamp",
        "n": "double",
    }
    stays = {"patient": "int", "began": "timestamp", "born": "int"}
    sources = {"readings": {"columns": readings}, "stays": {"columns": stays}}
    pivoted = (f"max(case when code = {500 + n} then n end) as v{n}" for n in range(40))
    panel = f"""
    select max(patient) as patient, max(readings."at") as taken, {", ".join(pivoted)}
    from readings group by specimen having v3 is not null
    """
    first_day = """
    select s.patient, {}(p.v31) as v from stays s left join panel p
    on p.patient = s.patient and p.taken between s.began and s.began + interval 6 hour
    group by s.patient
    """
    edits = {
        "panel": (panel, panel),
        "first_day": (first_day.format("max"), first_day.format("min")),
        "ages": ("select patient, year(began) - born as age from stays",) * 2,
        "adults": tuple(f"select patient from ages where age >= {n}" for n in (18, 19)),
    }
    edited(folder, edits, sources=sources)
    found = diff_of(folder)
    assert [found[name]["outcome"] for name in ("first_day", "adults")] == ["differs"] * 2
    codes = [row["code"] for row in found["first_day"]["given"]["readings"]]
    assert sorted(codes) == [503, 503, 531, 531]
    [stay] = found["adults"]["given"]["stays"]
    assert int(stay["began"][:4]) - stay["born"] == 18


def test_a_query_that_compares_a_boolean_with_a_number_is_diffed(folder):
    query = "select id from raw.people where (age > 17) = {}"
    edited(folder, {"t": (query.format("true"), query.format(0))})
    assert diff_of(folder)["t"]["outcome"] == "differs"
    report = folder.validate()
    assert report.outcome("t") == "passed" and "type-mismatch" in report.codes
