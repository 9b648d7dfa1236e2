import json
import random
from xml.etree import ElementTree

import pytest
import yaml

SPEC = """
    # The shop.
    sources:
      raw.orders:
        columns: {id: int, customer_id: int, total: int, status: text}
      raw.customers:
        columns: {id: int, email: text}
    tables:
      paid: {}  # keep me
      spend:
        tags: [mart]
      report:
"""


@pytest.fixture
def shop(folder):
    folder.spec(SPEC)
    folder.sql("paid", "select id, customer_id, total\nfrom raw.orders\nwhere status = 'paid'")
    folder.sql(
        "spend",
        """
        select c.email, sum(p.total) as total
        from paid as p
        join raw.customers as c on c.id = p.customer_id
        group by c.email
        """,
    )
    folder.sql("report", "select total from spend union all select total from paid")
    return folder


def lineage(folder, *arguments):
    run = folder.napkin("lineage", *arguments)
    assert (run.status, run.err) == (0, "")
    return run.json


def saved_map(folder, inputs):
    links = {table: {name: {"uri": table} for name in names} for table, names in inputs.items()}
    folder.write("map.json", json.dumps(links))


def test_the_map_tells_the_file_and_line_of_each_edge(shop):
    links = lineage(shop, "map")
    assert {table: list(inputs) for table, inputs in links.items()} == {
        "paid": ["raw.orders"],
        "spend": ["paid", "raw.customers"],
        "report": ["spend", "paid"],
    }
    assert links["paid"]["raw.orders"] == {
        "type": "fs",
        "file": "sql/paid.sql",
        "uri": str(shop.path / "sql/paid.sql"),
        "line": 2,
        "line_str": "from raw.orders",
    }
    assert lineage(shop) == links


@pytest.mark.parametrize(
    ("dialect", "sql", "inputs"),
    [
        ("duckdb", "with s as (select * from eu.s) select * from s, us.s", "eu.s us.s"),
        ("duckdb", "with pets as (select id from pets) select id from pets", "pets"),
        ("duckdb", "with Recent as (select id from pets) select id from RECENT", "pets"),
        ("postgres", 'with "Recent" as (select 1) select * from recent', "recent"),
        ("bigquery", "select 1 from `a-b.c.d`, `a-b`.`c.d`, `a-b.c`.d, a-b.c.d", "a-b.c.d"),
        ("bigquery", "select (select count(*) from p.tags) from shop.pets as p", "shop.pets"),
        ("bigquery", "select * from ML.PREDICT(MODEL shop.m, TABLE shop.pets)", "shop.pets"),
        ("duckdb", "select * from range(3), 'in.csv'", ""),
        ("duckdb", "pivot pets on kind using count(*)", "pets"),
        ("sqlite", "with r(x) as (select a from s union select x from r) select x from r", "s"),
        ("duckdb", "select 'from a;', extract(year from b) /* join c */ from pets -- d", "pets"),
        ("postgres", "select * into made from pets", "pets"),
        ("mysql", "create table t select * from pets", "pets"),
        ("snowflake", "create table t clone pets", "pets"),
        ("postgres", "create table t (like pets); alter table t rename to u", "pets"),
        ("spark", "cache table c select * from pets; uncache table c", "pets"),
        ("bigquery", "if (select 1 from a) then insert into t select * from b; end if", "a b"),
        ("bigquery", "create procedure p() begin select * from a as x, x.y; end", "a"),
    ],
)
def test_only_stored_tables_are_inputs(folder, dialect, sql, inputs):
    folder.spec({"parser_dialect": dialect, "tables": {"t": {}}})
    folder.sql("t", sql)
    assert list(folder.napkin("lineage").json["t"]) == inputs.split()


def test_select_into_is_not_taken_for_a_tables_query(folder):
    folder.spec({"parser_dialect": "postgres", "tables": {"t": {}}})
    folder.sql("t", "select 1 as a into other")
    assert folder.validate().error["code"] == "bad-script"


def test_one_template_serves_several_tables_and_edges_point_into_it(folder):
    tables = {
        region: {"create_action": {"sql_file": {"source": "t.sql", "vars": {"region": region}}}}
        for region in ("eu", "us")
    }
    folder.spec({"tables": tables})
    folder.write("sql/t.sql", b"\xef\xbb\xbf{# a\r\nb -#}\r\nselect *\r\nfrom raw.{{ region }}\r\n")
    edge = lineage(folder)["us"]["raw.us"]
    assert (edge["line"], edge["line_str"]) == (4, "from raw.{{ region }}")
    assert list(lineage(folder)["eu"]) == ["raw.eu"]


def test_both_branches_and_deps_count_but_a_tables_own_rows_do_not(folder):
    folder.spec("tables:\n  t:\n    create_action: {incremental_append: {}}\n    deps: [seed]")
    folder.sql("t", "from a {% if not is_init() %} except from b except from {{ this }}{% endif %}")
    inputs = lineage(folder)["t"]
    assert list(inputs) == ["a", "b", "seed"]
    assert (inputs["seed"]["file"], inputs["seed"]["line"]) == ("specs/spec.yaml", 4)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("up -t spend", "paid raw.customers"),
        ("up -t SPEND -r", "paid raw.customers raw.orders"),
        ("up -t paid -t spend", "paid raw.customers raw.orders"),
        ("up -t raw.orders", ""),
        ("down -t raw.orders", "paid"),
        ("down --table raw.orders --recursive", "paid report spend"),
        ("up -t spend.total", "paid.total"),
        ("up -t report.TOTAL -r", "paid.total raw.orders.total spend.total"),
        ("up -t paid.total --indirect", "raw.orders.status raw.orders.total"),
        ("down -t raw.orders.total -r", "paid.total report.total spend.total"),
        ("down -t raw.orders.status -r", "paid"),
        ("down -t raw.orders.customer_id -r", "paid.customer_id spend"),
        ("down -t raw.customers.email", "spend.email"),
    ],
)
def test_up_and_down_print_a_sorted_list(shop, arguments, expected):
    assert lineage(shop, *arguments.split()) == expected.split()


@pytest.mark.parametrize("name", ["spend", "spend.total"])
def test_files_are_those_that_have_the_edges(shop, name):
    files = lineage(shop, "up", "-t", name, "-r", "-o", "file")
    assert files == [str(shop.path / f"sql/{table}.sql") for table in ("paid", "spend")]


def test_verbose_nests_edges_along_every_path(shop):
    links = lineage(shop)
    assert lineage(shop, "up", "-t", "spend", "-v") == {"spend": {"upstream": links["spend"]}}
    above = lineage(shop, "up", "-t", "report", "-vr")["report"]["upstream"]
    assert above["paid"]["upstream"] == links["paid"]
    assert above["spend"]["upstream"]["paid"]["upstream"] == links["paid"]
    below = lineage(shop, "down", "-t", "raw.customers", "-vr")["raw.customers"]["downstream"]
    assert below["spend"]["downstream"] == {"report": links["report"]["spend"]}


def test_verbose_tells_the_role_and_place_of_each_column_edge(shop):
    above = lineage(shop, "up", "-t", "spend.total", "-vr")["spend.total"]["upstream"]
    assert {name: (e["role"], e["certain"], e["line"]) for name, e in above.items()} == {
        "paid.total": ("value", True, 1),
        "paid.customer_id": ("join", True, 3),
        "raw.customers.id": ("join", True, 3),
        "raw.customers.email": ("group", True, 4),
    }
    assert above["paid.total"]["upstream"]["raw.orders.status"]["role"] == "filter"
    assert "upstream" not in above["paid.customer_id"]


def test_unknown_columns_show_as_a_star(folder):
    folder.spec({"tables": {"a": {}}})
    folder.sql("a", "select * from legacy.t")
    assert lineage(folder, "up", "-t", "a.x") == ["legacy.t.*"]
    assert lineage(folder, "down", "-t", "legacy.t.x") == ["a.*"]


def test_a_renamed_table_is_found_by_either_name(shop):
    shop.spec(SPEC + "    preprocessors: [{table_prefix: {value: dev}}]")
    assert lineage(shop, "down", "-t", "dev_spend") == ["report"]


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("raw.order", '"raw.orders"'),
        ("orders", '"raw.orders"'),
        ("paid.totl", '"total"'),
        ("spendd.total", '"spend.total"'),
        ("paid.zzz", "id, customer_id, total"),
        ("a..b", "lineage map"),
    ],
)
def test_an_unknown_name_gets_a_suggestion(shop, name, hint):
    run = shop.napkin("lineage", "up", "-t", name)
    assert (run.status, run.out) == (2, "")
    assert hint in run.err


@pytest.mark.parametrize("sql", ["select 'open", "selec x from (", "from {{ nope }}", "", b"\xff"])
def test_a_broken_file_is_reported_wherever_it_could_change_the_answer(shop, sql):
    shop.sql("spend", sql)
    for arguments in ("map", "down -t raw.orders", "up -t report -r", "graph", "record", "check"):
        run = shop.napkin("lineage", *arguments.split())
        assert run.status == 1
        assert "sql/spend.sql:1:" in run.err + run.out * (arguments == "check")
    assert "spend" in shop.napkin("lineage").json
    assert lineage(shop, "up", "-t", "paid", "-r") == ["raw.orders"]


def test_a_failed_dry_run_is_reported_on_a_columns_path(shop):
    shop.edit("sql/paid.sql", "total", "totl")
    run = shop.napkin("lineage", "up", "-t", "report.total", "-r")
    assert run.status == 1
    assert "sql/paid.sql:1:25: unknown-column" in run.err
    assert "raw.orders.*" in run.json


def test_an_undeclared_input_is_an_edge_and_a_warning(shop):
    shop.sql("report", "from raw.refunds")
    run = shop.napkin("lineage", "down", "-t", "raw.refunds")
    assert (run.status, run.json) == (0, ["report"])
    assert "unknown-table: warning" in run.err


def test_a_saved_map_needs_no_spec_and_flags_go_on_either_side(shop):
    links = lineage(shop, "--save", "out/map.json", "-s", "specs/spec.yaml", "map")
    lineage(shop, "up", "-t", "paid", "--save", "again.json")
    assert json.loads(shop.read("again.json")) == links
    (shop.path / "specs/spec.yaml").unlink()
    assert lineage(shop, "map", "--load", "out/map.json") == links
    assert lineage(shop, "-l", "out/map.json", "up", "-t", "paid") == ["raw.orders"]
    saved_map(shop, {"raw.orders": ["app"]})
    merged = lineage(shop, "-l", "out/map.json", "up", "-rt", "paid", "-l", "map.json")
    assert merged == ["app", "raw.orders"]
    assert "no columns" in shop.napkin("lineage", "up", "-t", "paid.id", "-l", "again.json").err


@pytest.mark.parametrize("text", [None, "{", "[]", '{"a": 1}', '{"a": {"b": {}}}'])
def test_a_file_that_is_no_map_is_refused(folder, text):
    if text:
        folder.write("map.json", text)
    run = folder.napkin("lineage", "map", "--load", "map.json")
    assert (run.status, run.out) == (2, "")
    assert "map.json" in run.err


def edges_in(tree):
    found, queue = set(), list(tree.items())
    for name, item in queue:
        found |= {(name, above) for above in item.get("upstream", ())}
        queue += item.get("upstream", {}).items()
    return found


@pytest.mark.parametrize("seed", range(8))
def test_searches_of_tangled_maps_end_and_miss_nothing(folder, seed):
    rng = random.Random(seed)
    names = [f"t{n}" for n in range(rng.choice([4, 40]))]
    inputs = {name: rng.sample(names, rng.randint(1, 3)) for name in names}
    saved_map(folder, inputs)
    above = set(inputs["t0"])
    for _ in names:
        above |= {name for table in above for name in inputs[table]}
    assert lineage(folder, "-l", "map.json", "up", "-rt", "t0") == sorted(above)
    tree = lineage(folder, "-l", "map.json", "up", "-vrt", "t0")
    assert edges_in(tree) == {(table, name) for table in above | {"t0"} for name in inputs[table]}
    picture = ElementTree.fromstring(
        folder.napkin("lineage", "graph", "-l", "map.json", "--format", "svg").out
    )
    places = [g.get("transform") for g in picture.iterfind(".//{*}g[@class]")]
    assert len(set(places)) == len(names)


def test_a_long_chain_of_diamonds_stays_small_and_parses(folder):
    inputs = {f"{side}{n}": [f"a{n + 1}", f"b{n + 1}"] for n in range(600) for side in "ab"}
    saved_map(folder, inputs)
    assert len(edges_in(lineage(folder, "-l", "map.json", "up", "-vrt", "a0"))) == 4 * 600 - 2


def test_secrets_are_masked_in_every_output(folder):
    folder.spec({"secrets": ["token"], "vars": {"token": "hunter22"}, "tables": {"t": {}}})
    folder.sql("t", "select hunter22 as a from db.{{ token }} where k = 'hunter22'")
    commands = ["map", "up -t t", "up -vt t.a", "record", "graph", "graph --format html"]
    for command in commands:
        run = folder.napkin("lineage", *command.split())
        assert run.out + run.err
        assert "hunter22" not in run.out + run.err
    folder.napkin("dump")
    assert "hunter22" not in folder.read("dump/lineage.json")


def test_check_passes_files_that_something_uses(folder):
    table = {"post_hooks": [{"source": "hooks/grant.sql"}], "vars": {"part": "chosen.sql"}}
    rules = {"tables": [{"files": "../sql/found/**/*.sql", "exclude": ["old"]}]}
    folder.spec({"tables": {"t": table}, "discover": rules})
    folder.sql("t", "{% include part %}{% if false %}{% include 'never.sql' %}{% endif %}")
    folder.sql("macros", "{% macro one() %}1{% endmacro %}")
    for name in ("chosen", "never", "hooks.grant", "found.a", "found.old.b"):
        folder.sql(name, "select 1")
    run = folder.napkin("lineage", "check")
    assert (run.status, run.err) == (0, "")
    assert [path.name for path in (folder.path / "specs").iterdir()] == ["spec.yaml"]


def test_check_lists_every_gap_and_writes_entries_that_close_them(shop):
    shop.sql("new.daily", "select {{ days.back }} as n from raw.orders")
    shop.sql("report", "select {{ a }} as a {% if b %}, {{ c['d'] }}{% endif %}, {{ e }} as e")
    run = shop.napkin("lineage", "check")
    assert run.status == 1
    assert "sql/new/daily.sql:1:1: unlisted-file" in run.out
    (file,) = shop.path.glob("specs/mapping_*.yaml")
    assert yaml.safe_load(file.read_text())["tables"] == {
        "report": {"vars": {"a": None, "b": None, "e": None}},
        "new.daily": {
            "create_action": {"sql_file": {"source": "new/daily.sql"}},
            "vars": {"days": {"back": None}},
        },
    }
    file.write_text(file.read_text().replace("null", "0"))
    assert shop.napkin("lineage", "check", "-s", "specs/spec.yaml", "-s", file).status == 0


def test_check_never_writes_over_a_file(shop):
    shop.sql("new", "select 1")
    before = shop.read("specs/spec.yaml")
    assert shop.napkin("lineage", "check", "-o", "specs/spec.yaml").status == 2
    assert shop.read("specs/spec.yaml") == before
    assert [shop.napkin("lineage", "check").status for _ in range(2)] == [1, 1]
    assert len(list(shop.path.glob("specs/mapping_*.yaml"))) == 2


def test_record_pins_inputs_and_keeps_comments(shop):
    assert shop.napkin("lineage", "record").status == 0
    text = shop.read("specs/spec.yaml")
    assert "# The shop." in text and "# keep me" in text
    assert yaml.safe_load(text)["tables"]["spend"]["reads"] == ["paid", "raw.customers"]
    assert shop.validate().outcome("report", "lineage") == "passed"
    assert "0 tables recorded, 3 unchanged" in shop.napkin("lineage", "record").out
    assert shop.read("specs/spec.yaml") == text
    shop.sql("report", "select 1 as a")
    assert shop.validate().outcome("report", "lineage") == "failed"
    shop.napkin("lineage", "record")
    assert shop.validate().outcome("report", "lineage") == "passed"


def test_record_writes_selected_tables_where_they_are_declared(folder):
    folder.spec("parser_dialect: postgres\ndiscover: {tables: [{files: ../sql/*.sql}]}\n")
    folder.write("specs/more.yaml", "tables:\n  B: {tags: [x]}\n")
    for name in "abc":
        folder.sql(name, 'select * from "Raw".t')
    specs = ("-s", "specs/spec.yaml", "-s", "specs/more.yaml")
    folder.napkin("lineage", "record", *specs, "--skip", "c")
    assert yaml.safe_load(folder.read("specs/spec.yaml"))["tables"] == {"a": {"reads": ['"Raw".t']}}
    assert yaml.safe_load(folder.read("specs/more.yaml"))["tables"]["B"]["reads"] == ['"Raw".t']
    assert folder.validate(*specs).outcome("a", "lineage") == "passed"


@pytest.mark.parametrize(
    ("file", "start"),
    [("g.dot", "digraph"), ("g.mmd", "flowchart"), ("g.SVG", "<svg"), ("a/g.html", "<!doctype")],
)
def test_the_suffix_chooses_the_graphs_format(shop, file, start):
    assert shop.napkin("lineage", "graph", "-o", file).status == 0
    assert shop.read(file).startswith(start)
    assert "raw.customers" in shop.read(file)
    assert shop.napkin("lineage", "graph", "-o", "g.png").status == 2


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ("--only tag:mart", "paid raw.customers spend"),
        ("-t raw.customers", "raw.customers spend report"),
        ("-t raw.orders.status", "raw.orders paid"),
    ],
)
def test_selectors_and_a_focus_narrow_the_graph(shop, arguments, names):
    text = shop.napkin("lineage", "graph", "--format", "mermaid", *arguments.split()).out
    assert set(text.split('"')[1::2]) == set(names.split())


def test_odd_names_stay_text_in_each_picture(folder):
    name = 'a"] --> b["<b>&amp; #35; `x` _y_\\\x07'
    saved_map(folder, {name: ["t"]})

    def drawn(form):
        return folder.napkin("lineage", "graph", "-l", "map.json", "--format", form).out

    texts = [text.text for text in ElementTree.fromstring(drawn("svg")).iterfind(".//{*}text")]
    assert texts == ["t", name.replace("\x07", "\\x07")]
    assert (drawn("mermaid").count('"'), drawn("mermaid").count("-->")) == (4, 1)
    assert not set("<`&\\") & set(drawn("mermaid"))
    assert r'label="a\"] --> b[\"<b>&amp;amp; #35; `x` _y_\\' in drawn("dot")


def test_the_dump_has_the_lineage_and_loads_as_a_map(shop):
    shop.napkin("dump")
    dumped = json.loads(shop.read("dump/lineage.json"))
    assert dumped["tables"]["paid"]["raw.orders"]["uri"] == "../sql/paid.sql"
    assert dumped["columns"]["paid"]["value"]["total"] == ["raw.orders.total"]
    assert dumped["columns"]["paid"]["filter"] == {"*": ["raw.orders.status"]}
    assert lineage(shop, "down", "-t", "spend", "-l", "dump/lineage.json") == ["report"]
